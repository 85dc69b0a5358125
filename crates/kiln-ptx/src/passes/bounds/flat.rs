//! A kernel with no calls and no scopes, which is what the stages pass on.
//!
//! Register 5 is `%r5`, variable 5 is `$v5` and label 5 is `$L5`. A variable is named only by
//! `mov`, and by an `ld.param` that lies within it. Three instructions are not PTX:
//!
//! | Instruction | Meaning |
//! | --- | --- |
//! | `check [address], extra` | The access of its [`Role`] follows, longer by `extra` bytes if that is given. |
//! | `trap` | The thread has failed, for the reason of its [`Role`]. |
//! | `vprintf result, format, values` | That call. |

use std::collections::HashMap;

use super::flow::Region;
use super::{Line, Parameter};
use crate::{Function, Guard, Instruction, Operand, Space, Statement, Type, Variable};

/// A refusal is a place and a reason.
pub(super) type Refusable<T> = Result<T, (Place, String)>;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Place {
    /// `None` for the PTX itself.
    pub file: Option<u32>,
    pub line: u32,
}

impl Place {
    pub fn line(self, files: &HashMap<u32, String>) -> Line {
        let name = |file| files.get(&file).cloned().unwrap_or_else(|| "?".into());
        Line {
            file: self.file.map(name),
            number: self.line,
        }
    }
}

#[derive(Default)]
pub(super) struct Flat {
    pub kernel: Function,
    /// One for each statement.
    pub notes: Vec<(Place, Role)>,
    pub registers: Vec<Type>,
    /// The kernel's parameters come first.
    pub variables: Vec<Storage>,
    pub parameters: Vec<Parameter>,
    /// Whether its target is `sm_75`.
    pub is_for_turing: bool,
    pub labels: usize,
    /// The place of the statements that are added now.
    pub place: Place,
}

#[derive(Clone)]
pub(super) enum Role {
    Plain,
    Check(Access),
    /// What the thread did, such as "ran `trap`".
    Fail(String),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Access {
    pub reach: Reach,
    pub bytes: u64,
    pub align: u64,
    /// A guess that overrides the origin of its address.
    pub region: Option<Region>,
}

/// Which memory an access could be allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(super) struct Reach {
    /// `None` for a generic address.
    pub space: Option<Space>,
    pub writes: bool,
    /// Atomics and matrices fault in a thread's own memory, and in parameters.
    pub is_plain: bool,
}

pub(super) struct Storage {
    /// As the new module declares it.
    pub declared: Variable,
    /// As the old module named it.
    pub name: String,
    /// `None` for dynamic shared memory.
    pub bytes: Option<u64>,
    pub is_writable: bool,
    /// Where it lies, if it is another module's.
    pub address: Option<u64>,
    /// Whether it holds an argument or the result of an inlined call.
    pub is_argument: bool,
    /// Whether a register or a variable is ever given its address.
    pub is_pointed_at: bool,
}

impl Storage {
    pub fn allows(&self, reach: Reach) -> bool {
        let space = self.declared.space;
        reach.space.is_none_or(|own| own == space)
            && (reach.is_plain || matches!(space, Space::Global | Space::Shared))
    }

    /// Its first value up to a NUL, if it is an array of characters that nothing can change.
    pub fn text(&self) -> Option<String> {
        let Some(Operand::Vector(values)) = &self.declared.initializer else {
            return None;
        };
        let byte = |value: &Operand| match value {
            &Operand::Int(byte) => Some(byte as u8),
            _ => None,
        };
        let bytes: Vec<_> = values.iter().map(byte).collect::<Option<_>>()?;
        let end = bytes
            .iter()
            .position(|&byte| byte == 0)
            .unwrap_or(bytes.len());
        let is_text = self.declared.ty.size() == 1 && Some(end as u64) < self.bytes;
        (is_text && !self.is_writable).then(|| String::from_utf8_lossy(&bytes[..end]).into())
    }
}

pub(super) fn register_in(name: &str) -> Option<usize> {
    name.strip_prefix("%r")?.split('.').next()?.parse().ok()
}

pub(super) fn variable_in(name: &str) -> Option<usize> {
    name.strip_prefix("$v")?.parse().ok()
}

/// The register that an operand is, whole and unchanged.
pub(super) fn register(operand: &Operand) -> Option<usize> {
    match operand {
        Operand::Name(name) if !name.contains('.') => register_in(name),
        _ => None,
    }
}

fn collect_registers(operand: &Operand, found: &mut Vec<usize>) {
    match operand {
        Operand::Name(name)
        | Operand::Not(name)
        | Operand::Negated(name)
        | Operand::Address(Some(name), _) => found.extend(register_in(name)),
        Operand::Vector(parts) | Operand::Indexed(parts) => {
            parts.iter().for_each(|part| collect_registers(part, found))
        }
        Operand::Pair(parts) => parts.iter().for_each(|part| collect_registers(part, found)),
        _ => {}
    }
}

/// An instruction writes no registers but those of its first operand.
fn result_count(instruction: &Instruction) -> usize {
    let only_reads = match instruction.name() {
        "bar" | "barrier" => !instruction.has("red"),
        name => matches!(name, "brx" | "nanosleep" | "trap"),
    };
    usize::from(
        !only_reads
            && !matches!(
                instruction.operands.first(),
                None | Some(Operand::Address(..))
            ),
    )
}

pub(super) fn written(instruction: &Instruction) -> Vec<usize> {
    let mut found = Vec::new();
    let results = &instruction.operands[..result_count(instruction)];
    results
        .iter()
        .for_each(|operand| collect_registers(operand, &mut found));
    found
}

pub(super) fn read(instruction: &Instruction) -> Vec<usize> {
    let mut found = Vec::from_iter(
        instruction
            .guard
            .iter()
            .filter_map(|guard| register_in(&guard.predicate)),
    );
    let sources = &instruction.operands[result_count(instruction)..];
    sources
        .iter()
        .for_each(|operand| collect_registers(operand, &mut found));
    found
}

/// The type that an opcode ends with, or the last that it has.
pub(super) fn last_type(instruction: &Instruction) -> Option<Type> {
    instruction.modifiers().rev().find_map(Type::named)
}

impl Flat {
    pub fn refuse<T>(&self, why: impl Into<String>) -> Refusable<T> {
        Err((self.place, why.into()))
    }

    pub fn new_register(&mut self, ty: Type) -> String {
        self.registers.push(ty);
        format!("%r{}", self.registers.len() - 1)
    }

    pub fn new_label(&mut self) -> String {
        self.labels += 1;
        format!("$L{}", self.labels)
    }

    pub fn size_of(&self, register: usize) -> u64 {
        self.registers[register].size()
    }

    pub fn push(&mut self, statement: Statement, role: Role) {
        self.kernel.body.get_or_insert_default().push(statement);
        self.notes.push((self.place, role));
    }

    pub fn add(
        &mut self,
        guard: Option<Guard>,
        opcode: &str,
        operands: impl Into<Vec<Operand>>,
        role: Role,
    ) {
        let instruction = Instruction {
            guard,
            ..Instruction::new(opcode, operands)
        };
        self.push(Statement::Instruction(instruction), role);
    }

    /// Adds an instruction with a new register for its result.
    pub fn compute(&mut self, ty: Type, opcode: &str, sources: &[Operand]) -> String {
        let result = self.new_register(ty);
        let operands = [&[Operand::Name(result.clone())], sources].concat();
        self.add(None, opcode, operands, Role::Plain);
        result
    }

    pub fn instruction(&self, index: usize) -> Option<&Instruction> {
        match &self.kernel.statements()[index] {
            Statement::Instruction(instruction) => Some(instruction),
            _ => None,
        }
    }
}
