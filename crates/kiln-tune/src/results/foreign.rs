//! T4 files of other tuners, such as Kernel Tuner and KTT.
//!
//! T4 does not say which kernel, source or size was tuned. So each file becomes a tuning of its own,
//! under the file's name, and is never taken for the results of one of kiln's jobs.

use std::path::Path;

use serde::Deserialize;
use serde_json::Value as Json;

use super::{Finalist, Trial, Tuning};
use crate::error::{Error, Result, refuse};
use crate::timing::Timing;
use crate::worker::DeviceSummary;

/// What such a tuning has in place of a job's digest.
pub const JOB: &str = "another tuner's";
const FINALISTS: usize = 16;
const INVALIDITIES: [&str; 6] = [
    "correct",
    "timeout",
    "compile",
    "runtime",
    "correctness",
    "constraints",
];

#[derive(Deserialize)]
struct T4 {
    #[serde(default)]
    metadata: Json,
    results: Vec<Trial>,
}

pub fn read(path: &Path, text: &str) -> Result<Tuning> {
    let T4 {
        metadata,
        results: mut trials,
    } = serde_json::from_str(text)
        .map_err(|error| Error::input(format!("it is not a results file in T4: {error}")))?;
    let about = |key: &str, unknown: &str| metadata[key].as_str().unwrap_or(unknown).to_owned();
    let unit = milliseconds_in(&about("timeunit", "milliseconds"))?;
    for trial in &mut trials {
        convert(trial, unit)?;
    }
    let finalist = |trial: &Trial| {
        trial.seconds()?;
        let timing = Timing::new(trial.times.runtimes.iter().map(|ms| ms / 1e3).collect());
        Some(Finalist {
            configuration: trial.configuration.clone(),
            median: timing.median(),
            interval: timing.interval(),
            is_best: false,
            launch: Json::Null,
        })
    };
    let name = path.file_name().unwrap_or_default();
    let mut tuning = Tuning {
        kernel: name.to_string_lossy().into(),
        device: DeviceSummary {
            id: about("autotuner", "another tuner"),
            name: about("device", "an unknown device"),
            backend: about("compute_api", "unknown"),
            driver: "unknown".into(),
            arch: None,
            is_cpu: false,
            is_emulated: false,
        },
        problem: Default::default(),
        sizes: Vec::new(),
        job: JOB.into(),
        source: blake3::hash(text.as_bytes()).to_hex()[..32].into(),
        headers: Default::default(),
        timeout: 0.0,
        build_timeout: None,
        shards: Vec::new(),
        reference: "what that tuner chose".into(),
        finalists: trials.iter().filter_map(finalist).collect(),
        trials,
    };
    tuning.rank_finalists();
    tuning.finalists.truncate(FINALISTS);
    Ok(tuning)
}

fn milliseconds_in(unit: &str) -> Result<f64> {
    Ok(match unit.trim().to_lowercase().as_str() {
        "s" | "seconds" => 1e3,
        // Many published files spell it so.
        "ms" | "milliseconds" | "miliseconds" => 1.0,
        "us" | "µs" | "microseconds" => 1e-3,
        "ns" | "nanoseconds" => 1e-6,
        _ => refuse!("its times are in `{unit}`; kiln reads s, ms, us and ns"),
    })
}

/// Puts a result's times into milliseconds, where `unit` of them make one of the file's.
fn convert(trial: &mut Trial, unit: f64) -> Result<()> {
    let scale = |value: &mut Json, unit: f64| {
        if let Some(number) = value.as_f64() {
            *value = (number * unit).into();
        }
    };
    let times = &mut trial.times;
    let known = times.runtimes.iter_mut().chain(&mut times.compilation_time);
    known.for_each(|time| *time *= unit);
    times.others.values_mut().for_each(|time| scale(time, unit));
    for measurement in &mut trial.measurements {
        if !["time", "duration_stdev"]
            .map(Json::from)
            .contains(&measurement["name"])
        {
            continue;
        }
        let own = measurement["unit"].as_str().filter(|own| !own.is_empty());
        let unit = own.map_or(Ok(unit), milliseconds_in)?;
        scale(&mut measurement["value"], unit);
        measurement["unit"] = "ms".into();
        // Kernel Tuner may give only the mean.
        if times.runtimes.is_empty() && measurement["name"] == "time" {
            times.runtimes.extend(measurement["value"].as_f64());
        }
    }
    trial.invalidity = trial.invalidity.trim().to_lowercase();
    if !INVALIDITIES.contains(&&*trial.invalidity) {
        let (word, known) = (
            crate::text::excerpt(&trial.invalidity),
            INVALIDITIES.join(", "),
        );
        refuse!("a result's `invalidity` is `{word}`, where T4 has one of {known}");
    }
    if trial.invalidity == "correct" && trial.correctness.as_f64() == Some(0.0) {
        trial.invalidity = "correctness".into();
    }
    Ok(())
}
