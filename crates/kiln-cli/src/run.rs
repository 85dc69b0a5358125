//! `kiln run`

use std::ffi::OsString;
use std::io::{self, BufWriter, Write};
use std::num::NonZeroUsize;
use std::process::ExitCode;

use kiln_tune::{Array, Check, Destination, RunOptions, RunReport};
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::flags::Global;
use crate::launch::{JobFlags, path_pair};
use crate::print;

/// A longer array is printed as its two ends.
const MOST_PRINTED: usize = 4096;
const PRINTED_AT_EACH_END: usize = 16;
/// A capture can have thousands of buffers.
const MOST_CHECKS_LISTED: usize = 8;

#[derive(clap::Args)]
pub struct Args {
    /// Write buffer I, an index from 0 or a name, to OUT.npy or OUT.safetensors[:NAME]
    #[arg(long, value_name = "I=OUT", value_parser = path_pair())]
    save: Vec<(String, OsString)>,
    /// Print buffer I
    #[arg(long, value_name = "I")]
    print: Vec<String>,
    /// Launch N times on the same buffers, by replaying a graph
    #[arg(long, value_name = "N", default_value = "1")]
    repeat: NonZeroUsize,
    /// Compile the kernel again for this launch's sizes and geometry, on CUDA
    #[arg(long)]
    specialize: bool,
    /// Check every access, and name the first that is outside its buffer, on CUDA
    #[arg(long)]
    check_bounds: bool,
    #[command(flatten)]
    job: JobFlags,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let mut job = args.job.job()?;
    if args.specialize {
        job.set("specialize", true)?;
    }
    // A bad path is found now, but no draft lies about while a kernel may have to be interrupted.
    let destinations = args.save.iter().map(|(_, to)| Destination::from_word(to));
    let destinations = destinations.collect::<Result<Vec<_>, _>>()?;
    let mut options = RunOptions::default();
    options.target = global.target();
    options.repeat = args.repeat;
    options.check_bounds = args.check_bounds;
    options.fetch = args
        .save
        .iter()
        .map(|(buffer, _)| buffer)
        .chain(&args.print)
        .cloned()
        .collect();
    let report = kiln_tune::run(&job, &options)?;

    report
        .warnings
        .iter()
        .for_each(|warning| eprintln!("{warning}"));
    let (saved, printed) = report.fetched.split_at(args.save.len());
    kiln_tune::save(saved.iter().zip(&destinations))?;

    let mut status = ExitCode::SUCCESS;
    for Check { name, verdict, .. } in &report.checks {
        if let Err(how) = verdict {
            eprintln!("error: `{name}` is wrong: {how}");
            status = ExitCode::FAILURE;
        }
    }
    let shown = match global.json {
        true => print::json(&to_json(&report, &options, printed)),
        false => show(&report, &options, printed),
    };
    // A closed pipe must not hide a wrong result.
    if status == ExitCode::SUCCESS {
        shown?;
    }
    Ok(status)
}

fn show(report: &RunReport, options: &RunOptions, arrays: &[Array]) -> io::Result<()> {
    let (repeat, form) = (
        options.repeat,
        [options.check_bounds, report.is_specialized],
    );
    let row = |title: &str, text: String| vec![title.into(), text];
    let cached = if report.cached { " (cached)" } else { "" };
    let each = if repeat.get() > 1 {
        format!(" each, {repeat} times")
    } else {
        String::new()
    };
    let emulated = if report.device.is_emulated {
        " to emulate"
    } else {
        ""
    };
    let name = print::kernel(&report.kernel, &report.configuration, form);
    let mut rows = vec![
        row("device", report.device.to_string()),
        row(
            "build",
            format!("{}{cached}", print::seconds(report.build_seconds)),
        ),
        row(
            "kernel",
            format!(
                "{}{emulated}{each} ({name})",
                print::seconds(report.kernel_seconds),
            ),
        ),
    ];
    let passed = |check: &Check| {
        Some((
            format!("`{}` agrees", check.name),
            *check.verdict.as_ref().ok()?,
        ))
    };
    let mut passed = Vec::from_iter(report.checks.iter().filter_map(passed));
    if passed.len() > MOST_CHECKS_LISTED {
        let largest = passed.iter().map(|check| check.1).fold(0.0, f64::max);
        passed = vec![(format!("{} buffers agree", passed.len()), largest)];
    }
    for (what, difference) in passed {
        let text = format!("{what}; the largest difference is {difference:.1e}");
        rows.push(row("check", text));
    }
    print::table(&rows)?;

    let mut out = BufWriter::new(print::text_out());
    for array in arrays {
        let count = array.values().len();
        let values: Vec<_> = match count > MOST_PRINTED {
            true => {
                let gap = format!("… {} more …", count - 2 * PRINTED_AT_EACH_END);
                let end = array.values().rev().take(PRINTED_AT_EACH_END).rev();
                array
                    .values()
                    .take(PRINTED_AT_EACH_END)
                    .chain([gap])
                    .chain(end)
                    .collect()
            }
            false => array.values().collect(),
        };
        writeln!(out, "{} = [{}]", array.name(), values.join(", "))?;
    }
    out.flush()
}

fn to_json(report: &RunReport, options: &RunOptions, arrays: &[Array]) -> Value {
    let check = |Check { name, verdict, .. }: &Check| {
        let (difference, error) = (verdict.as_ref().ok(), verdict.as_ref().err());
        json!({"name": name, "passed": verdict.is_ok(), "max_difference": difference, "error": error})
    };
    let array = |array: &Array| {
        // JSON has no NaN or infinity, so those stay strings.
        let number = |text: String| text.parse().map_or(Value::String(text), Value::Number);
        json!({
            "name": array.name(),
            "type": array.scalar().map(|scalar| scalar.to_string()),
            "shape": array.shape(),
            "values": Value::from_iter(array.values().map(number)),
        })
    };
    json!({
        "device": report.device,
        "kernel": report.kernel,
        "configuration": report.configuration,
        "specialized": report.is_specialized,
        "bounds_checked": options.check_bounds,
        "cached": report.cached,
        "build_seconds": report.build_seconds,
        "kernel_seconds": report.kernel_seconds,
        "repeat": options.repeat,
        "checks": Value::from_iter(report.checks.iter().map(check)),
        "arrays": Value::from_iter(arrays.iter().map(array)),
    })
}
