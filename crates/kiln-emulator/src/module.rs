//! Loaded PTX: its variables and kernels.

use crate::launch::{Launch, Statistics};
use crate::memory::{Memory, Region};
use crate::report::{Location, Report, ReportKind};

pub(crate) struct Lines;

impl Lines {
    pub fn of(&self, line: u32) -> Location {
        Location { file: None, line }
    }
}

/// PTX that was loaded into a [`Memory`]. Its variables are freed when it and all its kernels are dropped.
#[derive(Clone, Debug)]
pub struct Module(());

/// A kernel of a [`Module`]. Clones are cheap.
#[derive(Clone, Debug)]
pub struct Kernel(std::convert::Infallible);

/// Where one argument lies in [`Launch::arguments`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// Its first byte.
    pub offset: usize,
    /// Its size in bytes.
    pub size: usize,
}

impl Module {
    /// Parses `ptx`, and allocates and initialises its variables.
    pub fn load(_ptx: &str, _memory: &Memory) -> Result<Self, Report> {
        Err(Report::new(
            ReportKind::Unsupported,
            "the emulator cannot load PTX yet",
        ))
    }

    /// Its kernels, in the order of the PTX.
    pub fn kernels(&self) -> impl Iterator<Item = Kernel> + '_ {
        std::iter::empty()
    }

    /// The kernel with this mangled name.
    pub fn kernel(&self, _name: &str) -> Option<Kernel> {
        None
    }

    /// The variable with this mangled name.
    pub fn variable(&self, _name: &str) -> Option<Region> {
        None
    }
}

#[allow(missing_docs)]
impl Kernel {
    pub fn name(&self) -> &str {
        match self.0 {}
    }
    pub fn parameters(&self) -> &[Parameter] {
        match self.0 {}
    }
    pub fn max_threads(&self) -> u32 {
        match self.0 {}
    }
    pub fn decode(&self) -> Result<(), Report> {
        match self.0 {}
    }
    pub fn shared_bytes(&self) -> u32 {
        match self.0 {}
    }
    pub fn local_bytes(&self) -> u32 {
        match self.0 {}
    }
    pub fn validate(&self, _launch: &Launch<'_>) -> Result<(), Report> {
        match self.0 {}
    }
    pub fn launch(
        &self,
        _launch: &Launch<'_>,
        _printed: &mut Vec<u8>,
    ) -> Result<Statistics, Report> {
        match self.0 {}
    }
}
