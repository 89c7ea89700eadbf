//! The OpenAI-compatible and Anthropic adapters, on mocks that their makers' SDKs have checked.

mod contract;
mod dialects;
mod failures;
mod mock;
mod mock_responses;
mod needs_python;
mod replies;

use std::sync::Arc;

use kitbag_contract::model::Recording;
use kitbag_models::{Anthropic, OpenAi, Service};
use kitbag_net::{Net, parse_url};
use kitbag_ports::model::{Capability, GenerateRequest, ModelProvider, ModelResult, Reply};
use kitbag_testkit::http::HttpServer;

const KEY: &str = "sk-a/b+c=0123456789";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Api {
    OpenAi,
    Responses,
    Anthropic,
}

const APIS: [Api; 3] = [Api::OpenAi, Api::Anthropic, Api::Responses];

impl Api {
    fn on(self, service: Service) -> Arc<dyn ModelProvider> {
        match self {
            Self::OpenAi => {
                Arc::new(OpenAi::new(service).with_capabilities(Capability::ALL.iter().copied().collect()))
            }
            Self::Responses => Arc::new(OpenAi::new(service)),
            Self::Anthropic => Arc::new(Anthropic::new(service)),
        }
    }

    fn at(self, server: &HttpServer) -> Arc<dyn ModelProvider> {
        self.on(service(server, self.path()))
    }

    /// What follows the server's address in the base URL. Away from OpenAI's own host, that chooses the Responses API.
    fn path(self) -> &'static str {
        if self == Self::Responses { "/v1/responses" } else { "" }
    }
}

fn service(server: &HttpServer, path: &str) -> Service {
    Service::new(Net::default(), parse_url(&server.url(path)).unwrap(), "m").with_key(KEY)
}

fn prompt() -> GenerateRequest {
    GenerateRequest::prompt("Go on")
}

async fn ask(model: &dyn ModelProvider, request: GenerateRequest, is_streamed: bool) -> ModelResult<Reply> {
    match is_streamed {
        true => Ok(Recording::of(model.stream(request).await?).await.reply),
        false => model.generate(request).await,
    }
}
