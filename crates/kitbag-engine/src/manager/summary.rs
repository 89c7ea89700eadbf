//! The report on a tool, which the command line, REST and the management tools all show.

use std::sync::Arc;

use kitbag_core::{
    ConnectionStatus, ErrorCode, Result, SecretKind, SecretName, SecretSlot, SourceKind, Tool, ToolId,
};
use serde::Serialize;

use super::Manager;
use crate::{LastError, ServerState, ToolHealth};

/// What anybody who may call a tool can know of it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolOutline {
    /// Its id.
    pub id: ToolId,
    /// What it is for.
    pub description: String,
    /// The type of its source.
    #[serde(rename = "type")]
    pub source_type: &'static str,
    /// Whether it may run.
    pub status: ConnectionStatus,
    /// How many of its actions the reader can see.
    pub action_count: usize,
    /// It is a part of the host program, and cannot be edited.
    pub system: bool,
}

/// A tool with the state of its connection and of its servers, for those who manage it.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolSummary {
    /// The tool itself. It is not serialized, since people write tokens into `env` and `headers`.
    #[serde(skip)]
    pub tool: Arc<Tool>,
    /// What its callers can know too.
    #[serde(flatten)]
    pub outline: ToolOutline,
    /// Why it was stored as disabled.
    pub reason: Option<String>,
    /// The secrets that it lacks, in the order in which they are asked for.
    pub missing_secrets: Vec<MissingSecret>,
    /// Its servers, across all the processes that share the store.
    pub health: HealthSummary,
}

/// A secret that a tool lacks.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct MissingSecret {
    /// Where it goes.
    pub kind: SecretPlace,
    /// Its name.
    pub name: SecretName,
}

/// Where a secret goes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SecretPlace {
    /// To a process, or into a template.
    Env,
    /// Into a header.
    Header,
    /// Into a URL's query.
    Query,
    /// To an OAuth issuer, as the client's secret.
    Oauth,
}

/// What a tool's servers are doing.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct HealthSummary {
    /// The state of the one that is furthest along.
    pub state: ServerState,
    /// How many of them run.
    pub servers: usize,
    /// How often one was started again after it ended by itself.
    pub restarts: u64,
    /// The latest failure.
    pub last_error: Option<LastError>,
    /// In how many ways a server was last seen to differ from its capture.
    pub changes: usize,
    /// Whether `changes` is above zero.
    pub drifted: bool,
}

impl ToolOutline {
    /// `tool`, for a reader who can see `action_count` of its actions.
    pub fn of(tool: &Tool, status: ConnectionStatus, action_count: usize) -> Self {
        let source = &tool.definition().source;
        Self {
            id: tool.id().clone(),
            description: tool.description().to_owned(),
            source_type: source.type_name(),
            status,
            action_count,
            system: source.kind == SourceKind::System,
        }
    }
}

impl From<SecretSlot> for MissingSecret {
    fn from(slot: SecretSlot) -> Self {
        let kind = match slot.kind {
            SecretKind::Header => SecretPlace::Header,
            SecretKind::Query => SecretPlace::Query,
            SecretKind::ClientSecret => SecretPlace::Oauth,
            _ => SecretPlace::Env,
        };
        Self { kind, name: slot.name }
    }
}

impl Manager {
    /// Reports on every tool, in the order of their ids.
    pub async fn tools(&self) -> Result<Vec<ToolSummary>> {
        let reading = async {
            let mut summaries = Vec::new();
            for health in self.toolbox.health().await? {
                match self.summarize(health).await {
                    // Another process has just removed it.
                    Err(error) if error.code() == ErrorCode::UnknownTool => {}
                    summary => summaries.push(summary?),
                }
            }
            Ok(summaries)
        };
        self.report("inspect", reading).await
    }

    /// Reports on one tool.
    pub async fn tool(&self, id: &ToolId) -> Result<ToolSummary> {
        let reading = async {
            let tool = self.toolbox.tool(id).await?.tool;
            let health = self.toolbox.0.supervisor.health_of(tool).await?;
            self.summarize(health).await
        };
        self.report(&format!("inspect:{id}"), reading).await
    }

    async fn summarize(&self, health: ToolHealth) -> Result<ToolSummary> {
        let ToolHealth { tool, state, servers, restarts, last_error, changes, .. } = health;
        let report = self.toolbox.tool(tool.id()).await?;
        Ok(ToolSummary {
            outline: ToolOutline::of(&report.tool, report.status, report.tool.actions().len()),
            tool: report.tool.clone(),
            reason: report.reason,
            missing_secrets: report.missing.into_iter().map(MissingSecret::from).collect(),
            health: HealthSummary { state, servers, restarts, last_error, changes, drifted: changes > 0 },
        })
    }
}
