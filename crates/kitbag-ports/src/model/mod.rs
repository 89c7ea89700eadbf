//! Models: language models, embeddings and rerankers.
//!
//! A [`ModelProvider`] declares its [`Capabilities`], and refuses the rest as unsupported. It makes one
//! attempt at each request, and says in a [`ModelError`] whether another is worth making.

mod error;
mod message;
mod price;
mod reply;
mod request;

use std::pin::Pin;

use async_trait::async_trait;
pub use error::{ModelError, ModelResult, Retry};
use futures_core::Stream;
pub use message::{Content, Message, Reasoning, ReplyPart, ToolCall, ToolOutput};
pub use price::{Cost, Price};
pub use reply::{Embeddings, Finish, FinishReason, Ranked, Ranking, Reply, StreamEvent, Tokens, Usage};
pub use request::{Cancellation, EmbedRequest, GenerateRequest, RerankRequest, ToolChoice, ToolSpec};

/// A reply as it is written. It has exactly one [`StreamEvent::Finish`], which is its last event.
pub type ReplyStream = Pin<Box<dyn Stream<Item = StreamEvent> + Send>>;

/// One model. Dropping a call's future or its stream ends the request, as its [`Cancellation`] does.
#[async_trait]
pub trait ModelProvider: Send + Sync + 'static {
    /// Names the model, the same in every process. Embeddings of one id can be compared and cached.
    fn id(&self) -> &str;

    /// What the model can do. The answer never changes.
    fn capabilities(&self) -> Capabilities;

    /// The most tools that one request may offer, if its API has such a limit.
    fn max_tools(&self) -> Option<usize> {
        None
    }

    /// Writes a whole reply: text and tool calls, or an object if the request has a schema.
    ///
    /// An object that does not fit its schema is never returned. The reply then finishes as
    /// [`FinishReason::Malformed`], and still reports its usage.
    async fn generate(&self, request: GenerateRequest) -> ModelResult<Reply> {
        Err(ModelError::unsupported(self.id(), request.needs(false).first().unwrap_or(Capability::Text)))
    }

    /// Writes a reply piece by piece. A failure before the reply begins is an error; a later one ends the
    /// stream with a finish that holds it.
    async fn stream(&self, request: GenerateRequest) -> ModelResult<ReplyStream> {
        Err(ModelError::unsupported(self.id(), request.needs(true).first().unwrap_or(Capability::TextStream)))
    }

    /// Gives one vector for each input, in the inputs' order.
    async fn embed(&self, _request: EmbedRequest) -> ModelResult<Embeddings> {
        Err(ModelError::unsupported(self.id(), Capability::Embeddings))
    }

    /// Scores documents against a query, best first.
    async fn rerank(&self, _request: RerankRequest) -> ModelResult<Ranking> {
        Err(ModelError::unsupported(self.id(), Capability::Rerank))
    }
}

/// One thing that a model can do.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Capability {
    /// A whole reply in text.
    Text,
    /// A reply in text, streamed.
    TextStream,
    /// A whole object that fits a JSON Schema.
    Object,
    /// An object that fits a JSON Schema, streamed.
    ObjectStream,
    /// Calls of tools, within a reply.
    ToolCalls,
    /// Vectors for texts.
    Embeddings,
    /// Scores for documents against a query.
    Rerank,
}

impl Capability {
    /// Every capability.
    pub const ALL: &'static [Self] = &[
        Self::Text,
        Self::TextStream,
        Self::Object,
        Self::ObjectStream,
        Self::ToolCalls,
        Self::Embeddings,
        Self::Rerank,
    ];

    /// The capability's name in messages.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Text => "text",
            Self::TextStream => "streamed text",
            Self::Object => "objects",
            Self::ObjectStream => "streamed objects",
            Self::ToolCalls => "tool calls",
            Self::Embeddings => "embeddings",
            Self::Rerank => "reranking",
        }
    }
}

/// A set of [`Capability`]s.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct Capabilities(u32);

impl Capabilities {
    /// All that a chat model does: text and objects, whole and streamed, with tool calls.
    pub const CHAT: Self = Self::of(Capability::Text)
        .with(Capability::TextStream)
        .with(Capability::Object)
        .with(Capability::ObjectStream)
        .with(Capability::ToolCalls);

    /// One capability alone.
    pub const fn of(capability: Capability) -> Self {
        Self(1 << capability as u32)
    }

    /// This set with `capability` added.
    #[must_use]
    pub const fn with(self, capability: Capability) -> Self {
        Self(self.0 | Self::of(capability).0)
    }

    /// Whether the set has `capability`.
    pub const fn has(self, capability: Capability) -> bool {
        self.0 & Self::of(capability).0 != 0
    }

    /// The capabilities in the set.
    pub fn iter(self) -> impl Iterator<Item = Capability> {
        Capability::ALL.iter().copied().filter(move |capability| self.has(*capability))
    }

    /// Returns an error unless the set has all of `needed`. `model` is the id that the error names.
    pub fn require(self, model: &str, needed: Self) -> ModelResult<()> {
        match Self(needed.0 & !self.0).first() {
            Some(lacking) => Err(ModelError::unsupported(model, lacking)),
            None => Ok(()),
        }
    }

    fn first(self) -> Option<Capability> {
        self.iter().next()
    }
}

impl FromIterator<Capability> for Capabilities {
    fn from_iter<I: IntoIterator<Item = Capability>>(capabilities: I) -> Self {
        capabilities.into_iter().fold(Self::default(), Self::with)
    }
}

impl std::fmt::Debug for Capabilities {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_set().entries(self.iter()).finish()
    }
}
