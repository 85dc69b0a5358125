//! Adds to NVRTC's messages what only kiln knows: what it left out, and how a header was reached.

use std::collections::HashSet;
use std::path::Path;

use kiln_source::includes::{Target, Tree};
use kiln_source::macros::{Expansion, Include};
use kiln_source::prune::Pruned;

use super::host_headers::Family;
use super::toolkit::Toolkit;
use crate::format::{Diagnostic, Severity};

/// The most headers that one build warns of, lists, or shows the way to.
const HEADERS_SHOWN: usize = 20;

/// The names in quotes in one of NVRTC's messages.
pub(super) fn quoted(message: &str) -> impl Iterator<Item = &str> {
    message
        .lines()
        .next()
        .unwrap_or_default()
        .split('"')
        .skip(1)
        .step_by(2)
}

fn errors(diagnostics: &mut [Diagnostic]) -> impl Iterator<Item = &mut Diagnostic> {
    diagnostics.iter_mut().filter(|found| found.is_error())
}

/// If a declaration was left out for an error and is now missed, that error is the one to show.
pub(super) fn rejections(diagnostics: &mut Vec<Diagnostic>, causes: &[(Vec<String>, Diagnostic)]) {
    let mut missed: HashSet<String> = errors(diagnostics)
        .flat_map(|error| quoted(&error.message).map(str::to_owned))
        .collect();
    let mut roots = Vec::new();
    // A later cause may itself be the lack of an earlier one.
    for (index, (names, error)) in causes.iter().enumerate().rev() {
        if names.iter().any(|name| missed.contains(name)) {
            let is_earlier = |name: &str| {
                causes[..index]
                    .iter()
                    .any(|(names, _)| names.iter().any(|own| own == name))
            };
            missed.extend(quoted(&error.message).map(str::to_owned));
            roots.extend((!quoted(&error.message).any(is_earlier)).then(|| error.clone()));
        }
    }
    if !roots.is_empty() {
        diagnostics.retain(|found| !found.is_error());
        diagnostics.extend(roots.into_iter().rev());
    }
}

/// Warns of unknown headers that were not found, and tells in errors what was left out.
pub(super) fn left_out(
    diagnostics: &mut Vec<Diagnostic>,
    tree: &Tree,
    expansion: &Expansion,
    pruned: &Pruned,
) {
    let mut seen = HashSet::new();
    let replaced = expansion
        .includes
        .iter()
        .filter_map(|include| match include.target {
            Target::Replaced(index) => Some((include, &tree.replaced[index])),
            _ => None,
        });
    let replaced = replaced
        .filter(|(_, header)| Family::of(&header.name).needs_host() && seen.insert(&header.name));
    let (absent, known): (Vec<_>, Vec<_>) =
        replaced.partition(|(_, header)| header.absence.is_some());

    for error in errors(diagnostics) {
        let found =
            quoted(&error.message).find_map(|name| Some((name.to_owned(), pruned.left_out(name)?)));
        if let Some((name, span)) = found {
            let place = place(tree, span.file as usize, span.start as usize);
            error.message += &format!("\n`{name}` ({place}) was left out as host code");
        }
    }
    let absences = absent
        .iter()
        .take(HEADERS_SHOWN)
        .filter_map(|(include, header)| Some((include, header.absence.as_ref()?)));
    if let Some(first) = errors(diagnostics).next() {
        if !known.is_empty() {
            // System headers come last, since they are the least likely to matter.
            let mut names = Vec::from_iter(known.iter().map(|(_, header)| &*header.name));
            names.sort_by_key(|name| Family::of(name) == Family::System);
            let more = if names.len() > HEADERS_SHOWN {
                " and more"
            } else {
                ""
            };
            names.truncate(HEADERS_SHOWN);
            first.message += &format!(
                "\nleft out as the host's headers: <{}>{more}",
                names.join(">, <")
            );
        }
        first
            .message
            .extend(absences.map(|(_, absence)| format!("\nleft out: {absence}")));
        return;
    }
    let warnings = absences.map(|(include, absence)| {
        let file = &tree.files[include.file];
        Diagnostic {
            file: Some(file.text.name.clone()),
            line: Some(file.line_at(include.offset)),
            ..Diagnostic::new(Severity::Warning, format!("left out: {absence}"))
        }
    });
    diagnostics.splice(..0, warnings);
}

/// Says why errors may be about host code.
pub(super) fn unpruned(diagnostics: &mut [Diagnostic]) {
    if let Some(first) = errors(diagnostics).next() {
        first.message += "\nhost code was not left out: the source's brackets do not match, or it passes a limit";
    }
}

/// Adds to the first error in each header the includes that lead there from the source.
pub(super) fn include_chains(
    diagnostics: &mut [Diagnostic],
    tree: &Tree,
    expansion: &Expansion,
    toolkit: &Toolkit,
) {
    let mut seen = HashSet::new();
    for error in errors(diagnostics) {
        let Some(file) = error
            .file
            .clone()
            .filter(|file| seen.len() < HEADERS_SHOWN && seen.insert(file.clone()))
        else {
            continue;
        };
        let includer = |file: usize| {
            expansion
                .includes
                .iter()
                .find(|include| include.target == Target::File(file))
        };
        let (mut places, last) = match tree.files.iter().position(|own| own.text.name == file) {
            Some(own) => (Vec::new(), includer(own)),
            None if toolkit.holds(file.as_ref()) => {
                let way = |include: &Include| way_from(include, file.as_ref(), tree, toolkit);
                let mut names = HashSet::new();
                let mut firsts = expansion
                    .includes
                    .iter()
                    .filter(|include| names.insert(header_name(include, tree)));
                firsts
                    .find_map(|include| Some((way(include)?, Some(include))))
                    .unwrap_or_default()
            }
            None => continue,
        };
        let chain = std::iter::successors(last, |include| {
            includer(include.file).filter(|_| include.file != 0)
        });
        let chain = chain.take(kiln_source::includes::MAX_DEPTH);
        places.extend(chain.map(|include| place(tree, include.file, include.offset)));
        error.message.extend(
            places
                .iter()
                .map(|place| format!("\nincluded from {place}")),
        );
    }
}

fn header_name<'a>(include: &Include, tree: &'a Tree) -> Option<&'a str> {
    match include.target {
        Target::BuiltIn(index) => Some(&tree.built_in[index]),
        Target::Replaced(index) => Some(&tree.replaced[index].name),
        _ => None,
    }
}

fn way_from(include: &Include, file: &Path, tree: &Tree, toolkit: &Toolkit) -> Option<Vec<String>> {
    toolkit.way_to(file, header_name(include, tree)?)
}

fn place(tree: &Tree, file: usize, offset: usize) -> String {
    let file = &tree.files[file];
    format!("{}:{}", file.text.name, file.line_at(offset))
}
