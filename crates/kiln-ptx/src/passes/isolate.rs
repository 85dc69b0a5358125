//! Cuts one kernel out of a module.

use std::collections::{HashMap, HashSet};

use crate::{Item, Module, Statement};

impl Module {
    /// Drops the functions and variables that `kernel` does not reach.
    pub fn keep_only(&mut self, kernel: &str) {
        let mut mentions = HashMap::<String, Vec<String>>::new();
        for item in &mut self.items {
            let mut names = Vec::new();
            let mut note = |name: &mut String| {
                if !name.starts_with('%') {
                    names.push(name.clone());
                }
            };
            match item {
                Item::Function(function) => {
                    for statement in function.body.iter_mut().flatten() {
                        let operands = match statement {
                            Statement::Instruction(instruction) => &mut instruction.operands[..],
                            Statement::Targets(_, targets) => &mut targets.operands[..],
                            _ => &mut [],
                        };
                        operands
                            .iter_mut()
                            .for_each(|operand| operand.visit_names(&mut note));
                    }
                }
                Item::Variable(variable) => {
                    (variable.initializer.iter_mut()).for_each(|value| value.visit_names(&mut note))
                }
                Item::Alias(_, target) => note(target),
                Item::File(..) | Item::Verbatim(_) => {}
            }
            if let Some(name) = name_of(item) {
                mentions.entry(name.to_owned()).or_default().extend(names);
            }
        }
        let (mut reached, mut frontier) = (HashSet::new(), vec![kernel.to_owned()]);
        while let Some(name) = frontier.pop() {
            frontier.extend(mentions.remove(&name).unwrap_or_default());
            reached.insert(name);
        }
        (self.items).retain(|item| name_of(item).is_none_or(|name| reached.contains(name)));
    }
}

fn name_of(item: &Item) -> Option<&str> {
    match item {
        Item::Function(function) => Some(&function.name),
        Item::Variable(variable) => Some(&variable.name),
        Item::Alias(name, _) => Some(name),
        Item::File(..) | Item::Verbatim(_) => None,
    }
}

#[cfg(test)]
mod tests {
    use crate::Module;

    #[test]
    fn what_a_kernel_reaches_through_calls_and_initialisers_stays() {
        let mut module = Module::parse(
            ".version 7.0 .target sm_80
             .global .u32 far; .global .u32 unused; .global .u64 near = generic(far);
             .func helper() { .reg .b64 %a; ld.global.u64 %a, [near]; ret; }
             .entry kept() { call helper; ret; }
             .entry other() { .reg .b32 %a; ld.global.u32 %a, [unused]; ret; }",
        )
        .unwrap();
        module.keep_only("kept");
        let names: Vec<_> = module.items.iter().filter_map(super::name_of).collect();
        assert_eq!(names, ["far", "near", "helper", "kept"]);
    }
}
