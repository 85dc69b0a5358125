//! Views for a driver on which sub-buffers must never overlap.
//!
//! NVIDIA's driver (580) crashes when it frees a sub-buffer while a later one that overlaps it is
//! alive, if kernels have used both. It frees them when it likes, also on a thread of its own, so
//! no order of calls is safe. Here a buffer keeps its sub-buffers for life, and gets only ones that
//! overlap no other. Any other view is copied to scratch memory, and back if it is written.

use std::collections::HashMap;

use smallvec::SmallVec;

use super::Context;
use crate::vocabulary::{Base, MemoryCopy, MemoryHandle, Part, Place, QueueHandle};
use crate::{DeviceInfo, Result};

/// Each one slows the driver's work on its buffer.
const MOST_SUB_BUFFERS: usize = 256;

#[derive(Default)]
pub(super) struct Disjoint {
    /// By root.
    sub_buffers: HashMap<MemoryHandle, Vec<(Part, MemoryHandle)>>,
    /// By queue and position among a launch's parts, each with its size. The queue's order makes
    /// it safe to use again.
    scratch: HashMap<(QueueHandle, usize), (MemoryHandle, usize)>,
}

impl Disjoint {
    pub fn is_needed(info: &DeviceInfo) -> bool {
        info.platform.contains("NVIDIA") || crate::is_switched_on("KILN_DISJOINT_VIEWS")
    }

    /// Calls `enqueue` with a buffer for each part.
    ///
    /// # Safety
    /// The queue may use each part as it says.
    pub unsafe fn launch(
        &mut self,
        context: &Context,
        queue: QueueHandle,
        parts: &[Part],
        enqueue: impl FnOnce(&[MemoryHandle]) -> Result<()>,
    ) -> Result<()> {
        let (mut handles, mut copies_back) = (SmallVec::<[MemoryHandle; 4]>::new(), Vec::new());
        for (position, &part) in parts.iter().enumerate() {
            // A buffer must not be written beside one of its own sub-buffers.
            let is_at_start = |other: &Part| other.root != part.root || other.origin == 0;
            if parts.iter().all(is_at_start) {
                handles.push(part.root);
            } else if let Some(handle) = self.sub_buffer(context, part)? {
                handles.push(handle);
            } else {
                let scratch = self.scratch(context, (queue, position), part.size)?;
                let here = Place::new(Base::Device(scratch), 0);
                let there = Place::new(Base::Device(part.root), part.origin);
                // SAFETY: the caller's promise, and the scratch memory has room.
                unsafe { context.copy(queue.get(), &MemoryCopy::linear(here, there, part.size))? };
                copies_back.extend(
                    part.write
                        .then(|| MemoryCopy::linear(there, here, part.size)),
                );
                handles.push(scratch);
            }
        }
        enqueue(&handles)?;
        copies_back
            .iter()
            // SAFETY: as above.
            .try_for_each(|copy| unsafe { context.copy(queue.get(), copy) })
    }

    fn sub_buffer(&mut self, context: &Context, part: Part) -> Result<Option<MemoryHandle>> {
        if part.is_foreign {
            return Ok(None);
        }
        let kept = self.sub_buffers.entry(part.root).or_default();
        let overlaps = |(other, _): &&(Part, _)| {
            other.origin < part.origin + part.size && part.origin < other.origin + other.size
        };
        if let Some(&(other, handle)) = kept.iter().find(overlaps) {
            return Ok(((other.origin, other.size) == (part.origin, part.size)).then_some(handle));
        }
        if kept.len() == MOST_SUB_BUFFERS {
            return Ok(None);
        }
        let handle = context.sub_buffer(part)?;
        kept.push((part, handle));
        Ok(Some(handle))
    }

    fn scratch(
        &mut self,
        context: &Context,
        key: (QueueHandle, usize),
        size: usize,
    ) -> Result<MemoryHandle> {
        if let Some(&(handle, _)) = self.scratch.get(&key).filter(|(_, room)| *room >= size) {
            return Ok(handle);
        }
        let handle = context.allocate(key.0, size)?;
        if let Some((smaller, _)) = self.scratch.insert(key, (handle, size)) {
            context.release(smaller);
        }
        Ok(handle)
    }

    pub fn has_sub_buffers(&self, root: MemoryHandle) -> bool {
        self.sub_buffers.contains_key(&root)
    }

    pub fn release_sub_buffers(&mut self, context: &Context, root: MemoryHandle) {
        for (_, handle) in self.sub_buffers.remove(&root).unwrap_or_default() {
            context.release(handle);
        }
    }

    pub fn release_scratch(&mut self, context: &Context, of_queue: impl Fn(QueueHandle) -> bool) {
        self.scratch
            .extract_if(|&(queue, _), _| of_queue(queue))
            .for_each(|(_, (handle, _))| context.release(handle));
    }
}
