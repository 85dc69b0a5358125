//! The common arithmetic, as loops over 32 lanes that the compiler turns into vector instructions.

use crate::program::outcome::{EQUAL, GREATER, LESS, UNORDERED};
use crate::program::{ALL_LANES, Op, Reg, Row, Vector};

/// Builds a row with a plain loop, which is inlined where `array::from_fn` may not be.
#[inline(always)]
pub(super) fn row_of<T: Copy + Default>(value: impl Fn(usize) -> T) -> [T; 32] {
    let mut row = [T::default(); 32];
    #[allow(clippy::needless_range_loop)]
    for lane in 0..32 {
        row[lane] = value(lane);
    }
    row
}

#[inline(always)]
pub(crate) fn lanes_where<T: Copy>(row: &[T; 32], test: impl Fn(T) -> bool) -> u32 {
    let mut mask = 0;
    #[allow(clippy::needless_range_loop)]
    for lane in 0..32 {
        mask |= u32::from(test(row[lane])) << lane;
    }
    mask
}

#[inline(always)]
pub(super) fn blend(row: &mut Row, mask: u32, values: &Row) {
    *row = if mask == ALL_LANES {
        *values
    } else {
        row_of(
            #[inline(always)]
            |lane| {
                if mask & 1 << lane != 0 {
                    values[lane]
                } else {
                    row[lane]
                }
            },
        )
    };
}

#[inline(always)]
pub(super) fn read_wide(rows: &[Row], reg: Reg) -> [u64; 32] {
    let (low, high) = (&rows[reg.low as usize], &rows[reg.high as usize]);
    row_of(|lane| u64::from(high[lane]) << 32 | u64::from(low[lane]))
}

#[inline(always)]
pub(super) fn write_wide(rows: &mut [Row], reg: Reg, mask: u32, values: &[u64; 32]) {
    blend(
        &mut rows[reg.high as usize],
        mask,
        &row_of(|lane| (values[lane] >> 32) as u32),
    );
    blend(
        &mut rows[reg.low as usize],
        mask,
        &row_of(|lane| values[lane] as u32),
    );
}

#[inline(always)]
fn compare<T: PartialOrd>(relation: u8, a: T, b: T) -> u32 {
    let (less, equal, greater) = (a < b, a == b, a > b);
    let has = |outcome| relation & outcome != 0;
    u32::from(
        less & has(LESS)
            | equal & has(EQUAL)
            | greater & has(GREATER)
            | !(less | equal | greater) & has(UNORDERED),
    )
}

#[inline(always)]
fn single(value: f32) -> u32 {
    if value.is_nan() {
        0x7fff_ffff
    } else {
        value.to_bits()
    }
}

/// Processors have no vector division of integers. That of `f64` is exact for 32 bits.
#[inline(always)]
fn quotient(a: u32, b: u32) -> u32 {
    const UNITS_IN_LOW_BITS: f64 = (1u64 << 52) as f64;
    ((f64::from(a) / f64::from(b)).floor() + UNITS_IN_LOW_BITS).to_bits() as u32
}

/// One lane of the integer operations that also reduce a warp.
#[inline(always)]
pub(super) fn fold(operation: Vector, a: u32, b: u32) -> u32 {
    match operation {
        Vector::And => a & b,
        Vector::Or => a | b,
        Vector::Xor => a ^ b,
        Vector::MinU => a.min(b),
        Vector::MaxU => a.max(b),
        Vector::MinS => (a as i32).min(b as i32) as u32,
        Vector::MaxS => (a as i32).max(b as i32) as u32,
        _ => a.wrapping_add(b),
    }
}

#[inline(always)]
pub(super) fn run(operation: Vector, op: &Op, rows: &mut [Row], mask: u32) {
    let [a, b, c] = [
        &rows[op.sources[0].low as usize],
        &rows[op.sources[1].low as usize],
        &rows[op.sources[2].low as usize],
    ];
    macro_rules! lanes {
        (|$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
            row_of(
                #[inline(always)]
                |lane| {
                    let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                    $value
                },
            )
        };
    }
    let float = f32::from_bits;
    let result = match operation {
        Vector::Move => *a,
        Vector::Add => lanes!(|a, b, _| a.wrapping_add(b)),
        Vector::Sub => lanes!(|a, b, _| a.wrapping_sub(b)),
        Vector::Mad => lanes!(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        Vector::And => lanes!(|a, b, _| a & b),
        Vector::Or => lanes!(|a, b, _| a | b),
        Vector::Xor => lanes!(|a, b, _| a ^ b),
        Vector::Shl => lanes!(|a, b, _| a.unbounded_shl(b)),
        Vector::ShrU => lanes!(|a, b, _| a.unbounded_shr(b)),
        Vector::ShrS => lanes!(|a, b, _| (a as i32 >> b.min(31)) as u32),
        Vector::MinU => lanes!(|a, b, _| fold(Vector::MinU, a, b)),
        Vector::MinS => lanes!(|a, b, _| fold(Vector::MinS, a, b)),
        Vector::MaxU => lanes!(|a, b, _| fold(Vector::MaxU, a, b)),
        Vector::MaxS => lanes!(|a, b, _| fold(Vector::MaxS, a, b)),
        Vector::DivU => lanes!(|a, b, _| if b == 0 { u32::MAX } else { quotient(a, b) }),
        Vector::RemU => lanes!(|a, b, _| if b == 0 {
            u32::MAX
        } else {
            a.wrapping_sub(quotient(a, b).wrapping_mul(b))
        }),
        Vector::Select => lanes!(|a, b, c| if c != 0 { a } else { b }),
        Vector::Pack => {
            lanes!(|a, b, bits| a & !u32::MAX.wrapping_shl(bits) | b.wrapping_shl(bits))
        }
        Vector::FieldU => lanes!(|a, at, bits| a.wrapping_shr(at) & !u32::MAX.wrapping_shl(bits)),
        Vector::FieldS => lanes!(
            |a, at, bits| (a.wrapping_shr(at).wrapping_shl(bits.wrapping_neg()) as i32)
                .wrapping_shr(bits.wrapping_neg()) as u32
        ),
        Vector::CompareU(relation) => lanes!(|a, b, _| compare(relation, a, b)),
        Vector::CompareS(relation) => lanes!(|a, b, _| compare(relation, a as i32, b as i32)),
        Vector::CompareF(relation) => lanes!(|a, b, _| compare(relation, float(a), float(b))),
        Vector::CompareU64(relation) | Vector::CompareS64(relation) => {
            // The high words decide unless they are equal. Flipping their signs orders signed numbers as unsigned ones.
            let flip = u32::from(matches!(operation, Vector::CompareS64(_))) << 31;
            let (a_high, b_high) = (
                &rows[op.sources[0].high as usize],
                &rows[op.sources[1].high as usize],
            );
            row_of(
                #[inline(always)]
                |lane| {
                    let (low, high) = (
                        compare(relation, a[lane], b[lane]),
                        compare(relation, a_high[lane] ^ flip, b_high[lane] ^ flip),
                    );
                    if a_high[lane] == b_high[lane] {
                        low
                    } else {
                        high
                    }
                },
            )
        }
        Vector::AddF => lanes!(|a, b, _| single(float(a) + float(b))),
        Vector::SubF => lanes!(|a, b, _| single(float(a) - float(b))),
        Vector::MulF => lanes!(|a, b, _| single(float(a) * float(b))),
        Vector::DivF => lanes!(|a, b, _| single(float(a) / float(b))),
        Vector::FmaF => lanes!(|a, b, c| single(float(a).mul_add(float(b), float(c)))),
        Vector::Add64 => {
            let (a_high, b_high) = (
                &rows[op.sources[0].high as usize],
                &rows[op.sources[1].high as usize],
            );
            let low = lanes!(|a, b, _| a.wrapping_add(b));
            let high = row_of(
                #[inline(always)]
                |lane| {
                    a_high[lane]
                        .wrapping_add(b_high[lane])
                        .wrapping_add((low[lane] < a[lane]).into())
                },
            );
            blend(&mut rows[op.target.high as usize], mask, &high);
            low
        }
        _ => return run_wide(operation, op, rows, mask),
    };
    blend(&mut rows[op.target.low as usize], mask, &result);
}

#[inline(always)]
fn run_wide(operation: Vector, op: &Op, rows: &mut [Row], mask: u32) {
    let [a, b, c] = [
        read_wide(rows, op.sources[0]),
        read_wide(rows, op.sources[1]),
        read_wide(rows, op.sources[2]),
    ];
    macro_rules! lanes {
        (|$a:pat_param, $b:pat_param, $c:pat_param| $value:expr) => {
            row_of(
                #[inline(always)]
                |lane| {
                    let ($a, $b, $c) = (a[lane], b[lane], c[lane]);
                    $value
                },
            )
        };
    }
    let float = f64::from_bits;
    let result = match operation {
        Vector::Sub64 => lanes!(|a, b, _| a.wrapping_sub(b)),
        Vector::Mad64 => lanes!(|a, b, c| a.wrapping_mul(b).wrapping_add(c)),
        Vector::Shl64 => lanes!(|a, b, _| a.unbounded_shl(b as u32)),
        Vector::WideU => lanes!(|a, b, c| u64::from(a as u32)
            .wrapping_mul(u64::from(b as u32))
            .wrapping_add(c)),
        Vector::WideS => lanes!(
            |a, b, c| (i64::from(a as i32).wrapping_mul(i64::from(b as i32)) as u64)
                .wrapping_add(c)
        ),
        Vector::AddD => lanes!(|a, b, _| (float(a) + float(b)).to_bits()),
        Vector::SubD => lanes!(|a, b, _| (float(a) - float(b)).to_bits()),
        Vector::MulD => lanes!(|a, b, _| (float(a) * float(b)).to_bits()),
        Vector::FmaD => lanes!(|a, b, c| float(a).mul_add(float(b), float(c)).to_bits()),
        _ => unreachable!("{operation:?} has a narrow result"),
    };
    write_wide(rows, op.target, mask, &result);
}
