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
pub(crate) use args::{Access, Given, Slot};
pub use args::{
    Arg, ArgList, Args, Local, Null, Optional, RawPointer, ReadOnly, SameAs, Varying, optional,
    read_only, same_as, varying,
};
pub use dims::Dims;
pub(crate) use pack::fills_parameter;
pub use tensor_map::TensorMap;

use crate::error::bail;
use crate::resource::Use;
pub use crate::vocabulary::{Extent, Swizzle, TensorLayout};
use crate::vocabulary::{INLINE_ARGS, Launch};
use crate::{Buffer, Device, Kernel, Result, Stream};

type Uses<'a> = SmallVec<[Use<'a>; INLINE_ARGS]>;

/// Checks a launch, and gives it and what it uses to `then`. With no `stream`, it is for the kernel's device.
#[inline(never)]
pub(crate) fn prepare<'a, R>(
    stream: Option<&Stream>,
    kernel: &'a Kernel,
    dims: &Dims,
    slots: &[Slot<'a>],
    then: impl FnOnce(&Launch, &[Use<'_>]) -> Result<R>,
) -> Result<R> {
    let table;
    let (mut launch, mut uses) = (Launch::default(), Uses::new());
    table = check(stream, kernel, dims, slots, &mut launch, &mut uses)?;
    if let Some(table) = &table {
        uses.push(table.span().read());
    }
    then(&launch, &uses)
}

/// Kept apart from `prepare`, so that it is compiled once and not at every launch. Returns the
/// table that a checked kernel may need.
fn check<'a>(
    stream: Option<&Stream>,
    kernel: &'a Kernel,
    dims: &Dims,
    slots: &[Slot<'a>],
    launch: &mut Launch,
    uses: &mut Uses<'a>,
) -> Result<Option<Buffer<[u64; 2]>>> {
    let device: &Device = stream.map_or(kernel.device(), Stream::device);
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
    if kernel.0.is_watched_for_nan {
        launch.floats = crate::checked::nan::floats(kernel, slots, uses);
    }
    let Some(checked) = kernel.checked() else {
        return launch
            .geometry
            .resolve(kernel, dims, local_bytes)
            .map(|()| None);
    };
    let declares = launch.args.reach.is_declared;
    checked.bound(dims, slots, launch)?;
    // The plain kernel chooses the block, so that checks change no result.
    launch.geometry.resolve(&checked.plain, dims, local_bytes)?;
    let Some(bounds) = &mut launch.bounds else {
        return Ok(None);
    };
    kernel.allow_shared(launch.geometry.shared_bytes)?;
    if launch.geometry.cooperative {
        launch.geometry.check_residence(kernel)?;
    }
    if declares {
        checked.declare(stream, slots, bounds)
    } else {
        Ok(None)
    }
}
