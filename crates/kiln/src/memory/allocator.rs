//! A stream-ordered caching allocator.
//!
//! A dropped buffer goes, whole, to the cache of its home queue. Work still in flight on it is
//! ahead of any later use on that queue, so it can be handed out again at once, with no driver
//! call and no event. A request takes a cached block that is up to an eighth larger. New blocks are
//! rounded up by as much if they are small, and by less than 1% if they are large.
//!
//! All policy runs on a miss, since only misses make the reserve grow.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use crate::error::bail;
use crate::resource::{Owner, Resource};
use crate::stream::Queue;
use crate::sync::{Mutex, lock};
use crate::trace::span;
use crate::vocabulary::{Handle, MemoryHandle};
use crate::{Device, DeviceInfo, Error, ErrorKind, Result};

const SMALLEST_BLOCK: usize = 512;
const LARGE_BLOCK: usize = 1 << 20;
const LARGEST_ROUNDING: usize = 2 << 20;
/// How often a full device is tried again while other threads keep refilling their caches.
const RETRIES: usize = 16;
/// A cache of this size is always allowed, however little is in use.
const CACHE_FLOOR: u64 = 256 << 20;

pub(crate) struct Allocator {
    limit: AtomicU64,
    reserved: AtomicU64,
    peak_in_use: AtomicU64,
    driver_allocations: AtomicU64,
    /// No rounding and no reuse, so that a memory checker sees every overrun.
    exact: bool,
}

/// The state of a device's allocator. Buffers count with their rounded sizes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct MemoryStats {
    /// Held by live buffers and graphs.
    pub in_use_bytes: u64,
    /// Held for reuse. [`Device::trim`] gives it back.
    pub cached_bytes: u64,
    /// The most that the two may add up to.
    pub limit_bytes: u64,
    /// How many allocations the cache could not serve.
    pub driver_allocations: u64,
    /// Pinned host memory held for large copies.
    pub staging_bytes: u64,
}

/// One queue's free blocks. It has its own lock, so that a drop never waits for an enqueue.
#[derive(Default)]
pub(crate) struct Cache(Mutex<Blocks>);

#[derive(Default)]
struct Blocks {
    by_size: BTreeMap<usize, Vec<Arc<Resource>>>,
    bytes: u64,
    closed: bool,
}

impl Cache {
    pub fn close(&self) {
        lock(&self.0).closed = true;
        self.clear();
    }

    fn clear(&self) {
        let freed = std::mem::take(&mut lock(&self.0).by_size);
        let bytes: usize = freed.iter().map(|(size, blocks)| size * blocks.len()).sum();
        drop(freed);
        // They count as cached until they are gone, or another thread would take them for in use.
        lock(&self.0).bytes -= bytes as u64;
    }
}

impl Blocks {
    #[inline]
    fn take(&mut self, size: usize) -> Option<Arc<Resource>> {
        let (size, block) = match self.by_size.get_mut(&size).and_then(Vec::pop) {
            Some(block) => (size, block),
            None => (self.by_size.range_mut(size..=size + size / 8))
                .find_map(|(&size, blocks)| Some((size, blocks.pop()?)))?,
        };
        self.bytes -= size as u64;
        Some(block)
    }
}

#[inline]
fn size_class(bytes: usize) -> usize {
    let steps = if bytes > LARGE_BLOCK { 256 } else { 16 };
    let step = (bytes.next_power_of_two() / steps).clamp(SMALLEST_BLOCK, LARGEST_ROUNDING);
    (bytes + step - 1) & !(step - 1)
}

impl Allocator {
    pub fn new(info: &DeviceInfo) -> Self {
        Self {
            limit: AtomicU64::new(info.memory_bytes),
            reserved: AtomicU64::new(0),
            peak_in_use: AtomicU64::new(0),
            driver_allocations: AtomicU64::new(0),
            exact: match std::env::var_os("KILN_EXACT_ALLOC") {
                Some(_) => crate::is_switched_on("KILN_EXACT_ALLOC"),
                None => info.is_emulated(),
            },
        }
    }

    #[inline]
    pub fn allocate(&self, queue: &Arc<Queue>, bytes: usize) -> Result<Arc<Resource>> {
        queue.device.driver().health()?;
        let size = if self.exact { bytes } else { size_class(bytes) };
        let cached = lock(&queue.cache.0).take(size);
        cached.map_or_else(|| self.miss(queue, bytes, size), Ok)
    }

    /// Whether memory may serve another buffer without passing through the driver.
    pub fn reuses(&self) -> bool {
        !self.exact
    }

    /// Caches a block that no graph holds. Any other is freed by its last owner's drop.
    #[inline]
    pub fn recycle(mut block: Arc<Resource>) {
        let Some(resource) = Arc::get_mut(&mut block) else {
            return;
        };
        let Owner::Allocator(size) = resource.owner else {
            return;
        };
        if resource.device.allocator().exact || size != size_class(size) {
            return;
        }
        if !resource.device.driver().may_reuse(resource.handle) {
            return;
        }
        let Ok(Some(home)) = resource.tracker.gather() else {
            return;
        };
        if let Ok(label) = resource.label.get_mut() {
            *label = None;
        }
        resource.clear_marks();
        let mut blocks = lock(&home.cache.0);
        if !blocks.closed {
            blocks.bytes += size as u64;
            blocks.by_size.entry(size).or_default().push(block);
        }
    }

    /// Gives a block back to the driver, behind the work on `home`.
    pub fn release(&self, home: &Queue, memory: MemoryHandle, size: usize) {
        self.reserved.fetch_sub(size as u64, Relaxed);
        let device = &home.device;
        if !device.driver().frees_in_order() {
            device.retire(move |driver| driver.free(None, memory));
        } else if let Ok(_entered) = device.enter() {
            device.driver().free(Some(home.handle), memory);
        }
    }

    #[cold]
    fn miss(&self, queue: &Arc<Queue>, bytes: usize, rounded: usize) -> Result<Arc<Resource>> {
        let device = &queue.device;
        if bytes == 0 {
            return Ok(Resource::kept(device, Handle::NULL, ()));
        }
        let info = device.info();
        if bytes as u64 > info.max_allocation_bytes {
            let most = info.max_allocation_bytes;
            bail!(
                OutOfMemory,
                "cannot allocate {bytes} bytes; a buffer on {device} holds at most {most}"
            );
        }

        let stats = device.memory_stats();
        let in_use = stats.in_use_bytes + rounded as u64;
        let peak = self.peak_in_use.load(Relaxed).max(in_use);
        if stats.cached_bytes > (2 * peak).min(info.memory_bytes / 4).max(CACHE_FLOOR) {
            clear_caches(device);
        }

        let size = rounded.min(info.max_allocation_bytes as usize);
        let block = match self.reserve(queue, size) {
            Ok(Some(block)) => Ok(block),
            Err(error) if !is_out_of_memory(&error) => Err(error),
            _ => self.reserve_after_trim(queue, bytes),
        };
        if block.is_ok() {
            self.peak_in_use.fetch_max(in_use, Relaxed);
        }
        block.map_err(|error| match is_out_of_memory(&error) {
            true => error.context(format!(
                "cannot allocate {bytes} bytes on {device}, where {} of {} are in kiln's buffers",
                stats.in_use_bytes, info.memory_bytes
            )),
            false => error,
        })
    }

    /// Other threads may take the room that a trim has made, and leave it in their caches. So the
    /// limit refuses only when the buffers in use leave no room.
    fn reserve_after_trim(&self, queue: &Arc<Queue>, bytes: usize) -> Result<Arc<Resource>> {
        let (device, mut retries) = (&queue.device, 0..RETRIES);
        loop {
            device.trim()?;
            let reserved = self.reserve(queue, bytes);
            let stats = device.memory_stats();
            match reserved {
                Ok(Some(block)) => return Ok(block),
                Ok(None) if stats.in_use_bytes + bytes as u64 <= stats.limit_bytes => {}
                Ok(None) => bail!(
                    OutOfMemory,
                    "that would pass the limit of {} bytes",
                    stats.limit_bytes
                ),
                Err(error) if is_out_of_memory(&error) && stats.cached_bytes > 0 => {
                    retries.next().ok_or(error)?;
                }
                Err(error) => return Err(error),
            }
        }
    }

    /// Takes a block from the driver, or gives `None` if the limit forbids it.
    fn reserve(&self, queue: &Arc<Queue>, size: usize) -> Result<Option<Arc<Resource>>> {
        span!(DEBUG, "allocate", bytes = size);
        let device = &queue.device;
        let _entered = device.enter()?;
        let limit = self.limit.load(Relaxed);
        let add = |reserved: u64| Some(reserved + size as u64).filter(|&total| total <= limit);
        if self.reserved.fetch_update(Relaxed, Relaxed, add).is_err() {
            return Ok(None);
        }
        let handle = device
            .driver()
            .allocate(queue.handle, size)
            .inspect_err(|_| {
                self.reserved.fetch_sub(size as u64, Relaxed);
            })?;
        self.driver_allocations.fetch_add(1, Relaxed);
        let owner = Owner::Allocator(size);
        Ok(Some(Resource::new(device, Some(queue), handle, owner)))
    }
}

fn is_out_of_memory(error: &Error) -> bool {
    error.kind() == ErrorKind::OutOfMemory
}

fn clear_caches(device: &Device) {
    device
        .lifetimes()
        .queues()
        .iter()
        .for_each(|queue| queue.cache.clear());
}

impl Device {
    /// How much memory kiln holds on this device.
    pub fn memory_stats(&self) -> MemoryStats {
        let allocator = self.allocator();
        let queues = self.lifetimes().queues();
        // All caches are locked at once, so that the figures are those of one moment.
        let caches: Vec<_> = queues.iter().map(|queue| lock(&queue.cache.0)).collect();
        let cached_bytes = caches.iter().map(|blocks| blocks.bytes).sum();
        MemoryStats {
            in_use_bytes: allocator
                .reserved
                .load(Relaxed)
                .saturating_sub(cached_bytes),
            cached_bytes,
            limit_bytes: allocator.limit.load(Relaxed),
            driver_allocations: allocator.driver_allocations.load(Relaxed),
            staging_bytes: self.staging().bytes(),
        }
    }

    /// Bounds the memory that later allocations may bring buffers and cache to. The default is all.
    pub fn set_memory_limit(&self, bytes: u64) {
        self.allocator().limit.store(bytes, Relaxed);
    }

    /// Waits for the device's streams, then gives cached and staging memory back to the driver.
    ///
    /// An allocation that finds no room does this by itself before it fails.
    pub fn trim(&self) -> Result<()> {
        self.expect_may_block()?;
        clear_caches(self);
        self.lifetimes()
            .queues()
            .iter()
            .try_for_each(|queue| queue.synchronize())?;
        self.lifetimes().sweep(self.driver());
        let _entered = self.enter()?;
        self.staging().release(self.driver());
        self.driver().trim()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_size_class_holds_the_request_wastes_little_and_is_its_own_class() {
        for bytes in (0..44).flat_map(|bit| [-1, 0, 1, 777].map(|d| ((1i64 << bit) + d) as usize)) {
            let class = size_class(bytes);
            assert!(
                class >= bytes && class <= bytes + (bytes / 8).max(SMALLEST_BLOCK),
                "{bytes}"
            );
            assert!(
                bytes <= LARGE_BLOCK || class - bytes < bytes / 100,
                "{bytes}"
            );
            assert_eq!(size_class(class), class);
        }
    }
}
