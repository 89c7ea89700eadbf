//! Toolbox files, agents' configs and API documents, read through the public API.
#![allow(clippy::unwrap_used)]

mod clients;
mod errors;
mod graphql;
mod limits;
mod openapi;
mod reading;
mod writing;

use kitbag_core::{Error, Limits, ToolboxFile};
use kitbag_import::{Format, read_toolbox};
use proptest::test_runner::{Config, RngSeed};

/// One toolbox, as a user of each format would write it.
const SAMPLES: [(Format, &str); 3] = [
    (Format::Json, include_str!("../samples/toolbox.json")),
    (Format::Yaml, include_str!("../samples/toolbox.yaml")),
    (Format::Toml, include_str!("../samples/toolbox.toml")),
];

/// Settings under which a property test tries the same cases in every run, and writes no file.
fn seeded() -> Config {
    Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() }
}

fn read(format: impl Into<Option<Format>>, bytes: impl AsRef<[u8]>) -> ToolboxFile {
    read_toolbox("box", bytes.as_ref(), format.into(), &Limits::default()).unwrap().file
}

/// The error of a bad file, which has to name the file, be one sentence and have a hint.
fn refusal(format: Format, bytes: impl AsRef<[u8]>) -> Error {
    let error = read_toolbox("box", bytes.as_ref(), Some(format), &Limits::default()).unwrap_err();
    assert_eq!(error.place().file.as_deref(), Some("box"));
    assert!(error.hint().is_some() && !error.message().contains('\n'), "{error:?}");
    error
}

/// A file, in JSON that is YAML too, whose one action has this output schema.
fn with_schema(schema: &str) -> String {
    let source = r#"{"type": "cli", "command": "c"}"#;
    format!(
        r#"{{"tools": [{{"id": "t", "source": {source}, "actions": [{{"name": "a", "outputSchema": {schema}}}]}}]}}"#
    )
}

fn schema_of(file: &ToolboxFile) -> &str {
    file.tools[0].actions[0].output_schema.as_ref().unwrap().as_str()
}
