//! Puts the work of a CUDA graph under the ranges that kiln recorded into that graph.
//!
//! Work belongs to the ranges that are open when it is enqueued, but one call enqueues a whole
//! graph. So just before that call, kiln walks through the graph's steps, opens and closes their
//! ranges, and *announces* when it passed each step. The work that CUPTI then reports for the call
//! is matched with those steps, and takes their times as its time of enqueueing.
//!
//! An announcement is text, so that an NVTX mark can carry it to the injected library.

use std::collections::{HashMap, HashSet, VecDeque};
use std::fmt::Write;
use std::sync::Mutex;

use crate::recording::{self, lock};
use crate::{Activity, Kind, Message, cupti};

/// The start of an announcement. Each step follows as two hexadecimal numbers: its key and its time.
pub const PREFIX: &str = "kiln graph steps";
/// The oldest replays are forgotten once those that wait for their work have this many steps.
const STEP_LIMIT: usize = 1 << 20;
/// CUPTI reports calls a few times a second, so this many announcements are never waiting for it.
const ANNOUNCEMENT_LIMIT: usize = 1 << 15;
const UNMATCHED: &str = "some work in a graph matches none of its steps, so it is not under the \
                         ranges that were recorded into the graph";

/// Stands for what CUPTI will report of a step. Steps that look alike have the same key.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Key(u64);

impl Key {
    /// Any amount of work that kiln cannot describe, such as another library's.
    pub const UNKNOWN: Self = Self(0);
    /// One copy.
    pub const COPY: Self = Self(1);
    /// One fill.
    pub const FILL: Self = Self(2);
    /// The kernel by which kiln passes a flag to a loop or a branch.
    pub const TEST: Self = Self(3);

    /// The kernel with this mangled name, still without a geometry.
    pub fn kernel(symbol: &[u8]) -> Self {
        Self(0xcbf2_9ce4_8422_2325).mix(symbol.iter().copied().map(u32::from))
    }

    /// One launch of this kernel.
    #[must_use]
    pub fn launched_with(self, grid: [u32; 3], block: [u32; 3]) -> Self {
        self.mix(grid.into_iter().chain(block))
    }

    /// This is FNV-1a. The hash of `std` may differ between a program and the injected library.
    fn mix(self, values: impl Iterator<Item = u32>) -> Self {
        let mix = |hash: u64, value| (hash ^ u64::from(value)).wrapping_mul(0x100_0000_01b3);
        Self(values.fold(self.0, mix))
    }

    fn of(work: &Activity) -> Self {
        // kiln and the driver both run some of a graph's transfers as kernels of their own.
        match (work.kind, &*work.name, work.grid.zip(work.block)) {
            (Kind::Fill, ..) | (_, "kiln_fill" | "memset32", _) => Self::FILL,
            (_, "memcpy32_post" | "memcpy128", _) | (.., None) => Self::COPY,
            (_, "kiln_condition", _) => Self::TEST,
            (_, name, Some((grid, block))) => {
                Self::kernel(name.as_bytes()).launched_with(grid, block)
            }
        }
    }

    fn is_transfer(self) -> bool {
        [Self::COPY, Self::FILL].contains(&self)
    }
}

/// The announcement of these steps, each with the time at which it was passed.
pub fn announcement(steps: &[(Key, u64)]) -> String {
    let mut text = String::from(PREFIX);
    for (Key(key), time) in steps {
        let _ = write!(text, " {key:x} {time:x}");
    }
    text
}

/// Announcements whose launch CUPTI has not yet reported, each with its thread and time.
static ANNOUNCED: Mutex<VecDeque<(u32, u64, String)>> = Mutex::new(VecDeque::new());

/// Takes the announcement for the graph that this thread launches next. Only CUPTI sees inside one.
pub fn announce(text: &str) {
    if recording::is_recording() && cupti::is_attached() {
        keep(text);
    }
}

pub(crate) fn keep(text: &str) {
    let mut announced = lock(&ANNOUNCED);
    if announced.len() == ANNOUNCEMENT_LIMIT {
        announced.pop_front();
    }
    announced.push_back((recording::thread_id(), recording::now(), text.into()));
}

/// Where a piece of work came from.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Origin {
    /// CUPTI's number for the call that enqueued it.
    pub correlation: u32,
    /// For a kernel in a graph, else 0: the graph in the high half, and in the low half a number
    /// that grows in the order in which the nodes were added.
    pub node: u64,
}

/// The announced replays whose work may still come.
#[derive(Default)]
pub(crate) struct Replays {
    by_correlation: HashMap<u32, Replay>,
    oldest_first: VecDeque<u32>,
    steps: usize,
    has_warned: bool,
}

struct Replay {
    steps: Vec<(Key, u64)>,
    /// The step after the latest kernel that has had its work.
    reached: usize,
    /// Filled in when the first work comes: for each key, the steps that have had none, last first.
    unmatched: HashMap<Key, Vec<usize>>,
    /// The times of the nodes so far, which come again if they are in a loop.
    node_times: HashMap<u64, u64>,
}

impl Replays {
    /// Ties a call that launches a graph to its thread's latest announcement, if that is not yet taken.
    pub fn launched(&mut self, correlation: u32, call: &Activity) {
        // The call's middle allows for CUPTI's clock being a little ahead or behind.
        let middle = call.start.unwrap_or(0) + call.duration / 2;
        let (mut announced, mut latest) = (lock(&ANNOUNCED), None);
        let mut index = 0;
        while let Some(&(thread, ..)) = announced.get(index).filter(|next| next.1 <= middle) {
            if thread == call.stream {
                latest = announced.remove(index).map(|(.., text)| text);
            } else {
                index += 1;
            }
        }
        drop(announced);
        let Some(replay) = latest.as_deref().and_then(Replay::parse) else {
            return;
        };
        self.steps += replay.steps.len();
        self.by_correlation.insert(correlation, replay);
        self.oldest_first.push_back(correlation);
        while self.steps > STEP_LIMIT && self.oldest_first.len() > 1 {
            let oldest = self.oldest_first.pop_front();
            let oldest = oldest.and_then(|oldest| self.by_correlation.remove(&oldest));
            self.steps -= oldest.map_or(0, |replay| replay.steps.len());
        }
    }

    /// Gives the announced graphs' work its steps' times, and passes all of `work` on in its order.
    pub fn pass_on(&mut self, mut work: Vec<(Origin, Activity)>, out: &mut Vec<Message>) {
        let is_announced = |origin: &Origin| self.by_correlation.contains_key(&origin.correlation);
        let mut announced =
            Vec::from_iter(work.iter_mut().filter(|(origin, _)| is_announced(origin)));
        announced.sort_by_key(|(origin, activity)| (origin.correlation, activity.start));
        for launch in announced.chunk_by_mut(|a, b| a.0.correlation == b.0.correlation) {
            let replay = self.by_correlation.get_mut(&launch[0].0.correlation);
            if replay.is_some_and(|replay| !replay.place(launch)) && !self.has_warned {
                self.has_warned = true;
                out.push(Message::Note(UNMATCHED.into()));
            }
        }
        out.extend(work.into_iter().map(|(_, work)| Message::Activity(work)));
    }
}

impl Replay {
    fn parse(announcement: &str) -> Option<Self> {
        let words = announcement.strip_prefix(PREFIX)?.split_ascii_whitespace();
        let numbers: Option<Vec<_>> = words
            .map(|word| u64::from_str_radix(word, 16).ok())
            .collect();
        Some(Self {
            steps: Vec::from_iter(numbers?.chunks_exact(2).map(|pair| (Key(pair[0]), pair[1]))),
            reached: 0,
            unmatched: HashMap::new(),
            node_times: HashMap::new(),
        })
    }

    /// Takes work in the order in which it started. Returns whether all of it found a step.
    fn place(&mut self, work: &mut [&mut (Origin, Activity)]) -> bool {
        if self.unmatched.is_empty() {
            for (index, (key, _)) in self.steps.iter().enumerate().rev() {
                self.unmatched.entry(*key).or_default().push(index);
            }
        }
        // Kernels that look alike may run side by side, and then only their nodes tell which is
        // which. The nodes of loops and of other libraries are numbered apart, so there starts must do.
        let graphs = work.iter().map(|(origin, _)| origin.node >> 32);
        let graphs = HashSet::<_>::from_iter(graphs.filter(|&graph| graph != 0));
        let has = |key| self.unmatched.contains_key(&key);
        if graphs.len() == 1 && !has(Key::UNKNOWN) && !has(Key::TEST) {
            work.sort_by_key(|(origin, _)| origin.node);
        }
        let mut all_placed = true;
        for (origin, activity) in work.iter_mut().map(|pair| &mut **pair) {
            let known = self.node_times.get(&origin.node).copied();
            let time = known.or_else(|| self.next_time(Key::of(activity)));
            self.node_times.extend(
                time.filter(|_| origin.node != 0)
                    .map(|time| (origin.node, time)),
            );
            activity.host_start = time.or(activity.host_start);
            all_placed &= time.is_some();
        }
        all_placed
    }

    fn next_time(&mut self, key: Key) -> Option<u64> {
        if let Some(index) = self.unmatched.get_mut(&key).and_then(Vec::pop) {
            if !key.is_transfer() {
                self.reached = self.reached.max(index + 1);
            }
            return Some(self.steps[index].1);
        }
        // Other libraries' work keeps its place among the steps, so this is from the unknown steps
        // that come next. If there are several, they have to be in the same ranges.
        let next = self.steps[self.reached..].iter();
        let next = next.filter(|(key, _)| !key.is_transfer());
        let mut unknown = next.take_while(|(key, _)| *key == Key::UNKNOWN);
        let (_, time) = unknown.next()?;
        unknown.all(|(_, other)| other == time).then_some(*time)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRAPH: u64 = 2 << 32;
    const BODY: u64 = 3 << 32;
    const CALL: u64 = 999;

    fn key(name: &str) -> Key {
        Key::kernel(name.as_bytes()).launched_with([1; 3], [1; 3])
    }

    /// The times of enqueueing that the batches of work get, and how many notes there are. Each piece
    /// of work is a name and a node, and starts after the one before it.
    fn place(steps: &[(Key, u64)], batches: &[&[(&str, u64)]]) -> (Vec<u64>, usize) {
        let (mut replays, mut out) = (Replays::default(), Vec::new());
        keep(&announcement(steps));
        let call = recording::host_span(Kind::Call, "cuGraphLaunch".into(), recording::now());
        // The second launch is of a graph without ranges.
        replays.launched(5, &call);
        replays.launched(6, &call);
        assert_eq!(replays.oldest_first, [5]);
        for batch in batches {
            let work = batch.iter().zip(0..).map(|(&(name, node), start)| {
                let work = Activity {
                    kind: if node == 0 { Kind::Fill } else { Kind::Kernel },
                    name: name.into(),
                    start: Some(start),
                    host_start: Some(CALL),
                    grid: Some([1; 3]),
                    block: Some([1; 3]),
                    ..Activity::default()
                };
                (
                    Origin {
                        correlation: 5,
                        node,
                    },
                    work,
                )
            });
            replays.pass_on(work.collect(), &mut out);
        }
        let times = Vec::from_iter(out.iter().filter_map(|message| match message {
            Message::Activity(work) => work.host_start,
            _ => None,
        }));
        let notes = out.len() - times.len();
        (times, notes)
    }

    #[test]
    fn kernels_that_look_alike_are_told_apart_by_their_nodes() {
        let steps = [(key("a"), 1), (Key::FILL, 2), (key("a"), 3), (key("a"), 4)];
        let first = [("a", GRAPH + 2), ("a", GRAPH), ("memset", 0)];
        assert_eq!(
            place(&steps, &[&first, &[("a", GRAPH + 3)]]),
            (vec![3, 1, 2, 4], 0)
        );
    }

    #[test]
    fn each_turn_of_a_loop_finds_its_steps_again() {
        let steps = [(key("a"), 1), (key("a"), 2), (key("a"), 3), (key("a"), 4)];
        let work = [GRAPH, BODY, BODY + 1, BODY, BODY + 1, GRAPH + 2].map(|node| ("a", node));
        assert_eq!(place(&steps, &[&work]), (vec![1, 2, 3, 2, 3, 4], 0));
    }

    /// CUDA 13.0 numbers a loop's body after the rest of the same graph.
    #[test]
    fn a_body_that_is_numbered_last_keeps_its_place() {
        let steps = [(Key::TEST, 1), (key("a"), 2), (key("a"), 3)];
        let work = [
            ("kiln_condition", GRAPH),
            ("a", GRAPH + 3),
            ("a", GRAPH + 2),
        ];
        assert_eq!(place(&steps, &[&work]), (vec![1, 2, 3], 0));
    }

    #[test]
    fn another_librarys_work_is_placed_unless_that_is_a_guess() {
        let unknown = |time| (Key::UNKNOWN, time);
        let steps = [
            unknown(1),
            unknown(1),
            (key("a"), 2),
            unknown(3),
            unknown(4),
        ];
        let work = [
            ("gemm", BODY),
            ("a", GRAPH),
            ("gemm", BODY + 1),
            ("gemm", BODY + 2),
        ];
        assert_eq!(place(&steps, &[&work]), (vec![1, 2, CALL, CALL], 1));
    }
}
