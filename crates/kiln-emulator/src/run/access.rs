//! Accesses to memory, with their checks.
//!
//! The lanes of one op are handled in groups that fall into the same allocation, which is nearly always all of them.

use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::describe::{bytes, verb};
use super::step::Runner;
use super::vector::{blend, lanes_where, read_wide, row_of};
use crate::check::race::{Accessor, PAGE_BITS, Shadow};
use crate::check::taint::Taint;
use crate::memory::{Allocation, Missing, RegionKind, SLOT_BITS, lock};
use crate::program::*;
use crate::report::{Report, ReportKind};

pub(super) type Addresses = [u64; 32];

/// An allocation as a launch uses it.
pub(super) struct View {
    pub allocation: Arc<Allocation>,
    pub shadow: Option<Arc<Shadow>>,
    pub is_shared: bool,
}

/// The bits of its word that an access of `size` bytes covers, and their position.
#[inline(always)]
pub(super) fn field(address: u64, size: u32) -> (u32, u32) {
    let shift = address as u32 % 4 * 8;
    (u32::MAX >> (32 - 8 * size.min(4)) << shift, shift)
}

/// The lanes of `mask` in groups that share a page of the shadow, each with an address in it.
#[inline(always)]
fn take_page(addresses: &Addresses, mask: &mut u32) -> Option<(u64, u32)> {
    let first = addresses[lanes(*mask).next()?];
    let group = *mask & lanes_where(addresses, |address| (address ^ first) >> PAGE_BITS == 0);
    *mask &= !group;
    Some((first, group))
}

/// Whether all lanes access one run of bytes, in order.
#[inline(always)]
fn is_dense(addresses: &Addresses, size: u32, mask: u32) -> bool {
    let gaps =
        row_of(|lane| addresses[lane].wrapping_sub(lane as u64 * u64::from(size)) ^ addresses[0]);
    mask == ALL_LANES && gaps.iter().fold(0, |all, gap| all | gap) == 0
}

impl Runner<'_> {
    /// The generic address of each lane.
    #[inline(always)]
    pub(super) fn addresses(&self, op: &Op, access: &Access) -> Addresses {
        let (bases, kept) = (
            read_wide(&self.warp.rows, op.sources[0]),
            if access.window == 0 {
                u64::MAX
            } else {
                u32::MAX.into()
            },
        );
        row_of(|lane| (bases[lane].wrapping_add(access.offset) & kept) | access.window)
    }

    /// Takes from `mask` the lanes that go where its first does. There is no view of local memory.
    #[inline(always)]
    pub(super) fn take_group(
        &mut self,
        addresses: &Addresses,
        size: u32,
        write: bool,
        mask: &mut u32,
    ) -> Result<(Option<Rc<View>>, u32), Report> {
        let lane = mask.trailing_zeros() as usize % 32;
        let first = addresses[lane];
        let cached = match window_of(first) {
            LOCAL_WINDOW => {
                let group = lanes(*mask)
                    .filter(|&lane| window_of(addresses[lane]) == LOCAL_WINDOW)
                    .fold(0, |all, lane| all | 1 << lane);
                *mask &= !group;
                return Ok((None, group));
            }
            SHARED_WINDOW => self
                .block
                .shared
                .get((first.wrapping_sub(SHARED_WINDOW) >> SHARED_SLOT_BITS) as usize),
            _ => self.worker.views[(first >> SLOT_BITS) as usize % 32].as_ref(),
        };
        let view = match cached {
            Some(view)
                if view.allocation.holds(first, size.into())
                    && !view.allocation.freed.load(Relaxed) =>
            {
                view.clone()
            }
            _ => self.find_view(first, size, write, lane)?,
        };
        let region = view.allocation.region;
        let (last, low_bits) = (region.len - u64::from(size), u64::from(size) - 1);
        // The sign of this is set where an address is outside or misaligned.
        let faults = row_of(|lane| {
            let offset = addresses[lane].wrapping_sub(region.address);
            offset | last.wrapping_sub(offset) | (addresses[lane] & low_bits).wrapping_neg()
        });
        let all_fit = faults.iter().fold(0, |all, fault| all | fault) >> 63 == 0;
        let group = if all_fit {
            *mask
        } else {
            *mask & lanes_where(&faults, |fault| fault >> 63 == 0)
        };
        if group >> lane & 1 == 0 || write && region.kind == RegionKind::Constant {
            return Err(self.refuse(first, size, write, lane, &view.allocation));
        }
        *mask &= !group;
        Ok((Some(view), group))
    }

    #[cold]
    fn refuse(
        &self,
        address: u64,
        size: u32,
        write: bool,
        lane: usize,
        allocation: &Allocation,
    ) -> Report {
        let (kind, why) = if !allocation.holds(address, size.into()) {
            (
                ReportKind::OutOfBounds,
                format!("which has {}", bytes(allocation.region.len)),
            )
        } else if !address.is_multiple_of(size.into()) {
            (
                ReportKind::Misaligned,
                format!("whose address is not a multiple of {size}"),
            )
        } else {
            (ReportKind::OutOfBounds, "which is constant".into())
        };
        self.fault(
            kind,
            format!(
                "{}, {why}",
                self.grid
                    .describe_access(write, Some(size), address, allocation)
            ),
            1 << lane,
        )
    }

    #[inline(never)]
    fn find_view(
        &mut self,
        address: u64,
        size: u32,
        write: bool,
        lane: usize,
    ) -> Result<Rc<View>, Report> {
        let (grid, window) = (self.grid, window_of(address));
        let found = match window {
            SHARED_WINDOW => {
                let view = self
                    .block
                    .shared
                    .get((address.wrapping_sub(window) >> SHARED_SLOT_BITS) as usize);
                view.map(|view| view.allocation.clone())
                    .ok_or(Missing::Wild)
            }
            PARAMETER_WINDOW => Ok(grid.arguments.clone()),
            _ => grid.memory.nearest(address),
        };
        let allocation = found.map_err(|missing| {
            let (kind, why) = match missing {
                Missing::Freed => (ReportKind::UseAfterFree, "which was freed"),
                Missing::Wild if window == SHARED_WINDOW => {
                    (ReportKind::OutOfBounds, "which is in no shared variable")
                }
                Missing::Wild if address < 1 << 20 => {
                    (ReportKind::OutOfBounds, "through a null pointer")
                }
                Missing::Wild => (ReportKind::OutOfBounds, "which is in no allocation"),
            };
            self.kernel_fault(
                kind,
                &format!(
                    "{} {} at {address:#x}, {why}",
                    verb(write),
                    bytes(size.into())
                ),
                1 << lane,
            )
        })?;
        if !allocation.holds(address, size.into()) {
            return Err(self.refuse(address, size, write, lane, &allocation));
        }
        let shadow = (grid.checked && window == 0).then(|| {
            let new = || (allocation.clone(), Arc::new(Shadow::new(allocation.region)));
            lock(&grid.shadows)
                .entry((allocation.region.address, allocation.region.len))
                .or_insert_with(new)
                .1
                .clone()
        });
        let view = Rc::new(View {
            allocation,
            shadow,
            is_shared: false,
        });
        self.worker.views[(address >> SLOT_BITS) as usize % 32] = Some(view.clone());
        Ok(view)
    }

    #[inline(always)]
    pub(super) fn accessor(&self, view: &View, strong: bool) -> Accessor<'_> {
        Accessor::new(
            self.block.index as u32,
            self.warp.index,
            self.block.time.now(),
            self.pc,
            strong,
            &self.warp.clock,
            view.is_shared,
        )
    }

    #[inline(always)]
    pub(super) fn load(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mut mask: u32,
    ) -> Result<(), Report> {
        while mask != 0 {
            match self.take_group(addresses, access.size, false, &mut mask)? {
                (None, group) => self.access_local(access, addresses, group, false)?,
                (Some(view), group) if access.strong => {
                    self.load_strong(&view, access, addresses, group)?
                }
                (Some(view), group) => {
                    self.read_words(&view.allocation, access, addresses, group);
                    if let Some(shadow) = &view.shadow {
                        self.check_reads(&view, shadow, access, addresses, group)?;
                    }
                    self.mark_unwritten(&view.allocation, access, addresses, group);
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn read_words(
        &mut self,
        allocation: &Allocation,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) {
        let indices = row_of(|lane| (allocation.offset(addresses[lane]) / 4) as u32);
        for (word, &row) in access.rows.iter().enumerate() {
            let (words, row) = (
                &allocation.words.all()[word..],
                &mut self.warp.rows[row as usize],
            );
            if mask == ALL_LANES {
                row.iter_mut()
                    .zip(&indices)
                    .for_each(|(value, &index)| *value = words[index as usize].load(Relaxed));
            } else {
                lanes(mask)
                    .for_each(|lane| row[lane] = words[indices[lane] as usize].load(Relaxed));
            }
            if access.size < 4 {
                let kept = field(0, access.size).0;
                let parts = row_of(|lane| row[lane] >> (addresses[lane] as u32 % 4 * 8) & kept);
                blend(row, mask, &parts);
            }
        }
    }

    #[inline(always)]
    pub(super) fn check_reads(
        &self,
        view: &View,
        shadow: &Shadow,
        access: &Access,
        addresses: &Addresses,
        mut mask: u32,
    ) -> Result<(), Report> {
        let (by, size) = (self.accessor(view, access.strong), access.size);
        while let Some((address, group)) = take_page(addresses, &mut mask) {
            let mut page = shadow.page(address, size, false, &self.grid.budget)?;
            if page.read_quickly(&by, group, addresses, size) {
                continue;
            }
            for lane in lanes(group) {
                if let Err(rival) = page.read(&by, lane, addresses[lane], size) {
                    return Err(self.race(
                        false,
                        size,
                        addresses[lane],
                        &view.allocation,
                        lane,
                        rival,
                    ));
                }
            }
        }
        Ok(())
    }

    /// Marks the words of a load of which no byte was ever written.
    #[inline(always)]
    pub(super) fn mark_unwritten(
        &mut self,
        allocation: &Allocation,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) {
        let written = allocation
            .written
            .as_ref()
            .filter(|written| !written.is_complete());
        if written.is_none() && !self.warp.taints.any() {
            return;
        }
        let written = written.filter(|written| {
            !(is_dense(addresses, access.size, mask)
                && written.all(allocation.offset(addresses[0]), 32 * access.size as usize))
        });
        for (word, &row) in access.rows.iter().enumerate() {
            let mut unwritten = 0;
            if let Some(written) = written {
                let is_written = |lane: usize| {
                    written.any_in_word(
                        allocation.offset(addresses[lane]) + 4 * word,
                        access.size.min(4),
                    )
                };
                lanes(mask).for_each(|lane| unwritten |= u32::from(!is_written(lane)) << lane);
            }
            self.warp.taints.set(
                self.grid.program,
                row,
                mask,
                Taint::read_at(self.pc, unwritten),
            );
        }
    }

    #[inline(always)]
    pub(super) fn store(
        &mut self,
        access: &Access,
        addresses: &Addresses,
        mut mask: u32,
    ) -> Result<(), Report> {
        while mask != 0 {
            match self.take_group(addresses, access.size, true, &mut mask)? {
                (None, group) => self.access_local(access, addresses, group, true)?,
                (Some(view), group) => {
                    blend(&mut self.warp.last_stores, group, &[self.pc + 1; 32]);
                    if access.strong {
                        self.store_strong(&view, access, addresses, group)?;
                    } else {
                        self.write_words(&view, access, addresses, group)?;
                    }
                }
            }
        }
        Ok(())
    }

    #[inline(always)]
    pub(super) fn write_words(
        &self,
        view: &View,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) -> Result<(), Report> {
        let (allocation, size, rows) = (&*view.allocation, access.size, &self.warp.rows);
        let (words, indices) = (
            allocation.words.all(),
            row_of(|lane| (allocation.offset(addresses[lane]) / 4) as u32),
        );
        let write = |lane: usize| {
            let ((bits, shift), first) = (field(addresses[lane], size), indices[lane] as usize);
            for (word, &row) in access.rows.iter().enumerate() {
                allocation
                    .words
                    .merge(first + word, bits, rows[row as usize][lane] << shift);
            }
        };
        let Some(shadow) = &view.shadow else {
            match access.rows[..] {
                [row] if size == 4 && mask == ALL_LANES => {
                    rows[row as usize]
                        .iter()
                        .zip(&indices)
                        .for_each(|(&value, &index)| words[index as usize].store(value, Relaxed));
                }
                _ => lanes(mask).for_each(write),
            }
            return Ok(());
        };
        self.mark_written(view, access, addresses, mask)?;
        let (by, mut left) = (self.accessor(view, access.strong), mask);
        while let Some((address, group)) = take_page(addresses, &mut left) {
            // The page stays locked during the write, so that the next writer can compare its value with this one.
            let mut page = shadow.page(address, size, true, &self.grid.budget)?;
            for lane in lanes(group) {
                let is_repeat = || {
                    let ((bits, shift), old) = (
                        field(addresses[lane], size),
                        &words[indices[lane] as usize..],
                    );
                    access.rows.iter().zip(old).all(|(&row, old)| {
                        (old.load(Relaxed) ^ rows[row as usize][lane] << shift) & bits == 0
                    })
                };
                if let Err(rival) = page.write(&by, lane, addresses[lane], size, is_repeat) {
                    return Err(self.race(true, size, addresses[lane], allocation, lane, rival));
                }
                match access.rows[..] {
                    [row] if size == 4 => {
                        words[indices[lane] as usize].store(rows[row as usize][lane], Relaxed)
                    }
                    _ => write(lane),
                }
            }
        }
        Ok(())
    }

    /// Notes which bytes a store initialises. One that copies an uninitialised value leaves them uninitialised.
    #[inline(always)]
    fn mark_written(
        &self,
        view: &View,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) -> Result<(), Report> {
        let (allocation, taints) = (&view.allocation, &self.warp.taints);
        let mut tainted = false;
        for taint in access
            .rows
            .iter()
            .filter(|_| taints.any())
            .map(|&row| taints.of(row))
        {
            self.require_initialized(
                taint,
                if view.is_shared {
                    0
                } else {
                    mask & taint.computed
                },
                "in a result that it stored",
            )?;
            tainted |= taint.lanes & mask != 0;
        }
        match &allocation.written {
            Some(written) if !tainted && written.is_complete() => {}
            Some(written) if !tainted && is_dense(addresses, access.size, mask) => {
                written.set(
                    allocation.offset(addresses[0]),
                    32 * access.size as usize,
                    true,
                );
            }
            Some(written) => {
                for (word, &row) in access.rows.iter().enumerate() {
                    let (marked, size) = (taints.of(row).lanes, access.size.min(4) as usize);
                    lanes(mask).for_each(|lane| {
                        written.set(
                            allocation.offset(addresses[lane]) + 4 * word,
                            size,
                            marked >> lane & 1 == 0,
                        )
                    });
                }
            }
            None => {}
        }
        Ok(())
    }

    /// Reads or writes up to 16 bytes for one lane, with all checks. The lane's words are in the scratch rows.
    #[inline(never)]
    pub(super) fn access_scratch(
        &mut self,
        write: bool,
        address: u64,
        size: u32,
        lane: usize,
    ) -> Result<(), Report> {
        self.access_rows(
            write,
            size,
            &SCRATCH[..size.div_ceil(4) as usize],
            &[address; 32],
            1 << lane,
        )
    }

    #[inline(never)]
    pub(super) fn access_rows(
        &mut self,
        write: bool,
        size: u32,
        rows: &[u32],
        addresses: &Addresses,
        mask: u32,
    ) -> Result<(), Report> {
        let access = Access {
            offset: 0,
            window: 0,
            size,
            rows: rows.to_vec(),
            strong: false,
        };
        if write {
            self.store(&access, addresses, mask)
        } else {
            self.load(&access, addresses, mask)
        }
    }
}
