//! Checks a call's input against the action's captured schema.

use std::collections::BTreeSet;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Fault};
use kitbag_core::{Action, JsonText, JsonType, Limits, Result};
use serde_json::Value;

use super::{
    call::{GateCall, Work},
    invalid::Shown,
    pin,
};
use crate::schema::{
    self,
    unknown::{self, Author},
};

pub(super) fn validate(gated: &mut GateCall) -> Result<()> {
    let Work::Call(action, input) = &mut gated.work else { return Ok(()) };
    let view = &gated.view.0;
    let limits = view.toolbox.limits();
    let validator =
        view.validators_of(action).of(action.id(), schema::Side::Input, action.input_schema(), limits)?;
    let mut value = Value::from(std::mem::take(input));
    let (mut is_valid, mut is_decoded) = (validator.is_valid(&value), false);
    if !is_valid && let Some(mut decoded) = decode_stringified(&validator, &value, action, limits) {
        schema::tidy(&validator.schema, &mut decoded);
        if validator.is_valid(&decoded) {
            (value, is_valid, is_decoded) = (decoded, true, true);
        }
    }
    let is_written = !gated.tool.definition().is_discovered() && action.definition().input_schema.is_some();
    let author = if is_written { Author::User } else { Author::Source };
    let shown = || Shown {
        action: view.view.find(action.id().as_str()).map_or(&*action, |shown| &shown.action),
        with_descriptions: !view.view.loadout().mark_untrusted && !gated.loadout.mark_untrusted,
    };
    let checked = match unknown::find(&validator.schema, &value, author) {
        Some(member) => Err(shown().unknown_argument(&member)),
        None if is_valid => Ok(()),
        None => Err(shown().refusal(&validator, &value)),
    };
    *input = value.try_into()?;
    checked?;
    // What was text when the pins were checked can have members now.
    if is_decoded { pin::apply(gated) } else { Ok(()) }
}

/// Models often send an object or an array as a string of JSON. Such an argument is decoded, once, where
/// the schema does not take it as a string.
fn decode_stringified(
    validator: &Validator,
    input: &Value,
    action: &Action,
    limits: &Limits,
) -> Option<Value> {
    let is_about_type = |fault: &ValidationError<'_>| {
        matches!(fault.kind(), Fault::Type { .. } | Fault::AnyOf { .. } | Fault::OneOfNotValid { .. })
    };
    let mut faulty: BTreeSet<_> = validator
        .iter_errors(input)
        .filter(is_about_type)
        .map(|fault| fault.instance_path().to_string())
        .collect();
    for parameter in
        action.parameters().iter().filter(|parameter| parameter.types.contains(&JsonType::String))
    {
        faulty.remove(&format!("/{}", parameter.name));
    }
    let mut decoded = None;
    for pointer in faulty {
        let text = input
            .pointer(&pointer)
            .and_then(Value::as_str)
            .filter(|text| text.trim_start().starts_with(['{', '[']));
        if let Some(value) = text.and_then(|text| JsonText::parse(text).ok()?.to_value(limits).ok()) {
            *decoded.get_or_insert_with(|| input.clone()).pointer_mut(&pointer)? = value;
        }
    }
    decoded
}
