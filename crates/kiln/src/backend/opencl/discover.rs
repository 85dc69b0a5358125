//! Lists the devices of all OpenCL platforms.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::OnceLock;

use kiln_sys::Missing;
use kiln_sys::opencl::*;

use crate::error::bail;
use crate::vocabulary::{ContextHandle, Handle};
use crate::{Backend, DeviceInfo, DeviceKind, Result};

struct Found {
    platform: ContextHandle,
    device: ContextHandle,
    info: DeviceInfo,
}

/// Listed once: drivers start up in the first call, and not all of them do that thread-safely.
fn found() -> Result<&'static [Found]> {
    static FOUND: OnceLock<Result<Vec<Found>>> = OnceLock::new();
    let found = FOUND.get_or_init(|| Probe { api: api()? }.list());
    found.as_deref().map_err(Clone::clone)
}

pub(crate) fn devices() -> Result<Vec<DeviceInfo>> {
    Ok(found()?.iter().map(|found| found.info.clone()).collect())
}

pub(super) fn ids(index: usize) -> Result<(cl_platform_id, cl_device_id)> {
    let Found {
        platform, device, ..
    } = &found()?[index];
    Ok((platform.get(), device.get()))
}

struct Probe {
    api: &'static Api,
}

/// Asks for the length of a list, and then for the list.
fn list<T>(ask: impl Fn(cl_uint, *mut *mut T, *mut cl_uint) -> Result<()>) -> Result<Vec<*mut T>> {
    let mut count = 0;
    ask(0, null_mut(), &mut count)?;
    let mut items = vec![null_mut(); count as usize];
    if count > 0 {
        ask(count, items.as_mut_ptr(), null_mut())?;
    }
    Ok(items)
}

fn text(ask: impl Fn(usize, *mut c_void, *mut usize) -> Result<()>) -> Result<String> {
    let mut size = 0;
    ask(0, null_mut(), &mut size)?;
    let mut bytes = vec![0u8; size];
    ask(size, bytes.as_mut_ptr().cast(), null_mut())?;
    Ok(String::from_utf8_lossy(&bytes)
        .trim_matches(['\0', ' '])
        .into())
}

impl Probe {
    fn check(&self, call: &'static str, status: Result<cl_int, Missing>) -> Result<()> {
        match status {
            // Both leave the count at zero.
            Ok(CL_SUCCESS | CL_PLATFORM_NOT_FOUND_KHR | CL_DEVICE_NOT_FOUND) => Ok(()),
            failure => Err(super::error(call, failure)),
        }
    }

    fn list(&self) -> Result<Vec<Found>> {
        // SAFETY: `list` gives room for the count that it passes.
        let platforms =
            list(|n, ids, count| unsafe { cl!(self, clGetPlatformIDs(n, ids, count)) })?;
        let (mut found, mut failure) = (Vec::new(), None);
        for &platform in &platforms {
            // SAFETY: as above, and the platform is the loader's own.
            let devices = list(|n, ids, count| unsafe {
                cl!(
                    self,
                    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, n, ids, count)
                )
            });
            // One broken driver must not hide the others.
            let described = devices.and_then(|devices| {
                devices.into_iter().try_for_each(|device| {
                    found.push(Found {
                        platform: Handle::new(platform),
                        device: Handle::new(device),
                        info: self.describe(found.len(), platform, device)?,
                    });
                    Ok(())
                })
            });
            failure = failure.or(described.err());
        }
        match (found.is_empty(), failure) {
            (false, _) => Ok(found),
            (true, Some(failure)) => Err(failure),
            (true, None) if platforms.iter().any(|&platform| self.is_pocl(platform)) => bail!(
                Unavailable,
                "PoCL lists no device, as it does when it cannot write to its cache; set \
                 POCL_CACHE_DIR to a folder that it can write to"
            ),
            (true, None) => bail!(
                Unavailable,
                "no OpenCL driver has a device; install your GPU's, or one for the CPU \
                 (`apt install pocl-opencl-icd` on Debian and Ubuntu)"
            ),
        }
    }

    fn is_pocl(&self, platform: cl_platform_id) -> bool {
        // SAFETY: `text` gives room for the size that it passes, and the platform is the loader's own.
        let name = text(|size, to, needed| unsafe {
            cl!(
                self,
                clGetPlatformInfo(platform, CL_PLATFORM_NAME, size, to, needed)
            )
        });
        name.is_ok_and(|name| name == "Portable Computing Language")
    }

    fn describe(
        &self,
        index: usize,
        platform: cl_platform_id,
        device: cl_device_id,
    ) -> Result<DeviceInfo> {
        /// From `cl_nv_device_attribute_query`.
        const CL_DEVICE_WARP_SIZE_NV: cl_device_info = 0x4003;
        macro_rules! get {
            ($name:expr, $ty:ty) => {
                // SAFETY: the device is the driver's own, and the value has the size that is passed.
                unsafe { cl_get!(self, clGetDeviceInfo(device, $name) -> $ty)? }
            };
        }
        let about_device = |name| {
            // SAFETY: `text` gives room for the size that it passes.
            text(|n, to, size| unsafe { cl!(self, clGetDeviceInfo(device, name, n, to, size)) })
        };
        let about_platform = |name| {
            // SAFETY: as above.
            text(|n, to, size| unsafe { cl!(self, clGetPlatformInfo(platform, name, n, to, size)) })
        };

        let extensions = about_device(CL_DEVICE_EXTENSIONS)?;
        let version = about_platform(CL_PLATFORM_VERSION)?;
        let version = version.split(' ').nth(1).unwrap_or_default();
        let max_block = get!(CL_DEVICE_MAX_WORK_ITEM_SIZES, [usize; 16]);
        Ok(DeviceInfo {
            is_emulated: false,
            is_built_in: false,
            backend: Backend::OpenCl,
            index,
            name: about_device(CL_DEVICE_NAME)?,
            vendor: about_device(CL_DEVICE_VENDOR)?,
            platform: format!("{} (OpenCL {version})", about_platform(CL_PLATFORM_NAME)?),
            driver_version: about_device(CL_DRIVER_VERSION)?,
            // A simulator claims to be every kind at once.
            kind: match get!(CL_DEVICE_TYPE, cl_device_type) & !CL_DEVICE_TYPE_DEFAULT {
                CL_DEVICE_TYPE_GPU => DeviceKind::Gpu,
                CL_DEVICE_TYPE_CPU => DeviceKind::Cpu,
                _ => DeviceKind::Other,
            },
            compute_capability: None,
            compute_units: get!(CL_DEVICE_MAX_COMPUTE_UNITS, u32) as usize,
            clock_mhz: get!(CL_DEVICE_MAX_CLOCK_FREQUENCY, u32),
            memory_bytes: get!(CL_DEVICE_GLOBAL_MEM_SIZE, u64),
            max_allocation_bytes: get!(CL_DEVICE_MAX_MEM_ALLOC_SIZE, u64),
            cache_bytes: get!(CL_DEVICE_GLOBAL_MEM_CACHE_SIZE, u64) as usize,
            max_block_threads: get!(CL_DEVICE_MAX_WORK_GROUP_SIZE, usize),
            max_block: std::array::from_fn(|d| max_block[d].max(1)),
            // OpenCL states no limit, but drivers count groups in 32 bits.
            max_grid: [u32::MAX as usize; 3],
            max_shared_bytes: get!(CL_DEVICE_LOCAL_MEM_SIZE, u64) as usize,
            warp_size: match extensions.contains("cl_nv_device_attribute_query") {
                true => get!(CL_DEVICE_WARP_SIZE_NV, u32) as usize,
                false => 1,
            },
            alignment: (get!(CL_DEVICE_MEM_BASE_ADDR_ALIGN, u32) as usize / 8).max(1),
            extensions: extensions.split_whitespace().map(String::from).collect(),
        })
    }
}
