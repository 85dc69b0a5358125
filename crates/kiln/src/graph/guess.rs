//! Guesses that a small buffer of sizes will keep the contents that it has now.
//!
//! A kernel that is built with a guess compares the buffer with it at each launch, and runs general
//! code if they differ. So a wrong guess costs only time.

use std::collections::HashSet;

use super::Graph;
use super::step::{Held, Op, Step};
use crate::launch::addresses;
use crate::resource::Mark;
use crate::signature::{ParamKind, Scalar, Type};
use crate::vocabulary::{Assumed, Assumptions, Guess};
use crate::{Result, Stream};

pub(super) struct Guesser<'a> {
    stream: &'a Stream,
    steps: &'a [Step],
    /// The resources that the graph itself writes.
    written: HashSet<usize>,
}

impl<'a> Guesser<'a> {
    pub fn new(stream: &'a Stream, graph: &'a Graph) -> Self {
        let uses = graph.steps.iter().flat_map(|step| &step.uses);
        Self {
            stream,
            steps: &graph.steps,
            written: uses.filter(|held| held.write).map(Held::key).collect(),
        }
    }

    /// The contents that the first of some launches has for those of `params` that allow a guess.
    pub fn guesses(
        &self,
        launches: &[usize],
        assumptions: &Assumptions,
        params: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Guess>> {
        let mut guesses = Vec::new();
        for param in params {
            let sizes = |&step: &usize| self.sizes(&self.steps[step], assumptions, param);
            let Some(first) = sizes(&launches[0]) else {
                continue;
            };
            let used = first.get();
            let is_as_long =
                |other: Option<&Held>| other.is_some_and(|held| held.bytes == first.bytes);
            if !launches.iter().map(sizes).all(is_as_long) || used.meets_loan() {
                continue;
            }
            let contents = self.stream.queue.download(used.span)?;
            // Addresses differ in each process, so that the cache would never have the build.
            if !addresses::are_among(&contents, 8, self.stream.device()) {
                guesses.push(Guess { param, contents });
            }
        }
        Ok(guesses)
    }

    /// The argument, if it is a few integers that nothing in the graph writes, and whose address
    /// was never taken.
    fn sizes(&self, step: &'a Step, assumptions: &Assumptions, param: usize) -> Option<&'a Held> {
        use Scalar::{I32, I64, U32, U64};
        let Op::Launch(kernel, launch) = &step.op else {
            return None;
        };
        let (
            Assumed::Buffer {
                is_aligned: true,
                is_read_only: true,
            },
            ParamKind::Pointer {
                target: Type::Scalar(I32 | U32 | I64 | U64),
                ..
            },
        ) = (
            assumptions.params.get(param)?,
            kernel.signature().params()[param].kind,
        )
        else {
            return None;
        };
        let address = launch.args.word_at(param, 0);
        let mut uses = step.uses.iter().filter(|held| held.bytes != usize::MAX);
        uses.find(|held| held.get().span.address() == address)
            .filter(|held| {
                Guess::is_possible(held.bytes, assumptions.block)
                    && !self.written.contains(&held.key())
                    && !held.resource.is(Mark::Exposed)
            })
    }
}
