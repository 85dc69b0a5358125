//! Choosing a device by name, or the best one.

use super::{Backend, DeviceInfo, DeviceKind};
use crate::Result;
use crate::error::bail;

pub(crate) fn best() -> Result<DeviceInfo> {
    if let Some(name) = std::env::var_os("KILN_DEVICE").filter(|name| !name.is_empty()) {
        return by_name(&name.to_string_lossy()).map_err(|error| error.context("KILN_DEVICE"));
    }
    let mut reasons = String::new();
    for backend in Backend::ALL {
        match backend.devices().map(preferred) {
            Ok(Some(device)) => return Ok(device),
            Ok(None) => {}
            Err(error) => reasons += &format!("\n  {backend}: {error}"),
        }
    }
    bail!(Unavailable, "no CUDA or OpenCL device was found{reasons}")
}

pub(crate) fn by_name(name: &str) -> Result<DeviceInfo> {
    let (prefix, index) = match name.split_once(':') {
        Some((prefix, index)) => (prefix, Some(index.trim().parse::<usize>())),
        None => (name, None),
    };
    let is_emulator = prefix.trim().eq_ignore_ascii_case("emulator");
    let is_named =
        |backend: &Backend| is_emulator || prefix.trim().eq_ignore_ascii_case(backend.prefix());
    let (Some(backend), Ok(index)) = (Backend::ALL.into_iter().find(is_named), index.transpose())
    else {
        bail!(
            InvalidInput,
            "`{name}` is not a device; write `cuda`, `opencl`, `emulator`, or one with an index like `cuda:0`"
        );
    };
    let devices = if is_emulator {
        crate::backend::emulated_devices()?
    } else {
        backend.devices()?
    };
    let known: Vec<_> = devices.iter().map(DeviceInfo::to_string).collect();
    let found = match index {
        Some(index) => devices.into_iter().nth(index),
        None => preferred(devices),
    };
    match found {
        Some(device) => Ok(device),
        None => bail!(
            Unavailable,
            "there is no device `{name}`; {backend} has {}",
            known.join(", ")
        ),
    }
}

fn preferred(devices: Vec<DeviceInfo>) -> Option<DeviceInfo> {
    devices.into_iter().min_by_key(|device| match device.kind {
        DeviceKind::Gpu => 0,
        DeviceKind::Cpu => 1,
        DeviceKind::Other => 2,
    })
}
