//! CUDA streams, events and host functions.

use std::ffi::c_void;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kiln_sys::Missing;
use kiln_sys::cuda::{CUevent_flags, CUresult, CUstream, CUstream_flags};

use super::Context;
use crate::Result;
use crate::backend::Fence;
use crate::sync::lock;
use crate::vocabulary::{Command, Handle, HostCall, Priority, QueueHandle};
use crate::workers::{self, Task};

impl Context {
    pub fn create_queue(&self, priority: Priority) -> Result<QueueHandle> {
        // CUDA clamps a priority to its range, in which lower numbers run first.
        let priority = if priority == Priority::High { -100 } else { 0 };
        let flags = CUstream_flags::CU_STREAM_NON_BLOCKING.0;
        // SAFETY: it takes only plain values.
        unsafe { cu_get!(self, cuStreamCreateWithPriority(flags, priority)).map(Handle::new) }
    }

    pub fn destroy_queue(&self, queue: QueueHandle) {
        // SAFETY: its owner gives the stream up. CUDA lets its work finish.
        let _ = unsafe { cu!(self, cuStreamDestroy_v2(queue.get())) };
    }

    pub fn synchronize(&self, queue: QueueHandle) -> Result<()> {
        let _bound = match super::foreign::is_default_stream(queue) {
            true => self.bind()?,
            false => None,
        };
        // SAFETY: the stream is alive.
        unsafe { cu!(self, cuStreamSynchronize(queue.get())) }
    }

    pub fn is_known_idle(&self, queue: QueueHandle) -> bool {
        // SAFETY: the stream is alive.
        unsafe { self.api.cuStreamQuery(queue.get()) == Ok(CUresult::CUDA_SUCCESS) }
    }

    pub fn fence(&self, queue: QueueHandle, timed: bool) -> Result<Fence> {
        let spare = if timed {
            None
        } else {
            lock(&self.spare_events).pop()
        };
        let flags = if timed {
            0
        } else {
            CUevent_flags::CU_EVENT_DISABLE_TIMING.0
        };
        // SAFETY: the stream and the event are alive, and of this context.
        unsafe {
            let event = match spare {
                Some(event) => event,
                None => Handle::new(cu_get!(self, cuEventCreate(flags))?),
            };
            let fence = Fence { event, timed };
            let recorded = cu!(self, cuEventRecord(event.get(), queue.get()));
            recorded
                .map(|()| fence)
                .inspect_err(|_| self.release_fence(fence))
        }
    }

    /// A wait takes what the event stood for at the time, so the event can be reused at once.
    pub fn release_fence(&self, fence: Fence) {
        if !fence.timed {
            lock(&self.spare_events).push(fence.event);
        } else if let Ok(_bound) = self.bind() {
            let _relaxed = self.relax();
            // SAFETY: its owner gives the event up.
            let _ = unsafe { self.api.cuEventDestroy_v2(fence.event.get()) };
        }
    }

    pub fn has_passed(&self, fence: Fence) -> Result<bool> {
        // SAFETY: the event is alive.
        let status: Result<_, Missing> = unsafe { self.api.cuEventQuery(fence.event.get()) };
        if status == Ok(CUresult::CUDA_ERROR_NOT_READY) {
            return Ok(false);
        }
        self.check("cuEventQuery", status).map(|()| true)
    }

    pub fn wait_on_host(&self, fence: Fence) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { cu!(self, cuEventSynchronize(fence.event.get())) }
    }

    pub fn wait_on_queue(&self, queue: QueueHandle, fence: Fence) -> Result<()> {
        // SAFETY: both are alive.
        unsafe { cu!(self, cuStreamWaitEvent(queue.get(), fence.event.get(), 0)) }
    }

    pub fn elapsed(&self, start: Fence, end: Fence) -> Result<Duration> {
        // SAFETY: both events are alive.
        let ms: f32 =
            unsafe { cu_get!(self, cuEventElapsedTime(start.event.get(), end.event.get()))? };
        Ok(Duration::try_from_secs_f64(f64::from(ms) / 1e3).unwrap_or_default())
    }

    /// Events have no callbacks, so a stream of its own waits for this one. Unlike a host
    /// function, a stream callback also runs after a fault, so no future is left hanging.
    pub fn notify(&self, fence: Fence, task: Task) -> Result<()> {
        unsafe extern "system" fn passed(_: CUstream, _: CUresult, task: *mut c_void) {
            // SAFETY: this is the box made below, and CUDA calls back once.
            workers::spawn(*unsafe { Box::from_raw(task.cast::<Task>()) });
        }
        let waiter = self.create_queue(Priority::Normal)?;
        let added = self.wait_on_queue(waiter, fence).and_then(|()| {
            let task = Box::into_raw(Box::new(task));
            // SAFETY: the callback owns the box. After an error it may still run, so that leaks.
            unsafe {
                cu!(
                    self,
                    cuStreamAddCallback(waiter.get(), Some(passed), task.cast(), 0)
                )
            }
        });
        self.destroy_queue(waiter);
        added
    }

    /// # Safety
    /// As for [`Driver::enqueue`](crate::backend::Driver::enqueue).
    #[inline]
    pub unsafe fn enqueue(&self, queue: QueueHandle, command: Command<'_>) -> Result<()> {
        let stream = queue.get();
        // A copy of pool memory needs its stream's context current, so only a launch may hope.
        let _bound = match command {
            Command::Launch(..) => None,
            _ => self.bind()?,
        };
        // SAFETY: the caller's promise.
        unsafe {
            match command {
                Command::Launch(function, launch) => self.hoping_bound(queue, || {
                    self.launch(stream, function, &launch.geometry, launch.args.iter())
                }),
                Command::Fill(fill) => self.fill(stream, fill),
                Command::Copy(copy) => self.copy(stream, copy),
                Command::Call(call) => {
                    let call = Arc::into_raw(call.clone()).cast_mut().cast();
                    cu!(self, cuLaunchHostFunc(stream, Some(call_once), call))
                }
            }
        }
    }
}

/// # Safety
/// `call` is an `Arc<HostCall>` that is given up.
unsafe extern "system" fn call_once(call: *mut c_void) {
    let (done, ended) = mpsc::channel::<()>();
    // SAFETY: the caller's promise.
    unsafe { Arc::from_raw(call.cast::<HostCall>()) }.start(done);
    let _ = ended.recv();
}

/// # Safety
/// `call` is an `Arc<HostCall>` that is alive.
pub(super) unsafe extern "system" fn call_again(call: *mut c_void) {
    // SAFETY: the caller's promise; the new count is the one that is given up.
    unsafe {
        Arc::increment_strong_count(call.cast::<HostCall>());
        call_once(call);
    }
}
