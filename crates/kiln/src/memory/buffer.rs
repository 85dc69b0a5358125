//! Typed device memory.

use std::fmt;
use std::marker::PhantomData;
use std::mem::ManuallyDrop;
use std::ops::RangeBounds;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Allocator, View, ViewMut};
use crate::resource::{Resource, Span};
use crate::sync::lock;
use crate::{Device, Result, Stream};

/// Elements of type `T` in a device's memory.
///
/// Pass `&buffer` to read it and `&mut buffer` to write it, on any stream of its device. Dropping
/// it does not block: work in flight ends before the memory is used again.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let mut buffer = stream.upload(&[1, 2, 3, 4])?;
/// stream.fill(buffer.view_mut(2..)?, 0)?;
/// assert_eq!(stream.download(&buffer)?, [1, 2, 0, 0]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Buffer<T> {
    resource: ManuallyDrop<Arc<Resource>>,
    offset: usize,
    len: usize,
    /// Whether it starts where its resource does, and no other buffer has a part of that.
    whole: bool,
    element: PhantomData<T>,
}

impl Stream {
    /// Allocates `len` elements and leaves them as they are.
    ///
    /// # Safety
    /// Each element is written before it is read, by the host or by a kernel.
    #[inline]
    pub unsafe fn uninit<T: Pod>(&self, len: usize) -> Result<Buffer<T>> {
        let resource = self
            .device()
            .allocator()
            .allocate(&self.queue, super::bytes_of::<T>(len)?)?;
        // SAFETY: the resource has room for that many.
        Ok(unsafe { Buffer::from_parts(resource, 0, len) })
    }
}

impl<T: Pod> Buffer<T> {
    /// # Safety
    /// `resource` holds `len` elements from byte `offset`.
    #[inline]
    pub(crate) unsafe fn from_parts(resource: Arc<Resource>, offset: usize, len: usize) -> Self {
        Self {
            resource: ManuallyDrop::new(resource),
            offset,
            len,
            whole: offset == 0,
            element: PhantomData,
        }
    }

    #[inline]
    pub(crate) fn span(&self) -> Span<'_> {
        Span {
            resource: &self.resource,
            offset: self.offset,
            bytes: self.len * size_of::<T>(),
            whole: self.whole,
        }
    }

    /// The number of elements.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether it has no elements.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The device that holds it.
    pub fn device(&self) -> &Device {
        &self.resource.device
    }

    /// Names it in errors and in a graph's DOT export.
    #[must_use]
    pub fn with_label(self, label: impl Into<String>) -> Self {
        let label = label.into();
        *lock(&self.resource.label) = Some(label);
        self
    }

    /// Borrows a range of elements to read.
    pub fn view(&self, range: impl RangeBounds<usize>) -> Result<View<'_, T>> {
        View::from(self).view(range)
    }

    /// Borrows a range of elements to write.
    pub fn view_mut(&mut self, range: impl RangeBounds<usize>) -> Result<ViewMut<'_, T>> {
        ViewMut::from(self).view_mut(range)
    }

    /// Borrows the elements before `mid` and the rest, to write both.
    pub fn split_at_mut(&mut self, mid: usize) -> Result<(ViewMut<'_, T>, ViewMut<'_, T>)> {
        ViewMut::from(self).split_at_mut(mid)
    }

    /// Keeps the elements before `mid`, and returns the rest as a buffer that a struct can own.
    ///
    /// Nothing is copied. The two share one allocation and its label until both are dropped, and
    /// are ordered and passed to kernels as [views](View) of it are.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// let mut keys = stream.upload(&[1, 2, 3, 4])?;
    /// let values = keys.split_off(2)?;
    /// stream.copy(&mut keys, &values)?;
    /// assert_eq!(stream.download(&keys)?, [3, 4]);
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn split_off(&mut self, mid: usize) -> Result<Self> {
        let rest = self.view(mid..)?;
        let rest = Self {
            resource: self.resource.clone(),
            offset: rest.span.offset,
            len: rest.len(),
            whole: false,
            element: PhantomData,
        };
        (self.len, self.whole) = (mid, false);
        Ok(rest)
    }
}

impl<T> Drop for Buffer<T> {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the field is not used again.
        Allocator::recycle(unsafe { ManuallyDrop::take(&mut self.resource) });
    }
}

impl<T> fmt::Debug for Buffer<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Buffer<{}>(", std::any::type_name::<T>())?;
        self.resource
            .label()
            .iter()
            .try_for_each(|label| write!(f, "{label:?}, "))?;
        write!(f, "{} on {})", self.len, self.resource.device)
    }
}
