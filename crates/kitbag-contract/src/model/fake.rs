//! A model that follows a script, and refuses the conversations that real providers refuse.

use std::{
    collections::VecDeque,
    hash::{DefaultHasher, Hash, Hasher},
    sync::{Arc, Mutex},
};

use futures_util::{StreamExt, stream};
use kitbag_core::{Error, ErrorCode, JsonText, Limits};
use kitbag_ports::{
    async_trait,
    model::{
        Cancellation, Capabilities, Capability, EmbedRequest, Embeddings, Finish, FinishReason,
        GenerateRequest, Message, ModelError, ModelProvider, ModelResult, Ranked, Ranking, Reply, ReplyPart,
        ReplyStream, RerankRequest, Retry, StreamEvent, Tokens, ToolCall, Usage,
    },
};
use tokio::sync::watch;

use super::{Cue, ModelHarness};
use crate::run::lock;

const DIMENSIONS: usize = 256;

/// What a [`FakeModel`] does with one request.
#[derive(Clone, Debug)]
#[must_use]
pub struct Turn {
    parts: Vec<ReplyPart>,
    /// With `None`, the turn never finishes.
    finish: Option<Finish>,
    usage: Usage,
}

impl Turn {
    /// Writes a text, and stops. To a request with a schema, it is the object's JSON.
    pub fn text(text: impl Into<String>) -> Self {
        let usage = Usage::Reported(Tokens::new(11, 7));
        Self { parts: Vec::new(), finish: Some(FinishReason::Stop.into()), usage }.and_text(text)
    }

    /// Calls a tool.
    pub fn call(name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self::text("").and_call(name, arguments)
    }

    /// Fails before it has written anything.
    pub fn failure(error: impl Into<ModelError>) -> Self {
        Self::text("").finishing(error.into())
    }

    /// Writes one more piece of text.
    pub fn and_text(mut self, text: impl Into<String>) -> Self {
        let text = text.into();
        if !text.is_empty() {
            self.parts.push(ReplyPart::Text(text));
        }
        self
    }

    /// Makes one more call. Each reply numbers its calls from the start, as some providers do.
    pub fn and_call(mut self, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        self.parts.push(ReplyPart::ToolCall(ToolCall::new(
            format!("call_{}", self.parts.len()),
            name,
            arguments,
        )));
        self.finishing(FinishReason::ToolCalls)
    }

    /// Ends for this reason, or with this error.
    pub fn finishing(self, finish: impl Into<Finish>) -> Self {
        Self { finish: Some(finish.into()), ..self }
    }

    /// Does not end until it is cancelled.
    pub fn stalling(self) -> Self {
        Self { finish: None, ..self }
    }

    /// Reports this usage, in place of 11 tokens of input and 7 of output.
    pub fn using(self, usage: Usage) -> Self {
        Self { usage, ..self }
    }

    async fn reply(self, schema: Option<JsonText>, cancellation: Cancellation) -> Reply {
        let finish = cancellation.guard(async {
            match self.finish {
                Some(finish) => Ok(finish),
                None => std::future::pending().await,
            }
        });
        let finish = finish.await.unwrap_or_else(Finish::from);
        let usage = if finish.error.is_some() { Usage::Unreported } else { self.usage };
        let mut reply = Reply::new(self.parts, finish, usage);
        if let Some(schema) = schema
            && reply.finish.reason == FinishReason::Stop
        {
            reply.object = JsonText::parse(reply.text()).ok().filter(|object| fits(object, &schema));
            if reply.object.is_none() {
                let misfit =
                    Error::new(ErrorCode::InvalidOutput, "the model's answer does not fit the schema");
                reply.finish = ModelError::new(misfit, Retry::Now).into();
            }
        }
        reply
    }
}

fn fits(object: &JsonText, schema: &JsonText) -> bool {
    let [object, schema] = [object, schema].map(|json| json.to_value(&Limits::default()).unwrap_or_default());
    jsonschema::is_valid(&schema, &object)
}

type Script = Box<dyn FnMut(&GenerateRequest) -> Turn + Send>;

/// A model for tests, with every capability. Clones are the same model.
///
/// Its embeddings count words, so texts that share words are near each other. It reranks by those embeddings too.
#[derive(Clone)]
pub struct FakeModel {
    capabilities: Capabilities,
    script: Arc<Mutex<Script>>,
    requests: Arc<Mutex<Vec<GenerateRequest>>>,
    embedded: Arc<Mutex<Vec<String>>>,
    /// While this is true, embeddings and rankings wait.
    held: watch::Sender<bool>,
}

impl Default for FakeModel {
    fn default() -> Self {
        Self::new([])
    }
}

impl FakeModel {
    /// Takes these turns in order. A request after the last is an error.
    pub fn new(turns: impl IntoIterator<Item = Turn>) -> Self {
        let mut turns: VecDeque<_> = turns.into_iter().collect();
        let spent =
            || Turn::failure(Error::new(ErrorCode::Usage, "the fake model's script has no more turns"));
        Self::answering(move |_| turns.pop_front().unwrap_or_else(spent))
    }

    /// Asks `script` for each turn.
    pub fn answering(script: impl FnMut(&GenerateRequest) -> Turn + Send + 'static) -> Self {
        Self {
            capabilities: Capability::ALL.iter().copied().collect(),
            script: Arc::new(Mutex::new(Box::new(script))),
            requests: Arc::default(),
            embedded: Arc::default(),
            held: watch::Sender::new(false),
        }
    }

    /// Declares these capabilities alone.
    #[must_use]
    pub fn with_capabilities(self, capabilities: Capabilities) -> Self {
        Self { capabilities, ..self }
    }

    /// Keeps embeddings and rankings waiting, or lets them go on.
    pub fn hold(&self, held: bool) {
        self.held.send_replace(held);
    }

    /// The requests for replies so far.
    pub fn requests(&self) -> Vec<GenerateRequest> {
        lock(&self.requests).clone()
    }

    /// The texts that it has embedded so far.
    pub fn embedded(&self) -> Vec<String> {
        lock(&self.embedded).clone()
    }

    /// The next turn, unless the request or the turn fails before anything is written.
    fn turn(&self, request: &GenerateRequest, streamed: bool) -> ModelResult<Turn> {
        self.capabilities.require(self.id(), request.needs(streamed))?;
        if request.cancellation.is_cancelled() {
            return Err(ModelError::cancelled());
        }
        check_conversation(&request.messages).map_err(|fault| Error::new(ErrorCode::InvalidInput, fault))?;
        lock(&self.requests).push(request.clone());
        let turn = lock(&self.script)(request);
        match turn.finish.as_ref().and_then(|finish| finish.error.clone()) {
            Some(error) if turn.parts.is_empty() => Err(error),
            _ => Ok(turn),
        }
    }

    async fn admit(&self, capability: Capability, cancellation: &Cancellation) -> ModelResult<()> {
        self.capabilities.require(self.id(), Capabilities::of(capability))?;
        let mut held = self.held.subscribe();
        cancellation.guard(async { Ok(held.wait_for(|held| !held).await.is_ok()) }).await.map(drop)
    }
}

/// Every call has to be answered once, straight after the reply that made it.
fn check_conversation(messages: &[Message]) -> Result<(), String> {
    let mut open: Vec<&str> = Vec::new();
    for message in messages {
        match (message, open.first()) {
            (Message::Tool(output), _) => {
                let call = open.iter().position(|id| *id == output.call_id);
                open.remove(call.ok_or_else(|| format!("`{}` answers no open call", output.call_id))?);
            }
            (_, Some(id)) => return Err(format!("the call `{id}` has no answer")),
            (Message::Assistant(parts), None) => open.extend(parts.iter().filter_map(|part| match part {
                ReplyPart::ToolCall(call) => Some(call.id.as_str()),
                _ => None,
            })),
            _ => {}
        }
    }
    match open.first() {
        Some(id) => Err(format!("the call `{id}` has no answer")),
        None if messages.is_empty() => Err("the conversation is empty".to_owned()),
        None => Ok(()),
    }
}

fn count_words(text: &str) -> Vec<f32> {
    let mut vector = vec![0.0_f32; DIMENSIONS];
    for word in text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()) {
        let mut hasher = DefaultHasher::new();
        word.to_lowercase().hash(&mut hasher);
        vector[hasher.finish() as usize % DIMENSIONS] += 1.0;
    }
    let length = vector.iter().map(|x| x * x).sum::<f32>().sqrt().max(1.0);
    vector.into_iter().map(|x| x / length).collect()
}

#[async_trait]
impl ModelProvider for FakeModel {
    fn id(&self) -> &str {
        "fake"
    }

    fn capabilities(&self) -> Capabilities {
        self.capabilities
    }

    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        let reply = self.turn(&request, false)?.reply(request.schema, request.cancellation).await;
        match &reply.finish.error {
            Some(error) if reply.finish.reason != FinishReason::Malformed => Err(error.clone()),
            _ => Ok(reply),
        }
    }

    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        let turn = self.turn(&request, true)?;
        let events = turn.parts.clone().into_iter().filter_map(|part| match part {
            ReplyPart::Text(text) => Some(StreamEvent::Text(text)),
            ReplyPart::ToolCall(call) => Some(StreamEvent::ToolCall(call)),
            _ => None,
        });
        let finish =
            async { StreamEvent::Finish(turn.reply(request.schema, request.cancellation).await.into()) };
        Ok(stream::iter(events).chain(stream::once(finish)).boxed())
    }

    async fn embed(&self, request: EmbedRequest) -> ModelResult<Embeddings> {
        self.admit(Capability::Embeddings, &request.cancellation).await?;
        let vectors = request.inputs.iter().map(|text| count_words(text)).collect();
        lock(&self.embedded).extend(request.inputs);
        Ok(Embeddings::new(vectors, Usage::Unreported))
    }

    async fn rerank(&self, request: RerankRequest) -> ModelResult<Ranking> {
        self.admit(Capability::Rerank, &request.cancellation).await?;
        let query = count_words(&request.query);
        let scored = request.documents.iter().enumerate().map(|(index, document)| Ranked {
            index,
            score: count_words(document).iter().zip(&query).map(|(a, b)| a * b).sum(),
        });
        Ok(Ranking::new(scored, request.limit, Usage::Unreported))
    }
}

/// Runs the model suites on [`FakeModel`].
#[derive(Clone, Copy, Debug, Default)]
pub struct FakeModelHarness;

#[async_trait]
impl ModelHarness for FakeModelHarness {
    async fn model(&self, cue: Cue) -> Arc<dyn ModelProvider> {
        let turn = match &cue {
            Cue::Say(pieces) => pieces.iter().fold(Turn::text(""), Turn::and_text),
            Cue::Call(name, inputs) => {
                inputs.iter().fold(Turn::text(""), |turn, input| turn.and_call(name, input))
            }
            Cue::Stall => Turn::text("Let me").stalling(),
            Cue::BreakOff => Turn::text("Let me").finishing(ModelError::new(
                Error::new(ErrorCode::Uncertain, "the reply broke off"),
                Retry::Now,
            )),
        };
        let model = FakeModel::answering(move |_| turn.clone());
        model.hold(cue == Cue::Stall);
        Arc::new(model)
    }
}
