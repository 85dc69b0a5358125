//! Records every kernel and copy with its time, as a log file or as data.
//!
//! ```
//! use kiln::profile::{self, Profiler};
//!
//! # fn main() -> kiln::Result<()> {
//! # let Ok(device) = kiln::Device::best() else { return Ok(()) };
//! let stream = device.stream()?;
//! let profiler = Profiler::builder().keep_records().start()?;
//! {
//!     let _range = profile::range("set up");
//!     stream.upload(&[1.0f32; 1000])?;
//! }
//! for record in profiler.finish()?.records() {
//!     println!("{} took {} ns", record.name, record.duration);
//! }
//! # Ok(())
//! # }
//! ```
//!
//! `COMPUTE_PROFILE=1` does the same for a whole program, with no change to its code. CUDA work is
//! timed by CUPTI where that is installed, and otherwise by events, which add about 4 µs to each
//! time. OpenCL work is timed by its profiling events. Until a profiler starts, none of this is on
//! the path of a launch.

mod config;
mod environment;
mod files;
mod log;
mod record;

use std::path::PathBuf;
use std::sync::{Arc, Mutex, Once};

pub use config::Config;
pub(crate) use environment::start_if_asked;
#[doc(inline)]
pub use kiln_record::Kind;
pub use kiln_sys::cudart::cudaOutputMode;
pub use log::LogWriter;
pub use record::{Entry, Record};

use kiln_record::Message;
use kiln_record::recording::{self, lock};

use crate::Result;
use crate::backend::profile as drivers;
use crate::error::bail;
use crate::ranges::{OpenRange, Watcher};
use files::LogFiles;

/// The settings of a [`Profiler`] that is yet to start.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct Builder {
    config: Config,
    log: Option<files::Pattern>,
    keep_records: bool,
    use_events: bool,
}

impl Builder {
    /// Writes a log. In the path, `%p` stands for the process id, and `%d` for a number from 0 that
    /// gives each context a file of its own.
    pub fn log(mut self, path: impl Into<PathBuf>) -> Self {
        self.log = Some(files::Pattern::Given(path.into()));
        self
    }

    /// Sets the log's format and columns, and whether recording waits for [`start`].
    pub fn config(mut self, config: Config) -> Self {
        self.config = config;
        self
    }

    /// Keeps the records in memory, about 200 bytes each, for [`Profiler::finish`] to return.
    pub fn keep_records(mut self) -> Self {
        self.keep_records = true;
        self
    }

    /// Times CUDA work by events even where there is CUPTI, which serves one user in a process.
    pub fn use_events(mut self) -> Self {
        self.use_events = true;
        self
    }

    /// Starts the profiler. It covers all devices and threads, so there can be one at a time.
    pub fn start(self) -> Result<Profiler> {
        let files = self
            .log
            .map(|pattern| LogFiles::new(pattern, self.config.clone()));
        let output = Arc::new(Mutex::new(Output {
            files,
            profile: Profile::default(),
            keep_records: self.keep_records,
        }));
        let sink = output.clone();
        if !recording::begin(Box::new(move |messages| lock(&sink).take(messages))) {
            bail!(
                InvalidInput,
                "a profiler is already running; finish it first, or unset COMPUTE_PROFILE"
            );
        }
        let profiler = Profiler { output };
        if let Some(files) = &mut lock(&profiler.output).files {
            files.open_if_single()?;
        }
        for warning in self.config.warnings() {
            recording::emit(Message::Note(warning.clone()));
        }
        let by_events = drivers::attach(self.use_events);
        lock(&profiler.output).profile.by_events = by_events;
        static FIRST_START: Once = Once::new();
        FIRST_START.call_once(recording::finish_at_exit);
        recording::set_recording(self.config.enables_on_start());
        Ok(profiler)
    }
}

/// A running profiler. Dropping it closes the log, without waiting for unfinished work.
#[derive(Debug)]
#[must_use = "dropping a profiler ends it"]
pub struct Profiler {
    output: Arc<Mutex<Output>>,
}

impl Profiler {
    /// Settings that record everything. Call [`log`](Builder::log) or
    /// [`keep_records`](Builder::keep_records) to say where it goes.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Waits for the devices' work, closes the log and returns what was recorded.
    ///
    /// A log that could not be written, as on a full disk, is reported here and stops nothing.
    pub fn finish(self) -> Result<Profile> {
        recording::set_recording(false);
        drivers::synchronize();
        let output = self.output.clone();
        drop(self);
        let mut output = lock(&output);
        match output.files.as_mut().and_then(LogFiles::take_error) {
            Some(error) => Err(error),
            None => Ok(std::mem::take(&mut output.profile)),
        }
    }
}

impl Drop for Profiler {
    fn drop(&mut self) {
        recording::finish();
    }
}

#[derive(Debug)]
struct Output {
    files: Option<LogFiles>,
    profile: Profile,
    keep_records: bool,
}

impl Output {
    fn take(&mut self, messages: &mut Vec<Message>) {
        let entries: Vec<_> = messages.drain(..).map(Entry::from).collect();
        if let Some(files) = &mut self.files {
            files.write(&entries);
        }
        for entry in entries {
            match entry {
                Entry::Record(record) if self.keep_records => self.profile.records.push(record),
                Entry::Note(note) => self.profile.notes.push(note),
                Entry::Dropped(count) => self.profile.dropped += count,
                _ => {}
            }
        }
    }
}

/// What a [`Profiler`] recorded.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    records: Vec<Record>,
    notes: Vec<String>,
    dropped: u64,
    by_events: bool,
}

impl Profile {
    /// The records, if they were [kept](Builder::keep_records). They are not sorted by time.
    pub fn records(&self) -> &[Record] {
        &self.records
    }

    /// What a reader of the figures should know, such as that events did the timing.
    pub fn notes(&self) -> &[String] {
        &self.notes
    }

    /// Whether CUDA work was timed by events and not by CUPTI, so that short times are too long.
    pub fn is_timed_by_events(&self) -> bool {
        self.by_events
    }

    /// How many records were lost: those of unfinished work, and those that came too fast.
    pub fn dropped(&self) -> u64 {
        self.dropped
    }
}

/// Resumes recording, in this process's [`Profiler`], in `kiln profile`, and in any tool that obeys
/// `cuProfilerStart`.
pub fn start() {
    start_if_asked();
    recording::set_recording(true);
    drivers::tell_tools(true);
}

/// Pauses recording. Work that is already enqueued is still recorded.
pub fn stop() {
    start_if_asked();
    recording::set_recording(false);
    drivers::tell_tools(false);
}

/// Names the host's time until the result is dropped, for the [`Profiler`] and for tools that
/// listen to NVTX, such as `kiln profile` and Nsight Systems.
///
/// If this thread is recording a graph, the range also goes into that graph, around the steps that
/// are recorded meanwhile, and each replay repeats it. Otherwise, and with no profiler, this
/// allocates nothing.
pub fn range(name: &str) -> Range {
    Range {
        _open: OpenRange::new(name),
        _in_graphs: Watcher::tell_all(name),
    }
}

/// A named range of time, which ends when this is dropped.
#[derive(Debug)]
#[must_use = "a range ends when it is dropped"]
pub struct Range {
    _open: OpenRange,
    _in_graphs: Option<Arc<Arc<str>>>,
}
