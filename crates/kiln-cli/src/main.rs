//! The `kiln` command: flags in, text and JSON out.
//!
//! Each subcommand is one file, with a clap `Args` and a
//! `fn run(args: Args, global: &Global) -> Outcome`.

#[macro_use]
mod messages;

mod bench;
mod build;
mod cache;
mod capture;
mod completions;
mod devices;
mod diagnostics;
mod doctor;
mod emulate;
mod exit;
mod flags;
mod launch;
mod merge;
mod print;
mod profile;
mod report;
mod run;
mod summary;
mod tune;

use std::process::ExitCode;

use clap::{Parser, Subcommand};

use flags::Global;

/// Build, run, time, tune and profile CUDA and OpenCL kernels.
#[derive(Parser)]
#[command(name = "kiln", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    global: Global,
}

#[derive(Subcommand)]
enum Command {
    /// Compile a file, and show its kernels' signatures and resources
    Build(build::Args),
    /// Show, prune or clear the cache of compiled kernels
    Cache(cache::Args),
    /// List the CUDA and OpenCL devices
    Devices(devices::Args),
    /// Check the drivers and compilers, and run a test kernel on each device
    Doctor(doctor::Args),
    /// Build a kernel and run it, with checked arguments and guarded buffers
    Run(run::Args),
    /// Time a kernel, or several variants side by side
    Bench(bench::Args),
    /// Search for a job's fastest correct configuration
    Tune(tune::Args),
    /// Join results files of `kiln tune`
    Merge(merge::Args),
    /// Log every kernel and copy of any CUDA or OpenCL program
    Profile(profile::Args),
    /// Take one launch out of any CUDA or OpenCL program, to run, time and tune it alone
    Capture(capture::Args),
    /// Run any program of the CUDA driver API with no GPU, and report its kernels' bugs
    Emulate(emulate::Args),
    /// Summarise, draw or compare profiler logs
    Report(report::Args),
    /// Print a completion script for a shell
    Completions(completions::Args),
}

fn main() -> ExitCode {
    emulate::serve_if_asked();
    kiln_tune::serve_if_worker();
    let Cli { command, global } = Cli::parse();
    let outcome = match command {
        Command::Build(args) => build::run(args, &global),
        Command::Cache(args) => cache::run(args, &global),
        Command::Devices(args) => devices::run(args, &global),
        Command::Doctor(args) => doctor::run(args, &global),
        Command::Run(args) => run::run(args, &global),
        Command::Bench(args) => bench::run(args, &global),
        Command::Tune(args) => tune::run(args, &global),
        Command::Merge(args) => merge::run(args, &global),
        Command::Profile(args) => profile::run(args, &global),
        Command::Capture(args) => capture::run(args, &global),
        Command::Emulate(args) => emulate::run(args, &global),
        Command::Report(args) => report::run(args, &global),
        Command::Completions(args) => completions::run(args, &global),
    };
    outcome.unwrap_or_else(|error| exit::report(&error, &global))
}
