//! What can be absent: a library, or one of its functions.

use std::fmt;
use std::path::PathBuf;
use std::sync::Arc;

use crate::library::{Function, Remedy, Spec};
use crate::toolkit::Target;

/// A library was not found, or could not be loaded.
#[derive(Clone)]
pub struct Error(Arc<Search>);

#[derive(Clone)]
struct Search {
    spec: &'static Spec,
    folders: Vec<PathBuf>,
    refusals: Vec<String>,
    /// What the advice has to suit.
    target: Target,
}

impl Error {
    /// `refusals` says why each file that was found is of no use.
    pub(crate) fn new(spec: &'static Spec, folders: Vec<PathBuf>, refusals: Vec<String>) -> Self {
        Self(Arc::new(Search {
            spec,
            folders,
            refusals,
            target: Target::default(),
        }))
    }

    pub(crate) fn for_target(mut self, target: Target) -> Self {
        Arc::make_mut(&mut self.0).target = target;
        self
    }

    /// The folders that were searched.
    pub fn searched(&self) -> &[PathBuf] {
        &self.0.folders
    }

    /// Whether there is no such library at all, as opposed to one that does not load.
    pub fn is_not_found(&self) -> bool {
        self.0.refusals.is_empty()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Search {
            spec,
            folders,
            refusals,
            target,
        } = &*self.0;
        if self.is_not_found() {
            let names = spec.file_names().join(" or ");
            write!(f, "{} was not found (looked for {names}", spec.title)?;
            f.write_str(" on the loader's path")?;
            for (index, folder) in folders.iter().enumerate() {
                let separator = if index == 0 { " and in " } else { ", " };
                write!(f, "{separator}{}", folder.display())?;
            }
        } else {
            write!(f, "{} did not load ({}", spec.title, refusals.join("; "))?;
        }
        match spec.remedy {
            Remedy::Text(text) => write!(f, "); {text}"),
            Remedy::Wheel(wheel) => write!(f, "); {}", target.advice(wheel)),
        }
    }
}

impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Error {}

/// The loaded library lacks a function.
#[derive(Clone, Copy)]
pub struct Missing(pub(crate) &'static Function);

impl Missing {
    /// The function's name.
    pub fn function(self) -> &'static str {
        self.0.name
    }

    /// The major and minor version of the library that brings the function.
    pub fn since(self) -> (u32, u32) {
        (self.0.since / 1000, self.0.since % 1000 / 10)
    }
}

impl PartialEq for Missing {
    fn eq(&self, other: &Self) -> bool {
        std::ptr::eq(self.0, other.0)
    }
}

impl Eq for Missing {}

impl fmt::Display for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Function { name, spec, .. } = self.0;
        if let Some((_, advice)) = spec.removed.iter().find(|(removed, _)| removed == name) {
            return write!(f, "{} lacks `{name}`; {advice}", spec.title);
        }
        let (major, minor) = self.since();
        write!(
            f,
            "{} lacks `{name}`; it needs {} {major}.{minor} or later",
            spec.title, spec.product
        )
    }
}

impl fmt::Debug for Missing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

impl std::error::Error for Missing {}

/// `CU_JIT_NUM_OPTIONS` was given as an option. It is a count, and today's drivers would read its
/// value as `CU_JIT_LTO`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct NotAnOption;

impl fmt::Display for NotAnOption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("CU_JIT_NUM_OPTIONS is a count, not an option; leave it out")
    }
}

impl std::error::Error for NotAnOption {}
