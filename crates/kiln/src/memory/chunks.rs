//! One thread's part in a staged copy.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use super::host_pages::copy_past_cache;
use crate::Result;
use crate::backend::Fence;
use crate::stream::Queue;
use crate::vocabulary::{Base, MemoryCopy, Place};

/// A copy that several threads make together, each through two pinned halves.
pub(super) struct ChunkedCopy<'a> {
    pub queue: &'a Queue,
    pub copy: &'a MemoryCopy,
    pub chunk: usize,
    /// The offset of the first chunk that no thread has taken.
    pub next: AtomicUsize,
}

/// A chunk on its way between a half and the device.
struct InFlight {
    fence: Fence,
    offset: usize,
    bytes: usize,
}

impl ChunkedCopy<'_> {
    /// # Safety
    /// As for [`Staging::copy`](super::Staging::copy), and each half has room for a chunk.
    pub unsafe fn run(&self, halves: [*mut u8; 2]) -> Result<()> {
        let driver = self.queue.device.driver();
        let MemoryCopy { to, from, extent } = *self.copy;
        let host = |place: Place, offset: usize| match place.base {
            Base::Host(start) => Some(start.get::<u8>().wrapping_add(place.offset + offset)),
            _ => None,
        };
        let mut in_flight: [Option<InFlight>; 2] = [None, None];
        for turn in [0, 1].into_iter().cycle() {
            let half = halves[turn];
            if let Some(InFlight {
                fence,
                offset,
                bytes,
            }) = in_flight[turn].take()
            {
                driver.wait_on_host(fence)?;
                driver.release_fence(fence);
                if let Some(destination) = host(to, offset) {
                    // SAFETY: the device has filled the half, and the chunk is this thread's alone.
                    unsafe { copy_past_cache(half, destination, bytes) };
                }
            }

            let offset = self.next.fetch_add(self.chunk, Relaxed);
            let bytes = self.chunk.min(extent[0].saturating_sub(offset));
            if bytes == 0 {
                match in_flight[1 - turn] {
                    Some(_) => continue,
                    None => break,
                }
            }
            let step = match host(from, offset) {
                Some(source) => {
                    // SAFETY: the device is done with the half, and the chunk is inside the source.
                    unsafe { std::ptr::copy_nonoverlapping(source, half, bytes) };
                    MemoryCopy::linear(to.advanced(offset), Place::host(half), bytes)
                }
                None => MemoryCopy::linear(Place::host(half), from.advanced(offset), bytes),
            };
            // SAFETY: the half is not touched again until the fence has passed.
            let fence = unsafe { driver.enqueue_fenced(self.queue.handle, &step)? };
            in_flight[turn] = Some(InFlight {
                fence,
                offset,
                bytes,
            });
        }
        Ok(())
    }
}
