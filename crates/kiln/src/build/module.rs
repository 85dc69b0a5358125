//! Code on a device.

use std::fmt;

use bytemuck::Pod;

use super::{Binary, BuildReport, Diagnostic, Format};
use crate::error::bail;
use crate::format::signature::{Signature, Type};
use crate::format::{c_string, names};
use crate::kernel::Program;
use crate::{Buffer, Device, Kernel, Result};

/// Kernels that are loaded on a device. Each kernel keeps its code alive, so this may be dropped.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let source = Source::cuda("set.cu", "__global__ void set(int* x, int n) { *x = n; }")
/// #     .or(Source::opencl("set.cl", "kernel void set(global int* x, int n) { *x = n; }"));
/// let module = device.build(&source, &BuildOptions::new())?;
/// for warning in module.diagnostics() {
///     eprintln!("{warning}");
/// }
/// assert_eq!(module.signatures()[0].name(), "set");
/// let set = module.kernel("set")?;
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Module {
    pub(super) program: Program,
    pub(super) binary: Binary,
    pub(super) report: BuildReport,
}

impl Module {
    /// A kernel by its name in the source, such as `saxpy` or `ops::fill<float, 7>`, or its symbol.
    ///
    /// An overloaded name needs its parameters, as in `scale(float*)`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        self.program
            .kernel(names::kernel(&self.binary.0, name)?, None)
    }

    /// A CUDA `__constant__` or `__device__` variable, as a buffer of its elements.
    ///
    /// `T` must be the variable's element type, or `u8` for its bytes. Copies and fills of the
    /// buffer are ordered with the module's launches.
    pub fn variable<T: Pod>(&self, name: &str) -> Result<Buffer<T>> {
        let (device, driver) = (self.device().info(), self.device().driver());
        if !driver.exposes_variables() {
            let backend = device.backend;
            bail!(
                Unsupported,
                "{backend} gives the host no access to `{name}`; pass a buffer instead"
            );
        }
        // A fatbin does not list its variables.
        let variable = match names::variable(&self.binary.0, name) {
            Err(_) if self.binary.format() == Format::Fatbin => None,
            found => Some(found?),
        };
        if let Some(element) = variable.map(|variable| variable.element)
            && std::any::TypeId::of::<T>() != std::any::TypeId::of::<u8>()
            && !element.takes_elements(Type::of::<T>(), false)
        {
            let given = std::any::type_name::<T>();
            bail!(
                Argument,
                "`{name}` holds {element}, but {given} was asked for"
            );
        }
        let symbol = c_string(variable.map_or(name, |variable| &variable.symbol))?;
        let (address, bytes) = driver.variable(device, self.program.handle(), &symbol)?;
        if bytes.checked_rem(size_of::<T>()) != Some(0) {
            let size = size_of::<T>();
            bail!(
                Argument,
                "`{name}` has {bytes} bytes, which is no whole number of {size}-byte elements"
            );
        }
        // SAFETY: the driver says that the program has this many bytes at this address.
        Ok(unsafe { self.program.variable(address, bytes / size_of::<T>()) })
    }

    /// Every kernel.
    pub fn signatures(&self) -> &[Signature] {
        self.binary.signatures()
    }

    /// The warnings and notes of its build, also when it came from the cache.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        &self.report.diagnostics
    }

    /// The logs, and the driver's answers.
    pub fn report(&self) -> &BuildReport {
        &self.report
    }

    /// Whether its code came from the cache.
    pub fn was_cached(&self) -> bool {
        self.binary.was_cached()
    }

    /// What was loaded.
    pub fn binary(&self) -> &Binary {
        &self.binary
    }

    /// The code as the driver takes it. On OpenCL that is always the driver's own binary.
    pub fn image(&self) -> Result<Vec<u8>> {
        let (device, module) = (self.device(), self.program.handle());
        device.driver().image(device.info(), module, &self.binary)
    }

    /// The device that it is loaded on.
    pub fn device(&self) -> &Device {
        self.program.device()
    }
}

impl fmt::Debug for Module {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Module({} on {})", self.binary.name(), self.device())
    }
}
