//! What the adapters for models behind HTTP share: the service, its failures, and the making of a reply.

mod draft;
mod failure;
mod output_schema;
mod reply;

use std::time::Duration;

pub(crate) use draft::Draft;
pub(crate) use failure::{ServerError, abandoned, unusable};
use kitbag_core::{Error, ErrorCode, JsonText, Limits, ObjectWriter, Result};
use kitbag_net::{Method, Net, Request, Response, Url};
use kitbag_ports::{
    ExposeSecret, SecretString,
    model::{ModelError, ModelResult, Retry, ToolCall},
};
pub(crate) use reply::{Dialect, Progress};
use serde::de::DeserializeOwned;

/// A whole request may take this many times the timeout, so that even a stream that never pauses has an end.
const TOTAL_TIMEOUT_FACTOR: u32 = 6;

/// Where a model is served, and how it is asked. Printing it does not show the key.
#[derive(Clone, Debug)]
pub struct Service {
    net: Net,
    url: Url,
    model: String,
    key: Option<SecretString>,
    max_output_tokens: Option<u32>,
    timeout: Duration,
    limits: Limits,
}

impl Service {
    /// The model that the server at the base URL `url` knows as `model`.
    pub fn new(net: Net, url: Url, model: impl Into<String>) -> Self {
        let (timeout, limits) = (Duration::from_secs(600), Limits::default());
        Self { net, url, model: model.into(), key: None, max_output_tokens: None, timeout, limits }
    }

    /// Sends `key` as a bearer token, to this origin alone.
    #[must_use]
    pub fn with_key(self, key: impl Into<SecretString>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// Caps every reply. A request may ask for less.
    #[must_use]
    pub fn with_max_output_tokens(self, tokens: u32) -> Self {
        Self { max_output_tokens: Some(tokens), ..self }
    }

    /// How long the server may be silent: ten minutes unless set. A request may take six times that in all.
    #[must_use]
    pub fn with_timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Bounds a reply by [`Limits::message_bytes`].
    #[must_use]
    pub fn with_limits(self, limits: Limits) -> Self {
        Self { limits, ..self }
    }

    pub(crate) fn model(&self) -> &str {
        &self.model
    }

    pub(crate) fn host(&self) -> &str {
        self.url.host_str().unwrap_or_default()
    }

    /// The model's name with its host and port, since two servers can use one name for different models.
    pub(crate) fn id(&self) -> String {
        let port = self.url.port().map(|port| format!(":{port}")).unwrap_or_default();
        format!("{}@{}{port}", self.model, self.host())
    }

    pub(crate) fn output_cap(&self, asked: Option<u32>) -> Option<u32> {
        asked.into_iter().chain(self.max_output_tokens).min()
    }

    /// The base URL's path, without a slash at its end.
    pub(crate) fn base_path(&self) -> &str {
        self.url.path().trim_end_matches('/')
    }

    pub(crate) fn post(&self, path: &str, body: &JsonText) -> Result<Request> {
        let mut url = self.url.clone();
        url.set_path(path);
        let request = Request::new(Method::POST, url)
            .with_body("application/json", body.as_str().to_owned())
            .with_timeout(self.timeout.saturating_mul(TOTAL_TIMEOUT_FACTOR));
        match self.key() {
            Some(key) => request.with_secret_header("Authorization", &format!("Bearer {key}")),
            None => Ok(request),
        }
    }

    /// Sends a request, and reads its answer as JSON.
    pub(crate) async fn fetch<T: DeserializeOwned>(&self, request: Request) -> ModelResult<T> {
        let read = async { parse(&self.body(self.send(request).await?).await?) };
        read.await.map_err(|failure| self.for_caller(failure))
    }

    fn key(&self) -> Option<&str> {
        self.key.as_ref().map(|key| key.expose_secret().trim()).filter(|key| !key.is_empty())
    }

    async fn send(&self, request: Request) -> ModelResult<Response> {
        let response = self.with_idle_timeout(self.net.send(request)).await?.refuse_redirect()?;
        if response.status().is_success() {
            return Ok(response);
        }
        let refusal = failure::FailedResponse::of(&response);
        let body = self.with_idle_timeout(response.bytes(failure::MAX_BYTES)).await.unwrap_or_default();
        Err(refusal.explain(&body))
    }

    async fn body(&self, mut response: Response) -> ModelResult<Vec<u8>> {
        let mut body = Vec::new();
        while let Some(chunk) = self.with_idle_timeout(response.chunk()).await? {
            if body.len() + chunk.len() > self.limits.message_bytes {
                return Err(self.too_large());
            }
            body.extend_from_slice(&chunk);
        }
        Ok(body)
    }

    async fn with_idle_timeout<T>(&self, step: impl Future<Output = Result<T>>) -> ModelResult<T> {
        let silence =
            |_| Err(Error::new(ErrorCode::Timeout, format!("it was silent for {:?}", self.timeout)));
        tokio::time::timeout(self.timeout, step).await.unwrap_or_else(silence).map_err(failure::of_transport)
    }

    /// The code is not `LimitExceeded`, which from a model means that its context is full.
    fn too_large(&self) -> ModelError {
        self.limits.message_too_large("the reply").with_code(ErrorCode::Upstream).into()
    }

    /// Adds the model's id to a failure, and redacts the key from it. Every failure must pass through here.
    pub(crate) fn for_caller(&self, failure: ModelError) -> ModelError {
        if failure.code() == ErrorCode::Cancelled {
            return failure;
        }
        let error = failure.error.map_text(|text| failure::redacted(text, self.key()));
        ModelError::new(error.context(format_args!("the model `{}`", self.id())), failure.retry)
    }
}

/// Reads JSON from a server. Half a surrogate pair, or half a character, becomes U+FFFD.
pub(crate) fn parse<T: DeserializeOwned>(bytes: &[u8]) -> ModelResult<T> {
    let invalid = |cause: &dyn std::fmt::Display| {
        let message = format!("its answer cannot be read: {cause}");
        Error::new(ErrorCode::InvalidJson, message).with_hint(failure::CHECK_THE_API)
    };
    serde_json::from_slice(bytes).or_else(|first| {
        // JSON that ends early was cut off in transit, so a retry can help.
        let retry = if first.is_eof() { Retry::Now } else { Retry::Never };
        let mended = JsonText::parse(String::from_utf8_lossy(bytes).trim_start_matches('\u{feff}'));
        let mended = mended.map_err(|_| ModelError::new(invalid(&first), retry))?;
        serde_json::from_str(mended.as_str()).map_err(|error| invalid(&error).into())
    })
}

/// A tool call's input to send back, or `{}` if it is not an object, since servers refuse any other value.
pub(crate) fn input_of(call: &ToolCall) -> JsonText {
    call.input().ok().filter(JsonText::is_object).unwrap_or_else(|| object().finish())
}

/// An empty object, to add members to.
pub(crate) fn object() -> ObjectWriter {
    ObjectWriter::default()
}

/// An object that begins with its `type`.
pub(crate) fn typed(kind: &str) -> ObjectWriter {
    object().with("type", kind)
}

/// Whether both APIs take pictures of this media type.
pub(crate) fn is_supported_image(media_type: &str) -> bool {
    matches!(media_type, "image/png" | "image/jpeg" | "image/gif" | "image/webp")
}

/// What a model is told in place of a picture that its API would refuse.
pub(crate) fn image_placeholder(media_type: &str) -> String {
    format!("[a picture of the type {media_type}, which cannot be shown]")
}

/// The error for a kind of message, content or tool choice that is newer than this adapter.
pub(crate) fn unknown(what: &str) -> ModelError {
    Error::new(ErrorCode::Unsupported, format!("this kind of {what} cannot be sent to the model"))
        .with_hint("upgrade kitbag-models")
        .into()
}
