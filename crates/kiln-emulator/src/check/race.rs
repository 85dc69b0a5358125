//! Races inside one launch.
//!
//! A shadow keeps, for each cell of memory, the last write and two reads since then. A cell is a word until something
//! accesses less, and then its page is split into smaller cells. Keeping only two reads can hide a race, and never invents one.

use std::sync::{Mutex, MutexGuard, OnceLock};

use super::clock::WarpClock;
use crate::memory::history::{Footprint, Run};
use crate::memory::{Region, lock};
use crate::program::lanes;
use crate::report::Report;
use crate::run::Budget;

pub(crate) const PAGE_BITS: u32 = 10;
const PAGE_BYTES: usize = 1 << PAGE_BITS;
/// Pages are made in groups, so that a small launch on a large buffer is cheap.
const GROUP_PAGES: usize = 256;

const THREAD: u32 = (1 << 10) - 1;
const STRONG: u32 = 1 << 10;
/// A write that later reads need no order with: several threads wrote that same value, a volatile read has
/// seen it, or it is a compare-and-swap.
const SETTLED: u32 = 1 << 11;
const SITE_SHIFT: u32 = 12;

/// One access.
#[derive(Clone, Copy, Default)]
pub(crate) struct Stamp {
    /// The block's index plus one, or 0 for no access.
    block: u32,
    time: u32,
    detail: u32,
}

impl Stamp {
    pub fn block(self) -> u32 {
        self.block.wrapping_sub(1)
    }

    pub fn thread(self) -> u32 {
        self.detail & THREAD
    }

    /// The op that made it.
    pub fn site(self) -> u32 {
        self.detail >> SITE_SHIFT
    }
}

/// One op of a warp, as the race check sees it.
#[derive(Clone, Copy)]
pub(crate) struct Accessor<'a> {
    /// That of lane 0.
    stamp: Stamp,
    clock: &'a WarpClock,
    /// Stamps of other blocks in shared memory are left over from blocks that have ended.
    in_shared: bool,
}

impl<'a> Accessor<'a> {
    pub fn new(
        block: u32,
        warp: usize,
        time: u32,
        site: u32,
        strong: bool,
        clock: &'a WarpClock,
        in_shared: bool,
    ) -> Self {
        let detail = site << SITE_SHIFT | if strong { STRONG } else { 0 } | (warp as u32 * 32);
        Self {
            stamp: Stamp {
                block: block.wrapping_add(1),
                time,
                detail,
            },
            clock,
            in_shared,
        }
    }

    /// The usual loop around `atomicCAS` starts with a plain read, whose value the swap then checks. So a swap does
    /// not race with reads.
    pub fn comparing(mut self, compares: bool) -> Self {
        self.stamp.detail |= if compares { SETTLED } else { 0 };
        self
    }

    #[inline(always)]
    fn stamp(&self, lane: usize) -> Stamp {
        Stamp {
            detail: self.stamp.detail | lane as u32,
            ..self.stamp
        }
    }

    #[inline(always)]
    fn follows(&self, new: Stamp, old: Stamp) -> bool {
        let (own, other) = (new.thread() as usize, old.thread() as usize);
        let near = if old.block == new.block {
            old.time < self.clock.block_time
                || own == other
                || own ^ other < 32 && self.clock.has_seen_lane(own, other, old.time)
        } else {
            old.block == 0 || self.in_shared
        };
        near || self.clock.has_seen(old.block(), other / 32, old.time)
    }

    #[inline(always)]
    fn races(&self, new: Stamp, old: Stamp) -> bool {
        !self.follows(new, old) && new.detail & old.detail & STRONG == 0
    }
}

/// The earlier side of a race.
pub(crate) struct Rival {
    pub stamp: Stamp,
    pub wrote: bool,
}

#[derive(Default)]
pub(crate) struct Page {
    /// A cell has `4 >> split` bytes.
    split: u32,
    writes: Vec<Stamp>,
    reads: Vec<[Stamp; 2]>,
    /// The block and time of the latest write, with the greatest time if several blocks wrote.
    latest: Stamp,
}

impl Page {
    fn cells(&self) -> usize {
        (PAGE_BYTES / 4) << self.split
    }

    #[cold]
    fn grow(&mut self, split: u32, write: bool, budget: &Budget) -> Result<(), Report> {
        fn refine<T: Copy + Default>(
            cells: &mut Vec<T>,
            count: usize,
            wanted: bool,
            budget: &Budget,
        ) -> Result<(), Report> {
            if cells.len() < count && (wanted || !cells.is_empty()) {
                budget.take(((count - cells.len()) * size_of::<T>()) as u64)?;
                *cells = match cells.len() {
                    0 => vec![T::default(); count],
                    old => (0..count).map(|cell| cells[cell * old / count]).collect(),
                };
            }
            Ok(())
        }
        self.split = self.split.max(split);
        let count = self.cells();
        refine(&mut self.writes, count, write, budget).and(refine(
            &mut self.reads,
            count,
            !write,
            budget,
        ))
    }

    #[inline(always)]
    fn span(&self, address: u64, size: u32) -> std::ops::Range<usize> {
        let first = (address as usize % PAGE_BYTES) << self.split >> 2;
        first..first + ((size as usize) << self.split >> 2)
    }

    /// Records the reads of these lanes, and says so, in the usual case that no write to the page can race with them.
    #[inline(always)]
    pub fn read_quickly(
        &mut self,
        by: &Accessor<'_>,
        mask: u32,
        addresses: &[u64; 32],
        size: u32,
    ) -> bool {
        let (own, barrier) = (by.stamp, by.clock.block_time);
        let is_behind = |old: Stamp| {
            if old.block == own.block {
                old.time < barrier
            } else {
                (old.block == 0) | by.in_shared
            }
        };
        if own.detail & STRONG != 0 || !is_behind(self.latest) || !by.clock.knows_only_barriers() {
            return false;
        }
        let (shift, count) = (2 - self.split, self.span(0, size).len());
        for offset in 0..count {
            let cells = &mut self.reads[offset..];
            for lane in lanes(mask) {
                let (reads, new) = (
                    &mut cells[(addresses[lane] as usize % PAGE_BYTES) >> shift],
                    by.stamp(lane),
                );
                let is_own = (reads[0].block == new.block) & (reads[0].thread() == new.thread());
                reads[usize::from(!(is_behind(reads[0]) | is_own))] = new;
            }
        }
        true
    }

    #[inline(always)]
    pub fn read(
        &mut self,
        by: &Accessor<'_>,
        lane: usize,
        address: u64,
        size: u32,
    ) -> Result<(), Rival> {
        let new = by.stamp(lane);
        for cell in self.span(address, size) {
            if let Some(write) = self.writes.get_mut(cell) {
                if new.detail & write.detail & STRONG != 0 {
                    write.detail |= SETTLED;
                } else if !by.follows(new, *write) && write.detail & SETTLED == 0 {
                    return Err(Rival {
                        stamp: *write,
                        wrote: true,
                    });
                }
            }
            // The first slot keeps a read that this one does not follow, so that the two are of different threads.
            let reads = &mut self.reads[cell];
            reads[usize::from(!by.follows(new, reads[0]))] = new;
        }
        Ok(())
    }

    /// `is_repeat` says whether the memory holds the value already.
    #[inline(always)]
    pub fn write(
        &mut self,
        by: &Accessor<'_>,
        lane: usize,
        address: u64,
        size: u32,
        is_repeat: impl Fn() -> bool,
    ) -> Result<(), Rival> {
        let new = by.stamp(lane);
        let others_wrote = !by.in_shared
            && self.latest.block != 0
            && (self.latest.block != new.block || self.latest.time == u32::MAX);
        self.latest = Stamp {
            time: if others_wrote { u32::MAX } else { new.time },
            ..new
        };
        for cell in self.span(address, size) {
            let write = &mut self.writes[cell];
            let contested = by.races(new, *write);
            if contested && is_repeat() {
                write.detail |= SETTLED;
                continue;
            }
            if contested && write.detail & (SETTLED | STRONG) != SETTLED | STRONG {
                return Err(Rival {
                    stamp: *write,
                    wrote: true,
                });
            }
            if let Some(reads) = self
                .reads
                .get_mut(cell)
                .filter(|_| new.detail & SETTLED == 0)
            {
                if let Some(&stamp) = reads.iter().find(|&&read| by.races(new, read)) {
                    return Err(Rival {
                        stamp,
                        wrote: false,
                    });
                }
                *reads = Default::default();
            }
            *write = new;
        }
        Ok(())
    }
}

/// The accesses of one launch to one allocation.
pub(crate) struct Shadow {
    /// The address of the first page.
    start: u64,
    pages: usize,
    groups: Vec<OnceLock<Box<[Mutex<Page>]>>>,
}

impl Shadow {
    pub fn new(region: Region) -> Self {
        let start = region.address >> PAGE_BITS << PAGE_BITS;
        let pages = ((region.address - start + region.len) as usize).div_ceil(PAGE_BYTES);
        Self {
            start,
            pages,
            groups: (0..pages.div_ceil(GROUP_PAGES))
                .map(|_| OnceLock::new())
                .collect(),
        }
    }

    /// The page of an address in the allocation, ready for accesses of `size` bytes.
    #[inline]
    pub fn page(
        &self,
        address: u64,
        size: u32,
        write: bool,
        budget: &Budget,
    ) -> Result<MutexGuard<'_, Page>, Report> {
        let index = (address - self.start) as usize / PAGE_BYTES;
        let count = GROUP_PAGES.min(self.pages - index / GROUP_PAGES * GROUP_PAGES);
        let group = self.groups[index / GROUP_PAGES]
            .get_or_init(|| (0..count).map(|_| Mutex::default()).collect());
        let mut page = lock(&group[index % GROUP_PAGES]);
        let split = 2 - size.min(4).ilog2();
        if split > page.split
            || if write {
                page.writes.len()
            } else {
                page.reads.len()
            } != page.cells()
        {
            page.grow(split, write, budget)?;
        }
        Ok(page)
    }

    fn each_page(&self, mut visit: impl FnMut(u64, &Page)) {
        for (index, group) in self.groups.iter().enumerate() {
            for (page, cells) in (index * GROUP_PAGES..).zip(group.get().into_iter().flatten()) {
                visit(self.start + (page * PAGE_BYTES) as u64, &lock(cells));
            }
        }
    }

    /// All that was accessed, as offsets from `origin`.
    pub fn footprint(&self, origin: u64) -> Footprint {
        let mut footprint = Footprint::default();
        self.each_page(|address, page| {
            let (start, size) = (address.wrapping_sub(origin), 4 >> page.split);
            add_runs(
                &mut footprint.writes,
                &page.writes,
                |write| *write,
                start,
                size,
            );
            add_runs(
                &mut footprint.reads,
                &page.reads,
                |reads| reads[0],
                start,
                size,
            );
        });
        footprint
    }

    /// The write or a read of a byte that the footprint has.
    pub fn stamp(&self, address: u64, write: bool) -> Stamp {
        let mut found = Stamp::default();
        self.each_page(|start, page| {
            if start >> PAGE_BITS == address >> PAGE_BITS {
                let cell = page.span(address, 1).start;
                found = if write {
                    page.writes[cell]
                } else {
                    page.reads[cell][0]
                };
            }
        });
        found
    }
}

/// Adds the accesses of a page's cells, which have `size` bytes each.
fn add_runs<T>(
    runs: &mut Vec<Run>,
    cells: &[T],
    stamp: impl Fn(&T) -> Stamp,
    mut start: u64,
    size: u64,
) {
    let site = |cell: &T| (stamp(cell).block != 0).then(|| stamp(cell).site());
    for alike in cells.chunk_by(|a, b| site(a) == site(b)) {
        let end = start.wrapping_add(alike.len() as u64 * size);
        match (site(&alike[0]), runs.last_mut()) {
            (None, _) => {}
            (Some(site), Some(last)) if (last.end, last.site) == (start, site) => last.end = end,
            (Some(site), _) => runs.push(Run {
                start,
                end,
                site,
                strong: stamp(&alike[0]).detail & STRONG != 0,
            }),
        }
        start = end;
    }
}
