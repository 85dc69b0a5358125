//! The profiler.

use std::fmt::Debug;
use std::hash::Hash;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use kiln::device::Backend;
use kiln::error::Result;
use kiln::profile::{
    Builder, Config, Entry, Kind, LogWriter, Profile, Profiler, Range, Record, range, start, stop,
};
use kiln::sys::cudart::cudaOutputMode;

functions! {
    Config::new() -> Config;
    Config::read(path: impl AsRef<Path>) -> Result<Config>;
    Config::parse(text: &str) -> Config;
    Config::all_columns(this: Config) -> Config;
    Config::format(this: Config, format: cudaOutputMode) -> Config;
    Config::output_mode(this: &Config) -> cudaOutputMode;
    Config::enables_on_start(this: &Config) -> bool;
    Config::warnings(this: &Config) -> &[String];
    LogWriter::new[W: Write](out: W, config: Config) -> LogWriter<W>;
    LogWriter::write[W: Write](this: &mut LogWriter<W>, entry: &Entry) -> std::io::Result<()>;
    LogWriter::flush[W: Write](this: &mut LogWriter<W>) -> std::io::Result<()>;
    Entry::Record(a: Record) -> Entry;
    Entry::Device(a: Backend, b: u32, c: String) -> Entry;
    Entry::Note(a: String) -> Entry;
    Entry::Dropped(a: u64) -> Entry;
    Entry::Incomplete(a: String) -> Entry;
    Kind::is_on_device(this: Kind) -> bool;
    Builder::log(this: Builder, path: impl Into<PathBuf>) -> Builder;
    Builder::config(this: Builder, config: Config) -> Builder;
    Builder::keep_records(this: Builder) -> Builder;
    Builder::use_events(this: Builder) -> Builder;
    Builder::start(this: Builder) -> Result<Profiler>;
    Profiler::builder() -> Builder;
    Profiler::finish(this: Profiler) -> Result<Profile>;
    Profile::records(this: &Profile) -> &[Record];
    Profile::notes(this: &Profile) -> &[String];
    Profile::is_timed_by_events(this: &Profile) -> bool;
    Profile::dropped(this: &Profile) -> u64;
    start();
    stop();
    range(name: &str) -> Range;
}

fields! {
    Record { kind: Kind, name: Arc<str>, backend: Option<Backend>, process: u32, device: u32,
        context: u32, stream: u32, start: Option<u64>, duration: u64, host_start: Option<u64>,
        host_duration: Option<u64>, grid: Option<[u32; 3]>, block: Option<[u32; 3]>,
        dynamic_shared: Option<u32>, static_shared: Option<u32>, registers: Option<u32>,
        occupancy: Option<f32>, cache_requested: Option<u32>, cache_executed: Option<u32>,
        bytes: Option<u64>, pinned: Option<bool>, host_thread: Option<u32> }
}

variants! {
    Entry: End;
    Kind: Kernel, Copy, Fill, Call, Range;
}

traits! {
    Config: Send + Sync + Clone + Debug + PartialEq + Eq + Default,
    LogWriter<Vec<u8>>: Send + Sync + Debug,
    Entry: Send + Sync + Clone + Debug + PartialEq,
    Kind: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + PartialOrd + Ord,
    Record: Send + Sync + Clone + Debug + Default + PartialEq,
    Builder: Send + Sync + Clone + Debug + Default,
    Profiler: Send + Sync + Debug,
    Profile: Send + Sync + Clone + Debug + Default,
    Range: Send + Sync + Debug,
}
