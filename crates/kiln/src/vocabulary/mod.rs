//! The plain data in which the core and the backends speak to each other.
//!
//! Nothing here calls a driver, or owns what its handles name. The public types are exported by
//! the modules above.

mod arguments;
mod assumptions;
mod bounds;
pub(crate) mod callback;
mod command;
mod device;
mod facts;
mod geometry;
mod handle;
mod image;
mod raw;
mod tensor;

pub(crate) use arguments::{Arguments, FieldKind, INLINE_ARGS, Packed, Part};
pub(crate) use assumptions::{ALIGNMENT, Assumed, Assumptions, Guess};
pub(crate) use bounds::{Bounds, Declared, Passed};
pub(crate) use callback::HostCall;
pub(crate) use command::{Base, Command, Fill, Floats, Function, Launch, MemoryCopy, Place};
pub use device::{Backend, DeviceInfo, DeviceKind, Priority};
pub(crate) use facts::{Convention, Facts, Limits};
pub use geometry::Extent;
pub(crate) use geometry::Geometry;
pub(crate) use handle::*;
pub(crate) use image::ImageFormat;
pub use image::{Edge, Filter, Sampler};
pub use raw::{RawDevice, RawMemory, RawStream};
pub use tensor::{Swizzle, TensorLayout};
