//! Code on a device.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::{Binary, BuildReport, Diagnostic, Format};
use crate::backend::compile::Claim;
use crate::checked::setting::{self, Setting};
use crate::checked::{self, SafeKernel};
use crate::error::bail;
use crate::format::signature::{Signature, Type};
use crate::format::{c_string, names};
use crate::kernel::Program;
use crate::sync::{Mutex, lock};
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
    /// Checked code, by the kernel's place and whether `KILN_CHECK` asked for it.
    pub(super) checked: Arc<Mutex<HashMap<(usize, bool), Kernel>>>,
}

impl Module {
    /// A kernel by its name in the source, such as `saxpy` or `ops::fill<float, 7>`, or its symbol.
    ///
    /// An overloaded name needs its parameters, as in `scale(float*)`.
    pub fn kernel(&self, name: &str) -> Result<Kernel> {
        let index = names::kernel(&self.binary.0, name)?;
        match Setting::get()?.bounds {
            true => self.checked(index, true, setting::checked_if_possible),
            false => self.program.kernel(index, None),
        }
    }

    /// Like [`kernel`](Self::kernel), with a check before each access, so that its launches need
    /// no `unsafe`. It shares the module's variables.
    ///
    /// The first call compiles the source to PTX, unless the cache has that. It is `Unsupported`,
    /// with the reason and the line, for OpenCL, for code with no source or PTX, and for a kernel
    /// that does what cannot be checked, such as recursion.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// let device = Device::open("emulator")?;
    /// let source = Source::cuda("set.cu", "__global__ void set(int* x) { x[threadIdx.x] = 7; }");
    /// let set = device.build(&source, &BuildOptions::new())?.safe_kernel("set")?;
    /// let stream = device.stream()?;
    /// let mut x = stream.zeros::<i32>(3)?;
    /// stream.launch_safe(&set, Dims::grid(1).block(4), (&mut x,))?;
    /// let error = stream.synchronize().unwrap_err().to_string();
    /// assert_eq!(error, "`set` wrote x[3], but `x` has 3 elements (set.cu:1, block 0, thread 3)");
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn safe_kernel(&self, name: &str) -> Result<SafeKernel> {
        self.checked(
            names::kernel(&self.binary.0, name)?,
            false,
            checked::with_checks,
        )
        .map(SafeKernel)
    }

    fn checked(
        &self,
        index: usize,
        is_optional: bool,
        build: fn(Kernel) -> Result<Kernel>,
    ) -> Result<Kernel> {
        if let Some(known) = lock(&self.checked).get(&(index, is_optional)) {
            return Ok(known.clone());
        }
        let built = build(self.program.kernel(index, None)?)?;
        let _older = lock(&self.checked).insert((index, is_optional), built.clone());
        Ok(built)
    }

    /// A CUDA `__constant__` or `__device__` variable, as a buffer of its elements.
    ///
    /// `T` must be the variable's element type, or `u8` for its bytes. Copies and fills of the
    /// buffer are ordered with the module's launches. Kernels may never see a write to a variable
    /// that is declared `const`.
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
        if variable
            .zip(self.program.origin.as_ref())
            .is_some_and(|(variable, origin)| !origin.claim(variable, Claim::Host))
        {
            bail!(
                Unsupported,
                "a specialised kernel has a copy of `{name}`; ask for the variable before specialising"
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
