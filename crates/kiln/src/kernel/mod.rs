//! Kernels that are ready to launch.

mod occupancy;
mod program;
mod variant;

use std::fmt;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64};

use kiln_sys::cudart::cudaFuncCache;
pub(crate) use program::Program;
pub(crate) use variant::Variant;

use crate::backend::compile::{Origin, Rebuild};
use crate::checked::Checked;
use crate::format::Variables;
use crate::launch::shortcut::Shortcut;
use crate::resource::{Span, Use};
use crate::signature::Signature;
use crate::vocabulary::{Function, Limits};
use crate::{Device, Result};

/// A kernel of a [`Module`](crate::Module), which it keeps loaded. Clones are cheap.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let source = Source::cuda("set.cu", "__global__ void set(int* x, int n) { *x = n; }")
/// #     .or(Source::opencl("set.cl", "kernel void set(global int* x, int n) { *x = n; }"));
/// let set = device.build(&source, &BuildOptions::new())?.kernel("set")?;
/// assert_eq!(set.signature().params()[1].to_string(), "int n");
/// println!("up to {} threads a block", set.resources().max_block_threads);
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<LoadedKernel>);

pub(crate) struct LoadedKernel {
    pub program: Program,
    /// Its place among the program's kernels.
    pub index: usize,
    pub function: Function,
    /// From [`Kernel::specialize`].
    pub variant: Option<Arc<Variant>>,
    pub signature: Signature,
    /// Whether `KILN_CHECK` has `nan`.
    pub is_watched_for_nan: bool,
    pub shortcut: Shortcut,
    pub limits: Limits,
    /// How a profiler knows the kernel in a graph.
    pub profile_key: crate::ranges::Key,
    large_shared_allowed: AtomicBool,
    /// The block that was chosen last: its dynamic shared bytes in the high half, and its threads
    /// in the low half.
    last_block: AtomicU64,
}

impl Drop for LoadedKernel {
    fn drop(&mut self) {
        self.program
            .device()
            .driver()
            .release_function(self.function.handle);
    }
}

/// What a kernel takes of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelResources {
    /// Registers for each thread. OpenCL does not say.
    pub registers: Option<u32>,
    /// Static shared (OpenCL: local) memory for each block.
    pub shared_bytes: usize,
    /// Stack and spilled registers for each thread.
    pub private_bytes: usize,
    /// The most threads in a block.
    pub max_block_threads: usize,
    /// The threads in a block when a launch gives none and has no dynamic shared memory.
    pub best_block_threads: usize,
}

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        self.0.signature.name()
    }

    /// Its parameters.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// The device that it is loaded on.
    #[inline]
    pub fn device(&self) -> &Device {
        self.0.program.device()
    }

    /// What it takes of the device.
    pub fn resources(&self) -> KernelResources {
        let limits = &self.0.limits;
        let required = limits.required_block.map(|block| block.iter().product());
        KernelResources {
            registers: limits.registers,
            shared_bytes: limits.shared_bytes,
            private_bytes: limits.private_bytes,
            max_block_threads: limits.max_block_threads,
            best_block_threads: required.unwrap_or_else(|| self.best_block(0)),
        }
    }

    /// Asks CUDA to split on-chip memory between the L1 cache and shared memory in this way.
    ///
    /// It applies to later launches of the module's kernel, through any handle, and to graphs that
    /// are recorded later. OpenCL has no such setting, and there this does nothing.
    pub fn set_cache_preference(&self, preference: cudaFuncCache) -> Result<()> {
        if let Some(variant) = &self.0.variant {
            variant.code.set_cache_preference(preference)?;
        }
        let _entered = self.device().enter()?;
        (self.device().driver()).set_cache_preference(self.function().handle, preference)
    }

    #[inline]
    pub(crate) fn function(&self) -> &Function {
        &self.0.function
    }

    pub(crate) fn origin(&self) -> Option<&Origin> {
        self.plain().0.program.origin.as_deref()
    }

    #[inline]
    pub(crate) fn checked(&self) -> Option<&Checked> {
        self.0.program.checked.as_deref()
    }

    /// Itself, or the kernel that its checks were added to.
    #[inline]
    pub(crate) fn plain(&self) -> &Self {
        self.checked().map_or(self, |checked| &checked.plain)
    }

    /// Asks for it to be built again as it is.
    pub(crate) fn rebuild(&self) -> Rebuild<'static> {
        Rebuild {
            index: self.plain().0.index,
            ..Rebuild::default()
        }
    }

    /// How a launch uses the module's variables, if it has any.
    #[inline]
    pub(crate) fn variables(&self) -> Option<Use<'_>> {
        let Program {
            state, variables, ..
        } = &self.plain().0.program;
        (*variables != Variables::None)
            .then(|| Span::all(state).used(*variables == Variables::Mutable))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device())
    }
}
