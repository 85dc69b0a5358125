//! The flags that make a job, for `run`, `bench` and `tune`.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use anyhow::Context;
use clap::builder::{OsStringValueParser, TypedValueParser};
use kiln_tune::{Job, Target};
use serde_json::{Map, Value, json};

use crate::flags::{BuildFlags, Global};

const ARGUMENTS: &str = "\
Arguments (-a), each read as its parameter's type:
  2.5  -3  1,2,3,4       a number, or a vector
  f32:1.5,i32:3          a struct, field by field
  bytes:0000803f         any value, as it lies in memory
  data.npy  raw:FILE     an array from a file
  w.safetensors[:NAME]   a tensor from a file
  zeros:N  fill:N:V  iota:N  rand:N[:SEED]  each:N:EXPRESSION
  local:N                local or dynamic shared memory
  same:I  null           the buffer of argument I; a null pointer
  @I  @I[N]              on CUDA, a pointer into a buffer, also as a struct's field
  table:@A,@B            a buffer of pointers
Numbers can be Python expressions. A type can go first, as in f32:rand:N.";

#[derive(clap::Args)]
#[command(after_help = ARGUMENTS)]
pub struct JobFlags {
    /// A kernel file, a .toml job, a T1 .json job, or a capture's folder
    pub file: PathBuf,
    /// Take this kernel file in place of the job's or the capture's own
    #[arg(long, value_name = "FILE")]
    source: Option<PathBuf>,
    #[command(flatten)]
    build: BuildFlags,
    #[command(flatten)]
    launch: LaunchFlags,
    #[command(flatten)]
    check: CheckFlags,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Launch options")]
struct LaunchFlags {
    /// The launch's size in blocks
    #[arg(long, value_name = "X[,Y[,Z]]", group = "size")]
    grid: Option<String>,
    /// The launch's size in threads
    #[arg(long, value_name = "X[,Y[,Z]]", group = "size")]
    global: Option<String>,
    /// At least this many threads, in whole blocks
    #[arg(long, value_name = "X[,Y[,Z]]", group = "size")]
    cover: Option<String>,
    /// The threads of a block [default: by occupancy]
    #[arg(long, value_name = "X[,Y[,Z]]")]
    block: Option<String>,
    /// Bytes of dynamic shared memory, on CUDA
    #[arg(long, value_name = "N")]
    shared_bytes: Option<String>,
    /// Prefer shared memory or the L1 cache, on CUDA
    #[arg(long, value_name = "none|shared|l1|equal")]
    cache_config: Option<String>,
    /// The kernel's next argument
    #[arg(short, long = "arg", value_name = "ARG", allow_hyphen_values = true)]
    args: Vec<OsString>,
    /// Add a buffer that fills no parameter, for pointers such as @NAME to lead into
    #[arg(long = "buffer", value_name = "NAME=ARG", value_parser = path_pair())]
    buffers: Vec<(String, OsString)>,
    /// Give a parameter or problem size its values, as in TILE=8,16,32
    #[arg(long, value_name = "NAME=VALUES", value_parser = pair)]
    set: Vec<(String, String)>,
    /// Keep only the configurations for which this holds
    #[arg(long = "where", value_name = "EXPRESSION")]
    constraints: Vec<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Checking the output")]
struct CheckFlags {
    /// Compare buffer I, an index from 0 or a name, with a file or any other array
    #[arg(long, value_name = "I=REF", value_parser = path_pair())]
    expect: Vec<(String, OsString)>,
    /// The relative tolerance [default: 1e-4 for f32]
    #[arg(long, value_name = "R", value_parser = tolerance)]
    rtol: Option<f64>,
    /// The absolute tolerance [default: 1e-6 for f32]
    #[arg(long, value_name = "A", value_parser = tolerance)]
    atol: Option<f64>,
}

fn pair(text: &str) -> anyhow::Result<(String, String)> {
    let (name, value) = text.split_once('=').context("there is no `=`")?;
    Ok((name.trim().into(), value.into()))
}

/// As [`pair`], for a value that may hold any path.
pub fn path_pair() -> impl TypedValueParser<Value = (String, OsString)> {
    OsStringValueParser::new().try_map(|word| {
        let (name, _) = pair(&word.to_string_lossy())?;
        let mut halves = word.as_encoded_bytes().splitn(2, |&byte| byte == b'=');
        let value = halves.nth(1).unwrap_or_default();
        // SAFETY: the bytes are an `OsStr`'s, from just after an ASCII character to its end.
        let value = unsafe { OsStr::from_encoded_bytes_unchecked(value) };
        anyhow::Ok((name, value.to_owned()))
    })
}

fn tolerance(text: &str) -> anyhow::Result<f64> {
    let number = text
        .parse()
        .ok()
        .filter(|number| (0.0..f64::INFINITY).contains(number));
    number.context("expected a number from 0")
}

impl JobFlags {
    /// The file's job, with the flags over it.
    pub fn job(&self) -> anyhow::Result<Job> {
        let Self {
            file,
            source,
            build,
            launch,
            check,
        } = self;
        let table = |pairs: &[(String, OsString)]| {
            Map::from_iter(
                pairs
                    .iter()
                    .map(|(name, value)| (name.clone(), json!(value.to_string_lossy()))),
            )
        };
        let mut job = Job::open(file)?;
        if let Some(source) = source {
            job.replace_source(source);
        }
        job.override_build(build.for_file(file))?;
        let keys = json!({
            "grid": launch.grid,
            "global": launch.global,
            "cover": launch.cover,
            "block": launch.block,
            "shared_bytes": launch.shared_bytes,
            "cache_config": launch.cache_config,
            "args": Vec::from_iter(launch.args.iter().map(|arg| arg.to_string_lossy())),
            "buffers": table(&launch.buffers),
        "constraints": launch.constraints,
            "reference": given(json!({"expect": table(&check.expect), "rtol": check.rtol, "atol": check.atol})),
        });
        for (key, value) in given(keys) {
            job.set(&key, value)?;
        }
        let named = launch
            .buffers
            .iter()
            .chain(&check.expect)
            .map(|(_, word)| word);
        for word in launch.args.iter().chain(named) {
            job.restore_path(word);
        }
        for (name, values) in &launch.set {
            job.vary(name, values)?;
        }
        Ok(job)
    }
}

/// The keys whose flags were given.
pub fn given(keys: Value) -> Map<String, Value> {
    let mut keys = keys.as_object().cloned().unwrap_or_default();
    keys.retain(|_, value| ![Value::Null, json!(false), json!([])].contains(value));
    keys
}

impl Global {
    pub fn target(&self) -> Target {
        let mut target = Target::default();
        target.device = self.device.clone();
        target.timeout = self.timeout.unwrap_or(target.timeout);
        target
    }
}
