//! Follows pointers that may come from either of two regions, as in `in ? in : out`.
//!
//! Each such register gets a *tag* that says which it is at run time, and a check through it
//! becomes one for each region. The tag is a guess like any origin: one of the two checks always runs.

use std::collections::HashMap;

use super::flat::{Access, Flat, Role, register, register_in, variable_in, written};
use super::flow::{Flow, Origin, Region, slot_of};
use crate::Operand::{Address, Int, Name, Not};
use crate::{Guard, Instruction, Operand, Statement, Type};

/// Returns whether it changed the kernel.
pub(super) fn split(flat: &mut Flat, flow: &Flow) -> bool {
    let is_either = |&register: &usize| matches!(flow.origins[register], Origin::Either(..));
    let either: Vec<_> = (0..flat.registers.len()).filter(is_either).collect();
    let tags: HashMap<_, _> = either
        .into_iter()
        .map(|register| (register, Name(flat.new_register(Type::B32))))
        .collect();
    if tags.is_empty() {
        return false;
    }
    let (body, notes) = (
        flat.kernel.body.take().unwrap_or_default(),
        std::mem::take(&mut flat.notes),
    );
    for (statement, (place, role)) in body.into_iter().zip(notes) {
        flat.place = place;
        if let Statement::Instruction(instruction) = &statement {
            if let (Role::Check(access), [Address(Some(base), _), ..]) =
                (&role, &instruction.operands[..])
                && let Some(base) = register_in(base)
                && let Origin::Either(first, second) = flow.origins[base]
            {
                check_both(flat, instruction, *access, &tags[&base], [first, second]);
                continue;
            }
            for result in written(instruction) {
                if let Origin::Either(first, _) = flow.origins[result] {
                    // A tag is 1 for the first region.
                    let tag_of = |source: &Operand| match flow.origins[register(source)?] {
                        Origin::Region(region) => Some(Int((region == first).into())),
                        _ => tags.get(&register(source)?).cloned(),
                    };
                    let (opcode, sources) = match (instruction.name(), &instruction.operands[1..]) {
                        ("selp", [a, b, is_a]) => (
                            "selp.b32",
                            vec![
                                tag_of(a).unwrap_or(Int(0)),
                                tag_of(b).unwrap_or(Int(0)),
                                is_a.clone(),
                            ],
                        ),
                        (_, sources) => ("mov.b32", {
                            let is_first = first_named(flat, instruction, result) == Some(first);
                            vec![
                                sources
                                    .iter()
                                    .rev()
                                    .find_map(tag_of)
                                    .unwrap_or(Int(is_first.into())),
                            ]
                        }),
                    };
                    flat.add(
                        instruction.guard.clone(),
                        opcode,
                        [vec![tags[&result].clone()], sources].concat(),
                        Role::Plain,
                    );
                }
            }
        }
        flat.push(statement, role);
    }
    true
}

fn check_both(
    flat: &mut Flat,
    check: &Instruction,
    access: Access,
    tag: &Operand,
    regions: [Region; 2],
) {
    for (relation, region) in ["ne", "eq"].into_iter().zip(regions) {
        let predicate = match &check.guard {
            Some(Guard { predicate, negated }) => {
                let guard = if *negated {
                    Not(predicate.clone())
                } else {
                    Name(predicate.clone())
                };
                flat.compute(
                    Type::Pred,
                    &format!("setp.{relation}.and.b32"),
                    &[tag.clone(), Int(0), guard],
                )
            }
            None => flat.compute(
                Type::Pred,
                &format!("setp.{relation}.b32"),
                &[tag.clone(), Int(0)],
            ),
        };
        let (guard, region) = (
            Some(Guard {
                predicate,
                negated: false,
            }),
            Some(region),
        );
        flat.add(
            guard,
            "check",
            check.operands.clone(),
            Role::Check(Access { region, ..access }),
        );
    }
}

/// The region whose pointer an instruction takes from the parameters or from a variable's name.
fn first_named(flat: &Flat, instruction: &Instruction, result: usize) -> Option<Region> {
    match instruction.operands.get(1)? {
        Name(name) => variable_in(name).map(Region::Variable),
        _ => slot_of(flat, instruction, result).map(Region::Slot),
    }
}
