//! What can be an argument.

use std::fmt;
use std::marker::PhantomData;

use bytemuck::{NoUninit, Pod};
use smallvec::SmallVec;

use crate::memory::{Image, RawImage};
use crate::resource::{Span, Use};
use crate::signature::Type;
use crate::vocabulary::{FieldKind, INLINE_ARGS, Sampler};
use crate::{Buffer, Constant, View, ViewMut};

/// One argument with its Rust type erased.
#[derive(Clone, Copy)]
#[allow(
    missing_debug_implementations,
    reason = "not nameable outside the crate"
)]
pub struct Slot<'a>(pub(crate) Given<'a>);

#[derive(Clone, Copy)]
pub(crate) enum Given<'a> {
    Value(Type, &'a [u8], About),
    Memory(Type, Span<'a>, Access),
    SameAs(usize),
    Null,
    RawPointer(u64),
    /// The element type, and the bytes in all.
    Local(Type, usize),
    Image {
        image: &'a RawImage,
        write: bool,
    },
    Sampler(Sampler),
    TensorMap(&'a [u8], Use<'a>),
    /// Memory that the kernel reaches through pointers.
    Also(&'a [Use<'a>]),
}

/// What else is known of a value.
#[derive(Clone, Copy, Default)]
pub(crate) struct About {
    /// Only a Rust type tells it.
    pub align: Option<usize>,
    pub varies: bool,
}

impl About {
    pub fn field_kind(self) -> FieldKind {
        FieldKind::Value {
            align: self.align.unwrap_or(1).min(8) as u8,
            varies: self.varies,
        }
    }
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Access {
    Shared,
    /// Shared, and promised to be only read even through a pointer that is not const.
    OnlyRead,
    Exclusive,
}

pub trait AsSlot {
    #[doc(hidden)]
    fn slot(&self) -> Slot<'_>;
}

pub trait AsSlots {
    #[doc(hidden)]
    fn with_slots<R>(&self, then: impl FnOnce(&[Slot<'_>]) -> R) -> R;
}

/// One argument of a kernel.
///
/// | Parameter | Argument |
/// | --- | --- |
/// | `float`, `int`, `bool`, … | `f32`, `i32`, `bool`, … |
/// | `float4`, … | `[f32; 4]`, … |
/// | A struct | A `#[repr(C)]` struct of its size and alignment that is [`bytemuck::NoUninit`] |
/// | `const T*` | `&buffer`, a [`View`], or [`Null`] |
/// | `T*` | `&mut buffer`, a [`ViewMut`], [`read_only`], [`same_as`], or [`Null`] |
/// | A pointer that may be null | [`optional`] |
/// | None: memory behind pointers | [`also_reads`](super::also_reads), [`also_writes`](super::also_writes) |
/// | `local T*`, `extern __shared__` | [`Local`] |
/// | An image, texture or surface | `&image` or `&mut image`, and a [`Sampler`] |
/// | `CUtensorMap` | [`TensorMap`](super::TensorMap) |
#[diagnostic::on_unimplemented(
    message = "`{Self}` cannot be an argument of a kernel",
    note = "pass a buffer as `&buffer` or `&mut buffer`, and upload a slice first"
)]
pub trait Arg: AsSlot {}

impl<A: AsSlot> Arg for A {}

/// All arguments of a kernel: a tuple of up to 32 [`Arg`]s, or an [`ArgList`].
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a list of kernel arguments",
    note = "write a tuple of values, `&buffer`s and `&mut buffer`s; one argument is `(argument,)`"
)]
pub trait Args: AsSlots {}

impl<A: AsSlots> Args for A {}

impl<T: NoUninit> AsSlot for T {
    #[inline]
    fn slot(&self) -> Slot<'_> {
        Slot(value(self, false))
    }
}

#[inline(always)]
fn value<T: NoUninit>(value: &T, varies: bool) -> Given<'_> {
    let align = Some(align_of::<T>());
    Given::Value(
        Type::of::<T>(),
        bytemuck::bytes_of(value),
        About { align, varies },
    )
}

macro_rules! arguments {
    ($([$($generics:tt)*] $arg:ty => |$this:ident| $given:expr;)*) => {$(
        impl<$($generics)*> AsSlot for $arg {
            #[inline]
            fn slot(&self) -> Slot<'_> {
                let $this = self;
                Slot($given)
            }
        }
    )*};
}

#[inline]
fn memory<T: Pod>(span: Span<'_>, access: Access) -> Given<'_> {
    Given::Memory(Type::of::<T>(), span, access)
}

arguments! {
    [T: Pod] &Buffer<T> => |buffer| memory::<T>(buffer.span(), Access::Shared);
    [T: Pod] &mut Buffer<T> => |buffer| memory::<T>(buffer.span(), Access::Exclusive);
    [T: Pod] &Constant<T> => |constant| memory::<T>(constant.span(), Access::Shared);
    [A: Arg] Optional<A> => |optional| optional.0.as_ref().map_or(Given::Null, |arg| arg.slot().0);
    [T: Pod] View<'_, T> => |view| memory::<T>(view.span, Access::Shared);
    [T: Pod] &View<'_, T> => |view| memory::<T>(view.span, Access::Shared);
    [T: Pod] ViewMut<'_, T> => |view| memory::<T>(view.span, Access::Exclusive);
    [T: Pod] &ViewMut<'_, T> => |view| memory::<T>(view.span, Access::Shared);
    [T: Pod] &mut ViewMut<'_, T> => |view| memory::<T>(view.span, Access::Exclusive);
    [T: Pod] ReadOnly<'_, T> => |view| memory::<T>(view.0.span, Access::OnlyRead);
    [T: Pod] Local<T> => |local| Given::Local(Type::of::<T>(), local.len.saturating_mul(size_of::<T>()));
    [T: Pod] &Image<T> => |image| Given::Image { image: &image.raw, write: false };
    [T: Pod] &mut Image<T> => |image| Given::Image { image: &image.raw, write: true };
    [] Sampler => |sampler| Given::Sampler(*sampler);
    [] SameAs => |same| Given::SameAs(same.0);
    [T: NoUninit] Varying<T> => |varying| value(&varying.0, true);
    [] Null => |_null| Given::Null;
    [] RawPointer => |pointer| Given::RawPointer(pointer.0);
    [] Bytes => |value| Given::Value(Type::Unknown, &value.0, About::default());
}

macro_rules! tuples {
    () => {
        impl AsSlots for () {
            fn with_slots<R>(&self, then: impl FnOnce(&[Slot<'_>]) -> R) -> R {
                then(&[])
            }
        }
    };
    ($first:ident $($rest:ident)*) => {
        impl<$first: Arg, $($rest: Arg),*> AsSlots for ($first, $($rest,)*) {
            #[inline(always)]
            #[allow(non_snake_case, reason = "each value is named after its type")]
            fn with_slots<R>(&self, then: impl FnOnce(&[Slot<'_>]) -> R) -> R {
                let ($first, $($rest,)*) = self;
                then(&[$first.slot(), $($rest.slot()),*])
            }
        }
        tuples!($($rest)*);
    };
}

tuples!(A0 A1 A2 A3 A4 A5 A6 A7 B0 B1 B2 B3 B4 B5 B6 B7 C0 C1 C2 C3 C4 C5 C6 C7 D0 D1 D2 D3 D4 D5 D6 D7);

/// See [`read_only`].
#[derive(Clone, Copy, Debug)]
pub struct ReadOnly<'a, T>(View<'a, T>);

/// Passes shared memory to a pointer that is not `const`, with the promise that it is only read.
pub fn read_only<'a, T: Pod>(memory: impl Into<View<'a, T>>) -> ReadOnly<'a, T> {
    ReadOnly(memory.into())
}

/// See [`same_as`].
#[derive(Clone, Copy, Debug)]
pub struct SameAs(usize);

/// Passes the buffer of argument `index` (from 0) again, for a kernel that works in place:
/// `(same_as(1), &mut y)` gives `y` as both input and output.
pub fn same_as(index: usize) -> SameAs {
    SameAs(index)
}

/// A null pointer.
#[derive(Clone, Copy, Debug)]
pub struct Null;

/// See [`varying`].
#[derive(Clone, Copy, Debug)]
pub struct Varying<T>(T);

/// Passes a value that will change, such as a position, so that no kernel is
/// [specialised](crate::Stream::optimize) on it.
#[inline]
pub fn varying<T: NoUninit>(value: T) -> Varying<T> {
    Varying(value)
}

/// See [`optional`].
#[derive(Clone, Copy, Debug)]
pub struct Optional<A>(Option<A>);

/// Passes a buffer or view if there is one, and else [`Null`]: `optional(bias.as_ref())`.
pub fn optional<A: Arg>(memory: Option<A>) -> Optional<A> {
    Optional(memory)
}

/// A CUDA address, for memory that kiln does not own.
///
/// It adds to the launch's contract: the memory outlives the launch, and the caller orders its
/// uses across streams. In a graph, such a launch runs after all earlier work and before all later.
#[derive(Clone, Copy, Debug)]
pub struct RawPointer(u64);

impl RawPointer {
    /// Wraps a `CUdeviceptr`.
    pub fn new(address: u64) -> Self {
        Self(address)
    }
}

/// Memory that the threads of a block share, sized at the launch.
///
/// On OpenCL it is the argument of a `local` pointer. On CUDA it takes no parameter, and adds to
/// the `extern __shared__` array, so the same arguments serve both.
#[derive(Clone, Copy, Debug)]
pub struct Local<T> {
    len: usize,
    element: PhantomData<T>,
}

impl<T: Pod> Local<T> {
    /// `len` elements for each block.
    pub fn new(len: usize) -> Self {
        Self {
            len,
            element: PhantomData,
        }
    }
}

struct Bytes(Vec<u8>);

/// Arguments that are put together at run time. They are checked like a tuple's.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// # let source = Source::cuda("set.cu", "__global__ void set(int* x, int n) { *x = n; }")
/// #     .or(Source::opencl("set.cl", "kernel void set(global int* x, int n) { *x = n; }"));
/// # let set = device.build(&source, &BuildOptions::new())?.kernel("set")?;
/// let mut buffer = stream.zeros::<i32>(1)?;
/// let mut args = ArgList::new();
/// args.push(&mut buffer).push(5);
/// // SAFETY: `set(int* x, int n)` writes one element.
/// unsafe { stream.launch(&set, Dims::global(1), args)? };
/// assert_eq!(stream.download(&buffer)?, [5]);
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Default)]
pub struct ArgList<'a> {
    args: Vec<(Box<dyn AsSlot + 'a>, Option<Type>)>,
}

impl<'a> ArgList<'a> {
    /// An empty list.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an argument.
    pub fn push(&mut self, arg: impl Arg + 'a) -> &mut Self {
        self.args.push((Box::new(arg), None));
        self
    }

    /// Adds a value, buffer, view or [`Local`] whose bytes count as elements of type `ty`.
    pub fn push_as(&mut self, ty: Type, arg: impl Arg + 'a) -> &mut Self {
        self.args.push((Box::new(arg), Some(ty)));
        self
    }

    /// Adds a value of type `ty` that is given as its bytes.
    pub fn push_bytes(&mut self, ty: Type, bytes: &[u8]) -> &mut Self {
        self.push_as(ty, Bytes(bytes.to_vec()))
    }
}

impl AsSlots for ArgList<'_> {
    fn with_slots<R>(&self, then: impl FnOnce(&[Slot<'_>]) -> R) -> R {
        let slots = self.args.iter().map(|(arg, counts_as)| {
            let mut slot = arg.slot();
            if let Given::Value(ty, ..) | Given::Memory(ty, ..) | Given::Local(ty, _) = &mut slot.0
            {
                *ty = counts_as.unwrap_or(*ty);
            }
            slot
        });
        then(&slots.collect::<SmallVec<[_; INLINE_ARGS]>>())
    }
}

impl AsSlots for &ArgList<'_> {
    fn with_slots<R>(&self, then: impl FnOnce(&[Slot<'_>]) -> R) -> R {
        (**self).with_slots(then)
    }
}

impl fmt::Debug for ArgList<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.with_slots(|slots| {
            f.debug_list()
                .entries(slots.iter().map(|slot| slot.0.to_string()))
                .finish()
        })
    }
}

/// Reads as in "…, but an f64 was given".
impl fmt::Display for Given<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Value(Type::Unknown | Type::Struct(_), bytes, _) => {
                write!(f, "a struct of {} bytes", bytes.len())
            }
            Self::Value(ty, ..) => {
                let name = ty.to_string();
                write!(
                    f,
                    "{} {name}",
                    if name.starts_with(['f', 'i', '[']) {
                        "an"
                    } else {
                        "a"
                    }
                )
            }
            Self::Memory(element, span, _) => match span.resource.label() {
                Some(label) => write!(f, "the buffer `{label}` of {element}"),
                None => write!(f, "a buffer of {element}"),
            },
            Self::SameAs(index) => write!(f, "`same_as({index})`"),
            Self::Null => f.write_str("`Null`"),
            Self::RawPointer(_) => f.write_str("a raw CUDA pointer"),
            Self::Local(element, _) => write!(f, "local memory of {element}"),
            Self::Image { image, .. } => write!(f, "a {}D image", image.format.dimensions),
            Self::Sampler(_) => f.write_str("a sampler"),
            Self::TensorMap(..) => f.write_str("a tensor map"),
            Self::Also(uses) => write!(f, "{} buffers behind pointers", uses.len()),
        }
    }
}
