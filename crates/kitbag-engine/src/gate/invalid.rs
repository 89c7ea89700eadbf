//! Builds the error for an invalid input, with the parts of the schema that it broke.

use std::fmt::Write;

use jsonschema::{ValidationError, Validator, error::ValidationErrorKind as Fault};
use kitbag_core::{Action, Error, ErrorCode};
use serde_json::Value;

use crate::schema::{self, unknown::Unknown};

const SHOWN_FAULTS: usize = 3;

/// The action as its caller sees it, and so without its pinned arguments.
pub(super) struct Shown<'a> {
    pub(super) action: &'a Action,
    /// False under `markUntrusted`. An error is not fenced, so it must not quote the source's descriptions.
    pub(super) with_descriptions: bool,
}

impl Shown<'_> {
    pub(super) fn unknown_argument(&self, member: &Unknown<'_>) -> Error {
        let action = self.action;
        let message = format!("`{}` has no argument `{}`", action.id(), member.path());
        // Never suggest a pinned argument, which the caller may not give.
        let offered = |name: &str| match member.is_nested() {
            true => Some(name.to_owned()),
            false => action.parameters().into_iter().find(|it| it.name == name).map(|it| it.listed_name),
        };
        let hint = match member.nearest.and_then(offered) {
            Some(nearest) => format!("did you mean `{nearest}`? Call it as {}", action.signature()),
            None => format!("call it as {}", action.signature()),
        };
        let parent = member.is_nested().then(|| member.parent_pointer());
        Error::new(ErrorCode::InvalidInput, message).with_hint(hint + &self.schemas_at(parent.as_slice()))
    }

    pub(super) fn refusal(&self, validator: &Validator, input: &Value) -> Error {
        let (mut described, mut places) = (Vec::new(), Vec::new());
        for fault in schema::faults(validator, input).into_iter().take(SHOWN_FAULTS) {
            let fault = innermost(&fault);
            described.push(schema::describe_at(fault));
            let place = match fault.kind() {
                Fault::Required { property: Value::String(name) } => {
                    format!("{}/{}", fault.instance_path(), schema::escape(name))
                }
                _ => fault.instance_path().to_string(),
            };
            if !places.contains(&place) {
                places.push(place);
            }
        }
        let message = format!("the input of `{}` is invalid: {}", self.action.id(), described.join("; "));
        Error::new(ErrorCode::InvalidInput, message).with_hint(format!(
            "call it as {}{}",
            self.action.signature(),
            self.schemas_at(&places)
        ))
    }

    /// The end of a hint, with the schema for each of these pointers into the input.
    fn schemas_at(&self, pointers: &[String]) -> String {
        let parts = pointers.iter().filter_map(|it| self.action.schema_for(it, self.with_descriptions));
        parts.fold(String::new(), |mut text, (place, schema)| {
            let _ = match place.is_empty() {
                true => write!(text, "; the input has to fit {schema}"),
                false => write!(text, "; `{}` has to fit {schema}", place.escape_debug()),
            };
            text
        })
    }
}

/// Finds the most specific fault. If only one alternative has the value's type, as in "an object or `null`", the fault
/// lies within that alternative.
fn innermost<'a>(fault: &'a ValidationError<'a>) -> &'a ValidationError<'a> {
    let (Fault::AnyOf { context } | Fault::OneOfNotValid { context }) = fault.kind() else { return fault };
    let is_other_type = |inner: &ValidationError<'_>| {
        matches!(inner.kind(), Fault::Type { .. }) && inner.instance_path() == fault.instance_path()
    };
    let mut of_its_type = context.iter().filter(|faults| !faults.iter().any(is_other_type));
    match (of_its_type.next().and_then(|faults| faults.first()), of_its_type.next()) {
        (Some(inner), None) => innermost(inner),
        _ => fault,
    }
}
