//! Turns an input as a model wrote it into the input that its action declares.

use std::collections::HashMap;

use kitbag_core::{Action, Error, ErrorCode, Limits, ListedNames, Result};
use serde_json::{Map, Value};

use super::call::{GateCall, Work};
use crate::schema::{self, Compiled};

pub(super) fn apply(gated: &mut GateCall) -> Result<()> {
    let Work::Call(action, input) = &mut gated.work else { return Ok(()) };
    let view = &gated.view.0;
    let limits = view.toolbox.limits();
    let compiled =
        view.validators_of(action).of(action.id(), schema::Side::Input, action.input_schema(), limits)?;
    let mut value = Value::from(std::mem::take(input));
    let restored = match &mut value {
        Value::Object(arguments) if !compiled.names.is_empty() => {
            let shown = view.view.find(action.id().as_str()).map_or(&*action, |shown| &shown.action);
            restore_names(arguments, &compiled, shown, limits)
        }
        _ => Ok(()),
    };
    schema::tidy(&compiled.schema, &mut value);
    *input = value.try_into()?;
    restored
}

/// Renames each argument that came under its listed name to the name in the action's schema.
fn restore_names(
    arguments: &mut Map<String, Value>,
    compiled: &Compiled,
    shown: &Action,
    limits: &Limits,
) -> Result<()> {
    // The listing leaves out pinned arguments, which can change the listed names of the others. A pinned argument is
    // still recognized by the listed name that it would have, so that its pin can refuse it.
    let listed = ListedNames::of(&shown.input_schema().to_value(limits)?);
    let own_names: HashMap<_, _> =
        compiled.names.iter().chain(listed.iter()).map(|(own, listed)| (listed, own)).collect();
    let mut restored = Map::new();
    for (given, value) in arguments.iter() {
        let own = own_names.get(given.as_str()).copied().unwrap_or(given);
        match restored.get(own) {
            Some(earlier) if value.is_null() || earlier == value => {}
            None | Some(Value::Null) => drop(restored.insert(own.to_owned(), value.clone())),
            Some(_) => {
                let message =
                    format!("`{}` got the argument `{}` under two names", shown.id(), own.escape_debug());
                return Err(Error::new(ErrorCode::InvalidInput, message)
                    .with_hint(format!("give it once, as `{}`", listed.listed(own))));
            }
        }
    }
    *arguments = restored;
    Ok(())
}
