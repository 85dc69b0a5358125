//! Rewrites a kernel so that it can reach only the memory that its launch gives it.
//!
//! kiln's soundness rests on this pass. It has five stages:
//!
//! 1. `flatten` inlines every call and writes the kernel anew, in names of its own and only with
//!    what `allowed` lists. So the assembler sees nothing that the later stages did not.
//! 2. `accesses` puts a `check` before each instruction that touches memory.
//! 3. `flow` finds what is known of each register. An *origin* is a guess at the region that an
//!    address belongs to, and a wrong one can only report falsely. The rest are proofs. `choice`
//!    refines the guess for a pointer that may have either of two origins.
//! 4. `plan` merges a block's checks into *tests*, and gathers those ahead of the accesses.
//! 5. `emit` writes the tests. A thread that fails one jumps to cold code, records why, and ends.
//!
//! The limits come in one more parameter, which `argument` fills for each launch. `failure` reads
//! a record.

mod accesses;
mod allowed;
mod argument;
mod choice;
mod emit;
mod failure;
mod flat;
mod flatten;
mod flow;
mod plan;
mod printf;
mod undefined;

use std::collections::HashMap;
use std::fmt;

pub use argument::{Limits, Slot};
pub use failure::{Cause, Failure, Problem, Record, Target};

use crate::{Item, Module, Variable};

/// The most statements of a kernel, with all its calls inlined, before and after the rewrite.
pub const MAX_STATEMENTS: usize = 1 << 21;

/// What the caller knows of a parameter. It only guides guesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Parameter {
    /// It is null, or the start of a view.
    Pointer,
    /// It is a number or a struct.
    Value,
    /// It may be either.
    Unknown,
}

/// Where a variable of the module lies that the checked kernel is to share with other code.
#[derive(Clone, Copy, Debug)]
pub struct Shared {
    /// Its address in global memory.
    pub address: u64,
    /// Its size.
    pub bytes: u64,
    /// Whether the kernel may write it.
    pub is_writable: bool,
}

/// What a checked kernel needs at each launch, and what its records mean.
#[derive(Debug)]
pub struct Checks {
    words: Vec<argument::Word>,
    sites: Vec<failure::Site>,
    files: HashMap<u32, String>,
    textures: Vec<usize>,
}

impl Checks {
    /// The parameters that the kernel takes for texture objects. The launch must see that they are.
    pub fn textures(&self) -> &[usize] {
        &self.textures
    }
}

/// A line of source, or of the PTX where that has no line information.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Line {
    file: Option<String>,
    number: u32,
}

impl fmt::Display for Line {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.file {
            Some(file) => write!(f, "{file}:{}", self.number),
            None => write!(f, "PTX line {}", self.number),
        }
    }
}

/// Why a kernel cannot be checked. It reads as "it calls `malloc` (k.cu:3)".
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Refusal {
    why: String,
    line: Line,
}

impl fmt::Display for Refusal {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} ({})", self.why, self.line)
    }
}

impl std::error::Error for Refusal {}

impl Module {
    /// Makes a module of `kernel` alone, with a check for each access and one more parameter.
    ///
    /// `share` is asked about each global or constant variable that the kernel names. For `None`
    /// the new module gets a copy, which it cannot write. An error is the reason for a refusal.
    pub fn check_bounds(
        &self,
        kernel: &str,
        parameters: &[Parameter],
        share: &dyn Fn(&Variable) -> Result<Option<Shared>, String>,
    ) -> Result<(Self, Checks), Refusal> {
        let files: HashMap<_, _> = (self.items.iter())
            .filter_map(|item| match item {
                Item::File(number, path) => Some((*number, path.replace("\\\\", "\\"))),
                _ => None,
            })
            .collect();
        let rewrite = || {
            let mut flat = flatten::flatten(self, kernel, parameters, share)?;
            let mut flow = flow::Flow::new(&flat)?;
            printf::check_arguments(&mut flat, &flow)?;
            if choice::split(&mut flat, &flow) {
                flow = flow::Flow::new(&flat)?;
            }
            flow::reload_no_address(&mut flat);
            emit::emit(self, &flat, &flow, &files)
        };
        rewrite().map_err(|(place, why)| Refusal {
            why,
            line: place.line(&files),
        })
    }
}
