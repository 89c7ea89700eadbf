//! The REST routes under `/toolbox`. `openapi.json` describes them.

mod actions;
mod audit;
mod credentials;
mod extract;
mod loadouts;
mod metrics;
mod query;
mod sessions;
mod summary;
mod tokens;
mod tools;

use std::sync::Arc;

use axum::{
    Router,
    http::{Method, StatusCode, header},
    response::{IntoResponse, Response},
    routing::{MethodRouter, get, post},
};
use kitbag_core::{JsonText, ObjectWriter};

use self::extract::Holder;
use super::{App, problem::Problem, reply::JSON};

const OPENAPI: &str = include_str!("openapi.json");

/// Each handler takes a [`Holder`] or an [`Admin`](extract::Admin) first, which is what closes its route.
fn table() -> Vec<(&'static str, MethodRouter<Arc<App>>)> {
    vec![
        ("/metrics", get(metrics::get)),
        ("/toolbox", get(summary::overview)),
        ("/toolbox/openapi.json", get(async |_: Holder| ([(header::CONTENT_TYPE, JSON)], OPENAPI))),
        (
            "/toolbox/tools",
            get(summary::tools).post(tools::add).patch(tools::set_status).delete(tools::remove),
        ),
        ("/toolbox/tools/restart", post(tools::restart)),
        ("/toolbox/tools/refresh", post(tools::refresh)),
        ("/toolbox/oauth/authorize", post(tools::authorize)),
        ("/toolbox/oauth/callback", post(tools::callback)),
        ("/toolbox/actions", get(actions::get)),
        ("/toolbox/actions/call", post(actions::call)),
        ("/toolbox/results", get(actions::result)),
        ("/toolbox/loadouts", get(loadouts::get).put(loadouts::put).delete(loadouts::remove)),
        ("/toolbox/audit", get(audit::records)),
        ("/toolbox/approvals", get(audit::approvals).post(audit::decide)),
        ("/toolbox/sessions", get(sessions::get).delete(sessions::delete)),
        ("/toolbox/sessions/messages", get(sessions::messages)),
        ("/toolbox/sessions/events", get(sessions::events)),
        ("/toolbox/sessions/cancel", post(sessions::cancel)),
        ("/toolbox/tokens", get(tokens::list).post(tokens::create).delete(tokens::revoke)),
    ]
}

const SEE_THE_DOCUMENT: &str = "see /toolbox/openapi.json";

pub(super) fn routes() -> Router<Arc<App>> {
    let wrong_method = async |method: Method| {
        Problem::usage(
            StatusCode::METHOD_NOT_ALLOWED,
            format!("the route does not take {method}"),
            SEE_THE_DOCUMENT,
        )
    };
    let add = |router: Router<_>, (path, methods): (_, MethodRouter<_>)| {
        router.route(path, methods.fallback(wrong_method))
    };
    table().into_iter().fold(Router::new(), add)
}

pub(super) async fn no_route() -> Problem {
    Problem::usage(StatusCode::NOT_FOUND, "there is no such route", SEE_THE_DOCUMENT)
}

type Answer = Result<Json, Problem>;

/// A JSON body, which nothing on the way may keep.
struct Json(JsonText);

impl Json {
    fn of(value: &impl serde::Serialize) -> Answer {
        let text = serde_json::value::to_raw_value(value).map_err(|error| {
            kitbag_core::Error::new(
                kitbag_core::ErrorCode::Io,
                format!("the answer cannot be encoded: {error}"),
            )
        })?;
        Ok(Self(text.into()))
    }
}

impl From<ObjectWriter> for Json {
    fn from(object: ObjectWriter) -> Self {
        Self(object.finish())
    }
}

impl IntoResponse for Json {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, JSON), (header::CACHE_CONTROL, "no-store")], self.0.to_string())
            .into_response()
    }
}

fn object() -> ObjectWriter {
    ObjectWriter::default()
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    #[test]
    fn the_document_has_exactly_the_routers_paths() {
        let document: serde_json::Value = serde_json::from_str(super::OPENAPI).unwrap();
        let described: BTreeSet<_> =
            document["paths"].as_object().unwrap().keys().map(String::as_str).collect();
        let routed = super::table().into_iter().map(|(path, _)| path);
        assert_eq!(described, routed.chain(["/healthz", "/readyz"]).collect());
    }
}
