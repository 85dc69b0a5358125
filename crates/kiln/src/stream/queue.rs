//! The driver's stream or command queue. Buffers keep it alive after its `Stream` is gone.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::{Arc, OnceLock};

use super::Event;
#[cfg(feature = "cudarc")]
use super::twin::Twin;
use crate::backend::{Driver, Fence};
use crate::checked::Watching;
use crate::device::Keeper;
use crate::error::bail;
use crate::memory::Cache;
use crate::resource::{Span, Use};
use crate::sync::Mutex;
use crate::trace::span;
use crate::track::{self, Timeline};
use crate::vocabulary::{Command, MemoryCopy, Place, Priority, QueueHandle};
use crate::{Device, Error, Result};

pub(crate) struct Queue {
    pub device: Device,
    pub handle: QueueHandle,
    pub cache: Cache,
    pub watching: Watching,
    id: u64,
    bit: u64,
    gate: Mutex<()>,
    /// Recorded when its `Stream` was dropped, so behind every use of a resource here.
    closed: OnceLock<Fence>,
    /// Set if the queue is another library's.
    keeper: Option<Keeper>,
    #[cfg(feature = "cudarc")]
    pub cudarc: OnceLock<Twin>,
}

static NEXT_ID: AtomicU64 = AtomicU64::new(1);
static BITS_TAKEN: AtomicU64 = AtomicU64::new(0);

fn take_bit() -> u64 {
    let lowest_free = |taken: u64| !taken & taken.wrapping_add(1);
    let taken = BITS_TAKEN.fetch_update(Acquire, Acquire, |t| Some(t | lowest_free(t)));
    taken.map_or(0, lowest_free)
}

impl Queue {
    pub fn new(device: &Device, priority: Priority) -> Result<Arc<Self>> {
        let _entered = device.enter()?;
        let handle = device.driver().create_queue(priority)?;
        Ok(Self::around(device, handle, None))
    }

    pub fn around(device: &Device, handle: QueueHandle, keeper: Option<Keeper>) -> Arc<Self> {
        let queue = Arc::new(Self {
            handle,
            keeper,
            #[cfg(feature = "cudarc")]
            cudarc: OnceLock::new(),
            device: device.clone(),
            cache: Cache::default(),
            watching: Watching::default(),
            id: NEXT_ID.fetch_add(1, Relaxed),
            bit: take_bit(),
            gate: Mutex::new(()),
            closed: OnceLock::new(),
        });
        device.lifetimes().add_queue(&queue);
        queue
    }

    /// Its `Stream` is gone. Cached blocks point back to the queue, so they must go too.
    pub fn close(&self) {
        self.cache.close();
        let driver = self.device.driver();
        if let Ok(last) = driver
            .enter()
            .and_then(|_entered| driver.fence(self.handle, false))
        {
            self.closed.get_or_init(|| last);
        }
    }

    /// Hands a command to the driver.
    ///
    /// # Safety
    /// All that the command names is alive and ordered before it.
    #[inline]
    pub unsafe fn issue(&self, command: Command<'_>) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.device.driver().enqueue(self.handle, command) }
    }

    /// Runs `enqueue` once this queue is behind all conflicting uses.
    #[inline]
    pub fn with_access<'a, R>(
        self: &Arc<Self>,
        uses: impl Iterator<Item = Use<'a>> + Clone,
        enqueue: impl FnOnce() -> Result<R>,
    ) -> Result<R> {
        self.device.driver().health()?;
        let uses = uses.map(|used| (&used.span.resource.tracker, used.write));
        track::with_access(self, uses, enqueue)
    }

    pub fn synchronize(&self) -> Result<()> {
        span!(DEBUG, "synchronize", stream = self.id);
        self.device.expect_may_block()?;
        let _entered = self.device.enter()?;
        self.device.driver().synchronize(self.handle)
    }

    /// Waits for the queue, and copies a span to the host. A checked kernel's failure stays unread.
    pub fn download(self: &Arc<Self>, span: Span<'_>) -> Result<Vec<u8>> {
        self.device.expect_may_block()?;
        // SAFETY: `with_access` holds the gate, and orders it.
        self.with_access([span.read()].into_iter(), || unsafe {
            self.download_ordered(span)
        })
    }

    /// # Safety
    /// The gate is held, and the queue is behind all writes of the span.
    pub unsafe fn download_ordered(&self, span: Span<'_>) -> Result<Vec<u8>> {
        let mut bytes = Vec::new();
        if bytes.try_reserve_exact(span.bytes).is_err() {
            bail!(OutOfMemory, "the host has no room for {} bytes", span.bytes);
        }
        bytes.resize(span.bytes, 0);
        if !bytes.is_empty() {
            let copy =
                MemoryCopy::linear(Place::host(bytes.as_mut_ptr()), span.place(), span.bytes);
            let (driver, _entered) = (self.device.driver(), self.device.enter()?);
            // SAFETY: both ends have that many bytes. The copy is awaited, even after an error.
            let issued = unsafe { driver.enqueue_awaited(self.handle, &copy) };
            driver.synchronize(self.handle).and(issued)?;
        }
        Ok(bytes)
    }

    /// A wait of the user's, which also gives the failure of a checked kernel.
    pub fn finish(&self) -> Result<()> {
        let watches = self.watching.now(&self.device);
        self.synchronize()?;
        self.watching.settle(&self.device, &watches)
    }

    /// The device's fault, if it has had one, and else `error`. Another library reports a fault
    /// in its own words, and kiln would learn of it only in its next call.
    pub fn fault_or(&self, error: Error) -> Error {
        match Event::record(self, false).and_then(|now| now.is_complete()) {
            Err(fault) if fault.is_fatal() => fault,
            _ => error,
        }
    }
}

impl Timeline for Queue {
    type Error = Error;

    #[inline]
    fn id(&self) -> u64 {
        self.id
    }

    #[inline]
    fn bit(&self) -> u64 {
        self.bit
    }

    #[inline]
    fn gate(&self) -> &Mutex<()> {
        &self.gate
    }

    fn wait_for(&self, earlier: &Self) -> Result<()> {
        // The two differ only in a copy between CUDA devices.
        let (ours, theirs) = (self.device.driver(), earlier.device.driver());
        let (_entered, watches) = (theirs.enter()?, earlier.watching.now(&earlier.device));
        let fence = theirs.fence(earlier.handle, false)?;
        let waited = ours
            .bind()
            .and_then(|_bound| ours.wait_on_queue(self.handle, fence));
        theirs.release_fence(fence);
        if waited.is_ok() && self.device == earlier.device {
            self.watching.follow(&watches);
        }
        waited
    }

    fn is_finished(&self) -> bool {
        let driver = self.device.driver();
        let Ok(_entered) = driver.enter() else {
            return false;
        };
        self.closed
            .get()
            .is_some_and(|&last| driver.has_passed(last).unwrap_or(false))
    }
}

impl Drop for Queue {
    fn drop(&mut self) {
        BITS_TAKEN.fetch_and(!self.bit, Release);
        let driver = self.device.driver();
        self.closed
            .take()
            .into_iter()
            .for_each(|last| driver.release_fence(last));
        #[cfg(feature = "cudarc")]
        let is_lent = self.cudarc.take().is_some_and(Twin::outlives_queue);
        #[cfg(not(feature = "cudarc"))]
        let is_lent = false;
        let (handle, keeper) = (self.handle, self.keeper.take());
        let release = move |driver: &Driver| {
            if is_lent {
                std::mem::forget(keeper);
            } else if keeper.is_some() {
                driver.release_adopted_queue(handle);
            } else {
                driver.destroy_queue(handle);
            }
        };
        self.device
            .lifetimes()
            .remove_queue(driver, self, Box::new(release));
    }
}
