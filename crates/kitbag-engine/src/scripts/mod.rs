//! Scripts: code that makes many calls through the gate, of which none is repeated after a wait or a crash.
//!
//! A [runner](runner) hands a script one result at a time, and writes each into the run's [journal](journal). To go on
//! in another process, the script is started afresh and given the same results in the same order. A call that can change
//! something has a run-once key made of the run and the call's number, and is sent only once the journal up to its
//! request is on the disk. So a replay finds either its result, or its key.

mod answer;
mod asking;
mod inner_call;
mod journal;
mod launch;
mod ledger;
mod record;
mod request;
mod retention;
mod run;
mod runner;
mod runs;

pub(crate) use answer::{unfinished_as_result, value_as_result};
pub(crate) use inner_call::{InnerCall, Place};
pub(crate) use journal::Warrant;
pub(crate) use launch::Launch;
pub use request::{ScriptAnswer, ScriptRequest};
pub(crate) use retention::{deletions, pinned_revisions};
pub use run::{CallState, ScriptCall, ScriptRun, ScriptState, ScriptWait};
