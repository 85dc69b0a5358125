//! The fields of a trace's event that kiln can use.
//!
//! Other tools give these names to values of any type, and repeat them, so nothing here is an
//! error: a value of the wrong type reads as absent.

use std::fmt;

use serde::de::{Deserialize, Deserializer, IgnoredAny, MapAccess, SeqAccess, Visitor};

/// A JSON value, without the members of objects that [`Key`] does not name.
#[derive(Debug, Default)]
pub enum Json {
    #[default]
    Null,
    Flag(bool),
    Integer(i128),
    Float(f64),
    Text(String),
    /// Its first [`LIST_LIMIT`] items.
    List(Vec<Json>),
    Object(Vec<(Key, Json)>),
}

/// The longest list that kiln needs is that of the devices.
const LIST_LIMIT: usize = 256;

#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(field_identifier, rename_all = "snake_case")]
pub enum Key {
    Ph,
    Cat,
    Name,
    Pid,
    Tid,
    Ts,
    Dur,
    Id,
    Args,
    Device,
    Stream,
    Correlation,
    Grid,
    Block,
    DynamicShared,
    StaticShared,
    #[serde(alias = "registers per thread")]
    Registers,
    Occupancy,
    Bytes,
    Pinned,
    Enqueued,
    Thread,
    /// What one of kiln's metadata events says.
    Kiln,
    #[serde(other)]
    Other,
}

impl Json {
    pub fn get(&self, wanted: Key) -> &Self {
        let Self::Object(members) = self else {
            return &Self::Null;
        };
        let found = members.iter().rfind(|(key, _)| *key == wanted);
        found.map_or(&Self::Null, |(_, value)| value)
    }

    pub fn items(&self) -> &[Self] {
        match self {
            Self::List(items) => items,
            _ => &[],
        }
    }

    pub fn item(&self, index: usize) -> &Self {
        self.items().get(index).unwrap_or(&Self::Null)
    }

    pub fn text(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    pub fn flag(&self) -> Option<bool> {
        match self {
            Self::Flag(flag) => Some(*flag),
            _ => None,
        }
    }

    pub fn float(&self) -> Option<f64> {
        match self {
            Self::Integer(number) => Some(*number as f64),
            Self::Float(number) => Some(*number),
            _ => self.text()?.trim().parse().ok(),
        }
    }

    pub fn whole<T: TryFrom<i128>>(&self) -> Option<T> {
        let number = match self {
            Self::Integer(number) => *number,
            Self::Float(number) if number.fract() == 0.0 => *number as i128,
            _ => super::whole(self.text()?.trim())?,
        };
        number.try_into().ok()
    }

    /// The low bits of a process's, thread's or stream's number, which may be like `"stream 7"`.
    pub fn id(&self) -> Option<u32> {
        let last_word = || self.text()?.rsplit(' ').next()?.parse().ok();
        self.whole::<i128>().or_else(last_word).map(|id| id as u32)
    }

    pub fn sizes(&self) -> Option<[u32; 3]> {
        let later = |index| match self.item(index) {
            Self::Null => Some(1),
            size => size.whole(),
        };
        Some([self.item(0).whole()?, later(1)?, later(2)?])
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(parser: D) -> Result<Self, D::Error> {
        parser.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter) -> fmt::Result {
        f.write_str("any value")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Ok(Json::Flag(flag))
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Ok(Json::Integer(number.into()))
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Ok(Json::Integer(number.into()))
    }

    fn visit_f64<E>(self, number: f64) -> Result<Json, E> {
        Ok(Json::Float(number))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        Ok(Json::Text(text.into()))
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut list: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = list.next_element()? {
            items.extend((items.len() < LIST_LIMIT).then_some(item));
        }
        Ok(Json::List(items))
    }

    fn visit_map<A: MapAccess<'de>>(self, mut object: A) -> Result<Json, A::Error> {
        let mut members = Vec::with_capacity(8);
        while let Some(key) = object.next_key()? {
            match key {
                Key::Other => drop(object.next_value::<IgnoredAny>()?),
                _ => members.push((key, object.next_value()?)),
            }
        }
        Ok(Json::Object(members))
    }
}
