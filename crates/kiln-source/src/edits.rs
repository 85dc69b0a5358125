//! Takes words out of a source and leaves every other word at its line and column.
//!
//! A word that goes is overwritten with spaces in the user's own text, so the compiler still does
//! its own preprocessing. If a macro made some words that go and some that stay, its use is
//! replaced by the words that stay.

use std::borrow::Cow;
use std::collections::VecDeque;
use std::ops::Range;

use crate::lex::{self, Piece};
use crate::macros::{self, Gap, Span, Word};

/// Pragmas that belong to the statement or function after them, and go with it.
const ATTACHED_PRAGMAS: [&str; 7] = [
    "unroll",
    "nounroll",
    "ivdep",
    "omp",
    "acc",
    "nv_exec_check_disable",
    "hd_warning_disable",
];

/// No line is padded past this column to keep it true. Diagnostics do not show such lines.
const MAX_PADDING: usize = 4096;

/// What becomes of a word.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Fate {
    Stays,
    Goes,
    Becomes(Box<str>),
}

#[derive(Debug, Default, PartialEq)]
pub struct Edits {
    /// Spans and the text for each, sorted by file and place.
    changes: Vec<(Span, String)>,
}

/// A file with its edits.
pub(crate) struct Edited<'a> {
    /// As long as the file.
    text: Cow<'a, str>,
    /// Text that found no room, and the offset where each goes.
    inserts: VecDeque<(usize, String)>,
}

impl Edits {
    pub(crate) fn new(words: &[Word], fates: &[Fate]) -> Self {
        let place = |span: &Span| (span.file, span.start);
        let (mut uses, mut at) = (Vec::new(), 0);
        for group in words.chunk_by(|a, b| place(&a.origin) == place(&b.origin)) {
            let own = &fates[at..at + group.len()];
            at += group.len();
            let end = group.iter().map(|word| word.origin.end).max().unwrap_or(0);
            let is_changed = own.iter().any(|fate| *fate != Fate::Stays);
            uses.push((
                Span {
                    end,
                    ..group[0].origin
                },
                is_changed.then(|| remains(group, own)),
            ));
        }
        uses.sort_by_key(|(span, _)| place(span));
        // A header that is included twice has one text, so both readings must agree on a change.
        let agreed = |same: &[(Span, Option<String>)]| {
            let (span, text) = same
                .first()
                .filter(|first| same.iter().all(|other| other == *first))?;
            Some((*span, text.clone()?))
        };
        Self {
            changes: uses
                .chunk_by(|a, b| place(&a.0) == place(&b.0))
                .filter_map(agreed)
                .collect(),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    pub(crate) fn apply<'a>(&self, file: usize, content: &'a str) -> Edited<'a> {
        let first = |file| {
            self.changes
                .partition_point(|(span, _)| (span.file as usize) < file)
        };
        let changes = &self.changes[first(file)..first(file + 1)];
        let mut edited = Edited {
            text: content.into(),
            inserts: VecDeque::new(),
        };
        if changes.is_empty() {
            return edited;
        }
        let (mut bytes, mut markers) = blank(content, changes);
        let (mut line, mut counted, mut line_start) = (1, 0, 0);
        let mut texts = changes
            .iter()
            .filter(|(_, text)| !text.is_empty())
            .peekable();
        while let Some((span, text)) = texts.next() {
            let start = span.start as usize;
            let limit = texts
                .peek()
                .map_or(bytes.len(), |(next, _)| next.start as usize);
            let room = bytes[..limit].get_mut(start..=start + text.len());
            if let Some(room) =
                room.filter(|room| room.iter().all(|&byte| byte == b' ') && !text.contains('\n'))
            {
                room[..text.len()].copy_from_slice(text.as_bytes());
                continue;
            }
            while let Some(&(offset, number)) =
                markers.front().filter(|(offset, _)| *offset < start)
            {
                markers.pop_front();
                (line, counted) = (number.wrapping_sub(1), offset);
            }
            for (at, _) in content[counted..start].match_indices('\n') {
                (line, line_start) = (line.wrapping_add(1), counted + at + 1);
            }
            counted = start;
            let column = Some(start - line_start)
                .filter(|&column| column < MAX_PADDING)
                .unwrap_or(0);
            edited
                .inserts
                .push_back((start, format!("{text}\n#line {line}\n{:column$}", "")));
        }
        // Only whole tokens were overwritten, so the text is still UTF-8.
        edited.text = String::from_utf8(bytes).map_or(content.into(), Cow::from);
        edited
    }
}

/// The text of those of a macro's words that stay.
fn remains(words: &[Word], fates: &[Fate]) -> String {
    let mut least_gap = Gap::None;
    let kept = words.iter().zip(fates).filter_map(|(word, fate)| {
        let gap = word.gap.max(least_gap);
        least_gap = if *fate == Fate::Stays {
            Gap::None
        } else {
            Gap::Space
        };
        match fate {
            Fate::Stays => Some((&*word.text, gap)),
            Fate::Goes => None,
            Fate::Becomes(text) => Some((&**text, Gap::Space)),
        }
    });
    macros::spell(kept)
}

/// Overwrites the code in the spans with spaces. Also gives the end and number of each `#line`.
fn blank(content: &str, changes: &[(Span, String)]) -> (Vec<u8>, VecDeque<(usize, usize)>) {
    let (mut bytes, mut markers) = (content.as_bytes().to_vec(), VecDeque::new());
    let mut erase = |range: Range<usize>| {
        let hidden = bytes[range].iter_mut().filter(|byte| **byte != b'\n');
        hidden.for_each(|byte| *byte = b' ');
    };
    let mut spans = changes.iter().map(|(span, _)| span).peekable();
    let mut pragmas = Vec::new();
    for piece in lex::pieces(content) {
        match piece {
            Piece::Code(token) => {
                while spans
                    .next_if(|span| span.end as usize <= token.start)
                    .is_some()
                {}
                if spans
                    .peek()
                    .is_some_and(|span| span.start as usize <= token.start)
                {
                    erase(token.start..token.end());
                    pragmas.drain(..).for_each(&mut erase);
                }
                pragmas.clear();
            }
            Piece::Directive(tokens) => match &tokens[..] {
                [first, name, ..]
                    if first.text == "pragma" && ATTACHED_PRAGMAS.contains(&name.text) =>
                {
                    // The `#` stays, as an empty directive.
                    pragmas.extend(tokens.iter().map(|token| token.start..token.end()));
                }
                [first, number, ..] if first.text == "line" => {
                    markers.extend(number.text.parse().ok().map(|line| (number.end(), line)));
                }
                _ => {}
            },
        }
    }
    (bytes, markers)
}

impl Edited<'_> {
    /// The edited text of a range of the file. Ranges must be taken in order.
    pub(crate) fn take(&mut self, range: Range<usize>) -> String {
        let (mut text, mut done) = (String::new(), range.start);
        while let Some((at, insert)) = self.inserts.front().filter(|(at, _)| *at < range.end) {
            let at = done.max(*at);
            text.extend([&self.text[done..at], insert]);
            done = at;
            self.inserts.pop_front();
        }
        text + &self.text[done..range.end]
    }
}
