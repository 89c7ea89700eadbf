//! Signs a browser in with a one-time link, for a server that runs for one person.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{Request, State},
    response::IntoResponse,
    routing::post,
};
use kitbag_core::{Error, ErrorCode, ObjectWriter, OwnerId, Result};
use serde::Deserialize;

use super::{App, HttpServer, body, problem::Problem, reply::UNCACHED_JSON, rest};
use crate::{SignInLinks, console::Pass};

impl HttpServer {
    /// Creates an admin token for `owner` that is never stored, and so ends with this server. The returned links hand it to a
    /// browser. Only a team server can do this, and only once.
    pub fn sign_in_links(&self, owner: OwnerId) -> Result<SignInLinks> {
        let pass = Arc::new(Pass::new(owner)?);
        match self.app.members() {
            Some(members) if members.pass.set(Arc::clone(&pass)).is_ok() => {
                Ok(SignInLinks { pass, origin: self.origin() })
            }
            _ => Err(Error::new(ErrorCode::Usage, "this server cannot be given sign-in links")
                .with_hint("ask once, of a server from `HttpServer::for_team`")),
        }
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/console/sign-in", post(redeem).get(sign_in_options))
}

/// Tells the console's first page whether people can sign in with a provider, and at which origin.
async fn sign_in_options(State(app): State<Arc<App>>) -> impl IntoResponse {
    let answer =
        ObjectWriter::default().with("issuer", &app.signs_people_in().then_some(&app.origin)).finish();
    (UNCACHED_JSON, answer.to_string())
}

#[derive(Default, Deserialize)]
struct Claim {
    code: String,
}

async fn redeem(State(app): State<Arc<App>>, request: Request) -> Result<impl IntoResponse, Problem> {
    let Some(members) = app.members() else { return Err(rest::no_route().await) };
    let Some(pass) = members.pass.get() else { return Err(rest::no_route().await) };
    let bytes = body::read_small(request.into_body(), 1024, app.limits.read_timeout).await;
    let bytes = bytes.map_err(|(status, error)| Problem::new(status, error))?;
    let Claim { code } = serde_json::from_slice(&bytes).unwrap_or_default();
    let answer = ObjectWriter::default().with("token", pass.redeem(&code, Instant::now())?).finish();
    Ok((UNCACHED_JSON, answer.to_string()))
}
