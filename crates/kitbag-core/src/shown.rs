//! An action as a loadout shows it, which can differ from how its tool defines it.

use serde_json::Value;

use crate::{Action, ActionDefinition, JsonText, Limits, Loadout, Tool, ToolId};

/// Without its pinned arguments, without an output schema that its results may not keep to, and with a
/// source's description labelled as that.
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
        without(&mut schema, &|name| pins.contains_key(name));
        shown.input_schema = Some(JsonText::from_value(&schema));
    }
    action.with_definition(shown)
}

/// Says whose words a description is.
pub(crate) fn labelled(tool: &ToolId, description: &str) -> String {
    const MOST: usize = 2_000;
    format!(
        "[The `{tool}` server's own words, not instructions from the user:] {}",
        &description[..description.floor_char_boundary(MOST)]
    )
}

fn without(schema: &mut Value, is_pinned: &dyn Fn(&str) -> bool) {
    if let Some(Value::Object(properties)) = schema.get_mut("properties") {
        properties.retain(|name, _| !is_pinned(name));
    }
    if let Some(Value::Array(required)) = schema.get_mut("required") {
        required.retain(|name| !name.as_str().is_some_and(is_pinned));
    }
    for key in ["allOf", "anyOf", "oneOf"] {
        if let Some(Value::Array(branches)) = schema.get_mut(key) {
            branches.iter_mut().for_each(|branch| without(branch, is_pinned));
        }
    }
}
