//! The liveness and readiness probes, which need no token.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{
    extract::State,
    http::{Method, StatusCode},
};
use kitbag_core::{Error, ErrorCode, Result};
use tokio::{
    sync::Mutex,
    time::{Instant, timeout},
};

use super::{App, principal::Access, problem::Problem, rest::Route};

const STORE_TIMEOUT: Duration = Duration::from_secs(2);
/// How long the audit log's check is cached. The check takes a write, and anybody can request it.
const LOG_CHECK_CACHED_FOR: Duration = Duration::from_secs(1);

/// When the audit log was last checked, and how that went.
#[derive(Default)]
pub(super) struct Readiness(Mutex<Option<(Instant, Result<()>)>>);

impl Readiness {
    async fn check(&self, access: &Access) -> Result<()> {
        let toolbox = match access {
            Access::Open(principal) => principal.modern.live().toolbox(),
            Access::Tokens(members) => members.probe()?,
        };
        toolbox.store().head(toolbox.owner()).await?;
        let mut last = self.0.lock().await;
        if let Some((_, outcome)) = last.as_ref().filter(|(time, _)| time.elapsed() < LOG_CHECK_CACHED_FOR) {
            return outcome.clone();
        }
        let outcome = toolbox.check_audit_log().await;
        last.insert((Instant::now(), outcome)).1.clone()
    }
}

pub(super) fn table() -> Vec<Route> {
    let readiness =
        "Says that the store answers, the audit log can be written and the server is not stopping";
    vec![
        Route::new(Method::GET, "/healthz", "live", live, "Says that the process runs"),
        Route::new(Method::GET, "/readyz", "ready", ready, readiness),
    ]
}

async fn live() -> &'static str {
    "ok\n"
}

async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    if app.is_stopping.load(Ordering::Relaxed) {
        let error = Error::new(ErrorCode::Busy, "the server is stopping").with_hint("use another replica");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, error));
    }
    let checked = timeout(STORE_TIMEOUT, app.readiness.check(&app.access)).await;
    checked.map_err(|_| Error::new(ErrorCode::Store, "the store does not answer"))??;
    Ok("ok\n")
}
