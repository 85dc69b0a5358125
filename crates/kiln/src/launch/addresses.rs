//! Tells where a launch could find the address of memory that is not among its arguments.

use crate::resource::Mark;
use crate::signature::{Scalar, Type};
use crate::vocabulary::{FieldKind, Launch};
use crate::{Device, Kernel};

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

/// Whether `bytes`, of a type with this alignment, hold an address. One that is aligned to 2 or 4
/// has no pointer, and a pair of small integers could look like one.
pub(crate) fn are_among(bytes: &[u8], align: usize, device: &Device) -> bool {
    let mut places = bytes.windows(size_of::<u64>()).step_by(align.clamp(1, 8));
    device.facts().has_addresses
        && !matches!(align, 2 | 4)
        && (places.len() > MOST_PLACES
            || places.any(|word| {
                device
                    .driver()
                    .is_address(bytemuck::pod_read_unaligned(word))
            }))
}

/// Whether the launch is given an address by value, and declares nothing.
pub(crate) fn are_passed(kernel: &Kernel, launch: &Launch) -> bool {
    let holds_one = |(kind, bytes)| matches!(kind, FieldKind::Value { align, .. } if are_among(bytes, align.into(), kernel.device()));
    !launch.args.reach.is_declared && launch.args.fields().any(holds_one)
}

/// Whether the launch has memory that may hold addresses, and declares nothing.
pub(crate) fn may_be_read(kernel: &Kernel, launch: &Launch) -> bool {
    let (reach, variables) = (launch.args.reach, kernel.variables());
    let in_variables =
        || variables.is_some_and(|used| used.span.resource.is(Mark::MayHoldAddresses));
    !reach.is_declared && (reach.has_table || in_variables())
}

/// Whether the kernel may reach memory that is none of the launch's uses.
pub(crate) fn may_be_followed(kernel: &Kernel, launch: &Launch) -> bool {
    launch.args.reach.has_raw_pointer || may_be_read(kernel, launch) || are_passed(kernel, launch)
}
