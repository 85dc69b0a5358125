//! C, C++ and OpenCL C as text: what kiln learns from a source before a compiler sees it.
//!
//! This crate is a part of `kiln`, and its API may change in any release. It knows no compiler and
//! no driver, and any text gives a result or an error, never a panic.
//!
//! A build reads a [`Text`] and its headers into an [`includes::Tree`], expands its
//! [`macros`], and splits the result into an [`outline`] of declarations. From that come the kernels'
//! [`declarations`], the templates that host code [`launches`], and the [`edits`] that [`prune`] the
//! host code away. Last it [`render`]s the copies that the compiler is given.

#![forbid(unsafe_code)]
#![allow(
    missing_docs,
    missing_debug_implementations,
    reason = "only kiln uses this API"
)]

mod brackets;
mod condition;
pub mod declarations;
pub mod edits;
pub mod includes;
pub mod launches;
pub mod lex;
pub mod macros;
pub mod outline;
pub mod prune;
pub mod render;
mod symbol;
#[cfg(test)]
mod tests;
mod text;

pub use symbol::demangle;
pub use text::{Text, decode, read};
