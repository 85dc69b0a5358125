//! What can be known of a device without opening it.

use std::fmt;

/// The API that drives a device.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Backend {
    /// NVIDIA's driver, with kernels in CUDA C++.
    Cuda,
    /// Any OpenCL driver, with kernels in OpenCL C.
    OpenCl,
}

impl Backend {
    pub(crate) const ALL: [Self; 2] = [Self::Cuda, Self::OpenCl];

    pub(crate) fn prefix(self) -> &'static str {
        match self {
            Self::Cuda => "cuda",
            Self::OpenCl => "opencl",
        }
    }
}

impl fmt::Display for Backend {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Cuda => "CUDA",
            Self::OpenCl => "OpenCL",
        })
    }
}

/// What kind of processor a device is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum DeviceKind {
    /// A graphics processor.
    Gpu,
    /// The host's processor.
    Cpu,
    /// An accelerator or a simulator.
    Other,
}

/// A device's names and limits.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The API that drives it.
    pub backend: Backend,
    /// Its place among that backend's devices.
    pub index: usize,
    /// The product's name.
    pub name: String,
    /// Its maker.
    pub vendor: String,
    /// The OpenCL platform and its version, or "CUDA".
    pub platform: String,
    /// The driver's version. On CUDA, the newest CUDA version that it supports.
    pub driver_version: String,
    /// The kind of processor.
    pub kind: DeviceKind,
    /// CUDA's major and minor compute capability.
    pub compute_capability: Option<(u32, u32)>,
    /// The number of multiprocessors or cores.
    pub compute_units: usize,
    /// The highest clock rate.
    pub clock_mhz: u32,
    /// The size of its memory.
    pub memory_bytes: u64,
    /// The largest single buffer.
    pub max_allocation_bytes: u64,
    /// The size of the last cache before memory.
    pub cache_bytes: usize,
    /// The most threads in a block. A kernel may allow fewer.
    pub max_block_threads: usize,
    /// The largest block, by dimension.
    pub max_block: [usize; 3],
    /// The most blocks, by dimension.
    pub max_grid: [usize; 3],
    /// The most shared (OpenCL: local) memory of one block.
    pub max_shared_bytes: usize,
    /// The threads that run in lockstep, or 1 where the driver does not say.
    pub warp_size: usize,
    /// The alignment of buffers in bytes. On OpenCL, a view given to a kernel needs it too.
    pub alignment: usize,
    /// OpenCL's extensions.
    pub extensions: Vec<String>,
    pub(crate) is_emulated: bool,
    /// Whether its driver is the emulator in this process, which no other library knows.
    pub(crate) is_built_in: bool,
}

impl DeviceInfo {
    /// The name that [`Device::open`](crate::Device::open) takes, such as `cuda:0`.
    pub fn id(&self) -> String {
        let prefix = if self.is_built_in {
            "emulator"
        } else {
            self.backend.prefix()
        };
        format!("{prefix}:{}", self.index)
    }

    /// Whether it is kiln's emulator, whose times say nothing of a GPU's.
    pub fn is_emulated(&self) -> bool {
        self.is_emulated
    }
}

impl fmt::Display for DeviceInfo {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.name, self.id())
    }
}

/// Which stream's waiting blocks a CUDA device starts first. OpenCL ignores it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Priority {
    /// The default, and the lowest that CUDA has.
    #[default]
    Normal,
    /// The highest that the device has.
    High,
}
