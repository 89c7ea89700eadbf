//! What watches calls pass the gate, for traces and metrics.

use std::time::Duration;

use kitbag_core::{ErrorCode, LoadoutName, OwnerId, Revision, Tool};
use serde::{Deserialize, Serialize};

use crate::{Channel, TraceContext};

/// Observes every call that the audit log records. An observer sees no input, output or secret, and no name that is
/// missing from the caller's view.
///
/// Its methods run on the call's own path, so they must not block, fail or panic.
pub trait CallObserver: Send + Sync + 'static {
    /// Called when a call has been looked up in its view, whether or not it was found.
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation>;

    /// Called when a request for approval has been stored under `id`, because nobody decided on it during the call.
    /// Repeating the same call does not trigger this again.
    fn approval_waits(&self, _owner: &OwnerId, _id: &str, _request: &crate::ApprovalRequest) {}
}

/// One call under way, as one observer follows it.
pub trait Observation: Send + Sync {
    /// The context of the observer's own span, which the tool is given in place of the caller's. It is in
    /// the caller's trace, if there is one.
    fn trace(&self) -> Option<TraceContext> {
        None
    }

    /// Called when the call has ended. This happens exactly once, for a cancelled call too, and on any thread.
    fn end(self: Box<Self>, end: &CallEnd);
}

/// What a call asks for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum CallKind {
    /// Running an action.
    Action,
    /// Reading a resource.
    Read,
    /// Subscribing to a resource.
    Subscribe,
    /// Ending a subscription.
    Unsubscribe,
    /// Getting a prompt.
    Prompt,
    /// Completing an argument.
    Complete,
    /// Work of Kitbag's own: paging through a result, or managing the catalog.
    Own,
}

/// What is known of a call at its start.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct CallStart<'a> {
    /// The owner of the catalog that the call runs on.
    pub owner: &'a OwnerId,
    /// What the call asks for.
    pub kind: CallKind,
    /// The caller's name. A client may have chosen it itself.
    pub who: &'a str,
    /// How the call arrived.
    pub channel: Channel,
    /// The name of the call's loadout, if it has one.
    pub loadout: Option<&'a LoadoutName>,
    /// The revision of its view.
    pub revision: Revision,
    /// The tool, if the view has what was asked for.
    pub tool: Option<&'a Tool>,
    /// The action's id or the prompt's name, if the view has it. A resource has none, since its URI is input.
    pub name: Option<&'a str>,
    /// The session that the call belongs to.
    pub session: Option<&'a str>,
    /// The caller's trace context.
    pub parent: Option<&'a TraceContext>,
}

impl<'a> CallStart<'a> {
    /// A local call by the host, without a loadout, a tool or a name.
    pub fn new(owner: &'a OwnerId, kind: CallKind) -> Self {
        Self {
            owner,
            kind,
            who: "host",
            channel: Channel::Local,
            loadout: None,
            revision: Revision::default(),
            tool: None,
            name: None,
            session: None,
            parent: None,
        }
    }
}

/// What is known of a call at its end.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct CallEnd {
    /// How the call ended.
    pub outcome: CallOutcome,
    /// Why the call was refused, or failed.
    pub code: Option<ErrorCode>,
    /// How long the call took.
    pub duration: Duration,
    /// The size of its input.
    pub input_bytes: usize,
    /// The size of its result.
    pub output_bytes: usize,
    /// Whether the call was answered from the stored result of its run-once key, and so did not run.
    pub replayed: bool,
}

impl CallEnd {
    /// An end without a code, input or result.
    pub fn new(outcome: CallOutcome, duration: Duration) -> Self {
        Self { outcome, code: None, duration, input_bytes: 0, output_bytes: 0, replayed: false }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum CallOutcome {
    /// The tool answered.
    Ok,
    /// The tool answered that it had failed.
    Error,
    /// The gate did not let it through.
    Refused,
    /// The tool could not be reached, or its answer was lost.
    Failed,
    /// Its caller gave it up.
    Cancelled,
}

impl CallOutcome {
    /// Every outcome.
    pub const ALL: &[Self] = &[Self::Ok, Self::Error, Self::Refused, Self::Failed, Self::Cancelled];

    /// The outcome's name in the audit log.
    pub fn as_str(self) -> &'static str {
        ["ok", "error", "refused", "failed", "cancelled"][self as usize]
    }
}
