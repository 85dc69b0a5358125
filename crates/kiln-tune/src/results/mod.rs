//! The results file: T4, with a `kiln` section that names the winners.
//!
//! One file can hold several tunings, each of one job on one kind of device, so that a program
//! can ship the winners for all its devices and sizes together.

pub mod journal;
mod summary;

use std::collections::HashMap;
use std::io::Write;
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Value as Json, json};

use crate::error::{Error, ErrorKind, Result, refuse};
use crate::output::OutputFile;
use crate::search::Shard;
use crate::space::Configuration;
use crate::timing::Timing;
use crate::winner::{FORMAT_VERSION, section};
use crate::worker::{Compiled, DeviceSummary};
pub use summary::{Dropped, Influence, Summary};

/// One configuration's result, as T4 has it. Its times are milliseconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    timestamp: String,
    pub configuration: Configuration,
    objectives: Vec<String>,
    times: Times,
    pub invalidity: String,
    correctness: u8,
    measurements: Vec<Json>,
    kiln: Notes,
}

#[derive(Clone, Serialize, Deserialize)]
struct Times {
    compilation_time: f64,
    runtimes: Vec<f64>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Notes {
    /// The index of its tuning in the file.
    tuning: usize,
    /// The hash of its machine code.
    binary: Option<String>,
    /// Why it failed.
    reason: Option<String>,
}

impl Trial {
    pub fn new(
        configuration: Configuration,
        compiled: Option<&Compiled>,
        outcome: &Result<Timing>,
    ) -> Self {
        let invalidity = match outcome.as_ref().map_err(Error::kind) {
            Ok(_) => "correct",
            Err(ErrorKind::Compile) => "compile",
            Err(ErrorKind::Timeout) => "timeout",
            Err(ErrorKind::Incorrect) => "correctness",
            Err(_) => "runtime",
        };
        // To a tenth of a nanosecond, which keeps the file short.
        let milliseconds = |seconds: f64| (seconds * 1e10).round() / 1e7;
        let time = |timing: &Timing| json!({"name": "time", "value": milliseconds(timing.median()), "unit": "ms"});
        Self {
            timestamp: humantime::format_rfc3339_millis(SystemTime::now()).to_string(),
            configuration,
            objectives: vec!["time".into()],
            times: Times {
                compilation_time: compiled.map_or(0.0, |compiled| milliseconds(compiled.seconds)),
                runtimes: outcome
                    .iter()
                    .flat_map(Timing::samples)
                    .map(|&time| milliseconds(time))
                    .collect(),
            },
            invalidity: invalidity.into(),
            correctness: outcome.is_ok().into(),
            measurements: outcome.iter().map(time).collect(),
            kiln: Notes {
                tuning: 0,
                binary: compiled.map(|compiled| compiled.hash.clone()),
                reason: outcome
                    .as_ref()
                    .err()
                    .map(|error| error.to_string().chars().take(2000).collect()),
            },
        }
    }

    /// The median time in seconds, if the configuration is correct.
    pub fn seconds(&self) -> Option<f64> {
        let runtimes = &self.times.runtimes;
        (!runtimes.is_empty()).then(|| Timing::new(runtimes.clone()).median() / 1e3)
    }
}

/// One of the fastest configurations, as timed again beside the others.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Finalist {
    /// The values of the job's parameters.
    pub configuration: Configuration,
    /// The time of one launch, in seconds.
    pub median: f64,
    /// The median's 95% confidence interval.
    pub interval: (f64, f64),
    /// Whether it is the fastest, or cannot be told from the fastest.
    pub is_best: bool,
    /// What [`Winner`](crate::Winner) builds it from.
    pub(crate) launch: Json,
}

/// One job on one kind of device.
#[derive(Clone, Serialize, Deserialize)]
pub struct Tuning {
    pub kernel: String,
    pub device: DeviceSummary,
    pub problem: Configuration,
    /// The problem's numbers, in order.
    pub sizes: Vec<f64>,
    /// The digests of the job and of its sources.
    pub job: String,
    pub source: String,
    /// The seconds that a kernel was allowed.
    pub timeout: f64,
    pub shards: Vec<Shard>,
    /// What the outputs were compared with, in words.
    pub reference: String,
    pub finalists: Vec<Finalist>,
    #[serde(skip)]
    pub trials: Vec<Trial>,
}

impl Tuning {
    /// Whether a program that loads winners would take the two for the same.
    pub fn has_subject_of(&self, other: &Self) -> bool {
        let (ours, theirs) = (&self.device, &other.device);
        (&self.kernel, &self.problem) == (&other.kernel, &other.problem)
            && (&ours.name, &ours.backend) == (&theirs.name, &theirs.backend)
    }

    /// What makes the results of one subject incomparable, if anything does.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let differences = [
            (self.source != other.source, "source"),
            (self.job != other.job, "job"),
            (self.device.driver != other.device.driver, "driver"),
        ];
        differences
            .into_iter()
            .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Keeps only the latest result of each configuration.
    pub fn drop_repeats(&mut self) {
        let key = |trial: &Trial| json!(trial.configuration).to_string();
        let mut latest = HashMap::new();
        latest.extend(self.trials.iter().map(key).zip(0..));
        let mut places = 0..;
        self.trials
            .retain(|trial| latest.get(&key(trial)).copied() == places.next());
    }

    /// Orders the finalists, and marks the fastest and those that tie with it.
    pub fn rank_finalists(&mut self) {
        self.finalists.sort_by(|a, b| a.median.total_cmp(&b.median));
        let fastest = self
            .finalists
            .first()
            .map(|first| first.interval)
            .unwrap_or_default();
        for finalist in &mut self.finalists {
            finalist.is_best = crate::timing::intervals_tie(finalist.interval, fastest);
        }
    }

    fn absorb(&mut self, other: Self) {
        self.trials.extend(other.trials);
        self.drop_repeats();
        let is_new = |old: &Finalist| {
            other
                .finalists
                .iter()
                .all(|new| new.configuration != old.configuration)
        };
        self.finalists.retain(is_new);
        self.finalists.extend(other.finalists);
        self.rank_finalists();
        self.shards.extend(other.shards);
        self.shards.sort();
        self.shards.dedup();
        self.timeout = other.timeout;
    }
}

#[derive(Default)]
pub struct Results {
    pub tunings: Vec<Tuning>,
}

impl Results {
    pub fn load(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct T4 {
            results: Vec<Trial>,
        }
        let text = crate::text::read(path, u64::MAX)?;
        let read = || {
            let damaged = |error| Error::input(format!("it is damaged: {error}"));
            let tunings = section(&text)?["tunings"].take();
            let mut tunings: Vec<Tuning> = serde_json::from_value(tunings).map_err(damaged)?;
            for trial in serde_json::from_str::<T4>(&text).map_err(damaged)?.results {
                match tunings.get_mut(trial.kiln.tuning) {
                    Some(tuning) => tuning.trials.push(trial),
                    None => refuse!("it is damaged: a result belongs to no tuning"),
                }
            }
            Ok(Self { tunings })
        };
        read().map_err(|error| Error::reading(path, error))
    }

    /// Writes one result to a line, so that the file can be searched and compared.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut file = OutputFile::create(path)?;
        let section = json!({"version": FORMAT_VERSION, "tunings": self.tunings});
        writeln!(
            file,
            r#"{{"schema_version": "1.0.0", "metadata": {{"timeunit": "milliseconds"}},"#
        )?;
        write!(file, "\"kiln\": {section:#},\n\"results\": [")?;
        let mut separator = "";
        for (index, tuning) in self.tunings.iter().enumerate() {
            for mut trial in tuning.trials.iter().cloned() {
                trial.kiln.tuning = index;
                write!(
                    file,
                    "{}\n{}",
                    std::mem::replace(&mut separator, ","),
                    json!(trial)
                )?;
            }
        }
        writeln!(file, "\n]}}")?;
        Ok(file.commit()?)
    }

    /// Adds a tuning, to the one of the same job, sources and device if there is one.
    pub fn absorb(&mut self, tuning: Tuning) {
        let is_same = |known: &&mut Tuning| {
            known.has_subject_of(&tuning) && known.difference(&tuning).is_none()
        };
        match self.tunings.iter_mut().find(is_same) {
            Some(known) => known.absorb(tuning),
            None => self.tunings.push(tuning),
        }
    }
}

/// Joins results files: the shards of one search, or tunings for several devices and sizes.
pub fn merge(inputs: &[impl AsRef<Path>], output: impl AsRef<Path>) -> Result<Vec<Summary>> {
    let mut merged = Results::default();
    for path in inputs.iter().map(AsRef::as_ref) {
        for tuning in Results::load(path)?.tunings {
            let rivals = merged
                .tunings
                .iter()
                .filter(|known| known.has_subject_of(&tuning));
            if let Some(what) = rivals
                .filter_map(|known| known.difference(&tuning))
                .find(|&what| what != "driver")
            {
                refuse!(
                    "{} has results for `{}` on {} from another {what} than an earlier file; tune one of them again",
                    path.display(),
                    tuning.kernel,
                    tuning.device.name,
                );
            }
            merged.absorb(tuning);
        }
    }
    merged.save(output.as_ref())?;
    Ok(merged.tunings.iter().map(Summary::of).collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_file_of_the_first_version_loads_and_survives_a_merge_with_itself() -> Result<()> {
        let folder = tempfile::tempdir()?;
        let [sample, changed, merged] = ["a", "b", "c"].map(|name| folder.path().join(name));
        let text = include_str!("version-1.json");
        std::fs::write(&sample, text)?;
        assert_eq!(merge(&[&sample, &sample], &merged)?.len(), 2);
        let json = |text: &str| serde_json::from_str::<Json>(text).unwrap();
        assert_eq!(json(&std::fs::read_to_string(&merged)?), json(text));

        std::fs::write(&changed, text.replace("00009\"", "00008\""))?;
        let refusal = merge(&[&sample, &changed], &merged).unwrap_err();
        assert!(refusal.to_string().contains("another source"), "{refusal}");

        std::fs::write(&changed, text.replace("\"count\": 1", "\"count\": 0"))?;
        let refusal = merge(&[&changed], &merged).unwrap_err();
        assert!(refusal.to_string().contains("no shard 0 of 0"), "{refusal}");
        Ok(())
    }
}
