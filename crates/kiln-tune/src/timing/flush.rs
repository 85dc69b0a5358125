//! Empties the L2 cache before a cold launch.
//!
//! It reads a buffer of twice the cache's size. Writing one would evict as much, but would leave
//! every line dirty. The timed kernel would then wait for a write to memory with each line that it
//! loads, and so be charged for the flush. Reading also writes back what the last launch left dirty.

use kiln::build::Binary;
use kiln::prelude::*;

const PIECE_BYTES: u64 = 16;
/// Any block size that is a power of two divides this many pieces.
const PIECES_AT_ONCE: u64 = 1 << 16;

#[derive(Debug)]
pub struct Flush {
    kernel: Kernel,
    pieces: Buffer<[u32; 4]>,
    dims: Dims,
}

impl Flush {
    pub fn new(stream: &Stream) -> kiln::Result<Self> {
        let (device, info) = (stream.device(), stream.device().info());
        let bytes = (2 * info.cache_bytes as u64).min(info.max_allocation_bytes / 2);
        let count = (bytes / PIECE_BYTES)
            .max(1)
            .next_multiple_of(PIECES_AT_ONCE) as usize;
        let source = Source::from(Binary::new("flush.ptx", include_str!("flush.ptx"))?)
            .or(Source::opencl("flush.cl", include_str!("flush.cl")));
        let kernel = (device.build(&source, &BuildOptions::new())?).kernel("flush")?;
        let block = 1 << info.max_block_threads.min(256).ilog2();
        let mut flush = Self {
            kernel,
            pieces: stream.zeros(count)?,
            dims: Dims::global(count).block(block),
        };
        // A first launch may load or compile the kernel, which a held stream would block.
        flush.enqueue(stream)?;
        stream.synchronize()?;
        Ok(flush)
    }

    /// It is one kernel launch.
    pub fn enqueue(&mut self, stream: &Stream) -> kiln::Result<()> {
        // SAFETY: each thread touches its own piece, and there is one for each.
        unsafe { stream.launch(&self.kernel, self.dims, (&mut self.pieces,)) }
    }
}
