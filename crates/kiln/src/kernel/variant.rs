//! A kernel that is compiled again for some of its launches.

use std::sync::Arc;

use super::Program;
use crate::backend::compile::Rebuild;
use crate::error::bail;
use crate::launch::{self, Args, Dims, assume};
use crate::resource::Use;
use crate::vocabulary::{Assumed, Assumptions, Launch};
use crate::{Kernel, Result};

/// Other code for a kernel, with the same parameters and the same effect.
pub(crate) struct Variant {
    pub code: Kernel,
    /// With none, it differs only in that it may overlap with the kernel ahead.
    pub assumptions: Option<Assumptions>,
    /// The dynamic shared memory that the driver lets `code` have.
    most_shared_bytes: usize,
}

impl Variant {
    /// Builds a variant of `kernel` that may have at least `shared_bytes`.
    pub fn build(
        kernel: &Kernel,
        assumptions: Option<&Assumptions>,
        shared_bytes: usize,
        min_blocks: Option<usize>,
        waits_first: bool,
    ) -> Result<Arc<Self>> {
        let (device, plain) = (kernel.device(), kernel.plain());
        device.expect_may_block()?;
        let Some(origin) = kernel.origin() else {
            bail!(Unsupported, "it has no source");
        };
        if kernel.0.limits.requires_cluster {
            bail!(Unsupported, "its source fixes its cluster");
        }
        let rebuild = Rebuild {
            assumptions,
            min_blocks,
            waits_first,
            ..kernel.rebuild()
        };
        let threads = assumptions.map_or(plain.0.limits.max_block_threads, |assumed| {
            assumed.block.iter().product()
        });
        let code = match kernel.checked() {
            Some(checked) => checked.variant(rebuild, threads)?,
            None => {
                let loaded = device.driver().rebuild(device.info(), origin, rebuild)?;
                // SAFETY: the driver has just loaded the code on this device, and it keeps nothing.
                unsafe { Program::new(device, loaded, None) }.kernel(0, None)?
            }
        };

        let (limits, unasked) = (&code.0.limits, device.facts().shared_bytes_unasked);
        let most = match limits.shared_bytes + shared_bytes > unasked {
            true => device.info().max_shared_bytes,
            false => unasked,
        };
        if threads > limits.max_block_threads || limits.shared_bytes + shared_bytes > most {
            bail!(Unsupported, "built again, it would not fit in its block");
        }
        code.allow_shared(shared_bytes)?;
        Ok(Arc::new(Self {
            most_shared_bytes: most - limits.shared_bytes,
            assumptions: assumptions.cloned(),
            code,
        }))
    }

    /// The parameters through which its code loads what it divides by.
    pub fn divisor_arrays(&self) -> Vec<usize> {
        let text = String::from_utf8_lossy(self.code.0.program.binary().image());
        let ptx = kiln_ptx::Module::parse(&text).ok();
        let mut functions = ptx.iter().flat_map(|ptx| ptx.functions());
        let kernel = functions.find(|function| function.is_kernel);
        kernel.map_or_else(Vec::new, |kernel| kernel.divisor_arrays())
    }

    /// Whether its code has its own copy of an argument's memory.
    pub fn copies_arrays(&self) -> bool {
        self.assumptions.as_ref().is_some_and(|assumed| {
            let is_constant = |param: &Assumed| matches!(param, Assumed::Constant(_));
            !assumed.guesses.is_empty() || assumed.params.iter().any(is_constant)
        })
    }

    /// Whether it can run this launch of `kernel`, which is what it was built from.
    pub fn allows<'a>(
        &self,
        kernel: &Kernel,
        launch: &Launch,
        uses: impl Iterator<Item = Use<'a>> + Clone,
    ) -> bool {
        // A cooperative launch was checked against the plain kernel's occupancy.
        !launch.geometry.cooperative
            && launch.bounds.is_some() == self.code.checked().is_some()
            && launch.geometry.shared_bytes <= self.most_shared_bytes
            && (self.assumptions.as_ref())
                .is_none_or(|assumed| assume::hold(assumed, kernel, launch, uses))
    }
}

impl Kernel {
    /// The same kernel, also compiled for launches like this one: for its integers, geometry and
    /// alignment, the buffers that it only reads, and the contents of small
    /// [`Constant`](crate::Constant)s. Nothing is launched.
    ///
    /// Each launch of the result checks those assumptions, and runs the plain code if one fails.
    /// Mark what will change with [`varying`](crate::launch::varying) and [`Dims::varying`].
    /// Floats can differ from the plain kernel's in the last place, and the result is not always
    /// faster: [`Stream::optimize`](crate::Stream::optimize) measures that.
    ///
    /// It is `Unsupported`, with the reason, for OpenCL, for code with no source, and for a kernel
    /// that uses a variable of its module that can change.
    pub fn specialize(&self, dims: Dims, args: impl Args) -> Result<Self> {
        let (assumptions, shared_bytes) = args.with_slots(|slots| {
            launch::prepare(None, self, &dims, slots, |launch, uses| {
                Ok((
                    assume::all(self, launch, uses.iter().copied())?,
                    launch.geometry.shared_bytes,
                ))
            })
        })?;
        let waits_first = self.function().waits_first;
        let variant = Variant::build(self, Some(&assumptions), shared_bytes, None, waits_first)
            .map_err(|error| error.context(format!("cannot specialise `{}`", self.name())))?;
        self.0.program.kernel(self.0.index, Some(variant))
    }

    /// Whether this launch would run the code that [`specialize`](Self::specialize) made.
    pub fn runs_specialized(&self, dims: Dims, args: impl Args) -> Result<bool> {
        args.with_slots(|slots| {
            launch::prepare(None, self, &dims, slots, |launch, uses| {
                Ok(self.variant_for(launch, uses).is_some())
            })
        })
    }

    #[inline]
    pub(crate) fn variant_for(&self, launch: &Launch, uses: &[Use<'_>]) -> Option<&Arc<Variant>> {
        (self.0.variant.as_ref())
            .filter(|variant| variant.allows(self, launch, uses.iter().copied()))
    }
}
