//! Kernels that are ready to launch.

use std::ffi::CStr;
use std::fmt;
use std::sync::Arc;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};

use bytemuck::Pod;
use kiln_sys::cudart::cudaFuncCache;

use crate::backend::Handle;
use crate::format::Variables;
use crate::launch::addresses;
use crate::launch::shortcut::Shortcut;
use crate::resource::{Mark, Resource, Span, Use};
use crate::signature::{Signature, Type};
use crate::sync::Mutex;
use crate::{Buffer, Device, Result};

/// Block sizes to try. Of those that fill a multiprocessor equally, the earliest wins: small
/// blocks spread a small grid over more of the device.
const BLOCK_CANDIDATES: [usize; 8] = [256, 128, 512, 192, 384, 64, 768, 1024];

/// A module that is loaded on a device.
#[derive(Clone)]
pub(crate) struct Program {
    /// Stands for all its variables, at their own addresses.
    state: Arc<Resource>,
    handle: Handle,
    variables: Variables,
}

struct Unload {
    device: Device,
    handle: Handle,
    keep: Option<Box<dyn Send + Sync>>,
}

impl Drop for Unload {
    fn drop(&mut self) {
        let handle = self.handle;
        self.device.retire(move |driver| driver.unload(handle));
        // What it keeps, such as pinned memory, retires itself behind the module.
        self.keep = None;
    }
}

impl Program {
    /// # Safety
    /// `handle` is a `CUmodule` or a built `cl_program` of `device`, and the caller gives it up.
    /// If the device uses `keep`, then `keep`'s own drop waits for work in flight.
    pub unsafe fn new(
        device: &Device,
        handle: Handle,
        variables: Variables,
        keep: Box<dyn Send + Sync>,
    ) -> Self {
        let unload = Unload {
            device: device.clone(),
            handle,
            keep: Some(keep),
        };
        Self {
            state: Resource::kept(device, Handle::NULL, unload),
            handle,
            variables,
        }
    }

    pub fn handle(&self) -> Handle {
        self.handle
    }

    #[inline]
    pub fn device(&self) -> &Device {
        &self.state.device
    }

    /// # Safety
    /// `signature` has the true number and sizes of the parameters of `symbol`.
    pub unsafe fn kernel(&self, symbol: &CStr, signature: Signature) -> Result<Kernel> {
        let _entered = self.device().enter()?;
        let (handle, limits) = self.device().driver().function(self.handle, symbol)?;
        Ok(Kernel(Arc::new(Function {
            program: self.clone(),
            handle,
            shortcut: Shortcut::new(&signature, self.device().driver().cuda().is_some()),
            signature,
            limits,
            arguments: Mutex::new(()),
            large_shared_allowed: AtomicBool::new(false),
            last_block: AtomicU64::new(0),
        })))
    }

    /// # Safety
    /// The module has a variable of `len` elements at `address`.
    pub unsafe fn variable<T: Pod>(&self, address: u64, len: usize) -> Buffer<T> {
        if addresses::fit_in(Type::of::<T>()) {
            self.state.mark(Mark::MayHoldAddresses);
        }
        // SAFETY: the state's handle is address 0, and the caller vouches for the rest.
        unsafe { Buffer::from_parts(self.state.clone(), address as usize, len) }
    }
}

/// A kernel of a [`Module`](crate::Module), which it keeps loaded. Clones are cheap.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let source = Source::cuda("set.cu", "__global__ void set(int* x, int n) { *x = n; }")
/// #     .or(Source::opencl("set.cl", "kernel void set(global int* x, int n) { *x = n; }"));
/// let set = device.build(&source, &BuildOptions::new())?.kernel("set")?;
/// assert_eq!(set.signature().params()[1].to_string(), "int n");
/// println!("up to {} threads a block", set.resources().max_block_threads);
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Kernel(pub(crate) Arc<Function>);

pub(crate) struct Function {
    pub program: Program,
    pub handle: Handle,
    pub signature: Signature,
    pub shortcut: Shortcut,
    pub limits: Limits,
    /// OpenCL keeps arguments on the kernel, so setting them and enqueueing is one step.
    pub arguments: Mutex<()>,
    large_shared_allowed: AtomicBool,
    /// The last dynamic shared size that a block was chosen for, above that block's threads.
    last_block: AtomicU64,
}

/// What the driver says of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub registers: Option<u32>,
    pub shared_bytes: usize,
    pub private_bytes: usize,
    pub max_block_threads: usize,
    pub required_block: Option<[usize; 3]>,
}

impl Drop for Function {
    fn drop(&mut self) {
        self.program.device().driver().release_function(self.handle);
    }
}

/// What a kernel takes of its device.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct KernelResources {
    /// Registers for each thread. OpenCL does not say.
    pub registers: Option<u32>,
    /// Static shared (OpenCL: local) memory for each block.
    pub shared_bytes: usize,
    /// Stack and spilled registers for each thread.
    pub private_bytes: usize,
    /// The most threads in a block.
    pub max_block_threads: usize,
    /// The threads in a block when a launch gives none and has no dynamic shared memory.
    pub best_block_threads: usize,
}

impl Kernel {
    /// Its name in the source.
    pub fn name(&self) -> &str {
        self.0.signature.name()
    }

    /// Its parameters.
    pub fn signature(&self) -> &Signature {
        &self.0.signature
    }

    /// The device that it is loaded on.
    #[inline]
    pub fn device(&self) -> &Device {
        self.0.program.device()
    }

    /// What it takes of the device.
    pub fn resources(&self) -> KernelResources {
        let limits = &self.0.limits;
        let required = limits.required_block.map(|block| block.iter().product());
        KernelResources {
            registers: limits.registers,
            shared_bytes: limits.shared_bytes,
            private_bytes: limits.private_bytes,
            max_block_threads: limits.max_block_threads,
            best_block_threads: required.unwrap_or_else(|| self.best_block(0)),
        }
    }

    /// The share of a multiprocessor's threads, from 0 to 1, that blocks of this size and this
    /// much dynamic shared memory can fill. OpenCL does not say.
    pub fn occupancy(&self, block_threads: usize, shared_bytes: usize) -> Result<Option<f64>> {
        let Some(cuda) = self.device().driver().cuda() else {
            return Ok(None);
        };
        let blocks = self.resident_blocks(block_threads, shared_bytes)?;
        let warp = self.device().info().warp_size;
        let threads = blocks * warp * block_threads.div_ceil(warp);
        Ok(Some(
            threads as f64 / cuda.threads_per_multiprocessor as f64,
        ))
    }

    /// Asks CUDA to split on-chip memory between the L1 cache and shared memory in this way.
    ///
    /// It applies to later launches of the module's kernel, through any handle, and to graphs that
    /// are recorded later. OpenCL has no such setting, and there this does nothing.
    pub fn set_cache_preference(&self, preference: cudaFuncCache) -> Result<()> {
        let _entered = self.device().enter()?;
        let cuda = self.device().driver().cuda();
        cuda.map_or(Ok(()), |cuda| {
            cuda.set_cache_preference(self.0.handle, preference)
        })
    }

    /// How a launch uses the module's variables, if it has any.
    #[inline]
    pub(crate) fn variables(&self) -> Option<Use<'_>> {
        let Program {
            state, variables, ..
        } = &self.0.program;
        (*variables != Variables::None)
            .then(|| Span::all(state).used(*variables == Variables::Mutable))
    }

    /// How many such blocks one CUDA multiprocessor holds at once.
    pub(crate) fn resident_blocks(&self, threads: usize, shared_bytes: usize) -> Result<usize> {
        let (device, limits) = (self.device(), &self.0.limits);
        let room = device
            .info()
            .max_shared_bytes
            .saturating_sub(limits.shared_bytes);
        let fits = (1..=limits.max_block_threads).contains(&threads) && shared_bytes <= room;
        let Some(cuda) = device.driver().cuda().filter(|_| fits) else {
            return Ok(0);
        };
        self.allow_shared(shared_bytes)?;
        let _entered = device.enter()?;
        cuda.resident_blocks(self.0.handle, threads, shared_bytes)
    }

    /// CUDA wants a kernel to opt in to more than 48 KiB.
    #[inline]
    pub(crate) fn allow_shared(&self, dynamic_bytes: usize) -> Result<()> {
        let function = &*self.0;
        let fixed = function.limits.shared_bytes;
        if fixed + dynamic_bytes > 48 << 10
            && !function.large_shared_allowed.load(Acquire)
            && let Some(cuda) = self.device().driver().cuda()
        {
            let _entered = self.device().enter()?;
            cuda.allow_shared(
                function.handle,
                self.device().info().max_shared_bytes - fixed,
            )?;
            function.large_shared_allowed.store(true, Release);
        }
        Ok(())
    }

    /// The block size with the highest occupancy.
    #[inline]
    pub(crate) fn best_block(&self, shared_bytes: usize) -> usize {
        let last = self.0.last_block.load(Relaxed);
        if last != 0 && last >> 32 == shared_bytes as u64 {
            return last as u32 as usize;
        }
        let best = self.find_best_block(shared_bytes);
        self.0
            .last_block
            .store((shared_bytes as u64) << 32 | best as u64, Relaxed);
        best
    }

    #[cold]
    fn find_best_block(&self, shared_bytes: usize) -> usize {
        let most = self
            .0
            .limits
            .max_block_threads
            .min(self.device().info().max_block[0]);
        let resident =
            |&threads: &usize| threads * self.resident_blocks(threads, shared_bytes).unwrap_or(0);
        // `max_by_key` keeps the last of equals.
        let fitting = BLOCK_CANDIDATES
            .into_iter()
            .rev()
            .filter(|&threads| threads <= most);
        fitting.max_by_key(resident).unwrap_or(most.max(1))
    }
}

impl fmt::Debug for Kernel {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Kernel({} on {})", self.name(), self.device())
    }
}
