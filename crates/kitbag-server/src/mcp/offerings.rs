//! Answers reads, prompts and completions, with the errors and the cache fields of the client's era.

use kitbag_core::{Era, Error, ErrorCode, ErrorKind, JsonText, ObjectWriter, ProtocolError};
use kitbag_ports::Operation;
use kitbag_wire::{RpcError, code};

use super::{
    call::Context,
    refusal,
    result::{relayed, uncached},
};

pub(super) async fn answer(context: &Context, operation: &Operation, era: Era) -> Result<JsonText, RpcError> {
    let uri = if let Operation::Read(uri) = operation { Some(uri.as_str()) } else { None };
    let result = context.request(operation.clone()).await.map_err(|error| failure(&error, uri, era))?;
    let result = relayed(&result, era);
    Ok(if uri.is_some() && era == Era::Modern { uncached(result) } else { result }.finish())
}

/// Converts an operation's error. `uri` is given if the operation was on a resource.
pub(super) fn failure(error: &Error, uri: Option<&str>, era: Era) -> RpcError {
    let not_found = if era == Era::Legacy { code::RESOURCE_NOT_FOUND } else { code::INVALID_PARAMS };
    if let Some(upstream) = error.protocol_error() {
        // The modern era tells a missing resource from other wrong params by the URI in its data.
        let names_uri = upstream.data.as_ref().is_some_and(|data| data.members().contains_key("uri"));
        let is_not_found =
            upstream.code == code::RESOURCE_NOT_FOUND || (upstream.code == code::INVALID_PARAMS && names_uri);
        let mut error = passed_on(upstream);
        if uri.is_some() && is_not_found {
            error.code = not_found;
        }
        return error;
    }
    match (error.code(), uri) {
        (ErrorCode::UnknownResource, Some(uri)) => {
            refusal(not_found, error).with_data(ObjectWriter::default().with("uri", uri).finish())
        }
        _ if error.kind() == ErrorKind::Failed => refusal(code::INTERNAL_ERROR, error),
        _ => refusal(code::INVALID_PARAMS, error),
    }
}

/// An upstream server's error, unchanged.
pub(super) fn passed_on(upstream: &ProtocolError) -> RpcError {
    let error = RpcError::new(upstream.code, &upstream.message);
    match &upstream.data {
        Some(data) => error.with_data(data.clone()),
        None => error,
    }
}
