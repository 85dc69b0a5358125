//! Chrome's trace format, which Perfetto opens.
//!
//! Each event is one line, so a file that was cut off still holds all before the cut. The
//! categories are those of PyTorch's profiler.

use std::collections::{HashMap, VecDeque};
use std::io::{self, Write};
use std::sync::Arc;
use std::time::SystemTime;

use kiln::profile::{Entry, Kind, Record};
use serde::Serialize;
use serde_json::{Value, json};

use crate::text::{self, Track};

pub const CATEGORIES: [(Kind, &str); 5] = [
    (Kind::Kernel, "kernel"),
    (Kind::Copy, "gpu_memcpy"),
    (Kind::Fill, "gpu_memset"),
    (Kind::Call, "cuda_driver"),
    (Kind::Range, "user_annotation"),
];

/// A track cannot show work that overlaps, such as a graph's branches, so that goes in more lanes.
const LANE_LIMIT: usize = 64;
const RECENT_SPANS: usize = 16;
const NAME_CACHE_LIMIT: usize = 20_000;

/// The `args` of an event on a device.
#[derive(Serialize)]
struct Details {
    device: String,
    stream: u32,
    #[serde(skip_serializing_if = "Option::is_none")]
    grid: Option<[u32; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    block: Option<[u32; 3]>,
    #[serde(skip_serializing_if = "Option::is_none")]
    dynamic_shared: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    static_shared: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    registers: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    occupancy: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    bytes: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pinned: Option<bool>,
    /// When the call that enqueued it started, counted like `ts`.
    #[serde(skip_serializing_if = "Option::is_none")]
    enqueued: Option<f64>,
    /// The thread of that call.
    #[serde(skip_serializing_if = "Option::is_none")]
    thread: Option<u32>,
}

/// Writes [`Entry`]s as trace JSON, with a track for each stream and each host thread.
#[derive(Debug)]
pub struct TraceWriter<W> {
    out: W,
    origin: u64,
    started: bool,
    lanes: HashMap<Track, Vec<Lane>>,
    lane_count: u32,
    quoted_names: HashMap<Arc<str>, String>,
}

#[derive(Debug)]
struct Lane {
    id: u32,
    recent: VecDeque<(u64, u64)>,
}

impl<W: Write> TraceWriter<W> {
    /// Starts a trace, whose times count from now. `out` should be buffered.
    pub fn new(out: W) -> Self {
        Self {
            out,
            origin: SystemTime::UNIX_EPOCH
                .elapsed()
                .map_or(0, |time| time.as_nanos() as u64),
            started: false,
            lanes: HashMap::new(),
            lane_count: 0,
            quoted_names: HashMap::new(),
        }
    }

    /// Makes times count from `origin`, in nanoseconds from 1970, for records of an earlier run.
    #[must_use]
    pub fn origin(mut self, origin: u64) -> Self {
        self.origin = origin;
        self
    }

    /// Adds an entry. [`Entry::End`] closes the JSON, and has to come last.
    pub fn write(&mut self, entry: &Entry) -> io::Result<()> {
        if !std::mem::replace(&mut self.started, true) {
            let version = metadata("kiln_version", json!([1, self.origin.to_string()]));
            write!(
                self.out,
                "{{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n{version}"
            )?;
        }
        let event = match entry {
            Entry::Record(record) => return self.record(record),
            Entry::Device(backend, index, name) => metadata(
                "kiln_device",
                json!([text::device_id(Some(*backend), *index), name]),
            ),
            Entry::Note(note) => metadata("kiln_note", json!(note)),
            Entry::Dropped(count) => metadata("kiln_dropped", json!(count)),
            Entry::Incomplete(reason) => metadata("kiln_incomplete", json!(reason)),
            Entry::End => return self.out.write_all(b"\n]}\n"),
            _ => return Ok(()),
        };
        write!(self.out, ",\n{event}")
    }

    /// Flushes the underlying writer.
    pub fn flush(&mut self) -> io::Result<()> {
        self.out.flush()
    }

    fn record(&mut self, record: &Record) -> io::Result<()> {
        let start = record.start.unwrap_or(0).saturating_sub(self.origin);
        let (process, duration) = (record.process, record.duration);
        let lane = self.lane(Track::of(record), start, start.saturating_add(duration))?;
        if self.quoted_names.len() > NAME_CACHE_LIMIT {
            self.quoted_names.clear();
        }
        let name = self.quoted_names.entry(record.name.clone());
        let name = name.or_insert_with(|| json!(text::demangle(&record.name)).to_string());
        let category = CATEGORIES.iter().find(|(kind, _)| *kind == record.kind);
        let category = category.map_or("other", |(_, category)| category);
        write!(
            self.out,
            ",\n{{\"ph\":\"X\",\"cat\":\"{category}\",\"name\":{name},\"pid\":{process},\"tid\":{lane},\
             \"ts\":{}.{:03},\"dur\":{}.{:03}",
            start / 1000,
            start % 1000,
            duration / 1000,
            duration % 1000,
        )?;
        if record.kind.is_on_device() {
            let details = Details {
                device: text::device_id(record.backend, record.device),
                stream: record.stream,
                grid: record.grid,
                block: record.block,
                dynamic_shared: record.dynamic_shared,
                static_shared: record.static_shared,
                registers: record.registers,
                occupancy: record
                    .occupancy
                    .map(|share| (f64::from(share) * 1e3).round() / 1e3),
                bytes: record.bytes,
                pinned: record.pinned,
                enqueued: record
                    .host_start
                    .map(|time| time.saturating_sub(self.origin) as f64 / 1e3),
                thread: record.host_thread,
            };
            self.out.write_all(b",\"args\":")?;
            serde_json::to_writer(&mut self.out, &details)?;
        }
        self.out.write_all(b"}")
    }

    fn lane(&mut self, track: Track, start: u64, end: u64) -> io::Result<u32> {
        let lanes = self.lanes.entry(track).or_default();
        // The host's spans nest, which a track can show.
        let fits = |lane: &Lane| {
            track.host.is_some()
                || lane
                    .recent
                    .iter()
                    .all(|span| span.1 <= start || end <= span.0)
        };
        let index = lanes
            .iter()
            .position(fits)
            .unwrap_or(lanes.len().min(LANE_LIMIT - 1));
        if index == lanes.len() {
            self.lane_count += 1;
            lanes.push(Lane {
                id: self.lane_count,
                recent: VecDeque::new(),
            });
            let mut event = json!({
                "ph": "M", "name": "thread_name", "pid": track.process, "tid": self.lane_count,
                "args": { "name": track.to_string() },
            });
            if track.host.is_some() {
                event["args"]["thread"] = track.stream.into();
            }
            write!(self.out, ",\n{event}")?;
        }
        let lane = &mut lanes[index];
        lane.recent.truncate(RECENT_SPANS - 1);
        lane.recent.push_front((start, end));
        Ok(lane.id)
    }
}

fn metadata(name: &str, value: Value) -> Value {
    json!({ "ph": "M", "name": name, "pid": 0, "tid": 0, "args": { "kiln": value } })
}
