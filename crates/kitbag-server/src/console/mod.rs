//! The web console: static files that use the REST routes, as any other client does.

mod files;
mod host;
mod pass;

use axum::{
    Router,
    extract::Path,
    http::{HeaderName, StatusCode, header},
    response::{IntoResponse, Response},
    routing::get,
};

pub(crate) use self::pass::Pass;
pub use self::{
    host::{AgentChange, AgentConfig, AgentConfigs, AgentReport, ApiDocuments},
    pass::SignInLinks,
};

/// Only the console's own files may load. Trusted Types are required and no policy is allowed, so no string can become markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' data:; \
                      connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; \
                      require-trusted-types-for 'script'; trusted-types 'none'";

const HEADERS: [(HeaderName, &str); 6] = [
    (header::CONTENT_SECURITY_POLICY, POLICY),
    (header::X_CONTENT_TYPE_OPTIONS, "nosniff"),
    (header::X_FRAME_OPTIONS, "DENY"),
    (header::REFERRER_POLICY, "same-origin"),
    (HeaderName::from_static("cross-origin-opener-policy"), "same-origin"),
    // After an upgrade, a browser must not mix cached modules with new ones.
    (header::CACHE_CONTROL, "no-cache"),
];

/// The page at `/`, and its files under `/console`. They hold no data, and need no token.
pub(crate) fn routes<S: Clone + Send + Sync + 'static>() -> Router<S> {
    Router::new()
        .route("/", get(|| async { file("index.html") }))
        .route("/console/{*path}", get(|Path(path): Path<String>| async move { file(&path) }))
}

fn file(path: &str) -> Response {
    match files::find(path) {
        Some((media_type, text)) => (HEADERS, [(header::CONTENT_TYPE, media_type)], text).into_response(),
        None => (StatusCode::NOT_FOUND, HEADERS, "the console has no such file").into_response(),
    }
}
