//! Gives the names of inner scopes spellings of their own.

use std::collections::{HashMap, HashSet};

use crate::{Function, Statement};

/// What one inner scope declares.
#[derive(Default)]
struct Scope {
    suffix: String,
    /// Each name, and its count if it starts a range such as `%r<5>`.
    names: HashMap<(String, bool), u32>,
}

impl Scope {
    fn declare(&mut self, name: &mut String, range: Option<u32>) {
        self.names
            .insert((name.clone(), range.is_some()), range.unwrap_or(0));
        *name += &self.suffix;
    }

    /// Where the suffix goes in `name`, if this scope declares it.
    fn find(&self, name: &str) -> Option<usize> {
        let name = name.split('.').next()?;
        if self.names.contains_key(&(name.to_owned(), false)) {
            return Some(name.len());
        }
        let start = name.trim_end_matches(|letter: char| letter.is_ascii_digit());
        let index: u32 = name[start.len()..].parse().ok()?;
        (index < *self.names.get(&(start.to_owned(), true))?).then_some(start.len())
    }
}

impl Function {
    /// Renames what inner scopes declare, so that a name means one thing in the whole function and a pass can ignore
    /// the braces. Inline assembly and calls declare the same names again and again.
    pub fn make_names_unique(&mut self) {
        let taken = self.taken_suffixes();
        let mut suffixes = (0u64..)
            .filter(|number| !taken.contains(number))
            .map(|number| format!("$s{number}_"));
        let Some(body) = &mut self.body else { return };

        // A label can be used before it stands, so labels are declared first.
        let (mut scopes, mut open) = (Vec::new(), Vec::new());
        for statement in body.iter_mut() {
            match (statement, open.last()) {
                (Statement::Open, _) => {
                    open.push(scopes.len());
                    scopes.push(Scope {
                        suffix: suffixes.next().unwrap_or_default(),
                        ..Scope::default()
                    });
                }
                (Statement::Close, _) => _ = open.pop(),
                (Statement::Label(name) | Statement::Targets(name, _), Some(&scope))
                    if !is_debug_label(name) =>
                {
                    scopes[scope].declare(name, None);
                }
                (Statement::Prototype(prototype), Some(&scope)) => {
                    scopes[scope].declare(&mut prototype.name, None)
                }
                _ => {}
            }
        }

        let (mut scopes, mut open) = (scopes.into_iter(), Vec::<Scope>::new());
        for statement in body {
            let mut rename = |name: &mut String| {
                if let Some((at, scope)) = open
                    .iter()
                    .rev()
                    .find_map(|scope| Some((scope.find(name)?, scope)))
                {
                    name.insert_str(at, &scope.suffix);
                }
            };
            match statement {
                Statement::Open => open.extend(scopes.next()),
                Statement::Close => _ = open.pop(),
                Statement::Instruction(instruction) => {
                    instruction
                        .guard
                        .iter_mut()
                        .for_each(|guard| rename(&mut guard.predicate));
                    instruction
                        .operands
                        .iter_mut()
                        .for_each(|operand| operand.visit_names(&mut rename));
                }
                Statement::Targets(_, targets) => targets
                    .operands
                    .iter_mut()
                    .for_each(|target| target.visit_names(&mut rename)),
                Statement::Variable(variable) => {
                    open.last_mut()
                        .into_iter()
                        .for_each(|scope| scope.declare(&mut variable.name, variable.range));
                }
                _ => {}
            }
        }
    }

    /// The numbers of the suffixes such as `$s3_` that the function's names have already.
    fn taken_suffixes(&mut self) -> HashSet<u64> {
        let mut taken = HashSet::new();
        let mut see = |name: &mut String| {
            taken.extend(
                name.split("$s")
                    .skip(1)
                    .filter_map(|part| part.split('_').next()?.parse::<u64>().ok()),
            );
        };
        self.parameters
            .iter_mut()
            .chain(&mut self.results)
            .for_each(|parameter| see(&mut parameter.name));
        for statement in self.body.iter_mut().flatten() {
            match statement {
                Statement::Instruction(instruction) => {
                    instruction
                        .guard
                        .iter_mut()
                        .for_each(|guard| see(&mut guard.predicate));
                    instruction
                        .operands
                        .iter_mut()
                        .for_each(|operand| operand.visit_names(&mut see));
                }
                Statement::Label(name) | Statement::Targets(name, _) => see(name),
                Statement::Variable(variable) => see(&mut variable.name),
                Statement::Prototype(prototype) => see(&mut prototype.name),
                _ => {}
            }
        }
        taken
    }
}

/// Debug sections name these labels, which are unique already.
fn is_debug_label(name: &str) -> bool {
    name.starts_with("$L__tmp")
}
