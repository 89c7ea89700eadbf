//! What watches calls pass the gate, for traces and metrics.

use std::time::Duration;

use kitbag_core::{ErrorCode, LoadoutName, OwnerId, Revision, Tool};
use serde::{Deserialize, Serialize};

use crate::{Channel, TraceContext};

/// Is told of every call that the audit log records. It sees no input, output or secret, and no name that
/// the view lacks.
///
/// It runs on the call's own path, so it never blocks, fails or panics.
pub trait CallObserver: Send + Sync + 'static {
    /// A call has been looked up in its view, with or without success.
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation>;

    /// A request has been left under `id`, since nobody decided on it in place. Making the same call again does not repeat this.
    fn approval_waits(&self, _owner: &OwnerId, _id: &str, _request: &crate::ApprovalRequest) {}
}

/// One call under way, as one observer follows it.
pub trait Observation: Send + Sync {
    /// The context of the observer's own span, which the tool is given in place of the caller's. It is in
    /// the caller's trace, if there is one.
    fn trace(&self) -> Option<TraceContext> {
        None
    }

    /// The call has ended. This comes exactly once, for a cancelled call too, and on any thread.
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
    /// Whose catalog it runs on.
    pub owner: &'a OwnerId,
    /// What it asks for.
    pub kind: CallKind,
    /// Who makes it. A client can choose this itself.
    pub who: &'a str,
    /// How it arrived.
    pub channel: Channel,
    /// Under which named loadout.
    pub loadout: Option<&'a LoadoutName>,
    /// The revision of its view.
    pub revision: Revision,
    /// The tool, if the view has what was asked for.
    pub tool: Option<&'a Tool>,
    /// The action's id or the prompt's name, likewise. A resource has none, since its URI is input.
    pub name: Option<&'a str>,
    /// The session that it is a part of.
    pub session: Option<&'a str>,
    /// The caller's trace context.
    pub parent: Option<&'a TraceContext>,
}

impl<'a> CallStart<'a> {
    /// The host's call of something that its view lacks.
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
    /// How it ended.
    pub outcome: CallOutcome,
    /// Why it was refused, or failed.
    pub code: Option<ErrorCode>,
    /// How long it took.
    pub duration: Duration,
    /// The size of its input.
    pub input_bytes: usize,
    /// The size of its result.
    pub output_bytes: usize,
    /// It was answered from its run-once key, and did not run.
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

    /// Its name in the log.
    pub fn as_str(self) -> &'static str {
        ["ok", "error", "refused", "failed", "cancelled"][self as usize]
    }
}
