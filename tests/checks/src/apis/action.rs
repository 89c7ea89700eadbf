//! The checks of one imported action.

use anyhow::{Context, Result, anyhow, ensure};
use jsonschema::Validator;
use kitbag_core::{ActionDefinition, Input};
use kitbag_ports::Credentials;
use serde_json::Value;

use super::{
    BASE_URL, Subject,
    sample::{self, Arguments},
};

#[derive(Clone, Copy)]
pub(super) enum Stage {
    /// The input schema compiles and is within its budget.
    Schema,
    /// The GraphQL document validates.
    Document,
    /// A valid input builds a request.
    Request,
}

/// Reports the result of each stage that can be run.
pub(super) fn check(subject: &Subject, action: &ActionDefinition, report: &mut dyn FnMut(Stage, Result<()>)) {
    if let Some(judge) = &subject.graphql {
        report(Stage::Document, judge.check_document(action));
    }
    let (schema, validator) = match compile(subject, action) {
        Ok(compiled) => compiled,
        Err(error) => return report(Stage::Schema, Err(error)),
    };
    report(Stage::Schema, Ok(()));
    for arguments in [Arguments::Required, Arguments::All] {
        let built =
            sample::input(&schema, &validator, arguments).and_then(|input| build(subject, action, input));
        report(Stage::Request, built.with_context(|| format!("with {arguments}")));
    }
}

fn compile(subject: &Subject, action: &ActionDefinition) -> Result<(Value, Validator)> {
    let text = action.schema().as_str();
    ensure!(text.len() <= subject.max_schema_bytes, "the input schema takes {} bytes", text.len());
    let schema = serde_json::from_str(text)?;
    // As in the gate, `format` is an annotation and is not enforced.
    let validator = jsonschema::options().should_validate_formats(false).build(&schema);
    let validator = validator.map_err(|error| anyhow!("the input schema does not compile: {error}"))?;
    Ok((schema, validator))
}

fn build(subject: &Subject, action: &ActionDefinition, input: Value) -> Result<()> {
    if let Some(judge) = &subject.graphql {
        judge.check_variables(action, &input)?;
    }
    let input = Input::try_from(input)?;
    let request = kitbag_api::build_request(&subject.tool, action, &input, &Credentials::default())?;
    let has_own_server =
        matches!(&action.target, Some(kitbag_core::Target::Http(it)) if !it.servers.is_empty());
    let is_under_base = request.url.as_str().starts_with(BASE_URL);
    ensure!(is_under_base || has_own_server, "the request leaves the base URL: {}", request.url);
    ensure!(!request.url.path().contains("%7B"), "a placeholder is left in {}", request.url);
    Ok(())
}
