//! Failures, and their way to the program as a code and a text.

use std::cell::RefCell;
use std::ffi::c_char;
use std::panic::{AssertUnwindSafe, catch_unwind};
use std::sync::Arc;

use kiln_sys::cuda::CUresult;

use super::program::{self, Out};
use crate::{Report, ReportKind};

pub type Result<T = ()> = std::result::Result<T, Failure>;

#[derive(Clone, Debug)]
pub struct Failure {
    pub code: CUresult,
    pub message: Arc<str>,
}

impl Failure {
    pub fn new(code: CUresult, message: String) -> Self {
        Self {
            code,
            message: message.into(),
        }
    }

    /// The same failure with a code that says that the context is lost.
    pub fn into_fault(self) -> Self {
        let code = if self.is_fault() {
            self.code
        } else {
            CUresult::CUDA_ERROR_LAUNCH_FAILED
        };
        Self { code, ..self }
    }

    fn is_fault(&self) -> bool {
        matches!(self.code.0, 700 | 702 | 710 | 714..=719)
    }
}

impl From<Report> for Failure {
    fn from(report: Report) -> Self {
        let code = match report.kind() {
            ReportKind::InvalidPtx => CUresult::CUDA_ERROR_INVALID_PTX,
            ReportKind::Unsupported => CUresult::CUDA_ERROR_NOT_SUPPORTED,
            ReportKind::InvalidValue => CUresult::CUDA_ERROR_INVALID_VALUE,
            ReportKind::OutOfMemory => CUresult::CUDA_ERROR_OUT_OF_MEMORY,
            ReportKind::OutOfBounds | ReportKind::UseAfterFree => {
                CUresult::CUDA_ERROR_ILLEGAL_ADDRESS
            }
            ReportKind::Misaligned => CUresult::CUDA_ERROR_MISALIGNED_ADDRESS,
            ReportKind::Assert => CUresult::CUDA_ERROR_ASSERT,
            ReportKind::StackOverflow => CUresult::CUDA_ERROR_HARDWARE_STACK_ERROR,
            _ => CUresult::CUDA_ERROR_LAUNCH_FAILED,
        };
        Self::new(code, report.to_string())
    }
}

thread_local! {
    static LAST: RefCell<Option<Failure>> = const { RefCell::new(None) };
}

/// Turns a panic, which must neither cross into C nor end the thread that runs kernels, into a failure.
pub fn contained<T>(work: impl FnOnce() -> Result<T>) -> Result<T> {
    catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| {
        fail!(
            CUDA_ERROR_UNKNOWN,
            "the emulator panicked, which is a bug in kiln"
        )
    })
}

/// Runs a driver function, and keeps its failure for `cuGetErrorString`.
pub fn status(function: impl FnOnce() -> Result) -> CUresult {
    let Err(failure) = contained(function) else {
        return CUresult::CUDA_SUCCESS;
    };
    let code = failure.code;
    let is_refusal = [
        CUresult::CUDA_ERROR_NOT_SUPPORTED,
        CUresult::CUDA_ERROR_NO_BINARY_FOR_GPU,
        CUresult::CUDA_ERROR_INVALID_PTX,
    ];
    if is_refusal.contains(&code) {
        program::warn(&failure.message);
    }
    // This fails while the thread ends, when the code has to do.
    let _ = LAST.try_with(|last| last.replace(Some(failure)));
    code
}

fn name_of(code: CUresult, text: Out<*const c_char>) -> Result<&'static str> {
    text.set(std::ptr::null())?;
    code.name()
        .ok_or_else(|| failure!(CUDA_ERROR_INVALID_VALUE, "{} is not an error code", code.0))
}

pub fn cuGetErrorName(code: CUresult, text: Out<*const c_char>) -> Result {
    text.set(program::keep_text(name_of(code, text)?))
}

pub fn cuGetErrorString(code: CUresult, text: Out<*const c_char>) -> Result {
    let name = name_of(code, text)?;
    let last = LAST.try_with(|last| last.borrow().clone()).ok().flatten();
    text.set(
        match (
            last.filter(|last| last.code == code),
            name.strip_prefix("CUDA_ERROR_"),
        ) {
            (Some(last), _) => program::keep_text(&last.message),
            (None, Some(words)) => program::keep_text(&words.to_lowercase().replace('_', " ")),
            (None, None) => program::keep_text("no error"),
        },
    )
}
