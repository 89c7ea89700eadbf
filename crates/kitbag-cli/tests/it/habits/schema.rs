//! Keeps the JSON Schema of a toolbox file true to the parser.

use std::collections::BTreeSet;

use kitbag::{
    Limits,
    import::{ToolboxDocument, read_toolbox},
};
use kitbag_testkit::workspace_root;
use serde_json::{Value, json};

use crate::support::User;

const UNKNOWN: &str = "qqqqqqqqqqqq";

fn schema() -> Value {
    serde_json::from_str(&User::new().ok(&["schema"])).unwrap()
}

fn parse(file: &Value) -> kitbag::Result<ToolboxDocument> {
    read_toolbox("file.json", file.to_string().as_bytes(), None, &Limits::default())
}

/// A file that holds `value` at `path`, and nothing else. The step `[]` is a list of one.
fn placed(path: &[&str], value: Value) -> Value {
    path.iter()
        .rev()
        .fold(value, |inner, &step| if step == "[]" { json!([inner]) } else { json!({ step: inner }) })
}

/// The keys or values that the parser offers in place of an unknown one.
fn offered(path: &[&str], value: Value) -> Option<BTreeSet<String>> {
    let error = parse(&placed(path, value)).unwrap_err();
    let hint = error.hint()?;
    let list = hint.strip_prefix("the keys here are").or_else(|| hint.strip_prefix("use one of"))?;
    Some(list.split('`').skip(1).step_by(2).map(str::to_owned).collect())
}

/// Compares each closed object and each choice under `node` with the parser's, and counts them.
fn compare<'a>(root: &'a Value, node: &'a Value, path: &[&'a str], faults: &mut Vec<String>) -> usize {
    let node = node["$ref"].as_str().map_or(node, |reference| root.pointer(&reference[1..]).unwrap());
    let properties = node["properties"].as_object().into_iter().flatten();
    let (stated, taken): (BTreeSet<_>, _) = match node["enum"].as_array() {
        Some(values) => {
            (values.iter().map(|it| it.to_string().replace('"', "")).collect(), offered(path, json!(UNKNOWN)))
        }
        None if node["additionalProperties"] == false => {
            let keys = properties.clone().map(|(key, _)| key.clone()).filter(|key| key != "$schema");
            (keys.collect(), Some(offered(path, json!({ UNKNOWN: 0 })).unwrap_or_default()))
        }
        None => Default::default(),
    };
    // The parser accepts HTTP methods in upper or lower case, but its hint lists only one spelling.
    let lower =
        |words: &BTreeSet<String>| words.iter().map(|word| word.to_lowercase()).collect::<BTreeSet<_>>();
    if let Some(taken) = taken.as_ref().filter(|taken| **taken != stated)
        && (!path.iter().any(|step| step.starts_with("method")) || lower(taken) != lower(&stated))
    {
        faults.push(format!("{}: {:?}", path.join("."), &stated ^ taken));
    }
    let mut inner: Vec<_> = properties.map(|(key, value)| (Some(key.as_str()), value)).collect();
    inner.extend([(Some("[]"), &node["items"]), (Some("name"), &node["additionalProperties"])]);
    inner.extend(node["anyOf"].as_array().into_iter().flatten().map(|choice| (None, choice)));
    // The schema of argument groups is recursive, so the depth is limited.
    inner.retain(|(_, value)| value.is_object() && path.len() < 10);
    let counts = inner
        .into_iter()
        .map(|(step, value)| compare(root, value, &[path, step.as_slice()].concat(), faults));
    usize::from(taken.is_some()) + counts.sum::<usize>()
}

#[test]
fn the_schema_has_exactly_the_keys_and_choices_that_the_parser_takes() {
    let (schema, mut faults) = (schema(), Vec::new());
    let compared = compare(&schema, &schema, &[], &mut faults);
    assert!(faults.is_empty(), "toolbox.schema.json and the parser differ in {faults:#?}");
    assert!(compared > 25, "{compared}");
}

#[test]
fn whatever_key_the_parser_takes_for_a_type_of_source_the_schema_takes() {
    let schema = schema();
    let validator = jsonschema::validator_for(&schema).unwrap();
    let url = "http://127.0.0.1/";
    let sources = [
        json!({ "type": "cli", "command": "x" }),
        json!({ "type": "api", "baseUrl": url, "openapi": "x" }),
        json!({ "type": "graphql", "url": url }),
        json!({ "type": "mcp", "command": "x" }),
        json!({ "type": "mcp", "url": url }),
        json!({ "type": "files", "root": "x", "shell": true }),
    ];
    for source in sources {
        let mut taken = 0;
        for (key, property) in schema["definitions"]["source"]["properties"].as_object().unwrap() {
            let usual = [json!(true), json!(5), json!(url), json!(["x"]), json!({})].into_iter();
            let usual = usual.filter(|value| property["type"] != "string" || value.is_string());
            for value in usual.chain(property["enum"].as_array().cloned().unwrap_or_default()) {
                let mut tool = json!({ "id": "tool", "source": source });
                if source["type"] == "cli" {
                    tool["actions"] = json!([{ "name": "run" }]);
                }
                tool["source"][key] = value;
                let file = json!({ "tools": [tool] });
                if parse(&file).is_ok() {
                    assert!(validator.is_valid(&file), "{file}");
                    taken += 1;
                }
            }
        }
        assert!(taken > 5, "{source}");
    }
    assert!(
        !validator.is_valid(&json!({ "tools": [{ "id": "a", "source": { "type": "cli", "url": url } }] }))
    );
}

#[test]
fn the_schema_takes_every_example() {
    let validator = jsonschema::validator_for(&schema()).unwrap();
    let examples = std::fs::read_dir(workspace_root().join("docs/examples")).unwrap();
    let examples =
        examples.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some("toml".as_ref()));
    for path in examples.chain([workspace_root().join("crates/kitbag-import/tests/samples/toolbox.json")]) {
        let file =
            serde_json::to_value(kitbag::load_toolbox(&path, &Limits::default()).unwrap().file).unwrap();
        let faults: Vec<_> = validator.iter_errors(&file).map(|error| error.to_string()).collect();
        assert!(faults.is_empty(), "{}: {faults:#?}", path.display());
    }
}
