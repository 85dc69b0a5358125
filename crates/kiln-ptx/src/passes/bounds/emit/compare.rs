//! Writes the comparisons of a test. Each gives a predicate that is true if the test fails.

use super::{Emitter, put};
use crate::passes::bounds::argument::{Window, Word};
use crate::passes::bounds::flat::Reach;
use crate::passes::bounds::flow::Region;
use crate::passes::bounds::plan::{Index, Term, Test};
use crate::passes::bounds::{Parameter, Slot};
use crate::{Space, Type};

/// Past this many words, a test does more of its arithmetic on the device and needs none of its own.
const MOST_WORDS: usize = 192;

/// The registers that a test reads.
#[derive(Clone)]
pub(super) struct Inputs {
    /// Its address or index, and the type of that.
    pub term: Option<(String, Type)>,
    /// Such as `!%r5`.
    guard: Option<String>,
    extra: Option<String>,
}

fn window(test: &Test, slot: Slot) -> Window {
    let (writes, align, residue) = (test.subject.reach.writes, test.align, test.residue);
    Window {
        slot,
        writes,
        from: test.span.start,
        to: test.span.end,
        align,
        residue,
    }
}

impl Emitter<'_> {
    pub(super) fn write_group(&mut self, tests: Vec<Test>) {
        let (mut fails, mut joined) = (None, Vec::new());
        for test in tests {
            let inputs = self.inputs(&test);
            if test.subject.region.is_none() {
                self.write_search(test, inputs);
                continue;
            }
            let own = self.fails(&test, &inputs);
            fails = Some(fails.map_or(own.clone(), |earlier: String| self.either(&earlier, &own)));
            joined.push((test, inputs));
        }
        if let Some(fails) = fails {
            let label = self.write_cold(joined);
            put!(self, "@{fails} bra {label};");
        }
    }

    fn inputs(&mut self, test: &Test) -> Inputs {
        let term = test.subject.term.value().map(|value| {
            let is_wide = self.flat.size_of(self.block.plan.values[value].register) == 8;
            (
                self.value(value),
                if is_wide { Type::U64 } else { Type::U32 },
            )
        });
        let guard = (test.subject.guard).map(|(value, negated)| {
            format!("{}{}", if negated { "!" } else { "" }, self.value(value))
        });
        Inputs {
            term,
            guard,
            extra: test.subject.extra.map(|value| self.value(value)),
        }
    }

    fn compare(&mut self, relation: &str, ty: Type, a: &str, b: &str) -> String {
        self.compute(
            Type::Pred,
            &format!("setp.{relation}.{}", ty.name()),
            format_args!("{a}, {b}"),
        )
    }

    fn either(&mut self, a: &str, b: &str) -> String {
        self.compute(Type::Pred, "or.pred", format_args!("{a}, {b}"))
    }

    fn plus(&mut self, ty: Type, a: &str, b: impl std::fmt::Display) -> String {
        self.compute(ty, &format!("add.{}", ty.name()), format_args!("{a}, {b}"))
    }

    fn guarded(&mut self, fails: String, inputs: &Inputs) -> String {
        match &inputs.guard {
            Some(guard) => self.compute(Type::Pred, "and.pred", format_args!("{fails}, {guard}")),
            None => fails,
        }
    }

    /// For a test that has a region.
    pub(super) fn fails(&mut self, test: &Test, inputs: &Inputs) -> String {
        let is_fixed = inputs.extra.is_none();
        let fails = match (test.subject.term, test.subject.region, &inputs.term) {
            // The parameters may have only 4 KiB in all.
            (Term::Anchor(_) | Term::Element(..), Some(region @ Region::Slot(slot)), index)
                if self.words.len() >= 2 * MOST_WORDS =>
            {
                let mut address = self.compute(
                    Type::U64,
                    "ld.param.u64",
                    format_args!("[$v{}+{}]", slot.parameter, slot.offset),
                );
                if let (Term::Element(_, form), Some((index, _))) = (test.subject.term, index) {
                    let opcode = if form.is_signed {
                        "mad.wide.s32"
                    } else {
                        "mad.wide.u32"
                    };
                    address = self.compute(
                        Type::U64,
                        opcode,
                        format_args!("{index}, {}, {address}", form.scale),
                    );
                }
                let term = Some((address, Type::U64));
                self.strays(
                    region,
                    test,
                    &Inputs {
                        term,
                        ..inputs.clone()
                    },
                )
            }
            (Term::Element(_, index), Some(Region::Slot(slot)), Some((value, _))) => {
                self.is_no_element(window(test, slot), index, value)
            }
            (Term::Anchor(_), Some(Region::Slot(slot)), _) => {
                let count = self.word(
                    Type::U32,
                    Word::Count {
                        window: window(test, slot),
                        scale: 1,
                        first: 0,
                        most: 1,
                    },
                );
                self.compare("eq", Type::U32, &count, "0")
            }
            (_, Some(Region::Slot(slot)), Some((address, _)))
                if is_fixed && self.words.len() < MOST_WORDS =>
            {
                // The host finds a misaligned view, where the address is aligned as that is.
                let (window, is_proved) = (window(test, slot), self.is_aligned(test, Some(slot)));
                let is_like = is_proved && !self.is_aligned(test, None);
                let lowest = self.word(
                    Type::U64,
                    Word::Lowest {
                        slot,
                        writes: window.writes,
                        from: window.from,
                    },
                );
                let beyond = self.word(
                    Type::U64,
                    Word::Beyond(if is_like {
                        window
                    } else {
                        Window {
                            align: 1,
                            residue: 0,
                            ..window
                        }
                    }),
                );
                let (below, above) = (
                    self.compare("lt", Type::U64, address, &lowest),
                    self.compare("ge", Type::U64, address, &beyond),
                );
                let outside = self.either(&below, &above);
                if is_proved {
                    outside
                } else {
                    self.or_misaligned(outside, test, inputs)
                }
            }
            (_, Some(Region::Variable(variable)), Some((address, ty))) if is_fixed => {
                let (storage, span) = (
                    &self.flat.variables[variable],
                    test.span.end - test.span.start,
                );
                let start = self.address_of(variable, *ty, test.subject.reach.space.is_none());
                let offset = self.compute(
                    *ty,
                    &format!("sub.{}", ty.name()),
                    format_args!("{address}, {start}"),
                );
                let offset = self.plus(*ty, &offset, test.span.start);
                let count = match storage.bytes {
                    _ if test.subject.reach.writes && !storage.is_writable => "0".into(),
                    Some(bytes) if *ty == Type::U32 => (bytes as i64 - span + 1)
                        .clamp(0, i32::MAX.into())
                        .to_string(),
                    Some(bytes) => (bytes as i64 - span + 1).max(0).to_string(),
                    None => self.word(*ty, Word::Shared(span)),
                };
                let outside = self.compare("ge", *ty, &offset, &count);
                self.or_misaligned(outside, test, inputs)
            }
            (_, region, _) => self.strays(region.expect("a search is written apart"), test, inputs),
        };
        self.guarded(fails, inputs)
    }

    /// Compares an address with both ends of its region, which needs no word for this test alone.
    fn strays(&mut self, region: Region, test: &Test, inputs: &Inputs) -> String {
        let ends = self.ends(region, test.subject.reach);
        let touched = self.touched(test, inputs);
        let outside = self.is_outside(&touched, &ends);
        self.or_misaligned(outside, test, inputs)
    }

    /// Compares the index, which saves the 64-bit arithmetic on the address.
    fn is_no_element(
        &mut self,
        window: Window,
        Index {
            scale, is_signed, ..
        }: Index,
        index: &str,
    ) -> String {
        let (least, beyond) = if is_signed {
            (-1 << 31, 1 << 31)
        } else {
            (0, 1i64 << 32)
        };
        let first = (-window.from.div_euclid(scale)).clamp(least, beyond - 1);
        let most = (beyond - first) as u64;
        let word = Word::Count {
            window,
            scale,
            first,
            most,
        };
        let steps = self.plus(Type::U32, index, -first as i32);
        // A count of 2^32 does not fit in 32 bits.
        if most == 1 << 32 {
            let (steps, count) = (
                self.compute(Type::U64, "cvt.u64.u32", format_args!("{steps}")),
                self.word(Type::U64, word),
            );
            return self.compare("ge", Type::U64, &steps, &count);
        }
        let count = self.word(Type::U32, word);
        self.compare("ge", Type::U32, &steps, &count)
    }

    /// Whether the test's address is proved to be aligned, given that the pointer in `slot` is.
    fn is_aligned(&self, test: &Test, slot: Option<Slot>) -> bool {
        let Term::Value(value) = test.subject.term else {
            return false;
        };
        let known = self.flow.alignment(self.block.plan.values[value].register);
        test.align == 1
            || test.residue == 0
                && 1 << known.zeros >= test.align
                && known.like.is_none_or(|own| Some(own) == slot)
    }

    fn or_misaligned(&mut self, fails: String, test: &Test, inputs: &Inputs) -> String {
        match &inputs.term {
            Some((address, ty)) if !self.is_aligned(test, None) => {
                let low = self.compute(
                    *ty,
                    &format!("and.b{}", 8 * ty.size()),
                    format_args!("{address}, {}", test.align - 1),
                );
                let misaligned = self.compare("ne", *ty, &low, &test.residue.to_string());
                self.either(&fails, &misaligned)
            }
            _ => fails,
        }
    }

    /// The first address that a test touches, and the one after its last.
    fn touched(&mut self, test: &Test, inputs: &Inputs) -> [String; 2] {
        let (address, ty) = inputs.term.as_ref().expect("this test is of an address");
        let first = self.plus(*ty, address, test.span.start);
        let first = match ty {
            Type::U32 => self.compute(Type::U64, "cvt.u64.u32", format_args!("{first}")),
            _ => first,
        };
        let end = self.plus(Type::U64, &first, test.span.end - test.span.start);
        let end = inputs
            .extra
            .as_ref()
            .map_or(end.clone(), |extra| self.plus(Type::U64, &end, extra));
        [first, end]
    }

    /// The start and the end of a region, which is empty if it is written and must not be.
    pub(super) fn ends(&mut self, region: Region, reach: Reach) -> [String; 2] {
        match region {
            Region::Slot(slot) => {
                [Word::start, Word::end].map(|word| self.word(Type::U64, word(slot, reach.writes)))
            }
            Region::Variable(variable) => {
                let (storage, start) = (
                    &self.flat.variables[variable],
                    self.address_of(variable, Type::U64, reach.space.is_none()),
                );
                let bytes = match storage.bytes {
                    _ if reach.writes && !storage.is_writable => "0".into(),
                    Some(bytes) => bytes.to_string(),
                    None => self.word(Type::U64, Word::Shared(1)),
                };
                let end = self.plus(Type::U64, &start, bytes);
                [start, end]
            }
        }
    }

    fn is_outside(&mut self, [first, beyond]: &[String; 2], [start, end]: &[String; 2]) -> String {
        let (below, above) = (
            self.compare("lt", Type::U64, first, start),
            self.compare("gt", Type::U64, beyond, end),
        );
        let (outside, wraps) = (
            self.either(&below, &above),
            self.compare("le", Type::U64, beyond, first),
        );
        self.either(&outside, &wraps)
    }

    /// Tests an address of unknown origin against the region that was found last, and else against all.
    fn write_search(&mut self, test: Test, inputs: Inputs) {
        let (flat, reach, done) = (self.flat, test.subject.reach, self.new_label());
        let found = match self.found.iter().find(|(own, _)| *own == reach) {
            Some((_, ends)) => ends.clone(),
            None => {
                let ends = [(); 2].map(|()| self.new_register(Type::U64));
                self.found.push((reach, ends.clone()));
                ends
            }
        };
        let touched = self.touched(&test, &inputs);
        let fails = |this: &mut Self| {
            let outside = this.is_outside(&touched, &found);
            let fails = this.or_misaligned(outside, &test, &inputs);
            this.guarded(fails, &inputs)
        };
        let misses = fails(self);
        put!(self, "@!{misses} bra {done};");
        let try_region = |this: &mut Self, ends: [String; 2]| {
            let outside = this.is_outside(&touched, &ends);
            found
                .iter()
                .zip(ends)
                .for_each(|(kept, end)| put!(this, "@!{outside} mov.b64 {kept}, {end};"));
        };
        for (index, storage) in flat.variables.iter().enumerate() {
            let is_parameter = storage.declared.space == Space::Param;
            let is_generic_parameter =
                is_parameter && reach.space.is_none() && !self.has_generic_parameters;
            if storage.is_pointed_at && storage.allows(reach) && !is_generic_parameter {
                let ends = self.ends(Region::Variable(index), reach);
                try_region(self, ends);
            }
            let may_point = is_parameter
                && flat.parameters[index] != Parameter::Value
                && storage.bytes == Some(8);
            if may_point && matches!(reach.space, None | Some(Space::Global)) {
                let ends = self.ends(
                    Region::Slot(Slot {
                        parameter: index,
                        offset: 0,
                    }),
                    reach,
                );
                try_region(self, ends);
            }
        }
        if matches!(reach.space, None | Some(Space::Global)) {
            let absent = self.new_label();
            let ends = self.look_up(&touched[0], reach.writes, &absent);
            try_region(self, ends);
            put!(self, "{absent}:");
        }
        let misses = fails(self);
        let label = self.write_cold(vec![(test, inputs)]);
        put!(self, "@{misses} bra {label};\n{done}:");
    }

    /// A binary search for the last range of the table that starts at or below `address`.
    fn look_up(&mut self, address: &str, writes: bool, absent: &str) -> [String; 2] {
        let [entry, count] = [0, 1].map(|part| self.word(Type::U64, Word::Table { writes, part }));
        let [start, end, half, middle] = [(); 4].map(|()| self.new_register(Type::U64));
        let (again, is) = (self.new_label(), self.new_register(Type::Pred));
        put!(self, "setp.eq.u64 {is}, {count}, 0; @{is} bra {absent};");
        put!(
            self,
            "{again}: .pragma \"nounroll\"; shr.u64 {half}, {count}, 1; mad.lo.u64 {middle}, {half}, 16, {entry};"
        );
        put!(
            self,
            "ld.global.u64 {start}, [{middle}]; setp.le.u64 {is}, {start}, {address}; @{is} mov.b64 {entry}, {middle};"
        );
        put!(
            self,
            "sub.u64 {count}, {count}, {half}; setp.gt.u64 {is}, {count}, 1; @{is} bra {again};"
        );
        put!(self, "ld.global.v2.u64 {{{start}, {end}}}, [{entry}];");
        [start, end]
    }
}
