//! Reads nvcc's messages, and tells when nvcc would help with NVRTC's.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kiln_source::includes::Tree;
use kiln_source::lex;

use crate::Error;
use crate::format::{Diagnostic, log};

/// The diagnostics of a log, with the names and columns that the user's files have.
pub(super) fn parse(log: &str, tree: &Tree) -> Vec<Diagnostic> {
    let shown: HashMap<PathBuf, &str> = (tree.files.iter().skip(1))
        .filter_map(|file| {
            let name = Path::new(&file.text.name).file_name()?;
            let path = file.text.folder.as_ref()?.join(name).canonicalize().ok()?;
            Some((path, &*file.text.name))
        })
        .collect();
    // nvcc words its own errors as ptxas does.
    let log = log.replace("nvcc fatal ", "ptxas fatal ");
    let lines: Vec<_> = log.lines().collect();
    let mut unread = &lines[..];
    let mut diagnostics = log::parse(&log);
    for found in &mut diagnostics {
        let (Some(file), Some(line)) = (found.file.clone(), found.line) else {
            continue;
        };
        let is_source = file == tree.files[0].text.name;
        let path = Path::new(&file).canonicalize().ok().filter(|_| !is_source);
        if let Some(name) = path.and_then(|path| shown.get(&path)) {
            found.file = Some((*name).to_owned());
        }
        // The host's preprocessor writes `file:line:column`, and its column is true.
        let start = format!("{file}({line}): ");
        let Some(at) = unread.iter().position(|text| text.starts_with(&start)) else {
            continue;
        };
        unread = &unread[at + 1..];
        let echo = unread.windows(2).find(|pair| pair[1].trim() == "^");
        let own = tree
            .files
            .iter()
            .find(|own| Some(&own.text.name) == found.file.as_ref());
        let written =
            own.and_then(|own| own.own_text().lines().nth((line as usize).checked_sub(1)?));
        found.column = (found.column.and(echo).zip(written))
            .and_then(|(echo, written)| true_column(echo[0], echo[1].find('^')?, written));
    }
    diagnostics
}

/// nvcc points at a byte of the line as it is after preprocessing. This finds the same token in the
/// line as it was written, unless macros have added or removed tokens like it.
fn true_column(preprocessed: &str, at: usize, written: &str) -> Option<u32> {
    let token = lex::tokens(preprocessed).find(|token| token.start == at)?;
    let starts = |line| {
        let alike = lex::tokens(line).filter(|other| other.text == token.text);
        Vec::from_iter(alike.map(|other| other.start))
    };
    let (after, before) = (starts(preprocessed), starts(written));
    let place = after.iter().position(|&start| start == at)?;
    (after.len() == before.len()).then(|| before[place] as u32 + 1)
}

/// Whether one of NVRTC's errors is about something that nvcc has.
fn is_only_nvrtcs(error: &Diagnostic) -> bool {
    const SIGNS: [&str; 6] = [
        "thrust::",
        "\"thrust\"",
        "namespace \"std\" has no member",
        "not allowed in JIT mode",
        "supported in NVRTC",
        "supported with NVRTC",
    ];
    let in_library = |file: &str| {
        Path::new(file)
            .iter()
            .any(|part| part == "thrust" || part == "cub")
    };
    let uses = |line: &str| line.contains("thrust::") || line.contains("cub::Device");
    SIGNS.iter().any(|sign| {
        error
            .message
            .lines()
            .next()
            .is_some_and(|text| text.contains(sign))
    }) || error.file.as_deref().is_some_and(in_library)
        || error.source_line.as_deref().is_some_and(uses)
}

/// Adds to NVRTC's failure to compile `name` the advice to use nvcc, where that may help.
pub(in super::super) fn suggest(error: Error, name: &str) -> Error {
    let mut report = error.report().cloned().unwrap_or_default();
    let mut errors = report
        .diagnostics
        .iter_mut()
        .filter(|found| found.is_error());
    let Some(first) = errors.find(|found| is_only_nvrtcs(found)) else {
        return error;
    };
    first.message += "\nNVRTC lacks Thrust's algorithms and most of the standard library; for those, \
                      use `--compiler nvcc` or `BuildOptions::compiler`";
    let explained = report.into_error(&format!("{name} did not compile"), &error);
    explained.in_call(error.call().unwrap_or("nvrtcCompileProgram"), error.code())
}
