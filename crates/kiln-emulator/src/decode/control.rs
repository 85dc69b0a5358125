//! Jumps, calls, barriers, and instructions that exchange values within a warp.

use std::ops::Range;

use kiln_ptx::Operand;

use super::operand::{exactly, wrong_count};
use super::types::Ty;
use super::{Decoded, Decoder, Local, Problem};
use crate::module::Symbol;
use crate::program::*;

impl Decoder<'_> {
    pub(super) fn jump(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        self.take("uni");
        let (action, index, labels) = match (name, operands) {
            ("bra", label @ [_]) => (Action::Branch(0), Reg::ZERO, label.to_vec()),
            ("brx", [index, Operand::Name(table)]) => {
                self.require("idx")?;
                let labels = self.scope.tables.get(table).cloned();
                let labels = labels
                    .ok_or_else(|| Problem::Invalid(format!("there is no table `{table}`")))?;
                self.table_entries += labels
                    .iter()
                    .map(|label| label.to_string().len().div_ceil(32))
                    .sum::<usize>();
                (
                    Action::BranchTable(Vec::new()),
                    self.source(index, Ty::U32)?,
                    labels,
                )
            }
            ("ret", []) if !self.scope.is_kernel => (Action::Return, Reg::ZERO, Vec::new()),
            ("ret" | "exit", []) => (Action::Exit, Reg::ZERO, Vec::new()),
            ("trap" | "brkpt", []) => (Action::Trap, Reg::ZERO, Vec::new()),
            _ => return Err(Problem::Invalid(format!("`{name}` has the wrong operands"))),
        };
        if !labels.is_empty() {
            self.scope.jumps.push((
                self.program.ops.len(),
                labels.iter().map(Operand::to_string).collect(),
                self.line,
            ));
        }
        self.emit(action, Reg::SINK, &[index]);
        Ok(())
    }

    pub(super) fn call(&mut self, operands: &[Operand]) -> Decoded {
        self.take("uni");
        let (results, rest) = match operands {
            [Operand::List(results), rest @ ..] => (self.frame_ranges(results)?, rest),
            rest => (Vec::new(), rest),
        };
        let (name, arguments) = match rest {
            [Operand::Name(name), Operand::List(arguments), ..] => {
                (name, self.frame_ranges(arguments)?)
            }
            [Operand::Name(name), ..] => (name, Vec::new()),
            _ => return Err(Problem::Invalid("`call` names no function".into())),
        };
        let (callee, address) = match (self.local(name)?, self.image.symbol(self.scope.unit, name))
        {
            (Some(Local::Register(address)), _) => {
                if !std::mem::replace(&mut self.calls_indirectly, true) {
                    self.called.extend(
                        (0..self.image.functions.len())
                            .filter(|&index| !self.image.functions[index].function.is_kernel),
                    );
                }
                (Callee::Indirect, address)
            }
            (None, Some(&Symbol::Function(index)))
                if !self.image.functions[index].function.is_kernel =>
            {
                self.called.push(index);
                (Callee::Direct(index), Reg::ZERO)
            }
            (None, None) => {
                let builtin = Builtin::named(name)
                    .ok_or_else(|| Problem::Lacks(format!("the function `{name}`")))?;
                (Callee::Builtin(builtin), Reg::ZERO)
            }
            _ => return Err(Problem::Invalid(format!("`{name}` cannot be called"))),
        };
        self.emit(
            Action::Call(Box::new(Call {
                callee,
                arguments,
                results,
            })),
            Reg::SINK,
            &[address],
        );
        Ok(())
    }

    fn frame_ranges(&mut self, operands: &[Operand]) -> Decoded<Vec<Range<usize>>> {
        let range = |operand: &Operand| match self.local(&operand.to_string())? {
            Some(Local::Frame(offset, size)) => Ok(offset..offset + size),
            _ => Err(Problem::Lacks(
                "arguments that are not `.param` variables".into(),
            )),
        };
        operands.iter().map(range).collect()
    }

    pub(super) fn barrier(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        if self.take("warp") {
            self.require("sync")?;
            let members = self.source(&exactly::<1>(operands)?[0], Ty::U32)?;
            self.emit(
                Action::Exchange(Exchange::Sync),
                Reg::SINK,
                &[Reg::ZERO, Reg::ZERO, Reg::ZERO, members],
            );
            return Ok(());
        }
        self.take("cta");
        let aligned = self.take("aligned") || name == "bar";
        let kind = self
            .take_any(&["sync", "arrive", "red"])
            .ok_or(Problem::Form)?;
        let (reduction, target, counts, predicate) = match operands {
            [target, counts @ .., predicate] if kind == "red" => {
                let reduction = match self.take_any(&["popc", "and", "or"]).ok_or(Problem::Form)? {
                    "popc" => Reduction::Count,
                    "and" => Reduction::All,
                    _ => Reduction::Any,
                };
                self.take_type()?;
                (
                    Some(reduction),
                    self.target(target)?,
                    counts,
                    self.source(predicate, Ty::PRED)?,
                )
            }
            counts => (None, Reg::SINK, counts, Reg::ZERO),
        };
        let (number, threads) = match counts {
            [number] => (self.source(number, Ty::U32)?, Reg::ZERO),
            [number, threads] => (
                self.source(number, Ty::U32)?,
                self.source(threads, Ty::U32)?,
            ),
            _ => return Err(wrong_count(2, counts.len())),
        };
        self.program.has_barriers = true;
        self.emit(
            Action::Barrier(Barrier {
                waits: kind != "arrive",
                aligned,
                reduction,
            }),
            target,
            &[number, threads, predicate],
        );
        Ok(())
    }

    pub(super) fn exchange(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        let ty = self.take_type()?;
        if name == "activemask" {
            let target = self.operands(operands, &[])?.0;
            self.emit(Action::ActiveMask, target, &[]);
            return Ok(());
        }
        self.require("sync")?;
        let modes = [
            "up", "down", "bfly", "idx", "ballot", "all", "any", "uni", "add", "min", "max", "and",
            "or", "xor",
        ];
        let either =
            |unsigned, signed| Exchange::Reduce(if ty.is_signed() { signed } else { unsigned });
        let exchange = match (name, self.take_any(&modes).ok_or(Problem::Form)?) {
            _ if ty.format().is_some() => return Err(Problem::Form),
            ("shfl", "up") => Exchange::Shuffle(Shuffle::Up),
            ("shfl", "down") => Exchange::Shuffle(Shuffle::Down),
            ("shfl", "bfly") => Exchange::Shuffle(Shuffle::Butterfly),
            ("shfl", "idx") => Exchange::Shuffle(Shuffle::Index),
            ("vote", "ballot") => Exchange::Ballot,
            ("vote", "all") => Exchange::VoteAll,
            ("vote", "any") => Exchange::VoteAny,
            ("vote", "uni") => Exchange::VoteUniform,
            ("match", "any") => Exchange::MatchAny,
            ("match", "all") => Exchange::MatchAll,
            ("redux", "add") => Exchange::Reduce(Vector::Add),
            ("redux", "and") => Exchange::Reduce(Vector::And),
            ("redux", "or") => Exchange::Reduce(Vector::Or),
            ("redux", "xor") => Exchange::Reduce(Vector::Xor),
            ("redux", "min") => either(Vector::MinU, Vector::MinS),
            ("redux", "max") => either(Vector::MaxU, Vector::MaxS),
            _ => return Err(Problem::Form),
        };
        let count = if name == "shfl" { 5 } else { 3 };
        if operands.len() != count {
            return Err(wrong_count(count, operands.len()));
        }
        let mut sources = [Reg::ZERO; 4];
        for (source, operand) in sources.iter_mut().zip(&operands[1..count - 1]) {
            *source = self.source(operand, if name == "vote" { Ty::PRED } else { ty })?;
        }
        sources[3] = self.source(&operands[count - 1], Ty::U32)?;
        let [value, flag] = self.targets(&operands[0])?;
        self.emit(
            Action::Exchange(exchange),
            Reg {
                low: value.low,
                high: flag.low,
            },
            &sources,
        );
        Ok(())
    }
}
