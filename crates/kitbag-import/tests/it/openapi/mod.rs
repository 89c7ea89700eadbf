//! OpenAPI documents, imported through the public API.

mod arguments;
mod documents;
mod references;
mod response_headers;
mod schemas;
mod suggestion;

use kitbag_core::{ActionDefinition, ImportOptions, Limits, ToolDefinition};
use kitbag_import::{Imported, openapi::OpenApi};
use serde_json::{Value, json};

const V30: &str = "openapi: 3.0.3\n";

fn read(text: &str) -> OpenApi {
    OpenApi::read("api/main.yaml", text.as_bytes(), &Limits::default()).unwrap()
}

/// Imports with the defaults. Every action has to be one that a user could have written.
fn import_from(api: &OpenApi) -> Imported {
    let imported = api.import(&ImportOptions::default(), &[]).unwrap();
    let actions = serde_json::to_string(&imported.capture.actions).unwrap();
    let tool = format!(
        r#"{{"id": "t", "source": {{"type": "api", "baseUrl": "http://localhost"}}, "actions": {actions}}}"#
    );
    serde_json::from_str::<ToolDefinition>(&tool).unwrap().check(&Limits::default()).unwrap();
    for action in &imported.capture.actions {
        jsonschema::validator_for(&schema(action)).unwrap();
    }
    imported
}

fn import(text: &str) -> Imported {
    import_from(&read(text))
}

/// The action of `POST path`, in a document that starts with `head`.
fn post(head: &str, path: &str, operation: &str) -> ActionDefinition {
    let text = format!("{head}\npaths:\n  '{path}':\n    post: {}", operation.replace('\n', " "));
    (*import(&text).capture.actions[0]).clone()
}

fn schema(action: &ActionDefinition) -> Value {
    action.schema().to_value(&Limits::default()).unwrap()
}

fn target(action: &ActionDefinition) -> Value {
    json!(action.target)
}

fn accepts(action: &ActionDefinition, input: Value) -> bool {
    jsonschema::is_valid(&schema(action), &input)
}

fn names(imported: &Imported) -> Vec<&str> {
    imported.capture.actions.iter().map(|action| action.name.as_str()).collect()
}
