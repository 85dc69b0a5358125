//! What compilers, linkers and drivers said about a build.

use std::fmt;
use std::time::Duration;

use kiln_sys::opencl::ProgramBuildInfo;

use crate::cache::wire::{Wire, wire_enum, wire_struct};
use crate::{Error, ErrorKind};

/// Errors past this many are left out of a message, though not out of [`Error::diagnostics`].
const ERRORS_SHOWN: usize = 20;

/// How much a diagnostic matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Severity {
    /// The build failed.
    Error,
    /// The build went on.
    Warning,
    /// More about the diagnostic before it, or a remark.
    Note,
}

/// One message of a compiler or linker.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Diagnostic {
    /// How much it matters.
    pub severity: Severity,
    /// The source or header, by the path that the user gave or that led to it.
    pub file: Option<String>,
    /// From 1.
    pub line: Option<u32>,
    /// In characters, from 1.
    pub column: Option<u32>,
    /// It may have several lines.
    pub message: String,
    /// The text of that line, if it is in one of the user's files.
    pub source_line: Option<String>,
}

/// All that was said about a build, whether it succeeded or failed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct BuildReport {
    /// Errors, warnings and notes.
    pub diagnostics: Vec<Diagnostic>,
    /// The compilers' own words.
    pub log: String,
    /// What the CUDA driver reported, if it was given the code.
    pub jit: Option<JitReport>,
    pub(crate) opencl: Vec<(ProgramBuildInfo, BuildInfo)>,
}

/// The outputs of the CUDA driver's compiler and linker.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct JitReport {
    /// The time spent compiling and linking.
    pub wall_time: Duration,
    /// The block size reached, if [`JitOptions::threads_per_block`](super::JitOptions) asked for one.
    pub threads_per_block: Option<u32>,
    /// The whole information log.
    pub info_log: String,
    /// The whole error log.
    pub error_log: String,
}

/// An OpenCL driver's answer to a [`ProgramBuildInfo`] query.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum BuildInfo {
    /// The answer to `BuildStatus`.
    Status(BuildStatus),
    /// The answer to `BuildOptions`.
    Options(String),
    /// The answer to `BuildLog`.
    Log(String),
    /// The answer to `BinaryType`.
    BinaryType(BinaryType),
}

/// How an OpenCL program's last build ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(missing_docs, reason = "each is the CL_BUILD_ constant of its name")]
pub enum BuildStatus {
    None,
    Error,
    Success,
    InProgress,
}

/// What an OpenCL program holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(
    missing_docs,
    reason = "each is the CL_PROGRAM_BINARY_TYPE_ constant of its name"
)]
pub enum BinaryType {
    None,
    CompiledObject,
    Library,
    Executable,
    /// A kind that an extension adds.
    Other(u32),
}

wire_enum!(Severity { 0 => Error, 1 => Warning, 2 => Note });
wire_struct!(Diagnostic {
    severity,
    file,
    line,
    column,
    message,
    source_line
});

impl Diagnostic {
    pub(crate) fn new(severity: Severity, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            severity,
            file: None,
            line: None,
            column: None,
            message,
            source_line: None,
        }
    }

    pub(crate) fn is_error(&self) -> bool {
        self.severity == Severity::Error
    }
}

impl BuildReport {
    /// The OpenCL driver's answer about the program, after a failed build too. `None` on CUDA.
    pub fn query(&self, query: ProgramBuildInfo) -> Option<&BuildInfo> {
        self.opencl
            .iter()
            .find(|(asked, _)| *asked == query)
            .map(|(_, answer)| answer)
    }

    /// Adds what a later step said.
    pub(crate) fn append(&mut self, later: Self) {
        self.diagnostics.extend(later.diagnostics);
        self.log += &later.log;
        self.jit = later.jit.or(self.jit.take());
        self.opencl = later.opencl;
    }

    /// The error of a failed step. `cause` stands in if the log names none.
    pub(crate) fn into_error(mut self, what_failed: &str, cause: &dyn fmt::Display) -> Error {
        if !self.diagnostics.iter().any(Diagnostic::is_error) {
            let message = format!("{cause}\n{}", self.log.trim());
            self.diagnostics
                .push(Diagnostic::new(Severity::Error, message.trim()));
        }
        let mut errors = self
            .diagnostics
            .iter()
            .filter(|diagnostic| diagnostic.is_error());
        let shown: String = errors
            .by_ref()
            .take(ERRORS_SHOWN)
            .map(|error| format!("\n{error}"))
            .collect();
        let message = match errors.count() {
            0 => format!("{what_failed}:{shown}"),
            more => format!("{what_failed}:{shown}\nand {more} more errors"),
        };
        Error::new(ErrorKind::Build, message).with_report(self)
    }
}

impl Error {
    /// The messages of the build that failed. Other errors have none.
    pub fn diagnostics(&self) -> &[Diagnostic] {
        self.report().map_or(&[], |report| &report.diagnostics)
    }
}

impl fmt::Display for Severity {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&format!("{self:?}").to_lowercase())
    }
}

/// Reads `file:line:column: error: message`.
impl fmt::Display for Diagnostic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let Some(file) = &self.file {
            write!(f, "{file}:")?;
            [self.line, self.column]
                .iter()
                .flatten()
                .try_for_each(|number| write!(f, "{number}:"))?;
            f.write_str(" ")?;
        }
        write!(f, "{}: {}", self.severity, self.message)
    }
}
