//! Flags that several subcommands share.

use std::path::{Path, PathBuf};
use std::time::Duration;

use kiln_tune::Build;

#[derive(clap::Args)]
#[command(next_help_heading = "Global options")]
pub struct Global {
    /// cuda:0, opencl:1, cuda, opencl or emulator [default: by the file's extension and KILN_DEVICE]
    #[arg(long, global = true)]
    pub device: Option<String>,
    /// Print JSON on stdout
    #[arg(long, global = true)]
    pub json: bool,
    /// The longest that a kernel may run; its build does not count [default: 10]
    #[arg(long, global = true, value_name = "SECONDS", value_parser = seconds)]
    pub timeout: Option<Duration>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Build options")]
pub struct BuildFlags {
    /// Define a macro; V defaults to 1
    #[arg(short = 'D', value_name = "K[=V]", value_parser = define)]
    pub defines: Vec<(String, String)>,
    /// Look for headers in this folder
    #[arg(short = 'I', value_name = "DIR")]
    pub include_dirs: Vec<PathBuf>,
    /// The kernel, or a template instance such as 'fill<float, 7>' [default: the only kernel]
    #[arg(short, long, value_name = "NAME")]
    pub kernel: Option<String>,
    /// Trade accuracy for speed
    #[arg(long)]
    pub fast_math: bool,
    /// Cap the registers of each thread
    #[arg(long, value_name = "N")]
    pub max_registers: Option<u32>,
    /// The language's version, such as c++20 or cl3.0
    #[arg(long = "std", value_name = "VERSION")]
    pub standard: Option<String>,
    /// The compiler of CUDA C++; nvcc takes what NVRTC cannot, and needs g++ [default: nvrtc]
    #[arg(long, value_parser = ["nvrtc", "nvcc"])]
    pub compiler: Option<String>,
    /// Turn optimisation off, and keep what a debugger needs
    #[arg(long)]
    pub debug: bool,
    /// Record source lines for profilers and sanitizers
    #[arg(long)]
    pub line_info: bool,
    /// Link with another source or binary
    #[arg(long = "link", value_name = "FILE")]
    pub links: Vec<PathBuf>,
    /// Optimise across the linked files
    #[arg(long)]
    pub lto: bool,
    /// Pass a flag to the compiler as it is
    #[arg(long = "flag", value_name = "RAW", allow_hyphen_values = true)]
    pub flags: Vec<String>,
    /// Neither read nor write the compile cache
    #[arg(long)]
    pub no_cache: bool,
}

impl BuildFlags {
    pub fn for_file(&self, file: &Path) -> Build {
        Build {
            file: file.into(),
            is_cuda: None,
            kernel: self.kernel.clone(),
            defines: self.defines.clone(),
            include_dirs: self.include_dirs.clone(),
            links: self.links.clone(),
            flags: self.flags.clone(),
            standard: self.standard.clone(),
            compiler: self.compiler.clone(),
            debug: self.debug,
            line_info: self.line_info,
            lto: self.lto,
            no_cache: self.no_cache,
            fast_math: self.fast_math,
            max_registers: self.max_registers,
        }
    }
}

fn define(text: &str) -> Result<(String, String), std::convert::Infallible> {
    let (name, value) = text.split_once('=').unwrap_or((text, "1"));
    Ok((name.into(), value.into()))
}

/// Reads a positive number of seconds.
pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    (text.parse().ok())
        .and_then(|seconds| Duration::try_from_secs_f64(seconds).ok())
        .filter(|time| !time.is_zero())
        .ok_or("expected a positive number of seconds")
}
