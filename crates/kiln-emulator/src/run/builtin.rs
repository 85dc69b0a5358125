//! The functions that the driver supplies to kernels.

use super::printf::{self, Arguments};
use super::step::Runner;
use crate::check::taint::Taint;
use crate::launch::limits;
use crate::memory::lock;
use crate::program::{Builtin, Call, LOCAL_WINDOW, Reg, SCRATCH};
use crate::report::{Report, ReportKind};

/// The longest string that `printf` reads.
const STRING_BYTES: usize = 1 << 16;
/// The most conditions that one launch remembers; a later value for a handle replaces the earlier.
const CONDITIONS: usize = 1 << 10;

/// The values after a format, as one thread packed them.
struct Packed<'r, 'a> {
    runner: &'r mut Runner<'a>,
    lane: usize,
    next: u64,
}

impl Arguments for Packed<'_, '_> {
    fn next(&mut self, size: u32) -> Result<u64, Report> {
        let address = self
            .next
            .wrapping_add(self.next.wrapping_neg() % u64::from(size));
        self.next = address.wrapping_add(size.into());
        self.runner.read_value(address, size, self.lane)
    }

    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Report> {
        self.runner.read_string(address, limit, self.lane)
    }
}

impl Runner<'_> {
    /// Reads up to 8 bytes, which must be initialised.
    fn read_value(&mut self, address: u64, size: u32, lane: usize) -> Result<u64, Report> {
        self.check_stop()?;
        self.access_scratch(false, address, size, lane)?;
        self.require_initialized(
            self.warp.taints.of(SCRATCH[0]),
            1 << lane,
            "in a call of the driver",
        )?;
        Ok(self.warp.get(
            Reg {
                low: SCRATCH[0],
                high: SCRATCH[1],
            },
            lane,
        ) & u64::MAX >> (64 - 8 * size))
    }

    fn read_string(&mut self, address: u64, limit: usize, lane: usize) -> Result<Vec<u8>, Report> {
        let bytes = (0..limit.min(STRING_BYTES) as u64).map(|at| {
            self.read_value(address.wrapping_add(at), 1, lane)
                .map(|byte| byte as u8)
        });
        bytes.take_while(|byte| !matches!(byte, Ok(0))).collect()
    }

    pub(super) fn call_builtin(
        &mut self,
        builtin: Builtin,
        call: &Call,
        lane: usize,
    ) -> Result<(), Report> {
        let frame = LOCAL_WINDOW + self.warp.stacks[lane].base() as u64;
        let size = |range: &std::ops::Range<usize>| if range.len() < 8 { 4 } else { 8 };
        let mut arguments = [0; 3];
        for (value, range) in arguments.iter_mut().zip(&call.arguments) {
            *value = self.read_value(frame + range.start as u64, size(range), lane)?;
        }
        let [first, second, third] = arguments;
        let result = match builtin {
            Builtin::Printf => {
                let format = self.read_string(first, usize::MAX, lane)?;
                let (text, count) = printf::format(
                    &format,
                    &mut Packed {
                        runner: self,
                        lane,
                        next: second,
                    },
                )?;
                let printed = &mut lock(&self.grid.outcome).printed;
                printed.extend(text.iter().take(limits::PRINTED_BYTES - printed.len()));
                count
            }
            Builtin::Assert => {
                let [condition, file] =
                    [first, second].map(|address| self.read_string(address, usize::MAX, lane));
                let deed = format!(
                    "failed the assertion `{}`",
                    String::from_utf8_lossy(&condition?)
                );
                let location = crate::report::Location {
                    file: Some(String::from_utf8_lossy(&file?).into()),
                    line: third as u32,
                };
                return Err(self
                    .kernel_fault(ReportKind::Assert, &deed, 1 << lane)
                    .at(location));
            }
            Builtin::Malloc => self.grid.memory.heap_allocate(first),
            Builtin::Free if first == 0 || self.grid.memory.heap_free(first) => 0,
            Builtin::Free => {
                let deed =
                    format!("freed {first:#x}, which is freed already or is not from `malloc`");
                return Err(self.kernel_fault(ReportKind::UseAfterFree, &deed, 1 << lane));
            }
            Builtin::SetConditional => {
                let conditions = &mut lock(&self.grid.outcome).statistics.conditions;
                conditions.retain(|(handle, _)| *handle != first);
                conditions.truncate(CONDITIONS - 1);
                conditions.push((first, second as u32));
                0
            }
        };
        let Some(range) = call.results.first() else {
            return Ok(());
        };
        let scratch = Reg {
            low: SCRATCH[0],
            high: SCRATCH[1],
        };
        self.warp.put(scratch, lane, result);
        self.mark(scratch, 1 << lane, Taint::default());
        self.access_scratch(true, frame + range.start as u64, size(range), lane)
    }
}
