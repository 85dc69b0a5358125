//! From source to kernels: compiling, linking and loading.
//!
//! [`Device::build`] does it all. Its two halves stand alone too: [`Device::compile`], or
//! [`Source::compile`] where there is no device, makes a [`Binary`], and [`Device::load`] turns one
//! into a [`Module`]. A [`Bundle`] stores binaries.

mod bundle;
mod captured;
mod host_variable;
mod module;

pub use host_variable::HostVariable;
pub use module::Module;

use crate::backend::compile::{self, Origin};
use crate::error::bail;
pub use crate::format::{
    Arch, Binary, BinaryType, BuildInfo, BuildOptions, BuildReport, BuildStatus, Bundle, Compiler,
    Diagnostic, Format, JitOptions, JitReport, Severity, Source, Standard, Usage,
};
use crate::kernel::Program;
use crate::{Device, Result};

impl Device {
    /// Compiles the source, unless the cache has it, and loads it.
    pub fn build(&self, source: &Source, options: &BuildOptions) -> Result<Module> {
        crate::trace::span!(INFO, "build", device = %self);
        self.expect_may_block()?;
        let mut loaded = self.driver().build(self.info(), source, options)?;
        let (binary, report) = (loaded.binary.clone(), std::mem::take(&mut loaded.report));
        let origin = Origin {
            source: source.clone(),
            options: options.clone(),
            binary: binary.clone(),
            ptx: Default::default(),
            claims: Default::default(),
        };
        captured::tell(self.backend(), loaded.handle, &origin);
        // SAFETY: the driver has just loaded the code on this device.
        let program = unsafe { Program::new(self, loaded, Some(origin)) };
        Ok(Module {
            program,
            binary,
            report,
            checked: Default::default(),
        })
    }

    /// Compiles the source for this device, unless the cache has it, and does not load it.
    pub fn compile(&self, source: &Source, options: &BuildOptions) -> Result<Binary> {
        self.driver().compile(self.info(), source, options)
    }

    /// Loads compiled code. The options are for the CUDA driver, and mean nothing to OpenCL.
    pub fn load(&self, binary: &Binary, options: &JitOptions) -> Result<Module> {
        self.build(
            &binary.clone().into(),
            &BuildOptions::new().jit(options.clone()),
        )
    }
}

impl Source {
    /// Compiles CUDA with no device or driver, unless the cache has it. A device of that
    /// architecture finds the same entry.
    ///
    /// If NVRTC is too old to know the architecture, the result is PTX of the newest that it does.
    pub fn compile(&self, arch: Arch, options: &BuildOptions) -> Result<Binary> {
        if !options.jit.is_empty() {
            bail!(
                InvalidInput,
                "JIT options need a device; give them to `Device::load`"
            );
        }
        compile::for_arch(self, arch, options)
    }
}

impl Binary {
    /// Takes PTX, a cubin, a fatbin or SPIR-V from another tool. Errors call it `name`.
    ///
    /// Types are known only for kernels with C++ names; for others, launches check sizes. The
    /// kernels of a fatbin or SPIR-V are known once it is loaded.
    pub fn new(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Self> {
        compile::read_binary(name, bytes.into())
    }
}
