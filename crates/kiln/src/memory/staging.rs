//! Large copies of ordinary memory, at the speed of pinned memory.
//!
//! A GPU reaches only pinned memory, so drivers pass other memory through a pinned buffer, on one
//! thread, and `memcpy` sets the pace. Here each of several threads has a *lane* of two pinned
//! halves: it copies into one while the device drains the other. Chunks come from a shared
//! counter, so a thread that is slow to wake does less.

use std::mem::MaybeUninit;
use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicU64, AtomicUsize};

use crate::backend::{Driver, Fence, HostBlock};
use crate::command::{Base, Move, Place};
use crate::stream::Queue;
use crate::sync::{Mutex, lock};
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
const PAGE: usize = 4096;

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
    pub unsafe fn copy(&self, queue: &Queue, copy: &Move) -> Result<bool> {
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
        let job = Job {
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
            unsafe { job.run([first, first.add(lanes.half_bytes)])? };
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
            .map_or(Ok(job.next.into_inner() >= bytes), Err)
    }
}

struct Job<'a> {
    queue: &'a Queue,
    copy: &'a Move,
    chunk: usize,
    next: AtomicUsize,
}

/// A chunk on its way between a half and the device.
struct InFlight {
    fence: Fence,
    offset: usize,
    bytes: usize,
}

impl Job<'_> {
    /// # Safety
    /// As for [`Staging::copy`], and each half has room for a chunk.
    unsafe fn run(&self, halves: [*mut u8; 2]) -> Result<()> {
        let driver = self.queue.device.driver();
        let Move { to, from, extent } = *self.copy;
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
                    Move::linear(to.advanced(offset), Place::host(half), bytes)
                }
                None => Move::linear(Place::host(half), from.advanced(offset), bytes),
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

/// Copies with streaming stores. Plain stores first read each line that they overwrite, which
/// costs a third of the memory bandwidth, and `memcpy` avoids that only for far larger sizes.
///
/// # Safety
/// As for [`std::ptr::copy_nonoverlapping`].
unsafe fn copy_past_cache(from: *const u8, to: *mut u8, bytes: usize) {
    let mut done = 0;
    #[cfg(target_arch = "x86_64")]
    // SAFETY: all offsets are below `bytes`, the stores are aligned, and x86-64 always has SSE2.
    unsafe {
        use std::arch::x86_64::{
            _MM_HINT_T1, _mm_loadu_si128, _mm_prefetch, _mm_sfence, _mm_stream_si128,
        };
        done += to.align_offset(64).min(bytes);
        std::ptr::copy_nonoverlapping(from, to, done);
        while bytes - done >= 64 {
            // The processor's own prefetch stops at the end of each page.
            _mm_prefetch::<_MM_HINT_T1>(from.wrapping_add(done + PAGE).cast());
            for at in [done, done + 16, done + 32, done + 48] {
                _mm_stream_si128(to.add(at).cast(), _mm_loadu_si128(from.add(at).cast()));
            }
            done += 64;
        }
        _mm_sfence();
    }
    // SAFETY: the caller's promise.
    unsafe { std::ptr::copy_nonoverlapping(from.add(done), to.add(done), bytes - done) };
}

/// Page faults take most of the time of a download into new memory, and huge pages make them few.
pub(super) fn prefer_huge_pages<T>(memory: &mut [MaybeUninit<T>]) {
    #[cfg(target_os = "linux")]
    if size_of_val(memory) >= 32 << 20 {
        const HUGE_PAGE: usize = 2 << 20;
        const MADV_HUGEPAGE: i32 = 14;
        unsafe extern "C" {
            fn madvise(start: *mut u8, bytes: usize, advice: i32) -> i32;
        }
        let start = memory.as_mut_ptr().cast::<u8>();
        let skipped = start.addr().next_multiple_of(HUGE_PAGE) - start.addr();
        let bytes = (size_of_val(memory) - skipped) / HUGE_PAGE * HUGE_PAGE;
        // SAFETY: the range is inside the slice, and this advice changes no contents.
        unsafe { madvise(start.add(skipped), bytes, MADV_HUGEPAGE) };
    }
    let _ = memory;
}
