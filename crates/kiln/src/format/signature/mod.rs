//! What a kernel takes, as its compiler sees it.

mod rust_type;

use std::fmt;

use crate::cache::wire::{Wire, wire_enum, wire_struct};

/// A kernel's name and parameters.
///
/// ```
/// # use kiln::prelude::*;
/// use kiln::signature::{ParamKind, Type};
///
/// let source = Source::cuda("k.cu", "typedef float real; __global__ void k(real a) {}")
///     .or(Source::opencl("k.cl", "typedef float real; kernel void k(real a) {}"));
/// let binary = Device::best()?.compile(&source, &BuildOptions::new())?;
/// let a = &binary.signature("k")?.params()[0];
/// assert_eq!((a.name(), a.kind()), (Some("a"), ParamKind::Value(Type::of::<f32>())));
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(crate) name: String,
    pub(crate) params: Vec<Param>,
    pub(crate) typed: bool,
}

impl Signature {
    /// The kernel's name, as the source writes it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The parameters, in order.
    pub fn params(&self) -> &[Param] {
        &self.params
    }

    /// Whether the types are known. PTX and cubins may give only sizes, and then only sizes are checked.
    pub fn is_typed(&self) -> bool {
        self.typed
    }
}

/// One parameter of a kernel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Param {
    pub(crate) name: Option<String>,
    pub(crate) type_name: String,
    pub(crate) size: usize,
    pub(crate) align: usize,
    pub(crate) kind: ParamKind,
}

impl Param {
    /// The name in the source, where it is known.
    pub fn name(&self) -> Option<&str> {
        self.name.as_deref()
    }

    /// The type in the kernel's language, such as `const float*`.
    pub fn type_name(&self) -> &str {
        &self.type_name
    }

    /// The parameter's own bytes: 8 for a pointer, and 0 if an OpenCL binary does not tell.
    pub fn size(&self) -> usize {
        self.size
    }

    /// The parameter's own alignment.
    pub fn align(&self) -> usize {
        self.align
    }

    /// What the parameter takes.
    pub fn kind(&self) -> ParamKind {
        self.kind
    }
}

/// Reads as the source declares it: `const float* x`.
impl fmt::Display for Param {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.type_name)?;
        self.name.iter().try_for_each(|name| write!(f, " {name}"))
    }
}

/// What a parameter takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ParamKind {
    /// A value, copied at the launch.
    Value(Type),
    /// A pointer to device memory.
    #[non_exhaustive]
    Pointer {
        /// What it points to.
        target: Type,
        /// Whether the target is `const`, or in OpenCL's `constant` space.
        is_const: bool,
    },
    /// An OpenCL `local` pointer to elements of this type.
    Local(Type),
    /// An OpenCL image, or a CUDA texture or surface object.
    #[non_exhaustive]
    Image {
        /// 1, 2 or 3. CUDA's types do not say.
        dimensions: Option<u8>,
        /// Whether the kernel may write it: `write_only`, `read_write` or a surface.
        writable: bool,
    },
    /// An OpenCL `sampler_t`.
    Sampler,
}

/// The type of a value or of a buffer's elements, with typedefs resolved.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Type {
    /// One number. An enum counts as its underlying integer.
    Scalar(Scalar),
    /// A built-in vector such as `float4`, and its number of lanes.
    Vector(Scalar, u8),
    /// A struct, union or array, and its size in bytes.
    Struct(usize),
    /// `void`, an incomplete type, or one that the binary does not tell. Anything fits it.
    Unknown,
}

/// A kind of number.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the Rust type of the same name")]
pub enum Scalar {
    Bool,
    I8,
    U8,
    I16,
    U16,
    I32,
    U32,
    I64,
    U64,
    F16,
    Bf16,
    F32,
    F64,
}

impl Scalar {
    /// Its size in bytes.
    pub const fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 => 1,
            Self::I16 | Self::U16 | Self::F16 | Self::Bf16 => 2,
            Self::I32 | Self::U32 | Self::F32 => 4,
            Self::I64 | Self::U64 | Self::F64 => 8,
        }
    }
}

/// Reads as the Rust type: `f32`.
impl fmt::Display for Scalar {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Reads as the Rust type that fits it: `f32`, `[f32; 4]` or `12-byte struct`.
impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Scalar(scalar) => scalar.fmt(f),
            Self::Vector(scalar, lanes) => write!(f, "[{scalar}; {lanes}]"),
            Self::Struct(size) => write!(f, "{size}-byte struct"),
            Self::Unknown => f.write_str("unknown type"),
        }
    }
}

wire_struct!(Signature {
    name,
    params,
    typed
});
wire_struct!(Param {
    name,
    type_name,
    size,
    align,
    kind
});
wire_enum!(ParamKind {
    0 => Value(data),
    1 => Pointer { target, is_const },
    2 => Local(data),
    3 => Image { dimensions, writable },
    4 => Sampler,
});
wire_enum!(Type { 0 => Scalar(scalar), 1 => Vector(scalar, lanes), 2 => Struct(size), 3 => Unknown });
wire_enum!(Scalar {
    0 => Bool, 1 => I8, 2 => U8, 3 => I16, 4 => U16, 5 => I32, 6 => U32, 7 => I64, 8 => U64,
    9 => F16, 10 => Bf16, 11 => F32, 12 => F64,
});
