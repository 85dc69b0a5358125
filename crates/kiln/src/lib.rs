//! Build, launch and replay GPU kernels on CUDA and OpenCL.
//!
//! One binary runs on any driver that it finds. Every launch is checked against the kernel's true
//! signature, and work that shares a buffer is ordered across streams and threads.
//!
//! ```
//! use kiln::prelude::*;
//!
//! let cuda = "__global__ void twice(float* x) { x[blockIdx.x * blockDim.x + threadIdx.x] *= 2; }";
//! let opencl = "kernel void twice(global float* x) { x[get_global_id(0)] *= 2; }";
//! let source = Source::cuda("twice.cu", cuda).or(Source::opencl("twice.cl", opencl));
//!
//! let device = Device::best()?;
//! let twice = device.build(&source, &BuildOptions::new())?.kernel("twice")?;
//! let stream = device.stream()?;
//! let mut x = stream.upload(&[1.0f32, 2.0, 3.0])?;
//! // SAFETY: there is one thread for each element, and it touches only that.
//! unsafe { stream.launch(&twice, Dims::global(x.len()), (&mut x,))? };
//! assert_eq!(stream.download(&x)?, [2.0, 4.0, 6.0]);
//! # Ok::<(), kiln::Error>(())
//! ```
//!
//! Start at [`Device`], then [`Stream`] and the trait [`Enqueue`], which has the launch.

pub mod build;
pub mod cache;
pub mod device;
pub mod error;
pub mod graph;
pub mod interop;
pub mod launch;
pub mod memory;
pub mod profile;
pub mod stream;

mod backend;
mod checked;
mod format;
mod kernel;
mod open;
mod ranges;
mod resource;
mod sync;
mod trace;
mod track;
mod vocabulary;
mod workers;

pub use build::Module;
/// The crate whose [`Pod`](bytemuck::Pod) trait marks what buffers can hold.
pub use bytemuck;
pub use checked::SafeKernel;
pub use device::Device;
pub use error::{Error, ErrorKind, Result};
pub use format::signature;
pub use format::{BuildOptions, Source};
pub use graph::{Graph, Recorder};
pub use kernel::{Kernel, KernelResources};
/// The raw C APIs.
pub use kiln_sys as sys;
pub use kiln_sys::cuda::CUstreamCaptureMode_enum;
pub use kiln_sys::cudart::cudaFuncCache;
pub use launch::{ArgList, Dims, Local, Null, read_only, same_as};
pub use memory::{Buffer, Constant, Pinned, View, ViewMut};
pub use stream::{Enqueue, Event, Stream};
pub use vocabulary::{Backend, DeviceInfo, DeviceKind};

fn is_switched_on(variable: &str) -> bool {
    std::env::var_os(variable).is_some_and(|value| !value.is_empty() && value != "0")
}

/// What most programs need.
pub mod prelude {
    pub use crate::{
        ArgList, Backend, Buffer, BuildOptions, Device, Dims, Enqueue, Event, Graph, Kernel, Local,
        Module, Null, Pinned, Recorder, Source, Stream, View, ViewMut, read_only, same_as,
    };
}
