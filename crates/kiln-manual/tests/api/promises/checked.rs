//! Launches with no `unsafe`.

use std::fmt::Debug;
use std::ops::Deref;

use kiln::launch::Args;
use kiln::prelude::*;
use kiln::{ErrorKind, Result, SafeKernel};

functions! {
    Module::safe_kernel(this: &Module, name: &str) -> Result<SafeKernel>;
    SafeKernel::specialize(this: &SafeKernel, dims: Dims, args: impl Args) -> Result<SafeKernel>;
    Stream::launch_safe(this: &Stream, kernel: &SafeKernel, dims: Dims, args: impl Args) -> Result<()>;
    Recorder::launch_safe(this: &Recorder<'_>, kernel: &SafeKernel, dims: Dims, args: impl Args) -> Result<()>;
    Graph::update_safe(this: &mut Graph, launch: usize, dims: Dims, args: impl Args) -> Result<()>;
}

traits! {
    SafeKernel: Clone + Debug + Deref<Target = Kernel> + Send + Sync,
}

const _: ErrorKind = ErrorKind::Check;
