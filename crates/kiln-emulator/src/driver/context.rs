//! Contexts. Each owns memory, streams and modules, and keeps its first fault.

use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::ptr::null_mut;

use kiln_sys::cuda::*;

use super::error::Failure;
use super::program::Out;
use super::schedule::wait_for_context;
use super::{Driver, Locked, Result, device, lock, memory, thread_number};
use crate::Clock;

thread_local! {
    static CURRENT: Cell<CUcontext> = const { Cell::new(null_mut()) };
}

#[derive(Default)]
pub struct Context {
    pub device: usize,
    pub fault: Option<Failure>,
    /// The tasks that have not ended, and the clock of those that have.
    pub tasks: BTreeSet<u64>,
    pub ended: Clock,
    /// The legacy stream under 0, and each thread's own under its number.
    pub default_streams: BTreeMap<usize, CUstream>,
    /// How many streams it has made, which numbers them in reports.
    pub streams_made: usize,
    pub textures: BTreeSet<u64>,
    flags: u32,
    cache_config: CUfunc_cache,
    limits: BTreeMap<u32, usize>,
    peers: BTreeSet<CUcontext>,
}

impl Driver {
    /// Fails with the context's fault, if it had one.
    pub(super) fn health(&self, context: CUcontext) -> Result {
        match self.contexts.live.get(&context) {
            Some(context) => context.fault.clone().map_or(Ok(()), Err),
            None if context.is_null() => fail!(
                CUDA_ERROR_INVALID_CONTEXT,
                "this thread has no current context"
            ),
            None => fail!(
                CUDA_ERROR_CONTEXT_IS_DESTROYED,
                "{context:p} is not a live context"
            ),
        }
    }

    /// This thread's context, if it is healthy.
    pub(super) fn current(&self) -> Result<CUcontext> {
        self.health(CURRENT.get()).map(|()| CURRENT.get())
    }

    /// The context named, or for null this thread's, whatever its health.
    fn context(&mut self, context: CUcontext) -> Result<&mut Context> {
        let context = if context.is_null() {
            CURRENT.get()
        } else {
            context
        };
        if !self.contexts.live.contains_key(&context) {
            self.health(context)?;
        }
        self.contexts.get_mut(context)
    }

    fn push_context(&mut self, context: CUcontext) {
        let below = CURRENT.replace(context);
        if !below.is_null() {
            self.context_stacks
                .entry(thread_number())
                .or_default()
                .push(below);
        }
    }

    fn pop_context(&mut self) -> CUcontext {
        let mut stack = self
            .context_stacks
            .remove(&thread_number())
            .unwrap_or_default();
        let popped = CURRENT.replace(stack.pop().unwrap_or(null_mut()));
        if !stack.is_empty() {
            self.context_stacks.insert(thread_number(), stack);
        }
        popped
    }
}

/// Destroys a context whose work has ended, and all that it owns.
fn destroy(mut driver: Locked, handle: CUcontext) -> Result {
    for texture in driver.contexts.remove(handle)?.textures {
        driver.memory.destroy_texture(texture);
    }
    driver.abandon_captures(handle);
    driver
        .streams
        .live
        .retain(|_, stream| stream.context != handle);
    driver
        .events
        .live
        .retain(|_, event| event.context != handle);
    driver
        .modules
        .live
        .retain(|_, module| module.context != handle);
    driver
        .functions
        .live
        .retain(|_, function| function.context != handle);
    driver
        .arrays
        .live
        .retain(|_, array| array.context != handle);
    let owned = driver
        .allocations
        .iter()
        .filter(|(_, allocation)| allocation.context == handle);
    let owned = Vec::from_iter(owned.map(|(&address, _)| address));
    memory::release(driver, &owned)
}

pub fn cuDevicePrimaryCtxRetain(context: Out<CUcontext>, device: CUdevice) -> Result {
    let (driver, index) = (&mut *lock()?, device::index(device)?);
    driver.start_running()?;
    let device = &mut driver.devices[index];
    let fresh = Context {
        device: index,
        flags: device.primary_flags,
        ..Context::default()
    };
    match device.primary.is_null() {
        true => device.primary = driver.contexts.add(fresh),
        false => _ = driver.contexts.live.entry(device.primary).or_insert(fresh),
    }
    device.primary_references += 1;
    context.set(device.primary)
}

pub fn cuDevicePrimaryCtxRelease(device: CUdevice) -> Result {
    let (mut driver, index) = (lock()?, device::index(device)?);
    let primary = driver.devices[index].primary;
    if driver.devices[index].primary_references == 1 {
        driver = wait_for_context(driver, primary);
    }
    let references = &mut driver.devices[index].primary_references;
    let Some(left) = references.checked_sub(1) else {
        fail!(
            CUDA_ERROR_INVALID_CONTEXT,
            "the primary context of device {index} is not retained"
        );
    };
    *references = left;
    match left == 0 && driver.contexts.get(primary).is_ok() {
        true => destroy(driver, primary),
        false => Ok(()),
    }
}

pub fn cuDevicePrimaryCtxReset(device: CUdevice) -> Result {
    let driver = lock()?;
    let primary = driver.devices[device::index(device)?].primary;
    let driver = wait_for_context(driver, primary);
    match driver.contexts.get(primary).is_ok() {
        true => destroy(driver, primary),
        false => Ok(()),
    }
}

pub fn cuDevicePrimaryCtxSetFlags(device: CUdevice, flags: u32) -> Result {
    lock()?.devices[device::index(device)?].primary_flags = flags;
    Ok(())
}

pub fn cuDevicePrimaryCtxGetState(
    device: CUdevice,
    flags: Out<u32>,
    is_active: Out<i32>,
) -> Result {
    let driver = lock()?;
    let device = &driver.devices[device::index(device)?];
    flags.set(device.primary_flags)?;
    is_active.set(driver.contexts.get(device.primary).is_ok().into())
}

pub fn cuCtxCreate_v2(context: Out<CUcontext>, flags: u32, device: CUdevice) -> Result {
    let mut driver = lock()?;
    driver.start_running()?;
    let made = driver.contexts.add(Context {
        device: device::index(device)?,
        flags,
        ..Context::default()
    });
    driver.push_context(made);
    context.set(made)
}

pub fn cuCtxCreate_v3(
    context: Out<CUcontext>,
    _affinity: Out<CUexecAffinityParam>,
    _count: i32,
    flags: u32,
    device: CUdevice,
) -> Result {
    cuCtxCreate_v2(context, flags, device)
}

pub fn cuCtxCreate_v4(
    context: Out<CUcontext>,
    _params: Out<CUctxCreateParams>,
    flags: u32,
    device: CUdevice,
) -> Result {
    cuCtxCreate_v2(context, flags, device)
}

pub fn cuCtxDestroy_v2(context: CUcontext) -> Result {
    let mut driver = wait_for_context(lock()?, context);
    if driver
        .devices
        .iter()
        .any(|device| device.primary == context)
    {
        fail!(
            CUDA_ERROR_INVALID_CONTEXT,
            "a primary context is released, and not destroyed"
        );
    }
    if CURRENT.get() == context {
        driver.pop_context();
    }
    destroy(driver, context)
}

pub fn cuCtxGetCurrent(context: Out<CUcontext>) -> Result {
    lock().and_then(|_driver| context.set(CURRENT.get()))
}

pub fn cuCtxSetCurrent(context: CUcontext) -> Result {
    let mut driver = lock()?;
    if context.is_null() {
        driver.pop_context();
    } else {
        driver.context(context)?;
        CURRENT.set(context);
    }
    Ok(())
}

pub fn cuCtxPushCurrent_v2(context: CUcontext) -> Result {
    let mut driver = lock()?;
    driver.contexts.get(context)?;
    driver.push_context(context);
    Ok(())
}

pub fn cuCtxPopCurrent_v2(context: Out<CUcontext>) -> Result {
    let mut driver = lock()?;
    match driver.pop_context() {
        popped if popped.is_null() => driver.health(popped),
        popped => context.set_if_wanted(popped),
    }
}

pub fn cuCtxSynchronize() -> Result {
    cuCtxSynchronize_v2(null_mut())
}

pub fn cuCtxSynchronize_v2(context: CUcontext) -> Result {
    let context = if context.is_null() {
        CURRENT.get()
    } else {
        context
    };
    let mut driver = lock()?;
    driver.forbid_in_capture("waiting for a context")?;
    wait_for_context(driver, context).health(context)
}

pub fn cuCtxGetDevice(device: Out<CUdevice>) -> Result {
    cuCtxGetDevice_v2(device, null_mut())
}

pub fn cuCtxGetDevice_v2(device: Out<CUdevice>, context: CUcontext) -> Result {
    device.set(lock()?.context(context)?.device as CUdevice)
}

pub fn cuCtxGetId(context: CUcontext, id: Out<u64>) -> Result {
    lock()?.context(context)?;
    id.set(
        if context.is_null() {
            CURRENT.get()
        } else {
            context
        }
        .addr() as u64,
    )
}

pub fn cuCtxGetApiVersion(context: CUcontext, version: Out<u32>) -> Result {
    lock()?.context(context)?;
    version.set(3020)
}

pub fn cuCtxGetFlags(flags: Out<u32>) -> Result {
    flags.set(lock()?.context(null_mut())?.flags)
}

pub fn cuCtxSetFlags(flags: u32) -> Result {
    lock()?.context(null_mut())?.flags = flags;
    Ok(())
}

pub fn cuCtxGetCacheConfig(config: Out<CUfunc_cache>) -> Result {
    config.set(lock()?.context(null_mut())?.cache_config)
}

pub fn cuCtxSetCacheConfig(config: CUfunc_cache) -> Result {
    lock()?.context(null_mut())?.cache_config = config;
    Ok(())
}

/// Limits are remembered, and change nothing.
pub fn cuCtxGetLimit(value: Out<usize>, limit: CUlimit) -> Result {
    let default = match limit {
        CUlimit::CU_LIMIT_STACK_SIZE => 1 << 10,
        CUlimit::CU_LIMIT_PRINTF_FIFO_SIZE => 1 << 20,
        CUlimit::CU_LIMIT_MALLOC_HEAP_SIZE => 8 << 20,
        _ => 0,
    };
    value.set(
        *lock()?
            .context(null_mut())?
            .limits
            .get(&limit.0)
            .unwrap_or(&default),
    )
}

pub fn cuCtxSetLimit(limit: CUlimit, value: usize) -> Result {
    lock()?.context(null_mut())?.limits.insert(limit.0, value);
    Ok(())
}

/// There is one priority, so that no order is favoured.
pub fn cuCtxGetStreamPriorityRange(least: Out<i32>, greatest: Out<i32>) -> Result {
    least.set_if_wanted(0).and(greatest.set_if_wanted(0))
}

pub fn cuCtxEnablePeerAccess(peer: CUcontext, _flags: u32) -> Result {
    let mut driver = lock()?;
    driver.contexts.get(peer)?;
    match driver.context(null_mut())?.peers.insert(peer) {
        true => Ok(()),
        false => fail!(
            CUDA_ERROR_PEER_ACCESS_ALREADY_ENABLED,
            "access to {peer:p} is enabled already"
        ),
    }
}

pub fn cuCtxDisablePeerAccess(peer: CUcontext) -> Result {
    match lock()?.context(null_mut())?.peers.remove(&peer) {
        true => Ok(()),
        false => fail!(
            CUDA_ERROR_PEER_ACCESS_NOT_ENABLED,
            "access to {peer:p} is not enabled"
        ),
    }
}

/// For `cuProfilerStart` and `cuProfilerStop`, which do nothing where no profiler is attached.
pub fn no_profiler() -> Result {
    lock()?.current().map(drop)
}
