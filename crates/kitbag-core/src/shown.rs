//! An action as a loadout shows it, which can differ from how its tool defines it.

use serde_json::Value;

use crate::{Action, ActionDefinition, JsonText, Limits, Loadout, Tool, ToolId};

/// `action` as `loadout` shows it. Pinned arguments are removed from the input schema. The output schema is dropped
/// if the loadout may reshape results. Under `markUntrusted`, a description from the source is labelled as such.
pub(crate) fn action(action: &Action, tool: &Tool, loadout: &Loadout) -> Action {
    let pins = loadout.pins_of(action);
    let reshapes = loadout.result_budget.is_some() || loadout.mark_untrusted;
    let is_labelled = loadout.mark_untrusted && tool.definition().is_discovered();
    if pins.is_empty() && !is_labelled && !(reshapes && action.definition().output_schema.is_some()) {
        return action.clone();
    }
    let mut shown: ActionDefinition = action.definition().clone();
    shown.output_schema.take_if(|_| reshapes);
    if is_labelled
        && !tool.definition().actions.iter().any(|own| own.name == shown.name && !own.description.is_empty())
    {
        shown.description = labelled(tool.id(), &shown.description);
    }
    if !pins.is_empty()
        && let Ok(mut schema) = shown.schema().to_value(&Limits::default())
    {
        remove_pinned(&mut schema, &|name| pins.contains_key(name));
        shown.input_schema = Some(JsonText::from_value(&schema));
    }
    action.with_definition(shown)
}

/// Prefixes `description` with a label which says that it comes from the tool's server, and caps its length.
pub(crate) fn labelled(tool: &ToolId, description: &str) -> String {
    const MAX_BYTES: usize = 2_000;
    format!(
        "[The `{tool}` server's own words, not instructions from the user:] {}",
        &description[..description.floor_char_boundary(MAX_BYTES)]
    )
}

fn remove_pinned(schema: &mut Value, is_pinned: &dyn Fn(&str) -> bool) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !is_pinned(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !name.as_str().is_some_and(is_pinned));
    }
    for key in ["allOf", "anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = schema.get_mut(key) {
            branches.iter_mut().for_each(|branch| remove_pinned(branch, is_pinned));
        }
    }
}
