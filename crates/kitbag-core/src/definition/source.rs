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
    /// What kind of source it is, with the settings of that kind.
    pub kind: SourceKind,
    /// How long a call may go without an answer or progress.
    pub timeout: Duration,
    /// How long a call may take, whatever progress it reports.
    pub max_time: Duration,
    /// Output past this is cut.
    pub max_output_bytes: usize,
    /// How often it may be called, through all loadouts together.
    pub rate_limit: Option<RateLimit>,
    /// Secrets that are read from an environment variable at each use, and never stored.
    pub secret_from: BTreeMap<SecretName, String>,
    /// Whose credentials its calls run with.
    pub credentials: CredentialScope,
    /// The version of an MCP registry's entry that it was made from.
    pub registry: Option<HttpUrl>,
}

/// Whose credentials a tool's calls run with.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CredentialScope {
    /// Those that the tool was connected with, whoever calls.
    #[default]
    Shared,
    /// Those of the caller's own account. The tool's own serve only to capture what it offers.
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
    /// How it receives input.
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
    /// Kitbag starts it, and talks over its standard streams.
    Stdio(Process),
    /// Streamable HTTP.
    Http(Endpoint),
    /// The HTTP+SSE transport of 2024-11-05.
    Sse(Endpoint),
    /// A server of the embedding program, by the name under which its driver was given it.
    InProcess(String),
}

/// Who shares one running MCP server.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Sharing {
    /// Each client has its own, since servers hold state.
    #[default]
    Client,
    /// All clients use the same: those of one process, or with a broker those of all processes of a home.
    Shared,
}

/// An MCP server.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct McpSource {
    /// How it is reached.
    pub transport: McpTransport,
    /// How long it may take to start and answer its first request.
    pub start_timeout: Duration,
    /// How long it may run unused. Without one, it runs while a client that used it is connected, and
    /// for ten minutes otherwise.
    pub idle_timeout: Option<Duration>,
    /// If not empty, only the server's tools that fit one of these become actions.
    pub allow: Vec<Pattern>,
    /// The server's tools that never become actions.
    pub deny: Vec<Pattern>,
    /// Who shares one running server.
    pub sharing: Sharing,
    /// Whether exposed names start with the tool's id.
    pub prefix: bool,
    /// It may ask the caller's model for completions.
    pub sampling: bool,
    /// It may ask for the folders that the caller works in.
    pub roots: bool,
    /// Its changes are taken as they come, without `refresh --accept`.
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

    pub(crate) fn keeps(&self, name: &str) -> bool {
        let fits = |patterns: &[Pattern]| patterns.iter().any(|pattern| pattern.matches(name));
        (self.allow.is_empty() || fits(&self.allow)) && !fits(&self.deny)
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

impl From<CliSource> for Source {
    fn from(source: CliSource) -> Self {
        SourceKind::Cli(source).into()
    }
}

impl From<ApiSource> for Source {
    fn from(source: ApiSource) -> Self {
        SourceKind::Api(source).into()
    }
}

impl From<GraphqlSource> for Source {
    fn from(source: GraphqlSource) -> Self {
        SourceKind::Graphql(source).into()
    }
}

impl From<McpSource> for Source {
    fn from(source: McpSource) -> Self {
        SourceKind::Mcp(source).into()
    }
}

impl From<FilesSource> for Source {
    fn from(source: FilesSource) -> Self {
        SourceKind::Files(source).into()
    }
}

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

    /// Whether each of its calls is a run, which calls other actions and can wait. Such a source needs no driver.
    pub fn makes_runs(&self) -> bool {
        matches!(self.kind, SourceKind::Script | SourceKind::Agent(_))
    }

    /// Whether each person calls it with their own account.
    pub fn is_personal(&self) -> bool {
        self.credentials == CredentialScope::User
    }

    /// Its settings, if it is an MCP server.
    pub fn mcp(&self) -> Option<&McpSource> {
        if let SourceKind::Mcp(mcp) = &self.kind { Some(mcp) } else { None }
    }

    /// Its settings, if it is a folder.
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

    /// The same, to change it.
    #[doc(hidden)]
    pub fn process_mut(&mut self) -> Option<&mut Process> {
        match &mut self.kind {
            SourceKind::Cli(CliSource { process, .. })
            | SourceKind::Mcp(McpSource { transport: McpTransport::Stdio(process), .. }) => Some(process),
            _ => None,
        }
    }

    /// The address, if it is reached over the network.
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

    /// The same, to change it.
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

    /// How it uses the machine that Kitbag runs on, in words, or `None` if it uses only the network.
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

    /// What its secrets are bound to: the origins of a network tool and of its stated issuer, or the `command`, `args`, `cwd`,
    /// `env` and machine of a process, or a folder and whether it has a shell. When this changes, the secrets have to be given again.
    pub fn destination(&self) -> Digest {
        let described = match (self.process(), self.endpoint()) {
            (Some(Process { command, args, cwd, env, run_on: Some(place), .. }), _) => {
                serde_json::json!([place, command, args, cwd.as_deref().map(Path::to_string_lossy), env])
            }
            (Some(Process { command, args, cwd, env, .. }), _) => {
                serde_json::json!(["process", command, args, cwd.as_deref().map(Path::to_string_lossy), env])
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
    /// An argument counts as a path if it starts with `./` or `../`, or if it looks like a file name and
    /// `is_file` finds it under `base`. The arguments of a process that has a `cwd` are left to that.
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

    /// Whether what was captured from `other` stands for this source too.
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
