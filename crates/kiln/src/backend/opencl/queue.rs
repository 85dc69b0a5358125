//! OpenCL's in-order queues, events and host functions.

use std::ffi::c_void;
use std::ptr::{null, null_mut};
use std::sync::Arc;
use std::time::Duration;

use kiln_sys::opencl::*;

use super::Context;
use crate::Result;
use crate::backend::Fence;
use crate::sync::lock;
use crate::vocabulary::{Command, EventHandle, Handle, HostCall, Priority, QueueHandle};
use crate::workers::{self, Task};

/// Holds a queue until it is dropped.
struct UserEvent(&'static Api, EventHandle);

impl Drop for UserEvent {
    fn drop(&mut self) {
        // SAFETY: this owns one reference, and sets the status once.
        unsafe {
            let _ = self.0.clSetUserEventStatus(self.1.get(), CL_COMPLETE);
            let _ = self.0.clReleaseEvent(self.1.get());
        }
    }
}

impl Context {
    pub fn create_queue(&self, _priority: Priority) -> Result<QueueHandle> {
        // SAFETY: the device is the context's.
        let queue = unsafe {
            cl_new!(
                self,
                clCreateCommandQueue(self.context, self.device, CL_QUEUE_PROFILING_ENABLE)
            )
        };
        queue.map(Handle::new)
    }

    pub fn destroy_queue(&self, queue: QueueHandle) {
        if let Some(disjoint) = &self.disjoint {
            lock(disjoint).release_scratch(self, |other| other == queue);
        }
        // SAFETY: its owner gives the queue up.
        let _ = unsafe { self.api.clReleaseCommandQueue(queue.get()) };
    }

    pub fn synchronize(&self, queue: QueueHandle) -> Result<()> {
        // SAFETY: the queue is alive.
        unsafe { cl!(self, clFinish(queue.get())) }
    }

    /// OpenCL cannot tell without an event.
    pub fn is_known_idle(&self, _queue: QueueHandle) -> bool {
        false
    }

    pub fn fence(&self, queue: QueueHandle, timed: bool) -> Result<Fence> {
        let mut event = null_mut();
        // SAFETY: the queue is alive.
        unsafe {
            cl!(
                self,
                clEnqueueMarkerWithWaitList(queue.get(), 0, null(), &mut event)
            )?
        };
        self.flushed(queue, event, timed)
    }

    /// Without a flush, the queue may never start, and whoever waits would wait for ever.
    pub(super) fn flushed(
        &self,
        queue: QueueHandle,
        event: cl_event,
        timed: bool,
    ) -> Result<Fence> {
        let fence = Fence {
            event: Handle::new(event),
            timed,
        };
        // SAFETY: the queue is alive.
        let flushed = unsafe { cl!(self, clFlush(queue.get())) };
        flushed
            .map(|()| fence)
            .inspect_err(|_| self.release_fence(fence))
    }

    pub fn release_fence(&self, fence: Fence) {
        // SAFETY: its owner gives the event up. OpenCL keeps it for commands that wait for it.
        let _ = unsafe { self.api.clReleaseEvent(fence.event.get()) };
    }

    pub fn has_passed(&self, fence: Fence) -> Result<bool> {
        // SAFETY: the event is alive.
        let status = unsafe {
            cl_get!(self, clGetEventInfo(fence.event.get(), CL_EVENT_COMMAND_EXECUTION_STATUS) -> cl_int)?
        };
        self.check("clGetEventInfo", Ok(status.min(CL_SUCCESS)))?;
        Ok(status == CL_COMPLETE)
    }

    pub fn wait_on_host(&self, fence: Fence) -> Result<()> {
        // SAFETY: the event is alive.
        unsafe { cl!(self, clWaitForEvents(1, &fence.event.get())) }
    }

    pub fn wait_on_queue(&self, queue: QueueHandle, fence: Fence) -> Result<()> {
        // SAFETY: both are alive, and of this context.
        unsafe {
            cl!(
                self,
                clEnqueueBarrierWithWaitList(queue.get(), 1, &fence.event.get(), null_mut())
            )
        }
    }

    pub fn elapsed(&self, start: Fence, end: Fence) -> Result<Duration> {
        // SAFETY: the events are alive.
        let time = |fence: Fence| unsafe {
            cl_get!(self, clGetEventProfilingInfo(fence.event.get(), CL_PROFILING_COMMAND_END) -> u64)
        };
        Ok(Duration::from_nanos(
            time(end)?.saturating_sub(time(start)?),
        ))
    }

    pub fn notify(&self, fence: Fence, task: Task) -> Result<()> {
        unsafe extern "system" fn passed(_: cl_event, _: cl_int, task: *mut c_void) {
            // SAFETY: this is the box made below, and OpenCL calls back once.
            workers::spawn(*unsafe { Box::from_raw(task.cast::<Task>()) });
        }
        let task = Box::into_raw(Box::new(task));
        // SAFETY: the event is alive. The callback owns the box, unless it was not registered.
        unsafe {
            let set = cl!(
                self,
                clSetEventCallback(fence.event.get(), CL_COMPLETE, Some(passed), task.cast())
            );
            set.inspect_err(|_| drop(Box::from_raw(task)))
        }
    }

    /// A marker starts the function, and a user event holds the queue until it has ended.
    fn call(&self, queue: QueueHandle, call: Arc<HostCall>) -> Result<()> {
        // SAFETY: the context is alive.
        let event = Handle::new(unsafe { cl_new!(self, clCreateUserEvent(self.context))? });
        let hold = UserEvent(self.api, event);
        let reached = self.fence(queue, false)?;
        let held = self.wait_on_queue(
            queue,
            Fence {
                event,
                timed: false,
            },
        );
        let started = held.and_then(|()| self.notify(reached, Box::new(move || call.start(hold))));
        self.release_fence(reached);
        started
    }

    /// # Safety
    /// As for [`Driver::enqueue`](crate::backend::Driver::enqueue).
    #[inline]
    pub unsafe fn enqueue(&self, queue: QueueHandle, command: Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match command {
                Command::Launch(function, launch) if !launch.args.parts.is_empty() => {
                    self.launch_with_parts(queue, function, launch)
                }
                Command::Launch(function, launch) => {
                    self.launch(queue.get(), function, &launch.geometry, launch.args.iter())
                }
                Command::Fill(fill) => self.fill(queue.get(), fill),
                Command::Copy(copy) => self.copy(queue.get(), copy),
                Command::Call(call) => self.call(queue, call.clone()),
            }
        }
    }
}
