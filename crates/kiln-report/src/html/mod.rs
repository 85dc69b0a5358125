//! A timeline in one HTML file.
//!
//! The page draws on a canvas, and only ever looks at as many records as it has pixels, by binary
//! search. For that, each track is split here into lanes whose spans are sorted and do not overlap.

use std::collections::HashMap;
use std::io::{self, Write};
use std::sync::Arc;

use kiln::profile::{Entry, Kind, Record};
use serde_json::json;

use crate::text::{self, Track};
use crate::{Summarizer, Summary};

/// A browser slows down past this, so later records are in the tables but are not drawn.
const SPAN_LIMIT: usize = 3_000_000;
const LANES_PER_TRACK: usize = 32;
/// A canvas cannot be much higher than this many lanes.
const LANE_LIMIT: usize = 400;
const LABEL_LIMIT: usize = 200_000;

/// Gathers entries, and writes them as a page that needs no network and no other file.
#[derive(Debug, Default)]
pub struct Timeline {
    summarizer: Summarizer,
    tracks: HashMap<Track, Vec<Span>>,
    labels: HashMap<(Arc<str>, Shape), u32>,
    drawn: usize,
    undrawn: usize,
    /// Where the next record without a start time goes.
    end_to_end: Option<u64>,
}

#[derive(Clone, Copy, Debug)]
struct Span {
    start: u64,
    duration: u64,
    label: u32,
}

/// What the pointer shows of a record, besides its name and time.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
struct Shape {
    kind: Kind,
    grid: Option<[u32; 3]>,
    block: Option<[u32; 3]>,
    dynamic_shared: Option<u32>,
    registers: Option<u32>,
    occupancy_percent: Option<u32>,
    bytes: Option<u64>,
}

impl Shape {
    /// The summary's list that holds such records, their geometry, and their other details.
    fn describe(&self) -> (&'static str, String, String) {
        let list = match self.kind {
            Kind::Kernel => "kernels",
            Kind::Call => "calls",
            Kind::Range => "ranges",
            _ => "transfers",
        };
        let geometry = text::geometry(self.grid, self.block, self.dynamic_shared);
        let parts = [
            self.registers.map(|count| format!("{count} registers")),
            self.occupancy_percent
                .map(|percent| format!("occupancy {percent}%")),
            self.bytes.map(|bytes| text::bytes(bytes as f64)),
        ];
        let details = parts.into_iter().flatten().collect::<Vec<_>>().join(", ");
        (list, geometry, details)
    }
}

impl Timeline {
    /// An empty timeline.
    pub fn new() -> Self {
        Self::default()
    }

    /// Adds an entry.
    pub fn add(&mut self, entry: &Entry) {
        self.summarizer.add(entry);
        match entry {
            Entry::Record(_) if self.drawn == SPAN_LIMIT => self.undrawn += 1,
            Entry::Record(record) => self.add_record(record),
            _ => {}
        }
    }

    fn add_record(&mut self, record: &Record) {
        let mut shape = Shape {
            kind: record.kind,
            grid: record.grid,
            block: record.block,
            dynamic_shared: record.dynamic_shared,
            registers: record.registers,
            occupancy_percent: record.occupancy.map(|share| (share * 100.0).round() as u32),
            bytes: record.bytes,
        };
        let next = self.labels.len();
        if next > LABEL_LIMIT {
            shape = Shape {
                kind: record.kind,
                ..Shape::default()
            };
        }
        let label = *self
            .labels
            .entry((record.name.clone(), shape))
            .or_insert(next as u32);
        let start = record.start.unwrap_or_else(|| {
            let cursor = self.end_to_end.get_or_insert(0);
            std::mem::replace(cursor, cursor.saturating_add(record.duration))
        });
        let span = Span {
            start,
            duration: record.duration,
            label,
        };
        self.tracks.entry(Track::of(record)).or_default().push(span);
        self.drawn += 1;
    }

    /// Writes the page, and returns the summary that it shows. `out` should be buffered.
    pub fn write(mut self, title: &str, mut out: impl Write) -> io::Result<Summary> {
        let (mut remarks, mut origin) = (Vec::new(), self.summarizer.origin());
        if self.end_to_end.is_some() {
            origin = 0;
            remarks.push(
                "The log has no start times, so its records are drawn end to end.".to_owned(),
            );
            // Ranges do have times, which would not line up with those.
            self.tracks.retain(|track, _| track.host.is_none());
        }
        let lanes = self.lanes();
        if self.undrawn > 0 {
            remarks.push(format!(
                "{} records are in the tables, but too many to draw.",
                self.undrawn
            ));
        }
        let summary = self.summarizer.finish();

        let (mut names, mut name_indices) = (Vec::new(), HashMap::new());
        let mut labels = Vec::from_iter(&self.labels);
        labels.sort_by_key(|(_, index)| **index);
        let labels = Vec::from_iter(labels.into_iter().map(|((name, shape), _)| {
            let name = *name_indices.entry(name).or_insert_with(|| {
                names.push(text::demangle(name));
                names.len() - 1
            });
            let (list, geometry, details) = shape.describe();
            (name, list, geometry, details)
        }));
        let geometries = Vec::from_iter(summary.kernels.iter().map(|row| {
            let shapes = row.shapes.iter();
            Vec::from_iter(
                shapes.map(|shape| text::geometry(shape.grid, shape.block, shape.dynamic_shared)),
            )
        }));
        let about = json!({
            "title": title, "remarks": remarks, "summary": summary, "names": names, "labels": labels,
            "geometries": geometries,
            "lanes": lanes.iter().map(|(title, _)| title).collect::<Vec<_>>(),
        });
        // Without `<`, nothing in a name can end the element.
        let about = about.to_string().replace('<', "\\u003c");
        out.write_all(include_bytes!("page.html"))?;
        writeln!(
            out,
            "<script type=\"application/json\" id=\"about\">{about}</script>"
        )?;

        for (_, spans) in &lanes {
            out.write_all(b"<script type=\"application/json\" class=\"lane\">")?;
            let (mut previous, mut separator) = (origin, '[');
            for Span {
                start,
                duration,
                label,
            } in spans
            {
                write!(out, "{separator}{},{duration},{label}", start - previous)?;
                (previous, separator) = (*start, ',');
            }
            out.write_all(b"]</script>\n")?;
        }
        writeln!(out, "<script>\n{}</script>", include_str!("timeline.js"))?;
        Ok(summary)
    }

    /// Each lane with its track's title. A process's streams come first, and then each of its
    /// threads, with the ranges above the calls.
    fn lanes(&mut self) -> Vec<(String, Vec<Span>)> {
        let mut tracks: Vec<_> = self.tracks.drain().collect();
        tracks.sort_by_key(|(track, _)| {
            (
                track.process,
                track.host.is_some(),
                track.backend.map(|b| b as u8),
                track.device,
                track.stream,
                track.host == Some(Kind::Call),
            )
        });
        let several_processes = tracks
            .windows(2)
            .any(|pair| pair[0].0.process != pair[1].0.process);
        let mut all = Vec::new();
        for (track, mut spans) in tracks {
            if all.len() >= LANE_LIMIT {
                self.undrawn += spans.len();
                continue;
            }
            spans.sort_by_key(|span| (span.start, std::cmp::Reverse(span.duration)));
            let mut lanes: Vec<Vec<Span>> = Vec::new();
            for span in spans {
                let is_free = |lane: &Vec<Span>| {
                    lane.last()
                        .is_some_and(|last| last.duration <= span.start - last.start)
                };
                match lanes.iter().position(is_free) {
                    Some(index) => lanes[index].push(span),
                    None if lanes.len() < LANES_PER_TRACK => lanes.push(vec![span]),
                    None => self.undrawn += 1,
                }
            }
            let title = if several_processes {
                format!("{}: {track}", track.process)
            } else {
                track.to_string()
            };
            all.extend(lanes.into_iter().map(|lane| (title.clone(), lane)));
        }
        all
    }
}
