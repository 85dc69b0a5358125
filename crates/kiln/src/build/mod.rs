//! From source to kernels: compiling, linking and loading.
//!
//! [`Device::build`] does it all. Its two halves stand alone too: [`Device::compile`], or
//! [`Source::compile`] where there is no device, makes a [`Binary`], and [`Device::load`] turns one
//! into a [`Module`]. A [`Bundle`] stores binaries.

mod arch;
mod binary;
mod bundle;
mod cuda;
pub(crate) mod files;
mod log;
mod module;
mod names;
mod opencl;
mod options;
mod report;
mod source;
pub(crate) mod text;
#[cfg(test)]
mod version_1;
pub(crate) mod wire;

pub use arch::{Arch, Usage};
pub use binary::{Binary, Format};
pub use bundle::Bundle;
pub use cuda::{HostVariable, JitOptions};
pub use module::Module;
pub use options::{BuildOptions, Standard};
pub use report::{
    BinaryType, BuildInfo, BuildReport, BuildStatus, Diagnostic, JitReport, Severity,
};
pub use source::Source;

use crate::backend::Driver;
use crate::error::bail;
use crate::{Backend, Device, Result};

impl Device {
    /// Compiles the source, unless the cache has it, and loads it.
    pub fn build(&self, source: &Source, options: &BuildOptions) -> Result<Module> {
        crate::trace::span!(INFO, "build", device = %self);
        let units = source.units(self.backend(), self)?;
        match self.driver() {
            Driver::Cuda(context) => cuda::Loader::new(self, context).build(&units, options),
            Driver::OpenCl(context) => opencl::Builder::new(self, context).build(&units, options),
        }
    }

    /// Compiles the source for this device, unless the cache has it, and does not load it.
    pub fn compile(&self, source: &Source, options: &BuildOptions) -> Result<Binary> {
        let units = source.units(self.backend(), self)?;
        match self.driver() {
            Driver::Cuda(context) => {
                Ok(cuda::Loader::new(self, context).compile(&units, options)?.0)
            }
            Driver::OpenCl(context) => opencl::Builder::new(self, context).compile(&units, options),
        }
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
        cuda::compile(&self.units(Backend::Cuda, &"NVRTC")?, arch, options)
    }
}

/// The warning for options that came too late for compiled code.
fn unused_options(binary: &Binary, options: &options::CompilerOptions) -> Binary {
    let applied = options::CompilerOptions {
        instances: options.instances.clone(),
        max_registers: options
            .max_registers
            .filter(|_| binary.format() == Format::Ptx),
        ..Default::default()
    };
    if *options == applied {
        return binary.clone();
    }
    let mut contents = (*binary.0).clone();
    let message = format!(
        "{} is already compiled, so the compiler options have no effect",
        binary.name()
    );
    contents
        .diagnostics
        .push(Diagnostic::new(Severity::Warning, message));
    contents.into()
}
