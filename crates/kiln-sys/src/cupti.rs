//! CUPTI's activity and callback APIs, which trace CUDA programs. Hardware counters are not bound.
//!
//! A record's struct gains a number and more fields in later releases, but keeps its first ones.
//! The oldest struct of each kind here, such as [`CUpti_ActivityKernel8`], reads the records of
//! every release from CUDA 11.8 on.

use crate::library::{Library, Origin, Remedy, Spec};
use crate::toolkit;

library_module!("generated/cupti.rs");

const WHEEL: &str = "nvidia-cuda-cupti";

static SPEC: Spec = Spec {
    title: "CUPTI",
    product: "CUDA",
    remedy: Remedy::Wheel(WHEEL),
    origin: Origin::Toolkit,
    linux: &["libcupti.so.13", "libcupti.so.12", "libcupti.so.11.8"],
    // Windows names carry the release, such as `cupti64_2025.3.0.dll`.
    windows: &["cupti64_*"],
    macos: &["libcupti.dylib"],
    removed: &[],
    prepare,
    resolve: Library::exported,
};

/// CUPTI works only with a driver of its own major version or a later one.
fn prepare(library: &Library) -> Result<(), String> {
    match toolkit::major(library.path()).zip(toolkit::installed_driver()) {
        Some((own, (major, minor))) if own > major => Err(format!(
            "is for CUDA {own}, but the driver supports only CUDA {major}.{minor}"
        )),
        _ => Ok(()),
    }
}
