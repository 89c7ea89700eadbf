//! Tells from a response with errors how far a mutation got.

use apollo_compiler::ast::{Definition, Field, OperationDefinition, Selection};
use kitbag_core::GraphqlTarget;
use serde_json::Value;

use super::{documents, words};

/// How far a mutation got, when its response has errors.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Progress {
    /// The request was refused before anything ran.
    Refused,
    /// A change itself failed, or the response does not say what did.
    Unknown,
    /// Every change ran. Only fields that were selected from its result failed.
    Ran,
}

impl Progress {
    /// Reads the `response` to `target`. `is_generated` says that an import wrote the document, and not a user.
    pub fn of(target: &GraphqlTarget, is_generated: bool, response: &Value) -> Self {
        // A server leaves `data` out if, and only if, it did not begin to execute.
        let Some(data) = response.get("data") else { return Self::Refused };
        let document = documents::parse(&target.document);
        let mut operations = document.definitions.iter().filter_map(Definition::as_operation_definition);
        let wanted = target.operation_name.as_deref();
        let (Some(operation), Some(errors)) = (
            operations.find(|it| wanted.is_none() || it.name.as_deref() == wanted),
            response["errors"].as_array(),
        ) else {
            return Self::Unknown;
        };
        let changes = if is_generated { generated_change(operation) } else { written_changes(operation) };
        let paths: Vec<Vec<_>> = (errors.iter().filter_map(|error| error["path"].as_array()))
            .map(|path| path.iter().filter_map(Value::as_str).collect())
            .collect();
        let is_below = |path: &Vec<&str>, change: &Vec<&str>| {
            path.len() > change.len()
                && path.starts_with(change)
                // Without the schema, a field such as `delete` under the root may be the change itself.
                && (is_generated || !path[change.len()..].iter().any(|name| words::starts_with_verb(name)))
        };
        // An error in a non-null field makes its parents null too, as far up as `data` itself.
        let has_run = |change: &Vec<&str>| {
            let is_answered = !change.iter().fold(data, |value, name| &value[name]).is_null();
            let was_reached = data.is_null() || data.get(change[0]).is_some();
            is_answered || (was_reached && paths.iter().any(|path| is_below(path, change)))
        };
        let has_failed_change = paths.iter().any(|path| !changes.iter().any(|change| is_below(path, change)));
        if !changes.is_empty() && !has_failed_change && changes.iter().all(has_run) {
            Self::Ran
        } else {
            Self::Unknown
        }
    }
}

/// The path of fields to the one change of a generated operation. The operation's name is that path, joined by `_`.
fn generated_change(operation: &OperationDefinition) -> Vec<Vec<&str>> {
    let (mut path, mut selections) = (Vec::new(), &operation.selection_set);
    while let [Selection::Field(field)] = selections.as_slice() {
        path.push(field.name.as_str());
        if operation.name.as_deref() == Some(&path.join("_")) {
            return vec![path];
        }
        selections = &field.selection_set;
    }
    Vec::new()
}

/// The key of each root field in the response, unless a fragment hides some.
fn written_changes(operation: &OperationDefinition) -> Vec<Vec<&str>> {
    fn key(field: &Field) -> Vec<&str> {
        vec![field.alias.as_ref().unwrap_or(&field.name).as_str()]
    }
    let keys = operation.selection_set.iter().map(|selection| selection.as_field().map(|field| key(field)));
    keys.collect::<Option<_>>().unwrap_or_default()
}
