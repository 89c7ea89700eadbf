//! Describes arguments or variables as one JSON Schema of bounded size.
//!
//! Input types are written to `$defs`, nearest first, until the byte budget is spent. Any remainder goes to their
//! descriptions. Types that do not fit stay unconstrained, so a truncated schema only accepts more, and the server
//! validates the rest.

use std::collections::VecDeque;

use apollo_compiler::{
    Schema,
    ast::{self, InputValueDefinition, Type, VariableDefinition},
    schema::{EnumType, ExtendedType},
};
use serde_json::{Map, Value, json};

use super::{clip, uploads};
use crate::imported::FILE_NOTE;

/// The most that an action's input schema takes, as JSON text.
pub const MAX_INPUT_SCHEMA_BYTES: usize = 16 << 10;

const MAX_NOTE_BYTES: usize = 300;
/// Lists, and defaults, that nest deeper are left open.
const MAX_NESTING: usize = 8;
/// An enum with more values is written once, in `$defs`.
const MAX_INLINE_VALUES: usize = 12;
/// The least that a field or a value takes: a letter, its quotes and a comma.
const MIN_MEMBER_BYTES: usize = 4;
/// After this many types that did not fit, the search for one that does is given up.
const MAX_OVERSIZED_TYPES: usize = 16;

/// An argument, a variable, or a field of an input type.
#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    name: &'a str,
    ty: &'a Type,
    default: Option<&'a ast::Value>,
    description: &'a str,
    deprecated: bool,
}

impl<'a> From<&'a InputValueDefinition> for Input<'a> {
    fn from(input: &'a InputValueDefinition) -> Self {
        Self {
            name: &input.name,
            ty: &input.ty,
            default: input.default_value.as_deref(),
            description: input.description.as_deref().unwrap_or_default(),
            deprecated: input.directives.has("deprecated"),
        }
    }
}

impl<'a> From<&'a VariableDefinition> for Input<'a> {
    fn from(variable: &'a VariableDefinition) -> Self {
        let default = variable.default_value.as_deref();
        Self { name: &variable.name, ty: &variable.ty, default, description: "", deprecated: false }
    }
}

impl<'a> Input<'a> {
    pub(super) fn named(self, name: &'a str) -> Self {
        Self { name, ..self }
    }
}

/// How much is said of each property.
#[derive(Clone, Copy, PartialEq)]
enum Detail {
    Described,
    Typed,
    Named,
}

/// The schema of an object of `inputs`, or the reason why none fits the budget.
pub(super) fn schema<'a>(types: &'a Schema, inputs: &[Input<'a>]) -> Result<Value, String> {
    let mut writer = Writer {
        types,
        defs: Map::new(),
        waiting: VecDeque::new(),
        left: MAX_INPUT_SCHEMA_BYTES - r#","$defs":{}"#.len(),
    };
    let mut root = [Detail::Described, Detail::Typed, Detail::Named]
        .into_iter()
        .find_map(|detail| {
            let mut used = Vec::new();
            let root = writer.object(inputs.iter().copied(), detail, &mut used)?;
            writer.afford(&root, &used).then_some(root)
        })
        .ok_or_else(|| {
            format!("the names of its arguments alone take over {MAX_INPUT_SCHEMA_BYTES} bytes")
        })?;
    writer.define_waiting();
    if !writer.defs.is_empty() {
        root["$defs"] = writer.defs.into();
    }
    Ok(root)
}

struct Writer<'a> {
    types: &'a Schema,
    /// The `$defs`. Each allows `null`, which a reference in a non-null position rules out with a `type` of its own.
    defs: Map<String, Value>,
    /// The types whose entry in `defs` is still an unconstrained placeholder.
    waiting: VecDeque<&'a ExtendedType>,
    left: usize,
}

impl<'a> Writer<'a> {
    fn define_waiting(&mut self) {
        let (mut defined, mut oversized) = (Vec::new(), 0);
        while let Some(ty) = self.waiting.pop_front().filter(|_| oversized < MAX_OVERSIZED_TYPES) {
            if self.define(ty, Detail::Typed) {
                defined.push(ty);
            } else {
                oversized += 1;
            }
        }
        for ty in defined {
            if ty.is_input_object() && !self.define(ty, Detail::Described) {
                break;
            }
        }
    }

    /// Replaces the definition of `ty`, if the new one fits.
    fn define(&mut self, ty: &'a ExtendedType, detail: Detail) -> bool {
        if width(ty) * MIN_MEMBER_BYTES > MAX_INPUT_SCHEMA_BYTES {
            return false;
        }
        let refund = self.defs.get(ty.name().as_str()).map_or(0, size);
        self.left += refund;
        let mut used = Vec::new();
        let definition = match ty {
            ExtendedType::Enum(values) => Some(enumeration(values, true)),
            ExtendedType::InputObject(object) => {
                let fields = object.fields.values().map(|field| Input::from(&***field));
                self.object(fields, detail, &mut used).map(|mut definition| {
                    definition["type"] = type_of("object", true);
                    if object.directives.has("oneOf") {
                        (definition["minProperties"], definition["maxProperties"]) = (1.into(), 1.into());
                    }
                    definition
                })
            }
            _ => None,
        };
        let Some(definition) = definition.filter(|definition| self.afford(definition, &used)) else {
            self.left -= refund;
            return false;
        };
        self.defs.insert(ty.name().to_string(), definition);
        true
    }

    /// Deducts the size of `schema`, and of a placeholder for each new type that it uses, from the budget. Returns
    /// `false`, and changes nothing, if they do not fit.
    fn afford(&mut self, schema: &Value, used: &[&'a ExtendedType]) -> bool {
        let open = |ty| json!({ "type": type_of(json_type(ty), true) });
        let mut new: indexmap::IndexMap<&str, _> = (used.iter().map(|ty| (ty.name().as_str(), *ty)))
            .filter(|(name, _)| !self.defs.contains_key(*name))
            .collect();
        let cost =
            size(schema) + new.iter().map(|(name, ty)| name.len() + 4 + size(&open(ty))).sum::<usize>();
        if cost > self.left {
            return false;
        }
        self.left -= cost;
        // The arguments' own types keep their order. Deeper down, small types such as comparisons go first, since they
        // say the most for their size.
        if !self.defs.is_empty() {
            new.sort_by_cached_key(|_, ty| width(ty));
        }
        for (name, ty) in new {
            self.defs.insert(name.to_owned(), open(ty));
            self.waiting.push_back(ty);
        }
        true
    }

    /// The schema of an object of `inputs`, or `None` as soon as it is clear that it cannot fit.
    fn object(
        &self,
        inputs: impl Iterator<Item = Input<'a>>,
        detail: Detail,
        used: &mut Vec<&'a ExtendedType>,
    ) -> Option<Value> {
        let (mut properties, mut required, mut left) = (Map::new(), indexmap::IndexSet::new(), self.left);
        for input in inputs {
            let property = self.property(input, detail, used);
            left = left.checked_sub(input.name.len() + size(&property))?;
            properties.insert(input.name.to_owned(), property);
            if input.ty.is_non_null() && input.default.is_none() {
                required.insert(input.name);
            }
        }
        let mut object = json!({ "type": "object" });
        object["properties"] = properties.into();
        if !required.is_empty() {
            object["required"] = required.into_iter().collect();
        }
        object["additionalProperties"] = false.into();
        Some(object)
    }

    fn property(&self, input: Input<'a>, detail: Detail, used: &mut Vec<&'a ExtendedType>) -> Value {
        if detail == Detail::Named {
            return json!({});
        }
        let mut property = self.value(input.ty, MAX_NESTING, used);
        let default = input.default.and_then(|default| to_json(default, MAX_NESTING));
        if let Some(default) = default.filter(|default| !default.is_null() && size(default) <= MAX_NOTE_BYTES)
        {
            property["default"] = default;
        }
        if input.deprecated {
            property["deprecated"] = true.into();
        }
        if detail == Detail::Described && !input.description.is_empty() {
            let own = clip(input.description, MAX_NOTE_BYTES);
            property["description"] = match property.get("description").and_then(Value::as_str) {
                Some(note) => format!("{own} {note}").into(),
                None => own.into(),
            };
        }
        property
    }

    fn value(&self, ty: &'a Type, nesting: usize, used: &mut Vec<&'a ExtendedType>) -> Value {
        let nullable = !ty.is_non_null();
        if ty.is_list() {
            let Some(nesting) = nesting.checked_sub(1) else { return json!({}) };
            return json!({ "type": type_of("array", nullable), "items": self.value(ty.item_type(), nesting, used) });
        }
        let name = ty.inner_named_type().as_str();
        match (name, self.types.types.get(name)) {
            ("String", _) => json!({ "type": type_of("string", nullable) }),
            ("Int", _) => json!({ "type": type_of("integer", nullable) }),
            ("Float", _) => json!({ "type": type_of("number", nullable) }),
            ("Boolean", _) => json!({ "type": type_of("boolean", nullable) }),
            ("ID", _) if nullable => json!({ "type": ["string", "integer", "null"] }),
            ("ID", _) => json!({ "type": ["string", "integer"] }),
            (_, Some(ExtendedType::Enum(values))) if values.values.len() <= MAX_INLINE_VALUES => {
                enumeration(values, nullable)
            }
            (_, Some(defined @ (ExtendedType::Enum(_) | ExtendedType::InputObject(_)))) => {
                used.push(defined);
                let mut reference = json!({ "$ref": format!("#/$defs/{name}") });
                if !nullable {
                    reference["type"] = json_type(defined).into();
                }
                reference
            }
            _ if uploads::is_file(self.types, name) => {
                json!({ "type": type_of("string", nullable), "description": FILE_NOTE })
            }
            // Only the server knows what a custom scalar takes. Its name is the best clue.
            _ => json!({ "title": name }),
        }
    }
}

fn enumeration(ty: &EnumType, nullable: bool) -> Value {
    let values =
        ty.values.keys().map(|name| Value::from(name.as_str())).chain(nullable.then_some(Value::Null));
    json!({ "type": type_of("string", nullable), "enum": values.collect::<Value>() })
}

fn width(ty: &ExtendedType) -> usize {
    match ty {
        ExtendedType::Enum(ty) => ty.values.len(),
        ExtendedType::InputObject(ty) => ty.fields.len(),
        _ => 0,
    }
}

fn json_type(ty: &ExtendedType) -> &'static str {
    if ty.is_enum() { "string" } else { "object" }
}

fn type_of(name: &str, nullable: bool) -> Value {
    if nullable { json!([name, "null"]) } else { name.into() }
}

fn size(value: &Value) -> usize {
    value.to_string().len()
}

/// A default as JSON, unless it is too long or too deep to be worth showing.
fn to_json(value: &ast::Value, nesting: usize) -> Option<Value> {
    let inner = |value| to_json(value, nesting.checked_sub(1)?);
    Some(match value {
        ast::Value::Null => Value::Null,
        ast::Value::Boolean(value) => (*value).into(),
        ast::Value::Enum(name) => name.as_str().into(),
        ast::Value::String(text) if text.len() <= MAX_NOTE_BYTES => text.as_str().into(),
        ast::Value::Int(digits) => digits.as_str().parse::<i64>().ok()?.into(),
        ast::Value::Float(digits) => digits.try_to_f64().ok()?.into(),
        ast::Value::List(items) if items.len() <= 32 => {
            items.iter().map(|item| inner(item)).collect::<Option<_>>()?
        }
        ast::Value::Object(members) if members.len() <= 32 => {
            members.iter().map(|(key, value)| Some((key.as_str(), inner(value)?))).collect::<Option<_>>()?
        }
        _ => return None,
    })
}
