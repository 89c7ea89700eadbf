//! What an error is about and what would put it right, as values that a program can act on.

use std::{fmt, sync::OnceLock};

use crate::{ActionId, LoadoutName, RunId, Selector, SessionId, ToolId};

/// What an [`Error`](crate::Error) is about.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// A tool, which may not exist.
    Tool(ToolId),
    /// An action.
    Action(ActionId),
    /// A loadout, which may not exist.
    Loadout(LoadoutName),
    /// An entry of a loadout that matches nothing.
    Selector(Selector),
    /// A session of the agent, which may not exist.
    Session(SessionId),
}

/// A next step that each program offers in its own way: as a command, a button or a setting.
///
/// It is displayed in neutral words, such as "connect `git`", unless the program has given its own with
/// [`Remedy::set_renderer`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Remedy {
    // Tools and their secrets
    /// Define a tool by hand.
    AddTool,
    /// Use an OpenAPI document as a tool's source.
    AddOpenApi,
    /// Switch a tool on.
    Enable(ToolId),
    /// Connect a tool, with the secrets that it lacks.
    Connect(ToolId),
    /// Give a connected tool all of its secrets again.
    ConnectAgain(ToolId),
    /// Delete what is stored for a tool, and connect it afresh.
    Reconnect(ToolId),
    /// Give secrets to a tool that has no login.
    GiveSecrets(ToolId),
    /// Replace secrets that the source has refused.
    ReplaceSecrets(ToolId),
    /// Give the secret that the message names.
    GiveSecret,
    /// Declare a header that carries a token.
    AddSecretHeader,
    /// Leave secrets to the user, since a model must never hold them.
    LeaveSecretsToUser,
    /// Log a tool in, asking for these scopes on top of the usual ones.
    LogIn {
        /// The tool.
        tool: ToolId,
        /// The scopes that the source asked for.
        scopes: Vec<String>,
    },
    /// Log in or give a secret again, whichever the source uses.
    Authenticate,
    /// Wait for the user to connect a tool, which a model cannot do.
    AwaitConnection {
        /// The tool.
        tool: ToolId,
        /// Whether a login is all that it lacks.
        needs_login: bool,
    },
    /// Let a server ask for `sampling` or for `roots`.
    AllowQuestion(&'static str),
    /// Let a server use the agent's model, so that it offers all of its actions.
    AllowSampling,
    /// Let an import fetch the documents that it refers to.
    AllowRemoteRefs,
    /// Agree that a tool's calls and secrets may go to a further origin.
    AllowOrigin {
        /// The tool.
        tool: ToolId,
        /// The scheme, host and port.
        origin: String,
    },
    /// Use an address that the policy allows, or change the policy.
    AllowAddress,
    /// Give a GraphQL schema as a file, in place of introspection.
    GiveSchemaFile,
    /// Give a GraphQL schema as a file. The wording also names the formats that are accepted.
    GiveSchemaInAnyFormat,
    /// Give this file as the GraphQL schema.
    MoveToSchema,
    /// Give this file as the GraphQL operations.
    MoveToOperations,

    // Changes at a source
    /// Read again what a source offers.
    Refresh,
    /// Look at how a source differs from its capture.
    SeeDrift,
    /// Look at what a source has changed, and accept it.
    AcceptDrift(ToolId),
    /// Import a GraphQL source again, with one action for each mutation.
    SplitMutations(ToolId),
    /// Make a change although it takes a protection away.
    AgreeToLosses,

    // Looking things up
    /// Look at the catalog's tools.
    ListTools,
    /// Look at the ids of the catalog's actions.
    ListActions,
    /// Look at an action's arguments.
    ShowArguments,
    /// Look at the catalog's loadouts.
    ListLoadouts,
    /// Look at the catalog's history.
    ListRevisions,

    // Approvals
    /// Approve the request with this id.
    Approve(String),
    /// Look at the requests that wait for an approval.
    ListApprovals,
    /// Answer some of the requests that wait.
    SettleApprovals,
    /// Leave a change of the catalog to the user.
    AskUserToManage,

    // Files and projects
    /// Apply the file as a toolbox file.
    ApplyToolboxFile,
    /// Import the file as an MCP client's config.
    ImportClientConfig,
    /// Write Kitbag's entry into this client's config by hand.
    InstallByHand(String),
    /// Look at what a project would run, and trust it.
    ReviewProject,
    /// Ask explicitly for servers to be removed from a project's own client config too.
    ReplaceInProject,
    /// Trust a project again after an edit.
    TrustProject,
    /// Lock what a project's sources offer now.
    UpdateLock,
    /// Make a project's lock file anew.
    RemakeLock,

    // People
    /// Tell a team server under which URL it is reached.
    GivePublicUrl,
    /// Look at who is granted what.
    ListGrants,
    /// Look at the people who have signed in.
    ListPeople,

    // The store and the vault
    /// Make a damaged store anew, from the copy of its catalog.
    RecoverStore,
    /// Make the vault, by storing a secret.
    CreateVault,
    /// Make a key for a new vault.
    GenerateVaultKey,
    /// Make a key, and encrypt the vault under it.
    MoveVaultToNewKey,
    /// Keep the vault's key somewhere other than the OS keychain.
    UseKeyFile,

    // Models and sessions
    /// Add a first model.
    AddModel,
    /// Look at the named models.
    ListModels,
    /// Make a model, such as this one, the default.
    ChooseDefaultModel(String),
    /// Store a model's key again.
    GiveModelKey(String),
    /// Replace a key that the model's provider has refused.
    ReplaceModelKey,
    /// Download the model for search by meaning.
    PullModel,
    /// Download the files that a model's folder lacks.
    PullModelFiles,
    /// Look at the agent's sessions.
    ListSessions,
    /// Go on with a session's run.
    ResumeSession(SessionId),
    /// Go on with a session's run, under a greater budget.
    RaiseBudget(SessionId),
    /// Finish or cancel a session's run.
    EndRun(SessionId),
    /// Stop a session's run.
    CancelSession(SessionId),
    /// Start another run in a session.
    GiveTask(SessionId),

    // Scripts
    /// Look at the runs of scripts.
    ListRuns,
    /// Go on with a script's run.
    ResumeRun(RunId),
    /// Answer the question that a run waits on.
    AnswerRun(RunId),
    /// Look at the schedules.
    ListSchedules,

    // Serving
    /// Look at the access tokens.
    ListTokens,
    /// Get a first access token.
    GetToken,
    /// Get an access token in place of one that no longer works.
    ReplaceToken,
    /// Use a token that has the role `admin`.
    UseAdminToken,
    /// Get a new link to the console.
    GetConsoleLink,
    /// Serve over TLS, or behind a proxy that provides it.
    ProvideTls,
    /// Have the operator add a tool that runs on the server, or allow such tools.
    AllowLocalTools,
    /// Have the operator add a tool at a private address, or allow such addresses.
    AllowPrivateAddresses,
}

type Renderer = fn(&Remedy) -> Option<String>;

static RENDERER: OnceLock<Renderer> = OnceLock::new();

impl Remedy {
    /// Has `renderer` word every remedy from now on. Where it gives `None`, the neutral words are used.
    ///
    /// The renderer applies to the whole process, since remedies also come from parsers, stores and the vault, which
    /// belong to no toolbox, and end up inside warnings, logs and tools' results. So it is for a program to call, at
    /// its start, and not for a library. Only the first call counts, and returns `true`.
    ///
    /// ```
    /// use kitbag_core::{ConnectionStatus, Remedy};
    ///
    /// let git = "git".parse()?;
    /// let refusal = || ConnectionStatus::Disconnected.admit(&git).unwrap_err();
    /// assert_eq!(refusal().remedy(), Some(&Remedy::Connect(git.clone())));
    /// assert_eq!(refusal().hint(), Some("connect `git`"));
    ///
    /// Remedy::set_renderer(|remedy| match remedy {
    ///     Remedy::Connect(tool) => Some(format!("open Settings, and connect {tool}")),
    ///     _ => None,
    /// });
    /// assert_eq!(refusal().hint(), Some("open Settings, and connect git"));
    /// # Ok::<(), kitbag_core::Error>(())
    /// ```
    pub fn set_renderer(renderer: fn(&Self) -> Option<String>) -> bool {
        RENDERER.set(renderer).is_ok()
    }

    /// The remedy in neutral words, without any program's commands or flags, even if a renderer is set.
    pub fn in_plain_words(&self) -> String {
        fmt::from_fn(|f| self.write_neutral(f)).to_string()
    }

    fn write_neutral(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::AddTool => f.write_str("define the tool by hand"),
            Self::AddOpenApi => f.write_str("define a tool that has it as its source"),
            Self::Enable(tool) => write!(f, "enable `{tool}`"),
            Self::Connect(tool) => write!(f, "connect `{tool}`"),
            Self::ConnectAgain(tool) => write!(f, "connect `{tool}` again, with all of its secrets"),
            Self::Reconnect(tool) => write!(f, "disconnect `{tool}`, and then connect it"),
            Self::GiveSecrets(tool) => write!(f, "connect `{tool}` with its secrets"),
            Self::ReplaceSecrets(tool) => write!(f, "check its secrets, and connect `{tool}` with new ones"),
            Self::GiveSecret => f.write_str("connect the tool with that secret"),
            Self::LeaveSecretsToUser => f.write_str("the user gives secrets by connecting the tool"),
            Self::AddSecretHeader => f.write_str(
                "give it its token as a secret header, such as `Authorization` in `secretHeaders`",
            ),
            Self::LogIn { tool, scopes } if scopes.is_empty() => write!(f, "log in to `{tool}`"),
            Self::LogIn { tool, scopes } => {
                write!(f, "log in to `{tool}` with the scopes {}", scopes.join(", "))
            }
            Self::Authenticate => f.write_str("log in, or give the secret again"),
            Self::AwaitConnection { tool, needs_login: true } => {
                write!(f, "`{tool}` is disconnected until the user logs in to it")
            }
            Self::AwaitConnection { tool, .. } => {
                write!(f, "`{tool}` is disconnected until the user connects it")
            }
            Self::AllowQuestion(switch) => {
                write!(f, "the user can allow {switch} with `{switch} = true` in the tool's source")
            }
            Self::AllowSampling => f.write_str("allow that with `sampling = true` in its source"),
            Self::AllowRemoteRefs => f.write_str("`import.remoteRefs` follows references on the network"),
            Self::AllowOrigin { tool, origin } => write!(
                f,
                "the user can send calls there, with the secrets of `{tool}`, by adding {origin} to its `otherOrigins`"
            ),
            Self::AllowAddress => {
                f.write_str("use another address, or ask the operator to change the address policy")
            }
            Self::GiveSchemaFile => f.write_str("name a file in the source's `schema`"),
            Self::GiveSchemaInAnyFormat => {
                f.write_str("name a file in the source's `schema`, in SDL or as introspection JSON")
            }
            Self::MoveToSchema => f.write_str("give a schema in the source's `schema`"),
            Self::MoveToOperations => f.write_str("a file of queries goes to the source's `operations`"),
            Self::Refresh => f.write_str("refresh the tool"),
            Self::SeeDrift => f.write_str("refresh the tool to see how"),
            Self::AcceptDrift(tool) => write!(f, "refresh `{tool}` to see the change, and accept it"),
            Self::SplitMutations(tool) => {
                write!(f, "refresh `{tool}` and accept the change, which makes one action of each change")
            }
            Self::AgreeToLosses => f.write_str("keep what should stay, or agree to losing it"),
            Self::ListTools => f.write_str("see which tools the catalog has"),
            Self::ListActions => f.write_str("list the actions for their ids"),
            Self::ShowArguments => f.write_str("see the action's input schema for the arguments"),
            Self::ListLoadouts => f.write_str("see which loadouts the catalog has"),
            Self::ListRevisions => f.write_str("see the catalog's history"),
            Self::Approve(id) => write!(f, "the user can approve request `{id}`"),
            Self::ListApprovals => f.write_str("list the requests that wait"),
            Self::SettleApprovals => f.write_str("the user has to approve or deny some"),
            Self::AskUserToManage => f.write_str("ask the user to make the change"),
            Self::ApplyToolboxFile => f.write_str("a toolbox file is applied, not imported"),
            Self::ImportClientConfig => f.write_str("import its servers from it"),
            Self::InstallByHand(client) => write!(f, "add the entry to the config of {client} by hand"),
            Self::ReplaceInProject => f.write_str("it is taken out only if that is asked for"),
            Self::ReviewProject => f.write_str("see what it would run, and trust the project"),
            Self::TrustProject => f.write_str("trust the project again"),
            Self::UpdateLock => f.write_str("lock the project again, to take what its source offers now"),
            Self::RemakeLock => f.write_str("trust and lock the project again"),
            Self::GivePublicUrl => f.write_str("name the URL under which people reach it"),
            Self::ListGrants => f.write_str("see which grants there are"),
            Self::ListPeople => f.write_str("see who has signed in"),
            Self::RecoverStore => {
                f.write_str("recover it from the copy of its catalog, with every tool, loadout and login")
            }
            Self::CreateVault => f.write_str("it is made when the first secret is stored"),
            Self::GenerateVaultKey => f.write_str("generate one"),
            Self::MoveVaultToNewKey => f.write_str("generate a key, and move the vault to it"),
            Self::UseKeyFile => {
                f.write_str("keep the key in a file, or set KITBAG_VAULT_KEY to a generated key")
            }
            Self::AddModel => f.write_str("add a model"),
            Self::ListModels => f.write_str("see which models there are"),
            Self::ChooseDefaultModel(model) => write!(f, "make `{model}` the default"),
            Self::GiveModelKey(model) => write!(f, "add the model `{model}` again, with its key"),
            Self::ReplaceModelKey => f.write_str("replace it if not"),
            Self::PullModel => f.write_str("download the model"),
            Self::PullModelFiles => f.write_str("download them"),
            Self::ListSessions => f.write_str("see which sessions there are"),
            Self::ResumeSession(session) => write!(f, "resume session {session}"),
            Self::RaiseBudget(session) => write!(f, "resume session {session} with a greater budget"),
            Self::EndRun(session) => write!(f, "resume or cancel session {session} first"),
            Self::CancelSession(session) => write!(f, "cancel session {session}"),
            Self::GiveTask(session) => write!(f, "give session {session} another task"),
            Self::ListRuns => f.write_str("see which runs there are"),
            Self::ResumeRun(run) => write!(f, "resume run {run}"),
            Self::AnswerRun(run) => write!(f, "the user can answer run {run}"),
            Self::ListSchedules => f.write_str("see which schedules there are"),
            Self::ListTokens => f.write_str("see which tokens there are"),
            Self::GetToken => f.write_str("an admin can make one"),
            Self::ReplaceToken => f.write_str("ask an admin for another"),
            Self::UseAdminToken => f.write_str("use an admin's token"),
            Self::GetConsoleLink => f.write_str("ask for a new link"),
            Self::ProvideTls => {
                f.write_str("give the server a certificate and its key, or say that a proxy provides TLS")
            }
            Self::AllowLocalTools => {
                f.write_str("the operator can do it, or allow local tools on this server")
            }
            Self::AllowPrivateAddresses => f.write_str(
                "use a public address; the operator can add the tool, or allow private addresses \
                 on this server",
            ),
        }
    }
}

impl fmt::Display for Remedy {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match RENDERER.get().and_then(|render| render(self)) {
            Some(words) => f.write_str(&words),
            None => self.write_neutral(f),
        }
    }
}
