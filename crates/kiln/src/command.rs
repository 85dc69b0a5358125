//! Validated work, in the one form that streams enqueue, graphs store and backends translate.
//!
//! Commands hold raw handles. Whoever makes one keeps what they name alive, and tracks it.

use std::sync::Arc;

use smallvec::SmallVec;

use crate::backend::Handle;
use crate::callback::HostCall;
use crate::launch::Launch;
use crate::resource::Span;
use crate::{Device, Kernel};

#[derive(Clone, Copy)]
pub(crate) enum Command<'a> {
    Launch(&'a Kernel, &'a Launch),
    Fill(&'a Fill),
    Copy(&'a Move),
    /// A copy of a few bytes to the start of a buffer. The backend takes them before it returns.
    Write(Handle, &'a [u8]),
    /// A linear copy whose source is on another CUDA device.
    CopyFromPeer(&'a Move, &'a Device),
    Call(&'a Arc<HostCall>),
    /// An instantiated CUDA graph.
    Graph(Handle),
}

/// Sets `bytes` bytes to copies of `pattern`.
#[derive(Clone, PartialEq)]
pub(crate) struct Fill {
    pub memory: Handle,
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
pub(crate) struct Move {
    pub to: Place,
    pub from: Place,
    pub extent: [usize; 3],
}

impl Move {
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
    Device(Handle),
    Host(Handle),
    Image { image: Handle, pixel_bytes: usize },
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

    pub fn device(span: Span<'_>) -> Self {
        Self::new(Base::Device(span.resource.handle), span.offset)
    }

    pub fn host<T>(pointer: *const T) -> Self {
        Self::new(Base::Host(Handle::new(pointer.cast_mut())), 0)
    }

    pub fn advanced(self, bytes: usize) -> Self {
        Self {
            offset: self.offset + bytes,
            ..self
        }
    }
}
