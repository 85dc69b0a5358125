//! What a tuning found.

use std::collections::{BTreeMap, HashSet};

use serde::Serialize;
use serde_json::Value as Json;

use super::{Finalist, Trial, Tuning};
use crate::search::Shard;
use crate::space::Configuration;
use crate::worker::DeviceSummary;

/// The outcome of one job on one kind of device.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The name that [`Winner::load`](crate::Winner::load) finds it by.
    pub kernel: String,
    /// Where it ran.
    pub device: DeviceSummary,
    /// The job's problem sizes.
    pub problem: Configuration,
    /// What the outputs were compared with, in words.
    pub reference: String,
    /// How many configurations have a result.
    pub evaluated: usize,
    /// How many of those are correct.
    pub correct: usize,
    /// How many different binaries they compiled to.
    pub binaries: usize,
    /// The shards whose results are not among these.
    pub missing_shards: Vec<Shard>,
    /// The fastest configurations, in order. There are none if none is correct.
    pub finalists: Vec<Finalist>,
    /// The failures, by kind.
    pub dropped: Vec<Dropped>,
    /// The parameters that varied, from the one that mattered most.
    pub influences: Vec<Influence>,
}

/// The configurations that failed in one way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Dropped {
    /// T4's word for it: `compile`, `timeout`, `runtime` or `correctness`.
    pub invalidity: String,
    /// How many there are.
    pub count: usize,
    /// The first of them.
    pub example: Configuration,
    /// Why that one failed.
    pub reason: String,
}

/// How much one parameter mattered.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Influence {
    /// The parameter's name.
    pub parameter: String,
    /// The share of the variance of log time that its value explains alone, from 0 to 1.
    pub share: f64,
    /// Each value and the best time with it, in seconds, from the fastest.
    pub best_times: Vec<(Json, f64)>,
}

impl Summary {
    pub(crate) fn of(tuning: &Tuning) -> Self {
        let trials = &tuning.trials;
        let timed: Vec<_> = trials
            .iter()
            .filter_map(|trial| Some((trial, trial.seconds()?)))
            .collect();
        let parameters = timed
            .first()
            .into_iter()
            .flat_map(|(trial, _)| trial.configuration.keys());
        let mut influences: Vec<_> = parameters.map(|name| influence(name, &timed)).collect();
        influences.retain(|influence| influence.best_times.len() > 1);
        influences.sort_by(|a, b| b.share.total_cmp(&a.share));

        let mut dropped = BTreeMap::new();
        for trial in trials.iter().filter(|trial| trial.invalidity != "correct") {
            let kind = dropped.entry(&trial.invalidity).or_insert_with(|| Dropped {
                invalidity: trial.invalidity.clone(),
                count: 0,
                example: trial.configuration.clone(),
                reason: trial.kiln.reason.clone().unwrap_or_default(),
            });
            kind.count += 1;
        }
        let count = tuning
            .shards
            .iter()
            .map(|shard| shard.count())
            .min()
            .unwrap_or(0);
        let all_shards = (0..count).filter_map(|index| Shard::new(index, count));
        let binaries: HashSet<_> = trials
            .iter()
            .filter_map(|trial| trial.kiln.binary.as_ref())
            .collect();
        Self {
            kernel: tuning.kernel.clone(),
            device: tuning.device.clone(),
            problem: tuning.problem.clone(),
            reference: tuning.reference.clone(),
            evaluated: trials.len(),
            correct: timed.len(),
            binaries: binaries.len(),
            missing_shards: all_shards
                .filter(|shard| tuning.shards.binary_search(shard).is_err())
                .take(1000)
                .collect(),
            finalists: tuning.finalists.clone(),
            dropped: dropped.into_values().collect(),
            influences,
        }
    }
}

fn influence(parameter: &str, timed: &[(&Trial, f64)]) -> Influence {
    let mut groups: BTreeMap<String, (Json, Vec<f64>)> = BTreeMap::new();
    for (trial, seconds) in timed {
        let value = trial
            .configuration
            .get(parameter)
            .cloned()
            .unwrap_or_default();
        groups
            .entry(value.to_string())
            .or_insert((value, Vec::new()))
            .1
            .push(*seconds);
    }
    let scatter = |times: &[f64]| {
        let mean = times.iter().map(|time| time.ln()).sum::<f64>() / times.len() as f64;
        times
            .iter()
            .map(|time| (time.ln() - mean).powi(2))
            .sum::<f64>()
    };
    let total = scatter(
        &timed
            .iter()
            .map(|&(_, seconds)| seconds)
            .collect::<Vec<_>>(),
    );
    let within: f64 = groups.values().map(|(_, times)| scatter(times)).sum();
    let best =
        |(value, times): (Json, Vec<f64>)| (value, times.into_iter().fold(f64::MAX, f64::min));
    let mut best_times: Vec<_> = groups.into_values().map(best).collect();
    best_times.sort_by(|a, b| a.1.total_cmp(&b.1));
    Influence {
        parameter: parameter.into(),
        share: (1.0 - within / total).max(0.0),
        best_times,
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::timing::Timing;

    #[test]
    fn the_parameter_that_sets_the_time_gets_the_whole_share() {
        let trial = |(slow, idle): (u32, u32)| {
            let configuration = [("slow".into(), slow.into()), ("idle".into(), idle.into())];
            Trial::new(
                configuration.into_iter().collect(),
                None,
                &Ok(Timing::new(vec![slow.into()])),
            )
        };
        let trials = [(1, 0), (1, 1), (3, 0), (3, 1)].map(trial);
        let timed: Vec<_> = trials
            .iter()
            .map(|trial| (trial, trial.seconds().unwrap()))
            .collect();
        assert!(influence("slow", &timed).share > 0.999 && influence("idle", &timed).share < 0.001);
        assert_eq!(
            influence("slow", &timed).best_times,
            [(1.into(), 1.0), (3.into(), 3.0)]
        );
    }
}
