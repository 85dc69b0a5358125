//! Which accesses of a launch happen before which.
//!
//! Each block counts its synchronisations, and stamps its accesses with the count. A warp knows, for its own lanes, its own
//! block and other warps, the count below which their accesses are behind it. Barriers raise the first two. A fence followed
//! by an atomic or volatile write leaves what the warp knows at that address, for whoever reads it there.
//!
//! This errs towards silence: a fence speaks for the whole warp, and every atomic or volatile read acquires.

use std::sync::Arc;

use crate::program::lanes;

/// The entry that stands for all warps of a block.
const WHOLE_BLOCK: usize = 32;
const CHUNK_BLOCKS: usize = 16;

type Chunk = [[u32; 33]; CHUNK_BLOCKS];

/// A vector clock over warps. Copies share the chunks that they have in common, since a grid can have a million warps.
#[derive(Clone, Default)]
pub(crate) struct Known(Option<Arc<Vec<Option<Arc<Chunk>>>>>);

impl Known {
    #[inline]
    fn time(&self, block: u32, warp: usize) -> u32 {
        let chunk = self
            .0
            .as_ref()
            .and_then(|chunks| chunks.get(block as usize / CHUNK_BLOCKS)?.as_ref());
        chunk.map_or(0, |chunk| {
            chunk[block as usize % CHUNK_BLOCKS][warp]
                .max(chunk[block as usize % CHUNK_BLOCKS][WHOLE_BLOCK])
        })
    }

    fn chunks(&mut self, count: usize) -> &mut [Option<Arc<Chunk>>] {
        let chunks = Arc::make_mut(self.0.get_or_insert_default());
        chunks.resize(chunks.len().max(count), None);
        chunks
    }

    fn raise(&mut self, block: u32, warp: usize, time: u32) {
        if self.time(block, warp) < time {
            let index = block as usize / CHUNK_BLOCKS;
            let chunk = self.chunks(index + 1)[index]
                .get_or_insert_with(|| Arc::new([[0; 33]; CHUNK_BLOCKS]));
            Arc::make_mut(chunk)[block as usize % CHUNK_BLOCKS][warp] = time;
        }
    }

    pub fn join(&mut self, other: &Known) {
        let Some(theirs) = &other.0 else { return };
        if self.0.as_ref().is_none_or(|own| Arc::ptr_eq(own, theirs)) {
            self.0.clone_from(&other.0);
            return;
        }
        for (own, theirs) in self.chunks(theirs.len()).iter_mut().zip(theirs.iter()) {
            let covers = |a: &Chunk, b: &Chunk| {
                a.as_flattened()
                    .iter()
                    .zip(b.as_flattened())
                    .fold(true, |all, (a, b)| all & (a >= b))
            };
            match (&mut *own, theirs) {
                (_, None) => {}
                (Some(own), Some(theirs)) if Arc::ptr_eq(own, theirs) => {}
                (Some(own), Some(theirs)) if !covers(theirs, own) => {
                    let pairs = Arc::make_mut(own)
                        .as_flattened_mut()
                        .iter_mut()
                        .zip(theirs.as_flattened());
                    pairs.for_each(|(own, theirs)| *own = (*own).max(*theirs));
                }
                _ => own.clone_from(theirs),
            }
        }
    }

    /// About how many bytes a copy of its own takes.
    pub fn bytes(&self) -> u64 {
        self.0
            .as_ref()
            .map_or(0, |chunks| (8 * chunks.len() + size_of::<Chunk>()) as u64)
    }
}

/// A block's count of synchronisations.
#[derive(Clone, Copy, Default)]
pub(crate) struct BlockTime(u32);

impl BlockTime {
    pub fn now(self) -> u32 {
        self.0
    }

    /// A time that is after all accesses so far. When the count runs out, all the block's accesses count as ordered.
    pub fn tick(&mut self) -> u32 {
        let after = self.0 + 1;
        self.0 = after.min(u32::MAX - 1);
        after
    }
}

/// What a warp knew at a fence.
#[derive(Clone)]
pub(crate) struct Release {
    known: Known,
    block_time: u32,
    time: u32,
}

impl Release {
    /// One that stands for fences of several warps, with all that they knew.
    pub fn joint(known: Known) -> Self {
        Self {
            known,
            block_time: 0,
            time: 0,
        }
    }

    pub fn add_to(&self, known: &mut Known, block: u32, warp: usize) {
        known.join(&self.known);
        known.raise(block, WHOLE_BLOCK, self.block_time);
        known.raise(block, warp, self.time);
    }
}

#[derive(Default)]
pub(crate) struct WarpClock {
    /// The time of the last barrier of the whole block.
    pub block_time: u32,
    /// The time of the last synchronisation of the whole warp.
    warp_time: u32,
    /// For each lane, the times at which it last heard from each other lane.
    lane_times: Option<Box<[[u32; 32]; 32]>>,
    pub known: Known,
    /// The last fence of any scope, and the last that reaches beyond the block.
    pub releases: [Option<Release>; 2],
}

impl WarpClock {
    pub fn sync_lanes(&mut self, mask: u32, live: u32, time: u32) {
        if mask & live == live {
            self.warp_time = time;
            return;
        }
        let times = self
            .lane_times
            .get_or_insert_with(|| Box::new([[0; 32]; 32]));
        let mut joined = [0; 32];
        for lane in lanes(mask) {
            joined
                .iter_mut()
                .zip(times[lane])
                .for_each(|(joined, own)| *joined = own.max(*joined));
            joined[lane] = time;
        }
        lanes(mask).for_each(|lane| times[lane] = joined);
    }

    /// Whether all that it knows comes from barriers of the whole block.
    #[inline]
    pub fn knows_only_barriers(&self) -> bool {
        self.warp_time <= self.block_time && self.lane_times.is_none() && self.known.0.is_none()
    }

    pub fn release(&self, time: u32) -> Release {
        Release {
            known: self.known.clone(),
            block_time: self.block_time,
            time,
        }
    }

    /// Whether an access by another thread of this warp is behind `lane`.
    #[inline]
    pub fn has_seen_lane(&self, lane: usize, other: usize, time: u32) -> bool {
        time < self.warp_time
            || self
                .lane_times
                .as_ref()
                .is_some_and(|times| time < times[lane % 32][other % 32])
    }

    /// Whether an access by any warp is behind this one, by way of fences or a barrier of part of the block.
    #[inline]
    pub fn has_seen(&self, block: u32, warp: usize, time: u32) -> bool {
        time < self.known.time(block, warp)
    }
}
