//! Kernel launches, and occupancy.

use std::mem::offset_of;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};
use std::time::Duration;

use kiln_sys::cuda::*;

use super::device::{
    BLOCKS_PER_MULTIPROCESSOR, RESERVED_SHARED_BYTES, SHARED_BYTES_PER_MULTIPROCESSOR,
    THREADS_PER_MULTIPROCESSOR,
};
use super::graph::Step;
use super::module::Function;
use super::program::{self, In, Out, Untyped};
use super::schedule::Action;
use super::{Driver, Result, lock};
use crate::{Kernel, Launch, ReportKind, Work, limits};

/// A launch that has been checked, with a copy of its arguments.
#[derive(Clone)]
pub struct KernelCall {
    function: usize,
    kernel: Kernel,
    grid: [u32; 3],
    block: [u32; 3],
    shared_bytes: u32,
    arguments: Vec<u8>,
    pub is_cooperative: bool,
}

/// A launch, as the program describes it.
pub struct Described {
    pub function: CUfunction,
    pub grid: [u32; 3],
    pub block: [u32; 3],
    pub shared_bytes: u32,
    /// The address of each argument, or null.
    pub arguments: Out<Untyped>,
    /// Or else a list that gives them packed.
    pub extra: Out<Untyped>,
}

/// Reads a [`Described`] from any version of a kernel node's parameters.
macro_rules! described {
    ($params:expr, $function:expr) => {
        $crate::driver::launch::Described {
            function: $function,
            grid: [$params.gridDimX, $params.gridDimY, $params.gridDimZ],
            block: [$params.blockDimX, $params.blockDimY, $params.blockDimZ],
            shared_bytes: $params.sharedMemBytes,
            arguments: $crate::driver::program::Out($params.kernelParams),
            extra: $crate::driver::program::Out($params.extra),
        }
    };
}
pub(super) use described;

impl KernelCall {
    fn launch(&self) -> Launch<'_> {
        let mut launch = Launch::new(self.grid, self.block, &self.arguments);
        (launch.shared_bytes, launch.cooperative) = (self.shared_bytes, self.is_cooperative);
        launch
    }

    /// Tells what a kernel node was given. The arguments come back packed.
    pub fn describe(&self, to: Out<CUDA_KERNEL_NODE_PARAMS>) -> Result {
        let extra = [
            CU_LAUNCH_PARAM_BUFFER_POINTER,
            program::keep(&self.arguments),
            CU_LAUNCH_PARAM_BUFFER_SIZE,
            program::keep(&self.arguments.len().to_ne_bytes()),
            CU_LAUNCH_PARAM_END,
        ];
        // The struct has padding, so it is written in three runs of fields.
        let ([gx, gy, gz], [x, y, z]) = (self.grid, self.block);
        let lists = [
            null_mut(),
            program::keep_handles(&extra),
            null_mut(),
            null_mut(),
        ];
        to.field(offset_of!(CUDA_KERNEL_NODE_PARAMS, func))
            .set(self.function)?;
        to.field(offset_of!(CUDA_KERNEL_NODE_PARAMS, gridDimX))
            .set([gx, gy, gz, x, y, z, self.shared_bytes])?;
        to.field(offset_of!(CUDA_KERNEL_NODE_PARAMS, kernelParams))
            .set(lists)
    }

    /// Takes an attribute of a launch or a node. Most are hints, which change no result.
    pub fn set_attribute(
        &mut self,
        id: CUlaunchAttributeID,
        value: CUlaunchAttributeValue,
    ) -> Result {
        use CUlaunchAttributeID as Id;
        // SAFETY: the id says which member is meant, and any bits are valid for each.
        let is_lacking = unsafe {
            match id {
                Id::CU_LAUNCH_ATTRIBUTE_COOPERATIVE => {
                    self.is_cooperative = value.cooperative != 0;
                    return self.check_residency();
                }
                Id::CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION => {
                    [value.clusterDim.x, value.clusterDim.y, value.clusterDim.z]
                        .iter()
                        .any(|&side| side > 1)
                }
                Id::CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_EVENT
                | Id::CU_LAUNCH_ATTRIBUTE_LAUNCH_COMPLETION_EVENT
                | Id::CU_LAUNCH_ATTRIBUTE_DEVICE_UPDATABLE_KERNEL_NODE => true,
                _ => false,
            }
        };
        match is_lacking {
            true => fail!(
                CUDA_ERROR_NOT_SUPPORTED,
                "the emulator has compute capability 8.0, and lacks {id:?}"
            ),
            false => Ok(()),
        }
    }

    pub fn check_residency(&self) -> Result {
        let resident = resident_blocks(
            &self.kernel,
            self.block.iter().product(),
            self.shared_bytes as usize,
        );
        let (blocks, most) = (
            self.grid
                .iter()
                .map(|&side| u128::from(side))
                .product::<u128>(),
            resident * limits::MULTIPROCESSORS,
        );
        if self.is_cooperative && blocks > most.into() {
            fail!(
                CUDA_ERROR_COOPERATIVE_LAUNCH_TOO_LARGE,
                "a cooperative grid has {blocks} blocks, and the emulator holds {most}"
            );
        }
        Ok(())
    }

    /// Runs the kernel, and gives the conditions that it set.
    pub fn run(&self, work: &Work, timeout: Option<Duration>) -> Result<Vec<(u64, u32)>> {
        let (stop, mut printed, mut launch) = (&AtomicBool::new(false), Vec::new(), self.launch());
        (launch.work, launch.stop) = (Some(work), Some(stop));
        let outcome = std::thread::scope(|scope| {
            let (_running, ended) = mpsc::channel::<()>();
            if let Some(timeout) = timeout {
                scope.spawn(move || stop.store(ended.recv_timeout(timeout).is_err(), Relaxed));
            }
            self.kernel.launch(&launch, &mut printed)
        });
        program::print(&printed);
        match (outcome, timeout) {
            (Err(report), Some(timeout)) if report.kind() == ReportKind::Stopped => {
                fail!(
                    CUDA_ERROR_LAUNCH_TIMEOUT,
                    "a kernel ran past its limit of {timeout:?}: {report}"
                )
            }
            (outcome, _) => Ok(outcome?.conditions),
        }
    }
}

/// The arguments that an `extra` list gives.
fn packed_arguments(extra: Out<Untyped>, needed: usize) -> Result<Vec<u8>> {
    let (mut buffer, mut size) = (null_mut(), 0);
    for index in (0..).step_by(2) {
        let value = || extra.at(index + 1).input().get();
        match extra.at(index).input().get()? {
            CU_LAUNCH_PARAM_END => break,
            key if key == CU_LAUNCH_PARAM_BUFFER_POINTER => buffer = value()?,
            key if key == CU_LAUNCH_PARAM_BUFFER_SIZE => {
                size = In::<usize>(value()?.cast()).get()?
            }
            key => fail!(
                CUDA_ERROR_INVALID_VALUE,
                "{key:p} is not a key of a launch's `extra`"
            ),
        }
    }
    if size < needed {
        fail!(
            CUDA_ERROR_INVALID_VALUE,
            "the kernel takes {needed} bytes of arguments, and {size} were given"
        );
    }
    In(buffer.cast::<u8>()).bytes(needed)
}

impl Driver {
    pub(super) fn kernel_call(&self, launch: Described) -> Result<KernelCall> {
        let Function {
            kernel,
            max_dynamic_shared_bytes: most,
            ..
        } = self.functions.get(launch.function)?;
        if launch.shared_bytes > *most {
            fail!(
                CUDA_ERROR_INVALID_VALUE,
                "`{}` may have {most} bytes of dynamic shared memory, not {}; raise CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES",
                kernel.name(),
                launch.shared_bytes
            );
        }
        let bytes = kernel
            .parameters()
            .last()
            .map_or(0, |last| last.offset + last.size);
        let mut arguments = vec![0; bytes];
        if launch.arguments.0.is_null() && bytes > 0 {
            arguments = packed_arguments(launch.extra, bytes)?;
        } else {
            for (parameter, address) in kernel
                .parameters()
                .iter()
                .zip(launch.arguments.input().list(kernel.parameters().len())?)
            {
                let value = In(address.cast::<u8>()).bytes(parameter.size)?;
                arguments[parameter.offset..][..parameter.size].copy_from_slice(&value);
            }
        }
        let Described {
            grid,
            block,
            shared_bytes,
            ..
        } = launch;
        let call = KernelCall {
            function: launch.function.addr(),
            kernel: kernel.clone(),
            grid,
            block,
            shared_bytes,
            arguments,
            is_cooperative: false,
        };
        kernel.validate(&call.launch())?;
        Ok(call)
    }
}

fn launch(stream: CUstream, launch: Described, attributes: &[CUlaunchAttribute]) -> Result {
    let mut driver = lock()?;
    let (context, owner) = (
        driver.stream(stream)?.context,
        driver.functions.get(launch.function)?.context,
    );
    if !owner.is_null() && owner != context {
        fail!(
            CUDA_ERROR_INVALID_HANDLE,
            "the kernel and the stream are of different contexts"
        );
    }
    let mut call = driver.kernel_call(launch)?;
    attributes
        .iter()
        .try_for_each(|attribute| call.set_attribute(attribute.id, attribute.value))?;
    driver.enqueue(stream, Step::Work(Action::Launch(Arc::new(call))))
}

pub fn cuLaunchKernel(
    function: CUfunction,
    gx: u32,
    gy: u32,
    gz: u32,
    x: u32,
    y: u32,
    z: u32,
    shared_bytes: u32,
    stream: CUstream,
    arguments: Out<Untyped>,
    extra: Out<Untyped>,
) -> Result {
    launch(
        stream,
        Described {
            function,
            grid: [gx, gy, gz],
            block: [x, y, z],
            shared_bytes,
            arguments,
            extra,
        },
        &[],
    )
}

pub fn cuLaunchCooperativeKernel(
    function: CUfunction,
    gx: u32,
    gy: u32,
    gz: u32,
    x: u32,
    y: u32,
    z: u32,
    shared_bytes: u32,
    stream: CUstream,
    arguments: Out<Untyped>,
) -> Result {
    let mut cooperative = CUlaunchAttribute {
        id: CUlaunchAttributeID::CU_LAUNCH_ATTRIBUTE_COOPERATIVE,
        ..Default::default()
    };
    cooperative.value.cooperative = 1;
    let extra = Out(null_mut());
    launch(
        stream,
        Described {
            function,
            grid: [gx, gy, gz],
            block: [x, y, z],
            shared_bytes,
            arguments,
            extra,
        },
        &[cooperative],
    )
}

pub fn cuLaunchKernelEx(
    config: In<CUlaunchConfig>,
    function: CUfunction,
    arguments: Out<Untyped>,
    extra: Out<Untyped>,
) -> Result {
    let config = config.get()?;
    let (grid, block) = (
        [config.gridDimX, config.gridDimY, config.gridDimZ],
        [config.blockDimX, config.blockDimY, config.blockDimZ],
    );
    let described = Described {
        function,
        grid,
        block,
        shared_bytes: config.sharedMemBytes,
        arguments,
        extra,
    };
    launch(
        config.hStream,
        described,
        &In(config.attrs).list(config.numAttrs as usize)?,
    )
}

/// How many blocks one multiprocessor holds. Shared memory is given out 128 bytes at a time.
fn resident_blocks(kernel: &Kernel, threads: u32, dynamic_shared_bytes: usize) -> u32 {
    if !(1..=kernel.max_threads()).contains(&threads)
        || dynamic_shared_bytes > limits::SHARED_BYTES as usize
    {
        return 0;
    }
    let shared = (kernel.shared_bytes() + dynamic_shared_bytes as u32 + RESERVED_SHARED_BYTES)
        .next_multiple_of(128);
    (THREADS_PER_MULTIPROCESSOR / threads.next_multiple_of(32))
        .min(SHARED_BYTES_PER_MULTIPROCESSOR / shared)
        .min(BLOCKS_PER_MULTIPROCESSOR)
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessor(
    blocks: Out<i32>,
    function: CUfunction,
    threads: i32,
    shared_bytes: usize,
) -> Result {
    blocks.set(resident_blocks(
        &lock()?.functions.get(function)?.kernel,
        threads as u32,
        shared_bytes,
    ) as i32)
}

pub fn cuOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(
    blocks: Out<i32>,
    function: CUfunction,
    threads: i32,
    shared_bytes: usize,
    _flags: u32,
) -> Result {
    cuOccupancyMaxActiveBlocksPerMultiprocessor(blocks, function, threads, shared_bytes)
}

pub fn cuOccupancyMaxPotentialBlockSize(
    grid: Out<i32>,
    block: Out<i32>,
    function: CUfunction,
    shared_of: CUoccupancyB2DSize,
    shared_bytes: usize,
    limit: i32,
) -> Result {
    let kernel = lock()?.functions.get(function)?.kernel.clone();
    let most = kernel
        .max_threads()
        .min(if limit > 0 { limit as u32 } else { u32::MAX });
    let blocks = |threads: u32| {
        let shared_bytes = shared_of.map_or(shared_bytes, |ask| {
            program::shared_bytes_of(ask, threads as i32)
        });
        (resident_blocks(&kernel, threads, shared_bytes), threads)
    };
    let choices = (1..=most.div_ceil(32)).map(|warps| blocks(most.min(32 * warps)));
    let (blocks, threads) = choices
        .max_by_key(|(blocks, threads)| blocks * threads)
        .unwrap_or_default();
    grid.set((blocks * limits::MULTIPROCESSORS) as i32)
        .and(block.set(threads as i32))
}

pub fn cuOccupancyMaxPotentialBlockSizeWithFlags(
    grid: Out<i32>,
    block: Out<i32>,
    function: CUfunction,
    shared_of: CUoccupancyB2DSize,
    shared_bytes: usize,
    limit: i32,
    _flags: u32,
) -> Result {
    cuOccupancyMaxPotentialBlockSize(grid, block, function, shared_of, shared_bytes, limit)
}

pub fn cuOccupancyAvailableDynamicSMemPerBlock(
    bytes: Out<usize>,
    function: CUfunction,
    blocks: i32,
    _threads: i32,
) -> Result {
    let driver = lock()?;
    let function = driver.functions.get(function)?;
    let share = SHARED_BYTES_PER_MULTIPROCESSOR / blocks.max(1) as u32 / 128 * 128;
    let room = share.saturating_sub(function.kernel.shared_bytes() + RESERVED_SHARED_BYTES);
    bytes.set(room.min(function.max_dynamic_shared_bytes) as usize)
}
