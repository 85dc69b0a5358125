//! Writes a kernel anew with its calls inlined, and refuses whatever is not understood.

use std::collections::HashMap;
use std::rc::Rc;

use super::accesses::{bytes_of, member_mask, spaces};
use super::flat::{Access, Flat, Place, Reach, Refusable, Role, Storage, last_type};
use super::{MAX_STATEMENTS, Parameter, Shared, allowed, undefined};
use crate::Operand::{Address, Int, List, Name};
use crate::{
    Directive, Function, Guard, Instruction, Item, Linkage, MAX_NESTING, Module, Operand,
    Positions, Space, Statement, Type, Variable,
};

/// The assembler adds up parameters, shared and local variables in 32 bits. No device has this much.
const MOST_BYTES_ON_CHIP: u64 = 1 << 24;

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

    /// A register that holds the base, since only those are checked.
    fn address(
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

    fn operands(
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
    fn operand(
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

    fn label(&self, frame: &Frame<'_>, operand: &Operand) -> Refusable<String> {
        match name_of(operand).and_then(|name| frame.bound.get(name)) {
            Some(Binding::Label(label)) => Ok(label.clone()),
            _ => self
                .flat
                .refuse(format!("it jumps to `{operand}`, which is no label")),
        }
    }

    fn register(&mut self, frame: &mut Frame<'_>, name: &str) -> Refusable<String> {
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

    fn variable(&mut self, frame: &mut Frame<'_>, name: &str) -> Refusable<Option<usize>> {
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

    /// `depth` counts the initialisers that led here.
    fn store_once(&mut self, function: &str, old: &Variable, depth: usize) -> Refusable<usize> {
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
    fn store(&mut self, old: &Variable, space: Space) -> Refusable<usize> {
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
