//! The method: contenders take turns, each result is checked, and ratios are taken round by round.

use std::time::Instant;

use anyhow::{Context, Result};
use kiln::Device;
use serde_json::{Value, json};

use crate::heap;

/// The rounds that come first, and are not counted.
const WARM_UP: usize = 2;

/// What a contender is asked to do.
#[derive(Clone, Copy, PartialEq)]
pub enum Phase {
    /// One round's work. Only this is timed.
    Run,
    /// Whatever must happen between rounds.
    Settle,
    /// Fail unless the result is right after this many rounds.
    Check(usize),
}

type Contender<'a> = Box<dyn FnMut(Phase) -> Result<()> + 'a>;

/// Ways to do one job. Ratios are to the first.
pub struct Comparison<'a> {
    title: String,
    operations: usize,
    bytes: Option<usize>,
    rounds: usize,
    rows: Vec<(String, Contender<'a>)>,
}

impl<'a> Comparison<'a> {
    /// Each round does `operations`, and times are given for one.
    pub fn new(title: impl Into<String>, operations: usize, rounds: usize) -> Self {
        Self {
            title: title.into(),
            operations,
            bytes: None,
            rounds,
            rows: Vec::new(),
        }
    }

    /// Each operation moves this many bytes.
    pub fn moving(mut self, bytes: usize) -> Self {
        self.bytes = Some(bytes);
        self
    }

    pub fn row(
        &mut self,
        name: impl Into<String>,
        contender: impl FnMut(Phase) -> Result<()> + 'a,
    ) {
        self.rows.push((name.into(), Box::new(contender)));
    }
}

/// The device under test, and the results so far.
pub struct Bench {
    pub device: Device,
    pub quick: bool,
    json: bool,
    results: Vec<Value>,
}

fn quantile(mut values: Vec<f64>, share: f64) -> f64 {
    values.sort_by(f64::total_cmp);
    values[((values.len() - 1) as f64 * share).round() as usize]
}

pub fn median(values: impl IntoIterator<Item = f64>) -> f64 {
    quantile(Vec::from_iter(values), 0.5)
}

/// Each row's microseconds for one operation in each round, and its heap allocations in all.
fn take_turns(
    title: &str,
    rows: &mut [(String, Contender<'_>)],
    operations: usize,
    rounds: usize,
) -> Result<(Vec<Vec<f64>>, Vec<u64>)> {
    let count = rows.len();
    let (mut times, mut allocations) = (vec![Vec::new(); count], vec![0; count]);
    for round in 0..WARM_UP + rounds {
        // The order turns and reverses, so that no contender always follows the same one.
        for turn in 0..count {
            let index = (round / 2
                + if round % 2 == 0 {
                    turn
                } else {
                    count - 1 - turn
                })
                % count;
            let (name, contender) = &mut rows[index];
            let (before, start) = (heap::allocations(), Instant::now());
            let ran = contender(Phase::Run);
            let (took, allocated) = (start.elapsed(), heap::allocations() - before);
            ran.and_then(|()| contender(Phase::Settle))
                .with_context(|| format!("{title}: {name}"))?;
            if round >= WARM_UP {
                times[index].push(took.as_secs_f64() * 1e6 / operations as f64);
                allocations[index] += allocated;
            }
        }
    }
    Ok((times, allocations))
}

impl Bench {
    pub fn new(device: Device, json: bool, quick: bool) -> Self {
        if !json {
            let info = device.info();
            println!(
                "{device}, {}, driver {}",
                info.platform, info.driver_version
            );
        }
        Self {
            device,
            quick,
            json,
            results: Vec::new(),
        }
    }

    pub fn run(&mut self, comparison: Comparison<'_>) -> Result<()> {
        let Comparison {
            title,
            operations,
            bytes,
            rounds,
            mut rows,
        } = comparison;
        let rounds = if self.quick { 1 } else { rounds };
        let (times, allocations) = take_turns(&title, &mut rows, operations, rounds)?;

        let mut table = format!(
            "\n{title}\n  {:<44}{:>12}{:>8}{:>16}{:>8}{}",
            "",
            "µs",
            "ratio",
            "quartiles",
            "allocs",
            if bytes.is_some() { "    GB/s" } else { "" }
        );
        let mut results = Vec::new();
        for (index, (name, contender)) in rows.iter_mut().enumerate() {
            let checked = contender(Phase::Check(WARM_UP + rounds));
            checked.with_context(|| format!("{title}: {name} gave a wrong result"))?;
            let ratios: Vec<_> = times[index]
                .iter()
                .zip(&times[0])
                .map(|(time, first)| time / first)
                .collect();
            let [low, ratio, high] = [0.25, 0.5, 0.75].map(|share| quantile(ratios.clone(), share));
            let micros = quantile(times[index].clone(), 0.5);
            let allocations = allocations[index] as f64 / (rounds * operations) as f64;
            let rate = bytes.map(|bytes| bytes as f64 / micros / 1e3);
            let spread = format!("{low:.3}–{high:.3}");
            table +=
                &format!("\n  {name:<44}{micros:>12.3}{ratio:>8.3}{spread:>16}{allocations:>8.1}");
            table.extend(rate.map(|rate| format!("{rate:>8.1}")));
            results.push(json!({
                "name": name,
                "microseconds": micros,
                "ratio": ratio,
                "ratio_quartiles": [low, high],
                "heap_allocations": allocations,
                "gigabytes_per_second": rate,
            }));
        }
        self.report(
            &table,
            json!({ "title": title, "rounds": rounds, "rows": results }),
        );
        Ok(())
    }

    /// Shows something beside the tables, but not in the JSON.
    pub fn note(&self, note: &dyn std::fmt::Display) {
        if !self.json {
            println!("\n{note}");
        }
    }

    /// Each row's median microseconds and ratio, for a caller that checks and reports by itself.
    pub fn medians(&self, mut comparison: Comparison<'_>) -> Result<Vec<(f64, f64)>> {
        let Comparison {
            title,
            rows,
            operations,
            rounds,
            ..
        } = &mut comparison;
        let rounds = if self.quick { 1 } else { *rounds };
        let (times, _) = take_turns(title, rows, *operations, rounds)?;
        let medians = |row: &Vec<f64>| {
            let ratios = row.iter().zip(&times[0]).map(|(time, first)| time / first);
            (median(row.clone()), median(ratios))
        };
        Ok(times.iter().map(medians).collect())
    }

    /// Reports figures that are not times.
    pub fn figures(&mut self, title: &str, figures: &[(String, f64)]) {
        let lines = figures
            .iter()
            .map(|(name, value)| format!("\n  {name:<44}{value:>12.2}"));
        let rows = figures
            .iter()
            .map(|(name, value)| json!({ "name": name, "value": value }));
        let table = format!("\n{title}{}", lines.collect::<String>());
        self.report(
            &table,
            json!({ "title": title, "rows": rows.collect::<Vec<_>>() }),
        );
    }

    /// Prints a part of a table, unless JSON was asked for.
    pub fn print(&self, text: &str) {
        if !self.json {
            println!("{text}");
        }
    }

    pub fn report(&mut self, table: &str, result: Value) {
        self.print(table);
        self.results.push(result);
    }

    pub fn finish(self) {
        if self.json {
            let info = self.device.info();
            let device =
                json!({ "id": info.id(), "name": info.name, "driver": info.driver_version });
            println!("{:#}", json!({ "device": device, "results": self.results }));
        }
    }
}
