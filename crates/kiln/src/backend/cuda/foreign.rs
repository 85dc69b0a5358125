//! Checks the contexts, streams and memory of other libraries.

use std::ffi::c_void;

use kiln_sys::cuda::{CUcontext, CUdeviceptr, CUpointer_attribute};

use super::{Context, discover, emulator};
use crate::error::bail;
use crate::vocabulary::{Handle, MemoryHandle, QueueHandle, RawMemory, RawStream};
use crate::{DeviceInfo, ErrorKind, Result};

/// `CU_STREAM_PER_THREAD`. The handles below it are the other default streams.
const PER_THREAD_STREAM: usize = 2;

/// A default stream has no context of its own: it is that of whichever is current.
#[inline]
pub(super) fn is_default_stream(queue: QueueHandle) -> bool {
    queue.address() <= PER_THREAD_STREAM as u64
}

impl Context {
    /// # Safety
    /// The context is valid for as long as the result lives.
    pub unsafe fn adopt(raw: CUcontext) -> Result<(DeviceInfo, Self)> {
        let is_built_in = emulator::owns(raw);
        let devices = if is_built_in {
            emulator::devices()?
        } else {
            discover::devices()?
        };
        let probe = discover::Probe::new(discover::api(is_built_in)?, 0)?;
        // SAFETY: the caller's promise. The thread's own context is put back.
        let device = unsafe {
            cu!(probe, cuCtxPushCurrent_v2(raw))?;
            let device = cu_get!(probe, cuCtxGetDevice());
            cu_get!(probe, cuCtxPopCurrent_v2())?;
            device?
        };
        for info in devices {
            let mut context = Self::without_context(&info)?;
            if context.device != device {
                continue;
            }
            let (mut flags, mut is_active) = (0, 0);
            // SAFETY: the device is the driver's own.
            unsafe {
                cu!(
                    context,
                    cuDevicePrimaryCtxGetState(device, &mut flags, &mut is_active)
                )?
            };
            if is_active != 0 {
                let primary = Self::open(&info)?;
                if primary.raw() == raw {
                    return Ok((info, primary));
                }
            }
            context.context = Handle::new(raw);
            return Ok((info, context));
        }
        bail!(Unavailable, "the context's device is not one of CUDA's")
    }

    /// # Safety
    /// The stream is valid.
    pub unsafe fn adopt_queue(&self, stream: RawStream) -> Result<QueueHandle> {
        let stream = stream.cuda()?;
        if stream.addr() == PER_THREAD_STREAM {
            bail!(
                Unsupported,
                "the per-thread default stream is another stream on each thread; make one"
            );
        }
        let mut context = std::ptr::null_mut();
        // SAFETY: the caller's promise.
        unsafe { cu!(self, cuStreamGetCtx(stream, &mut context))? };
        if context != self.raw() {
            bail!(WrongDevice, "it is of another context; see `Device::adopt`");
        }
        Ok(Handle::new(stream))
    }

    /// Most numbers are ruled out with no call: addresses lie above 4 GiB, and have 57 bits at most
    /// unless they are the emulator's.
    pub fn is_address(&self, value: u64) -> bool {
        let is_inside = |address| match self.allocation_at(address) {
            Ok(_) => true,
            Err(error) => error.kind() != ErrorKind::InvalidInput,
        };
        let is_in_range = value >= 1 << 32 && (value < 1 << 57 || self.is_emulated);
        is_in_range && (is_inside(value) || is_inside(value - 1))
    }

    /// kiln holds no reference of its own to another library's stream or memory.
    pub fn release_adopted_queue(&self, _queue: QueueHandle) {}

    pub fn retain_adopted_memory(&self, _memory: MemoryHandle) -> Result<()> {
        Ok(())
    }

    pub fn release_adopted_memory(&self, _memory: MemoryHandle) {}

    pub fn raw_stream(&self, queue: QueueHandle) -> RawStream {
        RawStream::Cuda(queue.get())
    }

    pub fn raw_memory(&self, memory: MemoryHandle, offset: usize) -> RawMemory {
        RawMemory::Cuda(memory.address().wrapping_add(offset as u64))
    }

    /// # Safety
    /// None is needed here, since the driver looks the address up.
    pub unsafe fn find_memory(&self, memory: RawMemory) -> Result<(MemoryHandle, usize, usize)> {
        self.allocation_at(memory.cuda()?)
    }

    /// An aligned base, the address's offset from it, and the bytes from the address to the end.
    fn allocation_at(&self, address: CUdeviceptr) -> Result<(MemoryHandle, usize, usize)> {
        use CUpointer_attribute as A;
        let (mut start, mut size, mut device, mut is_managed) = (0u64, 0usize, 0i32, 0u32);
        let mut asked = [
            A::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
            A::CU_POINTER_ATTRIBUTE_RANGE_SIZE,
            A::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
            A::CU_POINTER_ATTRIBUTE_IS_MANAGED,
        ];
        let mut answers: [*mut c_void; 4] = [
            (&raw mut start).cast(),
            (&raw mut size).cast(),
            (&raw mut device).cast(),
            (&raw mut is_managed).cast(),
        ];
        // SAFETY: each answer has its attribute's type. An unknown address is no error.
        unsafe {
            cu!(
                self,
                cuPointerGetAttributes(4, asked.as_mut_ptr(), answers.as_mut_ptr(), address)
            )?
        };
        let Some(room @ 1..) = (start + size as u64).checked_sub(address) else {
            bail!(InvalidInput, "{address:#x} is in no CUDA allocation");
        };
        if device != self.device && is_managed == 0 {
            bail!(WrongDevice, "it is on cuda:{device}");
        }
        let offset = address % 256;
        let base = Handle::from_address(address - offset);
        Ok((base, offset as usize, room as usize))
    }
}
