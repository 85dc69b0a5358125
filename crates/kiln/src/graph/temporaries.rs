//! Follows the buffers that a recorder allocates, to learn which of them are temporaries.
//!
//! Each gets ordinary memory, since it may outlive the recording. The steps hold a *stand-in* for
//! it, so the recorder sees when the user's last handle has gone. Then the memory is released at
//! once, and at the end `placement` gives the stand-in a block that others use too.

use std::collections::HashMap;
use std::sync::Arc;

use super::step::{Held, Step};
use crate::memory::Allocator;
use crate::resource::{Mark, Resource};
use crate::sync::lock;

/// How many live buffers one allocation may look at, on average.
const SWEEP_EFFORT: usize = 256;

/// A buffer that the recorder allocated.
pub(super) struct Made {
    /// It has the handle that the steps were recorded with.
    pub stand_in: Arc<Resource>,
    /// `None` once it is known to be a temporary.
    pub memory: Option<Arc<Resource>>,
    pub bytes: usize,
    /// The step of the loop or branch that it was made in.
    pub scope: Option<usize>,
}

#[derive(Default)]
struct Scope {
    branch: Option<usize>,
    /// What was made here and was alive at the last sweep, as indices into `made`.
    live: Vec<usize>,
    allocations_since_sweep: usize,
}

#[derive(Default)]
pub(super) struct Temporaries {
    made: Vec<Made>,
    by_memory: HashMap<usize, usize>,
    scope: Scope,
    outer_scopes: Vec<Scope>,
}

impl Temporaries {
    /// Comes before an allocation, so that it can take the memory of what was dropped.
    pub fn make_room(&mut self) {
        self.scope.allocations_since_sweep += 1;
        if self.scope.allocations_since_sweep * SWEEP_EFFORT >= self.scope.live.len() {
            self.sweep();
        }
    }

    /// Starts to follow new memory, which has no other owner yet.
    pub fn add(&mut self, memory: &mut Arc<Resource>, bytes: usize) {
        let Some(resource) = Arc::get_mut(memory) else {
            return;
        };
        resource.tracker.watch_writes();
        let index = self.made.len();
        self.by_memory.insert(Arc::as_ptr(memory).addr(), index);
        self.scope.live.push(index);
        self.made.push(Made {
            stand_in: Resource::kept(&memory.device, memory.handle, ()),
            memory: Some(memory.clone()),
            bytes,
            scope: self.scope.branch,
        });
    }

    /// Makes a new step hold stand-ins.
    pub fn substitute(&self, step: &mut Step) {
        if self.by_memory.is_empty() {
            return;
        }
        // An empty view's address may equal another buffer's, and then the two cannot be told apart.
        let is_ambiguous = step.uses.iter().any(|held| held.bytes == 0);
        for held in &mut step.uses {
            if let Some(&index) = self.by_memory.get(&held.key()) {
                if is_ambiguous {
                    held.resource.mark(Mark::Fixed);
                }
                held.resource = self.made[index].stand_in.clone();
            }
        }
    }

    pub fn depth(&self) -> usize {
        self.outer_scopes.len()
    }

    /// Opens the body of the loop or branch at this step.
    pub fn enter(&mut self, branch: usize) {
        let inner = Scope {
            branch: Some(branch),
            ..Scope::default()
        };
        self.outer_scopes
            .push(std::mem::replace(&mut self.scope, inner));
    }

    /// What outlives the body that made it keeps its memory, since the body may not have run.
    pub fn leave(&mut self) {
        self.sweep();
        self.scope = self.outer_scopes.pop().unwrap_or_default();
    }

    pub fn finish(mut self) -> Vec<Made> {
        self.sweep();
        self.made
    }

    /// Releases the memory of what was made in this scope and has been dropped.
    fn sweep(&mut self) {
        self.scope.allocations_since_sweep = 0;
        self.scope.live.retain(|&index| {
            let made = &mut self.made[index];
            let Some(dropped) = made.memory.as_mut().and_then(Arc::get_mut) else {
                return true;
            };
            // What a stream wrote into it is an input of the graph, and must last.
            let must_stay = dropped.is(Mark::Exposed)
                || dropped.is(Mark::Fixed)
                || dropped.tracker.is_written();
            if let Some(memory) = made.memory.take_if(|_| !must_stay) {
                *lock(&made.stand_in.label) = memory.label();
                self.by_memory.remove(&Arc::as_ptr(&memory).addr());
                Allocator::recycle(memory);
            }
            false
        });
    }
}

/// Finds what the recorder made by a use of its stand-in.
pub(super) struct StandIns(HashMap<usize, usize>);

impl StandIns {
    pub fn new(made: &[Made]) -> Self {
        let key = |(index, made): (usize, &Made)| (Arc::as_ptr(&made.stand_in).addr(), index);
        Self(made.iter().enumerate().map(key).collect())
    }

    pub fn find(&self, held: &Held) -> Option<usize> {
        self.0.get(&held.key()).copied()
    }
}
