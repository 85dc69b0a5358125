//! Times versions of a graph against each other, and leaves no trace in its memory.
//!
//! All that the graph writes is saved first, and put back after each replay, so every kernel sees
//! its real input. The stream's lock is held throughout, so no other thread sees what lies between.

use std::time::{Duration, Instant};

use super::Graph;
use super::native::Native;
use super::order::{self, InOrder};
use super::replay::Replay;
use super::step::{Held, Op};
use crate::error::bail;
use crate::vocabulary::{Command, MemoryCopy};
use crate::{Buffer, Event, Result, Stream};

/// A comparison has rounds for this long, within the two bounds.
const ENOUGH: Duration = Duration::from_millis(12);
const FEWEST_ROUNDS: usize = 5;
const MOST_ROUNDS: usize = 41;

/// Room for a copy of each range that a graph writes.
pub(super) struct Trial<'s> {
    stream: &'s Stream,
    saved: Vec<(Held, Buffer<u8>)>,
}

impl Graph {
    /// Why the graph must not be run unasked, or its effects could not be undone.
    pub(super) fn obstacle_to_trials(&self) -> Option<String> {
        if let Some(why) = self.why_step_by_step() {
            return Some(why.into());
        }
        let obstacle = self.steps.iter().find_map(|step| match &step.op {
            Op::Call(_) => Some("it holds a callback"),
            Op::Foreign(_) => Some("it holds another library's work"),
            Op::Launch(kernel, launch) => InOrder::of(kernel, launch).map(|why| match why {
                InOrder::RawPointer => "it holds a raw pointer",
                _ => "a launch may follow pointers that it does not declare",
            }),
            _ => None,
        });
        let has_no_range = || self.writes().any(|held| held.bytes == usize::MAX);
        let obstacle = obstacle
            .or_else(|| has_no_range().then_some("it writes an image or a module's variables"));
        obstacle.map(String::from)
    }

    /// The writes to device memory that outlast a replay.
    fn writes(&self) -> impl Iterator<Item = &Held> {
        let steps = self
            .steps
            .iter()
            .filter(|step| !matches!(step.op, Op::Test { .. }));
        let is_host = |held: &Held| {
            self.slots
                .iter()
                .any(|slot| std::sync::Arc::ptr_eq(&slot.resource, &held.resource))
        };
        let uses = steps.flat_map(|step| &step.uses);
        uses.filter(move |held| {
            held.write && held.bytes > 0 && held.temporary.is_none() && !is_host(held)
        })
    }
}

impl<'s> Trial<'s> {
    pub fn new(stream: &'s Stream, graph: &Graph) -> Result<Self> {
        let mut ranges: Vec<_> = graph.writes().cloned().collect();
        ranges.sort_unstable_by_key(|held| (held.key(), held.offset));
        ranges.dedup_by(|next, range| {
            let joins = next.key() == range.key() && next.offset <= range.end();
            if joins {
                range.bytes = range.end().max(next.end()) - range.offset;
            }
            joins
        });
        // SAFETY: each comparison writes them before it reads them.
        let with_room =
            |range: Held| unsafe { stream.uninit(range.bytes) }.map(|room| (range, room));
        let saved = ranges.into_iter().map(with_room).collect::<Result<_>>()?;
        Ok(Self { stream, saved })
    }

    /// The median time of each version's replay. They take turns.
    pub fn compare(&self, graph: &Graph, mut versions: [&mut Native; 2]) -> Result<[Duration; 2]> {
        let (stream, queue) = (self.stream, &self.stream.queue);
        let copy_all = |is_saving: bool| {
            self.saved.iter().try_for_each(|(range, room)| {
                let ends = [range.get().span.place(), room.span().place()];
                let copy = MemoryCopy::linear(
                    ends[usize::from(is_saving)],
                    ends[usize::from(!is_saving)],
                    range.bytes,
                );
                // SAFETY: the range is the graph's, which is ordered, and the room is this stream's alone.
                unsafe { queue.issue(Command::Copy(&copy)) }
            })
        };
        let host = || {
            // SAFETY: the graph is borrowed, so nothing has its pinned memory but its replays, and each
            // use below comes after a wait for those.
            graph.slots.iter().map(|slot| unsafe {
                std::slice::from_raw_parts_mut(slot.address.get::<u8>(), slot.bytes)
            })
        };

        let replay = Replay {
            stream,
            uses: &graph.uses,
            mailbox: graph.mailbox.as_deref(),
        };
        let times = replay.ordered(|| {
            if order::outdated(&graph.steps, &graph.watched)
                .next()
                .is_some()
            {
                bail!(
                    InvalidInput,
                    "an address was taken while the graph was being optimised; try again"
                );
            }
            queue.synchronize()?;
            let host_before: Vec<_> = host().map(|memory| memory.to_vec()).collect();
            copy_all(true)?;
            let (mut times, began) = ([Vec::new(), Vec::new()], Instant::now());
            // The first round warms both up, and does not count.
            for round in 0..=MOST_ROUNDS {
                for turn in [round % 2, 1 - round % 2] {
                    let start = Event::record(queue, true)?;
                    let end = replay
                        .launch(versions[turn].instance())
                        .and_then(|()| Event::record(queue, true));
                    copy_all(false)?;
                    queue.synchronize()?;
                    host()
                        .zip(&host_before)
                        .for_each(|(memory, before)| memory.copy_from_slice(before));
                    times[turn].extend((round > 0).then_some(end?.since(&start)?));
                }
                if round >= FEWEST_ROUNDS && began.elapsed() > ENOUGH {
                    break;
                }
            }
            Ok(times.map(|mut times| {
                times.sort_unstable();
                times[times.len() / 2]
            }))
        })?;
        // The time of a kernel that fails its checks says nothing.
        queue.finish().map(|()| times)
    }
}
