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
            let may_find_one = reach.has_table || kernel.variables().is_some();
            let copies_arrays = variant.as_ref().is_some_and(|own| own.copies_arrays());
            match in_order {
                None => may_find_one && (!reach.is_declared || copies_arrays),
                Some(_) => variant.is_some(),
            }
        }
        _ => false,
    };
    (0..steps.len()).filter(needs_watching).collect()
}

/// Those of the `watched` steps for which that has happened. [`Step::heed_addresses`] mends them.
pub(super) fn outdated(steps: &[Step], watched: &[usize]) -> impl Iterator<Item = usize> {
    watched.iter().copied().filter(|&index| {
        let step = &steps[index];
        let Op::Launch(kernel, _) = &step.op else {
            return false;
        };
        let is_unsuited = || step.variant.as_ref().is_some_and(|own| !step.suits(own));
        any_address_is_taken(kernel) && (step.needs_ordering() || is_unsuited())
    })
}

impl Step {
    pub fn heed_addresses(&mut self) {
        if self.needs_ordering() {
            self.in_order = Some(InOrder::UndeclaredPointers);
        }
        self.variant = self.variant.take().filter(|variant| self.suits(variant));
    }

    /// Whether it is not in order, and may now read an address.
    fn needs_ordering(&self) -> bool {
        self.in_order.is_none()
            && matches!(&self.op, Op::Launch(kernel, launch) if may_read_addresses(kernel, launch))
    }
}

fn any_address_is_taken(kernel: &Kernel) -> bool {
    let device = kernel.device();
    device.facts().has_addresses && device.exposed_buffers().load(SeqCst) > 0
}

fn may_read_addresses(kernel: &Kernel, launch: &Launch) -> bool {
    any_address_is_taken(kernel) && addresses::may_be_read(kernel, launch)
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
