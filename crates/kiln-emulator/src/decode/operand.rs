//! Gives operands their rows, and decodes `mov`.

use kiln_ptx::Operand;

use super::types::{Class, Ty};
use super::{Decoded, Decoder, Local, Problem};
use crate::float::Rounding;
use crate::launch::limits;
use crate::module::Symbol;
use crate::program::*;

/// The bits of a literal of the type with this name.
pub(crate) fn literal(operand: &Operand, ty: &str) -> Option<u64> {
    typed_literal(operand, Ty::named(ty)?)
}

fn typed_literal(operand: &Operand, ty: Ty) -> Option<u64> {
    Some(match (operand, ty.class) {
        (&Operand::Int(value), Class::Predicate) => (value != 0).into(),
        (&Operand::Int(value), Class::Float(format)) if ty == Ty::F32 || ty == Ty::F64 => {
            format.round(value as f64, Rounding::NearestEven)
        }
        (&Operand::Int(value), _) => value as u64,
        (&Operand::F32(bits), _) if ty == Ty::F64 => f64::from(f32::from_bits(bits)).to_bits(),
        (&Operand::F32(bits), _) if ty.bits == 32 => bits.into(),
        (&Operand::F64(bits), _) if ty.bits == 64 => bits,
        (&Operand::F64(bits), _) if ty.bits == 32 => (f64::from_bits(bits) as f32).to_bits().into(),
        _ => return None,
    })
}

/// Checks the number of operands.
pub(super) fn exactly<const N: usize>(operands: &[Operand]) -> Decoded<&[Operand; N]> {
    operands
        .try_into()
        .map_err(|_| wrong_count(N, operands.len()))
}

pub(super) fn wrong_count(expected: usize, found: usize) -> Problem {
    Problem::Invalid(format!("expected {expected} operands, but found {found}"))
}

/// The elements of `{a, b}`, or else the operand itself.
pub(super) fn elements(operand: &Operand) -> &[Operand] {
    match operand {
        Operand::Vector(elements) => elements,
        single => std::slice::from_ref(single),
    }
}

impl Decoder<'_> {
    pub(super) fn row(&mut self) -> u32 {
        self.program.rows += 1;
        self.program.rows - 1
    }

    /// Two rows that are free until the instruction ends.
    pub(super) fn temporary(&mut self) -> Reg {
        self.temporaries_used += 2;
        while self.temporaries.len() < self.temporaries_used {
            let row = self.row();
            self.temporaries.push(row);
        }
        Reg {
            low: self.temporaries[self.temporaries_used - 2],
            high: self.temporaries[self.temporaries_used - 1],
        }
    }

    /// Computes a 32-bit value into a temporary.
    pub(super) fn narrow(&mut self, vector: Vector, sources: &[Reg]) -> Reg {
        let row = self.temporary().low;
        self.vector(vector, Reg::target(row), sources);
        Reg::source(row)
    }

    /// A constant that depends on the lane.
    pub(super) fn per_lane(&mut self, value: &dyn Fn(u32) -> u32) -> Reg {
        let values: Row = std::array::from_fn(|lane| value(lane as u32));
        let known = self.constants.get(&values).copied();
        Reg::source(known.unwrap_or_else(|| {
            let row = self.row();
            self.constants.insert(values, row);
            self.program.constants.push((row, values));
            row
        }))
    }

    pub(super) fn constant(&mut self, value: u64) -> Reg {
        Reg {
            low: self.per_lane(&|_| value as u32).low,
            high: self.per_lane(&|_| (value >> 32) as u32).low,
        }
    }

    pub(super) fn special(&mut self, special: Special) -> Reg {
        let known = self.specials.get(&special).copied();
        Reg::source(known.unwrap_or_else(|| {
            let row = self.row();
            self.specials.insert(special, row);
            self.program.specials.push((row, special));
            row
        }))
    }

    pub(super) fn register_type(&self, name: &str) -> Option<kiln_ptx::Type> {
        let prefix = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let declared = self
            .scope
            .registers
            .get(&(name.to_owned(), false))
            .or_else(|| {
                let index: u32 = name[prefix.len()..].parse().ok()?;
                self.scope
                    .registers
                    .get(&(prefix.to_owned(), true))
                    .filter(|(_, count)| index < *count)
            });
        declared.map(|(ty, _)| *ty)
    }

    /// What a name of this function stands for.
    pub(super) fn local(&mut self, name: &str) -> Decoded<Option<Local>> {
        if let Some(local) = self.scope.names.get(name) {
            return Ok(Some(*local));
        }
        let Some(ty) = self.register_type(name) else {
            return Ok(None);
        };
        if ty.size() > 8 {
            return Err(Problem::Lacks("128-bit registers".into()));
        }
        let register = Local::Register(Reg {
            low: self.row(),
            high: if ty.size() == 8 { self.row() } else { ZERO },
        });
        self.scope.names.insert(name.into(), register);
        Ok(Some(register))
    }

    pub(super) fn register(&mut self, name: &str) -> Decoded<Reg> {
        match self.local(name)? {
            Some(Local::Register(register)) => Ok(register),
            _ => Err(Problem::Invalid(format!(
                "`{name}` is not a declared register"
            ))),
        }
    }

    pub(super) fn target(&mut self, operand: &Operand) -> Decoded<Reg> {
        match operand {
            Operand::Name(name) if name == "_" => Ok(Reg::SINK),
            Operand::Name(name) => self.register(name).map(|own| {
                if own.high == ZERO {
                    Reg::target(own.low)
                } else {
                    own
                }
            }),
            _ => Err(Problem::Invalid(format!("cannot write to `{operand}`"))),
        }
    }

    /// The two targets of `a|b`. The second is the sink if there is none.
    pub(super) fn targets(&mut self, operand: &Operand) -> Decoded<[Reg; 2]> {
        match operand {
            Operand::Pair(pair) => Ok([self.target(&pair[0])?, self.target(&pair[1])?]),
            single => Ok([self.target(single)?, Reg::SINK]),
        }
    }

    pub(super) fn source(&mut self, operand: &Operand, ty: Ty) -> Decoded<Reg> {
        let (base, offset) = match operand {
            Operand::Name(name) => self.named(name)?,
            Operand::Offset(name, offset) => self
                .named(name)
                .map(|(base, own)| (base, own.wrapping_add_signed(*offset)))?,
            Operand::Not(name) => {
                let sources = [self.register(name)?, self.constant(1)];
                (self.narrow(Vector::Xor, &sources), 0)
            }
            _ => {
                let bits = typed_literal(operand, ty)
                    .ok_or_else(|| Problem::Invalid(format!("cannot read `{operand}` here")))?;
                (Reg::ZERO, bits & u64::MAX >> (64 - ty.width()))
            }
        };
        if offset == 0 {
            return Ok(base);
        }
        let offset = self.constant(offset);
        if base == Reg::ZERO {
            return Ok(offset);
        }
        let sum = self.temporary();
        self.vector(Vector::Add64, sum, &[base, offset]);
        Ok(sum)
    }

    /// The first operand as a target, and the others as sources of these types.
    pub(super) fn operands(
        &mut self,
        operands: &[Operand],
        types: &[Ty],
    ) -> Decoded<(Reg, Vec<Reg>)> {
        if operands.len() != types.len() + 1 {
            return Err(wrong_count(types.len() + 1, operands.len()));
        }
        let sources = operands[1..]
            .iter()
            .zip(types)
            .map(|(operand, ty)| self.source(operand, *ty))
            .collect::<Decoded<_>>()?;
        Ok((self.target(&operands[0])?, sources))
    }

    /// A name's value, or its address in its own space, as a register and a constant to add to it.
    pub(super) fn named(&mut self, name: &str) -> Decoded<(Reg, u64)> {
        let address = match (self.local(name)?, self.image.symbol(self.scope.unit, name)) {
            (Some(Local::Register(register)), _) => return Ok((register, 0)),
            (Some(Local::Frame(offset, _)), _) => {
                return Ok((Reg::source(self.scope.routine.frame), offset as u64));
            }
            (Some(Local::KernelParameter(parameter)), _) => parameter.offset as u64,
            (Some(Local::Shared(address)), _) => address,
            (None, Some(Symbol::Variable(region))) => region.address,
            (None, Some(Symbol::Function(index))) => FUNCTION_WINDOW + *index as u64,
            (None, Some(Symbol::Shared(index))) => match self.shared.get(index) {
                Some(address) => *address,
                None => {
                    let address = self.place_in_shared(&self.image.shared[*index])?;
                    self.shared.insert(*index, address);
                    address
                }
            },
            (None, None) => return self.predefined(name).map(|register| (register, 0)),
        };
        Ok((Reg::ZERO, address))
    }

    fn predefined(&mut self, name: &str) -> Decoded<Reg> {
        let (base, axis) = name.split_once('.').unwrap_or((name, ""));
        let special = match (base, ["x", "y", "z"].iter().position(|own| *own == axis)) {
            ("%tid", Some(axis)) => Special::Thread(axis),
            ("%ntid", Some(axis)) => Special::BlockSize(axis),
            ("%ctaid", Some(axis)) => Special::Block(axis),
            ("%nctaid", Some(axis)) => Special::GridSize(axis),
            _ => match name {
                "%warpid" => Special::Warp,
                "%smid" => Special::Multiprocessor,
                "%dynamic_smem_size" => Special::DynamicShared,
                "%total_smem_size" => Special::TotalShared,
                "%envreg1" => Special::Workspace { high: true },
                "%envreg2" => Special::Workspace { high: false },
                "WARP_SZ" => return Ok(self.constant(32)),
                "%nwarpid" => return Ok(self.constant(64)),
                "%nsmid" => return Ok(self.constant(limits::MULTIPROCESSORS.into())),
                "%laneid" => return Ok(self.per_lane(&|lane| lane)),
                "%lanemask_eq" => return Ok(self.per_lane(&|lane| 1 << lane)),
                "%lanemask_lt" => return Ok(self.per_lane(&|lane| !(ALL_LANES << lane))),
                "%lanemask_le" => return Ok(self.per_lane(&|lane| ALL_LANES >> (31 - lane))),
                "%lanemask_gt" => return Ok(self.per_lane(&|lane| !(ALL_LANES >> (31 - lane)))),
                "%lanemask_ge" => return Ok(self.per_lane(&|lane| ALL_LANES << lane)),
                "%clock" | "%clock64" | "%clock_hi" | "%globaltimer" | "%globaltimer_lo"
                | "%globaltimer_hi" => {
                    let now = self.temporary();
                    self.emit(Action::Clock, now, &[]);
                    return Ok(if name.ends_with("_hi") {
                        Reg::source(now.high)
                    } else {
                        now
                    });
                }
                _ if [
                    "%envreg",
                    "%gridid",
                    "%pm",
                    "%cluster",
                    "%ncluster",
                    "%is_",
                    "%reserved",
                    "%aggr",
                    "%current",
                ]
                .iter()
                .any(|start| name.starts_with(start)) =>
                {
                    return Err(Problem::Lacks(format!("the register `{name}`")));
                }
                _ => return Err(Problem::Invalid(format!("`{name}` is not defined"))),
            },
        };
        Ok(self.special(special))
    }

    /// Moves `bits` bits of a row, from bit `at`, into a register, and extends them to its width.
    pub(super) fn extract(&mut self, to: Reg, row: u32, at: u32, bits: u32, signed: bool) {
        if bits == 32 {
            self.copy_row(to.low, row);
        } else if to.low != SINK {
            let sources = [
                Reg::source(row),
                self.constant(at.into()),
                self.constant(bits.into()),
            ];
            self.vector(
                if signed {
                    Vector::FieldS
                } else {
                    Vector::FieldU
                },
                Reg::target(to.low),
                &sources,
            );
        }
        if signed && to.high != SINK {
            let sources = [Reg::source(to.low), self.constant(31)];
            self.vector(Vector::ShrS, Reg::target(to.high), &sources);
        } else {
            self.copy_row(to.high, ZERO);
        }
    }

    /// The words of values of `bits` bits each that lie side by side.
    pub(super) fn pack(&mut self, values: &[Reg], bits: u32) -> Vec<u32> {
        if bits == 64 {
            return values
                .iter()
                .flat_map(|value| [value.low, value.high])
                .collect();
        }
        let word = |parts: &[Reg]| {
            let above = parts.iter().copied().rev().reduce(|above, part| {
                let sources = [part, above, self.constant(bits.into())];
                self.narrow(Vector::Pack, &sources)
            });
            above.map_or(ZERO, |word| word.low)
        };
        values.chunks((32 / bits) as usize).map(word).collect()
    }

    /// The reverse of [`Self::pack`], from bit `at` of the first word.
    pub(super) fn unpack(
        &mut self,
        targets: &[Reg],
        words: &[u32],
        mut at: u32,
        bits: u32,
        signed: bool,
    ) {
        for &target in targets {
            let word = at as usize / 32;
            if bits == 64 {
                self.copy(
                    target,
                    Reg {
                        low: words[word],
                        high: words[word + 1],
                    },
                );
            } else {
                self.extract(target, words[word], at % 32, bits, signed);
            }
            at += bits;
        }
    }

    pub(super) fn all_sources(&mut self, operand: &Operand, ty: Ty) -> Decoded<Vec<Reg>> {
        elements(operand)
            .iter()
            .map(|element| self.source(element, ty))
            .collect()
    }

    pub(super) fn all_targets(&mut self, operand: &Operand) -> Decoded<Vec<Reg>> {
        elements(operand)
            .iter()
            .map(|element| self.target(element))
            .collect()
    }

    pub(super) fn mov(&mut self, operands: &[Operand]) -> Decoded {
        let (ty, [to, from]) = (self.take_type()?, exactly(operands)?);
        let parts = (elements(to).len() * elements(from).len()) as u32;
        let bits = ty
            .width()
            .checked_div(parts)
            .filter(|bits| parts == 1 || *bits >= 8 && bits * parts == ty.width());
        let bits = bits.ok_or(Problem::Form)?;
        let from_ty = if elements(from).len() == 1 {
            ty
        } else {
            Ty {
                bits,
                class: Class::Bits,
                pair: false,
            }
        };
        match (self.all_targets(to)?, self.all_sources(from, from_ty)?) {
            (to, from) if parts == 1 => self.copy(to[0], from[0]),
            (to, from) if to.len() == 1 => {
                let words = self.pack(&from, bits);
                self.copy(
                    to[0],
                    Reg {
                        low: words[0],
                        high: words.get(1).copied().unwrap_or(ZERO),
                    },
                );
            }
            (to, from) if from.len() == 1 => {
                self.unpack(&to, &[from[0].low, from[0].high], 0, bits, false)
            }
            _ => return Err(Problem::Form),
        }
        Ok(())
    }
}
