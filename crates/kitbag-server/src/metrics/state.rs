//! Gauges that are read from the store at each scrape.

use kitbag_core::{ConnectionStatus, Result};
use kitbag_engine::{ServerState, Toolbox};
use kitbag_ports::{LoggerExt, fields};
use prometheus_client::{
    metrics::{family::Family, gauge::Gauge},
    registry::Registry,
};

use super::{PREFIX, calls::MAX_TOOLS};

type Gauges = Family<Vec<(&'static str, String)>, Gauge>;

struct State {
    readable: Gauges,
    revision: Gauges,
    approvals: Gauges,
    connected: Gauges,
    failing: Gauges,
    restarts: Gauges,
    drift: Gauges,
}

pub(super) async fn read(toolboxes: &[Toolbox]) -> Registry {
    let mut registry = Registry::with_prefix(PREFIX);
    let mut gauges = |name: &str, help: &str| {
        let gauges = Gauges::default();
        registry.register(name, help, gauges.clone());
        gauges
    };
    let state = State {
        readable: gauges("store_up", "Whether the owner's state could be read"),
        revision: gauges("catalog_revision", "The newest revision"),
        approvals: gauges("approvals_pending", "Calls that wait for an approval"),
        connected: gauges("tool_connected", "Whether the tool may run"),
        failing: gauges("tool_failing", "Whether its server failed to start, or waits for a restart"),
        restarts: gauges("tool_restarts", "How often the running processes have restarted its server"),
        drift: gauges("tool_drift", "In how many ways its server differs from the capture"),
    };
    for toolbox in toolboxes {
        let outcome = state.add(toolbox).await;
        if let Err(error) = &outcome {
            toolbox.logger().warn("the state cannot be read for metrics", fields![error = error.to_string()]);
        }
        set(&state.readable, &[("owner", toolbox.owner().as_str())], outcome.is_ok());
    }
    registry
}

impl State {
    async fn add(&self, toolbox: &Toolbox) -> Result<()> {
        let owner = ("owner", toolbox.owner().as_str());
        set(&self.revision, &[owner], toolbox.revision().await?.0);
        set(&self.approvals, &[owner], toolbox.approvals().await?.len());
        for health in toolbox.health().await?.iter().take(MAX_TOOLS) {
            let labels = [owner, ("tool", health.tool.id().as_str())];
            set(&self.connected, &labels, health.status == ConnectionStatus::Connected);
            set(
                &self.failing,
                &labels,
                matches!(health.state, ServerState::Failed | ServerState::Recovering),
            );
            set(&self.restarts, &labels, health.restarts);
            set(&self.drift, &labels, health.changes);
        }
        Ok(())
    }
}

fn set(gauges: &Gauges, labels: &[(&'static str, &str)], value: impl TryInto<i64>) {
    let labels = labels.iter().map(|&(name, value)| (name, value.to_owned())).collect();
    gauges.get_or_create(&labels).set(value.try_into().unwrap_or(i64::MAX));
}
