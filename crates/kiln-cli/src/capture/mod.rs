//! `kiln capture`: takes one launch out of a running program, and writes it as a job.

#[cfg(target_os = "linux")]
mod code;
#[cfg(target_os = "linux")]
mod memory;
#[cfg(target_os = "linux")]
mod search;
#[cfg(target_os = "linux")]
mod server;
#[cfg(target_os = "linux")]
mod session;
#[cfg(target_os = "linux")]
mod source;
#[cfg(target_os = "linux")]
mod take;
#[cfg(target_os = "linux")]
#[path = "../../inject/capture/wire.rs"]
#[allow(dead_code, reason = "the injected library uses the rest")]
mod wire;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::builder::NonEmptyStringValueParser;

use crate::exit::Outcome;
use crate::flags::Global;

#[derive(clap::Args)]
pub struct Args {
    /// The kernel's name or, if no kernel has just that name, a part of it
    #[arg(short, long, value_name = "NAME", value_parser = NonEmptyStringValueParser::new())]
    kernel: String,
    /// Let this many of its launches pass first
    #[arg(long, value_name = "N", default_value_t = 0)]
    skip: u64,
    /// The folder to make
    #[arg(short, long, value_name = "DIR")]
    output: PathBuf,
    /// Refuse a launch that reaches more memory than this
    #[arg(long, value_name = "MIB", default_value_t = 2048)]
    max_memory: u64,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true, value_name = "PROGRAM")]
    command: Vec<OsString>,
}

#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn run(args: Args, global: &Global) -> Outcome {
    #[cfg(target_os = "linux")]
    return session::run(args, global);
    #[cfg(not(target_os = "linux"))]
    anyhow::bail!("`kiln capture` needs Linux");
}
