//! Device, pinned and managed memory, and questions about pointers.

use std::ptr::null_mut;
use std::sync::Arc;

use kiln_sys::cuda::*;

use super::program::{self, Out, Untyped, address, pointer};
use super::schedule::{wait_for_context, wait_for_running};
use super::{Driver, Locked, Result, lock};
use crate::Memory;

/// Device memory, which is freed when the last of its owners and of the work that waits to free it lets go.
pub struct Block {
    pub address: u64,
    memory: Memory,
}

impl Drop for Block {
    fn drop(&mut self) {
        let _ = self.memory.free(self.address);
    }
}

#[derive(Clone)]
pub struct Allocation {
    pub context: CUcontext,
    pub device: usize,
    pub bytes: usize,
    pub kind: Kind,
}

#[derive(Clone)]
pub enum Kind {
    /// With its pool, or null.
    Device(Arc<Block>, CUmemoryPool),
    /// With its flags.
    Pinned(u32),
    Managed,
    Registered,
}

impl Driver {
    pub(super) fn allocate(
        &mut self,
        context: CUcontext,
        device: usize,
        bytes: usize,
        pool: CUmemoryPool,
    ) -> Result<Arc<Block>> {
        let free = self
            .settings
            .memory_bytes
            .saturating_sub(self.devices[device].used_bytes);
        if bytes as u64 > free {
            fail!(
                CUDA_ERROR_OUT_OF_MEMORY,
                "{bytes} bytes do not fit in the {free} that are free; KILN_EMULATOR_MEMORY sets the size"
            );
        }
        let block = Arc::new(Block {
            address: self.memory.allocate(bytes as u64)?,
            memory: self.memory.clone(),
        });
        self.list(
            block.address,
            Allocation {
                context,
                device,
                bytes,
                kind: Kind::Device(block.clone(), pool),
            },
        );
        Ok(block)
    }

    /// Counts an allocation as the program's.
    pub(super) fn list(&mut self, address: u64, allocation: Allocation) {
        self.unlist(address);
        if let Kind::Device(_, pool) = allocation.kind {
            self.devices[allocation.device].used_bytes += allocation.bytes as u64;
            self.pools
                .get_mut(pool)
                .into_iter()
                .for_each(|pool| pool.take(allocation.bytes));
        }
        self.allocations.insert(address, allocation);
    }

    pub(super) fn unlist(&mut self, address: u64) -> Option<Allocation> {
        let allocation = self.allocations.remove(&address)?;
        if let Kind::Device(_, pool) = allocation.kind {
            self.devices[allocation.device].used_bytes -= allocation.bytes as u64;
            self.pools
                .get_mut(pool)
                .into_iter()
                .for_each(|pool| pool.give_back(allocation.bytes));
        }
        Some(allocation)
    }

    /// The allocation that holds `address`, and its start.
    pub(super) fn allocation_at(&self, address: u64) -> Option<(u64, &Allocation)> {
        let (&start, allocation) = self.allocations.range(..=address).next_back()?;
        (address - start < allocation.bytes as u64).then_some((start, allocation))
    }

    /// The start and size of the allocation or variable that holds `address`.
    pub(super) fn range_at(&self, address: u64) -> Option<(u64, usize)> {
        let listed = self
            .allocation_at(address)
            .map(|(start, allocation)| (start, allocation.bytes));
        listed.or_else(|| {
            self.memory
                .region(address)
                .map(|region| (region.address, region.len as usize))
        })
    }

    /// The current context and its device, for an allocation that takes effect at once.
    pub(super) fn allocating(&mut self, bytes: usize) -> Result<(CUcontext, usize)> {
        let context = self.current()?;
        self.forbid_in_capture("allocating memory")?;
        if bytes == 0 {
            fail!(CUDA_ERROR_INVALID_VALUE, "cannot allocate 0 bytes");
        }
        Ok((context, self.contexts.get(context)?.device))
    }

    fn allocate_shared(&mut self, bytes: usize, kind: Kind) -> Result<u64> {
        let (context, device) = self.allocating(bytes)?;
        if bytes as u64 > self.settings.memory_bytes {
            fail!(
                CUDA_ERROR_OUT_OF_MEMORY,
                "{bytes} bytes are more than a device has; KILN_EMULATOR_MEMORY sets the size"
            );
        }
        let address = program::allocate_shared(&self.memory, bytes)?;
        self.list(
            address,
            Allocation {
                context,
                device,
                bytes,
                kind,
            },
        );
        Ok(address)
    }
}

/// Frees allocations now. The host's memory goes back only once no kernel can reach it.
pub fn release(mut driver: Locked, addresses: &[u64]) -> Result {
    let mut shared = Vec::new();
    for &address in addresses {
        match driver.unlist(address) {
            None
            | Some(Allocation {
                kind: Kind::Device(..),
                ..
            }) => {}
            Some(Allocation { kind, bytes, .. }) => {
                // Memory that another process registered was never mapped.
                let _ = driver.memory.free(address);
                shared.push((!matches!(kind, Kind::Registered)).then_some((address, bytes)));
            }
        }
    }
    if !shared.is_empty() {
        drop(wait_for_running(driver));
        shared
            .into_iter()
            .flatten()
            .for_each(|(address, bytes)| program::release_shared(address, bytes));
    }
    Ok(())
}

pub fn not_allocated(address: u64, what: &str) -> super::error::Failure {
    failure!(
        CUDA_ERROR_INVALID_VALUE,
        "{address:#x} is not the start of live {what}"
    )
}

/// Waits for the work of the memory's context, as a GPU's driver does, and frees it.
fn free(address: u64, what: &str, is_kind: fn(&Kind) -> bool) -> Result {
    let mut driver = lock()?;
    if address == 0 {
        return Ok(());
    }
    driver.forbid_in_capture("freeing memory")?;
    let allocation = driver
        .allocations
        .get(&address)
        .filter(|allocation| is_kind(&allocation.kind));
    let context = allocation
        .ok_or_else(|| not_allocated(address, what))?
        .context;
    let driver = wait_for_context(driver, context);
    let health = driver.health(context);
    release(driver, &[address]).and(health)
}

pub fn cuMemAlloc_v2(memory: Out<CUdeviceptr>, bytes: usize) -> Result {
    let mut driver = lock()?;
    let (context, device) = driver.allocating(bytes)?;
    memory.set(driver.allocate(context, device, bytes, null_mut())?.address)
}

pub fn cuMemAllocPitch_v2(
    memory: Out<CUdeviceptr>,
    pitch: Out<usize>,
    width: usize,
    height: usize,
    _element: u32,
) -> Result {
    let row = width.checked_next_multiple_of(512).unwrap_or(usize::MAX);
    pitch.set(row)?;
    cuMemAlloc_v2(memory, row.saturating_mul(height))
}

pub fn cuMemFree_v2(memory: CUdeviceptr) -> Result {
    free(memory, "device memory", |kind| {
        matches!(kind, Kind::Device(..) | Kind::Managed)
    })
}

pub fn cuMemGetInfo_v2(free: Out<usize>, total: Out<usize>) -> Result {
    let driver = lock()?;
    let used = driver.devices[driver.contexts.get(driver.current()?)?.device].used_bytes;
    free.set_if_wanted(driver.settings.memory_bytes.saturating_sub(used) as usize)?;
    total.set_if_wanted(driver.settings.memory_bytes as usize)
}

pub fn cuMemAllocHost_v2(memory: Out<Untyped>, bytes: usize) -> Result {
    cuMemHostAlloc(memory, bytes, 0)
}

pub fn cuMemHostAlloc(memory: Out<Untyped>, bytes: usize, flags: u32) -> Result {
    match bytes {
        0 => memory.set(null_mut()),
        _ => memory.set(pointer(
            lock()?.allocate_shared(bytes, Kind::Pinned(flags))?,
        )),
    }
}

pub fn cuMemFreeHost(memory: Untyped) -> Result {
    free(address(memory), "pinned memory", |kind| {
        matches!(kind, Kind::Pinned(_))
    })
}

pub fn cuMemHostGetFlags(flags: Out<u32>, memory: Untyped) -> Result {
    match lock()?.allocation_at(address(memory)) {
        Some((
            _,
            &Allocation {
                kind: Kind::Pinned(own),
                ..
            },
        )) => flags.set(own | CU_MEMHOSTALLOC_DEVICEMAP),
        _ => Err(not_allocated(address(memory), "pinned memory")),
    }
}

pub fn cuMemHostGetDevicePointer_v2(
    on_device: Out<CUdeviceptr>,
    memory: Untyped,
    _flags: u32,
) -> Result {
    let (driver, address) = (lock()?, address(memory));
    match (driver.memory.region(address), driver.allocation_at(address)) {
        (Some(_), _) => on_device.set(address),
        (None, Some(_)) => fail!(
            CUDA_ERROR_NOT_SUPPORTED,
            "under `kiln emulate`, kernels cannot reach memory of cuMemHostRegister; use cuMemHostAlloc"
        ),
        (None, None) => Err(not_allocated(address, "pinned memory")),
    }
}

pub fn cuMemHostRegister_v2(memory: Untyped, bytes: usize, _flags: u32) -> Result {
    let (mut driver, address) = (lock()?, address(memory));
    let (context, device) = driver.allocating(bytes)?;
    let Some(end) = address
        .checked_add(bytes as u64)
        .filter(|&end| address != 0 && !Memory::is_device_address(end))
    else {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{bytes} bytes at {address:#x} are not the host's memory"
        );
    };
    if driver.allocation_at(address).is_some()
        || driver.allocations.range(address..end).next().is_some()
    {
        fail!(
            CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED,
            "some of the {bytes} bytes at {address:#x} are pinned already"
        );
    }
    program::register(&driver.memory, address, bytes)?;
    driver.list(
        address,
        Allocation {
            context,
            device,
            bytes,
            kind: Kind::Registered,
        },
    );
    Ok(())
}

pub fn cuMemHostUnregister(memory: Untyped) -> Result {
    free(address(memory), "registered memory", |kind| {
        matches!(kind, Kind::Registered)
    })
}

pub fn cuMemAllocManaged(memory: Out<CUdeviceptr>, bytes: usize, _flags: u32) -> Result {
    memory.set(lock()?.allocate_shared(bytes, Kind::Managed)?)
}

/// Managed memory has only one place here, so advice on it is checked and has no effect.
fn advise(memory: CUdeviceptr, bytes: usize) -> Result {
    match lock()?.allocation_at(memory) {
        Some((
            start,
            allocation @ Allocation {
                kind: Kind::Managed,
                ..
            },
        )) if bytes <= allocation.bytes - (memory - start) as usize => Ok(()),
        _ => fail!(
            CUDA_ERROR_INVALID_VALUE,
            "{bytes} bytes at {memory:#x} are not managed memory"
        ),
    }
}

pub fn cuMemAdvise(memory: CUdeviceptr, bytes: usize, _: CUmem_advise, _: CUdevice) -> Result {
    advise(memory, bytes)
}

pub fn cuMemAdvise_v2(
    memory: CUdeviceptr,
    bytes: usize,
    _: CUmem_advise,
    _: CUmemLocation,
) -> Result {
    advise(memory, bytes)
}

pub fn cuMemPrefetchAsync(memory: CUdeviceptr, bytes: usize, _: CUdevice, _: CUstream) -> Result {
    advise(memory, bytes)
}

pub fn cuMemPrefetchAsync_v2(
    memory: CUdeviceptr,
    bytes: usize,
    _: CUmemLocation,
    _flags: u32,
    _: CUstream,
) -> Result {
    advise(memory, bytes)
}

pub fn cuStreamAttachMemAsync(
    _: CUstream,
    memory: CUdeviceptr,
    bytes: usize,
    _flags: u32,
) -> Result {
    advise(memory, bytes)
}

pub fn cuMemGetAddressRange_v2(
    start: Out<CUdeviceptr>,
    bytes: Out<usize>,
    memory: CUdeviceptr,
) -> Result {
    let Some(range) = lock()?.range_at(memory) else {
        fail!(CUDA_ERROR_NOT_FOUND, "{memory:#x} is in no allocation");
    };
    start
        .set_if_wanted(range.0)
        .and(bytes.set_if_wanted(range.1))
}

/// Writes an attribute of a pointer, which is zero for one that is unknown.
fn describe(
    driver: &Driver,
    answer: Untyped,
    attribute: CUpointer_attribute,
    memory: CUdeviceptr,
) -> Result {
    use CUpointer_attribute as A;
    let (range, allocation) = (
        driver.range_at(memory),
        driver.allocation_at(memory).map(|(_, found)| found),
    );
    let (start, bytes) = range.unwrap_or_default();
    let kind = allocation.map(|allocation| &allocation.kind);
    let context = allocation
        .map(|allocation| allocation.context)
        .or_else(|| range.and(driver.current().ok()));
    let (word, half) = (
        |value: u64| Out(answer.cast()).set(value),
        |value: u32| Out(answer.cast()).set(value),
    );
    match attribute {
        A::CU_POINTER_ATTRIBUTE_CONTEXT => Out(answer.cast()).set(context.unwrap_or(null_mut())),
        A::CU_POINTER_ATTRIBUTE_MEMORY_TYPE => half(match kind {
            Some(Kind::Pinned(_) | Kind::Registered) => CUmemorytype::CU_MEMORYTYPE_HOST.0,
            _ => range.map_or(0, |_| CUmemorytype::CU_MEMORYTYPE_DEVICE.0),
        }),
        A::CU_POINTER_ATTRIBUTE_DEVICE_POINTER => word(range.map_or(0, |_| memory)),
        A::CU_POINTER_ATTRIBUTE_HOST_POINTER => word(if Memory::is_device_address(memory) {
            0
        } else {
            memory
        }),
        A::CU_POINTER_ATTRIBUTE_BUFFER_ID | A::CU_POINTER_ATTRIBUTE_RANGE_START_ADDR => word(start),
        A::CU_POINTER_ATTRIBUTE_RANGE_SIZE => Out(answer.cast()).set(bytes),
        A::CU_POINTER_ATTRIBUTE_IS_MANAGED => half(matches!(kind, Some(Kind::Managed)).into()),
        A::CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL => half(match (allocation, context) {
            (Some(allocation), _) => allocation.device as u32,
            (None, Some(context)) => driver.contexts.get(context)?.device as u32,
            (None, None) => CU_DEVICE_INVALID as u32,
        }),
        _ => fail!(CUDA_ERROR_NOT_SUPPORTED, "the emulator lacks {attribute:?}"),
    }
}

pub fn cuPointerGetAttribute(
    answer: Untyped,
    attribute: CUpointer_attribute,
    memory: CUdeviceptr,
) -> Result {
    let driver = lock()?;
    if driver.range_at(memory).is_none() {
        fail!(CUDA_ERROR_INVALID_VALUE, "{memory:#x} is in no allocation");
    }
    describe(&driver, answer, attribute, memory)
}

pub fn cuPointerGetAttributes(
    count: u32,
    attributes: Out<CUpointer_attribute>,
    answers: Out<Untyped>,
    memory: CUdeviceptr,
) -> Result {
    let driver = lock()?;
    let mut asked = attributes
        .input()
        .list(count as usize)?
        .into_iter()
        .zip(answers.input().list(count as usize)?);
    asked.try_for_each(|(attribute, answer)| describe(&driver, answer, attribute, memory))
}
