//! Writes the code that a failing thread runs. It records the failure, and never returns.

use super::compare::Inputs;
use super::{Emitter, put};
use crate::passes::bounds::argument::Word;
use crate::passes::bounds::failure::{Site, Target, field};
use crate::passes::bounds::flat::{Place, Reach};
use crate::passes::bounds::flow::Region;
use crate::passes::bounds::plan::{Index, Term, Test};
use crate::{Instruction, Operand, Space, Type};

/// Each branch has a report of its own, up to this many. With one that all share, the assembler
/// takes that for the place where a warp's paths meet, and no longer joins them after an `if`.
const MOST_REPORTS: usize = 256;

const NO_VIEW: &str = "mov.b64 %start, 0; mov.b64 %end, 0; mov.b64 %writable, 0;";

impl Emitter<'_> {
    /// `describe` sets the registers that the report reads. Returns the label of both.
    fn cold(&mut self, describe: impl FnOnce(&mut Self, &str)) -> String {
        let label = self.new_label();
        let is_new = self.reports.len() < MOST_REPORTS;
        let report = if is_new {
            self.new_label()
        } else {
            self.reports[0].clone()
        };
        std::mem::swap(&mut self.code, &mut self.other);
        put!(self, "{label}:");
        describe(self, &report);
        if is_new {
            put!(self, "{report}:");
            self.write_report();
            self.reports.push(report);
        }
        std::mem::swap(&mut self.code, &mut self.other);
        label
    }

    fn report_site(&mut self, site: Site, report: &str) {
        put!(self, "mov.b32 %site, {}; bra {report};", self.sites.len());
        self.sites.push(site);
    }

    pub(super) fn write_failure(&mut self, trap: &Instruction, place: Place, deed: &str) {
        let assertion = trap
            .operands
            .first()
            .and_then(|text| self.flow.text_at(self.flat, text));
        let deed = assertion.map_or(deed.into(), |text| format!("failed the assertion `{text}`"));
        let label = self.cold(|this, report| {
            put!(this, "mov.b64 %term, 0; {NO_VIEW}");
            this.report_site(Site::Deed(place, deed), report);
        });
        put!(
            self,
            "{}",
            Instruction {
                guard: trap.guard.clone(),
                ..Instruction::new("bra", [Operand::Name(label)])
            }
        );
    }

    /// Finds the first of a group's tests that fails.
    pub(super) fn write_cold(&mut self, tests: Vec<(Test, Inputs)>) -> String {
        self.cold(|this, report| {
            let last = tests.len() - 1;
            for (index, (test, mut inputs)) in tests.into_iter().enumerate() {
                let next = this.new_label();
                if index < last {
                    // If the assembler saw the same comparison again, it would keep the result in a register.
                    if let Some((term, ty)) = &mut inputs.term {
                        let zero = this.word(*ty, Word::Constant(0));
                        *term = this.compute(
                            *ty,
                            &format!("xor.b{}", 8 * ty.size()),
                            format_args!("{term}, {zero}"),
                        );
                    }
                    let fails = this.fails(&test, &inputs);
                    put!(this, "@!{fails} bra {next};");
                }
                let site = this.describe(test, &inputs);
                this.report_site(site, report);
                put!(this, "{next}:");
            }
        })
    }

    fn describe(
        &mut self,
        Test {
            subject, members, ..
        }: Test,
        inputs: &Inputs,
    ) -> Site {
        match (&inputs.term, subject.term) {
            (Some((term, Type::U64)), _) => put!(self, "mov.b64 %term, {term};"),
            // An address of 32 bits may be a small negative one, to which an offset is added.
            (
                Some((term, _)),
                Term::Value(_)
                | Term::Element(
                    _,
                    Index {
                        is_signed: true, ..
                    },
                ),
            ) => put!(self, "cvt.s64.s32 %term, {term};"),
            (Some((term, _)), _) => put!(self, "cvt.u64.u32 %term, {term};"),
            (None, Term::Anchor(Region::Slot(slot))) => put!(
                self,
                "ld.param.u64 %term, [$v{}+{}];",
                slot.parameter,
                slot.offset
            ),
            (None, _) => put!(self, "mov.b64 %term, 0;"),
        }
        if let Some(region) = subject.region {
            let [start, end] = self.ends(
                region,
                Reach {
                    writes: false,
                    ..subject.reach
                },
            );
            let writable = match region {
                Region::Slot(slot) => self.word(Type::U64, Word::end(slot, true)),
                Region::Variable(variable) => {
                    u8::from(self.flat.variables[variable].is_writable).to_string()
                }
            };
            put!(
                self,
                "mov.b64 %start, {start}; mov.b64 %end, {end}; mov.b64 %writable, {writable};"
            );
        } else {
            put!(self, "{NO_VIEW}");
        }
        let target = match subject.region {
            Some(Region::Slot(slot)) => Target::Slot(slot),
            Some(Region::Variable(variable)) => {
                let storage = &self.flat.variables[variable];
                Target::Variable(
                    if storage.is_argument {
                        Space::Param
                    } else {
                        storage.declared.space
                    },
                    storage.name.clone(),
                )
            }
            None => Target::Nothing,
        };
        let scale = match subject.term {
            Term::Element(_, index) => Some(index.scale),
            _ => None,
        };
        Site::Test {
            target,
            members,
            scale,
            is_longer: subject.extra.is_some(),
        }
    }

    /// One thread at a time has the lock, and all others end at once: each write to the host is slow.
    fn write_report(&mut self) {
        let [record, lock, ticket, kernel] =
            [0, 1, 2, 3].map(|part| self.word(Type::U64, Word::Report(part)));
        let (is, full) = (self.new_register(Type::Pred), self.new_register(Type::B64));
        let [held, x, y, z] = [(); 4].map(|()| self.new_register(Type::B32));
        let at = |word: usize| format!("[{record}+{}]", 8 * word);
        // The event tells the emulator that the other threads will miss this one.
        put!(
            self,
            "pmevent 15; atom.global.exch.b32 {held}, [{lock}], 1; setp.ne.b32 {is}, {held}, 0; @{is} ret;"
        );
        put!(
            self,
            "st.volatile.global.u64 {}, {ticket};",
            at(field::LATEST)
        );
        put!(
            self,
            "ld.volatile.global.u64 {full}, {}; setp.eq.u64 {is}, {full}, 0;",
            at(field::IS_FULL)
        );
        for (word, pair) in [
            (field::TICKET, &*format!("{ticket}, {kernel}")),
            (field::TERM, "%term, %start"),
            (field::TERM + 2, "%end, %writable"),
        ] {
            put!(
                self,
                "@{is} st.volatile.global.v2.u64 {}, {{{pair}}};",
                at(word)
            );
        }
        for (word, special) in [(field::THREAD, "%ctaid"), (field::THREAD + 2, "%tid")] {
            put!(
                self,
                "mov.u32 {x}, {special}.x; mov.u32 {y}, {special}.y; mov.u32 {z}, {special}.z;"
            );
            put!(
                self,
                "@{is} st.volatile.global.v4.u32 {}, {{{x}, {y}, {z}, %site}};",
                at(word)
            );
        }
        put!(
            self,
            "membar.sys; @{is} st.volatile.global.u64 {}, 1;",
            at(field::IS_FULL)
        );
        put!(
            self,
            "membar.sys; atom.global.exch.b32 {held}, [{lock}], 0; ret;"
        );
    }
}
