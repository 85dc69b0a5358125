//! What a checked launch may reach.

use std::sync::Arc;

use smallvec::SmallVec;

#[derive(Clone, Default, PartialEq)]
pub(crate) struct Bounds {
    /// One for each parameter.
    pub params: SmallVec<[Passed; 12]>,
    pub declared: Option<Arc<Declared>>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Passed {
    /// It starts at the address in the argument, so it moves with that.
    View {
        bytes: usize,
        is_written: bool,
    },
    Texture,
    Value,
}

/// The memory behind pointers.
#[derive(PartialEq)]
pub(crate) struct Declared {
    /// The start and end of all that may be read, and of all that may be written. Each list is sorted and disjoint.
    pub ranges: [Vec<[u64; 2]>; 2],
    /// The address of both lists on the device, if the kernel searches them.
    pub table: Option<u64>,
}
