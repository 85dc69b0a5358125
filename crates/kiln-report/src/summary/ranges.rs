//! The device time under each range.
//!
//! A device runs behind its host, so work belongs to the ranges that were open when it was
//! *enqueued*, on the thread that enqueued it. If that thread had none open, or is not known, the
//! work belongs to the open ranges of all the process's threads. That is how a backward pass, which
//! PyTorch runs on a thread of its own, counts under the range that waits for it.
//!
//! A log gives a range when it ends, and its work before or after that. So both are kept, and
//! matched at the end. To bound the memory, old work with no known range's edge in between is merged
//! into runs. A range that comes later and starts within a run holds all the newer work, beside
//! which that one run is small.

use std::collections::HashMap;

use kiln::profile::Record;

/// This much of the latest work is never merged.
const RECENT: usize = 1 << 17;
/// The most work in one run, which is 0.4% of [`RECENT`].
const RUN_LIMIT: u32 = 512;
const RANGE_LIMIT: usize = 2_000_000;

#[derive(Debug, Default)]
pub struct RangeTimes {
    work: Vec<Work>,
    ranges: Vec<Range>,
    /// The length of `work` after it was last merged.
    merged: usize,
    /// Work that the log gives no time of enqueueing for.
    unplaced: u64,
    has_too_many: bool,
}

/// An instant on a thread. The thread `None` stands for all of the process's.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Instant {
    process: u32,
    thread: Option<u32>,
    time: u64,
}

#[derive(Debug)]
struct Work {
    enqueued: Instant,
    duration: u64,
    count: u32,
}

#[derive(Debug)]
struct Range {
    start: Instant,
    end: u64,
    group: u32,
}

impl Range {
    fn edges(&self) -> [Instant; 2] {
        let time = self.end;
        [self.start, Instant { time, ..self.start }]
    }
}

impl RangeTimes {
    pub fn add_range(&mut self, range: &Record, group: u32) {
        self.has_too_many |= self.ranges.len() == RANGE_LIMIT;
        if let Some(time) = range.start.filter(|_| !self.has_too_many) {
            let (process, thread) = (range.process, Some(range.stream));
            self.ranges.push(Range {
                start: Instant {
                    process,
                    thread,
                    time,
                },
                end: time.saturating_add(range.duration),
                group,
            });
        }
    }

    pub fn add_work(&mut self, work: &Record) {
        let Some(time) = work.host_start else {
            self.unplaced += 1;
            return;
        };
        let (process, thread) = (work.process, work.host_thread);
        self.work.push(Work {
            enqueued: Instant {
                process,
                thread,
                time,
            },
            duration: work.duration,
            count: 1,
        });
        // Waiting for as much again as is kept makes the merging's total cost nearly linear.
        if self.work.len() >= 2 * self.merged.max(RECENT) {
            self.merge_old_work();
        }
    }

    fn merge_old_work(&mut self) {
        let edges = self.ranges.iter().flat_map(Range::edges);
        let mut edges = Vec::from_iter(edges.map(|edge| (edge.process, edge.time)));
        edges.sort();
        let stretch = |at: Instant| {
            let edges_passed = edges.partition_point(|&edge| edge <= (at.process, at.time));
            (at.process, at.thread, edges_passed)
        };
        let mut recent = self.work.split_off(self.work.len() - RECENT);
        self.work.sort_by_key(|work| work.enqueued);
        self.work.dedup_by(|next, run| {
            let joins = run.count + next.count <= RUN_LIMIT
                && stretch(run.enqueued) == stretch(next.enqueued);
            if joins {
                run.count += next.count;
                run.duration = run.duration.saturating_add(next.duration);
            }
            joins
        });
        self.work.append(&mut recent);
        self.merged = self.work.len();
    }

    /// The device time of each group of ranges, or nothing if the log does not tell it.
    pub fn finish(mut self, notes: &mut Vec<String>) -> HashMap<u32, u64> {
        if self.ranges.is_empty() || self.work.is_empty() {
            return HashMap::new();
        }
        if self.has_too_many {
            notes.push(format!(
                "the ranges have no device time, since there are over {RANGE_LIMIT}"
            ));
            return HashMap::new();
        }
        if self.unplaced > 0 {
            notes.push(format!(
                "kernels or transfers that are under no range, since the log does not say when they \
                 were enqueued: {}",
                self.unplaced
            ));
        }
        self.share_work_outside_ranges();
        let mut sum = 0u128;
        let sums = self.work.iter().map(|work| {
            sum += u128::from(work.duration);
            sum
        });
        let sums = Vec::from_iter([0].into_iter().chain(sums));
        let before = |at: Instant| sums[self.work.partition_point(|work| work.enqueued < at)];
        let mut times = HashMap::new();
        for range in &self.ranges {
            let [start, end] = range.edges();
            let shared = |at| before(Instant { thread: None, ..at });
            let time = (before(end) - before(start)) + (shared(end) - shared(start));
            let total: &mut u64 = times.entry(range.group).or_default();
            *total = total.saturating_add(time.try_into().unwrap_or(u64::MAX));
        }
        times
    }

    /// Takes the thread from work that no range of that thread holds, and sorts all work.
    fn share_work_outside_ranges(&mut self) {
        self.ranges.sort_by_key(|range| range.start);
        self.work.sort_by_key(|work| work.enqueued);
        let (mut ranges, mut latest_end) = (self.ranges.iter().peekable(), None);
        for Work { enqueued, .. } in &mut self.work {
            while let Some(range) = ranges.next_if(|range| range.start <= *enqueued) {
                latest_end = latest_end.max(Some(range.edges()[1]));
            }
            // The end of an earlier thread's range sorts before all of this thread's instants.
            if latest_end <= Some(*enqueued) {
                enqueued.thread = None;
            }
        }
        self.work.sort_by_key(|work| work.enqueued);
    }
}
