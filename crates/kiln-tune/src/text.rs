//! Reading text, and finding names in it.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::error::{Error, Result};

/// Reads a text file of at most `limit` bytes.
pub fn read(path: &Path, limit: u64) -> Result<String> {
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(limit.saturating_add(1)).read_to_end(&mut bytes))
        .map_err(|error| Error::reading(path, error))?;
    if bytes.len() as u64 > limit {
        let cause = format!("it is larger than the limit of {} MiB", limit >> 20);
        return Err(Error::reading(path, cause));
    }
    Ok(decode(&bytes))
}

/// Reads UTF-8, or UTF-16 with its byte-order mark.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into_owned()
}

pub fn has_extension(path: &Path, extension: &str) -> bool {
    path.extension()
        .is_some_and(|found| found.eq_ignore_ascii_case(extension))
}

pub fn is_word_char(c: char) -> bool {
    c.is_alphanumeric() || c == '_'
}

pub fn is_name(text: &str) -> bool {
    text.starts_with(|c: char| !c.is_ascii_digit()) && text.chars().all(is_word_char)
}

pub fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c| !is_word_char(c))
        .filter(|word| !word.is_empty())
}

/// Replaces each whole word for which `replacement` has something.
pub fn replace_words(text: &str, replacement: impl Fn(&str) -> Option<String>) -> String {
    let mut replaced = String::new();
    for piece in text.split_inclusive(|c| !is_word_char(c)) {
        let word = piece.trim_end_matches(|c| !is_word_char(c));
        replaced += replacement(word).as_deref().unwrap_or(word);
        replaced += &piece[word.len()..];
    }
    replaced
}

/// The nearest of `valid`, and the number of edits to it, ignoring letter case.
pub fn nearest<'a>(word: &str, valid: &[&'a str]) -> Option<(usize, &'a str)> {
    let word: String = word.to_lowercase().chars().take(100).collect();
    let edits = |other: &str| strsim::osa_distance(&word, &other.to_lowercase());
    valid
        .iter()
        .map(|&other| (edits(other), other))
        .min_by_key(|&(edits, _)| edits)
}

/// The end of a message about a name that is not one of `valid`.
pub fn suggest(word: &str, valid: &[&str]) -> String {
    match nearest(word, valid) {
        None => String::new(),
        Some((edits, near)) if edits <= word.len().div_ceil(3) => {
            format!("; did you mean `{near}`?")
        }
        Some((_, near)) => format!("; the nearest is `{near}`, of {}", valid.join(", ")),
    }
}

/// The start of a text that may be too long to quote.
pub fn excerpt(text: &str) -> String {
    match text.char_indices().nth(120) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}
