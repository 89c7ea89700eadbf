//! Counts an OpenAPI document's operations with a parser that is not the importer's, and imports it.

use std::{collections::HashSet, path::Path};

use anyhow::{Context, Result};
use kitbag_core::{HttpUrl, ImportOptions, Limits, Location, Target};
use kitbag_import::{decode_text, openapi::OpenApi};
use serde_json::{Value, json};

use super::{BASE_URL, Subject};

const METHODS: &[&str] = &["get", "put", "post", "delete", "options", "head", "patch", "trace", "query"];
const MAX_SCHEMA_BYTES: usize = 16 << 10;
const MAX_HOPS: usize = 8;

pub(super) fn tree(text: &str) -> Result<Value> {
    if text.trim_start().starts_with('{') {
        return Ok(serde_json::from_str(text)?);
    }
    let mut options = serde_saphyr::Options::default();
    // The default budget is for configuration files, which real API documents outgrow.
    options.budget = None;
    options.duplicate_keys = serde_saphyr::DuplicateKeyPolicy::LastWins;
    Ok(serde_saphyr::from_str_with_options(text, options)?)
}

pub(super) fn load(file: &Path, bytes: &[u8], document: &Value) -> Result<Subject> {
    let mut api = OpenApi::read(&file.to_string_lossy(), bytes, &Limits::default())?;
    let mut tried = HashSet::new();
    let mut is_new_file = |at: &Location| matches!(at, Location::File(path) if tried.insert(path.clone()));
    while let Some(neighbour) = api.missing().into_iter().find(&mut is_new_file) {
        // A file that cannot be read is no error here. The importer warns of it, or skips the operations that need it.
        if let Ok(bytes) = std::fs::read(neighbour.as_str()) {
            api.supply(&neighbour, &bytes)?;
        }
    }
    let imported = api.import(&ImportOptions::default(), &[])?;
    let paths = ["paths", "x-ms-paths"].into_iter().filter_map(|key| document[key].as_object()).flatten();
    let paths = paths.filter(|(path, _)| !path.starts_with("x-"));
    let operations = paths.map(|(_, item)| count(file, document, item, MAX_HOPS)).sum::<Result<_>>()?;
    let servers = imported.capture.actions.iter().flat_map(|action| match &action.target {
        Some(Target::Http(target)) => &target.servers[..],
        _ => &[],
    });
    let origins: HashSet<_> = servers.filter_map(|url| Some(url.parse::<HttpUrl>().ok()?.origin())).collect();
    let source = json!({ "type": "api", "baseUrl": BASE_URL, "otherOrigins": origins, "openapi": file });
    Ok(Subject {
        operations,
        declared: operations,
        tool: serde_json::from_value(json!({ "id": "api", "source": source }))?,
        capture: imported.capture,
        skipped: imported.skipped.into_iter().map(|skip| (skip.operation, skip.reason)).collect(),
        max_schema_bytes: MAX_SCHEMA_BYTES,
        graphql: None,
    })
}

/// The operations of a path item, which may refer to one in this file or in a neighbour.
fn count(file: &Path, document: &Value, item: &Value, hops: usize) -> Result<usize> {
    let own = METHODS.iter().filter(|method| item.get(method).is_some()).count();
    let Some(reference) = item["$ref"].as_str() else { return Ok(own) };
    let lost = || format!("cannot follow the path item `{reference}`");
    let hops = hops.checked_sub(1).with_context(lost)?;
    let (neighbour, pointer) = reference.split_once('#').unwrap_or((reference, ""));
    let pointer = pointer.replace("%7B", "{").replace("%7D", "}");
    if neighbour.is_empty() {
        return Ok(own + count(file, document, document.pointer(&pointer).with_context(lost)?, hops)?);
    }
    let file = file.with_file_name(neighbour);
    let document = tree(&decode_text(&std::fs::read(&file).with_context(lost)?)?)?;
    Ok(own + count(&file, &document, document.pointer(&pointer).with_context(lost)?, hops)?)
}
