//! The OpenCL backend: the context, and errors. It uses only OpenCL 1.2 calls.

/// Calls an OpenCL function, and turns its status into a `Result`.
macro_rules! cl {
    ($context:expr, $function:ident($($arg:expr),* $(,)?)) => {
        $context.check(stringify!($function), $context.api.$function($($arg),*))
    };
}

/// Calls an OpenCL function that returns an object, and whose last parameter receives its status.
macro_rules! cl_new {
    ($context:expr, $function:ident($($arg:expr),* $(,)?)) => {{
        let mut status = 0;
        match $context.api.$function($($arg,)* &mut status) {
            Ok(object) => $context.check(stringify!($function), Ok(status)).map(|()| object),
            Err(missing) => Err($crate::Error::from(missing)),
        }
    }};
}

/// Asks a `clGet…Info` function for a plain value, which is left zero if the answer is shorter.
macro_rules! cl_get {
    ($context:expr, $function:ident($($arg:expr),*) -> $ty:ty) => {{
        let mut value = <$ty>::default();
        let place = (&raw mut value).cast();
        cl!($context, $function($($arg,)* size_of::<$ty>(), place, std::ptr::null_mut())).map(|()| value)
    }};
}

pub(super) mod build;
mod discover;
mod disjoint;
mod foreign;
mod image;
mod kernel;
mod memory;
mod parts;
pub(super) mod profile;
mod queue;

use std::ptr::null_mut;
use std::sync::OnceLock;

pub(crate) use discover::devices;
use disjoint::Disjoint;
use kiln_sys::Missing;
use kiln_sys::opencl::*;

use super::Poison;
use crate::sync::{Mutex, lock};
use crate::vocabulary::{Convention, Facts, ObjectHandle, QueueHandle, Sampler};
use crate::{DeviceInfo, Error, ErrorKind, Result};

/// A context, and the one of its devices that is used.
pub(crate) struct Context {
    pub api: &'static Api,
    pub platform: cl_platform_id,
    pub device: cl_device_id,
    pub context: cl_context,
    pub(super) poison: Poison,
    /// Maps pinned memory, so that pinning waits for no user's work.
    mapper: OnceLock<Result<QueueHandle>>,
    samplers: Mutex<Vec<(Sampler, ObjectHandle)>>,
    disjoint: Option<Mutex<Disjoint>>,
}

// SAFETY: every OpenCL call is thread-safe but `clSetKernelArg`, which is made under a lock.
unsafe impl Send for Context {}
// SAFETY: as for `Send`.
unsafe impl Sync for Context {}

impl Context {
    fn without_context(info: &DeviceInfo) -> Result<Self> {
        let (platform, device) = discover::ids(info.index)?;
        Ok(Self {
            api: api()?,
            platform,
            device,
            context: null_mut(),
            poison: Poison::default(),
            mapper: OnceLock::new(),
            samplers: Mutex::default(),
            disjoint: Disjoint::is_needed(info).then(Mutex::default),
        })
    }

    pub(super) fn open(info: &DeviceInfo) -> Result<Self> {
        let mut context = Self::without_context(info)?;
        let device = context.device;
        let properties = [
            CL_CONTEXT_PLATFORM as _,
            context.platform.expose_provenance() as _,
            0,
        ];
        // SAFETY: the list ends in zero, and there is one device.
        context.context = unsafe {
            cl_new!(
                context,
                clCreateContext(properties.as_ptr(), 1, &device, None, null_mut())
            )?
        };
        Ok(context)
    }

    pub fn facts(&self) -> Facts {
        Facts {
            has_addresses: false,
            widest_fill: 128,
            threads_per_multiprocessor: None,
            shared_bytes_unasked: usize::MAX,
            has_cooperative_launch: false,
            has_clusters: false,
            has_dependent_launch: false,
            has_tensor_maps: false,
            // kDLOpenCL.
            dlpack_device_types: &[4],
            convention: Convention {
                shared_arrays_are_parameters: true,
                samplers_are_parameters: true,
                images_are_integers: false,
                pads_three_lanes: true,
                needs_aligned_vectors: false,
            },
        }
    }

    /// OpenCL has no context that all libraries share.
    pub fn is_default_context(&self) -> bool {
        false
    }

    #[inline]
    pub fn check(&self, call: &'static str, status: Result<cl_int, Missing>) -> Result<()> {
        match status {
            Ok(CL_SUCCESS) => Ok(()),
            failure => Err(self.poison.note(error(call, failure))),
        }
    }
}

impl Drop for Context {
    fn drop(&mut self) {
        if let Some(Ok(queue)) = self.mapper.get() {
            self.destroy_queue(*queue);
        }
        // SAFETY: each object is this context's, and OpenCL keeps it for work in flight.
        unsafe {
            for (_, sampler) in lock(&self.samplers).drain(..) {
                let _ = self.api.clReleaseSampler(sampler.get());
            }
            if !self.context.is_null() {
                let _ = self.api.clReleaseContext(self.context);
            }
        }
    }
}

/// What NVIDIA's driver returns after a kernel's bad access.
const NVIDIA_ILLEGAL_ACCESS: cl_int = -9999;

#[cold]
fn error(call: &'static str, status: Result<cl_int, Missing>) -> Error {
    let status = match status {
        Ok(status) => status,
        Err(missing) => return missing.into(),
    };
    // OpenCL has no code for a failed kernel. Drivers report one through the next wait.
    let is_wait = matches!(call, "clFinish" | "clWaitForEvents" | "clGetEventInfo");
    let kind = match status {
        CL_MEM_OBJECT_ALLOCATION_FAILURE | CL_OUT_OF_HOST_MEMORY => ErrorKind::OutOfMemory,
        NVIDIA_ILLEGAL_ACCESS | CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST => ErrorKind::Fault,
        _ if is_wait => ErrorKind::Fault,
        CL_OUT_OF_RESOURCES | CL_INVALID_BUFFER_SIZE if call == "clCreateBuffer" => {
            ErrorKind::OutOfMemory
        }
        CL_IMAGE_FORMAT_NOT_SUPPORTED => ErrorKind::Unsupported,
        _ => ErrorKind::Driver,
    };
    let name = error_name(status).map_or_else(|| format!("code {status}"), String::from);
    let message = match kind {
        ErrorKind::Fault => format!(
            "work on the device failed ({name}, seen in {call}), most likely by a kernel's access \
             out of bounds; the device cannot be used again"
        ),
        _ => format!("{call} failed: {name}"),
    };
    Error::new(kind, message).in_call(call, Some(status.into()))
}
