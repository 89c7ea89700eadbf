//! The entry that starts Kitbag, in each client's shape.

use std::collections::BTreeMap;

use kitbag_core::{Limits, Result};
use kitbag_import::clients::{OWN_NAME, own_entries};
use serde_json::{Value, json};

use super::{Client, Needs, OwnEntry, syntax};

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
    /// What the client has to give it, where the client does not by itself.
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
        Self { command: command.into(), args, env: BTreeMap::new(), needs: Needs::default() }
    }

    /// A config of `client` that holds nothing else.
    pub fn to_config(&self, client: Client) -> Result<String> {
        let mut config = syntax::parse(client, "")?;
        config.put(&[client.section(), OWN_NAME].map(Into::into), &self.fields(client));
        for own in own_entries(OWN_NAME, config.text().as_bytes(), client, &Limits::default())? {
            self.needs.additions(client, &own).iter().for_each(|addition| _ = config.overwrite(addition));
        }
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
        if matches!(client, Client::ClaudeCode | Client::VsCode) {
            fields.insert(0, ("type", Field::Text("stdio".into())));
        }
        fields
    }
}
