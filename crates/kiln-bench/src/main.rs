//! Times kiln beside raw driver calls and beside other crates, interleaved in one process.

#[macro_use]
mod raw;

mod allocation;
mod build;
mod cold;
mod compare;
mod copies;
mod decoder;
mod emulator;
mod graphs;
mod growth;
mod heap;
mod launch;
mod logs;
mod peers;
mod profiler;
mod readers;
mod scaling;
mod solver;
mod specialized;
mod temporaries;

use anyhow::{Result, bail};
use clap::Parser;
use compare::Bench;
use kiln::Device;

type Group = fn(&mut Bench) -> Result<()>;

const GROUPS: &[(&str, Group)] = &[
    ("launch", launch::run),
    ("build", build::run),
    ("allocation", allocation::run),
    ("copies", copies::run),
    ("graphs", graphs::run),
    ("temporaries", temporaries::run),
    ("decoder", decoder::run),
    ("solver", solver::run),
    ("specialized", specialized::run),
    ("checked", specialized::checked),
    ("recording", scaling::recording),
    ("churn", scaling::churn),
    ("readers", readers::run),
    ("growth", growth::run),
    ("logs", logs::run),
    ("emulator", emulator::run),
    // Last, since CUPTI stays in the process.
    ("profiler", profiler::run),
    ("cold", cold::run),
];

/// Times kiln beside raw driver calls and beside other crates.
#[derive(Parser)]
struct Flags {
    /// The groups to run; all by default.
    #[arg(value_parser = GROUPS.iter().map(|(name, _)| *name).collect::<Vec<_>>())]
    groups: Vec<String>,
    /// cuda:0, opencl:1, cuda or opencl; the best by default.
    #[arg(long)]
    device: Option<String>,
    /// Print JSON instead of tables.
    #[arg(long)]
    json: bool,
    /// Run small sizes and few rounds: the results are checked, but the times mean little.
    #[arg(long)]
    quick: bool,
}

fn main() -> Result<()> {
    specialized::fill_cache_if_asked()?;
    let flags = Flags::parse();
    let device = flags
        .device
        .as_deref()
        .map_or_else(Device::best, Device::open)?;
    let mut bench = Bench::new(device, flags.json, flags.quick);
    let mut failed = Vec::new();
    for (name, run) in GROUPS {
        let wanted = flags.groups.is_empty() || flags.groups.iter().any(|group| group == name);
        if wanted && let Err(error) = run(&mut bench) {
            eprintln!("error: {name}: {error:#}");
            failed.push(*name);
        }
    }
    bench.finish();
    if !failed.is_empty() {
        bail!("these groups failed: {}", failed.join(", "));
    }
    Ok(())
}
