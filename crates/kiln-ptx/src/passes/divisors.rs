//! Finds the arrays whose contents a kernel divides by, such as a tensor's sizes.
//!
//! The analysis ignores the order of instructions and the scopes of names. Its answer only chooses
//! what to try, so it need not be exact.

use std::collections::{HashMap, HashSet};

use super::read_only::{names, results, sources};
use crate::{Function, Instruction, Operand};

impl Function {
    /// The indices of the parameters through which it loads the divisor of some integer division.
    pub fn divisor_arrays(&self) -> Vec<usize> {
        let mut definitions = HashMap::<&str, Vec<&Instruction>>::new();
        for instruction in self.instructions() {
            for name in results(instruction) {
                definitions.entry(name).or_default().push(instruction);
            }
        }
        let defining = |name: &&str| definitions.get(*name).into_iter().flatten().copied();
        // These names, and all that they are computed from.
        let origins = |mut frontier: Vec<_>| {
            let mut reached = HashSet::new();
            while let Some(name) = frontier.pop() {
                if reached.insert(name) {
                    frontier.extend(defining(&name).flat_map(sources));
                }
            }
            reached
        };

        let divisions = self.instructions().filter(|instruction| {
            matches!(instruction.name(), "div" | "rem")
                && ["u32", "s32", "u64", "s64"]
                    .iter()
                    .any(|ty| instruction.has(ty))
        });
        let divisors = divisions.filter_map(|division| division.operands.get(2));
        let divisors = origins(divisors.flat_map(names).collect());
        let loads = (divisors.iter().flat_map(defining))
            .filter(|instruction| instruction.name() == "ld" && instruction.has("global"));
        let bases = loads.filter_map(|load| match load.operands.get(1)? {
            Operand::Address(base, _) => base.as_deref(),
            _ => None,
        });
        let pointers = origins(bases.collect());
        let is_pointer = |&index: &usize| pointers.contains(&*self.parameters[index].name);
        (0..self.parameters.len()).filter(is_pointer).collect()
    }
}

#[cfg(test)]
mod tests {
    use crate::Module;

    #[test]
    fn only_an_array_that_gives_an_integer_divisor_is_found() {
        for (expected, last) in [
            (&[0][..], "div.u64 %c, %b, %a;"),
            (&[1], "cvt.u32.u64 %c, %b; rem.u32 %c, 7, %c;"),
            (&[0, 1], "mul.lo.u64 %c, %a, %b; div.u64 %c, 7, %c;"),
            (&[], "div.u64 %c, %a, 7;"),
            (&[], "div.u64 %c, %a, %x;"),
            (&[], "div.rn.f64 %c, %a, %b;"),
        ] {
            let text = format!(
                ".version 7.0 .target sm_80 .entry k(.param .u64 x, .param .u64 y) {{
                .reg .b64 %x, %y, %z, %a, %b, %c; ld.param.u64 %x, [x]; ld.param.u64 %y, [y];
                add.u64 %z, %y, 8; ld.global.u64 %a, [%x+8]; ld.global.nc.u64 %b, [%z]; {last} }}"
            );
            let module = Module::parse(&text).unwrap();
            let found = module.functions().next().unwrap().divisor_arrays();
            assert_eq!(found, expected, "{last}");
        }
    }
}
