//! Writes the checked kernel: its own instructions in their order, and the tests between them.

mod cold;
mod compare;

use std::collections::HashMap;
use std::fmt::Write;

use super::argument::Word;
use super::failure::Site;
use super::flat::{Flat, Place, Reach, Refusable, Role, register, register_in, variable_in};
use super::flow::{Flow, Region};
use super::plan::{Plan, ValueId};
use super::{Checks, MAX_STATEMENTS, Slot};
use crate::Operand::{Indexed, Name};
use crate::{Instruction, Module, Space, Statement, Type};

/// Appends a line of PTX.
macro_rules! put {
    ($emitter:expr, $($line:tt)*) => {{
        let line = format!($($line)*);
        $emitter.put(&line)
    }};
}
use put;

struct Emitter<'a> {
    flat: &'a Flat,
    flow: &'a Flow,
    /// Where lines go now. The cold code is kept in `other` meanwhile, and the reverse.
    code: String,
    other: String,
    lines: usize,
    registers: Vec<Type>,
    labels: usize,
    words: HashMap<Word, usize>,
    sites: Vec<Site>,
    textures: Vec<usize>,
    /// The start and end of the region that each kind of search found last.
    found: Vec<(Reach, [String; 2])>,
    /// The label of each copy of the code that writes the record.
    reports: Vec<String>,
    /// Whether a generic address can be of a parameter.
    has_generic_parameters: bool,
    block: Block,
}

/// The basic block that is being written.
#[derive(Default)]
struct Block {
    plan: Plan,
    /// The statement that the tests go before.
    at: usize,
    /// The registers of the statements that were moved up.
    moved: HashMap<usize, String>,
}

pub(super) fn emit(
    module: &Module,
    flat: &Flat,
    flow: &Flow,
    files: &HashMap<u32, String>,
) -> Refusable<(Module, Checks)> {
    let mut emitter = Emitter {
        flat,
        flow,
        code: String::new(),
        other: String::new(),
        lines: 0,
        registers: flat.registers.clone(),
        labels: flat.labels,
        // A parameter cannot be empty.
        words: HashMap::from([(Word::Constant(0), 0)]),
        sites: Vec::new(),
        textures: Vec::new(),
        found: Vec::new(),
        reports: Vec::new(),
        has_generic_parameters: flat
            .kernel
            .instructions()
            .any(|own| own.opcode == "cvta.param.u64"),
        block: Block::default(),
    };
    let mut blocks = flow.cfg.reverse_postorder().to_vec();
    blocks.sort_unstable();
    blocks
        .into_iter()
        .try_for_each(|block| emitter.write_block(block, files))?;
    let text = emitter.module(module, files);
    let checked = Module::parse(&text).or_else(|error| flat.refuse(error.message))?;
    let mut words = Vec::from_iter(emitter.words);
    words.sort_unstable_by_key(|&(_, index)| index);
    let words = words.into_iter().map(|(word, _)| word).collect();
    Ok((
        checked,
        Checks {
            words,
            sites: emitter.sites,
            files: files.clone(),
            textures: emitter.textures,
        },
    ))
}

impl Emitter<'_> {
    fn put(&mut self, line: &str) {
        self.lines += 1;
        self.code.extend([line, "\n"]);
    }

    fn new_register(&mut self, ty: Type) -> String {
        self.registers.push(ty);
        format!("%r{}", self.registers.len() - 1)
    }

    fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    /// Writes an instruction with a new register for its result.
    fn compute(&mut self, ty: Type, opcode: &str, sources: std::fmt::Arguments<'_>) -> String {
        let result = self.new_register(ty);
        put!(self, "{opcode} {result}, {sources};");
        result
    }

    /// Loads a word of the added parameter, or its low half.
    fn word(&mut self, ty: Type, word: Word) -> String {
        let next = self.words.len();
        let offset = 8 * *self.words.entry(word).or_insert(next);
        self.compute(
            ty,
            &format!("ld.param.{}", ty.name()),
            format_args!("[$limits+{offset}]"),
        )
    }

    /// The address of a variable, in its own space or else as a generic one.
    fn address_of(&mut self, variable: usize, ty: Type, is_generic: bool) -> String {
        let storage = &self.flat.variables[variable];
        let address = match storage.address {
            Some(address) => self.word(ty, Word::Constant(address)),
            None => self.compute(
                ty,
                &format!("mov.{}", ty.name()),
                format_args!("$v{variable}"),
            ),
        };
        match is_generic {
            true => self.compute(
                ty,
                &format!("cvta.{}.u64", storage.declared.space.name()),
                format_args!("{address}"),
            ),
            false => address,
        }
    }

    fn write_block(&mut self, block: usize, files: &HashMap<u32, String>) -> Refusable<()> {
        let (flat, statements) = (self.flat, self.flow.cfg.blocks()[block].statements.clone());
        self.block = Block {
            plan: Plan::new(flat, self.flow, statements.clone()),
            ..Block::default()
        };
        let mut groups = std::mem::take(&mut self.block.plan.groups)
            .into_iter()
            .peekable();
        let mut last = Place::default();
        for index in statements {
            let (statement, (place, role)) = (&flat.kernel.statements()[index], &flat.notes[index]);
            if let Some((at, tests)) = groups.next_if(|(at, _)| *at == index) {
                self.block.at = at;
                self.write_group(tests);
            }
            if self.lines > MAX_STATEMENTS {
                return Err((
                    *place,
                    format!("with its checks, it has over {MAX_STATEMENTS} statements"),
                ));
            }
            let Statement::Instruction(instruction) = statement else {
                put!(self, "{statement}");
                continue;
            };
            if let Some(file) = place.file.filter(|file| {
                files.contains_key(file) && std::mem::replace(&mut last, *place) != *place
            }) {
                put!(self, ".loc {file} {} 0", place.line);
            }
            match (role, self.block.moved.get(&index)) {
                (Role::Check(_), _) => {}
                (Role::Fail(deed), _) => self.write_failure(instruction, *place, deed),
                // The access must use the very value that was tested, so it is not computed twice.
                (_, Some(moved)) => {
                    let result = &instruction.operands[0];
                    let bits = register(result).map_or(0, |own| 8 * flat.size_of(own));
                    put!(
                        self,
                        "mov.{} {result}, {moved};",
                        if bits == 0 {
                            "pred".into()
                        } else {
                            format!("b{bits}")
                        }
                    )
                }
                _ => self
                    .write_instruction(instruction.clone())
                    .map_err(|why| (*place, why))?,
            }
        }
        Ok(())
    }

    fn write_instruction(&mut self, mut instruction: Instruction) -> Result<(), String> {
        match (instruction.name(), &instruction.operands[..]) {
            ("tex" | "tld4", [_, Indexed(parts), ..]) => match register(&parts[0])
                .and_then(|own| self.flow.anchors[own])
            {
                Some((
                    Region::Slot(Slot {
                        parameter,
                        offset: 0,
                    }),
                    0,
                )) => self.textures.push(parameter),
                _ => {
                    return Err(
                        "it reads a texture that does not come straight from a parameter".into(),
                    );
                }
            },
            ("vprintf", [result, format, values]) => {
                put!(
                    self,
                    "{{ .param .b64 $format; .param .b64 $values; .param .b32 $count;"
                );
                put!(
                    self,
                    "st.param.b64 [$format], {format}; st.param.b64 [$values], {values};"
                );
                put!(
                    self,
                    "call ($count), vprintf, ($format, $values); ld.param.b32 {result}, [$count]; }}"
                );
                return Ok(());
            }
            _ => {}
        }
        self.share_variable(&mut instruction);
        put!(self, "{instruction}");
        Ok(())
    }

    /// Gives a `mov` of another module's variable its address there.
    fn share_variable(&mut self, instruction: &mut Instruction) {
        if let [_, Name(name)] = &mut instruction.operands[..]
            && let Some(variable) =
                variable_in(name).filter(|&own| self.flat.variables[own].address.is_some())
        {
            *name = self.address_of(variable, Type::U64, false);
        }
    }

    /// A register that holds `value` ahead of the tests. The plan has made sure that there can be one.
    fn value(&mut self, value: ValueId) -> String {
        let own = &self.block.plan.values[value];
        let register = own.register;
        let Some((index, sources)) = own
            .recipe
            .clone()
            .filter(|_| !own.held.contains(&self.block.at))
        else {
            assert!(
                own.held.contains(&self.block.at),
                "a test needs a value that is not there"
            );
            return format!("%r{register}");
        };
        if let Some(moved) = self.block.moved.get(&index) {
            return moved.clone();
        }
        let mut instruction = self
            .flat
            .instruction(index)
            .expect("a recipe is an instruction")
            .clone();
        let mut sources = sources.into_iter();
        for operand in &mut instruction.operands[1..] {
            operand.visit_names(&mut |name| {
                if let Some(source) = register_in(name).and_then(|_| sources.next()) {
                    *name = self.value(source);
                }
            });
        }
        let result = self.new_register(self.registers[register]);
        instruction.operands[0] = Name(result.clone());
        self.share_variable(&mut instruction);
        put!(self, "{instruction}");
        self.block.moved.insert(index, result.clone());
        result
    }

    fn module(&self, old: &Module, files: &HashMap<u32, String>) -> String {
        let (flat, (major, minor)) = (self.flat, old.version);
        let (parameters, others) = flat.variables.split_at(flat.parameters.len());
        let own = others
            .iter()
            .filter(|storage| storage.address.is_none())
            .map(|storage| &storage.declared);
        let (local, global): (Vec<_>, Vec<_>) =
            own.partition(|variable| variable.space == Space::Local);
        let target = old.target.iter().find(|word| word.starts_with("sm_"));
        // Writing to a `String` cannot fail.
        let mut text = format!(
            ".version {major}.{minor}\n.target {}\n.address_size 64\n",
            target.map_or("", |word| word)
        );
        if flat
            .kernel
            .instructions()
            .any(|instruction| instruction.name() == "vprintf")
        {
            text += ".extern .func (.param .b32 count) vprintf(.param .b64 format, .param .b64 values);\n";
        }
        global
            .iter()
            .for_each(|variable| _ = writeln!(text, "{variable};"));
        let _ = write!(text, ".visible .entry {}(", flat.kernel.name);
        parameters
            .iter()
            .for_each(|parameter| _ = write!(text, "{}, ", parameter.declared));
        let _ = writeln!(
            text,
            ".param .align 8 .b8 $limits[{}])",
            8 * self.words.len()
        );
        flat.kernel
            .directives
            .iter()
            .for_each(|directive| _ = writeln!(text, "{directive}"));
        text += "{\n.reg .b32 %site;\n.reg .b64 %term, %start, %end, %writable;\n";
        local
            .iter()
            .for_each(|variable| _ = writeln!(text, "{variable};"));
        for (index, ty) in self.registers.iter().enumerate() {
            let _ = writeln!(text, ".reg .{} %r{index};", ty.name());
        }
        for index in (0..flat.registers.len()).filter(|&index| !self.flow.is_stable[index]) {
            let _ = match 8 * flat.size_of(index) {
                0 => writeln!(text, "mov.pred %r{index}, 0;"),
                8 => writeln!(text, "cvt.u8.u32 %r{index}, 0;"),
                128 => writeln!(text, "mov.b128 %r{index}, {{0, 0}};"),
                bits => writeln!(text, "mov.b{bits} %r{index}, 0;"),
            };
        }
        text += &super::undefined::zero_memory_and_carry(flat);
        let found = self.found.iter().flat_map(|(_, ends)| ends);
        found.for_each(|end| _ = writeln!(text, "mov.b64 {end}, 0;"));
        text.extend([&self.code, &self.other, "}\n"]);
        let mut files = Vec::from_iter(files);
        files.sort_unstable();
        for (number, path) in files {
            let is_plain = |letter: char| {
                letter == ' ' || letter.is_ascii_graphic() && !matches!(letter, '"' | '\\')
            };
            let _ = writeln!(
                text,
                ".file {number} \"{}\"",
                path.replace(|letter| !is_plain(letter), "/")
            );
        }
        text
    }
}
