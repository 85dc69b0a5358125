//! What a profile consists of.

use std::sync::Arc;

use kiln_record::{Activity, Kind, Message};

use crate::Backend;

/// One span of time on a stream or a host thread. Times are in nanoseconds.
///
/// A field is `None` where it does not apply, or where the driver or the log does not give it.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Record {
    /// What happened.
    pub kind: Kind,
    /// The name of the kernel (mangled), copy, call or range.
    pub name: Arc<str>,
    /// The API that did it. A range has none.
    pub backend: Option<Backend>,
    /// The process id.
    pub process: u32,
    /// CUDA's number for the device. OpenCL devices are numbered in the order of their first use.
    pub device: u32,
    /// A number for the context.
    pub context: u32,
    /// A number for the stream or, for a call or a range, the thread.
    pub stream: u32,
    /// When it started, on the host's clock, from 1970.
    pub start: Option<u64>,
    /// How long it took.
    pub duration: u64,
    /// When the call that enqueued it started.
    pub host_start: Option<u64>,
    /// How long that call took. A graph's launch counts towards only one of its nodes.
    pub host_duration: Option<u64>,
    /// The thread that made that call, numbered as in the `stream` of its calls and ranges.
    pub host_thread: Option<u32>,
    /// Blocks in the grid, or threads where an OpenCL driver chose the block.
    pub grid: Option<[u32; 3]>,
    /// Threads in a block.
    pub block: Option<[u32; 3]>,
    /// Bytes of shared memory that the launch asked for.
    pub dynamic_shared: Option<u32>,
    /// Bytes of shared memory that the kernel declares. On OpenCL, all its local memory.
    pub static_shared: Option<u32>,
    /// Registers for each thread. CUPTI counts at least 16.
    pub registers: Option<u32>,
    /// The share of a multiprocessor's warps that such blocks can fill, from 0 to 1.
    pub occupancy: Option<f32>,
    /// The cache preference that was asked for, as a value of `cudaFuncCache`.
    pub cache_requested: Option<u32>,
    /// The cache preference that applied.
    pub cache_executed: Option<u32>,
    /// Bytes copied or filled.
    pub bytes: Option<u64>,
    /// Whether the host memory of a copy was pinned.
    pub pinned: Option<bool>,
}

/// One item of a profile, in the order in which it became known.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Entry {
    /// Something took time.
    Record(Record),
    /// The backend, number and name of a device, ahead of its first record.
    Device(Backend, u32, String),
    /// Something that a reader of the figures should know, such as how they were timed.
    Note(String),
    /// This many more records were lost.
    Dropped(u64),
    /// Why the last records may be missing.
    Incomplete(String),
    /// The recording ended normally.
    End,
}

// Also for the command, which receives messages from the processes that it profiles.
#[doc(hidden)]
impl From<Message> for Entry {
    fn from(message: Message) -> Self {
        match message {
            Message::Activity(activity) => Self::Record(record(activity)),
            Message::Device(api, index, name) => Self::Device(api.into(), index, name),
            Message::Note(note) => Self::Note(note),
            Message::Dropped(count) => Self::Dropped(count),
            Message::End => Self::End,
        }
    }
}

fn record(activity: Activity) -> Record {
    Record {
        kind: activity.kind,
        name: activity.name,
        backend: activity.api.map(Backend::from),
        process: activity.process,
        device: activity.device,
        context: activity.context,
        stream: activity.stream,
        start: activity.start,
        duration: activity.duration,
        host_start: activity.host_start,
        host_duration: activity.host_duration,
        host_thread: activity.host_thread,
        grid: activity.grid,
        block: activity.block,
        dynamic_shared: activity.dynamic_shared,
        static_shared: activity.static_shared,
        registers: activity.registers,
        occupancy: activity.occupancy,
        cache_requested: activity.cache_requested,
        cache_executed: activity.cache_executed,
        bytes: activity.bytes,
        pinned: activity.pinned,
    }
}
