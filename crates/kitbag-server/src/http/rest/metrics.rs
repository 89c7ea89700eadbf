//! `/metrics`. The metrics cover every owner, so only admins of the owner `local` may read them.

use std::sync::Arc;

use axum::{
    extract::State,
    http::{StatusCode, header},
    response::{IntoResponse, Response},
};
use kitbag_core::{Error, ErrorCode, OwnerId};

use super::{
    App, Problem,
    extract::Admin,
    no_route,
    route::{Described, Operation},
};
use crate::Metrics;

pub(super) async fn get(admin: Admin, State(app): State<Arc<App>>) -> Result<MetricsText, Problem> {
    if *admin.toolbox.owner() != OwnerId::local() {
        let error = Error::new(ErrorCode::Forbidden, "metrics are for the admins of the owner `local`");
        return Err(error.with_hint("ask the operator").into());
    }
    let Some(members) = app.members() else { return Err(no_route().await) };
    let Some(metrics) = &members.team.metrics else { return Err(no_route().await) };
    Ok(MetricsText(metrics.render(&members.toolboxes()).await))
}

pub(super) struct MetricsText(String);

impl IntoResponse for MetricsText {
    fn into_response(self) -> Response {
        ([(header::CONTENT_TYPE, Metrics::CONTENT_TYPE)], self.0).into_response()
    }
}

impl Described for MetricsText {
    fn describe(operation: &mut Operation<'_>) {
        operation.gives::<String>(StatusCode::OK, "application/openmetrics-text");
    }
}
