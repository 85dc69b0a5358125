//! Taking in another library's context, stream or memory.

use bytemuck::Pod;

use crate::backend::Driver;
use crate::device::Keeper;
use crate::error::bail;
use crate::memory::{self, Adopted};
use crate::resource::{Owner, Resource};
use crate::stream::Queue;
use crate::vocabulary::{RawDevice, RawMemory, RawStream};
use crate::{Buffer, Device, Result, Stream, profile};

impl Device {
    /// Works in another library's context. `owner` is dropped once kiln no longer needs it.
    ///
    /// CUDA's primary context needs no adopting: the runtime API, PyTorch and cudarc use it, and so
    /// does [`Device::open`]. For a context that kiln already has, this gives that device.
    ///
    /// # Safety
    /// The context is valid until `owner` is dropped. kiln retains an OpenCL context itself.
    pub unsafe fn adopt(raw: RawDevice, owner: impl Send + 'static) -> Result<Self> {
        // SAFETY: the caller's promise.
        let (info, driver) = unsafe { Driver::adopt(raw)? };
        if driver.is_default_context() {
            profile::start_if_asked();
        }
        Self::in_context(info, driver, Keeper::new(owner))
    }

    /// Works on another library's stream, in order with that library's own work there.
    ///
    /// Buffers, images, graphs and modules with variables hold on to the streams that used them.
    /// `owner` is dropped once the `Stream` and all those are gone and the work has ended, at a
    /// later call on the device. With `()` as the owner, keep the stream until the device is gone.
    ///
    /// # Safety
    /// The stream is valid until `owner` is dropped, and no other library captures it meanwhile.
    /// kiln retains an OpenCL queue itself.
    pub unsafe fn adopt_stream(
        &self,
        raw: RawStream,
        owner: impl Send + 'static,
    ) -> Result<Stream> {
        let _entered = self.enter()?;
        // SAFETY: the caller's promise.
        let handle = unsafe { self.driver().adopt_queue(raw) };
        let handle = handle.map_err(|e| e.context(format!("cannot use the stream on {self}")))?;
        let queue = Queue::around(self, handle, Some(Keeper::new(owner)));
        Ok(Stream { queue })
    }
}

impl Stream {
    /// Makes a buffer of `len` elements of another library's memory, with no copy.
    ///
    /// kiln's work on it comes after this stream's work so far. When the buffer is dropped, this
    /// stream waits for that work on all streams, so the other library can go on here at once.
    /// `owner` is dropped when the work has ended, perhaps on another thread. A graph that touches
    /// the buffer puts both off until it is dropped too.
    ///
    /// The memory's device, size and alignment are checked with the driver.
    ///
    /// # Safety
    /// The memory is initialised, and valid until `owner` is dropped. Other work on it is finished
    /// or is on this stream, and until the buffer is dropped there is no more but in a loan.
    pub unsafe fn adopt_buffer<T: Pod>(
        &self,
        raw: RawMemory,
        len: usize,
        owner: impl Send + 'static,
    ) -> Result<Buffer<T>> {
        let (device, bytes) = (self.device(), memory::bytes_of::<T>(len)?);
        if bytes == 0 {
            // SAFETY: it has no elements.
            return unsafe { self.uninit(0) };
        }
        let _entered = device.enter()?;
        // SAFETY: the caller's promise.
        let found = unsafe { device.driver().find_memory(raw) };
        let (handle, offset, room) =
            found.map_err(|error| error.context(format!("cannot use the memory on {device}")))?;
        let element = std::any::type_name::<T>();
        if bytes > room {
            bail!(
                InvalidInput,
                "{len} elements of `{element}` take {bytes} bytes, but the allocation ends after \
                 {room}"
            );
        }
        if !offset.is_multiple_of(align_of::<T>()) {
            let align = align_of::<T>();
            bail!(
                InvalidInput,
                "`{element}` needs memory that starts at a multiple of {align} bytes"
            );
        }
        device.driver().retain_adopted_memory(handle)?;
        let owner = Owner::Foreign(Adopted::new(&self.queue, Keeper::new(owner)));
        let resource = Resource::new(device, Some(&self.queue), handle, owner);
        // The other library knows its address.
        resource.expose();
        // SAFETY: the driver says that there is room.
        Ok(unsafe { Buffer::from_parts(resource, offset, len) })
    }
}
