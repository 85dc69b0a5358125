//! The layout of a tensor that the tensor memory accelerator (TMA) copies.

/// The shape of a packed tensor, and of the tiles that a kernel copies. The first dimension is
/// contiguous. It needs CUDA compute capability 9.0.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct TensorLayout {
    pub(crate) shape: Vec<usize>,
    pub(crate) tile: Vec<usize>,
    pub(crate) swizzle: Swizzle,
}

/// How a tile's 16-byte pieces are shuffled in shared memory, to spread them over its banks.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Swizzle {
    /// Not at all.
    #[default]
    None,
    /// Within 32 bytes.
    Bytes32,
    /// Within 64 bytes.
    Bytes64,
    /// Within 128 bytes.
    Bytes128,
}
