//! Others' kernels after `Stream::optimize`, unchecked or checked, beside nvcc's build of the same files.
//!
//! All that needs only the CPU is done first, on all cores. Then the jobs are timed one by one.

mod compilers;
mod contenders;
mod job;

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::time::Instant;

use anyhow::{Result, anyhow, ensure};
use serde_json::json;

use crate::compare::Bench;
use compilers::Compilers;
pub use compilers::fill_cache_if_asked;
use contenders::Outcome;
use job::{Job, SETS};

pub fn run(bench: &mut Bench) -> Result<()> {
    compare(bench, false)
}

/// What bounds checks cost the host and the device. nvcc's build has none.
pub fn checked(bench: &mut Bench) -> Result<()> {
    crate::launch::safe(bench).and(compare(bench, true))
}

fn compare(bench: &mut Bench, is_checked: bool) -> Result<()> {
    // A speed-up for the one, and a ratio of times for the other.
    let (group, title, key, power) = match is_checked {
        false => ("specialized", "Speed-ups over nvcc -O3", "speed_ups", 1),
        true => (
            "checked",
            "Checked kernels' times to nvcc -O3's",
            "ratios",
            -1,
        ),
    };
    let shown = |gains: [f64; 3]| gains.map(|gain| gain.powi(power));
    let (device, started) = (bench.device.clone(), Instant::now());
    let compilers = match Compilers::find(&device, is_checked) {
        Ok(compilers) => compilers,
        Err(reason) => {
            eprintln!("{group}: skipped, since {reason}");
            return Ok(());
        }
    };
    let jobs = job::all(bench.quick)?;
    let prepared = compilers.prepare(&jobs, bench.quick)?;
    bench.print(&format!(
        "\n{title}, in graphs (built in {:.1?})\n  {:<18}{:>9}{:>8}{:>10}{:>11}  verdicts",
        started.elapsed(),
        "",
        "nvcc, µs",
        "plain",
        "optimized",
        "constants"
    ));

    let (mut done, mut failed, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for (job, prepared) in prepared {
        let Job { set, name, .. } = job;
        let timed = catch_unwind(AssertUnwindSafe(|| prepared?.time(bench)));
        match timed.unwrap_or_else(|_| Err(anyhow!("it panicked"))) {
            Ok(Outcome {
                micros,
                gains,
                verdicts,
            }) => {
                let brief =
                    Vec::from_iter(verdicts.iter().map(|verdict| brief(verdict, &job.kernel)));
                let (gains_text, brief) = (columns(shown(gains)), brief.join(" | "));
                bench.print(&format!("  {name:<18}{micros:>9.1}{gains_text}  {brief}"));
                rows.push(json!({
                    "name": name, "set": set, "nvcc_microseconds": micros,
                    key: named(shown(gains)), "verdicts": verdicts,
                }));
                done.push((*set, gains));
            }
            Err(error) => {
                eprintln!("  {name:<18}failed: {error:#}");
                failed.push(name.as_str());
            }
        }
    }

    let (mut table, mut means) = (String::new(), Vec::new());
    for set in SETS {
        let gains = Vec::from_iter(done.iter().filter(|row| row.0 == set).map(|row| row.1));
        let (count, of) = (
            gains.len(),
            jobs.iter().filter(|job| job.set == set).count(),
        );
        if count == 0 {
            continue;
        }
        let column = |at: usize| gains.iter().map(move |gains| gains[at]);
        let mean = [0, 1, 2].map(|at| (column(at).map(f64::ln).sum::<f64>() / count as f64).exp());
        let least = [0, 1, 2].map(|at| column(at).fold(f64::INFINITY, f64::min));
        let [mean, worst] = [mean, least].map(shown);
        let title = format!("{set}, {count} of {of}");
        table += &format!("\n  {title:<18}{:>9}{}", "geo. mean", columns(mean));
        table += &format!("\n  {:<18}{:>9}{}", "", "worst", columns(worst));
        means
            .push(json!({ "set": set, "jobs": count, "mean": named(mean), "worst": named(worst) }));
    }
    bench.report(
        &table,
        json!({ "title": title, "rows": rows, "geometric_means": means }),
    );
    ensure!(
        failed.is_empty(),
        "these jobs failed: {}",
        failed.join(", ")
    );
    Ok(())
}

fn columns([plain, optimized, constants]: [f64; 3]) -> String {
    format!("{plain:>8.3}{optimized:>10.3}{constants:>11.3}")
}

fn named([plain, optimized, constants]: [f64; 3]) -> serde_json::Value {
    json!({ "plain": plain, "optimized": optimized, "constants": constants })
}

/// A report of `optimize` on one line, without its own times and the kernel's name.
fn brief(report: &str, kernel: &str) -> String {
    let lines = report.lines().filter(|line| !line.starts_with("a replay"));
    let text = Vec::from_iter(lines.map(str::trim)).join("; ");
    text.replace(&format!("{kernel} "), "")
}
