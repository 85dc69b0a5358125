//! Connects the profiler to OpenCL, by replacing functions in the table of kiln-sys.

use std::ptr::NonNull;
use std::sync::Once;

pub use kiln_record::opencl::synchronize;
use kiln_sys::opencl;

use crate::backend::profile::or_null;

/// Adds OpenCL to the open recording. The replacements are never removed: with no recording, each
/// checks a flag and calls the original.
pub fn attach() {
    static INSTALLED: Once = Once::new();
    let Ok(api) = opencl::api() else {
        return;
    };
    // SAFETY: the addresses are read before any is replaced, each replacement has the signature of
    // the function that it is named after, and all are static.
    INSTALLED.call_once(|| unsafe {
        for hook in kiln_record::opencl::hooks(|hook| or_null(api.address(hook.name))) {
            if let Some(replacement) = hook.replacement.and_then(NonNull::new) {
                api.intercept(hook.name, replacement);
            }
        }
    });
    kiln_record::opencl::attach();
}
