//! OpenCL times, from the profiling event of each command.
//!
//! Replacements for the enqueue functions ask for an event even where the program does not, and
//! those for queue creation turn profiling on. They are installed as a layer of the ICD loader or,
//! in a program that uses kiln, in the function table of kiln-sys.

mod calls;
mod clock;

use std::collections::HashMap;
use std::ptr;
use std::sync::atomic::Ordering;
use std::sync::{Mutex, Once};

use crate::recording::{self, Backlog, Names, QUEUE_LIMIT, Round, count_dropped, lock, now};
use crate::{Activity, GpuApi, Kind, Message};
pub use calls::Hook;
use calls::{P, Sizes, next};
use clock::DeviceClock;

const DEVICE_NAME: u32 = 0x102B;
const QUEUE_CONTEXT: u32 = 0x1090;
const QUEUE_DEVICE: u32 = 0x1091;
const IMAGE_ELEMENT_SIZE: u32 = 0x1111;
const KERNEL_FUNCTION_NAME: u32 = 0x1190;
const KERNEL_LOCAL_MEM_SIZE: u32 = 0x11B2;
const EVENT_STATUS: u32 = 0x11D3;
/// When a command was queued, started and ended.
const PROFILING_TIMES: [u32; 3] = [0x1280, 0x1282, 0x1283];

enum Work {
    /// A kernel, with its global and local size.
    Kernel(P, Option<[usize; 3]>, Option<[usize; 3]>),
    Copy(&'static str, Option<usize>),
    Fill(usize),
}

/// A command that was enqueued. Its event is retained.
struct Pending {
    event: usize,
    call: &'static str,
    record: Activity,
}

/// Handles, in the order in which they were first seen.
#[derive(Default)]
struct Known {
    devices: Vec<usize>,
    contexts: Vec<usize>,
    /// The device, context and stream numbers of each queue.
    queues: HashMap<usize, [u32; 3]>,
    streams: u32,
    names: Names,
}

#[derive(Default)]
struct Collector {
    running: Vec<Pending>,
    /// Events that have been read, and are still retained.
    spent: Vec<usize>,
    clocks: HashMap<u32, DeviceClock>,
    names: Names,
}

static KNOWN: Mutex<Option<Known>> = Mutex::new(None);
static ENQUEUED: Backlog<Pending> = Backlog::new();
static COLLECTOR: Mutex<Option<Collector>> = Mutex::new(None);

/// Returns the replacements, which call on to the functions that `lookup` gives. Nothing is
/// replaced if a function that they need is missing.
///
/// # Safety
///
/// `lookup` must give the OpenCL function of that name, or null, and never a replacement.
pub unsafe fn hooks(lookup: impl Fn(&Hook) -> P) -> Vec<Hook> {
    let mut replaced = Vec::new();
    for hook in calls::hooks() {
        let address = lookup(&hook);
        calls::NEXT[hook.index].store(address, Ordering::Release);
        match (address.is_null(), hook.replacement) {
            (true, None) => return Vec::new(),
            (false, Some(_)) => replaced.push(hook),
            _ => {}
        }
    }
    replaced
}

/// Adds OpenCL to the recording.
pub fn attach() {
    *lock(&KNOWN) = Some(Known::default());
    recording::add_source(collect);
}

/// Forgets what is known of a new queue's address, since a released queue may have had it.
fn created(queue: P) -> P {
    if let Some(known) = &mut *lock(&KNOWN) {
        known.queues.remove(&(queue as usize));
    }
    queue
}

fn wait(name: &'static str, call: impl FnOnce() -> i32) -> i32 {
    if !recording::is_recording() {
        return call();
    }
    let start = now();
    let status = call();
    recording::emit(Message::Activity(Activity {
        api: Some(GpuApi::OpenCl),
        ..recording::host_span(Kind::Call, name.into(), start)
    }));
    status
}

/// Runs `call` with a place for an event. `work` runs only if the driver accepts the command.
unsafe fn enqueue(
    name: &'static str,
    queue: P,
    wanted: *mut P,
    work: impl FnOnce() -> Work,
    call: impl FnOnce(*mut P) -> i32,
) -> i32 {
    if !recording::is_recording() {
        recording::skip_work();
        return call(wanted);
    }
    let (mut event, start) = (ptr::null_mut(), now());
    let status = call(&mut event);
    let duration = now().saturating_sub(start);
    if status != 0 || event.is_null() {
        return status;
    }
    static FIRST_COMMAND: Once = Once::new();
    FIRST_COMMAND.call_once(recording::finish_at_exit);
    // SAFETY: the driver accepted the handles, and `wanted` is null or a place for an event.
    unsafe {
        if !wanted.is_null() {
            next::clRetainEvent(event);
            *wanted = event;
        }
        let work = work();
        let record = lock(&KNOWN).get_or_insert_default().describe(queue, work);
        let refused = ENQUEUED.push(Pending {
            event: event as usize,
            call: name,
            record: Activity {
                host_start: Some(start),
                host_duration: Some(duration),
                host_thread: Some(recording::thread_id()),
                ..record
            },
        });
        if refused.is_some() {
            next::clReleaseEvent(event);
        }
    }
    status
}

impl Work {
    unsafe fn image(name: &'static str, image: P, region: Sizes) -> Self {
        // SAFETY: the driver accepted the image and the region.
        let (element, elements) = unsafe {
            let element = query(|n, to| {
                next::clGetImageInfo(image, IMAGE_ELEMENT_SIZE, n, to, ptr::null_mut())
            });
            (element, calls::volume(region))
        };
        Self::Copy(
            name,
            elements
                .zip(element)
                .and_then(|(count, size)| count.checked_mul(size)),
        )
    }
}

impl Known {
    unsafe fn describe(&mut self, queue: P, work: Work) -> Activity {
        // SAFETY: the driver accepted the queue.
        let [device, context, stream] = unsafe { self.place(queue) };
        let mut record = Activity {
            api: Some(GpuApi::OpenCl),
            device,
            context,
            stream,
            ..Activity::default()
        };
        let (kind, name, bytes) = match work {
            Work::Copy(name, bytes) => (Kind::Copy, name, bytes),
            Work::Fill(bytes) => (Kind::Fill, "memset", Some(bytes)),
            Work::Kernel(kernel, global, local) => {
                let device = self.devices[device as usize] as P;
                // SAFETY: the driver accepted the kernel on this device.
                unsafe {
                    let name = query_text(|n, to, length| {
                        next::clGetKernelInfo(kernel, KERNEL_FUNCTION_NAME, n, to, length)
                    });
                    record.name = self.names.get(&name);
                    let shared: Option<u64> = query(|n, to| {
                        next::clGetKernelWorkGroupInfo(
                            kernel,
                            device,
                            KERNEL_LOCAL_MEM_SIZE,
                            n,
                            to,
                            ptr::null_mut(),
                        )
                    });
                    record.static_shared = shared.map(|bytes| bytes as u32);
                }
                let narrow = |size: usize| u32::try_from(size).unwrap_or(u32::MAX);
                let block = local.unwrap_or([1; 3]);
                let blocks =
                    |global: [usize; 3]| [0, 1, 2].map(|i| global[i].div_ceil(block[i].max(1)));
                record.grid = global.map(|global| blocks(global).map(narrow));
                record.block = local.map(|local| local.map(narrow));
                return record;
            }
        };
        (record.kind, record.name) = (kind, self.names.get(name));
        record.bytes = bytes.map(|bytes| bytes as u64);
        record
    }

    unsafe fn place(&mut self, queue: P) -> [u32; 3] {
        if let Some(&place) = self.queues.get(&(queue as usize)) {
            return place;
        }
        let [device, context] = [QUEUE_DEVICE, QUEUE_CONTEXT].map(|what| {
            // SAFETY: the caller vouches for the queue.
            query(|n, to| unsafe {
                next::clGetCommandQueueInfo(queue, what, n, to, ptr::null_mut())
            })
            .unwrap_or(0)
        });
        if !self.devices.contains(&device) {
            // SAFETY: the queue keeps its device.
            let name = query_text(|n, to, length| unsafe {
                next::clGetDeviceInfo(device as P, DEVICE_NAME, n, to, length)
            });
            recording::emit(Message::Device(
                GpuApi::OpenCl,
                self.devices.len() as u32,
                name,
            ));
        }
        self.streams += 1;
        let place = [
            number(&mut self.devices, device),
            number(&mut self.contexts, context) + 1,
            self.streams,
        ];
        self.queues.insert(queue as usize, place);
        place
    }
}

fn number(handles: &mut Vec<usize>, handle: usize) -> u32 {
    let known = handles.iter().position(|&known| known == handle);
    known.unwrap_or_else(|| {
        handles.push(handle);
        handles.len() - 1
    }) as u32
}

/// Waits for every command that is being watched.
pub fn synchronize() {
    let mut collector = lock(&COLLECTOR);
    let running = &mut collector.get_or_insert_default().running;
    running.append(&mut ENQUEUED.take());
    for pending in running.iter_mut().rev() {
        // SAFETY: the event is retained.
        unsafe { next::clWaitForEvents(1, (&raw mut pending.event).cast()) };
    }
}

fn collect(round: Round, out: &mut Vec<Message>) -> bool {
    let mut collector = lock(&COLLECTOR);
    let collector = collector.get_or_insert_default();
    // Releasing an event can free its whole context, which is slow. So that waits until the records
    // have been delivered, and is left out if the process is being ended.
    if !collector.spent.is_empty() {
        for event in collector
            .spent
            .drain(..)
            .filter(|_| !recording::is_ending())
        {
            // SAFETY: the event is retained, and is not used again.
            unsafe { next::clReleaseEvent(event as P) };
        }
        return false;
    }
    let mut commands = std::mem::take(&mut collector.running);
    commands.append(&mut ENQUEUED.take());
    recording::take_host_messages(out);
    for pending in commands {
        let event = pending.event as P;
        // SAFETY: the event is retained.
        unsafe {
            let status =
                query(|n, to| next::clGetEventInfo(event, EVENT_STATUS, n, to, ptr::null_mut()));
            let has_room = collector.running.len() < QUEUE_LIMIT;
            if status > Some(0i32) && round == Round::Regular && has_room {
                collector.running.push(pending);
                continue;
            }
            let times = PROFILING_TIMES.map(|what| {
                query(|n, to| next::clGetEventProfilingInfo(event, what, n, to, ptr::null_mut()))
            });
            collector.spent.push(pending.event);
            match times {
                [Some(queued), Some(start), Some(end)] => {
                    collector.add(pending, [queued, start, end], out)
                }
                _ => count_dropped(1),
            }
        }
    }
    !collector.spent.is_empty()
}

impl Collector {
    fn add(&mut self, pending: Pending, [queued, start, end]: [u64; 3], out: &mut Vec<Message>) {
        let mut record = pending.record;
        let call = Activity {
            kind: Kind::Call,
            name: self.names.get(pending.call),
            api: record.api,
            stream: record.host_thread.unwrap_or(0),
            start: record.host_start,
            duration: record.host_duration.unwrap_or(0),
            ..Activity::default()
        };
        let clock = self.clocks.entry(record.device).or_default();
        clock.align(call.start.unwrap_or(0), call.duration, queued);
        record.start = clock.on_host(start);
        record.duration = end.saturating_sub(start);
        out.extend([call, record].map(Message::Activity));
    }
}

/// The value that one of the `clGet…Info` functions writes, given a size and a place.
fn query<T: Default>(get: impl FnOnce(usize, P) -> i32) -> Option<T> {
    let mut value = T::default();
    (get(size_of::<T>(), (&raw mut value).cast()) == 0).then_some(value)
}

fn query_text(get: impl Fn(usize, P, *mut usize) -> i32) -> String {
    let mut length = 0;
    get(0, ptr::null_mut(), &mut length);
    let mut bytes = vec![0u8; length];
    get(length, bytes.as_mut_ptr().cast(), ptr::null_mut());
    String::from_utf8_lossy(&bytes)
        .trim_end_matches('\0')
        .to_owned()
}
