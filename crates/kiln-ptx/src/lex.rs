//! Splits PTX into tokens, one at a time.

use crate::Error;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Kind {
    /// A name or an opcode, with the dots in it.
    Word,
    /// A dot and one word.
    Directive,
    Number,
    /// A string, with its quotes.
    Text,
    Punctuation,
    /// A comment or string that does not end.
    Unfinished,
    End,
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Token<'a> {
    pub kind: Kind,
    pub text: &'a str,
    pub start: usize,
    pub line: u32,
}

#[derive(Clone)]
pub(crate) struct Lexer<'a> {
    pub source: &'a str,
    /// The token that `next` will give.
    pub peek: Token<'a>,
    /// How many operands the parser is inside.
    pub depth: usize,
}

fn in_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$')
}

impl<'a> Lexer<'a> {
    pub fn new(source: &'a str) -> Self {
        let source = source.trim_start_matches('\u{feff}').trim_end_matches('\0');
        let mut lexer = Self {
            source,
            peek: Token {
                kind: Kind::End,
                text: "",
                start: 0,
                line: 1,
            },
            depth: 0,
        };
        lexer.next();
        lexer
    }

    pub fn next(&mut self) -> Token<'a> {
        let token = self.peek;
        let (start, line) = self.skip_blanks(token.start + token.text.len(), token.line);
        let (kind, len) = measure(&self.source[start..]);
        self.peek = Token {
            kind,
            text: &self.source[start..start + len],
            start,
            line,
        };
        token
    }

    fn skip_blanks(&self, mut at: usize, mut line: u32) -> (usize, u32) {
        let bytes = self.source.as_bytes();
        let mut comment_end = at;
        loop {
            match bytes[at..] {
                [b'\r', b'\n', ..] => {}
                [b'\n' | b'\r', ..] => line = line.saturating_add(1),
                _ if at < comment_end => {}
                [b' ' | b'\t' | b'\x0c', ..] => {}
                [b'/', b'/', ..] => {
                    at += bytes[at..]
                        .iter()
                        .take_while(|byte| !matches!(byte, b'\n' | b'\r'))
                        .count()
                        - 1
                }
                [b'/', b'*', ..] => match self.source[at + 2..].find("*/") {
                    Some(len) => comment_end = at + len + 4,
                    None => return (at, line),
                },
                _ => return (at, line),
            }
            at += 1;
        }
    }

    /// Takes the next token if it is `text`.
    pub fn eat(&mut self, text: &str) -> bool {
        let found = self.peek.text == text;
        if found {
            self.next();
        }
        found
    }

    pub fn expect(&mut self, text: &str) -> Result<(), Error> {
        if self.eat(text) {
            Ok(())
        } else {
            Err(self.expected(&format!("`{text}`")))
        }
    }

    pub fn take(&mut self, kind: Kind, what: &str) -> Result<&'a str, Error> {
        if self.peek.kind == kind {
            Ok(self.next().text)
        } else {
            Err(self.expected(what))
        }
    }

    pub fn error(&self, message: impl Into<String>) -> Error {
        Error {
            line: self.peek.line,
            message: message.into(),
        }
    }

    pub fn expected(&self, what: &str) -> Error {
        let found = match self.peek.kind {
            Kind::End => "the end of the text".into(),
            Kind::Unfinished => "a comment or string that does not end".into(),
            _ => format!(
                "`{}`",
                self.peek
                    .text
                    .chars()
                    .take(40)
                    .flat_map(char::escape_debug)
                    .collect::<String>()
            ),
        };
        self.error(format!("expected {what}, but found {found}"))
    }
}

/// The kind and length of the token that `text` starts with.
fn measure(text: &str) -> (Kind, usize) {
    let bytes = text.as_bytes();
    let word_end = |mut at: usize, dots: bool| loop {
        match bytes[at..] {
            [byte, ..] if in_word(byte) || dots && byte == b'.' => at += 1,
            [b':', b':', ..] => at += 2,
            _ => break at,
        }
    };
    match *bytes {
        [] => (Kind::End, 0),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => {
            let end = word_end(1, true);
            let is_decimal = bytes[..end - 1]
                .iter()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'.'));
            let signed_exponent =
                is_decimal && matches!(bytes[end - 1..], [b'e' | b'E', b'+' | b'-', ..]);
            (
                Kind::Number,
                if signed_exponent {
                    word_end(end + 1, false)
                } else {
                    end
                },
            )
        }
        [b'.', next, ..] if in_word(next) => (Kind::Directive, word_end(1, false)),
        [b'%', next, ..] if in_word(next) => (Kind::Word, word_end(1, true)),
        [first, ..] if in_word(first) => (Kind::Word, word_end(1, true)),
        [b'"', ..] => {
            let mut at = 1;
            loop {
                match bytes[at..] {
                    [b'"', ..] => break (Kind::Text, at + 1),
                    [b'\\', b'"' | b'\\', ..] => at += 2,
                    [] | [b'\n', ..] => break (Kind::Unfinished, bytes.len()),
                    _ => at += 1,
                }
            }
        }
        [b'/', b'*', ..] => (Kind::Unfinished, bytes.len()),
        [b'<', b'<' | b'=', ..]
        | [b'>', b'>' | b'=', ..]
        | [b'=' | b'!', b'=', ..]
        | [b'&', b'&', ..]
        | [b'|', b'|', ..] => (Kind::Punctuation, 2),
        _ => (
            Kind::Punctuation,
            text.chars().next().map_or(0, char::len_utf8),
        ),
    }
}
