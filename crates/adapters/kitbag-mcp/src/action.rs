//! Turns one tool of a server's listing into an action, repairing what would make a client reject the list.

use kitbag_core::{ActionDefinition, ActionName, Effect, Era, JsonText, ObjectWriter, Warning};
use serde_json::value::RawValue;

/// The members of a listed tool whose JSON type clients check, each with the type's first character and its name.
const TYPED_MEMBERS: [(&str, char, &str); 5] = [
    ("description", '"', "a string"),
    ("title", '"', "a string"),
    ("annotations", '{', "an object"),
    ("_meta", '{', "an object"),
    ("icons", '[', "an array"),
];

/// Returns the action with a warning for each repair, or a warning that says why the tool is left out.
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

/// The repaired input schema. `None` means that the action takes any object.
fn input_schema(schema: Option<JsonText>, warn: &mut impl FnMut(&str)) -> Option<JsonText> {
    let Some(schema) = schema.filter(JsonText::is_object) else {
        warn("has no usable `inputSchema`, so it takes any object");
        return None;
    };
    if has_object_type(&schema) {
        return Some(schema);
    }
    warn("has an `inputSchema` whose type is not `object`, so that type was set");
    Some(with_object_type(&schema))
}

fn output_schema(schema: JsonText, era: Era, warn: &mut impl FnMut(&str)) -> Option<JsonText> {
    let members = schema.members();
    let has_type = members.contains_key("type");
    // Only the modern era allows structured content that is not an object.
    if has_object_type(&schema) || (has_type && era == Era::Modern) {
        return Some(schema.clone());
    }
    if !has_type && members.contains_key("properties") {
        warn("has an `outputSchema` without a type, so the type `object` was set");
        return Some(with_object_type(&schema));
    }
    warn("has an `outputSchema` whose type is not `object`, which is left out");
    None
}

fn has_object_type(schema: &JsonText) -> bool {
    schema.members().get("type").is_some_and(|kind| kind.get() == r#""object""#)
}

fn with_object_type(schema: &JsonText) -> JsonText {
    ObjectWriter::default().with("type", "object").with_members(schema, &["type"]).finish()
}

fn string(value: &RawValue) -> Option<String> {
    serde_json::from_str(value.get()).ok()
}
