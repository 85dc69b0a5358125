//! The results file: T4, with a `kiln` section that names the winners.
//!
//! One file can hold several tunings, each of one job on one kind of device, so that a program
//! can ship the winners for all its devices and sizes together.

mod foreign;
pub mod journal;
mod merge;
mod summary;

use std::collections::HashSet;
use std::io::{self, Read, Write};
use std::path::Path;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};
use serde_json::{Map, Value as Json, json};

use crate::error::{Error, ErrorKind, Result, refuse};
use crate::job::Headers;
use crate::output::{OutputFile, RESULTS_START};
use crate::search::Shard;
use crate::space::Configuration;
use crate::timing::Timing;
use crate::tune::BUILD_TIMEOUT;
use crate::winner::{FORMAT_VERSION, section};
use crate::worker::{Compiled, DeviceSummary};
pub use merge::{merge, merge_with_notes};
pub use summary::{Dropped, Influence, Summary};

/// One configuration's result, as T4 has it. Its times are milliseconds.
#[derive(Clone, Serialize, Deserialize)]
pub struct Trial {
    #[serde(default, skip_serializing_if = "String::is_empty")]
    timestamp: String,
    pub configuration: Configuration,
    #[serde(default)]
    objectives: Vec<Json>,
    times: Times,
    pub invalidity: String,
    correctness: serde_json::Number,
    #[serde(default)]
    measurements: Vec<Json>,
    #[serde(default)]
    kiln: Notes,
    /// What another tool has added.
    #[serde(flatten)]
    others: Map<String, Json>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Times {
    #[serde(skip_serializing_if = "Option::is_none")]
    compilation_time: Option<f64>,
    #[serde(default)]
    runtimes: Vec<f64>,
    #[serde(flatten)]
    others: Map<String, Json>,
}

#[derive(Clone, Default, Serialize, Deserialize)]
struct Notes {
    /// The index of its tuning in the file.
    tuning: usize,
    /// The hash of its machine code.
    binary: Option<String>,
    /// Why it failed.
    reason: Option<String>,
    /// Whether the cause may lie outside what the tuning's digests cover, so that the next run
    /// tries it again.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    retry: bool,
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
                compilation_time: Some(
                    compiled.map_or(0.0, |compiled| milliseconds(compiled.seconds)),
                ),
                others: Map::new(),
                runtimes: outcome
                    .iter()
                    .flat_map(Timing::samples)
                    .map(|&time| milliseconds(time))
                    .collect(),
            },
            invalidity: invalidity.into(),
            correctness: u8::from(outcome.is_ok()).into(),
            others: Map::new(),
            measurements: outcome.iter().map(time).collect(),
            kiln: Notes {
                tuning: 0,
                retry: outcome.as_ref().is_err_and(Error::is_outside),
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
        // Other tuners give times for failures too.
        (self.invalidity == "correct" && !runtimes.is_empty())
            .then(|| Timing::new(runtimes.clone()).median() / 1e3)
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
    /// The headers that only its builds could find.
    #[serde(default, skip_serializing_if = "Headers::is_empty")]
    pub headers: Headers,
    /// The seconds that a kernel was allowed, and that a compile was, unless that was the default.
    pub timeout: f64,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub build_timeout: Option<f64>,
    pub shards: Vec<Shard>,
    /// What the outputs were compared with, in words.
    pub reference: String,
    pub finalists: Vec<Finalist>,
    #[serde(skip)]
    pub trials: Vec<Trial>,
}

impl Tuning {
    /// Equal for two tunings that a program which loads winners would take for the same.
    pub fn subject(&self) -> String {
        let mut problem = self.problem.clone();
        problem.sort_keys();
        let file = (self.job == foreign::JOB).then_some(&self.source);
        json!([
            self.kernel,
            problem,
            self.device.name,
            self.device.backend,
            file
        ])
        .to_string()
    }

    /// What makes the results of one subject incomparable, if anything does.
    pub fn difference(&self, other: &Self) -> Option<&'static str> {
        let has_changed = |(path, state)| self.headers.get(path).is_some_and(|own| own != state);
        let differences = [
            (self.source != other.source, "source"),
            (other.headers.iter().any(has_changed), "source"),
            (self.job != other.job, "job"),
            (self.device.driver != other.device.driver, "driver"),
        ];
        differences
            .into_iter()
            .find_map(|(differs, what)| differs.then_some(what))
    }

    /// Keeps only the latest result of each configuration, and puts the rest in order.
    pub fn tidy(&mut self) {
        // Another tuner may have measured one twice on purpose.
        if self.job != foreign::JOB {
            keep_latest(&mut self.trials, |trial| &trial.configuration);
            keep_latest(&mut self.finalists, |finalist| &finalist.configuration);
        }
        self.rank_finalists();
        self.shards.sort();
        self.shards.dedup();
    }

    /// Takes over an earlier run's results, apart from those that may now turn out otherwise.
    pub fn resume(&mut self, old: Self) {
        let build_seconds = |given: Option<f64>| given.unwrap_or(BUILD_TIMEOUT.as_secs_f64());
        let stands = |trial: &Trial| match trial.invalidity.as_str() {
            _ if trial.kiln.retry => false,
            "timeout" => self.timeout <= old.timeout,
            "compile" => build_seconds(self.build_timeout) <= build_seconds(old.build_timeout),
            _ => true,
        };
        self.trials = old.trials.into_iter().filter(stands).collect();
        self.headers = old.headers;
        self.shards.extend(old.shards);
        self.tidy();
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

    /// The caller then has to [`tidy`](Self::tidy) it, once for any number of these.
    fn absorb(&mut self, other: Self) {
        // Then the two are the same file.
        if self.job == foreign::JOB {
            return;
        }
        self.trials.extend(other.trials);
        self.finalists.extend(other.finalists);
        self.shards.extend(other.shards);
        self.headers.extend(other.headers);
        (self.timeout, self.build_timeout) = (other.timeout, other.build_timeout);
    }
}

/// A small file must not be able to fill the memory.
const MAX_UNZIPPED: u64 = 1 << 30;

/// Published T4 files are often gzipped.
fn read_unzipped(path: &Path) -> io::Result<String> {
    let mut bytes = std::fs::read(path)?;
    if bytes.starts_with(&[0x1f, 0x8b]) {
        let zipped = std::mem::take(&mut bytes);
        let text = flate2::read::MultiGzDecoder::new(&zipped[..]);
        text.take(MAX_UNZIPPED + 1).read_to_end(&mut bytes)?;
        if bytes.len() as u64 > MAX_UNZIPPED {
            return Err(io::Error::other("it unzips to over 1 GiB; unzip it first"));
        }
    }
    Ok(crate::text::decode(&bytes))
}

fn keep_latest<T>(list: &mut Vec<T>, configuration: impl Fn(&T) -> &Configuration) {
    let mut seen = HashSet::new();
    list.reverse();
    list.retain(|item| {
        let mut key = configuration(item).clone();
        key.sort_keys();
        seen.insert(json!(key).to_string())
    });
    list.reverse();
}

#[derive(Default)]
pub struct Results {
    pub tunings: Vec<Tuning>,
}

impl Results {
    /// Reads a file that kiln wrote.
    pub fn load(path: &Path) -> Result<Self> {
        let text = crate::text::read(path, u64::MAX)?;
        Self::parse(&text).map_err(|error| Error::reading(path, error))
    }

    /// Reads a file that kiln or another tuner wrote.
    fn load_any(path: &Path) -> Result<Self> {
        #[derive(Deserialize)]
        struct Sections {
            kiln: Option<serde::de::IgnoredAny>,
        }
        let text = read_unzipped(path).map_err(|error| Error::reading(path, error))?;
        let results = match serde_json::from_str(&text) {
            Ok(Sections { kiln: None }) => foreign::read(path, &text).map(|tuning| Self {
                tunings: vec![tuning],
            }),
            _ => Self::parse(&text),
        };
        results.map_err(|error| Error::reading(path, error))
    }

    fn parse(text: &str) -> Result<Self> {
        #[derive(Deserialize)]
        struct T4 {
            results: Vec<Trial>,
        }
        let damaged = |error| Error::input(format!("it is damaged: {error}"));
        let tunings = section(text)?["tunings"].take();
        let mut tunings: Vec<Tuning> = serde_json::from_value(tunings).map_err(damaged)?;
        for trial in serde_json::from_str::<T4>(text).map_err(damaged)?.results {
            match tunings.get_mut(trial.kiln.tuning) {
                Some(tuning) => tuning.trials.push(trial),
                None => refuse!("it is damaged: a result belongs to no tuning"),
            }
        }
        Ok(Self { tunings })
    }

    /// Writes one result to a line, so that the file can be searched and compared.
    pub fn save(&self, path: &Path) -> Result<()> {
        let mut file = OutputFile::create_results(path)?;
        let section = json!({"version": FORMAT_VERSION, "tunings": self.tunings});
        write!(file, "{RESULTS_START}{section:#},\n\"results\": [")?;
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
            known.difference(&tuning).is_none() && known.subject() == tuning.subject()
        };
        match self.tunings.iter_mut().find(is_same) {
            Some(known) => known.absorb(tuning),
            None => self.tunings.push(tuning),
        }
    }
}
