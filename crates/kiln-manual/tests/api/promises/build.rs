//! Sources, options, binaries, modules and the cache.

use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::str::FromStr;
use std::time::Duration;

use kiln::Kernel;
use kiln::build::{
    Arch, Binary, BinaryType, BuildInfo, BuildOptions, BuildReport, BuildStatus, Bundle, Compiler,
    Diagnostic, Format, HostVariable, JitOptions, JitReport, Module, Severity, Source, Standard,
    Usage,
};
use kiln::bytemuck::Pod;
use kiln::cache::{Cache, CacheUsage};
use kiln::device::{Backend, Device, DeviceInfo};
use kiln::error::{Error, Result};
use kiln::memory::Buffer;
use kiln::signature::Signature;
use kiln::sys::cuda::{CUjit_cacheMode, CUjit_fallback, CUjit_option};
use kiln::sys::opencl::ProgramBuildInfo;

functions! {
    Arch::of(device: &DeviceInfo) -> Option<Arch>;
    Arch::ptx(this: Arch) -> Arch;
    Arch::occupancy(this: Arch, usage: &Usage, block_threads: u32) -> Option<f64>;
    Binary::new(name: &str, bytes: impl Into<Vec<u8>>) -> Result<Binary>;
    Binary::name(this: &Binary) -> &str;
    Binary::backend(this: &Binary) -> Backend;
    Binary::format(this: &Binary) -> Format;
    Binary::image(this: &Binary) -> &[u8];
    Binary::arch(this: &Binary) -> Option<Arch>;
    Binary::hash(this: &Binary) -> [u8; 32];
    Binary::signatures(this: &Binary) -> &[Signature];
    Binary::signature['s](this: &'s Binary, kernel: &str) -> Result<&'s Signature>;
    Binary::usage(this: &Binary, kernel: &str) -> Option<Usage>;
    Binary::diagnostics(this: &Binary) -> &[Diagnostic];
    Binary::headers(this: &Binary) -> Vec<PathBuf>;
    Binary::was_cached(this: &Binary) -> bool;
    Bundle::compile(source: &Source, archs: &[Arch], options: &BuildOptions) -> Result<Bundle>;
    Bundle::build_script(file: impl AsRef<Path>, archs: &[&str], options: &BuildOptions)
        -> Result<PathBuf>;
    Bundle::from_bytes(bytes: &[u8]) -> Result<Bundle>;
    Bundle::to_bytes(this: &Bundle) -> Vec<u8>;
    Bundle::write(this: &Bundle, path: impl AsRef<Path>) -> Result<()>;
    Bundle::binaries(this: &Bundle) -> &[Binary];
    HostVariable::new[T: Pod](device: &Device, values: &[T]) -> Result<HostVariable<T>>;
    HostVariable::read[T: Pod](this: &HostVariable<T>) -> Vec<T>;
    HostVariable::write[T: Pod](this: &HostVariable<T>, values: &[T]) -> Result<()>;
    JitOptions::new() -> JitOptions;
    JitOptions::max_registers(this: JitOptions, count: u32) -> JitOptions;
    JitOptions::threads_per_block(this: JitOptions, threads: u32) -> JitOptions;
    JitOptions::optimization_level(this: JitOptions, level: u32) -> JitOptions;
    JitOptions::target(this: JitOptions, arch: Arch) -> JitOptions;
    JitOptions::fallback(this: JitOptions, strategy: CUjit_fallback) -> JitOptions;
    JitOptions::debug_info(this: JitOptions, on: bool) -> JitOptions;
    JitOptions::verbose(this: JitOptions, on: bool) -> JitOptions;
    JitOptions::line_info(this: JitOptions, on: bool) -> JitOptions;
    JitOptions::cache_mode(this: JitOptions, mode: CUjit_cacheMode) -> JitOptions;
    JitOptions::min_blocks_per_multiprocessor(this: JitOptions, blocks: u32) -> JitOptions;
    JitOptions::max_block_threads(this: JitOptions, threads: u32) -> JitOptions;
    JitOptions::override_directives(this: JitOptions, on: bool) -> JitOptions;
    JitOptions::split_compile(this: JitOptions, threads: u32) -> JitOptions;
    JitOptions::global_symbol[T: Pod](this: JitOptions, name: &str, memory: &HostVariable<T>)
        -> JitOptions;
    JitOptions::set[O: TryInto<CUjit_option, Error: Display>](this: JitOptions, option: O,
        value: u32) -> Result<JitOptions>;
    Module::kernel(this: &Module, name: &str) -> Result<Kernel>;
    Module::variable[T: Pod](this: &Module, name: &str) -> Result<Buffer<T>>;
    Module::signatures(this: &Module) -> &[Signature];
    Module::diagnostics(this: &Module) -> &[Diagnostic];
    Module::report(this: &Module) -> &BuildReport;
    Module::was_cached(this: &Module) -> bool;
    Module::binary(this: &Module) -> &Binary;
    Module::image(this: &Module) -> Result<Vec<u8>>;
    Module::device(this: &Module) -> &Device;
    BuildOptions::new() -> BuildOptions;
    BuildOptions::define(this: BuildOptions, name: impl Into<String>, value: impl Display)
        -> BuildOptions;
    BuildOptions::include_dir(this: BuildOptions, folder: impl Into<PathBuf>) -> BuildOptions;
    BuildOptions::instantiate(this: BuildOptions, kernel: impl Into<String>) -> BuildOptions;
    BuildOptions::fast_math(this: BuildOptions, on: bool) -> BuildOptions;
    BuildOptions::max_registers(this: BuildOptions, registers: u32) -> BuildOptions;
    BuildOptions::arch(this: BuildOptions, arch: Arch) -> BuildOptions;
    BuildOptions::compiler(this: BuildOptions, compiler: Compiler) -> BuildOptions;
    BuildOptions::standard(this: BuildOptions, standard: Standard) -> BuildOptions;
    BuildOptions::debug(this: BuildOptions, on: bool) -> BuildOptions;
    BuildOptions::line_info(this: BuildOptions, on: bool) -> BuildOptions;
    BuildOptions::relocatable(this: BuildOptions, on: bool) -> BuildOptions;
    BuildOptions::lto(this: BuildOptions, on: bool) -> BuildOptions;
    BuildOptions::flag(this: BuildOptions, backend: Backend, flag: impl Into<String>)
        -> BuildOptions;
    BuildOptions::cache(this: BuildOptions, cache: Option<Cache>) -> BuildOptions;
    BuildOptions::jit(this: BuildOptions, options: JitOptions) -> BuildOptions;
    BinaryType::Other(a: u32) -> BinaryType;
    BuildInfo::Status(a: BuildStatus) -> BuildInfo;
    BuildInfo::Options(a: String) -> BuildInfo;
    BuildInfo::Log(a: String) -> BuildInfo;
    BuildInfo::BinaryType(a: BinaryType) -> BuildInfo;
    BuildReport::query(this: &BuildReport, query: ProgramBuildInfo) -> Option<&BuildInfo>;
    Source::file(path: impl AsRef<Path>) -> Result<Source>;
    Source::cuda(name: &str, text: impl AsRef<str>) -> Source;
    Source::opencl(name: &str, text: impl AsRef<str>) -> Source;
    Source::or(this: Source, other: impl Into<Source>) -> Source;
    Source::link(this: Source, other: impl Into<Source>) -> Source;
    Source::has(this: &Source, backend: Backend) -> bool;
    Source::headers(this: &Source, options: &BuildOptions) -> Result<Vec<PathBuf>>;
    Source::compile(this: &Source, arch: Arch, options: &BuildOptions) -> Result<Binary>;
    Cache::at(folder: impl Into<PathBuf>) -> Cache;
    Cache::from_env() -> Result<Cache>;
    Cache::with_limit(this: Cache, bytes: u64) -> Cache;
    Cache::folder(this: &Cache) -> &Path;
    Cache::limit(this: &Cache) -> u64;
    Cache::usage(this: &Cache) -> Result<CacheUsage>;
    Cache::prune(this: &Cache) -> Result<CacheUsage>;
    Cache::clear(this: &Cache) -> Result<CacheUsage>;
}

unsafe_functions! {
    Binary::from_opencl(name: &str, bytes: impl Into<Vec<u8>>) -> Binary;
}

fields! {
    Usage { registers: u32, stack_bytes: u32, spill_store_bytes: u32, spill_load_bytes: u32,
        shared_bytes: u32, max_block_threads: Option<u32> }
    BuildReport { diagnostics: Vec<Diagnostic>, log: String, jit: Option<JitReport> }
    Diagnostic { severity: Severity, file: Option<String>, line: Option<u32>, column: Option<u32>,
        message: String, source_line: Option<String> }
    JitReport { wall_time: Duration, threads_per_block: Option<u32>, info_log: String,
        error_log: String }
    CacheUsage { entries: usize, bytes: u64 }
}

variants! {
    Format: Cubin, Ptx, Fatbin, LtoIr, OpenCl, OpenClSource, SpirV;
    Compiler: Nvrtc, Nvcc;
    Standard: Cpp11, Cpp14, Cpp17, Cpp20, Cpp23, Cl1_1, Cl1_2, Cl2_0, Cl3_0;
    BinaryType: None, CompiledObject, Library, Executable;
    BuildStatus: None, Error, Success, InProgress;
    Severity: Error, Warning, Note;
}

traits! {
    Arch: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + PartialOrd + Ord
        + FromStr<Err = Error> + Display,
    Usage: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq,
    Binary: Send + Sync + Clone + Debug,
    Format: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + Display,
    Bundle: Send + Sync + Clone + Debug + Default + From<Binary> + FromIterator<Binary>,
    HostVariable<f32>: Send + Sync + Clone + Debug,
    JitOptions: Send + Sync + Clone + Debug + Default,
    Module: Send + Sync + Clone + Debug,
    BuildOptions: Send + Sync + Clone + Debug + Default,
    Compiler: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq + Hash + FromStr,
    Standard: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + Display + FromStr<Err =
        Error>,
    BinaryType: Send + Sync + Clone + Copy + Debug + PartialEq + Eq,
    BuildInfo: Send + Sync + Clone + Debug + PartialEq + Eq,
    BuildReport: Send + Sync + Clone + Debug + Default,
    BuildStatus: Send + Sync + Clone + Copy + Debug + PartialEq + Eq,
    Diagnostic: Send + Sync + Clone + Debug + PartialEq + Eq + Hash + Display,
    JitReport: Send + Sync + Clone + Debug + Default + PartialEq,
    Severity: Send + Sync + Clone + Copy + Debug + PartialEq + Eq + Hash + Display,
    Source: Send + Sync + Clone + From<Binary> + From<Bundle> + Debug,
    Cache: Send + Sync + Clone + Debug + PartialEq + Eq,
    CacheUsage: Send + Sync + Clone + Copy + Debug + Default + PartialEq + Eq,
}
