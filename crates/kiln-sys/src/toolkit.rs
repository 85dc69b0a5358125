//! Chooses among the installed copies of the CUDA toolkit's parts, and says which to install.
//!
//! This is for kiln, and may change in any release. A copy's version is read from file names, so
//! that choosing loads nothing.
//!
//! - A driver loads machine code from a compiler of its own major version or an older one.
//! - It compiles PTX only from a compiler that is no newer than itself, to the minor version.
//! - Each major version of the compiler drops old GPUs, and each release adds new ones.

use std::path::{Path, PathBuf};

use crate::{Error, cuda, cupti, nvjitlink, nvrtc, search};

/// A release of CUDA, as its major and minor version.
pub type Release = (u32, u32);

/// The newest major version that kiln looks for.
const NEWEST: u32 = 13;

/// What compiled code is for.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Target {
    /// The driver that will load it. `None` stands for this machine's, if it has one.
    pub driver: Option<Release>,
    /// The GPU's architecture, such as 90.
    pub arch: Option<u32>,
    /// Whether the driver has to compile it, from PTX.
    pub is_ptx: bool,
}

/// Reads a version as `cuDriverGetVersion` gives it.
pub fn release(version: i32) -> Release {
    (version as u32 / 1000, version as u32 % 1000 / 10)
}

/// The newest release that this machine's driver supports. It loads the driver, but does not start it.
pub fn installed_driver() -> Option<Release> {
    let mut version = 0;
    // SAFETY: `version` outlives the call, which is allowed before `cuInit`.
    let status = unsafe { cuda::api().ok()?.cuDriverGetVersion(&mut version) };
    (status == Ok(cuda::CUresult::CUDA_SUCCESS) && version > 0).then(|| release(version))
}

/// The numbers in a name such as `libnvrtc.so.12`, `libnvrtc-builtins.so.12.4` or `nvrtc64_120_0.dll`.
fn named_release(library: &Path) -> Option<Release> {
    let name = library.file_name()?.to_str()?;
    if let Some((_, numbers)) = name.split_once(".so.") {
        let mut numbers = numbers.split('.').flat_map(str::parse);
        return Some((numbers.next()?, numbers.next().unwrap_or(0)));
    }
    let digits = name
        .split(['_', '.'])
        .nth(1)
        .filter(|digits| digits.len() == 3)?;
    digits.parse().ok().map(|both: u32| (both / 10, both % 10))
}

/// The major version of CUDA that a library belongs to, if its name tells.
pub fn major(library: &Path) -> Option<u32> {
    named_release(library).map(|(major, _)| major)
}

/// The release of an NVRTC. Only the name of its companion library has the minor version.
pub fn nvrtc_release(library: &Path) -> Option<Release> {
    let major = major(library)?;
    let builtins = search::entries(library.parent()?, nvrtc::BUILTINS);
    let mut releases = builtins.iter().filter_map(|file| named_release(file));
    releases.find(|release| release.0 == major)
}

fn oldest_arch(major: u32) -> u32 {
    match major {
        ..=11 => 35,
        12 => 50,
        _ => 75,
    }
}

fn first_release_for(arch: u32) -> Release {
    match arch {
        88 | 110 => (13, 0),
        103 | 121 => (12, 9),
        100.. => (12, 8),
        _ => (11, 0),
    }
}

impl Target {
    fn with_driver(self) -> Self {
        let driver = self.driver.or_else(installed_driver);
        Self { driver, ..self }
    }

    fn compiles_with(self, major: u32) -> bool {
        self.arch.is_none_or(|arch| arch >= oldest_arch(major))
    }

    fn loads_from(self, major: u32) -> bool {
        self.driver.is_none_or(|driver| major <= driver.0)
    }

    /// Whether an NVRTC compiles for the GPU, whether the driver loads its code, and whether its
    /// minor version suits both. Better copies compare greater.
    fn rate(self, library: &Path) -> [bool; 3] {
        let Some(major) = major(library) else {
            return [true; 3];
        };
        let oldest = self.arch.map_or((11, 0), first_release_for);
        let newest = self.driver.filter(|_| self.is_ptx).unwrap_or((u32::MAX, 0));
        let suits = |release| (oldest..=newest).contains(&release);
        // The minor version costs a listing of the folder, so it is read only if it matters.
        let minor_suits = (suits((major, 0)) && suits((major, u32::MAX)))
            || nvrtc_release(library).is_none_or(suits);
        [
            self.compiles_with(major),
            self.loads_from(major),
            minor_suits,
        ]
    }

    /// The NVRTC to use: the first that suits, or else the one that comes nearest.
    pub fn nvrtc(self) -> Result<PathBuf, Error> {
        let first = nvrtc::find().or_else(|_| nvrtc::api().map(|api| api.path().to_owned()));
        let first = first.map_err(|error| error.for_target(self))?;
        if self.driver.is_some() && self.rate(&first) == [true; 3] {
            return Ok(first);
        }
        let all = nvrtc::find_all();
        // With no choice to make, the driver is not worth loading.
        let has_choice = all
            .iter()
            .any(|other| major(other) != major(&first) || (self.is_ptx && *other != first));
        let target = if has_choice { self.with_driver() } else { self };
        // Of equals, `max_by_key` keeps the last.
        let best = all
            .into_iter()
            .rev()
            .max_by_key(|library| target.rate(library));
        Ok(best.unwrap_or(first))
    }

    /// Why a part of the toolkit cannot serve, with what to install. `wheel` is its name on PyPI.
    pub fn mismatch(self, library: &Path, wheel: &str) -> Option<String> {
        let (target, major) = (self.with_driver(), major(library)?);
        let problem = match (target.driver, target.arch) {
            (Some((driver, minor)), _) if !target.loads_from(major) => {
                format!("is for CUDA {major}, but the driver supports only CUDA {driver}.{minor}")
            }
            (_, Some(arch)) if !target.compiles_with(major) => {
                format!("is for CUDA {major}, which dropped sm_{arch}")
            }
            _ => return None,
        };
        Some(format!(
            "{} {problem}; {}",
            library.display(),
            target.advice(wheel)
        ))
    }

    /// The newest major version that suits.
    fn best_major(self) -> u32 {
        let target = self.with_driver();
        let suits = |&major: &u32| target.compiles_with(major) && target.loads_from(major);
        (11..=NEWEST).rev().find(suits).unwrap_or(11)
    }

    /// Says how to install the wheels that suit, given their names for CUDA 13.
    pub fn advice(self, wheels: &str) -> String {
        let name = |wheel: &str| match self.best_major() {
            11 if wheel == nvjitlink::WHEEL => None,
            // The headers under `crt/` came with nvcc then.
            major @ ..=12 => Some(format!("{}-cu{major}", wheel.replace("-crt", "-nvcc"))),
            _ => Some(wheel.to_owned()),
        };
        match wheels.split(' ').map(name).collect::<Option<Vec<_>>>() {
            Some(names) => format!(
                "install it with `pip install {}`, or set KILN_CUDA_PATH",
                names.join(" ")
            ),
            None => "it needs a driver for CUDA 12 or later, and a GPU that that supports".into(),
        }
    }
}

/// The wheels with CUDA's own headers, for [`Target::advice`].
pub const HEADER_WHEELS: &str = "nvidia-cuda-runtime nvidia-cuda-crt nvidia-cuda-cccl";
/// NVRTC's wheel.
pub const NVRTC_WHEEL: &str = nvrtc::WHEEL;
/// nvJitLink's wheel.
pub const NVJITLINK_WHEEL: &str = nvjitlink::WHEEL;

/// The nvJitLink for what `compiler` makes. It cannot read code from a newer release, so one of the
/// same major version comes first, then one that the user named, and then the nearest on disk.
pub fn nvjitlink_for(compiler: Option<&Path>) -> Result<PathBuf, Error> {
    let rate = |linker: &PathBuf| {
        let compiler = compiler?;
        let shared = linker.components().zip(compiler.components());
        Some((
            major(linker) == major(compiler),
            search::chosen_roots().any(|root| linker.starts_with(root)),
            shared.take_while(|(ours, theirs)| ours == theirs).count(),
        ))
    };
    match nvjitlink::find_all().into_iter().rev().max_by_key(rate) {
        Some(linker) => Ok(linker),
        None => nvjitlink::api().map(|api| api.path().to_owned()),
    }
}

/// The copies of CUPTI, with those last that are too new for this machine's driver.
pub fn cupti_copies() -> Vec<PathBuf> {
    let mut copies = cupti::find_all();
    if copies.len() > 1 {
        let target = Target::default().with_driver();
        copies.sort_by_key(|copy| major(copy).is_some_and(|major| !target.loads_from(major)));
    }
    copies
}

/// The nvcc that `CUDACXX` names, or else the first that is found.
pub fn nvcc() -> Option<PathBuf> {
    match std::env::var_os("CUDACXX").filter(|name| !name.is_empty()) {
        Some(name) if Path::new(&name).components().count() > 1 => std::path::absolute(name).ok(),
        Some(name) => on_path(name.as_ref()),
        None => program("nvcc".as_ref(), search::toolkit_program_folders()),
    }
}

/// The program that a shell would run for `name`.
pub fn on_path(name: &Path) -> Option<PathBuf> {
    program(name, search::path_list("PATH"))
}

fn program(name: &Path, folders: impl Iterator<Item = PathBuf>) -> Option<PathBuf> {
    let mut name = name.as_os_str().to_owned();
    name.push(std::env::consts::EXE_SUFFIX);
    folders
        .map(|folder| folder.join(&name))
        .find(|file| file.is_file())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn versions_are_read_from_the_names_of_each_system() {
        for (name, release) in [
            ("libnvrtc.so.11.2", Some((11, 2))),
            ("libnvrtc-builtins.so.12.4.127", Some((12, 4))),
            ("nvrtc64_120_0.dll", Some((12, 0))),
            ("nvrtc-builtins64_129.dll", Some((12, 9))),
            ("cupti64_2025.3.0.dll", None),
            ("libnvrtc.dylib", None),
        ] {
            assert_eq!(named_release(name.as_ref()), release, "{name}");
        }
    }

    #[test]
    fn the_advice_suits_the_driver_and_the_gpu() {
        for (driver, arch, wheels, expected) in [
            ((13, 0), 90, NVRTC_WHEEL, "install nvidia-cuda-nvrtc`"),
            ((13, 0), 70, NVRTC_WHEEL, "install nvidia-cuda-nvrtc-cu12`"),
            (
                (12, 2),
                90,
                HEADER_WHEELS,
                "runtime-cu12 nvidia-cuda-nvcc-cu12 ",
            ),
            ((11, 8), 80, NVRTC_WHEEL, "install nvidia-cuda-nvrtc-cu11`"),
            ((11, 8), 80, NVJITLINK_WHEEL, "a driver for CUDA 12"),
        ] {
            let target = Target {
                driver: Some(driver),
                arch: Some(arch),
                is_ptx: false,
            };
            let advice = target.advice(wheels);
            assert!(advice.contains(expected), "{advice}");
        }
    }
}
