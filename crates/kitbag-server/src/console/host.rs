//! Traits that the host program implements for the console, since this crate knows no adapter and no home folder.

use kitbag_core::{HttpUrl, LoadoutName, Location, OAuth, Result, Source, Tool};
use kitbag_engine::Manager;
use kitbag_ports::async_trait;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// Reads OpenAPI documents for admins. An implementation must connect only to addresses that the admins' tools may use.
#[async_trait]
pub trait ApiDocuments: Send + Sync + 'static {
    /// Builds a tool's source from the document at `location`, with the authentication that the document suggests. `base_url`
    /// overrides the document's server. With `login`, the tool authenticates by OAuth.
    async fn source(
        &self,
        location: Location,
        base_url: Option<HttpUrl>,
        login: Option<OAuth>,
    ) -> Result<Source>;
}

/// The config files of the agents on this machine.
#[async_trait]
pub trait AgentConfigs: Send + Sync + 'static {
    /// Each agent that Kitbag knows.
    async fn list(&self) -> Result<Vec<AgentConfig>>;

    /// Previews `change` for the config of `client`. If `agreed` equals that preview, makes the change and reports the outcome.
    async fn change(
        &self,
        manager: Manager,
        client: String,
        change: AgentChange,
        agreed: Option<AgentReport>,
    ) -> Result<AgentReport>;

    /// Describes each permission rule of an agent that protects the tool `before`, and would not protect it `after` a rename.
    async fn rules_lifted_by_rename(&self, before: Tool, after: Tool) -> Result<Vec<String>>;

    /// Copies agents' permission rules to the tools' current names. Returns a warning for each failure.
    async fn repeat_rules(&self) -> Result<Vec<String>>;
}

/// What one agent's config says.
#[derive(Clone, Debug, Default, Serialize, JsonSchema)]
pub struct AgentConfig {
    /// The agent, such as `cursor`.
    pub client: String,
    /// Its config file.
    pub path: String,
    /// Whether that file is there.
    pub exists: bool,
    /// The names of its own servers.
    pub servers: Vec<String>,
    /// What it gets from Kitbag, in words, if Kitbag is installed there.
    pub installed: Option<String>,
    /// Why it cannot be read.
    pub error: Option<String>,
}

/// Something to do with an agent's config.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(tag = "type", rename_all = "camelCase", deny_unknown_fields)]
pub enum AgentChange {
    /// Bring its servers into the catalog.
    Import,
    /// Write Kitbag's entry.
    Install {
        /// What it gets. Without one, it gets every tool.
        loadout: Option<LoadoutName>,
        /// Also take out its entries that were imported.
        #[serde(default)]
        replace: bool,
    },
    /// Take Kitbag's entry out, and put back those that it replaced.
    Uninstall,
}

/// What a change of an agent's config does, or did.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct AgentReport {
    /// What changes, line by line. It is empty if nothing does.
    pub lines: Vec<String>,
    /// The protections that it lifts, and whatever else the person should know.
    pub warnings: Vec<String>,
    /// Whether it was done.
    pub done: bool,
}
