//! Reading a task and the schema of its answer.

use std::{
    io::{self, Write},
    path::Path,
};

use kitbag::{Error, ErrorCode, JsonText, Limits, Result, import::decode_text};

use crate::{output, prompt};

pub(super) async fn text(argument: String, limits: Limits) -> Result<String> {
    if argument != "-" {
        return Ok(argument);
    }
    let bytes = prompt::all_of_stdin(limits.message_bytes).await.map_err(|error| {
        Error::new(ErrorCode::Io, format!("stdin cannot be read: {error}"))
            .with_hint("give the task as an argument")
    })?;
    if bytes.len() > limits.message_bytes {
        return Err(limits.message_too_large("the task"));
    }
    Ok(decode_text(&bytes)?.trim().to_owned())
}

/// Prompts for the next task, skipping blank lines. Returns `None` at the end of input.
pub(super) async fn typed() -> Option<String> {
    loop {
        let _ = write!(io::stderr(), "You: ");
        match prompt::next_line().await {
            Some(line) if line.trim().is_empty() => {}
            Some(line) => return Some(line),
            None => {
                output::note("");
                return None;
            }
        }
    }
}

/// Reads and validates the answer's schema up front. The model first sees it only after the work has been done and paid for.
pub(super) fn schema(argument: &str, limits: &Limits) -> Result<JsonText> {
    let bytes = match argument.trim_start().starts_with('{') {
        true => argument.as_bytes().to_vec(),
        false => kitbag::read_document(Path::new(argument.strip_prefix('@').unwrap_or(argument)), limits)?,
    };
    let hint = r#"give a JSON Schema such as '{"type": "object"}', or a file that holds one"#;
    let schema =
        JsonText::parse(decode_text(&bytes)?).map_err(|error| error.context("--schema").with_hint(hint))?;
    jsonschema::validator_for(&schema.to_value(limits)?).map_err(|cause| {
        Error::new(ErrorCode::InvalidSchema, format!("the schema of the answer is not valid: {cause}"))
            .with_hint(hint)
    })?;
    Ok(schema)
}
