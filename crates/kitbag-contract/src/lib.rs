//! A behaviour suite and a strict fake for each of Kitbag's ports.
//!
//! | port | suite | it takes a | fake |
//! | --- | --- | --- | --- |
//! | `StateStore` | [`state_store_contract!`] | [`StoreHarness`] | [`MemoryStore`] |
//! | `StateStore` that has `WakeUps` | [`wake_up_contract!`] too | [`StoreHarness`] | [`MemoryStore`] |
//! | `CredentialStore` | [`credential_store_contract!`] | [`CredentialHarness`] | [`MemoryCredentials`] |
//! | `Authorizer` | [`authorizer_contract!`] | [`AuthorizerHarness`] | [`FakeAuthorizer`] |
//! | `IdentityProvider` | [`identity_provider_contract!`] | [`IdentityHarness`] | [`FakeIdentityProvider`] |
//! | `Logger` | [`logger_contract!`] | [`LoggerHarness`] | [`MemoryLogger`] |
//! | `CallObserver` | [`call_observer_contract!`] | [`ObserverHarness`] | [`MemoryObserver`] |
//! | `CallObserver` that makes spans | [`span_observer_contract!`] too | [`ObserverHarness`] | |
//! | `ToolDriver` | [`tool_driver_contract!`] | [`DriverHarness`] | [`FakeDriver`] |
//! | `ToolDriver` that keeps a server | [`server_driver_contract!`] too | [`DriverHarness`] | |
//! | `ToolDriver` that reports progress | [`progress_driver_contract!`] too | [`ProgressHarness`] | |
//! | `ModelProvider` | [`model_contract!`], and [one for each capability](model) | [`ModelHarness`] | [`FakeModel`] |
//! | `ScriptEngine` | [`script_engine_contract!`] | the engine | [`FakeScriptEngine`] |
//! | `ScriptEngine` for code that nobody has read | [`confined_script_engine_contract!`] too | the engine | |
//! | `Caller` | [`caller_contract!`] | [`CallerHarness`] | [`RecordingCaller`] |
//! | `Caller` that passes things on | [`attended_caller_contract!`] too | [`AttendedHarness`] | |
//!
//! One line in a test file runs a suite:
//!
//! ```
//! use kitbag_contract::{MemoryStore, SharedStore};
//!
//! kitbag_contract::state_store_contract!(SharedStore(MemoryStore::default()));
//! # fn main() {}
//! ```
//!
//! It makes a module with one `#[test]` for each case. The expression is evaluated anew for each, inside a
//! tokio runtime, and may use `.await`. To run a suite twice in one file, name the modules:
//! `state_store_contract!(on_disk: harness())`. One attribute before that name, such as `#[ignore]`, goes on
//! each test. No case skips itself, and one that takes longer than [`DEADLINE`] fails.

pub mod authorizer;
pub mod caller;
pub mod credentials;
pub mod driver;
pub mod identity;
pub mod logger;
pub mod model;
pub mod observer;
mod run;
pub mod script;
pub mod store;

pub use authorizer::{AuthorizerHarness, FakeAuthorizer};
pub use caller::{AttendedHarness, CallerHarness, Heard, RecordingCaller};
pub use credentials::{CredentialHarness, MemoryCredentials};
pub use driver::{Behaviour, DriverHarness, FakeDriver, FakeDriverHarness, Probe, ProgressHarness};
pub use identity::{FakeIdentityProvider, IdentityHarness};
pub use kitbag_ports::async_trait;
pub use logger::{LogRecord, LoggerHarness, MemoryLogger, MemoryLoggerHarness};
pub use model::{FakeModel, ModelHarness};
pub use observer::{MemoryObserver, ObserverHarness};
pub use run::{DEADLINE, Failure, run_case};
pub use script::{FakeScript, FakeScriptEngine};
pub use store::{MemoryStore, SharedStore, StoreHarness};
