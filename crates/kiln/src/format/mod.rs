//! The plain data of a build: sources, options, binaries, signatures and diagnostics.
//!
//! The backends and [`build`](crate::build), which exports the public types, both speak in these.
//! Nothing here calls a compiler or a driver.

mod arch;
mod binary;
mod bundle;
pub(crate) mod cubin;
mod jit_options;
pub(crate) mod log;
pub(crate) mod names;
mod options;
pub(crate) mod ptx;
mod report;
pub mod signature;
mod source;
pub(crate) mod symbols;
#[cfg(test)]
mod version_1;

use std::ffi::CString;

pub use arch::{Arch, Usage};
pub use binary::{Binary, Format};
pub(crate) use binary::{Contents, Variable, Variables};
pub use bundle::Bundle;
pub(crate) use jit_options::BoundMemory;
pub use jit_options::JitOptions;
pub(crate) use options::CompilerOptions;
pub use options::{BuildOptions, Compiler, Standard};
pub use report::{
    BinaryType, BuildInfo, BuildReport, BuildStatus, Diagnostic, JitReport, Severity,
};
pub use source::Source;
pub(crate) use source::Unit;

use crate::{Error, ErrorKind, Result};

pub(crate) fn invalid_input(message: String) -> Error {
    Error::new(ErrorKind::InvalidInput, message)
}

pub(crate) fn c_string(text: &str) -> Result<CString> {
    CString::new(text).map_err(|_| invalid_input(format!("{text:?} must not hold a NUL")))
}
