//! Local memory, calls and returns.

use super::access::Addresses;
use super::describe::{bytes, verb};
use super::step::Runner;
use super::warp::Path;
use crate::check::taint::Taint;
use crate::launch::limits;
use crate::program::{
    Access, Action, Call, Callee, FUNCTION_WINDOW, LOCAL_WINDOW, Op, Reg, Routine, lanes,
};
use crate::report::{Report, ReportKind};

/// One call that has not returned.
struct Frame {
    /// The op that made it.
    call: u32,
    callee: usize,
    /// The local address of the callee's variables, and the top of the stack before the call.
    base: usize,
    top: usize,
    /// The callee's registers, if it was running already.
    saved: Vec<u32>,
}

/// One thread's local memory.
#[derive(Default)]
pub(super) struct Stack {
    pub bytes: Vec<u8>,
    written: Vec<bool>,
    frames: Vec<Frame>,
    /// The bytes of all saved registers.
    saved: usize,
    /// The most that it has taken from the launch's budget.
    peak: usize,
}

impl Stack {
    pub fn start(&mut self, size: usize) {
        self.frames.clear();
        self.written.clear();
        self.saved = 0;
        self.resize(size);
    }

    fn resize(&mut self, size: usize) {
        self.bytes.resize(size, 0);
        self.written.resize(size, false);
    }

    /// The local address of the running function's variables.
    pub fn base(&self) -> usize {
        self.frames.last().map_or(0, |frame| frame.base)
    }

    /// Copies between the parameters of two frames.
    fn pass(
        &mut self,
        from: (usize, &[std::ops::Range<usize>]),
        to: (usize, &[std::ops::Range<usize>]),
    ) {
        for (source, target) in from.1.iter().zip(to.1) {
            let start = from.0 + source.start;
            let source = start..start + source.len().min(target.len());
            self.bytes.copy_within(source.clone(), to.0 + target.start);
            self.written.copy_within(source, to.0 + target.start);
        }
    }
}

impl Runner<'_> {
    #[inline(never)]
    pub(super) fn access_local(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
        write: bool,
    ) -> Result<(), Report> {
        let (size, part) = (access.size as usize, access.size.min(4) as usize);
        for lane in lanes(mask) {
            let (offset, top) = (
                addresses[lane].wrapping_sub(LOCAL_WINDOW),
                self.warp.stacks[lane].bytes.len() as u64,
            );
            let (kind, why) = match offset.checked_add(size as u64).filter(|end| *end <= top) {
                None => (ReportKind::OutOfBounds, format!("which has {}", bytes(top))),
                Some(_) if offset & (size as u64 - 1) != 0 => (
                    ReportKind::Misaligned,
                    format!("whose address is not a multiple of {size}"),
                ),
                Some(_) => continue,
            };
            let deed = format!(
                "{} {} at offset {} of the thread's local memory, {why}",
                verb(write),
                bytes(size as u64),
                offset as i32
            );
            return Err(self.kernel_fault(kind, &deed, 1 << lane));
        }
        for (word, &row) in access.rows.iter().enumerate() {
            let (marked, mut unwritten) = (self.warp.taints.of(row).lanes, 0);
            for lane in lanes(mask) {
                let (stack, value) = (
                    &mut self.warp.stacks[lane],
                    &mut self.warp.rows[row as usize][lane],
                );
                let start = (addresses[lane] - LOCAL_WINDOW) as usize + 4 * word;
                let (bytes, written) = (
                    &mut stack.bytes[start..start + part],
                    &mut stack.written[start..start + part],
                );
                if write {
                    bytes
                        .iter_mut()
                        .zip(value.to_le_bytes())
                        .for_each(|(to, from)| *to = from);
                    written
                        .iter_mut()
                        .for_each(|written| *written = marked >> lane & 1 == 0);
                } else {
                    *value = bytes
                        .iter()
                        .rfold(0, |word, &byte| word << 8 | u32::from(byte));
                    unwritten |= u32::from(self.grid.checked && !written.contains(&true)) << lane;
                }
            }
            if !write {
                self.warp.taints.set(
                    self.grid.program,
                    row,
                    mask,
                    Taint::read_at(self.pc, unwritten),
                );
            }
        }
        Ok(())
    }

    pub(super) fn call(&mut self, op: &Op, call: &Call, path: Path) -> Result<(), Report> {
        for lane in lanes(path.mask) {
            let callee = match call.callee {
                Callee::Direct(index) => index,
                Callee::Indirect => self
                    .warp
                    .get(op.sources[0], lane)
                    .wrapping_sub(FUNCTION_WINDOW) as usize,
                Callee::Builtin(builtin) => {
                    self.call_builtin(builtin, call, lane)?;
                    self.warp.park(Path {
                        pc: path.pc + 1,
                        mask: 1 << lane,
                        ..path
                    });
                    continue;
                }
            };
            let routine = self.grid.program.routines.get(&callee);
            let routine = routine.ok_or_else(|| {
                self.kernel_fault(
                    ReportKind::Trap,
                    "called a pointer that is no function's address",
                    1 << lane,
                )
            })?;
            self.push_frame(call, callee, routine, lane)?;
            self.warp.park(Path {
                pc: routine.ops.start,
                mask: 1 << lane,
                depth: path.depth + 1,
                ..path
            });
        }
        Ok(())
    }

    fn push_frame(
        &mut self,
        call: &Call,
        callee: usize,
        routine: &Routine,
        lane: usize,
    ) -> Result<(), Report> {
        let stack = &mut self.warp.stacks[lane];
        let (caller, top) = (stack.base(), stack.bytes.len());
        let base = top.next_multiple_of(routine.frame_align);
        let saved = if stack
            .frames
            .iter()
            .rev()
            .any(|frame| frame.callee == callee)
        {
            routine.rows.clone()
        } else {
            0..0
        };
        let needed = base + routine.frame_size + stack.saved + 4 * saved.len();
        if needed > limits::LOCAL_BYTES as usize || stack.frames.len() == limits::CALL_DEPTH {
            let deed = format!(
                "overflowed its stack, which holds {} calls and {} bytes",
                limits::CALL_DEPTH,
                limits::LOCAL_BYTES
            );
            return Err(self.kernel_fault(ReportKind::StackOverflow, &deed, 1 << lane));
        }
        let cost = 4 * needed + 2 * size_of::<Frame>() * stack.frames.len();
        self.grid
            .budget
            .take(cost.saturating_sub(stack.peak) as u64)?;
        (stack.peak, stack.saved) = (stack.peak.max(cost), stack.saved + 4 * saved.len());
        stack.resize(base + routine.frame_size);
        stack.pass((caller, &call.arguments), (base, &routine.parameters));
        let saved = saved
            .map(|row| self.warp.rows[row as usize][lane])
            .collect();
        stack.frames.push(Frame {
            call: self.pc,
            callee,
            base,
            top,
            saved,
        });
        self.warp.put(Reg::target(routine.frame), lane, base as u64);
        Ok(())
    }

    pub(super) fn return_from_call(&mut self, path: Path) {
        let program = self.grid.program;
        for lane in lanes(path.mask) {
            let stack = &mut self.warp.stacks[lane];
            let frame = stack
                .frames
                .pop()
                .expect("only a call leads into a function");
            let routine = &program.routines[&frame.callee];
            if let Action::Call(call) = &program.ops[frame.call as usize].action {
                stack.pass(
                    (frame.base, &routine.results),
                    (stack.base(), &call.results),
                );
            }
            stack.resize(frame.top);
            stack.saved -= 4 * frame.saved.len();
            for (row, value) in routine.rows.clone().zip(frame.saved) {
                self.warp.rows[row as usize][lane] = value;
                self.warp
                    .taints
                    .set(program, row, 1 << lane, Taint::default());
            }
            self.warp.park(Path {
                pc: frame.call + 1,
                mask: 1 << lane,
                depth: path.depth - 1,
                ..path
            });
        }
    }
}
