//! The default drivers, and what a toolbox takes from this process's environment.

use std::sync::Arc;

use kitbag_core::{Result, ToolId};
use kitbag_engine::{Toolbox, ToolboxBuilder};
use kitbag_ports::{SecretResolver, SecretString, StateStore, async_trait};

/// A toolbox on `store`, with the driver of each feature that is on.
///
/// It takes from this process's environment the `PATH` to remember for the tools that it connects, the
/// values for `secretFrom`, and the network's settings.
pub fn builder(store: Arc<dyn StateStore>) -> Result<ToolboxBuilder> {
    let builder = Toolbox::builder(store).secret_resolver(Arc::new(EnvironmentResolver));
    #[cfg(feature = "command")]
    let builder = builder.driver(kitbag_command::CommandDriver::new());
    #[cfg(feature = "files")]
    let builder = builder.driver(kitbag_files::FilesDriver::new());
    #[cfg(feature = "net")]
    let builder = with_net(builder, &kitbag_net::Net::new(kitbag_net::NetConfig::from_env()?));
    Ok(match std::env::var("PATH") {
        Ok(path) => builder.search_path(path),
        Err(_) => builder,
    })
}

/// Sends all of a toolbox's traffic through `net`, with its proxies, authorities and address policy.
/// Tools with `publicOnly` are refused loopback and private addresses as well.
#[cfg(feature = "net")]
#[allow(unused_variables, reason = "each use is behind a feature")]
pub fn with_net(builder: ToolboxBuilder, net: &kitbag_net::Net) -> ToolboxBuilder {
    let public = net.public_only();
    #[cfg(feature = "api")]
    let builder =
        builder.driver(kitbag_api::ApiDriver::new(net.clone())).driver(crate::public_only::PublicOnly {
            driver: kitbag_api::ApiDriver::new(public.clone()),
            net: public.clone(),
        });
    #[cfg(feature = "mcp")]
    let builder = builder.driver(kitbag_mcp::McpDriver::new().with_net(net.clone())).driver(
        crate::public_only::PublicOnly {
            driver: kitbag_mcp::McpDriver::new().with_net(public.clone()),
            net: public.clone(),
        },
    );
    #[cfg(feature = "oauth")]
    let builder = builder.authorizer(Arc::new(kitbag_oauth::OAuthAuthorizer::new(net.clone())));
    builder
}

/// Takes each reference in `secretFrom` as the name of an environment variable. An empty one has no value,
/// since that is what pipelines give for a secret that is not set.
#[derive(Clone, Copy, Debug, Default)]
struct EnvironmentResolver;

#[async_trait]
impl SecretResolver for EnvironmentResolver {
    async fn resolve(&self, _: &ToolId, reference: &str) -> Result<Option<SecretString>> {
        Ok(std::env::var(reference).ok().filter(|value| !value.is_empty()).map(SecretString::from))
    }
}
