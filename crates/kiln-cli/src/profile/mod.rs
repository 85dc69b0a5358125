//! `kiln profile`: runs a program with the profiler injected, and merges its processes into a log.

#[cfg(target_os = "linux")]
pub mod collect;
#[cfg(target_os = "linux")]
mod loader;
#[cfg(target_os = "linux")]
pub mod session;
#[cfg(target_os = "linux")]
pub mod signals;

use std::ffi::OsString;
use std::path::PathBuf;

use crate::exit::Outcome;
use crate::flags::Global;

#[derive(clap::Args)]
pub struct Args {
    /// The log's format [default: by the extension of LOG, else kv]
    #[arg(long)]
    format: Option<Format>,
    /// Where to write the log [default: kiln_profile.log, .csv or .json]
    #[arg(short, long, value_name = "LOG")]
    output: Option<PathBuf>,
    /// A config file that picks the columns [default: COMPUTE_PROFILE_CONFIG, else all columns]
    #[arg(long, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    /// Rows of key=[ value ]
    Kv,
    /// Comma-separated values
    Csv,
    /// Chrome trace JSON for Perfetto, with the host's calls
    Trace,
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn run(args: Args, global: &Global) -> Outcome {
    #[cfg(target_os = "linux")]
    return session::run(args, global);
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("`kiln profile` needs Linux; a program that uses kiln obeys COMPUTE_PROFILE=1");
}
