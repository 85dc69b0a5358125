//! Runs a graph on a stream.

use super::Graph;
use super::native::graph_driver;
use super::order::outdated;
use super::profiled;
use super::step::{Held, Op, Step};
use crate::checked::{Mailbox, nan};
use crate::error::bail;
use crate::ranges::{self, Walk};
use crate::resource::{Span, Use};
use crate::trace::span;
use crate::vocabulary::{Command, InstanceHandle};
use crate::{Event, Result, Stream};

impl Stream {
    /// Enqueues a graph's work. It does not block, unless the host decides the graph's loops and
    /// branches: see [`Recorder::repeat_while`](super::Recorder::repeat_while).
    pub fn replay(&self, graph: &mut Graph) -> Result<()> {
        span!(DEBUG, "replay", steps = graph.steps.len());
        graph.expect_on(self.device())?;
        graph.last_replay = None;
        while !self.try_replay(graph)? {}
        if !graph.slots.is_empty() {
            graph.last_replay = Some(Event::for_user(&self.queue, false)?);
        }
        Ok(())
    }

    /// Returns false, with nothing enqueued, if an address was taken that changes the edges.
    fn try_replay(&self, graph: &mut Graph) -> Result<bool> {
        graph.refresh()?;
        if graph.native.is_none() && graph.steps.iter().any(|step| step.extent() > 1) {
            self.device().expect_may_block()?;
        }
        let replay = Replay {
            stream: self,
            uses: &graph.uses,
            mailbox: graph.mailbox.as_deref(),
        };
        replay.ordered(|| {
            // Asked only now, since a table that another thread has just written is ordered ahead.
            if outdated(&graph.steps, &graph.watched).next().is_some() {
                return Ok(false);
            }
            let is_profiled = ranges::has_listener();
            match &mut graph.native {
                Some(native) => {
                    if is_profiled {
                        profiled::announce(&graph.steps);
                    }
                    replay.launch(native.instance())?
                }
                None => replay.run(&graph.steps, &mut is_profiled.then(Walk::default))?,
            }
            Ok(true)
        })
    }
}

pub(super) struct Replay<'a> {
    pub stream: &'a Stream,
    pub uses: &'a [Held],
    pub mailbox: Option<&'a Mailbox>,
}

impl Replay<'_> {
    pub fn ordered<R>(&self, enqueue: impl FnOnce() -> Result<R>) -> Result<R> {
        let uses = self.uses.iter().map(Held::get);
        self.stream.queue.with_access(uses.clone(), || {
            // A graph borrows nothing, so only this keeps it from a buffer that is lent.
            if uses.clone().any(Use::meets_loan) {
                bail!(
                    InvalidInput,
                    "the graph uses a buffer that is lent to another library; replay it after the \
                     loan has ended"
                );
            }
            // Even after an error, some of the steps may be running.
            let (watch, enqueued) = (self.mailbox.map(Mailbox::watch), enqueue());
            self.stream.queue.watching.follow(watch.as_slice());
            enqueued
        })
    }

    /// Only for the graph's own commands, inside `ordered`.
    fn issue(&self, command: Command<'_>) -> Result<()> {
        // SAFETY: each command was checked when it was recorded, and whoever recorded a launch
        // vouched for every replay. The graph holds all that they name, and it is all ordered.
        unsafe { self.stream.queue.issue(command) }
    }

    /// Like `issue`, for the driver's graph of some of the steps.
    pub fn launch(&self, instance: InstanceHandle) -> Result<()> {
        // SAFETY: as in `issue`.
        unsafe {
            graph_driver(self.stream.device())?.launch_graph(instance, self.stream.queue.handle)
        }
    }

    /// Runs steps in order. The gate stays shut while the host waits for a flag, so that no other
    /// thread's work on the graph's buffers gets between two steps.
    fn run(&self, mut steps: &[Step], walk: &mut Option<Walk>) -> Result<()> {
        let enter = |walk: &mut Option<Walk>, step: &Step| {
            if let Some(walk) = walk {
                walk.enter(&step.ranges);
            }
        };
        loop {
            let plain = steps
                .iter()
                .take_while(|step| !matches!(step.op, Op::Test { .. }))
                .count();
            for step in &steps[..plain] {
                enter(walk, step);
                let issue = || {
                    let issued = step.with_command(self.mailbox, |command| self.issue(command));
                    issued.unwrap_or(Ok(()))
                };
                match &step.op {
                    Op::Foreign(captured) => captured.with_instance(|graph| self.launch(graph))?,
                    Op::Launch(kernel, launch) if launch.floats.is_some() => {
                        let read = |used: usize| self.download(step.uses[used].get().span);
                        nan::watch(kernel, launch, read, issue)?
                    }
                    _ => issue()?,
                }
            }
            // What is left after a loop's body is its own test, which the caller makes.
            let [
                test,
                Step {
                    op: Op::Branch { len, repeats },
                    ..
                },
                rest @ ..,
            ] = &steps[plain..]
            else {
                return Ok(());
            };
            enter(walk, test);
            while self.is_set(&test.uses[0])? {
                self.run(&rest[..*len], walk)?;
                enter(walk, test);
                if !repeats {
                    break;
                }
            }
            steps = &rest[*len..];
        }
    }

    fn is_set(&self, flag: &Held) -> Result<bool> {
        let bytes = self.download(flag.get().span.part(0..size_of::<u32>()))?;
        Ok(bytes.iter().any(|&byte| byte != 0))
    }

    /// Only for the graph's own memory, inside `ordered`.
    fn download(&self, span: Span<'_>) -> Result<Vec<u8>> {
        // SAFETY: `ordered` holds the gate, and has ordered all that the graph uses.
        unsafe { self.stream.queue.download_ordered(span) }
    }
}
