//! Sends the traffic of tools with `publicOnly` through a client that dials nothing else.

use std::sync::Arc;

use kitbag_core::{Result, Source};
use kitbag_net::{Net, parse_url};
use kitbag_ports::{Launch, RunningTool, ToolDriver, async_trait};

/// Runs those of a driver's tools that have `publicOnly`. The driver is one on `net`.
pub(crate) struct Driver<D> {
    pub(crate) driver: D,
    pub(crate) net: Net,
}

#[async_trait]
impl<D: ToolDriver> ToolDriver for Driver<D> {
    fn handles(&self, source: &Source) -> bool {
        source.endpoint().is_some_and(|endpoint| endpoint.public_only) && self.driver.handles(source)
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        // A tool with written actions dials nothing when it is added, and would fail only at its first call.
        if let Some(endpoint) = launch.tool.definition().source.endpoint() {
            self.net.check_host(&parse_url(&endpoint.url.origin())?)?;
        }
        self.driver.start(launch).await
    }
}
