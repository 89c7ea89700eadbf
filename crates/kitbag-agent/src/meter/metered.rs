//! A wrapper that counts a model's requests on a meter.

use std::sync::Arc;

use futures_util::StreamExt;
use kitbag_core::ErrorCode;
use kitbag_ports::{
    async_trait,
    model::{
        Capabilities, Capability, Content, EmbedRequest, Embeddings, Finish, FinishReason, GenerateRequest,
        Message, ModelError, ModelProvider, ModelResult, Ranking, Reply, ReplyPart, ReplyStream,
        RerankRequest, StreamEvent, Tokens, Usage,
    },
};

use super::{Charge, Meter, Price};

const BYTES_PER_TOKEN: usize = 4;
/// The estimated length of a reply whose request sets no limit.
const OUTPUT_TOKENS: u32 = 1024;
/// Providers scale a picture down to about this many tokens.
const IMAGE_TOKENS: usize = 1600;

pub(super) struct Metered {
    pub(super) meter: Meter,
    pub(super) model: Arc<dyn ModelProvider>,
    pub(super) price: Option<Price>,
}

impl Metered {
    async fn charge(&self, needs: Capabilities, estimate: Tokens) -> ModelResult<Charge> {
        self.capabilities().require(self.id(), needs)?;
        Ok(self.meter.charge(self.id(), estimate, self.price).await?)
    }

    async fn settle<T>(
        &self,
        charge: Charge,
        outcome: ModelResult<T>,
        ending: impl FnOnce(&T) -> (FinishReason, Usage),
    ) -> ModelResult<T> {
        let (finish, usage) = outcome.as_ref().map_or_else(of_failure, ending);
        settle(&self.meter, charge, finish, usage).await;
        outcome
    }
}

/// Records what a request used. A failure of the store is ignored, since the answer has been paid for and should still
/// be returned. The ledger's row then keeps its estimate.
async fn settle(meter: &Meter, charge: Charge, finish: FinishReason, usage: Usage) {
    let _ = meter.settle(charge, finish, usage.tokens()).await;
}

/// The finish reason and usage of a failed request. One that was not sent or was rejected has used nothing, and any
/// other may have used tokens.
fn of_failure(error: &ModelError) -> (FinishReason, Usage) {
    use ErrorCode::{Cancelled, InvalidJson, InvalidOutput, Timeout, TooLarge, Uncertain, Upstream};
    let may_have_run = matches!(
        error.code(),
        Cancelled | InvalidJson | InvalidOutput | Timeout | TooLarge | Uncertain | Upstream
    );
    let usage = if may_have_run { Usage::Unreported } else { Usage::Reported(Tokens::default()) };
    (Finish::from(error.clone()).reason, usage)
}

fn input_tokens(bytes: usize) -> u64 {
    bytes.div_ceil(BYTES_PER_TOKEN) as u64
}

fn estimate(request: &GenerateRequest) -> Tokens {
    let shown = |content: &Content| match content {
        Content::Text(text) => text.len(),
        _ => IMAGE_TOKENS * BYTES_PER_TOKEN,
    };
    let written = |part: &ReplyPart| match part {
        ReplyPart::Text(text) => text.len(),
        ReplyPart::ToolCall(call) => call.name.len() + call.arguments.len(),
        _ => 0,
    };
    let messages = request.messages.iter().map(|message| match message {
        Message::User(content) => content.iter().map(shown).sum(),
        Message::Tool(output) => output.content.iter().map(shown).sum(),
        Message::Assistant(parts) => parts.iter().map(written).sum(),
        _ => 0,
    });
    let tools = request.tools.iter().map(|tool| tool.description.len() + tool.input_schema.as_str().len());
    let bytes = messages.chain(tools).chain(request.system.iter().map(String::len)).sum();
    Tokens::new(input_tokens(bytes), request.max_output_tokens.unwrap_or(OUTPUT_TOKENS).into())
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl ModelProvider for Metered {
    fn id(&self) -> &str {
        self.model.id()
    }

    fn capabilities(&self) -> Capabilities {
        self.model.capabilities()
    }

    fn max_tools(&self) -> Option<usize> {
        self.model.max_tools()
    }

    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        let charge = self.charge(request.needs(false), estimate(&request)).await?;
        self.settle(charge, self.model.generate(request).await, |reply| (reply.finish.reason, reply.usage))
            .await
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        let charge = self.charge(request.needs(true), estimate(&request)).await?;
        let events = match self.model.stream(request).await {
            Ok(events) => events,
            failed => return self.settle(charge, failed, |_| (FinishReason::Error, Usage::Unreported)).await,
        };
        let mut open = Some((self.meter.clone(), charge));
        let settled = events.then(move |event| {
            let open = open.take_if(|_| matches!(event, StreamEvent::Finish(_)));
            async move {
                if let (Some((meter, charge)), StreamEvent::Finish(reply)) = (open, &event) {
                    settle(&meter, charge, reply.finish.reason, reply.usage).await;
                }
                event
            }
        });
        Ok(settled.boxed())
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        let estimate = Tokens::new(input_tokens(request.inputs.iter().map(String::len).sum()), 0);
        let charge = self.charge(Capabilities::of(Capability::Embeddings), estimate).await?;
        self.settle(charge, self.model.embed(request).await, |made| (FinishReason::Stop, made.usage)).await
    }

    async fn rerank(&self, request: RerankRequest) -> ModelResult<Ranking> {
        let bytes = request.documents.iter().map(|document| document.len() + request.query.len()).sum();
        let charge =
            self.charge(Capabilities::of(Capability::Rerank), Tokens::new(input_tokens(bytes), 0)).await?;
        self.settle(charge, self.model.rerank(request).await, |made| (FinishReason::Stop, made.usage)).await
    }
}
