//! The two backends. Each only translates: validation and ordering are done above them.
//!
//! Methods take raw handles, yet most are not `unsafe`: a `Handle` is private to the crate, comes
//! from the same driver, and is owned by the type that passes it. What is `unsafe` is the work that
//! touches memory later. All methods want the device bound, unless they say otherwise.

pub(crate) mod compile;
mod cuda;
pub(crate) mod graphs;
mod opencl;
#[cfg(test)]
mod parser_tests;
pub(crate) mod profile;

use std::ffi::CStr;
use std::sync::OnceLock;
use std::time::Duration;

pub(crate) use self::cuda::emulator::devices as emulated_devices;
use graphs::GraphDriver;
use kiln_sys::cudart::cudaFuncCache;

use crate::error::bail;
use crate::signature::Scalar;
use crate::vocabulary::{
    Arguments, Command, EventHandle, Facts, Function, FunctionHandle, Geometry, HostPointer,
    ImageFormat, ImageHandle, Limits, MemoryCopy, MemoryHandle, ModuleHandle, ObjectHandle,
    Priority, QueueHandle, RawDevice, RawMemory, RawStream, Sampler, TensorLayout,
};
use crate::workers::Task;
use crate::{Backend, DeviceInfo, Error, Result};

/// A recorded event.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    event: EventHandle,
    timed: bool,
}

/// Pinned host memory.
#[derive(Clone, Copy)]
pub(crate) struct HostBlock {
    pub pointer: HostPointer,
    /// The `cl_mem` that is mapped there.
    mapped: MemoryHandle,
}

/// The first fault of a device.
#[derive(Default)]
struct Poison(OnceLock<Error>);

impl Poison {
    #[inline]
    fn check(&self) -> Result<()> {
        self.0.get().map_or(Ok(()), |fault| Err(fault.clone()))
    }

    /// Remembers a fatal error. Once there is one, it stands in for every other.
    fn note(&self, error: Error) -> Error {
        match error.is_fatal() {
            true => self.0.get_or_init(|| error).clone(),
            false => self.0.get().cloned().unwrap_or(error),
        }
    }
}

pub(crate) enum Driver {
    Cuda(cuda::Context),
    OpenCl(opencl::Context),
}

/// While it lives, the device is current on this thread. Another library's is put back afterwards.
pub(crate) type Bound = Option<cuda::Pushed>;

/// While it lives, this thread's calls break no CUDA stream capture.
pub(crate) type Relaxed = Option<cuda::Relaxed>;

pub(crate) type Entered = (Relaxed, Bound);

impl Backend {
    /// This backend's devices, or the reason why there are none.
    pub fn devices(self) -> Result<Vec<DeviceInfo>> {
        match self {
            Self::Cuda => cuda::devices(),
            Self::OpenCl => opencl::devices(),
        }
    }
}

/// Defines methods that call each backend's method of the same name.
macro_rules! dispatch {
    (unsafe: $($(#[$meta:meta])* fn $name:ident($($arg:ident: $ty:ty),*) -> $out:ty;)*) => {$(
        $(#[$meta])*
        pub unsafe fn $name(&self, $($arg: $ty),*) -> $out {
            // SAFETY: the caller's promise.
            unsafe {
                match self {
                    Self::Cuda(context) => context.$name($($arg),*),
                    Self::OpenCl(context) => context.$name($($arg),*),
                }
            }
        }
    )*};
    ($($(#[$meta:meta])* fn $name:ident($($arg:ident: $ty:ty),*) $(-> $out:ty)?;)*) => {$(
        $(#[$meta])*
        #[inline]
        pub fn $name(&self, $($arg: $ty),*) $(-> $out)? {
            match self {
                Self::Cuda(context) => context.$name($($arg),*),
                Self::OpenCl(context) => context.$name($($arg),*),
            }
        }
    )*};
}

impl Driver {
    pub fn open(info: &DeviceInfo) -> Result<Self> {
        match info.backend {
            Backend::Cuda => cuda::Context::open(info).map(Self::Cuda),
            Backend::OpenCl => opencl::Context::open(info).map(Self::OpenCl),
        }
    }

    /// # Safety
    /// As for [`Device::adopt`](crate::Device::adopt).
    pub unsafe fn adopt(raw: RawDevice) -> Result<(DeviceInfo, Self)> {
        // SAFETY: the caller's promise.
        unsafe {
            match raw {
                RawDevice::Cuda(context) => {
                    cuda::Context::adopt(context).map(|(info, cuda)| (info, Self::Cuda(cuda)))
                }
                RawDevice::OpenCl(context, device) => opencl::Context::adopt(context, device)
                    .map(|(info, opencl)| (info, Self::OpenCl(opencl))),
            }
        }
    }

    pub fn raw(&self) -> RawDevice {
        match self {
            Self::Cuda(cuda) => RawDevice::Cuda(cuda.raw()),
            Self::OpenCl(opencl) => RawDevice::OpenCl(opencl.context, opencl.device),
        }
    }

    /// The driver's own graphs and stream capture, if it has them.
    #[inline]
    pub fn graphs(&self) -> Option<&dyn GraphDriver> {
        match self {
            Self::Cuda(context) => Some(context),
            Self::OpenCl(_) => None,
        }
    }

    /// Whether it can copy from `source`'s memory, and wait for its queues, without the host.
    pub fn is_peer_of(&self, source: &Self) -> bool {
        // The emulator can run beside NVIDIA's driver, and neither knows the other's handles.
        matches!((self, source), (Self::Cuda(ours), Self::Cuda(theirs)) if std::ptr::eq(ours.api, theirs.api))
    }

    /// Enqueues a linear copy from a [peer](Self::is_peer_of). Needs no bound device.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue).
    pub unsafe fn copy_from_peer(
        &self,
        queue: QueueHandle,
        copy: &MemoryCopy,
        source: &Self,
    ) -> Result<()> {
        match (self, source) {
            // SAFETY: the caller's promise.
            (Self::Cuda(ours), Self::Cuda(theirs)) => unsafe {
                ours.copy_from_peer(queue, copy, theirs)
            },
            _ => bail!(Unsupported, "the two devices are not peers"),
        }
    }

    /// Fails with the device's first fault, if it had one. It makes no driver call.
    #[inline]
    pub fn health(&self) -> Result<()> {
        match self {
            Self::Cuda(context) => context.poison.check(),
            Self::OpenCl(context) => context.poison.check(),
        }
    }

    /// Checks health, and makes the device current on this thread. Enough for a plain enqueue.
    #[inline]
    pub fn bind(&self) -> Result<Bound> {
        self.health()?;
        match self {
            Self::Cuda(context) => context.bind(),
            Self::OpenCl(_) => Ok(None),
        }
    }

    /// Binds and relaxes. CUDA forbids waits, queries and allocations during a capture otherwise.
    #[inline]
    pub fn enter(&self) -> Result<Entered> {
        let bound = self.bind()?;
        Ok((self.relax(), bound))
    }

    #[inline]
    pub fn relax(&self) -> Relaxed {
        match self {
            Self::Cuda(context) => context.relax(),
            Self::OpenCl(_) => None,
        }
    }

    /// Needs no bound device.
    ///
    /// # Safety
    /// All that `command` names is valid, and stays so until the queue has run it.
    #[inline]
    pub unsafe fn enqueue(&self, queue: QueueHandle, command: Command<'_>) -> Result<()> {
        if matches!(command, Command::Launch(_, launch) if launch.geometry.is_empty()) {
            return Ok(());
        }
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Cuda(context) => context.enqueue(queue, command),
                Self::OpenCl(context) => context.enqueue(queue, command),
            }
        }
    }

    /// Enqueues a copy that the caller waits for next, and so may block where that is faster.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue).
    pub unsafe fn enqueue_awaited(&self, queue: QueueHandle, copy: &MemoryCopy) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Cuda(context) => context.enqueue(queue, Command::Copy(copy)),
                Self::OpenCl(context) => context.copy_blocking(queue, copy),
            }
        }
    }

    /// Enqueues a copy, and gives a fence behind it.
    ///
    /// # Safety
    /// As for [`enqueue`](Self::enqueue).
    pub unsafe fn enqueue_fenced(&self, queue: QueueHandle, copy: &MemoryCopy) -> Result<Fence> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                Self::Cuda(context) => context
                    .enqueue(queue, Command::Copy(copy))
                    .and_then(|()| context.fence(queue, false)),
                Self::OpenCl(context) => context.copy_fenced(queue, copy),
            }
        }
    }

    /// Needs no bound device.
    ///
    /// # Safety
    /// The launch was checked against this kernel, and its contract holds.
    #[inline]
    pub unsafe fn launch(
        &self,
        queue: QueueHandle,
        function: &Function,
        geometry: &Geometry,
        args: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if geometry.is_empty() => Ok(()),
                Self::Cuda(context) => context.hoping_bound(queue, || {
                    context.launch(queue.get(), function, geometry, args.clone())
                }),
                Self::OpenCl(context) => context.launch(queue.get(), function, geometry, args),
            }
        }
    }

    /// Whether releasing a module or pinned memory now would wait for this queue.
    pub fn release_would_wait(&self, queue: QueueHandle) -> bool {
        match self {
            Self::Cuda(context) => !context.is_known_idle(queue),
            Self::OpenCl(_) => false,
        }
    }

    dispatch! {
        unsafe:
        /// Enqueues a copy of a few bytes to the start of `memory`, and takes them before it
        /// returns, with no wait. Needs no bound device.
        ///
        /// # Safety
        /// The queue may write that many bytes of `memory`.
        fn write(queue: QueueHandle, memory: MemoryHandle, bytes: &[u8]) -> Result<()>;
        /// Checks another library's stream, and takes a reference to it if the driver counts them.
        ///
        /// # Safety
        /// The stream is valid.
        fn adopt_queue(stream: RawStream) -> Result<QueueHandle>;
        /// The allocation that holds another library's memory, the offset into it, and the bytes
        /// from there to its end.
        ///
        /// # Safety
        /// The memory is valid.
        fn find_memory(memory: RawMemory) -> Result<(MemoryHandle, usize, usize)>;
    }

    dispatch! {
        fn facts() -> Facts;
        /// Whether this is the context that opening its device gives.
        fn is_default_context() -> bool;
        fn release_adopted_queue(queue: QueueHandle);
        fn retain_adopted_memory(memory: MemoryHandle) -> Result<()>;
        fn release_adopted_memory(memory: MemoryHandle);
        fn raw_stream(queue: QueueHandle) -> RawStream;
        fn raw_memory(memory: MemoryHandle, offset: usize) -> RawMemory;
        /// Whether a number is the address of memory that a kernel can reach, or of its end.
        fn is_address(value: u64) -> bool;

        fn create_queue(priority: Priority) -> Result<QueueHandle>;
        fn destroy_queue(queue: QueueHandle);
        fn synchronize(queue: QueueHandle) -> Result<()>;
        fn is_known_idle(queue: QueueHandle) -> bool;

        /// Records an event, and makes sure that the queue will reach it.
        fn fence(queue: QueueHandle, timed: bool) -> Result<Fence>;
        /// Needs no bound device.
        fn release_fence(fence: Fence);
        fn has_passed(fence: Fence) -> Result<bool>;
        fn wait_on_host(fence: Fence) -> Result<()>;
        fn wait_on_queue(queue: QueueHandle, fence: Fence) -> Result<()>;
        fn elapsed(start: Fence, end: Fence) -> Result<Duration>;
        /// Runs `task` on a worker when the fence has passed, or the device has failed.
        fn notify(fence: Fence, task: Task) -> Result<()>;

        fn allocate(queue: QueueHandle, bytes: usize) -> Result<MemoryHandle>;
        /// Whether `free` may be given a queue whose work still uses the memory.
        fn frees_in_order() -> bool;
        fn free(behind: Option<QueueHandle>, memory: MemoryHandle);
        /// Whether memory that is no longer used may be given to another buffer.
        fn may_reuse(memory: MemoryHandle) -> bool;
        fn trim() -> Result<()>;
        fn allocate_host(bytes: usize) -> Result<HostBlock>;
        fn free_host(block: HostBlock);

        fn max_image_size(dimensions: u8) -> Result<[usize; 3]>;
        fn create_image(format: &ImageFormat) -> Result<ImageHandle>;
        /// What a kernel is given to read the image through `sampler`, or with none to write it.
        fn image_object(image: ImageHandle, format: &ImageFormat, sampler: Option<Sampler>) -> Result<ObjectHandle>;
        fn destroy_image(image: ImageHandle, objects: &[(Option<Sampler>, ObjectHandle)]);
        /// Only where samplers are parameters.
        fn sampler(sampler: Sampler) -> Result<ObjectHandle>;
        /// Only where there are tensor maps.
        fn encode_tensor_map(layout: &TensorLayout, scalar: Scalar, address: u64) -> Result<[u8; 128]>;

        fn function(program: ModuleHandle, symbol: &CStr) -> Result<(FunctionHandle, Limits)>;
        /// Needs no bound device.
        fn release_function(function: FunctionHandle);
        fn set_cache_preference(function: FunctionHandle, preference: cudaFuncCache) -> Result<()>;
        /// Lets a kernel have this much dynamic shared memory.
        fn allow_shared(function: FunctionHandle, bytes: usize) -> Result<()>;
        /// Only where the threads of a multiprocessor are known.
        fn resident_blocks(function: FunctionHandle, threads: usize, shared_bytes: usize) -> Result<usize>;
        fn unload(program: ModuleHandle);
    }
}
