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
use crate::Kernel;
use crate::launch::addresses;
use crate::vocabulary::Launch;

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
        if launch.args.reach.has_raw_pointer {
            return Some(Self::RawPointer);
        }
        let may_stray = addresses::are_passed(kernel, launch) || may_read_addresses(kernel, launch);
        may_stray.then_some(Self::UndeclaredPointers)
    }
}

/// The steps that an address which is taken later could put in order, or deprive of their variant.
pub(super) fn steps_to_watch(steps: &[Step]) -> Vec<usize> {
    let needs_watching = |&index: &usize| match &steps[index] {
        Step {
            op: Op::Launch(kernel, launch),
            in_order,
            variant,
            ..
        } => {
            let reach = launch.args.reach;
            let may_come_to =
                !reach.is_declared && (reach.has_table || kernel.variables().is_some());
            match in_order {
                None => may_come_to,
                Some(_) => variant.is_some(),
            }
        }
        _ => false,
    };
    (0..steps.len()).filter(needs_watching).collect()
}

/// Those of the `watched` steps for which that has happened. [`Step::heed_addresses`] mends them.
pub(super) fn outdated(steps: &[Step], watched: &[usize]) -> impl Iterator<Item = usize> {
    watched
        .iter()
        .copied()
        .filter(|&index| match (&steps[index].op, steps[index].in_order) {
            (Op::Launch(kernel, launch), None) => may_read_addresses(kernel, launch),
            _ => steps[index]
                .variant
                .as_ref()
                .is_some_and(|variant| !steps[index].suits(variant)),
        })
}

impl Step {
    pub fn heed_addresses(&mut self) {
        self.in_order.get_or_insert(InOrder::UndeclaredPointers);
        self.variant = self.variant.take().filter(|variant| self.suits(variant));
    }
}

fn may_read_addresses(kernel: &Kernel, launch: &Launch) -> bool {
    let device = kernel.device();
    device.facts().has_addresses
        && device.exposed_buffers().load(SeqCst) > 0
        && addresses::may_be_read(kernel, launch)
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
