//! CUDA architectures, and what a kernel's use of resources allows on each.

use std::fmt;
use std::str::FromStr;

use crate::cache::wire::{Wire, wire_as, wire_struct};
use crate::error::bail;
use crate::{Backend, DeviceInfo, Error, Result};

/// A CUDA architecture: `sm_90` for a cubin, or `compute_90` for PTX.
///
/// It is read from those names, with `a` or `f` after the number if wanted, or from `90` or `9.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Arch {
    /// Ten times the major version, plus the minor.
    pub(crate) number: u32,
    /// `a` binds code to one GPU, and `f` to its family.
    pub(crate) suffix: Option<char>,
    pub(crate) is_ptx: bool,
}

/// What the compiler says that a kernel needs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Usage {
    /// Registers for each thread.
    pub registers: u32,
    /// Local memory for each thread.
    pub stack_bytes: u32,
    /// Bytes that the code stores because registers ran out.
    pub spill_store_bytes: u32,
    /// Bytes that it loads back.
    pub spill_load_bytes: u32,
    /// Static shared memory for each block.
    pub shared_bytes: u32,
    /// The limit that `__launch_bounds__` sets.
    pub max_block_threads: Option<u32>,
}

wire_as!(Arch, String, Arch::to_string, |name| name.parse().ok());
wire_struct!(Usage {
    registers,
    stack_bytes,
    spill_store_bytes,
    spill_load_bytes,
    shared_bytes,
    max_block_threads
});

impl Arch {
    /// The architecture of a CUDA device.
    pub fn of(device: &DeviceInfo) -> Option<Self> {
        let (major, minor) = device
            .compute_capability
            .filter(|_| device.backend == Backend::Cuda)?;
        Some(Self {
            number: major * 10 + minor,
            suffix: None,
            is_ptx: false,
        })
    }

    /// The same architecture as PTX, which the driver compiles when it is loaded.
    #[must_use]
    pub fn ptx(self) -> Self {
        Self {
            is_ptx: true,
            ..self
        }
    }

    /// The same architecture as a cubin.
    pub(crate) fn cubin(self) -> Self {
        Self {
            is_ptx: false,
            ..self
        }
    }

    /// Whether code for this architecture runs on a GPU of architecture `gpu`.
    pub(crate) fn runs_on(self, gpu: Self) -> bool {
        match self.suffix {
            Some('a') => self.number == gpu.number,
            None if self.is_ptx => self.number <= gpu.number,
            _ if self.is_tegra() && !self.is_ptx => self.number == gpu.number,
            _ => self.number <= gpu.number && self.number / 10 == gpu.number / 10,
        }
    }

    /// Whether this is the GPU of a Jetson or DRIVE board, whose cubins run on no other.
    pub(crate) fn is_tegra(self) -> bool {
        matches!(self.number, 53 | 62 | 72 | 87 | 101 | 110)
    }

    /// The share of a multiprocessor's threads that a kernel keeps resident with blocks of this
    /// size and no dynamic shared memory. `None` if kiln has no figures for the architecture.
    pub fn occupancy(self, usage: &Usage, block_threads: u32) -> Option<f64> {
        // Warps, blocks and KiB of shared memory for each multiprocessor.
        let (warps, blocks, shared): (u32, u32, u32) = match self.number {
            70 => (64, 32, 96),
            75 => (32, 16, 64),
            80 => (64, 32, 164),
            86 | 88 => (48, 16, 100),
            87 => (48, 16, 164),
            89 | 120 | 121 => (48, 24, 100),
            90 | 100 | 103 => (64, 32, 228),
            110 => (48, 24, 228),
            _ => return None,
        };
        if !(1..=usage.max_block_threads.unwrap_or(1024).min(1024)).contains(&block_threads) {
            return Some(0.0);
        }
        let block_warps = block_threads.div_ceil(32);
        // Each of four schedulers has 16,384 registers, and gives them to warps 256 at a time.
        let by_registers = 4 * (16384 / (usage.registers.clamp(1, 256) * 32).next_multiple_of(256));
        let (reserved, unit) = if self.number >= 80 {
            (1024, 128)
        } else {
            (0, 256)
        };
        let block_shared = (usage.shared_bytes.min(1 << 20) + reserved).next_multiple_of(unit);
        let by_shared = (shared * 1024).checked_div(block_shared).unwrap_or(blocks);
        let resident = (warps.min(by_registers) / block_warps)
            .min(blocks)
            .min(by_shared);
        Some(f64::from(resident * block_warps) / f64::from(warps))
    }
}

impl FromStr for Arch {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let name = text.trim().to_ascii_lowercase();
        let ptx = name.strip_prefix("compute");
        let rest = ptx
            .or(name.strip_prefix("sm"))
            .unwrap_or(&name)
            .trim_start_matches('_');
        let suffix = rest.chars().last().filter(|last| matches!(last, 'a' | 'f'));
        match rest[..rest.len() - usize::from(suffix.is_some())]
            .replacen('.', "", 1)
            .parse()
        {
            Ok(number @ 20..1000) => Ok(Self {
                number,
                suffix,
                is_ptx: ptx.is_some(),
            }),
            _ => bail!(
                InvalidInput,
                "`{text}` is not an architecture such as sm_90 or compute_80"
            ),
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{}_{}",
            if self.is_ptx { "compute" } else { "sm" },
            self.number
        )?;
        self.suffix.iter().try_for_each(|suffix| suffix.fmt(f))
    }
}
