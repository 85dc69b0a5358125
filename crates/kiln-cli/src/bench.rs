//! `kiln bench`

use std::io;
use std::process::ExitCode;
use std::time::Duration;

use kiln_tune::{BenchOptions, BenchReport, Variant};
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::flags::{Global, seconds};
use crate::launch::{JobFlags, given};
use crate::{print, say};

#[derive(clap::Args)]
pub struct Args {
    /// Flush the L2 cache before each launch
    #[arg(long)]
    cold: bool,
    /// Stop once each median is known to within this [default: 0.5]
    #[arg(long, value_name = "PERCENT")]
    noise: Option<f64>,
    /// Stop after this long for each variant [default: 0.5]
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    max_time: Option<Duration>,
    /// Time with events, even where CUPTI is found
    #[arg(long)]
    events: bool,
    /// The bytes that a launch moves [default: the buffers' size]
    #[arg(long, value_name = "N")]
    bytes: Option<String>,
    /// The operations that a launch does
    #[arg(long, value_name = "N")]
    flops: Option<String>,
    /// Do not measure the device's peak
    #[arg(long)]
    no_peak: bool,
    /// Also time the kernel compiled for this launch's sizes and geometry, on CUDA
    #[arg(long)]
    specialize: bool,
    /// Also time the kernel with a check of every access, on CUDA
    #[arg(long)]
    check_bounds: bool,
    #[command(flatten)]
    job: JobFlags,
}

pub fn run(args: Args, global: &Global) -> Outcome {
    let mut job = args.job.job()?;
    for (key, amount) in given(json!({"bytes": args.bytes, "flops": args.flops})) {
        job.set(&key, amount)?;
    }
    let mut options = BenchOptions::default();
    options.target = global.target();
    options.skip_peak = args.no_peak;
    options.specialize = args.specialize;
    options.check_bounds = args.check_bounds;
    let timer = &mut options.timer;
    timer.cold = args.cold;
    timer.events_only = args.events;
    timer.noise = args.noise.map_or(timer.noise, |percent| percent / 100.0);
    timer.max_time = args.max_time.unwrap_or(timer.max_time);
    let report = kiln_tune::bench(&job, &options)?;
    print::note_if_emulated(&report.device);
    report
        .warnings
        .iter()
        .for_each(|warning| eprintln!("{warning}"));

    match global.json {
        true => print::json(&json!({
            "device": report.device,
            "clock": report.clock,
            "cold": args.cold,
            "specialized": report.variants.iter().any(|variant| variant.is_specialized),
            "restored": report.was_restored,
            "peak": report.peak,
            "variants": Value::from_iter(report.variants.iter().map(to_json)),
        }))?,
        false => show(&report, args.cold)?,
    }
    Ok(ExitCode::SUCCESS)
}

fn to_json(variant: &Variant) -> Value {
    let median = variant.timing.median();
    json!({
        "kernel": variant.kernel,
        "configuration": variant.configuration,
        "specialized": variant.is_specialized,
        "bounds_checked": variant.checks_bounds,
        "median": median,
        "interval": variant.timing.interval(),
        "samples": variant.timing.samples().len(),
        "is_best": variant.is_best,
        "bytes_per_second": variant.bytes / median,
        "flops_per_second": variant.flops.map(|flops| flops / median),
    })
}

fn rate(per_second: f64, unit: &str) -> String {
    print::scaled(per_second, 1000.0, &["", "k", "M", "G", "T", "P"]) + unit
}

fn show(report: &BenchReport, cold: bool) -> io::Result<()> {
    let cache = if cold { "cold" } else { "warm" };
    say!(
        "{}, timed by {}, with a {cache} L2 cache",
        report.device,
        report.clock
    )?;
    if let Some(peak) = report.peak {
        let (bytes, flops) = (
            rate(peak.bytes_per_second, "B/s"),
            rate(peak.flops_per_second, "FLOP/s"),
        );
        say!("measured peak: {bytes} by a copy, {flops} in f32")?;
    }
    let has_flops = report
        .variants
        .iter()
        .any(|variant| variant.flops.is_some());
    let titles = [
        "kernel",
        "median",
        "95% interval",
        "samples",
        "bytes",
        "operations",
    ];
    let mut rows = vec![
        titles[..5 + usize::from(has_flops)]
            .iter()
            .map(ToString::to_string)
            .collect(),
    ];
    let is_tie = report
        .variants
        .iter()
        .filter(|variant| variant.is_best)
        .count()
        > 1;
    for variant in &report.variants {
        let median = variant.timing.median();
        let against = |amount: f64, unit, peak: Option<f64>| {
            let share = peak.map(|peak| format!(" ({:.0}%)", 100.0 * amount / median / peak));
            rate(amount / median, unit) + &share.unwrap_or_default()
        };
        let mut row = vec![
            print::kernel(
                &variant.kernel,
                &variant.configuration,
                [variant.checks_bounds, variant.is_specialized],
            ),
            print::seconds(median),
            print::interval(variant.timing.interval()),
            variant.timing.samples().len().to_string(),
            against(
                variant.bytes,
                "B/s",
                report.peak.map(|peak| peak.bytes_per_second),
            ),
        ];
        let peak = report.peak.map(|peak| peak.flops_per_second);
        row.extend(variant.flops.map(|flops| against(flops, "FLOP/s", peak)));
        if report.variants.len() > 1 {
            row.push(print::verdict(
                variant.is_best,
                is_tie,
                median / report.variants[0].timing.median(),
            ));
        }
        rows.push(row);
    }
    say!("")?;
    print::table(&rows)
}
