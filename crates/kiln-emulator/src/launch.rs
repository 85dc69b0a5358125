//! A launch: its geometry and arguments, and the threads of the host that run it.

use std::sync::atomic::AtomicBool;

use crate::order::Work;

/// The limits of the emulated device, which has compute capability 8.0.
pub mod limits {
    /// Threads in a block.
    pub const THREADS: u32 = 1024;
    /// A block's size in each dimension.
    pub const BLOCK: [u32; 3] = [1024, 1024, 64];
    /// A grid's size in each dimension.
    pub const GRID: [u32; 3] = [i32::MAX as u32, 65535, 65535];
    /// Bytes of static and dynamic shared memory in a block.
    pub const SHARED_BYTES: u32 = 163 << 10;
    /// Bytes of local memory and stack in a thread.
    pub const LOCAL_BYTES: u32 = 512 << 10;
    /// Bytes of a kernel's parameters.
    pub const PARAMETER_BYTES: u32 = 32764;
    /// What `%nsmid` reads.
    pub const MULTIPROCESSORS: u32 = 4;
    /// Blocks that can wait for each other, and so the largest cooperative grid.
    pub const RESIDENT_BLOCKS: u32 = 128;
    /// Bytes of one PTX file.
    pub const PTX_BYTES: usize = 256 << 20;
    /// Operations, and registers, of a kernel with all that it calls. Most instructions are one operation.
    pub const OPERATIONS: usize = 1 << 20;
    /// Shared variables of a kernel.
    pub const SHARED_VARIABLES: usize = 4096;
    /// Nested calls.
    pub const CALL_DEPTH: usize = 1024;
    /// Bytes that one launch may print. More is dropped, as on a GPU.
    pub const PRINTED_BYTES: usize = 8 << 20;
    /// Bytes that kernels may hold from `malloc`, as on a GPU by default.
    pub const HEAP_BYTES: u64 = 8 << 20;
    /// Bytes of the host's memory that one launch may take for registers, stacks and checks.
    pub const WORKING_BYTES: u64 = 8 << 30;
}

/// What [`Kernel::launch`](crate::Kernel::launch) is to run. Make one with [`Launch::new`], and set the other fields.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Launch<'a> {
    /// Blocks in each dimension.
    pub grid: [u32; 3],
    /// Threads of a block in each dimension.
    pub block: [u32; 3],
    /// The arguments, each at its [`Parameter`](crate::Parameter)'s offset.
    pub arguments: &'a [u8],
    /// Bytes of dynamic shared memory.
    pub shared_bytes: u32,
    /// Whether the grid may synchronise.
    pub cooperative: bool,
    /// Its place among other work. With `None`, only races inside the launch are found.
    pub work: Option<&'a Work>,
    /// Ends the launch soon after another thread sets it.
    pub stop: Option<&'a AtomicBool>,
    /// The most threads of the host to use, the caller's among them. 0 means one for each core.
    pub host_threads: usize,
}

impl<'a> Launch<'a> {
    /// A launch with no dynamic shared memory.
    pub fn new(grid: [u32; 3], block: [u32; 3], arguments: &'a [u8]) -> Self {
        Self {
            grid,
            block,
            arguments,
            shared_bytes: 0,
            cooperative: false,
            work: None,
            stop: None,
            host_threads: 0,
        }
    }

    pub(crate) fn threads(&self) -> u32 {
        self.block.iter().product()
    }

    pub(crate) fn blocks(&self) -> u64 {
        self.grid.iter().map(|&size| u64::from(size)).product()
    }
}

/// What a launch did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Statistics {
    /// PTX instructions, counted once for each thread that reached them.
    pub instructions: u64,
    /// Each handle that was given to `cudaGraphSetConditional`, and its last value.
    pub conditions: Vec<(u64, u32)>,
}
