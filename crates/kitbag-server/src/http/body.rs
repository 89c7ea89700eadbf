//! Reads a request's body, within the limits on its size and its time.

use std::time::Duration;

use axum::{
    body::{Body, HttpBody},
    http::{HeaderMap, StatusCode, header},
};
use futures_util::StreamExt;
use kitbag_core::{Error, ErrorCode, Limits};
use tokio::time::timeout;

use super::{reply::JSON, share::Reservation};

/// Reads a body. A declared length over the limit is refused before anything is read. If `reservation` cannot grow to fit the
/// body, the body is still read and discarded: a client that is still sending would otherwise see a connection reset instead of
/// the refusal.
pub(super) async fn read(
    body: Body,
    limits: &Limits,
    time_limit: Duration,
    mut reservation: Option<&mut Reservation>,
) -> Result<Vec<u8>, (StatusCode, Error)> {
    let too_large = || (StatusCode::PAYLOAD_TOO_LARGE, limits.message_too_large("the message"));
    if body.size_hint().lower() > limits.message_bytes as u64 {
        return Err(too_large());
    }
    let whole = async {
        let declared = body.size_hint().lower() as usize;
        let mut make_room =
            |bytes| reservation.as_mut().map_or(Ok(()), |reservation| reservation.grow_to(bytes));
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
    timeout(time_limit, whole).await.unwrap_or_else(|_| {
        let error =
            Error::new(ErrorCode::Timeout, format!("the body took more than {time_limit:?} to arrive"));
        Err((StatusCode::REQUEST_TIMEOUT, error.with_hint("send it again")))
    })
}

/// Reads the body of an unauthenticated request, which has a small limit of its own and is charged to no owner.
pub(super) async fn read_small(
    body: Body,
    max_bytes: usize,
    time_limit: Duration,
) -> Result<Vec<u8>, (StatusCode, Error)> {
    let mut limits = Limits::default();
    limits.message_bytes = max_bytes;
    read(body, &limits, time_limit, None).await
}

pub(super) fn is_json(headers: &HeaderMap) -> bool {
    let sent = headers.get(header::CONTENT_TYPE).and_then(|value| value.to_str().ok());
    sent.is_some_and(|sent| essence(sent).eq_ignore_ascii_case(JSON))
}

/// A media type without its parameters.
pub(super) fn essence(media_type: &str) -> &str {
    media_type.split(';').next().unwrap_or_default().trim()
}
