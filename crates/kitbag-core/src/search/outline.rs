//! A schema in fewer bytes: what is needed to write an input, without what only explains or refines it.
//!
//! An outline is a JSON Schema without references. What is required is kept at every depth.

use std::collections::HashSet;

use serde_json::{Map, Value, json};

use crate::{JsonText, subschemas::target_of};

/// How deep an outline goes, in objects, arrays and alternatives.
const MAX_DEPTH: usize = 8;
/// How many references and `allOf`s are followed for one place.
const MAX_PARTS: usize = 16;
/// How many values of an `enum` that is too long are shown, as `examples`.
const SHOWN_EXAMPLES: usize = 5;
/// A keyword whose value is longer is left out.
const VALUE_BYTES: usize = 120;
/// The keywords without which a value cannot be written.
const FORM: &[&str] = &["const", "format", "contentEncoding", "deprecated"];
/// The keywords that narrow a value down.
const RULES: &[&str] = &[
    "default",
    "pattern",
    "minimum",
    "maximum",
    "exclusiveMinimum",
    "exclusiveMaximum",
    "multipleOf",
    "minLength",
    "maxLength",
    "minItems",
    "maxItems",
    "uniqueItems",
    "prefixItems",
    "minProperties",
    "maxProperties",
    "dependentRequired",
    "not",
];

/// How much an outline keeps.
#[derive(Clone, Copy)]
pub(super) struct Detail {
    /// The bytes of a required value's description.
    pub(super) required_notes: usize,
    /// The bytes of an optional value's description. With none, its rules are left out too.
    pub(super) optional_notes: usize,
    /// How many optional objects, one within the other, show their members.
    pub(super) optional_depth: usize,
    /// The most bytes of an optional object's outline. A longer one leaves out its members, so that it leaves room
    /// for the others.
    pub(super) optional_bytes: usize,
    /// The most optional members that one object shows.
    pub(super) optional_members: usize,
    /// The most values of one `enum`, or alternatives of one `anyOf`, that are shown.
    pub(super) choices: usize,
}

impl Detail {
    pub(super) const RICH: Self = Self {
        required_notes: 200,
        optional_notes: 200,
        optional_depth: 2,
        optional_bytes: 1_500,
        optional_members: usize::MAX,
        choices: 60,
    };
    pub(super) const NESTED: Self = Self {
        required_notes: 120,
        optional_notes: 100,
        optional_depth: 1,
        optional_bytes: 1_000,
        choices: 40,
        ..Self::RICH
    };
    pub(super) const EXPLAINED: Self = Self { optional_notes: 50, choices: 30, ..Self::NESTED };
    pub(super) const STRUCTURE: Self = Self { optional_notes: 0, choices: 30, ..Self::NESTED };
    pub(super) const SMALL_OBJECTS: Self = Self { optional_bytes: 300, ..Self::STRUCTURE };
    pub(super) const FLAT: Self = Self { optional_depth: 0, ..Self::EXPLAINED };
    pub(super) const REQUIRED_EXPLAINED: Self =
        Self { required_notes: 70, optional_depth: 0, choices: 20, ..Self::STRUCTURE };
    /// Every argument by its name and type.
    pub(super) const NAMES: Self = Self { required_notes: 0, choices: 12, ..Self::REQUIRED_EXPLAINED };
    pub(super) const FIRST_NAMES: Self = Self { optional_members: 12, ..Self::NAMES };
    pub(super) const REQUIRED: Self = Self { optional_members: 0, ..Self::NAMES };
}

/// The outline of `part`, which lies in `root`. There is none if it would be longer than `max_bytes`.
pub(super) fn outline(root: &Value, part: &Value, detail: Detail, max_bytes: usize) -> Option<JsonText> {
    let place = Place { depth: 0, optional_steps: 0, is_required: true };
    let outline = Outliner { root, detail, work: max_bytes * 4 }.schema(part, place)?;
    Some(JsonText::from_value(&outline.into())).filter(|text| text.as_str().len() <= max_bytes)
}

/// `text`, or if it is longer than `bytes`, its start and an ellipsis. The cut is made after a sentence or a word if
/// possible.
pub(super) fn shortened(text: &str, bytes: usize) -> String {
    if text.len() <= bytes {
        return text.to_owned();
    }
    let most = &text[..text.floor_char_boundary(bytes)];
    let end_at = |mark: &str| most.rfind(mark).filter(|end| *end > most.len() / 2);
    format!("{}…", most[..[". ", "\n", " "].into_iter().find_map(end_at).unwrap_or(most.len())].trim_end())
}

struct Outliner<'a> {
    root: &'a Value,
    detail: Detail,
    /// The remaining budget of work. References can expand without end, so each schema and name that is visited uses some.
    work: usize,
}

#[derive(Clone, Copy)]
struct Place {
    depth: usize,
    /// How many optional members lead here, this one included.
    optional_steps: usize,
    is_required: bool,
}

/// The schemas that all hold for one value, and the alternatives of which one does.
struct Parts<'a> {
    all: Vec<&'a Value>,
    alternatives: &'a [Value],
}

impl<'a> Parts<'a> {
    fn of(root: &'a Value, schema: &'a Value) -> Self {
        let (mut parts, mut at) = (Self { all: vec![schema], alternatives: &[] }, 0);
        while let Some(&part) = parts.all.get(at) {
            parts.all.extend(target_of(root, part));
            parts.all.extend(part["allOf"].as_array().into_iter().flatten().take(MAX_PARTS));
            match part["anyOf"].as_array().or(part["oneOf"].as_array()).map(Vec::as_slice) {
                Some([only]) => parts.all.push(only),
                Some([null, only] | [only, null]) if null["type"] == "null" => parts.all.push(only),
                Some(several) if parts.alternatives.is_empty() => parts.alternatives = several,
                _ => {}
            }
            parts.all.truncate(MAX_PARTS);
            at += 1;
        }
        parts
    }

    fn get(&self, keyword: &str) -> Option<&'a Value> {
        self.all.iter().find_map(|part| part.get(keyword))
    }
}

impl<'a> Outliner<'a> {
    fn spend(&mut self, work: usize) -> Option<()> {
        self.work = self.work.checked_sub(work)?;
        Some(())
    }

    fn schema(&mut self, schema: &'a Value, place: Place) -> Option<Map<String, Value>> {
        self.spend(2)?;
        let (parts, mut outline) = (Parts::of(self.root, schema), Map::new());
        let types = match parts.get("type").and_then(Value::as_array).map(Vec::as_slice) {
            // An optional member need not show `null` as a type, since leaving it out has the same effect.
            Some([null, only] | [only, null]) if null == "null" && !place.is_required => Some(only),
            _ => parts.get("type"),
        };
        outline.extend(types.and_then(short).map(|types| ("type".to_owned(), types)));
        let notes = match place.optional_steps {
            0 => self.detail.required_notes,
            1 => self.detail.optional_notes,
            _ if self.detail.optional_depth > 1 => self.detail.optional_notes / 2,
            _ => 0,
        };
        if let Some(text) = parts.get("description").and_then(Value::as_str).filter(|_| notes > 0) {
            outline.insert("description".to_owned(), shortened(text, notes).into());
        }
        let rules = if place.is_required || notes > 0 { RULES } else { &[] };
        for &keyword in FORM.iter().chain(rules) {
            outline.extend(parts.get(keyword).and_then(short).map(|value| (keyword.to_owned(), value)));
        }
        if outline.get("type").is_some_and(|it| it == "integer" || it == "number") {
            outline.retain(|keyword, _| keyword != "format");
        }
        if let Some(values) = parts.get("enum").and_then(Value::as_array) {
            self.choices(values.iter(), &mut outline);
        }
        if place.depth < MAX_DEPTH {
            let inner = Place { depth: place.depth + 1, ..place };
            if let Some(items) = parts.get("items") {
                outline.insert("items".to_owned(), self.schema(items, inner)?.into());
            }
            if place.optional_steps <= self.detail.optional_depth {
                self.members(&parts, inner, &mut outline)?;
            }
            self.alternatives(parts.alternatives, inner, &mut outline)?;
        }
        Some(outline)
    }

    /// Writes `values` as an `enum`, or as `examples` if not all fit, since a partial `enum` would rule out valid values.
    fn choices(&self, values: impl ExactSizeIterator<Item = &'a Value>, outline: &mut Map<String, Value>) {
        let count = values.len();
        let mut shown: Vec<_> = values.take(self.detail.choices).filter_map(short).collect();
        let keyword = if shown.len() == count { "enum" } else { "examples" };
        shown.truncate(if shown.len() == count { count } else { SHOWN_EXAMPLES });
        outline.insert(keyword.to_owned(), shown.into());
    }

    fn members(&mut self, parts: &Parts<'a>, inner: Place, outline: &mut Map<String, Value>) -> Option<()> {
        let declared = || parts.all.iter().filter_map(|part| part["properties"].as_object());
        let (mut properties, mut required, mut seen) = (Map::new(), Vec::new(), HashSet::new());
        for name in parts.all.iter().filter_map(|part| part["required"].as_array()).flatten() {
            let name = name.as_str().unwrap_or_default();
            self.spend(1 + name.len())?;
            if seen.insert(name) {
                required.push(name);
                if let Some(schema) = declared().find_map(|members| members.get(name)) {
                    let member = self.schema(schema, Place { is_required: true, ..inner })?;
                    properties.insert(name.to_owned(), member.into());
                }
            }
        }
        let optional = Place { optional_steps: inner.optional_steps + 1, is_required: false, ..inner };
        let mut others = declared().flatten().filter(|(name, schema)| **schema != false && seen.insert(name));
        for (name, schema) in others.by_ref().take(self.detail.optional_members) {
            self.spend(name.len())?;
            properties.insert(name.clone(), self.optional(schema, optional)?.into());
        }
        if others.next().is_some() {
            outline.insert("$comment".to_owned(), "It has more optional properties.".into());
        }
        if declared().next().is_some() {
            outline.insert("properties".to_owned(), properties.into());
        } else if let Some(values) = parts.get("additionalProperties").filter(|it| it.is_object()) {
            outline.insert("additionalProperties".to_owned(), self.schema(values, optional)?.into());
        }
        outline.extend((!required.is_empty()).then(|| ("required".to_owned(), required.into())));
        Some(())
    }

    /// Outlines an optional member. Its own members are shown if they fit, if need be without their descriptions.
    fn optional(&mut self, schema: &'a Value, place: Place) -> Option<Map<String, Value>> {
        let room = self.detail.optional_bytes;
        let plain = Detail { optional_notes: 0, optional_depth: place.optional_steps, ..self.detail };
        let may_open = place.optional_steps <= self.detail.optional_depth;
        for detail in [self.detail, plain].into_iter().filter(|_| may_open) {
            let mut attempt = Self { detail, work: room, ..*self };
            let open = attempt.schema(schema, place);
            self.spend(room - attempt.work)?;
            if let Some(open) = open.filter(|it| json!(it).to_string().len() <= room) {
                return Some(open);
            }
        }
        let mut closed = Self { detail: Detail { optional_depth: 0, ..self.detail }, ..*self };
        let outline = closed.schema(schema, place);
        self.work = closed.work;
        outline
    }

    fn alternatives(
        &mut self,
        all: &'a [Value],
        inner: Place,
        outline: &mut Map<String, Value>,
    ) -> Option<()> {
        let (mut distinct, most) = (Vec::new(), self.detail.choices);
        // Some documents write an `enum` as one alternative for each value.
        let only_value = |alternative: &'a Value| match alternative["enum"].as_array().map(Vec::as_slice) {
            Some([only]) => Some(only),
            _ => alternative.get("const"),
        };
        if !all.is_empty() && all.iter().take(most + 1).all(|it| only_value(it).is_some()) {
            self.choices(all.iter().map(|it| only_value(it).unwrap_or(it)), outline);
            return Some(());
        }
        for alternative in all.iter().take(most).filter(|it| inner.is_required || it["type"] != "null") {
            let alternative = self.schema(alternative, inner)?;
            if !distinct.contains(&alternative) {
                distinct.push(alternative);
            }
        }
        // An empty schema stands for the alternatives that are left out.
        distinct.extend((all.len() > most).then(Map::new));
        match distinct.as_mut_slice() {
            [] => {}
            [only] => {
                for (keyword, value) in std::mem::take(only) {
                    outline.entry(keyword).or_insert(value);
                }
            }
            several => drop(outline.insert("anyOf".to_owned(), json!(several))),
        }
        Some(())
    }
}

/// A copy of `value`, if it is short and means the same outside its schema.
fn short(value: &Value) -> Option<Value> {
    let mut text = [0; VALUE_BYTES];
    serde_json::to_writer(text.as_mut_slice(), value).ok()?;
    memchr::memmem::find(&text, br#""$ref""#).is_none().then(|| value.clone())
}
