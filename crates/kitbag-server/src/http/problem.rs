//! Errors as problem details (RFC 9457).

use axum::{
    http::{HeaderValue, StatusCode, header},
    response::{IntoResponse, Response},
};
use kitbag_core::{Error, ErrorCode, ErrorKind, Remedy};
use kitbag_ports::{LoggerExt, fields};
use schemars::JsonSchema;
use serde::Serialize;

use super::App;

/// An error with its status.
#[derive(Clone, Debug)]
pub(crate) struct Problem {
    status: StatusCode,
    error: Error,
    /// Whether a retry may succeed in a moment. The response then has `Retry-After`.
    is_transient: bool,
    closes_connection: bool,
    /// The `WWW-Authenticate` of a 401, if it says more than `Bearer`.
    challenge: Option<Box<HeaderValue>>,
}

/// A refusal or a failure, as RFC 9457 has it.
#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Problem")]
pub(super) struct ProblemDetails<'a> {
    r#type: &'a str,
    title: &'a str,
    status: u16,
    /// What went wrong.
    detail: &'a str,
    /// The error's stable code.
    code: ErrorCode,
    /// What to do next.
    hint: Option<&'a str>,
    /// The same without a command or a request, for a page to show, where that differs.
    #[serde(rename = "plainHint", skip_serializing_if = "Option::is_none")]
    plain_hint: Option<String>,
}

fn plain_hint(hint: &str, remedy: &Remedy) -> Option<String> {
    let (rendered, plain) = (remedy.to_string(), remedy.in_plain_words());
    Some(if hint.contains(&rendered) { hint.replace(&rendered, &plain) } else { plain })
        .filter(|plain| plain != hint)
}

impl Problem {
    pub(super) fn new(status: StatusCode, error: Error) -> Self {
        Self {
            status,
            error,
            is_transient: status == StatusCode::TOO_MANY_REQUESTS,
            closes_connection: false,
            challenge: None,
        }
    }

    /// The refusal for an owner that has reached one of its limits.
    pub(super) fn overloaded(error: Error) -> Self {
        Self::new(StatusCode::TOO_MANY_REQUESTS, error)
    }

    /// Closes the connection after this response.
    pub(super) fn closing(self) -> Self {
        Self { closes_connection: true, ..self }
    }

    pub(super) fn challenging(self, challenge: Option<HeaderValue>) -> Self {
        Self { challenge: challenge.map(Box::new), ..self }
    }

    /// A malformed request.
    pub(super) fn usage(status: StatusCode, message: impl Into<String>, hint: impl Into<String>) -> Self {
        Self::new(status, Error::new(ErrorCode::Usage, message).with_hint(hint))
    }
}

impl From<Error> for Problem {
    fn from(error: Error) -> Self {
        use ErrorCode as Code;
        let status = match error.code() {
            Code::UnknownToken => StatusCode::UNAUTHORIZED,
            Code::UnknownAction
            | Code::UnknownResource
            | Code::UnknownPrompt
            | Code::UnknownApproval
            | Code::UnknownHandle
            | Code::UnknownTool
            | Code::UnknownLoadout
            | Code::UnknownRevision
            | Code::UnknownModel
            | Code::UnknownRun
            | Code::UnknownSchedule
            | Code::UnknownGrant
            | Code::UnknownSession => StatusCode::NOT_FOUND,
            Code::Disconnected
            | Code::NoAccount
            | Code::Disabled
            | Code::Held
            | Code::Busy
            | Code::Conflict
            | Code::KeyReused
            | Code::NameClash => StatusCode::CONFLICT,
            Code::AddressRefused => StatusCode::FORBIDDEN,
            Code::RateLimited => StatusCode::TOO_MANY_REQUESTS,
            Code::Timeout => StatusCode::GATEWAY_TIMEOUT,
            Code::Store | Code::NewerFormat | Code::Vault | Code::Unconfirmed => {
                StatusCode::SERVICE_UNAVAILABLE
            }
            Code::Io => StatusCode::INTERNAL_SERVER_ERROR,
            code => match code.kind() {
                ErrorKind::Invalid => StatusCode::BAD_REQUEST,
                ErrorKind::Refused => StatusCode::FORBIDDEN,
                ErrorKind::Failed => StatusCode::BAD_GATEWAY,
            },
        };
        // No `Retry-After` here: the error of a loadout's rate limit says how long to wait.
        Self { is_transient: false, ..Self::new(status, error) }
    }
}

/// Carries the cause of a 503 to the log. The client does not get it, since it names the operator's files and hosts.
#[derive(Clone)]
struct Withheld(Error);

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let Self { status, mut error, is_transient, closes_connection, challenge } = self;
        // On a team server, refused addresses come from the policy for admins' tools, which has a different remedy.
        if error.remedy() == Some(&Remedy::AllowAddress) {
            error = error.with_remedy(Remedy::AllowPrivateAddresses);
        }
        let withheld = match error.code() {
            ErrorCode::Store | ErrorCode::NewerFormat => Some("the server cannot use its store"),
            ErrorCode::Vault => Some("the server cannot use its vault"),
            _ => None,
        };
        let (detail, hint) = match withheld {
            Some(detail) => (detail.to_owned(), Some("try again shortly; the operator's log has the cause")),
            None => (error.to_string(), error.hint()),
        };
        let title = status.canonical_reason().unwrap_or_default();
        let body = ProblemDetails {
            r#type: "about:blank",
            title,
            status: status.as_u16(),
            detail: &detail,
            code: error.code(),
            hint,
            plain_hint: hint
                .zip(error.remedy())
                .filter(|_| withheld.is_none())
                .and_then(|(hint, remedy)| plain_hint(hint, remedy)),
        };
        let content_type = [(header::CONTENT_TYPE, "application/problem+json")];
        let mut response = (status, content_type, serde_json::json!(body).to_string()).into_response();
        if status == StatusCode::UNAUTHORIZED {
            response.headers_mut().insert(
                header::WWW_AUTHENTICATE,
                challenge.map_or(HeaderValue::from_static("Bearer"), |it| *it),
            );
        }
        if is_transient {
            response.headers_mut().insert(header::RETRY_AFTER, 1.into());
        }
        if closes_connection {
            response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
        }
        if withheld.is_some() {
            response.extensions_mut().insert(Withheld(error));
        }
        response
    }
}

pub(super) fn log_withheld(app: &App, response: &Response) {
    if let (Some(Withheld(error)), Some(team)) = (response.extensions().get(), app.team()) {
        team.logger.error("a request failed", fields![error = error.to_string()]);
    }
}
