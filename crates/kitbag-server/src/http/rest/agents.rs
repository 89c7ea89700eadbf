//! The configs of this machine's agents, for the user of this machine.

use std::sync::Arc;

use axum::extract::State;
use kitbag_core::{Error, ErrorCode, Result};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    App,
    answer::{Answer, Json},
    extract::{Admin, Body},
};
use crate::{AgentChange, AgentConfig, AgentConfigs, AgentReport};

fn configs<'a>(admin: &Admin, app: &'a App) -> Result<&'a dyn AgentConfigs> {
    admin.agent_configs(app).ok_or_else(|| {
        Error::new(
            ErrorCode::Unsupported,
            "agents' configs are open only to the user of the server's machine",
        )
        .with_hint("open the console on your own machine")
    })
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Agents {
    agents: Vec<AgentConfig>,
}

pub(super) async fn list(admin: Admin, State(app): State<Arc<App>>) -> Answer<Agents> {
    Ok(Json(Agents { agents: configs(&admin, &app)?.list().await? }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(super) struct WantedChange {
    client: String,
    change: AgentChange,
    /// The answer to the same request without this. The change is made only if it would still be that.
    agreed: Option<AgentReport>,
}

pub(super) async fn change(
    admin: Admin,
    State(app): State<Arc<App>>,
    Body(wanted): Body<WantedChange>,
) -> Answer<AgentReport> {
    Ok(Json(
        configs(&admin, &app)?.change(admin.manager(), wanted.client, wanted.change, wanted.agreed).await?,
    ))
}
