//! The CUDA driver's functions and structs that a capture needs, as `cuda.h` has them.

#![allow(non_snake_case, clippy::too_many_arguments)]

use std::ffi::{c_char, c_void};
use std::mem::transmute;
use std::sync::OnceLock;

use super::Result;
use crate::cuda::Library;

/// Any handle. Unlike a pointer, it can go to another thread.
pub type Handle = usize;

const NOT_FOUND: u32 = 500;
pub const NOT_READY: u32 = 600;
pub const COOPERATIVE: u32 = 2;
pub const CLUSTER_DIMENSION: u32 = 4;

/// A `CUresult`, and the function that gave it.
#[must_use]
pub struct Status(pub u32, &'static str);

impl Status {
    pub fn is_ok(&self) -> bool {
        self.0 == 0
    }

    pub fn check(self) -> Result {
        match self {
            Self(0, _) => Ok(()),
            Self(code, name) => Err(format!("{name} failed with CUDA's error {code}")),
        }
    }
}

/// Makes a call that gives one value.
pub fn get<T: Default>(call: impl FnOnce(&mut T) -> Status) -> Result<T> {
    let mut value = T::default();
    call(&mut value).check().map(|()| value)
}

macro_rules! functions {
    ($($name:ident($($param:ident: $ty:ty),*);)*) => {$(
        pub unsafe fn $name($($param: $ty),*) -> Status {
            static ADDRESS: OnceLock<usize> = OnceLock::new();
            let find = || Library::driver().map_or(0, |driver| driver.symbol(stringify!($name)) as usize);
            // SAFETY: the signature is the header's, and the caller vouches for the arguments.
            let code = unsafe {
                let function: Option<unsafe extern "system" fn($($ty),*) -> u32> =
                    transmute(*ADDRESS.get_or_init(find));
                function.map_or(NOT_FOUND, |function| function($($param),*))
            };
            Status(code, stringify!($name))
        }
    )*};
}

functions! {
    cuDriverGetVersion(version: &mut i32);
    cuDeviceGetName(name: *mut u8, room: i32, device: i32);
    cuCtxGetDevice(device: &mut i32);
    cuCtxPushCurrent_v2(context: Handle);
    cuCtxPopCurrent_v2(context: &mut Handle);
    cuThreadExchangeStreamCaptureMode(mode: &mut u32);
    cuStreamCreate(stream: &mut Handle, flags: u32);
    cuStreamDestroy_v2(stream: Handle);
    cuStreamGetCtx(stream: Handle, context: &mut Handle);
    cuStreamIsCapturing(stream: Handle, status: &mut u32);
    cuStreamQuery(stream: Handle);
    cuStreamSynchronize(stream: Handle);
    cuMemcpyDtoHAsync_v2(to: *mut u8, from: u64, bytes: usize, stream: Handle);
    cuMemGetAddressRange_v2(start: &mut u64, bytes: &mut u64, address: u64);
    cuPointerGetAttribute(value: &mut u64, attribute: u32, address: u64);
    cuModuleGetGlobal_v2(address: &mut u64, bytes: &mut u64, module: Handle, name: *const c_char);
    cuLibraryGetModule(module: &mut Handle, library: Handle);
    cuKernelGetFunction(function: &mut Handle, kernel: Handle);
    cuFuncGetModule(module: &mut Handle, function: Handle);
    cuFuncGetName(name: &mut usize, function: Handle);
    cuFuncGetParamInfo(function: Handle, index: usize, offset: &mut usize, bytes: &mut usize);
    cuGraphGetNodes(graph: Handle, nodes: *mut Handle, count: &mut usize);
    cuGraphGetEdges_v2(graph: Handle, from: *mut Handle, to: *mut Handle, kinds: *mut u64, count: &mut usize);
    cuGraphNodeGetType(node: Handle, kind: &mut u32);
    cuGraphKernelNodeGetParams_v2(node: Handle, params: &mut KernelNode);
    cuGraphKernelNodeGetAttribute(node: Handle, id: u32, value: &mut AttributeValue);
    cuGraphChildGraphNodeGetGraph(node: Handle, graph: &mut Handle);
    cuGraphAddHostNode(node: &mut Handle, graph: Handle, after: *const Handle, count: usize, params: &HostNode);
    cuGraphAddDependencies(graph: Handle, from: *const Handle, to: *const Handle, count: usize);
    cuGraphDestroyNode(node: Handle);
}

/// The run of sizes that each description of a launch has.
#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
}

/// `CUDA_KERNEL_NODE_PARAMS_v2`. The first version ends before `kernel`.
#[repr(C)]
#[derive(Default)]
pub struct KernelNode {
    pub function: Handle,
    pub geometry: Geometry,
    pub params: usize,
    pub extra: usize,
    pub kernel: Handle,
    pub context: Handle,
}

/// `CUDA_HOST_NODE_PARAMS`.
#[repr(C)]
pub struct HostNode {
    pub function: extern "system" fn(*mut c_void),
    pub data: usize,
}

/// `CUlaunchConfig`.
#[repr(C)]
pub struct Config {
    pub geometry: Geometry,
    pub stream: Handle,
    pub attributes: *const Attribute,
    pub attribute_count: u32,
}

/// `CUlaunchAttribute`.
#[repr(C)]
pub struct Attribute {
    pub id: u32,
    pub value: AttributeValue,
}

/// `CUlaunchAttributeValue`.
#[repr(C, align(8))]
#[derive(Default)]
pub struct AttributeValue(pub [u32; 16]);

/// CUPTI's `cuLaunchKernel_params`. Those of a cooperative launch end before `extra`.
#[repr(C)]
pub struct LaunchParams {
    pub function: Handle,
    pub geometry: Geometry,
    pub stream: Handle,
    pub params: usize,
    pub extra: usize,
}
