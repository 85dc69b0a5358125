//! OpenCL allocations, fills and copies.

use std::ptr::{null, null_mut};

use kiln_sys::opencl::*;

use super::Context;
use crate::Result;
use crate::backend::{Fence, HostBlock};
use crate::error::bail;
use crate::sync::lock;
use crate::vocabulary::{
    Base, Fill, Handle, HostPointer, MemoryCopy, MemoryHandle, Place, Priority, QueueHandle,
};

impl Context {
    fn create_buffer(&self, flags: cl_mem_flags, bytes: usize) -> Result<MemoryHandle> {
        // SAFETY: the flags ask for no host pointer.
        unsafe {
            cl_new!(self, clCreateBuffer(self.context, flags, bytes, null_mut())).map(Handle::new)
        }
    }

    pub fn allocate(&self, _queue: QueueHandle, bytes: usize) -> Result<MemoryHandle> {
        self.create_buffer(CL_MEM_READ_WRITE, bytes)
    }

    pub fn frees_in_order(&self) -> bool {
        true
    }

    pub fn free(&self, _behind: Option<QueueHandle>, memory: MemoryHandle) {
        if let Some(disjoint) = &self.disjoint {
            lock(disjoint).release_sub_buffers(self, memory);
        }
        self.release(memory);
    }

    pub(super) fn release(&self, memory: MemoryHandle) {
        // SAFETY: its owner gives it up. OpenCL keeps the object for work in flight.
        let _ = unsafe { self.api.clReleaseMemObject(memory.get()) };
    }

    /// A buffer that keeps sub-buffers is freed, since the next owner's views may overlap them.
    pub fn may_reuse(&self, memory: MemoryHandle) -> bool {
        let disjoint = self.disjoint.as_ref();
        !disjoint.is_some_and(|disjoint| lock(disjoint).has_sub_buffers(memory))
    }

    /// OpenCL has no pool of its own to empty.
    pub fn trim(&self) -> Result<()> {
        if let Some(disjoint) = &self.disjoint {
            lock(disjoint).release_scratch(self, |_| true);
        }
        Ok(())
    }

    fn mapper(&self) -> Result<QueueHandle> {
        self.mapper
            .get_or_init(|| self.create_queue(Priority::Normal))
            .clone()
    }

    /// A mapped host-side buffer is how OpenCL drivers hand out pinned memory.
    pub fn allocate_host(&self, bytes: usize) -> Result<HostBlock> {
        let queue = self.mapper()?.get();
        let mapped = self.create_buffer(CL_MEM_READ_WRITE | CL_MEM_ALLOC_HOST_PTR, bytes)?;
        let access = CL_MAP_READ | CL_MAP_WRITE;
        // SAFETY: the buffer has that many bytes.
        let pointer = unsafe {
            cl_new!(
                self,
                clEnqueueMapBuffer(
                    queue,
                    mapped.get(),
                    CL_TRUE,
                    access,
                    0,
                    bytes,
                    0,
                    null(),
                    null_mut()
                )
            )
        };
        let pointer = Handle::new(pointer.inspect_err(|_| self.free(None, mapped))?);
        Ok(HostBlock { pointer, mapped })
    }

    pub fn free_host(&self, HostBlock { pointer, mapped }: HostBlock) {
        // SAFETY: its owner gives the mapping up, and no work uses it.
        let _ = self.mapper().and_then(|queue| unsafe {
            cl!(
                self,
                clEnqueueUnmapMemObject(
                    queue.get(),
                    mapped.get(),
                    pointer.get(),
                    0,
                    null(),
                    null_mut()
                )
            )?;
            self.synchronize(queue)
        });
        self.free(None, mapped);
    }

    /// OpenCL has no fill with gaps. So of a wide pattern only the first element is set, piece by
    /// piece, and copies double it.
    ///
    /// # Safety
    /// The fill is inside memory that the queue may write.
    pub(super) unsafe fn fill(&self, queue: cl_command_queue, fill: &Fill) -> Result<()> {
        let (mut done, piece_bytes) = match fill.pieces().len() {
            1 => (fill.bytes, fill.bytes),
            _ => (fill.pattern.len(), fill.unit),
        };
        for (offset, piece) in fill.pieces() {
            // SAFETY: the caller's promise. The driver copies the pattern before it returns.
            unsafe {
                cl!(
                    self,
                    clEnqueueFillBuffer(
                        queue,
                        fill.memory.get(),
                        piece.as_ptr().cast(),
                        piece.len(),
                        offset,
                        piece_bytes,
                        0,
                        null(),
                        null_mut()
                    )
                )?
            };
        }
        let start = Place::new(Base::Device(fill.memory), fill.offset);
        while done < fill.bytes {
            let bytes = done.min(fill.bytes - done);
            // SAFETY: both parts are inside the fill, and disjoint.
            unsafe {
                self.copy(
                    queue,
                    &MemoryCopy::linear(start.advanced(done), start, bytes),
                )?
            };
            done += bytes;
        }
        Ok(())
    }

    /// A write that does not block reads its source later. So the bytes go into a buffer of their
    /// own, which OpenCL keeps until they are copied.
    ///
    /// # Safety
    /// The queue may write that many bytes of `memory`.
    pub unsafe fn write(
        &self,
        queue: QueueHandle,
        memory: MemoryHandle,
        bytes: &[u8],
    ) -> Result<()> {
        let (flags, source) = (CL_MEM_COPY_HOST_PTR, bytes.as_ptr().cast_mut().cast());
        // SAFETY: the driver only reads the bytes, before it returns. The caller vouches for the rest.
        unsafe {
            let own = cl_new!(
                self,
                clCreateBuffer(self.context, flags, bytes.len(), source)
            )?;
            let [to, from] = [memory, Handle::new(own)].map(|end| Place::new(Base::Device(end), 0));
            let copied = self.copy(queue.get(), &MemoryCopy::linear(to, from, bytes.len()));
            self.release(Handle::new(own));
            copied
        }
    }

    /// # Safety
    /// Both ends stay valid until the queue has run the copy.
    pub(super) unsafe fn copy(&self, queue: cl_command_queue, copy: &MemoryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_copy(queue, copy, CL_FALSE, null_mut()) }
    }

    /// On NVIDIA's driver, most copies with ordinary memory end sooner if the call blocks.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn copy_blocking(&self, queue: QueueHandle, copy: &MemoryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_copy(queue.get(), copy, CL_TRUE, null_mut()) }
    }

    /// Uses the copy's own event: on NVIDIA's driver, a marker between two copies idles the link.
    ///
    /// # Safety
    /// As for [`copy`](Self::copy).
    pub unsafe fn copy_fenced(&self, queue: QueueHandle, copy: &MemoryCopy) -> Result<Fence> {
        let mut event = null_mut();
        // SAFETY: the caller's promise.
        unsafe { self.enqueue_copy(queue.get(), copy, CL_FALSE, &mut event)? };
        self.flushed(queue, event, false)
    }

    /// # Safety
    /// As for [`copy`](Self::copy), and `event` is null or a place for one.
    unsafe fn enqueue_copy(
        &self,
        queue: cl_command_queue,
        copy: &MemoryCopy,
        blocking: cl_bool,
        event: *mut cl_event,
    ) -> Result<()> {
        let MemoryCopy { to, from, extent } = *copy;
        let (bytes, region, zero) = (extent[0], extent.as_ptr(), [0; 3]);
        let (t, f) = (Rectangle::new(to), Rectangle::new(from));
        let host =
            |start: HostPointer, place: Place| start.get::<u8>().wrapping_add(place.offset).cast();
        let pixels = |pixel_bytes| [extent[0] / pixel_bytes, extent[1], extent[2]];
        macro_rules! enqueue {
            ($function:ident($($arg:expr),*)) => {
                // SAFETY: the caller's promise.
                unsafe { cl!(self, $function(queue, $($arg,)* 0, null(), event)) }
            };
        }
        match (to.base, from.base, copy.is_linear()) {
            (Base::Device(a), Base::Device(b), true) => {
                enqueue!(clEnqueueCopyBuffer(
                    b.get(),
                    a.get(),
                    from.offset,
                    to.offset,
                    bytes
                ))
            }
            (Base::Device(a), Base::Host(b), true) => {
                enqueue!(clEnqueueWriteBuffer(
                    a.get(),
                    blocking,
                    to.offset,
                    bytes,
                    host(b, from)
                ))
            }
            (Base::Host(a), Base::Device(b), true) => {
                enqueue!(clEnqueueReadBuffer(
                    b.get(),
                    blocking,
                    from.offset,
                    bytes,
                    host(a, to)
                ))
            }
            (Base::Device(a), Base::Device(b), false)
                if a == b && t.row != f.row && t.slice != f.slice =>
            {
                bail!(
                    Unsupported,
                    "OpenCL cannot copy between arrays of different shapes in one buffer; copy \
                 through another buffer"
                )
            }
            (Base::Device(a), Base::Device(b), false) => enqueue!(clEnqueueCopyBufferRect(
                b.get(),
                a.get(),
                f.origin.as_ptr(),
                t.origin.as_ptr(),
                region,
                f.row,
                f.slice,
                t.row,
                t.slice
            )),
            (Base::Device(a), Base::Host(b), false) => enqueue!(clEnqueueWriteBufferRect(
                a.get(),
                blocking,
                t.origin.as_ptr(),
                zero.as_ptr(),
                region,
                t.row,
                t.slice,
                f.row,
                f.slice,
                host(b, from)
            )),
            (Base::Host(a), Base::Device(b), false) => enqueue!(clEnqueueReadBufferRect(
                b.get(),
                blocking,
                f.origin.as_ptr(),
                zero.as_ptr(),
                region,
                f.row,
                f.slice,
                t.row,
                t.slice,
                host(a, to)
            )),
            (Base::Image { image, pixel_bytes }, Base::Device(b), _) => {
                enqueue!(clEnqueueCopyBufferToImage(
                    b.get(),
                    image.get(),
                    from.offset,
                    zero.as_ptr(),
                    pixels(pixel_bytes).as_ptr()
                ))
            }
            (Base::Device(a), Base::Image { image, pixel_bytes }, _) => {
                enqueue!(clEnqueueCopyImageToBuffer(
                    image.get(),
                    a.get(),
                    zero.as_ptr(),
                    pixels(pixel_bytes).as_ptr(),
                    to.offset
                ))
            }
            _ => bail!(Unsupported, "one end of a copy must be a buffer"),
        }
    }
}

struct Rectangle {
    origin: [usize; 3],
    row: usize,
    slice: usize,
}

impl Rectangle {
    fn new(place: Place) -> Self {
        let row = place.row_bytes.max(1);
        let slice = row * place.rows_per_slice;
        Self {
            origin: [
                place.offset % row,
                place.offset % slice / row,
                place.offset / slice,
            ],
            row,
            slice,
        }
    }
}
