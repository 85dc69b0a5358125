//! Key-value and CSV logs.

use std::borrow::Cow;
use std::io::{self, BufRead};

use kiln::Backend;
use kiln::profile::{Entry, Kind, Record};

use super::{
    CUT_OFF, TEXT_LIMIT, backend, check_version, decimal, device, invalid, nanoseconds, nsight,
    whole,
};

/// The longest line of a file that has not yet shown itself to be a log.
const FIRST_LINES_LIMIT: usize = 1 << 20;

/// What the lines so far have said.
#[derive(Default)]
struct Log {
    /// The backend, device and context of rows that do not give their own.
    defaults: Record,
    origin: u64,
    /// Lower-case, once the row of names has been seen.
    columns: Vec<String>,
    cells: Cells,
    /// Set if the columns are those of Nsight Systems.
    nsight: Option<nsight::Table>,
    is_log: bool,
    /// kiln marks the end of its logs. The former profiler did not.
    awaits_end: bool,
}

pub fn read(text: &mut dyn BufRead, visit: &mut dyn FnMut(Entry)) -> io::Result<()> {
    let (mut log, mut bytes, mut number) = (Log::default(), Vec::new(), 0);
    let mut ended = true;
    while ended {
        number += 1;
        let limit = if log.is_log {
            TEXT_LIMIT
        } else {
            FIRST_LINES_LIMIT
        };
        ended = read_line(text, &mut bytes, limit)?;
        if bytes.len() > limit {
            return Err(invalid(format!(
                "line {number} is over {} MiB long, so this is no profiler log",
                limit >> 20
            )));
        }
        let mut line = String::from_utf8_lossy(&bytes);
        // As in a log that was copied from a web page.
        if !line.is_ascii() && (line.starts_with("#\u{a0}") || line.contains("=[\u{a0}")) {
            line = line.replace("\u{a0} ", " ").replace('\u{a0}', " ").into();
        }
        let awaited_end = log.awaits_end;
        let outcome = log.line(line.trim_matches(' '));
        if let Some(table) = &mut log.nsight {
            table.remarks.drain(..).for_each(&mut *visit);
        }
        match outcome {
            Ok(Some(Entry::End)) => visit(Entry::End),
            // Half a row may still parse, with half a number.
            _ if !ended && awaited_end => log.awaits_end = true,
            Ok(entry) => entry.into_iter().for_each(&mut *visit),
            Err(_) if !ended => log.awaits_end = true,
            Err(cause) => return Err(invalid(format!("line {number}: {cause}"))),
        }
    }
    if !log.is_log {
        return Err(invalid(match (number, bytes.len()) {
            (1, 0) => "the log is empty: its program ended before anything was recorded",
            _ => {
                "this is no profiler log: it has no `method` and `gputime` columns, nor those of \
                  `nsys stats --report cuda_gpu_trace --format csv`"
            }
        }));
    }
    if log.awaits_end {
        visit(Entry::Incomplete(CUT_OFF.into()));
    }
    Ok(())
}

/// Returns whether the line had its end, which may be LF, CRLF or CR.
fn read_line(text: &mut dyn BufRead, line: &mut Vec<u8>, limit: usize) -> io::Result<bool> {
    line.clear();
    while line.len() <= limit {
        let buffer = text.fill_buf()?;
        let end = buffer.iter().position(|byte| matches!(byte, b'\n' | b'\r'));
        let (length, is_cr) = (
            end.unwrap_or(buffer.len()),
            end.is_some_and(|end| buffer[end] == b'\r'),
        );
        line.extend_from_slice(&buffer[..length]);
        text.consume(length + usize::from(end.is_some()));
        if is_cr && text.fill_buf()?.first() == Some(&b'\n') {
            text.consume(1);
        }
        if end.is_some() || length == 0 {
            return Ok(end.is_some());
        }
    }
    Ok(false)
}

impl Log {
    fn line(&mut self, line: &str) -> Result<Option<Entry>, String> {
        // A spreadsheet pads short rows with empty cells, and may quote them.
        let bare = line.trim_matches([',', ';', '\t', '"', ' ']);
        if bare.is_empty() {
            return Ok(None);
        }
        if let Some(comment) = line.trim_start_matches(['"', '\t']).strip_prefix('#') {
            let comment = comment.trim_end_matches([',', ';', '\t', '"']).trim();
            return self
                .comment(comment)
                .ok_or_else(|| format!("`{line}` is damaged"))?;
        }
        let first_word = bare
            .split(|c: char| !c.is_ascii_alphanumeric())
            .next()
            .unwrap_or_default();
        let mut row = Row::new(self);
        if bare[first_word.len()..].starts_with("=[")
            && !first_word.is_empty()
            && self.is_pairs(bare)
        {
            self.is_log = true;
            let mut rest = bare;
            while !rest.is_empty() {
                let (key, tail) = rest
                    .split_once("=[")
                    .ok_or_else(|| format!("`{rest}` is not `key=[ value ]`"))?;
                let (value, tail) = tail.split_once(']').ok_or("a `]` is missing")?;
                row.set(&key.trim().to_ascii_lowercase(), value.trim())?;
                rest = tail;
            }
        } else if self.read_header(line)
            || self.columns.is_empty()
            || line.starts_with("NV_Warning")
        {
            return Ok(None);
        } else {
            self.cells.split(line);
            if self
                .cells
                .iter()
                .skip(self.columns.len())
                .any(|cell| !cell.is_empty())
            {
                return Err(format!(
                    "the row has more cells than the {} columns",
                    self.columns.len()
                ));
            }
            if let Some(table) = &mut self.nsight {
                return table.row(self.cells.iter().collect());
            }
            for (column, value) in self.columns.iter().zip(self.cells.iter()) {
                row.set(column, value)?;
            }
        }
        row.finish().map(|record| Some(Entry::Record(record)))
    }

    /// A CSV row may start with a name that looks like a pair.
    fn is_pairs(&self, line: &str) -> bool {
        line.ends_with(']') || self.columns.is_empty() || !line.contains([',', ';', '\t'])
    }

    fn read_header(&mut self, line: &str) -> bool {
        // A row of figures has a digit, and no column that matters does, so most rows stop here.
        let may_be = self.columns.is_empty() || !line.contains(|c: char| c.is_ascii_digit());
        for delimiter in [b',', b';', b'\t'].into_iter().filter(|_| may_be) {
            let mut cells = Cells::new(delimiter);
            cells.split(line);
            // A title may have been retyped, as `Gridsize X`.
            let title = |cell: &str| cell.to_ascii_lowercase().replace(' ', "");
            let columns: Vec<_> = cells.iter().map(title).collect();
            let has = |needed| columns.iter().any(|name| name == needed);
            let nsight = nsight::Table::new(&columns);
            if nsight.is_some() || (has("method") && has("gputime")) {
                self.nsight = nsight;
                (self.columns, self.cells, self.is_log) = (columns, cells, true);
                return true;
            }
        }
        false
    }

    /// `None` if a comment of kiln's is damaged.
    fn comment(&mut self, comment: &str) -> Option<Result<Option<Entry>, String>> {
        let (key, rest) = comment.split_once(' ').unwrap_or((comment, ""));
        let key = key.to_ascii_uppercase();
        let (prefix, topic) = key.split_once('_').unwrap_or((&key, ""));
        let entry = match (prefix, topic, backend(prefix)) {
            ("KILN", "LOG_VERSION", _) => {
                (self.is_log, self.awaits_end) = (true, true);
                return Some(check_version(rest.parse().ok()?).map(|()| None));
            }
            ("KILN", "END", _) => {
                self.awaits_end = false;
                Some(Entry::End)
            }
            ("KILN", "NOTE", _) => Some(Entry::Note(unescape(rest).into())),
            ("KILN", "INCOMPLETE", _) => Some(Entry::Incomplete(unescape(rest).into())),
            ("KILN", "DROPPED", _) => Some(Entry::Dropped(rest.parse().ok()?)),
            ("KILN", "RANGE", _) => {
                let (mut words, mut range) = (rest.splitn(5, ' '), Record::default());
                range.kind = Kind::Range;
                range.start = Some(u64::from_str_radix(words.next()?, 16).ok()?);
                range.duration = words.next()?.parse().ok()?;
                range.process = words.next()?.parse().ok()?;
                range.stream = words.next()?.parse().ok()?;
                range.name = unescape(words.next().unwrap_or_default()).into();
                Some(Entry::Record(range))
            }
            ("TIMESTAMPFACTOR", ..) => {
                self.origin = u64::from_str_radix(rest, 16).unwrap_or(0);
                None
            }
            (_, "PROFILE_LOG_VERSION", Some(backend)) => {
                (self.is_log, self.defaults.backend) = (true, Some(backend));
                None
            }
            (_, "CONTEXT", Some(_)) => {
                self.defaults.context = rest.parse().unwrap_or(0);
                None
            }
            (_, "DEVICE", Some(backend)) => {
                let (index, name) = rest.split_once(' ').unwrap_or((rest, ""));
                self.defaults.device = index.parse().ok()?;
                Some(Entry::Device(
                    backend,
                    self.defaults.device,
                    unescape(name).into(),
                ))
            }
            _ => None,
        };
        Some(Ok(entry))
    }
}

/// The cells of one CSV line.
#[derive(Default)]
struct Cells {
    parser: csv_core::Reader,
    bytes: Vec<u8>,
    ends: Vec<usize>,
}

impl Cells {
    fn new(delimiter: u8) -> Self {
        Self {
            parser: csv_core::ReaderBuilder::new().delimiter(delimiter).build(),
            ..Self::default()
        }
    }

    fn split(&mut self, line: &str) {
        self.parser.reset();
        self.bytes.resize(line.len() + 1, 0);
        self.ends.resize(line.len() + 2, 0);
        let (_, _, written, ended) =
            self.parser
                .read_record(line.as_bytes(), &mut self.bytes, &mut self.ends);
        let (.., last) =
            self.parser
                .read_record(&[], &mut self.bytes[written..], &mut self.ends[ended..]);
        self.ends.truncate(ended + last);
    }

    fn iter(&self) -> impl Iterator<Item = &str> {
        let starts = [0].into_iter().chain(self.ends.iter().copied());
        let cells = starts
            .zip(&self.ends)
            .map(|(start, &end)| &self.bytes[start..end]);
        cells.map(|cell| str::from_utf8(cell.trim_ascii()).unwrap_or_default())
    }
}

struct Row {
    record: Record,
    origin: u64,
    has_time: bool,
}

impl Row {
    fn new(log: &Log) -> Self {
        let mut record = log.defaults.clone();
        record.backend.get_or_insert(Backend::Cuda);
        Self {
            record,
            origin: log.origin,
            has_time: false,
        }
    }

    fn set(&mut self, column: &str, value: &str) -> Result<(), String> {
        if value.is_empty() {
            return Ok(());
        }
        self.try_set(column, value)
            .ok_or_else(|| format!("`{value}` is not a valid {column}"))
    }

    /// Columns that are not known, such as hardware counters, are skipped.
    fn try_set(&mut self, column: &str, value: &str) -> Option<()> {
        let record = &mut self.record;
        let count = || Some(Some(whole(value)?));
        let time = || nanoseconds(decimal(value)?);
        match column {
            "method" => record.name = unescape(value).into(),
            "gputime" => (record.duration, self.has_time) = (time()?, true),
            "cputime" => record.host_duration = Some(time()?),
            "timestamp" => record.host_start = Some(time()?.wrapping_add(self.origin)),
            "gpustarttimestamp" => record.start = Some(u64::from_str_radix(value, 16).ok()?),
            "dynsmemperblock" => record.dynamic_shared = count()?,
            "stasmemperblock" | "stapmemperworkgroup" => record.static_shared = count()?,
            "regperthread" | "regperworkitem" => record.registers = count()?,
            "occupancy" => record.occupancy = Some(decimal(value)? as f32),
            "streamid" => record.stream = whole(value)?,
            "cacheconfigexecuted" => record.cache_executed = count()?,
            "cacheconfigrequested" => record.cache_requested = count()?,
            "memtransfersize" => record.bytes = Some(whole(value)?),
            "memtransferhostmemtype" => record.pinned = count()?.map(|kind| kind == 1),
            "processid" => record.process = whole(value)?,
            "threadid" => record.host_thread = count()?,
            "device" => {
                (record.backend, record.device) =
                    device(value).map(|(backend, index)| (Some(backend), index))?
            }
            _ => {
                let (sizes, first) = match column.split_once("size") {
                    Some(("grid" | "ndrange", axis)) => (&mut record.grid, axis),
                    Some(("threadblock" | "workgroup", axis)) => (&mut record.block, axis),
                    _ => return Some(()),
                };
                // One column for each axis, or all axes in one, as in `gridsize=[ 64, 1 ]`.
                let first = match first.trim_start_matches(['_', '-', '.']) {
                    "" | "x" | "3d" => 0,
                    "y" => 1,
                    "z" => 2,
                    _ => return Some(()),
                };
                for (size, text) in sizes.get_or_insert([1; 3])[first..]
                    .iter_mut()
                    .zip(value.split(','))
                {
                    *size = whole(text.trim())?;
                }
            }
        }
        Some(())
    }

    fn finish(self) -> Result<Record, String> {
        let mut record = self.record;
        if !self.has_time {
            return Err("the row has no gputime".into());
        }
        // The format has no column for the kind, so a row that shows no launch goes by its name.
        if record.grid.is_none() && record.occupancy.is_none() {
            record.kind = match record.name.trim_end_matches("async").as_bytes() {
                b"memset" => Kind::Fill,
                b"memcpy" | b"memcopy" | b"memmap" | b"memunmap" => Kind::Copy,
                [b'm', b'e', b'm', b'c', b'p', b'y', _, b't', b'o', _] => Kind::Copy,
                _ if record.bytes.is_some() => Kind::Copy,
                _ => Kind::Kernel,
            };
        }
        Ok(record)
    }
}

/// Undoes the `\xNN` with which kiln writes users' text.
fn unescape(text: &str) -> Cow<'_, str> {
    let Some((plain, escapes)) = text.split_once("\\x") else {
        return text.into();
    };
    let mut result = plain.to_owned();
    for part in escapes.split("\\x") {
        match part
            .get(..2)
            .and_then(|digits| u8::from_str_radix(digits, 16).ok())
        {
            Some(code) => result.extend([char::from(code).encode_utf8(&mut [0; 2]), &part[2..]]),
            None => result.extend(["\\x", part]),
        }
    }
    result.into()
}
