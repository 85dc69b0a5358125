//! `kiln devices`

use std::process::ExitCode;

use anyhow::bail;
use kiln::{Backend, Device, DeviceInfo};
use kiln_tune::DeviceSummary;
use serde_json::{Value, json};

use crate::exit::Outcome;
use crate::flags::Global;
use crate::{print, say};

pub const EMULATOR_HINT: &str =
    "`--device emulator` runs CUDA kernels on the CPU, and finds their bugs";

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_: Args, global: &Global) -> Outcome {
    let devices = chosen(global)?;
    if devices.is_empty() {
        let reason = |backend: Backend| {
            backend
                .devices()
                .err()
                .map(|error| format!("\n  {backend}: {error}"))
        };
        let reasons: String = [Backend::Cuda, Backend::OpenCl]
            .into_iter()
            .filter_map(reason)
            .collect();
        bail!("no CUDA or OpenCL device was found{reasons}\n{EMULATOR_HINT}");
    }
    if global.json {
        print::json(&json!({"devices": Value::from_iter(devices.iter().map(to_json))}))?;
        return Ok(ExitCode::SUCCESS);
    }
    let titles = ["device", "name", "kind", "units", "memory", "driver"].map(String::from);
    let row = |info: &DeviceInfo| {
        let arch = info
            .compute_capability
            .map(|(major, minor)| format!(", sm_{major}{minor}"));
        vec![
            info.id(),
            info.name.clone(),
            kind(info) + &arch.unwrap_or_default(),
            info.compute_units.to_string(),
            print::bytes(info.memory_bytes),
            format!("{} {}", info.platform, info.driver_version),
        ]
    };
    print::table(&Vec::from_iter(
        [titles.to_vec()].into_iter().chain(devices.iter().map(row)),
    ))?;
    if global.device.is_none() {
        say!("\n{EMULATOR_HINT}")?;
    }
    Ok(ExitCode::SUCCESS)
}

/// The device that `--device` names, or else all.
pub fn chosen(global: &Global) -> kiln::Result<Vec<DeviceInfo>> {
    match &global.device {
        Some(name) => Ok(vec![Device::open(name)?.info().clone()]),
        None => Ok(Device::list()),
    }
}

fn kind(info: &DeviceInfo) -> String {
    format!("{:?}", info.kind).to_lowercase()
}

/// It has all the fields of the other subcommands' `device`.
fn to_json(info: &DeviceInfo) -> Value {
    let DeviceSummary { arch, is_cpu, .. } = info.into();
    json!({
        "id": info.id(),
        "backend": info.backend.to_string(),
        "name": info.name,
        "vendor": info.vendor,
        "platform": info.platform,
        "driver": info.driver_version,
        "arch": arch,
        "is_cpu": is_cpu,
        "is_emulated": info.is_emulated(),
        "kind": kind(info),
        "compute_capability": info.compute_capability,
        "compute_units": info.compute_units,
        "clock_mhz": info.clock_mhz,
        "memory_bytes": info.memory_bytes,
        "max_allocation_bytes": info.max_allocation_bytes,
        "cache_bytes": info.cache_bytes,
        "max_block_threads": info.max_block_threads,
        "max_block": info.max_block,
        "max_grid": info.max_grid,
        "max_shared_bytes": info.max_shared_bytes,
        "warp_size": info.warp_size,
        "alignment": info.alignment,
        "extensions": info.extensions,
    })
}
