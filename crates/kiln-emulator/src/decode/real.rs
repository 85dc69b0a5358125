//! Floating-point arithmetic, and comparisons of every type.

use std::cmp::Ordering;

use kiln_ptx::Operand;

use super::operand::wrong_count;
use super::types::{Class, Ty};
use super::{Decoded, Decoder, Problem};
use crate::float::{self, Format, Rounding};
use crate::program::outcome::{EQUAL, GREATER, LESS, UNORDERED};
use crate::program::{LaneFn, Reg, SINK, Vector};

/// What modifiers do to an operation's operands and result.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Finish {
    pub flush: bool,
    pub saturate: bool,
    pub relu: bool,
}

impl Finish {
    pub const NONE: Self = Self {
        flush: false,
        saturate: false,
        relu: false,
    };

    pub fn operand(self, format: Format, bits: u64) -> u64 {
        if self.flush { format.flush(bits) } else { bits }
    }

    pub fn result(self, format: Format, bits: u64) -> u64 {
        let bits = self.operand(format, bits);
        if !(self.saturate || self.relu) {
            return bits;
        }
        match format.value(bits) {
            value if value > 1.0 && self.saturate => format.round(1.0, Rounding::Zero),
            value if value > 0.0 || value.is_nan() && !self.saturate => bits,
            _ => 0,
        }
    }
}

/// `min` or `max`, which hold -0 to be less than +0.
pub(super) fn extreme(format: Format, greatest: bool, a: u64, b: u64) -> u64 {
    match (format.value(a), format.value(b)) {
        (x, y) if x.is_nan() && y.is_nan() => format.nan(),
        (x, y) if x.is_nan() || !y.is_nan() && x.total_cmp(&y).is_lt() == greatest => b,
        _ => a,
    }
}

impl Decoder<'_> {
    pub(super) fn real(&mut self, name: &str, ty: Ty, operands: &[Operand]) -> Decoded {
        let format = ty
            .format()
            .filter(|format| ty.bits >= 16 && *format != float::TF32)
            .ok_or(Problem::Form)?;
        let count = match name {
            "fma" | "mad" => 3,
            "add" | "sub" | "mul" | "div" | "min" | "max" | "copysign" => 2,
            "neg" | "abs" | "rcp" | "sqrt" | "rsqrt" | "sin" | "cos" | "ex2" | "lg2" | "tanh"
            | "testp" => 1,
            _ => return Err(Problem::Form),
        };
        if matches!(name, "min" | "max") && operands.len() == 4 {
            return Err(Problem::Form);
        }
        let (target, sources) = self.operands(operands, &[ty; 3][..count])?;
        let finish = Finish {
            flush: self.take("ftz"),
            saturate: self.take("sat"),
            relu: self.take("relu"),
        };
        let rounding = self.take_rounding().unwrap_or(Rounding::NearestEven);
        let approximate = self.take("approx");
        if finish.flush && format == float::F64 && !approximate {
            return Err(Problem::Form);
        }
        if name == "div" {
            self.take("full");
        }
        let vector = match name {
            _ if finish != Finish::NONE || rounding != Rounding::NearestEven || approximate => None,
            "add" => Some([Vector::AddF, Vector::AddD]),
            "sub" => Some([Vector::SubF, Vector::SubD]),
            "mul" => Some([Vector::MulF, Vector::MulD]),
            "fma" | "mad" => Some([Vector::FmaF, Vector::FmaD]),
            "div" if ty == Ty::F32 => Some([Vector::DivF; 2]),
            _ => None,
        };
        match vector {
            Some([single, _]) if ty == Ty::F32 => self.vector(single, target, &sources),
            Some([_, double]) if ty == Ty::F64 => self.vector(double, target, &sources),
            _ => {
                let operation = match name {
                    "min" | "max" | "neg" | "abs" | "copysign" | "testp" => {
                        self.on_bits(name, format)?
                    }
                    _ if approximate => approximation(name, format, finish.flush)?,
                    _ if finish.flush => {
                        let (wide, operation) = (
                            format.unbounded(),
                            rounded(name, format, format.unbounded(), rounding)?,
                        );
                        Box::new(move |sources| {
                            format.round_or_flush(wide.value(operation(sources)), rounding)
                        })
                    }
                    _ => rounded(name, format, format, rounding)?,
                };
                if finish == Finish::NONE && !ty.pair {
                    self.lane(target, &sources, operation);
                    return Ok(());
                }
                let element = move |sources: [u64; 4]| {
                    finish.result(
                        format,
                        operation(sources.map(|bits| finish.operand(format, bits))),
                    )
                };
                self.lane(
                    target,
                    &sources,
                    Box::new(move |sources| ty.each(sources, &element)),
                );
            }
        }
        Ok(())
    }

    fn on_bits(&mut self, name: &str, format: Format) -> Decoded<LaneFn> {
        let (sign, is_nan) = (format.sign(), move |bits| format.value(bits).is_nan());
        let loses_nan = format != float::F64;
        Ok(match name {
            "neg" => Box::new(move |[a, ..]| {
                if loses_nan && is_nan(a) {
                    format.nan()
                } else {
                    a ^ sign
                }
            }),
            "abs" => Box::new(move |[a, ..]| {
                if loses_nan && is_nan(a) {
                    format.nan()
                } else {
                    a & !sign
                }
            }),
            "copysign" => Box::new(move |[a, b, ..]| a & sign | b & !sign),
            "testp" => {
                let test = self.take_any(&[
                    "finite",
                    "infinite",
                    "number",
                    "notanumber",
                    "normal",
                    "subnormal",
                ]);
                let test = test.ok_or(Problem::Form)?;
                Box::new(move |[a, ..]| {
                    let (value, subnormal) = (format.value(a), format.flush(a) != a);
                    u64::from(match test {
                        "finite" => value.is_finite(),
                        "infinite" => value.is_infinite(),
                        "number" => !value.is_nan(),
                        "notanumber" => value.is_nan(),
                        "normal" => value.is_finite() && !subnormal,
                        _ => subnormal,
                    })
                })
            }
            _ => {
                let (greatest, keeps_nan) = (name == "max", self.take("NaN"));
                let xor_sign = self.take("xorsign") && self.require("abs").map(|()| true)?;
                let kept = if xor_sign { !sign } else { u64::MAX };
                Box::new(
                    move |[a, b, ..]| match extreme(format, greatest, a & kept, b & kept) {
                        result if is_nan(result) || keeps_nan && (is_nan(a) || is_nan(b)) => {
                            format.nan()
                        }
                        result => result | (a ^ b) & !kept,
                    },
                )
            }
        })
    }

    pub(super) fn compare(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let relation = self
            .modifiers
            .first()
            .and_then(|relation| outcomes(relation))
            .ok_or(Problem::Form)?;
        let says_unsigned = ["lo", "ls", "hi", "hs"].contains(&&*self.modifiers.remove(0));
        let (joined, flush) = (self.take_any(&["and", "or", "xor"]), self.take("ftz"));
        let result = (name == "set").then(|| self.take_type()).transpose()?;
        let ty = self.take_type()?;
        let ty = if says_unsigned {
            Ty {
                class: Class::Unsigned,
                ..ty
            }
        } else {
            ty
        };
        let count = 3 + usize::from(joined.is_some());
        if operands.len() != count {
            return Err(wrong_count(count, operands.len()));
        }
        let (targets, sources) = (
            self.targets(&operands[0])?,
            [
                self.source(&operands[1], ty)?,
                self.source(&operands[2], ty)?,
            ],
        );
        let other = joined
            .map(|_| self.source(&operands[3], Ty::PRED))
            .transpose()?;

        // The second result is that of the upper halves, or else the opposite of the first.
        let wanted = if targets[1].low != SINK || ty.pair {
            2
        } else {
            1
        };
        let mut flags = Vec::new();
        for (relation, shift) in [
            (relation, 0),
            if ty.pair {
                (relation, ty.bits)
            } else {
                (!relation, 0)
            },
        ]
        .into_iter()
        .take(wanted)
        {
            let flag = if wanted == 1 && other.is_none() && result.is_none() {
                targets[0]
            } else {
                Reg::target(self.temporary().low)
            };
            self.relate(ty, relation, shift, flush, flag, sources);
            if let Some((joined, other)) = joined.zip(other) {
                self.combine(joined, Ty::PRED, flag, [flag, other]);
            }
            flags.push(Reg::source(flag.low));
        }
        let Some(result) = result else {
            targets
                .iter()
                .zip(flags)
                .for_each(|(target, flag)| self.copy_row(target.low, flag.low));
            return Ok(());
        };
        let bits = if ty.pair { 16 } else { result.bits };
        let truth = result.format().map_or(u64::MAX >> (64 - bits), |format| {
            format.round(1.0, Rounding::Zero)
        });
        self.lane(
            targets[0],
            &flags,
            Box::new(move |[low, high, ..]| ((low & 1) * truth) | ((high & 1) * truth) << 16),
        );
        Ok(())
    }

    fn relate(
        &mut self,
        ty: Ty,
        relation: u8,
        shift: u32,
        flush: bool,
        target: Reg,
        sources: [Reg; 2],
    ) {
        let vector = match (ty.class, ty.bits) {
            (Class::Float(float::F32), _) if !flush => Vector::CompareF(relation),
            (Class::Signed, 32) => Vector::CompareS(relation),
            (Class::Signed, 64) => Vector::CompareS64(relation),
            (Class::Bits | Class::Unsigned, 32) => Vector::CompareU(relation),
            (Class::Bits | Class::Unsigned, 64) => Vector::CompareU64(relation),
            _ => {
                let finish = Finish {
                    flush,
                    ..Finish::NONE
                };
                let function: LaneFn = Box::new(move |[a, b, ..]| {
                    let value = |format: Format, bits: u64| {
                        format.value(finish.operand(format, bits >> shift))
                    };
                    let outcome = match ty.format() {
                        Some(format) => value(format, a).partial_cmp(&value(format, b)),
                        None => Some(ty.integer(a).cmp(&ty.integer(b))),
                    };
                    let outcome = match outcome {
                        Some(Ordering::Less) => LESS,
                        Some(Ordering::Equal) => EQUAL,
                        Some(Ordering::Greater) => GREATER,
                        None => UNORDERED,
                    };
                    (relation & outcome != 0).into()
                });
                self.lane(target, &sources, function);
                return;
            }
        };
        self.vector(vector, target, &sources);
    }

    pub(super) fn select(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let ty = self.take_type()?;
        let chooser = if name == "slct" {
            self.take_type()?
        } else {
            Ty::PRED
        };
        let (target, mut sources) = self.operands(operands, &[ty, ty, chooser])?;
        if name == "slct" {
            let (flag, flush) = (self.temporary().low, self.take("ftz"));
            self.relate(
                chooser,
                GREATER | EQUAL,
                0,
                flush,
                Reg::target(flag),
                [sources[2], Reg::ZERO],
            );
            sources[2] = Reg::source(flag);
        }
        let halves = [
            (target.low, sources[0].low, sources[1].low),
            (target.high, sources[0].high, sources[1].high),
        ];
        for (to, a, b) in halves.into_iter().filter(|(to, ..)| *to != SINK) {
            self.vector(
                Vector::Select,
                Reg::target(to),
                &[Reg::source(a), Reg::source(b), sources[2]],
            );
        }
        Ok(())
    }
}

fn outcomes(relation: &str) -> Option<u8> {
    Some(match relation {
        "eq" => EQUAL,
        "ne" => LESS | GREATER,
        "lt" | "lo" => LESS,
        "le" | "ls" => LESS | EQUAL,
        "gt" | "hi" => GREATER,
        "ge" | "hs" => GREATER | EQUAL,
        "num" => LESS | EQUAL | GREATER,
        "nan" => UNORDERED,
        "equ" | "neu" | "ltu" | "leu" | "gtu" | "geu" => outcomes(&relation[..2])? | UNORDERED,
        _ => return None,
    })
}

/// An operation on values of `from`, whose result is rounded to `format`.
fn rounded(name: &str, from: Format, format: Format, rounding: Rounding) -> Decoded<LaneFn> {
    let value = move |bits| from.value(bits);
    Ok(match name {
        "add" => Box::new(move |[a, b, ..]| format.fma(value(a), 1.0, value(b), rounding)),
        "sub" => Box::new(move |[a, b, ..]| format.fma(value(a), 1.0, -value(b), rounding)),
        "mul" => Box::new(move |[a, b, ..]| format.multiply(value(a), value(b), rounding)),
        "fma" | "mad" => {
            Box::new(move |[a, b, c, _]| format.fma(value(a), value(b), value(c), rounding))
        }
        "div" => Box::new(move |[a, b, ..]| format.divide(value(a), value(b), rounding)),
        "rcp" => Box::new(move |[a, ..]| format.divide(1.0, value(a), rounding)),
        "sqrt" => Box::new(move |[a, ..]| format.sqrt(value(a), rounding)),
        _ => return Err(Problem::Form),
    })
}

/// A GPU looks these up in tables that are not published. The emulator gives the nearest value instead.
fn approximation(name: &str, format: Format, flush: bool) -> Decoded<LaneFn> {
    let function: fn(f64, f64) -> f64 = match name {
        // The GPU multiplies by the reciprocal, which it flushes to zero for so large a divisor.
        "div" => |a, b| {
            if b.abs() > float::power_of_two(126) {
                a * 0f64.copysign(b)
            } else {
                a / b
            }
        },
        "rcp" => |a, _| a.recip(),
        "sqrt" => |a, _| a.sqrt(),
        "rsqrt" => |a, _| a.sqrt().recip(),
        "sin" => |a, _| a.sin(),
        "cos" => |a, _| a.cos(),
        "ex2" => |a, _| a.exp2(),
        "lg2" => |a, _| a.log2(),
        "tanh" => |a, _| a.tanh(),
        _ => return Err(Problem::Form),
    };
    // The flushing forms of f64 read and write only the upper word.
    let kept = if format == float::F64 && flush {
        u64::MAX << 32
    } else {
        u64::MAX
    };
    Ok(Box::new(move |[a, b, ..]| {
        format.round(
            function(format.value(a & kept), format.value(b)),
            Rounding::NearestEven,
        ) & kept
    }))
}
