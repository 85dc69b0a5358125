//! The CUDA driver API.
//!
//! Methods carry the name of the exported symbol, such as `cuMemAlloc_v2`, because a symbol's
//! signature never changes. Each is resolved through `cuGetProcAddress` at the version that brought
//! that signature: asking at any later version could give a function with other parameters. The
//! null stream is the legacy default stream.

use std::ffi::{CString, c_char, c_void};
use std::mem::transmute;
use std::ptr;

use crate::NotAnOption;
use crate::library::{Function, Library, Origin, Remedy, Spec};

library_module!("generated/cuda.rs");

static SPEC: Spec = Spec {
    title: "the CUDA driver",
    product: "CUDA",
    remedy: Remedy::Text("install NVIDIA's driver, release 520 (CUDA 11.8) or later"),
    origin: Origin::Driver,
    // `libcuda.so` is missing under WSL, and elsewhere is often the toolkit's stub.
    linux: &["libcuda.so.1"],
    windows: &["nvcuda.dll"],
    macos: &["libcuda.dylib"],
    removed: &[],
    prepare,
    resolve,
};

fn prepare(library: &Library) -> Result<(), String> {
    let get_version = library.symbol("cuDriverGetVersion");
    if get_version.is_null() {
        return Err("is not a CUDA driver".into());
    }
    // SAFETY: this symbol has always had this signature, and may be called before `cuInit`.
    let status = unsafe {
        let get_version: unsafe extern "system" fn(*mut i32) -> CUresult = transmute(get_version);
        get_version(&mut 0)
    };
    if status == CUresult::CUDA_ERROR_STUB_LIBRARY {
        return Err("is the toolkit's stub, which is only for linking".into());
    }
    if library.symbol("cuGetProcAddress").is_null() {
        return Err("is too old: it lacks cuGetProcAddress".into());
    }
    Ok(())
}

fn resolve(library: &Library, function: &Function) -> *mut c_void {
    type GetProcAddress =
        unsafe extern "system" fn(*const c_char, *mut *mut c_void, i32, u64) -> CUresult;

    if library.is_built_in() {
        return library.exported(function);
    }
    let base = function.name.split('_').next().unwrap_or_default();
    let base = CString::new(base).unwrap_or_default();
    let flags = CUdriverProcAddress_flags::CU_GET_PROC_ADDRESS_LEGACY_STREAM
        .0
        .into();
    let mut address = ptr::null_mut();
    // SAFETY: `prepare` saw the symbol, which keeps the signature of CUDA 11.3 in every driver.
    let status = unsafe {
        let get: GetProcAddress = transmute(library.symbol("cuGetProcAddress"));
        get(base.as_ptr(), &mut address, function.since as i32, flags)
    };
    // A missing function gives an error, or success and a null pointer, by driver and version.
    if status == CUresult::CUDA_SUCCESS {
        address
    } else {
        ptr::null_mut()
    }
}

impl Api {
    /// A driver that is part of this program, such as an emulator. `symbol` gives the address of
    /// the function with an exported name, or null, and `name` stands in for a path.
    ///
    /// # Safety
    ///
    /// Each address is that of a function with the signature and the behaviour of its name.
    pub unsafe fn built_in(name: &str, symbol: fn(&str) -> *mut c_void) -> Self {
        Self::new(Library::built_in(name, symbol))
    }

    /// The exported name of each function, and the version that brought it, such as 12040.
    pub fn functions() -> impl Iterator<Item = (&'static str, u32)> {
        (FUNCTIONS.iter()).map(|function| (function.name, function.since))
    }
}

/// The stream that synchronises with all blocking streams.
pub const CU_STREAM_LEGACY: CUstream = ptr::without_provenance_mut(1);
/// The calling thread's own default stream.
pub const CU_STREAM_PER_THREAD: CUstream = ptr::without_provenance_mut(2);
/// Ends the `extra` list of a launch.
pub const CU_LAUNCH_PARAM_END: *mut c_void = ptr::null_mut();
/// In the `extra` list of a launch, precedes the address of the packed arguments.
pub const CU_LAUNCH_PARAM_BUFFER_POINTER: *mut c_void = ptr::without_provenance_mut(1);
/// In the `extra` list of a launch, precedes the address of the packed arguments' size.
pub const CU_LAUNCH_PARAM_BUFFER_SIZE: *mut c_void = ptr::without_provenance_mut(2);
/// The host, where a device is expected.
pub const CU_DEVICE_CPU: CUdevice = -1;
/// No device.
pub const CU_DEVICE_INVALID: CUdevice = -2;

/// The first twenty JIT options, as a closed enum. [`CUjit_option`] has today's full list.
///
/// ```
/// use kiln_sys::cuda::{CUjit_option, CUjit_option_enum};
///
/// let option = CUjit_option::try_from(CUjit_option_enum::CU_JIT_WALL_TIME);
/// assert_eq!(option, Ok(CUjit_option::CU_JIT_WALL_TIME));
/// assert!(CUjit_option::try_from(CUjit_option_enum::CU_JIT_NUM_OPTIONS).is_err());
/// ```
#[repr(u32)]
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
#[allow(non_camel_case_types)]
pub enum CUjit_option_enum {
    /// The most registers a thread may use.
    CU_JIT_MAX_REGISTERS = 0,
    /// In, the block size to compile for; out, the one reached. Cannot go with a target.
    CU_JIT_THREADS_PER_BLOCK = 1,
    /// Out, the milliseconds spent, as a float written over the value.
    CU_JIT_WALL_TIME = 2,
    /// A buffer for the information log.
    CU_JIT_INFO_LOG_BUFFER = 3,
    /// In, that buffer's size; out, the bytes written.
    CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES = 4,
    /// A buffer for the error log.
    CU_JIT_ERROR_LOG_BUFFER = 5,
    /// In, that buffer's size; out, the bytes written.
    CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES = 6,
    /// From 0 to 4.
    CU_JIT_OPTIMIZATION_LEVEL = 7,
    /// Compile for the current context's device.
    CU_JIT_TARGET_FROM_CUCONTEXT = 8,
    /// Compile for a [`CUjit_target`].
    CU_JIT_TARGET = 9,
    /// What to use when no cubin matches: a [`CUjit_fallback`].
    CU_JIT_FALLBACK_STRATEGY = 10,
    /// Whether to make debug information.
    CU_JIT_GENERATE_DEBUG_INFO = 11,
    /// Whether to log in detail.
    CU_JIT_LOG_VERBOSE = 12,
    /// Whether to record source lines.
    CU_JIT_GENERATE_LINE_INFO = 13,
    /// How loads use the L1 cache: a [`CUjit_cacheMode`].
    CU_JIT_CACHE_MODE = 14,
    /// Obsolete. Turning it on fails a load for a current GPU.
    CU_JIT_NEW_SM3X_OPT = 15,
    /// For the driver's own use.
    CU_JIT_FAST_COMPILE = 16,
    /// Names of device symbols to bind to host addresses.
    CU_JIT_GLOBAL_SYMBOL_NAMES = 17,
    /// The addresses for those names.
    CU_JIT_GLOBAL_SYMBOL_ADDRESSES = 18,
    /// How many such names there are.
    CU_JIT_GLOBAL_SYMBOL_COUNT = 19,
    /// The number of options above. It is not an option, and does not convert.
    CU_JIT_NUM_OPTIONS = 20,
}

impl TryFrom<CUjit_option_enum> for CUjit_option {
    type Error = NotAnOption;

    fn try_from(option: CUjit_option_enum) -> Result<Self, NotAnOption> {
        match option {
            CUjit_option_enum::CU_JIT_NUM_OPTIONS => Err(NotAnOption),
            option => Ok(Self(option as u32)),
        }
    }
}

/// Which threads a stream capture forbids to make unsafe calls, as a closed enum.
#[repr(i32)]
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
#[allow(non_camel_case_types)]
pub enum CUstreamCaptureMode_enum {
    /// Every thread that is itself in this mode.
    CU_STREAM_CAPTURE_MODE_GLOBAL = 0,
    /// The capturing thread.
    CU_STREAM_CAPTURE_MODE_THREAD_LOCAL = 1,
    /// None.
    CU_STREAM_CAPTURE_MODE_RELAXED = 2,
}

impl From<CUstreamCaptureMode_enum> for CUstreamCaptureMode {
    fn from(mode: CUstreamCaptureMode_enum) -> Self {
        Self(mode as u32)
    }
}
