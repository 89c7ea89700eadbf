//! What a search result left out: an action's whole schema, or one part of it.

use std::collections::HashSet;

use serde_json::{Map, Value};

use super::outline::{Detail, outline, shortened};
use crate::{
    Action, Effect, Error, ErrorCode, JsonText, Limits, ListedNames, ObjectWriter, Result, Subschemas, View,
    portable_schema,
    subschemas::{target_of, unescaped},
    suggest,
};

/// The most bytes of definitions that come along with a part which refers to them.
const DEFINITIONS_BYTES: usize = 4 << 10;
/// The most bytes that an error quotes of the part of a schema that an input violated.
const BROKEN_PART_BYTES: usize = 800;
/// The most bytes of the list of valid steps in the hint for a wrong pointer.
const STEPS_BYTES: usize = 600;

impl View {
    /// An action's description and its whole input schema, as this view shows them to a model.
    ///
    /// With a `pointer`, the schema is only that part. It is a JSON pointer into the schema, such as
    /// `/properties/body`, and passes through references. One into the input, such as `/body`, works too.
    pub fn describe(&self, id_or_name: &str, pointer: Option<&str>) -> Result<JsonText> {
        let action = &self.find(id_or_name)?.action;
        let is_marked = self.calls_reads_apart() && action.effect() == Effect::Read;
        let answer = (ObjectWriter::default().with("id", action.id()).with("name", action.exposed_name()))
            .with_some("readOnly", is_marked.then_some(true))
            .with("description", action.description());
        let schema = portable_schema(action.input_schema());
        let Some(pointer) = pointer.filter(|pointer| steps(pointer).next().is_some()) else {
            return Ok(answer.with("inputSchema", &schema).finish());
        };
        let root = schema.to_value(&Limits::default())?;
        let part = steps(pointer).try_fold(&root, |part, step| {
            keyword_in(&root, part, &step)
                .or_else(|| schema_of_member(&root, part, &step))
                .or_else(|| schema_of_member(&root, keyword_in(&root, part, "items")?, &step))
                .ok_or_else(|| no_such_step(action, &root, part, &step))
        })?;
        let (part, is_complete) = with_definitions(&root, part);
        let note = "A `$ref` whose target is not in this answer can be given as the `pointer`.";
        Ok((answer.with("pointer", pointer).with_some("note", (!is_complete).then_some(note)))
            .with("inputSchema", &part)
            .finish())
    }
}

impl Action {
    /// What the schema asks of the value at `pointer` in an input, in a few hundred bytes, for an error to quote.
    ///
    /// The first value is the path, with the argument under its listed name. The result is `None` if the schema does
    /// not describe that path.
    #[doc(hidden)]
    pub fn schema_for(&self, pointer: &str, with_descriptions: bool) -> Option<(String, JsonText)> {
        let limits = Limits::default();
        let mut path: Vec<_> = pointer.split('/').skip(1).map(unescaped).collect();
        if let Some(argument) = path.first_mut() {
            *argument =
                ListedNames::of(&self.input_schema().to_value(&limits).ok()?).listed(argument).to_owned();
        }
        let root = portable_schema(self.input_schema()).to_value(&limits).ok()?;
        let part = path.iter().try_fold(&root, |part, step| schema_of_member(&root, part, step))?;
        let whole = Some(JsonText::from_value(part)).filter(|text| {
            let text = text.as_str();
            text.len() <= BROKEN_PART_BYTES
                && !text.contains(r#""$ref""#)
                && (with_descriptions || !text.contains(r#""description""#))
        });
        let explained = [Detail::RICH, Detail::NESTED, Detail::FLAT, Detail::REQUIRED_EXPLAINED];
        let plain =
            [Detail { choices: 60, ..Detail::NAMES }, Detail::NAMES, Detail::FIRST_NAMES, Detail::REQUIRED];
        let mut details = explained.into_iter().filter(|_| with_descriptions).chain(plain);
        let text = whole.or_else(|| details.find_map(|it| outline(&root, part, it, BROKEN_PART_BYTES)))?;
        Some((shortened(&path.join("/"), 200), text))
    }
}

/// The steps of a JSON pointer. A leading `#` and a missing first slash are tolerated, since models write both.
fn steps(pointer: &str) -> impl Iterator<Item = String> {
    pointer.trim().trim_start_matches('#').split('/').filter(|step| !step.is_empty()).map(unescaped)
}

/// Looks `step` up in `part`, and in the schemas that it refers to or combines, since an outline shows all of those as one.
fn keyword_in<'a>(root: &'a Value, part: &'a Value, step: &str) -> Option<&'a Value> {
    match part {
        Value::Array(items) => items.get(step.parse::<usize>().ok()?),
        _ => Subschemas::following(root, [part]).iter().find_map(|schema| schema.get(step)),
    }
}

/// The schema of one member or item of a value that `part` describes.
fn schema_of_member<'a>(root: &'a Value, part: &'a Value, step: &str) -> Option<&'a Value> {
    let schemas = Subschemas::following(root, [part]);
    let item = |schema: &'a Value| {
        let at = step.parse::<usize>().ok()?;
        schema["prefixItems"].get(at).or_else(|| schema["items"].get(at)).or_else(|| schema.get("items"))
    };
    let other = |schema: &'a Value| schema.get("additionalProperties").filter(|it| it.is_object());
    (schemas.iter().find_map(|schema| schema["properties"].get(step)))
        .or_else(|| schemas.iter().find_map(item))
        .or_else(|| schemas.iter().find_map(other))
}

fn no_such_step(action: &Action, root: &Value, part: &Value, step: &str) -> Error {
    let schemas = Subschemas::following(root, [part]);
    let members = schemas.properties().map(|(name, _)| name);
    let own = part.as_object().into_iter().flat_map(Map::keys);
    let known: Vec<_> = members.chain(own).map(String::as_str).collect();
    let otherwise = if known.is_empty() {
        "end the pointer before that step".to_owned()
    } else {
        format!("the steps there are {}", shortened(&known.join(", "), STEPS_BYTES))
    };
    let step = shortened(step, 100);
    Error::new(
        ErrorCode::InvalidInput,
        format!("the pointer leads nowhere in the schema of `{}`, at `{}`", action.id(), step.escape_debug()),
    )
    .with_hint(suggest::hint(&step, known, &otherwise))
}

/// `part` with the definitions that it refers to, the nearest first, and whether all of them had room.
fn with_definitions(root: &Value, part: &Value) -> (Value, bool) {
    let mut shown = part.clone();
    // Whoever asks for a part that is a reference wants to see its target, so inline that.
    if let (Some(Value::Object(target)), Some(own)) = (target_of(root, part), shown.as_object_mut()) {
        own.retain(|keyword, _| keyword != "$ref");
        for (keyword, value) in target {
            own.entry(keyword).or_insert_with(|| value.clone());
        }
    }
    let (mut references, mut room, mut is_complete) = (Vec::new(), DEFINITIONS_BYTES, true);
    add_references(&shown, &mut references);
    let (mut seen, mut at) = (HashSet::new(), 0);
    while let Some(reference) = references.get(at).cloned() {
        at += 1;
        if !seen.insert(reference.clone()) {
            continue;
        }
        let place: Vec<_> = steps(&reference).collect();
        let definition = match place.as_slice() {
            [group, name] if group == "$defs" || group == "definitions" => root[group].get(name),
            _ => None,
        };
        let sized = definition.and_then(|it| Some((it, room.checked_sub(it.to_string().len())?)));
        let Some(((definition, left), own)) = sized.zip(shown.as_object_mut()) else {
            is_complete = false;
            continue;
        };
        room = left;
        add_references(definition, &mut references);
        if let Value::Object(group) = own.entry(&place[0]).or_insert_with(|| Map::new().into()) {
            group.insert(place[1].clone(), definition.clone());
        }
    }
    (shown, is_complete)
}

fn add_references(schema: &Value, references: &mut Vec<String>) {
    references.extend(schema["$ref"].as_str().map(str::to_owned));
    match schema {
        Value::Object(members) => members.values().for_each(|it| add_references(it, references)),
        Value::Array(items) => items.iter().for_each(|it| add_references(it, references)),
        _ => {}
    }
}
