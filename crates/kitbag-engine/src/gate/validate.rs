//! Checks a call's input against the action's captured schema.

use std::collections::BTreeSet;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Fault};
use kitbag_core::{Action, JsonText, JsonType, Limits, Result, count_values};
use serde_json::Value;

use super::{
    call::{GateCall, Work},
    invalid::Shown,
    pin,
};
use crate::{
    Weight,
    schema::{
        self,
        unknown::{self, Author},
    },
};

/// The weight of checking an input, apart from its size.
pub(super) fn weight(gated: &GateCall) -> Weight {
    let Work::Call(action, input) = &gated.work else { return Weight::Light };
    let is_quick = gated.view.0.validators_of(action).is_quick(action.id());
    Weight::checking_if(!is_quick || input.as_map().values().any(has_extreme_number))
}

/// Whether `value` has a number that is slow to check. The six bytes of `1e9999` are checked as ten thousand digits.
fn has_extreme_number(value: &Value) -> bool {
    match value {
        Value::Number(number) if number.is_i64() => false,
        Value::Number(number) => !number.as_f64().is_some_and(|near| (1e-18..1e18).contains(&near.abs())),
        Value::Array(items) => items.iter().any(has_extreme_number),
        Value::Object(members) => members.values().any(has_extreme_number),
        _ => false,
    }
}

pub(super) fn validate(gated: &mut GateCall) -> Result<()> {
    let Work::Call(action, input) = &mut gated.work else { return Ok(()) };
    let view = &gated.view.0;
    let limits = view.toolbox.limits();
    let validator =
        view.validators_of(action).of(action.id(), schema::Side::Input, action.input_schema(), limits)?;
    let mut value = Value::from(std::mem::take(input));
    let (mut is_valid, mut is_decoded) = (validator.is_valid(&value), false);
    if !is_valid && let Some(mut decoded) = decode_stringified(&validator, &value, action, limits)? {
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
    // A decoded string now has members that the pins have not seen, so apply them again.
    if is_decoded { pin::apply(gated) } else { Ok(()) }
}

/// Models often send an object or an array as a string of JSON. Such an argument is decoded, once, where
/// the schema does not take it as a string.
fn decode_stringified(
    validator: &Validator,
    input: &Value,
    action: &Action,
    limits: &Limits,
) -> Result<Option<Value>> {
    if !has_stringified(input) {
        return Ok(None);
    }
    let is_about_type = |fault: &ValidationError<'_>| {
        matches!(fault.kind(), Fault::Type { .. } | Fault::AnyOf { .. } | Fault::OneOfNotValid { .. })
    };
    let mut faulty: BTreeSet<_> = schema::faults(validator, input)
        .into_iter()
        .filter(is_about_type)
        .map(|fault| fault.instance_path().to_string())
        .collect();
    for parameter in
        action.parameters().iter().filter(|parameter| parameter.types.contains(&JsonType::String))
    {
        faulty.remove(&format!("/{}", parameter.name));
    }
    let (mut decoded, mut values) = (None, schema::values_in(input));
    for pointer in faulty {
        let Some(Ok(json)) = input.pointer(&pointer).and_then(stringified).map(JsonText::parse) else {
            continue;
        };
        values += count_values(json.as_str().as_bytes()) - 1;
        if values > limits.input_values {
            return Err(limits.too_many_values("the input"));
        }
        if let Ok(value) = json.to_value(limits)
            && let Some(place) = decoded.get_or_insert_with(|| input.clone()).pointer_mut(&pointer)
        {
            *place = value;
        }
    }
    Ok(decoded)
}

fn stringified(value: &Value) -> Option<&str> {
    value.as_str().filter(|text| text.trim_start().starts_with(['{', '[']))
}

fn has_stringified(value: &Value) -> bool {
    match value {
        Value::Array(items) => items.iter().any(has_stringified),
        Value::Object(members) => members.values().any(has_stringified),
        _ => stringified(value).is_some(),
    }
}
