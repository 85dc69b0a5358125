//! Links and loads through the CUDA driver.

use std::ffi::{CStr, c_void};
use std::ptr;

use kiln_sys::cuda::{
    CUjit_option as Jit, CUjitInputType as Input, CUlinkState, CUmodule, CUresult,
};
use kiln_sys::toolkit;

use super::{Destination, jit_link};
use crate::backend::Driver;
use crate::backend::compile::Loaded;
use crate::backend::cuda::{Context, emulator};
use crate::cache::Key;
use crate::error::bail;
use crate::format::symbols::{self, KernelSymbol, Symbols};
use crate::format::{
    Arch, Binary, BuildOptions, BuildReport, Diagnostic, Format, JitOptions, JitReport, Severity,
    Unit, Variables, c_string, log,
};
use crate::vocabulary::{Handle, ModuleHandle};
use crate::{DeviceInfo, Error, ErrorKind, Result};

/// Room for the driver's logs. It is generous, since a log that does not fit costs a second compile,
/// and zeroed memory costs nothing until it is written.
const COMPILER_LOG_BYTES: usize = 16 << 20;
const LOADER_LOG_BYTES: usize = 4 << 10;

/// Builds for one open device.
pub(crate) struct Loader<'a> {
    driver: &'a Driver,
    pub(super) context: &'a Context,
    pub(super) device: &'a DeviceInfo,
}

/// A module that is unloaded again, unless its load succeeds to the end.
struct NewModule<'a> {
    context: &'a Context,
    handle: ModuleHandle,
}

impl Drop for NewModule<'_> {
    fn drop(&mut self) {
        self.context.unload(self.handle);
    }
}

impl<'a> Loader<'a> {
    pub fn new(driver: &'a Driver, context: &'a Context, device: &'a DeviceInfo) -> Self {
        Self {
            driver,
            context,
            device,
        }
    }

    pub fn build(&self, units: &[&Unit], options: &BuildOptions) -> Result<Loaded> {
        let [Unit::Built(binaries)] = units else {
            return self.build_once(units, options);
        };
        // A driver may refuse a bundle's best entry, such as a cubin from a newer major version.
        let mut refusal = None;
        for binary in super::usable(binaries, self.destination(options)?.arch)? {
            match self.build_once(&[&Unit::Built(vec![binary.clone()])], options) {
                Err(error) if error.kind() == ErrorKind::Build => _ = refusal.get_or_insert(error),
                other => return other,
            }
        }
        Err(refusal.expect("one entry at least is usable"))
    }

    fn build_once(&self, units: &[&Unit], options: &BuildOptions) -> Result<Loaded> {
        let (mut binary, linked) = self.compile(units, options)?;
        if binary.format() == Format::LtoIr {
            binary = super::link_with_nvjitlink(&[binary], self.destination(options)?, options)?;
        }
        // If the driver linked the code, the JIT options were applied then.
        let mut jit = if linked.jit.is_some() {
            JitOptions::new()
        } else {
            options.jit.clone()
        };
        if let (Some(count), [Unit::Built(_)], Format::Ptx) =
            (options.compiler.max_registers, units, binary.format())
        {
            jit = jit.max_registers(count);
        }
        let mut module = match self.overlaps(options) {
            true => self.load_overlapping(binary, &jit)?,
            false => self.load(binary, &jit)?,
        };
        module.report.jit = linked.jit.or(module.report.jit);
        Ok(module)
    }

    pub(super) fn destination(&self, options: &BuildOptions) -> Result<Destination> {
        let Some(gpu) = Arch::of(self.device) else {
            bail!(
                Driver,
                "{} does not report its compute capability",
                self.device
            );
        };
        let arch = options.arch.unwrap_or(gpu);
        if !arch.runs_on(gpu) {
            bail!(
                Unsupported,
                "code for {arch} cannot run on {}, which is {gpu}",
                self.device
            );
        }
        let is_emulated = self.device.is_emulated();
        let needs_ptx =
            is_emulated || options.jit.code_generation().is_some() || self.overlaps(options);
        Ok(Destination {
            arch: if needs_ptx { arch.ptx() } else { arch },
            // The emulator reads the PTX of any release.
            driver: Some(if is_emulated {
                (u32::MAX, 0)
            } else {
                toolkit::release(self.context.version)
            }),
        })
    }

    pub fn compile(
        &self,
        units: &[&Unit],
        options: &BuildOptions,
    ) -> Result<(Binary, BuildReport)> {
        let has_source = units.iter().any(|unit| matches!(unit, Unit::Text(_)));
        let options = &*emulator::adapt(options, self.device, has_source);
        let (jit, to) = (&options.jit, self.destination(options)?);
        jit.check(self.device)?;
        let mut inputs = super::compile_units(units, to, options)?;
        if !super::is_linked(units, &options.compiler) {
            return Ok((inputs.remove(0), BuildReport::default()));
        }
        if inputs.iter().any(|input| input.format() == Format::LtoIr) {
            if !jit.is_empty() {
                bail!(
                    InvalidInput,
                    "nvJitLink does link-time optimisation, and takes no JIT options"
                );
            }
            return Ok((
                super::link_with_nvjitlink(&inputs, to, options)?,
                BuildReport::default(),
            ));
        }
        jit.check_inputs(&inputs, true)?;
        let driver = (
            self.context.version,
            &self.device.driver_version,
            Arch::of(self.device),
            self.device.is_emulated(),
        );
        let key = jit.is_empty().then(|| Key::new("culink").with(&driver));
        super::link(&inputs, key, options, || match self.link(&inputs, jit) {
            Err(refusal)
                if refusal.kind() == ErrorKind::Build
                    && jit.is_empty()
                    && !self.device.is_emulated() =>
            {
                self.link_newer_code(&inputs, to, options, refusal)
            }
            linked => linked,
        })
    }

    /// The driver's linker can refuse code from a newer compiler, which nvJitLink takes. If that fails
    /// too, the driver's `refusal` stands.
    fn link_newer_code(
        &self,
        inputs: &[Binary],
        to: Destination,
        options: &BuildOptions,
        refusal: Error,
    ) -> Result<(Vec<u8>, BuildReport)> {
        let flags = jit_link::flags(to.arch, &options.compiler, false);
        let compiler = to.toolkit().ok();
        let compiler = compiler.and_then(|chosen| toolkit::nvrtc_release(&chosen.library));
        match super::nvjitlink(to) {
            Ok(library) => jit_link::link(&library, inputs, &flags).map_err(|_| refusal),
            Err(_) if compiler > to.driver => {
                let advice = to.target().advice(toolkit::NVJITLINK_WHEEL);
                let message = format!(
                    "NVRTC is newer than the driver, whose linker may refuse its code. nvJitLink takes it; {advice}"
                );
                let mut report = refusal.report().cloned().unwrap_or_default();
                report
                    .diagnostics
                    .push(Diagnostic::new(Severity::Error, message));
                let what_failed = format!("{} did not link", super::joined_names(inputs));
                Err(report
                    .into_error(&what_failed, &refusal)
                    .in_call(refusal.call().unwrap_or("cuLinkComplete"), refusal.code()))
            }
            Err(_) => Err(refusal),
        }
    }

    fn link(&self, inputs: &[Binary], jit: &JitOptions) -> Result<(Vec<u8>, BuildReport)> {
        let _entered = self.driver.enter()?;
        // Only the verbose log gives the linked kernels' registers.
        let jit = if jit.is_empty() {
            JitOptions::new().verbose(true)
        } else {
            jit.clone()
        };
        let (cubin, outputs) = jit.run(COMPILER_LOG_BYTES, |options, values| {
            let mut state = ptr::null_mut();
            // SAFETY: the two lists match, and they and their buffers outlive the link.
            unsafe {
                let count = options.len() as u32;
                cu!(
                    self.context,
                    cuLinkCreate_v2(count, options.as_mut_ptr(), values.as_mut_ptr(), &mut state)
                )?;
                let cubin = self.complete_link(state, inputs, &jit);
                let _ = cu!(self.context, cuLinkDestroy(state));
                cubin
            }
        })?;
        let report = report_of(outputs);
        match cubin {
            Ok(cubin) => Ok((cubin, report)),
            Err(cause) => Err(self.explain(
                cause,
                report,
                &format!("{} did not link", super::joined_names(inputs)),
                &jit,
            )),
        }
    }

    /// # Safety
    /// `state` is a live link.
    unsafe fn complete_link(
        &self,
        state: CUlinkState,
        inputs: &[Binary],
        jit: &JitOptions,
    ) -> Result<Vec<u8>> {
        let mut images: Vec<_> = inputs
            .iter()
            .map(|input| jit.image_of(input).into_owned())
            .collect();
        for (input, image) in inputs.iter().zip(&mut images) {
            let kind = match input.format() {
                Format::Ptx => Input::CU_JIT_INPUT_PTX,
                Format::Fatbin => Input::CU_JIT_INPUT_FATBINARY,
                _ => Input::CU_JIT_INPUT_CUBIN,
            };
            let (name, data, size) = (
                c_string(input.name())?,
                image.as_mut_ptr().cast(),
                image.len(),
            );
            // SAFETY: the image has that size, and outlives the link.
            unsafe {
                cu!(
                    self.context,
                    cuLinkAddData_v2(
                        state,
                        kind,
                        data,
                        size,
                        name.as_ptr(),
                        0,
                        ptr::null_mut(),
                        ptr::null_mut()
                    )
                )?;
            }
        }
        let (mut cubin, mut size) = (ptr::null_mut::<c_void>(), 0);
        // SAFETY: on success the cubin has that size, and lives until the link is destroyed.
        unsafe {
            cu!(self.context, cuLinkComplete(state, &mut cubin, &mut size))?;
            Ok(std::slice::from_raw_parts(cubin.cast::<u8>(), size).to_vec())
        }
    }

    pub(super) fn load(&self, mut binary: Binary, jit: &JitOptions) -> Result<Loaded> {
        jit.check_inputs(std::slice::from_ref(&binary), false)?;
        let _entered = self.driver.enter()?;
        let log_bytes = if binary.format() == Format::Cubin {
            LOADER_LOG_BYTES
        } else {
            COMPILER_LOG_BYTES
        };
        let (program, outputs) = jit.run(log_bytes, |options, values| {
            let (mut module, count) = (ptr::null_mut(), options.len() as u32);
            let image = jit.image_of(&binary);
            // SAFETY: a binary's image is whole, and the two lists match.
            unsafe {
                cu!(
                    self.context,
                    cuModuleLoadDataEx(
                        &mut module,
                        image.as_ptr().cast(),
                        count,
                        options.as_mut_ptr(),
                        values.as_mut_ptr()
                    )
                )?;
            }
            Ok(NewModule {
                context: self.context,
                handle: Handle::new(module),
            })
        })?;
        let mut report = binary.0.report();
        report.append(report_of(outputs));
        let program = match program {
            Ok(program) => program,
            Err(cause) => {
                return Err(self.explain(
                    cause,
                    report,
                    &format!("{} did not load", binary.name()),
                    jit,
                ));
            }
        };
        if !binary.0.is_described {
            let symbols = self.symbols(program.handle.get())?;
            binary = super::describe((*binary.0).clone(), &symbols).into();
        }
        Ok(Loaded {
            handle: std::mem::ManuallyDrop::new(program).handle,
            variables: match jit.has_symbols() {
                true => Variables::Mutable,
                false => binary.0.shared_state(),
            },
            keep: Box::new(jit.clone()),
            waits_first: false,
            checks: None,
            binary,
            report,
        })
    }

    fn explain(
        &self,
        cause: Error,
        mut report: BuildReport,
        what_failed: &str,
        jit: &JitOptions,
    ) -> Error {
        if cause.is_fatal() || cause.kind() == ErrorKind::OutOfMemory {
            return cause;
        }
        let (major, minor) = toolkit::release(self.context.version);
        let hint = match cause.code().map(|code| CUresult(code as _)) {
            _ if jit.get(Jit::CU_JIT_NEW_SM3X_OPT).is_some_and(|on| on != 0) => Some(
                "CU_JIT_NEW_SM3X_OPT is obsolete, and drivers refuse it for current GPUs"
                    .to_owned(),
            ),
            Some(
                CUresult::CUDA_ERROR_UNSUPPORTED_PTX_VERSION
                | CUresult::CUDA_ERROR_INVALID_IMAGE
                | CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
            ) => Some(self.mismatch().unwrap_or_else(|| format!(
                "the driver supports CUDA {major}.{minor}; if the compiler is newer, update the driver or name an older NVRTC in KILN_CUDA_PATH"
            ))),
            Some(CUresult::CUDA_ERROR_INVALID_VALUE) if !jit.is_empty() => Some(format!(
                "the driver, for CUDA {major}.{minor}, does not take one of {}",
                jit.describe()
            )),
            _ => None,
        };
        let hint = hint.map(|hint| Diagnostic::new(Severity::Error, format!("{cause}: {hint}")));
        report.diagnostics.extend(hint);
        report
            .into_error(what_failed, &cause)
            .in_call(cause.call().unwrap_or("cuModuleLoadDataEx"), cause.code())
    }

    /// Why the best NVRTC that is installed cannot serve this device.
    fn mismatch(&self) -> Option<String> {
        let to = self.destination(&BuildOptions::new()).ok()?;
        to.target()
            .mismatch(&to.toolkit().ok()?.library, toolkit::NVRTC_WHEEL)
    }

    /// Asks the driver what a fatbin holds. This needs CUDA 12.4.
    fn symbols(&self, module: CUmodule) -> Result<Symbols> {
        let (context, mut count) = (self.context, 0);
        let mut kernels = Vec::new();
        // SAFETY: the module is live, the list has `count` places, and a name lives with its module.
        unsafe {
            cu!(context, cuModuleGetFunctionCount(&mut count, module))?;
            let mut functions = vec![ptr::null_mut(); count as usize];
            if count > 0 {
                cu!(
                    context,
                    cuModuleEnumerateFunctions(functions.as_mut_ptr(), count, module)
                )?;
            }
            for function in functions {
                let (mut name, mut params, mut offset, mut size) = (ptr::null(), Vec::new(), 0, 0);
                cu!(context, cuFuncLoad(function))?;
                cu!(context, cuFuncGetName(&mut name, function))?;
                // The driver does not tell the count: it fails past the last.
                while context.api.cuFuncGetParamInfo(
                    function,
                    params.len(),
                    &mut offset,
                    &mut size,
                )? == CUresult::CUDA_SUCCESS
                {
                    params.push(symbols::placed_param(offset, size));
                }
                let symbol = CStr::from_ptr(name).to_string_lossy().into_owned();
                kernels.push(KernelSymbol {
                    symbol,
                    params,
                    max_block_threads: None,
                });
            }
        }
        Ok(Symbols {
            kernels,
            ..Symbols::default()
        })
    }

    /// The address and size of a variable.
    pub fn global(&self, module: ModuleHandle, symbol: &CStr) -> Result<(u64, usize)> {
        let _entered = self.driver.enter()?;
        let (mut address, mut bytes) = (0, 0);
        // SAFETY: the module is live, and the outputs outlive the call.
        let found = unsafe {
            cu!(
                self.context,
                cuModuleGetGlobal_v2(&mut address, &mut bytes, module.get(), symbol.as_ptr())
            )
        };
        found.map_err(|error| error.context(format!("cannot find the variable {symbol:?}")))?;
        Ok((address, bytes))
    }
}

fn report_of(outputs: JitReport) -> BuildReport {
    let log = format!("{}\n{}", outputs.error_log, outputs.info_log)
        .trim()
        .to_owned();
    BuildReport {
        diagnostics: log::parse(&log),
        log,
        jit: Some(outputs),
        ..BuildReport::default()
    }
}
