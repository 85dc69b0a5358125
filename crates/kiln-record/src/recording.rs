//! The one recording that a process can have open, and its background thread.
//!
//! The program's threads do as little as they can: they leave CUPTI's buffers and OpenCL's events
//! in queues. One thread of ours wakes ten times a second, or when a queue grows, asks each
//! *source* to turn what is finished into messages, and hands those to the *sink*. A slow sink never
//! holds up the program: the queues are bounded, and what does not fit is counted as dropped.

use std::collections::HashSet;
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant, SystemTime};

use crate::{Activity, Kind, Message, cupti};

/// Takes messages, the last of which is [`Message::End`].
pub type Sink = Box<dyn FnMut(&mut Vec<Message>) + Send>;

/// Adds what has finished to the list, and says whether more is ready.
pub type Source = fn(Round, &mut Vec<Message>) -> bool;

/// Why a source is being asked.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Round {
    /// Unfinished work is kept for a later round.
    Regular,
    /// The recording is ending, so unfinished work is counted as dropped.
    Last,
}

pub(crate) const PERIOD: Duration = Duration::from_millis(100);

/// How long a process that is being ended waits for its last records to be delivered.
const LAST_WAIT: Duration = Duration::from_secs(2);

static SINK: Mutex<Option<Sink>> = Mutex::new(None);
static SOURCES: Mutex<Vec<Source>> = Mutex::new(Vec::new());
static HOST_MESSAGES: Backlog<Message> = Backlog::new();
static DROPPED: AtomicU64 = AtomicU64::new(0);
static RECORDING: AtomicBool = AtomicBool::new(false);
/// The process that records, or 0. A forked child has our locks but not our thread, so it stays out.
static OWNER: AtomicU32 = AtomicU32::new(0);
static WORKER: OnceLock<Option<Thread>> = OnceLock::new();
/// Whether the process is being ended, so that the background thread is to finish the recording.
static IS_ENDING: AtomicBool = AtomicBool::new(false);
/// Whether this is a forked child that has not yet been told of in [`ON_WORK_AFTER_FORK`].
static IS_NEW_FORK: AtomicBool = AtomicBool::new(false);
static ON_WORK_AFTER_FORK: OnceLock<fn()> = OnceLock::new();

/// Opens a recording, paused. Returns false if there already is one.
pub fn begin(sink: Sink) -> bool {
    let mut slot = lock(&SINK);
    if slot.is_some() {
        return false;
    }
    *slot = Some(sink);
    HOST_MESSAGES.take();
    OWNER.store(std::process::id(), Relaxed);
    WORKER.get_or_init(|| {
        let worker = thread::Builder::new()
            .name("kiln-profile".into())
            .spawn(work);
        Some(worker.ok()?.thread().clone())
    });
    true
}

fn work() {
    loop {
        if is_ending() {
            finish();
        }
        if collect(Round::Regular) {
            thread::park_timeout(PERIOD);
        } else {
            thread::park();
        }
    }
}

/// Delivers what is left, and closes the recording.
pub fn finish() {
    if is_open() {
        set_recording(false);
        collect(Round::Last);
    }
}

/// Has the background thread [`finish`], and waits a short while for that. This takes no lock and
/// no memory, so a signal handler may call it.
pub fn finish_in_background() {
    if is_open() {
        IS_ENDING.store(true, Relaxed);
        wake();
        let start = Instant::now();
        while is_open() && start.elapsed() < LAST_WAIT {
            thread::sleep(Duration::from_micros(200));
        }
    }
}

/// Calls `tell` in each forked child that enqueues work, which cannot be recorded there.
#[cfg(unix)]
pub fn on_work_after_fork(tell: fn()) {
    type Handler = Option<extern "C" fn()>;
    unsafe extern "C" {
        fn pthread_atfork(prepare: Handler, parent: Handler, child: Handler) -> i32;
    }
    extern "C" fn in_child() {
        IS_NEW_FORK.store(
            RECORDING.swap(false, Relaxed) || IS_NEW_FORK.load(Relaxed),
            Relaxed,
        );
    }
    ON_WORK_AFTER_FORK.get_or_init(|| tell);
    // SAFETY: the handler only sets flags, and this code is never unloaded.
    unsafe { pthread_atfork(None, None, Some(in_child)) };
}

/// Called for work that is enqueued while nothing is being recorded.
#[inline]
pub(crate) fn skip_work() {
    if IS_NEW_FORK.load(Relaxed) && IS_NEW_FORK.swap(false, Relaxed) {
        ON_WORK_AFTER_FORK.get().inspect(|tell| tell());
    }
}

/// Runs `work` with this thread's signals held back. A handler that waits for the recording to
/// finish must not interrupt the thread that is finishing it.
fn without_signals(work: fn()) {
    #[cfg(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    ))]
    {
        unsafe extern "C" {
            fn pthread_sigmask(how: i32, new: &[u64; 16], old: &mut [u64; 16]) -> i32;
        }
        const SIG_SETMASK: i32 = 2;
        let mut old = [0; 16];
        // SAFETY: both sets are whole, and the thread gets its own mask back.
        unsafe {
            pthread_sigmask(SIG_SETMASK, &[u64::MAX; 16], &mut old);
            work();
            pthread_sigmask(SIG_SETMASK, &old, &mut [0; 16]);
        }
    }
    #[cfg(not(all(
        target_os = "linux",
        any(target_arch = "x86_64", target_arch = "aarch64")
    )))]
    work();
}

/// Finishes the recording when the process exits. Call it again after each driver has started: exit
/// handlers run in reverse order, and the recording must end before any driver does.
pub fn finish_at_exit() {
    unsafe extern "C" {
        fn atexit(handler: extern "C" fn()) -> i32;
    }
    extern "C" fn handler() {
        without_signals(finish);
    }
    // SAFETY: the handler is a plain function, and this code is never unloaded.
    unsafe { atexit(handler) };
}

/// Hands all that is ready to the sink. Returns whether a recording was open.
fn collect(round: Round) -> bool {
    let mut slot = lock(&SINK);
    let Some(sink) = &mut *slot else {
        return false;
    };
    let process = OWNER.load(Relaxed);
    let mut deliver = |messages: &mut Vec<Message>| {
        for message in messages.iter_mut() {
            if let Message::Activity(record) = message {
                record.process = process;
            }
        }
        if !messages.is_empty() {
            sink(messages);
            messages.clear();
        }
    };
    let mut messages = HOST_MESSAGES.take();
    let sources = lock(&SOURCES).clone();
    for source in sources {
        while source(round, &mut messages) {
            deliver(&mut messages);
        }
    }
    let dropped = DROPPED.swap(0, Relaxed);
    messages.extend((dropped > 0).then_some(Message::Dropped(dropped)));
    messages.extend((round == Round::Last).then_some(Message::End));
    deliver(&mut messages);
    if round == Round::Last {
        lock(&SOURCES).clear();
        OWNER.store(0, Relaxed);
        *slot = None;
    }
    true
}

/// Asks `source` in every round until the recording ends.
pub fn add_source(source: Source) {
    lock(&SOURCES).push(source);
    wake();
}

pub(crate) fn wake() {
    if let Some(Some(worker)) = WORKER.get() {
        worker.unpark();
    }
}

pub(crate) fn is_ending() -> bool {
    IS_ENDING.load(Relaxed)
}

fn is_open() -> bool {
    OWNER.load(Relaxed) == std::process::id()
}

/// Whether a recording is open and not paused.
#[inline]
pub fn is_recording() -> bool {
    RECORDING.load(Relaxed)
}

/// Resumes or pauses the open recording, if there is one.
pub fn set_recording(on: bool) {
    if is_open() && RECORDING.swap(on, Relaxed) != on {
        cupti::switch(on);
        wake();
    }
}

/// Adds a message from the host to the open recording, if there is one.
pub fn emit(message: Message) {
    if is_open() {
        HOST_MESSAGES.push(message);
    }
}

/// Moves the host's waiting messages to `out`. A source calls this after it has taken its commands,
/// so that a device is announced before its first activity.
pub fn take_host_messages(out: &mut Vec<Message>) {
    out.append(&mut HOST_MESSAGES.take());
}

/// Counts activities that were lost.
pub fn count_dropped(count: usize) {
    DROPPED.fetch_add(count as u64, Relaxed);
}

/// An activity of this thread, from `start` until now.
pub fn host_span(kind: Kind, name: Arc<str>, start: u64) -> Activity {
    Activity {
        kind,
        name,
        stream: thread_id(),
        start: Some(start),
        duration: now().saturating_sub(start),
        ..Activity::default()
    }
}

/// Nanoseconds since 1970, which is CUPTI's clock too.
pub fn now() -> u64 {
    SystemTime::UNIX_EPOCH
        .elapsed()
        .map_or(0, |time| time.as_nanos() as u64)
}

/// The number that CUPTI gives this thread.
pub fn thread_id() -> u32 {
    unsafe extern "system" {
        #[cfg(unix)]
        safe fn pthread_self() -> usize;
        #[cfg(windows)]
        safe fn GetCurrentThreadId() -> u32;
    }
    #[cfg(unix)]
    return pthread_self() as u32;
    #[cfg(windows)]
    return GetCurrentThreadId();
}

/// Locks a mutex even if it is poisoned, since the profiler must not stop the program.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// The most items that any queue holds. More are counted as dropped.
pub const QUEUE_LIMIT: usize = 100_000;

/// A bounded queue from the program's threads to the background thread.
pub(crate) struct Backlog<T>(Mutex<Vec<T>>);

impl<T> Backlog<T> {
    const WAKE_AT: usize = 4096;

    pub const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Gives the item back, counted as dropped, if there is no room.
    pub fn push(&self, item: T) -> Option<T> {
        let mut items = lock(&self.0);
        match items.len() {
            full if full >= QUEUE_LIMIT => {
                count_dropped(1);
                return Some(item);
            }
            length if length == Self::WAKE_AT => wake(),
            _ => {}
        }
        items.push(item);
        None
    }

    pub fn take(&self) -> Vec<T> {
        std::mem::take(&mut lock(&self.0))
    }
}

/// Keeps one copy of each name.
#[derive(Debug, Default)]
pub struct Names(HashSet<Arc<str>>);

impl Names {
    /// The shared copy of `name`.
    pub fn get(&mut self, name: &str) -> Arc<str> {
        if let Some(known) = self.0.get(name) {
            return known.clone();
        }
        let name = Arc::<str>::from(name);
        self.0.insert(name.clone());
        name
    }
}
