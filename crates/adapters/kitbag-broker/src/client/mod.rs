//! The driver that joins a broker's servers, and starts the broker if there is none.

mod connection;
mod joined;

use std::{ffi::OsString, io, sync::Arc, time::Duration};

use kitbag_core::{JsonText, McpSource, McpTransport, Result, Sharing, Source};
use kitbag_ports::{
    Caller, ExposeSecret, Launch, Level, LoggerExt, Question, QuestionKind, Retired, RunningTool, ToolDriver,
    async_trait, fields,
};
use kitbag_process::{Program, spawn_detached, this_program};
use serde::Deserialize;
use tokio::time::{Instant, sleep, timeout};

pub(crate) use self::connection::Connection;
use self::joined::Joined;
use crate::{
    Brokers,
    place::ANSWER_TIMEOUT,
    protocol::{self, Identity, Join, Work},
    socket::{self, Peer},
};

const RETRY: Duration = Duration::from_millis(5);
/// How many times to try joining. A broker that is about to exit can accept a connection and then drop it.
const ATTEMPTS: usize = 3;
/// How long a client has to name its roots.
const ROOTS_TIMEOUT: Duration = Duration::from_secs(5);

/// How to start this program again so that it calls [`Brokers::serve`].
#[derive(Clone, Debug, Default)]
pub struct Invocation {
    /// The program's arguments.
    pub args: Vec<String>,
    /// The broker's whole environment. No server inherits it.
    pub env: Vec<(String, OsString)>,
}

/// Runs the stdio MCP servers whose `sharing` is `shared` in a home's broker.
pub struct BrokerDriver<D> {
    brokers: Brokers,
    invocation: Invocation,
    local: D,
}

impl<D: ToolDriver> BrokerDriver<D> {
    /// `local` starts a server in this process. It is used for a trial start, and when no broker can be reached.
    pub fn new(brokers: Brokers, invocation: Invocation, local: D) -> Self {
        Self { brokers, invocation, local }
    }

    /// Joins the tool's server. The outer error means that no broker could be reached, and the inner one that the
    /// server failed to start.
    async fn join(&self, launch: &Launch) -> io::Result<Result<Arc<dyn RunningTool>>> {
        let roots = roots_of(launch.standing.as_ref().or(launch.first_caller.as_ref())).await;
        for _ in 0..ATTEMPTS {
            let join = request_for(launch, roots.clone())
                .ok_or_else(|| io::Error::other("its folder or a variable is not text"))?;
            let connection =
                Connection::open(self.reach().await?, launch.events.clone(), launch.logger.clone());
            timeout(ANSWER_TIMEOUT, connection.request(Work::Greet, None)).await.map_err(|_| silent())?.ok();
            match connection.request(Work::Join(Box::new(join)), None).await {
                Ok(process) => {
                    return Ok(Ok(Arc::new(Joined::new(
                        connection,
                        protocol::from_json(&process).ok().flatten(),
                    ))));
                }
                Err(_) if connection.is_lost() => {}
                Err(error) => return Ok(Err(error)),
            }
        }
        Err(io::Error::other("the broker ends again and again"))
    }

    /// Connects to the broker. If several processes find none running, the one that gets the lock starts it.
    async fn reach(&self) -> io::Result<Peer> {
        let (deadline, mut starting) = (Instant::now() + ANSWER_TIMEOUT, None);
        while Instant::now() < deadline {
            let may_start = if starting.is_none() { self.brokers.try_lock("starting")? } else { None };
            match socket::connect(&self.brokers.socket()).await {
                Err(error)
                    if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::ConnectionRefused) => {
                }
                reached => return reached,
            }
            if may_start.is_some() {
                spawn_detached(&this_program(), &self.invocation.args, &self.invocation.env)?;
                starting = may_start;
            }
            sleep(RETRY).await;
        }
        Err(silent())
    }
}

fn silent() -> io::Error {
    io::Error::other("the broker does not answer")
}

#[async_trait]
impl<D: ToolDriver> ToolDriver for BrokerDriver<D> {
    fn handles(&self, source: &Source) -> bool {
        self.shares(source)
    }

    fn shares(&self, source: &Source) -> bool {
        cfg!(unix)
            && source.process().is_some()
            && source.mcp().is_some_and(|mcp| mcp.sharing == Sharing::Shared)
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        if launch.shared_as.is_some() {
            match self.join(&launch).await {
                Ok(started) => return started,
                Err(cause) => launch.logger.error(
                    "a shared server is started for this process alone",
                    fields![reason = cause.to_string()],
                ),
            }
        }
        self.local.start(launch).await
    }

    async fn retire(&self, servers: &[Retired]) {
        self.brokers.retire(servers).await;
    }
}

/// Asks the client for its roots. A server may keep the roots that it is given, so only clients with the same roots can
/// share it.
async fn roots_of(client: Option<&Arc<dyn Caller>>) -> Option<Vec<String>> {
    #[derive(Deserialize)]
    struct Roots {
        roots: Vec<Root>,
    }
    #[derive(Deserialize)]
    struct Root {
        uri: String,
    }
    let question = Question::new(QuestionKind::Roots, JsonText::from_value(&serde_json::json!({})));
    let asking = client.filter(|it| it.abilities().answers(QuestionKind::Roots))?.ask(question);
    let Roots { roots } = protocol::from_json(&timeout(ROOTS_TIMEOUT, asking).await.ok()?.ok()?).ok()?;
    Some(roots.into_iter().map(|root| root.uri).collect())
}

fn request_for(launch: &Launch, roots: Option<Vec<String>>) -> Option<Join> {
    let source = &launch.tool.definition().source;
    let (mut mcp, mut process) = (source.mcp()?.clone(), source.process()?.clone());
    if process.follows_caller() {
        process.cwd = Some(std::env::current_dir().ok().filter(|it| it.to_str().is_some())?);
    }
    let variables = Program::new(&process).variables_in_use()?;
    // Each client filters the actions itself, so `allow` and `deny` are not sent.
    (mcp.transport, mcp.allow, mcp.deny) = (McpTransport::Stdio(process), Vec::new(), Vec::new());
    let secrets = launch
        .credentials
        .secrets
        .iter()
        .map(|(name, value)| (name.clone(), value.expose_secret().to_owned()));
    let identity = Identity {
        tool: launch.tool.id().clone(),
        shared_as: launch.shared_as.clone()?,
        program: McpSource::new(mcp.transport.clone()).into(),
        variables,
        extra_env: launch.extra_env.clone(),
        secrets: secrets.collect(),
        search_path: launch.search_path.clone(),
        private_paths: launch.private_paths.clone(),
        abilities: launch.abilities.clone(),
        roots,
        message_bytes: launch.limits.message_bytes,
        json_depth: launch.limits.json_depth,
        listing_pages: launch.limits.listing_pages,
    };
    let log_level =
        [Level::Debug, Level::Info, Level::Warn].into_iter().find(|level| launch.logger.enabled(*level));
    Some(Join { identity, source: mcp.into(), era: launch.tool.capture().and_then(|it| it.era), log_level })
}
