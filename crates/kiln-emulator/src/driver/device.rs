//! The two devices, and what they say of themselves.

use std::ffi::{c_char, c_void};
use std::ptr::null_mut;

use kiln_sys::cuda::*;

use super::program::{In, Out};
use super::{DEVICE_NAME, DEVICES, Result, lock};
use crate::limits;

pub const THREADS_PER_MULTIPROCESSOR: u32 = 2048;
pub const BLOCKS_PER_MULTIPROCESSOR: u32 = limits::RESIDENT_BLOCKS / limits::MULTIPROCESSORS;
/// What each block takes of its multiprocessor's shared memory, beside its own.
pub const RESERVED_SHARED_BYTES: u32 = 1 << 10;
pub const SHARED_BYTES_PER_MULTIPROCESSOR: u32 = limits::SHARED_BYTES + RESERVED_SHARED_BYTES;
/// The most shared memory that a block gets without asking for more.
pub const DEFAULT_SHARED_BYTES: u32 = 48 << 10;
/// The largest texture or surface of one, two and three dimensions, in each of them.
pub const TEXTURE_SIDES: [u32; 3] = [32768, 32768, 16384];

pub struct Device {
    /// Null until it is first retained. It keeps its handle when it is reset.
    pub primary: CUcontext,
    pub primary_references: usize,
    pub primary_flags: u32,
    pub used_bytes: u64,
    pub default_pool: CUmemoryPool,
    pub pool: CUmemoryPool,
}

impl Device {
    pub fn new(pool: CUmemoryPool) -> Self {
        Self {
            primary: null_mut(),
            primary_references: 0,
            primary_flags: 0,
            used_bytes: 0,
            default_pool: pool,
            pool,
        }
    }
}

pub fn index(device: CUdevice) -> Result<usize> {
    match usize::try_from(device) {
        Ok(index @ ..DEVICES) => Ok(index),
        _ => fail!(
            CUDA_ERROR_INVALID_DEVICE,
            "there is no device {device}; the emulator has {DEVICES}"
        ),
    }
}

pub fn cuDriverGetVersion(version: Out<i32>) -> Result {
    version.set(CUDA_VERSION as i32)
}

/// The runtime API is built on these private tables, and asks for one before anything else.
pub fn cuGetExportTable(_table: Out<*const c_void>, id: In<CUuuid>) -> Result {
    // NVRTC asks for this one, for its cache, and does without. That deserves no warning.
    if id
        .get()?
        .bytes
        .map(|byte| byte as u8)
        .starts_with(&[0xDA, 0x91, 0x51, 0xD3])
    {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "the emulator has no cache for NVRTC"
        );
    }
    fail!(
        CUDA_ERROR_NOT_SUPPORTED,
        "the emulator cannot run the CUDA runtime API, nor libraries on it such as cuBLAS; load PTX with the driver API"
    )
}

pub fn cuDeviceGetCount(count: Out<i32>) -> Result {
    lock().and_then(|_driver| count.set(DEVICES as i32))
}

pub fn cuDeviceGet(device: Out<CUdevice>, ordinal: i32) -> Result {
    lock().and_then(|_driver| device.set(index(ordinal)? as CUdevice))
}

pub fn cuDeviceGetName(name: Out<c_char>, room: i32, device: CUdevice) -> Result {
    index(device)?;
    name.set_text(room.max(0) as usize, DEVICE_NAME).map(drop)
}

pub fn cuDeviceGetUuid(uuid: Out<CUuuid>, device: CUdevice) -> Result {
    let mut bytes = *b"kiln emulator  0";
    bytes[15] += index(device)? as u8;
    uuid.set(CUuuid {
        bytes: bytes.map(|byte| byte as c_char),
    })
}

pub fn cuDeviceGetPCIBusId(id: Out<c_char>, room: i32, device: CUdevice) -> Result {
    id.set_text(
        room.max(0) as usize,
        &format!("0000:{:02}:00.0", index(device)?),
    )
    .map(drop)
}

pub fn cuDeviceTotalMem_v2(bytes: Out<usize>, device: CUdevice) -> Result {
    index(device)?;
    bytes.set(lock()?.settings.memory_bytes as usize)
}

pub fn cuDeviceComputeCapability(major: Out<i32>, minor: Out<i32>, device: CUdevice) -> Result {
    index(device)?;
    major.set(8).and(minor.set(0))
}

pub fn cuDeviceCanAccessPeer(can: Out<i32>, device: CUdevice, peer: CUdevice) -> Result {
    can.set((index(device)? != index(peer)?).into())
}

pub fn cuDeviceGetAttribute(
    value: Out<i32>,
    attribute: CUdevice_attribute,
    device: CUdevice,
) -> Result {
    let device = index(device)?;
    let Some(name) = attribute
        .name()
        .and_then(|name| name.strip_prefix("CU_DEVICE_ATTRIBUTE_"))
    else {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{} is not an attribute of a device",
            attribute.0
        );
    };
    let axis = || {
        attribute.0 as usize - CUdevice_attribute::CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X.0 as usize
    };
    let answer = match name {
        "COMPUTE_CAPABILITY_MAJOR" => 8,
        "MAX_THREADS_PER_BLOCK" => limits::THREADS,
        "MAX_BLOCK_DIM_X" | "MAX_BLOCK_DIM_Y" | "MAX_BLOCK_DIM_Z" => limits::BLOCK[axis()],
        "MAX_GRID_DIM_X" | "MAX_GRID_DIM_Y" | "MAX_GRID_DIM_Z" => limits::GRID[axis() - 3],
        "WARP_SIZE" => 32,
        "MULTIPROCESSOR_COUNT" => limits::MULTIPROCESSORS,
        "MAX_THREADS_PER_MULTIPROCESSOR" => THREADS_PER_MULTIPROCESSOR,
        "MAX_BLOCKS_PER_MULTIPROCESSOR" => BLOCKS_PER_MULTIPROCESSOR,
        "MAX_REGISTERS_PER_BLOCK"
        | "MAX_REGISTERS_PER_MULTIPROCESSOR"
        | "TOTAL_CONSTANT_MEMORY" => 64 << 10,
        "MAX_SHARED_MEMORY_PER_BLOCK" => DEFAULT_SHARED_BYTES,
        "MAX_SHARED_MEMORY_PER_BLOCK_OPTIN" => limits::SHARED_BYTES,
        "MAX_SHARED_MEMORY_PER_MULTIPROCESSOR" => SHARED_BYTES_PER_MULTIPROCESSOR,
        "RESERVED_SHARED_MEMORY_PER_BLOCK" => RESERVED_SHARED_BYTES,
        "MAX_PITCH" | "MAXIMUM_TEXTURE2D_LINEAR_PITCH" => i32::MAX as u32,
        "TEXTURE_ALIGNMENT" | "SURFACE_ALIGNMENT" => 512,
        "TEXTURE_PITCH_ALIGNMENT" => 32,
        "MAXIMUM_TEXTURE1D_LINEAR_WIDTH" => 1 << 28,
        "PCI_BUS_ID" => device as u32,
        // These mean nothing here, but programs divide by them.
        "CLOCK_RATE" | "MEMORY_CLOCK_RATE" => 1_000_000,
        "GLOBAL_MEMORY_BUS_WIDTH" => 64,
        "L2_CACHE_SIZE" => 1 << 20,
        "SINGLE_TO_DOUBLE_PRECISION_PERF_RATIO" | "ASYNC_ENGINE_COUNT" => 1,
        "UNIFIED_ADDRESSING"
        | "CAN_MAP_HOST_MEMORY"
        | "HOST_REGISTER_SUPPORTED"
        | "MANAGED_MEMORY" => 1,
        "CONCURRENT_MANAGED_ACCESS" | "COOPERATIVE_LAUNCH" | "MEMORY_POOLS_SUPPORTED" => 1,
        _ if name.contains("MIPMAPPED") || name.contains("GATHER") || name.contains("CUBEMAP") => 0,
        _ if name.ends_with("_LAYERS") => 2048,
        _ if name.contains("1D_") => TEXTURE_SIDES[0],
        _ if name.contains("2D_") => TEXTURE_SIDES[1],
        _ if name.contains("3D_") => TEXTURE_SIDES[2],
        // All else is a feature that it lacks, or the minor compute capability.
        _ => 0,
    };
    value.set(answer as i32)
}
