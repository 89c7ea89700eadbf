//! Finding records in the audit log.

use kitbag_core::{LoadoutName, Pattern, Result, RunId, ToolId};
use kitbag_ports::{CallOutcome, Timestamp};

use super::Manager;
use crate::AuditRecord;

/// How many records are read from the store at a time.
const BATCH: usize = 1000;

/// Which records are wanted. A record has to fit every part that is given, so the default takes all.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct AuditQuery {
    /// Calls of the actions that match this pattern.
    pub action: Option<Pattern>,
    /// Calls of this tool's actions.
    pub tool: Option<ToolId>,
    /// Calls by the callers that match this pattern: by the whole name (`token:ci/mcp:zed`), by who signed in
    /// (`token:ci`) or by kind (`token`).
    pub who: Option<Pattern>,
    /// Under this loadout.
    pub loadout: Option<LoadoutName>,
    /// Of this run of a script.
    pub run: Option<RunId>,
    /// With one of these outcomes.
    pub outcomes: Vec<CallOutcome>,
    /// From this time on.
    pub since: Option<Timestamp>,
    /// Before this time.
    pub until: Option<Timestamp>,
}

impl AuditQuery {
    /// Whether `record` is one of those wanted.
    pub fn matches(&self, record: &AuditRecord) -> bool {
        let tool = record.action.split_once('.').map(|(tool, _)| tool);
        let signed_in = record.who.split('/').next().unwrap_or_default();
        let names = [&record.who, signed_in, signed_in.split(':').next().unwrap_or_default()];
        self.action.as_ref().is_none_or(|action| action.matches(&record.action))
            && self.tool.as_ref().is_none_or(|id| tool == Some(id.as_str()))
            && self.who.as_ref().is_none_or(|who| names.iter().any(|name| who.matches(name)))
            && (self.loadout.is_none() || self.loadout == record.loadout)
            && (self.run.is_none() || self.run == record.run)
            && (self.outcomes.is_empty() || self.outcomes.contains(&record.outcome))
            && self.since.is_none_or(|since| record.time >= since)
            && self.until.is_none_or(|until| record.time < until)
    }
}

impl Manager {
    /// Up to `limit` records that match `query`, newest first. With `before`, only those of a lower number.
    pub async fn audit(
        &self,
        query: &AuditQuery,
        before: Option<u64>,
        limit: usize,
    ) -> Result<Vec<AuditRecord>> {
        self.audit_as(query, before, limit, |record| record).await
    }

    /// Like [`Self::audit`], but it keeps only what `keep` makes of each record.
    pub(super) async fn audit_as<T>(
        &self,
        query: &AuditQuery,
        mut before: Option<u64>,
        limit: usize,
        keep: impl Fn(AuditRecord) -> T,
    ) -> Result<Vec<T>> {
        self.require_person("read the audit log")?;
        let mut found = Vec::new();
        while found.len() < limit {
            let batch = self.toolbox.audit_before(before, BATCH).await?;
            let Some(oldest) = batch.last() else { break };
            before = Some(oldest.number);
            found.extend(
                batch.into_iter().filter(|record| query.matches(record)).take(limit - found.len()).map(&keep),
            );
            // A query that matches little reads the whole log, so let other callers be served meanwhile.
            tokio::task::yield_now().await;
        }
        Ok(found)
    }
}
