//! A source as it is written: one flat object, whose `type` says which keys apply.
//!
//! serde's tagged enums would buffer the object, and an error would then lose its location.

use std::{
    collections::BTreeMap,
    num::{NonZeroU32, NonZeroU64},
    path::PathBuf,
    time::Duration,
};

use serde::{Deserialize, Serialize};

use super::{
    AgentSource, ApiSource, AuthScheme, CliSource, CredentialScope, Endpoint, FilesSource, GraphqlSource,
    HttpUrl, ImportOptions, InputMode, Location, McpSource, McpTransport, OAuth, Process, RunOn, Sandbox,
    SecretName, Sharing, Source, SourceKind, is_default,
};
use crate::{Error, Flattened, LoadoutName, Pattern, RateLimit, Result};

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Type {
    Cli,
    Api,
    Graphql,
    Mcp,
    Files,
    Script,
    Agent,
    #[serde(skip_deserializing)]
    System,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum Transport {
    Stdio,
    Http,
    Sse,
    #[serde(rename = "in-process")]
    InProcess,
}

/// Declares a struct of optional keys that can say which of them is still set.
macro_rules! optional_keys {
    ($name:ident { $($(#[$attribute:meta])* $field:ident: $type:ty,)* }) => {
        #[derive(Default, Serialize, Deserialize)]
        #[serde(rename_all = "camelCase", deny_unknown_fields, expecting = "an object")]
        pub(super) struct $name {
            $($(#[$attribute])* #[serde(default, skip_serializing_if = "Option::is_none")] $field: Option<$type>,)*
        }

        impl $name {
            /// A key that is still set after all that apply have been taken, and so does not belong to this type of source.
            fn leftover(&self) -> Option<String> {
                serde_json::to_value(self).ok()?.as_object()?.keys().next().cloned()
            }
        }
    };
}

optional_keys!(SourceFields {
    #[serde(rename = "type")]
    kind: Type,
    transport: Transport,
    command: String,
    args: Vec<String>,
    cwd: PathBuf,
    env: BTreeMap<String, String>,
    pass_env: Vec<String>,
    secret_env: Vec<SecretName>,
    root: PathBuf,
    read_only: bool,
    shell: bool,
    sandbox: Sandbox,
    run_on: RunOn,
    input_mode: InputMode,
    base_url: HttpUrl,
    url: HttpUrl,
    other_origins: Vec<HttpUrl>,
    openapi: Location,
    import: ImportOptions,
    schema: Location,
    operations: Location,
    headers: BTreeMap<String, String>,
    secret_headers: Vec<SecretName>,
    secret_query: Vec<SecretName>,
    auth_scheme: AuthScheme,
    auth_optional: bool,
    origin_headers: bool,
    public_only: bool,
    oauth: OAuth,
    secret_from: BTreeMap<SecretName, String>,
    credentials: CredentialScope,
    registry: HttpUrl,
    allow: Vec<Pattern>,
    deny: Vec<Pattern>,
    sharing: Sharing,
    server: String,
    prefix: bool,
    sampling: bool,
    roots: bool,
    follow: bool,
    model: String,
    instructions: String,
    loadout: LoadoutName,
    max_steps: NonZeroU32,
    workspace: bool,
    start_timeout_ms: NonZeroU64,
    idle_timeout_ms: NonZeroU64,
    timeout_ms: NonZeroU64,
    max_time_ms: NonZeroU64,
    max_output_bytes: NonZeroU64,
    rate_limit: RateLimit,
});

fn required<T>(value: Option<T>, key: &str, example: &str) -> Result<T> {
    value.ok_or_else(|| {
        Error::definition(format!("the source has no `{key}`"), format!("add `{key}`: {example}"))
    })
}

/// Caps the duration at a year, which is as good as "never" and can be added to any instant without overflow.
fn duration(millis: NonZeroU64) -> Duration {
    Duration::from_millis(millis.get()).min(Duration::from_secs(365 * 24 * 3600))
}

fn millis(duration: Duration) -> Option<NonZeroU64> {
    NonZeroU64::new(u64::try_from(duration.as_millis()).unwrap_or(u64::MAX).max(1))
}

/// `value`, unless it equals `default` and so need not be written.
fn unless<T: PartialEq>(value: T, default: &T) -> Option<T> {
    (value != *default).then_some(value)
}

/// `value`, unless it is its type's default and so need not be written.
fn stated<T: Default + PartialEq>(value: T) -> Option<T> {
    (!is_default(&value)).then_some(value)
}

impl SourceFields {
    fn take_process(&mut self) -> Result<Process> {
        Ok(Process {
            command: required(self.command.take(), "command", "the program to run")?,
            args: self.args.take().unwrap_or_default(),
            cwd: self.cwd.take(),
            run_on: self.run_on.take(),
            sandbox: self.sandbox.take(),
            env: self.env.take().unwrap_or_default(),
            pass_env: self.pass_env.take().unwrap_or_default(),
            secret_env: self.secret_env.take().unwrap_or_default(),
        })
    }

    fn put_process(&mut self, process: Process) {
        self.command = Some(process.command);
        self.args = stated(process.args);
        self.cwd = process.cwd;
        self.run_on = process.run_on;
        self.sandbox = process.sandbox;
        self.env = stated(process.env);
        self.pass_env = stated(process.pass_env);
        self.secret_env = stated(process.secret_env);
    }

    fn take_api(&mut self) -> Result<ApiSource> {
        let url = required(self.base_url.take(), "baseUrl", "the address that every path is under")?;
        let openapi = self.openapi.take();
        let import = self.import.take_if(|_| openapi.is_some()).unwrap_or_default();
        let other_origins = self.other_origins.take().unwrap_or_default();
        Ok(ApiSource { endpoint: self.take_endpoint_at(url), other_origins, openapi, import })
    }

    fn take_endpoint(&mut self) -> Result<Endpoint> {
        required(self.url.take(), "url", "the address to call").map(|url| self.take_endpoint_at(url))
    }

    fn take_endpoint_at(&mut self, url: HttpUrl) -> Endpoint {
        Endpoint {
            url,
            headers: self.headers.take().unwrap_or_default(),
            secret_headers: self.secret_headers.take().unwrap_or_default(),
            secret_query: self.secret_query.take().unwrap_or_default(),
            oauth: self.oauth.take(),
            origin_headers: self.origin_headers.take().unwrap_or_default(),
            public_only: self.public_only.take().unwrap_or_default(),
            auth_scheme: self.auth_scheme.take(),
            auth_optional: self.auth_optional.take().unwrap_or_default(),
        }
    }

    fn put_endpoint(&mut self, endpoint: Endpoint) {
        self.url = Some(endpoint.url);
        self.headers = stated(endpoint.headers);
        self.secret_headers = stated(endpoint.secret_headers);
        self.secret_query = stated(endpoint.secret_query);
        self.oauth = endpoint.oauth;
        self.origin_headers = stated(endpoint.origin_headers);
        self.public_only = stated(endpoint.public_only);
        self.auth_scheme = endpoint.auth_scheme;
        self.auth_optional = stated(endpoint.auth_optional);
    }

    fn take_mcp(&mut self) -> Result<McpSource> {
        let implied =
            if self.url.is_some() && self.command.is_none() { Transport::Http } else { Transport::Stdio };
        let defaults = McpSource::new(match self.transport.take().unwrap_or(implied) {
            Transport::Stdio => McpTransport::Stdio(self.take_process()?),
            Transport::Http => McpTransport::Http(self.take_endpoint()?),
            Transport::Sse => McpTransport::Sse(self.take_endpoint()?),
            Transport::InProcess => McpTransport::InProcess(required(
                self.server.take(),
                "server",
                "its name in the embedding program",
            )?),
        });
        Ok(McpSource {
            start_timeout: self.start_timeout_ms.take().map_or(defaults.start_timeout, duration),
            idle_timeout: self.idle_timeout_ms.take().map(duration),
            allow: self.allow.take().unwrap_or_default(),
            deny: self.deny.take().unwrap_or_default(),
            sharing: self.sharing.take().unwrap_or(defaults.sharing),
            prefix: self.prefix.take().unwrap_or(defaults.prefix),
            sampling: self.sampling.take().unwrap_or_default(),
            roots: self.roots.take().unwrap_or_default(),
            follow: self.follow.take().unwrap_or_default(),
            ..defaults
        })
    }

    fn put_mcp(&mut self, mcp: McpSource) {
        let defaults = McpSource::new(mcp.transport);
        self.start_timeout_ms = unless(mcp.start_timeout, &defaults.start_timeout).and_then(millis);
        self.idle_timeout_ms = mcp.idle_timeout.and_then(millis);
        self.allow = stated(mcp.allow);
        self.deny = stated(mcp.deny);
        self.sharing = stated(mcp.sharing);
        self.prefix = unless(mcp.prefix, &defaults.prefix);
        (self.sampling, self.roots, self.follow) =
            (stated(mcp.sampling), stated(mcp.roots), stated(mcp.follow));
        match defaults.transport {
            McpTransport::InProcess(server) => {
                (self.transport, self.server) = (Some(Transport::InProcess), Some(server))
            }
            McpTransport::Sse(endpoint) => {
                self.transport = Some(Transport::Sse);
                self.put_endpoint(endpoint);
            }
            McpTransport::Stdio(process) => {
                self.transport = Some(Transport::Stdio);
                self.put_process(process);
            }
            McpTransport::Http(endpoint) => {
                self.transport = Some(Transport::Http);
                self.put_endpoint(endpoint);
            }
        }
    }
}

impl TryFrom<SourceFields> for Source {
    type Error = Flattened;

    fn try_from(mut fields: SourceFields) -> Result<Self, Flattened> {
        let defaults = Source::from(
            match required(
                fields.kind.take(),
                "type",
                "`cli`, `api`, `graphql`, `mcp`, `files`, `script` or `agent`",
            )? {
                Type::Cli => SourceKind::Cli(CliSource {
                    process: fields.take_process()?,
                    input_mode: fields.input_mode.take().unwrap_or_default(),
                }),
                Type::Api => SourceKind::Api(fields.take_api()?),
                Type::Graphql => SourceKind::Graphql(GraphqlSource {
                    endpoint: fields.take_endpoint()?,
                    schema: fields.schema.take(),
                    operations: fields.operations.take(),
                }),
                Type::Mcp => SourceKind::Mcp(fields.take_mcp()?),
                Type::Files => SourceKind::Files(FilesSource {
                    root: required(fields.root.take(), "root", "the folder to work in")?,
                    read_only: fields.read_only.take().unwrap_or_default(),
                    shell: fields.shell.take().unwrap_or_default(),
                    sandbox: fields.sandbox.take(),
                }),
                Type::Script => SourceKind::Script,
                Type::Agent => SourceKind::Agent(AgentSource {
                    model: fields.model.take(),
                    instructions: fields.instructions.take(),
                    loadout: fields.loadout.take(),
                    max_steps: fields.max_steps.take(),
                    workspace: fields.workspace.take().unwrap_or_default(),
                }),
                Type::System => SourceKind::System,
            },
        );
        let bytes = |bytes: NonZeroU64| usize::try_from(bytes.get()).unwrap_or(usize::MAX);
        // `timeoutMs` does not apply to a script or an agent: each call that it makes has the timeout of the tool
        // that it calls.
        let timeout_ms = fields.timeout_ms.take_if(|_| !defaults.makes_runs());
        let is_server = defaults.mcp().is_some();
        let can_sign_in = defaults.process().is_some() || defaults.endpoint().is_some();
        let source = Source {
            credentials: fields.credentials.take_if(|_| can_sign_in).unwrap_or_default(),
            registry: fields.registry.take_if(|_| is_server),
            timeout: timeout_ms.map_or(defaults.timeout, duration),
            max_time: fields.max_time_ms.take().map_or(defaults.max_time, duration),
            max_output_bytes: fields.max_output_bytes.take().map_or(defaults.max_output_bytes, bytes),
            rate_limit: fields.rate_limit.take(),
            secret_from: fields.secret_from.take().unwrap_or_default(),
            ..defaults
        };
        let Some(key) = fields.leftover() else { return Ok(source) };
        let (what, secrets) = match source.process() {
            Some(_) => ("runs a program", Some("`secretEnv`")),
            None if source.files().is_some() => ("is a folder", None),
            None if source.makes_runs() => ("only calls other tools", None),
            None => ("is reached over the network", Some("`secretHeaders` or `secretQuery`")),
        };
        let message = format!("`{key}` does not apply to this `{}` source, which {what}", source.type_name());
        let hint = match secrets {
            Some(secrets) if key.starts_with("secret") => format!("use {secrets}"),
            _ => "remove it".to_owned(),
        };
        Err(Error::definition(message, hint).under(key.as_str()).into())
    }
}

impl From<Source> for SourceFields {
    fn from(source: Source) -> Self {
        let defaults = Source::from(source.kind);
        let mut fields = Self {
            timeout_ms: unless(source.timeout, &defaults.timeout).and_then(millis),
            max_time_ms: unless(source.max_time, &defaults.max_time).and_then(millis),
            max_output_bytes: unless(source.max_output_bytes, &defaults.max_output_bytes)
                .and_then(|bytes| NonZeroU64::new(bytes as u64)),
            rate_limit: source.rate_limit,
            secret_from: stated(source.secret_from),
            credentials: stated(source.credentials),
            registry: source.registry.clone(),
            ..Self::default()
        };
        fields.kind = Some(match defaults.kind {
            SourceKind::Cli(cli) => {
                fields.put_process(cli.process);
                fields.input_mode = stated(cli.input_mode);
                Type::Cli
            }
            SourceKind::Api(api) => {
                fields.put_endpoint(api.endpoint);
                (fields.base_url, fields.openapi, fields.import) =
                    (fields.url.take(), api.openapi, stated(api.import));
                fields.other_origins = stated(api.other_origins);
                Type::Api
            }
            SourceKind::Graphql(graphql) => {
                fields.put_endpoint(graphql.endpoint);
                (fields.schema, fields.operations) = (graphql.schema, graphql.operations);
                Type::Graphql
            }
            SourceKind::Mcp(mcp) => {
                fields.put_mcp(mcp);
                Type::Mcp
            }
            SourceKind::Files(files) => {
                (fields.root, fields.sandbox) = (Some(files.root), files.sandbox);
                (fields.read_only, fields.shell) = (stated(files.read_only), stated(files.shell));
                Type::Files
            }
            SourceKind::Script => Type::Script,
            SourceKind::Agent(AgentSource { model, instructions, loadout, max_steps, workspace }) => {
                fields.workspace = stated(workspace);
                (fields.model, fields.instructions, fields.loadout, fields.max_steps) =
                    (model, instructions, loadout, max_steps);
                Type::Agent
            }
            SourceKind::System => Type::System,
        });
        fields
    }
}
