//! How many of a kernel's blocks fit on a multiprocessor, and the block that fills it best.

use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use crate::{Kernel, Result};

/// Block sizes to try. Of those that fill a multiprocessor equally, the earliest wins: small
/// blocks spread a small grid over more of the device.
const BLOCK_CANDIDATES: [usize; 8] = [256, 128, 512, 192, 384, 64, 768, 1024];

impl Kernel {
    /// The share of a multiprocessor's threads, from 0 to 1, that blocks of this size and this
    /// much dynamic shared memory can fill. OpenCL does not say.
    pub fn occupancy(&self, block_threads: usize, shared_bytes: usize) -> Result<Option<f64>> {
        let Some(most) = self.device().facts().threads_per_multiprocessor else {
            return Ok(None);
        };
        let blocks = self.resident_blocks(block_threads, shared_bytes)?;
        let warp = self.device().info().warp_size;
        let threads = blocks * warp * block_threads.div_ceil(warp);
        Ok(Some(threads as f64 / most as f64))
    }

    /// How many such blocks one multiprocessor holds at once, or 0 if the driver does not say.
    pub(crate) fn resident_blocks(&self, threads: usize, shared_bytes: usize) -> Result<usize> {
        let (device, limits) = (self.device(), &self.0.limits);
        let room = device
            .info()
            .max_shared_bytes
            .saturating_sub(limits.shared_bytes);
        let fits = (1..=limits.max_block_threads).contains(&threads) && shared_bytes <= room;
        if !fits || device.facts().threads_per_multiprocessor.is_none() {
            return Ok(0);
        }
        self.allow_shared(shared_bytes)?;
        let _entered = device.enter()?;
        device
            .driver()
            .resident_blocks(self.function().handle, threads, shared_bytes)
    }

    /// Asks the driver for large shared memory, the first time that a launch needs it.
    #[inline]
    pub(crate) fn allow_shared(&self, dynamic_bytes: usize) -> Result<()> {
        let (device, fixed) = (self.device(), self.0.limits.shared_bytes);
        if fixed + dynamic_bytes > device.facts().shared_bytes_unasked
            && !self.0.large_shared_allowed.load(Acquire)
        {
            let (_entered, most) = (device.enter()?, device.info().max_shared_bytes - fixed);
            device.driver().allow_shared(self.function().handle, most)?;
            self.0.large_shared_allowed.store(true, Release);
        }
        Ok(())
    }

    /// The block size with the highest occupancy.
    #[inline]
    pub(crate) fn best_block(&self, shared_bytes: usize) -> usize {
        let last = self.0.last_block.load(Relaxed);
        if last != 0 && last >> 32 == shared_bytes as u64 {
            return last as u32 as usize;
        }
        let best = self.find_best_block(shared_bytes);
        self.0
            .last_block
            .store((shared_bytes as u64) << 32 | best as u64, Relaxed);
        best
    }

    #[cold]
    fn find_best_block(&self, shared_bytes: usize) -> usize {
        let most = self
            .0
            .limits
            .max_block_threads
            .min(self.device().info().max_block[0]);
        let resident =
            |&threads: &usize| threads * self.resident_blocks(threads, shared_bytes).unwrap_or(0);
        // `max_by_key` keeps the last of equals.
        let fitting = BLOCK_CANDIDATES
            .into_iter()
            .rev()
            .filter(|&threads| threads <= most);
        fitting.max_by_key(resident).unwrap_or(most.max(1))
    }
}
