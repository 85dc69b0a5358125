//! Lists CUDA devices, without making a context.

use std::ffi::CStr;
use std::sync::OnceLock;

use kiln_sys::Missing;
use kiln_sys::cuda::{Api, CUdevice, CUdevice_attribute, CUresult};

use super::emulator;
use crate::error::bail;
use crate::{Backend, DeviceInfo, DeviceKind, Result};

pub(crate) fn devices() -> Result<Vec<DeviceInfo>> {
    static DEVICES: OnceLock<Result<Vec<DeviceInfo>>> = OnceLock::new();
    DEVICES.get_or_init(|| list(api(false)?, false)).clone()
}

/// The built-in emulator, or the system's driver.
pub(super) fn api(is_built_in: bool) -> Result<&'static Api> {
    match is_built_in {
        true => emulator::api(),
        false => Ok(kiln_sys::cuda::api()?),
    }
}

pub(super) fn is_emulator(api: &Api) -> bool {
    let mut name = [0u8; 32];
    // SAFETY: the name has room for the length given, and its last byte stays zero.
    let _ = unsafe { api.cuDeviceGetName(name.as_mut_ptr().cast(), 31, 0) };
    CStr::from_bytes_until_nul(&name).is_ok_and(|name| name.to_str() == Ok(emulator::DEVICE_NAME))
}

pub(super) fn list(api: &'static Api, is_built_in: bool) -> Result<Vec<DeviceInfo>> {
    let probe = Probe { api, device: 0 };
    // SAFETY: neither call takes anything but a place for its result.
    let count: i32 = unsafe {
        cu!(probe, cuInit(0))?;
        cu_get!(probe, cuDeviceGetCount())?
    };
    if count <= 0 {
        bail!(
            Unavailable,
            "the CUDA driver sees no GPU; check `nvidia-smi` and CUDA_VISIBLE_DEVICES"
        );
    }
    (0..count as usize)
        .map(|index| Probe::new(probe.api, index)?.describe(index, is_built_in))
        .collect()
}

pub(super) struct Probe {
    pub api: &'static Api,
    pub device: CUdevice,
}

impl Probe {
    pub fn new(api: &'static Api, index: usize) -> Result<Self> {
        let mut probe = Self { api, device: 0 };
        // SAFETY: the driver checks the index.
        probe.device = unsafe { cu_get!(probe, cuDeviceGet(index as i32))? };
        Ok(probe)
    }

    pub fn check(&self, call: &'static str, status: Result<CUresult, Missing>) -> Result<()> {
        match status {
            Ok(CUresult::CUDA_SUCCESS) => Ok(()),
            failure => Err(super::error(self.api, call, failure)),
        }
    }

    pub fn version(&self) -> Result<i32> {
        // SAFETY: it takes only a place for its result.
        unsafe { cu_get!(self, cuDriverGetVersion()) }
    }

    pub fn get(&self, attribute: CUdevice_attribute) -> Result<usize> {
        // SAFETY: the driver checks the attribute and the device.
        let value: i32 = unsafe { cu_get!(self, cuDeviceGetAttribute(attribute, self.device))? };
        Ok(value.max(0) as usize)
    }

    /// The attribute and the next two, which are its y and z.
    pub fn get_three(&self, x: CUdevice_attribute) -> Result<[usize; 3]> {
        let at = |offset| self.get(CUdevice_attribute(x.0 + offset));
        Ok([at(0)?, at(1)?, at(2)?])
    }

    fn describe(&self, index: usize, is_built_in: bool) -> Result<DeviceInfo> {
        use CUdevice_attribute as A;
        let mut name = [0u8; 256];
        // SAFETY: the name has room for the length given, and its last byte stays zero.
        let memory_bytes: usize = unsafe {
            cu!(
                self,
                cuDeviceGetName(name.as_mut_ptr().cast(), 255, self.device)
            )?;
            cu_get!(self, cuDeviceTotalMem_v2(self.device))?
        };
        let version = self.version()?;
        let major = self.get(A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)? as u32;
        let minor = self.get(A::CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)? as u32;
        let shared = self.get(A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let opt_in = self.get(A::CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        let is_emulated = is_emulator(self.api);
        Ok(DeviceInfo {
            backend: Backend::Cuda,
            index,
            name: CStr::from_bytes_until_nul(&name)
                .unwrap_or_default()
                .to_string_lossy()
                .into(),
            vendor: if is_emulated { "kiln" } else { "NVIDIA" }.into(),
            platform: "CUDA".into(),
            driver_version: format!("{}.{}", version / 1000, version % 1000 / 10),
            kind: if is_emulated {
                DeviceKind::Cpu
            } else {
                DeviceKind::Gpu
            },
            compute_capability: Some((major, minor)),
            compute_units: self.get(A::CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?,
            clock_mhz: (self.get(A::CU_DEVICE_ATTRIBUTE_CLOCK_RATE)? / 1000) as u32,
            memory_bytes: memory_bytes as u64,
            max_allocation_bytes: memory_bytes as u64,
            cache_bytes: self.get(A::CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE)?,
            max_block_threads: self.get(A::CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?,
            max_block: self.get_three(A::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            max_grid: self.get_three(A::CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?,
            max_shared_bytes: shared.max(opt_in),
            warp_size: self.get(A::CU_DEVICE_ATTRIBUTE_WARP_SIZE)?.max(1),
            alignment: 256,
            extensions: Vec::new(),
            is_emulated,
            is_built_in,
        })
    }
}
