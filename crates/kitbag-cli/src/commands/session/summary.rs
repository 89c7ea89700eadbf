//! A session in brief: where it stands, and what it has used.

use kitbag::{
    ErrorCode, JsonText, LoadoutName, Result, Revision, SessionId,
    agent::{Cost, Sessions},
    ports::{
        Timestamp,
        script::ScriptWait,
        sessions::{Ending, RunState, Session, Wait},
    },
};
use serde::{Serialize, Serializer};

use crate::output;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum SessionState {
    Running,
    Abandoned,
    Waiting,
    Done,
    Failed,
    Cancelled,
}

impl SessionState {
    pub(super) fn as_str(self) -> &'static str {
        match self {
            Self::Running => "running",
            Self::Abandoned => "abandoned",
            Self::Waiting => "waiting",
            Self::Done => "done",
            Self::Failed => "failed",
            Self::Cancelled => "cancelled",
        }
    }
}

impl Serialize for SessionState {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(self.as_str())
    }
}

/// What `--json` prints of a session.
#[derive(Serialize)]
pub(in crate::commands) struct Summary {
    id: SessionId,
    pub(super) state: SessionState,
    title: String,
    model: String,
    loadout: Option<LoadoutName>,
    revision: Revision,
    #[serde(skip_serializing_if = "Option::is_none")]
    workspace: Option<String>,
    created: Timestamp,
    updated: Timestamp,
    /// This field and the following ones, down to `waits`, describe the session's last run.
    steps: u32,
    text: Option<String>,
    object: Option<JsonText>,
    error: Option<Fault>,
    waits: Vec<Awaited>,
    usage: Usage,
}

#[derive(Serialize)]
struct Fault {
    code: ErrorCode,
    message: String,
    hint: Option<String>,
}

#[derive(Serialize)]
#[serde(rename_all = "lowercase")]
pub(in crate::commands) enum Awaited {
    Approval(String),
    Question(String),
    Timer(Timestamp),
}

impl Awaited {
    /// What a session is waiting for, either directly or through a script that it runs.
    pub(in crate::commands) fn of(wait: &Wait) -> Vec<Self> {
        let of_run = |wait: &ScriptWait| match wait.clone() {
            ScriptWait::Approval { id, .. } => Some(Self::Approval(id)),
            ScriptWait::Answer { question, .. } => Some(Self::Question(question)),
            ScriptWait::Timer { until } => Some(Self::Timer(until)),
            ScriptWait::Worker => None,
        };
        match wait {
            Wait::Approval { request, .. } => vec![Self::Approval(request.clone())],
            Wait::Answer { question, .. } => vec![Self::Question(question.clone())],
            _ => wait.of_run().iter().filter_map(of_run).collect(),
        }
    }
}

#[derive(Serialize)]
struct Usage {
    requests: u64,
    tokens: u64,
    /// `None` if no request has a price.
    #[serde(serialize_with = "dollars")]
    cost: Option<Cost>,
    /// Some request's token count is unknown, so the totals include an estimate.
    estimated: bool,
}

pub(super) fn dollars<S: Serializer>(cost: &Option<Cost>, serializer: S) -> Result<S::Ok, S::Error> {
    cost.map(|Cost(billionths)| billionths as f64 / 1e9).serialize(serializer)
}

impl Summary {
    pub(in crate::commands) async fn of(session: &Session, sessions: &Sessions) -> Result<Self> {
        let meter = sessions.meter(&session.id);
        let (account, ledger) = (meter.account().await?, meter.ledger().await?);
        let is_priced = account.cost > Cost(0) || ledger.iter().any(|row| row.cost.is_some());
        let mut summary = Self {
            id: session.id.clone(),
            state: if sessions.is_abandoned(session).await? {
                SessionState::Abandoned
            } else {
                SessionState::Running
            },
            title: session.title.clone(),
            model: session.model.clone(),
            loadout: session.loadout.clone(),
            revision: session.revision,
            workspace: sessions.workspace(session)?.map(|it| it.folder().display().to_string()),
            created: session.created,
            updated: session.updated,
            steps: session.run.as_ref().map_or(0, |run| run.steps),
            text: None,
            object: None,
            error: None,
            waits: Vec::new(),
            usage: Usage {
                requests: account.requests,
                tokens: account.tokens,
                cost: is_priced.then_some(account.cost),
                estimated: ledger.iter().any(|row| row.tokens.is_none()),
            },
        };
        match session.run.clone().map(|run| run.state) {
            Some(RunState::Waiting(waits)) => {
                let awaited = waits.iter().flat_map(Awaited::of);
                (summary.state, summary.waits) = (SessionState::Waiting, awaited.collect());
            }
            Some(RunState::Ended(Ending::Done { text, object })) => {
                (summary.state, summary.text, summary.object) = (SessionState::Done, Some(text), object);
            }
            Some(RunState::Ended(Ending::Failed { code, message, hint })) => {
                (summary.state, summary.error) = (SessionState::Failed, Some(Fault { code, message, hint }));
            }
            Some(RunState::Ended(_)) => summary.state = SessionState::Cancelled,
            _ => {}
        }
        Ok(summary)
    }

    pub(in crate::commands) fn closing_line(&self) -> String {
        let Usage { requests, tokens, cost, estimated } = self.usage;
        let about = if estimated { "about " } else { "" };
        let cost = cost.map_or_else(|| "cost unknown".to_owned(), |cost| format!("{about}{cost}"));
        let requests = output::count(requests.try_into().unwrap_or(usize::MAX), "request");
        let workspace =
            self.workspace.as_ref().map(|folder| format!("\nIts workspace is {folder}")).unwrap_or_default();
        format!(
            "Session {}: {}, {requests}, {about}{tokens} tokens, {cost}{workspace}",
            self.id,
            self.state.as_str()
        )
    }

    pub(super) fn row(&self) -> [String; 7] {
        let about = if self.usage.estimated { "~" } else { "" };
        [
            self.id.to_string(),
            self.state.as_str().to_owned(),
            format!("{:.0}", self.updated),
            self.model.clone(),
            format!("{about}{}", self.usage.tokens),
            self.usage.cost.map_or_else(|| "?".to_owned(), |cost| format!("{about}{cost}")),
            self.title.clone(),
        ]
    }
}
