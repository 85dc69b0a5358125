//! Turns the almost-JSON that PyTorch's profiler writes into JSON.
//!
//! That profiler prints names without escaping them, so Windows paths and lines of Python bring
//! backslashes, quotes and control characters. It prints the rate of an empty copy as `inf`. These
//! are mostly in events that kiln skips, and one of them must not cost the whole trace.

use std::io::{self, BufRead, Read};

use super::TEXT_LIMIT;

/// How many bytes after its own a decision may need.
const LOOKAHEAD: usize = 64;
/// A name with a stray quote ends within this many bytes, or the file is damaged in another way.
const SPOILED_LIMIT: usize = 4096;

/// A reader of the mended text. Valid JSON is unchanged, except that strings are cut at a limit.
pub struct Mended<'a> {
    source: &'a mut dyn BufRead,
    /// Bytes that were read, and wait for their lookahead.
    input: Vec<u8>,
    output: io::Cursor<Vec<u8>>,
    string: Option<OpenString>,
    /// The source's error, which comes after all that was read before it.
    error: Option<io::Error>,
}

#[derive(Default)]
struct OpenString {
    length: usize,
    /// It is an event's name as PyTorch writes it, which `"pid"` follows.
    is_name: bool,
    has_stray_quote: bool,
    is_cut: bool,
}

impl<'a> Mended<'a> {
    pub fn new(source: &'a mut dyn BufRead) -> Self {
        Self {
            source,
            input: Vec::new(),
            output: io::Cursor::default(),
            string: None,
            error: None,
        }
    }

    /// Returns false once the source has ended.
    fn refill(&mut self) -> bool {
        let chunk = self.source.fill_buf().unwrap_or_else(|error| {
            self.error = Some(error);
            &[]
        });
        let length = chunk.len();
        self.input.extend_from_slice(chunk);
        self.source.consume(length);

        self.output.set_position(0);
        let out = self.output.get_mut();
        out.clear();
        let (mut rest, kept) = (&self.input[..], if length == 0 { 0 } else { LOOKAHEAD });
        while rest.len() > kept {
            let used = match &mut self.string {
                None => between_strings(rest, &mut self.string, out),
                Some(string) => match rest[0] == b'"' && string.ends_before(&rest[1..]) {
                    true => {
                        self.string = None;
                        out.push(b'"');
                        1
                    }
                    false => string.add(rest, out),
                },
            };
            rest = &rest[used..];
        }
        self.input.drain(..self.input.len() - rest.len());
        length > 0
    }
}

impl Read for Mended<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut has_more = true;
        loop {
            let count = self.output.read(buffer)?;
            if count > 0 || buffer.is_empty() {
                return Ok(count);
            }
            if let Some(error) = self.error.take() {
                return Err(error);
            }
            if !has_more {
                return Ok(0);
            }
            has_more = self.refill();
        }
    }
}

/// Handles the start of `text`, and returns how many bytes that was.
fn between_strings(text: &[u8], string: &mut Option<OpenString>, out: &mut Vec<u8>) -> usize {
    const NAME: &[u8] = b"\"name\": \"";
    const NO_NUMBERS: [&[u8]; 4] = [b"inf", b"nan", b"Infinity", b"NaN"];
    let unsigned = text.strip_prefix(b"-").unwrap_or(text);
    let used = if text[0] == b'"' {
        let is_name = text.starts_with(NAME);
        *string = Some(OpenString {
            is_name,
            ..OpenString::default()
        });
        if is_name { NAME.len() } else { 1 }
    } else if let Some(word) = NO_NUMBERS.iter().find(|word| unsigned.starts_with(word)) {
        out.extend_from_slice(b"null");
        return text.len() - unsigned.len() + word.len();
    } else {
        1 + count_until(&text[1..], |byte| {
            matches!(byte, b'"' | b'-' | b'i' | b'n' | b'I' | b'N')
        })
    };
    out.extend_from_slice(&text[..used]);
    used
}

fn count_until(text: &[u8], is_special: impl Fn(u8) -> bool) -> usize {
    text.iter().take_while(|&&byte| !is_special(byte)).count()
}

impl OpenString {
    /// Whether a quote that `rest` follows is the closing one.
    fn ends_before(&mut self, rest: &[u8]) -> bool {
        if !self.is_name || self.length > SPOILED_LIMIT {
            return true;
        }
        if self.has_stray_quote {
            return rest.starts_with(b", \"pid\":");
        }
        let next = rest.trim_ascii_start().first();
        self.has_stray_quote = !matches!(next, None | Some(b',' | b'}' | b'"'));
        !self.has_stray_quote
    }

    /// Adds the start of `text` to the string, and returns how many bytes that was.
    fn add(&mut self, text: &[u8], out: &mut Vec<u8>) -> usize {
        let (used, mended): (_, &[u8]) = match (text[0], escape_length(text)) {
            (b'\\', Some(length)) => (length, &text[..length]),
            (b'\\', None) => (1, b"\\\\"),
            (b'"', _) => (1, b"\\\""),
            (..b' ', _) => (1, b" "),
            _ => {
                let plain = count_until(text, |byte| matches!(byte, ..b' ' | b'"' | b'\\'));
                (plain, &text[..plain])
            }
        };
        let continues_character = text[0] & 0xc0 == 0x80;
        if self.length > TEXT_LIMIT && !continues_character && !self.is_cut {
            self.is_cut = true;
            out.extend_from_slice("…".as_bytes());
        }
        if !self.is_cut {
            out.extend_from_slice(mended);
        }
        self.length += used;
        used
    }
}

/// The length of the valid escape that starts `text`, if one does.
fn escape_length(text: &[u8]) -> Option<usize> {
    let unit = |at: usize| {
        let digits = text.get(at..at + 6)?.strip_prefix(b"\\u")?;
        let add = |sum: u32, &digit| Some(sum * 16 + char::from(digit).to_digit(16)?);
        digits.iter().try_fold(0, add)
    };
    match (text.get(1)?, unit(0)) {
        (b'"' | b'\\' | b'/' | b'b' | b'f' | b'n' | b'r' | b't', _) => Some(2),
        (_, Some(0xd800..0xdc00)) => matches!(unit(6), Some(0xdc00..0xe000)).then_some(12),
        (_, Some(0xdc00..0xe000) | None) => None,
        _ => Some(6),
    }
}

#[cfg(test)]
mod tests {
    use std::io::BufReader;

    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn mend(text: &str, chunk: usize) -> String {
        let mut source = BufReader::with_capacity(chunk, text.as_bytes());
        io::read_to_string(Mended::new(&mut source)).unwrap()
    }

    #[test]
    fn each_fault_is_mended_wherever_a_chunk_ends() {
        for (faulty, mended) in [
            (
                "[inf,-inf,-1,NaN,-Infinity,null]",
                "[null,null,-1,null,null,null]",
            ),
            (
                r#""torch\cuda\utils.py \udc80""#,
                r#""torch\\cuda\\utils.py \\udc80""#,
            ),
            ("\"a\u{1}b\n\"", "\"a b \""),
            (
                r#"{"name": "f("a", "b")", "pid": 1}"#,
                r#"{"name": "f(\"a\", \"b\")", "pid": 1}"#,
            ),
        ] {
            for chunk in 1..100 {
                let padded = |text| format!("{text:>90}{text:<90}");
                let squeezed = |text: String| text.split_whitespace().collect::<Vec<_>>().join(" ");
                assert_eq!(
                    squeezed(mend(&padded(faulty), chunk)),
                    squeezed(padded(mended))
                );
            }
        }
    }

    #[test]
    fn a_string_past_the_limit_is_cut_between_characters() {
        let text = format!("[\"{}\",1]", "€".repeat(TEXT_LIMIT / 3 + 9000));
        let mended = mend(&text, 4096);
        assert!(mended.len() < TEXT_LIMIT + 9000 && mended.ends_with("€…\",1]"));
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(6), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn valid_json_is_unchanged(name in r#"(\PC|["\\\n\x01]|inf|"name": "|, "pid":){0,40}"#, chunk in 1..99usize) {
            let event = serde_json::json!({ "name": name, "pid": -1, "z": [name, null, { &name: "name" }] });
            let text = format!(r#"[{event},{event:#},"\ud83d\ude00\u00e9"]"#);
            prop_assert_eq!(mend(&text, chunk), text);
        }
    }
}
