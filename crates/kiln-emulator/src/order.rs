//! The order between launches and copies, as vector clocks.

use std::sync::Arc;

/// All the work that is known to have finished, as a count for each timeline.
///
/// A timeline is any sequence of work that runs in order, such as a stream or a path through a graph.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Clock {
    /// Pairs of timeline and count, sorted.
    counts: Vec<(u64, u64)>,
}

impl Clock {
    /// Adds all that `other` knows, as a wait on an event does.
    pub fn join(&mut self, other: &Clock) {
        for &(timeline, count) in &other.counts {
            let own = self.entry(timeline);
            *own = count.max(*own);
        }
    }

    /// Starts the next piece of work on `timeline`, after all that this clock knows. The clock then knows it too.
    ///
    /// The clock must already know the timeline's earlier work. `place` ends a sentence in reports: "on stream 2".
    pub fn next(&mut self, timeline: u64, place: impl Into<Arc<str>>) -> Work {
        let count = self.entry(timeline);
        *count += 1;
        Work {
            timeline,
            count: *count,
            place: place.into(),
            clock: self.clone(),
        }
    }

    fn entry(&mut self, timeline: u64) -> &mut u64 {
        let at = self.counts.partition_point(|entry| entry.0 < timeline);
        if self.counts.get(at).is_none_or(|entry| entry.0 != timeline) {
            self.counts.insert(at, (timeline, 0));
        }
        &mut self.counts[at].1
    }

    /// Whether the `count`th piece of work on `timeline` has finished.
    pub(crate) fn knows(&self, timeline: u64, count: u64) -> bool {
        let found = self.counts.binary_search_by_key(&timeline, |entry| entry.0);
        found.is_ok_and(|at| self.counts[at].1 >= count)
    }
}

/// One launch, copy or fill, and its place in the order of all work.
#[derive(Clone, Debug)]
pub struct Work {
    pub(crate) timeline: u64,
    pub(crate) count: u64,
    pub(crate) place: Arc<str>,
    pub(crate) clock: Clock,
}
