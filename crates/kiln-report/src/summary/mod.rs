//! Where the time went.

mod groups;
mod measure;
mod ranges;
mod tables;

use std::collections::HashMap;

use kiln::Backend;
use kiln::profile::{Entry, Kind, Record};
use serde::Serialize;

use crate::text;
use groups::Groups;
use measure::{BusyTime, Edge};
use ranges::RangeTimes;

const NOTE_LIMIT: usize = 100;

/// Gathers a [`Summary`].
#[derive(Debug, Default)]
pub struct Summarizer {
    groups: Groups,
    range_times: RangeTimes,
    busy: HashMap<(Option<Backend>, u32), BusyTime>,
    device_names: HashMap<(Option<Backend>, u32), String>,
    earliest: Option<u64>,
    summary: Summary,
}

/// A profile in figures. Each list of rows starts with the one that took longest.
///
/// It prints as tables. A precision, as in `{:.20}`, limits the rows of each.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Summary {
    /// The kernels.
    pub kernels: Vec<Row>,
    /// The copies, by direction, and the fills.
    pub transfers: Vec<Row>,
    /// The host's calls to the driver.
    pub calls: Vec<Row>,
    /// The named ranges.
    pub ranges: Vec<Row>,
    /// The devices, if the records have start times.
    pub devices: Vec<DeviceUse>,
    /// How many records were lost.
    pub dropped: u64,
    /// Why the last records may be missing. Empty if the profile is complete.
    pub incomplete: Vec<String>,
    /// What a reader of the figures should know.
    pub notes: Vec<String>,
}

/// All records of one name. The median and the 95th percentile are within 0.4%.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Row {
    /// The name, demangled.
    pub name: String,
    /// How many there were.
    pub calls: u64,
    /// Their time together.
    pub total_ns: u64,
    /// That as a share of its list's time, from 0 to 1.
    pub share: f64,
    /// The median time.
    pub median_ns: u64,
    /// The time that 95% did not exceed.
    pub p95_ns: u64,
    /// The bytes that they moved, if the log says.
    pub bytes: Option<u64>,
    /// For a range, the times of the kernels and transfers that were enqueued in it, added up. It is
    /// `None` if the log does not say when they were enqueued.
    pub device_ns: Option<u64>,
    /// For a kernel, its launches by geometry, from those that took longest.
    pub shapes: Vec<Shape>,
}

/// A kernel's launches of one geometry. Sizes that the log does not give are `None`.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Shape {
    /// Blocks in the grid.
    pub grid: Option<[u32; 3]>,
    /// Threads in a block.
    pub block: Option<[u32; 3]>,
    /// Bytes of shared memory that the launch asked for.
    pub dynamic_shared: Option<u32>,
    /// How many launches of the kernel the log has before the first of these.
    pub earlier_calls: u64,
    /// How many there were.
    pub calls: u64,
    /// Their time together.
    pub total_ns: u64,
    /// That as a share of all kernels' time, from 0 to 1.
    pub share: f64,
    /// The median time.
    pub median_ns: u64,
    /// The time that 95% did not exceed.
    pub p95_ns: u64,
}

/// How much of the time from a device's first record to its last it had work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DeviceUse {
    /// Such as `cuda:0 NVIDIA H100`.
    pub name: String,
    /// The time in which at least one kernel or copy ran.
    pub busy_ns: u64,
    /// The rest.
    pub idle_ns: u64,
    /// The five longest stretches of the idle time, from the longest.
    pub gaps: Vec<Gap>,
}

/// A stretch of time in which a device had no work.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Gap {
    /// When it started, counted from the start of the log's earliest record, as in the timeline.
    pub start_ns: u64,
    /// How long it lasted.
    pub duration_ns: u64,
    /// The name of the work whose end started it.
    pub after: String,
    /// The name of the work that ended it.
    pub before: String,
}

impl Summarizer {
    /// An empty summary.
    pub fn new() -> Self {
        Self::default()
    }

    /// Counts an entry.
    pub fn add(&mut self, entry: &Entry) {
        let remember = |list: &mut Vec<String>, text: &String| {
            if list.len() < NOTE_LIMIT && !list.contains(text) {
                list.push(text.clone());
            }
        };
        match entry {
            Entry::Record(record) => self.add_record(record),
            Entry::Device(backend, index, name) => {
                self.device_names
                    .insert((Some(*backend), *index), name.clone());
            }
            Entry::Dropped(count) => {
                self.summary.dropped = self.summary.dropped.saturating_add(*count)
            }
            Entry::Note(note) => remember(&mut self.summary.notes, note),
            Entry::Incomplete(reason) => remember(&mut self.summary.incomplete, reason),
            _ => {}
        }
    }

    fn add_record(&mut self, record: &Record) {
        let group = self.groups.add(record);
        if record.kind == Kind::Range {
            self.range_times.add_range(record, group);
        } else if record.kind.is_on_device() {
            self.range_times.add_work(record);
        }
        let Some(start) = record.start else {
            return;
        };
        self.earliest = Some(self.earliest.unwrap_or(start).min(start));
        if record.kind.is_on_device() {
            let busy = self.busy.entry((record.backend, record.device));
            let end = start.saturating_add(record.duration);
            busy.or_default().add(start, end, group);
        }
    }

    /// The start of the earliest record so far, from which gaps are counted.
    pub(crate) fn origin(&self) -> u64 {
        self.earliest.unwrap_or(0)
    }

    /// The figures.
    pub fn finish(mut self) -> Summary {
        let origin = self.origin();
        let gap = |[from, to]: [Edge; 2]| Gap {
            start_ns: from.0 - origin,
            duration_ns: to.0 - from.0,
            after: self.groups.name(from.1),
            before: self.groups.name(to.1),
        };
        let devices = self.busy.into_iter().map(|((backend, index), time)| {
            let name = self.device_names.get(&(backend, index));
            let name = name.map_or("", |name| name);
            let (busy_ns, idle_ns, gaps) = time.finish();
            DeviceUse {
                name: format!("{} {name}", text::device_id(backend, index))
                    .trim_end()
                    .into(),
                busy_ns,
                idle_ns,
                gaps: gaps.into_iter().map(gap).collect(),
            }
        });
        let mut devices: Vec<_> = devices.collect();
        devices.sort_by(|a, b| a.name.cmp(&b.name));
        let device_times = self.range_times.finish(&mut self.summary.notes);
        let rows = |kind| self.groups.rows(kind, &device_times);
        Summary {
            kernels: rows(Kind::Kernel),
            transfers: rows(Kind::Copy),
            calls: rows(Kind::Call),
            ranges: rows(Kind::Range),
            devices,
            ..self.summary
        }
    }
}

impl Summary {
    /// Whether there was no kernel, copy or fill.
    pub fn is_empty(&self) -> bool {
        self.kernels.is_empty() && self.transfers.is_empty()
    }
}
