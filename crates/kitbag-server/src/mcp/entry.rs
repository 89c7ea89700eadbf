//! One action as an entry of `tools/list`.

use std::collections::HashSet;

use kitbag_core::{
    Action, Effect, Era, Exposure, JsonText, ObjectWriter, ToolResult, Visible, portable_schema,
};
use kitbag_engine::OwnToolSpec;
use serde::Deserialize;
use serde_json::json;

const READ_ONLY: &str = "readOnlyHint";
const DESTRUCTIVE: &str = "destructiveHint";
/// The members that are never copied from the source's `listing`. They come from the definition, except for `execution`: it
/// says that a server wants a task, and Kitbag handles that itself.
const OWN_MEMBERS: &[&str] =
    &["name", "description", "inputSchema", "outputSchema", "annotations", "execution"];

/// The entries for the direct actions among `actions`, which are all of one tool.
pub(super) fn of_tool(actions: &[Visible], era: Era) -> impl Iterator<Item = JsonText> {
    let written = actions.first().into_iter().flat_map(|first| &first.tool.definition().actions);
    let stated: HashSet<_> = written.filter(|own| own.effect.is_some()).map(|own| &own.name).collect();
    let direct = actions.iter().filter(|visible| visible.exposure == Exposure::Direct);
    direct.map(move |visible @ Visible { action, tool, .. }| {
        // An action without hints is `destructive` if it comes from an MCP server, and otherwise `write`.
        let default_effect = if tool.capture().is_some_and(|capture| capture.era.is_some()) {
            Effect::Destructive
        } else {
            Effect::Write
        };
        let is_default_effect =
            action.effect() == default_effect && !stated.contains(&action.definition().name);
        let is_foreign = tool.definition().source.mcp().is_none();
        super::apps::with_exposed_page(
            entry(action.exposed_name(), action, is_default_effect, is_foreign, era),
            visible,
        )
    })
}

/// The entry of a server's action under the name that the server has for it.
pub(super) fn under_own_name(Visible { action, .. }: &Visible, era: Era) -> JsonText {
    entry(action.id().name(), action, false, false, era)
}

/// The entry for one of Kitbag's own tools.
pub(super) fn of_own(tool: OwnToolSpec) -> JsonText {
    (ObjectWriter::default().with("name", tool.name).with("description", &tool.description))
        .with("inputSchema", &tool.input_schema)
        .with("annotations", &with_hints(None, tool.effect))
        .finish()
}

fn entry(name: &str, action: &Action, is_default_effect: bool, may_have_note: bool, era: Era) -> JsonText {
    let definition = action.definition();
    let listing = definition.listing.as_ref().map(JsonText::members).unwrap_or_default();
    let claimed = listing.get("annotations").map(|&raw| JsonText::from(raw)).filter(JsonText::is_object);
    // Legacy clients reject the whole list if one output schema does not describe an object.
    let output_schema = definition.output_schema.as_ref().filter(|schema| match era {
        Era::Legacy => is_of_objects(schema),
        Era::Modern => schema.is_object(),
    });
    let output_schema =
        output_schema.map(|schema| if may_have_note { allowing_note(schema) } else { schema.clone() });
    let writer = (ObjectWriter::default().with("name", name))
        .with_some("description", Some(action.description()).filter(|text| !text.is_empty()))
        .with("inputSchema", &portable_schema(action.input_schema()))
        .with_some("outputSchema", output_schema)
        .with_some("annotations", annotations(claimed, action.effect(), is_default_effect));
    let further = listing.iter().filter(|(key, _)| !OWN_MEMBERS.contains(&key.as_str()));
    further.fold(writer, |writer, (key, value)| writer.with(key, value)).finish()
}

/// Adds Kitbag's note member to a schema that forbids extra members, since clients check structured content against it.
fn allowing_note(schema: &JsonText) -> JsonText {
    let members = schema.members();
    if !["additionalProperties", "unevaluatedProperties"]
        .iter()
        .any(|key| members.get(*key).is_some_and(|it| it.get() != "true"))
    {
        return schema.clone();
    }
    let properties =
        members.get("properties").map(|&it| ObjectWriter::default().with_members(&it.into(), &[]));
    let properties =
        properties.unwrap_or_default().with(ToolResult::NOTE_MEMBER, &json!({ "type": "string" }));
    ObjectWriter::default()
        .with_members(schema, &["properties"])
        .with("properties", &properties.finish())
        .finish()
}

fn is_of_objects(schema: &JsonText) -> bool {
    #[derive(Deserialize)]
    struct Root<'a> {
        r#type: &'a str,
    }
    schema.is_object()
        && serde_json::from_str(schema.as_str()).is_ok_and(|root: Root| root.r#type == "object")
}

/// The source's own annotations if they agree with `effect`, and otherwise with the two hints corrected.
fn annotations(claimed: Option<JsonText>, effect: Effect, is_default_effect: bool) -> Option<JsonText> {
    let members = claimed.as_ref().map(JsonText::members).unwrap_or_default();
    let hint = |key: &str| members.get(key).and_then(|value| value.get().parse::<bool>().ok());
    let agrees = match (hint(READ_ONLY), hint(DESTRUCTIVE)) {
        (Some(true), _) => effect == Effect::Read,
        (_, Some(true)) => effect == Effect::Destructive,
        (_, Some(false)) => effect == Effect::Write,
        // The source gave no hints. Add none if the effect is only the default for that case.
        (_, None) => is_default_effect,
    };
    if agrees { claimed } else { Some(with_hints(claimed.as_ref(), effect)) }
}

/// Annotations that state `effect`, and keep the rest of `claimed`.
fn with_hints(claimed: Option<&JsonText>, effect: Effect) -> JsonText {
    let kept =
        claimed.map(|claimed| ObjectWriter::default().with_members(claimed, &[READ_ONLY, DESTRUCTIVE]));
    (kept.unwrap_or_default().with(READ_ONLY, &(effect == Effect::Read)))
        .with(DESTRUCTIVE, &(effect == Effect::Destructive))
        .finish()
}
