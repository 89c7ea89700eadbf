//! Sends the traffic of tools with `publicOnly` through a client that refuses loopback and private addresses.

use std::sync::Arc;

use kitbag_core::{Result, Source};
use kitbag_net::{Net, parse_url};
use kitbag_ports::{Launch, RunningTool, ToolDriver, async_trait};

/// Wraps `driver` so that it handles only the tools that have `publicOnly`. `driver` has to use `net`, the restricted
/// client.
pub(crate) struct PublicOnly<D> {
    pub(crate) driver: D,
    pub(crate) net: Net,
}

#[async_trait]
impl<D: ToolDriver> ToolDriver for PublicOnly<D> {
    fn handles(&self, source: &Source) -> bool {
        source.endpoint().is_some_and(|endpoint| endpoint.public_only) && self.driver.handles(source)
    }

    async fn start(&self, launch: Launch) -> Result<Arc<dyn RunningTool>> {
        // Check the host now. A tool whose actions are in its definition makes no request when it is added, and would
        // otherwise fail only at its first call.
        if let Some(endpoint) = launch.tool.definition().source.endpoint() {
            self.net.check_host(&parse_url(&endpoint.url.origin())?)?;
        }
        self.driver.start(launch).await
    }
}
