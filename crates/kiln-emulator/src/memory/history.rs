//! Races between launches and copies.
//!
//! Each allocation remembers which bytes recent work read and wrote. New work is compared with the entries that its
//! clock does not know. Forgetting an entry can hide a race, and never invents one.

use std::sync::Arc;

use crate::order::Work;
use crate::report::Location;

/// The most entries that an allocation keeps.
const ENTRIES: usize = 256;
/// The most runs that its older entries may hold together.
const RUNS: usize = 1 << 20;

/// Adjacent bytes that one instruction accessed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Run {
    pub start: u64,
    pub end: u64,
    /// The instruction, as an index into [`Actor::lines`].
    pub site: u32,
    /// Atomic and volatile accesses do not race with each other.
    pub strong: bool,
}

/// The launch or copy behind some accesses.
pub(crate) struct Actor {
    /// As a report names it: "`saxpy`" or "a copy".
    pub name: String,
    pub lines: Option<Arc<crate::program::Lines>>,
    /// A kernel with fences may order itself with another such kernel that runs beside it.
    pub has_fences: bool,
}

/// What one piece of work did to one allocation. Both lists are sorted and disjoint.
#[derive(Default)]
pub(crate) struct Footprint {
    pub reads: Vec<Run>,
    pub writes: Vec<Run>,
}

struct Entry {
    timeline: u64,
    count: u64,
    place: Arc<str>,
    actor: Arc<Actor>,
    footprint: Footprint,
}

/// The first byte at which new work races with earlier work.
pub(crate) struct Conflict {
    pub offset: u64,
    /// Whether the new work wrote it.
    pub wrote: bool,
    /// What the earlier work did, as a clause.
    pub other: String,
}

#[derive(Default)]
pub(crate) struct History(Vec<Entry>);

impl History {
    pub fn record(
        &mut self,
        work: &Work,
        actor: &Arc<Actor>,
        footprint: Footprint,
    ) -> Result<(), Conflict> {
        let ordered = |entry: &Entry| work.clock.knows(entry.timeline, entry.count);
        for entry in &self.0 {
            if !(ordered(entry) || actor.has_fences && entry.actor.has_fences) {
                entry.compare(&footprint)?;
            }
        }
        // Whatever would race with a replaced entry races with the new one too.
        self.0
            .retain(|entry| !(ordered(entry) && footprint.replaces(&entry.footprint)));
        let mut runs = 0;
        let kept = self.0.iter().rev().take(ENTRIES - 1).take_while(|entry| {
            runs += entry.footprint.reads.len() + entry.footprint.writes.len();
            runs <= RUNS
        });
        let forgotten = self.0.len() - kept.count();
        self.0.drain(..forgotten);
        let (timeline, count) = (work.timeline, work.count);
        self.0.push(Entry {
            timeline,
            count,
            place: work.place.clone(),
            actor: actor.clone(),
            footprint,
        });
        Ok(())
    }
}

impl Entry {
    fn compare(&self, new: &Footprint) -> Result<(), Conflict> {
        let old = &self.footprint;
        let pairs = [
            (&new.writes, true, &old.writes, "wrote"),
            (&new.reads, false, &old.writes, "wrote"),
            (&new.writes, true, &old.reads, "read"),
        ];
        for (new, wrote, old, verb) in pairs {
            if let Some((offset, site)) = first_overlap(new, old) {
                let line: Option<Location> = self.actor.lines.as_ref().map(|lines| lines.of(site));
                let line = line.map_or(String::new(), |line| format!(" ({line})"));
                let other = format!("{} {verb} it {}{line}", self.actor.name, self.place);
                return Err(Conflict {
                    offset,
                    wrote,
                    other,
                });
            }
        }
        Ok(())
    }
}

impl Footprint {
    fn replaces(&self, old: &Footprint) -> bool {
        covers(&self.writes, &old.writes)
            && (covers(&self.reads, &old.reads) || covers(&self.writes, &old.reads))
    }
}

/// The first byte in both lists that is not strong in both, and the site of the old run there.
fn first_overlap(new: &[Run], old: &[Run]) -> Option<(u64, u32)> {
    new.iter().find_map(|new| {
        let after = &old[old.partition_point(|old| old.end <= new.start)..];
        let old = after
            .iter()
            .take_while(|old| old.start < new.end)
            .find(|old| !(old.strong && new.strong))?;
        Some((old.start.max(new.start), old.site))
    })
}

fn covers(outer: &[Run], inner: &[Run]) -> bool {
    inner.iter().all(|inner| {
        let mut reached = inner.start;
        for outer in &outer[outer.partition_point(|outer| outer.end <= inner.start)..] {
            if outer.start > reached || reached >= inner.end {
                break;
            }
            reached = outer.end;
        }
        reached >= inner.end
    })
}
