//! The kernels and variables that PTX and cubins list. They give sizes, and no types.

use super::signature::{Param, ParamKind, Type};

#[derive(Debug, Default)]
pub(crate) struct Symbols {
    pub kernels: Vec<KernelSymbol>,
    pub variables: Vec<VariableSymbol>,
    /// The `extern __device__` variables of a relocatable cubin, and their sizes.
    pub undefined: Vec<(String, usize)>,
    /// The architecture as a number and its suffix, such as `90a`.
    pub target: Option<String>,
}

#[derive(Debug)]
pub(crate) struct KernelSymbol {
    pub symbol: String,
    pub params: Vec<Param>,
    /// From `__launch_bounds__`.
    pub max_block_threads: Option<u32>,
}

#[derive(Debug)]
pub(crate) struct VariableSymbol {
    pub symbol: String,
    pub in_constant_memory: bool,
}

/// A parameter of which only the size and alignment are known.
pub(crate) fn sized_param(size: usize, align: usize) -> Param {
    let type_name = if size == 0 {
        "unknown".to_owned()
    } else {
        format!("{size} bytes")
    };
    Param {
        name: None,
        type_name,
        size,
        align,
        kind: ParamKind::Value(Type::Unknown),
    }
}

/// A parameter of which the offset is known too. It gets the largest alignment that fits both.
pub(crate) fn placed_param(offset: usize, size: usize) -> Param {
    sized_param(size, 1 << (offset | size | 16).trailing_zeros())
}
