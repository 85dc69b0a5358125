//! A block: its shared memory, its barriers, and the turns of its warps.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash};
use std::rc::Rc;
use std::sync::Arc;

use super::access::View;
use super::step::{Pause, Runner};
use super::warp::{State, Warp};
use super::{Grid, Worker, lanes_where, unflatten};
use crate::check::clock::{BlockTime, Known, Release};
use crate::check::race::Shadow;
use crate::memory::{Allocation, Region, RegionKind};
use crate::program::{
    ALL_LANES, Action, Barrier, Op, Reduction, Reg, SHARED_WINDOW, lanes, shared_address,
};
use crate::report::{Report, ReportKind};

const BARRIERS: usize = 16;

/// Who has reached one of a block's barriers.
#[derive(Default)]
struct Arrivals {
    /// The lanes of each warp.
    lanes: [u32; 32],
    /// The threads that it waits for, or 0 for all.
    expected: u32,
    /// The op and thread that came first.
    first: Option<(u32, u32)>,
    /// How many threads brought a true predicate.
    true_count: u32,
    /// What the warps knew, where not all of the block takes part.
    known: Known,
}

/// What the warps of a block share.
#[derive(Default)]
pub(super) struct Common {
    pub index: u64,
    pub position: [u32; 3],
    /// By slot.
    pub shared: Vec<Rc<View>>,
    pub time: BlockTime,
    /// What fences have left at addresses for the threads of this block.
    pub released: HashMap<u64, Known>,
    pub released_bytes: u64,
    barriers: [Arrivals; BARRIERS],
    /// A bit for each barrier that a thread has reached.
    in_use: u32,
    /// The last stores of threads that have ended, each with one such thread.
    final_stores: Vec<(u32, u32)>,
}

pub(super) struct Block {
    common: Common,
    /// A warp has registers only from its first turn to its end.
    warps: Vec<Option<Box<Warp>>>,
    /// The lanes of each warp that have not ended.
    live: Vec<u32>,
}

pub(super) enum Round {
    Busy,
    Polling,
    Ended,
}

impl Block {
    pub fn new(grid: &Grid<'_>) -> Result<Self, Report> {
        let mut common = Common::default();
        for (slot, variable) in grid.program.shared.iter().enumerate() {
            let (len, name) = match variable.size {
                Some(size) => (size, format!("the shared variable `{}`", variable.name)),
                None => (
                    grid.launch.shared_bytes.into(),
                    "dynamic shared memory".into(),
                ),
            };
            grid.budget.take(len + 1024)?;
            let region = Region {
                address: SHARED_WINDOW + shared_address(slot),
                len,
                kind: RegionKind::Device,
            };
            let allocation = Arc::new(Allocation::new(region, Some(name), grid.checked)?);
            common.shared.push(Rc::new(View {
                allocation,
                shadow: grid.checked.then(|| Arc::new(Shadow::new(region))),
                is_shared: true,
            }));
        }
        Ok(Self {
            common,
            warps: grid.thread_indices.iter().map(|_| None).collect(),
            live: Vec::new(),
        })
    }

    pub fn start(&mut self, grid: &Grid<'_>, index: u64) {
        let (threads, common) = (grid.launch.threads(), &mut self.common);
        self.live.clear();
        self.live.extend(
            (0..threads)
                .step_by(32)
                .map(|first| ALL_LANES >> (first + 32).saturating_sub(threads)),
        );
        (common.index, common.position, common.time) = (
            index,
            unflatten(index, grid.launch.grid),
            BlockTime::default(),
        );
        lanes(std::mem::take(&mut common.in_use))
            .for_each(|number| common.barriers[number] = Arrivals::default());
        common.released.clear();
        grid.budget
            .give_back(std::mem::take(&mut common.released_bytes));
        common.final_stores.clear();
        for View { allocation, .. } in common.shared.iter().map(Rc::as_ref) {
            allocation
                .written
                .iter()
                .for_each(|written| written.set(0, allocation.region.len as usize, false));
        }
    }

    /// Gives each warp a turn.
    pub fn round(&mut self, grid: &Grid<'_>, worker: &mut Worker) -> Result<Round, Report> {
        let (mut busy, mut polling) = (false, false);
        for index in 0..self.warps.len() {
            let warp = match &mut self.warps[index] {
                _ if self.live[index] == 0 => continue,
                Some(warp) => warp,
                unstarted => {
                    let warp = unstarted.insert(
                        worker
                            .spare_warps
                            .pop()
                            .map_or_else(|| Warp::new(grid), Ok)?,
                    );
                    warp.start(grid, &self.common, index, self.live[index]);
                    warp
                }
            };
            let mut runner = Runner::new(grid, worker, &mut self.common, warp);
            match runner.run()? {
                Pause::Unfinished => busy = true,
                Pause::Polling => polling = true,
                Pause::Waiting => {}
            }
            runner.check_stop()?;
            self.live[index] = warp.live;
            if warp.live == 0 {
                worker.spare_warps.extend(self.warps[index].take());
            }
            for number in lanes(self.common.in_use) {
                busy |= self.open_barrier(grid, worker, number)?;
            }
        }
        match (self.live.iter().all(|&live| live == 0), busy, polling) {
            (true, ..) => Ok(Round::Ended),
            (_, true, _) => Ok(Round::Busy),
            (_, _, true) => Ok(Round::Polling),
            _ => Err(self.deadlock(grid)),
        }
    }

    /// Lets the threads at a barrier go on if all have come, and says whether they had. Threads that ended count as come.
    fn open_barrier(
        &mut self,
        grid: &Grid<'_>,
        worker: &mut Worker,
        number: usize,
    ) -> Result<bool, Report> {
        let arrivals = &self.common.barriers[number];
        let warps = || self.live.iter().zip(arrivals.lanes);
        let complete = if warps().rev().all(|(live, arrived)| live & !arrived == 0) {
            arrivals.expected as usize <= 32 * self.live.len()
        } else {
            arrivals.expected != 0
                && 32
                    * warps()
                        .filter(|(live, arrived)| *arrived != 0 && *live & !arrived == 0)
                        .count()
                    >= arrivals.expected as usize
        };
        if !complete {
            return Ok(false);
        }
        let mut arrivals = std::mem::take(&mut self.common.barriers[number]);
        self.common.in_use &= !(1 << number);
        if arrivals.expected == 0 {
            self.check_skipped(grid, worker, &arrivals)?;
            self.share_fences();
            self.warps
                .iter()
                .flatten()
                .for_each(|warp| arrivals.known.join(&warp.clock.known));
        }
        let (time, count) = (
            self.common.time.tick(),
            arrivals
                .lanes
                .iter()
                .map(|lanes| lanes.count_ones())
                .sum::<u32>(),
        );
        for warp in self.warps.iter_mut().flatten() {
            let arrived = arrivals.lanes[warp.index];
            if warp.live & !arrived != 0 {
                // Only part of this warp has come, so it belongs to the next use of the barrier.
                let next = &mut self.common.barriers[number];
                (next.lanes[warp.index], next.expected) = (arrived, arrivals.expected);
                self.common.in_use |= u32::from(arrived != 0) << number;
                continue;
            }
            for at in 0..warp.paths.len() {
                let path = warp.paths[at];
                let op = &grid.program.ops[path.pc as usize];
                if let (
                    Action::Barrier(Barrier {
                        reduction: Some(reduction),
                        ..
                    }),
                    true,
                ) = (&op.action, path.state == State::AtBarrier(number))
                {
                    let value = match reduction {
                        Reduction::Count => arrivals.true_count,
                        Reduction::All => (arrivals.true_count == count).into(),
                        Reduction::Any => (arrivals.true_count != 0).into(),
                    };
                    lanes(path.mask).for_each(|lane| warp.put(op.target, lane, value.into()));
                }
            }
            if warp.wake(State::AtBarrier(number), ALL_LANES, 1) {
                if arrivals.expected == 0 {
                    (warp.clock.block_time, warp.clock.known) = (time, arrivals.known.clone());
                } else {
                    warp.clock.known.join(&arrivals.known);
                }
            }
        }
        Ok(true)
    }

    /// Where each thread has a fence before a barrier, one thread's write after it announces the work of all.
    fn share_fences(&mut self) {
        for scope in 0..2 {
            let mut joint = None;
            for warp in self.warps.iter().flatten() {
                if let Some(release) = &warp.clock.releases[scope] {
                    release.add_to(
                        joint.get_or_insert_default(),
                        self.common.index as u32,
                        warp.index,
                    );
                }
            }
            if let Some(joint) = joint.map(Release::joint) {
                self.warps
                    .iter_mut()
                    .flatten()
                    .for_each(|warp| warp.clock.releases[scope] = Some(joint.clone()));
            }
        }
    }

    /// A thread may end before a barrier. It may not go around it, and do what the others do only after it.
    fn check_skipped(
        &self,
        grid: &Grid<'_>,
        worker: &mut Worker,
        arrivals: &Arrivals,
    ) -> Result<(), Report> {
        let Some((barrier, waiter)) = arrivals.first.filter(|_| !grid.has_given_up()) else {
            return Ok(());
        };
        for &(store, thread) in &self.common.final_stores {
            let only_after =
                || grid.program.reaches(barrier, store) && !grid.program.reaches(store, barrier);
            if *worker
                .comes_after
                .entry((barrier, store))
                .or_insert_with(only_after)
            {
                let message = format!("`{}` has a barrier that only some threads reach", grid.name);
                let other = grid.describe_thread(store, self.common.index, thread);
                let report = grid.report(
                    ReportKind::DivergentBarrier,
                    message,
                    barrier,
                    self.common.index,
                    waiter,
                );
                return Err(report.note(format!("another thread skipped it and went on {other}")));
            }
        }
        Ok(())
    }

    /// Each path's state, op and first thread.
    fn waiters(&self) -> impl Iterator<Item = (State, u32, u32)> {
        let warps = self.warps.iter().flatten();
        warps.flat_map(|warp| {
            warp.paths.iter().map(|path| {
                (
                    path.state,
                    path.pc,
                    warp.index as u32 * 32 + path.mask.trailing_zeros(),
                )
            })
        })
    }

    fn deadlock(&self, grid: &Grid<'_>) -> Report {
        let what = |state| match state {
            State::AtBarrier(number) => format!("at barrier {number}"),
            _ => "in a warp operation".into(),
        };
        let (state, op, thread) = self.waiters().next().unwrap_or((State::Ready, 0, 0));
        let message = format!(
            "deadlock: `{}` waits {} for threads that never come",
            grid.name,
            what(state)
        );
        let report = grid.report(ReportKind::Deadlock, message, op, self.common.index, thread);
        match self
            .waiters()
            .find(|other| (other.0, other.1) != (state, op))
        {
            Some((state, op, thread)) => report.note(format!(
                "another waits {} {}",
                what(state),
                grid.describe_thread(op, self.common.index, thread)
            )),
            None => report,
        }
    }

    pub fn polls_for_ever(&self, grid: &Grid<'_>) -> Report {
        let (_, op, thread) = self
            .waiters()
            .find(|(state, ..)| matches!(state, State::Polling | State::Ready))
            .unwrap_or((State::Ready, 0, 0));
        let message = format!(
            "deadlock: `{}` waits in a loop for a value that no running thread will write",
            grid.name
        );
        grid.report(ReportKind::Deadlock, message, op, self.common.index, thread)
    }

    pub fn hash_state(&self, hasher: &mut DefaultHasher) {
        for warp in self.warps.iter().flatten() {
            (&warp.paths, warp.rows.as_flattened()).hash(hasher);
            warp.stacks
                .iter()
                .for_each(|stack| stack.bytes.hash(hasher));
        }
    }
}

impl Runner<'_> {
    /// Notes that the lanes of `mask` have reached a barrier, and gives its number.
    pub(super) fn arrive(&mut self, op: &Op, barrier: Barrier, mask: u32) -> Result<usize, Report> {
        let lane = mask.trailing_zeros() as usize;
        let [number, expected] = [0, 1].map(|index| self.warp.get(op.sources[index], lane) as u32);
        if number as usize >= BARRIERS || expected % 32 != 0 {
            let deed = format!(
                "used barrier {number} for {expected} threads; there are {BARRIERS} barriers, for whole warps"
            );
            return Err(self.kernel_fault(ReportKind::DivergentBarrier, &deed, mask));
        }
        let arrivals = &mut self.block.barriers[number as usize];
        let (first, first_thread) = *arrivals
            .first
            .get_or_insert((self.pc, (self.warp.index * 32 + lane) as u32));
        let whole_block_op = |pc: u32| {
            let op = &self.grid.program.ops[pc as usize];
            matches!(op.action, Action::Barrier(Barrier { aligned: true, .. }))
                && op.sources[1] == Reg::ZERO
        };
        if first != self.pc && barrier.aligned && whole_block_op(first) && whole_block_op(self.pc) {
            let other = self
                .grid
                .describe_thread(first, self.block.index, first_thread);
            let report = self.kernel_fault(
                ReportKind::DivergentBarrier,
                "has a barrier that only some threads reach",
                mask,
            );
            return Err(report.note(format!("another thread waits at a different one {other}")));
        }
        arrivals.lanes[self.warp.index] |= mask;
        arrivals.expected = expected;
        if barrier.reduction.is_some() {
            arrivals.true_count +=
                (lanes_where(&self.warp.rows[op.sources[2].low as usize], |flag| {
                    flag != 0
                }) & mask)
                    .count_ones();
        }
        if expected != 0 && self.grid.checked {
            self.warp.clock.release(self.block.time.tick()).add_to(
                &mut arrivals.known,
                self.block.index as u32,
                self.warp.index,
            );
        }
        self.block.in_use |= 1 << number;
        Ok(number as usize)
    }

    pub(super) fn exit(&mut self, mask: u32) {
        self.warp.live &= !mask;
        let mut previous = 0;
        for lane in lanes(if self.grid.program.has_barriers {
            mask
        } else {
            0
        }) {
            let (store, stores) = (self.warp.last_stores[lane], &mut self.block.final_stores);
            if store != 0
                && std::mem::replace(&mut previous, store) != store
                && stores.iter().all(|own| own.0 != store - 1)
            {
                stores.push((store - 1, (self.warp.index * 32 + lane) as u32));
            }
        }
    }
}
