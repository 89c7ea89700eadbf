//! The settings of a team server.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, OwnerId, Remedy, Result, ToolDefinition};
use kitbag_engine::{ManagePolicy, Toolbox, Worker};
use kitbag_ports::{Logger, Silent, StateStore};

use crate::{AgentConfigs, ApiDocuments, Metrics, SignInTerms};

type Toolboxes = Arc<dyn Fn(&OwnerId) -> Result<Toolbox> + Send + Sync>;

/// The owners on one store, each served to the holders of its [`Tokens`](crate::Tokens).
///
/// By default an admin can register only tools that use nothing of the server but the public network.
#[must_use]
pub struct Team {
    pub(super) store: Arc<dyn StateStore>,
    pub(super) toolbox_of: Toolboxes,
    pub(super) logger: Arc<dyn Logger>,
    pub(super) metrics: Option<Arc<Metrics>>,
    pub(super) manages_over_mcp: bool,
    pub(super) sign_in: Option<SignInTerms>,
    pub(super) api_documents: Option<Arc<dyn ApiDocuments>>,
    pub(super) agent_configs: Option<Arc<dyn AgentConfigs>>,
    worker: Option<Worker>,
    pub(super) allows_local_tools: bool,
    allows_private_addresses: bool,
}

impl Team {
    /// `toolbox_of` builds an owner's toolbox on `store`. It is called at the owner's first request, and again after the owner
    /// has been idle.
    pub fn new(
        store: Arc<dyn StateStore>,
        toolbox_of: impl Fn(&OwnerId) -> Result<Toolbox> + Send + Sync + 'static,
    ) -> Self {
        Self {
            store,
            toolbox_of: Arc::new(toolbox_of),
            logger: Arc::new(Silent),
            metrics: None,
            sign_in: None,
            api_documents: None,
            agent_configs: None,
            worker: None,
            manages_over_mcp: false,
            allows_local_tools: false,
            allows_private_addresses: false,
        }
    }

    /// Sets where failures of the server's own are logged. Clients are not told their details.
    pub fn with_logger(self, logger: Arc<dyn Logger>) -> Self {
        Self { logger, ..self }
    }

    /// Serves `metrics` at `/metrics`, to the admins of the `local` owner. Each toolbox needs them as an observer.
    pub fn with_metrics(self, metrics: Arc<Metrics>) -> Self {
        Self { metrics: Some(metrics), ..self }
    }

    /// Lets people sign in, with the identity provider that its toolboxes are built with.
    pub fn with_sign_in(self, terms: SignInTerms) -> Self {
        Self { sign_in: Some(terms), ..self }
    }

    /// Lets admins add a tool from an OpenAPI document.
    pub fn with_api_documents(self, documents: Arc<dyn ApiDocuments>) -> Self {
        Self { api_documents: Some(documents), ..self }
    }

    /// Lets the user of a [sign-in link](crate::HttpServer::sign_in_links) import from and install into agents' configs.
    pub fn with_agent_configs(self, configs: Arc<dyn AgentConfigs>) -> Self {
        Self { agent_configs: Some(configs), ..self }
    }

    /// Sets the worker that advances runs while the server is running. The default worker gets its toolboxes from `toolbox_of`.
    pub fn with_worker(self, worker: Worker) -> Self {
        Self { worker: Some(worker), ..self }
    }

    pub(super) fn take_worker(&mut self) -> Worker {
        let toolbox_of = Arc::clone(&self.toolbox_of);
        let worker = || Worker::new(Arc::clone(&self.store), move |owner: &OwnerId| toolbox_of(owner));
        self.worker.take().unwrap_or_else(worker).with_logger(Arc::clone(&self.logger))
    }

    /// Whether admin tokens get the management tools over MCP.
    pub fn manage_over_mcp(self, manages_over_mcp: bool) -> Self {
        Self { manages_over_mcp, ..self }
    }

    /// Whether admins may register tools that run a program, or read the server's files or environment.
    /// That gives each of them all that the server's process can do.
    pub fn allow_local_tools(self, allows_local_tools: bool) -> Self {
        Self { allows_local_tools, ..self }
    }

    /// Whether the tools that admins register may dial loopback and private addresses.
    pub fn allow_private_addresses(self, allows_private_addresses: bool) -> Self {
        Self { allows_private_addresses, ..self }
    }

    pub(super) fn policy(&self) -> ManagePolicy {
        let policy = ManagePolicy::default();
        let policy = if self.allows_local_tools { policy } else { policy.registering(network_only) };
        if self.allows_private_addresses { policy } else { policy.public_only() }
    }
}

fn network_only(definition: &ToolDefinition) -> Result<()> {
    let Some(local_use) = definition.source.local_use() else { return Ok(()) };
    let message =
        format!("tool `{}` {local_use} on the server, so only its operator may set it up", definition.id);
    Err(Error::new(ErrorCode::Forbidden, message).with_remedy(Remedy::AllowLocalTools))
}
