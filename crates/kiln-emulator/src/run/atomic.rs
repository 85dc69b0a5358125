//! Atomic and volatile accesses, and the order that they make together with fences.

use std::sync::Mutex;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::fence;

use super::access::{Addresses, View, field};
use super::lanes_where;
use super::step::Runner;
use crate::check::taint::Taint;
use crate::memory::{RegionKind, lock};
use crate::program::{ALL_LANES, Access, LaneFn, Op, SINK, lanes};
use crate::report::{Report, ReportKind};

/// Makes an atomic op one step with its check, and the two words of a 64-bit access one. All launches share these.
fn lock_for(address: u64) -> std::sync::MutexGuard<'static, ()> {
    static LOCKS: [Mutex<()>; 64] = [const { Mutex::new(()) }; 64];
    lock(&LOCKS[(address / 32 % 64) as usize])
}

impl Runner<'_> {
    #[inline(never)]
    pub(super) fn load_strong(
        &mut self,
        view: &View,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) -> Result<(), Report> {
        self.note_poll(view, addresses[mask.trailing_zeros() as usize]);
        let mut left = mask;
        while let Some(lane) = lanes(left).next() {
            let same = left & lanes_where(addresses, |address| address == addresses[lane]);
            let _atomic = lock_for(addresses[lane]);
            self.read_words(&view.allocation, access, addresses, same);
            self.acquire(addresses[lane]);
            if let Some(shadow) = &view.shadow {
                self.check_reads(view, shadow, access, addresses, same)?;
            }
            self.mark_unwritten(&view.allocation, access, addresses, same);
            left &= !same;
        }
        Ok(())
    }

    fn note_poll(&mut self, view: &View, address: u64) {
        self.polled = self.polled.wrapping_add(address << 1) | 1;
        self.worker.polls_host |= view.allocation.region.kind == RegionKind::Host;
    }

    #[inline(never)]
    pub(super) fn store_strong(
        &mut self,
        view: &View,
        access: &Access,
        addresses: &Addresses,
        mask: u32,
    ) -> Result<(), Report> {
        lanes(mask).try_for_each(|lane| {
            let _atomic = lock_for(addresses[lane]);
            self.release(view, addresses[lane])?;
            self.write_words(view, access, addresses, 1 << lane)
        })
    }

    pub(super) fn atomic(
        &mut self,
        op: &Op,
        access: &Access,
        function: &LaneFn,
        compares: bool,
        mut mask: u32,
    ) -> Result<(), Report> {
        let (addresses, size) = (self.addresses(op, access), access.size);
        while mask != 0 {
            let (view, group) = self.take_group(&addresses, size, true, &mut mask)?;
            let view = view.ok_or_else(|| {
                self.kernel_fault(
                    ReportKind::OutOfBounds,
                    "used an atomic operation on local memory",
                    group,
                )
            })?;
            let allocation = &*view.allocation;
            for lane in lanes(group) {
                let (address, _atomic) = (addresses[lane], lock_for(addresses[lane]));
                let offset = allocation.offset(address);
                self.acquire(address);
                if let Some(shadow) = &view.shadow {
                    let written = shadow.page(address, size, true, &self.grid.budget)?.write(
                        &self.accessor(&view, true).comparing(compares),
                        lane,
                        address,
                        size,
                        || false,
                    );
                    written
                        .map_err(|rival| self.race(true, size, address, allocation, lane, rival))?;
                }
                self.release(&view, address)?;
                let [b, c] = [1, 2].map(|index| self.warp.get(op.sources[index], lane));
                let update = |old| function([old, b, c, (!view.is_shared).into()]);
                if let Some(written) = allocation
                    .written
                    .as_ref()
                    .filter(|written| !written.any_in_word(offset, size.min(4)))
                {
                    // Only an exchange makes the old value not matter.
                    let matters = update(0) != update(1)
                        || update(0) != update(u64::MAX >> (64 - 8 * size))
                        || update(c) != update(b);
                    self.require_initialized(
                        Taint::read_at(self.pc, matters as u32 * ALL_LANES),
                        1 << lane,
                        "in an atomic operation",
                    )?;
                    written.set(offset, size as usize, true);
                }
                let words = &allocation.words.all()[offset / 4..];
                let old = if size == 8 {
                    let old =
                        u64::from(words[1].load(Relaxed)) << 32 | u64::from(words[0].load(Relaxed));
                    words[0].store(update(old) as u32, Relaxed);
                    words[1].store((update(old) >> 32) as u32, Relaxed);
                    old
                } else {
                    let (bits, shift) = field(address, size);
                    let merged = |word: u32| {
                        Some(
                            word & !bits
                                | (update(((word & bits) >> shift).into()) as u32) << shift & bits,
                        )
                    };
                    let (Ok(word) | Err(word)) = words[0].fetch_update(SeqCst, SeqCst, merged);
                    ((word & bits) >> shift).into()
                };
                self.warp.put(op.target, lane, old);
                if op.target.low != SINK
                    && lane == group.trailing_zeros() as usize
                    && (update(old) ^ old) << (64 - 8 * size) == 0
                {
                    self.note_poll(&view, address);
                }
            }
        }
        Ok(())
    }

    pub(super) fn fence(&mut self, beyond_block: bool) {
        fence(SeqCst);
        if self.grid.checked {
            let release = self.warp.clock.release(self.block.time.tick());
            self.warp.clock.releases[..1 + usize::from(beyond_block)].fill(Some(release));
            self.grid.has_fences.fetch_or(beyond_block, Relaxed);
        }
    }

    /// Leaves at `address` what the warp knew at its last fences.
    fn release(&mut self, view: &View, address: u64) -> Result<(), Report> {
        let ([within, beyond], block, warp) = (
            &self.warp.clock.releases,
            self.block.index as u32,
            self.warp.index,
        );
        if let Some(release) = within {
            let known = self.block.released.entry(address).or_default();
            let before = known.bytes();
            release.add_to(known, block, warp);
            self.block.released_bytes += known.bytes() - before;
            self.grid.budget.take(known.bytes() - before)?;
        }
        if let Some(release) = beyond.as_ref().filter(|_| !view.is_shared) {
            let mut released = lock(&self.grid.released);
            let known = released.entry(address).or_default();
            let before = known.bytes();
            release.add_to(known, block, warp);
            self.grid.budget.take(known.bytes() - before)?;
        }
        Ok(())
    }

    /// Learns what fences have left at `address`.
    fn acquire(&mut self, address: u64) {
        if !self.block.released.is_empty() {
            self.block
                .released
                .get(&address)
                .into_iter()
                .for_each(|known| self.warp.clock.known.join(known));
        }
        if self.grid.has_fences.load(Relaxed) {
            lock(&self.grid.released)
                .get(&address)
                .into_iter()
                .for_each(|known| self.warp.clock.known.join(known));
        }
    }
}
