//! The types that an instruction's modifiers name.

use super::{Decoded, Decoder, Problem};
use crate::float::{self, Format, Rounding};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Class {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float(Format),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Ty {
    pub class: Class,
    /// Of one element.
    pub bits: u32,
    /// Whether two elements share a register, as in `f16x2`.
    pub pair: bool,
}

impl Ty {
    pub const PRED: Self = Self::new(Class::Predicate, 1);
    pub const U32: Self = Self::new(Class::Unsigned, 32);
    pub const U64: Self = Self::new(Class::Unsigned, 64);
    pub const F32: Self = Self::new(Class::Float(float::F32), 32);
    pub const F64: Self = Self::new(Class::Float(float::F64), 64);

    const fn new(class: Class, bits: u32) -> Self {
        Self {
            class,
            bits,
            pair: false,
        }
    }

    pub fn named(name: &str) -> Option<Self> {
        let single = name.strip_suffix("x2").unwrap_or(name);
        let ty = match single {
            "pred" => Self::PRED,
            "e4m3" => Self::new(Class::Float(float::E4M3), 8),
            "e5m2" => Self::new(Class::Float(float::E5M2), 8),
            "f16" => Self::new(Class::Float(float::F16), 16),
            "bf16" => Self::new(Class::Float(float::BF16), 16),
            "tf32" => Self::new(Class::Float(float::TF32), 32),
            "f32" => Self::F32,
            "f64" => Self::F64,
            "b8" | "b16" | "b32" | "b64" => Self::new(Class::Bits, single[1..].parse().ok()?),
            "u4" | "u8" | "u16" | "u32" | "u64" => {
                Self::new(Class::Unsigned, single[1..].parse().ok()?)
            }
            "s4" | "s8" | "s16" | "s32" | "s64" => {
                Self::new(Class::Signed, single[1..].parse().ok()?)
            }
            _ => return None,
        };
        let pair = single != name;
        (!pair || ty.format().is_some() && ty.bits <= 16).then_some(Self { pair, ..ty })
    }

    pub fn format(self) -> Option<Format> {
        match self.class {
            Class::Float(format) => Some(format),
            _ => None,
        }
    }

    pub fn is_signed(self) -> bool {
        self.class == Class::Signed
    }

    /// The bits of the whole value.
    pub fn width(self) -> u32 {
        self.bits << u32::from(self.pair)
    }

    /// The low bits of `raw`, as an integer of this type.
    pub fn integer(self, raw: u64) -> i128 {
        let unused = 64 - self.bits;
        if self.is_signed() {
            ((raw << unused) as i64 >> unused).into()
        } else {
            (raw << unused >> unused).into()
        }
    }

    /// The nearest integer that this type has.
    pub fn saturate(self, value: i128) -> i128 {
        let end = 1i128 << (self.bits - u32::from(self.is_signed()));
        value.clamp(if self.is_signed() { -end } else { 0 }, end - 1)
    }

    /// Applies `function` to each element of the sources.
    pub fn each(self, sources: [u64; 4], function: impl Fn([u64; 4]) -> u64) -> u64 {
        let mask = u64::MAX >> (64 - self.bits);
        let mut result = 0;
        for shift in (0..self.width()).step_by(self.bits as usize) {
            result |= (function(sources.map(|source| source >> shift & mask)) & mask) << shift;
        }
        result
    }
}

impl Decoder<'_> {
    /// Takes the first modifier that names a type.
    pub(super) fn take_type(&mut self) -> Decoded<Ty> {
        let mut types = self
            .modifiers
            .iter()
            .enumerate()
            .filter_map(|(at, name)| Some((at, Ty::named(name)?)));
        let (at, ty) = types.next().ok_or(Problem::Form)?;
        self.modifiers.remove(at);
        Ok(ty)
    }

    pub(super) fn take_rounding(&mut self) -> Option<Rounding> {
        self.take_any(&["rn", "rz", "rm", "rp"]).map(rounding)
    }
}

/// The mode of a modifier such as `rz` or `rzi`.
pub(super) fn rounding(modifier: &str) -> Rounding {
    match modifier.trim_end_matches('i') {
        "rz" => Rounding::Zero,
        "rm" => Rounding::Down,
        "rp" => Rounding::Up,
        "rna" => Rounding::NearestAway,
        _ => Rounding::NearestEven,
    }
}
