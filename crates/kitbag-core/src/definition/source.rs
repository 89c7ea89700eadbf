//! Where a tool's actions run.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::Path,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    ApiSource, Endpoint, FilesSource, GraphqlSource, HttpUrl, InputMode, Location, Process, SecretName,
    fields::SourceFields,
};
use crate::{Digest, Pattern, RateLimit};

/// Where a tool's actions run, and the bounds on each call.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "SourceFields", into = "SourceFields")]
#[non_exhaustive]
pub struct Source {
    /// The kind of source, with the settings of that kind.
    pub kind: SourceKind,
    /// How long a call may go without an answer or progress.
    pub timeout: Duration,
    /// How long a call may take, whatever progress it reports.
    pub max_time: Duration,
    /// The most bytes of a call's output. The rest is cut off.
    pub max_output_bytes: usize,
    /// How often the tool may be called, through all loadouts together.
    pub rate_limit: Option<RateLimit>,
    /// Secrets that are read from an environment variable at each use, and never stored.
    pub secret_from: BTreeMap<SecretName, String>,
    /// Whose credentials its calls run with.
    pub credentials: CredentialScope,
    /// The URL of the MCP registry entry, at one version, that the tool was made from.
    pub registry: Option<HttpUrl>,
}

/// Whose credentials a tool's calls run with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CredentialScope {
    /// The credentials that the tool was connected with, whoever calls.
    #[default]
    Shared,
    /// The credentials of the caller's own account. The tool's credentials are used only to discover what it offers.
    User,
}

/// The kinds of source.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum SourceKind {
    /// A program that is run once for each call.
    Cli(CliSource),
    /// An HTTP API.
    Api(ApiSource),
    /// A GraphQL endpoint.
    Graphql(GraphqlSource),
    /// An MCP server.
    Mcp(McpSource),
    /// A folder, for the built-in file tools.
    Files(FilesSource),
    /// Scripts that call other actions.
    Script,
    /// The built-in agent.
    Agent(super::AgentSource),
    /// Functions of the embedding program.
    System,
}

/// A program that is run once for each call.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CliSource {
    /// The program.
    pub process: Process,
    /// How the program receives a call's input.
    pub input_mode: InputMode,
}

impl CliSource {
    /// A program that takes its input as arguments.
    pub fn new(process: Process) -> Self {
        Self { process, input_mode: InputMode::Argv }
    }
}

/// How an MCP server is reached.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
#[allow(clippy::large_enum_variant, reason = "there is one for each tool, behind an `Arc`")]
pub enum McpTransport {
    /// Kitbag starts the server, and talks over its standard streams.
    Stdio(Process),
    /// Streamable HTTP.
    Http(Endpoint),
    /// The HTTP+SSE transport of 2024-11-05.
    Sse(Endpoint),
    /// A server of the embedding program, by the name under which it was registered with the driver.
    InProcess(String),
}

/// Who shares one running MCP server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sharing {
    /// Each client has its own server, since servers hold state.
    #[default]
    Client,
    /// All clients of one process use the same server. With a broker, all processes of a home do.
    Shared,
}

/// An MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpSource {
    /// How the server is reached.
    pub transport: McpTransport,
    /// How long the server may take to start and answer its first request.
    pub start_timeout: Duration,
    /// How long the server may run unused. By default it runs while a client that used it is connected, and for ten
    /// minutes otherwise.
    pub idle_timeout: Option<Duration>,
    /// If not empty, only the server's tools that fit one of these become actions.
    pub allow: Vec<Pattern>,
    /// The server's tools that never become actions.
    pub deny: Vec<Pattern>,
    /// Who shares one running server.
    pub sharing: Sharing,
    /// Whether exposed names start with the tool's id.
    pub prefix: bool,
    /// Whether the server may ask the caller's model for completions.
    pub sampling: bool,
    /// Whether the server may ask for the folders that the caller works in.
    pub roots: bool,
    /// Whether changes in what the server offers are accepted automatically, without `refresh --accept`.
    pub follow: bool,
}

impl McpSource {
    /// A server with the default settings.
    pub fn new(transport: McpTransport) -> Self {
        Self {
            transport,
            start_timeout: Duration::from_secs(30),
            idle_timeout: None,
            allow: Vec::new(),
            deny: Vec::new(),
            sharing: Sharing::Client,
            prefix: true,
            sampling: false,
            roots: false,
            follow: false,
        }
    }
}

impl From<SourceKind> for Source {
    fn from(kind: SourceKind) -> Self {
        Self {
            timeout: Duration::from_secs(60),
            max_time: Duration::from_secs(3600),
            max_output_bytes: if matches!(kind, SourceKind::Mcp(_) | SourceKind::Files(_)) {
                16 << 20
            } else {
                1 << 20
            },
            secret_from: BTreeMap::new(),
            rate_limit: None,
            credentials: CredentialScope::Shared,
            registry: None,
            kind,
        }
    }
}

/// Lets the settings of each kind convert to a [`Source`] with the default bounds.
macro_rules! source_from {
    ($($variant:ident($settings:ty)),*) => {$(
        impl From<$settings> for Source {
            fn from(source: $settings) -> Self {
                SourceKind::$variant(source).into()
            }
        }
    )*};
}

source_from!(Cli(CliSource), Api(ApiSource), Graphql(GraphqlSource), Mcp(McpSource), Files(FilesSource));

impl Source {
    /// The value of `type` in a toolbox file.
    pub fn type_name(&self) -> &'static str {
        match self.kind {
            SourceKind::Cli(_) => "cli",
            SourceKind::Api(_) => "api",
            SourceKind::Graphql(_) => "graphql",
            SourceKind::Mcp(_) => "mcp",
            SourceKind::Files(_) => "files",
            SourceKind::Script => "script",
            SourceKind::Agent(_) => "agent",
            SourceKind::System => "system",
        }
    }

    /// Whether each call starts a run, as that of a script or an agent does. A run calls other actions and can wait.
    /// Such a source needs no driver.
    pub fn makes_runs(&self) -> bool {
        matches!(self.kind, SourceKind::Script | SourceKind::Agent(_))
    }

    /// Whether each person calls the tool with their own account.
    pub fn is_personal(&self) -> bool {
        self.credentials == CredentialScope::User
    }

    /// Whether the exposed names of its actions start with the tool's id.
    pub(crate) fn is_prefixed(&self) -> bool {
        self.mcp().is_none_or(|mcp| mcp.prefix)
    }

    /// Whether the source's action `name` passes `allow` and `deny`, which only an MCP server has.
    pub(crate) fn keeps(&self, name: &str) -> bool {
        let Some(mcp) = self.mcp() else { return true };
        let fits = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (mcp.allow.is_empty() || fits(&mcp.allow)) && !fits(&mcp.deny)
    }

    /// The MCP settings, if the source is an MCP server.
    pub fn mcp(&self) -> Option<&McpSource> {
        if let SourceKind::Mcp(mcp) = &self.kind { Some(mcp) } else { None }
    }

    /// The folder's settings, if the source is a folder.
    pub fn files(&self) -> Option<&FilesSource> {
        if let SourceKind::Files(files) = &self.kind { Some(files) } else { None }
    }

    /// The program, if Kitbag starts one.
    pub fn process(&self) -> Option<&Process> {
        match &self.kind {
            SourceKind::Cli(CliSource { process, .. })
            | SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(process), .. }) => Some(process),
            _ => None,
        }
    }

    /// The mutable form of [`Self::process`].
    #[doc(hidden)]
    pub fn process_mut(&mut self) -> Option<&mut Process> {
        match &mut self.kind {
            SourceKind::Cli(CliSource { process, .. })
            | SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(process), .. }) => Some(process),
            _ => None,
        }
    }

    /// The endpoint, if the source is reached over the network.
    pub fn endpoint(&self) -> Option<&Endpoint> {
        match &self.kind {
            SourceKind::Api(ApiSource { endpoint, .. })
            | SourceKind::Graphql(GraphqlSource { endpoint, .. })
            | SourceKind::Mcp(McpSource {
                transport: McpTransport::Http(endpoint) | McpTransport::Sse(endpoint),
                ..
            }) => Some(endpoint),
            _ => None,
        }
    }

    /// The mutable form of [`Self::endpoint`].
    #[doc(hidden)]
    pub fn endpoint_mut(&mut self) -> Option<&mut Endpoint> {
        match &mut self.kind {
            SourceKind::Api(ApiSource { endpoint, .. })
            | SourceKind::Graphql(GraphqlSource { endpoint, .. })
            | SourceKind::Mcp(McpSource {
                transport: McpTransport::Http(endpoint) | McpTransport::Sse(endpoint),
                ..
            }) => Some(endpoint),
            _ => None,
        }
    }

    /// A phrase for how the source uses the machine that Kitbag runs on, such as "runs a program", or `None` if it
    /// uses only the network.
    #[doc(hidden)]
    pub fn local_use(&self) -> Option<&'static str> {
        let is_file = |document: &Option<Location>| matches!(document, Some(Location::File(_)));
        match &self.kind {
            SourceKind::Cli(_) | SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(_), .. }) => {
                Some("runs a program")
            }
            SourceKind::System | SourceKind::Mcp(McpSource { transport: McpTransport::InProcess(_), .. }) => {
                Some("runs inside Kitbag")
            }
            SourceKind::Files(_) => Some("reads files"),
            SourceKind::Api(api) if is_file(&api.openapi) => Some("reads a file"),
            SourceKind::Graphql(it) if is_file(&it.schema) || is_file(&it.operations) => Some("reads a file"),
            SourceKind::Api(_)
            | SourceKind::Graphql(_)
            | SourceKind::Mcp(_)
            | SourceKind::Script
            | SourceKind::Agent(_) => (!self.secret_from.is_empty()).then_some("reads environment variables"),
        }
    }

    /// The origins that its calls may go to: its own, and then any others in alphabetical order.
    pub fn origins(&self) -> Vec<String> {
        let Some(own) = self.endpoint().map(|endpoint| endpoint.url.origin()) else { return Vec::new() };
        let others = if let SourceKind::Api(api) = &self.kind { &api.other_origins[..] } else { &[] };
        let others: BTreeSet<_> = others.iter().map(HttpUrl::origin).filter(|it| *it != own).collect();
        [own].into_iter().chain(others).collect()
    }

    /// A digest of what the tool's secrets are bound to. When it changes, the secrets have to be given again.
    ///
    /// For a network tool it covers the tool's origins and those of its stated OAuth issuer. For a process it covers
    /// `command`, `args`, `cwd`, `env` and the machine. For a folder it covers the path and whether there is a shell.
    pub fn destination(&self) -> Digest {
        let described = match (self.process(), self.endpoint()) {
            (Some(Process { command, args, cwd, env, run_on, .. }), _) => {
                let machine =
                    run_on.as_ref().map_or_else(|| "process".into(), |place| serde_json::json!(place));
                serde_json::json!([machine, command, args, cwd.as_deref().map(Path::to_string_lossy), env])
            }
            (_, Some(Endpoint { oauth: Some(oauth), .. }))
                if oauth.issuer.is_some() || oauth.token_url.is_some() =>
            {
                let [issuer, token] =
                    [&oauth.issuer, &oauth.token_url].map(|url| url.as_ref().map(HttpUrl::origin));
                serde_json::json!(["origin", self.origins().join(" "), issuer, token])
            }
            (_, Some(_)) => serde_json::json!(["origin", self.origins().join(" ")]),
            _ => self.files().map_or(serde_json::Value::Null, |files| {
                serde_json::json!(["folder", files.root.to_string_lossy(), files.shell])
            }),
        };
        Digest::of([described.to_string()])
    }

    /// Makes its relative paths absolute against `base`, the folder in which they were written.
    ///
    /// An argument counts as a path if it starts with `./` or `../`, or if it looks like a file name and `is_file`
    /// finds it under `base`. If the process has a `cwd`, its arguments are not changed, since they are relative to
    /// that.
    pub fn anchor(&mut self, base: &Path, is_file: &dyn Fn(&Path) -> bool) {
        match &mut self.kind {
            SourceKind::Cli(CliSource { process, .. })
            | SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(process), .. }) => {
                process.anchor(base, is_file)
            }
            SourceKind::Api(api) => api.openapi.iter_mut().for_each(|document| document.anchor(base)),
            SourceKind::Graphql(GraphqlSource { schema, operations, .. }) => {
                schema.iter_mut().chain(operations).for_each(|document| document.anchor(base));
            }
            SourceKind::Files(files) => files.anchor(base),
            SourceKind::Mcp(_) | SourceKind::Script | SourceKind::Agent(_) | SourceKind::System => {}
        }
    }

    /// Whether a capture of `other` is valid for this source too, so that it need not be discovered again.
    #[doc(hidden)]
    pub fn offers_the_same_as(&self, other: &Self) -> bool {
        match (&self.kind, &other.kind) {
            (SourceKind::Mcp(one), SourceKind::Mcp(other)) => one.transport == other.transport,
            (SourceKind::Api(one), SourceKind::Api(other)) => {
                (&one.openapi, &one.import) == (&other.openapi, &other.import)
            }
            (SourceKind::Graphql(one), SourceKind::Graphql(other)) => {
                (&one.schema, &one.operations) == (&other.schema, &other.operations)
                    && (one.schema.is_some() || one.endpoint.url == other.endpoint.url)
            }
            (one, other) => one == other,
        }
    }
}
