//! `cp.async`. A copy is written as late as it may be, so that a missing wait shows.

use super::access::Addresses;
use super::step::Runner;
use super::vector::{blend, lanes_where, row_of};
use crate::check::taint::Taint;
use crate::program::{ALL_LANES, Access, Op, Row, SCRATCH};
use crate::report::Report;

/// How many `cp.async` ops a warp may have under way. Past that the oldest are finished, which they may be at any time.
const PENDING_COPIES: usize = 128;

/// One `cp.async` that has read its source and has yet to write.
pub(super) struct PendingCopy {
    op: u32,
    mask: u32,
    addresses: Addresses,
    words: Vec<(Row, Taint)>,
    /// For each lane, the groups that it has committed since.
    commits: Row,
}

impl Runner<'_> {
    pub(super) fn start_copy(&mut self, op: &Op, access: &Access, mask: u32) -> Result<(), Report> {
        if self.warp.copies.len() == PENDING_COPIES {
            self.finish_copy(0, ALL_LANES)?;
            self.warp.copies.remove(0);
        }
        let addresses = self.addresses(op, access);
        let words = access
            .rows
            .iter()
            .map(|&row| (self.warp.rows[row as usize], self.warp.taints.of(row)))
            .collect();
        let capacity = self.warp.copies.capacity();
        self.warp.copies.push(PendingCopy {
            op: self.pc,
            mask,
            addresses,
            words,
            commits: [0; 32],
        });
        self.grid
            .budget
            .take(1024 * (self.warp.copies.capacity() - capacity) as u64)?;

        // Until the wait, the destination holds no value that a program may rely on.
        for &row in &access.rows {
            blend(&mut self.warp.rows[row as usize], mask, &[u32::MAX; 32]);
            self.warp.taints.set(
                self.grid.program,
                row,
                mask,
                Taint::read_at(self.pc, if self.grid.checked { mask } else { 0 }),
            );
        }
        self.access_rows(true, access.size, &access.rows, &addresses, mask)
    }

    pub(super) fn commit_copies(&mut self, mask: u32) {
        for copy in &mut self.warp.copies {
            copy.commits = row_of(|lane| copy.commits[lane].saturating_add(mask >> lane & 1));
        }
    }

    pub(super) fn await_copies(&mut self, groups_left: u32, mask: u32) -> Result<(), Report> {
        for index in 0..self.warp.copies.len() {
            self.finish_copy(
                index,
                mask & lanes_where(&self.warp.copies[index].commits, |commits| {
                    commits > groups_left
                }),
            )?;
        }
        self.warp.copies.retain(|copy| copy.mask != 0);
        Ok(())
    }

    fn finish_copy(&mut self, index: usize, mask: u32) -> Result<(), Report> {
        let copy = &mut self.warp.copies[index];
        let (mask, addresses, count, waiting) =
            (copy.mask & mask, copy.addresses, copy.words.len(), self.pc);
        copy.mask &= !mask;
        for (&row, (values, taint)) in SCRATCH.iter().zip(&copy.words) {
            self.warp.rows[row as usize] = *values;
            self.warp
                .taints
                .set(self.grid.program, row, ALL_LANES, *taint);
        }
        self.pc = copy.op;
        self.access_rows(true, 4 * count as u32, &SCRATCH[..count], &addresses, mask)?;
        self.pc = waiting;
        Ok(())
    }
}
