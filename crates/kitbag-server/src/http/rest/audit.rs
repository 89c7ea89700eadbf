//! The audit log, and the calls that wait for an approval.

use axum::http::StatusCode;
use kitbag_core::{LoadoutName, Pattern, ToolId};
use kitbag_engine::{AuditQuery, AuditRecord, AuditTotals, PendingApproval};
use kitbag_ports::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{
    Problem,
    answer::{Answer, Json},
    extract::{Admin, Body, Decider},
    query::Paged,
};

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedRecords {
    /// An action's id, or a pattern with `*`.
    action: Option<Pattern>,
    /// A tool's id.
    tool: Option<ToolId>,
    /// A caller such as `token:ci`, a kind such as `cli`, or a pattern.
    who: Option<Pattern>,
    /// A loadout's name.
    loadout: Option<LoadoutName>,
    /// Outcomes, with commas between them.
    outcome: Option<String>,
    /// The earliest time.
    #[schemars(with = "Option<kitbag_core::TimeSchema>")]
    since: Option<Timestamp>,
    /// The time before which they end.
    #[schemars(with = "Option<kitbag_core::TimeSchema>")]
    until: Option<Timestamp>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct AuditPage {
    records: Vec<AuditRecord>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

impl WantedRecords {
    fn parse(self) -> Result<AuditQuery, Problem> {
        let mut query = AuditQuery::default();
        let outcomes = self.outcome.iter().flat_map(|list| list.split(','));
        query.outcomes = outcomes
            .map(|name| serde_json::from_value(name.into()))
            .collect::<Result<_, _>>()
            .map_err(|_| {
            let hint = "use ok, error, refused, failed or cancelled, with commas between them";
            Problem::usage(StatusCode::BAD_REQUEST, "there is no such `outcome`", hint)
        })?;
        (query.action, query.tool, query.who) = (self.action, self.tool, self.who);
        (query.loadout, query.since, query.until) = (self.loadout, self.since, self.until);
        Ok(query)
    }
}

/// The totals cover every matching record, whatever page is asked for.
pub(super) async fn totals(admin: Admin, Paged(wanted, _): Paged<WantedRecords, u64>) -> Answer<AuditTotals> {
    Ok(Json(admin.manager().audit_totals(&wanted.parse()?).await?))
}

pub(super) async fn records(
    admin: Admin,
    Paged(wanted, paging): Paged<WantedRecords, u64>,
) -> Answer<AuditPage> {
    let query = wanted.parse()?;
    let found = admin.manager().audit(&query, paging.cursor, paging.limit + 1).await?;
    let (records, next_cursor) = paging.cut(found, |record| record.number);
    Ok(Json(AuditPage { records, next_cursor }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct WantedApprovals {
    /// List the unused approvals instead.
    #[serde(default)]
    approved: bool,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(super) struct ApprovalPage {
    approvals: Vec<Approval>,
    #[serde(skip_serializing_if = "Option::is_none")]
    next_cursor: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
struct Approval {
    #[serde(flatten)]
    pending: PendingApproval,
    /// Whether the reader may approve it. Whoever can read it may deny it.
    may_approve: bool,
}

pub(super) async fn approvals(
    decider: Decider,
    Paged(wanted, paging): Paged<WantedApprovals, usize>,
) -> Answer<ApprovalPage> {
    let all = match decider {
        Decider::Person(me) => me.own.approvals(wanted.approved).await?,
        Decider::Token(admin) => admin.manager().approvals(wanted.approved).await?,
    };
    let (page, next_cursor) = paging.by_position(all);
    let approvals =
        page.into_iter().map(|(pending, may_approve)| Approval { pending, may_approve }).collect();
    Ok(Json(ApprovalPage { approvals, next_cursor }))
}

#[derive(Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub(super) struct Decision {
    id: String,
    /// With `false`, the request is dropped, or its unused approval is withdrawn.
    approve: bool,
}

pub(super) async fn decide(
    decider: Decider,
    Body(Decision { id, approve }): Body<Decision>,
) -> Answer<PendingApproval> {
    Ok(Json(match decider {
        Decider::Person(me) => me.own.decide(&id, approve).await?,
        Decider::Token(admin) => admin.manager().decide(&id, approve).await?,
    }))
}
