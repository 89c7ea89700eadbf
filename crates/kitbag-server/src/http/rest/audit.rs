//! The audit log, and the calls that wait for an approval.

use axum::http::StatusCode;
use kitbag_core::{LoadoutName, Pattern};
use kitbag_engine::{AuditRecord, CallOutcome};
use kitbag_ports::Timestamp;
use serde::Deserialize;

use super::{
    Answer, Json, Problem,
    extract::{Admin, Body},
    object,
    query::Query,
};

const BATCH: usize = 1000;

struct Filter {
    action: Option<Pattern>,
    who: Option<Pattern>,
    loadout: Option<LoadoutName>,
    outcomes: Vec<CallOutcome>,
    since: Option<Timestamp>,
}

impl Filter {
    fn take(query: &mut Query) -> Result<Self, Problem> {
        let outcomes: Option<String> = query.optional("outcome")?;
        let outcomes =
            outcomes.iter().flat_map(|list| list.split(',')).map(|name| serde_json::from_value(name.into()));
        Ok(Self {
            outcomes: outcomes.collect::<Result<_, _>>().map_err(|_| {
                let hint = "use ok, error, refused, failed or cancelled, with commas between them";
                Problem::usage(StatusCode::BAD_REQUEST, "there is no such `outcome`", hint)
            })?,
            action: query.optional("action")?,
            who: query.optional("who")?,
            loadout: query.optional("loadout")?,
            since: query.optional("since")?,
        })
    }

    fn admits(&self, record: &AuditRecord) -> bool {
        let signer = record.who.split('/').next().unwrap_or_default();
        let kind = signer.split(':').next().unwrap_or_default();
        self.action.as_ref().is_none_or(|action| action.matches(&record.action))
            && self
                .who
                .as_ref()
                .is_none_or(|who| [&record.who, signer, kind].iter().any(|it| who.matches(it)))
            && (self.loadout.is_none() || self.loadout == record.loadout)
            && (self.outcomes.is_empty() || self.outcomes.contains(&record.outcome))
            && self.since.is_none_or(|since| record.time >= since)
    }
}

pub(super) async fn records(admin: Admin, mut query: Query) -> Answer {
    let filter = Filter::take(&mut query)?;
    let paging = query.paging::<u64>()?;
    let (mut found, mut before) = (Vec::new(), paging.cursor);
    while found.len() <= paging.limit {
        let batch = admin.toolbox.audit_before(before, BATCH).await?;
        let Some(oldest) = batch.last() else { break };
        before = Some(oldest.number);
        found.extend(batch.into_iter().filter(|record| filter.admits(record)));
        // A filter that fits little reads the whole log, and others are served meanwhile.
        tokio::task::yield_now().await;
    }
    let (page, next) = paging.cut(found, |record| record.number);
    Ok(object().with("records", &page).with_some("nextCursor", next).into())
}

pub(super) async fn approvals(admin: Admin, mut query: Query) -> Answer {
    let approved = query.optional("approved")?.unwrap_or(false);
    let paging = query.paging::<usize>()?;
    let all = if approved { admin.toolbox.unused_approvals().await } else { admin.toolbox.approvals().await };
    let (page, next) = paging.of((1..).zip(all?), |&(position, _)| position);
    let page: Vec<_> = page.into_iter().map(|(_, pending)| pending).collect();
    Ok(object().with("approvals", &page).with_some("nextCursor", next).into())
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub(super) struct Decision {
    id: String,
    approve: bool,
}

pub(super) async fn decide(admin: Admin, Body(Decision { id, approve }): Body<Decision>) -> Answer {
    let label = format!("toolbox.{}:{id}", if approve { "approve" } else { "deny" });
    Json::of(&admin.audited(&label, admin.toolbox.decide_approval_as(&id, approve, &*admin.caller)).await?)
}
