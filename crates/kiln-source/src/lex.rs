//! Splits C and C++ into preprocessing tokens. It accepts any text.

use std::iter::Peekable;

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Token<'a> {
    pub text: &'a str,
    /// Its offset in the source.
    pub start: usize,
    /// Whether it is the first of its line, with spliced lines counted as one.
    pub starts_line: bool,
    /// Whether space or a comment comes before it.
    pub is_spaced: bool,
}

impl Token<'_> {
    pub fn end(&self) -> usize {
        self.start + self.text.len()
    }
}

pub fn is_identifier(text: &str) -> bool {
    text.bytes().all(is_word) && text.starts_with(|c: char| !c.is_ascii_digit())
}

fn is_word(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'$' | 0x80..)
}

/// A token of code, or a directive without its `#`.
pub enum Piece<'a> {
    Code(Token<'a>),
    Directive(Vec<Token<'a>>),
}

pub fn pieces(source: &str) -> impl Iterator<Item = Piece<'_>> {
    let mut tokens: Peekable<_> = tokens(source).peekable();
    std::iter::from_fn(move || {
        let token = tokens.next()?;
        if !(token.starts_line && token.text == "#") {
            return Some(Piece::Code(token));
        }
        let rest = std::iter::from_fn(|| tokens.next_if(|token| !token.starts_line));
        Some(Piece::Directive(rest.collect()))
    })
}

pub fn tokens(source: &str) -> impl Iterator<Item = Token<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let (mut starts_line, last_end) = (at == 0, at);
        loop {
            let rest = &source[at..];
            at += match rest.as_bytes() {
                [] => return None,
                [b'\n', ..] => {
                    starts_line = true;
                    1
                }
                [b' ' | b'\t' | 0x0b | 0x0c | b'\r', ..] => 1,
                [b'/', b'*', ..] => rest[2..].find("*/").map_or(rest.len(), |end| end + 4),
                [b'/', b'/', ..] => line_length(rest.as_bytes()),
                bytes => match splice_length(bytes) {
                    Some(length) => length,
                    None => {
                        let (start, text) = (at, &rest[..token_length(rest)]);
                        at += text.len();
                        return Some(Token {
                            text,
                            start,
                            starts_line,
                            is_spaced: start > last_end,
                        });
                    }
                },
            };
        }
    })
}

/// The length of a backslash that ends its line, with the line end.
fn splice_length(bytes: &[u8]) -> Option<usize> {
    let rest = bytes.strip_prefix(b"\\")?;
    let blanks = rest
        .iter()
        .take_while(|b| matches!(b, b' ' | b'\t'))
        .count();
    (rest.get(blanks) == Some(&b'\n')).then_some(blanks + 2)
}

fn line_length(bytes: &[u8]) -> usize {
    let mut at = 0;
    while at < bytes.len() && bytes[at] != b'\n' {
        at += splice_length(&bytes[at..]).unwrap_or(1);
    }
    at
}

fn token_length(rest: &str) -> usize {
    const OPERATORS: [&str; 11] = [
        "...", "##", "::", "&&", "||", "<<", ">>", "<=", ">=", "==", "!=",
    ];
    let bytes = rest.as_bytes();
    match bytes {
        [b'"' | b'\'', ..] => quoted_length(bytes),
        [b'0'..=b'9', ..] | [b'.', b'0'..=b'9', ..] => number_length(bytes),
        [first, ..] if is_word(*first) => {
            let length = bytes.iter().take_while(|&&byte| is_word(byte)).count();
            match &rest[..length] {
                "R" | "u8R" | "uR" | "UR" | "LR" => {
                    length + raw_length(&rest[length..]).unwrap_or(0)
                }
                _ => length,
            }
        }
        _ => OPERATORS
            .iter()
            .find(|op| rest.starts_with(**op))
            .map_or(1, |op| op.len()),
    }
}

/// A quote that is never closed, as in `#error don't`, runs to the end of its line.
fn quoted_length(bytes: &[u8]) -> usize {
    let mut at = 1;
    while at < bytes.len() {
        match bytes[at] {
            b'\n' => return at,
            b'\\' => at += splice_length(&bytes[at..]).unwrap_or(2),
            byte if byte == bytes[0] => return at + 1,
            _ => at += 1,
        }
    }
    bytes.len()
}

fn raw_length(rest: &str) -> Option<usize> {
    let inner = rest.strip_prefix('"')?;
    let open = inner.bytes().take(17).position(|byte| byte == b'(')?;
    let close = format!("){}\"", &inner[..open]);
    Some(
        rest.find(&close)
            .map_or(rest.len(), |end| end + close.len()),
    )
}

fn number_length(bytes: &[u8]) -> usize {
    let continues = |at: usize| match bytes[at] {
        b'+' | b'-' => matches!(bytes[at - 1], b'e' | b'E' | b'p' | b'P'),
        b'\'' => bytes.get(at + 1).is_some_and(u8::is_ascii_alphanumeric),
        byte => byte == b'.' || is_word(byte),
    };
    (1..bytes.len())
        .find(|&at| !continues(at))
        .unwrap_or(bytes.len())
}
