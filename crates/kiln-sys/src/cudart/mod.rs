//! The CUDA runtime API, of versions 11, 12 and 13.
//!
//! The runtime changes structs and signatures under unchanged names. This module has what is the
//! same in every version that has it, and its [`api`] loads any version, preferring one that is
//! already in the process. [`v11`], [`v12`] and [`v13`] each add the rest of one version, and load
//! only that version. All three can be loaded at once.
//!
//! ```no_run
//! use kiln_sys::cudart::{self, cudaError, v12};
//!
//! # fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let runtime = cudart::api()?;
//! let mut memory = std::ptr::null_mut();
//! // SAFETY: `memory` outlives the call.
//! assert_eq!(unsafe { runtime.cudaMalloc(&mut memory, 1024)? }, cudaError::cudaSuccess);
//!
//! if runtime.major_version() == 12 {
//!     let mut properties = v12::cudaDeviceProp::default();
//!     // SAFETY: `properties` outlives the call.
//!     unsafe { v12::api()?.cudaGetDeviceProperties(&mut properties, 0)? };
//! }
//! # Ok(()) }
//! ```
//!
//! The bindings come from 11.8, 12.9 and 13.5, and [`Missing::since`](crate::Missing::since) is the
//! first of those that has the function. A name means what it means in C: where a macro sends it
//! to a `_v2` symbol, so does the method. Streams, events and graphs are the driver's own types.
//! The null stream is the legacy default stream.

#![allow(non_camel_case_types, non_upper_case_globals)]

mod versions;

use std::ffi::c_void;
use std::ptr;

use crate::cuda::{CUfunc_cache, CUoutput_mode, CUstreamCaptureMode_enum};
use crate::library::{Function, Library, Origin, Remedy, Spec};

pub use versions::{v11, v12, v13};

library_module!("../generated/cudart.rs");

static SPEC: Spec = Spec {
    title: "the CUDA runtime",
    product: "CUDA",
    remedy: Remedy::Text(
        "install it with `pip install nvidia-cuda-runtime`, or set KILN_CUDA_PATH",
    ),
    origin: Origin::Runtime,
    linux: &["libcudart.so.13", "libcudart.so.12", "libcudart.so.11.0"],
    windows: &["cudart64_13.dll", "cudart64_12.dll", "cudart64_110.dll"],
    macos: &["libcudart.dylib"],
    removed: &[(
        "cudaProfilerInitialize",
        "CUDA 12 removed it, but `kiln profile` and `kiln::profile::Profiler` write the same logs",
    )],
    prepare: |library| major_version(library).map(drop),
    resolve,
};

fn major_version(library: &Library) -> Result<u32, String> {
    type GetVersion = unsafe extern "system" fn(*mut i32) -> cudaError;

    // Before 12, asking for the version starts the driver, and fails without one.
    if !library.symbol("cudaProfilerInitialize").is_null() {
        let is_11 = !library.symbol("cudaCtxResetPersistingL2Cache").is_null();
        return is_11.then_some(11).ok_or("is older than CUDA 11".into());
    }
    let mut version = 0;
    // SAFETY: this symbol has always had this signature, and `version` outlives the call.
    unsafe {
        let get: Option<GetVersion> = std::mem::transmute(library.symbol("cudaRuntimeGetVersion"));
        get.ok_or("is not a CUDA runtime")?(&mut version);
    }
    match version / 1000 {
        major @ (12 | 13) => Ok(major as u32),
        major => Err(format!(
            "is of CUDA {major}, which these bindings do not know"
        )),
    }
}

fn resolve(library: &Library, function: &Function) -> *mut c_void {
    let renamed = generated::RENAMED
        .iter()
        .find(|&&(major, name, _)| name == function.name && major_version(library) == Ok(major));
    library.symbol(renamed.map_or(function.name, |(.., symbol)| symbol))
}

impl Api {
    /// 11, 12 or 13: which of [`v11`], [`v12`] and [`v13`] has the rest of this library.
    pub fn major_version(&self) -> u32 {
        major_version(self.library()).unwrap_or_default()
    }
}

/// The stream that synchronises with all blocking streams.
pub const cudaStreamLegacy: cudaStream_t = ptr::without_provenance_mut(1);
/// The calling thread's own default stream.
pub const cudaStreamPerThread: cudaStream_t = ptr::without_provenance_mut(2);
/// The host, where a device is expected.
pub const cudaCpuDeviceId: i32 = -1;
/// No device.
pub const cudaInvalidDeviceId: i32 = -2;

impl From<CUstreamCaptureMode_enum> for cudaStreamCaptureMode {
    fn from(mode: CUstreamCaptureMode_enum) -> Self {
        Self(mode as u32)
    }
}

/// How a kernel would like on-chip memory split between the L1 cache and shared memory.
///
/// Functions that write a preference write the open [`CUfunc_cache`], which has the same values.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum cudaFuncCache {
    /// The driver chooses.
    cudaFuncCachePreferNone = 0,
    /// More shared memory.
    cudaFuncCachePreferShared = 1,
    /// More L1 cache.
    cudaFuncCachePreferL1 = 2,
    /// As much of one as of the other.
    cudaFuncCachePreferEqual = 3,
}

impl From<cudaFuncCache> for CUfunc_cache {
    fn from(preference: cudaFuncCache) -> Self {
        Self(preference as u32)
    }
}

/// The format of a profiler log.
#[repr(u32)]
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, PartialOrd, Ord)]
pub enum cudaOutputMode {
    /// Rows of `key=[ value ]`.
    cudaKeyValuePair = 0,
    /// Comma-separated values.
    cudaCSV = 1,
}

impl From<cudaOutputMode> for CUoutput_mode {
    fn from(mode: cudaOutputMode) -> Self {
        Self(mode as u32)
    }
}
