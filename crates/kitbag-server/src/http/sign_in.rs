//! Signing a browser in by a link, where the server runs for one person.

use std::{sync::Arc, time::Instant};

use axum::{
    Router,
    extract::{Request, State},
    http::header,
    response::IntoResponse,
    routing::post,
};
use kitbag_core::{Error, ErrorCode, Limits, ObjectWriter, OwnerId, Result};
use serde::Deserialize;

use super::{App, HttpServer, body, principal::Access, problem::Problem, reply::JSON, rest};
use crate::{SignInLinks, console::Pass};

impl HttpServer {
    /// Gives `owner` an admin token that is not stored, and so ends with this server. Links hand it to a browser.
    /// A server has at most one, and only a team's can.
    pub fn sign_in_links(&self, owner: OwnerId) -> Result<SignInLinks> {
        let pass = Arc::new(Pass::new(owner)?);
        match &self.app.access {
            Access::Tokens(members) if members.pass.set(Arc::clone(&pass)).is_ok() => {
                Ok(SignInLinks { pass, origin: self.origin() })
            }
            _ => Err(Error::new(ErrorCode::Usage, "this server cannot be given sign-in links")
                .with_hint("ask once, of a server from `HttpServer::for_team`")),
        }
    }
}

pub(super) fn routes() -> Router<Arc<App>> {
    Router::new().route("/console/sign-in", post(redeem).get(ways))
}

/// Tells the console's first page whether people can sign in with a provider, and at which origin.
async fn ways(State(app): State<Arc<App>>) -> impl IntoResponse {
    let answer =
        ObjectWriter::default().with("issuer", &app.signs_people_in().then_some(&app.origin)).finish();
    ([(header::CONTENT_TYPE, JSON), (header::CACHE_CONTROL, "no-store")], answer.to_string())
}

#[derive(Default, Deserialize)]
struct Claim {
    code: String,
}

async fn redeem(State(app): State<Arc<App>>, request: Request) -> Result<impl IntoResponse, Problem> {
    let Access::Tokens(members) = &app.access else { return Err(rest::no_route().await) };
    let Some(pass) = members.pass.get() else { return Err(rest::no_route().await) };
    let mut limits = Limits::default();
    limits.message_bytes = 1024;
    let bytes = body::read(request.into_body(), &limits, app.limits.read_timeout, None).await;
    let bytes = bytes.map_err(|(status, error)| Problem::new(status, error))?;
    let Claim { code } = serde_json::from_slice(&bytes).unwrap_or_default();
    let answer = ObjectWriter::default().with("token", pass.redeem(&code, Instant::now())?).finish();
    Ok(([(header::CONTENT_TYPE, JSON), (header::CACHE_CONTROL, "no-store")], answer.to_string()))
}
