//! The drivers' own handles, as other libraries take them.

use kiln_sys::cuda::{CUcontext, CUdeviceptr, CUstream};
use kiln_sys::opencl::{cl_command_queue, cl_context, cl_device_id, cl_mem};

use crate::Result;
use crate::error::bail;

/// A driver's context.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawDevice {
    /// A CUDA context.
    Cuda(CUcontext),
    /// An OpenCL context, and one of its devices.
    OpenCl(cl_context, cl_device_id),
}

/// A driver's stream.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawStream {
    /// A stream of the driver API, which is also a `cudaStream_t`. Null is the default stream.
    Cuda(CUstream),
    /// An in-order command queue.
    OpenCl(cl_command_queue),
}

/// The start of some device memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum RawMemory {
    /// An address.
    Cuda(CUdeviceptr),
    /// A buffer, and an offset into it in bytes.
    OpenCl(cl_mem, usize),
}

macro_rules! accessors {
    ($($raw:ident: $cuda:ty, $opencl:ty = ($($field:ident),*);)*) => {$(
        impl $raw {
            /// The CUDA handle, or an error if this is OpenCL's.
            pub fn cuda(self) -> Result<$cuda> {
                match self {
                    Self::Cuda(handle) => Ok(handle),
                    Self::OpenCl(..) => bail!(WrongDevice, "CUDA is needed, but this is OpenCL's"),
                }
            }

            /// The OpenCL handle, or an error if this is CUDA's.
            pub fn opencl(self) -> Result<$opencl> {
                match self {
                    Self::OpenCl($($field),*) => Ok(($($field),*)),
                    Self::Cuda(_) => bail!(WrongDevice, "OpenCL is needed, but this is CUDA's"),
                }
            }
        }
    )*};
}

accessors! {
    RawDevice: CUcontext, (cl_context, cl_device_id) = (context, device);
    RawStream: CUstream, cl_command_queue = (queue);
    RawMemory: CUdeviceptr, (cl_mem, usize) = (memory, offset);
}

#[cfg(feature = "dlpack")]
impl RawMemory {
    /// A pointer, and the bytes from there that it cannot take in.
    pub(crate) fn into_parts(self) -> (*mut std::ffi::c_void, usize) {
        match self {
            Self::Cuda(address) => (address as usize as _, 0),
            Self::OpenCl(memory, offset) => (memory.cast(), offset),
        }
    }
}
