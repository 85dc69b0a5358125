//! Formats as C's `printf` does. The C library's own is not used, since a kernel chooses the format.

use crate::report::Report;

/// The largest width and precision that are obeyed.
const WIDEST: usize = 4096;

pub(super) trait Arguments {
    /// The next value, of 4 or 8 bytes.
    fn next(&mut self, size: u32) -> Result<u64, Report>;
    fn string(&mut self, address: u64, limit: usize) -> Result<Vec<u8>, Report>;
}

/// What stands between `%` and the conversion's letter.
#[derive(Default)]
struct Style {
    flags: Vec<u8>,
    width: usize,
    precision: Option<usize>,
    /// Of an integer.
    bits: u32,
}

/// The text, and the number of values in it.
pub(super) fn format(
    mut format: &[u8],
    arguments: &mut dyn Arguments,
) -> Result<(Vec<u8>, u64), Report> {
    let (mut text, mut count) = (Vec::new(), 0);
    while let Some(&first) = format.split_off_first() {
        if first != b'%' || text.len() > crate::limits::PRINTED_BYTES {
            text.push(first);
            continue;
        }
        let (start, style) = (format, Style::parse(&mut format, arguments)?);
        match format.split_off_first().copied() {
            Some(b'%') => text.push(b'%'),
            Some(letter) if b"diuoxXpcsfFeEgGaA".contains(&letter) => {
                count += 1;
                style.write(letter, arguments, &mut text)?;
            }
            _ => text.extend([b"%", &start[..start.len() - format.len()]].concat()),
        }
    }
    Ok((text, count))
}

fn take<'a>(format: &mut &'a [u8], among: &[u8]) -> &'a [u8] {
    let count = format
        .iter()
        .take_while(|byte| among.contains(byte))
        .count();
    format.split_off(..count).unwrap_or_default()
}

impl Style {
    fn parse(format: &mut &[u8], arguments: &mut dyn Arguments) -> Result<Self, Report> {
        let mut number = |format: &mut &[u8]| match take(format, b"*") {
            [] => Ok(take(format, b"0123456789").iter().fold(0, |number, digit| {
                (number * 10 + i32::from(digit - b'0')).min(WIDEST as i32)
            })),
            _ => arguments
                .next(4)
                .map(|number| (number as i32).clamp(-(WIDEST as i32), WIDEST as i32)),
        };
        let mut flags = take(format, b"-+ #0").to_vec();
        let width = number(format)?;
        flags.extend((width < 0).then_some(b'-'));
        let precision = if take(format, b".").is_empty() {
            None
        } else {
            number(format)?.try_into().ok()
        };
        let bits = match take(format, b"hlzjtL") {
            [] => 32,
            b"h" => 16,
            b"hh" => 8,
            _ => 64,
        };
        Ok(Self {
            flags,
            width: width.unsigned_abs() as usize,
            precision,
            bits,
        })
    }

    fn has(&self, flag: u8) -> bool {
        self.flags.contains(&flag)
    }

    fn sign(&self, negative: bool) -> &'static str {
        [
            (negative, "-"),
            (self.has(b'+'), "+"),
            (self.has(b' '), " "),
        ]
        .into_iter()
        .find(|(wanted, _)| *wanted)
        .map_or("", |(_, sign)| sign)
    }

    fn write(
        &self,
        letter: u8,
        arguments: &mut dyn Arguments,
        text: &mut Vec<u8>,
    ) -> Result<(), Report> {
        let is_integer = b"diuoxX".contains(&letter);
        let raw = arguments.next(if letter == b'c' || is_integer && self.bits < 64 {
            4
        } else {
            8
        })?;
        let (mut prefix, mut body, zeros) = match letter {
            b'c' => (String::new(), vec![raw as u8], false),
            b's' | b'p' if raw == 0 => (
                String::new(),
                if letter == b's' { "(null)" } else { "(nil)" }.into(),
                false,
            ),
            b's' => (
                String::new(),
                arguments.string(raw, self.precision.unwrap_or(usize::MAX))?,
                false,
            ),
            b'p' => ("0x".into(), format!("{raw:x}").into(), true),
            _ if is_integer => {
                let (prefix, digits) = self.integer(letter, raw);
                (prefix.into(), digits.into(), self.precision.is_none())
            }
            _ => {
                let (value, lower) = (f64::from_bits(raw), letter.to_ascii_lowercase());
                let base = if lower == b'a' && value.is_finite() {
                    "0x"
                } else {
                    ""
                };
                (
                    format!("{}{base}", self.sign(value.is_sign_negative())),
                    self.real(lower, value.abs()).into(),
                    value.is_finite(),
                )
            }
        };
        if letter.is_ascii_uppercase() {
            prefix.make_ascii_uppercase();
            body.make_ascii_uppercase();
        }
        let pad = |byte| vec![byte; self.width.saturating_sub(prefix.len() + body.len())];
        let parts = match (self.has(b'-'), self.has(b'0') && zeros) {
            (true, _) => [prefix.as_bytes(), &body, &pad(b' ')].concat(),
            (_, true) => [prefix.as_bytes(), &pad(b'0'), &body].concat(),
            _ => [&pad(b' '), prefix.as_bytes(), &body].concat(),
        };
        text.extend(parts);
        Ok(())
    }

    fn integer(&self, letter: u8, raw: u64) -> (&'static str, String) {
        let unused = 64 - self.bits;
        let (signed, unsigned, least) = (
            (raw << unused) as i64 >> unused,
            raw << unused >> unused,
            self.precision.unwrap_or(1),
        );
        let (prefix, digits) = match letter {
            b'd' | b'i' => (
                self.sign(signed < 0),
                format!("{:0least$}", signed.unsigned_abs()),
            ),
            b'u' => ("", format!("{unsigned:0least$}")),
            b'o' => ("0", format!("{unsigned:0least$o}")),
            _ => ("0x", format!("{unsigned:0least$x}")),
        };
        let unwanted = prefix.starts_with('0')
            && (!self.has(b'#') || unsigned == 0 || letter == b'o' && digits.starts_with('0'));
        (
            if unwanted { "" } else { prefix },
            if unsigned == 0 && least == 0 {
                String::new()
            } else {
                digits
            },
        )
    }

    /// A value that is not negative.
    fn real(&self, letter: u8, value: f64) -> String {
        if !value.is_finite() {
            return if value.is_nan() { "nan" } else { "inf" }.into();
        }
        let scientific = |precision: usize| {
            let text = format!("{value:.precision$e}");
            let (digits, exponent) = text.split_once('e').unwrap_or_default();
            (digits.to_owned(), exponent.parse::<i32>().unwrap_or(0))
        };
        let precision = self.precision.unwrap_or(6);
        let (mut digits, suffix) = match (
            letter,
            scientific(if letter == b'g' {
                precision.max(1) - 1
            } else {
                precision
            }),
        ) {
            (b'f', _) => (format!("{value:.precision$}"), String::new()),
            (b'a', _) => self.hexadecimal(value),
            (b'g', (_, exponent)) if (-4..precision.max(1) as i32).contains(&exponent) => (
                format!(
                    "{value:.*}",
                    (precision.max(1) as i32 - 1 - exponent) as usize
                ),
                String::new(),
            ),
            (_, (digits, exponent)) => (digits, format!("e{exponent:+03}")),
        };
        let drops_zeros =
            letter == b'g' && !self.has(b'#') || letter == b'a' && self.precision.is_none();
        if drops_zeros && digits.contains('.') {
            digits.truncate(digits.trim_end_matches('0').trim_end_matches('.').len());
        }
        if self.has(b'#') && !digits.contains('.') {
            digits.push('.');
        }
        digits + &suffix
    }

    fn hexadecimal(&self, value: f64) -> (String, String) {
        let exact = crate::float::Exact::of(value);
        let places = self.precision.unwrap_or(13);
        let (kept, dropped) = (places.min(13), 4 * (13 - places.min(13)));
        let rounded = (exact.magnitude as f64 / (1u64 << dropped) as f64).round_ties_even() as u64;
        let digits = format!("{rounded:0width$x}", width = kept + 1);
        let point = if places == 0 { "" } else { "." };
        (
            format!("{}{point}{:0<places$}", &digits[..1], &digits[1..]),
            format!("p{:+}", if value == 0.0 { 0 } else { exact.exponent + 52 }),
        )
    }
}
