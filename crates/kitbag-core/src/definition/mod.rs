//! Definitions: what a user writes to describe a tool. They hold names of secrets, never values.

mod accounts;
mod action;
mod agent;
mod api;
mod check;
mod command;
mod endpoint;
mod fields;
mod files;
mod graphql;
mod http;
mod oauth;
mod process;
mod run_on;
mod sandbox;
mod script;
mod secret;
mod source;
mod target;
mod template;

use std::{collections::BTreeSet, path::PathBuf, sync::Arc};

pub use action::{ActionDefinition, Effect};
pub use agent::AgentSource;
pub use api::{ApiSource, GraphqlSource, ImportOptions, Location};
pub use command::{Argument, CommandTarget, InputMode};
pub use endpoint::{AuthScheme, Endpoint, HttpUrl};
pub use files::FilesSource;
pub use graphql::{GraphqlTarget, UploadTypes};
pub use http::{
    BodyEncoding, BodyField, HttpBody, HttpMethod, HttpParameter, HttpTarget, ParameterPlace,
    RequestSignature, Style,
};
pub use oauth::{ClientAuth, GrantType, OAuth};
pub use process::Process;
pub use run_on::RunOn;
pub use sandbox::Sandbox;
pub use script::ScriptTarget;
pub use secret::{SecretKind, SecretName, SecretSlot, fill_secrets};
use serde::{Deserialize, Serialize};
pub use source::{CliSource, CredentialScope, McpSource, McpTransport, Sharing, Source, SourceKind};
pub use target::Target;
pub use template::{Piece, Template};

use crate::ToolId;

/// One tool as its user wrote it: one entry of a toolbox file's `tools`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolDefinition {
    /// The tool's id.
    pub id: ToolId,
    /// What the tool is, for people and models.
    #[serde(default, skip_serializing_if = "is_default")]
    pub description: String,
    /// If not empty, the tool is offered only to agents that work in one of these project folders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub only_in: BTreeSet<PathBuf>,
    /// The tool is not offered to agents that work in one of these project folders.
    #[serde(default, skip_serializing_if = "is_default")]
    pub not_in: BTreeSet<PathBuf>,
    /// Where its actions run.
    pub source: Source,
    /// Its actions. Where the source is discovered, an entry instead overrides the `effect` or the
    /// `description` of the discovered action of that name, or gives it `exampleQueries`.
    #[serde(default, skip_serializing_if = "is_default")]
    pub actions: Vec<Arc<ActionDefinition>>,
}

impl ToolDefinition {
    /// A definition without a description or actions.
    pub fn new(id: ToolId, source: impl Into<Source>) -> Self {
        let (only_in, not_in) = Default::default();
        Self { id, description: String::new(), only_in, not_in, source: source.into(), actions: Vec::new() }
    }

    /// Sets the description.
    #[must_use]
    pub fn with_description(mut self, description: impl Into<String>) -> Self {
        self.description = description.into();
        self
    }

    /// Adds an action.
    #[must_use]
    pub fn with_action(mut self, action: ActionDefinition) -> Self {
        self.actions.push(Arc::new(action));
        self
    }

    /// Whether `only_in` and `not_in` let an agent have the tool. `projects` are the folders that stand for the
    /// agent's project, and a match with any of them counts.
    #[doc(hidden)]
    pub fn applies_in(&self, projects: &[PathBuf]) -> bool {
        let names_one =
            |folders: &BTreeSet<PathBuf>| projects.iter().any(|project| folders.contains(project));
        (self.only_in.is_empty() || names_one(&self.only_in)) && !names_one(&self.not_in)
    }

    /// Whether the tool's actions come from the source, and not from the definition.
    pub fn is_discovered(&self) -> bool {
        match &self.source.kind {
            SourceKind::Mcp(_) | SourceKind::Files(_) => true,
            SourceKind::Api(api) => api.openapi.is_some(),
            SourceKind::Graphql(_) => self.actions.iter().all(|action| action.target.is_none()),
            SourceKind::Cli(_) | SourceKind::Script | SourceKind::Agent(_) | SourceKind::System => false,
        }
    }
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
