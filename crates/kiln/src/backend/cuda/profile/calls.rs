//! Replacements for the driver's enqueue functions, which put events around each command.

use std::ffi::{CStr, c_char, c_void};
use std::mem::transmute;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicPtr, Ordering};

use kiln_record::Kind;
use kiln_record::recording::lock;
use kiln_sys::cuda::*;

use super::events::{LOADED, Work, timed};

macro_rules! replace {
    ($api:ident, $name:ident($($param:ident: $ty:ty),*) => |$next:ident| $body:expr) => {{
        static NEXT: AtomicPtr<c_void> = AtomicPtr::new(ptr::null_mut());
        unsafe extern "system" fn replacement($($param: $ty),*) -> CUresult {
            // SAFETY: `NEXT` was set before this was installed. The caller's arguments are passed
            // on, and read only as the driver reads them.
            unsafe {
                let function: unsafe extern "system" fn($($ty),*) -> CUresult =
                    transmute(NEXT.load(Ordering::Acquire));
                let $next = || function($($param),*);
                $body
            }
        }
        // Fails to compile unless the signature is the generated one.
        let _: unsafe fn(&Api, $($ty),*) -> _ = Api::$name;
        if let Some(next) = $api.address(stringify!($name)) {
            NEXT.store(next.as_ptr(), Ordering::Release);
            // SAFETY: the replacement has the function's signature, and calls it.
            unsafe { $api.intercept(stringify!($name), NonNull::new_unchecked(replacement as *mut c_void)) };
        }
    }};
}

/// Takes only commands that have a parameter called `$stream`.
macro_rules! time {
    ($api:ident, $stream:ident: $($name:ident($($param:ident: $ty:ty),*) => $work:expr;)*) => {
        $(replace!($api, $name($($param: $ty),*) => |next| timed($stream, $work, next));)*
    };
}

pub fn install(api: &'static Api) {
    type Args = *mut *mut c_void;
    time! { api, stream:
        cuLaunchKernel(f: CUfunction, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, shared: u32, stream: CUstream, args: Args, extra: Args) =>
            Work::Kernel(f, [gx, gy, gz], [x, y, z], shared);
        cuLaunchCooperativeKernel(f: CUfunction, gx: u32, gy: u32, gz: u32, x: u32, y: u32, z: u32, shared: u32, stream: CUstream, args: Args) =>
            Work::Kernel(f, [gx, gy, gz], [x, y, z], shared);
        cuGraphLaunch(graph: CUgraphExec, stream: CUstream) => Work::Graph;
        cuMemcpyHtoDAsync_v2(to: u64, from: *const c_void, size: usize, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpyHtoD", size);
        cuMemcpyDtoHAsync_v2(to: *mut c_void, from: u64, size: usize, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpyDtoH", size);
        cuMemcpyDtoDAsync_v2(to: u64, from: u64, size: usize, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpyDtoD", size);
        cuMemcpyAsync(to: u64, from: u64, size: usize, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpy", size);
        cuMemcpyPeerAsync(to: u64, to_context: CUcontext, from: u64, from_context: CUcontext, size: usize, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpyPtoP", size);
        cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpy", (*copy).WidthInBytes * (*copy).Height);
        cuMemcpy3DAsync_v2(copy: *const CUDA_MEMCPY3D, stream: CUstream) =>
            Work::Transfer(Kind::Copy, "memcpy", (*copy).WidthInBytes * (*copy).Height * (*copy).Depth);
        cuMemsetD8Async(to: u64, value: u8, count: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", count);
        cuMemsetD16Async(to: u64, value: u16, count: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", count * 2);
        cuMemsetD32Async(to: u64, value: u32, count: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", count * 4);
        cuMemsetD2D8Async(to: u64, pitch: usize, value: u8, width: usize, height: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", width * height);
        cuMemsetD2D16Async(to: u64, pitch: usize, value: u16, width: usize, height: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", width * height * 2);
        cuMemsetD2D32Async(to: u64, pitch: usize, value: u32, width: usize, height: usize, stream: CUstream) =>
            Work::Transfer(Kind::Fill, "memset", width * height * 4);
    }
    replace!(api, cuLaunchKernelEx(launch: *const CUlaunchConfig, f: CUfunction, args: Args, extra: Args) => |next| {
        let c = &*launch;
        let (grid, block) = ([c.gridDimX, c.gridDimY, c.gridDimZ], [c.blockDimX, c.blockDimY, c.blockDimZ]);
        timed(c.hStream, Work::Kernel(f, grid, block, c.sharedMemBytes), next)
    });
    if !api.has("cuFuncGetName") {
        replace!(api, cuModuleGetFunction(f: *mut CUfunction, module: CUmodule, name: *const c_char) => |next| {
            let status = next();
            if status == CUresult::CUDA_SUCCESS {
                let name = CStr::from_ptr(name).to_string_lossy().into();
                lock(&LOADED).get_or_insert_default().insert(*f as usize, name);
            }
            status
        });
    }
}
