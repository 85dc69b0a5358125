//! Points in a stream.

use std::fmt;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker};
use std::time::Duration;

use super::Queue;
use crate::backend::Fence;
use crate::checked::Watches;
use crate::error::bail;
use crate::sync::{Mutex, lock};
use crate::{Device, Result};

/// A point in a stream, from [`Stream::event`](crate::Stream::event).
///
/// It is also a future that works on any executor: the driver wakes it, and nothing polls.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let start = stream.event()?;
/// let buffer = stream.zeros::<u8>(1 << 20)?;
/// let end = stream.event()?;
/// println!("the fill took {:?}", end.since(&start)?);
/// assert!(end.is_complete()?);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Event {
    pub(super) device: Device,
    pub(super) fence: Fence,
    pub(super) watches: Watches,
    notice: Option<Arc<Mutex<Notice>>>,
}

enum Notice {
    Waiting(Waker),
    Given,
}

impl Event {
    pub(crate) fn record(queue: &Queue, timed: bool) -> Result<Self> {
        let _entered = queue.device.enter()?;
        Ok(Self {
            fence: queue.device.driver().fence(queue.handle, timed)?,
            device: queue.device.clone(),
            watches: Watches::new(),
            notice: None,
        })
    }

    /// One whose waits also give the failure of a checked kernel.
    pub(crate) fn for_user(queue: &Queue, timed: bool) -> Result<Self> {
        let watches = queue.watching.now(&queue.device);
        let mut event = Self::record(queue, timed)?;
        event.watches = watches;
        Ok(event)
    }

    /// Blocks until the stream has reached this point.
    pub fn synchronize(&self) -> Result<()> {
        if self.device.expect_may_block().is_err() && !self.is_complete()? {
            return self.device.expect_may_block();
        }
        let _entered = self.device.enter()?;
        self.device.driver().wait_on_host(self.fence)?;
        self.device.reports().take(&self.watches)
    }

    /// Whether the stream has reached this point. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        let _entered = self.device.enter()?;
        if !self.device.driver().has_passed(self.fence)? {
            return Ok(false);
        }
        self.device.reports().take(&self.watches).map(|()| true)
    }

    /// Waits for both events, and gives the device's time from `start` to this one, or zero if
    /// `start` came later. On a GPU it overstates the work between them by a few microseconds.
    pub fn since(&self, start: &Self) -> Result<Duration> {
        if start.device != self.device {
            let (first, second) = (&start.device, &self.device);
            bail!(
                WrongDevice,
                "events on {first} and {second} have no clock in common"
            );
        }
        start.synchronize()?;
        self.synchronize()?;
        let _entered = self.device.enter()?;
        self.device.driver().elapsed(start.fence, self.fence)
    }
}

impl Future for Event {
    type Output = Result<()>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Result<()>> {
        let waiting = Notice::Waiting(context.waker().clone());
        if let Some(notice) = &self.notice {
            let mut notice = lock(notice);
            if matches!(*notice, Notice::Given) {
                drop(notice);
                // This returns at once, with the fault if one ended the wait.
                return Poll::Ready(self.synchronize());
            }
            let old = std::mem::replace(&mut *notice, waiting);
            drop(notice);
            drop(old);
            return Poll::Pending;
        }
        if self.is_complete()? {
            return Poll::Ready(Ok(()));
        }

        self.device.expect_may_block()?;
        let notice = Arc::new(Mutex::new(waiting));
        let shared = notice.clone();
        let wake = Box::new(move || {
            let before = std::mem::replace(&mut *lock(&shared), Notice::Given);
            if let Notice::Waiting(waker) = before {
                waker.wake();
            }
        });
        let _entered = self.device.enter()?;
        self.device.driver().notify(self.fence, wake)?;
        self.notice = Some(notice);
        Poll::Pending
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        self.device.driver().release_fence(self.fence);
    }
}

impl fmt::Debug for Event {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Event(on {})", self.device)
    }
}
