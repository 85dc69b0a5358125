//! A parser, printer and control-flow graph for PTX, the assembly language of CUDA.
//!
//! This crate is a part of `kiln`, and its API may change in any release.
//!
//! The tree follows the text closely, and its fields are public so that a pass can rewrite it. The parser knows the
//! syntax and not the instruction set: an instruction is an opcode with operands, so new ones need no change here.
//!
//! ```
//! use kiln_ptx::{Cfg, Module};
//!
//! let mut module = Module::parse(
//!     ".version 7.0
//!      .target sm_80
//!      .entry first(.param .u64 p) {
//!          .reg .b64 %rd<2>;
//!          ld.param.u64 %rd0, [p];
//!          ld.global.u64 %rd1, [%rd0+8];
//!          ret;
//!      }",
//! )?;
//! for function in module.functions_mut() {
//!     assert_eq!(Cfg::new(function)?.blocks().len(), 1);
//!     for load in function.instructions_mut().filter(|load| load.has("global")) {
//!         load.opcode = load.opcode.replace("ld.global", "ld.global.nc");
//!     }
//! }
//! assert!(module.to_string().contains("ld.global.nc.u64 %rd1, [%rd0+8];"));
//! # Ok::<(), kiln_ptx::Error>(())
//! ```

#![forbid(unsafe_code)]

mod cfg;
mod lex;
mod operand;
mod parse;
mod passes;
mod positions;
mod print;
mod scope;
mod tree;

use std::fmt;

pub use cfg::{Block, Cfg};
pub use passes::bounds;
pub use positions::Positions;
pub use tree::{
    Directive, Function, Guard, Instruction, Item, Linkage, Loc, Module, Operand, Position, Space,
    Statement, Type, Variable,
};

/// How deeply braces, brackets and parentheses may nest.
pub const MAX_NESTING: usize = 64;

/// Damaged PTX.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Error {
    /// The line, from 1.
    pub line: u32,
    /// What is wrong there.
    pub message: String,
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "line {} of the PTX: {}", self.line, self.message)
    }
}

impl std::error::Error for Error {}
