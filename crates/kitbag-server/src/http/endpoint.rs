//! The `/mcp` endpoint. A handshake, or a request with a session id, is of the legacy era. Any other request is modern.

use std::sync::Arc;

use axum::{
    extract::{Request, State},
    http::{HeaderMap, StatusCode, header},
    response::{IntoResponse, Response},
};
use kitbag_core::{Era, Error, JsonText};
use kitbag_engine::Weight;
use kitbag_wire::{Id, Message, RpcError, code, meta};
use serde_json::value::RawValue;

use super::{
    App,
    body::{self, essence},
    headers::{self, METHOD, SESSION, VERSION, single},
    lifecycle::exchange,
    principal::{Admitted, Principal},
    reply::{Answer, EVENT_STREAM, EndOnDrop, JSON, Refusal, Reply},
    sessions::{InFlight, SessionGuard},
    share::Reservation,
};
use crate::mcp::{
    RawMethod, RawRequest, Session, Version, announce_changes, cancelled_id, check_values, refusal,
    unsupported,
};

/// One JSON-RPC request, with the HTTP headers and body that carried it.
struct PostedRequest<'a> {
    headers: &'a HeaderMap,
    body: &'a [u8],
    id: Id,
    method: &'a str,
    params: Option<&'a RawValue>,
    reservation: Reservation,
}

/// What is left to do for a message once its body is no longer needed.
enum Dispatched {
    Answered(Response),
    Running(Reply),
}

impl<T: IntoResponse> From<T> for Dispatched {
    fn from(answer: T) -> Self {
        Self::Answered(answer.into_response())
    }
}

/// Handles one JSON-RPC message.
pub(super) async fn post(
    State(app): State<Arc<App>>,
    Admitted(principal): Admitted,
    request: Request,
) -> Result<Response, Refusal> {
    let (head, body) = request.into_parts();
    let headers = &head.headers;
    check_media_types(headers)?;
    let (toolbox, mut reservation) =
        (principal.modern.live().toolbox(), Reservation::new(&principal.share, &app.limits));
    let body = body::read(body, toolbox.limits(), app.limits.read_timeout, Some(&mut reservation)).await;
    let body =
        body.map_err(|(status, error)| Refusal::rpc(status, refusal(code::INVALID_REQUEST, &error)))?;
    let dispatched = toolbox
        .aside(Weight::of_input(body.len()), dispatch(&app, &principal, headers, body, reservation))
        .await;
    match dispatched? {
        Dispatched::Answered(response) => Ok(response),
        Dispatched::Running(reply) => Ok(reply.respond().await),
    }
}

async fn dispatch(
    app: &App,
    principal: &Arc<Principal>,
    headers: &HeaderMap,
    body: Vec<u8>,
    mut reservation: Reservation,
) -> Result<Dispatched, Refusal> {
    let message = Message::parse(&body)
        .map_err(|malformed| Refusal::from(malformed.error).of(malformed.id.as_ref().map(Id::as_raw)))?;
    let Message::Request { id, method, params } = message else {
        if let Some(visit) = visit(principal, headers)? {
            handle_non_request(&visit, message);
        }
        return Ok(StatusCode::ACCEPTED.into());
    };
    let routed = async {
        let values = check_values(&body, principal.modern.live().toolbox().limits())
            .map_err(|error| Refusal::rpc(StatusCode::PAYLOAD_TOO_LARGE, error))?;
        reservation.add_values(values).map_err(overloaded)?;
        let posted =
            PostedRequest { headers, body: &body, id: id.into(), method: &method, params, reservation };
        route(app, principal, posted).await
    };
    routed.await.map_err(|refusal| refusal.of(Some(id)))
}

fn overloaded(error: Error) -> Refusal {
    Refusal::rpc(StatusCode::TOO_MANY_REQUESTS, refusal(code::INVALID_REQUEST, &error))
}

async fn route(
    app: &App,
    principal: &Arc<Principal>,
    posted: PostedRequest<'_>,
) -> Result<Dispatched, Refusal> {
    if posted.method == "initialize" && named_version(posted.params).is_none() {
        return Box::pin(handshake(app, principal, posted)).await.map(Dispatched::Answered);
    }
    match visit(principal, posted.headers)? {
        Some(visit) => legacy(principal, visit, posted).await,
        None => modern(principal, posted).await,
    }
}

/// Opens a session's stream for messages outside any request. It replaces the session's earlier stream.
pub(super) async fn get(Admitted(principal): Admitted, headers: HeaderMap) -> Result<Response, Refusal> {
    let Some(visit) = visit(&principal, &headers)? else { return Ok(only_post()) };
    if !accepts(&headers, EVENT_STREAM) {
        return Err(Refusal::new(StatusCode::NOT_ACCEPTABLE, format!("a GET has to accept {EVENT_STREAM}")));
    }
    let (sender, reply) = Reply::channel(true);
    visit.replaced.notify_waiters();
    visit.session.link().attach(sender.clone());
    let standing = async move {
        let _ending = EndOnDrop(Arc::clone(&sender));
        tokio::select! {
            () = announce_changes(&visit.session, sender) => {}
            () = visit.session.ended() => {}
            () = visit.replaced.notified() => {}
        }
    };
    Ok(reply.driving(standing).stream())
}

/// Ends a session.
pub(super) async fn delete(Admitted(principal): Admitted, headers: HeaderMap) -> Result<Response, Refusal> {
    let Some(id) = single(&headers, SESSION)? else { return Ok(only_post()) };
    principal.legacy.visit(id)?;
    principal.legacy.remove(id);
    Ok(StatusCode::OK.into_response())
}

fn only_post() -> Response {
    let refusal = Refusal::new(StatusCode::METHOD_NOT_ALLOWED, "without a session, MCP takes only POST");
    ([(header::ALLOW, "POST")], refusal).into_response()
}

async fn handshake(app: &App, principal: &Principal, posted: PostedRequest<'_>) -> Result<Response, Refusal> {
    let session = Session::open(Arc::clone(&principal.listings)).await;
    let session = session.map_err(|error| {
        Refusal::rpc(StatusCode::SERVICE_UNAVAILABLE, refusal(code::INTERNAL_ERROR, &error))
    })?;
    session.greet(posted.params);
    let result = exchange(&session, posted.body)
        .await
        .map_err(|error| Refusal::rpc(StatusCode::BAD_REQUEST, error))?;
    let id = principal.legacy.insert(session, &app.limits)?;
    if principal.is_revoked() {
        principal.legacy.remove(&id);
    }
    Ok(([(SESSION, id)], Answer::new(&posted.id, Ok(result), Era::Legacy)).into_response())
}

/// The session that a request names, if it names one.
fn visit(principal: &Principal, headers: &HeaderMap) -> Result<Option<SessionGuard>, Refusal> {
    let Some(id) = single(headers, SESSION)? else { return Ok(None) };
    let version = single(headers, VERSION)?.map(|name| Version::known(name).ok_or_else(|| unsupported(name)));
    match version.transpose()?.map(Version::era) {
        // The modern era has no sessions, and ignores the header.
        Some(Era::Modern) => Ok(None),
        _ => principal.legacy.visit(id).map(Some),
    }
}

fn handle_non_request(visit: &SessionGuard, message: Message<'_>) {
    let link = visit.session.link();
    match message {
        Message::Response { id, result } => link.answered(id, Ok(result.into())),
        Message::Error { id: Some(id), error } => link.answered(id, Err(RpcError::parse(error))),
        Message::Notification { method, params } if method == "notifications/cancelled" => {
            if let Some(id) = cancelled_id(params) {
                visit.cancel(&id);
            }
        }
        Message::Notification { method, .. } if method == "notifications/roots/list_changed" => {
            visit.session.roots_changed();
        }
        _ => {}
    }
}

async fn legacy(
    principal: &Arc<Principal>,
    visit: SessionGuard,
    posted: PostedRequest<'_>,
) -> Result<Dispatched, Refusal> {
    let at_once = |outcome| Ok(Answer::new(&posted.id, outcome, Era::Legacy).into());
    let Some(method) = RawMethod::named(posted.method) else {
        return at_once(Box::pin(exchange(&visit.session, posted.body)).await);
    };
    let mut request = match RawRequest::parse(method, posted.params, &visit.session) {
        Ok(request) => request,
        Err(error) => return at_once(Err(error)),
    };
    if request.version().era() == Era::Modern {
        headers::compare(VERSION, Some(false))?;
    }
    headers::take_key(posted.headers, &mut request)?;
    request.set_trace(headers::trace_of(posted.headers));
    let (id, cancellation) = (posted.id.clone(), request.cancellation());
    let claim = visit.claim(id.clone(), cancellation.clone());
    let (work, reply) = serve(principal, &visit.session, posted, request, Some(claim))?;
    visit.start(id, cancellation, work)?;
    Ok(Dispatched::Running(reply))
}

async fn modern(principal: &Arc<Principal>, posted: PostedRequest<'_>) -> Result<Dispatched, Refusal> {
    let session = &principal.modern;
    let in_header = single(posted.headers, VERSION)?;
    let parsed = match RawMethod::named(posted.method) {
        Some(method) => RawRequest::parse(method, posted.params, session)
            .map(|request| (request.version(), Some(request))),
        None => RawRequest::version_of(posted.params, session).map(|version| (version, None)),
    };
    let (version, request) = match parsed {
        Ok(parsed) => parsed,
        Err(error) => {
            match named_version(posted.params) {
                // Headers that disagree with the body are the first fault to report.
                Some(named) => headers::expect(posted.headers, VERSION, &named)?,
                None if in_header
                    .is_none_or(|name| Version::known(name).map(Version::era) == Some(Era::Legacy)) =>
                {
                    return Err(no_session());
                }
                None => {}
            }
            return Err(error.into());
        }
    };
    headers::compare(VERSION, in_header.map(|name| Version::known(name) == Some(version)))?;
    headers::expect(posted.headers, METHOD, posted.method)?;
    if version.era() == Era::Legacy {
        return Err(no_session());
    }
    let Some(mut request) = request else {
        let outcome = match posted.method {
            "server/discover" => Box::pin(exchange(session, posted.body)).await,
            other => Err(RpcError::new(code::METHOD_NOT_FOUND, format!("there is no method `{other}`"))),
        };
        return Ok(Answer::new(&posted.id, outcome, Era::Modern).into());
    };
    headers::check_subject(posted.headers, &request, session.live()).await?;
    headers::take_key(posted.headers, &mut request)?;
    request.set_trace(headers::trace_of(posted.headers));
    let (work, reply) = serve(principal, session, posted, request, None)?;
    Ok(Dispatched::Running(reply.driving(work)))
}

/// Returns the future that answers a request, and the reply that it writes to.
fn serve(
    principal: &Arc<Principal>,
    session: &Arc<Session>,
    posted: PostedRequest<'_>,
    mut request: RawRequest,
    claim: Option<InFlight>,
) -> Result<(impl Future<Output = ()> + use<>, Reply), Refusal> {
    let weight = request.weight().max(Weight::of_input(posted.body.len()));
    let reservation =
        if request.starts_a_call() { posted.reservation.for_call() } else { Ok(posted.reservation) };
    request.hold(Arc::new(reservation.map_err(overloaded)?));
    let (sender, reply) = Reply::channel(accepts(posted.headers, EVENT_STREAM));
    let (session, id, era, outlet) =
        (Arc::clone(session), posted.id, request.version().era(), sender.clone());
    let principal = Arc::clone(principal);
    let work = sender.answer(id.clone(), era, async move {
        let _claim = claim;
        let answering = session.live().toolbox().aside(weight, request.answer(&id, &session, outlet));
        let answer = principal.unless_revoked(answering).await;
        answer.unwrap_or_else(|| Err(refusal(code::INVALID_REQUEST, &crate::tokens::not_accepted())))
    });
    Ok((work, reply))
}

fn no_session() -> Refusal {
    let message = "the request has no Mcp-Session-Id header\nhint: start a session with `initialize`";
    Refusal::new(StatusCode::BAD_REQUEST, message)
}

/// The MCP revision that a request's `_meta` names.
fn named_version(params: Option<&RawValue>) -> Option<String> {
    let given = JsonText::from(*JsonText::from(params?).members().get("_meta")?);
    serde_json::from_str(given.members().get(meta::PROTOCOL_VERSION)?.get()).ok()
}

fn check_media_types(headers: &HeaderMap) -> Result<(), Refusal> {
    if !body::is_json(headers) {
        return Err(Refusal::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            format!("the Content-Type has to be {JSON}"),
        ));
    }
    if !accepts(headers, JSON) {
        return Err(Refusal::new(
            StatusCode::NOT_ACCEPTABLE,
            format!("a POST has to accept {JSON} and {EVENT_STREAM}"),
        ));
    }
    Ok(())
}

fn accepts(headers: &HeaderMap, wanted: &str) -> bool {
    let fits = |range: &str| match range.strip_suffix('*') {
        Some(family) => family == "*/" || wanted.starts_with(family),
        None => range.eq_ignore_ascii_case(wanted),
    };
    let lists = headers.get_all(header::ACCEPT).iter().filter_map(|value| value.to_str().ok());
    !headers.contains_key(header::ACCEPT) || lists.flat_map(|list| list.split(',')).map(essence).any(fits)
}
