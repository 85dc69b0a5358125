//! Stream-ordered allocation. A pool only counts: freed memory is never used again, so that its use is always found.

use std::collections::BTreeMap;

use kiln_sys::cuda::{CUmemPool_attribute as Attribute, *};

use super::graph::Step;
use super::memory::{Allocation, Kind, not_allocated};
use super::program::{In, Out, Untyped};
use super::schedule::Action;
use super::{Result, device, lock};

#[derive(Default)]
pub struct Pool {
    device: usize,
    used: u64,
    most_used: u64,
    release_threshold: u64,
    /// The attributes that allow reuse, where they were set.
    switches: BTreeMap<u32, i32>,
}

impl Pool {
    pub fn new(device: usize) -> Self {
        Self {
            device,
            ..Self::default()
        }
    }

    pub fn take(&mut self, bytes: usize) {
        self.used += bytes as u64;
        self.most_used = self.most_used.max(self.used);
    }

    pub fn give_back(&mut self, bytes: usize) {
        self.used -= bytes as u64;
    }
}

pub fn cuMemAllocAsync(memory: Out<CUdeviceptr>, bytes: usize, stream: CUstream) -> Result {
    let mut driver = lock()?;
    let context = driver.stream(stream)?.context;
    let pool = driver.devices[driver.contexts.get(context)?.device].pool;
    drop(driver);
    cuMemAllocFromPoolAsync(memory, bytes, pool, stream)
}

pub fn cuMemAllocFromPoolAsync(
    memory: Out<CUdeviceptr>,
    bytes: usize,
    pool: CUmemoryPool,
    stream: CUstream,
) -> Result {
    let mut driver = lock()?;
    let (context, device) = (
        driver.stream(stream)?.context,
        driver.pools.get(pool)?.device,
    );
    if bytes == 0 {
        return memory.set(0);
    }
    let address = driver.allocate(context, device, bytes, pool)?.address;
    if driver.stream(stream)?.capture.is_some() {
        let allocation = driver.allocations[&address].clone();
        driver.enqueue(stream, Step::Allocate(address, allocation))?;
    }
    memory.set(address)
}

pub fn cuMemFreeAsync(memory: CUdeviceptr, stream: CUstream) -> Result {
    let mut driver = lock()?;
    let is_capturing = driver.stream(stream)?.capture.is_some();
    let block = match driver.allocations.get(&memory) {
        Some(Allocation {
            kind: Kind::Device(block, _),
            ..
        }) => block.clone(),
        _ if memory == 0 => return Ok(()),
        _ => return Err(not_allocated(memory, "device memory")),
    };
    driver.enqueue(
        stream,
        if is_capturing {
            Step::Free(block)
        } else {
            Step::Work(Action::Free(block))
        },
    )?;
    driver.unlist(memory);
    Ok(())
}

pub fn cuDeviceGetDefaultMemPool(pool: Out<CUmemoryPool>, device: CUdevice) -> Result {
    pool.set(lock()?.devices[device::index(device)?].default_pool)
}

pub fn cuDeviceGetMemPool(pool: Out<CUmemoryPool>, device: CUdevice) -> Result {
    pool.set(lock()?.devices[device::index(device)?].pool)
}

pub fn cuDeviceSetMemPool(device: CUdevice, pool: CUmemoryPool) -> Result {
    let (mut driver, device) = (lock()?, device::index(device)?);
    if driver.pools.get(pool)?.device != device {
        fail!(CUDA_ERROR_INVALID_VALUE, "the pool is of another device");
    }
    driver.devices[device].pool = pool;
    Ok(())
}

pub fn cuMemPoolCreate(pool: Out<CUmemoryPool>, properties: In<CUmemPoolProps>) -> Result {
    let location = properties.get()?.location;
    if location.type_ != CUmemLocationType::CU_MEM_LOCATION_TYPE_DEVICE {
        fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "the emulator lacks pools of {:?}",
            location.type_
        );
    }
    // SAFETY: any bits are an integer, and this is the member that a device's location uses.
    let device = device::index(unsafe { location.__bindgen_anon_1.id })?;
    pool.set(lock()?.pools.add(Pool::new(device)))
}

pub fn cuMemPoolDestroy(pool: CUmemoryPool) -> Result {
    let driver = &mut *lock()?;
    let device = &mut driver.devices[driver.pools.get(pool)?.device];
    if pool == device.default_pool {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "a device's default pool cannot be destroyed"
        );
    }
    if pool == device.pool {
        device.pool = device.default_pool;
    }
    driver.pools.remove(pool).map(drop)
}

pub fn cuMemPoolTrimTo(pool: CUmemoryPool, _kept: usize) -> Result {
    lock()?.pools.get(pool).map(drop)
}

/// Both devices can always reach all memory.
pub fn cuMemPoolSetAccess(
    pool: CUmemoryPool,
    _access: In<CUmemAccessDesc>,
    _count: usize,
) -> Result {
    lock()?.pools.get(pool).map(drop)
}

fn is_switch(attribute: Attribute) -> bool {
    attribute.name().is_some_and(|name| name.contains("REUSE"))
}

pub fn cuMemPoolGetAttribute(pool: CUmemoryPool, attribute: Attribute, value: Untyped) -> Result {
    let driver = lock()?;
    let pool = driver.pools.get(pool)?;
    Out(value.cast()).set(match attribute {
        _ if is_switch(attribute) => {
            return Out(value.cast()).set(*pool.switches.get(&attribute.0).unwrap_or(&1));
        }
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => pool.release_threshold,
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_CURRENT
        | Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_CURRENT => pool.used,
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH | Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => {
            pool.most_used
        }
        _ => fail!(CUDA_ERROR_NOT_SUPPORTED, "the emulator lacks {attribute:?}"),
    })
}

pub fn cuMemPoolSetAttribute(pool: CUmemoryPool, attribute: Attribute, value: Untyped) -> Result {
    let mut driver = lock()?;
    let pool = driver.pools.get_mut(pool)?;
    match attribute {
        _ if is_switch(attribute) => _ = pool.switches.insert(attribute.0, In(value.cast()).get()?),
        Attribute::CU_MEMPOOL_ATTR_RELEASE_THRESHOLD => {
            pool.release_threshold = In(value.cast()).get()?
        }
        Attribute::CU_MEMPOOL_ATTR_USED_MEM_HIGH | Attribute::CU_MEMPOOL_ATTR_RESERVED_MEM_HIGH => {
            pool.most_used = pool.used
        }
        _ => fail!(CUDA_ERROR_INVALID_VALUE, "{attribute:?} cannot be set"),
    }
    Ok(())
}
