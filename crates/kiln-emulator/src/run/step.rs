//! The loop that runs a warp's ops.

use std::sync::OnceLock;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use super::block::Common;
use super::warp::{Path, State, Warp};
use super::{Grid, Worker, lanes_where, vector};
use crate::check::taint::Taint;
use crate::program::{Action, LaneFn, Op, Reg, ZERO, lanes};
use crate::report::{Report, ReportKind};

/// The ops that a warp may run in one turn, give or take a loop's body.
const TURN: i32 = 1 << 14;
/// How often a loop may poll the same addresses before other lanes and warps get a turn.
const POLLS: u32 = 2;

/// Why a warp's turn ended.
pub(super) enum Pause {
    /// It can go on at once.
    Unfinished,
    Polling,
    /// It has ended, or needs other threads to reach a barrier.
    Waiting,
}

/// One turn of one warp.
pub(super) struct Runner<'a> {
    pub grid: &'a Grid<'a>,
    pub worker: &'a mut Worker,
    pub block: &'a mut Common,
    pub warp: &'a mut Warp,
    /// The op at hand.
    pub pc: u32,
    fuel: i32,
    /// The sum of the addresses that were polled since the last jump backwards, and the sum before that.
    pub polled: u64,
    polled_before: u64,
    repeats: u32,
}

impl<'a> Runner<'a> {
    pub fn new(
        grid: &'a Grid<'a>,
        worker: &'a mut Worker,
        block: &'a mut Common,
        warp: &'a mut Warp,
    ) -> Self {
        Self {
            grid,
            worker,
            block,
            warp,
            pc: 0,
            fuel: TURN,
            polled: 0,
            polled_before: 0,
            repeats: 0,
        }
    }

    pub fn run(&mut self) -> Result<Pause, Report> {
        #[cfg(target_arch = "x86_64")]
        if is_x86_feature_detected!("avx2")
            && is_x86_feature_detected!("fma")
            && is_x86_feature_detected!("bmi2")
        {
            // SAFETY: the processor has AVX2, FMA and BMI2, and none that has those lacks the older BMI1 and POPCNT.
            return unsafe { self.run_with_avx2() };
        }
        self.run_paths()
    }

    /// The same code, compiled with wider vectors. All that is hot is inlined into it.
    #[cfg(target_arch = "x86_64")]
    #[target_feature(enable = "avx2,fma,bmi1,bmi2,popcnt")]
    fn run_with_avx2(&mut self) -> Result<Pause, Report> {
        self.run_paths()
    }

    #[inline(always)]
    fn run_paths(&mut self) -> Result<Pause, Report> {
        self.warp.wake(State::Polling, u32::MAX, 0);
        while self.fuel > 0 {
            if let Some((path, meeting)) = self.warp.next_path() {
                self.run_path(path, meeting)?;
            } else if !self.resume_exchanges() {
                let polling = self
                    .warp
                    .paths
                    .iter()
                    .any(|path| path.state == State::Polling);
                return Ok(if polling {
                    Pause::Polling
                } else {
                    Pause::Waiting
                });
            }
        }
        Ok(Pause::Unfinished)
    }

    /// Runs a path until it parts, waits, ends or reaches the op `meeting`.
    #[inline(always)]
    fn run_path(&mut self, mut path: Path, meeting: u32) -> Result<(), Report> {
        let (ops, width) = (
            &self.grid.program.ops[..],
            u64::from(path.mask.count_ones()),
        );
        while path.pc < meeting {
            let op = &ops[path.pc as usize];
            let mut mask = path.mask;
            if op.guard != ZERO {
                mask &= lanes_where(&self.warp.rows[op.guard as usize], |flag| {
                    (flag != 0) == op.guard_is
                });
            }
            self.pc = path.pc;
            self.fuel -= 1;
            self.worker.instructions += if op.counts { width } else { 0 };
            if self.warp.taints.any() {
                self.follow_taints(op, path.mask, mask)?;
            }
            path.pc += 1;
            match &op.action {
                _ if mask == 0 => {}
                Action::Vector(operation) => vector::run(*operation, op, &mut self.warp.rows, mask),
                Action::Lane(function) => self.each_lane(function, op, mask),
                Action::Load(access) => self.load(access, &self.addresses(op, access), mask)?,
                Action::Store(access) => self.store(access, &self.addresses(op, access), mask)?,
                &Action::Branch(target) => {
                    let state = if target <= self.pc {
                        self.loop_again()
                    } else {
                        State::Ready
                    };
                    if mask != path.mask || state != State::Ready || self.fuel <= 0 {
                        self.warp.park(Path {
                            pc: target,
                            mask,
                            state,
                            ..path
                        });
                        path.mask &= !mask;
                        break;
                    }
                    path.pc = target;
                }
                _ => {
                    if self.run_rare(
                        op,
                        Path {
                            pc: self.pc,
                            mask,
                            ..path
                        },
                    )? {
                        path.mask &= !mask;
                        break;
                    }
                }
            }
        }
        self.warp.park(path);
        Ok(())
    }

    /// The state of a path that jumps backwards.
    #[inline(always)]
    fn loop_again(&mut self) -> State {
        if self.polled == 0 {
            return State::Ready;
        }
        let polled = std::mem::take(&mut self.polled);
        self.repeats = if std::mem::replace(&mut self.polled_before, polled) == polled {
            self.repeats + 1
        } else {
            0
        };
        // A loop that polls changing addresses is given half a turn, so that the other paths have the rest.
        if self.repeats < POLLS && self.fuel > TURN / 2 {
            return State::Ready;
        }
        self.repeats = 0;
        State::Polling
    }

    #[inline(never)]
    fn each_lane(&mut self, function: &LaneFn, op: &Op, mask: u32) {
        let rows = &mut self.warp.rows;
        let [a, b, c, d] = op
            .sources
            .map(|source| (&rows[source.low as usize], &rows[source.high as usize]));
        let mut results = [0; 32];
        for lane in lanes(mask) {
            let value = |(low, high): (&[u32; 32], &[u32; 32])| {
                u64::from(high[lane]) << 32 | u64::from(low[lane])
            };
            results[lane] = function([value(a), value(b), value(c), value(d)]);
        }
        vector::write_wide(rows, op.target, mask, &results);
    }

    /// Runs an op for the lanes of `path`, and says whether it has moved them to paths of their own.
    #[inline(never)]
    fn run_rare(&mut self, op: &Op, path: Path) -> Result<bool, Report> {
        let mask = path.mask;
        match &op.action {
            Action::Atomic {
                access,
                function,
                compares,
            } => self.atomic(op, access, function, *compares, mask)?,
            Action::StartCopy(access) => self.start_copy(op, access, mask)?,
            Action::GiveUp => self
                .grid
                .has_given_up
                .store(true, std::sync::atomic::Ordering::Relaxed),
            Action::CommitCopies => self.commit_copies(mask),
            Action::AwaitCopies(left) => self.await_copies(*left, mask)?,
            Action::Fence { beyond_block } => self.fence(*beyond_block),
            Action::Gather(gather) => self.gather(gather, mask),
            Action::Mma(mma) => self.multiply(mma, mask),
            Action::Image(access) => {
                lanes(mask).try_for_each(|lane| self.access_image(op, access, lane))?
            }
            Action::ActiveMask => {
                lanes(mask).for_each(|lane| self.warp.put(op.target, lane, mask.into()))
            }
            Action::Clock => {
                static START: OnceLock<Instant> = OnceLock::new();
                let now = START.get_or_init(Instant::now).elapsed().as_nanos() as u64;
                lanes(mask).for_each(|lane| self.warp.put(op.target, lane, now));
            }
            Action::Exchange(exchange) => return self.reach_exchange(*exchange, op, path),
            Action::Trap => {
                return Err(self.kernel_fault(ReportKind::Trap, "executed a trap", mask));
            }
            _ => return self.leave_path(op, path).map(|()| true),
        }
        Ok(false)
    }

    fn leave_path(&mut self, op: &Op, path: Path) -> Result<(), Report> {
        match &op.action {
            Action::Call(call) => self.call(op, call, path)?,
            Action::Return => self.return_from_call(path),
            Action::BranchTable(targets) => {
                for lane in lanes(path.mask) {
                    let target = targets.get(self.warp.get(op.sources[0], lane) as u32 as usize);
                    let &pc = target.ok_or_else(|| {
                        self.kernel_fault(
                            ReportKind::Trap,
                            "jumped past the end of a table",
                            1 << lane,
                        )
                    })?;
                    self.warp.park(Path {
                        pc,
                        mask: 1 << lane,
                        ..path
                    });
                }
            }
            Action::Barrier(barrier) => {
                let number = self.arrive(op, *barrier, path.mask)?;
                if barrier.waits {
                    self.warp.park(Path {
                        state: State::AtBarrier(number),
                        ..path
                    });
                } else {
                    // The barrier must get its chance to open before this warp reaches it again.
                    self.fuel = 0;
                    self.warp.park(Path {
                        pc: path.pc + 1,
                        ..path
                    });
                }
            }
            _ => self.exit(path.mask),
        }
        Ok(())
    }

    pub fn check_stop(&self) -> Result<(), Report> {
        if self.grid.launch.stop.is_some_and(|stop| stop.load(Relaxed)) {
            return Err(self.kernel_fault(
                ReportKind::Stopped,
                "was stopped before its end",
                self.warp.live,
            ));
        }
        Ok(())
    }

    pub fn mark(&mut self, target: Reg, mask: u32, taint: Taint) {
        self.warp
            .taints
            .set(self.grid.program, target.low, mask, taint);
        self.warp
            .taints
            .set(self.grid.program, target.high, mask, taint);
    }

    /// Marks an op's result, or reports its use of an uninitialised value. Loads and exchanges mark their own results.
    #[inline(never)]
    fn follow_taints(&mut self, op: &Op, reached: u32, mask: u32) -> Result<(), Report> {
        let taints = &self.warp.taints;
        match op.action {
            Action::Vector(_) | Action::Lane(_) => {
                let taint = taints.result(op, &self.warp.rows);
                self.mark(op.target, mask | reached & taints.of(op.guard).lanes, taint);
                return Ok(());
            }
            _ => self.require_initialized(taints.of(op.guard), reached, "in a condition")?,
        }
        let [first, second, third, _] = op.sources.map(|source| taints.of(source.low));
        match op.action {
            Action::Exchange(_) => return Ok(()),
            Action::Barrier(_) => self.require_initialized(third, mask, "in a condition")?,
            _ => [(first, "as an address"), (second, "in an atomic operation")]
                .into_iter()
                .try_for_each(|(taint, use_)| self.require_initialized(taint, mask, use_))?,
        }
        self.mark(op.target, mask, Taint::default());
        Ok(())
    }
}
