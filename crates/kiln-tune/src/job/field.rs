//! A value in a job file that knows its key, so that errors can name it.

use serde_json::Value as Json;

use crate::error::{Error, Result};
use crate::expr::{Expr, Value};
use crate::text::{self, excerpt};

pub struct Field<'a> {
    pub json: &'a Json,
    key: String,
}

impl<'a> Field<'a> {
    pub fn new(key: &str, json: &'a Json) -> Self {
        Self {
            json,
            key: key.into(),
        }
    }

    /// Blames this key for an error.
    pub fn blame<T>(&self, result: Result<T>) -> Result<T> {
        result.map_err(|error| match self.key.as_str() {
            "" => error,
            key => error.at(format_args!("`{key}`")),
        })
    }

    pub fn refuse<T>(&self, cause: impl Into<String>) -> Result<T> {
        self.blame(Err(Error::input(cause)))
    }

    fn expect<T>(&self, wanted: &str, found: Option<T>) -> Result<T> {
        let instead = || {
            format!(
                "expected {wanted}, but found {}",
                excerpt(&self.json.to_string())
            )
        };
        found.map_or_else(|| self.refuse(instead()), Ok)
    }

    fn child(&self, name: &str, json: &'a Json) -> Self {
        let dot = if self.key.is_empty() { "" } else { "." };
        Self {
            json,
            key: format!("{}{dot}{name}", self.key),
        }
    }

    pub fn get(&self, name: &str) -> Option<Self> {
        let json = self.json.get(name).filter(|json| !json.is_null())?;
        Some(self.child(name, json))
    }

    pub fn need(&self, name: &str) -> Result<Self> {
        self.get(name)
            .map_or_else(|| self.refuse(format!("the key `{name}` is missing")), Ok)
    }

    /// Reads a key that may be absent.
    pub fn maybe<T>(&self, name: &str, read: impl FnOnce(&Self) -> Result<T>) -> Result<Option<T>> {
        self.get(name).as_ref().map(read).transpose()
    }

    pub fn table(&self) -> Result<Vec<(&'a str, Self)>> {
        let table = self.expect("a table", self.json.as_object())?;
        Ok(table
            .iter()
            .map(|(name, json)| (name.as_str(), self.child(name, json)))
            .collect())
    }

    /// A list's items. Anything else is a list of one.
    pub fn items(&self) -> Vec<Self> {
        let item = |(index, json)| Self {
            json,
            key: format!("{}[{index}]", self.key),
        };
        match self.json {
            Json::Array(items) => items.iter().enumerate().map(item).collect(),
            json => vec![Self::new(&self.key, json)],
        }
    }

    pub fn unknown_key<T>(&self, valid: &[&str]) -> Result<T> {
        let name = self.key.rsplit('.').next().unwrap_or_default();
        Err(Error::input(format!(
            "unknown key `{}`{}",
            self.key,
            text::suggest(name, valid)
        )))
    }

    /// For formats that allow keys of other tools: refuses only what looks like a slip.
    pub fn refuse_typos(&self, valid: &[&str]) -> Result<()> {
        for (name, field) in self.table()? {
            let is_near = |(edits, _)| edits <= (name.len() / 4).min(2);
            if !valid.contains(&name) && text::nearest(name, valid).is_some_and(is_near) {
                return field.unknown_key(valid);
            }
        }
        Ok(())
    }

    pub fn str(&self) -> Result<&'a str> {
        self.expect("a string", self.json.as_str())
    }

    pub fn bool(&self) -> Result<bool> {
        self.expect("true or false", self.json.as_bool())
    }

    pub fn whole(&self) -> Result<u64> {
        self.expect("a whole number", self.json.as_u64())
    }

    pub fn non_negative(&self) -> Result<f64> {
        self.expect(
            "a number from 0",
            self.json.as_f64().filter(|&number| number >= 0.0),
        )
    }

    /// One of `choices`, in any letter case.
    pub fn choice(&self, choices: &[&'static str]) -> Result<&'static str> {
        let word = self.str()?;
        match choices
            .iter()
            .find(|choice| choice.eq_ignore_ascii_case(word))
        {
            Some(choice) => Ok(choice),
            None => self.refuse(format!(
                "unknown value `{word}`{}",
                text::suggest(word, choices)
            )),
        }
    }

    /// A string as it is, or a number as text.
    pub fn text(&self) -> Result<String> {
        let text = match self.json {
            Json::String(text) => Some(text.clone()),
            Json::Number(number) => Some(number.to_string()),
            Json::Bool(value) => Some(u8::from(*value).to_string()),
            _ => None,
        };
        self.expect("a string or a number", text)
    }

    /// An expression, or a list of them.
    pub fn expr(&self) -> Result<Expr> {
        if !self.json.is_array() {
            return self.blame(Expr::parse(&self.text()?));
        }
        let items = self
            .items()
            .into_iter()
            .map(|item| Ok(format!("({})", item.expr()?)));
        self.blame(Expr::parse(&format!(
            "[{}]",
            items.collect::<Result<Vec<_>>>()?.join(", ")
        )))
    }

    /// An expression that gives values, or a list in which a string is just a string.
    pub fn values(&self) -> Result<Expr> {
        if !self.json.is_array() {
            return self.expr();
        }
        let items = self
            .items()
            .into_iter()
            .map(|item| Ok(item.literal()?.to_string()));
        self.blame(Expr::parse(&format!(
            "[{}]",
            items.collect::<Result<Vec<_>>>()?.join(", ")
        )))
    }

    /// One value, where a string is just a string.
    pub fn literal(&self) -> Result<Expr> {
        self.blame(Expr::parse(&match self.json {
            Json::String(text) => Value::Str(text.clone()).to_string(),
            Json::Bool(value) => Value::Bool(*value).to_string(),
            _ => self.text()?,
        }))
    }
}
