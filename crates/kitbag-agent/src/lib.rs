//! A durable loop of model and tools, on a Kitbag loadout.
//!
//! An [`Agent`] saves each step in the toolbox's store before it takes the next, and makes each call through
//! the gate under a run-once key. So any process can take a run up again, and no tool runs twice.
//! [`Sessions`] reads and cancels them, and a [`Meter`] counts what their models use.
//!
//! ```
//! use std::sync::Arc;
//!
//! use kitbag_agent::{Agent, Task};
//! use kitbag_contract::{MemoryStore, model::{FakeModel, Turn}};
//! use kitbag_core::{ActionDefinition, ToolResult};
//! use kitbag_engine::{SystemTool, Toolbox};
//! use kitbag_ports::sessions::{Ending, RunState};
//!
//! # #[tokio::main(flavor = "current_thread")]
//! # async fn main() -> kitbag_core::Result<()> {
//! let clock = SystemTool::new("clock".parse()?, "Tells the time")
//!     .action(ActionDefinition::new("now".parse()?, "The time"), |_| async { Ok(ToolResult::text("12:00")) });
//! let toolbox = Toolbox::builder(Arc::new(MemoryStore::default())).system_tool(clock).build()?;
//! let model = FakeModel::new([Turn::call("clock_now", "{}"), Turn::text("It is noon.")]);
//!
//! let session = Agent::new(&toolbox, Arc::new(model)).run(Task::new("What time is it?")).await?;
//!
//! let done = Ending::Done { text: "It is noon.".to_owned(), object: None };
//! assert_eq!(session.run.map(|run| run.state), Some(RunState::Ended(done)));
//! # Ok(())
//! # }
//! ```

mod agent;
mod history;
mod meter;
mod notes;
mod sessions;
mod sub_agents;
mod surface;
mod worker;

pub use agent::{Agent, Bounds, Task, Update};
pub use meter::{Account, Budget, Cost, LedgerRow, Meter, Price};
pub use sessions::Sessions;
pub use sub_agents::{BuiltInAgents, Models};
