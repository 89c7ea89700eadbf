//! Puts a toolbox together from its ports.

use std::{
    collections::BTreeMap,
    path::PathBuf,
    sync::{Arc, Weak},
};

use kitbag_core::{Error, ErrorCode, Limits, OwnerId, Result, ToolId};
use kitbag_ports::{
    Authorizer, CallObserver, CredentialStore, Logger, SecretResolver, Silent, StateStore, ToolDriver,
    model::ModelProvider, script::ScriptEngine, wake::Workplace,
};

use crate::{
    OwnTool, RecoveryPolicy, SystemTool, Toolbox,
    approvals::Approvals,
    aside::Aside,
    audit,
    launcher::{ExtraEnv, Launcher},
    own_tools,
    people::{People, Provider},
    rates::Rates,
    records::Records,
    script_host::ScriptHost,
    secrets::{SecretPorts, Secrets},
    state::State,
    supervisor::{Recapture, RecoveryPolicies, Supervisor},
    system::SystemDriver,
    tasks::Tasks,
    toolbox::Inner,
    vectors::ModelSource,
};

/// The parts of a [`Toolbox`].
#[must_use]
pub struct ToolboxBuilder {
    store: Arc<dyn StateStore>,
    secrets: SecretPorts,
    drivers: Vec<Arc<dyn ToolDriver>>,
    system_tools: Vec<SystemTool>,
    added_tools: Vec<OwnTool>,
    logger: Arc<dyn Logger>,
    observers: Vec<Arc<dyn CallObserver>>,
    owner: OwnerId,
    limits: Limits,
    recovery: RecoveryPolicies,
    extra_env: ExtraEnv,
    search_model: ModelSource,
    search_path: Option<String>,
    projects: Option<Vec<PathBuf>>,
    left_out: Vec<ToolId>,
    private_paths: Vec<PathBuf>,
    script_engine: Option<Arc<dyn ScriptEngine>>,
    agents: Option<Arc<dyn crate::Agents>>,
    workplace: Workplace,
    workspaces: Option<PathBuf>,
    identity_provider: Option<Provider>,
}

impl Toolbox {
    /// Starts to put a toolbox together on `store`.
    pub fn builder(store: Arc<dyn StateStore>) -> ToolboxBuilder {
        ToolboxBuilder::new(store)
    }
}

impl ToolboxBuilder {
    fn new(store: Arc<dyn StateStore>) -> Self {
        Self {
            store,
            identity_provider: None,
            secrets: SecretPorts::default(),
            drivers: Vec::new(),
            system_tools: Vec::new(),
            added_tools: Vec::new(),
            logger: Arc::new(Silent),
            observers: Vec::new(),
            owner: OwnerId::local(),
            limits: Limits::default(),
            recovery: Box::new(|_| RecoveryPolicy::default()),
            extra_env: Box::new(|_| BTreeMap::new()),
            search_model: Box::new(|| Ok(None)),
            search_path: None,
            projects: None,
            left_out: Vec::new(),
            private_paths: Vec::new(),
            script_engine: None,
            agents: None,
            workplace: Workplace::default(),
            workspaces: None,
        }
    }

    /// Adds a driver. If several handle a source, the one that was added last runs it.
    pub fn driver(mut self, driver: impl ToolDriver) -> Self {
        self.drivers.insert(0, Arc::new(driver));
        self
    }

    /// Adds a tool of the embedding program's own. Users cannot edit, replace or connect it.
    pub fn system_tool(mut self, tool: SystemTool) -> Self {
        self.system_tools.push(tool);
        self
    }

    /// Adds a tool that is offered beside the built-in ones, such as `toolbox_search`. It is not part of the catalog.
    pub fn own_tool(mut self, tool: OwnTool) -> Self {
        self.added_tools.push(tool);
        self
    }

    /// Sets where secrets are kept. Without it, a tool's secrets can come only from `secretFrom`.
    pub fn credential_store(mut self, store: Arc<dyn CredentialStore>) -> Self {
        self.secrets.store = Some(store);
        self
    }

    /// Sets the resolver of the references in `secretFrom`. Without one, no reference has a value.
    pub fn secret_resolver(mut self, resolver: Arc<dyn SecretResolver>) -> Self {
        self.secrets.resolver = Some(resolver);
        self
    }

    /// Sets the OAuth client. Without one, no tool can log in.
    pub fn authorizer(mut self, authorizer: Arc<dyn Authorizer>) -> Self {
        self.secrets.authorizer = Some(authorizer);
        self
    }

    /// Sets the script engine. Without one, agents are not offered scripts, and no script can be saved.
    pub fn script_engine(mut self, engine: impl ScriptEngine) -> Self {
        self.script_engine = Some(Arc::new(engine));
        self
    }

    /// Lets runs start sub-agents, and lets workers resume sessions.
    pub fn agents(mut self, agents: impl crate::Agents) -> Self {
        self.agents = Some(Arc::new(agents));
        self
    }

    /// Sets the working folder of tools that do not name one. Runs and sessions remember it, and if they have such a
    /// tool, they can be resumed only in that folder.
    pub fn working_folder(mut self, folder: impl Into<PathBuf>) -> Self {
        // A path that is not text cannot be stored.
        self.workplace.folder = Some(folder.into()).filter(|it| it.to_str().is_some());
        self
    }

    /// Says which toolbox file its catalog mirrors. Runs and sessions remember it, so that a worker can read it again.
    pub fn mirror_of(mut self, file: impl Into<PathBuf>) -> Self {
        self.workplace.file = Some(file.into()).filter(|it| it.to_str().is_some());
        self
    }

    /// Sets the logger. Without one, nothing is logged.
    pub fn logger(mut self, logger: Arc<dyn Logger>) -> Self {
        self.logger = logger;
        self
    }

    /// Adds an observer of calls. Toolboxes can share one.
    pub fn observer(mut self, observer: Arc<dyn CallObserver>) -> Self {
        self.observers.push(observer);
        self
    }

    /// Sets whose catalog it is. The default is [`OwnerId::local`].
    pub fn owner(mut self, owner: OwnerId) -> Self {
        self.owner = owner;
        self
    }

    /// Sets the limits.
    pub fn limits(mut self, limits: Limits) -> Self {
        self.limits = limits;
        self
    }

    /// Supplies further environment variables for a tool, each time that it is started.
    pub fn extra_env(
        mut self,
        env: impl Fn(&ToolId) -> BTreeMap<String, String> + Send + Sync + 'static,
    ) -> Self {
        self.extra_env = Box::new(env);
        self
    }

    /// Sets how each tool's server is restarted after it ends by itself. `policy` is called again before every attempt.
    pub fn recovery(mut self, policy: impl Fn(&ToolId) -> RecoveryPolicy + Send + Sync + 'static) -> Self {
        self.recovery = Box::new(policy);
        self
    }

    /// Sets the embedding model for search by meaning. Only searching and indexing use it.
    pub fn search_model(self, model: Arc<dyn ModelProvider>) -> Self {
        self.search_model_from(move || Ok(Some(model.clone())))
    }

    /// Like [`Self::search_model`], for a model that can be added, replaced or removed later. `source` is called at
    /// each search.
    pub fn search_model_from(
        mut self,
        source: impl Fn() -> Result<Option<Arc<dyn ModelProvider>>> + Send + Sync + 'static,
    ) -> Self {
        self.search_model = Box::new(source);
        self
    }

    /// Sets the `PATH` that is remembered for the tools that this toolbox connects.
    pub fn search_path(mut self, path: impl Into<String>) -> Self {
        self.search_path = Some(path.into());
        self
    }

    /// Names the folders that count as the caller's project. Views then leave out the tools that are for other
    /// projects, unless [one tool](crate::ViewRequest::only) is asked for.
    pub fn projects(mut self, folders: Vec<PathBuf>) -> Self {
        self.projects = Some(folders);
        self
    }

    /// Keeps a tool out of every view, also once it has been renamed.
    pub fn without(mut self, tool: ToolId) -> Self {
        self.left_out.push(tool);
        self
    }

    /// Names a file or a folder that no sandboxed tool may read, such as the one that holds the store.
    pub fn private_path(mut self, path: impl Into<PathBuf>) -> Self {
        self.private_paths.push(path.into());
        self
    }

    /// Sets the folder that holds sessions' [workspaces](crate::Workspace). It may be inside a private path.
    pub fn workspaces_in(mut self, folder: impl Into<PathBuf>) -> Self {
        self.workspaces = Some(folder.into());
        self
    }

    /// Lets people sign in with `provider`. While a person's agents or runs make calls, the provider is asked about
    /// that person again every `recheck_every`.
    pub fn identity_provider(
        mut self,
        provider: Arc<dyn kitbag_ports::IdentityProvider>,
        recheck_every: std::time::Duration,
    ) -> Self {
        self.identity_provider = Some(Provider { port: provider, recheck_every });
        self
    }

    /// Checks the program's tools, and makes the toolbox. Nothing is read or started yet.
    pub fn build(mut self) -> Result<Toolbox> {
        own_tools::check(&self.added_tools)?;
        let mut system = SystemDriver::default();
        let mut system_tools = BTreeMap::new();
        for tool in self.system_tools {
            let tool = system.register(tool, &self.limits)?;
            if let Some(twin) = system_tools.insert(tool.id().clone(), tool) {
                let message = format!("there are two system tools with the id `{}`", twin.id());
                return Err(Error::new(ErrorCode::InvalidDefinition, message).with_hint("rename one"));
            }
        }
        self.drivers.insert(0, Arc::new(system));
        let (logger, limits) = (self.logger, self.limits);
        let records = Arc::new(Records::new(self.store.clone(), self.owner.clone()));
        let state = Arc::new(State::new(self.store, self.owner, system_tools));
        let (unfinished, aside) = (Arc::<Tasks>::default(), Arc::<Aside>::default());
        let vault = self.secrets.store.clone();
        let people =
            People::new(records.clone(), vault, self.identity_provider, unfinished.clone(), logger.clone());
        let secrets = Secrets::new(self.secrets, state.clone(), unfinished.clone(), logger.clone());
        let launcher = Arc::new(Launcher {
            drivers: self.drivers,
            extra_env: self.extra_env,
            other_folder: self
                .workplace
                .folder
                .clone()
                .filter(|it| std::env::current_dir().ok().as_ref() != Some(it)),
            private_paths: self.private_paths,
            workspaces: self.workspaces,
            limits,
            logger: logger.clone(),
        });
        Ok(Toolbox(Arc::new_cyclic(|toolbox| Inner {
            supervisor: Supervisor::new(
                state.clone(),
                records.clone(),
                secrets.clone(),
                launcher.clone(),
                aside.clone(),
                self.recovery,
                recapture_in(toolbox.clone()),
            ),
            approvals: Approvals::new(records.clone(), secrets.clone(), self.observers.clone()),
            audit: audit::Log::new(records.clone(), logger.clone(), self.observers, limits.audit_entries),
            people,
            rates: Rates::new(records.clone()),
            links: Default::default(),
            room_for_runs: Default::default(),
            script_host: ScriptHost::new(self.script_engine, &limits),
            agents: self.agents,
            workplace: self.workplace,
            shape_samples: Default::default(),
            added_tools: self.added_tools,
            last_paged: Default::default(),
            aside,
            state,
            records,
            secrets,
            launcher,
            unfinished,
            logger,
            limits,
            search_model: self.search_model,
            search_path: self.search_path,
            projects: self.projects,
            left_out: self.left_out,
        })))
    }
}

/// The edit by which a tool with `follow` takes its server's changes.
fn recapture_in(toolbox: Weak<Inner>) -> Recapture {
    Box::new(move |tool, capture| {
        let toolbox = toolbox.upgrade().map(Toolbox);
        Box::pin(async move {
            let toolbox = toolbox.ok_or_else(|| Error::new(ErrorCode::Cancelled, "the toolbox is gone"))?;
            toolbox.recapture(&tool, capture, "follow").await.map(drop)
        })
    })
}
