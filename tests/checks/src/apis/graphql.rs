//! Counts a GraphQL schema's root fields, and checks imported actions against the schema as parsed here, apart from the importer.

use std::path::Path;

use anyhow::{Result, anyhow, bail};
use apollo_compiler::{ExecutableDocument, Schema, request, validation::Valid};
use kitbag_core::{ActionDefinition, Limits, Target};
use kitbag_import::graphql;
use serde_json::{Value, json};

use super::{BASE_URL, Subject};

pub(super) struct Judge(Valid<Schema>);

/// Imports `bytes`, and counts the same schema in `sdl`.
pub(super) fn load(file: &Path, bytes: &[u8], sdl: &str) -> Result<Subject> {
    let name = file.to_string_lossy();
    let imported = graphql::Schema::read(&name, bytes, &Limits::default())?.import()?;
    let schema = Schema::builder().adopt_orphan_extensions().parse(sdl, file).build();
    let schema = schema.unwrap_or_else(|flawed| flawed.partial);
    let (mut operations, mut declared) = (0, 0);
    for (kind, root) in schema.schema_definition.iter_root_operations() {
        let fields = schema.get_object(root).map_or(0, |root| root.fields.len());
        declared += fields;
        operations += if kind.is_subscription() { 0 } else { fields };
    }
    Ok(Subject {
        operations,
        declared,
        tool: serde_json::from_value(
            json!({ "id": "api", "source": { "type": "graphql", "url": BASE_URL } }),
        )?,
        capture: imported.capture,
        skipped: imported.skipped.into_iter().map(|skip| (skip.operation, skip.reason)).collect(),
        max_schema_bytes: graphql::MAX_INPUT_SCHEMA_BYTES,
        graphql: Some(Judge(Valid::assume_valid(schema))),
    })
}

impl Judge {
    pub(super) fn check_document(&self, action: &ActionDefinition) -> Result<()> {
        self.document(action).map(drop)
    }

    /// Whether a server would take `input` as the document's variables.
    pub(super) fn check_variables(&self, action: &ActionDefinition, input: &Value) -> Result<()> {
        let document = self.document(action)?;
        let variables = serde_json::from_value(input.clone())?;
        let coerced = (document.operations.get(None))
            .and_then(|operation| request::coerce_variable_values(&self.0, operation, &variables));
        coerced.map(drop).map_err(|error| anyhow!("the variables do not fit: {}", error.message()))
    }

    fn document(&self, action: &ActionDefinition) -> Result<Valid<ExecutableDocument>> {
        let Some(Target::Graphql(target)) = &action.target else { bail!("it has no document") };
        ExecutableDocument::parse_and_validate(&self.0, &target.document, "document").map_err(|invalid| {
            let causes: Vec<_> = invalid.errors.iter().map(|cause| cause.error.to_string()).collect();
            anyhow!("the document is not valid: {}", causes.join("; "))
        })
    }
}

/// The `__schema` of an introspection result, as SDL without descriptions.
pub(super) fn to_sdl(schema: &Value) -> String {
    let roots = ["query", "mutation", "subscription"].map(|kind| {
        let root = schema[format!("{kind}Type")]["name"].as_str();
        root.map(|root| format!("{kind}: {root}")).unwrap_or_default()
    });
    let types = each(&schema["types"], "", "\n", "", |ty| {
        let own = name(ty);
        let object = || {
            let fields = each(&ty["fields"], "{", " ", "}", member);
            format!("{own} {} {fields}", each(&ty["interfaces"], "implements ", " & ", "", name))
        };
        match ty["kind"].as_str() {
            _ if own.starts_with("__") || ["String", "Int", "Float", "Boolean", "ID"].contains(&&*own) => {
                String::new()
            }
            Some("OBJECT") => format!("type {}", object()),
            Some("INTERFACE") => format!("interface {}", object()),
            Some("UNION") => format!("union {own} {}", each(&ty["possibleTypes"], "= ", " | ", "", name)),
            Some("ENUM") => format!("enum {own} {}", each(&ty["enumValues"], "{", " ", "}", name)),
            Some("INPUT_OBJECT") => {
                format!("input {own} {}", each(&ty["inputFields"], "{", " ", "}", member))
            }
            _ => format!("scalar {own}"),
        }
    });
    format!("schema {{ {} }}\n{types}", roots.join(" "))
}

fn each(list: &Value, open: &str, between: &str, close: &str, write: impl Fn(&Value) -> String) -> String {
    let items: Vec<_> = list.as_array().into_iter().flatten().map(write).collect();
    if items.is_empty() { String::new() } else { format!("{open}{}{close}", items.join(between)) }
}

fn name(named: &Value) -> String {
    named["name"].as_str().unwrap_or_default().to_owned()
}

fn member(field: &Value) -> String {
    let default = field["defaultValue"].as_str().map(|value| format!(" = {value}")).unwrap_or_default();
    format!(
        "{}{}: {}{default}",
        name(field),
        each(&field["args"], "(", " ", ")", member),
        reference(&field["type"])
    )
}

fn reference(ty: &Value) -> String {
    match ty["kind"].as_str() {
        Some("NON_NULL") => format!("{}!", reference(&ty["ofType"])),
        Some("LIST") => format!("[{}]", reference(&ty["ofType"])),
        _ => name(ty),
    }
}
