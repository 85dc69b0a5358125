//! Tells where a launch could find the address of memory that is not among its arguments.

use crate::Device;
use crate::signature::{Scalar, Type};

/// Bytes with more places for an address than this are taken to hold one, since each may cost a
/// call to the driver.
const MOST_PLACES: usize = 512;

/// Whether memory of this type is where programs keep addresses.
#[inline]
pub(crate) fn fit_in(element: Type) -> bool {
    use Scalar::{I8, I64, U8, U64};
    match element {
        Type::Scalar(scalar) => matches!(scalar, I8 | U8 | I64 | U64),
        Type::Vector(scalar, lanes) => {
            matches!(scalar, I64 | U64) || matches!(scalar, I8 | U8) && lanes >= 8
        }
        Type::Struct(size) => size >= size_of::<u64>(),
        Type::Unknown => true,
    }
}

/// Whether `bytes` hold an address at a multiple of `align`.
pub(crate) fn are_among(bytes: &[u8], align: usize, device: &Device) -> bool {
    let mut places = bytes.windows(size_of::<u64>()).step_by(align.clamp(1, 8));
    device.facts().has_addresses
        && (places.len() > MOST_PLACES
            || places.any(|word| {
                device
                    .driver()
                    .is_address(bytemuck::pod_read_unaligned(word))
            }))
}
