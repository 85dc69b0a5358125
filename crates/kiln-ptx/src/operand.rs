//! Parses operands and initial values, and folds the integer expressions that inline assembly may hold.

use crate::lex::{Kind, Lexer};
use crate::{Error, MAX_NESTING, Operand};

/// C's binary operators, from the loosest to the tightest.
const LEVELS: [&[&str]; 10] = [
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

impl Lexer<'_> {
    fn nested<T>(&mut self, inner: impl FnOnce(&mut Self) -> Result<T, Error>) -> Result<T, Error> {
        if self.depth == MAX_NESTING {
            return Err(self.error(format!("an operand nests more than {MAX_NESTING} deep")));
        }
        self.depth += 1;
        let parsed = inner(self);
        self.depth -= 1;
        parsed
    }

    pub fn name(&mut self) -> Result<String, Error> {
        self.take(Kind::Word, "a name").map(str::to_owned)
    }

    /// A literal that counts something.
    pub fn count<T: TryFrom<i64>>(&mut self) -> Result<T, Error> {
        let count = match number(self.peek.text) {
            Some(Operand::Int(count)) if self.peek.kind == Kind::Number => count.try_into().ok(),
            _ => None,
        };
        let count = count.ok_or_else(|| self.expected("a whole number that is not too large"))?;
        self.next();
        Ok(count)
    }

    /// Operands with commas between them, up to and including `end`.
    pub fn operands_until(&mut self, end: &str, in_call: bool) -> Result<Vec<Operand>, Error> {
        let mut operands = Vec::new();
        while !self.eat(end) {
            if !operands.is_empty() && !self.eat(",") {
                return Err(self.expected(&format!("`,` or `{end}`")));
            }
            let first = if in_call && self.eat("(") {
                Operand::List(self.operands_until(")", false)?)
            } else {
                self.operand()?
            };
            operands.push(if self.eat("|") {
                Operand::Pair(Box::new([first, self.operand()?]))
            } else {
                first
            });
        }
        operands.shrink_to_fit();
        Ok(operands)
    }

    pub fn operand(&mut self) -> Result<Operand, Error> {
        match (self.peek.kind, self.peek.text) {
            (Kind::Word, _) => self.named(),
            (Kind::Text, text) => {
                self.next();
                Ok(Operand::Text(text[1..text.len() - 1].into()))
            }
            (_, "{") => {
                self.next();
                self.nested(|lexer| lexer.operands_until("}", false))
                    .map(Operand::Vector)
            }
            (_, "[") => {
                self.next();
                let parts = self.nested(|lexer| lexer.operands_until("]", false))?;
                Ok(match &parts[..] {
                    [Operand::Name(base)] => Operand::Address(Some(base.clone()), 0),
                    [Operand::Offset(base, offset)] => {
                        Operand::Address(Some(base.clone()), *offset)
                    }
                    [Operand::Int(address)] => Operand::Address(None, *address),
                    [_, _, ..] => Operand::Indexed(parts),
                    _ => return Err(self.error("expected an address between the brackets")),
                })
            }
            _ => self.constant(),
        }
    }

    fn named(&mut self) -> Result<Operand, Error> {
        let name = self.name()?;
        if name == "generic" && self.eat("(") {
            let name = self.name()?;
            self.expect(")")?;
            return Ok(Operand::Generic(name, self.offset()?));
        }
        if self.depth > 0 && self.eat("=") {
            return Ok(Operand::Field(name, Box::new(self.nested(Self::operand)?)));
        }
        Ok(match self.offset()? {
            0 => Operand::Name(name),
            offset => Operand::Offset(name, offset),
        })
    }

    fn offset(&mut self) -> Result<i64, Error> {
        if matches!(self.peek.text, "+" | "-") {
            self.integer(0)
        } else {
            Ok(0)
        }
    }

    fn constant(&mut self) -> Result<Operand, Error> {
        let mut ahead = self.clone();
        let sign = ["-", "!"].into_iter().find(|sign| ahead.eat(sign));
        let token = ahead.next();
        let literal = if token.kind == Kind::Number {
            number(token.text)
        } else {
            None
        };
        let operand = match (sign, literal) {
            (Some("!"), _) if token.kind == Kind::Word => Operand::Not(token.text.into()),
            (Some(_), _) if token.kind == Kind::Word => Operand::Negated(token.text.into()),
            (None | Some("-"), Some(Operand::F32(bits))) => {
                Operand::F32(bits ^ u32::from(sign.is_some()) << 31)
            }
            (None | Some("-"), Some(Operand::F64(bits))) => {
                Operand::F64(bits ^ u64::from(sign.is_some()) << 63)
            }
            (None, Some(Operand::Int(mask))) if ahead.eat("(") => {
                let inner = ahead.nested(Self::operand)?;
                ahead.expect(")")?;
                Operand::Masked(mask as u64, Box::new(inner))
            }
            (None, Some(int)) if matches!(ahead.peek.text, "," | ";") => int,
            _ => return self.integer(0).map(Operand::Int),
        };
        *self = ahead;
        Ok(operand)
    }

    /// An expression whose operators are at `level` or tighter.
    fn integer(&mut self, level: usize) -> Result<i64, Error> {
        let mut left = self.unary()?;
        while let Some(own) =
            (level..LEVELS.len()).find(|&own| LEVELS[own].contains(&self.peek.text))
        {
            let operator = self.next().text;
            let right = self.nested(|lexer| lexer.integer(own + 1))?;
            left = match operator {
                "/" | "%" if right == 0 => return Err(self.error("a constant is divided by zero")),
                "/" => left.wrapping_div(right),
                "%" => ((left as u64) % (right as u64)) as i64,
                "*" => left.wrapping_mul(right),
                "+" => left.wrapping_add(right),
                "-" => left.wrapping_sub(right),
                "<<" => left.wrapping_shl(right as u32),
                ">>" => left.wrapping_shr(right as u32),
                "&" => left & right,
                "^" => left ^ right,
                "|" => left | right,
                "<" => (left < right).into(),
                ">" => (left > right).into(),
                "<=" => (left <= right).into(),
                ">=" => (left >= right).into(),
                "==" => (left == right).into(),
                "!=" => (left != right).into(),
                "&&" => (left != 0 && right != 0).into(),
                _ => (left != 0 || right != 0).into(),
            };
        }
        Ok(left)
    }

    fn unary(&mut self) -> Result<i64, Error> {
        if let Some(operator) = ["-", "+", "~", "!"]
            .into_iter()
            .find(|operator| self.eat(operator))
        {
            let value = self.nested(Self::unary)?;
            return Ok(match operator {
                "-" => value.wrapping_neg(),
                "~" => !value,
                "!" => (value == 0).into(),
                _ => value,
            });
        }
        if self.eat("(") {
            let value = self.nested(|lexer| lexer.integer(0))?;
            return self.expect(")").map(|()| value);
        }
        match number(self.peek.text) {
            Some(Operand::Int(value)) if self.peek.kind == Kind::Number => {
                self.next();
                Ok(value)
            }
            _ => Err(self.expected("an operand")),
        }
    }
}

fn number(text: &str) -> Option<Operand> {
    let integer = |digits: &str, radix| {
        let digits = digits.strip_suffix(['U', 'u']).unwrap_or(digits);
        u64::from_str_radix(digits, radix)
            .ok()
            .map(|value| Operand::Int(value as i64))
    };
    match text.as_bytes() {
        [b'0', b'f' | b'F', digits @ ..] if digits.len() == 8 => {
            u32::from_str_radix(&text[2..], 16).ok().map(Operand::F32)
        }
        [b'0', b'd' | b'D', digits @ ..] if digits.len() == 16 => {
            u64::from_str_radix(&text[2..], 16).ok().map(Operand::F64)
        }
        [b'0', b'x' | b'X', ..] => integer(&text[2..], 16),
        [b'0', b'b' | b'B', ..] => integer(&text[2..], 2),
        _ if text.contains(['.', 'e', 'E']) => text
            .parse()
            .ok()
            .map(|value: f64| Operand::F64(value.to_bits())),
        [b'0', ..] => integer(text, 8),
        _ => integer(text, 10),
    }
}
