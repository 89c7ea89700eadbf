//! Scripts: code that makes many calls through the gate, of which none is repeated after a wait or a crash.
//!
//! A [runner](runner) hands a script one result at a time, and writes each into the run's [journal](journal). To go on
//! in another process, the script is started afresh and given the same results in the same order. A call that can change
//! something has a run-once key made of the run and the call's number, and is sent only once the journal up to its
//! request is on the disk. So a replay finds either its result, or its key.
//!
//! A saved script or a sub-agent that a run calls is advanced in that run's process. When it waits, so does its caller,
//! and it goes on only as a part of the outermost. So only that one is ever woken.

mod answer;
mod asking;
mod attend;
mod children;
mod inner_call;
mod journal;
mod launch;
mod ledger;
mod pauses;
mod questions;
mod record;
mod request;
mod retention;
mod run;
mod runner;
mod runs;
mod sub_agent;
mod terms;

pub(crate) use answer::{unfinished_as_result, value_as_result};
pub(crate) use children::end_family;
pub(crate) use inner_call::{CallPermit, InnerCall};
pub(crate) use journal::Warrant;
use kitbag_ports::script::ScriptWait;
pub(crate) use launch::Launch;
pub(crate) use record::{unknown_run, workplace_of};
pub use request::{ScriptAnswer, ScriptRequest};
pub(crate) use retention::{deletions, pinned_revisions};
pub use run::{CallState, ScriptCall, ScriptRun, ScriptState};
pub use terms::RunReceiver;
pub(crate) use terms::{Background, RunTerms};
