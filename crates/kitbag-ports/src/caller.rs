//! Who makes a call, and how progress, logs, questions and approvals get back to them.

use std::sync::{
    Arc,
    atomic::{AtomicU64, Ordering},
};

use async_trait::async_trait;
use kitbag_core::{Effect, Error, ErrorCode, Grantee, JsonText, LoadoutName, PersonId, Result, RunId};
use serde::{Deserialize, Serialize};

use crate::TraceContext;

/// One client of one Kitbag process. Each client gets its own copy of a server that holds state.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct ClientId(u64);

impl ClientId {
    /// The embedding program itself, or the command line.
    pub const HOST: Self = Self(0);

    /// An id that no other client of this process has.
    pub fn unique() -> Self {
        static NEXT: AtomicU64 = AtomicU64::new(1);
        Self(NEXT.fetch_add(1, Ordering::Relaxed))
    }
}

/// How a call reaches Kitbag.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Channel {
    /// From this process: the embedding program, the command line or the built-in agent.
    Local,
    /// Over MCP.
    Mcp,
    /// Over REST.
    Rest,
}

/// How far a call has come.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Progress {
    /// How much is done.
    pub done: f64,
    /// How much there is to do, if that is known.
    pub total: Option<f64>,
    /// What is being done.
    pub message: Option<String>,
}

impl Progress {
    /// `done` of `total`.
    pub fn new(done: f64, total: Option<f64>, message: Option<String>) -> Self {
        Self { done, total, message }
    }
}

/// The severities of a tool's log, which are syslog's. Later variants matter more.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[allow(missing_docs, reason = "RFC 5424 defines them")]
pub enum LogLevel {
    Debug,
    Info,
    Notice,
    Warning,
    Error,
    Critical,
    Alert,
    Emergency,
}

/// A line that a tool logs for its caller.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolLog {
    /// The line's severity.
    pub level: LogLevel,
    /// The part of the tool that logged it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub logger: Option<String>,
    /// The content.
    pub data: JsonText,
}

impl ToolLog {
    /// A line without a logger's name.
    pub fn new(level: LogLevel, data: JsonText) -> Self {
        Self { level, logger: None, data }
    }
}

/// What a tool can ask of its caller in the middle of a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[non_exhaustive]
pub enum QuestionKind {
    /// An answer from the person.
    Elicitation,
    /// A completion from the caller's model.
    Sampling,
    /// The folders that the caller works in.
    Roots,
}

/// A question from a tool. Its parameters and its answer have MCP's shapes, and pass through unparsed.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Question {
    /// What is asked for.
    pub kind: QuestionKind,
    /// The parameters: a JSON object.
    pub params: JsonText,
    /// The key by which the tool tells this question from its others in the same call.
    pub key: Option<String>,
}

impl Question {
    /// A question without a key.
    pub fn new(kind: QuestionKind, params: JsonText) -> Self {
        Self { kind, params, key: None }
    }

    /// Sets [`Self::key`].
    #[must_use]
    pub fn with_key(self, key: impl Into<String>) -> Self {
        Self { key: Some(key.into()), ..self }
    }

    /// The error of a caller that cannot answer this kind.
    pub fn unanswerable(&self) -> Error {
        let kind = format!("{:?}", self.kind).to_lowercase();
        Error::new(
            ErrorCode::Unsupported,
            format!("the tool asked for {kind}, which this caller does not offer"),
        )
        .with_hint(format!("call it from a client that supports {kind}"))
    }
}

/// Which questions a caller can answer, and how it wants logs and results. For each kind of question that it answers,
/// the field holds its MCP capability object, whose members say which forms it supports.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Abilities {
    /// Set if the caller answers [`QuestionKind::Elicitation`].
    pub elicitation: Option<JsonText>,
    /// Set if the caller answers [`QuestionKind::Sampling`].
    pub sampling: Option<JsonText>,
    /// Set if the caller answers [`QuestionKind::Roots`].
    pub roots: Option<JsonText>,
    /// Whether the caller shows the pages of MCP Apps, and hides app-only actions from its model.
    #[serde(default)]
    pub shows_apps: bool,
    /// The least severe [`ToolLog`] that the caller wants, if it wants any.
    pub log_level: Option<LogLevel>,
    /// The most bytes of one result that the caller shows its model uncut. Previews and pages keep to that.
    pub result_bytes: Option<usize>,
    /// The most lines of one result that the caller shows its model uncut.
    pub result_lines: Option<usize>,
}

impl Abilities {
    /// Whether the caller answers questions of this kind.
    pub fn answers(&self, kind: QuestionKind) -> bool {
        match kind {
            QuestionKind::Elicitation => self.elicitation.is_some(),
            QuestionKind::Sampling => self.sampling.is_some(),
            QuestionKind::Roots => self.roots.is_some(),
        }
    }
}

/// A call that waits for a person's yes. The yes is for this input, once.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct ApprovalRequest {
    /// The action's id, or `toolbox.run` for several calls of a script.
    pub action: String,
    /// What the action can do, or the worst that those calls can.
    pub effect: Effect,
    /// The exact input. For several calls it is an array, with the `action`, `effect` and `input` of each.
    pub input: JsonText,
    /// The loadout that asks for the approval.
    pub loadout: Option<LoadoutName>,
    /// Who is calling.
    pub who: Arc<str>,
    /// The run of a script that waits for it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub run: Option<RunId>,
    /// The person whose call it is.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub person: Option<PersonId>,
    /// The `approvers` of each loadout that holds for the call and has any. Whoever approves has to be among all of them.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub approvers: Vec<Vec<Grantee>>,
}

/// One of the calls that an [`ApprovalRequest`] covers.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct CallToApprove {
    /// The action's id.
    pub action: String,
    /// What the action can do.
    pub effect: Effect,
    /// The exact input.
    pub input: JsonText,
}

impl ApprovalRequest {
    /// A request for one call, without a run, a person or approvers.
    pub fn new(
        action: String,
        effect: Effect,
        input: JsonText,
        loadout: Option<LoadoutName>,
        who: Arc<str>,
    ) -> Self {
        Self { action, effect, input, loadout, who, run: None, person: None, approvers: Vec::new() }
    }

    /// One request that covers this one and `others`, which are all of one run.
    #[must_use]
    pub fn joined<'a>(&self, others: impl IntoIterator<Item = &'a Self>) -> Self {
        let calls: Vec<_> =
            self.calls().into_iter().chain(others.into_iter().flat_map(Self::calls)).collect();
        let effect = calls.iter().map(|call| call.effect).fold(self.effect, Effect::max);
        match serde_json::value::to_raw_value(&calls) {
            Ok(input) if calls.len() > 1 => {
                Self { action: Self::SEVERAL_CALLS.to_owned(), effect, input: input.into(), ..self.clone() }
            }
            _ => self.clone(),
        }
    }

    /// The `action` of a request that covers several calls.
    pub const SEVERAL_CALLS: &str = "toolbox.run";

    /// The calls that may run once this request is approved.
    pub fn calls(&self) -> Vec<CallToApprove> {
        if self.action == Self::SEVERAL_CALLS
            && let Ok(calls) = serde_json::from_str(self.input.as_str())
        {
            return calls;
        }
        vec![CallToApprove { action: self.action.clone(), effect: self.effect, input: self.input.clone() }]
    }
}

/// Whoever made one call.
///
/// Progress and logs never block and never fail. They arrive in the order in which they were sent, and
/// before the call's result.
#[async_trait]
pub trait Caller: Send + Sync + 'static {
    /// The client that makes the call. The answer never changes.
    fn client(&self) -> ClientId;

    /// The caller's name in the audit log.
    fn who(&self) -> Arc<str> {
        "host".into()
    }

    /// How the call reaches Kitbag.
    fn channel(&self) -> Channel {
        Channel::Local
    }

    /// The trace that the call is a part of. The gate reads it, and gives drivers [`Call::trace`](crate::Call::trace).
    fn trace(&self) -> Option<TraceContext> {
        None
    }

    /// Asks a person whether a call may run, and gives their explicit yes or no. With `None` the engine asks by
    /// elicitation, or else leaves a pending request. Tools cannot reach this.
    async fn approve(&self, _request: &ApprovalRequest) -> Option<bool> {
        None
    }

    /// Puts a script's question to a person, and gives their answer. With `None` the engine asks by elicitation, or else
    /// leaves the run waiting. Tools cannot reach this.
    async fn ask_person(&self, _question: &str) -> Option<String> {
        None
    }

    /// The name that the audit log records for an approval given through this caller.
    fn approver(&self) -> Arc<str> {
        self.who()
    }

    /// Which questions the caller can answer, and how it wants logs and results.
    fn abilities(&self) -> Abilities {
        Abilities::default()
    }

    /// A caller that reaches the same client between calls, if there is one whose abilities never change. A server
    /// that is started for this client alone is told those abilities, and sends it the logs and questions that belong
    /// to no call.
    fn standing(&self) -> Option<Arc<dyn Caller>> {
        None
    }

    /// Whether all of this client's calls come from one person or agent. If so, a question that names no call may be
    /// sent to the caller of any of them.
    fn is_sole(&self) -> bool {
        self.standing().is_some()
    }

    /// Reports progress.
    fn progress(&self, _progress: Progress) {}

    /// Passes on a line of the tool's log.
    fn log(&self, _line: ToolLog) {}

    /// Puts a tool's question to the caller, and waits for the answer. A kind that is not among the caller's
    /// abilities is refused at once with [`Question::unanswerable`], and a caller that has gone away gives an error,
    /// never silence.
    async fn ask(&self, question: Question) -> Result<JsonText> {
        Err(question.unanswerable())
    }
}

/// The caller [`ClientId::HOST`], which answers no questions and ignores progress and logs.
#[derive(Clone, Copy, Debug, Default)]
pub struct Unattended;

impl Caller for Unattended {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }
}
