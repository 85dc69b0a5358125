//! What a profiler is told of a replay of the driver's graph.

use super::step::{Op, Step};
use crate::ranges::{self, Key};

/// Call this just before the launch. It does nothing unless ranges were recorded into the graph.
#[cold]
pub(super) fn announce(steps: &[Step]) {
    if steps.iter().any(|step| !step.ranges.is_empty()) {
        let work = steps.iter();
        ranges::announce(work.filter_map(|step| Some((key(step)?, &*step.ranges))));
    }
}

/// What the profiler will see of a step, if anything.
fn key(step: &Step) -> Option<Key> {
    match &step.op {
        Op::Launch(..) => {
            let (code, launch) = step
                .code()
                .filter(|(_, launch)| !launch.geometry.is_empty())?;
            let sizes = [launch.geometry.grid, launch.geometry.block];
            let [grid, block] = sizes.map(|sizes| sizes.map(|size| size as u32));
            Some(code.0.profile_key.launched_with(grid, block))
        }
        Op::Fill(_) => Some(Key::FILL),
        Op::Copy(_) => Some(Key::COPY),
        Op::Test { .. } => Some(Key::TEST),
        Op::Foreign(_) => Some(Key::UNKNOWN),
        _ => None,
    }
}
