//! Large copies of ordinary memory, at the speed of pinned memory.
//!
//! A GPU reaches only pinned memory, so drivers pass other memory through a pinned buffer, on one
//! thread, and `memcpy` sets the pace. Here each of several threads has a *lane* of two pinned
//! halves: it copies into one while the device drains the other. Chunks come from a shared
//! counter, so a thread that is slow to wake does less.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use super::chunks::ChunkedCopy;
use super::host_pages::PAGE;
use crate::backend::{Driver, HostBlock};
use crate::stream::Queue;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{Base, MemoryCopy};
use crate::{Device, DeviceInfo, DeviceKind, ErrorKind, Result, workers};

const DEFAULT_BYTES: usize = 64 << 20;
const DEFAULT_THREADS: usize = 16;
/// Below this, waking threads costs more than it saves.
const SMALLEST_COPY: usize = 6 << 20;
/// Below this, a chunk's driver calls take longer than its bytes.
const SMALLEST_CHUNK: usize = 1 << 20;
/// Halves of this size stay in the host's cache, where the device reads them at no cost in memory
/// bandwidth.
const LARGEST_UPLOAD_CHUNK: usize = 3 << 19;
const LARGEST_DOWNLOAD_CHUNK: usize = 2 << 20;

pub(crate) struct Staging {
    /// Held for a whole copy: two at once would only compete for the memory bus.
    lanes: Mutex<Lanes>,
    smallest_copy: AtomicUsize,
    pinned: AtomicU64,
}

struct Lanes {
    half_bytes: usize,
    /// Each is pinned by the first thread that needs it.
    memory: Vec<Mutex<Option<HostBlock>>>,
}

impl Lanes {
    fn new(bytes: usize, threads: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        let threads = threads.min(cores).min(bytes / (2 * SMALLEST_CHUNK));
        Self {
            half_bytes: bytes / threads.max(1) / 2 / PAGE * PAGE,
            memory: (0..threads).map(|_| Mutex::new(None)).collect(),
        }
    }

    fn smallest_copy(&self) -> usize {
        if self.memory.is_empty() {
            usize::MAX
        } else {
            SMALLEST_COPY
        }
    }
}

impl Device {
    /// Sets how much pinned memory and how many threads large copies of slices may use.
    ///
    /// The default on a GPU is 64 MiB and 16 threads, and never more threads than cores. The
    /// memory is pinned on first use. Each thread needs 2 MiB of it. With no thread, every copy
    /// goes straight to the driver.
    pub fn set_staging(&self, bytes: usize, threads: usize) -> Result<()> {
        self.expect_may_block()?;
        let staging = self.staging();
        let _entered = self.enter()?;
        let mut lanes = lock(&staging.lanes);
        staging.unpin(&lanes, self.driver());
        *lanes = Lanes::new(bytes, threads);
        staging.smallest_copy.store(lanes.smallest_copy(), Relaxed);
        Ok(())
    }
}

impl Staging {
    pub fn new(info: &DeviceInfo) -> Self {
        let bytes = if info.kind == DeviceKind::Gpu {
            DEFAULT_BYTES
        } else {
            0
        };
        let lanes = Lanes::new(bytes, DEFAULT_THREADS);
        Self {
            smallest_copy: AtomicUsize::new(lanes.smallest_copy()),
            lanes: Mutex::new(lanes),
            pinned: AtomicU64::new(0),
        }
    }

    pub fn bytes(&self) -> u64 {
        self.pinned.load(Relaxed)
    }

    pub fn suits(&self, bytes: usize) -> bool {
        bytes >= self.smallest_copy.load(Relaxed)
    }

    pub fn release(&self, driver: &Driver) {
        self.unpin(&lock(&self.lanes), driver);
    }

    fn unpin(&self, lanes: &Lanes, driver: &Driver) {
        lanes
            .memory
            .iter()
            .filter_map(|lane| lock(lane).take())
            .for_each(|b| driver.free_host(b));
        self.pinned.store(0, Relaxed);
    }

    /// Does the whole copy, or returns false if no memory could be pinned for it.
    ///
    /// # Safety
    /// `copy` is linear, and between valid host memory and device memory that `queue` may use.
    pub unsafe fn copy(&self, queue: &Queue, copy: &MemoryCopy) -> Result<bool> {
        let driver = queue.device.driver();
        // A busy stream must not keep the lanes from other streams.
        queue.synchronize()?;
        let lanes = lock(&self.lanes);
        let bytes = copy.extent[0];
        let threads = lanes.memory.len().min(bytes / SMALLEST_CHUNK);
        if threads == 0 {
            return Ok(false);
        }
        let largest_chunk = match copy.from.base {
            Base::Host(_) => LARGEST_UPLOAD_CHUNK,
            _ => LARGEST_DOWNLOAD_CHUNK,
        };
        let chunks = ChunkedCopy {
            queue,
            copy,
            chunk: (bytes / threads / 2 / PAGE * PAGE)
                .clamp(SMALLEST_CHUNK, largest_chunk)
                .min(lanes.half_bytes),
            next: AtomicUsize::new(0),
        };

        let failure = OnceLock::new();
        let serve = |lane: &mut Option<HostBlock>| {
            let _entered = driver.enter()?;
            if lane.is_none() {
                match driver.allocate_host(2 * lanes.half_bytes) {
                    Ok(block) => *lane = Some(block),
                    Err(error) if error.kind() == ErrorKind::OutOfMemory => return Ok(()),
                    Err(error) => return Err(error),
                }
                self.pinned.fetch_add(2 * lanes.half_bytes as u64, Relaxed);
            }
            // A lane that fails is leaked, since the device may still be using it.
            let Some(block) = lane.take() else {
                return Ok(());
            };
            let first: *mut u8 = block.pointer.get();
            // SAFETY: the block is two halves long, and this thread's alone.
            unsafe { chunks.run([first, first.add(lanes.half_bytes)])? };
            *lane = Some(block);
            Ok(())
        };
        workers::scatter(threads, &|index| {
            if let Err(error) = serve(&mut lock(&lanes.memory[index])) {
                failure.get_or_init(|| error);
            }
        });
        failure
            .into_inner()
            .map_or(Ok(chunks.next.into_inner() >= bytes), Err)
    }
}
