//! The cases of the model suites. Each panics if the model breaks the contract.

use std::{collections::BTreeSet, sync::Arc};

use kitbag_core::{ErrorCode, JsonText, Limits};
use kitbag_ports::model::{
    Cancellation, Capability, EmbedRequest, FinishReason, GenerateRequest, ModelProvider, ModelResult, Reply,
    RerankRequest, Retry, StreamEvent, Tokens, ToolSpec,
};
use serde_json::{Value, json};

use super::{Cue, ModelHarness, Recording};

const PIECES: [&str; 3] = ["Gr\u{fc}\u{df}e, ", "\"world\"\n", "\u{1F9F0}"];
const DOCUMENTS: [&str; 4] = [
    "The weather in Lisbon is sunny",
    "Delete a branch of a repository",
    "Bake the bread for forty minutes",
    "List every branch",
];

fn say(pieces: &[&str]) -> Cue {
    Cue::Say(pieces.iter().map(|piece| (*piece).to_owned()).collect())
}

fn prompt() -> GenerateRequest {
    GenerateRequest::prompt("Go on")
}

fn schema() -> JsonText {
    JsonText::from_value(&json!({
        "type": "object",
        "properties": { "count": { "type": "integer", "minimum": 1 } },
        "required": ["count"],
        "additionalProperties": false,
    }))
}

fn with_tool() -> GenerateRequest {
    prompt().with_tools(vec![ToolSpec::new("take", "Takes some", schema())])
}

fn value(text: &JsonText) -> Value {
    text.to_value(&Limits::default()).expect("JSON text parses")
}

async fn declaring(harness: &impl ModelHarness, capability: Capability, cue: Cue) -> Arc<dyn ModelProvider> {
    let model = harness.model(cue).await;
    assert!(model.capabilities().has(capability), "this suite is for a model that declares {capability:?}");
    model
}

async fn streamed(model: &dyn ModelProvider, request: GenerateRequest) -> ModelResult<Reply> {
    Ok(Recording::of(model.stream(request).await?).await.reply)
}

/// Makes a request that uses one capability, and returns its error, whether that comes from the call or in the reply's
/// finish. Embeddings and rankings get large inputs, so that a local model is still busy when it is cancelled.
async fn attempt(
    model: &dyn ModelProvider,
    capability: Capability,
    cancellation: &Cancellation,
) -> ModelResult<()> {
    let texts = || vec![DOCUMENTS.join(". "); 2000];
    let request = match capability {
        Capability::Embeddings => {
            return model
                .embed(EmbedRequest::new(texts()).with_cancellation(cancellation.clone()))
                .await
                .map(drop);
        }
        Capability::Rerank => {
            let request = RerankRequest::new("bread", texts()).with_cancellation(cancellation.clone());
            return model.rerank(request).await.map(drop);
        }
        Capability::Object | Capability::ObjectStream => prompt().with_schema(schema()),
        Capability::ToolCalls => with_tool(),
        _ => prompt(),
    };
    let request = request.with_cancellation(cancellation.clone());
    let only_streams = capability == Capability::ToolCalls && !model.capabilities().has(Capability::Text);
    let streams = only_streams || matches!(capability, Capability::TextStream | Capability::ObjectStream);
    let reply = if streams { streamed(model, request).await? } else { model.generate(request).await? };
    reply.finish.error.map_or(Ok(()), Err)
}

fn assert_fails(outcome: ModelResult<()>, code: ErrorCode, capability: Capability) {
    let failure = outcome.map_err(|error| (error.code(), error.retry));
    assert_eq!(failure, Err((code, Retry::Never)), "{capability:?}");
}

/// The id has to be stable, since cached vectors and ledgers are keyed by it.
pub async fn the_id_and_the_capabilities_never_change(harness: impl ModelHarness) {
    let (one, other) = (harness.model(say(&PIECES)).await, harness.model(say(&PIECES)).await);
    assert!(!one.id().is_empty());
    assert_eq!((one.id(), one.capabilities()), (other.id(), other.capabilities()));
    assert_ne!(one.capabilities().iter().count(), 0, "a model has to declare something");
}

/// A request for an undeclared capability is `unsupported`, and says never to retry.
pub async fn what_is_not_declared_is_unsupported(harness: impl ModelHarness) {
    let model = harness.model(say(&PIECES)).await;
    for &capability in Capability::ALL.iter().filter(|capability| !model.capabilities().has(**capability)) {
        let outcome = attempt(&*model, capability, &Cancellation::default()).await;
        assert_fails(outcome, ErrorCode::Unsupported, capability);
    }
}

/// Every declared capability refuses a request that was cancelled before it began.
pub async fn a_request_that_is_cancelled_already_fails_as_cancelled(harness: impl ModelHarness) {
    let (model, cancellation) = (harness.model(say(&PIECES)).await, Cancellation::default());
    cancellation.cancel();
    for capability in model.capabilities().iter() {
        assert_fails(attempt(&*model, capability, &cancellation).await, ErrorCode::Cancelled, capability);
    }
}

/// Every declared capability gives up on a request that is cancelled while it runs.
pub async fn a_request_that_is_cancelled_underway_fails_as_cancelled(harness: impl ModelHarness) {
    for capability in harness.model(Cue::Stall).await.capabilities().iter() {
        let (model, cancellation) = (harness.model(Cue::Stall).await, Cancellation::default());
        let cancel = async {
            tokio::task::yield_now().await;
            harness.underway().await;
            cancellation.cancel();
        };
        let (outcome, ()) = tokio::join!(attempt(&*model, capability, &cancellation), cancel);
        assert_fails(outcome, ErrorCode::Cancelled, capability);
    }
}

fn assert_says_the_pieces(reply: &Reply) {
    assert_eq!(reply.text(), PIECES.concat());
    assert_eq!((reply.finish.reason, &reply.finish.error, &reply.object), (FinishReason::Stop, &None, &None));
    assert_eq!(reply.usage.tokens(), Some(Tokens::new(11, 7)));
}

/// Every character arrives, and tokens are counted once.
pub async fn a_reply_has_its_text_finish_and_usage(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Text, say(&PIECES)).await;
    assert_says_the_pieces(&model.generate(prompt()).await.expect("a reply"));
}

/// Half a reply never passes for a whole one.
pub async fn a_reply_that_breaks_off_is_an_error_worth_retrying(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Text, Cue::BreakOff).await;
    assert_ne!(model.generate(prompt()).await.expect_err("an error").retry, Retry::Never);
}

/// The finish is the last event, and repeats what the events before it held.
pub async fn a_stream_ends_with_one_finish_that_sums_it_up(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::TextStream, say(&PIECES)).await;
    assert_says_the_pieces(&streamed(&*model, prompt()).await.expect("a stream"));
}

/// A stream that breaks off finishes as an error, and keeps the text that came before.
pub async fn a_stream_that_breaks_off_finishes_as_an_error(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::TextStream, Cue::BreakOff).await;
    let reply = streamed(&*model, prompt()).await.expect("a stream");
    assert_ne!(reply.text(), "");
    assert_eq!(reply.finish.reason, FinishReason::Error);
    assert_ne!(reply.finish.error.expect("the finish holds the error").retry, Retry::Never);
}

/// A stream that is cancelled after its first text has arrived finishes as cancelled.
pub async fn a_stream_that_is_cancelled_finishes_as_cancelled(harness: impl ModelHarness) {
    let (model, cancellation) =
        (declaring(&harness, Capability::TextStream, Cue::Stall).await, Cancellation::default());
    let stream = model.stream(prompt().with_cancellation(cancellation.clone())).await.expect("a stream");
    let cancel = |event: &StreamEvent| {
        if matches!(event, StreamEvent::Text(_)) {
            cancellation.cancel();
        }
    };
    assert_eq!(Recording::watching(stream, cancel).await.reply.finish.reason, FinishReason::Cancelled);
}

async fn check_objects(harness: impl ModelHarness, capability: Capability) {
    let answer = async |pieces: &[&str]| {
        let (model, request) =
            (declaring(&harness, capability, say(pieces)).await, prompt().with_schema(schema()));
        let reply = match capability {
            Capability::ObjectStream => streamed(&*model, request).await,
            _ => model.generate(request).await,
        };
        let reply = reply.expect("a reply");
        assert_eq!(reply.usage.tokens(), Some(Tokens::new(11, 7)), "{pieces:?}");
        (reply.finish.reason, reply.object.as_ref().map(value))
    };
    assert_eq!(answer(&[r#"{"cou"#, r#"nt": 3}"#]).await, (FinishReason::Stop, Some(json!({ "count": 3 }))));
    for misfit in [r#"{"count": 0}"#, r#"{"count": "3"}"#, r#"{"count": 3"#] {
        assert_eq!(answer(&[misfit]).await, (FinishReason::Malformed, None), "{misfit}");
    }
}

/// A reply that does not fit the schema finishes as malformed, and still reports its usage.
pub async fn an_object_is_given_only_if_it_fits_its_schema(harness: impl ModelHarness) {
    check_objects(harness, Capability::Object).await;
}

/// A streamed reply that does not fit the schema finishes as malformed, and still reports its usage.
pub async fn a_streamed_object_is_given_only_if_it_fits_its_schema(harness: impl ModelHarness) {
    check_objects(harness, Capability::ObjectStream).await;
}

/// Checks whole and streamed replies, where the model declares each. Every digit of a call's input is kept.
pub async fn parallel_calls_arrive_whole_and_in_order(harness: impl ModelHarness) {
    let inputs = [r#"{"count":1}"#, r#"{"count":18446744073709551617}"#];
    let cue = Cue::Call("take".to_owned(), inputs.map(str::to_owned).into());
    let model = declaring(&harness, Capability::ToolCalls, cue).await;
    let mut replies = Vec::new();
    if model.capabilities().has(Capability::Text) {
        replies.push(model.generate(with_tool()).await);
    }
    if model.capabilities().has(Capability::TextStream) {
        replies.push(streamed(&*model, with_tool()).await);
    }
    assert!(!replies.is_empty(), "tool calls need text or streamed text");
    for reply in replies {
        let reply = reply.expect("a reply");
        assert_eq!(reply.finish.reason, FinishReason::ToolCalls);
        let calls = reply.tool_calls().map(|call| (call.name.as_str(), call.arguments.replace(' ', "")));
        assert_eq!(calls.collect::<Vec<_>>(), inputs.map(|input| ("take", input.to_owned())));
        assert_eq!(reply.tool_calls().map(|call| &call.id).collect::<BTreeSet<_>>().len(), 2, "ids differ");
    }
}

/// Each text's vector in a batch is nearest to the one that it gets alone.
pub async fn there_is_one_embedding_for_each_input_in_order(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Embeddings, say(&[])).await;
    let batch = model.embed(EmbedRequest::new(DOCUMENTS)).await.expect("embeddings").vectors;
    assert_eq!(batch.len(), DOCUMENTS.len());
    for (at, text) in DOCUMENTS.into_iter().enumerate() {
        let alone = model.embed(EmbedRequest::new([text])).await.expect("an embedding").vectors;
        let [alone] = &alone[..] else { panic!("one input gave {} vectors", alone.len()) };
        assert!(!alone.is_empty() && alone.iter().all(|x| x.is_finite()));
        assert_eq!(alone.len(), batch[at].len());
        let distance = |at: usize| batch[at].iter().zip(alone).map(|(a, b)| (a - b) * (a - b)).sum::<f32>();
        let is_nearest = (0..batch.len()).all(|other| other == at || distance(at) < distance(other));
        assert!(is_nearest, "the vector at {at} is not that of `{text}`");
    }
}

/// An empty batch is no error.
pub async fn no_input_gives_no_embedding(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Embeddings, say(&[])).await;
    assert_eq!(model.embed(EmbedRequest::default()).await.expect("embeddings").vectors.len(), 0);
}

/// Without a limit, every document is ranked.
pub async fn a_ranking_descends_and_names_each_document_once(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Rerank, say(&[])).await;
    let ranked =
        model.rerank(RerankRequest::new("delete a branch", DOCUMENTS)).await.expect("a ranking").documents;
    assert!(ranked.is_sorted_by(|one, next| one.score >= next.score), "{ranked:?}");
    let mut named: Vec<_> = ranked.iter().map(|document| document.index).collect();
    named.sort_unstable();
    assert_eq!(named, [0, 1, 2, 3]);
}

/// A limited ranking is the start of the whole ranking.
pub async fn a_limit_keeps_the_best_documents(harness: impl ModelHarness) {
    let model = declaring(&harness, Capability::Rerank, say(&[])).await;
    let order = async |request| {
        let ranking = model.rerank(request).await.expect("a ranking");
        ranking.documents.iter().map(|document| document.index).collect::<Vec<_>>()
    };
    let request = RerankRequest::new("delete a branch", DOCUMENTS);
    assert_eq!(order(request.clone().with_limit(2)).await, order(request).await[..2]);
}
