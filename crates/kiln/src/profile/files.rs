//! The files of a log: one, or one for each context.

use std::fs::{File, TryLockError};
use std::io::{self, BufWriter};
use std::path::{Path, PathBuf};

use super::{Config, Entry, Kind, LogWriter, Record};
use crate::{Backend, Error, ErrorKind, Result};

/// How many ranges are held back while there is no file yet.
const EARLY_LIMIT: usize = 10_000;

#[derive(Clone, Debug)]
pub enum Pattern {
    /// `cuda_profile_%d.log` and `opencl_profile_%d.log`.
    Default,
    Given(PathBuf),
}

#[derive(Debug)]
struct LogFile {
    /// The backend, device and context that it is for, or `None` for all.
    context: Option<(Backend, u32, u32)>,
    path: PathBuf,
    /// `None` after a failure.
    writer: Option<LogWriter<BufWriter<File>>>,
}

#[derive(Debug)]
pub struct LogFiles {
    pattern: Pattern,
    config: Config,
    files: Vec<LogFile>,
    /// What a file that opens later starts with.
    preamble: Vec<Entry>,
    error: Option<Error>,
    warns: bool,
}

impl LogFiles {
    pub fn new(pattern: Pattern, config: Config) -> Self {
        Self {
            pattern,
            config,
            files: Vec::new(),
            preamble: Vec::new(),
            error: None,
            warns: false,
        }
    }

    /// A path without `%d` is opened now, so that a bad one is known before the work is done.
    pub fn open_if_single(&mut self) -> Result<()> {
        if matches!(&self.pattern, Pattern::Given(path) if !path.to_string_lossy().contains("%d")) {
            self.open(None);
        }
        self.take_error().map_or(Ok(()), Err)
    }

    /// Prints each later error as it happens, for a profiler that is never finished by hand.
    pub fn warn_of_errors(&mut self) {
        self.warns = true;
    }

    pub fn take_error(&mut self) -> Option<Error> {
        self.error.take()
    }

    pub fn write(&mut self, entries: &[Entry]) {
        for entry in entries {
            match entry {
                Entry::Record(record) if record.kind == Kind::Call => {}
                Entry::Record(record) if record.kind.is_on_device() => {
                    let index = self.file_for(record);
                    self.on_file(index, |writer| writer.write(entry));
                }
                Entry::Record(_) if !self.files.is_empty() => {
                    self.on_file(0, |writer| writer.write(entry));
                }
                _ => {
                    for index in 0..self.files.len() {
                        if self.files[index].wants(entry) {
                            self.on_file(index, |writer| writer.write(entry));
                        }
                    }
                    match entry {
                        Entry::Record(_) | Entry::Dropped(_)
                            if self.preamble.len() > EARLY_LIMIT =>
                        {
                            kiln_record::recording::count_dropped(
                                matches!(entry, Entry::Record(_)).into(),
                            );
                        }
                        _ => self.preamble.push(entry.clone()),
                    }
                }
            }
        }
        for index in 0..self.files.len() {
            self.on_file(index, LogWriter::flush);
        }
    }

    fn file_for(&mut self, record: &Record) -> usize {
        let context = record
            .backend
            .map(|backend| (backend, record.device, record.context));
        let mut files = self.files.iter();
        let known = files.position(|file| file.context.is_none() || file.context == context);
        known.unwrap_or_else(|| self.open(context))
    }

    fn open(&mut self, context: Option<(Backend, u32, u32)>) -> usize {
        let index = self.files.len();
        let backend = |context: Option<(Backend, u32, u32)>| context.map(|(backend, ..)| backend);
        let mut path = match &self.pattern {
            Pattern::Given(path) => path.to_str().map_or(path.clone(), |text| {
                let text = text.replace("%p", &std::process::id().to_string());
                text.replace("%d", &index.to_string()).into()
            }),
            Pattern::Default => {
                let siblings = self
                    .files
                    .iter()
                    .filter(|file| backend(file.context) == backend(context));
                let api = super::log::prefix(backend(context)).to_lowercase();
                format!("{api}_profile_{}.log", siblings.count()).into()
            }
        };
        let mut created = create(&path);
        if created
            .as_ref()
            .is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock)
        {
            let taken = path.display().to_string();
            (path.as_mut_os_string()).push(format!(".{}", std::process::id()));
            let message = format!("another process is writing {taken}, so this one writes");
            super::environment::warn(format_args!("{message} {}", path.display()));
            created = create(&path);
        }
        self.files.push(LogFile {
            context,
            path,
            writer: None,
        });
        match created {
            Ok(file) => {
                let buffered = BufWriter::with_capacity(1 << 18, file);
                self.files[index].writer = Some(LogWriter::new(buffered, self.config.clone()));
            }
            Err(error) => self.fail(index, &error),
        }
        for entry in std::mem::take(&mut self.preamble) {
            if self.files[index].wants(&entry) {
                self.on_file(index, |writer| writer.write(&entry));
            }
            if !matches!(entry, Entry::Record(_)) {
                self.preamble.push(entry);
            }
        }
        index
    }

    fn on_file(
        &mut self,
        index: usize,
        action: impl FnOnce(&mut LogWriter<BufWriter<File>>) -> io::Result<()>,
    ) {
        if let Some(Err(error)) = self.files[index].writer.as_mut().map(action) {
            self.fail(index, &error);
        }
    }

    fn fail(&mut self, index: usize, error: &io::Error) {
        let file = &mut self.files[index];
        file.writer = None;
        let message = format!("cannot write the log {}: {error}", file.path.display());
        if self.warns {
            super::environment::warn(&message);
        }
        self.error.get_or_insert(Error::new(ErrorKind::Io, message));
    }
}

/// Empties a file and locks it, or fails with `WouldBlock`. A pipe, a device, or a descriptor such
/// as a redirected `/dev/stdout` is appended to.
fn create(path: &Path) -> io::Result<File> {
    let file = File::options().append(true).create(true).open(path)?;
    let descriptors = ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"];
    if file.metadata()?.is_file() && !descriptors.iter().any(|start| path.starts_with(start)) {
        // Windows cannot empty a file through a handle that appends.
        let file = File::options().write(true).open(path)?;
        // Some cluster file systems have no locks, which is no reason to stop.
        if let Err(busy @ TryLockError::WouldBlock) = file.try_lock() {
            return Err(busy.into());
        }
        return file.set_len(0).map(|()| file);
    }
    Ok(file)
}

impl LogFile {
    fn wants(&self, entry: &Entry) -> bool {
        match (entry, self.context) {
            (Entry::Device(backend, index, _), Some(own)) => (*backend, *index) == (own.0, own.1),
            _ => true,
        }
    }
}
