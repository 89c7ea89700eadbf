//! Anthropic's Messages API.

mod messages;
mod request;
mod schema;

use kitbag_ports::{
    async_trait,
    model::{Capabilities, GenerateRequest, ModelProvider, ModelResult, Reply, ReplyStream},
};

use crate::Service;

/// A model behind `/v1/messages`.
///
/// A reply is capped at 8,192 tokens unless the [`Service`] or the request says otherwise. The API has no
/// temperature, so a request's is not sent.
#[derive(Clone, Debug)]
pub struct Anthropic {
    service: Service,
    id: String,
}

impl Anthropic {
    /// The base URL of Anthropic's own service.
    pub const URL: &str = "https://api.anthropic.com";

    /// A chat model.
    pub fn new(service: Service) -> Self {
        Self { id: service.id(), service }
    }
}

#[async_trait]
impl ModelProvider for Anthropic {
    fn id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        Capabilities::CHAT
    }

    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        self.service.generate::<messages::Messages>(request).await
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        self.service.stream::<messages::Messages>(request).await
    }
}
