//! Checks a call's input against the action's captured schema.

use std::collections::BTreeSet;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Fault};
use kitbag_core::{Action, Error, ErrorCode, JsonText, JsonType, Limits, Result};
use serde_json::Value;

use super::passage::{Passage, Work};
use crate::schema;

const SHOWN_FAULTS: usize = 3;

pub(super) fn validate(passage: &mut Passage) -> Result<()> {
    let Work::Call(action, input) = &mut passage.work else { return Ok(()) };
    let view = &passage.view.0;
    let limits = view.toolbox.limits();
    let validator =
        view.validators_of(action).of(action.id(), schema::Side::Input, action.input_schema(), limits)?;
    let mut value = Value::from(std::mem::take(input));
    let checked = match validator.is_valid(&value) {
        true => Ok(()),
        false => match decode_stringified(&validator, &value, action, limits)
            .filter(|decoded| validator.is_valid(decoded))
        {
            Some(decoded) => {
                value = decoded;
                Ok(())
            }
            None => Err(refusal(
                &validator,
                &value,
                view.view.find(action.id().as_str()).map_or(action, |shown| &shown.action),
            )),
        },
    };
    *input = value.try_into()?;
    checked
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

fn refusal(validator: &Validator, input: &Value, action: &Action) -> Error {
    let faults = validator.iter_errors(input).take(SHOWN_FAULTS).map(|fault| schema::describe_at(&fault));
    let message =
        format!("the input of `{}` is invalid: {}", action.id(), faults.collect::<Vec<_>>().join("; "));
    Error::new(ErrorCode::InvalidInput, message).with_hint(format!("call it as {}", action.signature()))
}
