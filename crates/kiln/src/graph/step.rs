//! A recording is a flat list of steps that own all that they touch.

use std::sync::Arc;

use smallvec::SmallVec;

use super::capture::Captured;
use super::order::InOrder;
use crate::Kernel;
use crate::checked::Mailbox;
use crate::kernel::Variant;
use crate::ranges;
use crate::resource::{Resource, Span, Use};
use crate::vocabulary::{
    Base, Command, Fill, Function, Geometry, HostCall, Launch, MemoryCopy, MemoryHandle,
};

#[derive(Clone)]
pub(super) struct Step {
    pub op: Op,
    pub uses: SmallVec<[Held; 3]>,
    pub in_order: Option<InOrder>,
    pub label: Option<Arc<str>>,
    /// The code that runs in place of a launch's kernel.
    pub variant: Option<Arc<Variant>>,
    /// The profiler's ranges that it was recorded in.
    pub ranges: ranges::Names,
    /// The driver's graph still has an older version of it.
    pub changed: bool,
}

#[derive(Clone)]
pub(super) enum Op {
    Launch(Kernel, Box<Launch>),
    Fill(Fill),
    Copy(MemoryCopy),
    Call(Arc<HostCall>),
    Foreign(Arc<Captured>),
    Barrier,
    /// Reads the flag that is its first use: for the next step if it `leads`, else for its loop.
    Test {
        leads: bool,
    },
    /// The next `len` steps are its body. A loop's body ends with a test.
    Branch {
        len: usize,
        repeats: bool,
    },
}

/// An owned [`Use`].
#[derive(Clone)]
pub(super) struct Held {
    pub resource: Arc<Resource>,
    pub offset: usize,
    pub bytes: usize,
    pub write: bool,
    /// The stand-in of the temporary that this is a use of, if that shares the resource's memory.
    pub temporary: Option<Arc<Resource>>,
}

impl Held {
    pub fn new(Use { span, write }: Use<'_>) -> Self {
        Self {
            resource: span.resource.clone(),
            offset: span.offset,
            bytes: span.bytes,
            write,
            temporary: None,
        }
    }

    #[inline]
    pub fn get(&self) -> Use<'_> {
        let span = Span {
            resource: &self.resource,
            offset: self.offset,
            bytes: self.bytes,
            whole: false,
        };
        span.used(self.write)
    }

    pub fn key(&self) -> usize {
        Arc::as_ptr(&self.resource).addr()
    }

    pub fn end(&self) -> usize {
        self.offset.saturating_add(self.bytes)
    }

    /// Whether two uses of one resource must keep their order.
    pub fn conflicts_with(&self, other: &Self) -> bool {
        (self.write || other.write) && self.offset.max(other.offset) < self.end().min(other.end())
    }
}

impl PartialEq for Held {
    fn eq(&self, other: &Self) -> bool {
        identity(self.get()) == identity(other.get())
    }
}

fn identity(Use { span, write }: Use<'_>) -> (*const Resource, usize, usize, bool) {
    (Arc::as_ptr(span.resource), span.offset, span.bytes, write)
}

/// What the driver cannot patch in a launch.
fn shape(Launch { geometry, .. }: &Launch) -> impl PartialEq + use<> {
    (geometry.cluster, geometry.cooperative, geometry.is_empty())
}

/// Edges order a graph's kernels, and no kernel may start ahead of them.
pub(super) fn in_graph(geometry: Geometry) -> Geometry {
    Geometry {
        dependent: false,
        ..geometry
    }
}

impl Op {
    pub fn launch(kernel: &Kernel, launch: &Launch) -> Self {
        let mut launch = Box::new(launch.clone());
        launch.geometry = in_graph(launch.geometry);
        Self::Launch(kernel.clone(), launch)
    }

    /// Replaces each handle or address of a buffer.
    pub fn move_buffers(&mut self, new_place: impl Fn(MemoryHandle) -> MemoryHandle) {
        match self {
            Self::Launch(_, launch) => launch.args.move_buffers(new_place),
            Self::Fill(fill) => fill.memory = new_place(fill.memory),
            Self::Copy(copy) => {
                for end in [&mut copy.to.base, &mut copy.from.base] {
                    if let Base::Device(memory) = end {
                        *memory = new_place(*memory);
                    }
                }
            }
            _ => {}
        }
    }
}

impl Step {
    pub fn new(op: Op, uses: &[Use<'_>]) -> Self {
        let in_order = match &op {
            Op::Launch(kernel, launch) => InOrder::of(kernel, launch),
            Op::Call(_) if uses.is_empty() => Some(InOrder::Callback),
            Op::Foreign(_) => Some(InOrder::Foreign),
            Op::Barrier => Some(InOrder::Barrier),
            _ => None,
        };
        let variant = match &op {
            Op::Launch(kernel, launch) => kernel.variant_for(launch, uses).cloned(),
            _ => None,
        };
        Self {
            variant,
            op,
            uses: uses.iter().copied().map(Held::new).collect(),
            in_order,
            label: None,
            ranges: Box::default(),
            changed: false,
        }
    }

    /// The code that it launches, if it is a launch.
    pub fn code(&self) -> Option<(&Kernel, &Launch)> {
        let Op::Launch(kernel, launch) = &self.op else {
            return None;
        };
        Some((
            self.variant
                .as_ref()
                .map_or(kernel.code_for(launch), |variant| &variant.code),
            launch,
        ))
    }

    /// Gives `take` the step as a stream would take it, if it is a command. `mailbox` is its graph's.
    pub fn with_command<R>(
        &self,
        mailbox: Option<&Mailbox>,
        take: impl FnOnce(Command<'_>) -> R,
    ) -> Option<R> {
        Some(match (&self.op, self.code()) {
            (_, Some((code, launch))) => match code.checked() {
                Some(checked) => {
                    let mailbox = mailbox.expect("a graph with checked kernels has a mailbox");
                    take(Command::Launch(
                        code.function(),
                        &checked.complete(launch, mailbox),
                    ))
                }
                None => take(Command::Launch(code.function(), launch)),
            },
            (Op::Fill(fill), _) => take(Command::Fill(fill)),
            (Op::Copy(copy), _) => take(Command::Copy(copy)),
            (Op::Call(call), _) => take(Command::Call(call)),
            _ => return None,
        })
    }

    /// Whether it is a launch that `variant`, which is of its kernel, allows.
    pub fn suits(&self, variant: &Variant) -> bool {
        matches!(&self.op, Op::Launch(kernel, launch) if variant.allows(kernel, launch, self.uses.iter().map(Held::get)))
    }

    /// The function that it launches, if it launches any threads.
    pub fn function(&self) -> Option<&Function> {
        let (code, launch) = self.code()?;
        (!launch.geometry.is_empty()).then(|| code.function())
    }

    /// How many steps this one spans, with its body.
    pub fn extent(&self) -> usize {
        match self.op {
            Op::Branch { len, .. } => 1 + len,
            _ => 1,
        }
    }

    /// Whether `launch` of this step's kernel differs in nothing that the edges or the driver's
    /// shape of the graph depend on.
    pub fn takes_in_place(&self, launch: &Launch, uses: &[Use<'_>]) -> bool {
        let is_same = |(held, used): (&Held, &Use<'_>)| identity(held.get()) == identity(*used);
        let Op::Launch(kernel, old) = &self.op else {
            return false;
        };
        shape(old) == shape(launch)
            && old.args.reach == launch.args.reach
            && old.bounds.is_some() == launch.bounds.is_some()
            && match &self.variant {
                Some(variant) => variant.allows(kernel, launch, uses.iter().copied()),
                None => kernel.0.variant.is_none(),
            }
            && (self.in_order.is_some() || InOrder::of(kernel, launch).is_none())
            && self.uses.len() == uses.len()
            && self.uses.iter().zip(uses).all(is_same)
    }

    pub fn compare(&self, newer: &Self) -> Difference {
        let (same_shape, same_work) = match (&self.op, &newer.op) {
            (Op::Launch(old_kernel, old), Op::Launch(new_kernel, new)) => {
                let same_kernel = old_kernel.function().handle == new_kernel.function().handle;
                {
                    let [old_code, new_code] = [self, newer]
                        .map(|step| step.function().map(|code| (code.waits_first, code.handle)));
                    // Whether the code waits decides the kind of the edges that lead to it.
                    let same_edges = old_code.map(|code| code.0) == new_code.map(|code| code.0);
                    (
                        same_kernel && same_edges && shape(old) == shape(new),
                        old == new && old_code == new_code,
                    )
                }
            }
            (Op::Fill(old), Op::Fill(new)) => {
                (old.pieces().len() == new.pieces().len(), old == new)
            }
            (Op::Copy(old), Op::Copy(new)) => (true, old == new),
            (Op::Call(old), Op::Call(new)) => (true, Arc::ptr_eq(old, new)),
            (Op::Foreign(old), Op::Foreign(new)) => (old.is_like(new), Arc::ptr_eq(old, new)),
            (Op::Barrier, Op::Barrier) => (true, true),
            (Op::Test { leads: old }, Op::Test { leads: new }) => {
                (old == new && self.uses[0] == newer.uses[0], true)
            }
            (Op::Branch { repeats: old, .. }, Op::Branch { repeats: new, .. }) => {
                (old == new && self.extent() == newer.extent(), true)
            }
            _ => (false, false),
        };
        let reach = |step: &Self| match &step.op {
            Op::Launch(_, launch) => Some(launch.args.reach),
            _ => None,
        };
        Difference {
            shape: !same_shape,
            work: !same_work,
            uses: self.uses != newer.uses
                || self.in_order != newer.in_order
                || reach(self) != reach(newer)
                || self.variant.is_some() != newer.variant.is_some(),
        }
    }
}

/// How a step differs from the one that it replaces.
pub(super) struct Difference {
    /// In a way that the driver cannot patch.
    pub shape: bool,
    pub work: bool,
    /// So the edges may differ.
    pub uses: bool,
}
