//! Work that is recorded once and replayed many times.
//!
//! A recording is kiln's own list of steps. CUDA gets a graph of explicit nodes, whose edges come
//! from what each step reads and writes, so independent work runs side by side. OpenCL, and the
//! few recordings that a CUDA graph cannot hold, run the list in order, with the same results.

mod branch;
mod capture;
mod dot;
mod edges;
mod guess;
mod host;
mod native;
mod optimization;
mod optimize;
mod order;
mod placement;
mod profiled;
mod recorder;
mod replay;
mod step;
mod temporaries;
mod trial;

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use bytemuck::Pod;
pub use capture::Capture;
use edges::Plan;
use host::AdoptedHost;
pub use host::HostSlot;
use native::Native;
pub use optimization::{KernelVerdict, Optimization};
use placement::Pool;
pub use recorder::Recorder;
use recorder::Recording;
use step::{Held, Op, Step};

use crate::checked::Mailbox;
use crate::error::bail;
use crate::kernel::Variant;
use crate::launch::{self, Args, Dims};
use crate::memory::Allocator;
use crate::resource::{Resource, Span, Use};
use crate::vocabulary::{FunctionHandle, Handle, Launch};
use crate::{Device, Event, Kernel, Result, Stream};

/// Recorded work, from [`Stream::record`]. [`Stream::replay`] runs it, on any stream of its device.
///
/// It keeps every buffer and module that it touches alive, and each replay is ordered with their
/// other uses. Replays of one graph run one after the other. Dropping it does not block.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let mut buffer = stream.zeros::<u32>(2)?;
/// let mut graph = stream.record(|rec| rec.fill(&mut buffer, 1))?;
/// stream.record_into(&mut graph, |rec| rec.fill(&mut buffer, 2))?;
/// stream.replay(&mut graph)?;
/// assert_eq!(stream.download(&buffer)?, [2, 2]);
/// # Ok::<(), kiln::Error>(())
/// ```
pub struct Graph {
    /// Each replay writes it, which orders replays across streams.
    identity: Arc<Resource>,
    steps: Vec<Step>,
    slots: Vec<AdoptedHost>,
    /// Where its temporaries lie.
    pool: Arc<Pool>,
    /// The code that [`Stream::optimize`] chose, by the function that it stands in for.
    /// Each keeps its kernel, so that no other comes to have that handle.
    variants: HashMap<FunctionHandle, (Kernel, Vec<Arc<Variant>>)>,
    /// These four follow from the steps, and are out of date while `stale`.
    plan: Plan,
    uses: Vec<Held>,
    launches: Vec<usize>,
    /// The steps that an address which is taken later would put in order.
    watched: Vec<usize>,
    stale: bool,
    /// Whether a step is marked as changed.
    edited: bool,
    native: Option<Native>,
    instantiations: usize,
    /// Where its checked kernels report, if it has had any.
    mailbox: Option<Arc<Mailbox>>,
    /// The end of the last replay, if the graph has pinned memory and that replay was enqueued whole.
    last_replay: Option<Event>,
}

impl Graph {
    fn new(device: &Device, Recording { steps, slots, pool }: Recording) -> Result<Self> {
        let mut graph = Self {
            identity: Resource::kept(device, Handle::NULL, ()),
            steps,
            slots,
            pool,
            variants: HashMap::new(),
            watched: Vec::new(),
            plan: Plan::default(),
            uses: Vec::new(),
            launches: Vec::new(),
            stale: true,
            edited: false,
            native: None,
            instantiations: 0,
            mailbox: None,
            last_replay: None,
        };
        graph.refresh()?;
        Ok(graph)
    }

    /// The device that runs it.
    pub fn device(&self) -> &Device {
        &self.identity.device
    }

    /// How many times the driver has built it as a CUDA graph, which is slow. Changes that keep its
    /// shape and its edges do not add to this. It stays 0 where kiln replays the steps one by one.
    pub fn instantiations(&self) -> usize {
        self.instantiations
    }

    /// Why kiln replays its steps one by one, which is slower, or `None` if it is one CUDA graph.
    pub fn why_step_by_step(&self) -> Option<&str> {
        Native::obstacle(self.device(), &self.steps)
    }

    /// The numbers, for [`update`](Self::update), of the launches that
    /// [`label_next`](crate::Enqueue::label_next) gave this label. It is an error if there is none.
    pub fn labelled(&self, label: &str) -> Result<Vec<usize>> {
        let launches = self
            .steps
            .iter()
            .filter(|step| matches!(step.op, Op::Launch(..)));
        let labels = launches.map(|step| step.label.as_deref());
        let numbered = labels.clone().enumerate();
        let found: Vec<_> = numbered
            .filter_map(|(number, own)| (own == Some(label)).then_some(number))
            .collect();
        if found.is_empty() {
            let known: std::collections::BTreeSet<_> = labels.flatten().collect();
            bail!(
                NotFound,
                "no launch has the label {label:?}; the graph has {known:?}"
            );
        }
        Ok(found)
    }

    /// Gives new arguments and geometry to a launch, for later replays. They are checked like a
    /// launch's, and after an error the graph is as it was.
    ///
    /// `launch` counts the recorded launches from 0, and [`labelled`](Self::labelled) finds one.
    /// The edges follow the new buffers.
    ///
    /// # Safety
    /// As for [`Enqueue::launch`](crate::Enqueue::launch).
    pub unsafe fn update(&mut self, launch: usize, dims: Dims, args: impl Args) -> Result<()> {
        let (index, kernel) = self.launch(launch)?;
        args.with_slots(|slots| {
            // The kernel is on the graph's device, or it could not have been recorded.
            launch::prepare(None, &kernel, &dims, slots, |launch, uses| {
                self.replace_launch(index, &kernel, launch, uses);
                Ok(())
            })
        })
    }

    /// Like [`update`](Self::update), for a launch that [`launch_safe`](crate::Enqueue::launch_safe) recorded.
    pub fn update_safe(&mut self, launch: usize, dims: Dims, args: impl Args) -> Result<()> {
        let (_, kernel) = self.launch(launch)?;
        if kernel.checked().is_none_or(|checked| checked.is_optional()) {
            bail!(
                InvalidInput,
                "launch {launch}, of `{}`, is not checked; record it with `launch_safe`, or use `update`",
                kernel.name()
            );
        }
        // SAFETY: its code keeps to its launch's bounds, and has no other launches.
        unsafe { self.update(launch, dims, args) }
    }

    /// The step and the kernel of a launch.
    fn launch(&self, launch: usize) -> Result<(usize, Kernel)> {
        let found = self.launches.get(launch);
        match found.and_then(|&index| Some((index, &self.steps.get(index)?.op))) {
            Some((index, Op::Launch(kernel, _))) => Ok((index, kernel.clone())),
            _ => bail!(
                InvalidInput,
                "there is no launch {launch}: the graph has {}, counted from 0",
                self.launches.len()
            ),
        }
    }

    fn replace_launch(&mut self, index: usize, kernel: &Kernel, launch: &Launch, uses: &[Use<'_>]) {
        let step = &mut self.steps[index];
        // A launch that runs plain code may come to suit a variant again.
        if step.takes_in_place(launch, uses)
            && (step.variant.is_some() || self.variants.is_empty())
            && let Op::Launch(_, old) = &mut step.op
        {
            if **old != *launch {
                old.geometry = step::in_graph(launch.geometry);
                old.args.copy_from(&launch.args);
                old.bounds.clone_from(&launch.bounds);
                old.floats.clone_from(&launch.floats);
                (step.changed, self.edited) = (true, true);
            }
        } else {
            let mut newer = Step::new(Op::launch(kernel, launch), uses);
            newer.in_order = step.in_order.or(newer.in_order);
            newer.label = step.label.take();
            newer.ranges = std::mem::take(&mut step.ranges);
            self.swap(index, &mut newer);
        }
    }

    /// Lends pinned memory that the graph [adopted](Recorder::adopt), once the last replay has ended.
    pub fn host<T: Pod>(&mut self, slot: HostSlot<T>) -> Result<&mut [T]> {
        let AdoptedHost { address, len, .. } = slot.find(&self.slots)?;
        match (&self.last_replay, self.identity.tracker.home()) {
            (Some(end), _) => end.synchronize()?,
            (None, Some(queue)) => queue.finish()?,
            (None, None) => {}
        }
        // SAFETY: the slot's id vouches for `T`. Only this graph has the memory, no replay is in
        // flight, and none can start while it is borrowed.
        Ok(unsafe { std::slice::from_raw_parts_mut(address.get(), len) })
    }

    fn expect_on(&self, device: &Device) -> Result<()> {
        if self.device() != device {
            let own = self.device();
            bail!(
                WrongDevice,
                "the graph is recorded for {own}, but the stream is on {device}"
            );
        }
        Ok(())
    }

    fn swap(&mut self, index: usize, newer: &mut Step) {
        self.choose_variant(newer);
        let step = &mut self.steps[index];
        let difference = step.compare(newer);
        newer.changed = step.changed || difference.work;
        self.edited |= newer.changed;
        self.stale |= difference.uses || difference.shape;
        if difference.shape {
            self.native = None;
        }
        std::mem::swap(step, newer);
    }

    /// Gives a new launch the first of the graph's variants that allows it, if there is one.
    fn choose_variant(&self, step: &mut Step) {
        if let Op::Launch(kernel, _) = &step.op
            && let Some((_, variants)) = self.variants.get(&kernel.function().handle)
            && let Some(variant) = variants.iter().find(|variant| step.suits(variant))
        {
            step.variant = Some(variant.clone());
        }
    }

    /// Brings the edges and the driver's graph up to date with the steps.
    fn refresh(&mut self) -> Result<()> {
        if !self.stale {
            let outdated: Vec<_> = order::outdated(&self.steps, &self.watched).collect();
            for index in outdated {
                self.steps[index].heed_addresses();
                (self.stale, self.native) = (true, None);
            }
        }
        if self.stale {
            let is_checked = |step: &Step| matches!(&step.op, Op::Launch(kernel, _) if kernel.checked().is_some());
            if self.mailbox.is_none() && self.steps.iter().any(is_checked) {
                self.mailbox = Some(Arc::new(self.device().reports().mailbox(self.device())?));
            }
            self.watched = order::steps_to_watch(&self.steps);
            let plan = edges::plan(&self.steps, 0);
            if plan != self.plan {
                (self.plan, self.native) = (plan, None);
            }
            let identity = Held::new(Span::all(&self.identity).written());
            self.uses = self
                .steps
                .iter()
                .flat_map(|step| &step.uses)
                .cloned()
                .collect();
            self.uses.push(identity);
            // Tracking takes whole resources, so one entry for each does: a write, if there is one.
            self.uses
                .sort_unstable_by_key(|held| (held.key(), !held.write));
            self.uses.dedup_by_key(|held| held.key());
            self.uses.shrink_to_fit();
            let is_launch = |&index: &usize| matches!(self.steps[index].op, Op::Launch(..));
            self.launches = (0..self.steps.len()).filter(is_launch).collect();
            self.stale = false;
        }
        if std::mem::take(&mut self.edited) {
            let identity = Span::all(&self.identity).written();
            let patched = self
                .native
                .as_mut()
                .is_some_and(|native| native.patch(&self.steps, identity).is_ok());
            if !patched {
                self.native = None;
            }
            self.steps.iter_mut().for_each(|step| step.changed = false);
        }
        if self.native.is_none() && self.why_step_by_step().is_none() {
            self.native = Some(Native::new(self)?);
            self.instantiations += 1;
        }
        Ok(())
    }
}

impl Stream {
    /// Records anew into `graph`. While the shape stays the same, the driver is given only the
    /// steps that differ. If `work` fails, the graph is as it was.
    ///
    /// The graph's [`HostSlot`]s can be used again. Those that are not are released.
    pub fn record_into(
        &self,
        graph: &mut Graph,
        work: impl FnOnce(&Recorder<'_>) -> Result<()>,
    ) -> Result<()> {
        graph.expect_on(self.device())?;
        let recorder = self.recorder();
        recorder.slots.replace(graph.slots.clone());
        recorder.pool.replace(graph.pool.clone());
        work(&recorder)?;

        let Recording {
            mut steps,
            mut slots,
            pool,
        } = recorder.into_recording()?;
        graph.pool = pool;
        let adopted = slots.split_off(graph.slots.len());
        let uses = steps.iter().flat_map(|step| &step.uses);
        slots.retain(|slot| {
            uses.clone()
                .any(|held| Arc::ptr_eq(&held.resource, &slot.resource))
        });
        slots.extend(adopted);
        graph.slots = slots;

        // Dropping a callback's captures may panic, so the old steps go only when all is in order.
        if steps.len() == graph.steps.len() {
            steps
                .iter_mut()
                .enumerate()
                .for_each(|(index, step)| graph.swap(index, step));
        } else {
            steps.iter_mut().for_each(|step| graph.choose_variant(step));
            std::mem::swap(&mut graph.steps, &mut steps);
            (graph.stale, graph.native) = (true, None);
        }
        let used_before = if graph.stale {
            std::mem::take(&mut graph.uses)
        } else {
            Vec::new()
        };
        let refreshed = graph.refresh();
        drop(steps);
        // The next recording will likely allocate what this one has just let go of.
        (used_before.into_iter()).for_each(|held| Allocator::recycle(held.resource));
        refreshed
    }
}

impl fmt::Debug for Graph {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Graph({} steps on {})", self.steps.len(), self.device())
    }
}
