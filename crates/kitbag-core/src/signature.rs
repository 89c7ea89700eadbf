//! An action's parameters at a glance.

use std::collections::BTreeSet;

use serde_json::Value;

use crate::{Action, Limits, ListedNames, ResultShape, Subschemas, subschemas::required_names};

const SHOWN_PARAMETERS: usize = 12;

/// The types of JSON Schema.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[allow(missing_docs, reason = "JSON Schema defines them")]
pub enum JsonType {
    String,
    Integer,
    Number,
    Boolean,
    Array,
    Object,
    Null,
}

impl JsonType {
    pub(crate) const ALL: [Self; 7] =
        [Self::String, Self::Integer, Self::Number, Self::Boolean, Self::Array, Self::Object, Self::Null];

    /// The type's name in a schema.
    pub fn as_str(self) -> &'static str {
        ["string", "integer", "number", "boolean", "array", "object", "null"][self as usize]
    }

    fn of(value: &Value) -> Self {
        match value {
            Value::String(_) => Self::String,
            Value::Number(_) => Self::Number,
            Value::Bool(_) => Self::Boolean,
            Value::Array(_) => Self::Array,
            Value::Object(_) => Self::Object,
            Value::Null => Self::Null,
        }
    }
}

/// One top-level property of an action's input.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Parameter {
    /// The name in the action's schema.
    pub name: String,
    /// The name under which models see it, which differs if their APIs would refuse its own. Both work in a call.
    pub listed_name: String,
    /// Whether a call has to give it.
    pub required: bool,
    /// The types that the value may have. An empty set means any.
    pub types: BTreeSet<JsonType>,
    /// The types that its items may have, if it is an array.
    pub item_types: BTreeSet<JsonType>,
    /// What it is for.
    pub description: String,
}

impl Parameter {
    /// Its types as one word, such as `integer`, `string[]` or `any`.
    pub fn type_text(&self) -> String {
        let word = |kind: &JsonType| match (kind, self.item_types.first()) {
            (JsonType::Array, Some(item)) if self.item_types.len() == 1 => format!("{}[]", item.as_str()),
            _ => kind.as_str().to_owned(),
        };
        let words: Vec<_> = self.types.iter().filter(|kind| **kind != JsonType::Null).map(word).collect();
        if words.is_empty() { "any".to_owned() } else { words.join("|") }
    }
}

impl Action {
    /// The action's parameters, the required ones first.
    pub fn parameters(&self) -> Vec<Parameter> {
        let root = self.input_schema().to_value(&Limits::default()).unwrap_or_default();
        let required: BTreeSet<_> = required_names(&root).collect();
        let (whole, names) = (Subschemas::of(&root), ListedNames::of(&root));
        let mut seen = BTreeSet::new();
        let mut parameters: Vec<_> = (whole.properties().filter(|(name, _)| seen.insert(*name)))
            .map(|(name, property)| {
                let forms = Subschemas::following(&root, [property]);
                Parameter {
                    name: name.clone(),
                    listed_name: names.listed(name).to_owned(),
                    required: required.contains(name.as_str()),
                    types: forms.iter().flat_map(types).collect(),
                    item_types: forms.items().iter().flat_map(types).collect(),
                    description: forms
                        .iter()
                        .find_map(|form| form["description"].as_str())
                        .unwrap_or_default()
                        .to_owned(),
                }
            })
            .collect();
        parameters.sort_by_key(|parameter| !parameter.required);
        parameters
    }

    /// The action's id and parameters, such as `git.log(path: string, count?: integer)`.
    pub fn signature(&self) -> String {
        format!("{}({})", self.id(), self.parameter_list())
    }

    /// How a script calls the action, with the shape of the result if that is known:
    /// `tools.git.log({count?: integer}) => string`.
    pub fn script_signature(&self, result: Option<&ResultShape>) -> String {
        let is_word = |text: &str| {
            text.starts_with(|c: char| !c.is_ascii_digit())
                && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        let (id, input) = (self.id(), self.parameter_list());
        let call = if id.as_str().split('.').all(is_word) {
            format!("tools.{id}({{{input}}})")
        } else {
            format!("tools.call({}, {{{input}}})", Value::from(id.as_str()))
        };
        match result {
            Some(shape) => format!("{call} => {shape}"),
            None => call,
        }
    }

    fn parameter_list(&self) -> String {
        let parameters = self.parameters();
        let shown = parameters.iter().take(SHOWN_PARAMETERS).map(|parameter| {
            format!(
                "{}{}: {}",
                parameter.listed_name,
                if parameter.required { "" } else { "?" },
                parameter.type_text()
            )
        });
        let more = (parameters.len() > SHOWN_PARAMETERS).then(|| "…".to_owned());
        shown.chain(more).collect::<Vec<_>>().join(", ")
    }
}

/// The types that `schema` itself allows, by its `type`, or else by the values of its `enum` or `const`.
pub(crate) fn types(schema: &Value) -> Vec<JsonType> {
    let listed = |value: &'_ Value, kind: JsonType| match value {
        Value::Array(names) => names.iter().any(|name| name == kind.as_str()),
        name => name == kind.as_str(),
    };
    match schema.get("type") {
        Some(names) => JsonType::ALL.into_iter().filter(|kind| listed(names, *kind)).collect(),
        None => schema["enum"]
            .as_array()
            .into_iter()
            .flatten()
            .chain(schema.get("const"))
            .map(JsonType::of)
            .collect(),
    }
}
