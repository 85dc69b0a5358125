//! Pitched 2D and 3D copies.

use crate::Result;
use crate::error::bail;
use crate::vocabulary::{Extent, MemoryCopy, Place};

/// A box of elements to copy from one array into another. The first dimension is contiguous.
///
/// Each side is just the box, tightly packed, unless it is given an array to lie in.
///
/// ```
/// // The 16×8 tile at column 32 and row 4 of a picture that is 640 wide and 480 high.
/// let tile = kiln::memory::Window::new([16, 8]).source([640, 480], [32, 4]);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Window {
    size: [usize; 3],
    /// The shape and the origin of the destination, then of the source.
    arrays: [([usize; 3], [usize; 3]); 2],
}

impl Window {
    /// A box of this size, in elements.
    pub fn new(size: impl Into<Extent>) -> Self {
        let size = size.into().padded(1);
        Self {
            size,
            arrays: [(size, [0; 3]); 2],
        }
    }

    /// The source is an array of `shape`, and the box starts at `origin`.
    #[must_use]
    pub fn source(mut self, shape: impl Into<Extent>, origin: impl Into<Extent>) -> Self {
        self.arrays[1] = (shape.into().padded(1), origin.into().padded(0));
        self
    }

    /// The destination is an array of `shape`, and the box starts at `origin`.
    #[must_use]
    pub fn destination(mut self, shape: impl Into<Extent>, origin: impl Into<Extent>) -> Self {
        self.arrays[0] = (shape.into().padded(1), origin.into().padded(0));
        self
    }

    /// `ends` are the start and the length of the destination, then of the source.
    pub(crate) fn between(&self, ends: [(Place, usize); 2], element: usize) -> Result<MemoryCopy> {
        let size = self.size;
        let place = |side: usize, name: &str| {
            let ((shape, origin), (start, len)) = (self.arrays[side], ends[side]);
            let elements = shape
                .iter()
                .try_fold(1, |count: usize, &n| count.checked_mul(n));
            if elements.is_none_or(|elements| elements > len) {
                bail!(
                    InvalidInput,
                    "the {name} has {len} elements, too few for the shape {shape:?}"
                );
            }
            if (0..3).any(|d| {
                origin[d]
                    .checked_add(size[d])
                    .is_none_or(|end| end > shape[d])
            }) {
                bail!(
                    InvalidInput,
                    "a window of {size:?} at {origin:?} does not fit in the {name}'s shape {shape:?}"
                );
            }
            if size.contains(&0) {
                return Ok(start);
            }
            let first = origin[0] + shape[0] * (origin[1] + shape[1] * origin[2]);
            Result::<_>::Ok(Place {
                row_bytes: shape[0] * element,
                rows_per_slice: shape[1],
                ..start.advanced(first * element)
            })
        };
        Ok(MemoryCopy {
            to: place(0, "destination")?,
            from: place(1, "source")?,
            extent: [size[0].saturating_mul(element), size[1], size[2]],
        })
    }
}
