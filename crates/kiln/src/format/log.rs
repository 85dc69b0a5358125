//! Reads the logs of NVRTC, ptxas, NVIDIA's linkers and OpenCL's compilers.

use std::collections::{HashMap, HashSet};

use kiln_source::includes::{File, MAX_DEPTH, Tree};
use kiln_source::lex;
use kiln_source::render::{self, Copies};

use super::{Diagnostic, Severity, Usage};
use crate::Result;
use crate::error::bail;

const SEVERITIES: [(&str, Severity); 9] = [
    ("catastrophic error", Severity::Error),
    ("command-line error", Severity::Error),
    ("internal error", Severity::Error),
    ("fatal error", Severity::Error),
    ("error", Severity::Error),
    ("fatal", Severity::Error),
    ("warning", Severity::Warning),
    ("remark", Severity::Note),
    ("note", Severity::Note),
];

/// Programs that start their messages with their name.
const TOOLS: [&str; 4] = ["ptxas", "nvlink", "nvrtc:", "ERROR"];

/// A log as text, without the NULs and control characters that drivers leave in it.
pub(crate) fn readable(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).replace(|c: char| c.is_control() && c != '\n' && c != '\t', "")
}

pub(crate) fn parse(log: &str) -> Vec<Diagnostic> {
    let mut found: Vec<Diagnostic> = Vec::new();
    let mut lines = log.lines().peekable();
    let mut is_open = false;
    while let Some(line) = lines.next() {
        let caret = lines.peek().and_then(|next| caret_column(next));
        match found.last_mut().filter(|_| is_open) {
            // The source line, which may read like anything. NVRTC indents it by two.
            Some(last) if caret.is_some() => {
                lines.next();
                // Clang, which gives the column itself, follows the caret only with a suggestion.
                is_open = last.column.is_none();
                last.column = last
                    .column
                    .or(caret.and_then(|column| column.checked_sub(2)));
            }
            Some(last) if line.starts_with("     ") && !line.trim().is_empty() => {
                last.message = std::mem::take(&mut last.message) + "\n" + line.trim();
            }
            _ => {
                let diagnostic = parse_line(line.trim_end());
                is_open = diagnostic.is_some();
                found.extend(diagnostic);
            }
        }
    }
    drop_consequences(&mut found);
    found
}

/// Clang guesses what an unknown name was meant to be, and goes on to report errors in its guess.
fn drop_consequences(found: &mut Vec<Diagnostic>) {
    let mut guessed_at = None;
    found.retain(|diagnostic| {
        let place = Some((diagnostic.file.clone(), diagnostic.line));
        if diagnostic
            .message
            .starts_with("use of undeclared identifier")
        {
            guessed_at = place.filter(|_| diagnostic.message.contains("; did you mean"));
            return true;
        }
        !diagnostic.is_error() || place != guessed_at
    });
}

fn caret_column(line: &str) -> Option<u32> {
    let column = line.find('^')?;
    let is_marker = |c| matches!(c, ' ' | '\t' | '~' | '^' | '|');
    line.chars().all(is_marker).then(|| column as u32 + 1)
}

fn parse_line(line: &str) -> Option<Diagnostic> {
    // PoCL leads with the severity.
    if let Some((severity, rest)) = severity(line) {
        let placed = rest.match_indices(": ").take(8).find_map(|(at, _)| {
            let place = rest[..at].split(" <Spelling=").next()?;
            located(Diagnostic::new(severity, &rest[at + 2..]), place)
        });
        return placed.or_else(|| Some(Diagnostic::new(severity, rest)));
    }
    if let Some(rest) = TOOLS.iter().find_map(|tool| line.strip_prefix(tool))
        && let Some(diagnostic) = parse_tool_line(rest.trim_start())
    {
        return Some(diagnostic);
    }
    if let Some((severity, message)) = line.strip_prefix("At end of source: ").and_then(severity) {
        return Some(Diagnostic::new(
            severity,
            format!("{message} at the end of the source"),
        ));
    }
    if line.starts_with("Cannot find symbol ") {
        return Some(Diagnostic::new(Severity::Error, line));
    }
    line.match_indices(": ").take(8).find_map(|(at, _)| {
        let (severity, message) = severity(&line[at + 2..])?;
        located(Diagnostic::new(severity, message), &line[..at])
    })
}

/// Reads `error   : text` or `application ptx input, line 23; error   : text`.
fn parse_tool_line(rest: &str) -> Option<Diagnostic> {
    if let Some((severity, message)) = severity(rest) {
        let is_summary = message.starts_with("Ptx assembly aborted");
        return (!is_summary).then(|| Diagnostic::new(severity, message));
    }
    let (place, rest) = rest.split_once("; ")?;
    let (severity, message) = severity(rest)?;
    let line = place.rsplit_once("line ")?.1;
    Some(Diagnostic::new(
        severity,
        format!("{message} (line {line} of the PTX)"),
    ))
}

/// Reads `warning: text` or `warning #177-D: text`.
fn severity(text: &str) -> Option<(Severity, &str)> {
    let (label, message) = text.split_once(": ")?;
    let label = label.split(" #").next()?.trim_end();
    SEVERITIES
        .iter()
        .find(|(name, _)| *name == label)
        .map(|(_, severity)| (*severity, message))
}

/// Reads `file(12)`, `file:12:3`, `file:12` or `"file", line 12`.
fn located(diagnostic: Diagnostic, place: &str) -> Option<Diagnostic> {
    fn last_number<'a>(text: &'a str, separator: &str) -> Option<(&'a str, u32)> {
        let (before, number) = text.rsplit_once(separator)?;
        Some((before, number.parse().ok()?))
    }
    let (file, line, column) = if let Some(place) = place.strip_suffix(')') {
        last_number(place, "(").map(|(file, line)| (file, line, None))?
    } else if let Some((file, line)) = last_number(place, "\", line ") {
        (file.trim_start_matches('"'), line, None)
    } else {
        let (before, last) = last_number(place, ":")?;
        last_number(before, ":").map_or((before, last, None), |(file, line)| {
            (file, line, Some(last))
        })
    };
    Some(Diagnostic {
        file: Some(file.to_owned()),
        line: Some(line),
        column,
        ..diagnostic
    })
}

/// Whether a character is invisible. Text that was pasted from a web page can hold such.
fn is_unseen(c: char) -> bool {
    !c.is_ascii_whitespace()
        && (c.is_whitespace() || c.is_control() || "\u{200b}\u{feff}".contains(c))
}

/// A warning for each file in which an invisible character has become part of a name.
pub(crate) fn unseen_in_names(tree: &Tree) -> impl Iterator<Item = Diagnostic> {
    tree.files.iter().filter_map(|file| {
        let text = file.own_text();
        let mut names = lex::tokens(text).filter(|token| lex::is_identifier(token.text));
        let at = names.find_map(|name| Some(name.start + name.text.find(is_unseen)?))?;
        let mut lines = text[..at].split('\n');
        let message = "this name runs on, so a kernel may have been left out as host code";
        Some(Diagnostic {
            file: Some(file.text.name.clone()),
            line: Some(lines.clone().count() as u32),
            column: lines.next_back().map(|before| before.len() as u32 + 1),
            ..Diagnostic::new(Severity::Warning, message)
        })
    })
}

/// Runs `compile` until every include that a macro names has been given the right header. Messages
/// about kiln's copies of the files are then reworded to be about the user's own.
pub(crate) fn settle<T>(
    tree: &mut Tree,
    mut compile: impl FnMut(&Tree) -> Result<(T, Vec<Diagnostic>)>,
) -> Result<(T, Vec<Diagnostic>)> {
    for _ in 0..2 * MAX_DEPTH {
        let (output, mut diagnostics) = compile(tree)?;
        if !tree.learn_from(diagnostics.iter().map(|found| &*found.message)) {
            diagnostics.retain(|found| !render::is_report(&found.message));
            for found in &mut diagnostics {
                tree.explain(&mut found.message, found.file.as_deref());
            }
            return Ok((output, diagnostics));
        }
    }
    let name = &tree.files[0].text.name;
    bail!(
        Build,
        "the includes that macros name in {name} never end; is there a cycle?"
    )
}

/// Corrects the place of a diagnostic from a compiler that ignores `#line`.
pub(crate) fn relocate(diagnostic: &mut Diagnostic, copies: &Copies, main_name: &str) {
    if let (Some(file), Some(line)) = (&mut diagnostic.file, &mut diagnostic.line) {
        copies.relocate(file, line, main_name);
    }
}

/// Drops repeats, adds source lines, and turns columns from bytes into characters.
pub(crate) fn attach_source(diagnostics: &mut Vec<Diagnostic>, tree: &Tree) {
    let mut seen = HashSet::new();
    diagnostics.retain(|diagnostic| seen.insert(diagnostic.clone()));
    let mut lines: HashMap<&str, Vec<&str>> = HashMap::new();
    for diagnostic in diagnostics {
        let named = |file: &&File| Some(&file.text.name) == diagnostic.file.as_ref();
        let (Some(file), Some(line)) = (tree.files.iter().find(named), diagnostic.line) else {
            continue;
        };
        let lines = lines
            .entry(&file.text.name)
            .or_insert_with(|| file.own_text().lines().collect());
        let Some(text) = lines
            .get((line as usize).wrapping_sub(1))
            .filter(|text| text.len() < 4096)
        else {
            continue;
        };
        let before = diagnostic
            .column
            .and_then(|column| text.get(..(column as usize).checked_sub(1)?));
        if let Some(before) = before {
            diagnostic.column = Some(before.chars().count() as u32 + 1);
        }
        let found = before.and_then(|before| text[before.len()..].chars().next());
        if let Some(unseen) = found.filter(|&c| is_unseen(c)) {
            diagnostic.message += &format!(
                " (the invisible character U+{:04X} is here; use a plain space)",
                unseen as u32
            );
        }
        diagnostic.source_line = Some((*text).to_owned());
    }
}

/// Each function's needs, from the verbose output of ptxas or a linker.
pub(crate) fn usage(log: &str) -> HashMap<&str, Usage> {
    let mut found: HashMap<&str, Usage> = HashMap::new();
    let mut function = "";
    for line in log.lines() {
        if let Some((_, name)) = line.split_once("Function properties for ") {
            function = name.trim_matches([' ', '\'', ':']);
            continue;
        }
        let figures = line.rsplit([':', '.']).next().unwrap_or_default();
        for figure in figures.split(',') {
            let figure = figure
                .trim()
                .trim_start_matches("Used ")
                .trim_start_matches("used ");
            let Some((Ok(number), what)) =
                figure.split_once(' ').map(|(n, what)| (n.parse(), what))
            else {
                continue;
            };
            let usage = found.entry(function).or_default();
            match what {
                "registers" => usage.registers = number,
                "bytes stack frame" | "stack" => usage.stack_bytes = number,
                "bytes spill stores" => usage.spill_store_bytes = number,
                "bytes spill loads" => usage.spill_load_bytes = number,
                "bytes smem" => usage.shared_bytes = number,
                _ => {}
            }
        }
    }
    found.retain(|_, usage| usage.registers > 0);
    found
}
