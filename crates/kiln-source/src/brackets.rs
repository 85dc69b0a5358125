//! Pairs the brackets of C++ in one pass, so that any group can be stepped over at once.

use crate::lex::is_identifier;
use crate::macros::{Gap, Word};

/// For each word, the index just past the group that it opens, or just past the word itself.
/// The flag is false if a round, square or curly bracket has no partner.
///
/// Only a compiler knows whether `<` opens a template's arguments. Here it does if it follows a
/// name, is not spaced like a comparison, and finds a `>` before the statement or its group ends.
pub(crate) fn pair(words: &[Word]) -> (Vec<usize>, bool) {
    let mut ends: Vec<usize> = (1..=words.len()).collect();
    let (mut open, mut is_balanced) = (Vec::<usize>::new(), true);
    let text = |at: usize| words.get(at).map_or("", |word| &*word.text);
    let is_spaced = |at: usize| words.get(at).is_some_and(|word| word.gap == Gap::Space);
    for (at, word) in words.iter().enumerate() {
        let before = text(at.wrapping_sub(1));
        match &*word.text {
            "(" | "[" | "{" => open.push(at),
            "<" if before == "template" => open.push(at),
            "<" if is_identifier(before) && before != "operator" => {
                let next = text(at + 1);
                let compares = is_spaced(at) && is_spaced(at + 1) && !next.is_empty();
                open.extend((!compares).then_some(at));
            }
            ">" if before == "-" && word.gap == Gap::None => {}
            closer @ (">" | ">>") => {
                for _ in 0..closer.len() {
                    if let Some(start) = open.pop_if(|start| text(*start) == "<") {
                        ends[start] = at + 1;
                    }
                }
            }
            closer @ (")" | "]" | "}" | ";") => {
                while open.pop_if(|start| text(*start) == "<").is_some() {}
                if closer != ";" {
                    let start = open.pop();
                    let pair = (start.map_or("", text), closer);
                    is_balanced &= matches!(pair, ("(", ")") | ("[", "]") | ("{", "}"));
                    start.into_iter().for_each(|start| ends[start] = at + 1);
                }
            }
            _ => {}
        }
    }
    for start in open.into_iter().filter(|&start| text(start) != "<") {
        (ends[start], is_balanced) = (words.len(), false);
    }
    (ends, is_balanced)
}
