//! What the emulator says when it refuses something or finds a bug.

use std::fmt;

/// What went wrong.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ReportKind {
    /// The PTX is damaged.
    InvalidPtx,
    /// Valid CUDA that the emulator lacks.
    Unsupported,
    /// A call's arguments or a launch's geometry are not allowed.
    InvalidValue,
    /// One of the emulator's limits on memory was reached.
    OutOfMemory,
    /// An access lies outside its allocation, or writes what is constant.
    OutOfBounds,
    /// An address is not a multiple of the access's size.
    Misaligned,
    /// An access to an allocation that was freed.
    UseAfterFree,
    /// Two accesses to one place have no order, and one of them writes.
    Race,
    /// A value that nothing wrote decided a branch, an address or a result.
    Uninitialized,
    /// Threads disagree on which barrier or warp operation they take part in.
    DivergentBarrier,
    /// Every thread waits for another.
    Deadlock,
    /// An `assert` failed.
    Assert,
    /// A `trap` ran, or a jump or call had no target.
    Trap,
    /// Calls nested too deeply.
    StackOverflow,
    /// The launch's stop flag was set.
    Stopped,
}

/// A line of source, or of the PTX where it has no line information.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Location {
    /// The file as the compiler named it, or `None` for the PTX itself.
    pub file: Option<String>,
    /// The line, from 1.
    pub line: u32,
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.line),
            None => write!(f, "PTX line {}", self.line),
        }
    }
}

/// One thread of a launch.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Thread {
    /// Its `blockIdx`.
    pub block: [u32; 3],
    /// Its `threadIdx`.
    pub thread: [u32; 3],
}

impl fmt::Display for Thread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let index = |index: [u32; 3]| match index {
            [x, 0, 0] => format!("{x}"),
            [x, y, 0] => format!("({x}, {y})"),
            [x, y, z] => format!("({x}, {y}, {z})"),
        };
        write!(
            f,
            "block {}, thread {}",
            index(self.block),
            index(self.thread)
        )
    }
}

/// A refusal, or a bug that was found. Its `Display` is the whole message.
#[derive(Clone, Debug)]
pub struct Report(Box<Details>);

#[derive(Clone, Debug)]
struct Details {
    kind: ReportKind,
    message: String,
    location: Option<Location>,
    thread: Option<Thread>,
    note: Option<String>,
}

impl Report {
    pub(crate) fn new(kind: ReportKind, message: impl Into<String>) -> Self {
        Self(Box::new(Details {
            kind,
            message: message.into(),
            location: None,
            thread: None,
            note: None,
        }))
    }

    pub(crate) fn at(mut self, location: Location) -> Self {
        self.0.location = Some(location);
        self
    }

    pub(crate) fn by(mut self, thread: Thread) -> Self {
        self.0.thread = Some(thread);
        self
    }

    /// Adds what follows the place in the message, such as the other side of a race.
    pub(crate) fn note(mut self, note: impl Into<String>) -> Self {
        self.0.note = Some(note.into());
        self
    }

    /// What went wrong.
    pub fn kind(&self) -> ReportKind {
        self.0.kind
    }

    /// The line at which it did.
    pub fn location(&self) -> Option<&Location> {
        self.0.location.as_ref()
    }

    /// The thread that did it.
    pub fn thread(&self) -> Option<Thread> {
        self.0.thread
    }
}

impl fmt::Display for Report {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)?;
        match (&self.0.location, &self.0.thread) {
            (Some(location), Some(thread)) => write!(f, " ({location}, {thread})")?,
            (Some(location), None) => write!(f, " ({location})")?,
            (None, Some(thread)) => write!(f, " ({thread})")?,
            (None, None) => {}
        }
        self.0
            .note
            .iter()
            .try_for_each(|note| write!(f, "; {note}"))
    }
}

impl std::error::Error for Report {}
