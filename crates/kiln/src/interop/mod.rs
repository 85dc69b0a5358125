//! Sharing contexts, streams and memory with other libraries.
//!
//! | To | Call |
//! | --- | --- |
//! | Lend kiln's stream and buffers | [`Stream::lend`](crate::Stream::lend) |
//! | Work in a foreign context | [`Device::adopt`](crate::Device::adopt) |
//! | Work on a foreign stream | [`Device::adopt_stream`](crate::Device::adopt_stream) |
//! | Use foreign memory | [`Stream::adopt_buffer`](crate::Stream::adopt_buffer) |
//!
//! Each `adopt` takes an *owner*: any value that keeps the foreign thing alive, which kiln drops
//! when it is done. To only borrow the thing, pass `()`.
//!
//! The features `cudarc`, `dlpack` and `ndarray` add methods to [`Stream`](crate::Stream).

mod adopt;
#[cfg(feature = "cublas")]
mod blas;
#[cfg(feature = "cudarc")]
pub mod cudarc;
#[cfg(feature = "dlpack")]
pub mod dlpack;
#[cfg(feature = "ndarray")]
mod ndarray;

pub(crate) use adopt::{Adopted, Keeper};
use kiln_sys::cuda::{CUcontext, CUdeviceptr, CUstream};
use kiln_sys::opencl::{cl_command_queue, cl_context, cl_device_id, cl_mem};

pub use crate::error::ForeignError;
pub use crate::stream::loan::Loan;

use crate::error::bail;
use crate::resource::Span;
use crate::{Backend, Result};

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

impl RawMemory {
    pub(crate) fn of(span: Span<'_>) -> Self {
        let handle = span.resource.handle;
        match span.resource.device.backend() {
            Backend::Cuda => Self::Cuda(handle.address() + span.offset as u64),
            Backend::OpenCl => Self::OpenCl(handle.get(), span.offset),
        }
    }
}
