//! Prometheus metrics: calls as they pass the gate, and the state of tools when it is asked for.

mod calls;
mod state;

use kitbag_engine::Toolbox;
use kitbag_ports::{CallObserver, CallStart, Observation};
use prometheus_client::{
    encoding::text::{encode_eof, encode_registry},
    metrics::info::Info,
    registry::Registry,
};

const PREFIX: &str = "kitbag";

/// Counts the calls of every toolbox that has it as an observer.
#[derive(Debug)]
pub struct Metrics {
    registry: Registry,
    calls: calls::Calls,
}

impl Default for Metrics {
    fn default() -> Self {
        let mut registry = Registry::with_prefix(PREFIX);
        registry.register("build", "The version", Info::new([("version", env!("CARGO_PKG_VERSION"))]));
        Self { calls: calls::Calls::new(&mut registry), registry }
    }
}

impl Metrics {
    /// The media type of [`Self::render`]'s text.
    pub const CONTENT_TYPE: &str = "application/openmetrics-text; version=1.0.0; charset=utf-8";

    /// The counts so far, and the present state of `toolboxes`.
    pub async fn render(&self, toolboxes: &[Toolbox]) -> String {
        let (state, mut text) = (state::read(toolboxes).await, String::new());
        // Writing to a string does not fail.
        let _ = encode_registry(&mut text, &self.registry);
        let _ = encode_registry(&mut text, &state);
        let _ = encode_eof(&mut text);
        text
    }
}

impl CallObserver for Metrics {
    fn begin(&self, call: &CallStart<'_>) -> Box<dyn Observation> {
        Box::new(self.calls.begin(call))
    }
}
