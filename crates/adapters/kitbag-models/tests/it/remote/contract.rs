//! Runs the contract suites of `ModelProvider` on each API's mock.

use std::sync::{Arc, Mutex};

use kitbag_contract::model::{Cue, ModelHarness};
use kitbag_models::OpenAi;
use kitbag_ports::{async_trait, model::ModelProvider};
use kitbag_testkit::http::HttpServer;
use tokio::sync::Semaphore;

use super::{
    Api,
    mock::{End, Script},
    service,
};

struct Mocked {
    api: Api,
    is_chat_only: bool,
    server: HttpServer,
    script: Arc<Mutex<Script>>,
    arrivals: Arc<Semaphore>,
}

fn mocked(api: Api) -> Mocked {
    let (script, arrivals) = (Arc::new(Mutex::new(Script::default())), Arc::new(Semaphore::new(0)));
    let shared = (script.clone(), arrivals.clone());
    let server = HttpServer::start(move |request| {
        let reply = shared.0.lock().unwrap().answer(api, request);
        shared.1.add_permits(1);
        reply
    });
    Mocked { api, is_chat_only: false, server, script, arrivals }
}

#[async_trait]
impl ModelHarness for Mocked {
    async fn model(&self, cue: Cue) -> Arc<dyn ModelProvider> {
        let mut script = Script::saying("Begun");
        match cue {
            Cue::Say(pieces) => script.pieces = pieces,
            Cue::Call(name, inputs) => {
                script.calls = inputs.into_iter().map(|it| (name.clone(), it)).collect()
            }
            Cue::Stall => script.end = End::Stall,
            Cue::BreakOff => script.end = End::BreakOff,
            other => panic!("the mock cannot follow {other:?}"),
        }
        *self.script.lock().unwrap() = script;
        if self.is_chat_only {
            Arc::new(OpenAi::new(service(&self.server, "")))
        } else {
            self.api.at(&self.server)
        }
    }

    async fn underway(&self) {
        self.arrivals.acquire().await.unwrap().forget();
    }
}

kitbag_contract::model_contract!(openai: mocked(Api::OpenAi));
kitbag_contract::model_contract!(openai_chat: Mocked { is_chat_only: true, ..mocked(Api::OpenAi) });
kitbag_contract::text_model_contract!(openai_text: mocked(Api::OpenAi));
kitbag_contract::text_stream_model_contract!(openai_text_stream: mocked(Api::OpenAi));
kitbag_contract::object_model_contract!(openai_object: mocked(Api::OpenAi));
kitbag_contract::object_stream_model_contract!(openai_object_stream: mocked(Api::OpenAi));
kitbag_contract::tool_model_contract!(openai_tools: mocked(Api::OpenAi));
kitbag_contract::embedding_model_contract!(openai_embeddings: mocked(Api::OpenAi));
kitbag_contract::rerank_model_contract!(openai_rerank: mocked(Api::OpenAi));

kitbag_contract::model_contract!(anthropic: mocked(Api::Anthropic));
kitbag_contract::text_model_contract!(anthropic_text: mocked(Api::Anthropic));
kitbag_contract::text_stream_model_contract!(anthropic_text_stream: mocked(Api::Anthropic));
kitbag_contract::object_model_contract!(anthropic_object: mocked(Api::Anthropic));
kitbag_contract::object_stream_model_contract!(anthropic_object_stream: mocked(Api::Anthropic));
kitbag_contract::tool_model_contract!(anthropic_tools: mocked(Api::Anthropic));

kitbag_contract::model_contract!(responses: mocked(Api::Responses));
kitbag_contract::text_model_contract!(responses_text: mocked(Api::Responses));
kitbag_contract::text_stream_model_contract!(responses_text_stream: mocked(Api::Responses));
kitbag_contract::object_model_contract!(responses_object: mocked(Api::Responses));
kitbag_contract::object_stream_model_contract!(responses_object_stream: mocked(Api::Responses));
kitbag_contract::tool_model_contract!(responses_tools: mocked(Api::Responses));
