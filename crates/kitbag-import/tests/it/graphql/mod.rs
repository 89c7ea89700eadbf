//! GraphQL schemas and operations, imported through the public API.

mod fields;
mod groups;
mod inputs;
mod limits;
mod operations;
mod reading;

use apollo_compiler::ExecutableDocument;
use kitbag_core::{ActionDefinition, Error, Limits, Target};
use kitbag_import::{
    Imported,
    graphql::{MAX_INPUT_SCHEMA_BYTES, Schema},
};
use serde_json::Value;

const LIBRARY: &str = include_str!("library.graphql");

fn read(text: &str) -> Schema {
    Schema::read("schema", text.as_bytes(), &Limits::default()).unwrap()
}

/// The import of a valid schema. Each document has to validate against it, and each input schema to compile.
fn import(sdl: &str) -> Imported {
    let imported = read(sdl).import().unwrap();
    let schema = apollo_compiler::Schema::parse_and_validate(sdl, "schema").unwrap();
    for action in &imported.capture.actions {
        ExecutableDocument::parse_and_validate(&schema, document(action), "document").unwrap();
        assert!(action.schema().as_str().len() <= MAX_INPUT_SCHEMA_BYTES);
        jsonschema::validator_for(&input_schema(action)).unwrap();
    }
    imported
}

fn action<'a>(imported: &'a Imported, name: &str) -> &'a ActionDefinition {
    imported.capture.actions.iter().find(|action| action.name.as_str() == name).unwrap()
}

fn document(action: &ActionDefinition) -> &str {
    let Some(Target::Graphql(target)) = &action.target else { panic!("{action:?}") };
    &target.document
}

fn input_schema(action: &ActionDefinition) -> Value {
    serde_json::from_str(action.schema().as_str()).unwrap()
}

fn accepts(action: &ActionDefinition, input: &Value) -> bool {
    jsonschema::is_valid(&input_schema(action), input)
}

/// The error of a bad schema, which has to name the file, be one sentence and have a hint.
fn refusal(text: &str) -> Error {
    let error = Schema::read("schema", text.as_bytes(), &Limits::default()).unwrap_err();
    assert_eq!(error.place().file.as_deref(), Some("schema"));
    assert!(error.hint().is_some() && !error.message().contains('\n'), "{error:?}");
    error
}

fn repeat(count: usize, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(" ")
}
