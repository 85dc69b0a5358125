//! Memory that a kernel reaches through pointers, and that no parameter names.

use std::fmt;

use bytemuck::Pod;
use smallvec::SmallVec;

use super::args::AsSlot;
use super::{Given, Slot};
use crate::resource::{Span, Use};
use crate::{Buffer, Constant, View, ViewMut};

/// See [`also_reads`] and [`also_writes`].
pub struct Also<'a>(SmallVec<[Use<'a>; 2]>);

/// Declares memory that the kernel reads through pointers in a table or a struct.
///
/// It fills no parameter, and is ordered and kept alive like any argument. A launch that declares
/// anything, even an empty slice, promises that its declarations are complete.
///
/// ```no_run
/// # use kiln::prelude::*;
/// use kiln::launch::also_reads;
///
/// # fn run(stream: &Stream, sum: &Kernel, pages: &[Buffer<f32>], out: &mut Buffer<f32>) -> kiln::Result<()> {
/// let addresses = pages.iter().map(|page| page.view(..)?.address());
/// let table = stream.constant(&addresses.collect::<kiln::Result<Vec<u64>>>()?)?;
/// // SAFETY: `sum(const float* const* table, float* out)` reads the pages, and writes only out.
/// unsafe { stream.launch(sum, Dims::global(pages.len()), (&table, out, also_reads(pages))) }
/// # }
/// ```
pub fn also_reads<'a>(memory: impl Readable<'a>) -> Also<'a> {
    Also(memory.spans().map(|span| span.0.read()).collect())
}

/// Like [`also_reads`], for memory that the kernel may write too.
pub fn also_writes<'a>(memory: impl Writable<'a>) -> Also<'a> {
    Also(memory.spans().map(|span| span.0.written()).collect())
}

/// `&buffer` or a view, or a borrowed slice, array or `Vec` of buffers or views.
pub trait Readable<'a>: Spans<'a> {}

impl<'a, M: Spans<'a>> Readable<'a> for M {}

/// `&mut buffer` or a [`ViewMut`], or a mutably borrowed slice, array or `Vec` of either.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not memory that a kernel may write",
    note = "pass `&mut buffer`, a `ViewMut`, or `&mut` a slice of buffers"
)]
pub trait Writable<'a>: Spans<'a> {}

#[allow(
    missing_debug_implementations,
    reason = "not nameable outside the crate"
)]
pub struct Borrowed<'a>(Span<'a>);

pub trait Spans<'a> {
    #[doc(hidden)]
    fn spans(self) -> impl Iterator<Item = Borrowed<'a>>;
}

/// One buffer or view, as the element of a slice.
pub trait Element {
    #[doc(hidden)]
    fn borrowed(&self) -> Borrowed<'_>;
}

/// An element that may be written when its slice is borrowed mutably.
pub trait Exclusive: Element {}

macro_rules! elements {
    ($($element:ty => |$this:ident| $span:expr;)*) => {$(
        impl<T: Pod> Element for $element {
            fn borrowed(&self) -> Borrowed<'_> {
                let $this = self;
                Borrowed($span)
            }
        }
    )*};
}

elements! {
    Buffer<T> => |buffer| buffer.span();
    &Buffer<T> => |buffer| buffer.span();
    &mut Buffer<T> => |buffer| buffer.span();
    Constant<T> => |constant| constant.span();
    View<'_, T> => |view| view.span;
    ViewMut<'_, T> => |view| view.span;
}

impl<T: Pod> Exclusive for Buffer<T> {}
impl<T: Pod> Exclusive for &mut Buffer<T> {}
impl<T: Pod> Exclusive for ViewMut<'_, T> {}

macro_rules! collections {
    ($([$($length:tt)*] $collection:ty => |$this:ident| $elements:expr;)*) => {$(
        impl<'a, E: Element, $($length)*> Spans<'a> for &'a $collection {
            fn spans(self) -> impl Iterator<Item = Borrowed<'a>> {
                let $this = self;
                $elements.map(E::borrowed)
            }
        }

        impl<'a, E: Element, $($length)*> Spans<'a> for &'a mut $collection {
            fn spans(self) -> impl Iterator<Item = Borrowed<'a>> {
                let $this = &*self;
                $elements.map(E::borrowed)
            }
        }

        impl<'a, E: Exclusive, $($length)*> Writable<'a> for &'a mut $collection {}
    )*};
}

collections! {
    [] E => |one| std::iter::once(one);
    [] [E] => |slice| slice.iter();
    [] Vec<E> => |vector| vector.iter();
    [const N: usize] [E; N] => |array| array.iter();
}

impl<'a, T: Pod> Spans<'a> for View<'a, T> {
    fn spans(self) -> impl Iterator<Item = Borrowed<'a>> {
        std::iter::once(Borrowed(self.span))
    }
}

impl<'a, T: Pod> Spans<'a> for ViewMut<'a, T> {
    fn spans(self) -> impl Iterator<Item = Borrowed<'a>> {
        std::iter::once(Borrowed(self.span))
    }
}

impl<'a, T: Pod> Writable<'a> for ViewMut<'a, T> {}

impl AsSlot for Also<'_> {
    fn slot(&self) -> Slot<'_> {
        Slot(Given::Also(&self.0))
    }
}

impl fmt::Debug for Also<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Also({} buffers)", self.0.len())
    }
}
