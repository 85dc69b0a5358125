//! OpenCL 3.0, with the entry points that it deprecates.
//!
//! The library is the ICD loader, which passes each call on to a vendor's driver. That the loader
//! has a function does not mean that a driver does: check the platform's version first.

use std::ffi::{CStr, c_char};
use std::mem::transmute;

use crate::library::{Library, Origin, Remedy, Spec};

library_module!("generated/opencl.rs");

static SPEC: Spec = Spec {
    title: "the OpenCL library",
    product: "OpenCL",
    remedy: Remedy::Text(
        "install your GPU's OpenCL driver, or one for the CPU \
             (`apt install pocl-opencl-icd` on Debian and Ubuntu)",
    ),
    origin: Origin::System,
    linux: &["libOpenCL.so.1", "libOpenCL.so"],
    windows: &["OpenCL.dll"],
    macos: &["/System/Library/Frameworks/OpenCL.framework/OpenCL"],
    removed: &[],
    prepare,
    resolve: Library::exported,
};

/// The CUDA toolkit's loader splits `OCL_ICD_FILENAMES` in place when it starts, which leaves child
/// processes only the first driver. So it is started here, and the separators are put back.
fn prepare(library: &Library) -> Result<(), String> {
    unsafe extern "C" {
        fn getenv(name: *const c_char) -> *mut c_char;
    }
    type ListPlatforms = unsafe extern "system" fn(u32, *mut cl_platform_id, *mut u32) -> cl_int;

    // SAFETY: the signature is OpenCL's. The variable's own bytes are written back, and only where
    // the loader has just written to them.
    unsafe {
        let list_platforms: Option<ListPlatforms> = transmute(library.symbol("clGetPlatformIDs"));
        let list_platforms = list_platforms.ok_or("is not an OpenCL library")?;
        let drivers = getenv(c"OCL_ICD_FILENAMES".as_ptr());
        if cfg!(unix) && !drivers.is_null() {
            let whole = CStr::from_ptr(drivers).to_owned();
            list_platforms(0, std::ptr::null_mut(), &mut 0);
            if CStr::from_ptr(drivers) != &*whole {
                drivers.copy_from(whole.as_ptr(), whole.count_bytes());
            }
        }
    }
    Ok(())
}

/// What the loader returns when no driver is installed.
pub const CL_PLATFORM_NOT_FOUND_KHR: cl_int = -1001;

/// The C name of an error code, such as `CL_INVALID_VALUE` for −30.
pub fn error_name(code: cl_int) -> Option<&'static str> {
    let extensions = [(CL_PLATFORM_NOT_FOUND_KHR, "CL_PLATFORM_NOT_FOUND_KHR")];
    let mut names = ERROR_NAMES.iter().chain(&extensions);
    names
        .find(|(known, _)| *known == code)
        .map(|(_, name)| *name)
}

/// What `clGetProgramBuildInfo` can be asked, as a closed enum.
#[repr(C)]
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq)]
pub enum ProgramBuildInfo {
    /// Whether the last build succeeded.
    BuildStatus = 4481,
    /// The options that it was given.
    BuildOptions = 4482,
    /// The compiler's messages.
    BuildLog = 4483,
    /// Whether the result is an object, a library or an executable.
    BinaryType = 4484,
}

impl From<ProgramBuildInfo> for cl_program_build_info {
    fn from(info: ProgramBuildInfo) -> Self {
        info as Self
    }
}

impl num_traits::FromPrimitive for ProgramBuildInfo {
    fn from_i64(value: i64) -> Option<Self> {
        let all = [
            Self::BuildStatus,
            Self::BuildOptions,
            Self::BuildLog,
            Self::BinaryType,
        ];
        all.into_iter().find(|&info| info as i64 == value)
    }

    fn from_u64(value: u64) -> Option<Self> {
        Self::from_i64(value.try_into().ok()?)
    }
}
