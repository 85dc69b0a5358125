//! `kiln report`: summarises, draws or compares profiler logs.

use std::fs::File;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, ensure};
use kiln::profile::Entry;
use kiln_report::{Comparison, Summarizer, Summary, Timeline};
use kiln_tune::OutputFile;
use serde_json::json;

use crate::exit::Outcome;
use crate::flags::Global;
use crate::{print, say};

#[derive(clap::Args)]
pub struct Args {
    /// A log of kiln or of CUDA's former profiler, a PyTorch trace, or Nsight Systems' GPU trace CSV; it may be gzipped
    log: PathBuf,
    /// Also write a timeline, as one HTML file
    #[arg(long, value_name = "OUT")]
    html: Option<PathBuf>,
    /// Compare the median times with those in an earlier log
    #[arg(long, value_name = "LOG")]
    baseline: Option<PathBuf>,
    /// Exit with 1 if a kernel or copy became slower than this, such as 5%
    #[arg(long, value_name = "PERCENT", requires = "baseline", value_parser = percent)]
    max_slowdown: Option<f64>,
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let number = text.trim_end_matches('%').trim().parse().ok();
    number
        .filter(|number| (0.0..f64::MAX).contains(number))
        .ok_or("expected a percentage, such as 5%")
}

pub fn run(args: Args, global: &Global) -> Outcome {
    if let Some(page) = &args.html {
        OutputFile::spare(page, "log", [&args.log].into_iter().chain(&args.baseline))?;
    }
    let baseline = args.baseline.as_deref().map(summarize).transpose()?;
    let summary = match &args.html {
        Some(page) => draw(&args.log, page)?,
        None => summarize(&args.log)?,
    };
    let Some(baseline) = baseline else {
        match global.json {
            true => print::json(&json!(summary))?,
            false => say!("{}", summary.to_string().trim_end())?,
        }
        return Ok(ExitCode::SUCCESS);
    };

    let comparison = Comparison::new(&baseline, &summary);
    ensure!(
        !comparison.changes.is_empty(),
        "the two logs have no kernel or copy in common"
    );
    for (which, summary) in [("baseline", &baseline), ("new log", &summary)] {
        for remark in summary.incomplete.iter().chain(&summary.notes) {
            eprintln!("warning: in the {which}, {}", remark.escape_debug());
        }
    }
    match global.json {
        true => print::json(&json!(comparison))?,
        false => say!("{}", comparison.to_string().trim_end())?,
    }
    let limit = args.max_slowdown.unwrap_or(f64::INFINITY);
    let slower = comparison.slower_than(limit).len();
    if slower > 0 {
        eprintln!(
            "error: {slower} of {} became more than {limit}% slower",
            comparison.changes.len()
        );
        return Ok(ExitCode::FAILURE);
    }
    Ok(ExitCode::SUCCESS)
}

fn read(log: &Path, visit: impl FnMut(Entry)) -> anyhow::Result<()> {
    let outcome = File::open(log).and_then(|file| kiln_report::read(file, visit));
    outcome.with_context(|| format!("cannot read {}", log.display()))
}

fn summarize(log: &Path) -> anyhow::Result<Summary> {
    let mut summarizer = Summarizer::new();
    read(log, |entry| summarizer.add(&entry))?;
    Ok(summarizer.finish())
}

fn draw(log: &Path, page: &Path) -> anyhow::Result<Summary> {
    let (mut out, mut timeline) = (OutputFile::create(page)?, Timeline::new());
    read(log, |entry| timeline.add(&entry))?;
    let title = log.file_name().unwrap_or_default().to_string_lossy();
    let summary = timeline.write(&title, &mut out)?;
    out.commit()?;
    Ok(summary)
}
