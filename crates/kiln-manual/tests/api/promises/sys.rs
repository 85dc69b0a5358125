//! The written part of `kiln-sys`. `cargo xtask generate` guards the generated part.

use std::ffi::{CStr, c_void};
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::ops::Deref;
use std::path::{Path, PathBuf};

use kiln::sys::cuda::{
    CU_DEVICE_CPU, CU_DEVICE_INVALID, CU_LAUNCH_PARAM_BUFFER_POINTER, CU_LAUNCH_PARAM_BUFFER_SIZE,
    CU_LAUNCH_PARAM_END, CU_STREAM_LEGACY, CU_STREAM_PER_THREAD, CUdevice, CUfunc_cache,
    CUjit_option, CUjit_option_enum, CUoutput_mode, CUstream, CUstreamCaptureMode,
    CUstreamCaptureMode_enum,
};
use kiln::sys::cudart::{
    cudaCpuDeviceId, cudaFuncCache, cudaInvalidDeviceId, cudaOutputMode, cudaStream_t,
    cudaStreamCaptureMode, cudaStreamLegacy, cudaStreamPerThread,
};
use kiln::sys::opencl::{
    CL_PLATFORM_NOT_FOUND_KHR, ProgramBuildInfo, cl_int, cl_program_build_info,
};
use kiln::sys::{Error, Missing, NotAnOption, cuda, cudart, cupti, nvjitlink, nvrtc, nvtx, opencl};
use num_traits::FromPrimitive;

functions! {
    cuda::Api::path(this: &cuda::Api) -> &Path;
    cuda::Api::has(this: &cuda::Api, name: &str) -> bool;
    cuda::Api::address(this: &cuda::Api, name: &str) -> Option<std::ptr::NonNull<c_void>>;
    cuda::api() -> Result<&'static cuda::Api, Error>;
    cuda::find() -> Result<PathBuf, Error>;
    cuda::find_all() -> Vec<PathBuf>;
    cudart::v11::Api::path(this: &cudart::v11::Api) -> &Path;
    cudart::v11::Api::has(this: &cudart::v11::Api, name: &str) -> bool;
    cudart::v11::api() -> Result<&'static cudart::v11::Api, Error>;
    cudart::v11::find() -> Result<PathBuf, Error>;
    cudart::v11::find_all() -> Vec<PathBuf>;
    cudart::Api::path(this: &cudart::Api) -> &Path;
    cudart::Api::has(this: &cudart::Api, name: &str) -> bool;
    cudart::Api::major_version(this: &cudart::Api) -> u32;
    cudart::v12::Api::path(this: &cudart::v12::Api) -> &Path;
    cudart::v12::Api::has(this: &cudart::v12::Api, name: &str) -> bool;
    cudart::v12::api() -> Result<&'static cudart::v12::Api, Error>;
    cudart::v12::find() -> Result<PathBuf, Error>;
    cudart::v12::find_all() -> Vec<PathBuf>;
    cudart::v13::Api::path(this: &cudart::v13::Api) -> &Path;
    cudart::v13::Api::has(this: &cudart::v13::Api, name: &str) -> bool;
    cudart::v13::api() -> Result<&'static cudart::v13::Api, Error>;
    cudart::v13::find() -> Result<PathBuf, Error>;
    cudart::v13::find_all() -> Vec<PathBuf>;
    cudart::api() -> Result<&'static cudart::Api, Error>;
    cudart::find() -> Result<PathBuf, Error>;
    cudart::find_all() -> Vec<PathBuf>;
    cupti::Api::path(this: &cupti::Api) -> &Path;
    cupti::Api::has(this: &cupti::Api, name: &str) -> bool;
    cupti::api() -> Result<&'static cupti::Api, Error>;
    cupti::find() -> Result<PathBuf, Error>;
    cupti::find_all() -> Vec<PathBuf>;
    nvjitlink::Api::path(this: &nvjitlink::Api) -> &Path;
    nvjitlink::Api::has(this: &nvjitlink::Api, name: &str) -> bool;
    nvjitlink::api() -> Result<&'static nvjitlink::Api, Error>;
    nvjitlink::find() -> Result<PathBuf, Error>;
    nvjitlink::find_all() -> Vec<PathBuf>;
    nvrtc::Api::path(this: &nvrtc::Api) -> &Path;
    nvrtc::Api::has(this: &nvrtc::Api, name: &str) -> bool;
    nvrtc::api() -> Result<&'static nvrtc::Api, Error>;
    nvrtc::find() -> Result<PathBuf, Error>;
    nvrtc::find_all() -> Vec<PathBuf>;
    nvrtc::include_dirs() -> Vec<PathBuf>;
    nvrtc::include_dirs_of(library: &Path) -> Vec<PathBuf>;
    nvtx::Api::nvtxMarkA(this: &nvtx::Api, message: &CStr);
    nvtx::Api::nvtxRangeStartA(this: &nvtx::Api, message: &CStr) -> u64;
    nvtx::Api::nvtxRangePushA(this: &nvtx::Api, message: &CStr) -> i32;
    nvtx::Api::nvtxRangePop(this: &nvtx::Api) -> i32;
    nvtx::api() -> Option<&'static nvtx::Api>;
    opencl::Api::path(this: &opencl::Api) -> &Path;
    opencl::Api::has(this: &opencl::Api, name: &str) -> bool;
    opencl::api() -> Result<&'static opencl::Api, Error>;
    opencl::find() -> Result<PathBuf, Error>;
    opencl::find_all() -> Vec<PathBuf>;
    opencl::error_name(code: cl_int) -> Option<&'static str>;
    Error::searched(this: &Error) -> &[PathBuf];
    Error::is_not_found(this: &Error) -> bool;
    Missing::function(this: Missing) -> &'static str;
    Missing::since(this: Missing) -> (u32, u32);
}

unsafe_functions! {
    cuda::Api::open(path: impl AsRef<Path>) -> Result<cuda::Api, Error>;
    cudart::v11::Api::open(path: impl AsRef<Path>) -> Result<cudart::v11::Api, Error>;
    cudart::Api::open(path: impl AsRef<Path>) -> Result<cudart::Api, Error>;
    cudart::v12::Api::open(path: impl AsRef<Path>) -> Result<cudart::v12::Api, Error>;
    cudart::v13::Api::open(path: impl AsRef<Path>) -> Result<cudart::v13::Api, Error>;
    cupti::Api::open(path: impl AsRef<Path>) -> Result<cupti::Api, Error>;
    nvjitlink::Api::open(path: impl AsRef<Path>) -> Result<nvjitlink::Api, Error>;
    nvrtc::Api::open(path: impl AsRef<Path>) -> Result<nvrtc::Api, Error>;
    nvtx::Api::nvtxRangeEnd(this: &nvtx::Api, id: u64);
    opencl::Api::open(path: impl AsRef<Path>) -> Result<opencl::Api, Error>;
}

variants! {
    CUjit_option_enum: CU_JIT_MAX_REGISTERS, CU_JIT_THREADS_PER_BLOCK, CU_JIT_WALL_TIME,
        CU_JIT_INFO_LOG_BUFFER, CU_JIT_INFO_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER,
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_OPTIMIZATION_LEVEL, CU_JIT_TARGET_FROM_CUCONTEXT,
        CU_JIT_TARGET, CU_JIT_FALLBACK_STRATEGY, CU_JIT_GENERATE_DEBUG_INFO, CU_JIT_LOG_VERBOSE,
        CU_JIT_GENERATE_LINE_INFO, CU_JIT_CACHE_MODE, CU_JIT_NEW_SM3X_OPT, CU_JIT_FAST_COMPILE,
        CU_JIT_GLOBAL_SYMBOL_NAMES, CU_JIT_GLOBAL_SYMBOL_ADDRESSES, CU_JIT_GLOBAL_SYMBOL_COUNT,
        CU_JIT_NUM_OPTIONS;
    CUstreamCaptureMode_enum: CU_STREAM_CAPTURE_MODE_GLOBAL, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL,
        CU_STREAM_CAPTURE_MODE_RELAXED;
    cudaFuncCache: cudaFuncCachePreferNone, cudaFuncCachePreferShared, cudaFuncCachePreferL1,
        cudaFuncCachePreferEqual;
    cudaOutputMode: cudaKeyValuePair, cudaCSV;
    ProgramBuildInfo: BuildStatus, BuildOptions, BuildLog, BinaryType;
}

traits! {
    cuda::Api: Send + Sync + Debug,
    CUjit_option: TryFrom<CUjit_option_enum>,
    CUjit_option_enum: Send + Sync + Clone + Copy + Debug + Hash + PartialEq + Eq + PartialOrd
        + Ord,
    CUstreamCaptureMode: From<CUstreamCaptureMode_enum>,
    cudaStreamCaptureMode: From<CUstreamCaptureMode_enum>,
    CUstreamCaptureMode_enum: Send + Sync + Clone + Copy + Debug + Hash + PartialEq + Eq
        + PartialOrd + Ord,
    CUfunc_cache: From<cudaFuncCache>,
    cudaFuncCache: Send + Sync + Clone + Copy + Debug + Hash + PartialEq + Eq + PartialOrd + Ord,
    CUoutput_mode: From<cudaOutputMode>,
    cudaOutputMode: Send + Sync + Clone + Copy + Debug + Hash + PartialEq + Eq + PartialOrd + Ord,
    cudart::v11::Api: Send + Sync + Debug + Deref<Target = cudart::Api>,
    cudart::Api: Send + Sync + Debug,
    cudart::v12::Api: Send + Sync + Debug + Deref<Target = cudart::Api>,
    cudart::v13::Api: Send + Sync + Debug + Deref<Target = cudart::Api>,
    cupti::Api: Send + Sync + Debug,
    nvjitlink::Api: Send + Sync + Debug,
    nvrtc::Api: Send + Sync + Debug,
    nvtx::Api: Send + Sync + Debug,
    opencl::Api: Send + Sync + Debug,
    cl_program_build_info: From<ProgramBuildInfo>,
    ProgramBuildInfo: Send + Sync + Clone + Copy + Debug + Hash + PartialEq + Eq + FromPrimitive,
    Error: Send + Sync + Clone + Display + Debug + std::error::Error,
    Missing: Send + Sync + Clone + Copy + PartialEq + Eq + Display + Debug + std::error::Error,
    NotAnOption: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Display + std::error::Error,
}

const _: CUstream = CU_STREAM_LEGACY;
const _: CUstream = CU_STREAM_PER_THREAD;
const _: *mut c_void = CU_LAUNCH_PARAM_END;
const _: *mut c_void = CU_LAUNCH_PARAM_BUFFER_POINTER;
const _: *mut c_void = CU_LAUNCH_PARAM_BUFFER_SIZE;
const _: CUdevice = CU_DEVICE_CPU;
const _: CUdevice = CU_DEVICE_INVALID;
const _: i32 = cudaCpuDeviceId;
const _: i32 = cudaInvalidDeviceId;
const _: cudaStream_t = cudaStreamLegacy;
const _: cudaStream_t = cudaStreamPerThread;
const _: cl_int = CL_PLATFORM_NOT_FOUND_KHR;
