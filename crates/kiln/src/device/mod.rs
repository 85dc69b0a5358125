//! Finding and opening devices.

mod keeper;
mod retire;
pub(crate) mod select;

use std::fmt;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, Weak};

pub(crate) use keeper::Keeper;
pub(crate) use retire::Lifetimes;

use crate::Result;
use crate::backend::{Driver, Entered};
use crate::checked::Reports;
use crate::error::bail;
use crate::memory::{Allocator, Staging};
use crate::sync::{Mutex, lock};
use crate::vocabulary::Facts;
use crate::vocabulary::callback::{self, DeviceKey};
pub use crate::vocabulary::{Backend, DeviceInfo, DeviceKind};

/// An open CUDA or OpenCL device. Clones are cheap, and so is opening it again.
///
/// On CUDA it holds the primary context, which other libraries in the process share. Streams,
/// buffers and modules keep their device open. Dropping the last of them all waits for its work.
///
/// ```
/// # use kiln::prelude::*;
/// for info in Device::list() {
///     println!("{info} has {} bytes", info.memory_bytes);
/// }
/// let device = Device::best()?;
/// assert_eq!(device, Device::open(&device.info().id())?);
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Device(Arc<Inner>);

struct Inner {
    info: DeviceInfo,
    driver: Driver,
    facts: Facts,
    /// How many live buffers have had their address taken.
    exposed: AtomicUsize,
    allocator: Allocator,
    staging: Staging,
    lifetimes: Lifetimes,
    reports: Reports,
    /// They keep a foreign context alive, so they come after the driver.
    keepers: Mutex<Vec<Keeper>>,
}

/// Each has the id that opens it, unless its context is foreign.
static OPEN: Mutex<Vec<(Option<String>, Weak<Inner>)>> = Mutex::new(Vec::new());

impl Device {
    /// Every device of every backend. [`Backend::devices`] says why a backend has none.
    pub fn list() -> Vec<DeviceInfo> {
        Backend::ALL
            .into_iter()
            .flat_map(Backend::devices)
            .flatten()
            .collect()
    }

    pub(crate) fn from_info(info: DeviceInfo) -> Result<Self> {
        let id = Some(info.id());
        let mut open = lock(&OPEN);
        let mut same = open.iter().filter(|(other, _)| *other == id);
        if let Some(device) = same.find_map(|(_, device)| device.upgrade()) {
            return Ok(Self(device));
        }
        let driver = Driver::open(&info).map_err(|e| e.context(format!("cannot open {info}")))?;
        Ok(Self::new(info, driver).listed(&mut open, id))
    }

    /// The device of an adopted context, which may be one that is open already.
    pub(crate) fn in_context(info: DeviceInfo, driver: Driver, keeper: Keeper) -> Result<Self> {
        if driver.is_default_context() {
            return Self::from_info(info);
        }
        // These may be the last references, so they go after the lock.
        let others: Vec<_>;
        let mut open = lock(&OPEN);
        others = open
            .iter()
            .filter_map(|(_, other)| other.upgrade())
            .collect();
        let same = others
            .iter()
            .find(|other| other.driver.raw() == driver.raw());
        let device = match same {
            Some(same) => Self(same.clone()),
            None => Self::new(info, driver).listed(&mut open, None),
        };
        lock(&device.0.keepers).push(keeper);
        Ok(device)
    }

    fn new(info: DeviceInfo, driver: Driver) -> Self {
        Self(Arc::new(Inner {
            facts: driver.facts(),
            exposed: AtomicUsize::new(0),
            driver,
            allocator: Allocator::new(&info),
            staging: Staging::new(&info),
            lifetimes: Lifetimes::default(),
            reports: Reports::default(),
            info,
            keepers: Mutex::default(),
        }))
    }

    fn listed(self, open: &mut Vec<(Option<String>, Weak<Inner>)>, id: Option<String>) -> Self {
        open.retain(|(_, device)| device.strong_count() > 0);
        open.push((id, Arc::downgrade(&self.0)));
        self
    }

    /// The device's names and limits.
    #[inline]
    pub fn info(&self) -> &DeviceInfo {
        &self.0.info
    }

    /// The API that drives it.
    #[inline]
    pub fn backend(&self) -> Backend {
        self.0.info.backend
    }

    /// Blocks until the work of all its streams has ended, those that were dropped included.
    pub fn synchronize(&self) -> Result<()> {
        self.expect_may_block()?;
        let (watches, queues) = (self.reports().watch_all(), self.lifetimes().queues());
        queues.iter().try_for_each(|queue| queue.synchronize())?;
        let waiter = self.stream()?;
        self.lifetimes().wait_for_retired(&waiter.queue)?;
        waiter.synchronize()?;
        self.reports().take(&watches)
    }

    pub(crate) fn key(&self) -> DeviceKey {
        DeviceKey(Arc::as_ptr(&self.0).addr())
    }

    /// Comes before every call that waits for the device.
    #[inline]
    pub(crate) fn expect_may_block(&self) -> Result<()> {
        if callback::waiting_device() == Some(self.key()) {
            bail!(
                InvalidInput,
                "this call would wait for {self}, which is waiting for the callback that made it; \
                 make it on another thread, or after the callback"
            );
        }
        Ok(())
    }

    #[inline]
    pub(crate) fn facts(&self) -> &Facts {
        &self.0.facts
    }

    pub(crate) fn exposed_buffers(&self) -> &AtomicUsize {
        &self.0.exposed
    }

    #[inline]
    pub(crate) fn driver(&self) -> &Driver {
        &self.0.driver
    }

    /// Comes before every driver call that is not a plain enqueue. See [`Driver::enter`].
    #[inline]
    pub(crate) fn enter(&self) -> Result<Entered> {
        self.0.driver.enter()
    }

    #[inline]
    pub(crate) fn allocator(&self) -> &Allocator {
        &self.0.allocator
    }

    pub(crate) fn staging(&self) -> &Staging {
        &self.0.staging
    }

    pub(crate) fn lifetimes(&self) -> &Lifetimes {
        &self.0.lifetimes
    }

    #[inline]
    pub(crate) fn reports(&self) -> &Reports {
        &self.0.reports
    }

    /// Runs `release` once all work that is enqueued on the device now has ended.
    pub(crate) fn retire(&self, release: impl FnOnce(&Driver) + Send + 'static) {
        self.0.lifetimes.retire(&self.0.driver, Box::new(release));
    }
}

impl Drop for Inner {
    fn drop(&mut self) {
        if let Ok(_entered) = self.driver.enter() {
            self.staging.release(&self.driver);
        }
        if self.lifetimes.finish(&self.driver)
            && let Ok(_entered) = self.driver.enter()
        {
            self.reports.release(&self.driver);
        }
    }
}

impl PartialEq for Device {
    #[inline]
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0)
    }
}

impl Eq for Device {}

impl fmt::Display for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.info.fmt(f)
    }
}

impl fmt::Debug for Device {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Device({self})")
    }
}
