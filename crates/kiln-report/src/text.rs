//! Names and figures as people read them.

use std::fmt;

use kiln::Backend;
use kiln::profile::{Kind, Record};

/// How much of a name a table shows.
const NAME_WIDTH: usize = 100;

pub fn demangle(name: &str) -> String {
    kiln_source::demangle(name).unwrap_or_else(|| name.to_owned())
}

/// Text that cannot move a terminal's cursor.
pub fn printable(text: &str) -> String {
    text.replace(char::is_control, "\u{fffd}")
}

/// A name without its result type, cut in the middle to fit a table.
pub fn short_name(name: &str) -> String {
    cut_name(name, NAME_WIDTH)
}

pub fn cut_name(name: &str, width: usize) -> String {
    let name: Vec<char> = printable(name.strip_prefix("void ").unwrap_or(name))
        .chars()
        .collect();
    if name.len() <= width {
        return name.into_iter().collect();
    }
    let (head, tail) = (width - width / 5 - 1, width / 5);
    let (head, tail) = (&name[..head], &name[name.len() - tail..]);
    head.iter().chain(&['…']).chain(tail).collect()
}

pub fn time(nanoseconds: u64) -> String {
    scaled(nanoseconds as f64, ["ns", "µs", "ms", "s"])
}

pub fn bytes(count: f64) -> String {
    scaled(count, ["B", "kB", "MB", "GB"])
}

fn scaled(value: f64, units: [&str; 4]) -> String {
    let unit = [999.5, 999.5e3, 999.5e6]
        .iter()
        .filter(|&&step| value >= step)
        .count();
    let value = value / 1000f64.powi(unit as i32);
    let decimals = [9.995, 99.95]
        .iter()
        .filter(|&&limit| unit > 0 && value < limit)
        .count();
    format!("{value:.decimals$} {}", units[unit])
}

/// Such as `grid 4×2, block 256`. Empty if nothing is known.
pub fn geometry(grid: Option<[u32; 3]>, block: Option<[u32; 3]>, shared: Option<u32>) -> String {
    let sizes = |name, sizes: [u32; 3]| match sizes {
        [x, 1, 1] => format!("{name} {x}"),
        [x, y, 1] => format!("{name} {x}×{y}"),
        [x, y, z] => format!("{name} {x}×{y}×{z}"),
    };
    let parts = [
        grid.map(|grid| sizes("grid", grid)),
        block.map(|block| sizes("block", block)),
        (shared.filter(|&bytes| bytes > 0)).map(|bytes| format!("{bytes} B shared")),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

pub fn device_id(backend: Option<Backend>, index: u32) -> String {
    match backend {
        Some(Backend::OpenCl) => format!("opencl:{index}"),
        _ => format!("cuda:{index}"),
    }
}

/// A stream, or a host thread's calls or ranges: one line of a timeline.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Track {
    pub process: u32,
    /// `None` on a device.
    pub host: Option<Kind>,
    pub backend: Option<Backend>,
    pub device: u32,
    pub stream: u32,
}

impl Track {
    pub fn of(record: &Record) -> Self {
        let on_device = record.kind.is_on_device();
        Self {
            process: record.process,
            host: (!on_device).then_some(record.kind),
            backend: record.backend.filter(|_| on_device),
            device: record.device,
            stream: record.stream,
        }
    }
}

impl fmt::Display for Track {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.host {
            None => write!(
                f,
                "{} stream {}",
                device_id(self.backend, self.device),
                self.stream
            ),
            Some(Kind::Range) => write!(f, "thread {} ranges", self.stream),
            Some(_) => write!(f, "thread {} calls", self.stream),
        }
    }
}
