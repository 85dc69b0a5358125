//! cudarc's wrappers of cuBLAS, cuDNN, cuFFT and NCCL, on kiln's streams and buffers.
//!
//! Your own dependency on cudarc 0.19 picks its CUDA version and its libraries.
//!
//! Some of cudarc's safe calls do their work later or elsewhere, where kiln cannot order it:
//!
//! - `begin_capture` makes a graph that keeps no memory alive. Use [`Stream::capture`].
//! - NCCL enqueues a group at `group_end`, so begin and end it inside one loan.
//! - A copy between two contexts runs on a stream that kiln is not told of. Use [`Stream::import`].
//!
//! ```no_run
//! use cudarc::nccl::{Comm, Id, ReduceOp};
//! use kiln::prelude::*;
//!
//! let stream = Device::open("cuda")?.stream()?;
//! let comm = Comm::from_rank(stream.cudarc()?, 0, 1, Id::new().unwrap()).unwrap();
//! let (part, mut sum) = (stream.filled(8, 1f32)?, stream.zeros::<f32>(8)?);
//! stream.lend(|loan| {
//!     comm.all_reduce(&loan.slice(&part)?, &mut loan.slice_mut(&mut sum)?, &ReduceOp::Sum)
//!         .map_err(|error| format!("{error:?}").into())
//! })?;
//! # Ok::<(), kiln::Error>(())
//! ```

use std::marker::PhantomData;
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock};

use bytemuck::Pod;
use cudarc::driver::{
    CudaContext, CudaSlice, CudaStream, DevicePtr, DevicePtrMut, DeviceSlice, DriverError,
    SyncOnDrop,
};

use super::Loan;
#[cfg(feature = "cublas")]
pub use super::blas::Blas;
use crate::error::bail;
use crate::stream::twin::Twin;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{RawDevice, RawMemory, RawStream};
use crate::{Buffer, Device, Error, Result, Stream, View, ViewMut};

impl From<DriverError> for Error {
    fn from(error: DriverError) -> Self {
        Self::other(error).context("cudarc failed")
    }
}

impl From<cudarc::nvrtc::CompileError> for Error {
    fn from(error: cudarc::nvrtc::CompileError) -> Self {
        Self::other(error).context("cudarc failed")
    }
}

/// cudarc's handle of a device's primary context, which lasts as long as the process.
fn primary_context(index: usize) -> Result<Arc<CudaContext>, DriverError> {
    static CONTEXTS: Mutex<Vec<Arc<CudaContext>>> = Mutex::new(Vec::new());
    let mut contexts = lock(&CONTEXTS);
    if let Some(known) = contexts.iter().find(|known| known.ordinal() == index) {
        return Ok(known.clone());
    }
    let context = CudaContext::new(index)?;
    // cudarc orders its slices across streams only while it owns a stream, and it does not count
    // kiln's. Its `new_stream` would wait for the whole device.
    std::mem::forget(context.per_thread_stream().fork()?);
    contexts.push(context.clone());
    Ok(context)
}

impl Twin {
    /// The twin in `place`, which is made for `raw` on first use.
    fn stream(place: &OnceLock<Self>, device: &Device, raw: RawStream) -> Result<Arc<CudaStream>> {
        if let Some(twin) = place.get() {
            return Ok(twin.stream.clone());
        }
        let raw = raw.cuda()?;
        if device.info().is_built_in {
            bail!(
                Unsupported,
                "cudarc cannot reach {device}; run the program with `kiln emulate`, and open `cuda`"
            );
        }
        let _entered = device.enter()?;
        let context = primary_context(device.info().index)?;
        if context.cu_ctx().cast() != device.raw().cuda()? {
            bail!(
                Unsupported,
                "{device} is not in the primary context; make the stream with cudarc, and call \
                 `Stream::from_cudarc`"
            );
        }
        // SAFETY: the stream is of this context, and its queue does not release it while the
        // wrapper is shared. Both libraries' work goes on the one stream, in order.
        let stream = unsafe { context.wrap_borrowed_stream(raw.cast()) };
        let twin = || Self {
            stream,
            is_wrapper: true,
        };
        Ok(place.get_or_init(twin).stream.clone())
    }
}

/// With the feature `cudarc`.
impl Stream {
    /// This stream, as cudarc's libraries take it.
    ///
    /// If it outlives this `Stream` and its buffers, the driver's stream is never destroyed.
    pub fn cudarc(&self) -> Result<Arc<CudaStream>> {
        Twin::stream(&self.queue.cudarc, self.device(), self.raw())
    }

    /// Works on a stream of cudarc's, in its context.
    pub fn from_cudarc(stream: &Arc<CudaStream>) -> Result<Self> {
        let (context, raw) = (stream.context(), stream.cu_stream().cast());
        // SAFETY: each owner keeps its handle valid. On captures, see the module's docs.
        let adopted = unsafe {
            Device::adopt(RawDevice::Cuda(context.cu_ctx().cast()), context.clone())?
                .adopt_stream(RawStream::Cuda(raw), stream.clone())?
        };
        adopted.queue.cudarc.get_or_init(|| Twin {
            stream: stream.clone(),
            is_wrapper: false,
        });
        Ok(adopted)
    }

    /// Makes a buffer of cudarc's memory, with no copy. kiln's work comes after cudarc's so far.
    pub fn adopt_slice<T: Pod + Send>(&self, mut slice: CudaSlice<T>) -> Result<Buffer<T>> {
        let stream = self.cudarc()?;
        stream.join(slice.stream())?;
        let (address, _) = slice.device_ptr_mut(&stream);
        // SAFETY: the slice keeps the memory, and this stream now waits for all work on it.
        unsafe { self.adopt_buffer(RawMemory::Cuda(address), slice.len(), slice) }
    }
}

/// Lent memory that cudarc's calls read: a [`DevicePtr`].
#[derive(Debug)]
pub struct Slice<'loan, T> {
    address: u64,
    len: usize,
    stream: Arc<CudaStream>,
    /// The loan's flag, if the work is being recorded.
    has_strayed: Option<&'loan AtomicBool>,
    loan: PhantomData<&'loan [T]>,
}

/// Lent memory that cudarc's calls write: a [`DevicePtrMut`].
#[derive(Debug)]
pub struct SliceMut<'loan, T>(Slice<'loan, T>);

/// With the feature `cudarc`. A library that was set up on another stream than the lent one still
/// gets the right order, but by blocking the host before and after its call. In a recording that
/// is an error.
impl<'env> Loan<'env> {
    /// The lent stream, as cudarc's libraries take it.
    pub fn cudarc(&self) -> Result<Arc<CudaStream>> {
        match &self.capture {
            Some(queue) => Twin::stream(&queue.cudarc, &queue.device, self.stream()),
            None => self.stream.cudarc(),
        }
    }

    /// Memory that cudarc reads.
    pub fn slice<T: Pod>(&self, memory: impl Into<View<'env, T>>) -> Result<Slice<'_, T>> {
        let memory = memory.into();
        self.wrap(memory.len(), self.read(memory)?)
    }

    /// Memory that cudarc writes.
    pub fn slice_mut<T: Pod>(
        &self,
        memory: impl Into<ViewMut<'env, T>>,
    ) -> Result<SliceMut<'_, T>> {
        let memory = memory.into();
        self.wrap(memory.len(), self.write(memory)?).map(SliceMut)
    }

    fn wrap<T>(&self, len: usize, memory: RawMemory) -> Result<Slice<'_, T>> {
        Ok(Slice {
            address: memory.cuda()?,
            len,
            stream: self.cudarc()?,
            has_strayed: self.capture.is_some().then_some(&self.has_strayed),
            loan: PhantomData,
        })
    }
}

impl<'loan, T> SliceMut<'loan, T> {
    /// The same memory as a type of cudarc's that is not `Pod`, such as cuFFT's `float2`.
    ///
    /// # Safety
    /// `U` has the size of `T`, and every bit pattern is a `U`.
    pub unsafe fn transmute<U>(self) -> SliceMut<'loan, U> {
        const { assert!(size_of::<U>() == size_of::<T>()) };
        SliceMut(Slice {
            address: self.0.address,
            len: self.0.len,
            stream: self.0.stream,
            has_strayed: self.0.has_strayed,
            loan: PhantomData,
        })
    }
}

impl<T> DeviceSlice<T> for Slice<'_, T> {
    fn len(&self) -> usize {
        self.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.stream
    }
}

impl<T> DevicePtr<T> for Slice<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        if *stream == *self.stream {
            return (self.address, SyncOnDrop::Sync(None));
        }
        match self.has_strayed {
            Some(has_strayed) => has_strayed.store(true, Relaxed),
            None => stream.context().record_err(self.stream.synchronize()),
        }
        stream
            .context()
            .record_err(stream.context().bind_to_thread());
        (self.address, SyncOnDrop::sync_stream(stream))
    }
}

impl<T> DeviceSlice<T> for SliceMut<'_, T> {
    fn len(&self) -> usize {
        self.0.len
    }

    fn stream(&self) -> &Arc<CudaStream> {
        &self.0.stream
    }
}

impl<T> DevicePtr<T> for SliceMut<'_, T> {
    fn device_ptr<'a>(&'a self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}

impl<T> DevicePtrMut<T> for SliceMut<'_, T> {
    fn device_ptr_mut<'a>(&'a mut self, stream: &'a CudaStream) -> (u64, SyncOnDrop<'a>) {
        self.0.device_ptr(stream)
    }
}
