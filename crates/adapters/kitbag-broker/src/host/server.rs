//! One server, with the clients that use it.

use std::{
    collections::HashMap,
    sync::{Arc, OnceLock, Weak},
    time::Duration,
};

use futures_util::{
    FutureExt,
    future::{BoxFuture, Shared},
};
use kitbag_core::{
    Action, ActionDefinition, Capture, Era, Error, ErrorCode, Limits, Result, Tool, ToolDefinition,
};
use kitbag_ports::{
    Credentials, Field, FieldValue, Launch, Level, Logger, RunningTool, ToolDriver, ToolEvent,
};
use parking_lot::Mutex;
use tokio::{task::AbortHandle, time::Instant};

use super::relay::{ClientLink, FixedRoots};
use crate::protocol::{Identity, Join, ToClient};

/// How long a server runs without a client, unless its source says otherwise.
const IDLE: Duration = Duration::from_secs(600);
/// How long the clients of a retired server have to leave it. They check for changes four times a second, unless they
/// are suspended.
const RETIREMENT_GRACE: Duration = Duration::from_secs(2);

pub(super) struct Server {
    pub(super) identity: Identity,
    pub(super) limits: Limits,
    pub(super) era: Option<Era>,
    definition: ToolDefinition,
    started: Shared<BoxFuture<'static, Result<Arc<dyn RunningTool>>>>,
    starting: AbortHandle,
    outcome: Arc<OnceLock<Option<Arc<dyn RunningTool>>>>,
    state: Arc<Mutex<State>>,
}

struct State {
    clients: Vec<(Weak<ClientLink>, Option<Level>)>,
    calls: usize,
    last_used: Instant,
    idle_timeout: Duration,
    retired_at: Option<Instant>,
    actions: HashMap<String, Action>,
}

impl State {
    fn clients(&self) -> impl Iterator<Item = (Arc<ClientLink>, Option<Level>)> {
        self.clients.iter().filter_map(|(client, level)| Some((client.upgrade()?, *level)))
    }
}

/// Counts as a use of the server for as long as it is held.
pub(super) struct Use(Arc<Mutex<State>>);

impl Drop for Use {
    fn drop(&mut self) {
        let mut state = self.0.lock();
        (state.calls, state.last_used) = (state.calls - 1, Instant::now());
    }
}

impl Server {
    pub(super) fn start(
        driver: &Arc<dyn ToolDriver>,
        join: Join,
        client: &Arc<ClientLink>,
    ) -> Result<Arc<Self>> {
        let (identity, last_used) = (join.identity.clone(), Instant::now());
        let state = State {
            clients: Vec::new(),
            calls: 0,
            last_used,
            idle_timeout: IDLE,
            retired_at: None,
            actions: HashMap::new(),
        };
        let (state, definition) =
            (Arc::new(Mutex::new(state)), ToolDefinition::new(identity.tool.clone(), join.source.clone()));
        let mut capture = Capture::default();
        capture.era = join.era;
        let mut launch = Launch::new(Tool::new(definition.clone(), Some(capture.into()))?.into());
        let add_secret = |all: Credentials, (name, value): (_, String)| all.with(name, value);
        launch.credentials =
            identity.secrets.clone().into_iter().fold(Credentials::default(), add_secret).into();
        launch.variables = Some(identity.variables.clone());
        launch.extra_env = identity.extra_env.clone();
        launch.search_path = identity.search_path.clone();
        launch.private_paths = identity.private_paths.clone();
        launch.limits.message_bytes = identity.message_bytes;
        launch.limits.json_depth = identity.json_depth;
        launch.limits.listing_pages = identity.listing_pages;
        // The client's gate has already checked the number of values in each input.
        launch.limits.input_values = usize::MAX;
        launch.abilities = identity.abilities.clone();
        launch.standing = identity.roots.as_deref().map(|roots| Arc::new(FixedRoots::new(roots)) as _);
        launch.logger = Arc::new(ClientLogger(state.clone()));
        let shared_state = state.clone();
        launch.events = Arc::new(move |event| broadcast(&shared_state.lock(), &event));

        let (driver, limits, outcome) = (driver.clone(), launch.limits, Arc::<OnceLock<_>>::default());
        let noted = outcome.clone();
        // The start runs in its own task, so that it goes on if the client that asked for it leaves.
        let task = tokio::spawn(async move {
            let started = driver.start(launch).await;
            noted.get_or_init(|| started.as_ref().ok().cloned());
            started
        });
        let stopped = |_| {
            Err(Error::new(ErrorCode::NotSent, "the server was stopped while it started")
                .with_hint("call it again"))
        };
        let (starting, started) =
            (task.abort_handle(), task.map(move |joined| joined.unwrap_or_else(stopped)).boxed().shared());
        let server = Self { identity, limits, era: join.era, definition, started, starting, outcome, state };
        server.add(client, &join);
        Ok(Arc::new(server))
    }

    pub(super) fn add(&self, client: &Arc<ClientLink>, join: &Join) {
        let mut state = self.state.lock();
        state.clients.retain(|(client, _)| client.strong_count() > 0);
        state.clients.push((Arc::downgrade(client), join.log_level));
        state.idle_timeout = join.source.mcp().and_then(|mcp| mcp.idle_timeout).unwrap_or(IDLE);
    }

    pub(super) fn remove(&self, client: &Arc<ClientLink>) {
        self.state.lock().clients.retain(|(other, _)| other.as_ptr() != Arc::as_ptr(client));
    }

    pub(super) fn clients(&self) -> Vec<Arc<ClientLink>> {
        self.state.lock().clients().map(|(client, _)| client).collect()
    }

    pub(super) fn begin_use(&self) -> Use {
        self.state.lock().calls += 1;
        Use(self.state.clone())
    }

    pub(super) async fn started(&self) -> Result<Arc<dyn RunningTool>> {
        self.started.clone().await
    }

    pub(super) fn ready(&self) -> Option<&Arc<dyn RunningTool>> {
        self.outcome.get()?.as_ref()
    }

    /// A placeholder action of this name. The driver of a stdio server needs only the name.
    pub(super) fn action(&self, name: &str) -> Result<Action> {
        if let Some(known) = self.state.lock().actions.get(name) {
            return Ok(known.clone());
        }
        let capture = Capture::new([ActionDefinition::new(name.parse()?, "")]);
        let mut definition = self.definition.clone();
        // Use the bare source, whose actions have a prefix. Without one, the name could clash with one of Kitbag's own
        // tools.
        definition.source = self.identity.program.clone();
        let action = Tool::new(definition, Some(capture.into()))?.action(name).cloned();
        let action = action
            .ok_or_else(|| Error::new(ErrorCode::NotSent, format!("`{name}` is no name for an action")))?;
        self.state.lock().actions.insert(name.to_owned(), action.clone());
        Ok(action)
    }

    /// Whether the server failed to start, or has ended since.
    pub(super) fn has_ended(&self) -> bool {
        self.outcome.get().is_some_and(|started| started.as_ref().is_none_or(|running| !running.is_running()))
    }

    pub(super) fn takes_clients(&self) -> bool {
        !self.has_ended() && self.state.lock().retired_at.is_none()
    }

    pub(super) fn retire(&self) {
        self.state.lock().retired_at.get_or_insert_with(Instant::now);
    }

    pub(super) fn is_unwanted(&self) -> bool {
        let (has_ended, state) = (self.has_ended(), self.state.lock());
        let has_no_clients = state.clients().next().is_none();
        let is_over = match state.retired_at {
            Some(time) => has_no_clients || time.elapsed() > RETIREMENT_GRACE,
            None => has_no_clients && state.last_used.elapsed() >= state.idle_timeout,
        };
        state.calls == 0 && (has_ended || is_over)
    }

    pub(super) async fn stop(&self) {
        self.starting.abort();
        if !self.has_ended() {
            broadcast(&self.state.lock(), &ToolEvent::Stopped);
        }
        if let Ok(running) = self.started().await {
            running.stop().await;
        }
    }
}

fn broadcast(state: &State, event: &ToolEvent) {
    for (client, _) in state.clients() {
        match event {
            ToolEvent::Ended(error) => client.send(&ToClient::Ended(error.clone().into())),
            ToolEvent::Stopped => client.send(&ToClient::Stopped),
            ToolEvent::Changed => client.send(&ToClient::Changed),
            ToolEvent::ResourceUpdated(uri) if !client.subscriptions.lock().is_empty() => {
                client.send_unless_behind(&ToClient::Updated { uri: uri.clone() });
            }
            _ => {}
        }
    }
}

/// A logger that forwards to the server's clients, since the broker has no log of its own.
struct ClientLogger(Arc<Mutex<State>>);

impl ClientLogger {
    fn of(&self, level: Level) -> Vec<Arc<ClientLink>> {
        let wants = |(client, least): (Arc<ClientLink>, Option<Level>)| (least? <= level).then_some(client);
        self.0.lock().clients().filter_map(wants).collect()
    }
}

impl Logger for ClientLogger {
    fn enabled(&self, level: Level) -> bool {
        !self.of(level).is_empty()
    }

    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]) {
        let shown = |(key, value): &Field<'_>| match value {
            FieldValue::Text(text) => format!(", {key}: {text}"),
            FieldValue::Integer(number) => format!(", {key}: {number}"),
            FieldValue::Bool(flag) => format!(", {key}: {flag}"),
        };
        for client in self.of(level) {
            client.send_unless_behind(&ToClient::Remark {
                level,
                text: fields.iter().map(shown).fold(message.to_owned(), |all, it| all + &it),
            });
        }
    }

    fn child(&self, _: &[Field<'_>]) -> Arc<dyn Logger> {
        Arc::new(Self(self.0.clone()))
    }
}
