//! Compiling, linking, loading and caching.

mod binaries;
mod cache;
mod corpus;
mod jit;
mod nvcc;
mod options;
mod pruning;
mod signatures;
mod sources;

use std::path::{Path, PathBuf};

use kiln::build::Binary;
use kiln::prelude::*;

pub fn tests() -> Vec<kiln_testkit::Test> {
    let files = [
        sources::tests(),
        pruning::tests(),
        signatures::tests(),
        options::tests(),
        nvcc::tests(),
        jit::tests(),
        binaries::tests(),
        cache::tests(),
        corpus::tests(),
    ];
    files.into_iter().flatten().collect()
}

/// The text of a file in `cases/`.
macro_rules! case {
    ($name:literal) => {
        include_str!(concat!(env!("CARGO_MANIFEST_DIR"), "/../../cases/", $name))
    };
}
use case;

/// A kernel that wants about a hundred registers, and has 1 KiB of shared memory.
const HUNGRY: &str = "extern \"C\" __global__ void hungry(float* y, int rounds) {
    __shared__ float tile[256];
    float v[96];
    #pragma unroll
    for (int i = 0; i < 96; i++) v[i] = y[i * 1024 + threadIdx.x];
    #pragma unroll 1
    for (int round = 0; round < rounds; round++) {
        tile[threadIdx.x] = v[0];
        __syncthreads();
        #pragma unroll
        for (int i = 0; i < 96; i++) v[i] = v[i] * v[(i + 1) % 96] + tile[round];
    }
    #pragma unroll
    for (int i = 0; i < 96; i++) y[i * 1024 + threadIdx.x] = v[i];
}";

fn has(image: &[u8], text: &str) -> bool {
    image
        .windows(text.len())
        .any(|window| window == text.as_bytes())
}

fn has_loaded_nvrtc() -> std::io::Result<bool> {
    Ok(std::fs::read_to_string("/proc/self/maps")?.contains("libnvrtc"))
}

/// The version of the first NVRTC that is found.
fn nvrtc_version() -> (i32, i32) {
    let (api, mut version) = (kiln::sys::nvrtc::api().expect("NVRTC"), (0, 0));
    // SAFETY: both numbers outlive the call.
    unsafe { api.nvrtcVersion(&mut version.0, &mut version.1) }.expect("its version");
    version
}

/// Tests of the compilers must not be answered by the cache.
fn uncached() -> BuildOptions {
    BuildOptions::new().cache(None)
}

fn for_sm_90(text: &str, options: &BuildOptions) -> kiln::Result<Binary> {
    Source::cuda("test.cu", text).compile("sm_90".parse()?, options)
}

/// A kernel's parameters, as they would be declared.
fn declared(binary: &Binary, kernel: &str) -> kiln::Result<String> {
    let params = binary
        .signature(kernel)?
        .params()
        .iter()
        .map(ToString::to_string);
    Ok(params.collect::<Vec<_>>().join(", "))
}

/// A kernel `answer` that stores `value`, in the device's language.
fn answering(device: &Device, value: &str) -> String {
    match device.backend() {
        Backend::Cuda => {
            format!("extern \"C\" __global__ void answer(int* y) {{ *y = {value}; }}\n")
        }
        _ => format!("kernel void answer(global int* y) {{ *y = {value}; }}\n"),
    }
}

fn extension(device: &Device) -> &'static str {
    match device.backend() {
        Backend::Cuda => "cu",
        _ => "cl",
    }
}

/// The same text in both languages.
fn either(text: &str) -> Source {
    Source::cuda("test.cu", text).or(Source::opencl("test.cl", text))
}

/// What the module's kernel `answer` stores.
fn answer(module: &Module) -> kiln::Result<i32> {
    let stream = module.device().stream()?;
    let mut y = stream.zeros::<i32>(1)?;
    // SAFETY: the kernel writes one element.
    unsafe { stream.launch(&module.kernel("answer")?, Dims::global(1), (&mut y,))? };
    Ok(stream.download(&y)?[0])
}

/// A temporary folder, with a space in its name.
struct Folder(tempfile::TempDir);

impl Folder {
    fn new() -> Self {
        Self(tempfile::TempDir::with_prefix("kiln test ").expect("a temporary folder"))
    }

    /// Options that use a cache in this folder.
    fn caching(&self) -> BuildOptions {
        BuildOptions::new().cache(Some(kiln::cache::Cache::at(self.path("cache"))))
    }

    fn path(&self, name: impl AsRef<Path>) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) -> PathBuf {
        let path = self.path(name);
        std::fs::create_dir_all(path.parent().expect("a parent")).expect("a folder");
        std::fs::write(&path, contents).expect("a file");
        path
    }

    fn source(&self, name: &str, contents: impl AsRef<[u8]>) -> kiln::Result<Source> {
        Source::file(self.write(name, contents))
    }
}
