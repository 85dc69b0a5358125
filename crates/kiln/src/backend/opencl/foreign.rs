//! Checks and retains the contexts, queues and buffers of other libraries.

use kiln_sys::opencl::*;

use super::{Context, discover};
use crate::error::bail;
use crate::vocabulary::{Handle, MemoryHandle, QueueHandle, RawMemory, RawStream};
use crate::{DeviceInfo, Result};

impl Context {
    /// # Safety
    /// The context is valid, and the device is one of its own.
    pub unsafe fn adopt(raw: cl_context, device: cl_device_id) -> Result<(DeviceInfo, Self)> {
        for info in discover::devices()? {
            let mut context = Self::without_context(&info)?;
            if context.device == device {
                // SAFETY: the caller's promise.
                unsafe { cl!(context, clRetainContext(raw))? };
                context.context = raw;
                return Ok((info, context));
            }
        }
        bail!(
            Unsupported,
            "no OpenCL platform lists that device; kiln does not take sub-devices"
        )
    }

    /// # Safety
    /// The queue is valid.
    pub unsafe fn adopt_queue(&self, queue: RawStream) -> Result<QueueHandle> {
        let queue = queue.opencl()?;
        // SAFETY: the caller's promise, and each value has the size that is passed.
        unsafe {
            let context =
                cl_get!(self, clGetCommandQueueInfo(queue, CL_QUEUE_CONTEXT) -> cl_context)?;
            let device =
                cl_get!(self, clGetCommandQueueInfo(queue, CL_QUEUE_DEVICE) -> cl_device_id)?;
            if (context, device) != (self.context, self.device) {
                bail!(
                    WrongDevice,
                    "it is of another context or device; see `Device::adopt`"
                );
            }
            let properties =
                cl_get!(self, clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES) -> u64)?;
            if properties & CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE != 0 {
                bail!(Unsupported, "it runs out of order; make an in-order queue");
            }
            cl!(self, clRetainCommandQueue(queue))?;
        }
        Ok(Handle::new(queue))
    }

    /// The root buffer, the offset into it, and the bytes from there to the end of `memory`.
    ///
    /// # Safety
    /// The memory object is valid.
    pub unsafe fn find_memory(&self, memory: RawMemory) -> Result<(MemoryHandle, usize, usize)> {
        let (memory, offset) = memory.opencl()?;
        macro_rules! get {
            ($name:expr, $ty:ty) => {
                // SAFETY: the caller's promise, and the value has the size that is passed.
                unsafe { cl_get!(self, clGetMemObjectInfo(memory, $name) -> $ty)? }
            };
        }
        if get!(CL_MEM_CONTEXT, cl_context) != self.context {
            bail!(WrongDevice, "it is of another context; see `Device::adopt`");
        }
        if get!(CL_MEM_TYPE, cl_mem_object_type) != CL_MEM_OBJECT_BUFFER {
            bail!(InvalidInput, "it is not a buffer");
        }
        let room = get!(CL_MEM_SIZE, usize).saturating_sub(offset);
        // A sub-buffer can have none of its own, which views need.
        let parent = get!(CL_MEM_ASSOCIATED_MEMOBJECT, cl_mem);
        let root = if parent.is_null() { memory } else { parent };
        let offset = offset.saturating_add(get!(CL_MEM_OFFSET, usize));
        Ok((Handle::new(root), offset, room))
    }

    pub fn release_adopted_queue(&self, queue: QueueHandle) {
        self.destroy_queue(queue);
    }

    pub fn release_adopted_memory(&self, memory: MemoryHandle) {
        self.free(None, memory);
    }

    pub fn raw_stream(&self, queue: QueueHandle) -> RawStream {
        RawStream::OpenCl(queue.get())
    }

    pub fn raw_memory(&self, memory: MemoryHandle, offset: usize) -> RawMemory {
        RawMemory::OpenCl(memory.get(), offset)
    }

    /// OpenCL's memory has no addresses.
    pub fn is_address(&self, _value: u64) -> bool {
        false
    }

    pub fn retain_adopted_memory(&self, memory: MemoryHandle) -> Result<()> {
        // SAFETY: the memory object is alive.
        unsafe { cl!(self, clRetainMemObject(memory.get())) }
    }
}
