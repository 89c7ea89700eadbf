//! The fake model passes every model suite, and the suites catch broken models.

use std::sync::Arc;

use futures_util::{StreamExt, stream};
use kitbag_contract::{
    async_trait,
    model::{Cue, FakeModel, FakeModelHarness, ModelHarness, Turn},
};
use kitbag_core::{ErrorCode, JsonText};
use kitbag_ports::model::{
    Cancellation, Capabilities, Capability, EmbedRequest, Embeddings, FinishReason, GenerateRequest, Message,
    ModelProvider, ModelResult, Ranking, Reply, ReplyStream, RerankRequest, StreamEvent, Usage,
};

kitbag_contract::model_contract!(FakeModelHarness);
kitbag_contract::text_model_contract!(FakeModelHarness);
kitbag_contract::text_stream_model_contract!(FakeModelHarness);
kitbag_contract::object_model_contract!(FakeModelHarness);
kitbag_contract::object_stream_model_contract!(FakeModelHarness);
kitbag_contract::tool_model_contract!(FakeModelHarness);
kitbag_contract::embedding_model_contract!(FakeModelHarness);
kitbag_contract::rerank_model_contract!(FakeModelHarness);

#[tokio::test]
async fn the_fake_refuses_a_conversation_with_an_unanswered_call() {
    let model = FakeModel::new([Turn::call("take", "{}"), Turn::text("done")]);
    let mut request = GenerateRequest::prompt("Go on");
    let reply = model.generate(request.clone()).await.unwrap();
    request.messages.extend([Message::Assistant(reply.parts), Message::user("Well?")]);
    assert_eq!(model.generate(request).await.unwrap_err().code(), ErrorCode::InvalidInput);
}

#[derive(Clone, Copy, PartialEq)]
enum Flaw {
    None,
    DoesMoreThanItDeclares,
    IgnoresCancellation,
    LosesUsage,
    FinishesTwice,
    NeverFinishes,
    TrustsObjects,
    ShufflesVectors,
    RanksWorstFirst,
}

struct Flawed(Flaw, Arc<dyn ModelProvider>);

struct Harness(Flaw);

#[async_trait]
impl ModelHarness for Harness {
    async fn model(&self, cue: Cue) -> Arc<dyn ModelProvider> {
        Arc::new(Flawed(self.0, FakeModelHarness.model(cue).await))
    }
}

#[async_trait]
impl ModelProvider for Flawed {
    fn id(&self) -> &str {
        self.1.id()
    }

    fn capabilities(&self) -> Capabilities {
        match self.0 {
            Flaw::DoesMoreThanItDeclares => Capabilities::of(Capability::Text),
            _ => self.1.capabilities(),
        }
    }

    async fn generate(&self, mut request: GenerateRequest) -> ModelResult<Reply> {
        if self.0 == Flaw::IgnoresCancellation {
            request.cancellation = Cancellation::default();
        }
        let mut reply = self.1.generate(request).await?;
        match self.0 {
            Flaw::LosesUsage => reply.usage = Usage::Unreported,
            Flaw::TrustsObjects => {
                (reply.object, reply.finish) =
                    (JsonText::parse(reply.text()).ok(), FinishReason::Stop.into());
            }
            _ => {}
        }
        Ok(reply)
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        let flaw = self.0;
        let events = self.1.stream(request).await?.flat_map(move |event| {
            let times = match (&event, flaw) {
                (StreamEvent::Finish(_), Flaw::FinishesTwice) => 2,
                (StreamEvent::Finish(_), Flaw::NeverFinishes) => 0,
                _ => 1,
            };
            stream::iter(vec![event; times])
        });
        Ok(events.boxed())
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        let mut embeddings = self.1.embed(request).await?;
        if self.0 == Flaw::ShufflesVectors {
            embeddings.vectors.reverse();
        }
        Ok(embeddings)
    }

    async fn rerank(&self, request: RerankRequest) -> ModelResult<Ranking> {
        let mut ranking = self.1.rerank(request).await?;
        if self.0 == Flaw::RanksWorstFirst {
            ranking.documents.reverse();
        }
        Ok(ranking)
    }
}

catches! { model, Harness;
    catches_a_model_that_does_more_than_it_declares: DoesMoreThanItDeclares => what_is_not_declared_is_unsupported, breaks;
    catches_a_model_that_ignores_an_early_cancel: IgnoresCancellation => a_request_that_is_cancelled_already_fails_as_cancelled, breaks;
    catches_a_model_that_ignores_a_late_cancel: IgnoresCancellation => a_request_that_is_cancelled_underway_fails_as_cancelled, hangs;
    catches_a_model_that_loses_usage: LosesUsage => a_reply_has_its_text_finish_and_usage, breaks;
    catches_a_model_that_finishes_twice: FinishesTwice => a_stream_ends_with_one_finish_that_sums_it_up, breaks;
    catches_a_model_that_never_finishes: NeverFinishes => a_stream_that_breaks_off_finishes_as_an_error, breaks;
    catches_a_model_that_does_not_check_objects: TrustsObjects => an_object_is_given_only_if_it_fits_its_schema, breaks;
    catches_a_model_that_shuffles_vectors: ShufflesVectors => there_is_one_embedding_for_each_input_in_order, breaks;
    catches_a_model_that_ranks_the_worst_first: RanksWorstFirst => a_ranking_descends_and_names_each_document_once, breaks;
}
