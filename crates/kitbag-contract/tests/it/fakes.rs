//! The fakes run the suites.

use std::sync::Arc;

use kitbag_contract::{
    CallerHarness, FakeDriverHarness, MemoryLoggerHarness, MemoryStore, RecordingCaller, SharedStore,
    async_trait,
};
use kitbag_ports::{Caller, Unattended};

kitbag_contract::state_store_contract!(SharedStore(MemoryStore::default()));
kitbag_contract::wake_up_contract!(SharedStore(MemoryStore::default()));
kitbag_contract::identity_provider_contract!(kitbag_contract::FakeIdentityProvider::default());
kitbag_contract::logger_contract!(MemoryLoggerHarness::default());
kitbag_contract::call_observer_contract!(kitbag_contract::MemoryObserver::default());
kitbag_contract::span_observer_contract!(kitbag_contract::MemoryObserver::default());
kitbag_contract::tool_driver_contract!(FakeDriverHarness::default());
kitbag_contract::server_driver_contract!(FakeDriverHarness::default());
kitbag_contract::progress_driver_contract!(FakeDriverHarness::default());
kitbag_contract::script_engine_contract!(kitbag_contract::FakeScriptEngine::for_the_suite());
kitbag_contract::caller_contract!(RecordingCaller::default());
kitbag_contract::attended_caller_contract!(RecordingCaller::attended());
kitbag_contract::caller_contract!(unattended: Nobody);

struct Nobody;

#[async_trait]
impl CallerHarness for Nobody {
    async fn caller(&self) -> Arc<dyn Caller> {
        Arc::new(Unattended)
    }

    async fn hang_up(&self) {}
}
