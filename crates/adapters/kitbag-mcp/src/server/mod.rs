//! A started server: its listing and its calls.

mod ask;
mod listen;
mod offerings;
mod operations;
mod roots;
mod tasks;

use std::{
    collections::HashMap,
    sync::{Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{FutureExt, future::join_all};
use kitbag_core::{
    Era, Error, ErrorCode, Input, JsonText, Limits, McpSource, McpTransport, ObjectWriter, OfferingKind,
    Result, Sharing, ToolResult,
};
use kitbag_ports::{Call, Discovery, Launch, LogLevel, Request, RunningTool, async_trait};
use kitbag_wire::encode;
use serde::Serialize;
use serde_json::json;

use self::{
    ask::{Ask, Context},
    listen::{Filter, Listen, Subscription},
};
use crate::{
    exchange::{Connection, Pending},
    handshake::{self, Session},
    link::{Origin, Subject, is_remote},
    listing::Listing,
    question,
    router::Listener,
    turns::Turns,
};

pub(crate) struct Server {
    connection: Connection,
    session: Session,
    /// What each modern request says about the client. `None` in the legacy era.
    context: Option<Context>,
    /// Calls take turns only if the server may ask questions, and the transport does not say which call a question is
    /// for.
    turns: Option<Turns>,
    /// The most verbose log level that a legacy server has been set to.
    log_level: Mutex<Option<LogLevel>>,
    /// The subscription to changes of a modern server's lists. A legacy server sends these without one.
    _changes: Option<Subscription>,
    /// The resources that are subscribed to, by URI. The value is `None` for a legacy server, which needs no open
    /// request.
    subscriptions: Mutex<HashMap<String, Option<Subscription>>>,
    listing_timeout: Duration,
    limits: Limits,
    /// Whether several clients use the server.
    is_shared: bool,
    /// Whether arguments are repeated in headers, as the modern era does over HTTP.
    mirrors_arguments: bool,
}

#[derive(Serialize)]
struct CallParams<'a> {
    name: &'a str,
    arguments: &'a Input,
    /// Asks a legacy server for a task.
    #[serde(skip_serializing_if = "Option::is_none")]
    task: Option<JsonText>,
}

impl Server {
    pub(crate) fn new(
        connection: Connection,
        session: Session,
        source: &McpSource,
        launch: &Launch,
    ) -> Result<Self> {
        let exchange = connection.exchange();
        let context = (session.era == Era::Modern).then(|| Context {
            version: JsonText::from_value(&json!(session.server.protocol_version)),
            client: JsonText::from_value(&json!(session.client.client_info)),
        });
        let (offered, is_on) = (&session.server.capabilities, |flag: &bool| *flag);
        let lists = Filter {
            tools_list_changed: offered.tools.as_ref().and_then(|it| it.list_changed).filter(is_on),
            prompts_list_changed: offered.prompts.as_ref().and_then(|it| it.list_changed).filter(is_on),
            resources_list_changed: offered.resources.as_ref().and_then(|it| it.list_changed).filter(is_on),
            resource_subscriptions: None,
        };
        let changes = (context.as_ref().filter(|_| lists != Filter::default()))
            .and_then(|context| Listen::new(exchange, context, &lists).for_lists().ok());
        exchange.router.mark_started(session.era).map_err(|cause| handshake::failed(cause, source))?;
        let names_calls = session.era == Era::Modern || matches!(source.transport, McpTransport::Http(_));
        let turns = exchange.router.turns.clone();
        let may_ask = question::kinds(&launch.abilities).next().is_some();
        let server = Self {
            mirrors_arguments: session.era == Era::Modern && is_remote(source),
            connection,
            session,
            context,
            turns: (may_ask && !names_calls).then_some(turns),
            log_level: Mutex::default(),
            _changes: changes,
            subscriptions: Mutex::default(),
            listing_timeout: source.start_timeout,
            limits: launch.limits,
            is_shared: source.sharing != Sharing::Client,
        };
        server.ask_for_logs(launch.abilities.log_level);
        Ok(server)
    }

    /// Sends a request that belongs to no caller.
    fn send(&self, method: &str, params: ObjectWriter) -> Result<Pending> {
        let params = params.with_some("_meta", self.context.as_ref().map(Context::unattended));
        self.connection.exchange().request(method, Listener::Nobody, None, |_| params.finish())
    }

    async fn tools(&self) -> Result<Listing> {
        let mut listing = Listing::new(self.session.era, self.limits, self.mirrors_arguments);
        if self.session.server.capabilities.tools.is_some() {
            let mut cursor = listing.add_page(&self.page(None).await?)?;
            while let Some(next) = cursor {
                cursor = listing.add_page(&self.page(Some(&next)).await?)?;
            }
        }
        Ok(listing)
    }

    async fn page(&self, cursor: Option<&str>) -> Result<JsonText> {
        let pending = self.send("tools/list", ObjectWriter::default().with_some("cursor", cursor))?;
        let Ok(reply) = tokio::time::timeout(self.listing_timeout, pending.reply()).await else {
            let limit = self.listing_timeout.as_millis();
            let message = format!("the server did not list its tools within startTimeoutMs, {limit} ms");
            let error = Error::new(ErrorCode::Timeout, message).with_hint("raise `startTimeoutMs`");
            return Err(self.connection.explain(error));
        };
        reply.map_err(|failure| {
            let error = Error::from(failure).context("cannot list the server's tools");
            match error.code() {
                ErrorCode::TooLarge
                | ErrorCode::NotSent
                | ErrorCode::Unauthorized
                | ErrorCode::AddressRefused
                | ErrorCode::RedirectRefused => error,
                _ => (error.with_code(ErrorCode::Upstream))
                    .with_hint("check the server's settings and credentials, and try again"),
            }
        })
    }
}

#[async_trait]
impl RunningTool for Server {
    async fn discover(&self) -> Result<Discovery> {
        let server = &self.session.server;
        let kinds = [OfferingKind::Resource, OfferingKind::Template, OfferingKind::Prompt];
        let offerings = join_all(kinds.map(|kind| self.offerings(kind))).map(Ok);
        let (listing, offerings) = tokio::try_join!(self.tools(), offerings)?;
        let (mut capture, mut warnings) = listing.finish();
        for found in offerings {
            capture.offerings.extend(found.offerings);
            warnings.extend(found.warnings);
        }
        warnings.extend(self.connection.exchange().router.refusals());
        let about = server.server_info.iter().flat_map(|info| [&info.description, &info.title]);
        capture.description =
            about.flatten().find(|text| !text.trim().is_empty()).cloned().unwrap_or_default();
        capture.instructions = server.instructions.clone().unwrap_or_default();
        Ok(Discovery::new(Some(capture), warnings))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        let (subject, trace) = (Some(Subject::Call(&call)), call.trace.as_ref());
        let origin = Origin { credentials: &call.credentials, subject, trace };
        let ask = Ask {
            method: "tools/call",
            caller: &call.caller,
            meta: call.meta.as_ref(),
            origin,
            takes_task: false,
        };
        let params = CallParams { name: call.action.id().name(), arguments: &call.input, task: None };
        let outcome = match self.session.era == Era::Legacy && tasks::is_required_by(&call.action) {
            true => Box::pin(self.call_as_task(ask, params)).await,
            false => match self.ask(ask, &params).await {
                Err(error) if tasks::is_missed_by(&error) => Box::pin(self.call_as_task(ask, params)).await,
                outcome => outcome,
            },
        };
        let outcome = outcome.and_then(ToolResult::from_json);
        let switches = &self.connection.exchange().router.switches;
        switches.iter().fold(outcome, |outcome, switch| switch.explain(outcome))
    }

    async fn request(&self, request: Request) -> Result<JsonText> {
        self.operate(&request).await
    }

    /// A modern server keeps no roots: it asks in the request that needs them.
    fn roots_changed(&self) {
        let exchange = self.connection.exchange();
        if self.session.era == Era::Legacy && exchange.router.declared.roots.is_some() {
            exchange.router.roots.note_change();
            let _ = exchange.send(encode::notification("notifications/roots/list_changed", json!({})));
        }
    }

    fn process_id(&self) -> Option<u32> {
        self.connection.process_id()
    }

    fn is_running(&self) -> bool {
        self.connection.exchange().router.ended().is_none()
    }

    async fn stop(&self) {
        self.connection.close().await;
    }
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
