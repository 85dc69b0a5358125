//! Turns CUPTI's records into ours, and joins each piece of device work to the call that made it.

use std::collections::{HashMap, HashSet};
use std::ffi::{CStr, c_char};
use std::sync::Arc;
use std::time::Instant;

use crate::occupancy::Multiprocessor;
use crate::recording::{Names, count_dropped};
use crate::replays::{Origin, Replays};
use crate::{Activity, GpuApi, Kind, Message};

/// Values of `CUpti_ActivityKind`.
pub mod kind {
    pub const COPY: u32 = 1;
    pub const FILL: u32 = 2;
    pub const DRIVER: u32 = 4;
    pub const RUNTIME: u32 = 5;
    /// The kind that lets kernels overlap, as they do without a profiler.
    pub const KERNEL: u32 = 10;
    pub const PEER_COPY: u32 = 22;
}

// These structs are how CUPTI's records start in every release from CUDA 11.8 on.

#[repr(C)]
struct Kernel {
    kind: u32,
    /// The requested preference in the low four bits, the executed one in the high four.
    cache: u8,
    _bank_size: u8,
    registers: u16,
    _partitioning: [u32; 2],
    times: [u64; 2],
    _completed: u64,
    place: [u32; 3],
    grid: [u32; 3],
    block: [u32; 3],
    static_shared: u32,
    dynamic_shared: u32,
    _local_memory: [u32; 2],
    correlation: u32,
    _grid_id: u64,
    name: *const c_char,
    _queueing: [u64; 3],
    _carveout: [u8; 4],
    /// The shared memory that the driver set aside on each multiprocessor.
    shared_executed: u32,
    graph_node: u64,
}

/// A copy or a fill.
#[repr(C)]
struct Transfer {
    kind: u32,
    direction: u8,
    memory_kinds: [u8; 2],
    _flags: u8,
    bytes: u64,
    times: [u64; 2],
    place: [u32; 3],
    /// The correlation comes first, or last in a copy between peers.
    tail: [u32; 5],
}

#[repr(C)]
struct Call {
    kind: u32,
    id: u32,
    times: [u64; 2],
    _process: u32,
    thread: u32,
    correlation: u32,
}

/// The directions of copies, indexed by `CUpti_ActivityMemcpyKind`.
const DIRECTIONS: [&str; 11] = [
    "", "HtoD", "DtoH", "HtoA", "AtoH", "AtoA", "AtoD", "DtoA", "DtoD", "HtoH", "PtoP",
];
const PAGEABLE: u8 = 1;
const PINNED: u8 = 2;
/// How many of the latest calls are remembered, for joining device work to its call.
const RECENT_CALLS: usize = 1 << 16;

#[derive(Clone, Copy, Default)]
struct RecentCall {
    correlation: u32,
    thread: u32,
    start: u64,
    duration: u64,
}

pub struct Decoder {
    call_names: [Vec<Option<Arc<str>>>; 2],
    copy_names: [Arc<str>; 11],
    names: Names,
    /// Hashing an address is quicker than hashing a mangled name.
    name_at: HashMap<usize, Arc<str>>,
    announced: HashSet<u32>,
    clock_offset: u64,
    recent: Vec<RecentCall>,
    /// Work whose call may be in the next buffer.
    waiting: Vec<(Origin, Activity)>,
    waiting_since: Instant,
    replays: Replays,
}

impl Decoder {
    pub fn new(calls: &[Vec<Option<String>>; 2], clock_offset: u64) -> Self {
        let shared = |name: &Option<String>| name.as_deref().map(Arc::from);
        Self {
            call_names: calls
                .each_ref()
                .map(|names| names.iter().map(shared).collect()),
            copy_names: DIRECTIONS.map(|direction| format!("memcpy{direction}").into()),
            names: Names::default(),
            name_at: HashMap::new(),
            announced: HashSet::new(),
            clock_offset,
            recent: vec![RecentCall::default(); RECENT_CALLS],
            waiting: Vec::new(),
            waiting_since: Instant::now(),
            replays: Replays::default(),
        }
    }

    /// Reads one buffer's records.
    ///
    /// # Safety
    ///
    /// Each address must be that of a whole CUPTI record.
    pub unsafe fn read(
        &mut self,
        records: impl Iterator<Item = *const u32>,
        devices: &[(String, Multiprocessor)],
        out: &mut Vec<Message>,
    ) {
        let mut work = Vec::new();
        for record in records {
            // SAFETY: a record starts with its kind, which tells its struct.
            let found = unsafe {
                match *record {
                    kind::KERNEL => self.kernel(&*record.cast(), devices),
                    kind::COPY | kind::PEER_COPY | kind::FILL => self.transfer(&*record.cast()),
                    kind::DRIVER | kind::RUNTIME => {
                        out.extend(self.call(&*record.cast()).map(Message::Activity));
                        continue;
                    }
                    _ => continue,
                }
            };
            let device = found.1.device;
            if let Some((name, _)) = devices.get(device as usize)
                && self.announced.insert(device)
            {
                out.push(Message::Device(GpuApi::Cuda, device, name.clone()));
            }
            match found.1.start {
                Some(_) => work.push(found),
                None => count_dropped(1),
            }
        }
        let mut ready = self.take_waiting();
        self.waiting_since = Instant::now();
        for (origin, mut record) in work {
            // Once one activity waits for its call, the later ones wait too, to keep their order.
            if self.waiting.is_empty() && self.join(origin.correlation, &mut record) {
                ready.push((origin, record));
            } else {
                self.waiting.push((origin, record));
            }
        }
        self.replays.pass_on(ready, out);
    }

    /// Gives up on calls that a later flush did not bring. The flush that brought the work does not
    /// count, since the buffer with its call was still being filled.
    pub fn release_overdue(&mut self, flushed: Instant, out: &mut Vec<Message>) {
        if flushed > self.waiting_since {
            self.release_waiting(out);
        }
    }

    pub fn release_waiting(&mut self, out: &mut Vec<Message>) {
        let ready = self.take_waiting();
        self.replays.pass_on(ready, out);
    }

    fn take_waiting(&mut self) -> Vec<(Origin, Activity)> {
        let mut waiting = std::mem::take(&mut self.waiting);
        for (origin, record) in &mut waiting {
            self.join(origin.correlation, record);
        }
        waiting
    }

    fn join(&mut self, correlation: u32, record: &mut Activity) -> bool {
        let call = &mut self.recent[correlation as usize % RECENT_CALLS];
        let found = call.correlation == correlation && call.start != 0;
        if found {
            (record.host_start, record.host_thread) = (Some(call.start), Some(call.thread));
            record.host_duration = Some(std::mem::take(&mut call.duration));
        }
        found
    }

    /// Work that had not ended at a forced flush has no times, and gets no start.
    fn span(
        &self,
        kind: Kind,
        name: Arc<str>,
        [start, end]: [u64; 2],
        place: [u32; 3],
    ) -> Activity {
        let [device, context, stream] = place;
        Activity {
            kind,
            name,
            api: Some(GpuApi::Cuda),
            device,
            context,
            stream,
            start: (start != 0 && end >= start).then(|| start.wrapping_add(self.clock_offset)),
            duration: end.saturating_sub(start),
            ..Activity::default()
        }
    }

    fn call(&mut self, call: &Call) -> Option<Activity> {
        let names = &self.call_names[usize::from(call.kind == kind::RUNTIME)];
        let name = names.get(call.id as usize)?.clone()?;
        let record = self.span(Kind::Call, name, call.times, [0, 0, call.thread]);
        self.recent[call.correlation as usize % RECENT_CALLS] = RecentCall {
            correlation: call.correlation,
            thread: call.thread,
            start: record.start?,
            duration: record.duration,
        };
        if &*record.name == "cuGraphLaunch" {
            self.replays.launched(call.correlation, &record);
        }
        Some(record)
    }

    unsafe fn kernel(
        &mut self,
        kernel: &Kernel,
        devices: &[(String, Multiprocessor)],
    ) -> (Origin, Activity) {
        // SAFETY: CUPTI keeps the names that its records point to.
        let bytes = unsafe { text(kernel.name) };
        let name = self.name_at.entry(kernel.name as usize).or_default();
        if name.as_bytes() != bytes {
            *name = self.names.get(&String::from_utf8_lossy(bytes));
        }
        let name = name.clone();
        let occupancy =
            devices
                .get(kernel.place[0] as usize)
                .and_then(|&(_, mut multiprocessor)| {
                    if kernel.shared_executed > 0 {
                        multiprocessor.shared = kernel.shared_executed;
                    }
                    let shared = kernel.static_shared + kernel.dynamic_shared;
                    multiprocessor.occupancy(
                        kernel.block.iter().product(),
                        kernel.registers.into(),
                        shared,
                    )
                });
        let record = Activity {
            grid: Some(kernel.grid),
            block: Some(kernel.block),
            dynamic_shared: Some(kernel.dynamic_shared),
            static_shared: Some(kernel.static_shared),
            registers: Some(kernel.registers.into()),
            occupancy,
            cache_requested: Some((kernel.cache & 15).into()),
            cache_executed: Some((kernel.cache >> 4).into()),
            ..self.span(Kind::Kernel, name, kernel.times, kernel.place)
        };
        let (correlation, node) = (kernel.correlation, kernel.graph_node);
        (Origin { correlation, node }, record)
    }

    fn transfer(&mut self, transfer: &Transfer) -> (Origin, Activity) {
        let mut record = if transfer.kind == kind::FILL {
            let name = self.names.get("memset");
            self.span(Kind::Fill, name, transfer.times, transfer.place)
        } else {
            let name = self.copy_names.get(usize::from(transfer.direction));
            let name = name.unwrap_or(&self.copy_names[0]).clone();
            let mut memory_kinds = transfer.memory_kinds.into_iter();
            let host = memory_kinds.find(|kind| [PAGEABLE, PINNED].contains(kind));
            Activity {
                pinned: host.map(|kind| kind == PINNED),
                ..self.span(Kind::Copy, name, transfer.times, transfer.place)
            }
        };
        record.bytes = Some(transfer.bytes);
        let correlation = match transfer.kind {
            kind::PEER_COPY => transfer.tail[4],
            _ => transfer.tail[0],
        };
        (
            Origin {
                correlation,
                node: 0,
            },
            record,
        )
    }
}

/// # Safety
///
/// `string` must be null, or a C string that outlives the result.
pub unsafe fn text<'a>(string: *const c_char) -> &'a [u8] {
    if string.is_null() {
        return &[];
    }
    // SAFETY: the caller vouches for it.
    unsafe { CStr::from_ptr(string) }.to_bytes()
}

#[cfg(test)]
mod tests {
    use kiln_sys::cupti::*;

    use super::*;

    fn address<T>(record: &T) -> *const u32 {
        std::ptr::from_ref(record).cast()
    }

    /// The inputs are the structs of the header, so this also checks the shortened ones above.
    #[test]
    #[allow(
        clippy::field_reassign_with_default,
        reason = "related fields are set together"
    )]
    fn work_is_decoded_and_joined_to_a_call_in_the_next_buffer() {
        let mut kernel = CUpti_ActivityKernel13::default();
        kernel.kind = CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL;
        (kernel.start, kernel.end, kernel.correlationId) = (1000, 1930, 5);
        (kernel.contextId, kernel.streamId, kernel.name) = (1, 7, c"saxpy".as_ptr());
        (kernel.gridX, kernel.gridY, kernel.gridZ) = (4, 3, 2);
        (kernel.blockX, kernel.blockY, kernel.blockZ) = (128, 2, 1);
        (kernel.staticSharedMemory, kernel.dynamicSharedMemory) = (1024, 2048);
        (kernel.registersPerThread, kernel.sharedMemoryExecuted) = (16, 8192);
        kernel.cacheConfig.both = 0x12;
        let mut copy = CUpti_ActivityMemcpyPtoP5::default();
        copy.kind = CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_MEMCPY2;
        copy.copyKind = CUpti_ActivityMemcpyKind::CUPTI_ACTIVITY_MEMCPY_KIND_PTOP.0 as u8;
        (copy.start, copy.end, copy.bytes, copy.correlationId) = (2000, 2500, 64, 5);
        let mut unfinished = CUpti_ActivityMemset5::default();
        unfinished.kind = CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_MEMSET;
        let mut call = CUpti_ActivityAPI::default();
        call.kind = CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_DRIVER;
        (call.start, call.end, call.correlationId) = (900, 950, 5);
        call.threadId = 77;

        let multiprocessor = Multiprocessor {
            capability: (9, 0),
            threads: 2048,
            blocks: 32,
            registers: 65536,
            shared: 228 << 10,
            reserved_shared: 1024,
        };
        let devices = [("H100".to_owned(), multiprocessor)];
        let mut decoder = Decoder::new(&[vec![Some("cuGraphLaunch".into())], vec![]], 10);
        let mut out = Vec::new();
        let first = [address(&kernel), address(&copy), address(&unfinished)];
        let flushed = Instant::now();
        // SAFETY: these are whole records.
        unsafe {
            decoder.read(first.into_iter(), &devices, &mut out);
            decoder.release_overdue(flushed, &mut out);
            decoder.read([address(&call)].into_iter(), &devices, &mut out);
        }
        let [
            device,
            Message::Activity(call),
            Message::Activity(kernel),
            Message::Activity(copy),
        ] = &out[..]
        else {
            panic!("{out:#?}");
        };
        assert_eq!(*device, Message::Device(GpuApi::Cuda, 0, "H100".into()));
        assert_eq!((&*call.name, call.kind), ("cuGraphLaunch", Kind::Call));
        let expected = Activity {
            name: "saxpy".into(),
            api: Some(GpuApi::Cuda),
            context: 1,
            stream: 7,
            start: Some(1010),
            duration: 930,
            host_start: Some(910),
            host_duration: Some(50),
            host_thread: Some(77),
            grid: Some([4, 3, 2]),
            block: Some([128, 2, 1]),
            dynamic_shared: Some(2048),
            static_shared: Some(1024),
            registers: Some(16),
            occupancy: Some(0.25),
            cache_requested: Some(2),
            cache_executed: Some(1),
            ..Activity::default()
        };
        assert_eq!(*kernel, expected);
        assert_eq!(
            (&*copy.name, copy.bytes, copy.host_duration),
            ("memcpyPtoP", Some(64), Some(0))
        );
    }

    #[test]
    fn a_graphs_kernels_take_the_times_of_its_announced_steps() {
        use crate::recording::{now, thread_id};
        use crate::replays::{Key, announcement, keep};

        let key = Key::kernel(b"saxpy").launched_with([0; 3], [0; 3]);
        keep(&announcement(&[(key, 11), (key, 12)]));
        let call = CUpti_ActivityAPI {
            kind: CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_DRIVER,
            start: now(),
            end: now(),
            threadId: thread_id(),
            correlationId: 5,
            ..Default::default()
        };
        // The second node starts first.
        let kernels = [(1000, 1), (1001, 0)].map(|(start, node)| CUpti_ActivityKernel13 {
            kind: CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
            name: c"saxpy".as_ptr(),
            start,
            end: 2000,
            correlationId: 5,
            graphNodeId: (2 << 32) + node,
            ..Default::default()
        });
        let mut decoder = Decoder::new(&[vec![Some("cuGraphLaunch".into())], vec![]], 0);
        let mut out = Vec::new();
        // SAFETY: these are whole records.
        unsafe {
            decoder.read(kernels.iter().map(address), &[], &mut out);
            decoder.read([address(&call)].into_iter(), &[], &mut out);
        }
        let [_, Message::Activity(first), Message::Activity(second)] = &out[..] else {
            panic!("{out:#?}");
        };
        assert_eq!((first.host_start, second.host_start), (Some(12), Some(11)));
    }

    #[test]
    fn work_whose_call_never_comes_is_released_by_a_later_flush() {
        let fill = CUpti_ActivityMemset5 {
            kind: CUpti_ActivityKind::CUPTI_ACTIVITY_KIND_MEMSET,
            start: 1000,
            end: 1500,
            correlationId: 5,
            ..Default::default()
        };
        let (mut decoder, mut out) = (Decoder::new(&[vec![], vec![]], 0), Vec::new());
        // SAFETY: this is a whole record.
        unsafe { decoder.read([address(&fill)].into_iter(), &[], &mut out) };
        assert_eq!(out, []);
        decoder.release_overdue(Instant::now() + crate::recording::PERIOD, &mut out);
        assert!(matches!(&out[..], [Message::Activity(fill)] if fill.duration == 500));
    }
}
