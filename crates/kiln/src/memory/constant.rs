//! Small arrays that never change.

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;

use bytemuck::Pod;

use crate::error::bail;
use crate::launch::addresses;
use crate::launch::assume::MOST_CONSTANT_BYTES;
use crate::resource::{Mark, Resource};
use crate::signature::Type;
use crate::{Buffer, Result, Stream, View};

/// CUDA takes a copy of this size without waiting for the stream.
const MAX_BYTES: usize = 64 << 10;

/// A small array that never changes, such as a tensor's strides, from
/// [`Enqueue::constant`](crate::Enqueue::constant). It dereferences to a [`Buffer`], and is passed
/// like one, but never as `&mut`.
///
/// ```
/// # use kiln::prelude::*;
/// # let stream = Device::best()?.stream()?;
/// let strides = stream.constant(&[768usize, 1])?;
/// assert_eq!(stream.download(&strides)?, [768, 1]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Constant<T>(Buffer<T>);

impl<T: Pod> Constant<T> {
    pub(crate) fn new(stream: &Stream, values: &[T]) -> Result<Self> {
        let size = super::bytes_of::<T>(values.len())?;
        if size > MAX_BYTES {
            bail!(
                InvalidInput,
                "a constant holds at most {MAX_BYTES} bytes, not {size}; use `Stream::upload`"
            );
        }
        let (device, bytes) = (stream.device(), bytemuck::cast_slice(values));
        let mut memory = device.allocator().allocate(&stream.queue, size)?;
        if !addresses::fit_in(Type::of::<T>())
            || !addresses::are_among(bytes, align_of::<T>(), device)
        {
            memory.mark(Mark::WithoutAddresses);
            if let Some(memory) = Arc::get_mut(&mut memory).filter(|_| size <= MOST_CONSTANT_BYTES)
            {
                memory.constant = Some(bytes.into());
            }
        }
        // SAFETY: the memory is new, and has room for them.
        unsafe { stream.put_in(memory, values) }.map(Self)
    }
}

impl Stream {
    /// Copies `values` into a new buffer. Up to [`MAX_BYTES`], it does not wait for the stream.
    pub(crate) fn put<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        let memory = self
            .device()
            .allocator()
            .allocate(&self.queue, size_of_val(values))?;
        // SAFETY: the memory is new, and has room for them.
        unsafe { self.put_in(memory, values) }
    }

    /// # Safety
    /// Nothing else has `memory`, and it has room for `values`.
    unsafe fn put_in<T: Pod>(&self, memory: Arc<Resource>, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: the caller's promise. It is written whole below.
        let buffer = unsafe { Buffer::from_parts(memory, 0, values.len()) };
        let (span, bytes) = (buffer.span(), bytemuck::cast_slice(values));
        if !bytes.is_empty() {
            let (queue, driver) = (&self.queue, self.device().driver());
            // SAFETY: a new buffer starts where its resource does, and has that many bytes.
            let write = || unsafe { driver.write(queue.handle, span.resource.handle, bytes) };
            queue.with_access([span.written()].into_iter(), write)?;
        }
        Ok(buffer)
    }
}

impl<T> Deref for Constant<T> {
    type Target = Buffer<T>;

    fn deref(&self) -> &Buffer<T> {
        &self.0
    }
}

impl<'a, T: Pod> From<&'a Constant<T>> for View<'a, T> {
    #[inline]
    fn from(constant: &'a Constant<T>) -> Self {
        Self::from(&constant.0)
    }
}

impl<T> fmt::Debug for Constant<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Constant").field(&self.0).finish()
    }
}
