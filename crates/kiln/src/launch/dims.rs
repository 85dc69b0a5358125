//! How many threads a launch asks for.

use crate::vocabulary::Extent;
/// The geometry of a launch. A block is OpenCL's work-group.
///
/// Without [`block`](Self::block), kiln takes the size that the kernel requires, or else the one
/// with the highest occupancy.
///
/// ```
/// use kiln::Dims;
///
/// let elements = Dims::covering(1_000_000);
/// let pixels = Dims::global([1920, 1080]).block([32, 8]);
/// let rows = Dims::grid(4096).block(1024).shared_bytes(64 << 10);
/// ```
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Dims {
    pub(super) counts: Counts,
    pub(super) size: Extent,
    pub(super) block: Option<Extent>,
    pub(super) shared_bytes: usize,
    pub(crate) cluster: Option<Extent>,
    pub(super) cooperative: bool,
    pub(crate) dependent: bool,
    pub(super) varies: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Counts {
    ThreadsAtLeast,
    Threads,
    Blocks,
}

impl Dims {
    #[inline]
    fn new(counts: Counts, size: Extent) -> Self {
        Self {
            counts,
            size,
            block: None,
            shared_bytes: 0,
            cluster: None,
            cooperative: false,
            dependent: false,
            varies: false,
        }
    }

    #[inline]
    pub(super) fn has_modes(&self) -> bool {
        self.cluster.is_some() || self.cooperative || self.dependent
    }

    /// At least this many threads, rounded up to whole blocks. The kernel must check its index.
    #[inline]
    pub fn covering(threads: impl Into<Extent>) -> Self {
        Self::new(Counts::ThreadsAtLeast, threads.into())
    }

    /// Exactly this many threads. The block must divide them.
    #[inline]
    pub fn global(threads: impl Into<Extent>) -> Self {
        Self::new(Counts::Threads, threads.into())
    }

    /// This many blocks.
    #[inline]
    pub fn grid(blocks: impl Into<Extent>) -> Self {
        Self::new(Counts::Blocks, blocks.into())
    }

    /// Sets the threads in each block.
    #[inline]
    #[must_use]
    pub fn block(mut self, threads: impl Into<Extent>) -> Self {
        self.block = Some(threads.into());
        self
    }

    /// Sets CUDA's dynamic shared memory. kiln opts in to more than 48 KiB by itself.
    ///
    /// A [`Local`](super::Local) argument does the same, and works on OpenCL too.
    #[inline]
    #[must_use]
    pub fn shared_bytes(mut self, bytes: usize) -> Self {
        self.shared_bytes = bytes;
        self
    }

    /// Says that the number of blocks will change, so that no kernel is
    /// [specialised](crate::Stream::optimize) on it.
    #[must_use]
    pub fn varying(mut self) -> Self {
        self.varies = true;
        self
    }

    /// Groups blocks into clusters of this size. It needs compute capability 9.0.
    #[must_use]
    pub fn cluster(mut self, blocks: impl Into<Extent>) -> Self {
        self.cluster = Some(blocks.into());
        self
    }

    /// Runs all blocks at once, so that the kernel can synchronise its grid. It needs CUDA.
    #[must_use]
    pub fn cooperative(mut self) -> Self {
        self.cooperative = true;
        self
    }

    /// Lets the kernel start before the one ahead of it has ended: programmatic dependent launch.
    ///
    /// It needs compute capability 9.0, and adds to the launch's contract: the kernel calls
    /// `cudaGridDependencySynchronize` before it touches any global memory. A graph ignores it.
    #[must_use]
    pub fn dependent(mut self) -> Self {
        self.dependent = true;
        self
    }
}
