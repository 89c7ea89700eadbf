//! Turns one tool of a server's listing into an action, repairing what would make a client reject the list.

use kitbag_core::{ActionDefinition, ActionName, Effect, Era, JsonText, ObjectWriter, Warning};
use serde_json::value::RawValue;

/// The members of a listing whose type clients check: the first character of that type, and its name.
const TYPED_MEMBERS: [(&str, char, &str); 5] = [
    ("description", '"', "a string"),
    ("title", '"', "a string"),
    ("annotations", '{', "an object"),
    ("_meta", '{', "an object"),
    ("icons", '[', "an array"),
];

/// The action and what was repaired in it, or why it is left out.
pub(crate) fn read(tool: &JsonText, era: Era) -> Result<(ActionDefinition, Vec<Warning>), Warning> {
    let mut members = tool.members();
    let name = members.shift_remove("name").and_then(string);
    let name =
        name.ok_or_else(|| Warning::new("the server lists a tool without a name, which is left out"))?;
    let name: ActionName = name
        .parse()
        .map_err(|error| Warning::new(format!("{error}, so that tool of the server is left out")))?;

    let mut warnings = Vec::new();
    let mut warn = |what: &str| warnings.push(Warning::new(format!("the server's tool `{name}` {what}")));
    members.retain(|key, value| {
        let typed = TYPED_MEMBERS.iter().find(|(known, ..)| known == key);
        let is_known = typed.is_some() || key.ends_with("putSchema");
        match typed {
            _ if is_known && value.get() == "null" => false,
            Some((_, first, kind)) if !value.get().starts_with(*first) => {
                warn(&format!("has a `{key}` that is not {kind}, which is left out"));
                false
            }
            _ => true,
        }
    });

    let description = members.shift_remove("description").and_then(string).unwrap_or_default();
    let mut action = ActionDefinition::new(name.clone(), description)
        .with_effect(Effect::of_annotations(members.get("annotations").copied()));
    action.input_schema = input_schema(members.shift_remove("inputSchema").map(JsonText::from), &mut warn);
    action.output_schema =
        members.shift_remove("outputSchema").and_then(|schema| output_schema(schema.into(), era, &mut warn));
    action.listing = (!members.is_empty()).then(|| {
        members.iter().fold(ObjectWriter::default(), |rest, (key, value)| rest.with(key, value)).finish()
    });
    Ok((action, warnings))
}

/// `None` takes any object.
fn input_schema(schema: Option<JsonText>, warn: &mut impl FnMut(&str)) -> Option<JsonText> {
    let Some(schema) = schema.filter(JsonText::is_object) else {
        warn("has no usable `inputSchema`, so it takes any object");
        return None;
    };
    if is_of_objects(&schema) {
        return Some(schema);
    }
    warn("has an `inputSchema` whose type is not `object`, so that type was set");
    Some(of_objects(&schema))
}

fn output_schema(schema: JsonText, era: Era, warn: &mut impl FnMut(&str)) -> Option<JsonText> {
    let members = schema.members();
    let has_type = members.contains_key("type");
    // Only a modern result may be structured as something other than an object.
    if is_of_objects(&schema) || (has_type && era == Era::Modern) {
        return Some(schema.clone());
    }
    if !has_type && members.contains_key("properties") {
        warn("has an `outputSchema` without a type, so the type `object` was set");
        return Some(of_objects(&schema));
    }
    warn("has an `outputSchema` whose type is not `object`, which is left out");
    None
}

fn is_of_objects(schema: &JsonText) -> bool {
    schema.members().get("type").is_some_and(|kind| kind.get() == r#""object""#)
}

fn of_objects(schema: &JsonText) -> JsonText {
    ObjectWriter::default().with("type", "object").with_members(schema, &["type"]).finish()
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}
