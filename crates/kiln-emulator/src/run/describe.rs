//! Words the reports of a running kernel.

use super::Grid;
use super::step::Runner;
use crate::check::race::Rival;
use crate::check::taint::Taint;
use crate::memory::Allocation;
use crate::program::{Action, Exchange, lanes};
use crate::report::{Report, ReportKind};

pub(super) fn verb(wrote: bool) -> &'static str {
    if wrote { "wrote" } else { "read" }
}

pub(super) fn bytes(count: u64) -> String {
    format!("{count} byte{}", if count == 1 { "" } else { "s" })
}

impl Grid<'_> {
    pub(super) fn report(
        &self,
        kind: ReportKind,
        message: String,
        op: u32,
        block: u64,
        thread: u32,
    ) -> Report {
        Report::new(kind, message)
            .at(self.program.lines.of(op))
            .by(self.thread(block, thread))
    }

    /// A place and a thread, for the other side of a report.
    pub(super) fn describe_thread(&self, op: u32, block: u64, thread: u32) -> String {
        format!(
            "({}, {})",
            self.program.lines.of(op),
            self.thread(block, thread)
        )
    }

    /// Names an allocation by the argument that points into it, if one does.
    fn describe_allocation(&self, address: u64, allocation: &Allocation) -> String {
        let pointers = self
            .parameters
            .iter()
            .enumerate()
            .filter_map(|(index, parameter)| {
                let bytes = self.launch.arguments[parameter.offset..][..parameter.size]
                    .try_into()
                    .ok()?;
                Some((u64::from_le_bytes(bytes), index))
                    .filter(|(pointer, _)| allocation.holds(*pointer, 0))
            });
        match pointers
            .min_by_key(|(pointer, _)| address.wrapping_sub(*pointer))
            .filter(|_| allocation.name.is_none())
        {
            Some((pointer, index)) if pointer == allocation.region.address => {
                format!("argument {index}")
            }
            Some((_, index)) => format!("the allocation that holds argument {index}"),
            None => allocation.describe(),
        }
    }

    pub(super) fn describe_access(
        &self,
        wrote: bool,
        size: Option<u32>,
        address: u64,
        allocation: &Allocation,
    ) -> String {
        let size = size.map_or(String::new(), |size| format!("{} at ", bytes(size.into())));
        let offset = address.wrapping_sub(allocation.region.address) as i64;
        format!(
            "`{}` {} {size}offset {offset} of {}",
            self.name,
            verb(wrote),
            self.describe_allocation(address, allocation)
        )
    }
}

impl Runner<'_> {
    /// A report on the current op, in the first lane of `mask`.
    #[cold]
    pub(super) fn fault(&self, kind: ReportKind, message: String, mask: u32) -> Report {
        let thread = self.warp.index * 32 + lanes(mask).next().unwrap_or(0);
        self.grid
            .report(kind, message, self.pc, self.block.index, thread as u32)
    }

    /// The same, with a message that continues "`kernel` ".
    #[cold]
    pub(super) fn kernel_fault(&self, kind: ReportKind, deed: &str, mask: u32) -> Report {
        self.fault(kind, format!("`{}` {deed}", self.grid.name), mask)
    }

    #[cold]
    pub(super) fn race(
        &self,
        wrote: bool,
        size: u32,
        address: u64,
        allocation: &Allocation,
        lane: usize,
        rival: Rival,
    ) -> Report {
        let what = self
            .grid
            .describe_access(wrote, Some(size), address, allocation);
        let other = self.grid.describe_thread(
            rival.stamp.site(),
            rival.stamp.block().into(),
            rival.stamp.thread(),
        );
        self.fault(ReportKind::Race, format!("race: {what}"), 1 << lane)
            .note(format!(
                "another thread {} it {other}, and nothing orders the two",
                verb(rival.wrote)
            ))
    }

    /// Fails if any of the lanes in `mask` is marked. `use_` continues "an uninitialised value ".
    #[inline]
    pub(super) fn require_initialized(
        &self,
        taint: Taint,
        mask: u32,
        use_: &str,
    ) -> Result<(), Report> {
        if taint.lanes & mask == 0 || self.grid.has_given_up() {
            Ok(())
        } else {
            Err(self.uninitialized(taint, mask, use_))
        }
    }

    #[cold]
    fn uninitialized(&self, taint: Taint, mask: u32, use_: &str) -> Report {
        let line = self.grid.program.lines.of(taint.origin);
        let origin = match self.grid.program.ops[taint.origin as usize].action {
            Action::Exchange(Exchange::Shuffle(_)) => {
                format!("it was shuffled at {line} from a thread that took no part")
            }
            _ => format!("it was read at {line} from memory that nothing had written"),
        };
        self.kernel_fault(
            ReportKind::Uninitialized,
            &format!("used an uninitialised value {use_}"),
            taint.lanes & mask,
        )
        .note(origin)
    }
}
