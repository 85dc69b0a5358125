//! The CUDA backend: the context, and errors.

/// Calls a driver function, and turns its status into a `Result`.
macro_rules! cu {
    ($context:expr, $function:ident($($arg:expr),* $(,)?)) => {
        $context.check(stringify!($function), $context.api.$function($($arg),*))
    };
}

/// Calls a driver function whose first parameter receives its result.
macro_rules! cu_get {
    ($context:expr, $function:ident($($arg:expr),* $(,)?)) => {{
        let mut result = Default::default();
        cu!($context, $function(&mut result, $($arg),*)).map(|()| result)
    }};
}

pub(super) mod build;
mod discover;
pub(crate) mod emulator;
mod foreign;
mod graph;
mod helpers;
mod image;
mod kernel;
mod memory;
pub(super) mod profile;
mod queue;

use std::cell::Cell;
use std::marker::PhantomData;
use std::sync::OnceLock;

pub(crate) use discover::devices;
use kiln_sys::Missing;
use kiln_sys::cuda::{Api, CUcontext, CUdevice, CUdevice_attribute, CUresult, CUstreamCaptureMode};

use super::Poison;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{
    ContextHandle, Convention, EventHandle, Facts, FunctionHandle, Handle, ModuleHandle,
    QueueHandle,
};
use crate::{DeviceInfo, Error, ErrorKind, Result};

thread_local! {
    /// The context that was current on this thread when kiln last looked.
    static LAST_BOUND: Cell<ContextHandle> = const { Cell::new(Handle::NULL) };
}

/// A device's primary context, or another library's.
pub(crate) struct Context {
    pub api: &'static Api,
    pub device: CUdevice,
    /// The driver's, such as 13000.
    pub version: i32,
    threads_per_multiprocessor: usize,
    cooperative_launch: bool,
    /// Whether it has compute capability 9.0 or more.
    is_hopper: bool,
    pub(super) poison: Poison,
    context: ContextHandle,
    is_primary: bool,
    has_pools: bool,
    is_emulated: bool,
    /// Events without timing, to be recorded again.
    spare_events: Mutex<Vec<EventHandle>>,
    /// The module and the function of each of kiln's own kernels.
    helpers: [OnceLock<Result<(ModuleHandle, FunctionHandle)>>; 2],
    /// Devices that were offered direct access to this one's pool.
    peers: Mutex<Vec<CUdevice>>,
}

/// Makes the context that was current before current again, when dropped.
pub(crate) struct Pushed {
    api: &'static Api,
    same_thread: PhantomData<*const ()>,
}

impl Drop for Pushed {
    fn drop(&mut self) {
        LAST_BOUND.set(Handle::NULL);
        // SAFETY: this undoes one push on this thread.
        let _ = unsafe { self.api.cuCtxPopCurrent_v2(&mut std::ptr::null_mut()) };
    }
}

/// Restores the thread's capture mode when dropped.
pub(crate) struct Relaxed {
    api: &'static Api,
    before: CUstreamCaptureMode,
    same_thread: PhantomData<*const ()>,
}

impl Drop for Relaxed {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the mode outlives the call.
        let _ = unsafe { self.api.cuThreadExchangeStreamCaptureMode(&mut self.before) };
    }
}

impl Context {
    fn without_context(info: &DeviceInfo) -> Result<Self> {
        use CUdevice_attribute as A;
        let probe = discover::Probe::new(discover::api(info.is_built_in)?, info.index)?;
        Ok(Self {
            api: probe.api,
            device: probe.device,
            version: probe.version()?,
            threads_per_multiprocessor: probe
                .get(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?,
            cooperative_launch: probe.get(A::CU_DEVICE_ATTRIBUTE_COOPERATIVE_LAUNCH)? != 0,
            is_hopper: info.compute_capability >= Some((9, 0)),
            has_pools: probe.get(A::CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED)? != 0,
            poison: Poison::default(),
            context: Handle::NULL,
            is_primary: false,
            is_emulated: info.is_emulated(),
            spare_events: Mutex::default(),
            helpers: Default::default(),
            peers: Mutex::default(),
        })
    }

    pub(super) fn open(info: &DeviceInfo) -> Result<Self> {
        let mut context = Self::without_context(info)?;
        let _relaxed = context.relax();
        // SAFETY: the device is the driver's own.
        let primary = unsafe { cu_get!(context, cuDevicePrimaryCtxRetain(context.device))? };
        (context.context, context.is_primary) = (Handle::new(primary), true);
        Ok(context)
    }

    pub fn raw(&self) -> CUcontext {
        self.context.get()
    }

    pub fn facts(&self) -> Facts {
        let is_hopper = self.is_hopper;
        Facts {
            has_addresses: true,
            widest_fill: 4,
            threads_per_multiprocessor: Some(self.threads_per_multiprocessor),
            shared_bytes_unasked: 48 << 10,
            has_cooperative_launch: self.cooperative_launch,
            has_clusters: is_hopper,
            has_dependent_launch: is_hopper,
            has_tensor_maps: is_hopper,
            // kDLCUDA and kDLCUDAManaged.
            dlpack_device_types: &[2, 13],
            convention: Convention {
                shared_arrays_are_parameters: false,
                samplers_are_parameters: false,
                images_are_integers: true,
                pads_three_lanes: false,
                needs_aligned_vectors: true,
            },
        }
    }

    pub fn is_default_context(&self) -> bool {
        self.is_primary
    }

    /// Makes this context current. On a thread that had none it stays so. Any other is only
    /// covered for a while, since libraries such as PyTorch take it to be their device.
    #[inline]
    pub(super) fn bind(&self) -> Result<Option<Pushed>> {
        // SAFETY: the context is retained for as long as `self` lives.
        let pushed = unsafe {
            match cu_get!(self, cuCtxGetCurrent())? {
                current if current == self.raw() => None,
                current if current.is_null() => {
                    cu!(self, cuCtxSetCurrent(self.raw())).map(|()| None)?
                }
                _ => cu!(self, cuCtxPushCurrent_v2(self.raw())).map(|()| {
                    Some(Pushed {
                        api: self.api,
                        same_thread: PhantomData,
                    })
                })?,
            }
        };
        LAST_BOUND.set(self.context);
        Ok(pushed)
    }

    /// Launches without first asking for the current context, which is a measurable part of a
    /// launch. If another library has changed it, the driver either goes by the stream's own
    /// context or refuses the call, and then it is made again.
    #[inline]
    pub(super) fn hoping_bound(
        &self,
        queue: QueueHandle,
        launch: impl Fn() -> Result<()>,
    ) -> Result<()> {
        let mut bound = None;
        if LAST_BOUND.get() != self.context || foreign::is_default_stream(queue) {
            bound = Some(self.bind()?);
        }
        loop {
            match launch() {
                Err(error) if bound.is_none() && !error.is_fatal() => bound = Some(self.bind()?),
                result => return result,
            }
        }
    }

    #[inline]
    pub(super) fn relax(&self) -> Option<Relaxed> {
        let mut before = CUstreamCaptureMode::CU_STREAM_CAPTURE_MODE_RELAXED;
        // SAFETY: the mode outlives the call.
        let status = unsafe { self.api.cuThreadExchangeStreamCaptureMode(&mut before) };
        (status == Ok(CUresult::CUDA_SUCCESS)).then(|| Relaxed {
            api: self.api,
            before,
            same_thread: PhantomData,
        })
    }

    #[inline]
    pub fn check(&self, call: &'static str, status: Result<CUresult, Missing>) -> Result<()> {
        match status {
            Ok(CUresult::CUDA_SUCCESS) => Ok(()),
            failure => Err(self.poison.note(error(self.api, call, failure))),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if self.context == Handle::NULL {
            return;
        }
        let _relaxed = self.relax();
        // SAFETY: each handle is this context's, and nothing uses it any more.
        unsafe {
            if let Ok(_bound) = self.bind() {
                for event in lock(&self.spare_events).drain(..) {
                    let _ = self.api.cuEventDestroy_v2(event.get());
                }
                for (module, _) in self.helpers.iter().filter_map(OnceLock::get).flatten() {
                    self.unload(*module);
                }
            }
            if self.is_primary {
                let _ = self.api.cuDevicePrimaryCtxRelease_v2(self.device);
            }
        }
    }
}

#[cold]
fn error(api: &Api, call: &'static str, status: Result<CUresult, Missing>) -> Error {
    let status = match status {
        Ok(status) => status,
        Err(missing) => return missing.into(),
    };
    let kind = match status.0 {
        // The header says of each that the context is lost: a contained or uncorrectable memory
        // error, a bad access, a timeout, an assertion, a trap, or the end of an MPS client.
        214 | 226 | 700 | 702 | 710 | 714..=719 | 721 | 810 | 911 => ErrorKind::Fault,
        2 => ErrorKind::OutOfMemory,
        // No device, the stub library, and a driver that does not match its kernel module.
        34 | 35 | 46 | 100 | 802..=804 => ErrorKind::Unavailable,
        801 => ErrorKind::Unsupported,
        900..=908 => ErrorKind::Capture,
        _ => ErrorKind::Driver,
    };
    let mut text = std::ptr::null();
    // SAFETY: the driver gives a static string, or leaves the pointer null for an unknown code.
    let meaning = unsafe {
        let _ = api.cuGetErrorString(status, &mut text);
        (!text.is_null()).then(|| std::ffi::CStr::from_ptr(text).to_string_lossy())
    };
    let meaning = meaning.unwrap_or("an error that kiln does not know".into());
    let name = status
        .name()
        .map_or_else(|| format!("code {}", status.0), String::from);
    let message = match kind {
        // The emulator's text is a whole report.
        ErrorKind::Fault if discover::is_emulator(api) => meaning.into(),
        ErrorKind::Fault => format!(
            "work on the device failed: {meaning} ({name}, seen in {call}); the device cannot be \
             used again in this process"
        ),
        _ => format!("{call} failed: {meaning} ({name})"),
    };
    Error::new(kind, message).in_call(call, Some(status.0.into()))
}
