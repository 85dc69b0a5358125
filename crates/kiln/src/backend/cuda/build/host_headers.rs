//! Headers that only a host compiler can read, and what NVRTC is given in their place.
//!
//! Such a header is never opened, so it is the same whether it is installed or not. With nvcc it
//! brings other headers along, as cuBLAS brings `cuda_fp16.h`. Its replacement includes those of
//! them that the device code has a use for.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use kiln_source::includes::{Replaced, Search};

use super::standard;

/// The rest of libc, POSIX and the C++ library, beside those that [`standard`] has stand-ins for.
const SYSTEM: &str = "alloca.h any arpa/ barrier bits/ bitset cerrno cfenv charconv ciso646 clocale codecvt \
    compare condition_variable csetjmp csignal cstdarg cstdbool cwchar cwctype deque direct.h dirent.h dlfcn.h \
    emmintrin.h endian.h err.h exception execinfo.h execution fcntl.h fenv.h filesystem format forward_list \
    future getopt.h glob.h immintrin.h io.h ios iosfwd istream latch libgen.h linux/ list locale locale.h \
    malloc.h memory.h memory_resource mutex netdb.h netinet/ omp.h ostream poll.h pthread.h queue ranges regex \
    sched.h semaphore semaphore.h set setjmp.h shared_mutex signal.h source_location spawn.h stack streambuf \
    string_view strings.h sys/ syscall.h system_error termios.h thread typeindex typeinfo unordered_map \
    unordered_set valarray version wchar.h wctype.h windows.h x86intrin.h xmmintrin.h";

/// Libraries that bring CUDA's 16-bit and complex types along.
const NUMERICAL: &str = "cublas.h cublasLt.h cublasXt.h cublas_api.h cublas_v2.h cudnn.h cudnn_backend.h \
    cudnn_frontend.h cusolverDn.h cusolverMg.h cusolverRf.h cusolverSp.h cusolver_common.h cusparse.h \
    cusparseLt.h cusparse_v2.h cutensor.h nccl.h";

const FFT: &str = "cufft.h cufftXt.h cufftw.h";

const TORCH: &str = "ATen/ THC/ c10/ torch/";

const OTHER_LIBRARIES: &str = "GL/ GLFW/ Python.h cudaProfiler.h cuda_egl_interop.h cuda_gl_interop.h \
    cuda_occupancy.h cuda_profiler_api.h cuda_vdpau_interop.h cufile.h cupti.h curand.h gmock/ gtest/ mpi.h \
    nanobind/ npp.h nppi.h npps.h numpy/ nvJitLink.h nvToolsExt.h nvToolsExtCudaRt.h nvjpeg.h nvml.h nvrtc.h \
    nvtx3/ opencv2/ pybind11/";

/// CUB's algorithms for the whole device, which the host launches.
const CUB: &str =
    "cub/cub.cuh cub/device/ cub/util_allocator.cuh cub/util_debug.cuh cub/util_device.cuh";

/// The parts of CCCL that device code can use, though some releases of NVRTC cannot compile them.
const PORTABLE: &str = "cuda/execution cuda/iterator cuda/memory_resource cuda/stream_ref thrust/complex.h \
    thrust/functional.h thrust/iterator/ thrust/pair.h thrust/swap.h thrust/tuple.h thrust/version.h";

pub(super) const TORCH_TYPES: &str = include_str!("headers/torch.h");

#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Family {
    System,
    Numerical,
    Fft,
    Torch,
    OtherLibrary,
    Cub,
    Thrust,
    /// It is read if device code uses its namespace.
    Portable,
    /// kiln does not know it, and it was not found.
    Unknown,
}

impl Family {
    pub fn of(header: &str) -> Self {
        let is_in = |list: &str| {
            let mut names = list.split(' ');
            names.any(|name| name == header || (name.ends_with('/') && header.starts_with(name)))
        };
        let families = [
            (SYSTEM, Self::System),
            (NUMERICAL, Self::Numerical),
            (FFT, Self::Fft),
            (TORCH, Self::Torch),
            (OTHER_LIBRARIES, Self::OtherLibrary),
            (CUB, Self::Cub),
            (PORTABLE, Self::Portable),
            ("thrust/", Self::Thrust),
        ];
        match families.iter().find(|(list, _)| is_in(list)) {
            _ if standard::has_stand_in(header) => Self::System,
            Some((_, family)) => *family,
            None => Self::Unknown,
        }
    }

    /// Whether a source that includes it was written for nvcc.
    pub fn needs_host(self) -> bool {
        self != Self::Portable
    }
}

/// Whether a header is not to be read.
pub(super) fn replaces(header: &str, search: Search) -> bool {
    match (Family::of(header), search) {
        (_, Search::Absent) => true,
        (Family::Unknown, _) => false,
        // Code for NVRTC may come with its own `<stdint.h>`, or its own copy of CCCL.
        (Family::System, Search::InFolder(folder)) => folder.starts_with(Path::new("/usr/include")),
        (Family::Portable, Search::InFolder(_)) => false,
        (Family::System, Search::NotTheUsers) => !standard::has_stand_in(header),
        _ => true,
    }
}

/// The text that stands for each header.
///
/// `used` has the names in the device code, and is `None` if nothing was pruned. `exists` says
/// whether the compiler has a header.
pub(super) fn texts(
    headers: &[Replaced],
    used: Option<&HashSet<&str>>,
    exists: &dyn Fn(&str) -> bool,
) -> Vec<String> {
    let mut shared = HashMap::new();
    let text_of = |header: &Replaced| match Family::of(&header.name) {
        Family::System | Family::Portable => text(header, used, exists),
        family => shared
            .entry(family)
            .or_insert_with(|| text(header, used, exists))
            .clone(),
    };
    headers.iter().map(text_of).collect()
}

fn text(header: &Replaced, used: Option<&HashSet<&str>>, exists: &dyn Fn(&str) -> bool) -> String {
    let family = Family::of(&header.name);
    let uses = |name: &str| used.is_none_or(|used| used.contains(name));
    let names = || used.into_iter().flatten().copied();
    let mut includes: Vec<String> = Vec::new();
    let mut add = |is_needed: bool, name: &str| includes.extend(is_needed.then(|| name.to_owned()));
    if matches!(
        family,
        Family::Numerical | Family::Torch | Family::Cub | Family::Thrust
    ) {
        let is_half =
            |name: &str| name.contains("half") || name.starts_with("__h") || name.starts_with("h2");
        add(names().any(is_half), "cuda_fp16.h");
        add(names().any(|name| name.contains("bfloat16")), "cuda_bf16.h");
        add(
            names().any(|name| name.starts_with("__nv_fp8")),
            "cuda_fp8.h",
        );
    }
    if matches!(family, Family::Numerical | Family::Torch | Family::Fft) {
        add(
            names().any(|name| name.contains("Complex") || name.starts_with("cuC")),
            "cuComplex.h",
        );
    }
    let mut declarations = "";
    match family {
        Family::System => add(standard::has_stand_in(&header.name), &header.name),
        Family::Portable => add(
            uses(header.name.split('/').next().unwrap_or_default()),
            &header.name,
        ),
        Family::Fft => {
            declarations = "typedef float cufftReal; typedef double cufftDoubleReal;\n\
                            typedef float2 cufftComplex; typedef double2 cufftDoubleComplex;\n";
        }
        Family::Torch if ["at", "c10", "torch", "gpuAtomicAdd"].into_iter().any(uses) => {
            declarations = "#include <kiln/torch.h>\n";
            add(true, "cuda_fp16.h");
            add(true, "cuda_bf16.h");
        }
        Family::Cub => {
            add(true, "cub/version.cuh");
            for part in [
                "util_type",
                "util_ptx",
                "thread/thread_operators",
                "thread/thread_load",
                "thread/thread_store",
            ] {
                add(uses("cub"), &format!("cub/{part}.cuh"));
            }
            // `cub::BlockReduce` is in `cub/block/block_reduce.cuh`, and so on.
            for name in names().filter(|_| uses("cub")) {
                let folders = [("Block", "block"), ("Warp", "warp"), ("Thread", "thread")];
                let folder = folders
                    .iter()
                    .find(|(start, _)| name.starts_with(start))
                    .map(|(_, folder)| *folder);
                if let Some(folder) = folder.or(name.ends_with("Iterator").then_some("iterator")) {
                    add(true, &format!("cub/{folder}/{}.cuh", snake_case(name)));
                }
            }
            declarations = "namespace cub {}\n";
        }
        Family::Thrust => declarations = "namespace thrust {}\n",
        _ => {}
    }
    if matches!(family, Family::Thrust | Family::Torch) && uses("thrust") {
        for part in ["complex", "pair", "swap", "tuple"] {
            add(
                uses(part) || uses(&format!("make_{part}")),
                &format!("thrust/{part}.h"),
            );
        }
    }
    includes.sort_unstable();
    let found = includes.iter().filter(|name| exists(name));
    found
        .map(|name| format!("#include <{name}>\n"))
        .collect::<String>()
        + declarations
}

fn snake_case(name: &str) -> String {
    let words = name.chars().flat_map(|c| {
        [
            c.is_uppercase().then_some('_'),
            Some(c.to_ascii_lowercase()),
        ]
    });
    words.flatten().skip(1).collect()
}
