//! Liveness and readiness, which are open to all.

use std::{
    sync::{Arc, atomic::Ordering},
    time::Duration,
};

use axum::{Router, extract::State, http::StatusCode, routing::get};
use kitbag_core::{Error, ErrorCode, OwnerId};
use tokio::time::timeout;

use super::{App, principal::Access, problem::Problem};

const STORE_PATIENCE: Duration = Duration::from_secs(2);

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/healthz", get(async || "ok\n")).route("/readyz", get(ready))
}

async fn ready(State(app): State<Arc<App>>) -> Result<&'static str, Problem> {
    if app.is_stopping.load(Ordering::Relaxed) {
        let error = Error::new(ErrorCode::Busy, "the server is stopping").with_hint("use another replica");
        return Err(Problem::new(StatusCode::SERVICE_UNAVAILABLE, error));
    }
    if let Access::Tokens(members) = &app.access {
        let head = timeout(STORE_PATIENCE, members.team.store.head(&OwnerId::local())).await;
        head.map_err(|_| Error::new(ErrorCode::Store, "the store does not answer"))??;
    }
    Ok("ok\n")
}
