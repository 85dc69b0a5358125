//! Brings a checked kernel's failure to the first wait that is behind its launch.
//!
//! Each stream and each graph that launches checked code has a *mailbox*: a record in pinned
//! memory, so that a wait reads it with no copy. Each launch has a *ticket*, and tickets rise along
//! a stream. A *watch* is a mailbox and a ticket. A queue has watches for all the checked work that
//! it is behind, and passes them on to events and to the queues that wait for it.
//!
//! A record describes one failure until it is read, and of later ones keeps only the last ticket. If
//! that is past a wait's own, the launches before it that may have found the record full are in doubt.
//!
//! A graph's launches carry the same ticket in every replay, so a record cannot say which replay
//! failed. All that were enqueued when the failure was read are in doubt. A wait for work that is
//! in doubt fails too.

use std::collections::HashMap;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicU64};
use std::sync::{Arc, OnceLock};

use kiln_ptx::bounds::Record;
use smallvec::SmallVec;

use super::message::Description;
use crate::backend::{Driver, HostBlock};
use crate::sync::{Mutex, lock};
use crate::vocabulary::MemoryHandle;
use crate::{Device, Error, ErrorKind, Result};

/// Mailboxes are allocated this many at a time, and freed with their device.
const IN_A_SLAB: usize = 256;

/// A device's mailboxes, and what its checked kernels' records mean.
#[derive(Default)]
pub(crate) struct Reports {
    /// The last ticket or kernel's number that was given out. It stays 0 in a program with no checks.
    counter: AtomicU64,
    state: Arc<Mutex<State>>,
    /// What `KILN_CHECK=nan` found. That launch has ended, so any wait is behind it.
    nan: Mutex<Option<Error>>,
    holds_nan: AtomicBool,
}

#[derive(Default)]
struct State {
    /// The records of each slab, and their locks on the device.
    slabs: Vec<(HostBlock, MemoryHandle)>,
    /// One for each mailbox.
    marks: Vec<Marks>,
    free: Vec<usize>,
    kernels: HashMap<u64, Arc<Description>>,
}

/// Tickets that say how far a mailbox has come.
#[derive(Clone, Copy, Default)]
struct Marks {
    /// Failures up to here have been told.
    told: u64,
    last_replay: u64,
    /// Replays up to here are in doubt.
    doubted: u64,
    /// Launches up to here may have found the record full. It is 0 once they have ended well.
    crowded: u64,
}

pub(crate) struct Mailbox {
    device: Device,
    index: usize,
    pub(super) record: u64,
    pub(super) lock: u64,
    /// It is above all tickets of earlier owners. A graph's launches all have it.
    pub(super) first_ticket: u64,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Watch {
    mailbox: usize,
    ticket: u64,
}

pub(crate) type Watches = SmallVec<[Watch; 2]>;

/// The checked work that a queue is behind.
#[derive(Default)]
pub(crate) struct Watching {
    mailbox: OnceLock<Mailbox>,
    last_ticket: AtomicU64,
    /// Those of other queues and of graphs, in the order of their mailboxes.
    others: Mutex<Vec<Watch>>,
}

impl State {
    fn record(&self, mailbox: usize) -> &Record {
        let records = self.slabs[mailbox / IN_A_SLAB].0.pointer.get::<Record>();
        // SAFETY: the slab has that many zeroed records, lives as long as `self` lists it, and they are all atomics.
        unsafe { &*records.add(mailbox % IN_A_SLAB) }
    }

    /// The ticket of an untold failure that `watch` covers.
    fn pending(&self, watch: Watch) -> Option<u64> {
        let record = self.record(watch.mailbox);
        let held = record
            .failure()
            .map(|[ticket, _]| ticket)
            .filter(|&ticket| ticket <= watch.ticket);
        let (marks, latest) = (self.marks[watch.mailbox], record.latest());
        let doubted = match latest > watch.ticket {
            true => marks.crowded,
            false => marks.doubted,
        };
        held.or((marks.told < latest && latest <= watch.ticket).then_some(latest))
            .or((marks.told < doubted.min(watch.ticket)).then_some(marks.told + 1))
    }

    fn take(&mut self, watch: Watch, counter: &AtomicU64) -> Error {
        let record = self.record(watch.mailbox);
        let is_certain = record.latest() <= watch.ticket;
        let held = record
            .failure()
            .filter(|&[ticket, _]| ticket <= watch.ticket);
        let error = held.and_then(|[_, kernel]| self.kernels.get(&kernel)?.error(record));
        held.iter().for_each(|_| record.clear());
        let marks = &mut self.marks[watch.mailbox];
        marks.told = marks.told.max(watch.ticket);
        if held.is_some() {
            (marks.doubted, marks.crowded) = (marks.last_replay, counter.load(Relaxed));
        }
        let unknown = match marks.last_replay {
            0 if is_certain => {
                "a checked launch failed while the failure of an earlier one was unread, so there was no room for its own"
            }
            0 => {
                "a checked launch may have failed: an earlier and a later one did, and there was no room to record those between"
            }
            _ => {
                "this replay may have failed a check: it was enqueued when an earlier wait gave its graph's failure"
            }
        };
        error.unwrap_or_else(|| Error::new(ErrorKind::Check, unknown))
    }
}

impl Reports {
    #[inline]
    pub fn next_ticket(&self) -> u64 {
        self.counter.fetch_add(1, Relaxed) + 1
    }

    /// Gives a kernel its number.
    pub fn enrol(&self, description: Arc<Description>) -> u64 {
        let number = self.next_ticket();
        lock(&self.state).kernels.insert(number, description);
        number
    }

    /// Forgets a kernel once its launches have ended, unless one of them failed.
    pub fn dismiss(&self, device: &Device, number: u64) {
        let state = self.state.clone();
        device.retire(move |_| {
            let mut state = lock(&state);
            let names_it = |mailbox| {
                state
                    .record(mailbox)
                    .failure()
                    .is_some_and(|[_, kernel]| kernel == number)
            };
            if !(0..state.marks.len()).any(names_it) {
                state.kernels.remove(&number);
            }
        });
    }

    /// Makes sure that there has been a slab.
    pub fn stock(&self, device: &Device) -> Result<()> {
        let is_empty = lock(&self.state).slabs.is_empty();
        if is_empty {
            self.add_slab(device)
        } else {
            Ok(())
        }
    }

    /// It holds no lock while it calls the driver, which can run what was retired.
    fn add_slab(&self, device: &Device) -> Result<()> {
        device.expect_may_block()?;
        let (stream, driver, _entered) = (device.stream()?, device.driver(), device.enter()?);
        let (queue, zeros) = (&stream.queue, [0; 4 * IN_A_SLAB]);
        let locks = driver.allocate(queue.handle, zeros.len())?;
        // SAFETY: the memory is new, and has that size.
        let written =
            unsafe { driver.write(queue.handle, locks, &zeros) }.and_then(|()| queue.synchronize());
        let records = written.and_then(|()| driver.allocate_host(IN_A_SLAB * size_of::<Record>()));
        let records = records.inspect_err(|_| driver.free(None, locks))?;
        // SAFETY: likewise. Pinned memory is aligned to a page.
        unsafe { records.pointer.get::<Record>().write_bytes(0, IN_A_SLAB) };
        let mut state = lock(&self.state);
        let first = state.marks.len();
        state.slabs.push((records, locks));
        state.marks.resize(first + IN_A_SLAB, Marks::default());
        state.free.extend((first..first + IN_A_SLAB).rev());
        Ok(())
    }

    pub fn mailbox(&self, device: &Device) -> Result<Mailbox> {
        loop {
            let mut state = lock(&self.state);
            // One that holds a failure stays as it is, for the waits that still watch it.
            let is_settled = |&index: &usize| {
                let (marks, record) = (state.marks[index], state.record(index));
                record.failure().is_none() && marks.doubted.max(record.latest()) <= marks.told
            };
            if let Some(place) = state.free.iter().rposition(is_settled) {
                let (index, first_ticket) = (state.free.swap_remove(place), self.next_ticket());
                state.marks[index] = Marks {
                    told: state.record(index).latest(),
                    ..Marks::default()
                };
                // Pinned memory has the same address on the device.
                let record = std::ptr::from_ref(state.record(index)).expose_provenance() as u64;
                let lock =
                    state.slabs[index / IN_A_SLAB].1.address() + 4 * (index % IN_A_SLAB) as u64;
                return Ok(Mailbox {
                    device: device.clone(),
                    index,
                    record,
                    lock,
                    first_ticket,
                });
            }
            drop(state);
            self.add_slab(device)?;
        }
    }

    /// Watches for all checked work that has been enqueued.
    pub fn watch_all(&self) -> Watches {
        let ticket = self.counter.load(Relaxed);
        (0..lock(&self.state).marks.len())
            .map(|mailbox| Watch { mailbox, ticket })
            .collect()
    }

    /// Comes after a wait for the watched work, and takes the earliest of its failures.
    #[inline]
    pub fn take(&self, watches: &[Watch]) -> Result<()> {
        self.take_watched(watches)?;
        if self.holds_nan() {
            let mut nan = lock(&self.nan);
            self.holds_nan.store(false, Relaxed);
            return nan.take().map_or(Ok(()), Err);
        }
        Ok(())
    }

    #[inline]
    pub fn holds_nan(&self) -> bool {
        self.holds_nan.load(Relaxed)
    }

    pub fn leave_nan(&self, error: Error) {
        let mut nan = lock(&self.nan);
        nan.get_or_insert(error);
        self.holds_nan.store(true, Relaxed);
    }

    #[inline]
    fn take_watched(&self, watches: &[Watch]) -> Result<()> {
        if watches.is_empty() {
            return Ok(());
        }
        let mut state = lock(&self.state);
        let failed = watches
            .iter()
            .filter_map(|&watch| Some((state.pending(watch)?, watch)));
        if let Some((_, watch)) = failed.min_by_key(|(ticket, _)| *ticket) {
            return Err(state.take(watch, &self.counter));
        }
        for watch in watches {
            let marks = &mut state.marks[watch.mailbox];
            if marks.crowded <= watch.ticket {
                marks.crowded = 0;
            }
        }
        Ok(())
    }

    /// Only for the device's drop, when its work has ended.
    pub fn release(&self, driver: &Driver) {
        let slabs = std::mem::take(&mut *lock(&self.state)).slabs;
        for (records, locks) in slabs {
            driver.free_host(records);
            driver.free(None, locks);
        }
    }
}

impl Mailbox {
    /// For the replay that is about to be enqueued.
    pub fn watch(&self) -> Watch {
        let reports = self.device.reports();
        let (mailbox, ticket) = (self.index, reports.next_ticket());
        lock(&reports.state).marks[mailbox].last_replay = ticket;
        Watch { mailbox, ticket }
    }
}

impl Drop for Mailbox {
    fn drop(&mut self) {
        let (state, index) = (self.device.reports().state.clone(), self.index);
        self.device.retire(move |_| lock(&state).free.push(index));
    }
}

impl Watching {
    #[inline]
    pub fn mailbox(&self, device: &Device) -> Result<&Mailbox> {
        match self.mailbox.get() {
            Some(mailbox) => Ok(mailbox),
            None => {
                // If another thread was quicker, this one is dropped outside the cell.
                let _ = self.mailbox.set(device.reports().mailbox(device)?);
                self.mailbox(device)
            }
        }
    }

    #[inline]
    pub fn launched(&self, ticket: u64) {
        self.last_ticket.store(ticket, Release);
    }

    /// The watches for the work so far. They are taken before the wait that they are for.
    #[inline]
    pub fn now(&self, device: &Device) -> Watches {
        if device.reports().counter.load(Relaxed) == 0 {
            return Watches::new();
        }
        let own = (self.mailbox.get()).map(|own| Watch {
            mailbox: own.index,
            ticket: self.last_ticket.load(Acquire),
        });
        lock(&self.others).iter().copied().chain(own).collect()
    }

    /// Notes that the queue has been put behind that work.
    pub fn follow(&self, watches: &[Watch]) {
        for &watch in watches {
            let mut others = lock(&self.others);
            match others.binary_search_by_key(&watch.mailbox, |other| other.mailbox) {
                Ok(at) if others[at].ticket < watch.ticket => others[at] = watch,
                Ok(_) => {}
                Err(at) => others.insert(at, watch),
            }
        }
    }

    /// Like [`Reports::take`]. Work that has ended well is watched no longer.
    #[inline]
    pub fn settle(&self, device: &Device, watches: &[Watch]) -> Result<()> {
        device.reports().take(watches)?;
        if !watches.is_empty() {
            lock(&self.others).retain(|watch| !watches.contains(watch));
        }
        Ok(())
    }
}
