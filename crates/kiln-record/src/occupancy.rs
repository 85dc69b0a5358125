//! How full a kernel's blocks can make a CUDA multiprocessor.

/// The resources of one multiprocessor.
#[derive(Clone, Copy)]
pub struct Multiprocessor {
    pub capability: (u32, u32),
    pub threads: u32,
    pub blocks: u32,
    pub registers: u32,
    pub shared: u32,
    /// Shared memory that the driver takes for each block.
    pub reserved_shared: u32,
}

const WARP: u32 = 32;
const REGISTER_UNIT: u32 = 256;

impl Multiprocessor {
    /// Resident warps as a share of the most there can be.
    pub fn occupancy(&self, block_threads: u32, registers: u32, shared: u32) -> Option<f32> {
        let block_warps = block_threads.div_ceil(WARP);
        let by_warps = (self.threads / WARP).checked_div(block_warps)?;

        // The register file is split between the schedulers, and a warp cannot straddle two.
        let schedulers = if self.capability == (6, 0) { 2 } else { 4 };
        let warp_registers = (registers * WARP).next_multiple_of(REGISTER_UNIT);
        let by_registers = (self.registers / schedulers)
            .checked_div(warp_registers)
            .map_or(u32::MAX, |warps| warps * schedulers / block_warps);

        let shared_unit = if self.capability.0 >= 8 { 128 } else { 256 };
        let block_shared = (shared + self.reserved_shared).next_multiple_of(shared_unit);
        let by_shared = self.shared.checked_div(block_shared).unwrap_or(u32::MAX);

        let blocks = self
            .blocks
            .min(by_warps)
            .min(by_registers)
            .min(by_shared)
            .max(1);
        Some((blocks * block_warps * WARP) as f32 / self.threads as f32)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_scarcest_resource_sets_the_occupancy() {
        let hopper = Multiprocessor {
            capability: (9, 0),
            threads: 2048,
            blocks: 32,
            registers: 65536,
            shared: 228 << 10,
            reserved_shared: 1024,
        };
        assert_eq!(hopper.occupancy(256, 32, 0), Some(1.0));
        assert_eq!(
            hopper.occupancy(32, 16, 0),
            Some(0.5),
            "32 blocks of one warp"
        );
        assert_eq!(
            hopper.occupancy(768, 16, 0),
            Some(0.75),
            "a third block has no room"
        );
        assert_eq!(
            hopper.occupancy(256, 33, 0),
            Some(0.75),
            "33 registers cost 40"
        );
        assert_eq!(
            hopper.occupancy(256, 32, 57 << 10),
            Some(0.375),
            "58 KiB fit three times"
        );
        assert_eq!(hopper.occupancy(0, 32, 0), None);
    }
}
