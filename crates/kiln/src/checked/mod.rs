//! Kernels that check their own accesses, and so need no `unsafe`.
//!
//! `kiln_ptx::bounds` rewrites the code. Here each launch gets its `Bounds`, from which the added
//! argument is made when the launch reaches the driver, and waits get the failures.

mod argument;
pub(crate) mod bounds;
mod message;
pub(crate) mod nan;
mod reports;
pub(crate) mod setting;

use std::fmt;
use std::ops::Deref;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use kiln_ptx::bounds::Checks;
use message::Description;
pub(crate) use reports::{Mailbox, Reports, Watches, Watching};

use crate::backend::compile::Rebuild;
use crate::error::bail;
use crate::kernel::Program;
use crate::launch::{Args, Dims};
use crate::{Kernel, Result};

/// A cap on registers is kept if it costs no more stack than this.
const MOST_SPILLED_BYTES: usize = 32;
/// Those of a multiprocessor, which gives them to threads in eights. With 32, it holds all the threads it can.
const REGISTERS: usize = 64 << 10;

/// A CUDA kernel that checks each access, from [`Module::safe_kernel`](crate::Module::safe_kernel).
/// [`launch_safe`](crate::Enqueue::launch_safe) takes it. Clones are cheap.
///
/// It dereferences to a [`Kernel`] for its name, signature and resources. That is the checked code too.
#[derive(Clone)]
pub struct SafeKernel(pub(crate) Kernel);

/// What the code of a checked kernel has beside that of any other.
pub(crate) struct Checked {
    /// The kernel that it was made from, whose module has the variables.
    pub plain: Kernel,
    description: Arc<Description>,
    /// How a record names it.
    number: u64,
    /// `KILN_CHECK` made it, so a launch that cannot be checked runs `plain`. This says whether
    /// the user has been told of one.
    fallback: Option<AtomicBool>,
}

pub(crate) fn with_checks(plain: Kernel) -> Result<Kernel> {
    Checked::build(&plain, false)
        .map_err(|error| error.context(format!("cannot check `{}`", plain.name())))
}

impl SafeKernel {
    /// Like [`Kernel::specialize`]. The specialised code is checked too.
    pub fn specialize(&self, dims: Dims, args: impl Args) -> Result<Self> {
        self.0.specialize(dims, args).map(Self)
    }
}

impl Checked {
    fn build(plain: &Kernel, is_optional: bool) -> Result<Kernel> {
        let rebuild = Rebuild {
            waits_first: plain.function().waits_first,
            ..plain.rebuild()
        };
        Self::fitted(
            plain,
            rebuild,
            plain.0.limits.max_block_threads,
            is_optional,
        )
    }

    /// Builds it with few enough registers for blocks of `threads`, and with as few as `plain` if that is cheap.
    fn fitted(
        plain: &Kernel,
        rebuild: Rebuild<'_>,
        threads: usize,
        is_optional: bool,
    ) -> Result<Kernel> {
        let with_cap = |max_registers| {
            Self::load(
                plain,
                Rebuild {
                    max_registers,
                    ..rebuild
                },
                is_optional,
            )
        };
        let registers = |kernel: &Kernel| kernel.0.limits.registers.unwrap_or(0);
        let (mut code, usual) = (
            with_cap(None)?,
            registers(plain).next_multiple_of(8).max(32),
        );
        if registers(&code) > usual && rebuild.min_blocks.is_none() {
            let capped = with_cap(Some(usual))?;
            if capped.0.limits.private_bytes <= code.0.limits.private_bytes + MOST_SPILLED_BYTES {
                code = capped;
            }
        }
        if code.0.limits.max_block_threads < threads {
            code = with_cap(Some(
                (REGISTERS / threads.next_multiple_of(128) / 8 * 8) as u32,
            ))?;
        }
        if code.0.limits.max_block_threads < threads {
            bail!(
                Unsupported,
                "with its checks, it would not fit in a block of {threads}"
            );
        }
        Ok(code)
    }

    fn load(plain: &Kernel, rebuild: Rebuild<'_>, is_optional: bool) -> Result<Kernel> {
        let device = plain.device();
        device.expect_may_block()?;
        let Some(origin) = plain.origin() else {
            bail!(Unsupported, "it has no source");
        };
        let checked_in = Some(plain.0.program.handle());
        let mut loaded = device.driver().rebuild(
            device.info(),
            origin,
            Rebuild {
                checked_in,
                ..rebuild
            },
        )?;
        let checks = loaded.checks.take().expect("checks were asked for");
        // SAFETY: the driver has just loaded the code on this device, and it keeps nothing.
        let mut program = unsafe { Program::new(device, loaded, None) };
        let description = Arc::new(Description {
            checks,
            signature: plain.signature().clone(),
        });
        program.checked = Some(Arc::new(Self {
            number: device.reports().enrol(description.clone()),
            plain: plain.clone(),
            description,
            fallback: is_optional.then(AtomicBool::default),
        }));
        // The first launch then finds a mailbox, and does not block for one.
        device.reports().stock(device)?;
        program.kernel(0, None)
    }

    fn checks(&self) -> &Checks {
        &self.description.checks
    }

    pub fn is_optional(&self) -> bool {
        self.fallback.is_some()
    }

    /// Builds other code for launches that are prepared for this.
    pub fn variant(&self, rebuild: Rebuild<'_>, threads: usize) -> Result<Kernel> {
        let code = Self::fitted(&self.plain, rebuild, threads, self.is_optional())?;
        let (own, other) = (
            self.checks(),
            code.checked().map_or(self.checks(), Self::checks),
        );
        if other.searches() && !own.searches()
            || other
                .textures()
                .iter()
                .any(|texture| !own.textures().contains(texture))
        {
            bail!(
                Unsupported,
                "built again, its checks would need more than its launches give"
            );
        }
        Ok(code)
    }
}

impl Drop for Checked {
    fn drop(&mut self) {
        let device = self.plain.device();
        device.reports().dismiss(device, self.number);
    }
}

impl Deref for SafeKernel {
    type Target = Kernel;

    #[inline]
    fn deref(&self) -> &Kernel {
        &self.0
    }
}

impl fmt::Debug for SafeKernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Safe{:?}", self.0)
    }
}
