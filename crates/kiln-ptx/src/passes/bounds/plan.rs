//! Turns the checks of one basic block into groups of tests.
//!
//! Once a block has begun, all of it runs. So a check may move up as far as its address can be
//! computed, and checks at constant offsets from one address become one test. Each group costs one
//! branch, which the assembler moves no load across.

use std::collections::HashMap;
use std::ops::Range;

use super::Parameter;
use super::flat::{
    Access, Flat, Place, Reach, Role, read, register, register_in, variable_in, written,
};
use super::flow::{Flow, Form, Region, form, slot_of, small_sum};
use crate::Operand::{Address, Int, Name};
use crate::{Instruction, Operand, Space, Type};

/// An address that is computed early takes a register until it is used, so these bound a group.
const MOST_TESTS: usize = 8;
const MOST_STATEMENTS: usize = 200;
const MOST_MOVED: usize = 16;

/// What one register holds between two writes. It is an index into [`Plan::values`].
pub(super) type ValueId = usize;

pub(super) struct Value {
    pub register: usize,
    /// The statements before which the register holds it.
    pub held: Range<usize>,
    /// A statement that computes it from these values and nothing else, and so may be moved.
    pub recipe: Option<(usize, Vec<ValueId>)>,
    /// A proof that it equals this term plus this constant.
    sum: (Term, i64),
}

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Term {
    Value(ValueId),
    /// The pointer of a region.
    Anchor(Region),
    Index(Index),
    /// A pointer parameter plus an index.
    Element(Region, Index),
}

impl Term {
    pub fn value(self) -> Option<ValueId> {
        match self {
            Self::Value(value)
            | Self::Index(Index { value, .. })
            | Self::Element(_, Index { value, .. }) => Some(value),
            Self::Anchor(_) => None,
        }
    }
}

/// A 32-bit value that is widened and multiplied, which cannot overflow.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Index {
    pub value: ValueId,
    pub scale: i64,
    pub is_signed: bool,
}

/// One access of a test, at a constant offset from its term.
#[derive(Clone, Copy, Debug)]
pub(super) struct Member {
    pub offset: i64,
    pub access: Access,
    pub place: Place,
}

/// What checks must share to become one test.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Subject {
    pub term: Term,
    /// With none, every region is searched.
    pub region: Option<Region>,
    pub reach: Reach,
    /// A predicate, and whether it is negated.
    pub guard: Option<(ValueId, bool)>,
    /// Further bytes, which are known only at run time.
    pub extra: Option<ValueId>,
}

pub(super) struct Test {
    pub subject: Subject,
    pub members: Vec<Member>,
    /// The offsets that the members touch.
    pub span: Range<i64>,
    /// The term must leave `residue` when it is divided by `align`.
    pub align: i64,
    pub residue: i64,
}

#[derive(Default)]
pub(super) struct Plan {
    pub values: Vec<Value>,
    /// Each with the statement that it goes before.
    pub groups: Vec<(usize, Vec<Test>)>,
    current: HashMap<usize, ValueId>,
}

impl Plan {
    pub fn new(flat: &Flat, flow: &Flow, block: Range<usize>) -> Self {
        let mut plan = Self::default();
        // The group and the place in it of each subject's latest test.
        let mut tests = HashMap::new();
        for index in block {
            let Some(instruction) = flat.instruction(index) else {
                continue;
            };
            match flat.notes[index] {
                (place, Role::Check(access)) if access.bytes > 0 => {
                    if let Some((subject, offset)) = plan.subject(flat, flow, instruction, access) {
                        plan.add(
                            flat,
                            &mut tests,
                            index,
                            subject,
                            Member {
                                offset,
                                access,
                                place,
                            },
                        );
                    }
                }
                _ => plan.define(flat, flow, index, instruction),
            }
        }
        plan
    }

    fn value_of(&mut self, flow: &Flow, register: usize) -> ValueId {
        *self.current.entry(register).or_insert_with(|| {
            let own = (Term::Value(self.values.len()), 0);
            let sum = flow.anchors[register]
                .map_or(own, |(region, offset)| (Term::Anchor(region), offset));
            self.values.push(Value {
                register,
                held: 0..usize::MAX,
                recipe: None,
                sum,
            });
            self.values.len() - 1
        })
    }

    fn define(&mut self, flat: &Flat, flow: &Flow, index: usize, instruction: &Instruction) {
        let sources: Vec<_> = read(instruction)
            .into_iter()
            .map(|source| self.value_of(flow, source))
            .collect();
        let is_movable = is_movable(flat, instruction);
        for register in written(instruction) {
            let sum = match flow.anchors[register] {
                Some((region, offset)) => Some((Term::Anchor(region), offset)),
                None => is_movable
                    .then(|| self.sum(flat, instruction, register))
                    .flatten(),
            };
            // After `p += 4`, the old `p` is gone.
            let sum = sum.filter(|(term, _)| {
                term.value()
                    .is_none_or(|value| self.values[value].register != register)
            });
            let id = self.values.len();
            self.values.push(Value {
                register,
                held: index + 1..usize::MAX,
                recipe: is_movable.then(|| (index, sources.clone())),
                sum: sum.unwrap_or((Term::Value(id), 0)),
            });
            if let Some(old) = self.current.insert(register, id) {
                self.values[old].held.end = index + 1;
            }
        }
    }

    fn sum(&self, flat: &Flat, instruction: &Instruction, result: usize) -> Option<(Term, i64)> {
        let value = |operand: &Operand| self.current.get(&register(operand)?).copied();
        let sum = |operand: &Operand| Some(self.values[value(operand)?].sum);
        let scaled = |index: Index, by: i64| {
            let scale = index
                .scale
                .checked_mul(by)
                .filter(|scale| (1..1 << 24).contains(scale))?;
            Some((Term::Index(Index { scale, ..index }), 0))
        };
        let widened = |operand: &Operand, by: i64| {
            let (value, is_signed) = (value(operand)?, instruction.opcode.ends_with("s32"));
            (flat.size_of(self.values[value].register) == 4).then_some(())?;
            scaled(
                Index {
                    value,
                    scale: 1,
                    is_signed,
                },
                by,
            )
        };
        let add = |(a, first): (Term, i64), (b, second): (Term, i64)| match (a, b) {
            (Term::Anchor(region), Term::Index(index))
            | (Term::Index(index), Term::Anchor(region)) => {
                Some((Term::Element(region, index), small_sum(first, second)?))
            }
            _ => None,
        };
        match (
            form(flat, instruction),
            &*instruction.opcode,
            &instruction.operands[1..],
        ) {
            (Form::Copy(a), ..) => sum(a),
            (Form::Add(a, &Int(step)), ..) => {
                sum(a).and_then(|(term, offset)| Some((term, small_sum(offset, step)?)))
            }
            (Form::Add(a, b), ..) => add(sum(a)?, sum(b)?),
            _ if flat.size_of(result) != 8 => None,
            (_, "cvt.u64.u32" | "cvt.s64.s32", [a]) => widened(a, 1),
            (_, "mul.wide.u32" | "mul.wide.s32", [a, Int(by)]) => widened(a, *by),
            (_, "mad.wide.u32" | "mad.wide.s32", [a, Int(by), c])
                if flat.size_of(register(c)?) == 8 =>
            {
                add(widened(a, *by)?, sum(c)?)
            }
            (_, "shl.b64", [a, Int(count @ 0..24)]) => match sum(a)? {
                (Term::Index(index), 0) => scaled(index, 1 << count),
                _ => None,
            },
            _ => Some((
                Term::Anchor(Region::Slot(slot_of(flat, instruction, result)?)),
                0,
            )),
        }
    }

    /// The cheapest way to test an access, and its offset. `None` if it is proved to be in bounds.
    fn subject(
        &mut self,
        flat: &Flat,
        flow: &Flow,
        check: &Instruction,
        access: Access,
    ) -> Option<(Subject, i64)> {
        let mut value_in = |name: &str| {
            self.value_of(flow, register_in(name).expect("`accesses` gives registers"))
        };
        let (address, offset, extra) = match &check.operands[..] {
            [Address(Some(base), offset)] => (value_in(base), *offset, None),
            [Address(Some(base), offset), Name(extra)] => {
                (value_in(base), *offset, Some(value_in(extra)))
            }
            _ => unreachable!("`accesses` writes only those forms"),
        };
        let guard = check
            .guard
            .as_ref()
            .map(|guard| (value_in(&guard.predicate), guard.negated));
        let (reach, align) = (access.reach, access.align as i64);
        let is_global = matches!(reach.space, None | Some(Space::Global));
        let guess =
            (access.region.or(flow.region(self.values[address].register))).filter(|region| {
                match *region {
                    Region::Slot(_) => is_global,
                    Region::Variable(variable) => flat.variables[variable].allows(reach),
                }
            });
        let (term, constant) = self.values[address].sum;
        let is_held = term
            .value()
            .is_none_or(|value| self.values[value].held.end == usize::MAX);
        let total = small_sum(offset, constant).filter(|_| is_held && extra.is_none());
        let (term, region, offset) = match (term, total) {
            (Term::Anchor(region @ Region::Slot(_)), Some(total)) if is_global => {
                (term, Some(region), total)
            }
            // Any other pointer may lie inside its view, so that the lowest index is not known.
            (Term::Element(region @ Region::Slot(slot), index), Some(total))
                if is_global
                    && flat.parameters[slot.parameter] == Parameter::Pointer
                    && index.scale % align == 0 =>
            {
                (term, Some(region), total)
            }
            (Term::Anchor(Region::Variable(variable)), Some(total))
                if is_inside(flat, variable, total, access) =>
            {
                return None;
            }
            (Term::Value(_), Some(total)) => (term, guess, total),
            _ => (Term::Value(address), guess, offset),
        };
        Some((
            Subject {
                term,
                region,
                reach,
                guard,
                extra,
            },
            offset,
        ))
    }

    fn add(
        &mut self,
        flat: &Flat,
        tests: &mut HashMap<Subject, (usize, usize)>,
        index: usize,
        subject: Subject,
        member: Member,
    ) {
        // A pointer parameter has one view, so there a test for writing serves for reading too.
        let has_one_view = matches!(subject.region, Some(Region::Slot(slot)) if flat.parameters[slot.parameter] == Parameter::Pointer);
        let key = Subject {
            reach: Reach {
                writes: subject.reach.writes && !has_one_view,
                ..subject.reach
            },
            ..subject
        };
        if let Some(&(group, place)) = tests.get(&key)
            && self.groups[group].1[place].admit(member)
        {
            return;
        }
        let mut needed = (subject.term.value().into_iter())
            .chain(subject.extra)
            .chain(subject.guard.map(|(value, _)| value));
        let joins = self.groups.last().is_some_and(|(at, others)| {
            let mut budget = MOST_MOVED;
            others.len() < MOST_TESTS
                && index - at < MOST_STATEMENTS
                && needed.all(|value| self.can_have(value, *at, &mut budget))
        });
        if !joins {
            self.groups.push((index, Vec::new()));
        }
        let (group, offset) = (self.groups.len() - 1, member.offset);
        let mut test = Test {
            subject,
            members: Vec::new(),
            span: offset..offset,
            align: 1,
            residue: 0,
        };
        test.admit(member);
        tests.insert(key, (group, self.groups[group].1.len()));
        self.groups[group].1.push(test);
    }

    /// Whether a value can be had before the statement `at`, by moving no more than `budget` instructions.
    fn can_have(&self, value: ValueId, at: usize, budget: &mut usize) -> bool {
        let Value { held, recipe, .. } = &self.values[value];
        held.contains(&at)
            || recipe.as_ref().is_some_and(|(statement, sources)| {
                *budget = budget.saturating_sub(1);
                *statement >= at
                    && *budget > 0
                    && sources
                        .iter()
                        .all(|&source| self.can_have(source, at, budget))
            })
    }
}

impl Test {
    /// Adds a member, unless no address could be aligned for it and for the others.
    fn admit(&mut self, member: Member) -> bool {
        let Member { offset, access, .. } = member;
        let (align, residue) = (
            access.align as i64,
            (-offset).rem_euclid(access.align as i64),
        );
        if (residue - self.residue) % align.min(self.align) != 0 {
            return false;
        }
        if align > self.align {
            (self.align, self.residue) = (align, residue);
        }
        self.span = self.span.start.min(offset)..self.span.end.max(offset + access.bytes as i64);
        self.subject.reach.writes |= access.reach.writes;
        self.members.push(member);
        true
    }
}

fn is_inside(
    flat: &Flat,
    variable: usize,
    offset: i64,
    Access {
        reach,
        bytes,
        align,
        ..
    }: Access,
) -> bool {
    let storage = &flat.variables[variable];
    reach.space.unwrap_or(Space::Global) == storage.declared.space
        && storage.allows(reach)
        && (storage.is_writable || !reach.writes)
        && u64::try_from(offset).is_ok_and(|offset| {
            Some(offset + bytes) <= storage.bytes
                && (offset | storage.declared.alignment().min(16)).is_multiple_of(align)
        })
}

/// Whether its one result depends on its operands alone.
fn is_movable(flat: &Flat, instruction: &Instruction) -> bool {
    const NAMES: [&str; 22] = [
        "mov", "cvt", "cvta", "add", "sub", "mul", "mad", "div", "rem", "neg", "abs", "min", "max",
        "and", "or", "xor", "not", "shl", "shr", "bfi", "selp", "setp",
    ];
    let is_float = |word: &str| Type::named(word).is_some() && word.contains('f');
    let is_fixed = |operand: &Operand| match operand {
        Name(name) => {
            register(operand).or(variable_in(name)).is_some()
                || name.contains("tid.")
                || name.contains("ctaid.")
        }
        Address(Some(name), _) => variable_in(name).is_some(),
        other => matches!(other, Int(_)),
    };
    (NAMES.contains(&instruction.name()) || instruction.name() == "ld")
        && instruction.guard.is_none()
        && instruction.operands.first().and_then(register).is_some_and(|result| !matches!(flat.size_of(result), 1 | 16))
        && instruction.operands.iter().all(is_fixed)
        // The assembler fuses and rounds floats by their neighbours.
        && !instruction.modifiers().any(|word| word == "cc" || is_float(word))
}
