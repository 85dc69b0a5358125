//! Compiles candidates in parallel worker processes, once for each distinct build.

use std::collections::{HashMap, VecDeque};
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Arc, Mutex};
use std::thread::Scope;
use std::time::Duration;

use crate::build::Build;
use crate::error::{Error, ErrorKind, Result};
use crate::job::{Plan, Sources};
use crate::space::Point;
use crate::worker::{self, Binary, Open, Worker};

/// Past this, binaries are forgotten, and come from the compile cache if they are needed again.
const MAX_KEPT_BYTES: usize = 64 << 20;

pub struct Candidate {
    pub point: Point,
    pub plan: Plan,
    pub binary: Result<Binary>,
}

pub struct Compilers {
    orders: Sender<Build>,
    deliveries: Receiver<(Build, Result<Binary>)>,
    waiting: HashMap<Build, Vec<(Point, Plan)>>,
    kept: HashMap<Build, Result<Binary>>,
    kept_bytes: usize,
    ready: VecDeque<Candidate>,
    in_flight: usize,
}

impl Compilers {
    /// With an `arch` they need no device. Each process starts when it first has work.
    pub fn start<'a>(
        threads: &'a Scope<'a, '_>,
        count: usize,
        (open, sources): (&Open, &Arc<Sources>),
        arch: Option<String>,
        limit: Duration,
    ) -> Self {
        let (orders, backlog) = mpsc::channel::<Build>();
        let (deliver, deliveries) = mpsc::channel();
        let backlog = Arc::new(Mutex::new(backlog));
        for _ in 0..count {
            let (backlog, deliver, open, arch) =
                (backlog.clone(), deliver.clone(), open.clone(), arch.clone());
            let sources = sources.clone();
            threads.spawn(move || {
                let mut worker = None;
                let next = || backlog.lock().ok()?.recv().ok();
                while let Some(build) = next() {
                    let (files, arch) = ((&build, &*sources), arch.as_deref());
                    let mut once = || compile(&mut worker, files, &open, arch, limit);
                    let binary = worker::watched(&sources, || worker::persist(&mut once));
                    if deliver.send((build, binary)).is_err() {
                        break;
                    }
                }
            });
        }
        let (waiting, kept, ready) = Default::default();
        Self {
            orders,
            deliveries,
            waiting,
            kept,
            kept_bytes: 0,
            ready,
            in_flight: 0,
        }
    }

    /// How many candidates were submitted and not yet taken.
    pub fn in_flight(&self) -> usize {
        self.in_flight
    }

    pub fn submit(&mut self, point: Point, plan: Plan) {
        self.in_flight += 1;
        if let Some(binary) = self.kept.get(&plan.build).cloned() {
            return self.ready.push_back(Candidate {
                point,
                plan,
                binary,
            });
        }
        let waiting = self.waiting.entry(plan.build.clone()).or_default();
        if waiting.is_empty() {
            // Should no compiler be left, `take` says so.
            _ = self.orders.send(plan.build.clone());
        }
        waiting.push((point, plan));
    }

    /// The next compiled candidate. With `wait_for_all`, only once no compiler is busy.
    pub fn take(&mut self, wait_for_all: bool) -> Result<Option<Candidate>> {
        while !self.waiting.is_empty() && (wait_for_all || self.ready.is_empty()) {
            let delivery = self.deliveries.recv();
            let (build, binary) =
                delivery.map_err(|_| Error::input("the compilers have stopped"))?;
            for (point, plan) in self.waiting.remove(&build).unwrap_or_default() {
                self.ready.push_back(Candidate {
                    point,
                    plan,
                    binary: binary.clone(),
                });
            }
            if self.kept_bytes > MAX_KEPT_BYTES {
                (self.kept, self.kept_bytes) = Default::default();
            }
            self.kept_bytes += 1024 + binary.as_ref().map_or(0, |binary| binary.bytes.len());
            self.kept.insert(build, binary);
        }
        self.in_flight = self.in_flight.saturating_sub(1);
        Ok(self.ready.pop_front())
    }
}

fn compile(
    slot: &mut Option<Worker>,
    build: (&Build, &Sources),
    open: &Open,
    arch: Option<&str>,
    limit: Duration,
) -> Result<Binary> {
    slot.take_if(|worker| !worker.is_alive());
    let worker = match slot {
        Some(worker) => worker,
        None => {
            let mut worker = Worker::start(false)?;
            if arch.is_none() {
                worker
                    .open(open)
                    .map_err(|error| error.with_kind(ErrorKind::Input))?;
            }
            slot.insert(worker)
        }
    };
    worker.compile(build, arch, limit)
}
