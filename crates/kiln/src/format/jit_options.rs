//! The options of the CUDA driver's compiler and linker.

use std::fmt;
use std::panic::RefUnwindSafe;
use std::sync::Arc;

use kiln_sys::cuda::{CUjit_cacheMode, CUjit_fallback, CUjit_option as Jit};

use super::Arch;
use crate::error::bail;
use crate::{DeviceInfo, Error, ErrorKind, Result};

/// Options for the CUDA driver's compiler and linker.
///
/// The outputs need no option: the wall time and both logs are always in the
/// [`JitReport`](crate::build::JitReport). An option that could not take effect is an error.
///
/// ```
/// use kiln::{BuildOptions, build::JitOptions};
///
/// let options = BuildOptions::new().jit(JitOptions::new().max_registers(32).verbose(true));
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
#[must_use = "options do nothing until they are given to a build"]
pub struct JitOptions {
    pub(crate) values: Vec<(Jit, u32)>,
    pub(crate) symbols: Vec<(String, Arc<dyn BoundMemory>)>,
}

/// Pinned host memory that stands for a device variable.
pub(crate) trait BoundMemory: fmt::Debug + Send + Sync + RefUnwindSafe {
    fn address(&self) -> *mut u8;
    fn bytes(&self) -> usize;
    /// The device that it was pinned for. Each open device has its own `DeviceInfo`.
    fn device(&self) -> &DeviceInfo;
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident($value:ident: $type:ty) => $option:ident = $raw:expr;)*) => {$(
        $(#[$doc])*
        #[doc = concat!("\n\nThis is `", stringify!($option), "`.")]
        pub fn $name(self, $value: $type) -> Self {
            self.with(Jit::$option, $raw)
        }
    )*};
}

impl JitOptions {
    /// The driver's defaults.
    pub fn new() -> Self {
        Self::default()
    }

    setters! {
        /// Caps each thread's registers.
        max_registers(count: u32) => CU_JIT_MAX_REGISTERS = count;
        /// Uses few enough registers for blocks of this size. The report has the size reached.
        threads_per_block(threads: u32) => CU_JIT_THREADS_PER_BLOCK = threads;
        /// From 0 to 4, the default.
        optimization_level(level: u32) => CU_JIT_OPTIMIZATION_LEVEL = level;
        /// Compiles for this architecture in place of the device's.
        target(arch: Arch) => CU_JIT_TARGET = arch.number + match arch.suffix {
            Some('a') => 0x10000,
            Some(_) => 0x20000,
            None => 0,
        };
        /// What to take from a fatbin that has no cubin for exactly this GPU.
        fallback(strategy: CUjit_fallback) => CU_JIT_FALLBACK_STRATEGY = strategy.0;
        /// Keeps what a debugger needs.
        debug_info(on: bool) => CU_JIT_GENERATE_DEBUG_INFO = on.into();
        /// Logs each kernel's registers and memory.
        verbose(on: bool) => CU_JIT_LOG_VERBOSE = on.into();
        /// Records source lines.
        line_info(on: bool) => CU_JIT_GENERATE_LINE_INFO = on.into();
        /// Whether loads go through the L1 cache.
        cache_mode(mode: CUjit_cacheMode) => CU_JIT_CACHE_MODE = mode.0;
        /// Leaves room for this many blocks of [`max_block_threads`](Self::max_block_threads).
        min_blocks_per_multiprocessor(blocks: u32) => CU_JIT_MIN_CTA_PER_SM = blocks;
        /// Promises that no block is larger, as `__launch_bounds__` does.
        max_block_threads(threads: u32) => CU_JIT_MAX_THREADS_PER_BLOCK = threads;
        /// Lets these options win over the limits written in the PTX.
        override_directives(on: bool) => CU_JIT_OVERRIDE_DIRECTIVE_VALUES = on.into();
        /// Optimises on this many threads, or with 0 on one for each core.
        split_compile(threads: u32) => CU_JIT_SPLIT_COMPILE = threads;
    }

    /// See [`global_symbol`](Self::global_symbol).
    pub(crate) fn bind(mut self, name: &str, memory: Arc<dyn BoundMemory>) -> Self {
        self.symbols.retain(|(other, _)| other != name);
        self.symbols.push((name.to_owned(), memory));
        self
    }

    /// Sets an option by its name in C: a `CUjit_option` or a `CUjit_option_enum`.
    ///
    /// The size of a log is a minimum, since its buffer grows until it fits. Options that take
    /// a pointer, and those that CUDA 12 made obsolete, are refused with the reason.
    pub fn set<O>(self, option: O, value: u32) -> Result<Self>
    where
        O: TryInto<Jit, Error: fmt::Display>,
    {
        let invalid = |error: O::Error| Error::new(ErrorKind::InvalidInput, error.to_string());
        let option = option.try_into().map_err(invalid)?;
        let reason = match option {
            Jit::CU_JIT_INFO_LOG_BUFFER | Jit::CU_JIT_ERROR_LOG_BUFFER => {
                "kiln provides the buffer; read the log from the module's or the error's report"
            }
            Jit(17..=19) => "use `JitOptions::global_symbol`, which sets all three symbol options",
            Jit(20..=29) => {
                "it applies only to LTO IR from before CUDA 12; use `BuildOptions::lto`"
            }
            Jit(36..) => "kiln does not know it, and so not whether its value is a pointer",
            _ => return Ok(self.with(option, value)),
        };
        bail!(InvalidInput, "{option:?} cannot be set: {reason}")
    }

    fn with(mut self, option: Jit, value: u32) -> Self {
        self.values.retain(|(other, _)| *other != option);
        self.values.push((option, value));
        self
    }

    pub(crate) fn get(&self, option: Jit) -> Option<u32> {
        self.values
            .iter()
            .find(|(own, _)| *own == option)
            .map(|(_, value)| *value)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.values.is_empty() && self.symbols.is_empty()
    }

    pub(crate) fn has_symbols(&self) -> bool {
        !self.symbols.is_empty()
    }
}
