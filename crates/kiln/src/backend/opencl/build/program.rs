//! OpenCL's program objects: making, building and asking them.

use std::ffi::{CStr, c_void};
use std::ptr;

use bytemuck::Pod;
use kiln_source::render::{COPY, Copies};
use kiln_sys::opencl::{self as sys, ProgramBuildInfo, cl_kernel, cl_program};

use super::params::Reported;
use crate::backend::opencl::Context;
use crate::cache::files::Scratch;
use crate::format::{BinaryType, BuildInfo, BuildReport, BuildStatus, c_string, log};
use crate::{Error, ErrorKind, Result};

/// A `cl_program`, which is released with this.
pub(super) struct ClProgram<'a> {
    context: &'a Context,
    pub handle: cl_program,
}

/// A program after a compile or link.
pub(super) struct Outcome<'a> {
    pub program: Result<ClProgram<'a>>,
    pub report: BuildReport,
}

struct ClKernel<'a> {
    context: &'a Context,
    handle: cl_kernel,
}

/// Makes one of the `clGet…Info` calls, which take a size, a buffer and a place for the size.
fn bytes_of(query: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<Vec<u8>> {
    let mut size = 0;
    query(0, ptr::null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    if size > 0 {
        query(size, bytes.as_mut_ptr().cast(), ptr::null_mut())?;
    }
    Ok(bytes)
}

fn device_text(context: &Context, query: sys::cl_device_info) -> String {
    // SAFETY: `bytes_of` passes a buffer of the size that it gives.
    let text = bytes_of(|size, value, needed| unsafe {
        cl!(
            context,
            clGetDeviceInfo(context.device, query, size, value, needed)
        )
    });
    log::readable(&text.unwrap_or_default())
}

/// Some drivers answer with fewer bytes than the type has.
fn value_of<T: Pod>(mut bytes: Vec<u8>) -> T {
    bytes.resize(size_of::<T>(), 0);
    bytemuck::pod_read_unaligned(&bytes)
}

impl<'a> ClProgram<'a> {
    /// Compiles each unit, and links them if there are several.
    pub fn from_units(context: &'a Context, units: &[Copies], flags: &str) -> Result<Outcome<'a>> {
        if let [unit] = units {
            return Self::compile(context, unit, flags, true);
        }
        let (mut objects, mut report) = (Vec::new(), BuildReport::default());
        for unit in units {
            let outcome = Self::compile(context, unit, flags, false)?;
            report.append(outcome.report);
            match outcome.program {
                Ok(object) => objects.push(object),
                program => return Ok(Outcome { program, report }),
            }
        }
        let linked = Self::link(context, &objects, flags);
        report.append(linked.report);
        Ok(Outcome {
            program: linked.program,
            report,
        })
    }

    /// Writes the copies of the headers to a temporary folder, and compiles. The source includes them
    /// by their whole path, since drivers disagree on how `-I` is quoted.
    pub fn compile(
        context: &'a Context,
        unit: &Copies,
        flags: &str,
        and_link: bool,
    ) -> Result<Outcome<'a>> {
        let write = || {
            let folder = Scratch::new()?;
            unit.headers
                .iter()
                .try_for_each(|(name, text)| std::fs::write(folder.0.join(name), text))?;
            Ok(folder)
        };
        let unwritable = |error: std::io::Error| {
            let folder = std::env::temp_dir();
            Error::new(
                ErrorKind::Io,
                format!(
                    "cannot copy headers to {}: {error}; set TMPDIR",
                    folder.display()
                ),
            )
        };
        let folder = (!unit.headers.is_empty())
            .then(write)
            .transpose()
            .map_err(unwritable)?;
        let main = c_string(&match &folder {
            Some(folder) => unit.main.replace(
                &format!("\"{COPY}"),
                &format!("\"{}/{COPY}", folder.0.display()),
            ),
            None => unit.main.clone(),
        })?;
        // SAFETY: there is one string, which ends in a NUL.
        let handle = unsafe {
            cl_new!(
                context,
                clCreateProgramWithSource(context.context, 1, &mut main.as_ptr(), ptr::null())
            )?
        };
        let program = Self { context, handle };
        let mut outcome = if and_link {
            program.build(flags)?
        } else {
            program.compile_only(flags)?
        };
        let is_oclgrind = device_text(context, sys::CL_DEVICE_NAME).starts_with("Oclgrind");
        for found in &mut outcome.report.diagnostics {
            log::relocate(
                found,
                unit,
                if is_oclgrind { "input.cl" } else { "<kernel>" },
            );
        }
        Ok(outcome)
    }

    fn compile_only(self, flags: &str) -> Result<Outcome<'a>> {
        let (context, handle, flags) = (self.context, self.handle, c_string(flags)?);
        // SAFETY: there is one device, and no header or callback.
        let compiled = unsafe {
            cl!(
                context,
                clCompileProgram(
                    handle,
                    1,
                    &context.device,
                    flags.as_ptr(),
                    0,
                    ptr::null(),
                    ptr::null_mut(),
                    None,
                    ptr::null_mut()
                )
            )
        };
        Ok(self.outcome(compiled))
    }

    pub fn link(context: &'a Context, objects: &[Self], flags: &str) -> Outcome<'a> {
        let handles: Vec<_> = objects.iter().map(|object| object.handle).collect();
        let link = |flags: &CStr| {
            let (count, mut status) = (handles.len() as u32, 0);
            // SAFETY: the counts are those of the lists. A failed link may still give a program.
            let made = unsafe {
                context.api.clLinkProgram(
                    context.context,
                    1,
                    &context.device,
                    flags.as_ptr(),
                    count,
                    handles.as_ptr(),
                    None,
                    ptr::null_mut(),
                    &mut status,
                )
            };
            (made, status)
        };
        // PoCL forgets the parameters without this flag, which is not one of the standard's for a link.
        let (made, status) = match link(if flags.contains(super::ARGUMENT_INFO) {
            c"-cl-kernel-arg-info"
        } else {
            c""
        }) {
            (_, sys::CL_INVALID_LINKER_OPTIONS) => link(c""),
            linked => linked,
        };
        let name = sys::error_name(status).unwrap_or("an unknown error");
        let failure = Error::new(
            ErrorKind::Build,
            format!("clLinkProgram failed with {name}; is every function defined once?"),
        );
        let failure = failure.in_call("clLinkProgram", Some(status.into()));
        match made {
            Ok(handle) if !handle.is_null() => {
                Self { context, handle }.outcome(if status == 0 { Ok(()) } else { Err(failure) })
            }
            made => Outcome {
                program: Err(made.err().map_or(failure, Error::from)),
                report: BuildReport::default(),
            },
        }
    }

    /// # Safety
    /// `image` is a whole binary that a driver wrote.
    pub unsafe fn from_binary(context: &'a Context, image: &[u8]) -> Result<Self> {
        // SAFETY: there is one device and one binary, for which the caller vouches.
        let handle = unsafe {
            cl_new!(
                context,
                clCreateProgramWithBinary(
                    context.context,
                    1,
                    &context.device,
                    &image.len(),
                    &mut image.as_ptr(),
                    ptr::null_mut()
                )
            )?
        };
        Ok(Self { context, handle })
    }

    /// The intermediate languages that the device takes. There are none before OpenCL 2.1.
    pub fn languages(context: &Context) -> String {
        device_text(context, sys::CL_DEVICE_IL_VERSION)
    }

    /// # Safety
    /// SPIR-V is one of the device's [`languages`](Self::languages).
    pub unsafe fn from_spirv(context: &'a Context, image: &[u8]) -> Result<Self> {
        // SAFETY: the driver has the function, and the image has that length.
        let handle = unsafe {
            cl_new!(
                context,
                clCreateProgramWithIL(context.context, image.as_ptr().cast(), image.len())
            )?
        };
        Ok(Self { context, handle })
    }

    pub fn build(self, flags: &str) -> Result<Outcome<'a>> {
        let (context, flags) = (self.context, c_string(flags)?);
        // SAFETY: there is one device, and no callback.
        let built = unsafe {
            cl!(
                context,
                clBuildProgram(
                    self.handle,
                    1,
                    &context.device,
                    flags.as_ptr(),
                    None,
                    ptr::null_mut()
                )
            )
        };
        Ok(self.outcome(built))
    }

    fn outcome(self, result: Result<()>) -> Outcome<'a> {
        use ProgramBuildInfo as Query;
        let mut report = BuildReport::default();
        for query in [
            Query::BuildStatus,
            Query::BuildOptions,
            Query::BuildLog,
            Query::BinaryType,
        ] {
            let Ok(bytes) = self.build_info(query.into()) else {
                continue;
            };
            let answer = match query {
                Query::BuildStatus => BuildInfo::Status(match value_of(bytes) {
                    sys::CL_BUILD_SUCCESS => BuildStatus::Success,
                    sys::CL_BUILD_NONE => BuildStatus::None,
                    sys::CL_BUILD_IN_PROGRESS => BuildStatus::InProgress,
                    _ => BuildStatus::Error,
                }),
                Query::BuildOptions => BuildInfo::Options(log::readable(&bytes)),
                Query::BuildLog => {
                    report.log = log::readable(&bytes);
                    BuildInfo::Log(report.log.clone())
                }
                Query::BinaryType => BuildInfo::BinaryType(match value_of(bytes) {
                    sys::CL_PROGRAM_BINARY_TYPE_NONE => BinaryType::None,
                    sys::CL_PROGRAM_BINARY_TYPE_COMPILED_OBJECT => BinaryType::CompiledObject,
                    sys::CL_PROGRAM_BINARY_TYPE_LIBRARY => BinaryType::Library,
                    sys::CL_PROGRAM_BINARY_TYPE_EXECUTABLE => BinaryType::Executable,
                    other => BinaryType::Other(other),
                }),
            };
            report.opencl.push((query, answer));
        }
        report.diagnostics = log::parse(&report.log);
        Outcome {
            program: result.map(|()| self),
            report,
        }
    }

    fn build_info(&self, query: sys::cl_program_build_info) -> Result<Vec<u8>> {
        let context = self.context;
        // SAFETY: `bytes_of` passes a buffer of the size that it gives.
        bytes_of(|size, value, needed| unsafe {
            cl!(
                context,
                clGetProgramBuildInfo(self.handle, context.device, query, size, value, needed)
            )
        })
    }

    /// Whether it has variables at program scope, or the driver cannot say.
    pub fn may_have_variables(&self) -> bool {
        let size = self.build_info(sys::CL_PROGRAM_BUILD_GLOBAL_VARIABLE_TOTAL_SIZE);
        !size.is_ok_and(|bytes| value_of::<usize>(bytes) == 0)
    }

    pub fn kernel_names(&self) -> Result<Vec<String>> {
        // SAFETY: the program is live.
        let info = |query| unsafe { program_info(self.context, self.handle, query) };
        // NVIDIA's driver crashes when it is asked for the names of no kernels.
        if value_of::<usize>(info(sys::CL_PROGRAM_NUM_KERNELS)?) == 0 {
            return Ok(Vec::new());
        }
        let names = info(sys::CL_PROGRAM_KERNEL_NAMES)?;
        Ok(log::readable(&names)
            .split(';')
            .filter(|name| !name.is_empty())
            .map(str::to_owned)
            .collect())
    }

    fn kernel(&self, name: &str) -> Result<ClKernel<'a>> {
        let (context, name) = (self.context, c_string(name)?);
        // SAFETY: the program is live, and the name outlives the call.
        let handle = unsafe { cl_new!(context, clCreateKernel(self.handle, name.as_ptr()))? };
        Ok(ClKernel { context, handle })
    }

    /// Each parameter of a kernel, or `None` for one that the driver does not describe.
    pub fn params(&self, kernel: &str) -> Result<Vec<Option<Reported>>> {
        let ClKernel { context, handle } = &self.kernel(kernel)?;
        // SAFETY: `bytes_of` passes a buffer of the size that it gives.
        let count = bytes_of(|size, value, needed| unsafe {
            cl!(
                context,
                clGetKernelInfo(*handle, sys::CL_KERNEL_NUM_ARGS, size, value, needed)
            )
        })?;
        let param = |index| {
            let ask = |query| {
                // SAFETY: as above.
                bytes_of(|size, value, needed| unsafe {
                    cl!(
                        context,
                        clGetKernelArgInfo(*handle, index, query, size, value, needed)
                    )
                })
                .ok()
            };
            Some(Reported {
                name: log::readable(&ask(sys::CL_KERNEL_ARG_NAME).unwrap_or_default()),
                type_name: log::readable(&ask(sys::CL_KERNEL_ARG_TYPE_NAME)?)
                    .trim()
                    .to_owned(),
                address_space: value_of(ask(sys::CL_KERNEL_ARG_ADDRESS_QUALIFIER)?),
                access: value_of(ask(sys::CL_KERNEL_ARG_ACCESS_QUALIFIER)?),
                qualifiers: value_of(ask(sys::CL_KERNEL_ARG_TYPE_QUALIFIER)?),
            })
        };
        Ok((0..value_of::<u32>(count)).map(param).collect())
    }

    pub fn required_block(&self, kernel: &str) -> Result<[usize; 3]> {
        let ClKernel { context, handle } = &self.kernel(kernel)?;
        let query = sys::CL_KERNEL_COMPILE_WORK_GROUP_SIZE;
        // SAFETY: `bytes_of` passes a buffer of the size that it gives.
        bytes_of(|size, value, needed| unsafe {
            cl!(
                context,
                clGetKernelWorkGroupInfo(*handle, context.device, query, size, value, needed)
            )
        })
        .map(value_of)
    }

    /// Gives up the program without releasing it.
    pub fn into_raw(self) -> cl_program {
        std::mem::ManuallyDrop::new(self).handle
    }
}

/// # Safety
/// `program` is live.
unsafe fn program_info(
    context: &Context,
    program: cl_program,
    query: sys::cl_program_info,
) -> Result<Vec<u8>> {
    // SAFETY: `bytes_of` passes a buffer of the size that it gives.
    bytes_of(|size, value, needed| unsafe {
        cl!(
            context,
            clGetProgramInfo(program, query, size, value, needed)
        )
    })
}

/// The driver's binary for the context's device.
///
/// # Safety
/// `program` is live, and built.
pub(super) unsafe fn image(context: &Context, program: cl_program) -> Result<Vec<u8>> {
    // SAFETY: the caller's promise.
    let list = |query| unsafe { program_info(context, program, query) };
    let words = |bytes: Vec<u8>| {
        Vec::from_iter(
            bytes
                .chunks(size_of::<usize>())
                .map(|word| value_of::<usize>(word.to_vec())),
        )
    };
    // A context that was adopted can have other devices too.
    let index = words(list(sys::CL_PROGRAM_DEVICES)?)
        .iter()
        .position(|&device| device == context.device.addr());
    let mut images: Vec<_> = words(list(sys::CL_PROGRAM_BINARY_SIZES)?)
        .into_iter()
        .map(|size| vec![0u8; size])
        .collect();
    let mut places: Vec<_> = images.iter_mut().map(Vec::as_mut_ptr).collect();
    // SAFETY: there is one buffer for each device, of the size that the driver gave.
    unsafe {
        let (size, places) = (size_of_val(&*places), places.as_mut_ptr().cast());
        cl!(
            context,
            clGetProgramInfo(
                program,
                sys::CL_PROGRAM_BINARIES,
                size,
                places,
                ptr::null_mut()
            )
        )?;
    }
    Ok(images
        .into_iter()
        .nth(index.unwrap_or(0))
        .unwrap_or_default())
}

impl Drop for ClProgram<'_> {
    fn drop(&mut self) {
        // SAFETY: the program is ours, and is not used again.
        let _ = unsafe { self.context.api.clReleaseProgram(self.handle) };
    }
}

impl Drop for ClKernel<'_> {
    fn drop(&mut self) {
        // SAFETY: the kernel is ours, and is not used again.
        let _ = unsafe { self.context.api.clReleaseKernel(self.handle) };
    }
}
