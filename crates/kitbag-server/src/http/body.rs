//! Reads a request's body, within the limits on its size and its time.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use kitbag_core::{Error, ErrorCode, Limits};
use tokio::time::timeout;

use super::reply::JSON;

/// A declared length past the limit is refused before any of the body is read.
pub(super) async fn read(
    body: Body,
    limits: &Limits,
    patience: Duration,
) -> Result<Vec<u8>, (StatusCode, Error)> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, limits.message_too_large("the message"));
    if body.size_hint().lower() > limits.message_bytes as u64 {
        return Err(too_large());
    }
    let whole = async {
        let (mut chunks, mut bytes) = (body.into_data_stream(), Vec::new());
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| {
                let error = Error::new(ErrorCode::Usage, format!("the body broke off: {error}"));
                (StatusCode::BAD_REQUEST, error.with_hint("send it again"))
            })?;
            if bytes.len() + chunk.len() > limits.message_bytes {
                return Err(too_large());
            }
            bytes.extend_from_slice(&chunk);
        }
        Ok(bytes)
    };
    timeout(patience, whole).await.unwrap_or_else(|_| {
        let error = Error::new(ErrorCode::Timeout, format!("the body took more than {patience:?} to arrive"));
        Err((StatusCode::REQUEST_TIMEOUT, error.with_hint("send it again")))
    })
}

pub(super) fn is_json(headers: &HeaderMap) -> bool {
    let sent = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    sent.is_some_and(|sent| essence(sent).eq_ignore_ascii_case(JSON))
}

/// A media type without its parameters.
pub(super) fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}
