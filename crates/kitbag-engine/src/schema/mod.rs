//! Compiling JSON Schemas: strictly for what users write, and leniently for what sources send.

mod fan_out;
mod tidy;
mod unique;
pub(crate) mod unknown;

use std::{collections::HashMap, ops::Deref, sync::Arc};

use jsonschema::{ValidationError, Validator};
use kitbag_core::{
    ActionId, Capture, Error, ErrorCode, JsonText, Limits, ListedNames, Result, Step, ToolDefinition, ToolId,
    Warning, unescaped,
};
use parking_lot::Mutex;
use serde_json::Value;

pub(crate) use self::tidy::tidy;

/// The most faulty keywords that are removed from one schema before it is given up on.
const REPAIRS: usize = 16;
const SHOWN_BYTES: usize = 300;
const LARGE_BYTES: usize = 16 << 10;

/// Which of an action's schemas.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum Side {
    Input,
    Output,
}

/// A validator, and the schema that it was made from.
pub(crate) struct Compiled {
    validator: Validator,
    pub(crate) schema: Value,
    pub(crate) names: ListedNames,
    /// Whether even a small input can take long: a pattern may backtrack, and references multiply.
    may_be_slow: bool,
}

impl Deref for Compiled {
    type Target = Validator;

    fn deref(&self) -> &Validator {
        &self.validator
    }
}

/// The validators of one tool's actions, each compiled at its first call.
#[derive(Default)]
pub(crate) struct Validators(Mutex<HashMap<(ActionId, Side), Arc<Compiled>>>);

impl Validators {
    /// Whether the action's input schema is compiled, and quick with a small input.
    pub(crate) fn is_quick(&self, action: &ActionId) -> bool {
        self.0.lock().get(&(action.clone(), Side::Input)).is_some_and(|compiled| !compiled.may_be_slow)
    }

    pub(crate) fn of(
        &self,
        action: &ActionId,
        side: Side,
        schema: &JsonText,
        limits: &Limits,
    ) -> Result<Arc<Compiled>> {
        let key = (action.clone(), side);
        if let Some(known) = self.0.lock().get(&key) {
            return Ok(known.clone());
        }
        let validator = Arc::new(compile_leniently(schema, limits)?.0);
        self.0.lock().insert(key, validator.clone());
        Ok(validator)
    }
}

/// Schemas default to 2020-12, where `format` is not enforced. It is not enforced in older dialects either, since
/// sources are careless with it. No `$ref` is ever fetched.
fn compile(schema: &Value) -> Result<Validator, ValidationError<'static>> {
    jsonschema::options()
        .should_validate_formats(false)
        .with_keyword("uniqueItems", unique::keyword)
        .build(schema)
}

/// Checks that each schema of a definition compiles. The error's place is relative to the definition.
pub(crate) fn check_definition(definition: &ToolDefinition, limits: &Limits) -> Result<()> {
    for (index, action) in definition.actions.iter().enumerate() {
        for (key, schema) in [("inputSchema", &action.input_schema), ("outputSchema", &action.output_schema)]
        {
            let Some(schema) = schema else { continue };
            check(schema, limits).map_err(|error| error.under(key).under(index).under("actions"))?;
        }
    }
    Ok(())
}

/// Checks that a schema which a user or a script wrote is valid, and that validating with it takes bounded time.
pub(crate) fn check(schema: &JsonText, limits: &Limits) -> Result<()> {
    let schema = schema.to_value(limits)?;
    if fan_out::is_excessive(&schema) {
        return Err(Error::new(ErrorCode::InvalidSchema, excessive()).with_hint("flatten its `$ref`s"));
    }
    let Err(fault) = compile(&schema) else { return Ok(()) };
    let path = fault.instance_path().as_str();
    let hint = match path.rsplit('/').next() {
        Some("type") => "use `string`, `integer`, `number`, `boolean`, `array`, `object` or `null`",
        Some("required") => "list the required names in an array beside `properties`",
        _ if is_bad_reference(&fault) => "refer only to a part of the same schema, such as `#/$defs/name`",
        _ => "correct it to JSON Schema 2020-12, or name its dialect in `$schema`",
    };
    let error = Error::new(ErrorCode::InvalidSchema, format!("the schema is invalid: {}", describe(&fault)))
        .with_hint(hint);
    let steps = path
        .split('/')
        .skip(1)
        .map(|step| step.parse().map_or_else(|_| Step::Key(unescaped(step)), Step::Index));
    Err(steps.collect::<Vec<_>>().into_iter().rev().fold(error, Error::under))
}

/// Warns of each captured schema that is enforced only in part.
pub(crate) fn check_capture(tool: &ToolId, capture: &Capture, limits: &Limits) -> Vec<Warning> {
    let faults = capture.actions.iter().filter_map(|action| {
        let id = ActionId::new(tool, &action.name);
        match compile_leniently(action.schema(), limits) {
            Ok((_, fault)) => fault.map(|fault| {
                format!("a part of the schema of `{id}` is invalid, and is not enforced: {fault}")
            }),
            Err(error) => Some(format!("`{id}` cannot be called: {error}")),
        }
    });
    faults.map(Warning::new).collect()
}

/// Compiles as much of a schema as is valid, and gives the first fault. The user cannot mend a server's
/// schema, and one pattern in Python's syntax should not cost them the action.
fn compile_leniently(schema: &JsonText, limits: &Limits) -> Result<(Compiled, Option<String>)> {
    let text = schema.as_str();
    let may_be_slow = text.len() > LARGE_BYTES || text.contains("\"pattern") || text.contains("\"$ref");
    let mut schema = schema.to_value(limits)?;
    let (names, mut first_fault) = (ListedNames::of(&schema), None);
    if fan_out::is_excessive(&schema) {
        (schema, first_fault) = (Value::Bool(true), Some(excessive()));
    }
    for _ in 0..REPAIRS {
        let fault = match compile(&schema) {
            Ok(validator) => return Ok((Compiled { validator, schema, names, may_be_slow }, first_fault)),
            Err(fault) => fault,
        };
        first_fault.get_or_insert_with(|| describe(&fault));
        let is_repaired = match is_bad_reference(&fault) {
            true => drop_bad_references(&mut schema),
            false => drop_keyword(&mut schema, fault.instance_path().as_str()),
        };
        if !is_repaired {
            break;
        }
    }
    let anything = compile(&Value::Bool(true))
        .map_err(|fault| Error::new(ErrorCode::InvalidSchema, describe(&fault)))?;
    Ok((Compiled { validator: anything, schema, names, may_be_slow }, first_fault))
}

fn excessive() -> String {
    format!("the schema's references multiply past the limit of {} for one value", fan_out::MAX_FAN_OUT)
}

fn is_bad_reference(fault: &ValidationError<'_>) -> bool {
    matches!(fault.kind(), jsonschema::error::ValidationErrorKind::Referencing(_))
}

/// Removes the innermost member of an object that `pointer` leads through.
fn drop_keyword(schema: &mut Value, mut pointer: &str) -> bool {
    while let Some((parent, key)) = pointer.rsplit_once('/') {
        if let Some(Value::Object(members)) = schema.pointer_mut(parent) {
            return members.remove(&unescaped(key)).is_some();
        }
        pointer = parent;
    }
    false
}

/// Removes an unknown dialect, and each `$ref` that leads nowhere within the schema.
fn drop_bad_references(schema: &mut Value) -> bool {
    fn prune(schema: &mut Value, root: &Value) {
        match schema {
            Value::Object(members) => {
                let leads = |target: &str| {
                    target.strip_prefix('#').is_some_and(|pointer| root.pointer(pointer).is_some())
                };
                members.retain(|key, value| match (key.as_str(), value.as_str()) {
                    ("$ref", Some(target)) => leads(target),
                    ("$schema", Some(dialect)) => dialect.contains("json-schema.org/draft"),
                    _ => true,
                });
                members.values_mut().for_each(|value| prune(value, root));
            }
            Value::Array(items) => items.iter_mut().for_each(|item| prune(item, root)),
            _ => {}
        }
    }
    let before = schema.clone();
    prune(schema, &before);
    *schema != before
}

/// The faults of `value`. A fault takes more memory than the value that it is about, so a large value gets only its
/// first fault.
pub(crate) fn faults<'a>(validator: &'a Validator, value: &'a Value) -> Vec<ValidationError<'a>> {
    const SEARCHED_VALUES: usize = 50_000;
    match values_in(value) <= SEARCHED_VALUES {
        true => validator.iter_errors(value).collect(),
        false => validator.validate(value).err().into_iter().collect(),
    }
}

/// Counts the values and member names in a parsed value, as [`count_values`](kitbag_core::count_values) does in JSON text.
pub(crate) fn values_in(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(values_in).sum(),
        Value::Object(members) => members.len() + members.values().map(values_in).sum::<usize>(),
        _ => 0,
    }
}

/// A name as one step of a JSON pointer.
pub(crate) fn escape(name: &str) -> String {
    name.replace('~', "~0").replace('/', "~1")
}

/// Splits the text of a JSON number into its sign, whole digits, fraction digits and exponent. A missing exponent is `0`.
fn split_number(text: &str) -> (&str, &str, &str, &str) {
    let (sign, unsigned) = text.strip_prefix('-').map_or(("", text), |rest| ("-", rest));
    let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
    let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
    (sign, whole, fraction, exponent)
}

/// A fault in a value, with where in it that is.
pub(crate) fn describe_at(fault: &ValidationError<'_>) -> String {
    match fault.instance_path().as_str().trim_start_matches('/') {
        "" => describe(fault),
        path => format!("`{}`: {}", &path[..path.floor_char_boundary(SHOWN_BYTES)], describe(fault)),
    }
}

/// The fault's message. If that is long, the value is left out of it.
fn describe(fault: &ValidationError<'_>) -> String {
    let mut text = fault.to_string();
    if text.len() > SHOWN_BYTES {
        text = fault.masked_with("the value").to_string();
        text.truncate(text.floor_char_boundary(SHOWN_BYTES));
    }
    text
}
