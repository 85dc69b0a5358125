//! Turns [`Dims`] into a grid and a block, within the limits of the kernel and the device.

use super::Dims;
use super::dims::Counts;
use crate::error::bail;
use crate::vocabulary::{Extent, Geometry};
use crate::{Kernel, Result};

/// The largest cluster that every device with clusters takes.
const MAX_CLUSTER_BLOCKS: usize = 8;

impl Geometry {
    #[inline]
    pub(super) fn resolve(
        &mut self,
        kernel: &Kernel,
        dims: &Dims,
        local_bytes: usize,
    ) -> Result<()> {
        let size = dims.size.padded(1);
        self.rank = dims.size.rank().max(dims.block.map_or(1, Extent::rank));
        self.varies = dims.varies;
        self.shared_bytes = dims.shared_bytes.saturating_add(local_bytes);
        if self.shared_bytes != 0 {
            check_shared(kernel, dims, self.shared_bytes)?;
        }
        self.block = match (dims.block, kernel.0.limits.required_block) {
            (Some(block), _) => block.padded(1),
            (None, Some(required)) => required,
            (None, None) => choose_block(kernel, dims, self.shared_bytes),
        };
        self.check_block(kernel)?;

        let max_grid = &kernel.device().info().max_grid;
        for d in 0..3 {
            let (wanted, block) = (size[d], self.block[d]);
            self.grid[d] = match dims.counts {
                _ if block == 1 => wanted,
                Counts::Blocks => wanted,
                Counts::ThreadsAtLeast => wanted.div_ceil(block),
                Counts::Threads if wanted.is_multiple_of(block) => wanted / block,
                Counts::Threads => bail!(
                    Geometry,
                    "a block of {} does not divide {} threads; choose one that does, or round up \
                     and let `{}` check its index",
                    self.show(self.block),
                    dims.size,
                    kernel.name()
                ),
            };
            if self.grid[d] > max_grid[d] || self.grid[d].checked_mul(block).is_none() {
                bail!(
                    Geometry,
                    "the grid has {} blocks in {}; {} allows {}",
                    self.grid[d],
                    ["x", "y", "z"][d],
                    kernel.device(),
                    max_grid[d].min(usize::MAX / block)
                );
            }
        }
        if dims.has_modes() {
            self.resolve_modes(kernel, dims)?;
        }
        Ok(())
    }

    #[inline]
    fn check_block(&mut self, kernel: &Kernel) -> Result<()> {
        let (limits, device) = (&kernel.0.limits, kernel.device());
        if let Some(required) = limits.required_block {
            self.rank = (1..3).fold(self.rank, |rank, d| match required[d] {
                1 => rank,
                _ => rank.max(d as u8 + 1),
            });
            if self.block != required {
                let (given, required) = (self.show(self.block), self.show(required));
                bail!(
                    Geometry,
                    "`{}` requires a block of {required}, not {given}",
                    kernel.name()
                );
            }
        }
        let [x, y, z] = self.block;
        let threads = x.saturating_mul(y).saturating_mul(z);
        if threads == 0 || threads > limits.max_block_threads {
            bail!(
                Geometry,
                "a block of {} is {threads} threads; `{}` allows {}{} on {device}",
                self.show(self.block),
                kernel.name(),
                if threads == 0 { "from 1 to " } else { "" },
                limits.max_block_threads
            );
        }
        let most = device.info().max_block;
        if x > most[0] || y > most[1] || z > most[2] {
            let (block, most) = (self.show(self.block), Extent::from(most));
            bail!(
                Geometry,
                "a block of {block} is beyond the {most} that {device} allows"
            );
        }
        Ok(())
    }

    fn resolve_modes(&mut self, kernel: &Kernel, dims: &Dims) -> Result<()> {
        let device = kernel.device();
        let facts = device.facts();
        for (asked, present, what) in [
            (
                dims.cluster.is_some(),
                facts.has_clusters,
                "clusters, which need CUDA compute capability 9.0",
            ),
            (
                dims.dependent,
                facts.has_dependent_launch,
                "dependent launch, which needs CUDA compute capability 9.0",
            ),
            (
                dims.cooperative,
                facts.has_cooperative_launch,
                "CUDA's cooperative launch",
            ),
        ] {
            if asked && !present {
                bail!(Unsupported, "{device} lacks {what}");
            }
        }
        (self.cooperative, self.dependent) = (dims.cooperative, dims.dependent);

        if let Some(cluster) = dims.cluster {
            let size = cluster.padded(1);
            if !(1..=MAX_CLUSTER_BLOCKS).contains(&count(size)) {
                bail!(
                    Geometry,
                    "a cluster has 1 to {MAX_CLUSTER_BLOCKS} blocks, not {cluster}"
                );
            }
            if (0..3).any(|d| !self.grid[d].is_multiple_of(size[d])) {
                let grid = self.show(self.grid);
                bail!(
                    Geometry,
                    "a cluster of {cluster} does not divide a grid of {grid} blocks"
                );
            }
            self.cluster = Some(size.map(|blocks| blocks as u32));
        }
        if self.cooperative {
            self.check_residence(kernel)?;
        }
        Ok(())
    }

    pub(super) fn check_residence(&self, kernel: &Kernel) -> Result<()> {
        let (device, resident) = (
            kernel.device(),
            kernel.resident_blocks(count(self.block), self.shared_bytes)?,
        );
        let (blocks, most) = (count(self.grid), resident * device.info().compute_units);
        if blocks > most {
            bail!(
                Geometry,
                "a cooperative launch runs all {blocks} blocks at once, but {device} holds only \
                 {most} such blocks of `{}`",
                kernel.name()
            );
        }
        Ok(())
    }
}

fn count(size: [usize; 3]) -> usize {
    size.into_iter().fold(1, usize::saturating_mul)
}

fn check_shared(kernel: &Kernel, dims: &Dims, bytes: usize) -> Result<()> {
    let (device, fixed) = (kernel.device(), kernel.0.limits.shared_bytes);
    if dims.shared_bytes != 0 && device.facts().convention.shared_arrays_are_parameters {
        bail!(
            Geometry,
            "{} has no `shared_bytes`; pass a `Local` for each `local` pointer",
            device.backend()
        );
    }
    let most = device.info().max_shared_bytes;
    if bytes.saturating_add(fixed) > most {
        bail!(
            Geometry,
            "`{}` would take {bytes} bytes of dynamic shared memory and {fixed} of static; a block \
             on {device} has {most}",
            kernel.name()
        );
    }
    kernel.allow_shared(bytes)
}

#[inline]
fn choose_block(kernel: &Kernel, dims: &Dims, shared_bytes: usize) -> [usize; 3] {
    let threads = kernel.best_block(shared_bytes);
    if dims.counts == Counts::Blocks
        || dims.counts == Counts::ThreadsAtLeast && dims.size.rank() == 1
    {
        return [threads, 1, 1];
    }
    spread(threads, dims, kernel.device().info().max_block)
}

/// Shares out up to `threads` among the dimensions. A warp's width goes to x first, so that
/// neighbouring threads touch neighbouring memory.
fn spread(threads: usize, dims: &Dims, most: [usize; 3]) -> [usize; 3] {
    const WARP: usize = 32;
    let size = dims.size.padded(1);
    let fit = |d: usize, room: usize| {
        let room = room.min(most[d]).max(1);
        if dims.counts != Counts::Threads {
            return room.min(size[d].clamp(1, room).next_power_of_two());
        }
        let whole_warps = (1..=room / WARP).rev().map(|warps| warps * WARP);
        let mut sizes = whole_warps.chain((1..=room).rev());
        sizes
            .find(|&block| size[d].is_multiple_of(block))
            .unwrap_or(1)
    };
    let narrow = fit(0, threads.min(WARP));
    let y = fit(1, threads / narrow);
    let z = fit(2, threads / narrow / y);
    [fit(0, threads / y / z), y, z]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_chosen_block_divides_an_exact_size_and_keeps_to_the_limits() {
        let sizes = [1, 2, 7, 32, 96, 100, 251, 1000, 1080, 4096, 1_000_003];
        for x in sizes {
            for y in sizes {
                for z in [1, 3, 128] {
                    let block = spread(256, &Dims::global([x, y, z]), [1024, 1024, 64]);
                    assert!(block.iter().product::<usize>() <= 256 && block[2] <= 64);
                    assert_eq!([x % block[0], y % block[1], z % block[2]], [0; 3]);
                }
            }
        }
    }

    #[test]
    fn a_chosen_block_is_full_and_a_warp_wide_where_the_size_allows() {
        let most = [1024, 1024, 64];
        assert_eq!(spread(256, &Dims::global(4096), most), [256, 1, 1]);
        assert_eq!(spread(256, &Dims::global([1920, 1080]), most), [32, 8, 1]);
        assert_eq!(spread(256, &Dims::covering([1000, 2]), most), [128, 2, 1]);
        assert_eq!(spread(256, &Dims::covering([3, 1000]), most), [4, 64, 1]);
    }
}
