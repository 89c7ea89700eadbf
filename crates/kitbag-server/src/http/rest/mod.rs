//! The REST routes under `/toolbox`. A handler parses its request, calls the manager or the gate, and gives a typed
//! answer. The OpenAPI document is [generated](route) from those types, and their doc comments are its descriptions.

mod accounts;
mod actions;
mod agents;
mod answer;
mod audit;
mod credentials;
mod drift;
mod extract;
mod loadouts;
mod logins;
mod metrics;
mod people;
mod query;
mod route;
mod runs;
mod schedules;
mod sessions;
mod summary;
mod tokens;
mod tools;

use std::{
    collections::BTreeMap,
    sync::{Arc, LazyLock},
};

use axum::{
    Router,
    body::HttpBody,
    extract::{Request, State},
    http::{Method, StatusCode},
    middleware::{self, Next},
    response::Response,
    routing::MethodRouter,
};
use kitbag_core::JsonText;
use kitbag_engine::Weight;

use self::{answer::Json, extract::Holder};
pub(super) use self::{extract::caller_named, route::Route};
use super::{App, health, problem::Problem};

/// A route needs a token because its handler's first argument is a [`Holder`], or a stricter extractor such as
/// [`Admin`](extract::Admin).
#[rustfmt::skip]
fn table() -> Vec<Route> {
    const GET: Method = Method::GET;
    const POST: Method = Method::POST;
    const PUT: Method = Method::PUT;
    const PATCH: Method = Method::PATCH;
    const DELETE: Method = Method::DELETE;
    vec![
        Route::new(GET, "/metrics", "metrics", metrics::get, "Gives Prometheus metrics, to the admins of the owner `local`"),
        Route::new(GET, "/toolbox", "overview", summary::overview, "Shows the token, its tools and its loadouts"),
        Route::new(GET, "/toolbox/openapi.json", "openapi", document, "Gives this document"),
        Route::new(GET, "/toolbox/tools", "getTools", summary::tools, "Lists tools, or shows one"),
        Route::new(POST, TOOLS_PATH, "addTool", tools::add, "Adds or replaces a tool"),
        Route::new(PATCH, "/toolbox/tools", "setToolStatus", tools::set_status, "Connects, disables or disconnects a tool"),
        Route::new(DELETE, "/toolbox/tools", "removeTool", tools::remove, "Deletes a tool and its secrets"),
        Route::new(POST, "/toolbox/tools/suggest", "suggestSource", tools::suggest, "Works out a tool's source from an OpenAPI document, and stores nothing"),
        Route::new(POST, "/toolbox/tools/set", "setToolKeys", tools::set, "Changes some keys of a tool"),
        Route::new(POST, "/toolbox/tools/rename", "renameTool", tools::rename, "Gives a tool another id, with its secrets and its entries in loadouts"),
        Route::new(POST, "/toolbox/tools/restart", "restartTool", tools::restart, "Replaces a tool's running servers"),
        Route::new(POST, "/toolbox/tools/refresh", "refreshTool", drift::refresh, "Shows what a tool's source has changed, and takes it with `accept`"),
        Route::new(POST, "/toolbox/oauth/authorize", "beginLogin", logins::begin, "Starts a login"),
        Route::new(POST, "/toolbox/oauth/callback", "finishLogin", logins::finish, "Finishes a login"),
        Route::new(GET, "/toolbox/actions", "getActions", actions::get, "Lists or searches actions, or shows one"),
        Route::new(POST, CALL_PATH, "call", actions::call, "Calls an action"),
        Route::new(GET, "/toolbox/results", "readResult", actions::result, "Reads a result that was past its budget"),
        Route::new(GET, "/toolbox/loadouts", "getLoadouts", loadouts::get, "Lists loadouts, or shows one against every action"),
        Route::new(PUT, "/toolbox/loadouts", "setLoadout", loadouts::put, "Adds or replaces a loadout"),
        Route::new(PATCH, "/toolbox/loadouts", "editLoadout", loadouts::edit, "Changes some entries of a loadout"),
        Route::new(DELETE, "/toolbox/loadouts", "removeLoadout", loadouts::remove, "Deletes a loadout"),
        Route::new(POST, "/toolbox/loadouts/preview", "previewLoadout", loadouts::preview, "Says what a loadout would cost, and stores nothing"),
        Route::new(GET, "/toolbox/audit/totals", "getAuditTotals", audit::totals, "Adds up the audit log's records, as a whole and over time"),
        Route::new(GET, "/toolbox/audit", "getAudit", audit::records, "Reads the audit log, newest first"),
        Route::new(GET, "/toolbox/approvals", "getApprovals", audit::approvals, "Lists the calls that wait for an approval"),
        Route::new(POST, "/toolbox/approvals", "decide", audit::decide, "Approves or denies a call"),
        Route::new(GET, "/toolbox/runs", "getRuns", runs::get, "Lists runs, newest first, or shows or follows one"),
        Route::new(POST, "/toolbox/runs", "startRun", runs::start, "Starts a run of a script, of an action or of a task, and does not wait for it"),
        Route::new(POST, "/toolbox/runs/answer", "answerRun", runs::answer, "Answers a run's question"),
        Route::new(POST, "/toolbox/runs/cancel", "cancelRun", runs::cancel, "Ends a run for good"),
        Route::new(GET, "/toolbox/schedules", "getSchedules", schedules::list, "Lists schedules"),
        Route::new(POST, "/toolbox/schedules", "addSchedule", schedules::add, "Has an action called at set times"),
        Route::new(DELETE, "/toolbox/schedules", "removeSchedule", schedules::remove, "Deletes a schedule"),
        Route::new(GET, "/toolbox/sessions", "getSessions", sessions::get, "Lists sessions, newest first, or shows one"),
        Route::new(DELETE, "/toolbox/sessions", "deleteSession", sessions::delete, "Cancels and deletes a session"),
        Route::new(GET, "/toolbox/sessions/messages", "getMessages", sessions::messages, "Reads a session's history"),
        Route::new(GET, "/toolbox/sessions/events", "getEvents", sessions::events, "Reads a session's events"),
        Route::new(POST, "/toolbox/sessions/cancel", "cancelSession", sessions::cancel, "Ends a session's run"),
        Route::new(GET, "/toolbox/tokens", "getTokens", tokens::list, "Lists tokens"),
        Route::new(POST, "/toolbox/tokens", "createToken", tokens::create, "Makes a token, and gives it once"),
        Route::new(DELETE, "/toolbox/tokens", "revokeToken", tokens::revoke, "Revokes a token"),
        Route::new(GET, "/toolbox/grants", "getGrants", people::grants, "Lists who is granted what"),
        Route::new(POST, "/toolbox/grants", "addGrant", people::add_grant, "Gives a group or a person a loadout, or makes them admins"),
        Route::new(DELETE, "/toolbox/grants", "removeGrant", people::remove_grant, "Takes a grant away"),
        Route::new(GET, "/toolbox/people", "getPeople", people::list, "Lists the people who have signed in"),
        Route::new(PATCH, "/toolbox/people", "setPersonRemoved", people::set_removed, "Shuts a person out, or lets them in again"),
        Route::new(GET, "/toolbox/accounts", "getAccounts", accounts::list, "Lists a person's own accounts, and the clients that they have let in"),
        Route::new(PUT, "/toolbox/accounts", "connectAccount", accounts::connect, "Gives the secrets of a person's own account"),
        Route::new(DELETE, "/toolbox/accounts", "disconnectAccount", accounts::disconnect, "Deletes a person's own account"),
        Route::new(POST, "/toolbox/accounts/authorize", "beginAccountLogin", accounts::begin_login, "Starts a login to a person's own account"),
        Route::new(POST, "/toolbox/accounts/callback", "finishAccountLogin", accounts::finish_login, "Finishes that login"),
        Route::new(DELETE, "/toolbox/sign-ins", "endSignIn", accounts::end_sign_in, "Signs one of a person's own clients out"),
        Route::new(GET, "/toolbox/agents", "getAgents", agents::list, "Lists the configs of this machine's agents, for its own user"),
        Route::new(POST, "/toolbox/agents", "changeAgent", agents::change, "Previews or makes an import from an agent's config, or an install into it"),
    ]
}

const TOOLS_PATH: &str = "/toolbox/tools";
const CALL_PATH: &str = "/toolbox/actions/call";
const SEE_THE_DOCUMENT: &str = "see /toolbox/openapi.json";

pub(super) fn routes(app: &Arc<App>) -> Router<Arc<App>> {
    router(table()).route_layer(middleware::from_fn_with_state(Arc::clone(app), weigh))
}

/// Authenticates a request, and runs its route as heavy work of the token's owner. Only a small call counts as light, since the
/// gate weighs each of a call's steps itself.
async fn weigh(State(app): State<Arc<App>>, request: Request, next: Next) -> Response {
    let (mut head, body) = request.into_parts();
    let admitted = Holder::admit(&head, &app).await;
    let toolbox = admitted.as_ref().ok().map(|holder| Arc::clone(&holder.toolbox));
    let length = body.size_hint().exact().filter(|_| head.uri.path() == CALL_PATH);
    let weight = length.and_then(|bytes| bytes.try_into().ok()).map_or(Weight::Heavy, Weight::of_input);
    head.extensions.insert(admitted);
    let answering = next.run(Request::from_parts(head, body));
    match toolbox {
        Some(toolbox) => toolbox.aside(weight, answering).await,
        None => answering.await,
    }
}

pub(super) fn router(routes: Vec<Route>) -> Router<Arc<App>> {
    let wrong_method = async |method: Method| {
        Problem::usage(
            StatusCode::METHOD_NOT_ALLOWED,
            format!("the route does not take {method}"),
            SEE_THE_DOCUMENT,
        )
    };
    let mut by_path = BTreeMap::<_, MethodRouter<_>>::new();
    for Route { path, handler, .. } in routes {
        let methods = by_path.remove(path).unwrap_or_default().merge(handler);
        by_path.insert(path, methods);
    }
    by_path
        .into_iter()
        .fold(Router::new(), |router, (path, methods)| router.route(path, methods.fallback(wrong_method)))
}

async fn document(_: Holder) -> Json<JsonText> {
    static DOCUMENT: LazyLock<JsonText> = LazyLock::new(|| {
        JsonText::from_value(&route::document(health::table().into_iter().chain(table()).collect()))
    });
    Json(DOCUMENT.clone())
}

pub(super) async fn no_route() -> Problem {
    Problem::usage(StatusCode::NOT_FOUND, "there is no such route", SEE_THE_DOCUMENT)
}
