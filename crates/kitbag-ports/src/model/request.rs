//! What a model is asked.

use std::{
    pin::pin,
    task::{Context, Poll},
};

use kitbag_core::JsonText;
use tokio_util::sync::CancellationToken;

use super::{Capabilities, Capability, Message, ModelError, ModelResult};

/// A token that cancels requests to a model. Its clones share one state.
#[derive(Clone, Debug, Default)]
pub struct Cancellation(CancellationToken);

impl Cancellation {
    /// Cancels every request that has this token, including those that start later.
    pub fn cancel(&self) {
        self.0.cancel();
    }

    /// A token that is cancelled whenever this one is. Cancelling the child does not cancel this one.
    #[must_use]
    pub fn child(&self) -> Self {
        Self(self.0.child_token())
    }

    /// Whether the token has been cancelled.
    pub fn is_cancelled(&self) -> bool {
        self.0.is_cancelled()
    }

    /// Waits until the token is cancelled.
    pub fn cancelled(&self) -> impl Future<Output = ()> + Send + 'static + use<> {
        self.0.clone().cancelled_owned()
    }

    /// Runs `work`, and fails with [`ModelError::cancelled`] as soon as the token is cancelled. If it already is,
    /// `work` is never polled.
    pub async fn guard<T>(&self, work: impl Future<Output = ModelResult<T>>) -> ModelResult<T> {
        let (mut cancelled, mut work) = (pin!(self.0.cancelled()), pin!(work));
        std::future::poll_fn(|context: &mut Context<'_>| match cancelled.as_mut().poll(context) {
            Poll::Ready(()) => Poll::Ready(Err(ModelError::cancelled())),
            Poll::Pending => work.as_mut().poll(context),
        })
        .await
    }
}

/// A request for a reply.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct GenerateRequest {
    /// Instructions that come before the conversation.
    pub system: Option<String>,
    /// The conversation so far.
    pub messages: Vec<Message>,
    /// The tools that the model may call.
    pub tools: Vec<ToolSpec>,
    /// Whether the model has to call a tool.
    pub tool_choice: ToolChoice,
    /// The JSON Schema that a reply without tool calls has to fit.
    pub schema: Option<JsonText>,
    /// The most tokens that the model may write.
    pub max_output_tokens: Option<u32>,
    /// The sampling temperature, from 0.
    pub temperature: Option<f32>,
    /// Cancels the request.
    pub cancellation: Cancellation,
}

impl GenerateRequest {
    /// A request for the next turn of a conversation.
    pub fn new(messages: Vec<Message>) -> Self {
        Self { messages, ..Self::default() }
    }

    /// A request for the reply to one text.
    pub fn prompt(text: impl Into<String>) -> Self {
        Self::new(vec![Message::user(text)])
    }

    /// Offers tools.
    #[must_use]
    pub fn with_tools(self, tools: Vec<ToolSpec>) -> Self {
        Self { tools, ..self }
    }

    /// Asks for an object that fits `schema`.
    #[must_use]
    pub fn with_schema(self, schema: JsonText) -> Self {
        Self { schema: Some(schema), ..self }
    }

    /// Sets the token that cancels the request.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// The capabilities that a model needs in order to answer this request, whole or as a stream.
    pub fn needs(&self, streamed: bool) -> Capabilities {
        let needed = Capabilities::of(match (self.schema.is_some(), streamed) {
            (false, false) => Capability::Text,
            (false, true) => Capability::TextStream,
            (true, false) => Capability::Object,
            (true, true) => Capability::ObjectStream,
        });
        if self.tools.is_empty() { needed } else { needed.with(Capability::ToolCalls) }
    }
}

/// The description of a tool that a model is given.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct ToolSpec {
    /// The name to call it by.
    pub name: String,
    /// What the tool does.
    pub description: String,
    /// The JSON Schema of its input.
    pub input_schema: JsonText,
}

impl ToolSpec {
    /// A tool with this name, description and schema.
    pub fn new(name: impl Into<String>, description: impl Into<String>, input_schema: JsonText) -> Self {
        Self { name: name.into(), description: description.into(), input_schema }
    }
}

/// Whether a model calls one of the tools that it is offered.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum ToolChoice {
    /// The model decides.
    #[default]
    Auto,
    /// The model calls no tool.
    None,
    /// The model calls at least one tool.
    Required,
    /// The model calls the tool of this name.
    Named(String),
}

/// A request for vectors.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct EmbedRequest {
    /// The texts. One that is longer than the model reads may be cut.
    pub inputs: Vec<String>,
    /// Cancels the request.
    pub cancellation: Cancellation,
}

impl EmbedRequest {
    /// A request for one vector for each of `inputs`.
    pub fn new(inputs: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self { inputs: inputs.into_iter().map(Into::into).collect(), ..Self::default() }
    }

    /// Sets the token that cancels the request.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }
}

/// A request to order documents by how well they fit a query.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct RerankRequest {
    /// The query.
    pub query: String,
    /// The documents to score.
    pub documents: Vec<String>,
    /// At most this many of the best are given.
    pub limit: Option<usize>,
    /// Cancels the request.
    pub cancellation: Cancellation,
}

impl RerankRequest {
    /// A request to order all of `documents`.
    pub fn new(query: impl Into<String>, documents: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            query: query.into(),
            documents: documents.into_iter().map(Into::into).collect(),
            ..Self::default()
        }
    }

    /// Asks for the best `limit` alone.
    #[must_use]
    pub fn with_limit(self, limit: usize) -> Self {
        Self { limit: Some(limit), ..self }
    }

    /// Sets the token that cancels the request.
    #[must_use]
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }
}
