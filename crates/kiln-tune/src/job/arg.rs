//! The text of one argument, such as `2.5`, `x.npy` or `f32:rand:n*n`.

use std::path::{Path, PathBuf};

use kiln::signature::Scalar;
use serde::{Deserialize, Serialize};

use crate::capture::Memory;
use crate::data::number::SCALARS;
use crate::data::safetensors;
use crate::error::{Error, Result, refuse};
use crate::expr::{Expr, Scope};
use crate::text::{self, excerpt};

const FORMS: [&str; 11] = [
    "zeros:N",
    "fill:N:V",
    "iota:N",
    "rand:N[:SEED]",
    "each:N:EXPRESSION",
    "local:N",
    "raw:FILE",
    "bytes:HEX",
    "same:I",
    "table:@A,@B",
    "null",
];

/// A type written ahead of an argument: `f32`, or `f32x4` for a vector.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stated {
    /// Its place in `SCALARS`.
    scalar: usize,
    pub lanes: u8,
}

impl Stated {
    pub fn parse(text: &str) -> Option<Self> {
        let (name, lanes) = text.trim().split_once('x').unwrap_or((text.trim(), "1"));
        let scalar = SCALARS
            .iter()
            .position(|scalar| scalar.to_string() == name)?;
        let lanes = lanes
            .parse()
            .ok()
            .filter(|lanes| (1..=16).contains(lanes))?;
        Some(Self { scalar, lanes })
    }

    pub fn scalar(self) -> Scalar {
        SCALARS[self.scalar]
    }
}

/// One number of a value. A vector or struct has several.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Field {
    pub stated: Option<Stated>,
    /// For a pointer, the index of the element that it points to.
    pub value: Expr,
    /// For a pointer, the buffer that it leads into.
    pub target: Option<String>,
    /// Whether it continues the vector that an earlier field began.
    pub is_further_lane: bool,
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Pattern {
    Zeros,
    Fill(Vec<Field>),
    Iota,
    Random(Option<Expr>),
    /// An expression of the index `i`.
    Each(Expr),
    /// A struct or a pointer whose fields are expressions of the index `i`.
    Fields(Vec<Field>),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Form {
    Value(Vec<Field>),
    Generated(Expr, Pattern),
    /// A buffer of these pointers.
    Table(Vec<Field>),
    Npy(#[serde(with = "crate::any_path")] PathBuf),
    /// A .safetensors file, and a name unless it has only one tensor.
    Tensor(#[serde(with = "crate::any_path")] PathBuf, Option<String>),
    Raw(#[serde(with = "crate::any_path")] PathBuf),
    Local(Expr),
    /// The buffer of another argument, by index or name.
    Same(String),
    Null,
    /// A value of any type, as it lies in memory.
    Bytes(Vec<u8>),
    Captured(Memory),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Arg {
    pub text: String,
    /// The name that a job gives it, beside the kernel's own.
    pub name: Option<String>,
    pub stated: Option<Stated>,
    pub form: Form,
}

impl Arg {
    /// Reads an argument whose files are in `folder`.
    pub fn parse(text: &str, folder: &Path) -> Result<Self> {
        let (stated, rest) = split_type(text.trim());
        let form = match form(rest, folder) {
            Ok(Some(form)) => Ok(form),
            Ok(None) => fields(text).map(Form::Value),
            Err(error) => Err(error),
        };
        let form = form.map_err(|error| error.at(format_args!("argument `{}`", excerpt(text))))?;
        Ok(Self {
            text: text.into(),
            name: None,
            stated,
            form,
        })
    }

    /// Replaces each expression. `change` is also told whether the name `i` is the index in it.
    pub fn map(&self, mut change: impl FnMut(&Expr, bool) -> Result<Expr>) -> Result<Self> {
        let mut arg = self.clone();
        let (count, pattern) = match &mut arg.form {
            Form::Generated(count, pattern) => (Some(count), Some(pattern)),
            Form::Local(count) => (Some(count), None),
            Form::Value(fields) | Form::Table(fields) => {
                for field in fields {
                    field.value = change(&field.value, false)?;
                }
                (None, None)
            }
            _ => (None, None),
        };
        if let Some(count) = count {
            *count = change(count, false)?;
        }
        match pattern {
            Some(Pattern::Fill(fields)) => {
                for field in fields {
                    field.value = change(&field.value, false)?;
                }
            }
            Some(Pattern::Fields(fields)) => {
                for field in fields {
                    field.value = change(&field.value, true)?;
                }
            }
            Some(Pattern::Random(Some(seed))) => *seed = change(seed, false)?,
            Some(Pattern::Each(element)) => *element = change(element, true)?,
            _ => {}
        }
        Ok(arg)
    }

    /// The argument for one configuration, with no names left in it.
    pub fn resolve(&self, scope: &Scope) -> Result<Self> {
        self.map(|expr, has_index| match has_index {
            true => {
                let others = scope.iter().filter(|(name, _)| name != "i");
                expr.substitute(&others.cloned().collect::<Vec<_>>())
            }
            false => expr.fold(scope),
        })
    }

    pub fn check(&self, known: &[&str]) -> Result<()> {
        let with_index = [known, &["i"]].concat();
        let checked = self.map(|expr, has_index| {
            expr.check(if has_index { &with_index } else { known })?;
            Ok(expr.clone())
        });
        checked.map(drop).map_err(|error| match self.form {
            Form::Value(_) if known.is_empty() => Error::input(format!(
                "`{}` is not an argument; give a number, FILE.npy, FILE.safetensors:NAME, {}",
                excerpt(&self.text),
                FORMS.join(", "),
            )),
            _ => error,
        })
    }

    /// The name of the buffer that each of its pointers leads into.
    pub fn pointers(&self) -> impl Iterator<Item = &str> {
        let fields = match &self.form {
            Form::Value(fields)
            | Form::Table(fields)
            | Form::Generated(_, Pattern::Fill(fields) | Pattern::Fields(fields)) => &fields[..],
            _ => &[],
        };
        fields.iter().filter_map(|field| field.target.as_deref())
    }

    pub fn captured(&self) -> Option<&Memory> {
        match &self.form {
            Form::Captured(memory) => Some(memory),
            _ => None,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        match &self.form {
            Form::Npy(path) | Form::Tensor(path, _) | Form::Raw(path) => Some(path),
            Form::Captured(memory) => Some(&memory.file),
            _ => None,
        }
    }
}

fn split_type(text: &str) -> (Option<Stated>, &str) {
    let typed = text
        .split_once(':')
        .and_then(|(head, rest)| Some((Stated::parse(head)?, rest)));
    typed.map_or((None, text), |(stated, rest)| (Some(stated), rest))
}

/// Splits at each `separator` that no bracket encloses.
fn split(text: &str, separator: char, most: usize) -> Vec<&str> {
    let mut depth = 0;
    let splits = move |c| {
        depth += i32::from("([{".contains(c)) - i32::from(")]}".contains(c));
        c == separator && depth == 0
    };
    text.splitn(most, splits).map(str::trim).collect()
}

/// Everything but a plain value.
fn form(text: &str, folder: &Path) -> Result<Option<Form>> {
    if let Some(path) = text.strip_prefix("raw:") {
        return Ok(Some(Form::Raw(folder.join(path))));
    }
    if let Some((path, name)) = safetensors::split(text) {
        return Ok(Some(Form::Tensor(folder.join(path), name.map(Into::into))));
    }
    if text::has_extension(Path::new(text), "npy") {
        return Ok(Some(Form::Npy(folder.join(text))));
    }
    if let Some(pointers) = text.strip_prefix("table:") {
        let pointers = fields(pointers)?;
        if pointers
            .iter()
            .any(|field| field.stated != Stated::parse("u64"))
        {
            refuse!(
                "a table holds pointers such as `@A[4]`, or `u64:0`; for a struct, write `fill:1:FIELDS`"
            );
        }
        return Ok(Some(Form::Table(pointers)));
    }
    let generated = |count, pattern| Expr::parse(count).map(|n| Form::Generated(n, pattern));
    Ok(Some(match split(text, ':', 3)[..] {
        ["zeros", count] => generated(count, Pattern::Zeros)?,
        ["fill", count, value] => generated(count, Pattern::Fill(fields(value)?))?,
        ["iota", count] => generated(count, Pattern::Iota)?,
        ["rand", count] => generated(count, Pattern::Random(None))?,
        ["rand", count, seed] => generated(count, Pattern::Random(Some(Expr::parse(seed)?)))?,
        ["each", count, element] if element.starts_with('@') || split_type(element).0.is_some() => {
            generated(count, Pattern::Fields(fields(element)?))?
        }
        ["each", count, element] => generated(count, Pattern::Each(Expr::parse(element)?))?,
        ["local", count] => Form::Local(Expr::parse(count)?),
        ["same", other] => Form::Same(other.into()),
        ["null"] => Form::Null,
        ["bytes", digits] => match hex::decode(digits) {
            Ok(bytes) => Form::Bytes(bytes),
            Err(_) => refuse!("write each byte as two hexadecimal digits"),
        },
        [head, _, ..] if text::is_name(head) => {
            let heads = FORMS.map(|form| form.split(':').next().unwrap_or(form));
            match heads.iter().position(|&known| known == head) {
                Some(form) => refuse!("write it as {}", FORMS[form]),
                None => refuse!("unknown kind `{head}`{}", text::suggest(head, &heads)),
            }
        }
        _ => return Ok(None),
    }))
}

/// A field without a type has the type of the one before it.
fn fields(text: &str) -> Result<Vec<Field>> {
    let mut current: Option<Stated> = None;
    let field = |text: &str| {
        if let Some(pointer) = text.strip_prefix('@') {
            current = None;
            return self::pointer(pointer);
        }
        let (stated, value) = split_type(text);
        current = stated.or(current);
        Ok(Field {
            stated: current,
            value: Expr::parse(value)?,
            target: None,
            is_further_lane: stated.is_none() && current.is_some_and(|vector| vector.lanes > 1),
        })
    };
    split(text, ',', usize::MAX)
        .into_iter()
        .map(field)
        .collect()
}

/// Reads `NAME` or `NAME[INDEX]`.
fn pointer(text: &str) -> Result<Field> {
    let indexed = text.strip_suffix(']').and_then(|text| text.split_once('['));
    let (name, index) = indexed.unwrap_or((text, "0"));
    if name.is_empty() || !name.chars().all(text::is_word_char) {
        refuse!("write a pointer as @NAME or @NAME[INDEX]");
    }
    Ok(Field {
        stated: Stated::parse("u64"),
        value: Expr::parse(index)?,
        target: Some(name.into()),
        is_further_lane: false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::expr::Value;

    fn form_of(text: &str) -> Result<Form> {
        let arg = Arg::parse(text, Path::new("data"))?;
        Ok(arg.resolve(&[("n".into(), Value::Int(4))])?.form)
    }

    #[test]
    fn sizes_and_values_are_expressions() -> Result<()> {
        assert_eq!(form_of("f32:fill:n*n:max(n,2)")?, form_of("fill:16:4")?);
        assert_eq!(form_of("each:n:i*n")?, form_of("each:4:i*(4)")?);
        assert_eq!(
            form_of("f32:1.5, 2,i32:n")?,
            form_of("f32:1.5,f32:2,i32:4")?
        );
        assert_eq!(
            form_of("my x.NPY")?,
            Form::Npy(Path::new("data").join("my x.NPY"))
        );
        Ok(())
    }

    #[test]
    fn a_misspelt_argument_shows_the_right_form() {
        let refusal = |text| form_of(text).unwrap_err().to_string();
        assert!(refusal("zeroes:4").contains("did you mean `zeros`?"));
        assert!(refusal("fill:4").contains("write it as fill:N:V"));
    }
}
