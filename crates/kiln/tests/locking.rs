//! Explores every interleaving of the tracker's locks and atomics with loom.
//!
//! Queues are modelled by vector clocks, so "runs after" can be checked for each pair of uses.

#[path = "../src/track.rs"]
mod track;

use std::sync::{Arc, Mutex};

use track::{Timeline, Tracker};

mod sync {
    pub use loom::sync::atomic::AtomicU64;
    pub use loom::sync::{Mutex, MutexGuard};

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }
}

/// For each queue, how much of its work is known to come first.
type Clock = [u32; 3];

struct Queue {
    index: usize,
    bit: u64,
    gate: sync::Mutex<()>,
    clock: Mutex<Clock>,
}

impl Timeline for Queue {
    type Error = ();

    fn id(&self) -> u64 {
        self.index as u64 + 1
    }

    fn bit(&self) -> u64 {
        self.bit
    }

    fn gate(&self) -> &sync::Mutex<()> {
        &self.gate
    }

    fn wait_for(&self, earlier: &Self) -> Result<(), ()> {
        let theirs = *earlier.clock.lock().unwrap();
        let mut ours = self.clock.lock().unwrap();
        *ours = std::array::from_fn(|index| ours[index].max(theirs[index]));
        Ok(())
    }

    fn is_finished(&self) -> bool {
        false
    }
}

/// A queue, and the resources that one command on it uses, each with whether it is written.
type Command = (usize, &'static [(usize, bool)]);

struct Done {
    command: Command,
    clock: Clock,
}

/// Runs each list of commands on a thread. Resource 0 starts on queue 0, and resource 1 on none.
fn explore(threads: &'static [&'static [Command]]) {
    let mut model = loom::model::Builder::new();
    model.preemption_bound = Some(3);
    model.check(move || {
        // The last queue has no bit, as when more than 64 streams are alive.
        let queues = [1, 2, 0].into_iter().enumerate().map(|(index, bit)| {
            Arc::new(Queue {
                index,
                bit,
                gate: sync::Mutex::new(()),
                clock: Mutex::default(),
            })
        });
        let queues: Vec<_> = queues.collect();
        let trackers = [Tracker::new(Some(queues[0].clone())), Tracker::new(None)];
        let world = Arc::new((
            queues,
            trackers,
            Mutex::new(Vec::<Done>::new()),
            sync::AtomicU64::new(0),
        ));

        let spawn = |commands: &'static &'static [Command]| {
            let world = world.clone();
            loom::thread::spawn(move || {
                let (queues, trackers, log, driver) = &*world;
                for &command in *commands {
                    let (queue, uses) = (&queues[command.0], command.1.iter());
                    track::with_access(
                        queue,
                        uses.map(|&(r, write)| (&trackers[r], write)),
                        || {
                            // Lets loom switch threads between the check and the enqueue.
                            driver.fetch_add(1, std::sync::atomic::Ordering::Relaxed);
                            let mut clock = queue.clock.lock().unwrap();
                            clock[queue.index] += 1;
                            log.lock().unwrap().push(Done {
                                command,
                                clock: *clock,
                            });
                            Ok(())
                        },
                    )
                    .unwrap();
                }
            })
        };
        let running: Vec<_> = threads.iter().map(spawn).collect();
        running
            .into_iter()
            .for_each(|thread| thread.join().unwrap());

        let (_, mut trackers, log, _) = Arc::into_inner(world).unwrap();
        let log = log.into_inner().unwrap();
        let follows =
            |clock: &Clock, done: &Done| clock[done.command.0] >= done.clock[done.command.0];
        for (at, later) in log.iter().enumerate() {
            for earlier in &log[..at] {
                let clash = |&(r, write): &(usize, bool)| {
                    earlier
                        .command
                        .1
                        .iter()
                        .any(|&(s, other)| r == s && (write || other))
                };
                assert!(!later.command.1.iter().any(clash) || follows(&later.clock, earlier));
            }
        }
        // What a drop does: afterwards the home is behind every use.
        let home = trackers[0].gather().unwrap().unwrap();
        assert_eq!(trackers[0].home().map(|home| home.id()), Some(home.id()));
        let uses = log
            .iter()
            .filter(|done| done.command.1.iter().any(|&(r, _)| r == 0));
        assert!(
            uses.into_iter()
                .all(|done| follows(&home.clock.lock().unwrap(), done))
        );
    });
}

const READ: bool = false;
const WRITE: bool = true;

#[test]
fn a_hand_off_never_misses_work_on_the_fast_path() {
    explore(&[
        &[(0, &[(0, WRITE)]), (0, &[(0, WRITE)])],
        &[(1, &[(0, WRITE)]), (1, &[(0, READ)])],
    ]);
}

#[test]
fn a_write_waits_for_readers_that_join_meanwhile() {
    explore(&[
        &[(1, &[(0, READ)]), (1, &[(0, READ)])],
        &[(2, &[(0, READ)])],
        &[(0, &[(0, WRITE)])],
    ]);
}

#[test]
fn a_resource_with_no_home_is_ordered_too() {
    explore(&[
        &[(0, &[(1, READ)]), (0, &[(1, READ)])],
        &[(1, &[(1, WRITE)])],
        &[(2, &[(1, WRITE)])],
    ]);
}

#[test]
fn resources_taken_in_opposite_orders_do_not_deadlock() {
    explore(&[
        &[(1, &[(1, WRITE)]), (1, &[(0, WRITE), (1, READ)])],
        &[(2, &[(1, WRITE), (0, READ)])],
    ]);
}

#[test]
fn a_watched_resource_sees_its_homes_write_and_no_read() {
    loom::model(|| {
        let home = Arc::new(Queue {
            index: 0,
            bit: 1,
            gate: sync::Mutex::new(()),
            clock: Mutex::default(),
        });
        let mut tracker = Tracker::new(Some(home.clone()));
        tracker.watch_writes();
        for write in [READ, WRITE] {
            track::with_access(&home, [(&tracker, write)].into_iter(), || Ok(())).unwrap();
            assert_eq!(tracker.is_written(), write);
        }
    });
}
