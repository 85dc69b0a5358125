//! Quantiles, busy time and idle gaps of any number of records, in bounded memory.

use std::collections::BTreeMap;

/// Durations, counted in buckets that are at most 0.4% wide.
#[derive(Debug, Default)]
pub struct Histogram {
    /// For each bucket, how many durations fell in it, and the first of them.
    buckets: BTreeMap<u16, (u64, u64)>,
    pub count: u64,
    pub total: u64,
}

impl Histogram {
    pub fn add(&mut self, duration: u64) {
        // A float's exponent and the first eight bits of its fraction.
        let bucket = ((duration as f32).to_bits() >> 15) as u16;
        self.buckets.entry(bucket).or_insert((0, duration)).0 += 1;
        self.count += 1;
        self.total = self.total.saturating_add(duration);
    }

    pub fn merge(&mut self, other: &Self) {
        for (&bucket, &(count, sample)) in &other.buckets {
            self.buckets.entry(bucket).or_insert((0, sample)).0 += count;
        }
        self.count += other.count;
        self.total = self.total.saturating_add(other.total);
    }

    /// A duration that occurred, from the bucket of the nearest rank.
    pub fn percentile(&self, percent: u64) -> u64 {
        let (rank, mut seen) = ((self.count * percent).div_ceil(100), 0);
        let reached = self.buckets.values().find(|(count, _)| {
            seen += count;
            seen >= rank
        });
        reached.map_or(0, |(_, sample)| *sample)
    }
}

/// When some work starts or ends, and the number of that work's group.
pub type Edge = (u64, u32);

/// The union of intervals that arrive roughly in order, and the longest gaps in it.
///
/// Only the latest are kept. One that arrives after its neighbours were folded into the total is
/// taken to overlap none of them.
#[derive(Debug, Default)]
pub struct BusyTime {
    /// Disjoint, by their start: the group of the first work, and the end.
    recent: BTreeMap<u64, (u32, Edge)>,
    folded: u64,
    folded_end: Option<Edge>,
    /// The longest between folded intervals, longest first.
    gaps: Vec<[Edge; 2]>,
    bounds: Option<(u64, u64)>,
}

impl BusyTime {
    const KEPT: usize = 1 << 17;
    const GAPS: usize = 5;

    pub fn add(&mut self, start: u64, end: u64, group: u32) {
        let (first, last) = self.bounds.unwrap_or((start, end));
        self.bounds = Some((first.min(start), last.max(end)));
        self.gaps
            .retain(|[from, to]| end <= from.0 || to.0 <= start);
        let (mut start, mut end) = ((start, group), (end, group));
        while let Some((&from, &(first, to))) = self
            .recent
            .range(..=end.0)
            .next_back()
            .filter(|(_, (_, to))| to.0 >= start.0)
        {
            (start, end) = (start.min((from, first)), end.max(to));
            self.recent.remove(&from);
        }
        self.recent.insert(start.0, (start.1, end));
        if self.recent.len() > Self::KEPT {
            self.fold_first();
        }
    }

    fn fold_first(&mut self) {
        let Some((start, (group, end))) = self.recent.pop_first() else {
            return;
        };
        self.folded = self.folded.saturating_add(end.0 - start);
        if let Some(previous) = self.folded_end.filter(|previous| previous.0 < start) {
            let length = start - previous.0;
            let rank = (self.gaps).partition_point(|[from, to]| to.0 - from.0 >= length);
            self.gaps.insert(rank, [previous, (start, group)]);
            self.gaps.truncate(Self::GAPS);
        }
        self.folded_end = self.folded_end.max(Some(end));
    }

    /// The busy time and the idle time from the first start to the last end, and the longest gaps.
    pub fn finish(mut self) -> (u64, u64, Vec<[Edge; 2]>) {
        while !self.recent.is_empty() {
            self.fold_first();
        }
        let span = self.bounds.map_or(0, |(first, last)| last - first);
        let busy = self.folded.min(span);
        (busy, span - busy, self.gaps)
    }
}
