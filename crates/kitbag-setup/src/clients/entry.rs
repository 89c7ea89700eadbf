//! The entry that starts Kitbag or reaches a team server, in each client's shape.

use std::collections::BTreeMap;

use kitbag_core::{Error, ErrorCode, HttpUrl, Limits, Result};
use kitbag_import::clients::{OWN_NAME, own_entries};
use serde_json::{Value, json};

use super::{Client, Needs, OwnEntry, syntax};

/// The keys of an entry that starts a program, in any client's shape.
const PROGRAM_KEYS: &[&str] = &["type", "command", "args", "env", "environment", "env_vars", "cwd"];
/// The keys of an entry that connects to a URL. Some hold a token that is meant for that URL alone.
const SERVER_KEYS: &[&str] = &[
    "type",
    "url",
    "httpUrl",
    "serverUrl",
    "headers",
    "http_headers",
    "env_http_headers",
    "bearer_token_env_var",
    "oauth",
];

/// How a client is to start Kitbag, or reach it.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The team server's MCP endpoint. An entry with one has no program.
    pub url: Option<HttpUrl>,
    /// The program's absolute path.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// The variables that tell Kitbag where its state is.
    pub env: BTreeMap<String, String>,
    /// The variables and timeouts that Kitbag needs, which some clients give only if the entry asks.
    pub needs: Needs,
}

/// The value of one key of an entry.
pub(super) enum Field {
    Text(String),
    List(Vec<String>),
    Table(BTreeMap<String, String>),
}

impl Entry {
    /// `command` with `args`, and no variables.
    pub fn new(command: impl Into<String>, args: Vec<String>) -> Self {
        Self { url: None, command: command.into(), args, env: BTreeMap::new(), needs: Needs::default() }
    }

    /// The team server at `url`, where the client signs in. A URL without a path gets `/mcp`.
    pub fn at(url: HttpUrl) -> Result<Self> {
        if !url.is_confidential() {
            let message = format!("a client would send its token to {url} unencrypted");
            return Err(Error::new(ErrorCode::Usage, message).with_hint("give the server's `https://` URL"));
        }
        let text = url.as_str().trim_end_matches('/');
        let url = if text.matches('/').count() == 2 { format!("{text}/mcp").parse()? } else { url };
        Ok(Self { url: Some(url), ..Self::new("", Vec::new()) })
    }

    /// A config for `client` that holds only this entry.
    pub fn to_config(&self, client: Client) -> Result<String> {
        let mut config = syntax::parse(client, "")?;
        config.put(&[client.section(), OWN_NAME].map(Into::into), &self.fields(client)?);
        for own in own_entries(OWN_NAME, config.text().as_bytes(), client, &Limits::default())? {
            self.needs.additions(client, &own).iter().for_each(|addition| _ = config.overwrite(addition));
        }
        Ok(config.text())
    }

    /// One item of `mcpServers`, as the Agent Client Protocol passes it to an agent in `session/new`.
    pub fn to_acp(&self) -> Value {
        if let Some(url) = &self.url {
            return json!({ "type": "http", "name": OWN_NAME, "url": url.as_str(), "headers": [] });
        }
        let env: Vec<_> =
            self.env.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        json!({ "name": OWN_NAME, "command": self.command, "args": self.args, "env": env })
    }

    pub(super) fn is(&self, own: &OwnEntry) -> bool {
        own.enabled
            && self.stale_keys(own).is_empty()
            && (&own.command, &own.args, &own.env) == (&self.command, &self.args, &self.env)
    }

    /// The keys to remove from `own` to turn it into this entry. Its rules and its timeout are kept.
    pub(super) fn stale_keys(&self, own: &OwnEntry) -> &'static [&'static str] {
        match &own.url {
            url if url.as_deref() == self.url.as_ref().map(HttpUrl::as_str) => &[],
            Some(_) => SERVER_KEYS,
            None => PROGRAM_KEYS,
        }
    }

    pub(super) fn fields(&self, client: Client) -> Result<Vec<(&'static str, Field)>> {
        let Some(url) = &self.url else { return Ok(self.program_fields(client)) };
        let (kind, key) = match client {
            Client::ClaudeDesktop => {
                return Err(Error::new(
                    ErrorCode::Unsupported,
                    format!("the config of {client} takes no URL"),
                )
                .with_hint(format!(
                    "add {url} in the app, under Settings, Connectors, Add custom connector"
                )));
            }
            Client::ClaudeCode | Client::VsCode => (Some("http"), "url"),
            Client::OpenCode => (Some("remote"), "url"),
            Client::Gemini => (None, "httpUrl"),
            Client::Windsurf => (None, "serverUrl"),
            _ => (None, "url"),
        };
        let kind = kind.map(|kind| ("type", Field::Text(kind.into())));
        Ok(kind.into_iter().chain([(key, Field::Text(url.to_string()))]).collect())
    }

    fn program_fields(&self, client: Client) -> Vec<(&'static str, Field)> {
        let env = Field::Table(self.env.clone());
        if client == Client::OpenCode {
            let words = [&self.command].into_iter().chain(&self.args).cloned().collect();
            return vec![
                ("type", Field::Text("local".into())),
                ("command", Field::List(words)),
                ("environment", env),
            ];
        }
        let mut fields = vec![
            ("command", Field::Text(self.command.clone())),
            ("args", Field::List(self.args.clone())),
            ("env", env),
        ];
        if matches!(client, Client::ClaudeCode | Client::VsCode) {
            fields.insert(0, ("type", Field::Text("stdio".into())));
        }
        fields
    }
}
