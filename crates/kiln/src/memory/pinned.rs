//! Pinned host memory, and the asynchronous copies that own it.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Deref, DerefMut};
use std::pin::Pin;
use std::task::{Context, Poll, ready};

use bytemuck::Pod;

use crate::backend::HostBlock;
use crate::error::bail;
use crate::resource::Use;
use crate::stream::{Sink, Submit};
use crate::vocabulary::{Command, MemoryCopy, Place};
use crate::{Device, Error, ErrorKind, Event, Result, Stream, View, ViewMut};

/// Zeroed, pinned bytes. They are freed only after the work that is in flight at the drop.
pub(crate) struct HostMemory {
    device: Device,
    block: HostBlock,
}

impl HostMemory {
    pub fn new(device: &Device, bytes: usize) -> Result<Self> {
        device.expect_may_block()?;
        device.lifetimes().collect(device.driver());
        let _entered = device.enter()?;
        let block = device.driver().allocate_host(bytes.max(1));
        let block =
            block.map_err(|e| e.context(format!("cannot pin {bytes} bytes for {device}")))?;
        // SAFETY: the block has that many bytes, and is not shared yet.
        unsafe { block.pointer.get::<u8>().write_bytes(0, bytes) };
        Ok(Self {
            device: device.clone(),
            block,
        })
    }

    pub fn as_ptr(&self) -> *mut u8 {
        self.block.pointer.get()
    }
}

impl Drop for HostMemory {
    fn drop(&mut self) {
        let block = self.block;
        self.device.retire(move |driver| driver.free_host(block));
    }
}

/// Host memory that the device copies to and from directly. It dereferences to a slice.
///
/// Pinning takes far longer than copying, so keep it for reuse.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let buffer = stream.filled(4, 7u32)?;
/// let transfer = stream.read_async(&buffer, device.pinned(4)?)?;
/// assert_eq!(*transfer.wait()?, [7; 4]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Pinned<T> {
    pub(crate) memory: HostMemory,
    len: usize,
    element: PhantomData<T>,
}

impl Device {
    /// Allocates `len` zeroed elements of pinned host memory.
    pub fn pinned<T: Pod>(&self, len: usize) -> Result<Pinned<T>> {
        let memory = HostMemory::new(self, super::bytes_of::<T>(len)?)?;
        if !memory.as_ptr().cast::<T>().is_aligned() {
            bail!(
                Unsupported,
                "{self} cannot align pinned memory to {} bytes",
                align_of::<T>()
            );
        }
        Ok(Pinned {
            memory,
            len,
            element: PhantomData,
        })
    }
}

impl<T> Pinned<T> {
    pub(crate) fn expect_on(&self, device: &Device) -> Result<()> {
        let own = &self.memory.device;
        if own != device {
            bail!(
                WrongDevice,
                "the memory is pinned for {own}, but the stream is on {device}"
            );
        }
        Ok(())
    }
}

impl<T: Pod> Deref for Pinned<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        // SAFETY: it is aligned and initialised, and a copy in flight owns `self`.
        unsafe { std::slice::from_raw_parts(self.memory.as_ptr().cast(), self.len) }
    }
}

impl<T: Pod> DerefMut for Pinned<T> {
    fn deref_mut(&mut self) -> &mut [T] {
        // SAFETY: as for `deref`.
        unsafe { std::slice::from_raw_parts_mut(self.memory.as_ptr().cast(), self.len) }
    }
}

impl<T> fmt::Debug for Pinned<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Pinned<{}>({})", std::any::type_name::<T>(), self.len)
    }
}

/// A copy in flight, which owns its host memory. Wait for it or await it to get that back.
///
/// Dropping it neither blocks nor cancels the copy.
#[derive(Debug)]
#[must_use = "the pinned memory comes back only through `wait` or `.await`"]
pub struct Transfer<T> {
    host: Option<Pinned<T>>,
    done: Event,
}

/// A copy that could not start. `?` turns it into an [`Error`].
#[derive(Debug)]
pub struct Refused<T> {
    error: Error,
    host: Option<Pinned<T>>,
}

impl Stream {
    /// Starts to copy pinned memory into a buffer or view of the same length.
    pub fn write_async<'a, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: Pinned<T>,
    ) -> Result<Transfer<T>, Refused<T>> {
        self.transfer(to.into().span.written(), from)
    }

    /// Starts to copy a buffer or view into pinned memory of the same length.
    pub fn read_async<'a, T: Pod>(
        &self,
        from: impl Into<View<'a, T>>,
        to: Pinned<T>,
    ) -> Result<Transfer<T>, Refused<T>> {
        self.transfer(from.into().span.read(), to)
    }

    fn transfer<T: Pod>(&self, used: Use<'_>, host: Pinned<T>) -> Result<Transfer<T>, Refused<T>> {
        let pinned = host.expect_on(self.device());
        let copy =
            pinned.and_then(|()| used.host_copy(self, host.memory.as_ptr().cast::<T>(), host.len));
        let host = Some(host);
        let copy = match copy {
            Ok(copy) => copy,
            Err(error) => return Err(Refused { error, host }),
        };
        let started = match used.span.bytes {
            0 => Ok(()),
            // SAFETY: the lengths agree, and nothing reaches the host memory until the copy ends.
            _ => unsafe { self.submit(Submit::new(Command::Copy(&copy), &[used])) },
        };
        match started.and_then(|()| Event::for_user(&self.queue, false)) {
            Ok(done) => Ok(Transfer { host, done }),
            // The copy may be running, so the memory cannot go back.
            Err(error) => Err(Refused { error, host: None }),
        }
    }
}

impl Use<'_> {
    /// The checked copy from `len` elements at `host` if this is a write, and to them otherwise.
    pub fn host_copy<T>(self, stream: &Stream, host: *mut T, len: usize) -> Result<MemoryCopy> {
        self.span
            .resource
            .expect_on(stream.device(), "the buffer")?;
        let mut ends = [
            (self.span.place(), self.span.bytes / size_of::<T>()),
            (Place::host(host), len),
        ];
        if !self.write {
            ends.reverse();
        }
        let [(to, to_len), (from, from_len)] = ends;
        super::expect_same_length(to_len, from_len)?;
        Ok(MemoryCopy::linear(to, from, self.span.bytes))
    }
}

impl<T> Transfer<T> {
    /// Whether the copy has ended. It does not block.
    pub fn is_complete(&self) -> Result<bool> {
        self.done.is_complete()
    }

    /// Blocks until the copy has ended, and gives the memory back.
    pub fn wait(mut self) -> Result<Pinned<T>> {
        self.done.synchronize()?;
        self.take()
    }

    fn take(&mut self) -> Result<Pinned<T>> {
        let gone = || Error::new(ErrorKind::InvalidInput, "the transfer was already awaited");
        self.host.take().ok_or_else(gone)
    }
}

impl<T> Unpin for Transfer<T> {}

impl<T> Future for Transfer<T> {
    type Output = Result<Pinned<T>>;

    fn poll(mut self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Self::Output> {
        ready!(Pin::new(&mut self.done).poll(context))?;
        Poll::Ready(self.take())
    }
}

impl<T> Refused<T> {
    /// Why the copy did not start.
    pub fn error(&self) -> &Error {
        &self.error
    }

    /// The memory, unchanged. It is gone only when the driver itself failed.
    pub fn into_pinned(self) -> Option<Pinned<T>> {
        self.host
    }
}

impl<T> From<Refused<T>> for Error {
    fn from(refused: Refused<T>) -> Self {
        refused.error
    }
}

impl<T> fmt::Display for Refused<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.error.fmt(f)
    }
}

impl<T: fmt::Debug> std::error::Error for Refused<T> {}
