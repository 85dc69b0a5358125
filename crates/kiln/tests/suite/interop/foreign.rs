//! Another library, made of raw driver calls.

use std::cell::RefCell;
use std::fmt::Debug;
use std::ptr::{null, null_mut};

use kiln::Device;
use kiln::interop::{ForeignError, RawDevice, RawMemory, RawStream};
use kiln::sys::opencl;

/// Both drivers return zero for success.
pub fn ok<S: Default + PartialEq + Debug>(status: S) -> Result<(), ForeignError> {
    match status == S::default() {
        true => Ok(()),
        false => Err(format!("the driver gave {status:?}").into()),
    }
}

fn made<T>(make: impl FnOnce() -> Result<T, ForeignError>) -> kiln::Result<T> {
    make().map_err(kiln::Error::other)
}

/// A context that is not kiln's. It owns all that it makes.
pub struct Context {
    raw: RawDevice,
    queues: RefCell<Vec<opencl::cl_command_queue>>,
    buffers: RefCell<Vec<opencl::cl_mem>>,
}

// SAFETY: both drivers' handles work on any thread.
unsafe impl Send for Context {}

impl Context {
    /// On CUDA, it is left current.
    pub fn new(device: &Device) -> kiln::Result<Self> {
        // SAFETY: the device is valid, and there are no properties.
        let raw = made(|| unsafe {
            if let RawDevice::OpenCl(_, id) = device.raw() {
                let (api, mut status) = (opencl::api()?, 0);
                let context = api.clCreateContext(null(), 1, &id, None, null_mut(), &mut status)?;
                return ok(status).map(|()| RawDevice::OpenCl(context, id));
            }
            let (index, mut context) = (device.info().index as i32, null_mut());
            ok(crate::support::cuda_api()?.cuCtxCreate_v2(&mut context, 0, index)?)?;
            Ok(RawDevice::Cuda(context))
        })?;
        Ok(Self {
            raw,
            queues: RefCell::default(),
            buffers: RefCell::default(),
        })
    }

    pub fn raw(&self) -> RawDevice {
        self.raw
    }

    /// `properties` are OpenCL's.
    pub fn stream(&self, properties: u64) -> kiln::Result<RawStream> {
        // SAFETY: the context is alive.
        made(|| unsafe {
            if let RawDevice::OpenCl(context, id) = self.raw {
                let (api, mut status) = (opencl::api()?, 0);
                let queue = api.clCreateCommandQueue(context, id, properties, &mut status)?;
                ok(status)?;
                self.queues.borrow_mut().push(queue);
                return Ok(RawStream::OpenCl(queue));
            }
            let (api, mut stream) = (crate::support::cuda_api()?, null_mut());
            ok(api.cuCtxSetCurrent(self.raw.cuda()?)?)?;
            ok(api.cuStreamCreate(&mut stream, 0)?).map(|()| RawStream::Cuda(stream))
        })
    }

    pub fn memory(&self, bytes: usize) -> kiln::Result<RawMemory> {
        // SAFETY: the context is alive.
        made(|| unsafe {
            if let RawDevice::OpenCl(context, _) = self.raw {
                let (api, mut status) = (opencl::api()?, 0);
                let memory = api.clCreateBuffer(context, 0, bytes, null_mut(), &mut status)?;
                ok(status)?;
                self.buffers.borrow_mut().push(memory);
                return Ok(RawMemory::OpenCl(memory, 0));
            }
            let (api, mut address) = (crate::support::cuda_api()?, 0);
            ok(api.cuCtxSetCurrent(self.raw.cuda()?)?)?;
            ok(api.cuMemAlloc_v2(&mut address, bytes)?).map(|()| RawMemory::Cuda(address))
        })
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        // SAFETY: this owns one reference to each. A failure shows that kiln released one too.
        let released = made(|| unsafe {
            let RawDevice::OpenCl(context, _) = self.raw else {
                return ok(crate::support::cuda_api()?.cuCtxDestroy_v2(self.raw.cuda()?)?);
            };
            let api = opencl::api()?;
            for &buffer in self.buffers.get_mut().iter() {
                ok(api.clReleaseMemObject(buffer)?)?;
            }
            for &queue in self.queues.get_mut().iter() {
                ok(api.clReleaseCommandQueue(queue)?)?;
            }
            ok(api.clReleaseContext(context)?)
        });
        released.unwrap();
    }
}

/// # Safety
/// Both ends have that many bytes.
pub unsafe fn copy(
    stream: RawStream,
    to: RawMemory,
    from: RawMemory,
    bytes: usize,
) -> Result<(), ForeignError> {
    // SAFETY: the caller's promise.
    unsafe {
        let RawStream::OpenCl(queue) = stream else {
            let (to, from, stream) = (to.cuda()?, from.cuda()?, stream.cuda()?);
            return ok(crate::support::cuda_api()?.cuMemcpyDtoDAsync_v2(to, from, bytes, stream)?);
        };
        let ((to, start), (from, at), api) = (to.opencl()?, from.opencl()?, opencl::api()?);
        ok(api.clEnqueueCopyBuffer(queue, from, to, at, start, bytes, 0, null(), null_mut())?)
    }
}
