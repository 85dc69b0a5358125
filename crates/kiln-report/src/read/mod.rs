//! Reads a log of any format.

mod json;
mod launches;
mod mend;
mod nsight;
mod rows;
mod trace;

use std::io::{self, BufRead, BufReader, Read};

use flate2::read::MultiGzDecoder;
use kiln::Backend;
use kiln::profile::Entry;

/// The version of kiln's additions to both formats.
const VERSION: u64 = 1;
const GZIP_MAGIC: [u8; 2] = [0x1f, 0x8b];
/// The longest line of a log, and the longest string of a trace.
const TEXT_LIMIT: usize = 16 << 20;
const CUT_OFF: &str = "the log was cut off, as when its program crashes or the disk is full";

/// Calls `visit` with each entry of a key-value, CSV or trace log, which is told by its content.
///
/// Logs of CUDA's former command-line profiler, traces of PyTorch's profiler and the GPU trace CSV
/// of Nsight Systems are read too, and any of them may be gzipped. An [`Entry::Note`] counts the
/// events that were skipped.
///
/// A log that was cut off ends with an [`Entry::Incomplete`]. One that is damaged is an error of the
/// kind [`InvalidData`](io::ErrorKind::InvalidData) that names the line.
pub fn read(mut log: impl Read, mut visit: impl FnMut(Entry)) -> io::Result<()> {
    let start = first_bytes(&mut log, 2)?;
    let mut log = start.as_slice().chain(log);
    if start != GZIP_MAGIC {
        return read_text(&mut log, &mut visit);
    }
    let mut log = Unzipped {
        decoder: MultiGzDecoder::new(log),
        is_cut_off: false,
    };
    match read_text(&mut log, &mut visit) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
            visit(Entry::Incomplete(CUT_OFF.into()));
            Ok(())
        }
        outcome => outcome,
    }
}

/// A gzip file's content. If that is cut off, every further read says so, and not only the first.
struct Unzipped<R> {
    decoder: MultiGzDecoder<R>,
    is_cut_off: bool,
}

impl<R: Read> Read for Unzipped<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if self.is_cut_off {
            return Err(io::ErrorKind::UnexpectedEof.into());
        }
        self.decoder.read(buffer).map_err(|error| {
            self.is_cut_off = error.kind() == io::ErrorKind::UnexpectedEof;
            match error.kind() {
                io::ErrorKind::InvalidInput => {
                    invalid(format!("the gzip file is damaged: {error}"))
                }
                _ => error,
            }
        })
    }
}

fn read_text(log: &mut dyn Read, visit: &mut dyn FnMut(Entry)) -> io::Result<()> {
    let text = encoding_rs_io::DecodeReaderBytesBuilder::new()
        .encoding(Some(encoding_rs::UTF_8))
        .bom_override(true)
        .build(log);
    let mut text = BufReader::with_capacity(1 << 16, text);
    let start = first_bytes(&mut text, 4096)?;
    let is_json = match start.trim_ascii_start() {
        // Nsight Systems' remarks start like `[1/1] Executing`.
        [b'[', rest @ ..] => !rest.first().is_some_and(u8::is_ascii_digit),
        start => start.starts_with(b"{"),
    };
    let text: &mut dyn BufRead = &mut start.as_slice().chain(text);
    if is_json {
        trace::read(text, visit)
    } else {
        rows::read(text, visit)
    }
}

/// A gzip file that was cut off gives what it has, and fails again at the next read.
fn first_bytes(input: impl Read, count: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    match input.take(count).read_to_end(&mut bytes) {
        Err(error) if error.kind() != io::ErrorKind::UnexpectedEof => Err(error),
        _ => Ok(bytes),
    }
}

fn invalid(message: impl Into<String>) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, message.into())
}

fn check_version(version: u64) -> Result<(), String> {
    if version > VERSION {
        return Err(format!(
            "the log has version {version}; update kiln to read it"
        ));
    }
    Ok(())
}

fn backend(name: &str) -> Option<Backend> {
    let known = [("cuda", Backend::Cuda), ("opencl", Backend::OpenCl)];
    known
        .into_iter()
        .find(|(word, _)| word.eq_ignore_ascii_case(name))
        .map(|(_, backend)| backend)
}

/// Reads `cuda:0`.
fn device(id: &str) -> Option<(Backend, u32)> {
    let (name, index) = id.split_once(':')?;
    Some((backend(name)?, index.parse().ok()?))
}

fn nanoseconds(microseconds: f64) -> Option<u64> {
    // A time from 1970 fits a float in microseconds, but not in nanoseconds.
    (0.0..1e16)
        .contains(&microseconds)
        .then(|| microseconds as u64 * 1000 + (microseconds.fract() * 1000.0).round() as u64)
}

/// pandas saves a column that has gaps as floats. `4.000` may be four thousand, so it is refused.
fn whole<T: std::str::FromStr>(text: &str) -> Option<T> {
    text.strip_suffix(".0").unwrap_or(text).parse().ok()
}

/// A spreadsheet in some languages saves a decimal comma.
fn decimal(text: &str) -> Option<f64> {
    text.parse()
        .or_else(|_| text.replacen(',', ".", 1).parse())
        .ok()
}
