//! What the profiler asks of every backend. It covers the whole process, and not one device.

use std::ffi::c_void;
use std::ptr::{self, NonNull};

use kiln_record::GpuApi;

use super::{cuda, opencl};
use crate::Backend;

/// Adds every driver that is present to the open recording. Returns whether CUDA work is timed by
/// events, as `use_events` demands.
pub fn attach(use_events: bool) -> bool {
    opencl::profile::attach();
    cuda::profile::attach(use_events)
}

/// Waits for all work that may have been recorded.
pub fn synchronize() {
    opencl::profile::synchronize();
    cuda::profile::synchronize();
}

/// Resumes or pauses the profilers that are attached to this process from outside.
pub fn tell_tools(on: bool) {
    if let Some(tool) = kiln_sys::nvtx::api() {
        tool.nvtxMarkA(if on {
            c"kiln profile start"
        } else {
            c"kiln profile stop"
        });
    }
    cuda::profile::tell_tools(on);
}

pub(super) fn or_null(address: Option<NonNull<c_void>>) -> *mut c_void {
    address.map_or(ptr::null_mut(), NonNull::as_ptr)
}

impl From<GpuApi> for Backend {
    fn from(api: GpuApi) -> Self {
        match api {
            GpuApi::Cuda => Self::Cuda,
            GpuApi::OpenCl => Self::OpenCl,
        }
    }
}
