//! What a server's failure means: its code, its next step, and whether to ask again.
//!
//! `Uncertain`, `Timeout`, `Upstream` and `InvalidJson` are used only for requests that may have been billed, and
//! `LimitExceeded` only for a full context window.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, Remedy};
use kitbag_net::Response;
use kitbag_ports::model::{ModelError, Retry};
use serde_json::Value;

/// The longest error body that is read. A longer one is not quoted at all, since redaction cannot find a key that was
/// cut in half.
pub(super) const MAX_BYTES: usize = 64 << 10;
const MAX_SHOWN_CHARS: usize = 600;

pub(super) const CHECK_THE_API: &str = "check the model's URL, and that the server speaks this API";
const TRY_AGAIN: &str = "try again later";

/// How servers say that the input does not fit the context. They have no common code for it.
const FULL_CONTEXT: [&str; 9] = [
    "context_length_exceeded",
    "exceed_context_size",
    "maximum context length",
    "maximum model length",
    "exceeds the context",
    "exceed context limit",
    "exceeds the maximum number of tokens",
    "prompt is too long",
    "request_too_large",
];
const NO_CREDIT: [&str; 3] = ["insufficient_quota", "billing_error", "credit balance"];
/// Marks of an error that a retry will not fix.
const PERMANENT: [&str; 4] = ["invalid_request", "authentication", "permission", "not_found"];

/// The error that a server sent.
pub(crate) struct ServerError {
    message: String,
    /// The message, its type and its code, in lower case.
    words: String,
}

impl ServerError {
    /// Reads the `error` of a body or of an event.
    pub(crate) fn of(error: &Value) -> Self {
        let texts = [error, &error["message"], &error["detail"]];
        let message =
            texts.into_iter().find_map(Value::as_str).map_or_else(|| error.to_string(), str::to_owned);
        let words = format!("{message} {} {}", error["type"], error["code"]).to_lowercase();
        Self { message, words }
    }

    fn says(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| self.words.contains(phrase))
    }

    /// The failure of a request that the server had accepted.
    pub(crate) fn into_failure(self) -> ModelError {
        let error = Error::new(ErrorCode::Upstream, format!("it failed: {}", self.message));
        if self.says(&FULL_CONTEXT) {
            context_full(error)
        } else if self.says(&NO_CREDIT) {
            no_credit(error)
        } else if self.says(&PERMANENT) {
            error.with_hint("check the model's settings").into()
        } else {
            ModelError::new(error.with_hint(TRY_AGAIN), Retry::Later(None))
        }
    }
}

/// The status and headers of a failed response.
pub(super) struct FailedResponse {
    status: u16,
    is_page: bool,
    wait: Option<Duration>,
    should_retry: Option<bool>,
}

impl FailedResponse {
    pub(super) fn of(response: &Response) -> Self {
        let millis = response.header("retry-after-ms").and_then(|value| value.trim().parse::<f64>().ok());
        let exact_wait = millis.and_then(|millis| Duration::try_from_secs_f64(millis / 1000.0).ok());
        Self {
            status: response.status().as_u16(),
            is_page: response.media_type() == "text/html",
            wait: exact_wait.or_else(|| response.retry_after()),
            should_retry: response.header("x-should-retry").and_then(|value| value.parse().ok()),
        }
    }

    pub(super) fn explain(self, body: &[u8]) -> ModelError {
        let text = if self.is_page { "".into() } else { String::from_utf8_lossy(body.trim_ascii()) };
        let body = serde_json::from_str(&text).unwrap_or_else(|_| Value::from(text));
        // Gemini puts its error in an array.
        let body = body.get(0).unwrap_or(&body);
        let server_error = ServerError::of(body.get("error").unwrap_or(body));
        let colon = if server_error.message.is_empty() { "" } else { ": " };
        let message = format!("it answered with HTTP {}{colon}{}", self.status, server_error.message);
        let error = Error::new(ErrorCode::HttpStatus, message);
        let later = |error: Error| ModelError::new(error.with_hint(TRY_AGAIN), Retry::Later(self.wait));
        let mut failure = match self.status {
            401 | 403 => (error.with_code(ErrorCode::Unauthorized))
                .with_remedy_in(Remedy::ReplaceModelKey, |step| {
                    format!("check that its key is valid, and may use this model; {step}")
                })
                .into(),
            status if status == 402 || server_error.says(&NO_CREDIT) => return no_credit(error),
            429 => later(error.with_code(ErrorCode::RateLimited)),
            status if status == 413 || server_error.says(&FULL_CONTEXT) => return context_full(error),
            404 | 405 | 501 => error.with_hint("check the model's URL and its id").into(),
            // A gateway gave up, and the model behind it may have gone on.
            504 => later(error.with_code(ErrorCode::Timeout)),
            408 | 409 | 500.. => later(error),
            _ => error.with_hint("check the model's settings, and that it can do what was asked").into(),
        };
        match self.should_retry {
            Some(true) => failure.retry = Retry::Later(self.wait),
            Some(false) => failure.retry = Retry::Never,
            None => {}
        }
        failure
    }
}

fn context_full(error: Error) -> ModelError {
    error
        .with_code(ErrorCode::LimitExceeded)
        .with_hint("send less, or choose a model with a larger context")
        .into()
}

fn no_credit(error: Error) -> ModelError {
    error.with_hint("check the account's credit and its spending limit").into()
}

pub(super) fn of_transport(error: Error) -> ModelError {
    match error.code() {
        ErrorCode::NotSent => ModelError::new(error, Retry::Later(None)),
        ErrorCode::Timeout => ModelError::new(error.with_hint(TRY_AGAIN), Retry::Later(None)),
        ErrorCode::Uncertain => ModelError::new(error.with_hint("try again"), Retry::Now),
        _ => error.into(),
    }
}

/// The failure of a reply that the server abandoned without giving a reason.
pub(crate) fn abandoned() -> ModelError {
    ServerError::of(&"it gave up the reply".into()).into_failure()
}

pub(super) fn broke_off() -> ModelError {
    of_transport(Error::new(ErrorCode::Uncertain, "its reply broke off"))
}

/// The failure of an answer that is valid JSON, but not what the API promises.
pub(crate) fn unusable(cause: &str) -> ModelError {
    Error::new(ErrorCode::Upstream, format!("its answer {cause}")).with_hint(CHECK_THE_API).into()
}

/// Redacts the key from a server's text, whether plain, URL-encoded or JSON-escaped. The text is shortened only
/// afterwards, so that no part of the key is left.
pub(super) fn redacted(text: &str, key: Option<&str>) -> String {
    let forms = key.into_iter().flat_map(|key| {
        let encoded = |escape: fn(u8) -> String| {
            let is_plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-._~".contains(&byte);
            key.bytes()
                .map(|byte| if is_plain(byte) { char::from(byte).into() } else { escape(byte) })
                .collect()
        };
        let escape = |text: &str| text.replace('\\', "\\\\").replace('"', "\\\"");
        let (plain, slashed) = (escape(key), escape(key).replace('/', "\\/"));
        let [upper, lower]: [String; 2] =
            [encoded(|it| format!("%{it:02X}")), encoded(|it| format!("%{it:02x}"))];
        // A gateway that quotes another server's JSON escapes it twice.
        [upper, lower, escape(&slashed), escape(&plain), slashed, plain, key.to_owned()]
    });
    let mut text = forms.fold(text.to_owned(), |text, form| text.replace(&form, "[redacted]"));
    if let Some((end, _)) = text.char_indices().nth(MAX_SHOWN_CHARS) {
        text.replace_range(end.., "…");
    }
    text
}
