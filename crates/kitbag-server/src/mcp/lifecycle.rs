//! Kitbag's handler for rmcp, which answers handshakes, discovery, pings and log levels.
#![expect(deprecated, reason = "the modern era deprecates logging, and clients of both eras use it")]

use std::{borrow::Cow, sync::Arc};

use kitbag_engine::Weight;
use kitbag_ports::LogLevel;
use kitbag_wire::code;
use rmcp::{
    ErrorData, RoleServer, ServerHandler,
    model::{
        DiscoverResult, Implementation, InitializeRequestParams, InitializeResult, LoggingLevel,
        ProtocolVersion, ServerCapabilities, ServerConfig, SetLevelRequestParams,
    },
    service::RequestContext,
};

use super::{Session, Version, refusal};

/// rmcp's handler for one session.
pub(crate) struct Lifecycle(Arc<Session>);

impl Lifecycle {
    pub(crate) fn new(session: Arc<Session>) -> Self {
        Self(session)
    }

    async fn instructions(&self) -> Result<String, ErrorData> {
        let live = self.0.live();
        let text = async { live.current().await.map(|view| view.prompt_text()) };
        (live.toolbox().aside(Weight::Heavy, text).await)
            .map_err(|error| ErrorData::internal_error(refusal(code::INTERNAL_ERROR, &error).message, None))
    }
}

impl ServerHandler for Lifecycle {
    fn supported_protocol_versions(&self) -> Cow<'static, [ProtocolVersion]> {
        Version::ALL.into_iter().filter_map(Version::to_sdk).collect()
    }

    fn get_info(&self) -> ServerConfig {
        // Declare every capability: an edit can grant resources or prompts at any time, and capabilities are sent only once.
        let capabilities = ServerCapabilities::builder()
            .enable_logging()
            .enable_completions()
            .enable_tools()
            .enable_tool_list_changed()
            .enable_prompts()
            .enable_prompts_list_changed()
            .enable_resources()
            .enable_resources_list_changed()
            .enable_resources_subscribe()
            .build();
        ServerConfig::new(capabilities)
            .with_server_info(Implementation::new("kitbag", env!("CARGO_PKG_VERSION")))
    }

    async fn initialize(
        &self,
        request: InitializeRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<InitializeResult, ErrorData> {
        let result = self.negotiate_initialize(&request)?.with_instructions(self.instructions().await?);
        self.0.set_negotiated(Version::known(result.protocol_version.as_str()));
        context.peer.set_peer_info(request);
        Ok(result)
    }

    async fn discover(&self, _: RequestContext<RoleServer>) -> Result<DiscoverResult, ErrorData> {
        let mut config = self.get_info().with_instructions(self.instructions().await?);
        let extensions = [super::tasks::EXTENSION, kitbag_core::APPS_EXTENSION]
            .map(|id| (id.to_owned(), Default::default()));
        config.capabilities.extensions.get_or_insert_default().extend(extensions);
        Ok(DiscoverResult::from_server_info(self.supported_protocol_versions().into_owned(), config))
    }

    async fn set_level(
        &self,
        request: SetLevelRequestParams,
        _: RequestContext<RoleServer>,
    ) -> Result<(), ErrorData> {
        self.0.link().set_log_level(match request.level {
            LoggingLevel::Debug => LogLevel::Debug,
            LoggingLevel::Info => LogLevel::Info,
            LoggingLevel::Notice => LogLevel::Notice,
            LoggingLevel::Warning => LogLevel::Warning,
            LoggingLevel::Error => LogLevel::Error,
            LoggingLevel::Critical => LogLevel::Critical,
            LoggingLevel::Alert => LogLevel::Alert,
            LoggingLevel::Emergency => LogLevel::Emergency,
        });
        Ok(())
    }
}
