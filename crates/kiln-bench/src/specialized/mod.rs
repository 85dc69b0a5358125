//! Others' kernels after `Stream::optimize`, beside nvcc's build of the same files.
//!
//! All that needs only the CPU is done first, on many threads. Then the jobs are timed one by one.

mod contenders;
mod job;

use std::path::{Path, PathBuf};
use std::process::Command;
use std::thread::{self, ScopedJoinHandle};
use std::time::Instant;
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use kiln::prelude::*;
use serde_json::json;

use crate::compare::Bench;
use contenders::{Outcome, Prepared};
use job::{Job, SETS, Unit};

const OWN_FILES: [(&str, &str); 2] = [
    (
        "matmul.cu",
        include_str!("../../../kiln-tune/benchmark/matmul.cu"),
    ),
    (
        "convolution.cu",
        include_str!("../../../kiln-tune/benchmark/convolution.cu"),
    ),
];

struct Compilers<'a> {
    device: &'a Device,
    nvcc: PathBuf,
    candle: PathBuf,
    scratch: tempfile::TempDir,
}

pub fn run(bench: &mut Bench) -> Result<()> {
    let (device, started) = (bench.device.clone(), Instant::now());
    let compilers = match Compilers::find(&device) {
        Ok(compilers) => compilers,
        Err(reason) => {
            eprintln!("specialized: skipped, since {reason}");
            return Ok(());
        }
    };
    let jobs = job::all(bench.quick)?;
    let prepared = prepare(&compilers, &jobs);
    bench.print(&format!(
        "\nSpeed-ups over nvcc -O3, in graphs (built in {:.1?})\n  {:<18}{:>9}{:>8}{:>10}{:>11}  verdicts",
        started.elapsed(), "", "nvcc, µs", "plain", "optimized", "constants"
    ));

    let (mut done, mut failed, mut rows) = (Vec::new(), Vec::new(), Vec::new());
    for (job, prepared) in prepared {
        let Job { set, name, .. } = job;
        match prepared.and_then(|prepared| prepared.time(bench)) {
            Ok(Outcome {
                micros,
                gains,
                verdicts,
            }) => {
                let brief =
                    Vec::from_iter(verdicts.iter().map(|verdict| brief(verdict, &job.kernel)));
                let (gains_text, brief) = (columns(gains), brief.join(" | "));
                bench.print(&format!("  {name:<18}{micros:>9.1}{gains_text}  {brief}"));
                rows.push(json!({
                    "name": name, "set": set, "nvcc_microseconds": micros,
                    "speed_ups": named(gains), "verdicts": verdicts,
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
        let title = format!("{set}, {count} of {of}");
        table += &format!("\n  {title:<18}{:>9}{}", "geo. mean", columns(mean));
        table += &format!("\n  {:<18}{:>9}{}", "", "least", columns(least));
        means
            .push(json!({ "set": set, "jobs": count, "mean": named(mean), "least": named(least) }));
    }
    let title = "Speed-ups over nvcc -O3";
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

/// Builds each file once, and then makes its jobs ready, in the jobs' order.
fn prepare<'a>(compilers: &Compilers<'_>, jobs: &'a [Job]) -> Vec<(&'a Job, Result<Prepared>)> {
    let first_of = |job: &Job| {
        jobs.iter()
            .take_while(|other| other.unit != job.unit)
            .count()
    };
    let built = Vec::from_iter(jobs.iter().map(|_| std::sync::OnceLock::new()));
    let one = |job: &Job| {
        let built = built[first_of(job)].get_or_init(|| compilers.build(&job.unit));
        let (module, cubin) = built.as_ref().map_err(|error| anyhow!("{error:#}"))?;
        Prepared::new(compilers.device, job, module, cubin)
    };
    thread::scope(|scope| {
        let threads = Vec::from_iter(jobs.iter().map(|job| spawn(scope, || one(job))));
        jobs.iter().zip(threads.into_iter().map(join)).collect()
    })
}

/// A thread with a main thread's stack, which compilers count on.
fn spawn<'scope, T: Send + 'scope>(
    scope: &'scope thread::Scope<'scope, '_>,
    work: impl FnOnce() -> Result<T> + Send + 'scope,
) -> std::io::Result<ScopedJoinHandle<'scope, Result<T>>> {
    thread::Builder::new()
        .stack_size(8 << 20)
        .spawn_scoped(scope, work)
}

fn join<T>(thread: std::io::Result<ScopedJoinHandle<'_, Result<T>>>) -> Result<T> {
    thread?.join().map_err(|_| anyhow!("a thread panicked"))?
}

impl<'a> Compilers<'a> {
    fn find(device: &'a Device) -> Result<Self> {
        ensure!(device.backend() == Backend::Cuda, "it needs a CUDA GPU");
        let nvcc = PathBuf::from(env::var_os("CUDACXX").unwrap_or("nvcc".into()));
        let answer = Command::new(&nvcc).arg("--version").output();
        ensure!(answer.is_ok(), "nvcc is not on PATH, or at CUDACXX");
        let candle = env::var_os("KILN_TEST_CANDLE")
            .context("KILN_TEST_CANDLE does not name the `src` folder of candle-kernels")?;
        Ok(Self {
            device,
            nvcc,
            candle: candle.into(),
            scratch: tempfile::tempdir()?,
        })
    }

    /// kiln's build of a file, and nvcc's.
    fn build(&self, unit: &Unit) -> Result<(Module, Vec<u8>)> {
        let path = self.place(unit)?;
        let define =
            |options: BuildOptions, (name, value): (&String, &i64)| options.define(name, value);
        let options = unit.defines.iter().fold(BuildOptions::new(), define);
        thread::scope(|scope| {
            let cubin = spawn(scope, || self.run_nvcc(unit, &path));
            let module = self.device.build(&Source::file(&path)?, &options)?;
            Ok((module, join(cubin)?))
        })
    }

    /// The file that both compilers read.
    fn place(&self, unit: &Unit) -> Result<PathBuf> {
        let theirs = self.candle.join(&unit.file);
        let text = match (
            OWN_FILES.iter().find(|(name, _)| *name == unit.file),
            &unit.cut,
        ) {
            (Some((_, text)), _) => text.to_string(),
            (None, Some(cut)) => {
                let text = fs::read_to_string(&theirs).context(unit.file.clone())?;
                let (start, _) = text.split_once(cut).context("the file has changed")?;
                [start, &unit.then].concat()
            }
            (None, None) => return Ok(theirs),
        };
        let path = self.scratch.path().join(&unit.file);
        fs::write(&path, text)?;
        Ok(path)
    }

    fn run_nvcc(&self, unit: &Unit, path: &Path) -> Result<Vec<u8>> {
        let info = self.device.info();
        let (major, minor) = info.compute_capability.unwrap_or_default();
        // The emulator, on which the jobs themselves can be checked, runs only PTX.
        let kind = if info.is_emulated() { "ptx" } else { "cubin" };
        let output = self.scratch.path().join(&unit.file).with_extension(kind);
        let ran = Command::new(&self.nvcc)
            // These are the flags of candle's own build.
            .args(["-O3", "-std=c++17", "--expt-relaxed-constexpr"])
            .args([format!("-arch=sm_{major}{minor}"), format!("-{kind}")])
            .args((unit.defines.iter()).map(|(name, value)| format!("-D{name}={value}")))
            .args([path, Path::new("-o"), &output])
            .output()?;
        ensure!(
            ran.status.success(),
            "nvcc: {}",
            String::from_utf8_lossy(&ran.stderr)
        );
        // The driver reads PTX up to a zero.
        Ok([fs::read(output)?, vec![0]].concat())
    }
}
