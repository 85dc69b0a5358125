//! Threads for host work: staged copies, host callbacks and the waking of futures.
//!
//! A driver forbids calls into itself from its own callback thread, so no user code runs there.
//! A task never waits for a free thread, since a callback may block for as long as it likes.

use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::{Condvar, PoisonError};
use std::time::Duration;

use crate::sync::{Mutex, lock};

pub(crate) type Task = Box<dyn FnOnce() + Send>;

const IDLE_LIFE: Duration = Duration::from_secs(30);

struct Pool {
    tasks: VecDeque<Task>,
    idle: usize,
}

static POOL: Mutex<Pool> = Mutex::new(Pool {
    tasks: VecDeque::new(),
    idle: 0,
});
static WORK: Condvar = Condvar::new();

/// Runs `task` on another thread, or on this one if the system gives no more threads.
pub(crate) fn spawn(task: Task) {
    let mut pool = lock(&POOL);
    pool.tasks.push_back(task);
    let someone_is_free = pool.idle >= pool.tasks.len();
    drop(pool);
    if someone_is_free {
        WORK.notify_one();
    } else if std::thread::Builder::new()
        .name("kiln".into())
        .spawn(serve)
        .is_err()
    {
        let task = lock(&POOL).tasks.pop_back();
        task.into_iter().for_each(contain_panic);
    }
}

fn serve() {
    loop {
        let mut pool = lock(&POOL);
        pool.idle += 1;
        let waited = WORK.wait_timeout_while(pool, IDLE_LIFE, |pool| pool.tasks.is_empty());
        let (mut pool, _) = waited.unwrap_or_else(PoisonError::into_inner);
        pool.idle -= 1;
        let Some(task) = pool.tasks.pop_front() else {
            return;
        };
        drop(pool);
        contain_panic(task);
    }
}

pub(crate) fn contain_panic(task: impl FnOnce()) {
    // The panic hook has reported it. The payload is leaked, since its drop could panic again.
    std::mem::forget(catch_unwind(AssertUnwindSafe(task)));
}

/// Runs `work(0)` here and `work(1..count)` on other threads, and returns when all have ended.
pub(crate) fn scatter(count: usize, work: &(dyn Fn(usize) + Sync)) {
    /// Waits in `drop`, so that a panic in `work(0)` cannot end the borrow early.
    struct Join(
        Option<std::sync::mpsc::Sender<()>>,
        std::sync::mpsc::Receiver<()>,
    );
    impl Drop for Join {
        fn drop(&mut self) {
            self.0 = None;
            // Nothing is sent: this returns when the last sender is gone.
            let _ = self.1.recv();
        }
    }

    /// Not a reference, which would have to stay valid until the task has returned.
    struct Shared(*const (dyn Fn(usize) + Sync));
    // SAFETY: it points to something that is `Sync`.
    unsafe impl Send for Shared {}

    let (sender, receiver) = std::sync::mpsc::channel();
    let join = Join(Some(sender), receiver);
    // SAFETY: this only forgets the lifetime.
    let unbound: *const (dyn Fn(usize) + Sync) = unsafe { std::mem::transmute(work) };
    for index in 1..count {
        let (shared, running) = (Shared(unbound), join.0.clone());
        spawn(Box::new(move || {
            // The closure must take it whole, since its field is not `Send`.
            let shared = shared;
            // SAFETY: the task holds a sender until this call has ended, and `join` waits for it.
            unsafe { (*shared.0)(index) };
            drop(running);
        }));
    }
    work(0);
}
