//! The two backends. Each only translates: validation and ordering are done above them.
//!
//! Methods take raw handles, yet most are not `unsafe`: a `Handle` is private to the crate, comes
//! from the same driver, and is owned by the type that passes it. What is `unsafe` is the work that
//! touches memory later. All methods want the device bound, unless they say otherwise.

pub(crate) mod compile;
pub(crate) mod cuda;
mod facts;
pub(crate) mod opencl;
#[cfg(test)]
mod parser_tests;
pub(crate) mod profile;

use std::ffi::CStr;
use std::sync::OnceLock;
use std::time::Duration;

pub(crate) use self::cuda::emulator::devices as emulated_devices;
pub(crate) use facts::Facts;

use crate::command::{Command, Move};
use crate::interop::RawDevice;
use crate::kernel::Limits;
use crate::launch::Geometry;
use crate::memory::{ImageFormat, Sampler};
use crate::stream::Priority;
use crate::workers::Job;
use crate::{Backend, DeviceInfo, Error, Kernel, Result};

/// A driver's object, or an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Handle(usize);

impl Handle {
    pub const NULL: Self = Self(0);

    #[inline]
    pub fn new<T>(pointer: *mut T) -> Self {
        Self(pointer.expose_provenance())
    }

    pub fn from_address(address: u64) -> Self {
        Self(address as usize)
    }

    #[inline]
    pub fn get<T>(self) -> *mut T {
        std::ptr::with_exposed_provenance_mut(self.0)
    }

    #[inline]
    pub fn address(self) -> u64 {
        self.0 as u64
    }
}

/// The address and the size of each argument of a launch.
pub(crate) trait Arguments: Iterator<Item = (*const u64, usize)> + Clone {}

impl<I: Iterator<Item = (*const u64, usize)> + Clone> Arguments for I {}

/// A recorded event.
#[derive(Clone, Copy)]
pub(crate) struct Fence {
    event: Handle,
    timed: bool,
}

/// Pinned host memory.
#[derive(Clone, Copy)]
pub(crate) struct HostBlock {
    pub pointer: Handle,
    /// The `cl_mem` that is mapped there.
    mapped: Handle,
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

macro_rules! dispatch {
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

    #[inline]
    pub fn cuda(&self) -> Option<&cuda::Context> {
        match self {
            Self::Cuda(context) => Some(context),
            Self::OpenCl(_) => None,
        }
    }

    pub fn opencl(&self) -> Option<&opencl::Context> {
        match self {
            Self::Cuda(_) => None,
            Self::OpenCl(context) => Some(context),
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
        self.cuda().map_or(Ok(None), cuda::Context::bind)
    }

    /// Binds and relaxes. CUDA forbids waits, queries and allocations during a capture otherwise.
    #[inline]
    pub fn enter(&self) -> Result<Entered> {
        let bound = self.bind()?;
        Ok((self.relax(), bound))
    }

    #[inline]
    pub fn relax(&self) -> Relaxed {
        self.cuda().and_then(cuda::Context::relax)
    }

    /// Needs no bound device.
    ///
    /// # Safety
    /// All that `command` names is valid, and stays so until the queue has run it.
    #[inline]
    pub unsafe fn enqueue(&self, queue: Handle, command: Command<'_>) -> Result<()> {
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
    pub unsafe fn enqueue_awaited(&self, queue: Handle, copy: &Move) -> Result<()> {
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
    pub unsafe fn enqueue_fenced(&self, queue: Handle, copy: &Move) -> Result<Fence> {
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
        queue: Handle,
        kernel: &Kernel,
        geometry: &Geometry,
        args: impl Arguments,
    ) -> Result<()> {
        // SAFETY: the caller's promise.
        unsafe {
            match self {
                _ if geometry.is_empty() => Ok(()),
                Self::Cuda(context) => context.hoping_bound(queue, || {
                    context.launch(queue.get(), kernel.0.handle, geometry, args.clone())
                }),
                Self::OpenCl(context) => context.launch(queue.get(), &kernel.0, geometry, args),
            }
        }
    }

    /// Whether releasing a module or pinned memory now would wait for this queue.
    pub fn release_would_wait(&self, queue: Handle) -> bool {
        self.cuda().is_some_and(|cuda| !cuda.is_known_idle(queue))
    }

    /// Whether a number is the address of memory that a kernel can reach, or of its end.
    pub fn is_address(&self, value: u64) -> bool {
        self.cuda().is_some_and(|cuda| cuda.is_address(value))
    }

    dispatch! {
        fn facts() -> Facts;

        fn create_queue(priority: Priority) -> Result<Handle>;
        fn destroy_queue(queue: Handle);
        fn synchronize(queue: Handle) -> Result<()>;
        fn is_known_idle(queue: Handle) -> bool;

        /// Records an event, and makes sure that the queue will reach it.
        fn fence(queue: Handle, timed: bool) -> Result<Fence>;
        /// Needs no bound device.
        fn release_fence(fence: Fence);
        fn has_passed(fence: Fence) -> Result<bool>;
        fn wait_on_host(fence: Fence) -> Result<()>;
        fn wait_on_queue(queue: Handle, fence: Fence) -> Result<()>;
        fn elapsed(start: Fence, end: Fence) -> Result<Duration>;
        /// Runs `job` on a worker when the fence has passed, or the device has failed.
        fn notify(fence: Fence, job: Job) -> Result<()>;

        fn allocate(queue: Handle, bytes: usize) -> Result<Handle>;
        /// Whether `free` may be given a queue whose work still uses the memory.
        fn frees_in_order() -> bool;
        fn free(behind: Option<Handle>, memory: Handle);
        fn trim() -> Result<()>;
        fn allocate_host(bytes: usize) -> Result<HostBlock>;
        fn free_host(block: HostBlock);

        fn max_image_size(dimensions: u8) -> Result<[usize; 3]>;
        fn create_image(format: &ImageFormat) -> Result<Handle>;
        /// What a kernel is given to read the image through `sampler`, or with none to write it.
        fn image_object(image: Handle, format: &ImageFormat, sampler: Option<Sampler>) -> Result<Handle>;
        fn destroy_image(image: Handle, objects: &[(Option<Sampler>, Handle)]);

        fn function(program: Handle, symbol: &CStr) -> Result<(Handle, Limits)>;
        /// Needs no bound device.
        fn release_function(function: Handle);
        fn unload(program: Handle);
    }
}
