//! The one error type.

use std::fmt;

/// The result of every fallible call.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong, for programs that react to errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "tuner", derive(serde::Serialize, serde::Deserialize))]
#[non_exhaustive]
pub enum ErrorKind {
    /// A job, argument, file or device cannot be used. Nothing was launched.
    Input,
    /// The launch or its buffers are more than the device can take. Nothing was launched.
    Limit,
    /// The kernel did not compile.
    Compile,
    /// The kernel ran for too long.
    Timeout,
    /// The kernel crashed or wrote outside a buffer, or the driver failed.
    Runtime,
    /// The kernel's output differs from the reference.
    Incorrect,
}

/// A failure, with a message that names its cause.
#[derive(Clone)]
#[cfg_attr(feature = "tuner", derive(serde::Serialize, serde::Deserialize))]
pub struct Error {
    kind: ErrorKind,
    message: String,
    #[cfg_attr(
        feature = "tuner",
        serde(default, skip_serializing_if = "std::ops::Not::not")
    )]
    #[cfg_attr(not(feature = "tuner"), allow(dead_code))]
    is_outside: bool,
}

impl Error {
    pub(crate) fn new(kind: ErrorKind, message: impl Into<String>) -> Self {
        let message = message.into();
        Self {
            kind,
            message,
            is_outside: false,
        }
    }

    pub(crate) fn input(message: impl Into<String>) -> Self {
        Self::new(ErrorKind::Input, message)
    }

    /// Says where the failure is, ahead of the cause.
    pub(crate) fn at(self, place: impl fmt::Display) -> Self {
        let message = format!("{place}: {}", self.message);
        Self { message, ..self }
    }

    #[cfg(feature = "tuner")]
    pub(crate) fn with_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    /// Says whether the cause may lie outside the kernel, as when another program has filled the
    /// device's memory or has ended a worker.
    pub(crate) fn outside_if(self, is_outside: bool) -> Self {
        Self { is_outside, ..self }
    }

    #[cfg(feature = "tuner")]
    pub(crate) fn is_outside(&self) -> bool {
        self.is_outside
    }

    pub(crate) fn reading(path: &std::path::Path, cause: impl fmt::Display) -> Self {
        Self::input(format!("cannot read {}: {cause}", path.display()))
    }

    /// The class of the failure.
    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}

impl From<kiln::Error> for Error {
    fn from(error: kiln::Error) -> Self {
        if let Some(own) = error
            .get_ref()
            .and_then(|cause| cause.downcast_ref::<Self>())
        {
            return Self::new(own.kind, error.to_string());
        }
        let kind = match error.kind() {
            kiln::ErrorKind::Build => ErrorKind::Compile,
            kiln::ErrorKind::Fault | kiln::ErrorKind::Driver | kiln::ErrorKind::Check => {
                ErrorKind::Runtime
            }
            kiln::ErrorKind::Geometry | kiln::ErrorKind::OutOfMemory => ErrorKind::Limit,
            _ => ErrorKind::Input,
        };
        Self::new(kind, error.to_string()).outside_if(error.kind() == kiln::ErrorKind::OutOfMemory)
    }
}

/// The result has the kind `Other`, and [`get_ref`](kiln::Error::get_ref) gives this error back.
impl From<Error> for kiln::Error {
    fn from(error: Error) -> Self {
        Self::other(error)
    }
}

impl From<std::io::Error> for Error {
    fn from(error: std::io::Error) -> Self {
        Self::input(error.to_string())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

// `main` and `unwrap` print this, so it shows the message unescaped.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} [{:?}]", self.message, self.kind)
    }
}

impl std::error::Error for Error {}

/// Returns an error that blames the input.
macro_rules! refuse {
    ($($message:tt)*) => {
        return Err($crate::Error::input(format!($($message)*)))
    };
}
pub(crate) use refuse;
