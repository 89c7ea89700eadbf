//! Reports which of the user's own variables and tools a project's files would use.

use std::collections::BTreeMap;

use kitbag_core::{
    ActionId, Catalog, Exposure, Loadout, LoadoutName, SecretKind, SecretSlot, Selector, ToolDefinition,
    ToolId,
};
use serde::Serialize;

use super::Contents;

/// A variable of the user's environment that a project's tool reads.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct VariableUse {
    /// Its name.
    pub variable: String,
    /// The tool that reads it.
    pub tool: ToolId,
    /// The program or the origin that gets its value.
    pub destination: String,
    /// How the value gets there, in words.
    pub how: String,
}

/// What one of a project's loadouts grants of the user's own tools.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct GrantedTools {
    /// The loadout.
    pub loadout: LoadoutName,
    /// The user's tools, each with the actions that are granted now.
    pub tools: BTreeMap<ToolId, Vec<ActionId>>,
    /// The entries that would grant a tool which the user adds later.
    pub later: Vec<Selector>,
}

impl Contents {
    /// Each variable that the files name, and where its value goes.
    pub fn variables(&self) -> Vec<VariableUse> {
        let mut uses = Vec::new();
        for tool in &self.file().tools {
            for slot in tool.secret_slots() {
                let Some(variable) = tool.source.secret_from.get(&slot.name).cloned() else { continue };
                let (destination, how) = destination(tool, &slot);
                uses.push(VariableUse { variable, tool: tool.id.clone(), destination, how });
            }
            let Some(process) = tool.source.process() else { continue };
            uses.extend(process.pass_env.iter().map(|variable| VariableUse {
                variable: variable.clone(),
                tool: tool.id.clone(),
                destination: program(process),
                how: "as it is".to_owned(),
            }));
        }
        uses
    }

    /// The loadouts that grant tools of the `user`, or would once the user has them.
    pub fn grants(&self, user: &Catalog) -> Vec<GrantedTools> {
        let is_defined =
            |id: &ToolId| user.tool(id).is_some() || self.file().tools.iter().any(|it| it.id == *id);
        let is_open = |entry: &&Selector| {
            let tool = entry.as_str().split('.').next().and_then(|id| id.parse().ok());
            !tool.is_some_and(|id| is_defined(&id))
        };
        let granted = |(name, loadout): (&LoadoutName, &Loadout)| GrantedTools {
            loadout: name.clone(),
            tools: granted_in(user, loadout),
            later: loadout.tool_ids.iter().filter(is_open).cloned().collect(),
        };
        let all = self.file().loadouts.iter().map(granted);
        all.filter(|granted| !granted.tools.is_empty() || !granted.later.is_empty()).collect()
    }
}

fn granted_in(catalog: &Catalog, loadout: &Loadout) -> BTreeMap<ToolId, Vec<ActionId>> {
    let tools = catalog.tools().filter(|tool| loadout.may_grant_in(tool.id()));
    tools
        .map(|tool| {
            let granted = (tool.actions())
                .filter(|action| loadout.exposure_of(action).is_some_and(|how| how != Exposure::Hidden));
            (tool.id().clone(), granted.map(|action| action.id().clone()).collect())
        })
        .collect()
}

fn program(kitbag_core::Process { command, run_on, .. }: &kitbag_core::Process) -> String {
    run_on.as_ref().map_or_else(|| command.clone(), |host| format!("{command} on {host}"))
}

fn destination(tool: &ToolDefinition, SecretSlot { name, kind, .. }: &SecretSlot) -> (String, String) {
    let Some(endpoint) = tool.source.endpoint() else {
        let program = tool.source.process().map(program).unwrap_or_default();
        return match kind {
            SecretKind::Env => (program, format!("as the variable {name}")),
            _ => (program, "in its arguments".to_owned()),
        };
    };
    let (origin, origins) = (endpoint.url.origin(), tool.source.origins().join(" and "));
    match kind {
        SecretKind::Header => (origins, format!("in the header {name}")),
        SecretKind::Query => (origins, format!("in the query parameter {name}")),
        SecretKind::ClientSecret => {
            let how = "as an OAuth client's secret".to_owned();
            match endpoint.oauth.as_ref().map(|oauth| (&oauth.token_url, &oauth.issuer)) {
                Some((Some(url), _)) => (url.origin(), how),
                Some((_, Some(url))) => (url.origin(), format!("or the token endpoint that it names, {how}")),
                _ => (origin, format!("or the issuer that it names, {how}")),
            }
        }
        _ => (origins, "in a URL's path or a signature".to_owned()),
    }
}
