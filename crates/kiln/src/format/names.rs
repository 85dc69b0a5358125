//! Finds kernels and variables by the names that people type.

use super::{Contents, Variable};
use crate::error::bail;
use crate::{Error, ErrorKind, Result};

const NAMES_SHOWN: usize = 12;

fn same(a: &str, b: &str) -> bool {
    let letters = |name: &'_ str| {
        name.trim()
            .trim_start_matches("::")
            .replace(char::is_whitespace, "")
    };
    a == b || letters(a) == letters(b)
}

/// `ops::fill` for `ops::fill<float, 7>` or `ops::fill(float*)`.
pub(crate) fn stem(name: &str) -> &str {
    name.split(['<', '(']).next().unwrap_or(name).trim()
}

/// The index of a kernel.
pub(crate) fn kernel(contents: &Contents, wanted: &str) -> Result<usize> {
    let names = || contents.signatures.iter().map(|signature| signature.name());
    let found = (names().position(|name| name == wanted))
        .or_else(|| {
            contents
                .kernels
                .iter()
                .position(|kernel| kernel.symbol == wanted)
        })
        .or_else(|| names().position(|name| same(name, wanted)));
    if let Some(index) = found {
        return Ok(index);
    }
    let source = &contents.name;
    let relatives: Vec<_> = names()
        .filter(|name| same(stem(name), stem(wanted)))
        .collect();
    if let Some(template) = contents
        .templates()
        .find(|name| same(stem(name), stem(wanted)))
    {
        let compiled = match &relatives[..] {
            [] => String::new(),
            _ => format!(" (it has {})", list(&relatives)),
        };
        bail!(
            NotFound,
            "no kernel `{wanted}` in {source}{compiled}; `{template}` is a template: name it with \
             its arguments when building, with -k or `BuildOptions::instantiate`"
        );
    }
    if !relatives.is_empty() {
        bail!(
            NotFound,
            "no kernel `{wanted}` in {source}; name one of {}",
            list(&relatives)
        );
    }
    let known = names().chain(contents.templates());
    Err(not_found("kernel", wanted, source, known.collect()))
}

pub(crate) fn variable<'a>(contents: &'a Contents, wanted: &str) -> Result<&'a Variable> {
    let variables = || contents.variables.iter();
    let found =
        variables().find(|variable| same(&variable.name, wanted) || variable.symbol == wanted);
    let names = || variables().map(|variable| &*variable.name).collect();
    found.ok_or_else(|| not_found("variable", wanted, &contents.name, names()))
}

pub(crate) fn not_found(what: &str, wanted: &str, source: &str, known: Vec<&str>) -> Error {
    let typed = stem(wanted).to_lowercase();
    let distance = |name: &str| {
        let name = stem(name).to_lowercase();
        let unqualified = name.rsplit("::").next().unwrap_or_default();
        strsim::osa_distance(&typed, &name).min(strsim::osa_distance(&typed, unqualified))
    };
    let nearest = known.iter().map(|name| (distance(name), name)).min();
    let hint = match nearest {
        Some((edits, name)) if edits <= typed.len().div_ceil(3) => {
            format!("did you mean `{name}`?")
        }
        Some(_) => format!("it has {}", list(&known)),
        None => format!("it has no {what}s"),
    };
    Error::new(
        ErrorKind::NotFound,
        format!("no {what} `{wanted}` in {source}; {hint}"),
    )
}

fn list(names: &[&str]) -> String {
    let shown: Vec<_> = names
        .iter()
        .take(NAMES_SHOWN)
        .map(|name| format!("`{name}`"))
        .collect();
    match names.len() - shown.len() {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
