//! Runs enqueued work, one piece at a time, on a thread of its own.
//!
//! Streams and graphs both become *tasks* that wait for *points*. Of the tasks that are ready, a seeded random one runs
//! next. Work is held back for a moment unless the host asks for it, so that there is a choice. Each task carries a
//! clock of all that is ordered before it, which is how a race is found whichever side ran first.

use std::collections::BTreeMap;
use std::sync::{Arc, Condvar, OnceLock, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use kiln_sys::cuda::{CUcontext, CUresult};

use super::copy::{Fill, Transfer};
use super::error::{Failure, contained};
use super::graph::{Condition, Conditional};
use super::instance::Plan;
use super::launch::KernelCall;
use super::memory::Block;
use super::program::{self, Callback};
use super::{Driver, Locked, Result, lock};
use crate::{Clock, Work};

/// How long work waits for more to be enqueued, if the host does not ask for it.
const HOLD: Duration = Duration::from_millis(10);
/// Bounds the size of a clock. Past this many pieces of unordered work, some count as ordered.
const TIMELINES: usize = 256;

static TASK_READY: Condvar = Condvar::new();
static TASK_ENDED: Condvar = Condvar::new();

#[derive(Clone)]
pub enum Action {
    Nothing,
    Launch(Arc<KernelCall>),
    Copy(Arc<Transfer>),
    Fill(Fill),
    Call(Callback),
    /// Holds memory until the work before it has ended.
    Free(#[expect(dead_code, reason = "held for its drop")] Arc<Block>),
    /// Gives conditions their defaults.
    Reset(Vec<Arc<Condition>>),
    /// Runs the body that a condition picks.
    Decide(Conditional<Arc<Plan>>),
}

/// The end of a task.
#[derive(Clone)]
pub struct Point {
    task: u64,
    passed: Arc<OnceLock<(Clock, Instant)>>,
}

impl Point {
    fn passed_with(clock: Clock) -> Self {
        Self {
            task: 0,
            passed: Arc::new((clock, Instant::now()).into()),
        }
    }

    pub fn time(&self) -> Option<Instant> {
        self.passed.get().map(|(_, time)| *time)
    }
}

struct Task {
    end: Point,
    context: CUcontext,
    action: Action,
    /// Ends a sentence in a report: "on stream 2".
    place: Arc<str>,
    clock: Clock,
    /// How many points it still waits for.
    waiting: usize,
    followers: Vec<u64>,
}

#[derive(Default)]
pub struct Schedule {
    tasks: BTreeMap<u64, Task>,
    last_task: u64,
    ready: Vec<u64>,
    running: Option<u64>,
    /// Whether the host has asked for the work that is ready.
    is_wanted: bool,
    has_thread: bool,
    random: u64,
    /// All that the host has seen to end. What it enqueues next comes after that.
    host: Clock,
    /// The latest work on each timeline of the clocks.
    timelines: Vec<Work>,
}

impl Schedule {
    pub fn new(seed: u64) -> Self {
        Self {
            random: seed,
            ..Self::default()
        }
    }

    /// A point behind all that the host has seen to end.
    pub fn now(&self) -> Point {
        Point::passed_with(self.host.clone())
    }

    pub fn hurry(&mut self) {
        if !self.tasks.is_empty() && !std::mem::replace(&mut self.is_wanted, true) {
            TASK_READY.notify_one();
        }
    }

    /// Whether the host sees that `point` has passed, which orders its later work.
    pub fn observe(&mut self, point: &Point) -> bool {
        match point.passed.get() {
            Some((clock, _)) => self.host.join(clock),
            None => self.hurry(),
        }
        point.passed.get().is_some()
    }

    /// SplitMix64 picks one of the ready tasks.
    fn pick(&mut self) -> u64 {
        self.random = self.random.wrapping_add(0x9E37_79B9_7F4A_7C15);
        let mut bits = self.random;
        bits = (bits ^ bits >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
        bits = (bits ^ bits >> 27).wrapping_mul(0x94D0_49BB_1331_11EB);
        self.ready
            .swap_remove(((bits ^ bits >> 31) % self.ready.len() as u64) as usize)
    }

    /// Puts a task on any timeline whose work is all before it, so that there are few.
    fn start(&mut self, id: u64) -> Work {
        let task = self.tasks.get_mut(&id).expect("a ready task exists");
        let is_before = |last: &Work| task.clock.knows(last.timeline, last.count);
        let timeline = match self.timelines.iter().position(is_before) {
            Some(timeline) => timeline,
            None if self.timelines.len() < TIMELINES => self.timelines.len(),
            None => {
                task.clock
                    .join(&self.timelines[id as usize % TIMELINES].clock);
                id as usize % TIMELINES
            }
        };
        let work = task.clock.next(timeline as u64, task.place.clone());
        match self.timelines.get_mut(timeline) {
            Some(last) => *last = work.clone(),
            None => self.timelines.push(work.clone()),
        }
        work
    }

    fn task(&mut self, id: u64) -> &mut Task {
        self.tasks
            .get_mut(&id)
            .expect("a task exists until it has ended")
    }
}

impl Driver {
    /// Starts the thread that runs tasks, the first time.
    pub(super) fn start_running(&mut self) -> Result {
        if !self.schedule.has_thread {
            spawn(run_tasks)?;
            self.schedule.has_thread = true;
        }
        Ok(())
    }

    pub(super) fn submit(
        &mut self,
        context: CUcontext,
        action: Action,
        place: &Arc<str>,
        after: &[Point],
    ) -> Point {
        self.schedule.last_task += 1;
        let id = self.schedule.last_task;
        let end = Point {
            task: id,
            passed: Arc::default(),
        };
        let is_awaited = matches!(action, Action::Call(_));
        let task = Task {
            end: end.clone(),
            context,
            action,
            place: place.clone(),
            clock: Clock::default(),
            waiting: 0,
            followers: Vec::new(),
        };
        self.schedule.tasks.insert(id, task);
        if let Ok(context) = self.contexts.get_mut(context) {
            context.tasks.insert(id);
        }
        if is_awaited {
            self.schedule.hurry();
        }
        self.hold(id, after);
        end
    }

    /// Makes a task ready once all of `points` have passed.
    fn hold(&mut self, id: u64, points: &[Point]) {
        for point in points {
            match point.passed.get() {
                Some((clock, _)) => self.schedule.task(id).clock.join(clock),
                None => {
                    self.schedule.task(point.task).followers.push(id);
                    self.schedule.task(id).waiting += 1;
                }
            }
        }
        if self.schedule.task(id).waiting == 0 && self.make_ready(id) {
            self.end(id);
        }
    }

    /// Returns whether the task can end at once. Memory is freed as early as it may be, so that a late use shows.
    fn make_ready(&mut self, id: u64) -> bool {
        if matches!(
            self.schedule.task(id).action,
            Action::Nothing | Action::Free(_)
        ) {
            return true;
        }
        self.schedule.ready.push(id);
        if self.schedule.ready.len() == 1 {
            TASK_READY.notify_one();
        }
        false
    }

    fn end(&mut self, id: u64) {
        let mut ended = vec![id];
        while let Some((id, task)) = ended
            .pop()
            .and_then(|id| self.schedule.tasks.remove_entry(&id))
        {
            if let Ok(context) = self.contexts.get_mut(task.context) {
                context.tasks.remove(&id);
                context.ended.join(&task.clock);
            }
            for id in task.followers {
                let follower = self.schedule.task(id);
                follower.clock.join(&task.clock);
                follower.waiting -= 1;
                if follower.waiting == 0 && self.make_ready(id) {
                    ended.push(id);
                }
            }
            task.end.passed.get_or_init(|| (task.clock, Instant::now()));
        }
        self.schedule.is_wanted &= !self.schedule.tasks.is_empty();
        TASK_ENDED.notify_all();
    }

    fn fault(&mut self, id: u64, failure: Failure) {
        program::warn(&failure.message);
        if let Ok(context) = self.contexts.get_mut(self.schedule.task(id).context) {
            context.fault.get_or_insert(failure.into_fault());
        }
    }

    fn decide(&mut self, id: u64, conditional: &Conditional<Arc<Plan>>) {
        let Some(body) = conditional.chosen() else {
            return self.end(id);
        };
        let task = self.schedule.task(id);
        let (context, start) = (task.context, Point::passed_with(task.clock.clone()));
        if !conditional.repeats() {
            task.action = Action::Nothing;
        }
        let end = self.unfold(body, context, start);
        self.hold(id, &[end]);
    }

    /// A callback may block, so each gets a thread. The host may learn from it, and it from the host.
    fn call_back(&mut self, id: u64, callback: Callback, status: CUresult) {
        let clock = self.schedule.task(id).clock.clone();
        self.schedule.host.join(&clock);
        let spawned = spawn(move || {
            callback.call(status);
            let mut driver = lock()?;
            let host = driver.schedule.host.clone();
            driver.schedule.task(id).clock.join(&host);
            driver.end(id);
            Ok(())
        });
        if let Err(failure) = spawned {
            self.fault(id, failure);
            self.end(id);
        }
    }
}

fn spawn(work: impl FnOnce() -> Result + Send + 'static) -> Result {
    match thread::Builder::new()
        .name("kiln emulator".into())
        .spawn(work)
    {
        Ok(_) => Ok(()),
        Err(error) => fail!(
            CUDA_ERROR_OPERATING_SYSTEM,
            "cannot start a thread: {error}"
        ),
    }
}

fn run_tasks() -> Result {
    loop {
        let mut driver = lock()?;
        if driver.schedule.ready.is_empty() {
            let woken = TASK_READY.wait_while(driver, |driver| driver.schedule.ready.is_empty());
            driver = woken.unwrap_or_else(PoisonError::into_inner);
        }
        let held = TASK_READY.wait_timeout_while(driver, HOLD, |driver| !driver.schedule.is_wanted);
        driver = held.unwrap_or_else(PoisonError::into_inner).0;
        driver.schedule.is_wanted = true;

        let id = driver.schedule.pick();
        let Task {
            action, context, ..
        } = driver.schedule.task(id);
        let (action, context) = (action.clone(), *context);
        let status = driver
            .health(context)
            .map_or_else(|fault| fault.code, |()| CUresult::CUDA_SUCCESS);
        match action {
            Action::Call(callback) => driver.call_back(id, callback, status),
            _ if status != CUresult::CUDA_SUCCESS => driver.end(id),
            Action::Decide(conditional) => driver.decide(id, &conditional),
            Action::Reset(conditions) => {
                conditions.iter().for_each(|condition| condition.reset());
                driver.end(id);
            }
            action => run(driver, id, action)?,
        }
    }
}

fn run(mut driver: Locked, id: u64, action: Action) -> Result {
    let (work, memory, timeout) = (
        driver.schedule.start(id),
        driver.memory.clone(),
        driver.settings.timeout,
    );
    driver.schedule.running = Some(id);
    drop(driver);
    let outcome = contained(move || match action {
        Action::Launch(call) => call.run(&work, timeout),
        Action::Copy(transfer) => transfer.run(&memory, &work).map(|()| Vec::new()),
        Action::Fill(fill) => fill.run(&memory, &work).map(|()| Vec::new()),
        _ => Ok(Vec::new()),
    });
    let mut driver = lock()?;
    driver.schedule.running = None;
    match outcome {
        Ok(conditions) => conditions
            .into_iter()
            .for_each(|(handle, value)| driver.set_condition(handle, value)),
        Err(failure) => driver.fault(id, failure),
    }
    driver.end(id);
    Ok(())
}

fn wait_while(driver: Locked, is_pending: impl FnMut(&mut Driver) -> bool) -> Locked {
    TASK_ENDED
        .wait_while(driver, is_pending)
        .unwrap_or_else(PoisonError::into_inner)
}

pub fn wait_for(driver: Locked, point: &Point) -> Locked {
    wait_while(driver, |driver| !driver.schedule.observe(point))
}

/// Waits for all that a context has been given so far.
pub fn wait_for_context(mut driver: Locked, context: CUcontext) -> Locked {
    let last = driver.schedule.last_task;
    driver.schedule.hurry();
    wait_while(
        driver,
        |Driver {
             contexts, schedule, ..
         }| {
            contexts.get(context).is_ok_and(|context| {
                let is_pending = context.tasks.first().is_some_and(|&first| first <= last);
                if !is_pending {
                    schedule.host.join(&context.ended);
                }
                is_pending
            })
        },
    )
}

/// Waits for the launch or copy that is running now, which may still reach memory that has just been freed.
pub fn wait_for_running(driver: Locked) -> Locked {
    let running = driver.schedule.running;
    wait_while(driver, |driver| {
        running.is_some() && driver.schedule.running == running
    })
}
