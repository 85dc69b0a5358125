//! Collects work without running it.

use std::cell::{Cell, RefCell};
use std::fmt;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use bytemuck::Pod;

use super::Graph;
use super::step::{Op, Step};
use crate::backend::Handle;
use crate::command::{Command, HostCall};
use crate::error::bail;
use crate::memory::Pinned;
use crate::resource::{Resource, Span, Use};
use crate::stream::{Private, Sink, Submit};
use crate::{Enqueue, Result, Stream, View, ViewMut};

/// How deep loops and branches may nest.
const MAX_DEPTH: usize = 32;

/// Collects work for a [`Graph`]. It takes all that a stream does through [`Enqueue`].
///
/// It holds no lock and no driver state, so other calls, drops and panics are harmless while it
/// lives. Calls on the stream itself run at once, and see none of the recorded work. A recorder
/// cannot read back or synchronise.
pub struct Recorder<'s> {
    stream: &'s Stream,
    pub(super) steps: RefCell<Vec<Step>>,
    pub(super) slots: RefCell<Vec<Slot>>,
    serial: Cell<bool>,
    depth: Cell<usize>,
}

/// Names pinned memory that a graph owns. [`Graph::host`] lends it between replays.
pub struct HostSlot<T> {
    id: u64,
    element: PhantomData<T>,
}

#[derive(Clone)]
pub(super) struct Slot {
    id: u64,
    /// Its handle is the host address.
    pub resource: Arc<Resource>,
    pub len: usize,
}

impl<T> HostSlot<T> {
    pub(super) fn find(self, slots: &[Slot]) -> Result<Slot> {
        match slots.iter().find(|slot| slot.id == self.id) {
            Some(slot) => Ok(slot.clone()),
            None => bail!(InvalidInput, "this graph does not own that pinned memory"),
        }
    }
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
            serial: Cell::new(false),
            depth: Cell::new(0),
        }
    }
}

impl Recorder<'_> {
    /// Makes the graph. Nothing runs until it is replayed.
    pub fn finish(self) -> Result<Graph> {
        Graph::new(
            self.stream.device(),
            self.steps.into_inner(),
            self.slots.into_inner(),
        )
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

    /// Records work that runs only if the first element of `flag` is then not zero.
    ///
    /// ```
    /// # use kiln::prelude::*;
    /// # let device = Device::best()?;
    /// # let stream = device.stream()?;
    /// let (mut flag, mut buffer) = (stream.zeros::<u32>(1)?, stream.zeros::<u8>(1)?);
    /// let mut graph = stream.record(|rec| rec.when(&flag, |rec| rec.fill(&mut buffer, 9)))?;
    /// for (set, expected) in [(0, 0), (1, 9)] {
    ///     stream.fill(&mut flag, set)?;
    ///     stream.replay(&mut graph)?;
    ///     assert_eq!(stream.download(&buffer)?, [expected]);
    /// }
    /// # Ok::<(), kiln::Error>(())
    /// ```
    pub fn when<'a>(
        &self,
        flag: impl Into<View<'a, u32>>,
        body: impl FnOnce(&Self) -> Result<()>,
    ) -> Result<()> {
        self.branch(flag.into().span, false, || body(self))
    }

    /// Records a loop that runs while the first element of `flag` is not zero. The flag is tested
    /// before each round, and `body` gets it back, to write it.
    ///
    /// From CUDA 12.4 the device decides, with no round trip. Elsewhere, and when the body has a
    /// host callback, [`Stream::replay`] reads the flag each round, and so blocks.
    pub fn repeat_while<'a>(
        &self,
        flag: impl Into<ViewMut<'a, u32>>,
        body: impl FnOnce(&Self, ViewMut<'a, u32>) -> Result<()>,
    ) -> Result<()> {
        let flag = flag.into();
        self.branch(flag.span, true, || body(self, flag))
    }

    fn expect_room_to_nest(&self, further: usize) -> Result<()> {
        if self.depth.get() + further >= MAX_DEPTH {
            bail!(
                InvalidInput,
                "loops and branches nest at most {MAX_DEPTH} deep"
            );
        }
        Ok(())
    }

    fn branch(
        &self,
        flag: Span<'_>,
        repeats: bool,
        body: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        /// Takes a half-recorded branch back, after an error or a panic.
        struct Open<'a, 's>(&'a Recorder<'s>, Option<usize>);
        impl Drop for Open<'_, '_> {
            fn drop(&mut self) {
                self.0.depth.set(self.0.depth.get() - 1);
                drop(
                    self.1
                        .map(|start| self.0.steps.borrow_mut().split_off(start)),
                );
            }
        }

        let device = self.stream.device();
        flag.resource.expect_on(device, "the flag")?;
        if flag.bytes == 0 {
            bail!(InvalidInput, "the flag has no element to test");
        }
        self.expect_room_to_nest(0)?;
        let flag = flag.part(0..size_of::<u32>());
        let start = self.steps.borrow().len();
        self.depth.set(self.depth.get() + 1);
        let mut open = Open(self, Some(start));

        // The edge from the test to its branch comes from this stand-in for the decision.
        let decision = Resource::kept(device, Handle::NULL, ());
        let decision = Span::all(&decision);
        self.push(Step::new(
            Op::Test { leads: true },
            &[flag.read(), decision.written()],
        ));
        self.push(Step::new(
            Op::Branch { len: 0, repeats },
            &[decision.read()],
        ));
        body()?;
        if repeats {
            let writes_flag = |Use { span, write }: Use<'_>| {
                let covers =
                    (span.offset..span.offset.saturating_add(span.bytes)).contains(&flag.offset);
                write && covers && Arc::ptr_eq(span.resource, flag.resource)
            };
            let may_end =
                |step: &Step| step.in_order || step.uses.iter().any(|u| writes_flag(u.get()));
            if !self.steps.borrow()[start + 2..].iter().any(may_end) {
                bail!(
                    InvalidInput,
                    "the loop's body never writes its flag, so it would never end"
                );
            }
            self.push(Step::new(Op::Test { leads: false }, &[flag.read()]));
        }

        let mut steps = self.steps.borrow_mut();
        let len = steps.len() - start - 2;
        steps[start + 1].op = Op::Branch { len, repeats };
        // A branch with no body is dropped.
        open.1 = (len == 0).then_some(start);
        drop(steps);
        Ok(())
    }

    /// Gives pinned memory to the graph, for [`write`](Self::write) and [`read`](Self::read).
    pub fn adopt<T: Pod + Send + Sync>(&self, memory: Pinned<T>) -> Result<HostSlot<T>> {
        static NEXT_ID: AtomicU64 = AtomicU64::new(0);
        let device = self.stream.device();
        memory.expect_on(device)?;
        let (id, len) = (NEXT_ID.fetch_add(1, Relaxed), memory.len());
        let resource = Resource::kept(device, Handle::new(memory.memory.as_ptr()), memory);
        self.slots.borrow_mut().push(Slot { id, resource, len });
        Ok(HostSlot {
            id,
            element: PhantomData,
        })
    }

    /// Records a copy from the graph's pinned memory into a buffer or view of the same length.
    pub fn write<'a, T: Pod>(
        &self,
        to: impl Into<ViewMut<'a, T>>,
        from: HostSlot<T>,
    ) -> Result<()> {
        self.transfer(to.into().span.written(), from)
    }

    /// Records a copy from a buffer or view into the graph's pinned memory of the same length.
    pub fn read<'a, T: Pod>(&self, from: impl Into<View<'a, T>>, to: HostSlot<T>) -> Result<()> {
        self.transfer(from.into().span.read(), to)
    }

    fn transfer<T: Pod>(&self, used: Use<'_>, host: HostSlot<T>) -> Result<()> {
        let slot = host.find(&self.slots.borrow())?;
        let copy = used.host_copy(self.stream, slot.resource.handle.get::<T>(), slot.len)?;
        if slot.len > 0 {
            let uses = [used, Span::all(&slot.resource).used(!used.write)];
            self.push(Step::new(Op::Copy(copy), &uses));
        }
        Ok(())
    }

    /// Records a [callback](Enqueue::callback) that works on the graph's pinned memory. Unlike a
    /// plain one, it is ordered only with other uses of that memory.
    pub fn process<T: Pod>(
        &self,
        host: HostSlot<T>,
        mut function: impl FnMut(&mut [T]) + Send + 'static,
    ) -> Result<()> {
        let Slot { resource, len, .. } = host.find(&self.slots.borrow())?;
        let address = resource.handle;
        // SAFETY: the step holds the memory, which is freed only after replays in flight. It is a
        // write of it, so no other step runs on it meanwhile, and the graph does not lend it.
        let call = move || function(unsafe { std::slice::from_raw_parts_mut(address.get(), len) });
        self.push(Step::new(
            Op::Call(HostCall::new(call)),
            &[Span::all(&resource).written()],
        ));
        Ok(())
    }

    pub(super) fn push(&self, mut step: Step) {
        step.in_order |= self.serial.get();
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
            Command::CopyFromPeer(..) | Command::Graph(_) => {
                bail!(Unsupported, "a graph cannot hold this command")
            }
        };
        self.push(Step::new(op, uses));
        Ok(())
    }

    /// The buffer can be read before the first replay fills it.
    fn allocated(&self, bytes: ViewMut<'_, u8>, _: Private) -> Result<()> {
        self.stream.fill(bytes, 0)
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

impl<T> Clone for HostSlot<T> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<T> Copy for HostSlot<T> {}

impl<T> fmt::Debug for HostSlot<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "HostSlot<{}>({})", std::any::type_name::<T>(), self.id)
    }
}
