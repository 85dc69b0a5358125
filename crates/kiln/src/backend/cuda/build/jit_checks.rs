//! Refuses JIT options that the driver would reject, or silently ignore.

use kiln_sys::cuda::CUjit_option as Jit;

use crate::error::bail;
use crate::format::{Binary, Format, JitOptions, cubin, names};
use crate::{DeviceInfo, Result};

/// Options that change the code that the driver makes from PTX, and so need PTX.
const CODE_GENERATION: [Jit; 14] = [
    Jit::CU_JIT_MAX_REGISTERS,
    Jit::CU_JIT_THREADS_PER_BLOCK,
    Jit::CU_JIT_OPTIMIZATION_LEVEL,
    Jit::CU_JIT_TARGET,
    Jit::CU_JIT_GENERATE_DEBUG_INFO,
    Jit::CU_JIT_GENERATE_LINE_INFO,
    Jit::CU_JIT_CACHE_MODE,
    Jit::CU_JIT_NEW_SM3X_OPT,
    Jit::CU_JIT_FAST_COMPILE,
    Jit::CU_JIT_POSITION_INDEPENDENT_CODE,
    Jit::CU_JIT_MIN_CTA_PER_SM,
    Jit::CU_JIT_MAX_THREADS_PER_BLOCK,
    Jit::CU_JIT_OVERRIDE_DIRECTIVE_VALUES,
    Jit::CU_JIT_SPLIT_COMPILE,
];

/// Pairs that the driver forbids, or of which it would ignore one.
const EXCLUSIVE: [(Jit, Jit); 4] = [
    (Jit::CU_JIT_THREADS_PER_BLOCK, Jit::CU_JIT_TARGET),
    (Jit::CU_JIT_TARGET_FROM_CUCONTEXT, Jit::CU_JIT_TARGET),
    (Jit::CU_JIT_MIN_CTA_PER_SM, Jit::CU_JIT_MAX_REGISTERS),
    (Jit::CU_JIT_MIN_CTA_PER_SM, Jit::CU_JIT_THREADS_PER_BLOCK),
];

impl JitOptions {
    pub(super) fn describe(&self) -> String {
        let values = self
            .values
            .iter()
            .map(|(option, value)| format!("{option:?} = {value}"));
        let symbols = self
            .symbols
            .iter()
            .map(|(name, _)| format!("the symbol `{name}`"));
        Vec::from_iter(values.chain(symbols)).join(", ")
    }

    /// The first option that needs PTX.
    pub(super) fn code_generation(&self) -> Option<Jit> {
        CODE_GENERATION
            .into_iter()
            .find(|&option| self.get(option).is_some())
    }

    /// Refuses what is wrong whatever the code is.
    pub(super) fn check(&self, device: &DeviceInfo) -> Result<()> {
        let has = |option| self.get(option).is_some();
        if let Some((one, other)) = EXCLUSIVE
            .into_iter()
            .find(|&(one, other)| has(one) && has(other))
        {
            bail!(
                InvalidInput,
                "the driver does not take {one:?} together with {other:?}; leave one out"
            );
        }
        if has(Jit::CU_JIT_MIN_CTA_PER_SM) && !has(Jit::CU_JIT_MAX_THREADS_PER_BLOCK) {
            bail!(
                InvalidInput,
                "CU_JIT_MIN_CTA_PER_SM has no effect without CU_JIT_MAX_THREADS_PER_BLOCK"
            );
        }
        let ranges = [
            (Jit::CU_JIT_OPTIMIZATION_LEVEL, 4),
            (Jit::CU_JIT_CACHE_MODE, 2),
            (Jit::CU_JIT_FALLBACK_STRATEGY, 1),
        ];
        for (option, most) in ranges {
            if let Some(value) = self.get(option).filter(|&value| value > most) {
                bail!(
                    InvalidInput,
                    "{option:?} goes from 0 to {most}, but {value} was given"
                );
            }
        }
        if let Some(option) = self.code_generation().filter(|_| self.has_symbols()) {
            bail!(
                InvalidInput,
                "{option:?} needs PTX, and the driver binds global symbols only in a cubin"
            );
        }
        if let Some((name, memory)) = self
            .symbols
            .iter()
            .find(|(_, memory)| !std::ptr::eq(memory.device(), device))
        {
            bail!(
                WrongDevice,
                "the memory for `{name}` was made for {}, not {device}",
                memory.device()
            );
        }
        Ok(())
    }

    /// Refuses what would have no effect on these inputs.
    pub(super) fn check_inputs(&self, inputs: &[Binary], is_link: bool) -> Result<()> {
        let name = super::joined_names(inputs);
        let has_ptx = inputs
            .iter()
            .any(|input| matches!(input.format(), Format::Ptx | Format::Fatbin));
        if let Some(option) = self.code_generation().filter(|_| !has_ptx) {
            bail!(
                InvalidInput,
                "{option:?} applies to PTX, and {name} is already machine code"
            );
        }
        if is_link && self.get(Jit::CU_JIT_FALLBACK_STRATEGY).is_some() {
            bail!(
                InvalidInput,
                "the linker needs exact matches, and does not take CU_JIT_FALLBACK_STRATEGY"
            );
        }
        if self.has_symbols() && (is_link || has_ptx || !inputs[0].0.is_relocatable) {
            bail!(
                InvalidInput,
                "the driver binds global symbols only in one relocatable cubin, which {name} is not"
            );
        }
        if let ([input], false) = (inputs, is_link)
            && input.0.is_relocatable
            && input.format() == Format::Cubin
        {
            self.check_symbols(
                &name,
                &cubin::read(input.image()).unwrap_or_default().undefined,
            )?;
        }
        Ok(())
    }

    /// Checks that each `extern` variable is bound to enough memory, which the driver does not.
    fn check_symbols(&self, unit: &str, undefined: &[(String, usize)]) -> Result<()> {
        let names = || undefined.iter().map(|(name, _)| name.as_str());
        if let Some((name, _)) = self
            .symbols
            .iter()
            .find(|(name, _)| names().all(|own| own != name))
        {
            return Err(names::not_found(
                "extern variable",
                name,
                unit,
                names().collect(),
            ));
        }
        for (name, size) in undefined {
            match self
                .symbols
                .iter()
                .find(|(own, _)| own == name)
                .map(|(_, memory)| memory.bytes())
            {
                None => bail!(
                    Build,
                    "{unit} does not define `{name}`; link a unit that does, or bind it with `JitOptions::global_symbol`"
                ),
                Some(bytes) if bytes < *size => bail!(
                    Argument,
                    "`{name}` has {size} bytes, but its host memory has {bytes}"
                ),
                Some(_) => {}
            }
        }
        Ok(())
    }
}
