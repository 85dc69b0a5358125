//! The crate `kiln-report`.

use std::fmt::{Debug, Display};
use std::io::{Read, Write};

use kiln::profile::Entry;
use kiln_report::{
    Change, Comparison, DeviceUse, Gap, Row, Shape, Summarizer, Summary, Timeline, TraceWriter,
    read,
};
use serde::Serialize;

functions! {
    Comparison::new(baseline: &Summary, new: &Summary) -> Comparison;
    Comparison::slower_than(this: &Comparison, percent: f64) -> &[Change];
    Timeline::new() -> Timeline;
    Timeline::add(this: &mut Timeline, entry: &Entry);
    Timeline::write(this: Timeline, title: &str, out: impl Write) -> std::io::Result<Summary>;
    read(log: impl Read, visit: impl FnMut(Entry)) -> std::io::Result<()>;
    Summarizer::new() -> Summarizer;
    Summarizer::add(this: &mut Summarizer, entry: &Entry);
    Summarizer::finish(this: Summarizer) -> Summary;
    Summary::is_empty(this: &Summary) -> bool;
    TraceWriter::new[W: Write](out: W) -> TraceWriter<W>;
    TraceWriter::origin[W: Write](this: TraceWriter<W>, origin: u64) -> TraceWriter<W>;
    TraceWriter::write[W: Write](this: &mut TraceWriter<W>, entry: &Entry) -> std::io::Result<()>;
    TraceWriter::flush[W: Write](this: &mut TraceWriter<W>) -> std::io::Result<()>;
}

fields! {
    Change { name: String, before_ns: u64, after_ns: u64, slowdown_percent: f64 }
    Comparison { changes: Vec<Change>, added: Vec<String>, removed: Vec<String> }
    DeviceUse { name: String, busy_ns: u64, idle_ns: u64, gaps: Vec<Gap> }
    Gap { start_ns: u64, duration_ns: u64, after: String, before: String }
    Row { name: String, calls: u64, total_ns: u64, share: f64, median_ns: u64, p95_ns: u64,
        bytes: Option<u64>, device_ns: Option<u64>, shapes: Vec<Shape> }
    Shape { grid: Option<[u32; 3]>, block: Option<[u32; 3]>, dynamic_shared: Option<u32>,
        earlier_calls: u64, calls: u64, total_ns: u64, share: f64, median_ns: u64, p95_ns: u64 }
    Summary { kernels: Vec<Row>, transfers: Vec<Row>, calls: Vec<Row>, ranges: Vec<Row>,
        devices: Vec<DeviceUse>, dropped: u64, incomplete: Vec<String>, notes: Vec<String> }
}

traits! {
    Change: Send + Sync + Clone + Debug + Serialize,
    Comparison: Send + Sync + Clone + Debug + Serialize + Display,
    Timeline: Send + Sync + Debug + Default,
    DeviceUse: Send + Sync + Clone + Debug + Serialize,
    Gap: Send + Sync + Clone + Debug + Serialize,
    Shape: Send + Sync + Clone + Debug + Serialize,
    Row: Send + Sync + Clone + Debug + Serialize,
    Summarizer: Send + Sync + Debug + Default,
    Summary: Send + Sync + Clone + Debug + Default + Serialize + Display,
    TraceWriter<Vec<u8>>: Send + Sync + Debug,
}
