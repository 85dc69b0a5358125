//! Makes the argument that a checked kernel has beyond its signature.
//!
//! That happens only when a launch goes to the driver: by then its variant is chosen, and a
//! graph's temporaries are in their places.

use std::ops::Range;
use std::sync::Arc;

use kiln_ptx::bounds::{Limits, Slot};
use smallvec::SmallVec;

use super::{Checked, Mailbox};
use crate::launch::shortcut::Tracked;
use crate::launch::{self, Access, Given};
use crate::resource::Use;
use crate::signature::ParamKind;
use crate::stream::Queue;
use crate::vocabulary::{Arguments, Bounds, FieldKind, Geometry, Launch, Passed};
use crate::{Kernel, Result, track};

type Words = SmallVec<[u64; 64]>;

struct LaunchLimits<'a> {
    launch: &'a Launch,
    bounds: &'a Bounds,
    report: [u64; 4],
}

impl LaunchLimits<'_> {
    /// The view that a pointer in a number or a struct belongs to. One that is past a view's end belongs to that.
    #[cold]
    fn find(&self, pointer: u64, writes: bool) -> Range<u64> {
        let declared = self.bounds.declared.iter().flat_map(|declared| {
            let ranges = &declared.ranges[usize::from(writes)];
            ranges[..ranges.partition_point(|[start, _]| *start <= pointer)]
                .last()
                .map(|&[start, end]| start..end)
        });
        let is_view =
            |&parameter: &usize| matches!(self.bounds.params[parameter], Passed::View { .. });
        let passed = (0..self.bounds.params.len())
            .filter(is_view)
            .map(|parameter| {
                self.view(
                    Slot {
                        parameter,
                        offset: 0,
                    },
                    writes,
                )
                .1
            });
        let near = declared
            .chain(passed)
            .filter(|view| view.start <= pointer && pointer <= view.end);
        near.max_by_key(|view| view.end).unwrap_or(0..0)
    }
}

impl Limits for LaunchLimits<'_> {
    #[inline]
    fn view(&self, slot: Slot, writes: bool) -> (u64, Range<u64>) {
        let pointer = self.launch.args.word_at(slot.parameter, slot.offset);
        let view = match self.bounds.params[slot.parameter] {
            Passed::View { bytes, is_written } if is_written || !writes => {
                pointer..pointer + bytes as u64
            }
            Passed::Value if pointer != 0 => self.find(pointer, writes),
            _ => 0..0,
        };
        (pointer, view)
    }

    fn table(&self, writes: bool) -> [u64; 2] {
        let table = self.bounds.declared.as_ref().and_then(|declared| {
            let [read, written] = declared.ranges.each_ref().map(|ranges| ranges.len() as u64);
            Some(if writes {
                [declared.table? + 16 * read, written]
            } else {
                [declared.table?, read]
            })
        });
        table.unwrap_or_default()
    }

    #[inline]
    fn shared_bytes(&self) -> u64 {
        self.launch.geometry.shared_bytes as u64
    }

    #[inline]
    fn report(&self) -> [u64; 4] {
        self.report
    }
}

/// The limits of a launch that has only numbers and views.
struct Views<'a> {
    slots: &'a [launch::Slot<'a>],
    shared_bytes: usize,
    report: [u64; 4],
}

impl Limits for Views<'_> {
    #[inline]
    fn view(&self, slot: Slot, writes: bool) -> (u64, Range<u64>) {
        match self.slots[slot.parameter].0 {
            Given::Memory(_, span, access) if !writes || access == Access::Exclusive => (
                span.address(),
                span.address()..span.address() + span.bytes as u64,
            ),
            _ => (0, 0..0),
        }
    }

    fn table(&self, _: bool) -> [u64; 2] {
        [0; 2]
    }

    #[inline]
    fn shared_bytes(&self) -> u64 {
        self.shared_bytes as u64
    }

    #[inline]
    fn report(&self) -> [u64; 4] {
        self.report
    }
}

impl<'a> LaunchLimits<'a> {
    fn new(launch: &'a Launch, report: [u64; 4]) -> Self {
        let bounds = launch
            .bounds
            .as_ref()
            .expect("only launches with bounds get checked code");
        Self {
            launch,
            bounds,
            report,
        }
    }
}

impl Checked {
    /// Whether a launch of numbers and views needs nothing but those to make its limits.
    pub fn allows_shortcut(&self) -> bool {
        let (checks, params) = (self.checks(), self.plain.signature().params());
        let is_pointer =
            |slot: Slot| matches!(params[slot.parameter].kind, ParamKind::Pointer { .. });
        !self.is_optional() && checks.textures().is_empty() && checks.slots().all(is_pointer)
    }

    /// What a failing thread needs: where to write its record, and which launch and kernel to name.
    #[inline]
    fn report(&self, mailbox: &Mailbox, ticket: u64) -> [u64; 4] {
        [mailbox.record, mailbox.lock, ticket, self.number]
    }

    /// `launch` as a graph's driver takes it.
    pub fn complete(&self, launch: &Launch, mailbox: &Mailbox) -> Launch {
        let limits = LaunchLimits::new(launch, self.report(mailbox, mailbox.first_ticket));
        let (mut complete, words) = (
            launch.clone(),
            Words::from_iter(self.checks().argument(&limits)),
        );
        complete
            .args
            .push_bytes(bytemuck::cast_slice(&words), FieldKind::Other);
        complete
    }

    /// # Safety
    /// `launch` and `uses` were prepared for `kernel`, whose checks these are.
    pub unsafe fn launch(
        &self,
        queue: &Arc<Queue>,
        kernel: &Kernel,
        launch: &Launch,
        uses: &[Use<'_>],
    ) -> Result<()> {
        queue.device.driver().health()?;
        let uses = uses
            .iter()
            .map(|used| (&used.span.resource.tracker, used.write));
        let limits = |report| LaunchLimits::new(launch, report);
        // SAFETY: the caller's promise.
        unsafe {
            self.enqueue(
                queue,
                kernel,
                &launch.geometry,
                launch.args.iter(),
                uses,
                limits,
            )
        }
    }

    /// # Safety
    /// As for [`launch`](Self::launch). There is one slot for each of `args`, and the kernel allows the shortcut.
    #[inline(never)]
    pub unsafe fn launch_views<'a>(
        &self,
        queue: &Arc<Queue>,
        kernel: &Kernel,
        geometry: &Geometry,
        slots: &[launch::Slot<'_>],
        args: impl Arguments,
        uses: impl Iterator<Item = Tracked<'a>> + Clone,
    ) -> Result<()> {
        let limits = |report| Views {
            slots,
            shared_bytes: geometry.shared_bytes,
            report,
        };
        // SAFETY: the caller's promise.
        unsafe { self.enqueue(queue, kernel, geometry, args, uses, limits) }
    }

    /// # Safety
    /// `args` suit `kernel`, whose checks these are, and the limits allow only what `uses` does.
    #[inline]
    unsafe fn enqueue<'a, L: Limits>(
        &self,
        queue: &Arc<Queue>,
        kernel: &Kernel,
        geometry: &Geometry,
        args: impl Arguments,
        uses: impl Iterator<Item = Tracked<'a>> + Clone,
        limits: impl FnOnce([u64; 4]) -> L,
    ) -> Result<()> {
        let (device, mut words) = (&queue.device, Words::new());
        let mailbox = queue.watching.mailbox(device)?;
        track::with_access(queue, uses, || {
            // Under the gate, so that tickets rise in the queue's order.
            let ticket = device.reports().next_ticket();
            let limits = limits(self.report(mailbox, ticket));
            words.extend(self.checks().argument(&limits));
            let args = args.chain([(words.as_ptr(), size_of_val(&words[..]))]);
            // SAFETY: the code reaches only its uses, which are ordered, and the queue's mailbox.
            unsafe {
                device
                    .driver()
                    .launch(queue.handle, kernel.function(), geometry, args)?
            };
            queue.watching.launched(ticket);
            Ok(())
        })
    }
}
