//! Finds what a kernel could assume of a launch, and checks that another launch agrees.

use std::sync::Arc;

use super::addresses;
use crate::error::bail;
use crate::resource::{Mark, Use};
use crate::signature::{Param, ParamKind, Scalar, Type};
use crate::vocabulary::{ALIGNMENT, Assumed, Assumptions, FieldKind, Guess, Launch};
use crate::{Kernel, Result};

/// Larger structs and constants are data, of which each would cost a compile.
const MOST_STRUCT_BYTES: usize = 64;
pub(crate) const MOST_CONSTANT_BYTES: usize = 512;

/// All that holds for this launch, and that its user did not mark as varying.
pub(crate) fn all<'a>(
    kernel: &Kernel,
    launch: &Launch,
    uses: impl Iterator<Item = Use<'a>> + Clone,
) -> Result<Assumptions> {
    let geometry = &launch.geometry;
    if geometry.cooperative {
        bail!(Unsupported, "its launch is cooperative");
    }
    if geometry.is_empty() {
        bail!(Unsupported, "its launch has no threads");
    }
    let view = LaunchView {
        kernel,
        launch,
        uses,
    };
    let params = kernel.signature().params().iter().zip(launch.args.fields());
    Ok(Assumptions {
        grid: (!geometry.varies).then_some(geometry.grid),
        block: geometry.block,
        params: params
            .map(|(param, (kind, bytes))| view.assume(param, kind, bytes))
            .collect(),
        guesses: Vec::new(),
    })
}

/// It allocates nothing, since a specialised kernel asks at each launch.
pub(crate) fn hold<'a>(
    assumptions: &Assumptions,
    kernel: &Kernel,
    launch: &Launch,
    uses: impl Iterator<Item = Use<'a>> + Clone,
) -> bool {
    let (geometry, view) = (
        &launch.geometry,
        LaunchView {
            kernel,
            launch,
            uses,
        },
    );
    let holds = |(assumed, (kind, bytes)): (&Assumed, (FieldKind, &[u8]))| match assumed {
        Assumed::Nothing => true,
        Assumed::Value(value) => value == bytes,
        Assumed::Null => address(bytes) == 0,
        Assumed::Constant(contents) => view.constant(kind, address(bytes)) == Some(contents),
        &Assumed::Buffer {
            is_aligned,
            is_read_only,
        } => {
            let address = address(bytes);
            address != 0
                && (!is_aligned || address.is_multiple_of(ALIGNMENT))
                && (!is_read_only || view.only_read(kind, address).is_some())
        }
    };
    let has_its_length = |guess: &Guess| {
        let used = view.replaceable(FieldKind::Buffer, launch.args.word_at(guess.param, 0));
        used.is_some_and(|used| used.span.bytes == guess.contents.len())
    };
    assumptions.block == geometry.block
        && assumptions.grid.is_none_or(|grid| grid == geometry.grid)
        && assumptions
            .params
            .iter()
            .zip(launch.args.fields())
            .all(holds)
        && assumptions.guesses.iter().all(has_its_length)
}

fn address(bytes: &[u8]) -> u64 {
    bytes.try_into().map_or(0, u64::from_ne_bytes)
}

struct LaunchView<'k, U> {
    kernel: &'k Kernel,
    launch: &'k Launch,
    uses: U,
}

impl<'a, U: Iterator<Item = Use<'a>> + Clone> LaunchView<'_, U> {
    fn assume(&self, param: &Param, kind: FieldKind, bytes: &[u8]) -> Assumed {
        use Scalar::{Bf16, F16, F32, F64};
        match (param.kind, kind) {
            // Floats gain next to nothing as literals, and change more often than sizes do.
            (
                ParamKind::Value(
                    Type::Scalar(F16 | Bf16 | F32 | F64) | Type::Vector(F16 | Bf16 | F32 | F64, _),
                ),
                _,
            ) => Assumed::Nothing,
            (
                ParamKind::Value(_),
                FieldKind::Value {
                    align,
                    varies: false,
                },
            ) if bytes.len() <= MOST_STRUCT_BYTES
                && !addresses::are_among(bytes, align.into(), self.kernel.device()) =>
            {
                Assumed::Value(bytes.to_vec())
            }
            (ParamKind::Pointer { .. }, _) => match address(bytes) {
                0 => Assumed::Null,
                address => match self.constant(kind, address) {
                    Some(contents) => Assumed::Constant(contents.to_vec()),
                    None => Assumed::Buffer {
                        is_aligned: address.is_multiple_of(ALIGNMENT),
                        is_read_only: self.only_read(kind, address).is_some(),
                    },
                },
            },
            _ => Assumed::Nothing,
        }
    }

    /// The use of the buffer argument at `address`, if the kernel can reach it in no other way.
    /// Addresses are compared, since two adopted buffers may be the same memory.
    fn only_read(&self, kind: FieldKind, address: u64) -> Option<Use<'a>> {
        // Images and a module's variables as a whole have no range.
        let mut uses = self
            .uses
            .clone()
            .filter(|used| used.span.bytes != usize::MAX);
        let own = uses.clone().find(|used| {
            kind == FieldKind::Buffer && used.span.address() == address && used.span.bytes > 0
        })?;
        let range = address..=address + own.span.bytes as u64;
        let overlaps = |other: &Use<'_>| {
            let start = other.span.address();
            start < *range.end() && address < start + other.span.bytes as u64
        };
        let pointers = self
            .launch
            .args
            .fields()
            .filter(|(kind, _)| *kind == FieldKind::Buffer);
        let is_passed_once = pointers
            .filter(|(_, bytes)| self::address(bytes) == address)
            .count()
            == 1;
        // An empty view can still be a pointer into it, such as its end.
        let is_alone = uses
            .by_ref()
            .filter(|other| {
                overlaps(other) || other.span.bytes == 0 && range.contains(&other.span.address())
            })
            .count()
            == 1;
        let may_be_reached = own.span.resource.is(Mark::Exposed)
            && addresses::may_be_followed(self.kernel, self.launch);
        // A checked kernel shares its module's variables, so it may write this one by name.
        let is_variable = (self.kernel.variables())
            .is_some_and(|all| all.write && Arc::ptr_eq(all.span.resource, own.span.resource));
        (!own.write && is_passed_once && is_alone && !may_be_reached && !is_variable).then_some(own)
    }

    /// Like [`only_read`](Self::only_read), if a copy elsewhere would do as well. With its address
    /// given out, the kernel could compare that with its argument.
    fn replaceable(&self, kind: FieldKind, address: u64) -> Option<Use<'a>> {
        (self.only_read(kind, address)).filter(|used| !used.span.resource.is(Mark::Exposed))
    }

    fn constant(&self, kind: FieldKind, address: u64) -> Option<&'a [u8]> {
        let span = self.replaceable(kind, address)?.span;
        span.resource
            .constant
            .as_deref()?
            .get(span.offset..span.offset + span.bytes)
    }
}
