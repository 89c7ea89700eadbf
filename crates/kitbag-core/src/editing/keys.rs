//! Finds which type of value a key of a definition takes, and reads text as that type.
//!
//! The answer comes from the definition's own `Deserialize`, so a new key needs no entry here.

use std::{fmt, iter};

use serde::{
    Deserializer,
    de::{
        self, DeserializeOwned, IntoDeserializer, Visitor,
        value::{MapDeserializer, SeqDeserializer},
    },
};
use serde_json::Value;

use crate::{Error, Result, suggest};

/// The type of value that a key takes.
#[derive(Debug)]
pub(super) enum ValueType {
    Text,
    Flag,
    /// A whole number, from 1.
    Count,
    Integer,
    Choice(&'static [&'static str]),
    List(Box<ValueType>),
    Object,
}

/// A key of a definition: the path to its value, and the type of that value.
pub(super) struct Key {
    pub(super) path: Vec<String>,
    pub(super) value_type: ValueType,
}

impl Key {
    /// Looks the dotted `key` up in `T`. For a key that `T` lacks, `also_known` are suggested too.
    pub(super) fn of<T: DeserializeOwned>(key: &str, also_known: &[&str]) -> Result<Self> {
        let steps: Vec<_> = key.split('.').collect();
        let unknown = |hint| Error::definition(format!("there is no key `{}`", key.escape_debug()), hint);
        match T::deserialize(Probe(&steps)).err().unwrap_or(Probed::Failed) {
            Probed::Type(value_type) => {
                Ok(Self { path: steps.into_iter().map(str::to_owned).collect(), value_type })
            }
            // The name of a header or a variable may have dots of its own.
            Probed::MapEntry { steps_left } => {
                let (map, name) = steps.split_at(steps.len() - steps_left);
                let path = map.iter().map(|&step| step.to_owned()).chain([name.join(".")]).collect();
                Ok(Self { path, value_type: ValueType::Text })
            }
            Probed::Unknown { steps_left, known } => {
                let (parents, word) = (&steps[..steps.len() - steps_left], steps[steps.len() - steps_left]);
                let also_known = if parents.is_empty() { also_known } else { &[] };
                let known: Vec<_> = known.iter().chain(also_known).copied().collect();
                let starts_alike = || known.iter().copied().find(|it| word.len() > 2 && it.starts_with(word));
                Err(unknown(match starts_alike().or_else(|| suggest::nearest(word, known.iter().copied())) {
                    Some(near) => format!("did you mean `{}`?", [parents, &[near]].concat().join(".")),
                    None => format!("the keys here are `{}`", known.join("`, `")),
                }))
            }
            Probed::NoMembers { steps_left } => {
                Err(unknown(format!("set `{}` as a whole", steps[..steps.len() - steps_left].join("."))))
            }
            Probed::Failed => Err(unknown("use a key of the toolbox file".to_owned())),
        }
    }

    /// Converts `given` to this key's type. A string is parsed as that type, and any other JSON must have it already.
    pub(super) fn read(&self, given: &Value) -> Result<Value> {
        const FREE_TEXT: [&str; 6] = ["args", "read", "write", "onlyIn", "notIn", "exampleQueries"];
        let has_free_text = self.path.last().is_some_and(|it| FREE_TEXT.contains(&&**it));
        self.value_type.read(given, !has_free_text)
    }
}

impl ValueType {
    /// With `splits`, the text of a list is split at its commas. That is off for arguments and paths, which may
    /// contain commas.
    fn read(&self, given: &Value, splits: bool) -> Result<Value> {
        let text = match given {
            Value::String(text) => Some(text.clone()),
            Value::Number(_) | Value::Bool(_) => Some(given.to_string()),
            _ => None,
        };
        let wrong = |wanted: &str, hint: &str| Error::definition(format!("the value is not {wanted}"), hint);
        let number = |text: &str| text.replace('_', "").parse::<i64>().ok();
        match (self, text.as_deref()) {
            (Self::List(item), None) => match given {
                Value::Array(items) => items.iter().map(|it| item.read(it, false)).collect(),
                _ => Ok(vec![item.read(given, false)?].into()),
            },
            (Self::List(_), Some("")) => Ok(Value::Array(Vec::new())),
            (Self::List(_), Some(text)) if text.starts_with('[') => match serde_json::from_str(text) {
                Ok(list) => self.read(&list, false),
                Err(_) => Err(wrong("a list in JSON", r#"write it as `["a", "b"]`, with double quotes"#)),
            },
            (Self::List(item), Some(text)) if splits => {
                text.split(',').map(|it| item.read(&it.trim().into(), false)).collect()
            }
            (Self::List(item), Some(_)) => Ok(vec![item.read(given, false)?].into()),
            (Self::Object, text) => text
                .map_or_else(|| Some(given.clone()), |text| serde_json::from_str(text).ok())
                .filter(Value::is_object)
                .ok_or_else(|| wrong("an object", "write it in JSON, or set one of its keys, after a dot")),
            // An argument of an action may be a group.
            (Self::Text, None) if given.is_object() => Ok(given.clone()),
            (_, None) => Err(wrong("a single one", "give this key once, with one value")),
            (Self::Text, Some(text)) => Ok(text.into()),
            (Self::Flag, Some(text)) => match text.to_ascii_lowercase().as_str() {
                "true" | "yes" | "on" => Ok(true.into()),
                "false" | "no" | "off" => Ok(false.into()),
                _ => Err(wrong("`true` or `false`", "write one of the two")),
            },
            (Self::Count, Some(text)) => {
                number(text).filter(|it| *it > 0).map(Value::from).ok_or_else(|| {
                    wrong(
                        "a whole number from 1",
                        "write digits without a unit, or unset the key for its default",
                    )
                })
            }
            (Self::Integer, Some(text)) => {
                number(text).map(Value::from).ok_or_else(|| wrong("a whole number", "write digits"))
            }
            (Self::Choice(choices), Some(text)) if choices.contains(&text) => Ok(text.into()),
            (Self::Choice(choices), Some(text)) => Err(wrong(
                &format!("one of `{}`", choices.join("`, `")),
                &suggest::hint(text, choices.iter().copied(), "write one of those"),
            )),
        }
    }
}

/// A deserializer without data. It follows the steps of a key into a type's `Deserialize`, and fails with a
/// [`Probed`] that says which type of value was requested there.
struct Probe<'a>(&'a [&'a str]);

/// What a [`Probe`] found. It travels as serde's error, which is what stops the walk.
#[derive(Debug)]
enum Probed {
    Type(ValueType),
    MapEntry { steps_left: usize },
    Unknown { steps_left: usize, known: &'static [&'static str] },
    NoMembers { steps_left: usize },
    Failed,
}

impl Probe<'_> {
    fn ends_at<T>(self, value_type: ValueType) -> Result<T, Probed> {
        Err(match self.0.len() {
            0 => Probed::Type(value_type),
            steps_left => Probed::NoMembers { steps_left },
        })
    }
}

macro_rules! ends_at {
    ($value_type:ident: $($method:ident)*) => {
        $(fn $method<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Probed> {
            self.ends_at(ValueType::$value_type)
        })*
    };
}

impl<'de> Deserializer<'de> for Probe<'_> {
    type Error = Probed;

    ends_at!(Text: deserialize_any);
    ends_at!(Flag: deserialize_bool);
    ends_at!(Count: deserialize_u32 deserialize_u64);
    ends_at!(Integer: deserialize_i32 deserialize_i64);

    fn deserialize_option<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Probed> {
        visitor.visit_some(self)
    }

    /// In a definition, only raw JSON such as a schema is deserialized as a newtype.
    fn deserialize_newtype_struct<V: Visitor<'de>>(self, _: &str, _: V) -> Result<V::Value, Probed> {
        self.ends_at(ValueType::Object)
    }

    fn deserialize_enum<V: Visitor<'de>>(
        self,
        _: &str,
        choices: &'static [&'static str],
        _: V,
    ) -> Result<V::Value, Probed> {
        self.ends_at(ValueType::Choice(choices))
    }

    fn deserialize_seq<V: Visitor<'de>>(self, visitor: V) -> Result<V::Value, Probed> {
        match visitor.visit_seq(SeqDeserializer::new(iter::once(Probe(&[])))) {
            Err(Probed::Type(item)) => self.ends_at(ValueType::List(item.into())),
            _ => Err(Probed::Failed),
        }
    }

    fn deserialize_map<V: Visitor<'de>>(self, _: V) -> Result<V::Value, Probed> {
        match self.0.len() {
            0 => self.ends_at(ValueType::Object),
            steps_left => Err(Probed::MapEntry { steps_left }),
        }
    }

    fn deserialize_struct<V: Visitor<'de>>(
        self,
        _: &str,
        known: &'static [&'static str],
        visitor: V,
    ) -> Result<V::Value, Probed> {
        match self.0.split_first() {
            None => self.ends_at(ValueType::Object),
            Some((step, rest)) if known.contains(step) => {
                visitor.visit_map(MapDeserializer::new(iter::once((*step, Probe(rest)))))
            }
            Some(_) => Err(Probed::Unknown { steps_left: self.0.len(), known }),
        }
    }

    serde::forward_to_deserialize_any! {
        i8 i16 u8 u16 f32 f64 char str string bytes byte_buf unit unit_struct tuple tuple_struct identifier
        ignored_any
    }
}

impl IntoDeserializer<'_, Probed> for Probe<'_> {
    type Deserializer = Self;

    fn into_deserializer(self) -> Self {
        self
    }
}

impl de::Error for Probed {
    fn custom<T: fmt::Display>(_: T) -> Self {
        Self::Failed
    }
}

impl fmt::Display for Probed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Debug::fmt(self, f)
    }
}

impl std::error::Error for Probed {}
