//! Collects work without running it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;

use super::Graph;
use super::host::AdoptedHost;
use super::order::InOrder;
use super::placement::{self, Pool};
use super::step::{Op, Step};
use super::temporaries::Temporaries;
use crate::error::{ForeignError, bail};
use crate::ranges::Watcher;
use crate::resource::Span;
use crate::stream::loan::{CaptureQueue, Loan};
use crate::stream::{Private, Sink, Submit};
use crate::vocabulary::Command;
use crate::{Buffer, Enqueue, Result, Stream, memory};

/// Collects work for a [`Graph`]. It takes all that a stream does through [`Enqueue`].
///
/// It holds no lock and no driver state, so other calls, drops and panics are harmless while it
/// lives. Calls on the stream itself run at once, and see none of the recorded work. A recorder
/// cannot read back or synchronise.
///
/// A buffer that it allocates, and that is dropped before it finishes, is a *temporary*.
/// Temporaries share memory wherever that puts no independent work in order.
pub struct Recorder<'s> {
    pub(super) stream: &'s Stream,
    pub(super) steps: RefCell<Vec<Step>>,
    pub(super) slots: RefCell<Vec<AdoptedHost>>,
    pub(super) temporaries: RefCell<Temporaries>,
    pub(super) pool: RefCell<Arc<Pool>>,
    /// The queue of the last capture, for the next one.
    pub(super) capture_queue: Cell<Option<Arc<CaptureQueue>>>,
    serial: Cell<bool>,
    next_label: Cell<Option<Arc<str>>>,
    ranges: Watcher,
}

/// What a recorder has collected, with real memory for its temporaries.
pub(super) struct Recording {
    pub steps: Vec<Step>,
    pub slots: Vec<AdoptedHost>,
    pub pool: Arc<Pool>,
}

impl Stream {
    /// Records what `work` enqueues, as a graph.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// # let stream = Device::best()?.stream()?;
    /// # let (mut a, mut b) = (stream.zeros::<f32>(8)?, stream.zeros::<f32>(8)?);
    /// let mut graph = stream.record(|rec| {
    ///     rec.fill(&mut a, 1.0)?;
    ///     rec.fill(&mut b, 2.0) // It shares nothing with the first, so they run side by side.
    /// })?;
    /// stream.replay(&mut graph)?;
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn record(&self, work: impl FnOnce(&Recorder<'_>) -> Result<()>) -> Result<Graph> {
        let recorder = self.recorder();
        work(&recorder)?;
        recorder.finish()
    }

    /// Starts a recording, for code that a closure does not suit. [`Recorder::finish`] ends it.
    pub fn recorder(&self) -> Recorder<'_> {
        Recorder {
            stream: self,
            steps: RefCell::default(),
            slots: RefCell::default(),
            temporaries: RefCell::default(),
            pool: RefCell::default(),
            capture_queue: Cell::default(),
            serial: Cell::new(false),
            next_label: Cell::default(),
            ranges: Watcher::new(),
        }
    }
}

impl Recorder<'_> {
    /// Makes the graph. Nothing runs until it is replayed.
    pub fn finish(self) -> Result<Graph> {
        Graph::new(self.stream.device(), self.into_recording()?)
    }

    pub(super) fn into_recording(self) -> Result<Recording> {
        let (mut steps, pool) = (self.steps.into_inner(), self.pool.into_inner());
        let made = self.temporaries.into_inner().finish();
        placement::place(&mut steps, made, &pool, self.stream)?;
        let slots = self.slots.into_inner();
        Ok(Recording { steps, slots, pool })
    }

    /// Keeps this graph's temporaries in the same memory as `other`'s, and as those of all graphs
    /// that share with it. Their replays then run one after the other. Record the largest first.
    pub fn share_temporaries(&self, other: &Graph) -> Result<()> {
        other.expect_on(self.stream.device())?;
        self.pool.replace(other.pool.clone());
        Ok(())
    }

    /// All later work waits for all earlier work.
    pub fn barrier(&self) {
        self.push(Step::new(Op::Barrier, &[]));
    }

    /// While on, each step waits for all before it, as on a stream.
    pub fn set_serial(&self, serial: bool) {
        self.serial.set(serial);
    }

    /// Adds all the work of another graph, as it is now. Later changes to it do not carry over.
    pub fn replay(&self, child: &Graph) -> Result<()> {
        child.expect_on(self.stream.device())?;
        if !child.slots.is_empty() {
            bail!(
                InvalidInput,
                "a graph that owns pinned memory cannot be part of another"
            );
        }
        let mut open: Vec<usize> = Vec::new();
        for (index, step) in child
            .steps
            .iter()
            .enumerate()
            .filter(|(_, step)| step.extent() > 1)
        {
            open.retain(|&end| end > index);
            self.expect_room_to_nest(open.len())?;
            open.push(index + step.extent());
        }
        child.steps.iter().for_each(|step| self.push(step.clone()));
        Ok(())
    }

    pub(super) fn push(&self, mut step: Step) {
        step.in_order = step
            .in_order
            .or(self.serial.get().then_some(InOrder::Serial));
        step.ranges = self.ranges.around(&step.ranges);
        self.temporaries.borrow().substitute(&mut step);
        self.steps.borrow_mut().push(step);
    }
}

impl Sink for Recorder<'_> {
    const RUNS_AT_ONCE: bool = false;

    fn allocating_stream(&self, _: Private) -> &Stream {
        self.stream
    }

    unsafe fn submit(&self, Submit { command, uses }: Submit<'_>) -> Result<()> {
        let op = match command {
            Command::Launch(kernel, launch) => Op::launch(kernel, launch),
            Command::Fill(fill) => Op::Fill(fill.clone()),
            Command::Copy(copy) => Op::Copy(*copy),
            Command::Call(call) => Op::Call(call.clone()),
        };
        let mut step = Step::new(op, uses);
        if let Op::Launch(..) = step.op {
            step.label = self.next_label.take();
        }
        self.push(step);
        Ok(())
    }

    unsafe fn allocate<T: Pod>(
        &self,
        len: usize,
        will_be_filled: bool,
        _: Private,
    ) -> Result<Buffer<T>> {
        let (allocator, bytes) = (
            self.stream.device().allocator(),
            memory::bytes_of::<T>(len)?,
        );
        self.temporaries.borrow_mut().make_room();
        let mut memory = allocator.allocate(&self.stream.queue, bytes)?;
        if will_be_filled {
            // The buffer can be read before the first replay fills it.
            memory::fill(self.stream, Span::all(&memory).part(0..bytes), &[0])?;
        }
        if allocator.reuses() && bytes > 0 {
            self.temporaries.borrow_mut().add(&mut memory, bytes);
        }
        // SAFETY: the memory has room for that many. The caller vouches for the contents.
        Ok(unsafe { Buffer::from_parts(memory, 0, len) })
    }

    unsafe fn lend_to<'env, R>(
        &'env self,
        calls: impl FnOnce(&Loan<'env>) -> Result<R, ForeignError>,
        _: Private,
    ) -> Result<R> {
        // SAFETY: the caller's promise.
        unsafe { self.capture_loan(calls) }
    }

    fn keep_label(&self, label: &str, _: Private) {
        self.next_label.set(Some(label.into()));
    }
}

impl Enqueue for Recorder<'_> {}

impl fmt::Debug for Recorder<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "Recorder({} steps on {})",
            self.steps.borrow().len(),
            self.stream.device()
        )
    }
}
