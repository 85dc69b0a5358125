//! Makes the argument that a checked kernel has beyond its signature.
//!
//! That happens only when a launch goes to the driver: by then its variant is chosen, and a
//! graph's temporaries are in their places.

use std::ops::Range;
use std::sync::Arc;

use kiln_ptx::bounds::{Limits, Slot};
use smallvec::SmallVec;

use super::{Checked, Mailbox};
use crate::resource::Use;
use crate::stream::Queue;
use crate::vocabulary::{Bounds, FieldKind, Launch, Passed};
use crate::{Kernel, Result};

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

impl Checked {
    #[inline]
    fn argument(&self, launch: &Launch, mailbox: &Mailbox, ticket: u64, words: &mut Words) {
        let bounds = launch
            .bounds
            .as_ref()
            .expect("only launches with bounds get checked code");
        let report = [mailbox.record, mailbox.lock, ticket, self.number];
        words.extend(self.checks().argument(&LaunchLimits {
            launch,
            bounds,
            report,
        }));
    }

    /// `launch` as a graph's driver takes it.
    pub fn complete(&self, launch: &Launch, mailbox: &Mailbox) -> Launch {
        let (mut complete, mut words) = (launch.clone(), Words::new());
        self.argument(launch, mailbox, mailbox.first_ticket, &mut words);
        complete
            .args
            .push_bytes(bytemuck::cast_slice(&words), FieldKind::Other);
        complete
    }
}

/// Enqueues a launch of checked code.
///
/// # Safety
/// `launch` and `uses` were prepared for `kernel`, whose checks are `checked`.
#[inline]
pub(crate) unsafe fn launch(
    queue: &Arc<Queue>,
    kernel: &Kernel,
    checked: &Checked,
    launch: &Launch,
    uses: &[Use<'_>],
) -> Result<()> {
    let (device, mut words) = (&queue.device, Words::new());
    let mailbox = queue.watching.mailbox(device)?;
    queue.with_access(uses.iter().copied(), || {
        // Under the gate, so that tickets rise in the queue's order.
        let ticket = device.reports().next_ticket();
        checked.argument(launch, mailbox, ticket, &mut words);
        let args = launch
            .args
            .iter()
            .chain([(words.as_ptr(), size_of_val(&words[..]))]);
        // SAFETY: the code reaches only its uses, which are ordered, and the queue's mailbox.
        unsafe {
            device
                .driver()
                .launch(queue.handle, kernel.function(), &launch.geometry, args)?
        };
        queue.watching.launched(ticket);
        Ok(())
    })
}
