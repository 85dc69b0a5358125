//! NVRTC, which compiles CUDA C++ at run time. It needs no GPU.

use std::path::{Path, PathBuf};

use crate::library::{Library, Origin, Remedy, Spec};
use crate::search;

library_module!("generated/nvrtc.rs");

pub(crate) const WHEEL: &str = "nvidia-cuda-nvrtc";

/// How the name of NVRTC's companion library starts.
pub(crate) const BUILTINS: &str = if cfg!(windows) {
    "nvrtc-builtins64_"
} else {
    "libnvrtc-builtins.so."
};

static SPEC: Spec = Spec {
    title: "NVRTC",
    product: "CUDA",
    remedy: Remedy::Wheel(WHEEL),
    origin: Origin::Toolkit,
    linux: &["libnvrtc.so.13", "libnvrtc.so.12", "libnvrtc.so.11.2"],
    windows: &[
        "nvrtc64_130_0.dll",
        "nvrtc64_120_0.dll",
        "nvrtc64_112_0.dll",
    ],
    macos: &["libnvrtc.dylib"],
    removed: &[],
    prepare,
    resolve: Library::exported,
};

/// NVRTC opens its builtins by bare name, which fails off the loader's path unless they are
/// already loaded.
fn prepare(library: &Library) -> Result<(), String> {
    if library.symbol("nvrtcVersion").is_null() {
        return Err("is not NVRTC".into());
    }
    let folder = library.path().parent().unwrap_or(Path::new(""));
    for builtins in search::entries(folder, BUILTINS) {
        // SAFETY: the file is part of the NVRTC that was just loaded. If it does not load, NVRTC
        // says so in the log of the first compile.
        let _ = unsafe { Library::load(&builtins) };
    }
    Ok(())
}

/// The folders of CUDA headers that go with the NVRTC of [`find`], without loading it.
pub fn include_dirs() -> Vec<PathBuf> {
    let library = find().or_else(|_| api().map(|api| api.path().to_owned()));
    library.map_or(Vec::new(), |library| include_dirs_of(&library))
}

/// The folders of CUDA headers in `KILN_CUDA_PATH` and beside the NVRTC at `library`.
pub fn include_dirs_of(library: &Path) -> Vec<PathBuf> {
    const LANDMARKS: [&str; 4] = ["cuda_fp16.h", "crt/host_defines.h", "cuda/std", "nv/target"];

    // The library is in `lib`, or one deeper, as in `bin/x64` and `lib/x86_64-linux-gnu`.
    let mut own: Vec<_> = library
        .ancestors()
        .skip(2)
        .take(2)
        .map(Path::to_owned)
        .collect();
    if let [wheel, nvidia] = &own[..]
        && wheel.ends_with("cuda_nvrtc")
    {
        own = ["cuda_runtime", "cuda_nvcc", "cuda_cccl"]
            .map(|name| nvidia.join(name))
            .into();
    }
    let conda_targets = own
        .first()
        .map(|root| search::entries(&root.join("targets"), ""));
    let roots = own.into_iter().chain(conda_targets.into_iter().flatten());
    let folders = roots
        .chain(search::chosen_roots())
        .flat_map(|root| [root.join("include"), root.join("include/cccl")])
        .filter(|folder| LANDMARKS.iter().any(|name| folder.join(name).exists()));
    search::distinct(folders)
}
