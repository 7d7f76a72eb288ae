//! Two ways to read JSON: a borrowed view that copies only what is asked for, since one event can
//! hold megabytes, and a strict parser for what a model wrote.

use std::borrow::Cow;
use std::fmt;

use serde::Deserialize;
use serde::de::{self, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_json::value::RawValue;
use serde_json::{Map, Value};

use crate::limits::JSON_DEPTH;

/// An event is not JSON, or a field that matters has the wrong type.
#[derive(Debug)]
pub(crate) struct Unreadable;

impl From<serde_json::Error> for Unreadable {
    fn from(_: serde_json::Error) -> Self {
        Self
    }
}

pub(crate) type Read<T> = Result<T, Unreadable>;

/// A JSON object whose values are parsed on demand. A null or absent field reads as empty; one of
/// the wrong type is an error, so that content is never skipped unnoticed.
#[derive(Default)]
pub(crate) struct Object<'a>(Vec<(Text<'a>, &'a RawValue)>);

#[derive(Deserialize)]
struct Text<'a>(#[serde(borrow)] Cow<'a, str>);

impl<'a> Object<'a> {
    pub(crate) fn parse(json: &'a str) -> Read<Self> {
        Ok(serde_json::from_str(json)?)
    }

    /// The field's JSON text. Of a repeated key the first value that is not null counts.
    pub(crate) fn raw(&self, key: &str) -> Option<&'a str> {
        self.0
            .iter()
            .filter(|(name, _)| name.0 == key)
            .map(|(_, raw)| raw.get())
            .find(|raw| *raw != "null")
    }

    pub(crate) fn has(&self, key: &str) -> bool {
        self.raw(key).is_some()
    }

    pub(crate) fn is_true(&self, key: &str) -> bool {
        self.raw(key) == Some("true")
    }

    pub(crate) fn text(&self, key: &str) -> Read<Cow<'a, str>> {
        self.raw(key).map_or(Ok(Cow::Borrowed("")), text)
    }

    /// A string's content, or any other value's JSON text.
    pub(crate) fn text_or_json(&self, key: &str) -> Read<Cow<'a, str>> {
        match self.raw(key) {
            Some(raw) if !raw.starts_with('"') => Ok(Cow::Borrowed(raw)),
            _ => self.text(key),
        }
    }

    pub(crate) fn object(&self, key: &str) -> Read<Self> {
        self.raw(key).map_or_else(|| Ok(Self::default()), Self::parse)
    }

    pub(crate) fn objects(&self, key: &str) -> Read<Vec<Self>> {
        self.raw(key).map_or_else(|| Ok(Vec::new()), |raw| Ok(serde_json::from_str(raw)?))
    }

    pub(crate) fn number(&self, key: &str) -> Option<f64> {
        self.raw(key)?.parse().ok().filter(|number: &f64| number.is_finite() && *number >= 0.0)
    }

    /// A count or an index, which some servers write as `12.0`.
    pub(crate) fn count(&self, key: &str) -> Option<u64> {
        self.number(key).map(|number| number as u64)
    }

    pub(crate) fn value(&self, key: &str) -> Read<Option<Value>> {
        Ok(self.raw(key).map(strict).transpose()?)
    }

    /// Copies those of `keys` that are present.
    pub(crate) fn pick(&self, keys: &[&str]) -> Read<Map<String, Value>> {
        let mut picked = Map::new();
        for key in keys {
            picked.extend(self.value(key)?.map(|value| ((*key).to_owned(), value)));
        }
        Ok(picked)
    }

    pub(crate) fn to_map(&self) -> Read<Map<String, Value>> {
        self.0.iter().map(|(name, raw)| Ok((name.0.to_string(), strict(raw.get())?))).collect()
    }

    /// The bytes that its keys and values take.
    pub(crate) fn size(&self) -> usize {
        self.0.iter().map(|(name, raw)| name.0.len() + raw.get().len()).sum()
    }
}

fn text(raw: &str) -> Read<Cow<'_, str>> {
    Ok(serde_json::from_str::<Text>(raw)?.0)
}

/// Adds a streamed fragment to a string field.
pub(crate) fn append(fields: &mut Map<String, Value>, key: &str, fragment: &str) {
    match fields.get_mut(key) {
        Some(Value::String(text)) => text.push_str(fragment),
        _ => drop(fields.insert(key.into(), fragment.into())),
    }
}

impl<'de> Deserialize<'de> for Object<'de> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Entries;
        impl<'de> Visitor<'de> for Entries {
            type Value = Object<'de>;

            fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
                formatter.write_str("an object")
            }

            fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
                std::iter::from_fn(|| map.next_entry().transpose())
                    .collect::<Result<_, _>>()
                    .map(Object)
            }
        }
        deserializer.deserialize_map(Entries)
    }
}

/// Parses one whole value, refusing duplicate keys and nesting past [`JSON_DEPTH`].
pub(crate) fn strict(json: &str) -> serde_json::Result<Value> {
    let mut deserializer = serde_json::Deserializer::from_str(json);
    let value = Strict { depth: 0 }.deserialize(&mut deserializer)?;
    deserializer.end()?;
    Ok(value)
}

#[derive(Clone, Copy)]
struct Strict {
    depth: usize,
}

impl Strict {
    fn deeper<E: de::Error>(self) -> Result<Self, E> {
        if self.depth >= JSON_DEPTH {
            return Err(E::custom(format_args!("nested deeper than the limit of {JSON_DEPTH}")));
        }
        Ok(Self { depth: self.depth + 1 })
    }
}

impl<'de> DeserializeSeed<'de> for Strict {
    type Value = Value;

    fn deserialize<D: Deserializer<'de>>(self, deserializer: D) -> Result<Value, D::Error> {
        deserializer.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Strict {
    type Value = Value;

    fn expecting(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_unit<E>(self) -> Result<Value, E> {
        Ok(Value::Null)
    }

    fn visit_bool<E>(self, value: bool) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Value, E> {
        Ok(value.into())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut seq: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        std::iter::from_fn(|| seq.next_element_seed(inner).transpose()).collect()
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Value, A::Error> {
        let inner = self.deeper()?;
        let mut object = Map::new();
        while let Some(key) = map.next_key::<String>()? {
            if object.insert(key, map.next_value_seed(inner)?).is_some() {
                return Err(de::Error::custom("a key appears twice"));
            }
        }
        Ok(object.into())
    }
}
