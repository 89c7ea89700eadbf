//! Deletes the working records of tools and loadouts that are gone, and moves those of a renamed tool.

use kitbag_core::{LoadoutName, Rename, Result, Role, ToolId, Warning};
use kitbag_ports::Write;
use serde::Deserialize;

use crate::{
    AccessGrant, Toolbox, gate, people::Access, rates::Limited, records::TOKENS, results, schedules, scripts,
    secrets::tool_of, shapes,
};

/// The part of a stored token that says which loadout it is for.
#[derive(Deserialize)]
struct Token {
    role: Role,
}

impl Toolbox {
    /// Deletes the results, approvals and rate counts of these tools and loadouts. For tools it also deletes keyed
    /// answers and learnt result shapes, and for loadouts their runs, schedules, tokens and grants. It gives a warning
    /// for each schedule, token and grant.
    pub(super) async fn delete_leftovers(
        &self,
        tools: &[ToolId],
        loadouts: &[LoadoutName],
    ) -> Result<Vec<Warning>> {
        if tools.is_empty() && loadouts.is_empty() {
            return Ok(Vec::new());
        }
        let records = &self.0.records;
        let is_gone = |tool: &str, scope: &str| {
            tools.iter().any(|id| id.as_str() == tool) || loadouts.iter().any(|name| name.as_str() == scope)
        };
        let mut writes = results::deletions(records, is_gone).await?;
        let approvals = self.0.approvals.deletions(|request| {
            is_gone(tool_of(&request.action), request.loadout.as_ref().map_or("", LoadoutName::as_str))
        });
        writes.extend(approvals.await?);
        writes.extend(gate::answer_deletions(records, tools).await?);
        writes.extend(shapes::deletions(records, tools).await?);
        writes.extend(scripts::deletions(self, loadouts).await?);
        let (ended, mut warnings) = schedules::deletions(records, loadouts).await?;
        writes.extend(ended);
        let limited = tools.iter().cloned().map(Limited::Tool);
        for limited in limited.chain(loadouts.iter().map(|name| Limited::Loadout(name.to_string()))) {
            writes.extend(limited.deletion(records).await?);
        }
        for (token, loadout) in self.tokens_of(loadouts).await? {
            warnings.push(Warning::new(format!("token `{token}` has ended with its loadout `{loadout}`")));
            writes.push(Write::Set { shelf: TOKENS, key: token, value: None });
        }
        let is_ended =
            |grant: &AccessGrant| grant.loadout.as_ref().is_some_and(|name| loadouts.contains(name));
        for grant in
            Access::edit(records, |access| Ok(Vec::from_iter(access.grants.extract_if(.., is_ended)))).await?
        {
            warnings.push(Warning::new(format!(
                "the grant to `{}` has ended with its {}",
                grant.to,
                grant.role()
            )));
        }
        records.write(writes).await.map(|()| warnings)
    }

    /// Moves a renamed tool's keyed answers, schedules and rate counts to its new id. Approvals were for calls of the
    /// old id, and are not moved.
    pub(super) async fn move_records(&self, Rename { from, to, .. }: &Rename) -> Result<()> {
        let records = &self.0.records;
        let mut writes = gate::answer_transfers(records, from, to).await?;
        writes.extend(schedules::transfers(records, from, to).await?);
        writes.extend(shapes::deletions(records, std::slice::from_ref(from)).await?);
        writes.extend(Limited::Tool(from.clone()).transfer(records, &Limited::Tool(to.clone())).await?);
        records.write(writes).await
    }

    /// The names of the tokens for these loadouts, each with its loadout.
    pub(super) async fn tokens_of(&self, loadouts: &[LoadoutName]) -> Result<Vec<(String, LoadoutName)>> {
        if loadouts.is_empty() {
            return Ok(Vec::new());
        }
        let tokens = self.store().records(self.owner(), TOKENS, &Default::default()).await?;
        let for_loadout =
            |(name, text): (String, kitbag_core::JsonText)| match serde_json::from_str(text.as_str()) {
                Ok(Token { role: Role::Loadout(loadout) }) if loadouts.contains(&loadout) => {
                    Some((name, loadout))
                }
                _ => None,
            };
        Ok(tokens.into_iter().filter_map(for_loadout).collect())
    }
}
