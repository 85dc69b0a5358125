//! Writes a kernel anew with its calls inlined, and refuses whatever is not understood.

mod names;
mod variables;

use std::collections::HashMap;
use std::rc::Rc;

use super::accesses::{bytes_of, member_mask, spaces};
use super::flat::{Access, Flat, Place, Reach, Refusable, Role};
use super::{MAX_STATEMENTS, Parameter, Shared, allowed};
use crate::Operand::{Address, Int, List, Name};
use crate::{
    Directive, Function, Guard, Instruction, Item, MAX_NESTING, Module, Operand, Positions, Space,
    Statement, Type, Variable,
};

type Share<'a> = &'a dyn Fn(&Variable) -> Result<Option<Shared>, String>;

#[derive(Clone)]
enum Binding {
    Register(String),
    Variable(usize),
    Label(String),
}

/// The names of one call of a function.
#[derive(Default)]
struct Frame<'f> {
    function: &'f str,
    declared: HashMap<&'f str, &'f Variable>,
    ranges: HashMap<&'f str, &'f Variable>,
    tables: HashMap<&'f str, &'f Directive>,
    bound: HashMap<String, Binding>,
    /// Where `ret` goes, unless this is the kernel.
    end: Option<String>,
    /// The arguments of the driver's functions, which stay in registers.
    passed: HashMap<&'f str, Option<String>>,
    /// Whether each register that is written only ever gets the mask of a whole warp.
    is_full_mask: HashMap<String, bool>,
}

struct Flattener<'m> {
    flat: Flat,
    share: Share<'m>,
    functions: HashMap<&'m str, &'m Function>,
    globals: HashMap<&'m str, &'m Variable>,
    /// Functions in which each name means one thing.
    prepared: HashMap<&'m str, Rc<Function>>,
    /// Variables by their function and name. No function runs twice at once, so its calls share them.
    stored: HashMap<(String, String), usize>,
    callers: Vec<&'m str>,
    work: usize,
    bytes_on_chip: u64,
}

pub(super) fn flatten(
    module: &Module,
    name: &str,
    parameters: &[Parameter],
    share: Share<'_>,
) -> Refusable<Flat> {
    let defined = module
        .functions()
        .filter(|function| function.body.is_some());
    let mut functions: HashMap<_, _> = defined
        .map(|function| (&*function.name, function))
        .collect();
    for item in &module.items {
        if let Item::Alias(alias, target) = item {
            functions.extend(
                functions
                    .get(&**target)
                    .map(|&function| (&**alias, function)),
            );
        }
    }
    let mut this = Flattener {
        flat: Flat::default(),
        share,
        functions,
        globals: module
            .variables()
            .map(|variable| (&*variable.name, variable))
            .collect(),
        prepared: HashMap::new(),
        stored: HashMap::new(),
        callers: Vec::new(),
        work: 0,
        bytes_on_chip: 0,
    };
    let Some(&kernel) = this.functions.get(name).filter(|found| found.is_kernel) else {
        return this.flat.refuse("its PTX does not have it");
    };
    this.flat.place.line = kernel.line;
    let is_plain = !kernel.name.starts_with(['%', '$'])
        && !kernel.name.contains(['.', ':'])
        && kernel.name != "vprintf";
    if module.address_size != Some(64) || !is_plain || kernel.parameters.len() != parameters.len() {
        return this
            .flat
            .refuse("it needs 64-bit addresses, a plain name and the parameters of its signature");
    }
    (this.flat.kernel.name, this.flat.kernel.is_kernel) = (kernel.name.clone(), true);
    this.flat.parameters = parameters.to_vec();
    this.flat.is_for_turing = module.target.iter().any(|word| word == "sm_75");
    for directive in &kernel.directives {
        match &*directive.name {
            "maxntid" | "reqntid" | "minnctapersm" | "maxnreg" => {
                this.flat.kernel.directives.push(directive.clone())
            }
            "pragma" | "maxclusterrank" => {}
            other => return this.flat.refuse(format!("it has the directive `.{other}`")),
        }
    }
    let mut bound = HashMap::new();
    for parameter in &kernel.parameters {
        if parameter.space != Space::Param || parameter.initializer.is_some() {
            return this.flat.refuse(format!(
                "its parameter `{}` is not in `.param`",
                parameter.name
            ));
        }
        bound.insert(
            parameter.name.clone(),
            Binding::Variable(this.store(parameter, Space::Param)?),
        );
    }
    this.inline(kernel, bound, None)?;
    this.flat.add(None, "ret", [], Role::Plain);
    Ok(this.flat)
}

impl<'m> Flattener<'m> {
    fn spend(&mut self, statements: usize) -> Refusable<()> {
        self.work += statements;
        match self.work > MAX_STATEMENTS {
            true => self.flat.refuse(format!(
                "with its calls inlined, it has over {MAX_STATEMENTS} statements"
            )),
            false => Ok(()),
        }
    }

    fn inline(
        &mut self,
        original: &'m Function,
        bound: HashMap<String, Binding>,
        end: Option<String>,
    ) -> Refusable<()> {
        if self.callers.contains(&&*original.name) {
            return self.flat.refuse(format!(
                "`{}` is recursive, so its stack has no bound",
                original.name
            ));
        }
        if self.callers.len() == MAX_NESTING {
            return self
                .flat
                .refuse(format!("its calls nest more than {MAX_NESTING} deep"));
        }
        self.spend(1 + original.statements().len())?;
        self.callers.push(&original.name);
        let prepare = || {
            let mut function = original.clone();
            function.make_names_unique();
            Rc::new(function)
        };
        let function = self
            .prepared
            .entry(&original.name)
            .or_insert_with(prepare)
            .clone();
        let mut frame = Frame {
            function: &function.name,
            bound,
            end,
            ..Frame::default()
        };
        for statement in function.statements() {
            match statement {
                Statement::Variable(range) if range.range.is_some() => {
                    _ = frame.ranges.insert(&range.name, range)
                }
                Statement::Variable(variable) => {
                    _ = frame.declared.insert(&variable.name, variable)
                }
                Statement::Targets(name, table) => _ = frame.tables.insert(name, table),
                Statement::Label(name) => {
                    _ = frame
                        .bound
                        .insert(name.clone(), Binding::Label(self.flat.new_label()))
                }
                Statement::Instruction(own) => {
                    if let Some((_, "vprintf" | "__assertfail", arguments)) = parts_of_call(own) {
                        frame.passed.extend(
                            arguments
                                .iter()
                                .filter_map(name_of)
                                .map(|name| (name, None)),
                        );
                    }
                    let is_full = own.name() == "mov" && own.operands.get(1) == Some(&Int(-1));
                    if let Some(mut result) = own
                        .operands
                        .first()
                        .filter(|_| own.name() != "bar")
                        .cloned()
                    {
                        result.visit_names(&mut |name| {
                            *frame.is_full_mask.entry(name.clone()).or_insert(true) &= is_full
                        });
                    }
                }
                _ => {}
            }
        }

        // A function of the maths library has no lines, so the line of its call stays.
        let (mut positions, call) = (Positions::default(), self.flat.place);
        for statement in function.statements() {
            match statement {
                Statement::Loc(loc) => positions.see(loc),
                Statement::Label(name) => {
                    let label = self.label(&frame, &Name(name.clone()))?;
                    self.flat.push(Statement::Label(label), Role::Plain);
                }
                Statement::Directive(pragma)
                    if pragma.operands == [Operand::Text("nounroll".into())] =>
                {
                    self.flat.push(statement.clone(), Role::Plain)
                }
                Statement::Instruction(instruction) if !allowed::is_hint(instruction) => {
                    self.flat.place = match positions.current() {
                        Some(at) => Place {
                            file: Some(at.file),
                            line: at.line,
                        },
                        None if call.file.is_some() => call,
                        None => Place {
                            file: None,
                            line: instruction.line,
                        },
                    };
                    self.instruction(&mut frame, instruction)?;
                }
                _ => {}
            }
        }
        self.callers.pop();
        Ok(())
    }

    fn instruction(&mut self, frame: &mut Frame<'_>, old: &Instruction) -> Refusable<()> {
        if !allowed::is_allowed(old) {
            return self
                .flat
                .refuse(format!("`{}` cannot be checked", old.opcode));
        }
        let guard = match &old.guard {
            Some(guard) => Some(Guard {
                predicate: self.register(frame, &guard.predicate)?,
                ..*guard
            }),
            None => None,
        };
        // `.uni` is a promise, which is dropped.
        match (old.name(), &old.operands[..], frame.end.clone()) {
            ("bra", [target], _) => {
                let target = Name(self.label(frame, target)?);
                self.flat.add(guard, "bra", [target], Role::Plain)
            }
            ("ret", [], Some(end)) => self.flat.add(guard, "bra", [Name(end)], Role::Plain),
            ("ret" | "exit", [], _) => self.flat.add(guard, "ret", [], Role::Plain),
            ("trap" | "brkpt", [], _) => self.flat.add(
                guard,
                "trap",
                [],
                Role::Fail(format!("ran `{}`", old.name())),
            ),
            ("brx" | "call", ..) => {
                let after = self.flat.new_label();
                if let Some(guard) = guard {
                    let unless = Guard {
                        negated: !guard.negated,
                        ..guard
                    };
                    self.flat
                        .add(Some(unless), "bra", [Name(after.clone())], Role::Plain);
                }
                match old.name() {
                    "brx" => self.jump_by_table(frame, old)?,
                    _ => self.call(frame, old, &after)?,
                }
                self.flat.push(Statement::Label(after), Role::Plain);
            }
            ("bra" | "ret" | "exit" | "trap" | "brkpt", ..) => {
                return self.flat.refuse(format!("`{old}` has the wrong operands"));
            }
            ("st", [Address(Some(name), 0), value], _)
                if guard.is_none() && frame.passed.contains_key(&**name) =>
            {
                let is_wide = bytes_of(old) == Some(8);
                let value = self.operand(frame, old, value)?;
                let kept = is_wide.then(|| self.flat.compute(Type::B64, "mov.b64", &[value]));
                frame
                    .passed
                    .get_mut(&**name)
                    .into_iter()
                    .for_each(|argument| argument.clone_from(&kept));
            }
            _ => return self.ordinary(frame, old, guard),
        }
        Ok(())
    }

    fn ordinary(
        &mut self,
        frame: &mut Frame<'_>,
        old: &Instruction,
        guard: Option<Guard>,
    ) -> Refusable<()> {
        let mut named = spaces(old).first().copied();
        let base = old.operands.iter().find_map(|operand| match operand {
            Address(Some(name), offset) => Some((name, *offset)),
            _ => None,
        });
        let variable = match base {
            Some((name, _)) => self.variable(frame, name)?,
            None => None,
        };
        // Constant memory is reached through its global address, and an inlined call's arguments are local.
        let is_argument = variable.map_or(frame.end.is_some() && base.is_some(), |own| {
            self.flat.variables[own].is_argument
        });
        named = match named {
            Some(Space::Const) => Some(Space::Global),
            Some(Space::Param) if is_argument => Some(Space::Local),
            other => other,
        };
        let words = old
            .opcode
            .split('.')
            .map(|word| match (word.split("::").next(), named) {
                (Some("const" | "param"), Some(space)) => space.name(),
                _ => word,
            });
        let mut new = Instruction {
            guard,
            ..Instruction::new(Vec::from_iter(words).join("."), [])
        };

        if let (Some(parameter), Some((_, offset)), "ld", [to, Address(..)]) =
            (variable, base, old.name(), &old.operands[..])
            && let (storage, Some(bytes)) = (&self.flat.variables[parameter], bytes_of(old))
            && (storage.declared.space, &spaces(&new)[..]) == (Space::Param, &[Space::Param])
            && (0..=storage.declared.size() as i64 - bytes as i64).contains(&offset)
            && (offset as u64 | storage.declared.alignment()).is_multiple_of(bytes)
            && !matches!(to, Address(..) | Operand::Indexed(_))
        {
            new.operands = vec![
                self.operand(frame, old, to)?,
                Address(Some(format!("$v{parameter}")), offset),
            ];
            self.flat.push(Statement::Instruction(new), Role::Plain);
            return Ok(());
        }
        if named == Some(Space::Param) && old.name() == "st" {
            return self.flat.refuse("it writes a parameter");
        }
        for operand in &old.operands {
            new.operands.push(match operand {
                Address(base, offset) => {
                    self.address(frame, base.as_deref(), *offset, named.is_none())?
                }
                Operand::Indexed(parts) => Operand::Indexed(self.operands(frame, old, parts)?),
                other => self.operand(frame, old, other)?,
            });
        }
        // A full mask needs no check.
        if member_mask(old)
            .and_then(name_of)
            .is_some_and(|mask| frame.is_full_mask.get(mask) == Some(&true))
        {
            new.operands
                .last_mut()
                .into_iter()
                .for_each(|mask| *mask = Int(-1));
        }
        self.flat.add_checked(new)
    }

    fn jump_by_table(&mut self, frame: &mut Frame<'_>, old: &Instruction) -> Refusable<()> {
        let table = old
            .operands
            .last()
            .and_then(name_of)
            .and_then(|name| frame.tables.get(name));
        let (Some(&table), [index, _]) = (table, &old.operands[..]) else {
            return self.flat.refuse(format!("`{old}` has no table"));
        };
        self.spend(table.operands.len())?;
        let index = self.operand(frame, old, index)?;
        let index = Name(self.flat.compute(Type::B32, "mov.b32", &[index]));
        self.flat.fail_if(
            "setp.ge.u32",
            &[index.clone(), Int(table.operands.len() as i64)],
            "jumped past the end of a table",
        );
        let targets = table
            .operands
            .iter()
            .map(|target| self.label(frame, target).map(Name));
        let targets = Directive {
            name: "branchtargets".into(),
            operands: targets.collect::<Refusable<_>>()?,
        };
        let name = self.flat.new_label();
        self.flat
            .push(Statement::Targets(name.clone(), targets), Role::Plain);
        self.flat
            .add(None, "brx.idx", [index, Name(name)], Role::Plain);
        Ok(())
    }

    fn call(&mut self, frame: &mut Frame<'_>, old: &Instruction, after: &str) -> Refusable<()> {
        let Some((results, name, arguments)) = parts_of_call(old) else {
            return self.flat.refuse("it calls a function through a pointer");
        };
        let passed = |index: usize| frame.passed.get(name_of(arguments.get(index)?)?)?.clone();
        match (name, passed(0), passed(1)) {
            ("__assertfail", text, _) => {
                self.flat.add(
                    None,
                    "trap",
                    Vec::from_iter(text.map(Name)),
                    Role::Fail("failed an assertion".into()),
                );
                return Ok(());
            }
            ("vprintf", Some(format), Some(values)) => {
                // `printf::check_arguments` gives the check its size.
                let reach = Reach {
                    space: None,
                    writes: false,
                    is_plain: true,
                };
                self.flat.add(
                    None,
                    "check",
                    [Address(Some(values.clone()), 0)],
                    Role::Check(Access {
                        reach,
                        bytes: 0,
                        align: 1,
                        region: None,
                    }),
                );
                let count = self
                    .flat
                    .compute(Type::B32, "vprintf", &[Name(format), Name(values)]);
                for result in results.iter().filter_map(name_of) {
                    let to = self.address(frame, Some(result), 0, false)?;
                    self.flat
                        .add_checked(Instruction::new("st.local.b32", [to, Name(count.clone())]))?;
                }
                return Ok(());
            }
            _ => {}
        }
        let Some(&callee) = self.functions.get(name).filter(|found| !found.is_kernel) else {
            return self
                .flat
                .refuse(format!("it calls `{name}`, which is not in its module"));
        };
        let mut bound = HashMap::new();
        self.spend(results.len() + arguments.len())?;
        for (formal, given) in callee
            .results
            .iter()
            .zip(results)
            .chain(callee.parameters.iter().zip(arguments))
        {
            let variable = match name_of(given) {
                Some(given) => self.variable(frame, given)?,
                None => None,
            };
            match variable.filter(|&own| self.flat.variables[own].is_argument) {
                Some(own) => bound.insert(formal.name.clone(), Binding::Variable(own)),
                None => {
                    return self
                        .flat
                        .refuse(format!("it passes `{given}` to `{name}` outside `.param`"));
                }
            };
        }
        self.inline(callee, bound, Some(after.into()))
    }
}

fn name_of(operand: &Operand) -> Option<&str> {
    match operand {
        Name(name) => Some(name),
        _ => None,
    }
}

/// The results, the function and the arguments of a direct call.
fn parts_of_call(call: &Instruction) -> Option<(&[Operand], &str, &[Operand])> {
    match (call.name(), &call.operands[..]) {
        ("call", [List(results), Name(name), List(arguments)]) => Some((results, name, arguments)),
        ("call", [List(results), Name(name)]) => Some((results, name, &[])),
        ("call", [Name(name), List(arguments)]) => Some((&[], name, arguments)),
        ("call", [Name(name)]) => Some((&[], name, &[])),
        _ => None,
    }
}
