//! Expressions with Python's syntax and meaning.
//!
//! Jobs give sizes, value lists and constraints as Python expressions. They are parsed into a
//! small tree and evaluated here, so a job can compute but cannot run anything: there are no
//! attributes, imports or user functions. Depth is limited when parsing, and every evaluation
//! pays for its steps and for the elements it makes from a fixed allowance, so that a runaway
//! expression fails at once. Integers have 128 bits, and a tuple or set is a list.

mod eval;
mod functions;
mod lex;
mod parse;
#[cfg(test)]
mod tests;
mod value;

use std::fmt;
use std::sync::Arc;

use crate::error::{Error, Result, refuse};
use crate::text;
pub use value::Value;

/// The most elements of a list.
pub const MAX_LIST: usize = 100_000;
const MAX_DEPTH: usize = 40;
const MAX_STEPS: usize = 2_000_000;
const MAX_TEXT: usize = 1 << 20;

/// Names and their values. A later entry hides an earlier one.
pub type Scope = [(String, Value)];

pub fn lookup<'a>(scope: &'a Scope, name: &str) -> Option<&'a Value> {
    scope
        .iter()
        .rev()
        .find(|(known, _)| known == name)
        .map(|(_, value)| value)
}

/// A parsed expression. It is serialized and compared as its text.
#[derive(Clone)]
#[cfg_attr(feature = "tuner", derive(serde::Serialize, serde::Deserialize))]
#[cfg_attr(feature = "tuner", serde(try_from = "String", into = "String"))]
pub struct Expr(Arc<Parsed>);

struct Parsed {
    text: String,
    tree: parse::Node,
    free_names: Vec<String>,
}

impl Expr {
    pub fn parse(text: &str) -> Result<Self> {
        let text = text.trim();
        if text.len() > MAX_TEXT {
            refuse!("an expression is longer than the limit of {MAX_TEXT} bytes");
        }
        let tree = parse::parse(text).map_err(|error| quoting(text, error))?;
        let mut free_names = Vec::new();
        tree.free_names(&mut Vec::new(), &mut free_names);
        free_names.sort();
        free_names.dedup();
        let text = text.into();
        Ok(Self(Arc::new(Parsed {
            text,
            tree,
            free_names,
        })))
    }

    /// The names that a scope has to supply.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.0.free_names.iter().map(String::as_str)
    }

    /// Refuses a name that is not one of `known`.
    pub fn check(&self, known: &[&str]) -> Result<()> {
        let is_unknown = |name: &&str| !known.contains(name) && functions::constant(name).is_none();
        match self.names().find(is_unknown) {
            Some(name) => Err(quoting(&self.0.text, unknown_name(name, known))),
            None => Ok(()),
        }
    }

    pub fn eval(&self, scope: &Scope) -> Result<Value> {
        self.eval_counting(scope, &mut 0)
    }

    /// Adds the evaluation's cost to `steps`.
    pub fn eval_counting(&self, scope: &Scope, steps: &mut usize) -> Result<Value> {
        let mut evaluator = eval::Evaluator::new(scope);
        let value = evaluator.eval(&self.0.tree);
        *steps += evaluator.steps();
        value.map_err(|error| quoting(&self.0.text, error))
    }

    /// Evaluates to a count. `1e6` will do, but `2.5` is not rounded.
    pub fn count(&self, scope: &Scope) -> Result<usize> {
        self.eval(scope)?
            .count()
            .map_err(|error| quoting(&self.0.text, error))
    }

    /// The expression that is just this one's value.
    pub fn fold(&self, scope: &Scope) -> Result<Self> {
        Self::parse(&self.eval(scope)?.to_string())
    }

    /// This expression with the scope's values written in place of their names.
    pub fn substitute(&self, scope: &Scope) -> Result<Self> {
        let value = |name: &str| lookup(scope, name).map(|value| format!("({value})"));
        Self::parse(&text::replace_words(&self.0.text, value))
    }
}

fn quoting(text: &str, error: Error) -> Error {
    error.at(format_args!("in `{}`", text::excerpt(text)))
}

fn unknown_name(name: &str, known: &[&str]) -> Error {
    Error::input(format!(
        "unknown name `{name}`{}",
        text::suggest(name, known)
    ))
}

impl PartialEq for Expr {
    fn eq(&self, other: &Self) -> bool {
        self.0.text == other.0.text
    }
}

impl fmt::Display for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.text)
    }
}

impl fmt::Debug for Expr {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}", self.0.text)
    }
}

impl TryFrom<String> for Expr {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        Self::parse(&text)
    }
}

impl From<Expr> for String {
    fn from(expr: Expr) -> Self {
        expr.to_string()
    }
}
