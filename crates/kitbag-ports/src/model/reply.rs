//! What a model answers.

use kitbag_core::{ErrorCode, JsonText};
use serde::{Deserialize, Serialize};

use super::{ModelError, ReplyPart, ToolCall};

/// A whole reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Reply {
    /// What the model wrote, in its order.
    pub parts: Vec<ReplyPart>,
    /// The object, if the request had a schema and the reply finished as [`FinishReason::Stop`].
    pub object: Option<JsonText>,
    /// Why the reply ended.
    pub finish: Finish,
    /// The tokens that the request used.
    pub usage: Usage,
}

impl Reply {
    /// A reply without an object.
    pub fn new(parts: Vec<ReplyPart>, finish: impl Into<Finish>, usage: Usage) -> Self {
        Self { parts, object: None, finish: finish.into(), usage }
    }

    /// The reply's text parts, joined.
    pub fn text(&self) -> String {
        let texts = self.parts.iter().filter_map(|part| match part {
            ReplyPart::Text(text) => Some(text.as_str()),
            _ => None,
        });
        texts.collect()
    }

    /// The reply's tool calls.
    pub fn tool_calls(&self) -> impl Iterator<Item = &ToolCall> {
        self.parts
            .iter()
            .filter_map(|part| if let ReplyPart::ToolCall(call) = part { Some(call) } else { None })
    }
}

/// One step of a streamed reply.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum StreamEvent {
    /// More text, or more of an object's JSON.
    Text(String),
    /// More thinking.
    Reasoning(String),
    /// A call of a tool, once it is whole.
    ToolCall(ToolCall),
    /// The end of the stream, with the whole reply.
    Finish(Box<Reply>),
}

/// Why a reply ended.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Finish {
    /// The reason, the same for every provider.
    pub reason: FinishReason,
    /// The provider's own word for it.
    pub provider_reason: Option<String>,
    /// What went wrong, if the reason is `Error`, `Cancelled` or `Malformed`.
    pub error: Option<ModelError>,
}

impl Finish {
    /// A finish that the provider had a word for.
    pub fn new(reason: FinishReason, provider_reason: impl Into<String>) -> Self {
        Self { reason, provider_reason: Some(provider_reason.into()), error: None }
    }
}

impl From<FinishReason> for Finish {
    fn from(reason: FinishReason) -> Self {
        Self { reason, provider_reason: None, error: None }
    }
}

impl From<ModelError> for Finish {
    fn from(error: ModelError) -> Self {
        let reason = match error.code() {
            ErrorCode::Cancelled => FinishReason::Cancelled,
            ErrorCode::InvalidOutput => FinishReason::Malformed,
            _ => FinishReason::Error,
        };
        Self { reason, provider_reason: None, error: Some(error) }
    }
}

/// The reasons for which a reply ends.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum FinishReason {
    /// The model was done.
    Stop,
    /// The model reached the most tokens that it may write.
    Length,
    /// The conversation filled its context.
    ContextLimit,
    /// The model waits for the results of its tool calls.
    ToolCalls,
    /// The provider's content filter stopped the reply.
    ContentFilter,
    /// The model declined to answer.
    Refusal,
    /// The provider paused the reply. The model continues if the reply is sent back unchanged.
    Pause,
    /// The reply is not what was asked for, such as an object that does not fit its schema.
    Malformed,
    /// The request was cancelled.
    Cancelled,
    /// The provider or the connection failed.
    Error,
}

/// The tokens that a request used. Usage that was not reported is kept apart from a usage of zero.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Usage {
    /// The provider did not say.
    #[default]
    Unreported,
    /// The provider counted these.
    Reported(Tokens),
}

impl Usage {
    /// The tokens, if they were reported.
    pub fn tokens(self) -> Option<Tokens> {
        if let Self::Reported(tokens) = self { Some(tokens) } else { None }
    }
}

/// Counts of tokens. `input` and `output` are totals, and the others are parts of them.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", default)]
#[non_exhaustive]
pub struct Tokens {
    /// All that the model read.
    pub input: u64,
    /// The part of the input that came from the provider's cache.
    pub cache_read: u64,
    /// The part of the input that went into that cache.
    pub cache_write: u64,
    /// All that the model wrote.
    pub output: u64,
    /// The part of the output that was thinking.
    pub reasoning: u64,
}

impl Tokens {
    /// Totals, without their parts.
    pub fn new(input: u64, output: u64) -> Self {
        Self { input, output, ..Self::default() }
    }

    /// Input and output together.
    pub fn total(self) -> u64 {
        self.input.saturating_add(self.output)
    }
}

/// Vectors of one length, one for each input and in the inputs' order.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Embeddings {
    /// The vectors.
    pub vectors: Vec<Vec<f32>>,
    /// What the request used.
    pub usage: Usage,
}

impl Embeddings {
    /// Embeddings with these vectors and this usage.
    pub fn new(vectors: Vec<Vec<f32>>, usage: Usage) -> Self {
        Self { vectors, usage }
    }
}

/// Documents by their scores, best first.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Ranking {
    /// The documents, each at most once.
    pub documents: Vec<Ranked>,
    /// What the request used.
    pub usage: Usage,
}

impl Ranking {
    /// The best `limit` of `scored`. Ties keep the order in which they were submitted.
    pub fn new(scored: impl IntoIterator<Item = Ranked>, limit: Option<usize>, usage: Usage) -> Self {
        let mut documents: Vec<_> = scored.into_iter().collect();
        documents.sort_by(|a, b| b.score.total_cmp(&a.score).then(a.index.cmp(&b.index)));
        documents.truncate(limit.unwrap_or(usize::MAX));
        Self { documents, usage }
    }
}

/// One document's score.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Ranked {
    /// The document's position in the request.
    pub index: usize,
    /// How well the document fits the query. Only scores of one request can be compared.
    pub score: f32,
}
