//! The traits that Kitbag's adapters implement, and what they exchange.
//!
//! | port | an adapter for it |
//! | --- | --- |
//! | [`StateStore`] | keeps catalogs, for many processes at once |
//! | [`CredentialStore`] | keeps secrets, for many processes at once |
//! | [`Authorizer`] | logs in with OAuth, and refreshes tokens |
//! | [`IdentityProvider`] | signs people in to a team server |
//! | [`ToolDriver`] | runs the actions of one type of tool |
//! | [`Caller`] | is the way back to whoever made a call |
//! | [`ModelProvider`](model::ModelProvider) | writes replies, embeds or reranks |
//! | [`ScriptEngine`](script::ScriptEngine) | runs the code of scripts |
//! | [`CallObserver`] | turns calls into traces or metrics |
//! | [`Logger`] | writes Kitbag's own log |
//!
//! `kitbag-contract` has a suite for each, which says exactly what an adapter has to do.
//!
//! ```
//! use kitbag_ports::{Logger, LoggerExt, Silent, fields};
//!
//! let logger = Silent.child(fields![tool = "git"]);
//! logger.info("tool started", fields![pid = 42_u32]);
//! ```

mod authorizer;
mod caller;
mod credentials;
mod driver;
mod identity;
mod logger;
pub mod model;
mod observer;
mod records;
pub mod script;
pub mod sessions;
mod store;
mod trace;
pub mod transfer;
pub mod wake;

pub use async_trait::async_trait;
pub use authorizer::{Authorizer, Grant, LoginRequest, LoginStart};
pub use caller::{
    Abilities, ApprovalRequest, CallToApprove, Caller, Channel, ClientId, LogLevel, Progress, Question,
    QuestionKind, ToolLog, Unattended,
};
pub use credentials::{
    CredentialLock, CredentialStore, Credentials, SecretResolver, SecretVersion, StoredSecret,
};
pub use driver::{
    Call, Discovery, Launch, Operation, Origin, OutputSoFar, Request, Retired, RunningTool, SharedAs,
    ToolDriver, ToolEvent, ToolEvents,
};
pub use identity::{Identity, IdentityProvider, SignInStart};
pub use jiff::Timestamp;
pub use logger::{Field, FieldValue, Level, Logger, LoggerExt, Silent};
pub use observer::{CallEnd, CallKind, CallObserver, CallOutcome, CallStart, Observation};
pub use records::{JournalId, Presence, PresenceId, Record, RecordStore, Scan, Shelf, Write, changed_record};
pub use secrecy::{ExposeSecret, SecretString};
pub use store::{
    Bookmark, CatalogStore, Commit, Manifest, OwnerState, RevisionInfo, StateStore, ToolStamp,
    pruned_revision, stale_commit, unknown_revision,
};
pub use trace::TraceContext;
