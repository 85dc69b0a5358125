//! Borrowed parts of buffers.

use std::fmt;
use std::marker::PhantomData;
use std::ops::{Bound, RangeBounds};

use bytemuck::Pod;

use crate::error::bail;
use crate::resource::Span;
use crate::{Buffer, Result};

/// A range of a [`Buffer`], to read. `&buffer` converts into one.
///
/// Streams order whole buffers, so two views of one buffer do not run concurrently on two
/// streams if either is written. In a graph they do, when their ranges are disjoint.
#[derive(Clone, Copy)]
pub struct View<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a T>,
}

/// A range of a [`Buffer`], to write. `&mut buffer` converts into one.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let mut buffer = stream.upload(&[1, 2, 0, 0])?;
/// let (front, back) = buffer.split_at_mut(2)?;
/// stream.copy(back, &front)?;
/// assert_eq!(stream.download(&buffer)?, [1, 2, 1, 2]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct ViewMut<'a, T> {
    pub(crate) span: Span<'a>,
    element: PhantomData<&'a mut T>,
}

fn narrow<T>(span: Span<'_>, range: impl RangeBounds<usize>) -> Result<Span<'_>> {
    let len = span.bytes / size_of::<T>();
    let start = match range.start_bound() {
        Bound::Included(&start) => start,
        Bound::Excluded(&start) => start.saturating_add(1),
        Bound::Unbounded => 0,
    };
    let end = match range.end_bound() {
        Bound::Included(&end) => end.saturating_add(1),
        Bound::Excluded(&end) => end,
        Bound::Unbounded => len,
    };
    if start > end || end > len {
        bail!(
            InvalidInput,
            "the range {start}..{end} is not within the {len} elements"
        );
    }
    Ok(span.part(start * size_of::<T>()..end * size_of::<T>()))
}

fn expect_castable<U>(span: Span<'_>) -> Result<()> {
    let (size, align) = (super::bytes_of::<U>(1)?, align_of::<U>());
    if !span.bytes.is_multiple_of(size) || !span.offset.is_multiple_of(align) {
        bail!(
            InvalidInput,
            "{} bytes from byte {} are not whole elements of `{}`, which has size {size} and \
             alignment {align}",
            span.bytes,
            span.offset,
            std::any::type_name::<U>()
        );
    }
    Ok(())
}

/// What the two views have in common.
macro_rules! view_basics {
    ($view:ident, $narrow:ident) => {
        impl<'a, T: Pod> $view<'a, T> {
            #[inline]
            pub(crate) fn new(span: Span<'a>) -> Self {
                Self {
                    span,
                    element: PhantomData,
                }
            }

            /// The number of elements.
            pub fn len(&self) -> usize {
                self.span.bytes / size_of::<T>()
            }

            /// Whether it has no elements.
            pub fn is_empty(&self) -> bool {
                self.span.bytes == 0
            }

            /// Narrows it to a range of its elements.
            pub fn $narrow(self, range: impl RangeBounds<usize>) -> Result<Self> {
                narrow::<T>(self.span, range).map(Self::new)
            }

            /// The same bytes, as elements of another type.
            pub fn cast<U: Pod>(self) -> Result<$view<'a, U>> {
                expect_castable::<U>(self.span).map(|()| $view::new(self.span))
            }
        }

        impl<T> fmt::Debug for $view<'_, T> {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let Span { offset, bytes, .. } = self.span;
                let element = std::any::type_name::<T>();
                write!(
                    f,
                    "{}<{element}>({bytes} bytes at {offset})",
                    stringify!($view)
                )
            }
        }
    };
}

view_basics!(View, view);
view_basics!(ViewMut, view_mut);

impl<T: Pod> View<'_, T> {
    /// The CUDA address of the first element, for a table of pointers or a struct.
    ///
    /// A launch that follows it says so with [`also_reads`](crate::launch::also_reads) or
    /// [`also_writes`](crate::launch::also_writes). kiln cannot order other uses of it.
    pub fn address(&self) -> Result<u64> {
        let resource = self.span.resource;
        if !resource.device.facts().has_addresses {
            bail!(
                Unsupported,
                "buffers on {} have no addresses",
                resource.device
            );
        }
        resource.expose();
        Ok(self.span.address())
    }
}

impl<T: Pod> ViewMut<'_, T> {
    /// Lends it for a shorter time, so that it can be passed or narrowed and then used again.
    pub fn reborrow(&mut self) -> ViewMut<'_, T> {
        ViewMut::new(self.span)
    }

    /// Splits it into the elements before `mid` and the rest.
    pub fn split_at_mut(self, mid: usize) -> Result<(Self, Self)> {
        let halves = (
            narrow::<T>(self.span, ..mid)?,
            narrow::<T>(self.span, mid..)?,
        );
        Ok((Self::new(halves.0), Self::new(halves.1)))
    }
}

impl<'a, T: Pod> From<&'a Buffer<T>> for View<'a, T> {
    #[inline]
    fn from(buffer: &'a Buffer<T>) -> Self {
        Self::new(buffer.span())
    }
}

impl<'a, T: Pod> From<&View<'a, T>> for View<'a, T> {
    #[inline]
    fn from(view: &Self) -> Self {
        *view
    }
}

impl<'a, T: Pod> From<&'a ViewMut<'_, T>> for View<'a, T> {
    #[inline]
    fn from(view: &'a ViewMut<'_, T>) -> Self {
        Self::new(view.span)
    }
}

impl<'a, T: Pod> From<&'a mut Buffer<T>> for ViewMut<'a, T> {
    #[inline]
    fn from(buffer: &'a mut Buffer<T>) -> Self {
        Self::new(buffer.span())
    }
}

impl<'a, T: Pod> From<&'a mut ViewMut<'_, T>> for ViewMut<'a, T> {
    #[inline]
    fn from(view: &'a mut ViewMut<'_, T>) -> Self {
        Self::new(view.span)
    }
}
