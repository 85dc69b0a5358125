//! The one error type.

use std::fmt;
use std::sync::Arc;

use crate::format::BuildReport;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What calls into another library may fail with. `?` converts any error into it.
pub type ForeignError = Box<dyn std::error::Error + Send + Sync>;

/// What went wrong, for programs that react to errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ErrorKind {
    /// No driver, library or device fits the request.
    Unavailable,
    /// The device or its driver lacks the feature.
    Unsupported,
    /// A file could not be read or written.
    Io,
    /// A length, range, option or name is not valid.
    InvalidInput,
    /// The kernel source did not compile, link or load.
    Build,
    /// The module has no kernel or variable of that name.
    NotFound,
    /// An argument does not fit the kernel's parameter.
    Argument,
    /// The grid, block or shared memory is beyond a limit.
    Geometry,
    /// The resource belongs to another device.
    WrongDevice,
    /// The device, the host or the limit has no room.
    OutOfMemory,
    /// A call was not allowed during native stream capture.
    Capture,
    /// Work on the device failed, and the device cannot be used again.
    Fault,
    /// Any other failure that the driver reported.
    Driver,
    /// Your own code or another library failed: see [`Error::other`].
    Other,
    /// A checked kernel was about to do wrong, and did not. The device goes on.
    Check,
}

/// A failure, with a message that names its cause.
///
/// ```
/// # use kiln::prelude::*;
/// # let device = Device::best()?;
/// # let stream = device.stream()?;
/// let mut buffer = stream.zeros::<u8>(2)?;
/// let error = stream.write(&mut buffer, &[1, 2, 3]).unwrap_err();
/// assert_eq!(error.kind(), kiln::ErrorKind::InvalidInput);
/// assert!(!error.is_fatal());
/// # Ok::<(), kiln::Error>(())
/// ```
#[derive(Clone)]
pub struct Error(Arc<Details>);

#[derive(Clone)]
struct Details {
    kind: ErrorKind,
    message: String,
    call: Option<&'static str>,
    code: Option<i64>,
    report: Option<BuildReport>,
    wrapped: Option<Arc<dyn std::error::Error + Send + Sync>>,
}

impl Error {
    #[cold]
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        Self(Arc::new(Details {
            kind,
            message: message.into(),
            call: None,
            code: None,
            report: None,
            wrapped: None,
        }))
    }

    /// Wraps any error or text, so that it can end a closure that returns kiln's errors, such as
    /// a recording. One of kiln's own is returned as it is.
    pub fn other(error: impl Into<ForeignError>) -> Self {
        match error.into().downcast::<Self>() {
            Ok(own) => *own,
            Err(other) => Self::wrapping(ErrorKind::Other, other),
        }
    }

    fn wrapping(kind: ErrorKind, cause: ForeignError) -> Self {
        let mut error = Self::new(kind, cause.to_string());
        Arc::make_mut(&mut error.0).wrapped = Some(cause.into());
        error
    }

    /// The error that [`other`](Self::other) wrapped.
    pub fn get_ref(&self) -> Option<&(dyn std::error::Error + Send + Sync + 'static)> {
        self.0.wrapped.as_deref()
    }

    /// Gives a wrapped error the kind of the work that it ended.
    pub(crate) fn classed(mut self, kind: ErrorKind, doing: &str) -> Self {
        if self.kind() != ErrorKind::Other {
            return self;
        }
        Arc::make_mut(&mut self.0).kind = kind;
        self.context(doing)
    }

    /// Notes the C function that failed, and what it returned.
    pub(crate) fn in_call(mut self, call: &'static str, code: Option<i64>) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.call = Some(call);
        details.code = code;
        self
    }

    /// Says what was being done, ahead of the cause.
    pub(crate) fn context(mut self, doing: impl fmt::Display) -> Self {
        let details = Arc::make_mut(&mut self.0);
        details.message = format!("{doing}: {}", details.message);
        self
    }

    pub(crate) fn with_report(mut self, report: BuildReport) -> Self {
        Arc::make_mut(&mut self.0).report = Some(report);
        self
    }

    /// The logs of the build that failed, if one did.
    pub fn report(&self) -> Option<&BuildReport> {
        self.0.report.as_ref()
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.0.kind
    }

    /// The driver function that failed, if one did.
    pub fn call(&self) -> Option<&'static str> {
        self.0.call
    }

    /// The raw code that [`call`](Self::call) returned.
    pub fn code(&self) -> Option<i64> {
        self.0.code
    }

    /// Whether the device is lost. Every later call on it returns this same error.
    pub fn is_fatal(&self) -> bool {
        self.0.kind == ErrorKind::Fault
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// `main` and `unwrap` print this, so it shows the message unescaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{:?}]", self.0.message, self.0.kind)
    }
}

impl std::error::Error for Error {
    fn source(&self) -> Option<&(dyn std::error::Error + 'static)> {
        self.get_ref().map(|wrapped| wrapped as _)
    }
}

// It never changes once made. Only the wrapped error hides that from the compiler.
impl std::panic::UnwindSafe for Error {}
impl std::panic::RefUnwindSafe for Error {}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::wrapping(ErrorKind::Io, error.into())
    }
}

impl From<ForeignError> for Error {
    fn from(error: ForeignError) -> Self {
        Self::other(error)
    }
}

impl From<kiln_sys::Error> for Error {
    fn from(error: kiln_sys::Error) -> Self {
        Self::new(ErrorKind::Unavailable, error.to_string())
    }
}

impl From<kiln_sys::Missing> for Error {
    fn from(missing: kiln_sys::Missing) -> Self {
        Self::new(ErrorKind::Unsupported, missing.to_string()).in_call(missing.function(), None)
    }
}

/// Returns an error of the given kind, with a formatted message.
macro_rules! bail {
    ($kind:ident, $($message:tt)*) => {
        return Err($crate::Error::new($crate::ErrorKind::$kind, format!($($message)*)).into())
    };
}
pub(crate) use bail;
