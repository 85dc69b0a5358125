//! Devices and errors.

use std::fmt::{Debug, Display};
use std::hash::Hash;

use kiln::build::{Binary, BuildOptions, BuildReport, Diagnostic, JitOptions, Module, Source};
use kiln::bytemuck::Pod;
use kiln::device::{Backend, Device, DeviceInfo, DeviceKind};
use kiln::error::{Error, ErrorKind, Result};
use kiln::interop::{ForeignError, RawDevice, RawStream};
use kiln::memory::{MemoryStats, Pinned, Refused};
use kiln::stream::{Priority, Stream};
use kiln::sys::Missing;

functions! {
    Backend::devices(this: Backend) -> Result<Vec<DeviceInfo>>;
    DeviceInfo::id(this: &DeviceInfo) -> String;
    DeviceInfo::is_emulated(this: &DeviceInfo) -> bool;
    Device::build(this: &Device, source: &Source, options: &BuildOptions) -> Result<Module>;
    Device::compile(this: &Device, source: &Source, options: &BuildOptions) -> Result<Binary>;
    Device::load(this: &Device, binary: &Binary, options: &JitOptions) -> Result<Module>;
    Device::best() -> Result<Device>;
    Device::open(name: &str) -> Result<Device>;
    Device::list() -> Vec<DeviceInfo>;
    Device::info(this: &Device) -> &DeviceInfo;
    Device::backend(this: &Device) -> Backend;
    Device::raw(this: &Device) -> RawDevice;
    Device::memory_stats(this: &Device) -> MemoryStats;
    Device::set_memory_limit(this: &Device, bytes: u64);
    Device::trim(this: &Device) -> Result<()>;
    Device::pinned[T: Pod](this: &Device, len: usize) -> Result<Pinned<T>>;
    Device::set_staging(this: &Device, bytes: usize, threads: usize) -> Result<()>;
    Device::stream(this: &Device) -> Result<Stream>;
    Device::stream_with(this: &Device, priority: Priority) -> Result<Stream>;
    Error::diagnostics(this: &Error) -> &[Diagnostic];
    Error::other(error: impl Into<ForeignError>) -> Error;
    Error::get_ref(this: &Error) -> Option<&(dyn std::error::Error + Send + Sync + 'static)>;
    Error::report(this: &Error) -> Option<&BuildReport>;
    Error::kind(this: &Error) -> ErrorKind;
    Error::call(this: &Error) -> Option<&'static str>;
    Error::code(this: &Error) -> Option<i64>;
    Error::is_fatal(this: &Error) -> bool;
}

unsafe_functions! {
    Device::adopt(raw: RawDevice, owner: impl Send + 'static) -> Result<Device>;
    Device::adopt_stream(this: &Device, raw: RawStream, owner: impl Send + 'static)
        -> Result<Stream>;
}

fields! {
    DeviceInfo { backend: Backend, index: usize, name: String, vendor: String, platform: String,
        driver_version: String, kind: DeviceKind, compute_capability: Option<(u32, u32)>,
        compute_units: usize, clock_mhz: u32, memory_bytes: u64, max_allocation_bytes: u64,
        cache_bytes: usize, max_block_threads: usize, max_block: [usize; 3], max_grid: [usize; 3],
        max_shared_bytes: usize, warp_size: usize, alignment: usize, extensions: Vec<String> }
}

variants! {
    Backend: Cuda, OpenCl;
    DeviceKind: Gpu, Cpu, Other;
    ErrorKind: Unavailable, Unsupported, Io, InvalidInput, Build, NotFound, Argument, Geometry,
        WrongDevice, OutOfMemory, Capture, Fault, Driver, Other;
}

traits! {
    Backend: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + Display,
    DeviceInfo: Send + Sync + Clone + Debug + Display,
    DeviceKind: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash,
    Device: Send + Sync + Clone + PartialEq + Eq + Display + Debug,
    ErrorKind: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash,
    Error: Send + Sync + Clone + Display + Debug + std::error::Error + From<kiln::sys::Error>
        + From<Missing> + From<Refused<f32>>,
}

const _: fn(Result<f32, usize>) -> std::result::Result<f32, usize> = |alias| alias;
