//! The entry that starts Kitbag, in each client's shape.

use std::collections::BTreeMap;

use kitbag_core::Result;
use kitbag_import::clients::OWN_NAME;
use serde_json::{Value, json};

use super::{Client, OwnEntry, syntax};

/// Codex hands a server only the variables that it is told to. The Linux keychain is reached through these.
const SESSION_VARIABLES: [&str; 2] = ["DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"];

/// How a client is to start Kitbag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Entry {
    /// The program's absolute path.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// Variables that say where its state is.
    pub env: BTreeMap<String, String>,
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
        Self { command: command.into(), args, env: BTreeMap::new() }
    }

    /// A config of `client` that holds nothing else.
    pub fn to_config(&self, client: Client) -> Result<String> {
        let mut config = syntax::parse(client, "")?;
        config.put(client.section(), OWN_NAME, &self.fields(client));
        Ok(config.text())
    }

    /// One item of `mcpServers`, as the Agent Client Protocol passes it to an agent in `session/new`.
    pub fn to_acp(&self) -> Value {
        let env: Vec<_> =
            self.env.iter().map(|(name, value)| json!({ "name": name, "value": value })).collect();
        json!({ "name": OWN_NAME, "command": self.command, "args": self.args, "env": env })
    }

    pub(super) fn is(&self, own: &OwnEntry) -> bool {
        own.enabled && (&own.command, &own.args, &own.env) == (&self.command, &self.args, &self.env)
    }

    pub(super) fn fields(&self, client: Client) -> Vec<(&'static str, Field)> {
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
        match client {
            Client::ClaudeCode | Client::VsCode => fields.insert(0, ("type", Field::Text("stdio".into()))),
            Client::Codex => fields.push(("env_vars", Field::List(SESSION_VARIABLES.map(Into::into).into()))),
            _ => {}
        }
        fields
    }
}
