//! Edge and random operands of each type.

use crate::support::Random;

/// A floating-point format, by the bits of its exponent and fraction.
#[derive(Clone, Copy)]
pub struct Float(u32, u32);

impl Float {
    pub const F32: Self = Self(8, 23);

    /// Of one element of a type.
    pub fn of(ty: &str) -> Option<Self> {
        Some(match ty.split('x').next()? {
            "e4m3" => Self(4, 3),
            "e5m2" => Self(5, 2),
            "f16" => Self(5, 10),
            "bf16" => Self(8, 7),
            "f32" | "tf32" => Self::F32,
            "f64" => Self(11, 52),
            _ => return None,
        })
    }

    pub fn bits(self) -> u32 {
        1 + self.0 + self.1
    }

    fn bias(self) -> i64 {
        (1 << (self.0 - 1)) - 1
    }

    pub fn value(self, bits: u64) -> f64 {
        let (field, fraction) = (
            (bits >> self.1 & ones(self.0)) as i32,
            (bits & ones(self.1)) as f64 / (1u64 << self.1) as f64,
        );
        let magnitude = match field {
            _ if field as u64 == ones(self.0) => {
                if fraction == 0.0 {
                    f64::INFINITY
                } else {
                    f64::NAN
                }
            }
            0 => fraction * 2f64.powi(1 - self.bias() as i32),
            _ => (1.0 + fraction) * 2f64.powi(field - self.bias() as i32),
        };
        if bits >> (self.0 + self.1) & 1 == 0 {
            magnitude
        } else {
            -magnitude
        }
    }

    fn edge(self, index: usize) -> u64 {
        let (one, infinity, normal, half) = (
            (self.bias() as u64) << self.1,
            ones(self.0) << self.1,
            1 << self.1,
            1 << (self.1 - 1),
        );
        let magnitudes = [
            0,
            one,
            infinity,
            infinity | half | 1,
            1,
            normal - 1,
            normal,
            infinity - 1,
            one - 1,
            one + half,
            one - normal,
        ];
        magnitudes[index / 2 % magnitudes.len()] | (index as u64 % 2) << (self.0 + self.1)
    }

    /// A number within `spread` powers of two of 1. Its fraction often ends in zeros, which makes ties.
    fn random(self, random: &mut Random, spread: i64) -> u64 {
        let field = (self.bias() + random.below(2 * spread as usize + 1) as i64 - spread)
            .clamp(0, ones(self.0) as i64 - 1);
        let zeros = if random.below(2) == 0 {
            0
        } else {
            random.below(self.1 as usize)
        };
        (random.next() & 1) << (self.0 + self.1)
            | (field as u64) << self.1
            | (random.next() & ones(self.1)) >> zeros << zeros
    }
}

fn ones(bits: u32) -> u64 {
    u64::MAX >> (64 - bits)
}

/// How many edge values each type has.
const EDGES: usize = 22;

/// The bits of a type. `count` is a small number, and `angle` lies within two turns. `~` makes a type's values moderate.
pub fn width(ty: &str) -> u32 {
    let ty = ty.trim_start_matches('~');
    let single = Float::of(ty)
        .map(Float::bits)
        .or_else(|| ty[1..].parse().ok())
        .unwrap_or(32);
    if ty.ends_with("x2") {
        2 * single
    } else {
        single
    }
}

/// Operand `position` of thread `thread`. Even threads go through all pairs of edge values, and odd ones are random.
pub fn operand(ty: &str, position: usize, thread: usize, random: &mut Random) -> u64 {
    let (moderate, ty) = (ty.starts_with('~'), ty.trim_start_matches('~'));
    let edge = match position {
        // One edge value spoils a whole row of a matrix, so they are rare there and only in the last warps.
        _ if moderate => (thread >= 896 && random.below(64) == 0).then(|| random.below(EDGES)),
        _ if thread % 2 == 1 => None,
        0 => Some(thread / 2 % EDGES),
        1 => Some(thread / 2 / EDGES % EDGES),
        _ => Some(random.below(EDGES)),
    };
    if let Some(format) = Float::of(ty) {
        let spread = if moderate {
            [1, 3, 6, 14][thread / 256]
        } else {
            random
                .pick(&[1, 3, 9, 33, 65, 150, format.bias()])
                .min(format.bias())
        };
        let low = edge.map_or_else(|| format.random(random, spread), |edge| format.edge(edge));
        return if ty.ends_with("x2") {
            format.random(random, spread) << format.bits() | low
        } else {
            low
        };
    }
    let bits = width(ty);
    match (ty, edge) {
        ("pred", _) => random.next() & 1,
        ("angle", _) => (random.below(1 << 20) as f32 / 83_444.0 - std::f32::consts::TAU)
            .to_bits()
            .into(),
        ("count", Some(edge)) => [
            0,
            1,
            2,
            7,
            8,
            15,
            16,
            17,
            24,
            31,
            32,
            33,
            48,
            63,
            64,
            65,
            127,
            255,
            256,
            257,
            1 << 31,
            ones(32),
        ][edge],
        ("count", None) => random.below(40) as u64,
        (_, Some(edge)) => {
            let magnitudes = [
                0,
                1,
                2,
                127,
                255,
                0x7fff,
                0xffff,
                (1 << 24) + 1,
                ones(31),
                ones(32),
                ones(bits - 1),
            ];
            (magnitudes[edge / 2] ^ if edge % 2 == 1 { u64::MAX } else { 0 }) & ones(bits)
        }
        _ if moderate || random.below(2) == 0 => random.next() & ones(bits),
        _ => {
            (random.next() as i64 >> (64 - bits) >> random.below(bits as usize)) as u64 & ones(bits)
        }
    }
}
