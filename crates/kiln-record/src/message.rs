//! What a recording produces.

use std::sync::Arc;

/// The API through which a program gave work to a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum GpuApi {
    /// CUDA's driver API or runtime API.
    Cuda,
    /// OpenCL.
    OpenCl,
}

/// What took the time in a record.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[non_exhaustive]
pub enum Kind {
    /// A kernel ran.
    #[default]
    Kernel,
    /// Memory was copied or mapped. The name gives the direction, as in `memcpyHtoD`.
    Copy,
    /// Memory was filled.
    Fill,
    /// The host called the driver.
    Call,
    /// The host was in a named range.
    Range,
}

impl Kind {
    /// Whether this took the device's time and not the host's.
    pub fn is_on_device(self) -> bool {
        matches!(self, Self::Kernel | Self::Copy | Self::Fill)
    }
}

/// One span of time on a stream or a host thread. `kiln` turns it into a `kiln::profile::Record`.
#[derive(Clone, Debug, Default, PartialEq)]
#[allow(missing_docs, reason = "`kiln::profile::Record` describes each field")]
pub struct Activity {
    pub kind: Kind,
    pub name: Arc<str>,
    pub api: Option<GpuApi>,
    pub process: u32,
    pub device: u32,
    pub context: u32,
    pub stream: u32,
    pub start: Option<u64>,
    pub duration: u64,
    pub host_start: Option<u64>,
    pub host_duration: Option<u64>,
    pub host_thread: Option<u32>,
    pub grid: Option<[u32; 3]>,
    pub block: Option<[u32; 3]>,
    pub dynamic_shared: Option<u32>,
    pub static_shared: Option<u32>,
    pub registers: Option<u32>,
    pub occupancy: Option<f32>,
    pub cache_requested: Option<u32>,
    pub cache_executed: Option<u32>,
    pub bytes: Option<u64>,
    pub pinned: Option<bool>,
}

/// One item of a recording, in the order in which it became known.
#[derive(Clone, Debug, PartialEq)]
pub enum Message {
    /// Something took time.
    Activity(Activity),
    /// The API, number and name of a device. It comes before the device's first activity.
    Device(GpuApi, u32, String),
    /// Something that a reader of the figures should know.
    Note(String),
    /// This many more activities were lost.
    Dropped(u64),
    /// The recording ended normally.
    End,
}
