//! GraphQL requests: JSON, or a multipart form if the variables hold files.

use kitbag_core::{Endpoint, GraphqlTarget, Input, ObjectWriter, Pins, Result};
use kitbag_import::graphql::{files_in, variable_uses};
use kitbag_net::{HeaderValue, Method, Request, header};
use kitbag_ports::Credentials;
use serde_json::Value;

use super::{authorized, body::Content, multipart};

/// Apollo Server and Hot Chocolate accept a multipart form only with such a header, to prevent cross-site requests.
const PREFLIGHT_HEADERS: [(&str, &str); 2] =
    [("apollo-require-preflight", "true"), ("graphql-preflight", "1")];

pub(crate) fn graphql(
    endpoint: &Endpoint,
    target: &GraphqlTarget,
    variables: &Input,
    credentials: &Credentials,
) -> Result<Request> {
    let mut request = authorized(Method::POST, endpoint, credentials)?;
    let accept = HeaderValue::from_static("application/graphql-response+json, application/json;q=0.9");
    request.headers.entry(header::ACCEPT).or_insert(accept);
    let operation = (ObjectWriter::default().with("query", &target.document))
        .with_some("operationName", target.operation_name.as_ref());
    let files = files_in(target, variables.as_map());
    if files.is_empty() {
        let body = operation.with("variables", variables).finish();
        return Ok(request.with_body("application/json", body.as_str().to_owned()));
    }

    // The GraphQL multipart request specification: the operation with null for each file, a map, and the files.
    let mut variables = Value::Object(variables.as_map().clone());
    let (mut map, mut parts) = (ObjectWriter::default(), Vec::new());
    for (index, (path, value)) in files.iter().enumerate() {
        if let Some(file) = variables.pointer_mut(&format!("/{}", path.replace('.', "/"))) {
            *file = Value::Null;
        }
        map = map.with(&index.to_string(), &[format!("variables.{path}")]);
        let mut content = Content::of(path, value)?;
        content.file_name.get_or_insert(path.into());
        parts.push(multipart::file(&index.to_string(), &content, None));
    }
    let fields = [("operations", operation.with("variables", &variables).finish()), ("map", map.finish())];
    parts.splice(..0, fields.map(|(name, json)| multipart::part(name, None, None, json.as_str().as_bytes())));
    let (media_type, bytes) = multipart::join(&parts, None);
    request.body = Some(bytes.into());
    for (name, value) in PREFLIGHT_HEADERS {
        request.headers.entry(name).or_insert(HeaderValue::from_static(value));
    }
    request.with_header("content-type", &media_type)
}

/// Checks pins against the arguments that variables are passed to, since the names can differ, as in `repos(owner:
/// $who)`.
pub(super) fn check_variables(target: &GraphqlTarget, variables: &Input, pins: &Pins) -> Result<()> {
    if pins.is_empty() {
        return Ok(());
    }
    for (variable, argument) in &variable_uses(&target.document) {
        if !pins.fills(variable)
            && let Some(value) = variables.get(variable)
        {
            pins.check_nested(variable, argument, value)?;
        }
    }
    Ok(())
}
