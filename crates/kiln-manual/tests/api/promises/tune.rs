//! The crate `kiln-tune`.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::io::Write;
use std::num::NonZeroUsize;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use kiln::Kernel;
use kiln::build::{BuildOptions, Source};
use kiln::device::Device;
use kiln::signature::Scalar;
use kiln::stream::Stream;
use kiln_tune::{
    Array, BenchOptions, BenchReport, Check, Clock, Configuration, Destination, DeviceSummary,
    Dropped, Error, ErrorKind, Finalist, Fit, Influence, Job, Peak, Progress, Result, RunOptions,
    RunReport, Shard, Summary, Target, Timer, TimerOptions, Timing, TuneOptions, Variant, Winner,
    bench, label, merge, run, save, serve_if_worker, tune,
};
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};

functions! {
    Error::kind(this: &Error) -> ErrorKind;
    Winner::load(path: impl AsRef<Path>, kernel: &str, device: &Device, sizes: &[usize])
        -> Result<Option<Winner>>;
    Winner::parse(text: &str, kernel: &str, device: &Device, sizes: &[usize])
        -> Result<Option<Winner>>;
    Winner::fit(this: &Winner) -> Fit;
    Winner::int(this: &Winner, parameter: &str) -> Option<i64>;
    Winner::float(this: &Winner, parameter: &str) -> Option<f64>;
    Winner::text['s](this: &'s Winner, parameter: &str) -> Option<&'s str>;
    Winner::block(this: &Winner) -> Option<[usize; 3]>;
    Winner::shared_bytes(this: &Winner) -> usize;
    Winner::dims(this: &Winner) -> Result<kiln::Dims>;
    Winner::build(this: &Winner, device: &Device, source: &Source, options: BuildOptions)
        -> Result<Kernel>;
    bench(job: &Job, options: &BenchOptions) -> Result<BenchReport>;
    Job::new(kernel_file: impl Into<PathBuf>) -> Job;
    Job::open(path: impl AsRef<Path>) -> Result<Job>;
    Job::set['s](this: &'s mut Job, key: &str, value: impl Into<Value>) -> Result<&'s mut Job>;
    Job::replace_source['s](this: &'s mut Job, file: impl Into<PathBuf>) -> &'s mut Job;
    Job::vary['s](this: &'s mut Job, name: &str, values: &str) -> Result<&'s mut Job>;
    merge(inputs: &[impl AsRef<Path>], output: impl AsRef<Path>) -> Result<Vec<Summary>>;
    Array::name(this: &Array) -> &str;
    Array::shape(this: &Array) -> &[u64];
    Array::scalar(this: &Array) -> Option<Scalar>;
    Array::bytes(this: &Array) -> &[u8];
    Array::values(this: &Array) -> impl ExactSizeIterator<Item = String> + DoubleEndedIterator;
    Array::write_npy(this: &Array, out: &mut impl Write) -> std::io::Result<()>;
    run(job: &Job, options: &RunOptions) -> Result<RunReport>;
    Destination::new(text: &str) -> Result<Destination>;
    save['a](arrays: impl IntoIterator<Item = (&'a Array, &'a Destination)>) -> Result<()>;
    Shard::from_env() -> Option<Shard>;
    Shard::new(index: u32, count: u32) -> Option<Shard>;
    Shard::index(this: Shard) -> u32;
    Shard::count(this: Shard) -> u32;
    label(configuration: &Configuration) -> String;
    Timer::new['a](stream: &'a Stream, options: TimerOptions) -> kiln::Result<Timer<'a>>;
    Timer::clock['a](this: &Timer<'a>) -> Clock;
    Timer::time['a](this: &mut Timer<'a>, launch: impl FnMut() -> kiln::Result<()>)
        -> kiln::Result<Timing>;
    Timer::compare['a](this: &mut Timer<'a>, variants: usize, launch: impl FnMut(usize)
        -> kiln::Result<()>) -> kiln::Result<Vec<Timing>>;
    Timing::samples(this: &Timing) -> &[f64];
    Timing::median(this: &Timing) -> f64;
    Timing::interval(this: &Timing) -> (f64, f64);
    Timing::noise(this: &Timing) -> f64;
    Timing::ties(this: &Timing, other: &Timing) -> bool;
    Peak::measure(stream: &Stream) -> kiln::Result<Peak>;
    Progress::Note['a](a: String) -> Progress<'a>;
    tune(job: &Job, output: impl AsRef<Path>, options: &TuneOptions,
        progress: impl FnMut(Progress<'_>)) -> Result<Summary>;
    serve_if_worker();
}

fields! {
    BenchOptions { target: Target, timer: TimerOptions, skip_peak: bool }
    BenchReport { device: DeviceSummary, clock: Clock, peak: Option<Peak>, variants: Vec<Variant> }
    Variant { kernel: String, configuration: Configuration, timing: Timing, is_best: bool,
        bytes: f64, flops: Option<f64> }
    Target { device: Option<String>, timeout: Duration }
    Dropped { invalidity: String, count: usize, example: Configuration, reason: String }
    Finalist { configuration: Configuration, median: f64, interval: (f64, f64), is_best: bool }
    Influence { parameter: String, share: f64, best_times: Vec<(Value, f64)> }
    Summary { kernel: String, device: DeviceSummary, problem: Configuration, reference: String,
        evaluated: usize, correct: usize, binaries: usize, missing_shards: Vec<Shard>,
        finalists: Vec<Finalist>, dropped: Vec<Dropped>, influences: Vec<Influence> }
    RunOptions { target: Target, repeat: NonZeroUsize, fetch: Vec<String> }
    RunReport { device: DeviceSummary, kernel: String, configuration: Configuration,
        build_seconds: f64, cached: bool, warnings: Vec<String>, kernel_seconds: f64,
        checks: Vec<Check>, fetched: Vec<Array> }
    Check { name: String, verdict: Result<f64, String> }
    TimerOptions { cold: bool, noise: f64, max_time: Duration, events_only: bool }
    Peak { bytes_per_second: f64, flops_per_second: f64 }
    TuneOptions { target: Target, cold: bool, shard: Option<Shard>, compilers: Option<NonZeroUsize>,
        build_timeout: Option<Duration> }
    DeviceSummary { id: String, name: String, backend: String, driver: String, arch: Option<String>,
        is_cpu: bool, is_emulated: bool }
}

variants! {
    ErrorKind: Input, Limit, Compile, Timeout, Runtime, Incorrect;
    Fit: Exact, NearestSize, SameArchitecture;
    Clock: Events, Cupti, OpenCl, Host;
}

traits! {
    Error: Send + Sync + Serialize + DeserializeOwned + Clone + From<kiln::Error>
        + From<std::io::Error> + Into<kiln::Error> + Display + Debug + std::error::Error,
    ErrorKind: Send + Sync + Serialize + DeserializeOwned + Clone + Copy + Debug + PartialEq + Eq
        + Hash,
    Fit: Send + Sync + Clone + Copy + Debug + PartialEq + Eq,
    Winner: Send + Sync + Clone + Debug,
    BenchOptions: Send + Sync + Clone + Debug + Default,
    BenchReport: Send + Sync + Debug,
    Variant: Send + Sync + Debug,
    Target: Send + Sync + Clone + Debug + Default,
    Job: Send + Sync + Clone + Debug + Default,
    Check: Send + Sync + Clone + Debug,
    Dropped: Send + Sync + Clone + Debug + Serialize,
    Finalist: Send + Sync + Clone + Debug + Serialize + DeserializeOwned,
    Influence: Send + Sync + Clone + Debug + Serialize,
    Summary: Send + Sync + Clone + Debug + Serialize,
    Array: Send + Sync + Debug,
    RunOptions: Send + Sync + Clone + Debug + Default,
    RunReport: Send + Sync + Debug,
    Destination: Send + Sync + Clone + Debug,
    Shard: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + PartialOrd + Ord + Serialize
        + DeserializeOwned + FromStr<Err = Error> + Display,
    Clock: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Serialize + DeserializeOwned
        + Display,
    Timer<'static>: Send + Sync + Debug,
    TimerOptions: Send + Sync + Clone + Copy + Debug + Serialize + DeserializeOwned + Default,
    Timing: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned,
    Peak: Send + Sync + Clone + Copy + Debug + Serialize + DeserializeOwned,
    Progress<'static>: Send + Sync + Debug,
    TuneOptions: Send + Sync + Clone + Debug + Default,
    DeviceSummary: Send + Sync + Clone + Debug + PartialEq + Serialize + DeserializeOwned + Display
        + From<&'static kiln::DeviceInfo>,
}

const _: fn(Result<f32, usize>) -> std::result::Result<f32, usize> = |alias| alias;
const _: Shard = Shard::WHOLE;
const _: fn(Configuration) -> Map<String, Value> = |alias| alias;
const _: fn(
    Progress<'static>,
) -> Option<(usize, Option<usize>, Option<(&'static Configuration, f64)>)> = |value| match value {
    Progress::Evaluated {
        done, total, best, ..
    } => Some((done, total, best)),
    _ => None,
};
