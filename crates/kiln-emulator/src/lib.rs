//! Runs CUDA kernels on the CPU, and finds their bugs.
//!
//! Use it through `kiln`, with the feature `emulator`. Apart from [`driver::api`], this crate's own API may change in any
//! release.
//!
//! A [`Memory`] is an address space, a [`Module`] is PTX loaded into one, and [`Kernel::launch`] interprets a kernel and
//! gives a [`Report`] of the first thing that it did wrong.

mod check;
mod decode;
pub mod driver;
mod float;
mod launch;
mod memory;
mod module;
mod order;
mod program;
mod report;
mod run;
mod texture;

pub use launch::{Launch, Statistics, limits};
pub use memory::{Checks, Memory, Region, RegionKind};
pub use module::{Kernel, Module, Parameter};
pub use order::{Clock, Work};
pub use report::{Location, Report, ReportKind, Thread};
pub use texture::{AddressMode, Channel, Texture};
