//! Kitbag's toolbox: it connects tools, prepares views, and runs every call through one gate.
//!
//! It knows its store, its drivers and its logger only as ports. The `kitbag` crate wires in the usual ones.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kitbag_core::{ActionDefinition, Input, ToolResult};
//! use kitbag_engine::{CallRequest, SystemTool, Toolbox, ViewRequest};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! let clock = SystemTool::new("clock".parse()?, "Tells the time").action(
//!     ActionDefinition::new("noon".parse()?, "The middle of the day"),
//!     |_call| async { Ok(ToolResult::text("12:00")) },
//! );
//! let toolbox = Toolbox::builder(Arc::new(kitbag_contract::MemoryStore::default())).system_tool(clock).build()?;
//!
//! let view = toolbox.prepare(ViewRequest::default()).await?;
//! let result = view.call(CallRequest::new("clock.noon", Input::default())).await?;
//! assert_eq!(result.joined_text(), "12:00");
//! # Ok(())
//! # }
//! ```

// These are in layers. xtask/src/layers/engine.rs has their order, and checks it.
mod agents;
mod approvals;
mod aside;
mod audit;
mod builder;
mod edit;
mod fence;
mod gate;
mod launcher;
mod links;
mod live;
mod lookup;
mod manage_policy;
mod manager;
mod own_tool;
mod own_tools;
mod people;
mod permitted;
mod rates;
mod records;
mod results;
mod run_room;
mod schedules;
mod schema;
mod script_host;
mod scripts;
mod secrets;
mod semantic;
mod shapes;
mod sign_in;
mod state;
mod subscription;
mod supervisor;
mod system;
mod tasks;
mod toolbox;
mod vectors;
mod view;
mod worker;
mod workspace;

pub use agents::{Agents, ChildState, ChildTask};
pub use approvals::PendingApproval;
pub use aside::Weight;
pub use audit::AuditRecord;
pub use builder::ToolboxBuilder;
pub use edit::{
    Edit, Item, ItemChange, LoginStep, Loss, MirrorOptions, Outcome, PendingTool, Preview, Refreshed,
};
pub use gate::{CallRequest, OfferingRequest};
pub use kitbag_ports::CallOutcome;
pub use kitbag_ports::script::ScriptWait;
pub use live::LiveView;
pub use manage_policy::ManagePolicy;
pub use manager::{
    Account, AuditQuery, AuditTotals, CallTotals, Captured, DriftEntry, DriftReport, HealthSummary, Manager,
    MissingSecret, OnLoss, SecretPlace, SelfService, ToolOutline, ToolSummary,
};
pub use own_tool::{OwnCall, OwnTool, OwnToolSpec};
pub use own_tools::{Intent, OwnTools};
pub use people::{AccessGrant, Person};
pub use results::{ResultPart, ResultQuery};
pub use schedules::{Schedule, Timetable};
pub use scripts::{CallState, RunReceiver, ScriptAnswer, ScriptCall, ScriptRequest, ScriptRun, ScriptState};
pub use semantic::IndexProgress;
pub use subscription::Subscription;
pub use supervisor::{
    LastError, RecoveryPolicy, ServerEvent, ServerEventKind, ServerEvents, ServerState, ToolHealth,
};
pub use system::SystemTool;
pub use toolbox::{ClientHandle, ToolReport, Toolbox};
pub use view::{PreparedView, ViewRequest};
pub use worker::{Toolboxes, Worker};
pub use workspace::Workspace;
