//! Opens devices. This lies above the core, since the first device may start the profiler.

use crate::device::select;
use crate::{Device, DeviceInfo, Result, profile};

impl Device {
    /// Opens the device that `KILN_DEVICE` names, else a CUDA GPU, an OpenCL GPU or an OpenCL CPU.
    pub fn best() -> Result<Self> {
        Self::opened(select::best()?)
    }

    /// Opens a device by name: `cuda:0`, `opencl:1`, or `cuda` or `opencl` for that backend's best.
    ///
    /// With the feature `emulator`, `emulator` runs CUDA on the CPU and reports kernels' bugs as
    /// errors. No list has it, and `emulator:1` is a second one.
    pub fn open(name: &str) -> Result<Self> {
        Self::opened(select::by_name(name)?)
    }

    fn opened(info: DeviceInfo) -> Result<Self> {
        profile::start_if_asked();
        Self::from_info(info)
    }
}
