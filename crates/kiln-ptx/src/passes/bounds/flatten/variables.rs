//! Declares the new kernel's variables, each as a copy or as the old module's own.

use super::Flattener;
use crate::Operand::{Int, Name};
use crate::passes::bounds::flat::{Refusable, Storage};
use crate::passes::bounds::{allowed, undefined};
use crate::{Linkage, MAX_NESTING, Operand, Space, Type, Variable};

/// The assembler adds up parameters, shared and local variables in 32 bits. No device has this much.
const MOST_BYTES_ON_CHIP: u64 = 1 << 24;

impl Flattener<'_> {
    /// `depth` counts the initialisers that led here.
    pub(super) fn store_once(
        &mut self,
        function: &str,
        old: &Variable,
        depth: usize,
    ) -> Refusable<usize> {
        let key = (function.to_owned(), old.name.clone());
        if let Some(&variable) = self.stored.get(&key) {
            return Ok(variable);
        }
        if matches!(old.space, Space::Shared | Space::Local) {
            let variable = self.store(old, old.space)?;
            self.stored.insert(key, variable);
            return Ok(variable);
        }
        let shared = (self.share)(old).or_else(|why| self.flat.refuse(why))?;
        let is_absent = shared.is_none() && old.linkage == Linkage::Extern;
        if !matches!(old.space, Space::Global | Space::Const) || is_absent || depth == MAX_NESTING {
            return self
                .flat
                .refuse(format!("the variable `{}` cannot be checked", old.name));
        }
        // What an initialiser names comes first, as the assembler wants it.
        let initializer = old
            .initializer
            .as_ref()
            .map(|value| self.initial(value, shared.is_some(), depth))
            .transpose()?;
        let variable = self.store(old, Space::Global)?;
        let storage = &mut self.flat.variables[variable];
        match shared {
            Some(shared) => {
                (storage.address, storage.bytes, storage.is_writable) =
                    (Some(shared.address), Some(shared.bytes), shared.is_writable);
                storage.declared.align = Some(1 << (shared.address | 256).trailing_zeros());
            }
            None => storage.declared.initializer = initializer,
        }
        self.stored.insert(key, variable);
        Ok(variable)
    }

    /// An address in a shared variable is of the old module, and one in a copy is of the new.
    fn initial(&mut self, value: &Operand, is_shared: bool, depth: usize) -> Refusable<Operand> {
        Ok(match value {
            Int(_) | Operand::F32(_) | Operand::F64(_) => value.clone(),
            Operand::Vector(parts) => Operand::Vector(
                parts
                    .iter()
                    .map(|part| self.initial(part, is_shared, depth))
                    .collect::<Refusable<_>>()?,
            ),
            Operand::Masked(mask, inner) => {
                Operand::Masked(*mask, Box::new(self.initial(inner, is_shared, depth)?))
            }
            Name(name) | Operand::Offset(name, _) | Operand::Generic(name, _)
                if self.globals.contains_key(&**name) =>
            {
                let variable = self.store_once("", self.globals[&**name], depth + 1)?;
                let target = &mut self.flat.variables[variable];
                target.is_pointed_at = true;
                if target.address.is_some() != is_shared || target.declared.space != Space::Global {
                    return self
                        .flat
                        .refuse(format!("a variable starts with the address of `{name}`"));
                }
                let mut renamed = value.clone();
                renamed.visit_names(&mut |name| *name = format!("$v{variable}"));
                renamed
            }
            _ => {
                return self.flat.refuse(format!(
                    "a variable starts as `{value}`, which is no number or variable"
                ));
            }
        })
    }

    /// Declares it with its size spelled out, and with no promise about what it points to.
    pub(super) fn store(&mut self, old: &Variable, space: Space) -> Refusable<usize> {
        let (variable, bytes) = (self.flat.variables.len(), old.size());
        if !allowed::holds_data(old.ty) || bytes > i64::MAX as u64 / 2 {
            return self
                .flat
                .refuse(format!("the variable `{}` cannot be checked", old.name));
        }
        if space != Space::Global {
            self.bytes_on_chip += bytes.saturating_add(old.alignment()).min(u32::MAX.into());
            if self.bytes_on_chip > MOST_BYTES_ON_CHIP {
                return self.flat.refuse(format!(
                    "with `{}`, its parameters, shared and local variables have over {MOST_BYTES_ON_CHIP} bytes",
                    old.name
                ));
            }
        }
        let mut declared = Variable {
            lanes: old.lanes,
            align: old.align,
            ..Variable::new(space, old.ty, format!("$v{variable}"))
        };
        let is_dynamic = space == Space::Shared && old.linkage == Linkage::Extern;
        if is_dynamic {
            (declared.linkage, declared.dimensions) = (Linkage::Extern, vec![None]);
        } else if space == Space::Local {
            (declared.ty, declared.lanes) = (Type::B8, 1);
            declared.align = Some(old.alignment().max(undefined::STEP));
            declared.dimensions = vec![Some(bytes.max(1).next_multiple_of(undefined::STEP))];
        } else {
            let listed = match &old.initializer {
                Some(Operand::Vector(values)) => values.len() as u64,
                _ => 0,
            };
            declared.dimensions = old
                .dimensions
                .iter()
                .map(|extent| extent.or(Some(listed)))
                .collect();
        }
        self.flat.variables.push(Storage {
            declared,
            name: old.name.clone(),
            bytes: (!is_dynamic).then_some(bytes),
            is_writable: matches!(space, Space::Shared | Space::Local),
            address: None,
            is_argument: false,
            is_pointed_at: false,
        });
        Ok(variable)
    }
}
