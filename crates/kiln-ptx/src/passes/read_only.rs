//! Marks the loads that can only read memory which nothing writes, so that ptxas may move them.
//!
//! The analysis ignores the order of instructions. A register is *read-only* if each of its
//! definitions takes such a parameter, copies such a register, or adds a plain number to one. A
//! number is plain if no pointer parameter flows into it, which rules out `a + (b - a)`.

use std::collections::{HashMap, HashSet};

use crate::{Function, Instruction, Operand};

impl Function {
    /// Adds `.nc` to the plain global loads through the parameters at `read_only`. `pointers` lists
    /// all parameters that are pointers.
    pub fn mark_read_only_loads(&mut self, read_only: &[usize], pointers: &[usize]) {
        self.make_names_unique();
        let registers = self.read_only_registers(read_only, pointers);
        for load in self.instructions_mut() {
            let Some(form) = load.opcode.strip_prefix("ld.global.") else {
                continue;
            };
            // Anything but a vector and a type asks for an order, or for a cache.
            let is_plain = form
                .split('.')
                .all(|part| matches!(part, "v2" | "v4") || crate::Type::named(part).is_some());
            if is_plain
                && matches!(&load.operands[..], [_, Operand::Address(Some(base), _)] if registers.contains(base))
            {
                load.opcode = format!("ld.global.nc.{form}");
            }
        }
    }

    fn read_only_registers(&self, read_only: &[usize], pointers: &[usize]) -> HashSet<String> {
        let named = |indices: &[usize]| -> Vec<&str> {
            let parameters = indices
                .iter()
                .filter_map(|&index| self.parameters.get(index));
            parameters.map(|parameter| &*parameter.name).collect()
        };
        let mut users = HashMap::<&str, Vec<&Instruction>>::new();
        for instruction in self.instructions() {
            sources(instruction).for_each(|name| users.entry(name).or_default().push(instruction));
        }
        let users_of = |name: &str| users.get(name).into_iter().flatten();
        let reached_from = |indices: &[usize]| {
            let mut frontier = named(indices);
            let mut reached = HashSet::new();
            while let Some(name) = frontier.pop() {
                if reached.insert(name.to_owned()) {
                    frontier.extend(users_of(name).flat_map(|user| results(user)));
                }
            }
            reached
        };

        // Start with all that could be, and strike out until the rest hold each other up.
        let (from_pointers, mut candidates) = (reached_from(pointers), reached_from(read_only));
        let mut pending: Vec<_> = self.instructions().collect();
        while let Some(instruction) = pending.pop() {
            if !stays_read_only(instruction, &candidates, &from_pointers) {
                for result in results(instruction) {
                    if candidates.remove(result) {
                        pending.extend(users_of(result));
                    }
                }
            }
        }
        candidates
    }
}

pub(super) fn names(operand: &Operand) -> Vec<&str> {
    match operand {
        Operand::Name(name) | Operand::Offset(name, _) => vec![name],
        Operand::Vector(parts) | Operand::List(parts) => parts.iter().flat_map(names).collect(),
        Operand::Pair(parts) => parts.iter().flat_map(names).collect(),
        _ => Vec::new(),
    }
}

/// A few instructions only read their first operand. Taking that for a result errs on the safe side.
pub(super) fn results(instruction: &Instruction) -> Vec<&str> {
    instruction.operands.first().map(names).unwrap_or_default()
}

/// What its results are computed from. A value that is loaded does not come from its address.
pub(super) fn sources(instruction: &Instruction) -> impl Iterator<Item = &str> {
    instruction
        .operands
        .iter()
        .skip(1)
        .flat_map(|operand| match operand {
            Operand::Address(Some(parameter), _) if instruction.has("param") => vec![&**parameter],
            other => names(other),
        })
}

fn stays_read_only(
    instruction: &Instruction,
    read_only: &HashSet<String>,
    from_pointers: &HashSet<String>,
) -> bool {
    let is_base =
        |operand: &Operand| matches!(operand, Operand::Name(name) if read_only.contains(name));
    let is_plain = |operand: &Operand| {
        names(operand)
            .iter()
            .all(|name| !from_pointers.contains(*name))
    };
    match (instruction.name(), &instruction.operands[..]) {
        ("ld", [Operand::Name(_), Operand::Address(Some(parameter), 0)]) => {
            instruction.has("param") && read_only.contains(parameter)
        }
        ("mov" | "cvta", [Operand::Name(_), from]) => is_base(from),
        ("add", [_, a, b]) => is_base(a) && is_plain(b) || is_plain(a) && is_base(b),
        ("sub", [_, a, b]) => is_base(a) && is_plain(b),
        ("mad", [_, a, b, c]) => is_plain(a) && is_plain(b) && is_base(c),
        ("selp", [_, a, b, _]) => is_base(a) && is_base(b),
        _ => false,
    }
}

#[cfg(test)]
mod tests {
    use crate::Module;

    /// Whether the last load gets `.nc`, where `%x` is read-only and `%y` is not.
    fn is_marked(body: &str) -> bool {
        let text = format!(
            ".version 7.0 .target sm_80 .entry k(.param .u64 x, .param .u64 y) {{
                .reg .b64 %x, %y, %a, %b; .reg .pred %p;
                ld.param.u64 %x, [x]; ld.param.u64 %y, [y]; {body} }}"
        );
        let mut module = Module::parse(&text).unwrap();
        let kernel = module.functions_mut().next().unwrap();
        kernel.mark_read_only_loads(&[0], &[0, 1]);
        kernel.instructions().last().unwrap().has("nc")
    }

    #[test]
    fn a_load_is_marked_only_if_its_address_can_come_from_nowhere_else() {
        for (expected, address) in [
            (true, "cvta.to.global.u64 %a, %x;"),
            (true, "ld.global.u64 %b, [%y]; mad.lo.u64 %a, %b, 4, %x;"),
            (
                true,
                "mov.u64 %a, %x; again: add.s64 %a, %a, 8; @%p bra again;",
            ),
            (false, "mov.u64 %a, %y;"),
            (false, "ld.global.u64 %a, [%x];"),
            (false, "selp.b64 %a, %x, %y, %p;"),
            (
                false,
                "mov.u64 %b, %x; add.s64 %a, %b, 8; @%p mov.u64 %b, %y;",
            ),
            (false, "sub.s64 %b, %y, %x; add.s64 %a, %x, %b;"),
            (false, "mov.u64 %a, %y; { .reg .b64 %a; mov.u64 %a, %x; }"),
        ] {
            assert_eq!(
                is_marked(&format!("{address} ld.global.u64 %b, [%a+8];")),
                expected,
                "{address}"
            );
        }
        assert!(
            !is_marked("ld.volatile.global.u64 %b, [%x];")
                && !is_marked("ld.global.cv.u64 %b, [%x];")
        );
    }
}
