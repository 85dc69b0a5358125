//! The CSV of `nsys stats --report cuda_gpu_trace`, which older releases call `gputrace`.

use std::collections::HashSet;

use kiln::Backend;
use kiln::profile::{Entry, Kind, Record};

use super::{decimal, whole};

/// What each column holds, and what its rows have said so far.
pub struct Table {
    /// Each column's name and unit, in lower case.
    columns: Vec<(String, String)>,
    devices: HashSet<u32>,
    has_rounded_sizes: bool,
    /// Entries that the last row gave besides its record, for the caller to take.
    pub remarks: Vec<Entry>,
}

impl Table {
    /// `None` unless the lower-case `header` is that of a GPU trace.
    pub fn new(header: &[String]) -> Option<Self> {
        // A title is like `Start (ns)`, or like `Start:ts_ns` from the report's own script.
        let split = |title: &String| {
            let (name, unit) = title.split_once(['(', ':']).unwrap_or((title, ""));
            let unit = unit.trim_end_matches(')').rsplit('_').next().unwrap_or("");
            (name.trim().to_owned(), unit.trim().to_owned())
        };
        let columns: Vec<_> = header.iter().map(split).collect();
        let has = |needed| columns.iter().any(|(name, _)| name == needed);
        // The trace of the host's calls has the first three too.
        let needed = ["start", "duration", "name", "strm"];
        needed.into_iter().all(has).then(|| Self {
            columns,
            devices: HashSet::new(),
            has_rounded_sizes: false,
            remarks: Vec::new(),
        })
    }

    pub fn row(&mut self, cells: Vec<&str>) -> Result<Option<Entry>, String> {
        if cells.iter().filter(|cell| !cell.is_empty()).count() == 1
            && ["** ", "Processing "]
                .iter()
                .any(|start| cells[0].starts_with(start))
        {
            return Err("another report starts here; save cuda_gpu_trace by itself".into());
        }
        let (mut record, mut duration, mut size_unit) = (Record::default(), None, 1.0);
        record.backend = Some(Backend::Cuda);
        for ((column, unit), value) in self.columns.iter().zip(cells) {
            if value.is_empty() || (value == "None" && column != "name") {
                continue;
            }
            let invalid = || format!("`{value}` is not a valid {column}");
            let count = || whole::<u32>(value).ok_or_else(invalid);
            let factor = |of: fn(&str) -> Option<f64>| {
                of(unit).ok_or_else(|| format!("`{unit}` is no unit that {column} can have"))
            };
            let scaled = |factor| scale(value, factor).ok_or_else(invalid);
            match column.as_str() {
                "name" => record.name = value.into(),
                "start" => record.start = Some(scaled(factor(nanoseconds_in)?)?),
                "duration" => duration = Some(scaled(factor(nanoseconds_in)?)?),
                "bytes" => {
                    size_unit = factor(bytes_in)?;
                    record.bytes = Some(scaled(size_unit)?);
                }
                "grdx" | "grdy" | "grdz" => {
                    record.grid.get_or_insert([1; 3])[axis(column)] = count()?
                }
                "blkx" | "blky" | "blkz" => {
                    record.block.get_or_insert([1; 3])[axis(column)] = count()?
                }
                "reg/trd" => record.registers = whole(value),
                "srcmemkd" | "dstmemkd" if ["Pinned", "Pageable"].contains(&value) => {
                    record.pinned = Some(value == "Pinned")
                }
                "ctx" => record.context = whole(value).unwrap_or(0),
                "strm" => record.stream = count()?,
                "device" => {
                    // Such as `NVIDIA H100 (0)`.
                    let numbered = value.strip_suffix(')').and_then(|v| v.rsplit_once('('));
                    let (name, index) = numbered.unwrap_or(("", value));
                    record.device = whole(index).unwrap_or(0);
                    if self.devices.insert(record.device) {
                        let named = Entry::Device(Backend::Cuda, record.device, name.trim().into());
                        self.remarks.push(named);
                    }
                }
                _ => {}
            }
        }
        record.duration = duration.ok_or("the row has no duration")?;
        if record.name.is_empty() {
            return Err("the row has no name".into());
        }
        // A transfer's name is like `[CUDA memcpy Host-to-Device]`.
        record.kind = match record.name.starts_with("[CUDA ") {
            true if record.name.contains("memset") => Kind::Fill,
            true => Kind::Copy,
            false => Kind::Kernel,
        };
        if size_unit > 1024.0 && !std::mem::replace(&mut self.has_rounded_sizes, true) {
            let note = "Nsight Systems rounded the sizes, so the rates of small copies are rough";
            self.remarks.push(Entry::Note(note.into()));
        }
        Ok(Some(Entry::Record(record)))
    }
}

fn axis(column: &str) -> usize {
    usize::from(column.as_bytes()[3] - b'x')
}

/// With a factor of 1 the number has to be whole, since `10,000` is ten thousand there.
fn scale(value: &str, factor: f64) -> Option<u64> {
    if factor == 1.0 {
        return whole(value);
    }
    let scaled = decimal(value)? * factor;
    (0.0..1e19).contains(&scaled).then(|| scaled.round() as u64)
}

fn nanoseconds_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "ns" | "nsec" => 1.0,
        "us" | "µs" | "μs" | "usec" => 1e3,
        "ms" | "msec" => 1e6,
        "s" | "sec" => 1e9,
        _ => return None,
    })
}

fn bytes_in(unit: &str) -> Option<f64> {
    Some(match unit {
        "" | "b" | "byte" | "bytes" => 1.0,
        "kb" => 1e3,
        "mb" => 1e6,
        "gb" => 1e9,
        "kib" => 1024.0,
        "mib" => 1024f64.powi(2),
        "gib" => 1024f64.powi(3),
        _ => return None,
    })
}
