//! OpenAI's API, which Ollama, llama.cpp, vLLM and many hosts also speak.

mod chat;
mod request;
mod responses;
mod vectors;

use std::sync::{
    Arc,
    atomic::{AtomicBool, Ordering},
};

use kitbag_core::{ErrorCode, JsonText, Result};
use kitbag_net::Request;
use kitbag_ports::{
    async_trait,
    model::{
        Capabilities, Capability, EmbedRequest, Embeddings, GenerateRequest, ModelProvider, ModelResult,
        Ranking, Reply, ReplyStream, RerankRequest,
    },
};

use self::{chat::Chat, responses::Responses};
use crate::Service;

/// The API refuses a request with more.
const MAX_TOOLS: usize = 128;
const CHAT_ROUTE: &str = "/chat/completions";
const RESPONSES_ROUTE: &str = "/responses";

/// A model behind `/responses`, `/chat/completions`, `/embeddings` or `/rerank`.
///
/// `/responses` is used at OpenAI, on Azure's `/openai/v1`, for a URL that ends in `/responses`, and once the server
/// has named that route in an error. Otherwise, and for a URL that ends in `/chat/completions`, the model starts on
/// `/chat/completions`.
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
    uses_responses: Arc<AtomicBool>,
}

impl OpenAi {
    /// The base URL of OpenAI's own service.
    pub const URL: &str = "https://api.openai.com/v1";

    /// A chat model. A base URL without a path is taken to end in `/v1`.
    pub fn new(service: Service) -> Self {
        let uses_responses = Arc::new(has_responses(service.host(), service.base_path()).into());
        Self { id: service.id(), service, capabilities: Capabilities::CHAT, uses_responses }
    }

    /// Sends a request on the model's current route. If chat completions refuse it and point to `/responses`, it is
    /// sent again there, which is safe because a refused request is not billed.
    async fn on_its_route<T, C, R>(
        &self,
        request: GenerateRequest,
        chat: impl FnOnce(GenerateRequest) -> C,
        responses: impl FnOnce(GenerateRequest) -> R,
    ) -> ModelResult<T>
    where
        C: Future<Output = ModelResult<T>>,
        R: Future<Output = ModelResult<T>>,
    {
        if !self.uses_responses.load(Ordering::Relaxed) {
            match chat(request.clone()).await {
                Err(failure)
                    if failure.code() == ErrorCode::HttpStatus
                        && failure.to_string().contains("v1/responses") =>
                {
                    self.uses_responses.store(true, Ordering::Relaxed);
                }
                outcome => return outcome,
            }
        }
        responses(request).await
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

    fn max_tools(&self) -> Option<usize> {
        Some(MAX_TOOLS)
    }

    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        self.capabilities.require(&self.id, request.needs(false))?;
        let service = &self.service;
        self.on_its_route(request, |it| service.generate::<Chat>(it), |it| service.generate::<Responses>(it))
            .await
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        self.capabilities.require(&self.id, request.needs(true))?;
        let service = &self.service;
        self.on_its_route(request, |it| service.stream::<Chat>(it), |it| service.stream::<Responses>(it))
            .await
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

/// A POST to `route`. The base URL may also be a server's bare address, or the whole URL of a route.
fn post(service: &Service, route: &str, body: &JsonText) -> Result<Request> {
    let base = match service.base_path() {
        "" => "/v1",
        path => {
            [CHAT_ROUTE, RESPONSES_ROUTE].iter().find_map(|route| path.strip_suffix(route)).unwrap_or(path)
        }
    };
    service.post(&format!("{base}/{route}"), body)
}

fn is_azure(host: &str) -> bool {
    [".openai.azure.com", ".cognitiveservices.azure.com", ".services.ai.azure.com"]
        .iter()
        .any(|it| host.ends_with(it))
}

/// Whether OpenAI's own models are served there, by OpenAI or by Azure.
fn is_openai(host: &str) -> bool {
    host.ends_with(".openai.com") || is_azure(host)
}

fn has_responses(host: &str, path: &str) -> bool {
    let is_current = if is_azure(host) { path.ends_with("/openai/v1") } else { is_openai(host) };
    path.ends_with(RESPONSES_ROUTE) || (is_current && !path.ends_with(CHAT_ROUTE))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn openai_and_azure_are_known_by_their_hosts() {
        let azure =
            ["ours.openai.azure.com", "ours.cognitiveservices.azure.com", "ours.services.ai.azure.com"];
        assert!(azure.into_iter().all(|host| is_openai(host) && has_responses(host, "/openai/v1")));
        assert!(has_responses("api.openai.com", "/v1") && has_responses("localhost", "/v1/responses"));
        assert!(!is_openai("notopenai.com") && !has_responses("localhost", "/v1"));
        assert!(
            !has_responses("api.openai.com", "/v1/chat/completions")
                && !has_responses(azure[0], "/openai/deployments/d")
        );
    }
}
