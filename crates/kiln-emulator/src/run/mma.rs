//! Matrix products, with the rounding of an H100's tensor cores.
//!
//! PTX leaves that rounding open. The hardware multiplies exactly, aligns a group of products and the accumulator to the
//! largest exponent among them, cuts each off 25 bits below that, and adds the rest exactly.

use super::step::Runner;
use crate::check::taint::Taint;
use crate::float::{self, Exact, Format, Rounding, power_of_two};
use crate::program::{Element, Fragment, Mma, lanes};

const KEPT_BITS: i32 = 25;

/// An element's value, and the exponent by which the hardware aligns it.
#[derive(Clone, Copy, Default)]
struct Term {
    value: f64,
    exponent: i32,
    /// Whether it is uninitialised.
    marked: bool,
}

impl Term {
    fn new(format: Format, bits: u64) -> Self {
        let value = format.value(bits);
        let exponent = ((value.to_bits() >> 52 & 0x7ff) as i32 - 1023).max(format.min_exponent());
        Self {
            value,
            exponent: if value == 0.0 { -1000 } else { exponent },
            marked: false,
        }
    }
}

fn fused_sum(a: &[Term], b: &[Term], c: Term, format: Format) -> u64 {
    let terms = || {
        a.iter()
            .zip(b)
            .map(|(a, b)| (a.value * b.value, a.exponent + b.exponent))
            .chain([(c.value, c.exponent)])
    };
    let (plain, largest) = terms().fold((0.0, -300), |(sum, largest), (value, exponent)| {
        (sum + value, exponent.max(largest))
    });
    if !f64::is_finite(plain) {
        return format.round(plain, Rounding::Zero);
    }
    let scale = power_of_two(KEPT_BITS - largest);
    let sum: i64 = terms().map(|(value, _)| (value * scale) as i64).sum();
    let exact = Exact {
        negative: sum < 0,
        magnitude: sum.unsigned_abs().into(),
        exponent: largest - KEPT_BITS,
    };
    match format {
        float::F32 if (sum as f64 / scale).abs() >= power_of_two(128) => {
            format.round_exact(exact, Rounding::NearestEven)
        }
        float::F32 => format.round_exact(exact, Rounding::Zero),
        _ => format.round_exact(exact, Rounding::NearestEven),
    }
}

impl Runner<'_> {
    /// The whole matrix, and the op that read an uninitialised element of it.
    fn matrix(&self, fragment: &Fragment, origin: &mut u32) -> Vec<Term> {
        let mut terms = vec![Term::default(); 32 * fragment.places.len()];
        for (index, places) in fragment.places.iter().enumerate() {
            let (word, shift) = (
                index * fragment.bits as usize / 32,
                index as u32 * fragment.bits % 32,
            );
            let low = &self.warp.rows[fragment.rows[word] as usize];
            let high =
                &self.warp.rows[fragment.rows[word + usize::from(fragment.bits == 64)] as usize];
            let (taint, unused) = (self.warp.taints.of(fragment.rows[word]), 64 - fragment.bits);
            if taint.lanes != 0 {
                *origin = taint.origin;
            }
            for (lane, &place) in places.iter().enumerate() {
                let raw = (u64::from(high[lane]) << 32 | u64::from(low[lane])) >> shift << unused;
                let term = match fragment.element {
                    Element::Float(float::TF32) => Term::new(float::TF32, raw >> 45),
                    Element::Float(format) => Term::new(format, raw >> unused),
                    Element::Integer { signed: true } => Term {
                        value: (raw as i64 >> unused) as f64,
                        ..Term::default()
                    },
                    Element::Integer { signed: false } => Term {
                        value: (raw >> unused) as f64,
                        ..Term::default()
                    },
                };
                terms[usize::from(place)] = Term {
                    marked: taint.lanes >> lane & 1 != 0,
                    ..term
                };
            }
        }
        terms
    }

    pub(super) fn multiply(&mut self, mma: &Mma, mask: u32) {
        let ([_, n, k], [result, sources @ ..]) = (mma.shape, &mma.fragments);
        let mut origin = 0;
        let [a, b, c] = sources
            .each_ref()
            .map(|fragment| self.matrix(fragment, &mut origin));

        let per_row = (32 / result.bits).max(1) as usize;
        let mut marked = 0;
        for (index, places) in result.places.iter().enumerate() {
            let (word, shift) = (
                index * result.bits as usize / 32,
                index as u32 * result.bits % 32,
            );
            marked = if index % per_row == 0 { 0 } else { marked };
            for lane in lanes(mask) {
                let place = usize::from(places[lane]);
                let (a, b, c) = (&a[place / n * k..][..k], &b[place % n * k..][..k], c[place]);
                let bits = match result.element {
                    Element::Float(float::F64) => {
                        a.iter().zip(b).fold(c.value.to_bits(), |sum, (a, b)| {
                            float::F64.fma(a.value, b.value, f64::from_bits(sum), mma.rounding)
                        })
                    }
                    Element::Float(format) => {
                        let groups = a.chunks(mma.group).zip(b.chunks(mma.group));
                        let sum = groups.fold(c, |sum, (a, b)| {
                            Term::new(format, fused_sum(a, b, sum, format))
                        });
                        format.round(sum.value, Rounding::NearestEven)
                    }
                    Element::Integer { .. } => {
                        let sum = a
                            .iter()
                            .zip(b)
                            .fold(c.value, |sum, (a, b)| sum + a.value * b.value);
                        if mma.saturate {
                            sum as i32 as u64
                        } else {
                            sum as i64 as u64
                        }
                    }
                };
                // Padding with zeros is a usual way to make the other operand not matter.
                let matters =
                    |own: &Term, other: &Term| own.marked && (other.marked || other.value != 0.0);
                let is_marked = self.warp.taints.any()
                    && (c.marked || a.iter().zip(b).any(|(a, b)| matters(a, b) || matters(b, a)));
                marked = if shift == 0 {
                    marked | u32::from(is_marked) << lane
                } else {
                    marked & !(u32::from(!is_marked) << lane)
                };
                let low = &mut self.warp.rows[result.rows[word] as usize][lane];
                *low = *low & !(u32::MAX << shift) | (bits as u32) << shift;
                if result.bits == 64 {
                    self.warp.rows[result.rows[word + 1] as usize][lane] = (bits >> 32) as u32;
                }
            }
            for &row in &result.rows[word..word + result.bits.div_ceil(32) as usize] {
                self.warp.taints.set(
                    self.grid.program,
                    row,
                    mask,
                    Taint::read_at(origin, marked).computed(),
                );
            }
        }
    }
}
