//! Where libraries are looked for.
//!
//! The order is `KILN_CUDA_PATH`, the loader's path variable, `PYTHONPATH`, the active conda or
//! Python environment, toolkit folders, the system's folders, and other Python installations. A bare file
//! name, which the system's loader resolves, comes early for drivers and last for the toolkit's
//! libraries, so that those can be named without being loaded.

use std::env;
use std::path::{Path, PathBuf};

use crate::Error;
use crate::library::{Origin, Spec, is_loaded};

/// Where a toolkit, a conda environment or a wheel keeps its libraries.
const LIBRARY_FOLDERS: &[&str] = if cfg!(windows) {
    &[
        "bin/x64",
        "bin/x86_64",
        "bin",
        "Library/bin",
        "extras/CUPTI/lib64",
    ]
} else {
    &["lib64", "lib", "extras/CUPTI/lib64"]
};

const LOADER_VARIABLE: &str = if cfg!(windows) {
    "PATH"
} else if cfg!(target_os = "macos") {
    "DYLD_LIBRARY_PATH"
} else {
    "LD_LIBRARY_PATH"
};

/// What to try to load, in order: files that exist, and bare names.
pub(crate) fn candidates(spec: &'static Spec) -> impl Iterator<Item = PathBuf> {
    let bare = move |wanted| {
        let names = spec.file_names().iter().filter(move |_| wanted);
        names.map(PathBuf::from)
    };
    let loaded = spec.file_names().iter();
    let loaded = loaded.filter(|name| spec.origin == Origin::Runtime && is_loaded(name));
    loaded
        .map(PathBuf::from)
        .chain(bare(spec.origin == Origin::System))
        .chain(files(spec, chosen_folders()))
        .chain(bare(spec.origin == Origin::Driver))
        .chain(files(spec, usual_folders(spec)))
        .chain(bare(matches!(
            spec.origin,
            Origin::Toolkit | Origin::Runtime
        )))
}

pub(crate) fn first_file(spec: &'static Spec) -> Result<PathBuf, Error> {
    let first = files(spec, folders(spec)).next();
    first.ok_or_else(|| Error::new(spec, searched(spec), Vec::new()))
}

pub(crate) fn all_files(spec: &'static Spec) -> Vec<PathBuf> {
    distinct(files(spec, folders(spec)))
}

/// The folders to name in an error: those that exist, and all that the user chose.
pub(crate) fn searched(spec: &'static Spec) -> Vec<PathBuf> {
    distinct(chosen_roots().chain(folders(spec).filter(|folder| folder.is_dir())))
}

/// The paths without those that lead where an earlier one does.
pub(crate) fn distinct(paths: impl Iterator<Item = PathBuf>) -> Vec<PathBuf> {
    let mut seen = std::collections::HashSet::new();
    paths
        .filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())))
        .collect()
}

pub(crate) fn chosen_roots() -> impl Iterator<Item = PathBuf> {
    path_list("KILN_CUDA_PATH")
}

/// The entries of `folder` whose names start with `prefix`, the highest version first.
pub(crate) fn entries(folder: &Path, prefix: &str) -> Vec<PathBuf> {
    let listing = folder.read_dir().into_iter().flatten().flatten();
    let mut found: Vec<(Vec<u32>, PathBuf)> = Vec::new();
    for entry in listing {
        let name = entry.file_name();
        if let Some(rest) = name.to_string_lossy().strip_prefix(prefix) {
            let numbers = rest.split(|c: char| !c.is_ascii_digit());
            found.push((numbers.flat_map(str::parse).collect(), entry.path()));
        }
    }
    found.sort_unstable();
    found.into_iter().rev().map(|(_, path)| path).collect()
}

fn files(
    spec: &'static Spec,
    folders: impl Iterator<Item = PathBuf>,
) -> impl Iterator<Item = PathBuf> {
    let matches = |folder: &Path, name: &str| match name.strip_suffix('*') {
        Some(prefix) => entries(folder, prefix),
        None => vec![folder.join(name)],
    };
    let names = spec.file_names();
    folders
        .flat_map(move |folder| names.iter().flat_map(move |name| matches(&folder, name)))
        .filter(|file| file.is_file())
}

fn folders(spec: &'static Spec) -> impl Iterator<Item = PathBuf> {
    chosen_folders().chain(usual_folders(spec))
}

fn chosen_folders() -> impl Iterator<Item = PathBuf> {
    chosen_roots().flat_map(|root| library_folders(&root).into_iter().chain([root]))
}

/// Each group is listed only once the search gets to it.
fn usual_folders(spec: &Spec) -> impl Iterator<Item = PathBuf> + use<> {
    let loader: fn() -> Vec<PathBuf> = || path_list(LOADER_VARIABLE).collect();
    let groups = match spec.origin {
        Origin::Driver => vec![loader, system],
        Origin::System => vec![loader, system, environment, toolkits],
        Origin::Toolkit | Origin::Runtime => {
            vec![loader, environment, toolkits, system, other_pythons]
        }
    };
    groups.into_iter().flat_map(|group| group())
}

/// Where a program of the toolkit may be. `PATH` comes after what the user named or activated.
pub(crate) fn toolkit_program_folders() -> impl Iterator<Item = PathBuf> {
    let beside = |libraries: PathBuf| libraries.with_file_name("bin");
    let named = chosen_folders().chain(environment()).map(beside);
    let others = [toolkits as fn() -> _, other_pythons].into_iter();
    named
        .chain(path_list("PATH"))
        .chain(others.flat_map(|group| group()).map(beside))
}

fn environment() -> Vec<PathBuf> {
    let mut folders: Vec<_> = path_list("PYTHONPATH")
        .flat_map(|packages| wheels_in(&packages))
        .collect();
    for prefix in path_list("VIRTUAL_ENV").chain(path_list("CONDA_PREFIX")) {
        folders.extend(library_folders(&prefix));
        folders.extend(wheel_folders(&prefix));
    }
    folders
}

fn toolkits() -> Vec<PathBuf> {
    let mut roots: Vec<_> = path_list("CUDA_PATH")
        .chain(path_list("CUDA_HOME"))
        .collect();
    for programs in path_list("ProgramFiles") {
        roots.extend(entries(
            &programs.join("NVIDIA GPU Computing Toolkit/CUDA"),
            "v",
        ));
    }
    roots.extend(["/usr/local/cuda", "/opt/cuda"].map(PathBuf::from));
    roots.extend(entries(Path::new("/usr/local"), "cuda-"));
    roots
        .iter()
        .flat_map(|root| library_folders(root))
        .collect()
}

fn system() -> Vec<PathBuf> {
    if cfg!(windows) {
        return path_list("SystemRoot")
            .map(|root| root.join("System32"))
            .collect();
    }
    let multiarch = format!("/usr/lib/{}-linux-gnu", env::consts::ARCH);
    let folders = [
        "/usr/lib/wsl/lib",
        &multiarch,
        "/usr/lib64",
        "/usr/lib",
        "/usr/local/lib",
        "/usr/local/nvidia/lib64",
        "/run/opengl-driver/lib",
    ];
    folders.map(PathBuf::from).into()
}

/// Wheels of the Pythons that `pip install` may have meant: the user's, those on `PATH`, pyenv's.
fn other_pythons() -> Vec<PathBuf> {
    let mut prefixes = Vec::from_iter(env::home_dir().map(|home| home.join(".local")));
    for roaming in path_list("APPDATA") {
        prefixes.extend(entries(&roaming.join("Python"), "Python"));
    }
    for programs in path_list("PATH") {
        let Some(prefix) = programs.parent() else {
            continue;
        };
        if programs.ends_with("shims") {
            prefixes.extend(entries(&prefix.join("versions"), ""));
        }
        prefixes.push(prefix.to_owned());
    }
    prefixes
        .iter()
        .flat_map(|prefix| wheel_folders(prefix))
        .collect()
}

/// The wheels' library folders in the Python installation at `prefix`.
fn wheel_folders(prefix: &Path) -> Vec<PathBuf> {
    let mut pythons = entries(&prefix.join("lib"), "python3");
    pythons.extend([prefix.join("Lib"), prefix.to_owned()]);
    pythons
        .iter()
        .flat_map(|python| ["site-packages", "dist-packages"].map(|name| python.join(name)))
        .flat_map(|packages| wheels_in(&packages))
        .collect()
}

/// NVIDIA's wheels unpack to `nvidia/cu13`, and before CUDA 13 to one folder each under `nvidia`.
fn wheels_in(packages: &Path) -> Vec<PathBuf> {
    const WHEELS: [&str; 5] = [
        "cu1",
        "cuda_nvrtc",
        "cuda_runtime",
        "cuda_cupti",
        "nvjitlink",
    ];
    let nvidia = packages.join("nvidia");
    if !nvidia.is_dir() {
        return Vec::new();
    }
    let roots = WHEELS.iter().flat_map(|wheel| entries(&nvidia, wheel));
    roots.flat_map(|root| library_folders(&root)).collect()
}

fn library_folders(root: &Path) -> Vec<PathBuf> {
    LIBRARY_FOLDERS.iter().map(|name| root.join(name)).collect()
}

/// The folders in a variable, made absolute. An empty entry does not mean the working folder.
pub(crate) fn path_list(variable: &str) -> std::vec::IntoIter<PathBuf> {
    let value = env::var_os(variable).unwrap_or_default();
    let paths: Vec<_> = env::split_paths(&value)
        .flat_map(std::path::absolute)
        .collect();
    paths.into_iter()
}
