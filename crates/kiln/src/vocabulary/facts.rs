//! What the layers above need to know of a driver, so that they never ask which one it is.
//!
//! None of these has a default, so a new backend must answer every question.

/// What a device and its driver can do.
pub(crate) struct Facts {
    /// Memory has addresses: a kernel takes any part of a buffer, and can follow pointers in one.
    pub has_addresses: bool,
    /// The most bytes of a pattern that one fill of the driver's takes.
    pub widest_fill: usize,
    /// Known only where the driver tells a kernel's occupancy.
    pub threads_per_multiprocessor: Option<usize>,
    /// The shared memory that a block may have before its kernel must ask for more.
    pub shared_bytes_unasked: usize,
    pub has_cooperative_launch: bool,
    pub has_clusters: bool,
    pub has_dependent_launch: bool,
    pub has_tensor_maps: bool,
    /// DLPack's numbers for memory that the device can use. The first is its own memory's.
    #[cfg_attr(
        not(feature = "dlpack"),
        expect(dead_code, reason = "only DLPack asks")
    )]
    pub dlpack_device_types: &'static [u32],
    pub convention: Convention,
}

/// How kernels take their arguments.
#[derive(Clone, Copy)]
pub(crate) struct Convention {
    /// Each array of dynamic shared memory is a parameter. Otherwise the launch has one size for all.
    pub shared_arrays_are_parameters: bool,
    /// Otherwise a sampler is a part of the image's argument.
    pub samplers_are_parameters: bool,
    /// An image's parameter is an integer, which is all that shows of it without the source.
    pub images_are_integers: bool,
    /// A vector of three takes the room of four.
    pub pads_three_lanes: bool,
    /// A kernel loads a vector whole, and faults if it is not aligned.
    pub needs_aligned_vectors: bool,
}

/// What the driver says of a kernel.
#[derive(Clone, Copy)]
pub(crate) struct Limits {
    pub registers: Option<u32>,
    pub shared_bytes: usize,
    pub private_bytes: usize,
    pub max_block_threads: usize,
    /// The source fixes its cluster, or says that it must have one.
    pub requires_cluster: bool,
    pub required_block: Option<[usize; 3]>,
}
