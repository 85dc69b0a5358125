//! A new capture's replay of itself, and what that shows.

use std::path::Path;
use std::time::Duration;

use kiln::build::Bundle;

use super::{Draft, fingerprint, timing_warnings};
use crate::driver::{Driver, Target};
use crate::error::{ErrorKind, Result};
use crate::job::Job;
use crate::space::Space;
use crate::worker::{Replayed, Replays, Request};
use crate::{BenchOptions, BenchReport, bench};

/// How a capture's replays compare with the program's own launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// Each gives the same bits.
    Identical,
    /// So they do, but the launch changed no memory, and a kernel that does nothing would too.
    Empty,
    /// They differ from each other, or from the program's launch only by rounding.
    NotDeterministic,
    /// They agree on another result.
    Wrong,
    /// The code does not load, or the kernel crashes.
    Failed,
}

/// What [`Draft::replay`] found.
#[derive(Debug)]
pub struct Outcome {
    /// In a word.
    pub verdict: Verdict,
    /// What differs or failed.
    pub cause: String,
    /// The time of one replay.
    pub seconds: Option<f64>,
    /// Each starts with `warning: `.
    pub warnings: Vec<String>,
}

impl Draft {
    /// Replays the capture in `folder`, and writes what that shows into its job. It is an error only
    /// if the replay could not be tried.
    pub fn replay(&mut self, folder: &Path, target: &Target) -> Result<Outcome> {
        let mut outcome = self.judge(folder, target)?;
        if outcome.verdict >= Verdict::Wrong && self.source.is_some() {
            let mut compiled = Self {
                source: None,
                signature: None,
                ..self.clone()
            };
            let other = compiled.judge(folder, target)?;
            if other.verdict < Verdict::Wrong {
                let warning = format!(
                    "warning: the job uses the compiled code, since with the source {}",
                    outcome.cause
                );
                (*self, outcome) = (compiled, other);
                outcome.warnings.push(warning);
            }
        }
        self.launch = Some(fingerprint(&self.job(folder)?));
        if outcome.verdict < Verdict::Wrong {
            let job = self.job(folder)?;
            match self.time(job.clone(), target) {
                Ok(report) if report.device.is_emulated => {}
                Ok(report) => {
                    let seconds = report.variants[0].timing.median();
                    let timed = (&report.device, seconds, report.was_restored);
                    outcome.warnings.extend(timing_warnings(&job, timed));
                    outcome.seconds = Some(seconds);
                }
                Err(error) => outcome
                    .warnings
                    .push(format!("warning: it cannot be timed: {error}")),
            }
        }
        self.write(folder)?;
        Ok(outcome)
    }

    fn job(&self, folder: &Path) -> Result<Job> {
        self.write(folder)?;
        Job::open(folder)
    }

    fn time(&mut self, mut job: Job, target: &Target) -> Result<BenchReport> {
        let mut options = BenchOptions {
            target: target.clone(),
            skip_peak: true,
            ..BenchOptions::default()
        };
        options.timer.max_time = Duration::from_millis(200);
        job.reference.outputs = Some(Vec::new());
        let mut report = bench(&job, &options);
        // A kernel that advances an index can run off its memory, unless that is restored.
        if let (Err(_), Some(capture)) = (&report, &mut job.capture) {
            capture.restores = true;
            report = bench(&job, &options);
        }
        self.restore = report.as_ref().is_ok_and(|report| report.was_restored);
        report
    }

    fn judge(&mut self, folder: &Path, target: &Target) -> Result<Outcome> {
        let job = self.job(folder)?;
        let space = Space::new(&job)?;
        let mut driver = Driver::start(&space, target, Default::default(), None, false)?;
        let mut outcome = Outcome {
            verdict: Verdict::Failed,
            cause: String::new(),
            seconds: None,
            warnings: Vec::new(),
        };
        let Replays {
            pieces,
            initial,
            warning,
        } = match self.run(&mut driver, folder) {
            Ok(replays) => replays,
            Err(error) if error.is_outside() || error.kind() == ErrorKind::Limit => {
                return Err(error);
            }
            Err(error) => {
                outcome.cause = format!("it fails: {error}");
                return Ok(outcome);
            }
        };
        outcome
            .warnings
            .extend(warning.map(|warning| format!("warning: {warning}")));
        // A constant of the code must not be written over that of a variant with another value.
        let unneeded = Vec::from_iter(
            self.variables
                .extract_if(.., |own| initial.contains(&own.name)),
        );
        self.write(folder)?;
        for variable in unneeded {
            std::fs::remove_file(folder.join(variable.before.file))?;
        }

        let differing = Vec::from_iter(pieces.iter().filter(|piece| piece.differing > 0));
        let has_changes = self.memory.iter().any(|piece| piece.after.is_some());
        let is_unexplained = |piece: &&&Replayed| !piece.varies && !piece.is_within_rounding;
        let (verdict, example) = match (differing.iter().find(is_unexplained), differing.first()) {
            (Some(piece), _) => (Verdict::Wrong, piece),
            (None, Some(piece)) => (Verdict::NotDeterministic, piece),
            (None, None) => {
                outcome.verdict = if has_changes {
                    Verdict::Identical
                } else {
                    Verdict::Empty
                };
                return Ok(outcome);
            }
        };
        outcome.verdict = verdict;
        outcome.cause = format!(
            "{} bytes of `{}` differ from the program's, the first at offset {}{}",
            example.differing,
            example.shown_as,
            example.first,
            match () {
                () if example.varies => ", and replays differ from each other",
                () if example.is_within_rounding => ", by no more than rounding",
                () => ", and all replays agree",
            }
        );
        for piece in self
            .memory
            .iter_mut()
            .filter(|_| verdict == Verdict::NotDeterministic)
        {
            piece.varies = differing.iter().any(|other| other.name == piece.name);
        }
        Ok(outcome)
    }

    fn run(&mut self, driver: &mut Driver, folder: &Path) -> Result<Replays> {
        let binary = driver.compile(&driver.plan(driver.space.default_point()?)?)?;
        let bundle = Bundle::from_bytes(&binary.bytes)?;
        self.signature = bundle.binaries()[0]
            .signature(&binary.about.kernel)
            .ok()
            .cloned();
        // The types say how to write the arguments.
        let job = self.job(folder)?;
        let plan = job.plan(&job.launch, &[], &driver.sources)?;
        let expected = job.reference.expect.into_iter();
        let request = Request::Replay {
            plan: plan.into(),
            expected: expected.map(|(name, arg, _)| (name, arg)).collect(),
        };
        Ok(driver.ask(&request, &[&binary])?.0)
    }
}
