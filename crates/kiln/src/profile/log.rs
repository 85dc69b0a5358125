//! The key-value and CSV logs of CUDA's former command-line profiler.
//!
//! What that format has no place for is in comments that start with `# KILN_`, which its readers
//! skip. Users' text is written with `\xNN` for each character that could end its field or line.

use std::fmt::{self, Write as _};
use std::io::{self, Write};

use kiln_record::recording;

use super::config::COLUMNS;
use super::{Config, Entry, Kind, Record, cudaOutputMode};
use crate::Backend;

/// The header names a backend and a context, so it waits for the first record. It is written anyway
/// once this many bytes of comments are waiting.
const EARLY_COMMENT_LIMIT: usize = 1 << 16;

/// Longer text is cut, so that even when all of it is escaped, its line is one that readers take.
const TEXT_LIMIT: usize = 4_000_000;

/// Writes [`Entry`]s as a key-value or CSV log. Host calls appear only as `cputime`.
#[derive(Debug)]
pub struct LogWriter<W> {
    out: W,
    config: Config,
    origin: u64,
    /// Comments about devices, and others, while the header is still to be written.
    early: Option<[String; 2]>,
    line: String,
}

enum Value<'a> {
    Count(u64),
    Hex(u64),
    /// Written with three decimals, so nanoseconds come out as microseconds.
    Thousandths(u64),
    Name(&'a str),
    Device(Backend, u32),
}

impl<W: Write> LogWriter<W> {
    /// Starts a log. Each entry is one `write_all`, so `out` should be buffered.
    pub fn new(out: W, config: Config) -> Self {
        Self {
            out,
            config,
            origin: recording::now(),
            early: Some(Default::default()),
            line: String::new(),
        }
    }

    /// Adds an entry. The log counts as complete once [`Entry::End`] is written.
    pub fn write(&mut self, entry: &Entry) -> io::Result<()> {
        self.line.clear();
        let row = match entry {
            Entry::Record(record) if record.kind == Kind::Call => return Ok(()),
            Entry::Record(record) if record.kind.is_on_device() => Some(record),
            _ => None,
        };
        let formatted = match row {
            Some(record) => self.row(record),
            None => comment(&mut self.line, entry),
        };
        formatted.map_err(io::Error::other)?;

        if let Some(early) = &mut self.early {
            let held = &mut early[usize::from(!matches!(entry, Entry::Device(..)))];
            if row.is_none() && *entry != Entry::End && held.len() < EARLY_COMMENT_LIMIT {
                held.push_str(&self.line);
                return Ok(());
            }
            let header = self.header(row);
            self.out.write_all(header.as_bytes())?;
        }
        self.out.write_all(self.line.as_bytes())
    }

    /// Flushes the underlying writer.
    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn is_csv(&self) -> bool {
        self.config.output_mode() == cudaOutputMode::cudaCSV
    }

    fn header(&mut self, first: Option<&Record>) -> String {
        let [devices, comments] = self.early.take().unwrap_or_default();
        let api = prefix(first.and_then(|record| record.backend));
        let context = first.map_or(1, |record| record.context);
        let csv = if self.is_csv() {
            format!("# {api}_PROFILE_CSV 1\n")
        } else {
            String::new()
        };
        let shown = COLUMNS
            .iter()
            .zip(self.config.shown())
            .filter(|(_, shown)| **shown);
        let columns = shown.map(|(name, _)| *name).collect::<Vec<_>>().join(",");
        format!(
            "# {api}_PROFILE_LOG_VERSION 2.0\n{devices}# {api}_CONTEXT {context}\n{csv}\
             # TIMESTAMPFACTOR {:x}\n# KILN_LOG_VERSION 1\n{comments}{columns}\n",
            self.origin
        )
    }

    fn row(&mut self, record: &Record) -> fmt::Result {
        let (csv, line) = (self.is_csv(), &mut self.line);
        let cells = COLUMNS
            .iter()
            .zip(values(record, self.origin))
            .zip(self.config.shown());
        let mut filled_to = 0;
        for ((column, value), _) in cells.filter(|(_, shown)| **shown) {
            match value {
                Some(value) if csv => {
                    write_value(line, value, true)?;
                    filled_to = line.len();
                }
                Some(value) => {
                    line.extend([*column, "=[ "]);
                    write_value(line, value, false)?;
                    line.push_str(" ] ");
                    filled_to = line.len();
                }
                None => {}
            }
            line.extend(csv.then_some(','));
        }
        line.truncate(filled_to);
        line.write_char('\n')
    }
}

/// In the order of [`COLUMNS`].
fn values(record: &Record, origin: u64) -> [Option<Value<'_>>; COLUMNS.len()] {
    let count = |value: Option<u32>| value.map(|value| Value::Count(value.into()));
    let axis = |sizes: Option<[u32; 3]>, axis: usize| count(sizes.map(|sizes| sizes[axis]));
    let direction = match record.name.strip_prefix("memcpy").map(str::as_bytes) {
        _ if record.kind != Kind::Copy => None,
        Some([b'H', b't', b'o', b'H']) => Some(3),
        Some([b'H', b't', b'o', _]) => Some(0),
        Some([_, b't', b'o', b'H']) => Some(1),
        Some([_, b't', b'o', _]) => Some(2),
        _ => None,
    };
    [
        record
            .host_start
            .map(|time| Value::Thousandths(time.saturating_sub(origin))),
        record.start.map(Value::Hex),
        record
            .start
            .map(|start| Value::Hex(start.saturating_add(record.duration))),
        Some(Value::Name(&record.name)),
        Some(Value::Thousandths(record.duration)),
        record.host_duration.map(Value::Thousandths),
        axis(record.grid, 0),
        axis(record.grid, 1),
        axis(record.grid, 2),
        axis(record.block, 0),
        axis(record.block, 1),
        axis(record.block, 2),
        count(record.dynamic_shared),
        count(record.static_shared),
        count(record.registers),
        record
            .occupancy
            .map(|share| Value::Thousandths((share * 1000.0).round() as u64)),
        count(Some(record.stream)),
        count(record.cache_executed),
        count(record.cache_requested),
        record.bytes.map(Value::Count),
        count(direction),
        count(record.pinned.map(u32::from)),
        record
            .backend
            .map(|backend| Value::Device(backend, record.device)),
        count(Some(record.process)),
        count(record.host_thread),
    ]
}

fn write_value(line: &mut String, value: Value, csv: bool) -> fmt::Result {
    match value {
        Value::Count(count) => write!(line, "{count}"),
        Value::Hex(time) => write!(line, "{time:x}"),
        Value::Thousandths(value) => write!(line, "{}.{:03}", value / 1000, value % 1000),
        Value::Device(backend, index) => {
            line.extend(
                prefix(Some(backend))
                    .chars()
                    .map(|c| c.to_ascii_lowercase()),
            );
            write!(line, ":{index}")
        }
        Value::Name(name) if !csv => escape(line, name, "]"),
        Value::Name(name) => {
            let quote = if name.contains(',') { "\"" } else { "" };
            line.push_str(quote);
            escape(line, name, "\";")?;
            line.write_str(quote)
        }
    }
}

fn comment(line: &mut String, entry: &Entry) -> fmt::Result {
    let text = match entry {
        Entry::Record(range) => {
            let Record {
                process,
                stream,
                duration,
                ..
            } = range;
            let start = range.start.unwrap_or(0);
            write!(
                line,
                "# KILN_RANGE {start:x} {duration} {process} {stream} "
            )?;
            &*range.name
        }
        Entry::Device(backend, index, name) => {
            write!(line, "# {}_DEVICE {index} ", prefix(Some(*backend)))?;
            name
        }
        Entry::Note(note) => {
            line.push_str("# KILN_NOTE ");
            note
        }
        Entry::Incomplete(reason) => {
            line.push_str("# KILN_INCOMPLETE ");
            reason
        }
        Entry::Dropped(count) => return writeln!(line, "# KILN_DROPPED {count}"),
        Entry::End => return writeln!(line, "# KILN_END"),
    };
    escape(line, text, "\"")?;
    line.write_char('\n')
}

/// The word that starts a log's header lines. A log with no device work has CUDA's.
pub(super) fn prefix(backend: Option<Backend>) -> &'static str {
    match backend {
        Some(Backend::Cuda) | None => "CUDA",
        Some(Backend::OpenCl) => "OPENCL",
    }
}

/// Writes `text` with control characters and those of `special` escaped. Where a cell might start,
/// it also escapes what a spreadsheet would take for a formula, or a log reader for a comment.
fn escape(line: &mut String, text: &str, special: &str) -> fmt::Result {
    if text.len() > TEXT_LIMIT {
        let end = (0..=TEXT_LIMIT).rfind(|&end| text.is_char_boundary(end));
        escape(line, &text[..end.unwrap_or(0)], special)?;
        return line.write_char('…');
    }
    if text
        .bytes()
        .all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
    {
        return line.write_str(text);
    }
    let mut starts_cell = true;
    for (index, c) in text.char_indices() {
        let at_edge = index == 0 || index + 1 == text.len();
        let escaped = c.is_ascii_control()
            || c == '\\'
            || special.contains(c)
            || (c == ' ' && at_edge)
            || (starts_cell && "=+-@#".contains(c));
        if escaped {
            write!(line, "\\x{:02x}", c as u32)?;
        } else {
            line.push(c);
        }
        starts_cell = c == ',' || c == ';' || (starts_cell && c == ' ');
    }
    Ok(())
}
