//! Runs a launch.
//!
//! Each thread of the host is a *worker* that takes one block after another. A block runs its warps in turn, each until it
//! must wait. If all of them only poll memory, the worker starts another block beside it, which may be the one that they
//! are waiting for.

mod access;
mod atomic;
mod block;
mod builtin;
mod call;
mod copy;
mod describe;
mod exchange;
mod image;
mod mma;
mod printf;
mod step;
mod vector;
mod warp;

use std::collections::{BTreeMap, HashMap};
use std::hash::{DefaultHasher, Hasher};
use std::rc::Rc;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use self::access::View;
use self::block::{Block, Round};
pub(crate) use self::vector::lanes_where;
use self::warp::Warp;
use crate::check::clock::Known;
use crate::check::race::Shadow;
use crate::launch::{Launch, Statistics, limits};
use crate::memory::history::Actor;
use crate::memory::{Allocation, Checks, Memory, Region, RegionKind, lock};
use crate::module::Parameter;
use crate::order::Work;
use crate::program::{PARAMETER_WINDOW, Program, Row};
use crate::report::{Report, ReportKind, Thread};

/// A launch that ends sooner than this is not worth more threads.
const ALONE: Duration = Duration::from_micros(500);
/// How long all threads may poll in vain, in case other work is about to end their wait.
const PATIENCE: Duration = Duration::from_millis(500);

/// A counter in a cache line of its own, since all workers write it.
#[derive(Default)]
#[repr(align(128))]
struct Apart(AtomicU64);

/// The host's memory that a launch has taken.
#[derive(Default)]
pub(crate) struct Budget(Apart);

impl Budget {
    fn give_back(&self, bytes: u64) {
        if bytes != 0 {
            self.0.0.fetch_sub(bytes, Relaxed);
        }
    }

    pub fn take(&self, bytes: u64) -> Result<(), Report> {
        if self.0.0.fetch_add(bytes, Relaxed) + bytes <= limits::WORKING_BYTES {
            return Ok(());
        }
        let message = format!(
            "the launch needs over {} GiB of the host's memory for its threads and checks; make it smaller, or check bounds only",
            limits::WORKING_BYTES >> 30
        );
        Err(Report::new(ReportKind::OutOfMemory, message))
    }
}

type Shadowed = (Arc<Allocation>, Arc<Shadow>);

/// What all workers of a launch share.
struct Grid<'a> {
    name: &'a str,
    program: &'a Program,
    parameters: &'a [Parameter],
    memory: &'a Memory,
    launch: &'a Launch<'a>,
    checked: bool,
    /// The arguments, for kernels that take their address.
    arguments: Arc<Allocation>,
    /// The memory behind `grid.sync()`, or 0.
    workspace: u64,
    /// Each warp's `threadIdx`.
    thread_indices: Vec<[Row; 3]>,
    budget: Budget,
    next_block: Apart,
    /// By the allocation's address and size.
    shadows: Mutex<BTreeMap<(u64, u64), Shadowed>>,
    /// What fences have left at addresses in global memory.
    released: Mutex<HashMap<u64, Known>>,
    has_fences: AtomicBool,
    /// Rises whenever a worker may have changed memory and then ends or begins to poll.
    progress: AtomicU64,
    /// For each worker, the count of progress before its last round that changed nothing, or 0 if it is busy.
    idle_at: Vec<AtomicU64>,
    failed: AtomicBool,
    /// See [`Action::GiveUp`](crate::program::Action::GiveUp).
    has_given_up: AtomicBool,
    outcome: Mutex<Outcome>,
}

#[derive(Default)]
struct Outcome {
    statistics: Statistics,
    printed: Vec<u8>,
    report: Option<Report>,
}

/// What one thread of the host keeps from block to block.
#[derive(Default)]
struct Worker {
    /// The allocations that were used last, by their slots.
    views: [Option<Rc<View>>; 32],
    #[allow(clippy::vec_box, reason = "warps move between here and their blocks")]
    spare_warps: Vec<Box<Warp>>,
    instructions: u64,
    /// Whether a thread polls the host's memory, which the host may change at any time.
    polls_host: bool,
    /// For a barrier and a store, whether the store can only come after the barrier.
    comes_after: HashMap<(u32, u32), bool>,
}

pub(crate) fn launch(
    name: &str,
    program: &Program,
    parameters: &[Parameter],
    memory: &Memory,
    launch: &Launch<'_>,
    printed: &mut Vec<u8>,
) -> Result<Statistics, Report> {
    static CORES: OnceLock<usize> = OnceLock::new();
    let cores = *CORES.get_or_init(|| thread::available_parallelism().map_or(1, usize::from));
    let workers = launch.blocks().min(if launch.host_threads == 0 {
        cores
    } else {
        launch.host_threads.min(1024)
    } as u64);
    let region = Region {
        address: PARAMETER_WINDOW,
        len: launch.arguments.len() as u64,
        kind: RegionKind::Constant,
    };
    let arguments = Allocation::new(region, Some("the kernel's parameters".into()), false)?;
    arguments.words.write(0, launch.arguments);
    let warp_indices = |warp: u64| {
        [0, 1, 2].map(|axis| {
            std::array::from_fn(|lane| unflatten(warp * 32 + lane as u64, launch.block)[axis])
        })
    };
    let grid = Grid {
        name,
        program,
        parameters,
        memory,
        launch,
        checked: memory.checks() == Checks::All,
        arguments: Arc::new(arguments),
        workspace: if launch.cooperative {
            memory.add(64, RegionKind::Variable, Some("the grid's barrier".into()))?
        } else {
            0
        },
        thread_indices: (0..launch.threads().div_ceil(32).into())
            .map(warp_indices)
            .collect(),
        budget: Budget::default(),
        next_block: Apart::default(),
        shadows: Mutex::default(),
        released: Mutex::default(),
        has_fences: AtomicBool::new(false),
        progress: AtomicU64::new(1),
        idle_at: (0..workers).map(|_| AtomicU64::new(u64::MAX)).collect(),
        failed: AtomicBool::new(false),
        has_given_up: AtomicBool::new(false),
        outcome: Mutex::default(),
    };
    thread::scope(|scope| {
        let (grid, start, mut helpers) = (&grid, Instant::now(), 1..workers as usize);
        grid.work(0, &mut || {
            if !helpers.is_empty() && start.elapsed() > ALONE {
                // The launch needs no helper, so one that the system refuses is no error.
                helpers.by_ref().for_each(|index| {
                    _ = thread::Builder::new()
                        .spawn_scoped(scope, move || grid.work(index, &mut || {}))
                });
            }
        });
    });
    if launch.cooperative {
        _ = memory.free(grid.workspace);
    }
    memory.activity().fetch_add(1, Relaxed);
    let mut outcome = std::mem::take(&mut *lock(&grid.outcome));
    printed.append(&mut outcome.printed);
    outcome.report.map_or(Ok(()), Err)?;
    launch.work.map_or(Ok(()), |work| grid.record(work))?;
    Ok(outcome.statistics)
}

fn unflatten(index: u64, [x, y, _]: [u32; 3]) -> [u32; 3] {
    let (x, y) = (u64::from(x), u64::from(y));
    [index % x, index / x % y, index / x / y].map(|part| part as u32)
}

impl Grid<'_> {
    fn has_given_up(&self) -> bool {
        self.has_given_up.load(Relaxed)
    }

    fn thread(&self, block: u64, thread: u32) -> Thread {
        Thread {
            block: unflatten(block, self.launch.grid),
            thread: unflatten(thread.into(), self.launch.block),
        }
    }

    fn work(&self, index: usize, between_rounds: &mut dyn FnMut()) {
        let mut worker = Worker::default();
        self.idle_at[index].store(0, SeqCst);
        let result = self.run_blocks(index, &mut worker, between_rounds);
        self.progress.fetch_add(1, SeqCst);
        self.idle_at[index].store(u64::MAX, SeqCst);
        let mut outcome = lock(&self.outcome);
        outcome.statistics.instructions += worker.instructions;
        if let Err(report) = result {
            self.failed.store(true, Relaxed);
            outcome.report.get_or_insert(report);
        }
    }

    fn run_blocks(
        &self,
        index: usize,
        worker: &mut Worker,
        between_rounds: &mut dyn FnMut(),
    ) -> Result<(), Report> {
        let (mut resident, mut spare) = (Vec::<Block>::new(), Vec::new());
        let (mut last_state, mut quiet_since) = (None, None);
        // Adjacent blocks touch the same pages, so a worker takes several at once from a large grid.
        let batch = (self.launch.blocks() / (64 * self.idle_at.len() as u64)).clamp(1, 32);
        let mut claimed = 0..0;
        while !self.failed.load(Relaxed) {
            between_rounds();
            let seen = self.progress.load(SeqCst);
            let mut busy = false;
            for at in (0..resident.len()).rev() {
                match resident[at].round(self, worker)? {
                    Round::Busy => busy = true,
                    Round::Polling => {}
                    Round::Ended => spare.push(resident.swap_remove(at)),
                }
            }
            if !busy && resident.len() < limits::RESIDENT_BLOCKS as usize {
                if claimed.is_empty() {
                    let first = self.next_block.0.fetch_add(batch, Relaxed);
                    claimed = first..self.launch.blocks().min(first + batch);
                }
                if let Some(next) = claimed.next() {
                    let mut block = spare.pop().map_or_else(|| Block::new(self), Ok)?;
                    block.start(self, next);
                    resident.push(block);
                    busy = true;
                }
            }
            let Some(first) = resident.first() else { break };

            if busy {
                if last_state.take().is_some() {
                    self.idle_at[index].store(0, SeqCst);
                }
                continue;
            }

            // Threads that poll and come back to the same registers will do so for ever, unless another changes memory.
            let mut hasher = DefaultHasher::new();
            resident
                .iter()
                .for_each(|block| block.hash_state(&mut hasher));
            let state = (hasher.finish(), self.memory.activity().load(Relaxed));
            if last_state.replace(state) != Some(state) || std::mem::take(&mut worker.polls_host) {
                self.progress.fetch_add(1, SeqCst);
                quiet_since = None;
                continue;
            }
            self.idle_at[index].store(seen, SeqCst);
            if self
                .idle_at
                .iter()
                .any(|idle_at| idle_at.load(SeqCst) < self.progress.load(SeqCst))
            {
                quiet_since = None;
            } else if quiet_since.get_or_insert_with(Instant::now).elapsed() > PATIENCE {
                return Err(first.polls_for_ever(self));
            }
            thread::sleep(Duration::from_micros(50));
        }
        Ok(())
    }

    /// Compares what the launch did with the work that it has no order with.
    fn record(&self, work: &Work) -> Result<(), Report> {
        let (name, lines) = (format!("`{}`", self.name), Some(self.program.lines.clone()));
        let actor = Arc::new(Actor {
            name,
            lines,
            has_fences: self.has_fences.load(Relaxed),
        });
        for ((address, _), (allocation, shadow)) in std::mem::take(&mut *lock(&self.shadows)) {
            let origin = address & !3;
            lock(&allocation.history)
                .record(work, &actor, shadow.footprint(origin))
                .map_err(|conflict| {
                    let stamp = shadow.stamp(origin + conflict.offset, conflict.wrote);
                    let what = self.describe_access(
                        conflict.wrote,
                        None,
                        origin + conflict.offset,
                        &allocation,
                    );
                    self.report(
                        ReportKind::Race,
                        format!("race: {what} {}", work.place),
                        stamp.site(),
                        stamp.block().into(),
                        stamp.thread(),
                    )
                    .note(format!("{}, and nothing orders the two", conflict.other))
                })?;
        }
        Ok(())
    }
}
