//! Turns a kernel's PTX into a [`Program`].
//!
//! Each family of instructions takes the modifiers that it understands. One that is left over makes the instruction
//! unsupported, so a form that the emulator does not know is never run as a different one.

mod access;
mod control;
mod convert;
mod image;
mod integer;
mod matrix;
mod operand;
mod real;
mod types;

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use kiln_ptx::{
    Function, Instruction, Operand, Position, Positions, Space, Statement, Type, Variable,
};

pub(crate) use self::operand::literal;
use crate::launch::limits;
use crate::module::{Image, Parameter};
use crate::program::*;
use crate::report::{Location, Report, ReportKind};

enum Problem {
    /// The emulator lacks this form of the instruction.
    Form,
    Lacks(String),
    Invalid(String),
}

type Decoded<T = ()> = Result<T, Problem>;

/// What a name inside a function stands for.
#[derive(Clone, Copy)]
enum Local {
    Register(Reg),
    /// A local variable, or a parameter of a call, at this offset in the frame and of this size.
    Frame(usize, usize),
    KernelParameter(Parameter),
    /// An address in shared memory.
    Shared(u64),
}

/// What is known only inside one function.
#[derive(Default)]
struct Scope {
    unit: usize,
    is_kernel: bool,
    names: HashMap<String, Local>,
    /// Declared registers by name, and ranges of them by prefix, with their counts. Rows are given out on first use.
    registers: HashMap<(String, bool), (Type, u32)>,
    /// Each label's op.
    labels: HashMap<String, u32>,
    tables: HashMap<String, Vec<Operand>>,
    /// Each jump's op, the labels that it goes to, and its line.
    jumps: Vec<(usize, Vec<String>, u32)>,
    routine: Routine,
    frame_used: usize,
    /// The row of the carry flag.
    carry: Option<u32>,
}

struct Decoder<'a> {
    image: &'a Image,
    program: Program,
    lines: Lines,
    files: HashMap<(usize, u32), u32>,
    constants: HashMap<Row, u32>,
    specials: HashMap<Special, u32>,
    /// The addresses of the module's shared variables, by their index there.
    shared: HashMap<usize, u64>,
    /// Functions that are called, and may not be decoded yet.
    called: Vec<usize>,
    /// Whether a call goes through a pointer, which may name any function.
    calls_indirectly: bool,
    /// The size of all branch tables, in operations.
    table_entries: usize,
    /// Rows that hold a value from one op to another of the same instruction.
    temporaries: Vec<u32>,
    temporaries_used: usize,
    scope: Scope,
    /// Of the instruction at hand.
    modifiers: Vec<String>,
    guard: (u32, bool),
    line: u32,
}

pub(crate) fn kernel(
    image: &Image,
    index: usize,
    parameters: &[Parameter],
) -> Result<Program, Report> {
    let mut decoder = Decoder {
        image,
        program: Program {
            rows: FIXED_ROWS,
            ..Program::default()
        },
        lines: Lines::default(),
        files: HashMap::new(),
        constants: HashMap::from([([0; 32], ZERO)]),
        specials: HashMap::new(),
        shared: HashMap::new(),
        called: Vec::new(),
        calls_indirectly: false,
        table_entries: 0,
        temporaries: Vec::new(),
        temporaries_used: 0,
        scope: Scope::default(),
        modifiers: Vec::new(),
        guard: (ZERO, false),
        line: 0,
    };
    decoder.program.kernel = decoder.function(index, parameters)?;
    while let Some(index) = decoder.called.pop() {
        if !decoder.program.routines.contains_key(&index) {
            let routine = decoder.function(index, &[])?;
            decoder.program.routines.insert(index, routine);
        }
    }
    Ok(Program {
        lines: Arc::new(decoder.lines),
        ..decoder.program
    })
}

impl Decoder<'_> {
    fn function(&mut self, index: usize, parameters: &[Parameter]) -> Result<Routine, Report> {
        let definition = &self.image.functions[index];
        let mut function = definition.function.clone();
        function.make_names_unique();
        self.scope = Scope {
            unit: definition.unit,
            is_kernel: function.is_kernel,
            ..Scope::default()
        };
        self.line = function.line;
        let (first_op, first_row) = (self.program.ops.len() as u32, self.program.rows);
        self.body(&function, parameters).map_err(|problem| {
            let (kind, message) = match problem {
                Problem::Invalid(message) => (ReportKind::InvalidPtx, message),
                Problem::Lacks(what) => (
                    ReportKind::Unsupported,
                    format!("the emulator lacks {what}"),
                ),
                Problem::Form => (
                    ReportKind::Unsupported,
                    "the emulator lacks this declaration".into(),
                ),
            };
            let message = format!(
                "{message}, in `{}`",
                crate::module::plain_name(&function.name)
            );
            Report::new(kind, message).at(Location {
                file: None,
                line: self.line,
            })
        })?;
        let routine = std::mem::take(&mut self.scope.routine);
        Ok(Routine {
            ops: first_op..self.program.ops.len() as u32,
            rows: first_row..self.program.rows,
            ..routine
        })
    }

    fn body(&mut self, function: &Function, parameters: &[Parameter]) -> Decoded {
        self.signature(function, parameters)?;
        for statement in function.statements() {
            if let Statement::Targets(label, targets) = statement {
                self.scope
                    .tables
                    .insert(label.clone(), targets.operands.clone());
            }
        }
        let (mut positions, mut frames) = (Positions::default(), Vec::new());
        for statement in function.statements() {
            match statement {
                Statement::Instruction(instruction) => {
                    self.instruction(instruction, positions.current())?
                }
                Statement::Variable(variable) => self.declare(variable)?,
                Statement::Label(label) => {
                    if self
                        .scope
                        .labels
                        .insert(label.clone(), self.program.ops.len() as u32)
                        .is_some()
                    {
                        return Err(Problem::Invalid(format!(
                            "the label `{label}` stands twice"
                        )));
                    }
                }
                Statement::Loc(loc) => positions.see(loc),
                Statement::Open => frames.push(self.scope.frame_used),
                Statement::Close => {
                    self.scope.frame_used = frames.pop().unwrap_or(self.scope.frame_used)
                }
                Statement::Directive(_) | Statement::Targets(..) | Statement::Prototype(_) => {}
            }
        }
        self.instruction(
            &Instruction {
                line: self.line,
                ..Instruction::new("ret", [])
            },
            positions.current(),
        )?;
        self.resolve_jumps()
    }

    fn signature(&mut self, function: &Function, parameters: &[Parameter]) -> Decoded {
        self.scope.routine.frame_align = 16;
        if function.is_kernel {
            if function.directives.iter().any(|directive| {
                directive.name.contains("cluster") && directive.name != "maxclusterrank"
            }) {
                return Err(Problem::Lacks("clusters of blocks".into()));
            }
            let names = function
                .parameters
                .iter()
                .map(|parameter| parameter.name.clone());
            self.scope
                .names
                .extend(names.zip(parameters.iter().copied().map(Local::KernelParameter)));
            return Ok(());
        }
        self.scope.routine.frame = self.row();
        if function
            .parameters
            .iter()
            .chain(&function.results)
            .any(|parameter| parameter.space != Space::Param)
        {
            return Err(Problem::Lacks("parameters in registers".into()));
        }
        self.scope.routine.parameters = function
            .parameters
            .iter()
            .map(|own| self.place_in_frame(own))
            .collect::<Decoded<_>>()?;
        self.scope.routine.results = function
            .results
            .iter()
            .map(|own| self.place_in_frame(own))
            .collect::<Decoded<_>>()?;
        Ok(())
    }

    fn declare(&mut self, variable: &Variable) -> Decoded {
        self.line = variable.line;
        match variable.space {
            Space::Reg if variable.lanes != 1 => {
                return Err(Problem::Lacks("vector registers".into()));
            }
            Space::Reg => {
                let key = (variable.name.clone(), variable.range.is_some());
                self.scope
                    .registers
                    .insert(key, (variable.ty, variable.range.unwrap_or(0)));
            }
            Space::Local | Space::Param => _ = self.place_in_frame(variable)?,
            Space::Shared => {
                let address = self.place_in_shared(variable)?;
                self.scope
                    .names
                    .insert(variable.name.clone(), Local::Shared(address));
            }
            // The module has allocated these.
            Space::Global | Space::Const => {}
        }
        Ok(())
    }

    fn place_in_frame(&mut self, variable: &Variable) -> Decoded<Range<usize>> {
        // Calls move parameters in words, whatever their declared alignment.
        let align = variable.alignment().max(if variable.space == Space::Param {
            16
        } else {
            1
        });
        let start = (self.scope.frame_used as u64).next_multiple_of(align);
        let end = start.saturating_add(variable.size());
        if end.max(align) > limits::LOCAL_BYTES.into() {
            return Err(Problem::Invalid(format!(
                "a thread would need over {} bytes of local memory",
                limits::LOCAL_BYTES
            )));
        }
        let (start, end, routine) = (start as usize, end as usize, &mut self.scope.routine);
        (routine.frame_size, routine.frame_align) = (
            routine.frame_size.max(end),
            routine.frame_align.max(align as usize),
        );
        self.scope.frame_used = end;
        self.scope
            .names
            .insert(variable.name.clone(), Local::Frame(start, end - start));
        Ok(start..end)
    }

    fn place_in_shared(&mut self, variable: &Variable) -> Decoded<u64> {
        let size = (!variable.dimensions.contains(&None)).then(|| variable.size());
        let shared = &mut self.program.shared;
        if let Some(dynamic) = shared
            .iter()
            .position(|other| other.size.is_none() && size.is_none())
        {
            return Ok(shared_address(dynamic));
        }
        let start = u64::from(self.program.shared_bytes).next_multiple_of(variable.alignment());
        let end = size.map_or(self.program.shared_bytes.into(), |size| {
            start.saturating_add(size)
        });
        if end > limits::SHARED_BYTES.into() {
            return Err(Problem::Invalid(format!(
                "a block would need over {} bytes of shared memory",
                limits::SHARED_BYTES
            )));
        }
        if shared.len() == limits::SHARED_VARIABLES {
            return Err(Problem::Lacks(format!(
                "room for over {} shared variables",
                limits::SHARED_VARIABLES
            )));
        }
        self.program.shared_bytes = end as u32;
        shared.push(SharedVariable {
            name: crate::module::plain_name(&variable.name).into(),
            size,
        });
        Ok(shared_address(shared.len() - 1))
    }

    fn instruction(&mut self, instruction: &Instruction, position: Option<Position>) -> Decoded {
        self.line = instruction.line;
        self.modifiers = instruction.modifiers().map(str::to_owned).collect();
        self.temporaries_used = 0;
        self.guard = match &instruction.guard {
            Some(guard) => (self.register(&guard.predicate)?.low, !guard.negated),
            None => (ZERO, false),
        };
        let first = self.program.ops.len();
        if self.guard.0 != ZERO && matches!(instruction.operands.first(), Some(Operand::Pair(_))) {
            // The instruction may overwrite its own guard before its last op.
            let (guard, copy) = (std::mem::take(&mut self.guard), self.temporary());
            self.copy_row(copy.low, guard.0);
            self.guard = (copy.low, guard.1);
        }
        let decoded = self.dispatch(instruction.name(), &instruction.operands);
        let used_every_modifier = self.modifiers.is_empty().then_some(());
        match decoded.and(used_every_modifier.ok_or(Problem::Form)) {
            Err(Problem::Form) => {
                return Err(Problem::Lacks(format!(
                    "the instruction `{}`",
                    instruction.opcode
                )));
            }
            other => other?,
        }
        if self.program.ops.len() + self.table_entries > limits::OPERATIONS
            || self.program.rows as usize > limits::OPERATIONS
        {
            return Err(Problem::Lacks(format!(
                "room for over {} operations or registers",
                limits::OPERATIONS
            )));
        }
        if let Some(op) = self.program.ops.get_mut(first) {
            op.counts = true;
        }
        let line =
            position.and_then(|position| Some((Some(self.file(position.file)?), position.line)));
        self.lines.of_op.resize(
            self.program.ops.len(),
            line.unwrap_or((None, instruction.line)),
        );
        Ok(())
    }

    fn dispatch(&mut self, name: &str, operands: &[Operand]) -> Decoded {
        match name {
            "mov" => self.mov(operands),
            "cvt" => self.convert(operands),
            "set" | "setp" => self.compare(name, operands),
            "selp" | "slct" => self.select(name, operands),
            "ld" | "ldu" => self.load(operands),
            "st" => self.store(operands),
            "atom" | "red" => self.atomic(name, operands),
            "cvta" | "isspacep" => self.address_space(name, operands),
            "cp" => self.copy_async(operands),
            "mbarrier" => self.memory_barrier(operands),
            "membar" | "fence" => self.fence(),
            "bra" | "brx" | "ret" | "exit" | "trap" | "brkpt" => self.jump(name, operands),
            "call" => self.call(operands),
            "bar" | "barrier" => self.barrier(name, operands),
            "shfl" | "vote" | "match" | "redux" | "activemask" => self.exchange(name, operands),
            "mma" => self.mma(operands),
            "wmma" => self.wmma(operands),
            "ldmatrix" | "movmatrix" => self.move_matrix(name, operands),
            "tex" | "suld" | "sust" | "txq" | "suq" => self.image_access(name, operands),
            "pmevent" if operands == [Operand::Int(15)] => {
                self.emit(Action::GiveUp, Reg::SINK, &[]);
                Ok(())
            }
            // Hints, which change no result. Launches never overlap here, so one has no other to wait for.
            "prefetch" | "prefetchu" | "applypriority" | "nanosleep" | "pmevent"
            | "griddepcontrol" => {
                self.modifiers.clear();
                Ok(())
            }
            "createpolicy" => {
                self.modifiers.clear();
                let policy = self.target(operands.first().ok_or(Problem::Form)?)?;
                self.copy(policy, Reg::ZERO);
                Ok(())
            }
            _ => match self.take_type()? {
                ty if ty.format().is_some() => self.real(name, ty, operands),
                ty => self.integer(name, ty, operands),
            },
        }
    }

    fn file(&mut self, number: u32) -> Option<u32> {
        let path = self.image.units[self.scope.unit].files.get(&number)?;
        Some(
            *self
                .files
                .entry((self.scope.unit, number))
                .or_insert_with(|| {
                    self.lines.files.push(path.clone());
                    self.lines.files.len() as u32 - 1
                }),
        )
    }

    fn resolve_jumps(&mut self) -> Decoded {
        for (op, labels, line) in std::mem::take(&mut self.scope.jumps) {
            self.line = line;
            let find = |label| {
                self.scope
                    .labels
                    .get(label)
                    .copied()
                    .ok_or_else(|| Problem::Invalid(format!("there is no label `{label}`")))
            };
            let targets = labels.iter().map(find).collect::<Decoded<Vec<_>>>()?;
            match &mut self.program.ops[op].action {
                Action::Branch(target) => *target = targets[0],
                action => *action = Action::BranchTable(targets),
            }
        }
        Ok(())
    }

    /// Takes a modifier, if the instruction has it.
    fn take(&mut self, modifier: &str) -> bool {
        let found = self.modifiers.iter().position(|own| own == modifier);
        found.map(|at| self.modifiers.remove(at)).is_some()
    }

    /// Takes the instruction's first modifier that is among `choices`.
    fn take_any(&mut self, choices: &[&'static str]) -> Option<&'static str> {
        let found = *self
            .modifiers
            .iter()
            .find_map(|own| choices.iter().find(|choice| *choice == own))?;
        self.take(found).then_some(found)
    }

    /// Takes a modifier that the instruction must have.
    fn require(&mut self, modifier: &str) -> Decoded {
        self.take(modifier).then_some(()).ok_or(Problem::Form)
    }

    fn emit(&mut self, action: Action, target: Reg, sources: &[Reg]) -> &mut Op {
        let mut all = [Reg::ZERO; 4];
        all[..sources.len()].copy_from_slice(sources);
        let flow = match action {
            Action::Vector(Vector::Move | Vector::Pack | Vector::And | Vector::Or) => Flow::Bits,
            Action::Vector(
                Vector::FieldU | Vector::FieldS | Vector::Shl | Vector::ShrU | Vector::ShrS,
            ) => Flow::Bits,
            Action::Vector(Vector::Select) => Flow::Select,
            _ => Flow::Compute,
        };
        let (guard, guard_is) = self.guard;
        let ops = &mut self.program.ops;
        ops.push(Op {
            action,
            target,
            sources: all,
            guard,
            guard_is,
            counts: false,
            flow,
        });
        ops.last_mut().expect("one was just pushed")
    }

    fn vector(&mut self, vector: Vector, target: Reg, sources: &[Reg]) {
        self.emit(Action::Vector(vector), target, sources);
    }

    fn lane(&mut self, target: Reg, sources: &[Reg], function: LaneFn) -> &mut Op {
        self.emit(Action::Lane(function), target, sources)
    }

    fn copy_row(&mut self, to: u32, from: u32) {
        if to != SINK && to != from {
            self.vector(Vector::Move, Reg::target(to), &[Reg::source(from)]);
        }
    }

    fn copy(&mut self, to: Reg, from: Reg) {
        self.copy_row(to.low, from.low);
        self.copy_row(to.high, from.high);
    }
}
