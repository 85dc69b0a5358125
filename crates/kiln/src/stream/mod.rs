//! Streams, events, and the work that streams and graph recorders both take.

mod enqueue;
mod event;
pub(crate) mod loan;
mod queue;
#[cfg(feature = "cudarc")]
pub(crate) mod twin;

use std::fmt;
use std::sync::Arc;

pub use enqueue::Enqueue;
pub(crate) use enqueue::{Private, Sink, Submit};
pub use event::Event;
pub(crate) use queue::Queue;

use bytemuck::Pod;
use loan::Loan;

use crate::error::{ForeignError, bail};
use crate::resource::Use;
use crate::track::Timeline;
use crate::vocabulary::Command;
pub use crate::vocabulary::Priority;
use crate::{Buffer, Device, Kernel, Result, checked};

/// A queue of work that runs in order on one device. See [`Enqueue`] for launches and copies.
///
/// Different streams run concurrently. kiln orders the work that shares a buffer, so a buffer can
/// be used on any stream of its device, from any thread, with no events. Dropping a stream neither
/// waits for its work nor cancels it.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// let (first, second) = (device.stream()?, device.stream()?);
/// let buffer = first.filled(3, 1.5f32)?;
/// assert_eq!(second.download(&buffer)?, [1.5; 3]); // It waits for the fill.
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Stream {
    pub(crate) queue: Arc<Queue>,
}

impl Device {
    /// Makes a stream.
    pub fn stream(&self) -> Result<Stream> {
        self.stream_with(Priority::Normal)
    }

    /// Makes a stream of the given priority.
    pub fn stream_with(&self, priority: Priority) -> Result<Stream> {
        Queue::new(self, priority).map(|queue| Stream { queue })
    }
}

impl Stream {
    /// The device that runs its work.
    #[inline]
    pub fn device(&self) -> &Device {
        &self.queue.device
    }

    /// Blocks until all its work has ended. A kernel's fault, or a checked kernel's failure, shows
    /// here at the latest.
    pub fn synchronize(&self) -> Result<()> {
        self.queue.finish()?;
        self.device().lifetimes().collect(self.device().driver());
        Ok(())
    }

    /// Marks the point after all work so far, to wait for it or to time it.
    pub fn event(&self) -> Result<Event> {
        Event::for_user(&self.queue, true)
    }

    /// Makes later work wait for `event`. Work that shares a buffer needs no such call.
    pub fn wait(&self, event: &Event) -> Result<()> {
        let device = self.device();
        if event.device != *device {
            bail!(
                WrongDevice,
                "the event is on {}, but the stream is on {device}; call `Event::synchronize`",
                event.device
            );
        }
        let _entered = device.enter()?;
        device
            .driver()
            .wait_on_queue(self.queue.handle, event.fence)?;
        self.queue.watching.follow(&event.watches);
        Ok(())
    }
}

impl Stream {
    /// Puts this stream behind all uses that conflict with `used`, for work that is not a command.
    pub(crate) fn acquire(&self, used: Use<'_>) -> Result<()> {
        used.span.resource.expect_on(self.device(), "the buffer")?;
        self.queue.with_access([used].into_iter(), || Ok(()))
    }
}

impl Sink for Stream {
    const RUNS_AT_ONCE: bool = true;

    #[inline]
    fn allocating_stream(&self, _: Private) -> &Stream {
        self
    }

    #[inline]
    unsafe fn submit(&self, work: Submit<'_>) -> Result<()> {
        let Submit { command, uses } = work;
        let enqueue = || {
            if let Command::Launch(kernel, launch) = command
                && let Some(checks) = kernel.checked()
            {
                // SAFETY: the caller vouches for the command.
                return unsafe { checks.launch(&self.queue, kernel, launch, uses) };
            }
            // SAFETY: `with_access` orders it; the caller vouches for the command.
            self.queue.with_access(uses.iter().copied(), || unsafe {
                self.queue.issue(command.with_function(Kernel::function))
            })
        };
        match command {
            Command::Launch(kernel, launch) if launch.floats.is_some() => {
                let read = |used: usize| self.queue.download(uses[used].span);
                checked::nan::watch(kernel, launch, read, enqueue)
            }
            _ => enqueue(),
        }
    }

    #[inline]
    unsafe fn allocate<T: Pod>(&self, len: usize, _: bool, _: Private) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise. Every later use is ordered behind a fill.
        unsafe { Self::uninit(self, len) }
    }

    unsafe fn lend_to<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
        _: Private,
    ) -> Result<R> {
        Self::lend(self, calls)
    }
}

impl Enqueue for Stream {}

impl<'a> Submit<'a> {
    #[inline]
    pub(crate) fn new(command: Command<'a, Kernel>, uses: &'a [Use<'a>]) -> Self {
        Self { command, uses }
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        self.queue.close();
    }
}

impl fmt::Debug for Stream {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Stream({} on {})", self.queue.id(), self.device())
    }
}
