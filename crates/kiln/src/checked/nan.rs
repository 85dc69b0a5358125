//! `KILN_CHECK=nan`: names the first kernel that writes a NaN.
//!
//! The host reads each buffer of floats that a launch may write, before and after it. A NaN that was
//! already there is not the kernel's, since new memory can hold anything.

use std::sync::Arc;

use crate::launch::{Access, Given, Slot, fills_parameter};
use crate::resource::Use;
use crate::signature::{ParamKind, Scalar, Type};
use crate::vocabulary::{Floats, Launch};
use crate::{Error, ErrorKind, Kernel, Result};

/// A launch's buffers of floats, by the kernel's types or else by Rust's. `None` if it writes none.
#[cold]
pub(crate) fn floats(
    kernel: &Kernel,
    slots: &[Slot<'_>],
    uses: &[Use<'_>],
) -> Option<Box<[Floats]>> {
    let facts = kernel.device().facts();
    let given = slots.iter().filter(|slot| fills_parameter(facts, slot));
    let params = given.zip(kernel.signature().params()).enumerate();
    let floats = params.filter_map(|(param, (slot, declared))| {
        let Given::Memory(element, span, access) = slot.0 else {
            return None;
        };
        let target = match declared.kind {
            ParamKind::Pointer { target, .. } => target,
            _ => Type::Unknown,
        };
        let is_written = access == Access::Exclusive;
        let is_its_use = |used: &Use<'_>| {
            Arc::ptr_eq(used.span.resource, span.resource)
                && (used.span.offset, used.span.bytes, used.write)
                    == (span.offset, span.bytes, is_written)
        };
        Some(Floats {
            param,
            used: uses.iter().position(is_its_use)?,
            scalar: float_in(target).or(float_in(element))?,
            // An OpenCL signature counts the padding as a lane, so only the type's name tells.
            is_padded: facts.convention.pads_three_lanes
                && matches!(target, Type::Vector(_, 3 | 4))
                && declared.type_name().trim_end_matches('*').ends_with('3'),
            is_written,
        })
    });
    let floats: Box<[_]> = floats.collect();
    (floats.iter().any(|buffer| buffer.is_written)).then_some(floats)
}

fn float_in(ty: Type) -> Option<Scalar> {
    use Scalar::{Bf16, F16, F32, F64};
    let (Type::Scalar(scalar) | Type::Vector(scalar, _)) = ty else {
        return None;
    };
    matches!(scalar, F16 | Bf16 | F32 | F64).then_some(scalar)
}

/// Calls `enqueue`, and leaves an error for the device's next wait if that wrote a NaN. `read` gives
/// the bytes of one of the launch's uses, by its index.
#[cold]
pub(crate) fn watch(
    kernel: &Kernel,
    launch: &Launch,
    read: impl Fn(usize) -> Result<Vec<u8>>,
    enqueue: impl FnOnce() -> Result<()>,
) -> Result<()> {
    let device = kernel.device();
    // After the first NaN, later kernels would only pass it on. A callback cannot wait.
    if device.reports().holds_nan() || device.expect_may_block().is_err() {
        return enqueue();
    }
    let (outputs, inputs): (Vec<&Floats>, Vec<_>) = launch
        .floats
        .iter()
        .flatten()
        .partition(|buffer| buffer.is_written);
    let before = outputs
        .iter()
        .map(|output| read(output.used))
        .collect::<Result<Vec<_>>>()?;
    enqueue()?;
    for (output, before) in outputs.iter().zip(&before) {
        let Some(index) = first_nan(output, &read(output.used)?, before) else {
            continue;
        };
        let mut message = format!(
            "`{}` wrote NaN to {}",
            kernel.name(),
            place(kernel, output, index)
        );
        for input in inputs {
            if let Some(index) = first_nan(input, &read(input.used)?, &[]) {
                message += &format!("; its input {} is NaN too", place(kernel, input, index));
                break;
            }
        }
        device
            .reports()
            .leave_nan(Error::new(ErrorKind::Check, message));
        break;
    }
    Ok(())
}

/// The index of the first number that is NaN, and that `before` does not have at that place.
fn first_nan(buffer: &Floats, bytes: &[u8], before: &[u8]) -> Option<usize> {
    let size = buffer.scalar.size();
    let is_nan: fn(&[u8]) -> bool = match buffer.scalar {
        Scalar::F16 => |bytes| bytemuck::pod_read_unaligned::<u16>(bytes) & 0x7fff > 0x7c00,
        Scalar::Bf16 => |bytes| bytemuck::pod_read_unaligned::<u16>(bytes) & 0x7fff > 0x7f80,
        Scalar::F32 => |bytes| bytemuck::pod_read_unaligned::<f32>(bytes).is_nan(),
        _ => |bytes| bytemuck::pod_read_unaligned::<f64>(bytes).is_nan(),
    };
    bytes
        .chunks_exact(size)
        .enumerate()
        .position(|(index, number)| {
            is_nan(number)
                && !(buffer.is_padded && index % 4 == 3)
                && before.get(index * size..(index + 1) * size) != Some(number)
        })
}

/// A number as the kernel would spell it, such as `y[3]` or `y[3].z`.
fn place(kernel: &Kernel, buffer: &Floats, index: usize) -> String {
    let param = &kernel.signature().params()[buffer.param];
    match (param.name(), param.kind) {
        (
            Some(name),
            ParamKind::Pointer {
                target: Type::Scalar(scalar),
                ..
            },
        ) if scalar == buffer.scalar => format!("{name}[{index}]"),
        (
            Some(name),
            ParamKind::Pointer {
                target: Type::Vector(scalar, lanes @ ..=4),
                ..
            },
        ) if scalar == buffer.scalar => {
            let lanes = if buffer.is_padded { 4 } else { lanes.into() };
            format!(
                "{name}[{}].{}",
                index / lanes,
                ["x", "y", "z", "w"][index % lanes]
            )
        }
        (Some(name), _) => format!("{} number {index} of `{name}`", buffer.scalar),
        (None, _) => format!(
            "{} number {index} of argument {}",
            buffer.scalar, buffer.param
        ),
    }
}
