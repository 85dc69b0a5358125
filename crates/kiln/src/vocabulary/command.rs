//! Validated work, in the one form that streams enqueue, graphs store and backends translate.
//!
//! Commands hold raw handles. Whoever makes one keeps what they name alive, and tracks it.

use std::sync::Arc;

use smallvec::SmallVec;

use super::{
    Bounds, FunctionHandle, Geometry, HostCall, HostPointer, ImageHandle, MemoryHandle, Packed,
};
use crate::format::signature::Scalar;
use crate::sync::Mutex;

/// `K` is the kernel: a [`Function`] to a backend, and what keeps one alive to the layers above.
pub(crate) enum Command<'a, K = Function> {
    Launch(&'a K, &'a Launch),
    Fill(&'a Fill),
    Copy(&'a MemoryCopy),
    Call(&'a Arc<HostCall>),
}

impl<K> Clone for Command<'_, K> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<K> Copy for Command<'_, K> {}

impl<'a, K> Command<'a, K> {
    #[inline]
    pub fn with_function(self, function: impl FnOnce(&'a K) -> &'a Function) -> Command<'a> {
        match self {
            Self::Launch(kernel, launch) => Command::Launch(function(kernel), launch),
            Self::Fill(fill) => Command::Fill(fill),
            Self::Copy(copy) => Command::Copy(copy),
            Self::Call(call) => Command::Call(call),
        }
    }
}

/// A kernel, as its driver knows it.
pub(crate) struct Function {
    pub handle: FunctionHandle,
    /// OpenCL keeps arguments on the kernel, so setting them and enqueueing is one step.
    pub arguments: Mutex<()>,
    /// Its first instruction waits for the kernels ahead of it, so it may start before they end.
    pub waits_first: bool,
}

/// A launch's validated geometry and arguments. The kernel is stored apart.
#[derive(Clone, Default, PartialEq)]
pub(crate) struct Launch {
    pub geometry: Geometry,
    pub args: Packed,
    /// Only a launch that is checked has them.
    pub bounds: Option<Bounds>,
    /// Only a launch that is watched for NaN has them.
    pub floats: Option<Box<[Floats]>>,
}

/// An argument that is a buffer of floats.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Floats {
    pub param: usize,
    /// Its place among the launch's uses.
    pub used: usize,
    pub scalar: Scalar,
    /// Whether each fourth number only pads a vector of three.
    pub is_padded: bool,
    pub is_written: bool,
}

/// Sets `bytes` bytes to copies of `pattern`.
#[derive(Clone, PartialEq)]
pub(crate) struct Fill {
    pub memory: MemoryHandle,
    pub offset: usize,
    pub bytes: usize,
    pub pattern: SmallVec<[u8; 16]>,
    /// A size of pattern that the driver takes. It divides `offset` and the pattern's length.
    pub unit: usize,
}

impl Fill {
    /// The pattern in pieces that the driver takes, each with the offset of its first copy.
    pub fn pieces(&self) -> impl ExactSizeIterator<Item = (usize, &[u8])> {
        let pieces = self.pattern.chunks(self.unit).enumerate();
        pieces.map(|(index, piece)| (self.offset + index * self.unit, piece))
    }
}

/// A copy of `extent[2]` slices of `extent[1]` rows of `extent[0]` bytes.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct MemoryCopy {
    pub to: Place,
    pub from: Place,
    pub extent: [usize; 3],
}

impl MemoryCopy {
    pub fn linear(to: Place, from: Place, bytes: usize) -> Self {
        let packed = |place| Place {
            row_bytes: bytes,
            ..place
        };
        Self {
            to: packed(to),
            from: packed(from),
            extent: [bytes, 1, 1],
        }
    }

    pub fn is_linear(&self) -> bool {
        let is_image = |place: Place| matches!(place.base, Base::Image { .. });
        self.extent[1..] == [1, 1] && !is_image(self.to) && !is_image(self.from)
    }
}

/// One end of a copy.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Place {
    pub base: Base,
    pub offset: usize,
    pub row_bytes: usize,
    pub rows_per_slice: usize,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Base {
    Device(MemoryHandle),
    Host(HostPointer),
    Image {
        image: ImageHandle,
        pixel_bytes: usize,
    },
}

impl Place {
    pub fn new(base: Base, offset: usize) -> Self {
        Self {
            base,
            offset,
            row_bytes: 0,
            rows_per_slice: 1,
        }
    }

    pub fn host<T>(pointer: *const T) -> Self {
        Self::new(Base::Host(HostPointer::new(pointer.cast_mut())), 0)
    }

    pub fn advanced(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }
}
