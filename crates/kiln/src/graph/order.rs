//! Which steps must keep their place, because their uses do not tell all that they touch.
//!
//! A kernel can follow an address to memory that is none of its arguments. Unless its launch
//! declares that memory, it stays in order whenever it may be given an address:
//!
//! - by value, as a number or in a struct, which the driver is asked about at the recording;
//! - in a buffer or a module's variable, while any live buffer has had its address taken. That can
//!   begin after the recording, so a graph looks again before each replay.

use std::fmt;
use std::sync::atomic::Ordering::SeqCst;

use super::step::{Op, Step};
use crate::launch::addresses;
use crate::resource::Mark;
use crate::vocabulary::Launch;
use crate::{Device, Kernel};

/// Why a step runs after all earlier steps and before all later ones.
#[derive(Clone, Copy, PartialEq)]
pub(super) enum InOrder {
    Serial,
    Barrier,
    Callback,
    Foreign,
    RawPointer,
    UndeclaredPointers,
}

impl InOrder {
    /// The reason that holds for a launch now, if any.
    pub fn of(kernel: &Kernel, launch: &Launch) -> Option<Self> {
        let (device, args) = (kernel.device(), &launch.args);
        let holds_address = |(bytes, align)| addresses::are_among(bytes, align, device);
        if args.reach.has_raw_pointer {
            return Some(Self::RawPointer);
        }
        let may_stray = !args.reach.is_declared && args.values().any(holds_address)
            || may_read_addresses(kernel, launch);
        may_stray.then_some(Self::UndeclaredPointers)
    }
}

/// The steps that may come to follow pointers, should an address be taken later.
pub(super) fn steps_to_watch(steps: &[Step]) -> Vec<usize> {
    let needs_watching = |&index: &usize| match (&steps[index].op, steps[index].in_order) {
        (Op::Launch(kernel, launch), None) => {
            let reach = launch.args.reach;
            !reach.is_declared && (reach.has_table || kernel.variables().is_some())
        }
        _ => false,
    };
    (0..steps.len()).filter(needs_watching).collect()
}

/// Those of the `watched` steps that must now be put in order.
pub(super) fn unordered_strays(steps: &[Step], watched: &[usize]) -> impl Iterator<Item = usize> {
    watched.iter().copied().filter(|&index| {
        matches!(&steps[index].op, Op::Launch(kernel, launch) if may_read_addresses(kernel, launch))
    })
}

fn has_exposed_buffers(device: &Device) -> bool {
    device.facts().has_addresses && device.exposed_buffers().load(SeqCst) > 0
}

/// Whether the launch declares nothing, and has memory that may hold a live buffer's address.
fn may_read_addresses(kernel: &Kernel, launch: &Launch) -> bool {
    let (reach, variables) = (launch.args.reach, kernel.variables());
    let in_variables =
        || variables.is_some_and(|used| used.span.resource.is(Mark::MayHoldAddresses));
    has_exposed_buffers(kernel.device())
        && !reach.is_declared
        && (reach.has_table || in_variables())
}

impl fmt::Display for InOrder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Serial => "serial mode",
            Self::Barrier => "barrier",
            Self::Callback => "callback",
            Self::Foreign => "another library's work",
            Self::RawPointer => "raw pointer",
            Self::UndeclaredPointers => "may follow pointers that it does not declare",
        })
    }
}
