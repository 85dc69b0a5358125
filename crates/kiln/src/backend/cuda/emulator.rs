//! The emulator, which is a second CUDA driver under this same backend.
//!
//! With the feature `emulator` it is built in, beside NVIDIA's. Under `kiln emulate` it is the
//! system's driver, and is known by its devices' name.

use std::borrow::Cow;
use std::sync::OnceLock;

use kiln_sys::cuda::{Api, CUcontext, CUresult};

use crate::format::BuildOptions;
use crate::{DeviceInfo, Result};

/// As `kiln_emulator::driver::DEVICE_NAME`, which is absent without the feature.
pub(super) const DEVICE_NAME: &str = "kiln emulator";

static DEVICES: OnceLock<Result<Vec<DeviceInfo>>> = OnceLock::new();

#[cfg(feature = "emulator")]
pub(super) fn api() -> Result<&'static Api> {
    Ok(kiln_emulator::driver::api())
}

#[cfg(not(feature = "emulator"))]
pub(super) fn api() -> Result<&'static Api> {
    crate::error::bail!(
        Unavailable,
        "this program was built without the emulator; turn on kiln's feature `emulator`, or run \
         it with `kiln emulate`"
    )
}

pub(crate) fn devices() -> Result<Vec<DeviceInfo>> {
    DEVICES
        .get_or_init(|| super::discover::list(api()?, true))
        .clone()
}

/// The built-in emulator, if the program has asked for it.
pub(super) fn in_use() -> Option<&'static Api> {
    DEVICES.get()?.as_ref().ok().and(api().ok())
}

/// Whether a context is the built-in emulator's. Its handles are odd, and so never a driver's.
pub(super) fn owns(context: CUcontext) -> bool {
    // SAFETY: the emulator looks a handle up before it uses it.
    let knows = |api: &Api| unsafe { api.cuCtxGetApiVersion(context, &mut 0) };
    api().is_ok_and(|api| knows(api) == Ok(CUresult::CUDA_SUCCESS))
}

/// The emulator runs PTX, and its reports give source lines. It has no optimiser to link with.
pub(super) fn adapt<'a>(
    options: &'a BuildOptions,
    device: &DeviceInfo,
    has_source: bool,
) -> Cow<'a, BuildOptions> {
    if !device.is_emulated() {
        return Cow::Borrowed(options);
    }
    let mut options = options.clone();
    options.compiler.line_info |= has_source;
    // LTO with JIT options stays the error that it is on a GPU.
    options.compiler.lto &= !options.jit.is_empty();
    Cow::Owned(options)
}
