//! The names and types in an action's result, short enough to show to a model that writes a script.

mod answer;
mod schema;

use std::fmt;

use serde::{Serialize, Serializer};
use serde_json::value::RawValue;

use crate::JsonText;

/// Stands for the members that were left out.
const MORE: &str = "…";
/// The name of every member of an object that is a map.
const ANY_KEY: &str = "[key]";
const MAX_DEPTH: usize = 6;
/// With fewer bytes than this, a nested object is just called `object`.
const LEAST_BYTES: usize = 36;
/// The members that say which thing an object is. They are kept when others have to go.
const LABELS: [&str; 9] = ["id", "number", "name", "login", "title", "key", "type", "state", "status"];

/// The names and types in a result. It is displayed in TypeScript's notation: `{items: {id: number}[]}`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum ResultShape {
    /// A type in words, such as `string`, `number|null` or `any`.
    Named(String),
    /// An array whose items have this shape.
    List(Box<Self>),
    /// An object. The name of a member that can be `null` or absent may end in `?`.
    Object(Vec<(String, Self)>),
}

/// The outermost level of some description of a type, for [`ResultShape::unfold`].
pub enum ShapeLevel<T> {
    /// A type in words.
    Named(String),
    /// An array whose items have this type.
    List(T),
    /// An object with these members.
    Object(Vec<(String, T)>),
    /// An object whose keys are data, and whose values have this type.
    Map(T),
}

/// A type inside `lists` levels of array. It has no `members` unless it is an object.
struct Peeled<T> {
    lists: usize,
    name: String,
    members: Vec<(String, T)>,
}

impl<T> Peeled<T> {
    fn of(mut node: T, expand: &mut impl FnMut(T) -> ShapeLevel<T>) -> Self {
        for lists in 0..MAX_DEPTH {
            let (name, members) = match expand(node) {
                ShapeLevel::List(item) => {
                    node = item;
                    continue;
                }
                ShapeLevel::Named(name) => (name, Vec::new()),
                ShapeLevel::Object(members) => ("object".to_owned(), members),
                ShapeLevel::Map(value) => ("object".to_owned(), vec![(ANY_KEY.to_owned(), value)]),
            };
            return Self { lists, name, members };
        }
        Self { lists: 1, name: "any".to_owned(), members: Vec::new() }
    }

    /// Builds the shape with as many members as fit in `room` bytes, and subtracts what they use from `room`.
    fn shape(
        self,
        room: &mut usize,
        depth: usize,
        expand: &mut impl FnMut(T) -> ShapeLevel<T>,
    ) -> ResultShape {
        let Self { lists, name, members } = self;
        let inner = if members.is_empty() || *room < LEAST_BYTES || depth == MAX_DEPTH {
            ResultShape::Named(name)
        } else {
            ResultShape::Object(Self::fit(members, room, depth, expand))
        };
        (0..lists).fold(inner, |item, _| ResultShape::List(Box::new(item)))
    }

    /// Fits an object's members into `room`. Its own members come first, and the bytes left are shared among nested
    /// objects.
    fn fit(
        members: Vec<(String, T)>,
        room: &mut usize,
        depth: usize,
        expand: &mut impl FnMut(T) -> ShapeLevel<T>,
    ) -> Vec<(String, ResultShape)> {
        let mut ranked: Vec<_> = members.into_iter().enumerate().collect();
        ranked.sort_by_key(|(_, (name, _))| !LABELS.contains(&name.trim_end_matches('?')));
        let (count, mut kept) = (ranked.len(), Vec::new());
        for (place, (name, node)) in ranked {
            let peeled = Self::of(node, expand);
            let Some(left) = room.checked_sub(name.len() + peeled.name.len() + 2 * peeled.lists + 4) else {
                break;
            };
            *room = left;
            kept.push((place, name, peeled));
        }
        kept.sort_by_key(|(place, ..)| *place);
        let mut objects = kept.iter().filter(|(.., peeled)| !peeled.members.is_empty()).count();
        let more = (kept.len() < count).then(|| (MORE.to_owned(), ResultShape::Named(String::new())));
        let shaped = kept.into_iter().map(|(_, name, peeled)| {
            let given = (*room / objects.max(1)).max(LEAST_BYTES).min(*room);
            objects -= usize::from(!peeled.members.is_empty());
            let mut left = given;
            let shape = peeled.shape(&mut left, depth + 1, expand);
            *room -= given - left;
            (name, shape)
        });
        shaped.chain(more).collect()
    }
}

impl ResultShape {
    /// The approximate size limit, in bytes, of a shape that is stored.
    pub const KEPT_BYTES: usize = 2_000;

    /// Builds a shape of about `bytes` of text from any description of a type, which may be recursive. `expand` gives
    /// one level of the description at a time.
    pub fn unfold<T>(root: T, mut bytes: usize, mut expand: impl FnMut(T) -> ShapeLevel<T>) -> Self {
        Peeled::of(root, &mut expand).shape(&mut bytes, 0, &mut expand)
    }

    /// The same shape in about `bytes` of text.
    #[must_use]
    pub fn within(&self, bytes: usize) -> Self {
        Self::unfold(self, bytes, |shape| match shape {
            Self::Named(name) => ShapeLevel::Named(name.clone()),
            Self::List(item) => ShapeLevel::List(&**item),
            Self::Object(members) => {
                ShapeLevel::Object(members.iter().map(|(name, it)| (name.clone(), it)).collect())
            }
        })
    }

    /// The shape of the same result as MCP's structured content, which wraps anything but an object in a `result` member.
    #[must_use]
    pub fn as_structured_content(self) -> Self {
        match &self {
            Self::Object(_) => self,
            _ if self.is_vague() => self,
            _ => Self::Object(vec![("result".to_owned(), self)]),
        }
    }

    /// Whether the shape tells nothing that a script could use.
    pub fn is_vague(&self) -> bool {
        matches!(self, Self::Named(name) if name.contains("any") || name.contains("object"))
    }

    /// The stored form: JSON of the same shape, with the names of types for values.
    pub fn to_json(&self) -> JsonText {
        JsonText::trusted(serde_json::to_string(self).unwrap_or_default())
    }

    /// Reads what [`Self::to_json`] wrote.
    pub fn from_json(json: &JsonText) -> Self {
        Self::read(json.as_raw(), 4 * MAX_DEPTH)
    }

    fn read(json: &RawValue, depth: usize) -> Self {
        let any = || Self::Named("any".to_owned());
        let Some(depth) = depth.checked_sub(1) else { return any() };
        if let Ok([item]) = serde_json::from_str::<[&RawValue; 1]>(json.get()) {
            return Self::List(Box::new(Self::read(item, depth)));
        }
        match serde_json::from_str::<indexmap::IndexMap<String, &RawValue>>(json.get()) {
            Ok(members) => {
                Self::Object(members.into_iter().map(|(name, it)| (name, Self::read(it, depth))).collect())
            }
            Err(_) => serde_json::from_str(json.get()).map_or_else(|_| any(), Self::Named),
        }
    }
}

impl Serialize for ResultShape {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Named(name) => serializer.serialize_str(name),
            Self::List(item) => serializer.collect_seq([item]),
            Self::Object(members) => {
                serializer.collect_map(members.iter().map(|(name, shape)| (name, shape)))
            }
        }
    }
}

impl fmt::Display for ResultShape {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Named(name) => f.write_str(name),
            Self::List(item) if matches!(&**item, Self::Named(name) if name.contains('|')) => {
                write!(f, "({item})[]")
            }
            Self::List(item) => write!(f, "{item}[]"),
            Self::Object(members) => {
                let member = |(name, shape): &(String, Self)| match name.as_str() {
                    MORE => MORE.to_owned(),
                    _ => format!("{name}: {shape}"),
                };
                write!(f, "{{{}}}", members.iter().map(member).collect::<Vec<_>>().join(", "))
            }
        }
    }
}
