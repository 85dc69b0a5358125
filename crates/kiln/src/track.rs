//! Orders the uses of one resource across queues.
//!
//! Work on one queue runs in order, so a resource that stays on its *home* queue needs no events.
//! Other queues join as *readers* by waiting for the home once. A write waits for the home and for
//! every reader, and makes its own queue the home.
//!
//! A queue checks its permission and enqueues under its own lock. Permission is taken away only
//! under that same lock, so the event that a hand-off records is behind all work that was allowed.
//! A hand-off takes several locks, always in the order of the queues' ids.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::sync::{AtomicU64, Mutex, lock};

/// Past this many readers, a joining one first looks for some to forget. The next look comes when
/// those that stay have doubled, so that joining takes constant time on average.
const PRUNE_AT: usize = 8;

/// What tracking needs of a queue.
pub(crate) trait Timeline {
    type Error;

    /// Unique, and not 0.
    fn id(&self) -> u64;

    /// One bit that no other live queue has, or 0. Without one, shared reads take the slow path.
    fn bit(&self) -> u64;

    fn gate(&self) -> &Mutex<()>;

    /// Makes later work on this queue wait for all that `earlier` holds now.
    fn wait_for(&self, earlier: &Self) -> Result<(), Self::Error>;

    /// Whether its work is done and it can get no more.
    fn is_finished(&self) -> bool;
}

pub(crate) struct Tracker<Q> {
    /// The id of the home while there are no readers, else 0.
    sole_user: AtomicU64,
    /// The bits of the home and the readers.
    may_read: AtomicU64,
    users: Mutex<Users<Q>>,
}

pub(crate) struct Users<Q> {
    pub home: Option<Arc<Q>>,
    /// In the order of their ids.
    pub readers: Vec<Arc<Q>>,
    /// How many readers stayed at the last look for some to forget.
    kept_readers: usize,
    /// Whether a queue has asked for permission to write.
    is_written: bool,
}

impl<Q: Timeline> Tracker<Q> {
    pub fn new(home: Option<Arc<Q>>) -> Self {
        Self {
            sole_user: AtomicU64::new(home.as_ref().map_or(0, |home| home.id())),
            may_read: AtomicU64::new(home.as_ref().map_or(0, |home| home.bit())),
            users: Mutex::new(Users {
                home,
                readers: Vec::new(),
                kept_readers: 0,
                is_written: false,
            }),
        }
    }

    pub fn home(&self) -> Option<Arc<Q>> {
        lock(&self.users).home.clone()
    }

    /// Makes even the home ask before its next write, so that [`is_written`](Self::is_written)
    /// sees every write from now on.
    pub fn watch_writes(&mut self) {
        self.sole_user.store(0, Relaxed);
        lock(&self.users).is_written = false;
    }

    pub fn is_written(&self) -> bool {
        lock(&self.users).is_written
    }

    /// Makes the home wait for the readers, and returns it. The memory can then be reused or freed
    /// in the home's order. `&mut` proves that no queue is in the middle of a use.
    #[inline]
    pub fn gather(&mut self) -> Result<Option<Arc<Q>>, Q::Error> {
        let users = self.users.get_mut().unwrap_or_else(|e| e.into_inner());
        let Some(home) = users.home.clone() else {
            return Ok(None);
        };
        if !users.readers.is_empty() {
            users.readers.iter().try_for_each(|r| home.wait_for(r))?;
            *self = Self::new(Some(home.clone()));
        }
        Ok(Some(home))
    }

    /// Relaxed loads do, since `queue`'s permission changes only under its gate, which is held.
    #[inline]
    fn allows(&self, queue: &Q, write: bool) -> bool {
        self.sole_user.load(Relaxed) == queue.id()
            || !write && self.may_read.load(Relaxed) & queue.bit() != 0
    }

    /// Gives `queue` permission, or notes in `round` which other gates that takes.
    fn hand_to(&self, queue: &Arc<Q>, write: bool, round: &mut Round<Q>) -> Result<(), Q::Error> {
        let mut users = lock(&self.users);
        users.is_written |= write;
        let Users {
            home,
            readers,
            kept_readers,
            ..
        } = &mut *users;
        let is_other = |other: &&Arc<Q>| other.id() != queue.id();
        let place = |readers: &[Arc<Q>]| readers.binary_search_by_key(&queue.id(), |r| r.id());
        if !write && (place(readers).is_ok() || !home.iter().all(|home| is_other(&home))) {
            return Ok(());
        }

        let readers_to_await = if write { &readers[..] } else { &[] };
        let earlier = home.iter().chain(readers_to_await).filter(is_other);
        let unlocked = |other: &&Arc<Q>| round.locked.binary_search(&other.id()).is_err();
        round
            .missing
            .extend(earlier.clone().filter(unlocked).cloned());
        if !round.missing.is_empty() {
            return Ok(());
        }
        for other in earlier {
            if round.awaited.insert(other.id()) {
                queue.wait_for(other)?;
            }
        }

        let mut bits = queue.bit();
        if write {
            round.released.append(readers);
            round.released.extend(home.replace(queue.clone()));
            *kept_readers = 0;
        } else {
            bits |= self.may_read.load(Relaxed);
            if readers.len() >= PRUNE_AT.max(2 * *kept_readers) {
                for finished in readers.extract_if(.., |r| r.is_finished()) {
                    bits &= !finished.bit();
                    round.released.push(finished);
                }
                *kept_readers = readers.len();
            }
            readers.insert(place(readers).unwrap_or_else(|at| at), queue.clone());
        }
        self.may_read.store(bits, Relaxed);
        self.sole_user
            .store(if write { queue.id() } else { 0 }, Relaxed);
        Ok(())
    }
}

/// One attempt at a hand-off. It outlives the locks, since dropping a queue takes locks too.
struct Round<Q> {
    locked: Vec<u64>,
    awaited: BTreeSet<u64>,
    missing: Vec<Arc<Q>>,
    released: Vec<Arc<Q>>,
}

/// Runs `enqueue` under `queue`'s gate, once `queue` is behind every earlier use that conflicts
/// with `uses`: pairs of a tracker and whether it is written.
#[inline]
pub(crate) fn with_access<'a, Q: Timeline + 'a, R>(
    queue: &Arc<Q>,
    uses: impl Iterator<Item = (&'a Tracker<Q>, bool)> + Clone,
    enqueue: impl FnOnce() -> Result<R, Q::Error>,
) -> Result<R, Q::Error> {
    let gate = lock(queue.gate());
    if uses
        .clone()
        .all(|(tracker, write)| tracker.allows(queue, write))
    {
        return enqueue();
    }
    drop(gate);
    hand_off(queue, uses, enqueue)
}

#[cold]
fn hand_off<'a, Q: Timeline + 'a, R>(
    queue: &Arc<Q>,
    uses: impl Iterator<Item = (&'a Tracker<Q>, bool)> + Clone,
    enqueue: impl FnOnce() -> Result<R, Q::Error>,
) -> Result<R, Q::Error> {
    // The set only grows, so this ends even while other threads move the resources about.
    let mut involved = vec![queue.clone()];
    loop {
        let mut round = Round {
            locked: involved.iter().map(|other| other.id()).collect(),
            awaited: BTreeSet::new(),
            missing: Vec::new(),
            released: Vec::new(),
        };
        let mut gates: Vec<_> = involved.iter().map(|q| (q.id(), lock(q.gate()))).collect();
        for (tracker, write) in uses.clone() {
            if !tracker.allows(queue, write) {
                tracker.hand_to(queue, write, &mut round)?;
            }
        }
        if round.missing.is_empty() {
            gates.retain(|(id, _)| *id == queue.id());
            return enqueue();
        }
        drop(gates);
        involved.append(&mut round.missing);
        involved.sort_unstable_by_key(|other| other.id());
        involved.dedup_by_key(|other| other.id());
    }
}
