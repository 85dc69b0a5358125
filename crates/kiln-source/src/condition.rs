//! Evaluates the expression of an `#if`, after its macros are expanded.

const MAX_NESTING: usize = 200;

/// Whether the expression holds. One that does not parse does not.
pub(crate) fn holds(tokens: &[&str]) -> bool {
    value(tokens).is_some_and(|value| value != 0)
}

/// The value of an integer expression.
pub(crate) fn value(tokens: &[&str]) -> Option<i64> {
    Parser { rest: tokens }.expression(0, 0)
}

struct Parser<'a> {
    rest: &'a [&'a str],
}

impl<'a> Parser<'a> {
    fn next(&mut self) -> Option<&'a str> {
        self.rest.split_off_first().copied()
    }

    /// Reads operators that bind at least as tightly as `floor`.
    fn expression(&mut self, floor: usize, depth: usize) -> Option<i64> {
        let mut left = self.operand(depth)?;
        while let Some(&operator) = self.rest.first()
            && let Some(level) = binding(operator).filter(|&level| level >= floor)
        {
            self.next();
            left = if operator == "?" {
                let then = self.expression(0, depth + 1)?;
                self.next().filter(|&token| token == ":")?;
                let otherwise = self.expression(0, depth + 1)?;
                if left != 0 { then } else { otherwise }
            } else {
                apply(operator, left, self.expression(level + 1, depth + 1)?)
            };
        }
        Some(left)
    }

    fn operand(&mut self, depth: usize) -> Option<i64> {
        Some(match self.next().filter(|_| depth < MAX_NESTING)? {
            "(" => {
                let value = self.expression(0, depth + 1)?;
                self.next().filter(|&token| token == ")")?;
                value
            }
            "!" => (self.operand(depth + 1)? == 0).into(),
            "~" => !self.operand(depth + 1)?,
            "-" => self.operand(depth + 1)?.wrapping_neg(),
            "+" => self.operand(depth + 1)?,
            "true" => 1,
            name if crate::lex::is_identifier(name) => {
                // An operator such as `__has_builtin(x)` counts as false.
                if self.rest.first() == Some(&"(") {
                    while self.next()? != ")" {}
                }
                0
            }
            literal => number(literal)?,
        })
    }
}

fn binding(operator: &str) -> Option<usize> {
    const LEVELS: [&[&str]; 11] = [
        &["?"],
        &["||"],
        &["&&"],
        &["|"],
        &["^"],
        &["&"],
        &["==", "!="],
        &["<", ">", "<=", ">="],
        &["<<", ">>"],
        &["+", "-"],
        &["*", "/", "%"],
    ];
    LEVELS.iter().position(|level| level.contains(&operator))
}

fn apply(operator: &str, left: i64, right: i64) -> i64 {
    match operator {
        "||" => (left != 0 || right != 0).into(),
        "&&" => (left != 0 && right != 0).into(),
        "|" => left | right,
        "^" => left ^ right,
        "&" => left & right,
        "==" => (left == right).into(),
        "!=" => (left != right).into(),
        "<" => (left < right).into(),
        ">" => (left > right).into(),
        "<=" => (left <= right).into(),
        ">=" => (left >= right).into(),
        "<<" => left.wrapping_shl(right as u32),
        ">>" => left.wrapping_shr(right as u32),
        "+" => left.wrapping_add(right),
        "-" => left.wrapping_sub(right),
        "*" => left.wrapping_mul(right),
        "/" => left.checked_div(right).unwrap_or(0),
        _ => left.checked_rem(right).unwrap_or(0),
    }
}

fn number(literal: &str) -> Option<i64> {
    if let [b'\'', character, b'\''] = literal.as_bytes() {
        return Some((*character).into());
    }
    let literal = literal.to_ascii_lowercase().replace('\'', "");
    let digits = literal.trim_end_matches(['u', 'l']);
    let (digits, radix) = match digits.as_bytes() {
        [b'0', b'x', ..] => (&digits[2..], 16),
        [b'0', b'b', ..] => (&digits[2..], 2),
        [b'0', ..] => (digits, 8),
        _ => (digits, 10),
    };
    u64::from_str_radix(digits, radix)
        .ok()
        .map(|value| value as i64)
}
