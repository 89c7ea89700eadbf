//! Reads a request's body, within the limits on its size and its time.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use kitbag_core::{Error, ErrorCode, Limits};
use tokio::time::timeout;

use super::{reply::JSON, share::Ticket};

/// A declared length past the limit is refused before any of the body is read. A body for which `ticket` has no
/// room is read and thrown away, since a client that is still sending would see a reset in place of the refusal.
pub(super) async fn read(
    body: Body,
    limits: &Limits,
    patience: Duration,
    mut ticket: Option<&mut Ticket>,
) -> Result<Vec<u8>, (StatusCode, Error)> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, limits.message_too_large("the message"));
    if body.size_hint().lower() > limits.message_bytes as u64 {
        return Err(too_large());
    }
    let whole = async {
        let declared = body.size_hint().lower() as usize;
        let mut make_room = |bytes| ticket.as_mut().map_or(Ok(()), |ticket| ticket.grow_to(bytes));
        let mut kept = make_room(declared).map(|()| Vec::with_capacity(declared));
        let (mut chunks, mut length) = (body.into_data_stream(), 0);
        while let Some(chunk) = chunks.next().await {
            let chunk = chunk.map_err(|error| {
                let error = Error::new(ErrorCode::Usage, format!("the body broke off: {error}"));
                (StatusCode::BAD_REQUEST, error.with_hint("send it again"))
            })?;
            length += chunk.len();
            if length > limits.message_bytes {
                return Err(too_large());
            }
            kept = kept.and_then(|mut bytes| {
                make_room(length)?;
                bytes.extend_from_slice(&chunk);
                Ok(bytes)
            });
        }
        kept.map_err(|error| (StatusCode::TOO_MANY_REQUESTS, error))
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
