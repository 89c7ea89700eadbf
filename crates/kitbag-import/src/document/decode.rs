//! Turns a tree into typed values. The type that is wanted decides how a scalar is read.
//!
//! Where a string is wanted, a number or a boolean gives its spelling. A member that is null counts as
//! absent. [`kitbag_core::JsonText`] takes its whole subtree as it is, nulls included.

use kitbag_core::Result;
use serde::{
    Deserializer,
    de::{self, DeserializeOwned, DeserializeSeed, Expected, IntoDeserializer, Visitor},
};

use super::{Members, Node, Value, mismatch::Mismatch, number, shown};
use crate::Format;

impl Node {
    /// Reads it as a `T`. The error's path starts at this node; `format` chooses the wording of hints.
    pub(crate) fn decode<T: DeserializeOwned>(&self, format: Format) -> Result<T> {
        T::deserialize(Decoder { value: &self.value, format }).map_err(|mismatch| mismatch.0)
    }
}

type Decoded<T> = Result<T, Mismatch>;

#[derive(Clone, Copy)]
struct Decoder<'a> {
    value: &'a Value,
    format: Format,
}

impl<'a> Decoder<'a> {
    fn expected(self, wanted: &str, hint: &str) -> Mismatch {
        Mismatch::new(format!("expected {wanted}, but found {}", self.value.kind()), hint)
    }

    /// In YAML, `{count}` without quotes is an object whose one member is null.
    fn refuse_unquoted_placeholder(self) -> Decoded<()> {
        if let (Format::Yaml, Value::Object(members)) = (self.format, self.value)
            && let (1, Some((key, Node { value: Value::Null, .. }))) = (members.len(), members.first())
        {
            let message = format!("YAML reads `{{{}}}` without quotes as an object", shown(key));
            return Err(Mismatch::new(message, format!("put it in quotes: \"{{{}}}\"", shown(key))));
        }
        Ok(())
    }

    fn text(self) -> Decoded<&'a str> {
        self.refuse_unquoted_placeholder()?;
        self.value.text().map(|text| &**text).ok_or_else(|| {
            let hint = match (self.format, self.value) {
                (Format::Toml, Value::Object(_)) => {
                    r#"put a key that has a dot in quotes, such as `"git.log"`"#
                }
                (Format::Yaml, Value::Object(_)) => "put text that holds `: ` or braces in quotes",
                _ => "write one value, in quotes",
            };
            self.expected("a string", hint)
        })
    }

    /// The number as JSON text. A number in quotes is accepted too.
    fn number(self) -> Option<String> {
        match self.value {
            Value::Number(text) => number::to_json(text).ok(),
            Value::String(text) => Some(text.trim().replace('_', "")),
            _ => None,
        }
    }

    fn whole_number(self) -> Option<i128> {
        let text = self.number()?;
        let is_exact = |float: &f64| float.fract() == 0.0 && float.abs() < 2_f64.powi(53);
        // A fraction is accepted only without quotes, since `"5.000"` may mean five thousand.
        let float =
            text.parse().ok().filter(|float| matches!(self.value, Value::Number(_)) && is_exact(float));
        text.parse().ok().or(float.map(|float| float as i128))
    }

    fn members<'de, V: Visitor<'de>>(self, known: Option<&[&str]>, visitor: V) -> Decoded<V::Value> {
        let Value::Object(members) = self.value else {
            return Err(self.expected("an object", "write keys with their values"));
        };
        visitor.visit_map(Entries { members, known, next: 0, format: self.format })
    }
}

macro_rules! forward {
    ($target:ident: $($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
            self.$target(visitor)
        })*
    };
}

impl<'de> Deserializer<'de> for Decoder<'_> {
    type Error = Mismatch;

    fn deserialize_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        // The only way to learn that a type accepts "a string, or…" is from its visitor's `expecting` text.
        let takes_text = (&visitor as &dyn Expected).to_string().starts_with("a string");
        if takes_text {
            self.refuse_unquoted_placeholder()?;
        }
        match self.value {
            Value::Null => visitor.visit_unit(),
            Value::List(_) => self.deserialize_seq(visitor),
            Value::Object(_) => self.deserialize_map(visitor),
            Value::Bool(_) if !takes_text => self.deserialize_bool(visitor),
            Value::Number(_) if !takes_text && self.whole_number().is_some() => self.deserialize_i64(visitor),
            Value::Number(_) if !takes_text => self.deserialize_f64(visitor),
            _ => self.deserialize_str(visitor),
        }
    }

    fn deserialize_bool<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.value.text().map(|text| text.to_ascii_lowercase()).as_deref() {
            Some("true" | "yes" | "on") => visitor.visit_bool(true),
            Some("false" | "no" | "off") => visitor.visit_bool(false),
            _ => Err(self.expected("`true` or `false`", "write one of the two")),
        }
    }

    fn deserialize_u64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.whole_number().and_then(|number| u64::try_from(number).ok()) {
            Some(number) => visitor.visit_u64(number),
            None if matches!(self.value, Value::Number(_)) => Err(Mismatch::new(
                "the number is negative, too large or not whole",
                "write a positive whole number of at most 19 digits",
            )),
            None => Err(self.expected("a whole number", "write digits alone, without a unit")),
        }
    }

    fn deserialize_i64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        match self.whole_number().and_then(|number| i64::try_from(number).ok()) {
            Some(number) if number < 0 => visitor.visit_i64(number),
            _ => self.deserialize_u64(visitor),
        }
    }

    fn deserialize_f64<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let number =
            self.number().and_then(|text| text.parse::<f64>().ok()).filter(|float| float.is_finite());
        visitor.visit_f64(number.ok_or_else(|| self.expected("a finite number", "write it without a unit"))?)
    }

    fn deserialize_str<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_str(self.text()?)
    }

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        if matches!(self.value, Value::Null) { visitor.visit_none() } else { visitor.visit_some(self) }
    }

    fn deserialize_newtype_struct<V: Visitor<'de>>(
        self,
        name: &'static str,
        visitor: V,
    ) -> Decoded<V::Value> {
        // Raw JSON asks for a newtype of a special name, which only serde_json knows how to answer.
        if !name.starts_with("$serde_json") {
            return visitor.visit_newtype_struct(self);
        }
        let json = Node { line: 0, value: self.value.clone() }.to_json().map_err(Mismatch)?;
        let mut parser = serde_json::Deserializer::from_reader(json.as_bytes());
        parser.deserialize_newtype_struct(name, visitor).map_err(de::Error::custom)
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        let Value::List(items) = self.value else {
            let hint = match (self.format, self.value) {
                (Format::Toml, Value::Object(_)) => {
                    "give each entry a header in double brackets, such as `[[tools]]`"
                }
                (Format::Yaml, Value::Object(_)) => "start each entry with `- `",
                _ => "put the entries in square brackets, each on its own, even if there is only one",
            };
            return Err(self.expected("a list", hint));
        };
        visitor.visit_seq(Items { items: items.iter().enumerate(), format: self.format })
    }

    fn deserialize_map<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        self.members(None, visitor)
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &'static str,
        keys: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        self.members(Some(keys), visitor)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &'static str,
        _: &'static [&'static str],
        visitor: V,
    ) -> Decoded<V::Value> {
        visitor.visit_enum(self.text()?.into_deserializer())
    }

    fn deserialize_ignored_any<V: Visitor<'de>>(self, visitor: V) -> Decoded<V::Value> {
        visitor.visit_unit()
    }

    forward!(deserialize_u64: deserialize_u8 deserialize_u16 deserialize_u32);
    forward!(deserialize_i64: deserialize_i8 deserialize_i16 deserialize_i32);
    forward!(deserialize_f64: deserialize_f32);
    forward!(deserialize_str: deserialize_char deserialize_string deserialize_identifier);
    serde::forward_to_deserialize_any!(bytes byte_buf unit unit_struct tuple tuple_struct);
}

struct Items<'a> {
    items: std::iter::Enumerate<std::slice::Iter<'a, Node>>,
    format: Format,
}

impl<'de> de::SeqAccess<'de> for Items<'_> {
    type Error = Mismatch;

    fn next_element_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        let Some((index, item)) = self.items.next() else { return Ok(None) };
        let decoded = seed.deserialize(Decoder { value: &item.value, format: self.format });
        decoded.map(Some).map_err(|mismatch| mismatch.under(index))
    }
}

struct Entries<'a> {
    members: &'a Members,
    /// The keys that the type takes, if it says.
    known: Option<&'a [&'a str]>,
    next: usize,
    format: Format,
}

impl<'de> de::MapAccess<'de> for Entries<'_> {
    type Error = Mismatch;

    fn next_key_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<Option<S::Value>> {
        while let Some((key, member)) = self.members.get_index(self.next) {
            // A misspelt key is reported even if it has no value.
            if !matches!(member.value, Value::Null)
                || self.known.is_some_and(|known| !known.contains(&&**key))
            {
                let decoded =
                    seed.deserialize(Decoder { value: &Value::String(key.clone()), format: self.format });
                return decoded.map(Some).map_err(|mismatch| mismatch.under(&**key));
            }
            self.next += 1;
        }
        Ok(None)
    }

    fn next_value_seed<S: DeserializeSeed<'de>>(&mut self, seed: S) -> Decoded<S::Value> {
        let (key, member) =
            self.members.get_index(self.next).ok_or_else(|| de::Error::custom("a value has no key"))?;
        self.next += 1;
        let decoded = seed.deserialize(Decoder { value: &member.value, format: self.format });
        decoded.map_err(|mismatch: Mismatch| mismatch.under(&**key))
    }
}
