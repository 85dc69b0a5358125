//! The other crates: cudarc on CUDA, and opencl3 on OpenCL.

use std::sync::Arc;

use anyhow::{Context as _, Error, Result};
use cudarc::driver::sys::{CUgraphInstantiate_flags, CUstreamCaptureMode};
use cudarc::driver::{CudaContext, CudaFunction, CudaGraph, CudaStream, LaunchConfig};
use kiln::Device;
use kiln::bytemuck::Pod;
use opencl3::command_queue::CommandQueue;
use opencl3::memory::{Buffer, CL_MEM_READ_WRITE};

#[derive(Clone, Copy)]
pub enum Cudarc {
    /// Its default stream, as its README shows.
    Defaults,
    /// A stream of its own, which turns on an event for each buffer in each call.
    OwnStream,
    /// A stream of its own, with the events turned off by an `unsafe` call.
    Fastest,
}

impl Cudarc {
    pub const ALL: [Self; 3] = [Self::Defaults, Self::OwnStream, Self::Fastest];

    pub fn name(self) -> &'static str {
        match self {
            Self::Defaults => "cudarc, defaults",
            Self::OwnStream => "cudarc, own stream",
            Self::Fastest => "cudarc, own stream, no tracking",
        }
    }

    pub fn stream(self, device: &Device) -> Result<Arc<CudaStream>> {
        let context = CudaContext::new(device.info().index)?;
        if let Self::Fastest = self {
            // SAFETY: each buffer is used on one stream only.
            unsafe { context.disable_event_tracking() };
        }
        match self {
            Self::Defaults => Ok(context.default_stream()),
            _ => Ok(context.new_stream()?),
        }
    }
}

pub fn function(stream: &CudaStream, cubin: &[u8], name: &str) -> Result<CudaFunction> {
    let module = stream
        .context()
        .load_module(cudarc::nvrtc::Ptx::from_binary(cubin.to_vec()))?;
    Ok(module.load_function(name)?)
}

pub fn capture(stream: &Arc<CudaStream>, work: impl FnOnce() -> Result<()>) -> Result<CudaGraph> {
    stream.begin_capture(CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED)?;
    work()?;
    let flags = CUgraphInstantiate_flags::CUDA_GRAPH_INSTANTIATE_FLAG_AUTO_FREE_ON_LAUNCH;
    stream.end_capture(flags)?.context("nothing was captured")
}

pub fn config(grid: usize, block: usize) -> LaunchConfig {
    LaunchConfig {
        grid_dim: (grid as u32, 1, 1),
        block_dim: (block as u32, 1, 1),
        shared_mem_bytes: 0,
    }
}

pub struct OpenCl {
    pub queue: CommandQueue,
    pub context: opencl3::context::Context,
}

impl OpenCl {
    pub fn new(device: &Device) -> Result<Self> {
        let all = opencl3::device::get_all_devices(opencl3::device::CL_DEVICE_TYPE_ALL)?;
        let id = *all
            .get(device.info().index)
            .context("opencl3 does not see the device")?;
        let context = opencl3::context::Context::from_device(&id.into())?;
        let queue = CommandQueue::create_default(&context, 0)?;
        Ok(Self { queue, context })
    }

    pub fn kernel(&self, source: &str, name: &str) -> Result<opencl3::kernel::Kernel> {
        let program =
            opencl3::program::Program::create_and_build_from_source(&self.context, source, "");
        Ok(opencl3::kernel::Kernel::create(
            &program.map_err(Error::msg)?,
            name,
        )?)
    }

    pub fn upload<T: Pod>(&self, values: &[T]) -> Result<Buffer<T>> {
        // SAFETY: no host pointer is given, and the copy blocks.
        unsafe {
            let mut buffer = Buffer::create(
                &self.context,
                CL_MEM_READ_WRITE,
                values.len(),
                std::ptr::null_mut(),
            )?;
            self.queue
                .enqueue_write_buffer(&mut buffer, 1, 0, values, &[])?;
            Ok(buffer)
        }
    }

    pub fn download<T: Pod>(&self, buffer: &Buffer<T>, len: usize) -> Result<Vec<T>> {
        let mut values = vec![T::zeroed(); len];
        // SAFETY: the copy blocks, and the driver checks its range.
        unsafe {
            self.queue
                .enqueue_read_buffer(buffer, 1, 0, &mut values, &[])?
        };
        Ok(values)
    }
}
