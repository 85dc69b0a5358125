//! Holds a capture's replays to the program's own result, bit for bit.

use kiln::build::{Bundle, JitOptions};
use serde::{Deserialize, Serialize};

use super::session::Session;
use crate::capture::places;
use crate::data::compare::{Numbers, Tolerance, agree};
use crate::error::Result;
use crate::job::Plan;
use crate::job::arg::Arg;

/// A kernel that seldom differs can pass for wrong in a few runs, so one that differs gets more.
const FEWEST_RUNS: usize = 3;
const MOST_RUNS: usize = 8;

/// What replaying a capture showed.
#[derive(Serialize, Deserialize)]
pub struct Replays {
    pub pieces: Vec<Replayed>,
    /// The variables that the module starts with just as they were captured.
    pub initial: Vec<String>,
    pub warning: Option<String>,
}

/// How one piece of memory came out.
#[derive(Default, Serialize, Deserialize)]
pub struct Replayed {
    pub name: String,
    /// Its parameter's name, if it has one.
    pub shown_as: String,
    /// How many bytes differ from the program's in the first run that differed, and the first of them.
    pub differing: usize,
    pub first: usize,
    /// Whether the runs differ from each other.
    pub varies: bool,
    pub is_within_rounding: bool,
}

impl Session<'_> {
    pub fn replay(
        &mut self,
        plan: &Plan,
        binary: &[u8],
        expected: &[(String, Arg)],
    ) -> Result<Replays> {
        let launch = self.prepare(plan, binary)?;
        let mut pieces = Vec::from_iter(expected.iter().map(|_| (Replayed::default(), None)));
        for run in 0..MOST_RUNS {
            let is_in_doubt = |(piece, _): &(Replayed, _)| piece.differing > 0 && !piece.varies;
            if run >= FEWEST_RUNS && !pieces.iter().any(is_in_doubt) {
                break;
            }
            self.execute(&launch, 1, false)?;
            for ((name, arg), (piece, first_hash)) in expected.iter().zip(&mut pieces) {
                let Some(right) = arg.captured() else {
                    continue;
                };
                let buffer = launch.buffer(name)?;
                let memory = buffer.memory.borrow();
                let (found, right) = (memory.download(self.stream)?, right.read()?);
                let hash = (found != right).then(|| blake3::hash(&found));
                piece.varies |= *first_hash.get_or_insert(hash) != hash;
                (piece.name, piece.shown_as) = (name.clone(), buffer.name.clone());
                if hash.is_some() && piece.differing == 0 {
                    let mut places = (0..found.len()).filter(|&at| found[at] != right[at]);
                    piece.first = places.next().unwrap_or(0);
                    piece.differing = 1 + places.count();
                    let layout = &memory.contents.layout;
                    let pair = Numbers::pair([(layout, &found), (layout, &right)], None);
                    piece.is_within_rounding = agree(&pair, Tolerance::default());
                }
            }
        }
        Ok(Replays {
            pieces: pieces.into_iter().map(|(piece, _)| piece).collect(),
            initial: self.initial_variables(plan, binary)?,
            warning: places::warning(),
        })
    }

    fn initial_variables(&self, plan: &Plan, binary: &[u8]) -> Result<Vec<String>> {
        if plan.variables.is_empty() {
            return Ok(Vec::new());
        }
        let bundle = Bundle::from_bytes(binary)?;
        let module = (self.stream.device()).load(&bundle.binaries()[0], &JitOptions::new())?;
        let mut initial = Vec::new();
        for (name, arg) in &plan.variables {
            if let (Ok(variable), Some(captured)) = (module.variable::<u8>(name), arg.captured())
                && self.stream.download(&variable)? == captured.read()?
            {
                initial.push(name.clone());
            }
        }
        Ok(initial)
    }
}
