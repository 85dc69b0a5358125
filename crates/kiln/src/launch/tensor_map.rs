//! Tensor maps, which describe a buffer to the tensor memory accelerator (TMA).

use std::fmt;

use bytemuck::Pod;

use super::args::AsSlot;
use super::{Given, Slot};
use crate::error::bail;
use crate::resource::{Mark, Use};
use crate::signature::{Scalar, Type};
use crate::vocabulary::{Swizzle, TensorLayout};
use crate::{Result, View, ViewMut};

/// The argument for a `const __grid_constant__ CUtensorMap` parameter. It borrows its buffer, and
/// a launch that takes it is ordered like one that takes the buffer.
pub struct TensorMap<'a> {
    bytes: [u8; 128],
    used: Use<'a>,
}

impl TensorLayout {
    /// A tensor of one to five dimensions, in tiles of at most 256 elements each way.
    pub fn new(shape: &[usize], tile: &[usize]) -> Self {
        Self {
            shape: shape.to_vec(),
            tile: tile.to_vec(),
            swizzle: Swizzle::None,
        }
    }

    /// Sets the swizzle. A row of a tile must fit in its span.
    #[must_use]
    pub fn swizzle(mut self, swizzle: Swizzle) -> Self {
        self.swizzle = swizzle;
        self
    }

    /// A map through which a kernel loads from `tensor`.
    pub fn map<'a, T: Pod>(&self, tensor: impl Into<View<'a, T>>) -> Result<TensorMap<'a>> {
        self.encode::<T>(tensor.into().span.read())
    }

    /// A map through which a kernel loads from `tensor` or stores to it.
    pub fn map_mut<'a, T: Pod>(&self, tensor: impl Into<ViewMut<'a, T>>) -> Result<TensorMap<'a>> {
        self.encode::<T>(tensor.into().span.written())
    }

    fn encode<'a, T: Pod>(&self, used: Use<'a>) -> Result<TensorMap<'a>> {
        let (span, device) = (used.span, &used.span.resource.device);
        if !device.facts().has_tensor_maps {
            bail!(
                Unsupported,
                "{device} lacks tensor maps, which need CUDA compute capability 9.0"
            );
        }
        let scalar = match (Type::of::<T>(), size_of::<T>()) {
            (Type::Scalar(scalar), _) => scalar,
            (_, 1) => Scalar::U8,
            (_, 2) => Scalar::U16,
            (_, 4) => Scalar::U32,
            (_, 8) => Scalar::U64,
            (_, size) => bail!(
                InvalidInput,
                "a tensor's elements have 1, 2, 4 or 8 bytes, not {size}"
            ),
        };
        let address = span.address();
        span.resource.mark(Mark::Fixed);
        self.check(scalar.size(), span.bytes / scalar.size(), address)?;
        let _entered = device.enter()?;
        let bytes = device.driver().encode_tensor_map(self, scalar, address)?;
        Ok(TensorMap { bytes, used })
    }

    fn check(&self, element: usize, len: usize, address: u64) -> Result<()> {
        let Self {
            shape,
            tile,
            swizzle,
        } = self;
        if !(1..=5).contains(&shape.len()) || tile.len() != shape.len() {
            bail!(
                InvalidInput,
                "the shape {shape:?} and the tile {tile:?} need the same 1 to 5 dimensions"
            );
        }
        let elements = shape
            .iter()
            .fold(1, |count: usize, &n| count.saturating_mul(n));
        if elements == 0 || elements > len {
            bail!(
                InvalidInput,
                "the shape {shape:?} has {elements} elements; it needs 1 to the buffer's {len}"
            );
        }
        if tile.iter().any(|n| !(1..=256).contains(n)) {
            bail!(
                InvalidInput,
                "a tile has 1 to 256 elements each way, not {tile:?}"
            );
        }
        let tile_row = tile[0] * element;
        let row = if shape.len() > 1 {
            shape[0] * element
        } else {
            0
        };
        for (what, bytes) in [
            ("a row of the tile", tile_row),
            ("a row of the tensor", row),
            ("the view's address", address as usize),
        ] {
            if !bytes.is_multiple_of(16) {
                bail!(
                    InvalidInput,
                    "{what} must be a multiple of 16 bytes, but is {bytes}"
                );
            }
        }
        let span = match swizzle {
            Swizzle::None => usize::MAX,
            Swizzle::Bytes32 => 32,
            Swizzle::Bytes64 => 64,
            Swizzle::Bytes128 => 128,
        };
        if tile_row > span {
            bail!(
                InvalidInput,
                "a row of the tile has {tile_row} bytes, but the swizzle spans {span}"
            );
        }
        Ok(())
    }
}

impl AsSlot for TensorMap<'_> {
    fn slot(&self) -> Slot<'_> {
        Slot(Given::TensorMap(&self.bytes, self.used))
    }
}

impl AsSlot for &TensorMap<'_> {
    fn slot(&self) -> Slot<'_> {
        (**self).slot()
    }
}

impl fmt::Debug for TensorMap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "TensorMap({} bytes)", self.used.span.bytes)
    }
}
