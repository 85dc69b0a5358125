//! Views as kernels take them: sub-buffers, which live only while their launch is enqueued.

use kiln_sys::opencl::{CL_BUFFER_CREATE_TYPE_REGION, cl_buffer_region};
use smallvec::SmallVec;

use super::Context;
use crate::Result;
use crate::sync::lock;
use crate::vocabulary::{Function, Handle, Launch, MemoryHandle, Part, QueueHandle};

impl Context {
    pub(super) fn sub_buffer(&self, part: Part) -> Result<MemoryHandle> {
        let (origin, size) = (part.origin, part.size);
        let region = cl_buffer_region { origin, size };
        let (kind, region) = (CL_BUFFER_CREATE_TYPE_REGION, (&raw const region).cast());
        // SAFETY: the root is alive, and the region outlives the call.
        unsafe { cl_new!(self, clCreateSubBuffer(part.root.get(), 0, kind, region)) }
            .map(Handle::new)
    }

    /// # Safety
    /// As for [`launch`](Self::launch).
    pub(super) unsafe fn launch_with_parts(
        &self,
        queue: QueueHandle,
        function: &Function,
        launch: &Launch,
    ) -> Result<()> {
        // Writing through two overlapping sub-buffers is undefined, so `same_as` shares one.
        let mut parts = SmallVec::<[Part; 4]>::new();
        for (_, part) in &launch.args.parts {
            if !parts.contains(part) {
                parts.push(*part);
            }
        }
        let enqueue = |handles: &[MemoryHandle]| {
            let mut args = launch.args.clone();
            for (part, &handle) in parts.iter().zip(handles) {
                let places = launch.args.parts.iter().filter(|(_, other)| other == part);
                places.for_each(|&(argument, _)| args.set_handle(argument, handle));
            }
            // SAFETY: the caller's promise. Each handle has the bytes of its part.
            unsafe { self.launch(queue.get(), function, &launch.geometry, args.iter()) }
        };
        if let Some(disjoint) = &self.disjoint {
            // SAFETY: the caller's promise.
            return unsafe { lock(disjoint).launch(self, queue, &parts, enqueue) };
        }

        let mut handles = SmallVec::<[MemoryHandle; 4]>::new();
        let launched = parts
            .iter()
            .try_for_each(|&part| self.sub_buffer(part).map(|handle| handles.push(handle)))
            .and_then(|()| enqueue(&handles));
        handles.into_iter().for_each(|handle| self.release(handle));
        launched
    }
}
