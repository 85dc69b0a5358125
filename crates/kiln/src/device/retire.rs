//! Releases things that work in flight may still use, without blocking the host.
//!
//! Buffers are freed in stream order, but modules, images, pinned memory and graphs cannot be. When
//! one is dropped, an event goes on every busy queue, and it is released once they have all passed.
//! Entries leave in the order they came, so a destroyed queue's last event covers later entries.
//! Where completion cannot be proved, as after a fault, the thing is leaked.

use std::collections::VecDeque;
use std::mem::ManuallyDrop;
use std::sync::{Arc, Weak};

use crate::Result;
use crate::backend::{Driver, Fence};
use crate::stream::Queue;
use crate::sync::{Mutex, lock};
use crate::vocabulary::QueueHandle;
use crate::vocabulary::callback;

/// CUDA's frees wait for the whole device, so they are put off while it is busy, up to this many.
const PATIENCE: usize = 64;

pub(crate) type Release = Box<dyn FnOnce(&Driver) + Send>;

#[derive(Default)]
pub(crate) struct Lifetimes(Mutex<State>);

#[derive(Default)]
struct State {
    queues: Vec<(QueueHandle, Weak<Queue>)>,
    retired: VecDeque<Retired>,
    /// A queue went away with work that no event covers, so nothing can be proved unused.
    lost_track: bool,
}

struct Retired {
    fences: Vec<Fence>,
    release: ManuallyDrop<Release>,
}

impl Lifetimes {
    pub fn add_queue(&self, queue: &Arc<Queue>) {
        lock(&self.0)
            .queues
            .push((queue.handle, Arc::downgrade(queue)));
    }

    /// Two adopted queues may share a handle, so `gone` tells them apart.
    pub fn remove_queue(&self, driver: &Driver, gone: &Queue, release: Release) {
        let (mut state, queue) = (lock(&self.0), gone.handle);
        state
            .queues
            .retain(|(_, other)| !std::ptr::eq(other.as_ptr(), gone));
        let kept = state.keep(driver, vec![queue], ManuallyDrop::new(release));
        state.lost_track |= kept.is_err();
        drop(state);
        self.collect(driver);
    }

    pub fn queues(&self) -> Vec<Arc<Queue>> {
        lock(&self.0)
            .queues
            .iter()
            .filter_map(|(_, queue)| queue.upgrade())
            .collect()
    }

    pub fn retire(&self, driver: &Driver, release: Release) {
        let mut state = lock(&self.0);
        let queues = state.queues.iter().map(|(queue, _)| *queue).collect();
        let _ = state.keep(driver, queues, ManuallyDrop::new(release));
        drop(state);
        self.collect(driver);
    }

    /// Puts `waiter` behind all work that retired things wait for, a destroyed queue's included.
    pub fn wait_for_retired(&self, waiter: &Queue) -> Result<()> {
        let (state, driver) = (lock(&self.0), waiter.device.driver());
        let _entered = driver.enter()?;
        let mut fences = state.retired.iter().flat_map(|retired| &retired.fences);
        fences.try_for_each(|&fence| driver.wait_on_queue(waiter.handle, fence))
    }

    /// Releases what is proved unused, unless that would block.
    pub fn collect(&self, driver: &Driver) {
        let state = lock(&self.0);
        if state.retired.is_empty() || callback::waiting_device().is_some() {
            return;
        }
        let Ok(_entered) = driver.enter() else { return };
        let would_block = |(queue, _): &(QueueHandle, _)| driver.release_would_wait(*queue);
        if state.retired.len() < PATIENCE && state.queues.iter().any(would_block) {
            return;
        }
        drop(state);
        self.sweep(driver);
    }

    /// Releases what is proved unused.
    pub fn sweep(&self, driver: &Driver) {
        self.release_while(driver, |fence| driver.has_passed(fence).unwrap_or(false));
    }

    /// Waits for everything that was retired, and releases it. Only for the device's drop.
    /// Returns whether that proved all work to have ended.
    pub fn finish(&self, driver: &Driver) -> bool {
        self.release_while(driver, |fence| driver.wait_on_host(fence).is_ok());
        let state = lock(&self.0);
        state.retired.is_empty() && !state.lost_track
    }

    fn release_while(&self, driver: &Driver, passed: impl Fn(Fence) -> bool) {
        let Ok(_entered) = driver.enter() else { return };
        loop {
            let mut state = lock(&self.0);
            if state.lost_track {
                return;
            }
            let done = |first: &Retired| first.fences.iter().all(|&fence| passed(fence));
            let is_done = state.retired.front().is_some_and(done);
            let Some(retired) = is_done.then(|| state.retired.pop_front()).flatten() else {
                return;
            };
            drop(state);
            retired
                .fences
                .into_iter()
                .for_each(|fence| driver.release_fence(fence));
            ManuallyDrop::into_inner(retired.release)(driver);
        }
    }
}

impl State {
    fn keep(
        &mut self,
        driver: &Driver,
        queues: Vec<QueueHandle>,
        release: ManuallyDrop<Release>,
    ) -> Result<()> {
        let _entered = driver.enter()?;
        let busy = queues
            .into_iter()
            .filter(|&queue| !driver.is_known_idle(queue));
        let fences = busy
            .map(|queue| driver.fence(queue, false))
            .collect::<Result<_>>()?;
        self.retired.push_back(Retired { fences, release });
        Ok(())
    }
}
