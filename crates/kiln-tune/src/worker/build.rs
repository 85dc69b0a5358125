//! Choosing the device, and compiling.

use std::time::Instant;

use kiln::build::{Arch, Bundle};
use kiln::prelude::*;
use kiln::{DeviceInfo, DeviceKind};

use super::protocol::{Compiled, DeviceSummary, Open};
use crate::build::Build;
use crate::error::{Result, refuse};

/// Opens the device `name`, or else the one for a source.
///
/// The source's language picks the backend. `KILN_DEVICE` counts if it names a device of that backend.
pub fn open_device(name: Option<&str>, source: &Source) -> kiln::Result<Device> {
    choose(name, only_backend(source), None)
}

pub fn only_backend(source: &Source) -> Option<Backend> {
    match (source.has(Backend::Cuda), source.has(Backend::OpenCl)) {
        (true, false) => Some(Backend::Cuda),
        (false, true) => Some(Backend::OpenCl),
        _ => None,
    }
}

fn choose(
    name: Option<&str>,
    backend: Option<Backend>,
    local_rank: Option<usize>,
) -> kiln::Result<Device> {
    let (None, Some(backend)) = (name, backend) else {
        return name.map_or_else(Device::best, Device::open);
    };
    let (ours, other) = if backend == Backend::Cuda {
        ("cuda", "opencl")
    } else {
        ("opencl", "cuda")
    };
    let preferred = std::env::var("KILN_DEVICE")
        .unwrap_or_default()
        .to_lowercase();
    if !preferred.is_empty() && !preferred.trim().starts_with(other) {
        return Device::best();
    }
    let mut gpus = backend.devices()?;
    gpus.retain(|device| device.kind == DeviceKind::Gpu);
    match local_rank.and_then(|rank| rank.checked_rem(gpus.len())) {
        Some(index) => Device::open(&gpus[index].id()),
        None => Device::open(ours),
    }
}

pub fn open(open: &Open) -> Result<Device> {
    let backend = open.is_cuda.map(|is_cuda| {
        if is_cuda {
            Backend::Cuda
        } else {
            Backend::OpenCl
        }
    });

    match choose(open.device.as_deref(), backend, open.local_rank) {
        Err(error)
            if backend == Some(Backend::Cuda)
                && error.kind() == kiln::ErrorKind::Unavailable
                && open.device.is_none() =>
        {
            refuse!("{error}\nwith no GPU, `--device emulator` runs CUDA kernels on the CPU")
        }
        device => Ok(device?),
    }
}

impl From<&DeviceInfo> for DeviceSummary {
    fn from(info: &DeviceInfo) -> Self {
        // With an architecture, the emulator's winners would be offered to GPUs of that one.
        let arch = Arch::of(info).filter(|_| !info.is_emulated());
        Self {
            id: info.id(),
            name: info.name.clone(),
            backend: info.backend.to_string(),
            driver: info.driver_version.clone(),
            arch: arch.map(|arch| arch.to_string()),
            is_cpu: info.kind == DeviceKind::Cpu,
            is_emulated: info.is_emulated(),
        }
    }
}

/// Compiles for the device, or else for an architecture.
pub fn compile(
    build: &Build,
    files: &[Vec<u8>],
    arch: Option<String>,
    device: Option<&Device>,
) -> Result<(Compiled, Vec<Vec<u8>>)> {
    let started = Instant::now();
    let source = build.source_from(files.iter().map(Vec::as_slice).collect())?;
    let options = build.add_to(BuildOptions::new())?;
    let binary = match (device, arch) {
        (Some(device), _) => device.compile(&source, &options)?,
        (None, Some(arch)) => source.compile(arch.parse()?, &options)?,
        (None, None) => refuse!("no device is open"),
    };
    let about = Compiled {
        // Some formats list their kernels only once they are loaded.
        kernel: kernel_name(build, &binary).unwrap_or_else(|_| binary.name().into()),
        hash: blake3::Hash::from(binary.hash()).to_hex()[..16].into(),
        cached: binary.was_cached(),
        lookups: (binary.lookups().into_iter())
            .map(|(path, hash)| (path.into(), hash.map(|hash| crate::job::short(hash.into()))))
            .collect(),
        seconds: started.elapsed().as_secs_f64(),
        warnings: binary
            .diagnostics()
            .iter()
            .map(ToString::to_string)
            .collect(),
    };
    Ok((about, vec![Bundle::from(binary).to_bytes()]))
}

/// The kernel that the job names, or else the only one.
pub fn kernel_name(build: &Build, binary: &kiln::build::Binary) -> Result<String> {
    let names: Vec<_> = binary
        .signatures()
        .iter()
        .map(|signature| signature.name())
        .collect();
    let file = build.file.display();
    let default = binary.default_kernel().map(|kernel| kernel.name());
    match (build.kernel.as_deref().or(default), &names[..]) {
        (Some(name), _) => Ok(name.to_owned()),
        (None, []) => {
            let advice = match (binary.templates().first(), binary.diagnostics().first()) {
                (Some(name), _) => {
                    format!("for a template, name an instance with `--kernel`, as in -k '{name}'")
                }
                (None, Some(warning)) => warning.to_string(),
                (None, None) => "if it is a job, its name must end in .toml or .json".into(),
            };
            refuse!("{file} has no kernels; {advice}")
        }
        (None, _) => refuse!(
            "{file} has {} kernels; choose one with `--kernel`: {}",
            names.len(),
            names.join(", ")
        ),
    }
}
