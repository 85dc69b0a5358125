//! Finds a graph's edges from what its steps read and write.
//!
//! Each resource is cut into segments that remember their last writer and its readers. A read
//! follows the writers of the segments that it covers. A write follows their readers, or their
//! writer if there are none. A short search then drops the edges that other edges imply.
//!
//! The work stays linear in the number of steps. Where many nodes would each follow many others,
//! one empty node joins them, and the search has a budget: an edge that it misses is harmless.

use std::collections::{BTreeMap, HashMap};

use smallvec::SmallVec;

use super::step::{Op, Step};

/// More nodes than this in one segment's list are joined before the list is copied or reused.
const JOIN_ABOVE: usize = 16;
/// The edges that the search for redundant ones may visit, besides 8 for each candidate.
const SEARCH_BUDGET: usize = 512;

type Nodes = SmallVec<[u32; 2]>;

/// Nodes in an order in which they can run.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Plan(pub Vec<Node>);

#[derive(Debug, PartialEq)]
pub(super) struct Node {
    /// Its index in the recording. A join has none.
    pub step: Option<usize>,
    /// Indices in the same plan.
    pub after: Nodes,
    pub body: Plan,
}

/// Plans `steps`, whose first has index `first` in the recording.
pub(super) fn plan(steps: &[Step], first: usize) -> Plan {
    let mut planner = Planner::default();
    let mut at = 0;
    while let Some(step) = steps.get(at) {
        let whole = &steps[at..at + step.extent()];
        let touches = whole.iter().flat_map(|step| &step.uses).map(|held| Touch {
            resource: held.key(),
            start: held.offset,
            end: held.end(),
            write: held.write,
        });
        let in_order = whole.iter().any(|step| step.in_order.is_some());
        let node = planner.add(first + at, touches, in_order);
        if let Op::Branch { .. } = step.op {
            planner.graph.nodes[node as usize].body = plan(&whole[1..], first + at + 1);
        }
        at += whole.len();
    }
    Plan(planner.graph.nodes)
}

#[derive(Clone, Copy, Debug)]
struct Touch {
    resource: usize,
    start: usize,
    end: usize,
    write: bool,
}

#[derive(Clone, Default)]
struct Segment {
    writer: Option<u32>,
    readers: Vec<u32>,
}

/// Each key starts a segment that runs to the next key.
struct Segments(BTreeMap<usize, Segment>);

#[derive(Default)]
struct Planner {
    graph: Dag,
    /// Only what was touched since the last in-order node.
    resources: HashMap<usize, Segments>,
}

#[derive(Default)]
struct Dag {
    nodes: Vec<Node>,
    /// Every node's edges before any was dropped. They make short paths for the search.
    all_edges: Vec<Nodes>,
    has_successor: Vec<bool>,
    /// The node whose search last reached each node, plus one.
    reached_by: Vec<u32>,
    last_in_order: Option<u32>,
}

impl Planner {
    fn add(
        &mut self,
        step: usize,
        touches: impl Iterator<Item = Touch> + Clone,
        in_order: bool,
    ) -> u32 {
        let Self { graph, resources } = self;
        if in_order {
            let since = graph.last_in_order.unwrap_or(0)..graph.nodes.len() as u32;
            let leaves = since
                .filter(|&node| !graph.has_successor[node as usize])
                .collect();
            let node = graph.add(Some(step), leaves);
            graph.last_in_order = Some(node);
            *resources = HashMap::new();
            return node;
        }

        let touches = touches.filter(|touch| touch.start < touch.end);
        let mut after = Nodes::new();
        for touch in touches.clone() {
            let untouched = || Segments(BTreeMap::from([(0, Segment::default())]));
            let segments = resources.entry(touch.resource).or_insert_with(untouched);
            segments.isolate(touch, graph);
            for (_, segment) in segments.0.range(touch.start..touch.end) {
                match touch.write && !segment.readers.is_empty() {
                    true => after.extend_from_slice(&segment.readers),
                    false => after.extend(segment.writer),
                }
            }
        }
        let node = graph.add(Some(step), after);
        for touch in touches {
            if let Some(segments) = resources.get_mut(&touch.resource) {
                segments.note(touch, node);
            }
        }
        node
    }
}

impl Segments {
    fn cut(&mut self, at: usize, mut before_copy: impl FnMut(&mut Segment)) {
        if let Some((&start, segment)) = self.0.range_mut(..=at).next_back()
            && start != at
        {
            before_copy(segment);
            let copy = segment.clone();
            self.0.insert(at, copy);
        }
    }

    /// Makes `touch` start and end at segments' bounds, and a read cover only a few.
    fn isolate(&mut self, touch: Touch, graph: &mut Dag) {
        for at in [touch.start, touch.end] {
            self.cut(at, |segment| graph.shorten(&mut segment.readers));
        }
        if !touch.write
            && self
                .0
                .range(touch.start..touch.end)
                .nth(JOIN_ABOVE)
                .is_some()
        {
            let (mut writers, mut merged) = (Nodes::new(), Segment::default());
            for segment in self.take(touch) {
                writers.extend(segment.writer);
                merged.readers.extend(segment.readers);
            }
            graph.shorten(&mut merged.readers);
            merged.writer = (!writers.is_empty()).then(|| graph.add(None, writers));
            self.0.insert(touch.start, merged);
        }
    }

    fn take(&mut self, touch: Touch) -> Vec<Segment> {
        let starts: Vec<_> = self
            .0
            .range(touch.start..touch.end)
            .map(|(&start, _)| start)
            .collect();
        starts
            .iter()
            .filter_map(|start| self.0.remove(start))
            .collect()
    }

    fn note(&mut self, touch: Touch, node: u32) {
        // Another touch of the same node may have merged the bounds away.
        self.cut(touch.start, |_| {});
        self.cut(touch.end, |_| {});
        if touch.write {
            self.take(touch);
            let written = Segment {
                writer: Some(node),
                readers: Vec::new(),
            };
            self.0.insert(touch.start, written);
        } else {
            self.0
                .range_mut(touch.start..touch.end)
                .for_each(|(_, s)| s.readers.push(node));
        }
    }
}

impl Dag {
    fn shorten(&mut self, nodes: &mut Vec<u32>) {
        if nodes.len() > JOIN_ABOVE {
            *nodes = vec![self.add(None, nodes.drain(..).collect())];
        }
    }

    fn add(&mut self, step: Option<usize>, mut after: Nodes) -> u32 {
        let node = self.nodes.len() as u32;
        if after.is_empty() {
            after.extend(self.last_in_order);
        }
        after.sort_unstable();
        after.dedup();
        after
            .iter()
            .for_each(|&earlier| self.has_successor[earlier as usize] = true);
        let needed = self.without_implied(&after, node + 1);
        self.nodes.push(Node {
            step,
            after: needed,
            body: Plan::default(),
        });
        self.all_edges.push(after);
        self.has_successor.push(false);
        self.reached_by.push(0);
        node
    }

    /// Searches back from all of `after` at once. Any of them that is reached is implied.
    fn without_implied(&mut self, after: &Nodes, mark: u32) -> Nodes {
        let [oldest, _, ..] = after[..] else {
            return after.clone();
        };
        let mut budget = SEARCH_BUDGET + 8 * after.len();
        let mut frontier: Vec<u32> = after.iter().rev().copied().collect();
        let mut next = 0;
        while let Some(&node) = frontier.get(next).filter(|_| budget > 0) {
            let edges = self.all_edges[node as usize].iter().rev();
            for &earlier in edges.take_while(|&&earlier| earlier >= oldest).take(budget) {
                budget -= 1;
                if std::mem::replace(&mut self.reached_by[earlier as usize], mark) != mark {
                    frontier.push(earlier);
                }
            }
            next += 1;
        }
        after
            .iter()
            .copied()
            .filter(|&node| self.reached_by[node as usize] != mark)
            .collect()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    type Program = Vec<(Vec<Touch>, bool)>;

    fn planned(program: &Program) -> Vec<Node> {
        let mut planner = Planner::default();
        for (step, (touches, in_order)) in program.iter().enumerate() {
            planner.add(step, touches.iter().copied(), *in_order);
        }
        planner.graph.nodes
    }

    fn touch(resource: usize, start: usize, end: usize, write: bool) -> Touch {
        Touch {
            resource,
            start,
            end,
            write,
        }
    }

    fn programs(steps: usize, bytes: usize, writes: f64) -> impl Strategy<Value = Program> {
        let length = prop_oneof![0..3usize, 0..bytes];
        let touches = (0..2usize, 0..bytes, length, prop::bool::weighted(writes))
            .prop_map(|(resource, start, len, write)| touch(resource, start, start + len, write));
        let step = (
            prop::collection::vec(touches, 0..4),
            prop::bool::weighted(0.01),
        );
        prop::collection::vec(step, 0..steps)
    }

    fn conflict(
        (a, a_in_order): &(Vec<Touch>, bool),
        (b, b_in_order): &(Vec<Touch>, bool),
    ) -> bool {
        let clash = |a: &Touch, b: &Touch| {
            a.resource == b.resource
                && (a.write || b.write)
                && a.start.max(b.start) < a.end.min(b.end)
        };
        *a_in_order || *b_in_order || a.iter().any(|a| b.iter().any(|b| clash(a, b)))
    }

    /// `result[i][j]` says whether node `i` runs after node `j`.
    fn closure(nodes: &[Node]) -> Vec<Vec<bool>> {
        let mut follows: Vec<Vec<bool>> = Vec::new();
        for node in nodes {
            let reaches = |j| {
                node.after
                    .iter()
                    .any(|&p| p as usize == j || follows[p as usize][j])
            };
            follows.push((0..nodes.len()).map(reaches).collect());
        }
        follows
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 150, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn steps_that_conflict_are_ordered(program in prop_oneof![programs(150, 80, 0.5), programs(150, 80, 0.05)]) {
            let nodes = planned(&program);
            let follows = closure(&nodes);
            let steps = || nodes.iter().enumerate().filter_map(|(i, node)| Some((i, node.step?)));
            for (i, later) in steps() {
                for (j, earlier) in steps().take_while(|&(j, _)| j < i) {
                    prop_assert!(follows[i][j] || !conflict(&program[earlier], &program[later]));
                }
            }
        }

        #[test]
        fn a_small_graph_has_only_edges_that_are_needed(program in programs(16, 6, 0.4)) {
            let nodes = planned(&program);
            prop_assume!(nodes.len() == program.len());
            let follows = closure(&nodes);
            for (i, node) in nodes.iter().enumerate() {
                for &earlier in &node.after {
                    prop_assert!(conflict(&program[earlier as usize], &program[i]));
                    prop_assert!(!node.after.iter().any(|&p| follows[p as usize][earlier as usize]));
                }
            }
        }
    }

    #[test]
    fn a_long_chain_that_reads_one_input_has_one_edge_a_node() {
        let mut program = vec![(vec![touch(0, 0, 8, true)], false)];
        program.resize(
            5000,
            (vec![touch(0, 0, 8, false), touch(1, 0, 8, true)], false),
        );
        program.push((vec![touch(0, 0, 8, true)], false));
        let nodes = planned(&program);
        assert!((1..nodes.len()).all(|i| nodes[i].after[..] == [i as u32 - 1]));
    }

    #[test]
    fn many_readers_of_many_parts_need_no_edge_for_each_pair() {
        let parts = (0..2000).map(|i| (vec![touch(0, i, i + 1, true)], false));
        let readers = (0..2000).map(|_| (vec![touch(0, 0, 2000, false)], false));
        let program: Program = parts.clone().chain(readers).chain(parts).collect();
        let edges: usize = planned(&program).iter().map(|node| node.after.len()).sum();
        assert!(edges < 2 * program.len(), "{edges}");
    }
}
