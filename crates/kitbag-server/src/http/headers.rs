//! Checks the headers that repeat parts of a modern request for proxies to route by. They must match the body.

use std::borrow::Cow;

use axum::http::HeaderMap;
use base64::{Engine, prelude::BASE64_STANDARD};
use kitbag_core::JsonText;
use kitbag_engine::LiveView;
use kitbag_ports::TraceContext;
use kitbag_wire::{RpcError, code};
use serde_json::Value;

use crate::mcp::RawRequest;

pub(super) const VERSION: &str = "mcp-protocol-version";
pub(super) const SESSION: &str = "mcp-session-id";
pub(super) const METHOD: &str = "mcp-method";
pub(super) const KEY: &str = "idempotency-key";
const NAME: &str = "mcp-name";
/// A property of an input schema with `"x-mcp-header": "NAME"` has its value repeated in the header `Mcp-Param-NAME`.
const MARK: &str = "x-mcp-header";

/// The value of a header that may be given only once.
pub(super) fn single<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<&'a str>, RpcError> {
    let mut values = headers.get_all(name).iter();
    match (values.next().map(|value| value.to_str()), values.next()) {
        (None, _) => Ok(None),
        (Some(Ok(value)), None) => Ok(Some(value)),
        (Some(Err(_)), None) => Err(mismatch(name, "is not ASCII")),
        (Some(_), Some(_)) => Err(mismatch(name, "is given twice")),
    }
}

/// Checks that a header is present and equals the value in the body.
pub(super) fn expect(headers: &HeaderMap, name: &str, in_body: &str) -> Result<(), RpcError> {
    compare(name, single(headers, name)?.map(|given| given == in_body))
}

/// Gives a request its `Idempotency-Key`.
pub(super) fn take_key(headers: &HeaderMap, request: &mut RawRequest) -> Result<(), RpcError> {
    let Some(key) = single(headers, KEY)? else { return Ok(()) };
    request.set_key(&unquoted(key))
}

/// The specification of `Idempotency-Key` puts it in quotes, and most clients do not.
pub(super) fn unquoted(key: &str) -> String {
    serde_json::from_str(key).unwrap_or_else(|_| key.to_owned())
}

/// The trace context in the headers. A malformed one is ignored.
pub(super) fn trace_of(headers: &HeaderMap) -> Option<TraceContext> {
    let parent = single(headers, TraceContext::PARENT).ok()??;
    let state: Result<Vec<_>, _> =
        headers.get_all(TraceContext::STATE).iter().map(|it| it.to_str()).collect();
    TraceContext::parse(parent, state.ok().map(|lists| lists.join(",")).as_deref())
}

/// Checks `Mcp-Name` and `Mcp-Param-*`.
pub(super) async fn check_subject(
    headers: &HeaderMap,
    request: &RawRequest,
    live: &LiveView,
) -> Result<(), RpcError> {
    if let Some(subject) = request.subject() {
        compare(NAME, decoded(headers, NAME)?.map(|given| given == subject))?;
    }
    let Some((name, arguments)) = request.tool_call() else { return Ok(()) };
    // The call itself reports a store that fails, an unknown tool and arguments that are too deep.
    let Ok(view) = live.current().await else { return Ok(()) };
    let schema = view.get_listed(name).map(|visible| visible.action.input_schema());
    let Some(schema) = schema.filter(|schema| schema.as_str().contains(MARK)) else { return Ok(()) };
    let value = |json: &JsonText| json.to_value(live.toolbox().limits()).unwrap_or_default();
    check_params(
        headers,
        &value(&kitbag_core::portable_schema(schema)),
        &arguments.map(value).unwrap_or_default(),
    )
}

fn check_params(headers: &HeaderMap, schema: &Value, arguments: &Value) -> Result<(), RpcError> {
    for (property, schema) in schema["properties"].as_object().into_iter().flatten() {
        let argument = &arguments[property];
        if let Some(suffix) = schema[MARK].as_str() {
            let name = format!("mcp-param-{}", suffix.to_ascii_lowercase());
            let given = decoded(headers, &name)?;
            let is_same = given.as_deref().map(|given| match argument {
                Value::String(text) => given == text,
                Value::Bool(flag) => given.parse() == Ok(*flag),
                Value::Number(number) => whole(given) == whole(&number.to_string()),
                _ => false,
            });
            if given.is_some() || matches!(argument, Value::String(_) | Value::Bool(_) | Value::Number(_)) {
                compare(&name, is_same)?;
            }
        }
        check_params(headers, schema, argument)?;
    }
    Ok(())
}

/// Strips a zero fraction, so that `42.0` equals `42`. Numbers are compared as text, since floats would make large ones equal.
fn whole(number: &str) -> &str {
    let zeros = number.split_once('.').filter(|(_, fraction)| fraction.bytes().all(|digit| digit == b'0'));
    zeros.map_or(number, |(whole, _)| whole)
}

/// Reads a header, decoding the form `=?base64?…?=` that carries values which a header cannot hold.
fn decoded<'a>(headers: &'a HeaderMap, name: &str) -> Result<Option<Cow<'a, str>>, RpcError> {
    let Some(value) = single(headers, name)? else { return Ok(None) };
    let Some(encoded) = value.strip_prefix("=?base64?").and_then(|rest| rest.strip_suffix("?=")) else {
        return Ok(Some(value.into()));
    };
    let text = BASE64_STANDARD.decode(encoded).ok().and_then(|bytes| String::from_utf8(bytes).ok());
    text.map(|text| Some(text.into())).ok_or_else(|| mismatch(name, "is not valid Base64 of UTF-8"))
}

pub(super) fn compare(name: &str, is_same: Option<bool>) -> Result<(), RpcError> {
    match is_same {
        Some(true) => Ok(()),
        Some(false) => Err(mismatch(name, "does not match the body")),
        None => Err(mismatch(name, "is missing")),
    }
}

fn mismatch(name: &str, fault: &str) -> RpcError {
    RpcError::new(code::HEADER_MISMATCH, format!("the `{name}` header {fault}"))
}
