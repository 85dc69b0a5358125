//! Integer arithmetic, logic and bit fields.

use kiln_ptx::Operand;

use super::types::{Class, Ty};
use super::{Decoded, Decoder, Problem};
use crate::program::{Action, Flow, LaneFn, Reg, Vector};

/// A half of a product, or all of it.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Low,
    High,
    Wide,
}

fn product(ty: Ty, part: Part, a: u64, b: u64) -> i128 {
    let whole = ty.integer(a).wrapping_mul(ty.integer(b));
    if part == Part::High {
        whole >> ty.bits
    } else {
        whole
    }
}

impl Decoder<'_> {
    pub(super) fn integer(&mut self, name: &str, ty: Ty, operands: &[Operand]) -> Decoded {
        match name {
            "and" | "or" | "xor" | "not" => return self.logic(name, ty, operands),
            _ if ty.bits < 16 => return Err(Problem::Form),
            "addc" | "subc" | "madc" => return self.with_carry(name, ty, operands),
            "add" | "sub" | "mad" if self.modifiers.iter().any(|own| own == "cc") => {
                return self.with_carry(name, ty, operands);
            }
            "mul" | "mad" | "mul24" | "mad24" => return self.multiply(name, ty, operands),
            _ => {}
        }
        let types: &[Ty] = match name {
            "neg" | "abs" | "cnot" | "popc" | "clz" | "brev" | "bfind" => &[ty],
            "shl" | "shr" => &[ty, Ty::U32],
            "add" | "sub" | "min" | "max" | "div" | "rem" | "bmsk" | "szext" => &[ty, ty],
            "sad" | "prmt" | "shf" | "dp4a" | "dp2a" | "fns" => &[ty, ty, ty],
            "bfe" => &[ty, Ty::U32, Ty::U32],
            "bfi" | "lop3" => &[ty, ty, Ty::U32, Ty::U32],
            _ => return Err(Problem::Form),
        };
        let (target, sources) = self.operands(operands, types)?;
        let saturate = matches!(name, "add" | "sub") && self.take("sat");
        let either = |unsigned, signed| Some(if ty.is_signed() { signed } else { unsigned });
        let vector = match (name, ty.bits) {
            _ if saturate => None,
            ("add", 64) => Some(Vector::Add64),
            ("sub", 64) => Some(Vector::Sub64),
            ("shl", 64) => Some(Vector::Shl64),
            ("add", _) => Some(Vector::Add),
            ("sub", _) => Some(Vector::Sub),
            ("shl", _) => Some(Vector::Shl),
            ("shr", 32) => either(Vector::ShrU, Vector::ShrS),
            ("min", 32) => either(Vector::MinU, Vector::MinS),
            ("max", 32) => either(Vector::MaxU, Vector::MaxS),
            ("div", 32) if !ty.is_signed() => Some(Vector::DivU),
            ("rem", 32) if !ty.is_signed() => Some(Vector::RemU),
            _ => None,
        };
        if let Some(vector) = vector {
            self.vector(vector, target, &sources);
        } else if let Some(function) = arithmetic(name, ty) {
            self.lane(target, &sources, function);
        } else {
            let function = self.bit_operation(name, ty)?;
            let moves_bits = matches!(name, "prmt" | "bfe" | "bfi" | "shf" | "lop3" | "shr");
            self.lane(target, &sources, function).flow = if moves_bits {
                Flow::Bits
            } else {
                Flow::Compute
            };
        }
        Ok(())
    }

    fn logic(&mut self, name: &str, ty: Ty, operands: &[Operand]) -> Decoded {
        let (target, mut sources) =
            self.operands(operands, &[ty; 2][..if name == "not" { 1 } else { 2 }])?;
        if name == "not" {
            sources.push(self.constant(u64::MAX >> (64 - ty.bits)));
        }
        self.combine(name, ty, target, [sources[0], sources[1]]);
        Ok(())
    }

    /// Emits `and`, `or`, or else `xor`.
    pub(super) fn combine(&mut self, name: &str, ty: Ty, target: Reg, [a, b]: [Reg; 2]) {
        let vector = match name {
            "and" => Vector::And,
            "or" => Vector::Or,
            _ => Vector::Xor,
        };
        let low = self.emit(
            Action::Vector(vector),
            Reg::target(target.low),
            &[Reg::source(a.low), Reg::source(b.low)],
        );
        if ty.class == Class::Predicate && vector != Vector::Xor {
            low.flow = Flow::DecidedBy(vector == Vector::Or);
        }
        if ty.bits == 64 {
            self.vector(
                vector,
                Reg::target(target.high),
                &[Reg::source(a.high), Reg::source(b.high)],
            );
        }
    }

    fn take_part(&mut self) -> Decoded<Part> {
        Ok(
            match self.take_any(&["lo", "hi", "wide"]).ok_or(Problem::Form)? {
                "lo" => Part::Low,
                "hi" => Part::High,
                _ => Part::Wide,
            },
        )
    }

    fn multiply(&mut self, name: &str, ty: Ty, operands: &[Operand]) -> Decoded {
        let (part, saturate) = (self.take_part()?, self.take("sat"));
        let sum = Ty {
            bits: if part == Part::Wide {
                ty.bits * 2
            } else {
                ty.bits
            },
            ..ty
        };
        if sum.bits > 64 {
            return Err(Problem::Form);
        }
        let (target, sources) = self.operands(
            operands,
            &[ty, ty, sum][..if name.starts_with("mad") { 3 } else { 2 }],
        )?;
        let narrow = name.ends_with("24");
        match (part, ty.bits) {
            (Part::Low, 64) if !saturate && !narrow => self.vector(Vector::Mad64, target, &sources),
            (Part::Low, _) if !saturate && !narrow => self.vector(Vector::Mad, target, &sources),
            (Part::Wide, 32) if !saturate && !narrow => {
                self.vector(
                    if ty.is_signed() {
                        Vector::WideS
                    } else {
                        Vector::WideU
                    },
                    target,
                    &sources,
                );
            }
            _ => {
                let function = move |[a, b, c, _]: [u64; 4]| {
                    let product = match narrow {
                        true => {
                            product(Ty { bits: 24, ..ty }, Part::Low, a, b)
                                >> if part == Part::High { 16 } else { 0 }
                        }
                        false => product(ty, part, a, b),
                    };
                    let total = product.wrapping_add(sum.integer(c));
                    (if saturate { sum.saturate(total) } else { total }) as u64
                };
                self.lane(target, &sources, Box::new(function));
            }
        }
        Ok(())
    }

    fn with_carry(&mut self, name: &str, ty: Ty, operands: &[Operand]) -> Decoded {
        let part = name
            .starts_with("mad")
            .then(|| self.take_part())
            .transpose()?;
        let (target, mut sources) =
            self.operands(operands, &[ty; 3][..if part.is_some() { 3 } else { 2 }])?;
        let carry = self.scope.carry.unwrap_or_else(|| self.row());
        self.scope.carry = Some(carry);
        sources.resize(3, Reg::ZERO);
        sources.push(if name.ends_with('c') {
            Reg::source(carry)
        } else {
            Reg::ZERO
        });
        let (subtract, unsigned) = (
            name.starts_with("sub"),
            Ty {
                class: Class::Unsigned,
                ..ty
            },
        );
        let total = move |[a, b, c, carry]: [u64; 4]| match part {
            Some(part) => {
                unsigned.integer(product(ty, part, a, b) as u64)
                    + unsigned.integer(c)
                    + i128::from(carry)
            }
            None if subtract => unsigned.integer(a) - unsigned.integer(b) - i128::from(carry),
            None => unsigned.integer(a) + unsigned.integer(b) + i128::from(carry),
        };
        let result = self.temporary();
        self.lane(
            result,
            &sources,
            Box::new(move |sources| total(sources) as u64),
        );
        if self.take("cc") {
            self.lane(
                Reg::target(carry),
                &sources,
                Box::new(move |sources| (total(sources) >> ty.bits) as u64 & 1),
            );
        }
        self.copy(target, result);
        Ok(())
    }

    fn bit_operation(&mut self, name: &str, ty: Ty) -> Decoded<LaneFn> {
        let bits = u64::from(ty.bits);
        let raw = move |value: u64| value & u64::MAX >> (64 - bits);
        let ones = |count: u64| ((1u128 << count.min(64)) - 1) as u64;
        Ok(match name {
            "shr" => Box::new(move |[a, b, ..]| (ty.integer(a) >> (b as u32).min(64)) as u64),
            "cnot" => Box::new(move |[a, ..]| (raw(a) == 0).into()),
            "popc" => Box::new(move |[a, ..]| raw(a).count_ones().into()),
            "clz" => Box::new(move |[a, ..]| u64::from(raw(a).leading_zeros()) - (64 - bits)),
            "brev" => Box::new(move |[a, ..]| a.reverse_bits() >> (64 - bits)),
            "bfind" => {
                let as_shift = self.take("shiftamt");
                Box::new(move |[a, ..]| {
                    match raw(if ty.integer(a) < 0 { !a } else { a }).checked_ilog2() {
                        Some(position) if as_shift => bits - 1 - u64::from(position),
                        Some(position) => position.into(),
                        None => u64::MAX,
                    }
                })
            }
            "bfe" => Box::new(move |[a, at, len, _]| match (at & 0xff, len & 0xff) {
                (_, 0) => 0,
                (at, len) => Ty {
                    bits: len.min(64) as u32,
                    ..ty
                }
                .integer((ty.integer(a) >> at.min(64)) as u64) as u64,
            }),
            "bfi" => Box::new(move |[field, base, at, len]| {
                let (at, mask) = (at as u32 & 0xff, ones(len & 0xff));
                base & !mask.unbounded_shl(at) | (field & mask).unbounded_shl(at)
            }),
            "lop3" => Box::new(|[a, b, c, table]| {
                let pick = |value: u64, wanted: u64| if wanted != 0 { value } else { !value };
                (0..8)
                    .filter(|row| table >> row & 1 != 0)
                    .fold(0, |all, row| {
                        all | pick(a, row & 4) & pick(b, row & 2) & pick(c, row & 1)
                    })
            }),
            "shf" => {
                let (left, amount) = (
                    self.take_any(&["l", "r"]).ok_or(Problem::Form)? == "l",
                    self.take_amount()?,
                );
                Box::new(move |[low, high, by, _]| {
                    let both = high << 32 | raw(low);
                    if left {
                        both << amount(by) >> 32
                    } else {
                        both >> amount(by)
                    }
                })
            }
            "bmsk" => {
                let amount = self.take_amount()?;
                Box::new(move |[at, len, ..]| ones(amount(len)) << amount(at))
            }
            "szext" => {
                let amount = self.take_amount()?;
                Box::new(move |[a, len, ..]| {
                    if amount(len) == 0 {
                        0
                    } else {
                        Ty {
                            bits: amount(len) as u32,
                            ..ty
                        }
                        .integer(a) as u64
                    }
                })
            }
            "prmt" => self.permute(),
            "dp4a" | "dp2a" => {
                let (other, count) = (
                    Ty {
                        bits: 8,
                        ..self.take_type()?
                    },
                    if name == "dp4a" { 4 } else { 2 },
                );
                let skip = if count == 2 && self.take_part()? == Part::High {
                    16
                } else {
                    0
                };
                let own = Ty {
                    bits: 32 / count,
                    ..ty
                };
                Box::new(move |[a, b, c, _]| {
                    let term = |index| {
                        own.integer(a >> (own.bits * index)) as i64
                            * other.integer(b >> (skip + 8 * index)) as i64
                    };
                    c.wrapping_add_signed((0..count).map(term).sum())
                })
            }
            "fns" => Box::new(|[mask, base, offset, _]| {
                let (base, offset) = (i64::from(base as u32), offset as i32);
                let visited = (0..if offset == 0 { 1 } else { 32 })
                    .map(|step| base + step * i64::from(offset.signum()));
                let mut set = visited
                    .take_while(|at| (0..32).contains(at))
                    .filter(|at| mask >> at & 1 != 0);
                set.nth(offset.unsigned_abs().saturating_sub(1) as usize)
                    .map_or(u64::MAX, |at| at as u64)
            }),
            _ => return Err(Problem::Form),
        })
    }

    /// How `.clamp` or `.wrap` limits a count of bits.
    fn take_amount(&mut self) -> Decoded<fn(u64) -> u64> {
        Ok(
            match self.take_any(&["clamp", "wrap"]).ok_or(Problem::Form)? {
                "clamp" => |count| (count as u32).min(32).into(),
                _ => |count| count & 31,
            },
        )
    }

    fn permute(&mut self) -> LaneFn {
        // Each named mode is four ordinary selectors, and the control operand chooses one.
        let selectors = self
            .take_any(&["f4e", "b4e", "rc8", "ecl", "ecr", "rc16"])
            .map(|mode| match mode {
                "f4e" => [0x3210, 0x4321, 0x5432, 0x6543],
                "b4e" => [0x5670, 0x6701, 0x7012, 0x0123],
                "rc8" => [0x0000, 0x1111, 0x2222, 0x3333],
                "ecl" => [0x3210, 0x3211, 0x3222, 0x3333],
                "ecr" => [0x0000, 0x1110, 0x2210, 0x3210],
                _ => [0x1010, 0x3232, 0x1010, 0x3232],
            });
        Box::new(move |[a, b, control, _]| {
            let selector = selectors.map_or(control, |selectors| selectors[control as usize & 3]);
            let bytes = (b << 32 | a & 0xffff_ffff).to_le_bytes();
            let pick = |nibble: u64| {
                let byte = bytes[nibble as usize & 7];
                if nibble & 8 == 0 {
                    byte
                } else {
                    (byte as i8 >> 7) as u8
                }
            };
            u32::from_le_bytes([0, 4, 8, 12].map(|shift| pick(selector >> shift))).into()
        })
    }
}

fn arithmetic(name: &str, ty: Ty) -> Option<LaneFn> {
    let value = move |raw| ty.integer(raw);
    Some(match name {
        "add" => Box::new(move |[a, b, ..]| ty.saturate(value(a) + value(b)) as u64),
        "sub" => Box::new(move |[a, b, ..]| ty.saturate(value(a) - value(b)) as u64),
        "neg" => Box::new(|[a, ..]| a.wrapping_neg()),
        "abs" => Box::new(move |[a, ..]| value(a).unsigned_abs() as u64),
        "min" => Box::new(move |[a, b, ..]| value(a).min(value(b)) as u64),
        "max" => Box::new(move |[a, b, ..]| value(a).max(value(b)) as u64),
        "sad" => Box::new(move |[a, b, c, _]| c.wrapping_add(value(a).abs_diff(value(b)) as u64)),
        // PTX leaves division by zero open. These are a GPU's results.
        "div" => Box::new(move |[a, b, ..]| value(a).checked_div(value(b)).unwrap_or(-1) as u64),
        "rem" => Box::new(move |[a, b, ..]| value(a).checked_rem(value(b)).unwrap_or(-1) as u64),
        _ => return None,
    })
}
