//! OpenAI's API, which Ollama, llama.cpp, vLLM and many hosts also speak.

mod chat;
mod request;
mod vectors;

use kitbag_core::{JsonText, Result};
use kitbag_net::Request;
use kitbag_ports::{
    async_trait,
    model::{
        Capabilities, Capability, EmbedRequest, Embeddings, GenerateRequest, ModelProvider, ModelResult,
        Ranking, Reply, ReplyStream, RerankRequest,
    },
};

use crate::Service;

/// A model behind `/chat/completions`, `/embeddings` or `/rerank`.
///
/// ```
/// use kitbag_models::{OpenAi, Service};
/// use kitbag_net::{Net, parse_url};
/// use kitbag_ports::model::ModelProvider;
///
/// let model = OpenAi::new(Service::new(Net::default(), parse_url("http://localhost:11434/v1")?, "qwen3"));
/// assert_eq!(model.id(), "qwen3@localhost:11434");
/// # Ok::<(), kitbag_core::Error>(())
/// ```
#[derive(Clone, Debug)]
pub struct OpenAi {
    service: Service,
    id: String,
    capabilities: Capabilities,
}

impl OpenAi {
    /// The base URL of OpenAI's own service.
    pub const URL: &str = "https://api.openai.com/v1";

    /// A chat model. A base URL without a path is taken to end in `/v1`.
    pub fn new(service: Service) -> Self {
        Self { id: service.id(), service, capabilities: Capabilities::CHAT }
    }

    /// Declares what the model does, such as embeddings alone. The API has no way to ask.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }
}

#[async_trait]
impl ModelProvider for OpenAi {
    fn id(&self) -> &str {
        &self.id
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        self.capabilities.require(&self.id, request.needs(false))?;
        self.service.generate::<chat::Chat>(request).await
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        self.capabilities.require(&self.id, request.needs(true))?;
        self.service.stream::<chat::Chat>(request).await
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        self.capabilities.require(&self.id, Capabilities::of(Capability::Embeddings))?;
        request.cancellation.guard(vectors::embed(&self.service, &request.inputs)).await
    }

    async fn rerank(&self, request: RerankRequest) -> ModelResult<Ranking> {
        self.capabilities.require(&self.id, Capabilities::of(Capability::Rerank))?;
        request.cancellation.guard(vectors::rerank(&self.service, &request)).await
    }
}

/// People also give a server's bare address, or the whole URL of its completions.
fn post(service: &Service, route: &str, body: &JsonText) -> Result<Request> {
    let base = match service.base_path() {
        "" => "/v1",
        path => path.strip_suffix("/chat/completions").unwrap_or(path),
    };
    service.post(&format!("{base}/{route}"), body)
}
