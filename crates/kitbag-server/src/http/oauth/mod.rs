//! A small authorization server in front of the team's identity provider, as the MCP specification describes one.
//!
//! A client discovers the server through its [metadata](metadata), identifies itself with a [document or a
//! registration](clients), and sends the person through the [authorization steps](authorize). That creates a
//! [sign-in](sign_ins), whose tokens come from the [token endpoint](token). Nothing is stored until the person has signed in at
//! the provider. Before that, clients and browsers carry the state, encrypted.

mod authorize;
mod clients;
mod metadata;
mod pages;
pub(super) mod sign_ins;
mod token;

use std::{sync::Arc, time::Duration};

use axum::{
    Router,
    extract::{FromRequestParts, Request},
    http::{StatusCode, request::Parts},
    response::{IntoResponse, Response},
    routing::{get, post},
};
pub use clients::ClientDocuments;
use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{LoggerExt, Record, Timestamp, fields};
pub(super) use metadata::challenge;
use serde::{Deserialize, Serialize, de::DeserializeOwned};
use tokio::sync::Semaphore;

use super::{App, body, members::Members, problem::Problem, reply::UNCACHED_JSON, rest};

const AUTHORIZE_PATH: &str = "/oauth/authorize";
/// Where the provider sends a browser back to.
pub(super) const CALLBACK_PATH: &str = "/oauth/callback";
const CONSENT_PATH: &str = "/oauth/consent";
const TOKEN_PATH: &str = "/oauth/token";
const REVOKE_PATH: &str = "/oauth/revoke";
const REGISTER_PATH: &str = "/oauth/register";
/// Where a browser comes back to the console, from a sign-in or from a tool's login. The command line's logins have
/// the same path, so a client that is registered for loopback works with both.
pub(super) const RETURN_PATH: &str = "/callback";
const MAX_BODY_BYTES: usize = 16 << 10;
/// Anybody can make the server fetch a metadata document, so only this many fetches run at once.
const FETCHES_AT_ONCE: usize = 16;

/// Settings for signing people in to a team server. The team's toolboxes need an identity provider.
#[must_use]
pub struct SignInTerms {
    documents: Option<Arc<dyn ClientDocuments>>,
    fetches: Semaphore,
    token_lifetime: Duration,
}

impl Default for SignInTerms {
    fn default() -> Self {
        Self {
            documents: None,
            fetches: Semaphore::new(FETCHES_AT_ONCE),
            token_lifetime: Duration::from_mins(15),
        }
    }
}

impl SignInTerms {
    /// Accepts clients whose id is the URL of their metadata document. Without this, clients have to register.
    pub fn with_client_documents(self, documents: Arc<dyn ClientDocuments>) -> Self {
        Self { documents: Some(documents), ..self }
    }

    /// Sets how long an agent's access token lasts. The default is 15 minutes.
    pub fn with_token_lifetime(self, token_lifetime: Duration) -> Self {
        Self { token_lifetime, ..self }
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new()
        .route(metadata::RESOURCE_PATH, get(metadata::resource))
        .route("/.well-known/oauth-protected-resource", get(metadata::resource))
        .route("/.well-known/oauth-authorization-server", get(metadata::server))
        .route(REGISTER_PATH, post(clients::register))
        .route(AUTHORIZE_PATH, get(authorize::begin))
        .route(CALLBACK_PATH, get(authorize::callback))
        .route(CONSENT_PATH, post(authorize::consent))
        .route(TOKEN_PATH, post(token::issue))
        .route(REVOKE_PATH, post(token::revoke))
        .route(RETURN_PATH, get(pages::return_to_console))
}

/// Extracts a server that signs people in. On any other server, a route that takes this answers 404.
struct Issuer(Arc<App>);

impl FromRequestParts<Arc<App>> for Issuer {
    type Rejection = Problem;

    async fn from_request_parts(_: &mut Parts, app: &Arc<App>) -> Result<Self, Problem> {
        if app.signs_people_in() { Ok(Self(Arc::clone(app))) } else { Err(rest::no_route().await) }
    }
}

/// Encrypted state that a client or a browser carries. The variant's tag keeps one kind from being used as another.
#[derive(Serialize, Deserialize)]
enum Sealed {
    Client(clients::Registration),
    Flow(authorize::Flow),
    Consent(authorize::Consent),
}

impl Issuer {
    fn parts(&self) -> Result<(&Members, &SignInTerms)> {
        let parts = self.0.members().and_then(|members| Some((members, members.team.sign_in.as_ref()?)));
        parts.ok_or_else(|| Error::new(ErrorCode::Unsupported, "this server signs nobody in"))
    }

    fn members(&self) -> Result<&Members> {
        Ok(self.parts()?.0)
    }

    fn url(&self, path: &str) -> String {
        format!("{}{path}", self.0.origin)
    }

    async fn seal(&self, carried: Sealed) -> Result<String> {
        self.members()?.probe()?.seal_for_outside(&carried.encode()?).await
    }

    async fn unseal(&self, sealed: &str) -> Result<Option<Sealed>> {
        Ok(self
            .members()?
            .probe()?
            .unseal_from_outside(sealed)
            .await?
            .and_then(|text| Sealed::decode(&text).ok()))
    }

    async fn body(&self, request: Request) -> Result<Vec<u8>> {
        let bytes = body::read_small(request.into_body(), MAX_BODY_BYTES, self.0.limits.read_timeout).await;
        bytes.map_err(|(_, error)| {
            error.with_code(ErrorCode::Usage).with_hint("send it again, in at most 16 KiB")
        })
    }

    /// The status and the error to show to an unauthenticated client. The server's own failures are only logged, since they
    /// name the operator's files and hosts.
    fn disclose(&self, error: Error) -> (StatusCode, Error) {
        match error.code() {
            ErrorCode::Unauthorized | ErrorCode::Forbidden | ErrorCode::UnknownToken => {
                (StatusCode::FORBIDDEN, error)
            }
            ErrorCode::Usage | ErrorCode::InvalidInput | ErrorCode::InvalidId | ErrorCode::UnknownLoadout => {
                (StatusCode::BAD_REQUEST, error)
            }
            code => {
                if let Ok(members) = self.members() {
                    members.team.logger.error("a sign-in failed", fields![error = error.to_string()]);
                }
                let shown = Error::new(code, "the server cannot sign anybody in just now");
                (
                    StatusCode::SERVICE_UNAVAILABLE,
                    shown.with_hint("try again shortly; the operator's log has the cause"),
                )
            }
        }
    }

    /// A JSON response, with an error in the format of RFC 6749.
    fn answer(&self, status: StatusCode, outcome: Result<impl Serialize, Refusal>) -> Response {
        let (status, body) = match outcome {
            Ok(answer) => (status, serde_json::json!(answer)),
            Err(Refusal(code, error)) => {
                let (status, error) = self.disclose(error);
                let (status, code) = if status.is_server_error() {
                    (status, "temporarily_unavailable")
                } else {
                    (StatusCode::BAD_REQUEST, code)
                };
                let description =
                    error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}; {hint}"));
                (status, serde_json::json!({ "error": code, "error_description": description }))
            }
        };
        (status, UNCACHED_JSON, body.to_string()).into_response()
    }
}

/// An error with its OAuth code.
struct Refusal(&'static str, Error);

impl From<Error> for Refusal {
    fn from(error: Error) -> Self {
        Self(if error.code() == ErrorCode::Usage { "invalid_request" } else { "invalid_grant" }, error)
    }
}

fn invalid(message: impl Into<String>, hint: impl Into<String>) -> Error {
    Error::new(ErrorCode::Usage, message).with_hint(hint)
}

/// Reads a query or a form.
fn parameters<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    serde_urlencoded::from_bytes(bytes).map_err(|error| {
        invalid(
            format!("the parameters cannot be read: {:.100}", error.to_string()),
            "send each once, as OAuth 2.1 has them",
        )
    })
}

fn from_now(duration: Duration) -> Timestamp {
    Timestamp::now().checked_add(duration).unwrap_or(Timestamp::MAX)
}
