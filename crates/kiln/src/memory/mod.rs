//! Buffers, views, images, pinned host memory, and the copies between them.

mod adopted;
mod allocator;
mod buffer;
mod chunks;
mod constant;
mod fill;
mod host;
mod host_pages;
mod image;
mod pinned;
mod staging;
mod view;
mod window;

pub(crate) use adopted::Adopted;
pub use allocator::MemoryStats;
pub(crate) use allocator::{Allocator, Cache};
pub use buffer::Buffer;
pub use constant::Constant;
pub(crate) use fill::fill;
pub(crate) use image::RawImage;
pub use image::{Image, ImageLayout};
pub(crate) use pinned::HostMemory;
pub use pinned::{Pinned, Refused, Transfer};
pub(crate) use staging::Staging;
pub use view::{View, ViewMut};
pub use window::Window;

use crate::Result;
use crate::error::bail;
pub use crate::vocabulary::{Edge, Filter, Sampler};

pub(crate) fn expect_same_length(to: usize, from: usize) -> Result<()> {
    if to != from {
        bail!(
            InvalidInput,
            "the destination has {to} elements, but the source has {from}; take a view or a slice \
             of the longer one"
        );
    }
    Ok(())
}

#[cfg(any(feature = "dlpack", feature = "ndarray"))]
pub(crate) fn expect_shape(shape: &[usize], len: usize) -> Result<()> {
    let elements = shape
        .iter()
        .try_fold(1usize, |all, &size| all.checked_mul(size));
    if elements != Some(len) || shape.iter().any(|&size| size > isize::MAX as usize) {
        bail!(
            InvalidInput,
            "the shape {shape:?} does not fit {len} elements"
        );
    }
    Ok(())
}

/// The bytes that `len` elements take.
#[inline]
pub(crate) fn bytes_of<T>(len: usize) -> Result<usize> {
    const { assert!(size_of::<T>() > 0, "elements cannot be zero-sized") };
    match len.checked_mul(size_of::<T>()) {
        Some(bytes) if bytes <= isize::MAX as usize => Ok(bytes),
        _ => bail!(
            OutOfMemory,
            "{len} elements of {} bytes overflow the address space",
            size_of::<T>()
        ),
    }
}
