//! A started server: its listing and its calls.

use std::{
    sync::{Arc, Mutex, PoisonError},
    time::Duration,
};

use kitbag_core::{
    Era, Error, ErrorCode, Input, JsonText, Limits, McpSource, ObjectWriter, Result, ToolResult,
};
use kitbag_ports::{Call, Caller, Discovery, Launch, LogLevel, RunningTool, async_trait};
use kitbag_wire::meta;
use serde::{Serialize, Serializer, ser::SerializeMap};
use serde_json::json;

use crate::{
    exchange::{Connection, Pending},
    handshake::{self, Session},
    link::is_remote,
    listing::Listing,
};

pub(crate) struct Server {
    connection: Connection,
    session: Session,
    /// What each modern request says of the client. It is empty in the legacy era.
    context: Vec<(&'static str, JsonText)>,
    /// The most talkative level that a legacy server has been set to.
    log_level: Mutex<Option<LogLevel>>,
    /// The open `subscriptions/listen` of a modern server.
    _subscription: Option<Pending>,
    listing_timeout: Duration,
    limits: Limits,
    /// Whether arguments are repeated in headers, as the modern era does over HTTP.
    mirrors_arguments: bool,
}

/// The parameters of `tools/call`, written straight into the message.
#[derive(Serialize)]
struct CallParams<'a> {
    name: &'a str,
    arguments: &'a Input,
    #[serde(rename = "_meta")]
    meta: CallMeta<'a>,
}

struct CallMeta<'a> {
    context: &'a [(&'static str, JsonText)],
    callers_own: Option<&'a JsonText>,
    log_level: Option<LogLevel>,
    progress_token: u64,
}

impl Serialize for CallMeta<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut map = serializer.serialize_map(None)?;
        for (key, value) in self.callers_own.iter().flat_map(|meta| meta.members()) {
            if !meta::PER_CONNECTION.contains(&key.as_str()) {
                map.serialize_entry(&key, value)?;
            }
        }
        for (key, value) in self.context {
            map.serialize_entry(key, value)?;
        }
        if let Some(level) = self.log_level {
            map.serialize_entry(meta::LOG_LEVEL, &level)?;
        }
        map.serialize_entry(meta::PROGRESS_TOKEN, &self.progress_token)?;
        map.end()
    }
}

impl Server {
    pub(crate) fn new(
        connection: Connection,
        session: Session,
        source: &McpSource,
        launch: &Launch,
    ) -> Result<Self> {
        let context = match session.era {
            Era::Legacy => Vec::new(),
            Era::Modern => vec![
                (meta::PROTOCOL_VERSION, JsonText::from_value(&json!(session.server.protocol_version))),
                (meta::CLIENT_INFO, JsonText::from_value(&json!(session.client.client_info))),
                (meta::CLIENT_CAPABILITIES, JsonText::from_value(&json!(session.client.capabilities))),
            ],
        };
        let mut server = Self {
            mirrors_arguments: session.era == Era::Modern && is_remote(source),
            connection,
            session,
            context,
            log_level: Mutex::default(),
            _subscription: None,
            listing_timeout: source.start_timeout,
            limits: launch.limits,
        };
        server._subscription = server.subscribe();
        server
            .connection
            .exchange()
            .router
            .mark_started()
            .map_err(|cause| handshake::failed(cause, source))?;
        Ok(server)
    }

    /// A legacy server announces changes unasked.
    fn subscribe(&self) -> Option<Pending> {
        let tools = self.session.server.capabilities.tools.as_ref()?;
        if self.session.era == Era::Legacy || tools.list_changed != Some(true) {
            return None;
        }
        let params = ObjectWriter::default().with("notifications", &json!({ "toolsListChanged": true }));
        self.request("subscriptions/listen", params).ok()
    }

    /// Sends a request that belongs to no call.
    fn request(&self, method: &str, params: ObjectWriter) -> Result<Pending> {
        let meta =
            self.context.iter().fold(ObjectWriter::default(), |meta, (key, value)| meta.with(key, value));
        let params = params.with_some("_meta", (!self.context.is_empty()).then(|| meta.finish()));
        self.connection.exchange().request(method, None, |_| params.finish())
    }

    async fn page(&self, cursor: Option<&str>) -> Result<JsonText> {
        let pending = self.request("tools/list", ObjectWriter::default().with_some("cursor", cursor))?;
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

    /// Asks for the log lines that `caller` wants. It gives the level if the request has to carry it.
    fn ask_for_logs(&self, caller: &Arc<dyn Caller>) -> Option<LogLevel> {
        let wanted = caller.abilities().log_level?;
        if self.session.era == Era::Modern {
            return Some(wanted);
        }
        let mut level = self.log_level.lock().unwrap_or_else(PoisonError::into_inner);
        if self.session.server.capabilities.logging.is_some() && level.is_none_or(|level| wanted < level) {
            *level = Some(wanted);
            // The call goes ahead whatever the answer is.
            let request = self.request("logging/setLevel", ObjectWriter::default().with("level", &wanted));
            drop(request.map(Pending::without_cancelling));
        }
        None
    }
}

#[async_trait]
impl RunningTool for Server {
    async fn discover(&self) -> Result<Discovery> {
        let server = &self.session.server;
        let mut listing = Listing::new(self.session.era, self.limits, self.mirrors_arguments);
        if server.capabilities.tools.is_some() {
            let mut cursor = listing.add_page(&self.page(None).await?)?;
            while let Some(next) = cursor {
                cursor = listing.add_page(&self.page(Some(&next)).await?)?;
            }
        }
        let (mut capture, warnings) = listing.finish();
        let about = server.server_info.iter().flat_map(|info| [&info.description, &info.title]);
        capture.description =
            about.flatten().find(|text| !text.trim().is_empty()).cloned().unwrap_or_default();
        capture.instructions = server.instructions.clone().unwrap_or_default();
        Ok(Discovery::new(Some(capture), warnings))
    }

    async fn call(&self, call: Call) -> Result<ToolResult> {
        let log_level = self.ask_for_logs(&call.caller);
        let pending = self.connection.exchange().request("tools/call", Some(&call), |id| CallParams {
            name: call.action.id().name(),
            arguments: &call.input,
            meta: CallMeta {
                context: &self.context,
                callers_own: call.meta.as_ref(),
                log_level,
                progress_token: id,
            },
        })?;
        drop(call.input);
        let result = pending.reply().await?;
        if self.session.era == Era::Modern && wants_input(&result) {
            let message = "the server needs an answer from the client to finish the call";
            return Err(Error::new(ErrorCode::Upstream, message)
                .with_hint("give it all that it needs in the input, or use the server without Kitbag"));
        }
        ToolResult::from_json(result)
    }

    fn is_running(&self) -> bool {
        self.connection.exchange().router.ended().is_none()
    }

    async fn stop(&self) {
        self.connection.close().await;
    }
}

/// The search spares nearly every result a second parse.
fn wants_input(result: &JsonText) -> bool {
    const INPUT_REQUIRED: &str = r#""input_required""#;
    result.as_str().contains(INPUT_REQUIRED)
        && result.members().get("resultType").is_some_and(|kind| kind.get() == INPUT_REQUIRED)
}
