//! The default drivers, and what a toolbox takes from this process's environment.

use std::sync::Arc;

use kitbag_core::{Result, ToolId};
use kitbag_engine::{Toolbox, ToolboxBuilder};
use kitbag_ports::{SecretResolver, SecretString, StateStore, async_trait};

/// A toolbox on `store`, with the driver of each feature that is on.
///
/// It remembers this process's `PATH` for the tools that it connects, and reads `secretFrom` from this
/// process's environment.
pub fn builder(store: Arc<dyn StateStore>) -> ToolboxBuilder {
    let builder = Toolbox::builder(store).secret_resolver(Arc::new(EnvironmentResolver));
    #[cfg(feature = "command")]
    let builder = builder.driver(kitbag_command::CommandDriver::new());
    #[cfg(feature = "mcp")]
    let builder = builder.driver(kitbag_mcp::McpDriver::new());
    match std::env::var("PATH") {
        Ok(path) => builder.search_path(path),
        Err(_) => builder,
    }
}

/// Takes each reference in `secretFrom` as the name of an environment variable. An empty one has no value,
/// since that is what pipelines give for a secret that is not set.
#[derive(Clone, Copy, Debug, Default)]
pub struct EnvironmentResolver;

#[async_trait]
impl SecretResolver for EnvironmentResolver {
    async fn resolve(&self, _: &ToolId, reference: &str) -> Result<Option<SecretString>> {
        Ok(std::env::var(reference).ok().filter(|value| !value.is_empty()).map(SecretString::from))
    }
}
