//! Mangled C++ names.

use std::fmt;

use cpp_demangle::{DemangleOptions, ParseOptions, Symbol};

/// A mangled name can refer to its own earlier parts, so 400 bytes can stand for terabytes. Real
/// templates grow far less than this many times.
const GROWTH_LIMIT: usize = 256;
const LENGTH_LIMIT: usize = 1 << 20;

/// The C++ that `symbol` stands for, unless it is not mangled or is too long to spell out.
pub fn demangle(symbol: &str) -> Option<String> {
    // Without the prefix, a kernel called `f` would be read as the type `float`.
    if !symbol.starts_with("_Z") || symbol.len() > LENGTH_LIMIT {
        return None;
    }
    let parsed = Symbol::new_with_options(symbol, &ParseOptions::default().recursion_limit(160));
    let mut out = Bounded {
        text: String::new(),
        limit: (symbol.len() * GROWTH_LIMIT).min(LENGTH_LIMIT),
    };
    let options = DemangleOptions::new().recursion_limit(200);
    parsed.ok()?.structured_demangle(&mut out, &options).ok()?;
    Some(out.text)
}

/// Text that fails past a length, which stops the demangler.
struct Bounded {
    text: String,
    limit: usize,
}

impl fmt::Write for Bounded {
    fn write_str(&mut self, part: &str) -> fmt::Result {
        if self.text.len() + part.len() > self.limit {
            return Err(fmt::Error);
        }
        self.text.push_str(part);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::demangle;

    /// `f(A<int, int>, A<A<int, int>, A<int, int>>, …)`, with each parameter twice the last.
    fn doubling(levels: u32) -> String {
        let digits = (0..levels).filter_map(|level| char::from_digit(level, 36));
        digits.fold("_Z1f1AIiiE".into(), |name, digit| {
            format!("{name}S_IS{0}_S{0}_E", digit.to_ascii_uppercase())
        })
    }

    #[test]
    fn a_name_that_doubles_without_end_is_left_mangled() {
        let small = "f(A<int, int>, A<A<int, int>, A<int, int> >)";
        assert_eq!(demangle(&doubling(1)).as_deref(), Some(small));
        assert_eq!(demangle(&doubling(35)), None);
        assert_eq!(demangle("f"), None);
    }
}
