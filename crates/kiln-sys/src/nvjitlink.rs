//! nvJitLink, which links PTX, cubins and LTO IR at run time. It needs no GPU.

use std::ffi::c_void;

use crate::library::{Function, Library, Origin, Remedy, Spec};

library_module!("generated/nvjitlink.rs");

pub(crate) const WHEEL: &str = "nvidia-nvjitlink";

static SPEC: Spec = Spec {
    title: "nvJitLink",
    product: "CUDA",
    remedy: Remedy::Wheel(WHEEL),
    origin: Origin::Toolkit,
    linux: &["libnvJitLink.so.13", "libnvJitLink.so.12"],
    windows: &["nvJitLink_130_0.dll", "nvJitLink_120_0.dll"],
    macos: &["libnvJitLink.dylib"],
    removed: &[],
    prepare: |_| Ok(()),
    resolve,
};

/// The first releases of CUDA 12 export only names that carry a version.
fn resolve(library: &Library, function: &Function) -> *mut c_void {
    match library.exported(function) {
        address if address.is_null() => library.symbol(&format!("__{}_12_0", function.name)),
        address => address,
    }
}
