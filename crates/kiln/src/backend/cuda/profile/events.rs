//! CUDA times without CUPTI, from an event before and after each command.
//!
//! The driver's enqueue functions are replaced in the table of kiln-sys, so this sees what kiln
//! enqueues and nothing of other libraries. Events give only the time between two of them, as a
//! 32-bit float. So each context has an *anchor*, an event whose host time is known, which moves up
//! as the program runs to keep the differences small.

use std::collections::HashMap;
use std::ffi::CStr;
use std::ptr;
use std::sync::{Mutex, Once};

use kiln_record::recording::{self, Names, QUEUE_LIMIT, Round, count_dropped, lock, now};
use kiln_record::{Activity, GpuApi, Kind, Message};
use kiln_sys::cuda::*;

use super::calls;

/// A float holds this many milliseconds to within 10 ns.
const ANCHOR_REACH_MS: f32 = 100.0;

pub enum Work {
    /// A kernel, with its grid, block and dynamic shared memory.
    Kernel(CUfunction, [u32; 3], [u32; 3], u32),
    Transfer(Kind, &'static str, usize),
    Graph,
}

/// A primary context, which is retained while its events exist.
struct Context {
    handle: CUcontext,
    device: CUdevice,
    anchor: (CUevent, u64),
    spare_events: Vec<CUevent>,
}

struct Pending {
    session: u64,
    context: usize,
    events: [CUevent; 2],
    record: Activity,
}

struct Timer {
    api: &'static Api,
    /// The time of attaching, which tells this timer's commands from an earlier timer's.
    session: u64,
    contexts: Vec<Context>,
    streams: HashMap<CUstream, u32>,
    names: Names,
    pending: Vec<Pending>,
}

// SAFETY: the driver's handles may be used from any thread.
unsafe impl Send for Timer {}

static TIMER: Mutex<Option<Timer>> = Mutex::new(None);
/// Kernels' names by their handles, for drivers that lack `cuFuncGetName`.
pub static LOADED: Mutex<Option<HashMap<usize, String>>> = Mutex::new(None);

pub fn attach(api: &'static Api) {
    static INSTALLED: Once = Once::new();
    INSTALLED.call_once(|| calls::install(api));
    *lock(&TIMER) = Some(Timer {
        api,
        session: now(),
        contexts: Vec::new(),
        streams: HashMap::new(),
        names: Names::default(),
        pending: Vec::new(),
    });
    recording::add_source(collect);
}

fn ok(status: Result<CUresult, kiln_sys::Missing>) -> Option<()> {
    (status == Ok(CUresult::CUDA_SUCCESS)).then_some(())
}

/// Runs `call`, which enqueues `work`, between two events.
///
/// # Safety
///
/// `stream`, and the function in `work`, must be valid in the current context.
pub unsafe fn timed(stream: CUstream, work: Work, call: impl FnOnce() -> CUresult) -> CUresult {
    if !recording::is_recording() {
        return call();
    }
    // SAFETY: the caller vouches for the handles.
    let prepare = |timer: &mut Timer| unsafe { timer.prepare(stream, work) };
    let Some(mut pending) = lock(&TIMER).as_mut().and_then(prepare) else {
        return call();
    };
    // The lock is not held over the call, since a copy may block. A session that ends meanwhile
    // leaves these two events alone.
    let start = now();
    let status = call();
    (pending.record.host_start, pending.record.host_duration) =
        (Some(start), Some(now().saturating_sub(start)));
    pending.record.host_thread = Some(recording::thread_id());
    if let Some(timer) = &mut *lock(&TIMER)
        && timer.session == pending.session
    {
        if status == CUresult::CUDA_SUCCESS
            // SAFETY: the event and the stream belong to the current context.
            && ok(unsafe { timer.api.cuEventRecord(pending.events[1], stream) }).is_some()
        {
            timer.pending.push(pending);
        } else {
            timer.contexts[pending.context]
                .spare_events
                .extend(pending.events);
        }
    }
    status
}

impl Timer {
    /// Describes the work and records its first event. Work that is only being captured is skipped.
    unsafe fn prepare(&mut self, stream: CUstream, work: Work) -> Option<Pending> {
        let (api, mut capture) = (self.api, CUstreamCaptureStatus::default());
        // SAFETY: the caller vouches for the handles, and the events are the current context's.
        unsafe {
            ok(api.cuStreamIsCapturing(stream, &mut capture))?;
            if capture != CUstreamCaptureStatus::CU_STREAM_CAPTURE_STATUS_NONE {
                return None;
            }
            let has_room = self.pending.len() < QUEUE_LIMIT;
            let Some(index) = self.current_context().filter(|_| has_room) else {
                count_dropped(1);
                return None;
            };
            let next_stream = self.streams.len() as u32 + 1;
            let record = Activity {
                api: Some(GpuApi::Cuda),
                device: self.contexts[index].device as u32,
                context: index as u32 + 1,
                stream: *self.streams.entry(stream).or_insert(next_stream),
                ..self.describe(work, self.contexts[index].device)
            };
            let spare = &mut self.contexts[index].spare_events;
            let mut event = || spare.pop().or_else(|| new_event(api));
            let events = [event()?, event()?];
            ok(api.cuEventRecord(events[0], stream))?;
            Some(Pending {
                session: self.session,
                context: index,
                events,
                record,
            })
        }
    }

    unsafe fn describe(&mut self, work: Work, device: CUdevice) -> Activity {
        let (function, grid, block, shared) = match work {
            Work::Kernel(function, grid, block, shared) => (function, grid, block, shared),
            Work::Graph => {
                return Activity {
                    name: self.names.get("cuGraphLaunch"),
                    ..Activity::default()
                };
            }
            Work::Transfer(kind, name, bytes) => {
                let (name, bytes) = (self.names.get(name), Some(bytes as u64));
                return Activity {
                    kind,
                    name,
                    bytes,
                    ..Activity::default()
                };
            }
        };
        let api = self.api;
        let threads = block
            .iter()
            .fold(1, |product: u32, &size| product.saturating_mul(size));
        let (mut name, mut blocks, mut most_threads) = (ptr::null(), 0, 0);
        // SAFETY: the caller vouches for the function, whose name lives as long as it does.
        unsafe {
            let attribute = |attribute| {
                let mut value = 0;
                ok(api.cuFuncGetAttribute(&mut value, attribute, function)).map(|()| value as u32)
            };
            let name = match ok(api.cuFuncGetName(&mut name, function)) {
                Some(()) => self.names.get(&CStr::from_ptr(name).to_string_lossy()),
                None => {
                    let mut loaded = lock(&LOADED);
                    let name = loaded.get_or_insert_default().get(&(function as usize));
                    self.names
                        .get(name.map_or("kernel loaded before the profiler started", |name| name))
                }
            };
            let limit = CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR;
            let known = ok(api.cuOccupancyMaxActiveBlocksPerMultiprocessor(
                &mut blocks,
                function,
                threads as i32,
                shared as usize,
            ))
            .and(ok(api.cuDeviceGetAttribute(
                &mut most_threads,
                limit,
                device,
            )));
            let warp_threads = threads.div_ceil(32) as f32 * 32.0;
            Activity {
                name,
                grid: Some(grid),
                block: Some(block),
                dynamic_shared: Some(shared),
                static_shared: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES),
                registers: attribute(CUfunction_attribute::CU_FUNC_ATTRIBUTE_NUM_REGS),
                occupancy: known.map(|()| blocks as f32 * warp_threads / most_threads as f32),
                ..Activity::default()
            }
        }
    }

    /// Only a primary context can be kept from being destroyed, so no other is timed.
    fn current_context(&mut self) -> Option<usize> {
        let api = self.api;
        let (mut handle, mut primary, mut device) = (ptr::null_mut(), ptr::null_mut(), 0);
        let (mut active, mut name) = (0, [0u8; 256]);
        // SAFETY: the pointers outlive their calls, and the name's last byte stays zero.
        unsafe {
            ok(api.cuCtxGetCurrent(&mut handle))?;
            if let Some(index) = self
                .contexts
                .iter()
                .position(|known| known.handle == handle)
            {
                return Some(index);
            }
            ok(api.cuCtxGetDevice(&mut device))?;
            ok(api.cuDevicePrimaryCtxGetState(device, &mut 0, &mut active))
                .filter(|()| active != 0)?;
            ok(api.cuDevicePrimaryCtxRetain(&mut primary, device))?;
            let Some(anchor) = (primary == handle).then(|| first_anchor(api)).flatten() else {
                let _ = api.cuDevicePrimaryCtxRelease_v2(device);
                return None;
            };
            let _ = api.cuDeviceGetName(name.as_mut_ptr().cast(), 255, device);
            self.contexts.push(Context {
                handle,
                device,
                anchor,
                spare_events: Vec::new(),
            });
        }
        let name = CStr::from_bytes_until_nul(&name)
            .unwrap_or_default()
            .to_string_lossy();
        recording::emit(Message::Device(GpuApi::Cuda, device as u32, name.into()));
        Some(self.contexts.len() - 1)
    }

    fn release(self) {
        count_dropped(self.pending.len());
        let unfinished = self.pending.iter().flat_map(|pending| pending.events);
        let spare = self
            .contexts
            .iter()
            .flat_map(|c| c.spare_events.iter().copied().chain([c.anchor.0]));
        // SAFETY: the events are ours and are not used again, and each context was retained once.
        unsafe {
            for event in unfinished.chain(spare) {
                let _ = self.api.cuEventDestroy_v2(event);
            }
            for context in &self.contexts {
                let _ = self.api.cuDevicePrimaryCtxRelease_v2(context.device);
            }
        }
    }
}

fn new_event(api: &Api) -> Option<CUevent> {
    let mut event = ptr::null_mut();
    // SAFETY: `event` outlives the call.
    ok(unsafe { api.cuEventCreate(&mut event, 0) }).map(|()| event)
}

/// An event on a stream of its own, so that it waits for none of the program's work.
fn first_anchor(api: &Api) -> Option<(CUevent, u64)> {
    let (event, mut stream) = (new_event(api)?, ptr::null_mut());
    // SAFETY: the stream and the event are ours.
    unsafe {
        ok(api.cuStreamCreate(&mut stream, CUstream_flags::CU_STREAM_NON_BLOCKING.0))?;
        let recorded = ok(api.cuEventRecord(event, stream)).and(ok(api.cuEventSynchronize(event)));
        let time = now();
        let _ = api.cuStreamDestroy_v2(stream);
        recorded.map(|()| (event, time))
    }
}

/// Turns a command that has ended into a record, and moves the anchor up if that is due. The
/// command then holds two events that are free again.
fn measure(api: &Api, pending: &mut Pending, anchor: &mut (CUevent, u64)) -> Option<Activity> {
    let [start, end] = pending.events;
    let (mut offset_ms, mut duration_ms) = (0.0, 0.0);
    // SAFETY: the events' context is retained.
    unsafe {
        ok(api.cuEventElapsedTime(&mut offset_ms, anchor.0, start))?;
        ok(api.cuEventElapsedTime(&mut duration_ms, start, end))?;
    }
    let nanoseconds = |milliseconds: f32| (f64::from(milliseconds) * 1e6) as i64;
    let start_time = anchor.1.saturating_add_signed(nanoseconds(offset_ms));
    if offset_ms > ANCHOR_REACH_MS {
        (pending.events[0], *anchor) = (anchor.0, (start, start_time));
    }
    Some(Activity {
        start: Some(start_time),
        duration: nanoseconds(duration_ms).max(0) as u64,
        ..std::mem::take(&mut pending.record)
    })
}

fn collect(round: Round, out: &mut Vec<Message>) -> bool {
    // Asking about events is slow, so it is done without the lock that launches take.
    let Some((api, mut commands, mut anchors)) = lock(&TIMER).as_mut().map(|timer| {
        let anchors: Vec<_> = timer
            .contexts
            .iter()
            .map(|context| context.anchor)
            .collect();
        (timer.api, std::mem::take(&mut timer.pending), anchors)
    }) else {
        return false;
    };
    recording::take_host_messages(out);
    // In the default mode, asking about an event would spoil a capture on another thread.
    let mut mode = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
    // SAFETY: `mode` outlives the call, and the thread gets its own back below.
    let exchange = |mode: &mut _| unsafe { api.cuThreadExchangeStreamCaptureMode(mode) }.is_ok();
    exchange(&mut mode);
    let mut freed = Vec::new();
    commands.retain_mut(|pending| {
        // SAFETY: the event's context is retained.
        if unsafe { api.cuEventQuery(pending.events[1]) } == Ok(CUresult::CUDA_ERROR_NOT_READY) {
            return true;
        }
        match measure(api, pending, &mut anchors[pending.context]) {
            Some(record) => out.push(Message::Activity(record)),
            None => count_dropped(1),
        }
        freed.push((pending.context, pending.events));
        false
    });
    exchange(&mut mode);

    let mut slot = lock(&TIMER);
    if let Some(timer) = &mut *slot {
        timer.pending.splice(..0, commands);
        for (context, anchor) in timer.contexts.iter_mut().zip(anchors) {
            context.anchor = anchor;
        }
        for (context, events) in freed {
            timer.contexts[context].spare_events.extend(events);
        }
    }
    if let Some(timer) = slot.take_if(|_| round == Round::Last) {
        timer.release();
    }
    false
}
