//! The arguments and geometry of a launch. [`Enqueue::launch`](crate::Enqueue::launch) takes them.

pub(crate) mod addresses;
mod also;
mod args;
pub(crate) mod assume;
mod dims;
mod geometry;
mod pack;
pub(crate) mod shortcut;
mod tensor_map;

use smallvec::SmallVec;

pub use also::{Also, Readable, Writable, also_reads, also_writes};
pub use args::{
    Arg, ArgList, Args, Local, Null, Optional, RawPointer, ReadOnly, SameAs, Varying, optional,
    read_only, same_as, varying,
};
pub(crate) use args::{Given, Slot};
pub use dims::Dims;
pub use tensor_map::TensorMap;

use crate::error::bail;
use crate::resource::Use;
pub use crate::vocabulary::{Extent, Swizzle, TensorLayout};
use crate::vocabulary::{INLINE_ARGS, Launch};
use crate::{Device, Kernel, Result};

type Uses<'a> = SmallVec<[Use<'a>; INLINE_ARGS]>;

/// Checks a launch, and gives it and what it uses to `then`.
#[inline(never)]
pub(crate) fn prepare<'a, R>(
    device: &Device,
    kernel: &'a Kernel,
    dims: &Dims,
    slots: &[Slot<'a>],
    then: impl FnOnce(&Launch, &[Use<'a>]) -> Result<R>,
) -> Result<R> {
    let (mut launch, mut uses) = (Launch::default(), Uses::new());
    check(device, kernel, dims, slots, &mut launch, &mut uses)?;
    then(&launch, &uses)
}

/// Kept apart from `prepare`, so that it is compiled once and not at every launch.
fn check<'a>(
    device: &Device,
    kernel: &'a Kernel,
    dims: &Dims,
    slots: &[Slot<'a>],
    launch: &mut Launch,
    uses: &mut Uses<'a>,
) -> Result<()> {
    if kernel.device() != device {
        bail!(
            WrongDevice,
            "`{}` is built for {}, but the stream is on {device}; build it there too",
            kernel.name(),
            kernel.device()
        );
    }
    let local_bytes = pack::pack(kernel, slots, &mut launch.args, uses)?;
    if let Some(variables) = kernel.variables() {
        uses.push(variables);
    }
    launch.geometry.resolve(kernel, dims, local_bytes)
}
