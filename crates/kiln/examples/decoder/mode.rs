//! Launches the kernels with checks of their bounds, or else on a promise.

use half::bf16;
use kiln::launch::Args;
use kiln::prelude::*;
use kiln::{Result, SafeKernel};

#[derive(Clone, Copy)]
pub struct Mode {
    is_checked: bool,
}

pub struct Code(Either);

enum Either {
    Checked(SafeKernel),
    Unchecked(Kernel),
}

impl Mode {
    pub const CHECKED: Self = Self { is_checked: true };

    /// # Safety
    /// Each token is in the vocabulary, and whenever a step runs, each sequence has room for one more.
    pub unsafe fn unchecked() -> Self {
        Self { is_checked: false }
    }

    pub fn kernel(self, module: &Module, name: &str) -> Result<Code> {
        Ok(Code(match self.is_checked {
            true => Either::Checked(module.safe_kernel(name)?),
            false => Either::Unchecked(module.kernel(name)?),
        }))
    }

    /// For a result that the next launch writes whole.
    pub fn output(self, queue: &impl Enqueue, len: usize) -> Result<Buffer<bf16>> {
        match self.is_checked {
            true => queue.zeros(len),
            // SAFETY: the model's kernels write all of their outputs.
            false => unsafe { queue.uninit(len) },
        }
    }
}

impl Code {
    pub fn launch(&self, queue: &impl Enqueue, dims: Dims, args: impl Args) -> Result<()> {
        match &self.0 {
            Either::Checked(kernel) => queue.launch_safe(kernel, dims, args),
            // SAFETY: the model gives each kernel the geometry that its comment asks for, and
            // declares the pages of its tables. `Mode::unchecked` has the rest of the promise.
            Either::Unchecked(kernel) => unsafe { queue.launch(kernel, dims, args) },
        }
    }
}
