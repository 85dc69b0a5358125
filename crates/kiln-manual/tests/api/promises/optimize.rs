//! Specialised kernels and optimised graphs.

use std::fmt::{Debug, Display};
use std::time::Duration;

use kiln::Result;
use kiln::bytemuck::NoUninit;
use kiln::graph::{KernelVerdict, Optimization};
use kiln::launch::{self, Arg, Args, Varying};
use kiln::prelude::*;
use kiln_tune::{BenchOptions, RunOptions, RunReport, Variant, Winner};

functions! {
    Stream::optimize(this: &Stream, graph: &mut Graph) -> Result<Optimization>;
    Kernel::specialize(this: &Kernel, dims: Dims, args: impl Args) -> Result<Kernel>;
    Kernel::runs_specialized(this: &Kernel, dims: Dims, args: impl Args) -> Result<bool>;
    BuildOptions::overlap_launches(this: BuildOptions, on: bool) -> BuildOptions;
    Dims::varying(this: Dims) -> Dims;
    launch::varying[T: NoUninit](value: T) -> Varying<T>;
    Optimization::kernels(this: &Optimization) -> &[KernelVerdict];
    Optimization::speedup(this: &Optimization) -> Option<f64>;
    Optimization::why_untimed(this: &Optimization) -> Option<&str>;
    Optimization::was_cached(this: &Optimization) -> bool;
    KernelVerdict::name(this: &KernelVerdict) -> &str;
    KernelVerdict::launches(this: &KernelVerdict) -> usize;
    KernelVerdict::is_specialized(this: &KernelVerdict) -> bool;
    KernelVerdict::why_plain(this: &KernelVerdict) -> Option<&str>;
    KernelVerdict::overlaps(this: &KernelVerdict) -> bool;
    KernelVerdict::saved(this: &KernelVerdict) -> Option<Duration>;
    Winner::is_specialized(this: &Winner) -> bool;
}

fields! {
    BenchOptions { specialize: bool, check_bounds: bool }
    RunOptions { check_bounds: bool }
    Variant { is_specialized: bool, checks_bounds: bool }
    RunReport { is_specialized: bool }
}

traits! {
    Varying<u32>: Arg + Clone + Copy + Debug,
    Optimization: Send + Sync + Clone + Debug + Display,
    KernelVerdict: Send + Sync + Clone + Debug + Display,
}
