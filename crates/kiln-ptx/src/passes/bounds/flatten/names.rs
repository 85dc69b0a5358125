//! Gives each operand the new kernel's name for what it means.

use super::{Binding, Flattener, Frame, name_of};
use crate::Operand::{Address, Int, Name};
use crate::passes::bounds::allowed;
use crate::passes::bounds::flat::{Refusable, last_type};
use crate::{Instruction, Operand, Space, Type, Variable};

impl Flattener<'_> {
    /// A register that holds the base, since only those are checked.
    pub(super) fn address(
        &mut self,
        frame: &mut Frame<'_>,
        base: Option<&str>,
        offset: i64,
        is_generic: bool,
    ) -> Refusable<Operand> {
        let Some(name) = base else {
            return Ok(Address(
                Some(self.flat.compute(Type::B64, "mov.u64", &[Int(offset)])),
                0,
            ));
        };
        let base = match self.variable(frame, name)? {
            Some(variable) => self.address_of(variable, Type::U64, is_generic)?,
            None => self.register(frame, name)?,
        };
        Ok(Address(Some(base), offset))
    }

    fn address_of(&mut self, variable: usize, ty: Type, is_generic: bool) -> Refusable<String> {
        let storage = &self.flat.variables[variable];
        let space = storage.declared.space;
        if ty != Type::U64 && (is_generic || space == Space::Global) {
            let why = format!("it keeps the address of `{}` in 32 bits", storage.name);
            return self.flat.refuse(why);
        }
        let address = self.flat.compute(
            ty,
            &format!("mov.{}", ty.name()),
            &[Name(format!("$v{variable}"))],
        );
        Ok(match is_generic {
            true => self
                .flat
                .compute(ty, &format!("cvta.{}.u64", space.name()), &[Name(address)]),
            false => address,
        })
    }

    pub(super) fn operands(
        &mut self,
        frame: &mut Frame<'_>,
        old: &Instruction,
        operands: &[Operand],
    ) -> Refusable<Vec<Operand>> {
        operands
            .iter()
            .map(|operand| self.operand(frame, old, operand))
            .collect()
    }

    /// Any operand of `old` but an address.
    pub(super) fn operand(
        &mut self,
        frame: &mut Frame<'_>,
        old: &Instruction,
        operand: &Operand,
    ) -> Refusable<Operand> {
        self.spend(1)?;
        if let Name(name) | Operand::Offset(name, _) | Operand::Generic(name, _) = operand
            && let Some(variable) = self.variable(frame, name)?
        {
            self.flat.variables[variable].is_pointed_at = true;
            let ty = if last_type(old).is_some_and(|ty| ty.size() == 4) {
                Type::U32
            } else {
                Type::U64
            };
            let address =
                Name(self.address_of(variable, ty, matches!(operand, Operand::Generic(..)))?);
            return Ok(match *operand {
                Operand::Offset(_, offset) | Operand::Generic(_, offset) => Name(
                    self.flat
                        .compute(ty, &format!("add.{}", ty.name()), &[address, Int(offset)]),
                ),
                _ => address,
            });
        }
        let mut part_of_register = |name: &str| {
            let (name, part) = name.split_at(
                name.find('.')
                    .filter(|_| allowed::is_video(old.name()))
                    .unwrap_or(name.len()),
            );
            match part
                .bytes()
                .skip(1)
                .all(|byte| byte.is_ascii_alphanumeric())
            {
                true => Ok(self.register(frame, name)? + part),
                false => self.flat.refuse(format!("`{operand}` cannot be checked")),
            }
        };
        Ok(match operand {
            Int(_) | Operand::F32(_) | Operand::F64(_) => operand.clone(),
            Name(name) if name == "_" => operand.clone(),
            Name(name) if name == "WARP_SZ" => Int(32),
            Name(name) if allowed::is_special(name) && matches!(old.name(), "mov" | "cvt") => {
                operand.clone()
            }
            Name(name) => Name(part_of_register(name)?),
            Operand::Negated(name) => Operand::Negated(part_of_register(name)?),
            Operand::Not(name) => Operand::Not(part_of_register(name)?),
            Operand::Vector(parts) => Operand::Vector(self.operands(frame, old, parts)?),
            Operand::Pair(parts) => Operand::Pair(Box::new([
                self.operand(frame, old, &parts[0])?,
                self.operand(frame, old, &parts[1])?,
            ])),
            _ => {
                return self
                    .flat
                    .refuse(format!("the operand `{operand}` cannot be checked"));
            }
        })
    }

    pub(super) fn label(&self, frame: &Frame<'_>, operand: &Operand) -> Refusable<String> {
        match name_of(operand).and_then(|name| frame.bound.get(name)) {
            Some(Binding::Label(label)) => Ok(label.clone()),
            _ => self
                .flat
                .refuse(format!("it jumps to `{operand}`, which is no label")),
        }
    }

    pub(super) fn register(&mut self, frame: &mut Frame<'_>, name: &str) -> Refusable<String> {
        match self.resolve(frame, name)? {
            Some(Binding::Register(register)) => Ok(register),
            _ if name.starts_with("%envreg") => self
                .flat
                .refuse("it synchronises its grid, which a thread that ends would hang"),
            _ if self.functions.contains_key(name) => self
                .flat
                .refuse(format!("it takes the address of the function `{name}`")),
            _ => self.flat.refuse(format!("`{name}` cannot be checked")),
        }
    }

    pub(super) fn variable(
        &mut self,
        frame: &mut Frame<'_>,
        name: &str,
    ) -> Refusable<Option<usize>> {
        Ok(match self.resolve(frame, name)? {
            Some(Binding::Variable(variable)) => Some(variable),
            _ => None,
        })
    }

    fn resolve(&mut self, frame: &mut Frame<'_>, name: &str) -> Refusable<Option<Binding>> {
        if let Some(binding) = frame.bound.get(name) {
            return Ok(Some(binding.clone()));
        }
        let stem = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let in_range = |range: &&&Variable| {
            name[stem.len()..]
                .parse()
                .is_ok_and(|index| Some(index) < range.range)
        };
        let binding = match frame
            .declared
            .get(name)
            .or(frame.ranges.get(stem).filter(in_range))
        {
            Some(own) if own.space == Space::Reg => {
                if own.lanes != 1
                    || !own.dimensions.is_empty()
                    || !(allowed::holds_data(own.ty) || own.ty == Type::Pred)
                {
                    return self
                        .flat
                        .refuse(format!("the register `{name}` is no scalar"));
                }
                Binding::Register(self.flat.new_register(own.ty))
            }
            Some(own) if own.space == Space::Param => {
                let variable = self.store(own, Space::Local)?;
                self.flat.variables[variable].is_argument = true;
                Binding::Variable(variable)
            }
            Some(&own) => {
                // Each name of a range is a variable of its own.
                let own = Variable {
                    name: name.into(),
                    ..own.clone()
                };
                Binding::Variable(self.store_once(frame.function, &own, 0)?)
            }
            None => match self.globals.get(name) {
                Some(own) => Binding::Variable(self.store_once("", own, 0)?),
                None => return Ok(None),
            },
        };
        frame.bound.insert(name.into(), binding.clone());
        Ok(Some(binding))
    }
}
