//! What is known of each register, wherever it is read.
//!
//! A register is *stable* if one unguarded instruction writes it, and runs before every read. All
//! others start as zero, so that none is ever undefined and the assembler can assume nothing of it.

use std::collections::{HashMap, VecDeque};

use super::flat::{
    Flat, Refusable, Role, last_type, read, register, register_in, variable_in, written,
};
use super::{Parameter, Slot};
use crate::Operand::{Address, Int, Name, Vector};
use crate::{Cfg, Instruction, Operand, Statement};

/// Memory that an address can belong to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(super) enum Region {
    /// What eight bytes of the parameters point into.
    Slot(Slot),
    Variable(usize),
}

/// A guess at where a value comes from.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum Origin {
    Unset,
    /// A literal, which may be the null pointer.
    Literal,
    Number,
    Region(Region),
    /// One of two, of which the lesser is first.
    Either(Region, Region),
    /// A pointer into one of several regions, or one from memory.
    Unknown,
}

/// A proof that a value has `zeros` low bits clear, or else those of the pointer in `like`.
#[derive(Clone, Copy, PartialEq)]
pub(super) struct Alignment {
    pub zeros: u32,
    pub like: Option<Slot>,
}

/// No access is wider than 2^5 bytes.
const MOST_ZEROS: u32 = 5;

pub(super) struct Flow {
    pub cfg: Cfg,
    pub is_stable: Vec<bool>,
    /// A proof that a stable register is the pointer of a region, plus a constant.
    pub anchors: Vec<Option<(Region, i64)>>,
    pub origins: Vec<Origin>,
    /// `None` for a register that is only ever zero.
    alignments: Vec<Option<Alignment>>,
}

/// The integer instructions that the proofs know, in forms with no modifier that could change their meaning.
pub(super) enum Form<'a> {
    Copy(&'a Operand),
    Add(&'a Operand, &'a Operand),
    Other,
}

pub(super) fn form<'a>(flat: &Flat, instruction: &'a Instruction) -> Form<'a> {
    let size = last_type(instruction).map(|ty| ty.size());
    let fits = |operand: &Operand| match operand {
        Name(name) => register(operand).map_or(variable_in(name).is_some(), |own| {
            Some(flat.size_of(own)) == size
        }),
        other => matches!(other, Int(_)),
    };
    match (&*instruction.opcode, &instruction.operands[..]) {
        (_, operands) if !operands.iter().all(fits) => Form::Other,
        // A generic address of global memory is the global address.
        (
            "mov.u32" | "mov.s32" | "mov.b32" | "mov.u64" | "mov.s64" | "mov.b64"
            | "cvta.global.u64" | "cvta.to.global.u64",
            [_, a],
        ) => Form::Copy(a),
        ("add.u32" | "add.s32" | "add.u64" | "add.s64", [_, a, b]) => Form::Add(a, b),
        _ => Form::Other,
    }
}

/// The eight bytes of the parameters that `instruction` loads into `result`.
pub(super) fn slot_of(flat: &Flat, instruction: &Instruction, result: usize) -> Option<Slot> {
    let [to, Address(Some(name), offset)] = &instruction.operands[..] else {
        return None;
    };
    let targets = match to {
        Vector(parts) => &parts[..],
        one => std::slice::from_ref(one),
    };
    let mut lanes = (0..targets.len()).filter(|&lane| register(&targets[lane]) == Some(result));
    let slot = Slot {
        parameter: variable_in(name)?,
        offset: *offset as usize + 8 * lanes.next()?,
    };
    let is_whole =
        last_type(instruction)?.size() == 8 && flat.size_of(result) == 8 && lanes.next().is_none();
    (is_whole && Some(slot.offset as u64 + 8) <= flat.variables[slot.parameter].bytes)
        .then_some(slot)
}

/// A sum of constants, if it is small enough for 32-bit and 64-bit arithmetic to agree on it.
pub(super) fn small_sum(a: i64, b: i64) -> Option<i64> {
    a.checked_add(b).filter(|&sum| i32::try_from(sum).is_ok())
}

impl Flow {
    pub fn new(flat: &Flat) -> Refusable<Self> {
        let cfg = Cfg::new(&flat.kernel).or_else(|error| flat.refuse(error.message))?;
        let count = flat.registers.len();
        let mut flow = Self {
            cfg,
            is_stable: Vec::new(),
            anchors: vec![None; count],
            origins: Vec::new(),
            alignments: Vec::new(),
        };
        let code: Vec<_> = flow
            .statements()
            .filter_map(|index| flat.instruction(index))
            .collect();
        flow.find_stable(flat);
        for instruction in &code {
            for result in written(instruction)
                .into_iter()
                .filter(|&own| flow.is_stable[own])
            {
                flow.anchors[result] = flow.anchor(flat, instruction, result);
            }
        }
        flow.origins = flow.find_origins(flat, &code);
        flow.alignments = solve(count, &code, None, |known, instruction, result| {
            match (known[result], alignment(flat, known, instruction, result)) {
                (Some(old), Some(new)) if old.like != new.like => Some(Alignment {
                    zeros: 0,
                    like: None,
                }),
                (Some(old), Some(new)) => Some(Alignment {
                    zeros: old.zeros.min(new.zeros),
                    ..old
                }),
                (old, new) => old.or(new),
            }
        });
        Ok(flow)
    }

    /// The statements that can run, each after those that dominate it.
    pub fn statements(&self) -> impl Iterator<Item = usize> {
        (self.cfg.reverse_postorder().iter())
            .flat_map(|&block| self.cfg.blocks()[block].statements.clone())
    }

    pub fn region(&self, register: usize) -> Option<Region> {
        match self.origins[register] {
            Origin::Region(region) => Some(region),
            _ => None,
        }
    }

    pub fn alignment(&self, register: usize) -> Alignment {
        self.alignments[register].unwrap_or(Alignment {
            zeros: MOST_ZEROS,
            like: None,
        })
    }

    /// The literal that an operand is proved to point at.
    pub fn text_at(&self, flat: &Flat, operand: &Operand) -> Option<String> {
        match self.anchors[register(operand)?]? {
            (Region::Variable(variable), 0) => flat.variables[variable].text(),
            _ => None,
        }
    }

    fn find_stable(&mut self, flat: &Flat) {
        let mut is_stable = vec![true; flat.registers.len()];
        let mut writers = vec![None; flat.registers.len()];
        for &block in self.cfg.reverse_postorder() {
            let statements = self.cfg.blocks()[block].statements.clone();
            for instruction in statements.filter_map(|index| flat.instruction(index)) {
                for source in read(instruction) {
                    is_stable[source] &=
                        writers[source].is_some_and(|writer| self.cfg.dominates(writer, block));
                }
                for result in written(instruction) {
                    is_stable[result] &=
                        writers[result].replace(block).is_none() && instruction.guard.is_none();
                }
            }
        }
        self.is_stable = is_stable;
    }

    fn anchor(
        &self,
        flat: &Flat,
        instruction: &Instruction,
        result: usize,
    ) -> Option<(Region, i64)> {
        match form(flat, instruction) {
            Form::Copy(source @ Name(name)) => match variable_in(name) {
                Some(variable) => Some((Region::Variable(variable), 0)),
                None => self.anchors[register(source)?],
            },
            Form::Add(source, &Int(step)) => {
                let (region, offset) = self.anchors[register(source)?]?;
                Some((region, small_sum(offset, step)?))
            }
            _ => Some((Region::Slot(slot_of(flat, instruction, result)?), 0)),
        }
    }

    fn find_origins(&self, flat: &Flat, code: &[&Instruction]) -> Vec<Origin> {
        let anchor_of = |operand: &Operand| match operand {
            Name(name) => self.anchors[register_in(name)?],
            Address(Some(name), offset) => {
                self.anchors[register_in(name)?].map(|(region, own)| (region, own + offset))
            }
            _ => None,
        };
        // Bytes of a struct are a pointer if the code takes them for one.
        let used = code.iter().flat_map(|instruction| {
            match (instruction.name(), &instruction.operands[..]) {
                ("cvta", [_, address]) | ("check", [address, ..]) => anchor_of(address),
                _ => None,
            }
        });
        let pointers: std::collections::HashSet<_> = used.map(|(region, _)| region).collect();

        // The arguments of inlined calls count as registers.
        let mut arguments = HashMap::new();
        let mut as_copy = |instruction: &Instruction| {
            let (value, address) = match (instruction.name(), &instruction.operands[..]) {
                ("ld", [value, address]) | ("st", [address, value]) => {
                    (value.clone(), anchor_of(address)?)
                }
                _ => return None,
            };
            matches!(address.0, Region::Variable(variable) if flat.variables[variable].is_argument)
                .then_some(())?;
            let next = flat.registers.len() + arguments.len();
            let argument = Name(format!("%r{}", arguments.entry(address).or_insert(next)));
            Some(Instruction::new(
                "pass",
                if instruction.name() == "ld" {
                    [value, argument]
                } else {
                    [argument, value]
                },
            ))
        };
        let copies: Vec<_> = code
            .iter()
            .map(|instruction| as_copy(instruction))
            .collect();
        let code: Vec<_> = copies
            .iter()
            .zip(code)
            .map(|(copy, own)| copy.as_ref().unwrap_or(own))
            .collect();

        solve(
            flat.registers.len() + arguments.len(),
            &code,
            Origin::Unset,
            |known, instruction, result| {
                let slot =
                    slot_of(flat, instruction, result).map(|slot| (slot, Region::Slot(slot)));
                known[result].or(match slot {
                    Some((slot, region))
                        if flat.parameters[slot.parameter] == Parameter::Pointer
                            || pointers.contains(&region) =>
                    {
                        Origin::Region(region)
                    }
                    _ => origin(known, instruction),
                })
            },
        )
    }
}

/// Applies `update` to the results of each instruction until nothing changes.
fn solve<T: Copy + PartialEq>(
    count: usize,
    code: &[&Instruction],
    start: T,
    update: impl Fn(&[T], &Instruction, usize) -> T,
) -> Vec<T> {
    let (mut known, mut readers) = (vec![start; count], vec![Vec::new(); count]);
    for (index, instruction) in code.iter().enumerate() {
        read(instruction)
            .into_iter()
            .for_each(|source| readers[source].push(index));
    }
    let (mut pending, mut is_pending) =
        (VecDeque::from_iter(0..code.len()), vec![true; code.len()]);
    while let Some(index) = pending.pop_front() {
        is_pending[index] = false;
        for result in written(code[index]) {
            let new = update(&known, code[index], result);
            if std::mem::replace(&mut known[result], new) != new {
                pending.extend(
                    readers[result]
                        .iter()
                        .filter(|&&reader| !std::mem::replace(&mut is_pending[reader], true)),
                );
            }
        }
    }
    known
}

impl Origin {
    fn or(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, one)
            | (one, Self::Unset)
            | (Self::Literal, one)
            | (one, Self::Literal) => one,
            _ if self == other => self,
            (Self::Region(a), Self::Region(b)) => Self::Either(a.min(b), a.max(b)),
            (both @ Self::Either(a, b), Self::Region(one))
            | (Self::Region(one), both @ Self::Either(a, b))
                if one == a || one == b =>
            {
                both
            }
            _ => Self::Unknown,
        }
    }

    fn plus(self, other: Self) -> Self {
        match (self, other) {
            (Self::Unset, _) | (_, Self::Unset) => Self::Unset,
            (Self::Literal, one)
            | (one, Self::Literal)
            | (Self::Number, one)
            | (one, Self::Number) => one,
            _ => Self::Unknown,
        }
    }
}

fn origin(known: &[Origin], instruction: &Instruction) -> Origin {
    let of = |operand: &Operand| match operand {
        Name(name) => match (register_in(name), variable_in(name)) {
            (Some(register), _) => known[register],
            (_, Some(variable)) => Origin::Region(Region::Variable(variable)),
            _ => Origin::Number,
        },
        Int(_) => Origin::Literal,
        _ => Origin::Number,
    };
    match (instruction.name(), &instruction.operands[..]) {
        ("cvta", [_, a]) if of(a) == Origin::Number => Origin::Unknown,
        ("mov" | "cvta" | "cvt", [Name(_), a]) | ("and", [_, a, Int(..0)]) => of(a),
        ("add" | "or" | "xor", [_, a, b]) => of(a).plus(of(b)),
        ("sub", [_, _, b])
            if matches!(
                of(b),
                Origin::Region(_) | Origin::Either(..) | Origin::Unknown
            ) =>
        {
            Origin::Unknown
        }
        ("sub", [_, a, b]) => of(a).plus(of(b)),
        ("mad", [_, _, _, c]) => of(c).plus(Origin::Number),
        ("selp", [_, a, b, _]) => of(a).or(of(b)),
        // `choice` cannot follow these.
        ("min" | "max" | "pass", [_, a, rest @ ..]) => {
            match rest.iter().map(of).fold(of(a), Origin::or) {
                Origin::Either(..) => Origin::Unknown,
                one => one,
            }
        }
        _ => Origin::Number,
    }
}

fn alignment(
    flat: &Flat,
    known: &[Option<Alignment>],
    instruction: &Instruction,
    result: usize,
) -> Option<Alignment> {
    let plain = |zeros: u32| {
        Some(Alignment {
            zeros: zeros.min(MOST_ZEROS),
            like: None,
        })
    };
    let of = |operand: &Operand| match (operand, register(operand)) {
        (_, Some(register)) => known[register],
        (Int(0), _) => None,
        (Int(value), _) => plain(value.trailing_zeros()),
        // A stack is aligned to no more than 16 bytes.
        (Name(name), _) => plain(variable_in(name).map_or(0, |own| {
            flat.variables[own]
                .declared
                .alignment()
                .trailing_zeros()
                .min(4)
        })),
        _ => plain(0),
    };
    let zeros = |operand: &Operand| {
        of(operand).map_or(
            MOST_ZEROS,
            |own| if own.like.is_some() { 0 } else { own.zeros },
        )
    };
    let sum = |a: Option<Alignment>, b: Option<Alignment>| match (a, b) {
        (Some(a), Some(b)) if a.like.is_some() && b.like.is_some() => plain(0),
        (Some(a), Some(b)) => Some(Alignment {
            zeros: a.zeros.min(b.zeros),
            like: a.like.or(b.like),
        }),
        _ => a.or(b),
    };
    if let Some(slot) = slot_of(flat, instruction, result) {
        return Some(Alignment {
            zeros: MOST_ZEROS,
            like: Some(slot),
        });
    }
    let is_exact = |word: &str| {
        ["lo", "wide", "to", "global", "shared", "local", "param"].contains(&word)
            || word
                .strip_prefix(['u', 's', 'b'])
                .is_some_and(|bits| ["16", "32", "64"].contains(&bits))
    };
    if !instruction.modifiers().all(is_exact)
        || instruction.operands.first().and_then(register).is_none()
    {
        return plain(0);
    }
    match (instruction.name(), &instruction.operands[1..]) {
        ("mov" | "cvta" | "cvt", [a]) => of(a),
        ("add", [a, b]) => sum(of(a), of(b)),
        ("sub", [a, b]) => sum(of(a), plain(zeros(b))),
        ("mul", [a, b]) => plain(zeros(a) + zeros(b)),
        ("mad", [a, b, c]) => sum(plain(zeros(a) + zeros(b)), of(c)),
        ("shl", [a, Int(count @ 0..64)]) => plain(zeros(a) + *count as u32),
        ("shl" | "neg", [a, ..]) => plain(zeros(a)),
        ("and", [a, b]) => plain(zeros(a).max(zeros(b))),
        ("or" | "xor", [a, b]) | ("selp", [a, b, _]) => plain(zeros(a).min(zeros(b))),
        _ => plain(0),
    }
}

/// Takes `.nc` from each load that a check depends on. The assembler may repeat such a load after
/// the check, and a kernel that writes the memory after all would then get another value.
pub(super) fn reload_no_address(flat: &mut Flat) {
    // A thread's own memory may become registers, so it counts as one more.
    let local = flat.registers.len();
    let mut writers = vec![Vec::new(); local + 1];
    let mut pending = Vec::new();
    for (index, (_, role)) in flat.notes.iter().enumerate() {
        let Some(instruction) = flat.instruction(index) else {
            continue;
        };
        written(instruction)
            .into_iter()
            .for_each(|result| writers[result].push(index));
        match (role, instruction.name()) {
            (Role::Check(_) | Role::Fail(_), _) => pending.extend(read(instruction)),
            (_, "st") if may_be_local(instruction) => writers[local].push(index),
            _ => {}
        }
    }
    let body = flat.kernel.body.as_deref_mut().unwrap_or_default();
    while let Some(register) = pending.pop() {
        for index in std::mem::take(&mut writers[register]) {
            if let Statement::Instruction(writer) = &mut body[index] {
                pending.extend(read(writer));
                if writer.name() == "ld" {
                    pending.extend(may_be_local(writer).then_some(local));
                    writer.opcode =
                        Vec::from_iter(writer.opcode.split('.').filter(|word| *word != "nc"))
                            .join(".");
                }
            }
        }
    }
}

fn may_be_local(instruction: &Instruction) -> bool {
    matches!(
        super::accesses::spaces(instruction)[..],
        [] | [crate::Space::Local]
    )
}
