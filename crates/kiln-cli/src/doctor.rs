//! `kiln doctor`

use std::fmt::Display;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

use anyhow::{Context, bail, ensure};
use kiln::cache::Cache;
use kiln::prelude::*;
use kiln::sys::toolkit::{self, Target};
use kiln::sys::{cuda, cupti, nvjitlink, nvrtc, opencl};
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::flags::Global;
use crate::{devices, print, say};

#[derive(clap::Args)]
pub struct Args {}

struct Finding {
    /// What scripts know it by.
    id: String,
    name: String,
    /// What was found, or why nothing was.
    found: Result<String, String>,
}

pub fn run(_: Args, global: &Global) -> Outcome {
    let gpus = Backend::Cuda.devices().unwrap_or_default();
    let capability = gpus.first().and_then(|gpu| gpu.compute_capability);
    let target = Target {
        arch: capability.map(|(major, minor)| major * 10 + minor),
        ..Target::default()
    };
    let compiler = target.nvrtc();
    let linker = toolkit::nvjitlink_for(compiler.as_deref().ok());
    let mut findings = vec![
        library(
            "cuda-driver",
            "CUDA driver",
            cuda::api().map(|api| api.path()),
        ),
        finding(
            "nvrtc",
            "NVRTC, to compile CUDA",
            suitable(
                compiler.clone(),
                target,
                toolkit::NVRTC_WHEEL,
                // SAFETY: the file was found under NVRTC's name.
                |path| unsafe { nvrtc::Api::open(path) },
            ),
        ),
        finding(
            "cuda-headers",
            "CUDA headers, such as cuda_fp16.h",
            headers(compiler.as_deref().ok(), target),
        ),
        finding(
            "nvjitlink",
            "nvJitLink, to link CUDA",
            suitable(
                linker,
                target,
                toolkit::NVJITLINK_WHEEL, // SAFETY: the file was found under nvJitLink's name.
                |path| unsafe { nvjitlink::Api::open(path) },
            ),
        ),
        library(
            "cupti",
            "CUPTI, for exact kernel times",
            cupti::api().map(|api| api.path()),
        ),
        library(
            "opencl-loader",
            "OpenCL loader",
            opencl::api().map(|api| api.path()),
        ),
        finding("cache", "compile cache", cache()),
    ];
    for (id, backend) in [
        ("cuda-devices", Backend::Cuda),
        ("opencl-devices", Backend::OpenCl),
    ] {
        let count = backend.devices().map(|devices| devices.len());
        findings.push(finding(id, &format!("{backend} devices"), count));
    }
    let trials = devices::chosen(global)?
        .into_iter()
        .map(|info| finding(&info.id(), &info.to_string(), try_out(&info.id())));
    let trials: Vec<_> = trials.collect();
    let is_ready = trials.iter().any(|trial| trial.found.is_ok());
    findings.extend(trials);
    // It is never chosen unasked, so it does not make a machine ready.
    if global.device.is_none() {
        let found = try_out("emulator").map(|_| devices::EMULATOR_HINT);
        findings.push(finding("emulator", "CUDA emulator", found));
    }

    if global.json {
        let to_json = |Finding { id, name, found }: &Finding| {
            let (Ok(detail) | Err(detail)) = found;
            json!({"id": id, "name": name, "ok": found.is_ok(), "detail": detail})
        };
        print::json(
            &json!({"ready": is_ready, "checks": Value::from_iter(findings.iter().map(to_json))}),
        )?;
    } else {
        for Finding { name, found, .. } in &findings {
            match found {
                Ok(detail) => say!("ok   {name}: {detail}")?,
                Err(cause) => say!("no   {name}: {cause}")?,
            }
        }
        say!(
            "\n{}",
            if is_ready {
                "kiln can run kernels here"
            } else {
                "no device can run kernels"
            }
        )?;
    }
    Ok(if is_ready {
        ExitCode::SUCCESS
    } else {
        ExitCode::FAILURE
    })
}

fn finding(id: &str, name: &str, found: Result<impl Display, impl Display>) -> Finding {
    Finding {
        id: id.into(),
        name: name.into(),
        found: found
            .map(|detail| detail.to_string())
            .map_err(|cause| format!("{cause:#}")),
    }
}

fn library(id: &str, name: &str, path: Result<&Path, impl Display>) -> Finding {
    finding(id, name, path.map(Path::display))
}

/// The copy of a library that kiln would use, if it loads and suits the driver and the GPU.
fn suitable<Api>(
    path: Result<PathBuf, kiln::sys::Error>,
    target: Target,
    wheel: &str,
    load: impl FnOnce(&Path) -> Result<Api, kiln::sys::Error>,
) -> anyhow::Result<String> {
    let path = path?;
    if let Some(mismatch) = target.mismatch(&path, wheel) {
        bail!(mismatch);
    }
    load(&path)?;
    Ok(path.display().to_string())
}

fn headers(compiler: Option<&Path>, target: Target) -> anyhow::Result<String> {
    let folders = compiler.map_or(Vec::new(), nvrtc::include_dirs_of);
    let folder = folders
        .iter()
        .find(|folder| folder.join("cuda_fp16.h").exists());
    let advice = || format!("not found; {}", target.advice(toolkit::HEADER_WHEELS));
    Ok(folder.with_context(advice)?.display().to_string())
}

fn cache() -> anyhow::Result<String> {
    let cache = Cache::from_env()?;
    let folder = cache.folder();
    let probe = || {
        std::fs::create_dir_all(folder)?;
        kiln_tune::OutputFile::check(folder.join("probe"))
    };
    probe()
        .with_context(|| format!("{} cannot be written; set KILN_CACHE_DIR", folder.display()))?;
    Ok(folder.display().to_string())
}

/// Compiles a kernel afresh, runs it and checks its output.
fn try_out(id: &str) -> anyhow::Result<&'static str> {
    let cuda = "__global__ void triple(int* y) { y[blockIdx.x * blockDim.x + threadIdx.x] *= 3; }";
    let opencl = "kernel void triple(global int* y) { y[get_global_id(0)] *= 3; }";
    let source = Source::cuda("doctor.cu", cuda).or(Source::opencl("doctor.cl", opencl));
    let device = Device::open(id)?;
    let kernel = device
        .build(&source, &BuildOptions::new().cache(None))?
        .kernel("triple")?;
    let stream = device.stream()?;
    let mut y = stream.upload(&[1, 2, 3, 4])?;
    // SAFETY: each of the four threads touches its own element.
    unsafe { stream.launch(&kernel, Dims::global(4), (&mut y,))? };
    let found = stream.download(&y)?;
    ensure!(
        found == [3, 6, 9, 12],
        "a test kernel gave {found:?}, and not [3, 6, 9, 12]"
    );
    Ok("a test kernel builds and runs")
}
