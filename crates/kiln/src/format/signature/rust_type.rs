//! The kernel type that a Rust type stands for, and which may stand in for which.

use std::any::TypeId;

use super::{Scalar, Type};

impl Type {
    /// What `T` is to a kernel: a number, a vector if it is a short array of numbers, or a struct.
    #[inline(always)]
    pub fn of<T: 'static>() -> Self {
        // Every comparison is of constants, so an optimised build keeps only the result.
        let id = TypeId::of::<T>();
        macro_rules! known {
            ($($rust:ty => $scalar:expr),*) => {$(
                if id == TypeId::of::<$rust>() {
                    return Self::Scalar($scalar);
                }
                known!(@arrays $rust, $scalar, 2 3 4 8 16);
            )*};
            (@arrays $rust:ty, $scalar:expr, $($lanes:literal)*) => {$(
                if id == TypeId::of::<[$rust; $lanes]>() {
                    return Self::Vector($scalar, $lanes);
                }
            )*};
        }
        use Scalar::*;
        known!(f32 => F32, i32 => I32, u32 => U32, f64 => F64, i64 => I64, u64 => U64);
        known!(u8 => U8, i8 => I8, u16 => U16, i16 => I16, bool => Bool);
        #[cfg(target_pointer_width = "64")]
        known!(usize => U64, isize => I64);
        #[cfg(feature = "half")]
        known!(half::f16 => F16, half::bf16 => Bf16);
        Self::Struct(size_of::<T>())
    }

    /// Whether a value of type `given`, of the right size, may be passed as this type.
    pub(crate) fn takes_value(self, given: Self) -> bool {
        match (self, given) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            // OpenCL's vectors of three are stored as four.
            (Self::Vector(want, _), Self::Vector(given, _)) => want == given,
            (Self::Vector(..) | Self::Struct(_), Self::Struct(_) | Self::Vector(..)) => true,
            // Without the `half` feature, that crate's types look like any other struct.
            (Self::Scalar(Scalar::F16 | Scalar::Bf16), Self::Struct(_)) => true,
            // Rust has no `Pod` type for these: a `bool`, and one-byte structs such as FP8.
            (Self::Scalar(Scalar::Bool) | Self::Struct(1), Self::Scalar(Scalar::U8)) => true,
            _ => self == given,
        }
    }

    /// Whether a buffer of `given` may be passed as a pointer to this type.
    pub(crate) fn takes_elements(self, given: Self, pads_vectors: bool) -> bool {
        use Scalar::{I8, U8};
        match (self, given) {
            (Self::Unknown, _) | (_, Self::Unknown) => true,
            // `char*` is how C says bytes.
            (Self::Scalar(I8), Self::Scalar(U8)) => true,
            // Kernels widen and narrow their loads over the same numbers.
            (Self::Scalar(want), Self::Vector(given, _)) => want == given,
            (Self::Vector(want, _), Self::Scalar(given)) => want == given,
            _ => self.stride(pads_vectors) == given.stride(false) && self.takes_value(given),
        }
    }

    fn stride(self, pads_vectors: bool) -> usize {
        match self {
            Self::Scalar(scalar) => scalar.size(),
            Self::Vector(scalar, 3) if pads_vectors => 4 * scalar.size(),
            Self::Vector(scalar, lanes) => usize::from(lanes) * scalar.size(),
            Self::Struct(size) => size,
            Self::Unknown => 1,
        }
    }
}
