//! The messages of a conversation, in a form that is the same for every provider. Sessions store them as they
//! serialize, so changing that changes a stored format.

use kitbag_core::{JsonText, Result};
use serde::{Deserialize, Serialize};

/// One turn of a conversation.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Message {
    /// What the user said.
    User(Vec<Content>),
    /// What the model replied.
    Assistant(Vec<ReplyPart>),
    /// The answer to one of the calls in the reply before it. Every call gets one before any other message.
    Tool(ToolOutput),
}

impl Message {
    /// A text from the user.
    pub fn user(text: impl Into<String>) -> Self {
        Self::User(vec![Content::Text(text.into())])
    }

    /// A text from the model.
    pub fn assistant(text: impl Into<String>) -> Self {
        Self::Assistant(vec![ReplyPart::Text(text.into())])
    }
}

/// Something that a model is shown.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
#[non_exhaustive]
pub enum Content {
    /// A text.
    Text(String),
    /// A picture.
    Image {
        /// Its media type, such as `image/png`.
        media_type: String,
        /// Its bytes, in base64.
        data: String,
    },
}

/// Something that a model wrote.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ReplyPart {
    /// A text. An object is written as its JSON text.
    Text(String),
    /// The model's thinking.
    Reasoning(Reasoning),
    /// A call of a tool.
    ToolCall(ToolCall),
}

/// A model's thinking.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Reasoning {
    /// As much of the thinking as the provider shows.
    pub text: String,
    /// What the provider has to be sent, unchanged, when the conversation goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<JsonText>,
}

impl Reasoning {
    /// Thinking with this visible text and this opaque data.
    pub fn new(text: impl Into<String>, opaque: Option<JsonText>) -> Self {
        Self { text: text.into(), opaque }
    }
}

/// A model's call of a tool.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct ToolCall {
    /// Distinguishes the call from the others of its reply. Providers may repeat an id in a later reply.
    pub id: String,
    /// The name that the model gave, which need not be one that it was offered.
    pub name: String,
    /// The input as the model wrote it, which need not be JSON.
    pub arguments: String,
    /// What the provider has to be sent with the call, unchanged, when the conversation goes on.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub opaque: Option<JsonText>,
}

impl ToolCall {
    /// A call without opaque data.
    pub fn new(id: impl Into<String>, name: impl Into<String>, arguments: impl Into<String>) -> Self {
        Self { id: id.into(), name: name.into(), arguments: arguments.into(), opaque: None }
    }

    /// The arguments as JSON, or an error if they are not. Empty arguments count as the empty object.
    pub fn input(&self) -> Result<JsonText> {
        JsonText::parse(Some(self.arguments.trim()).filter(|text| !text.is_empty()).unwrap_or("{}"))
    }
}

/// What a tool answered.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct ToolOutput {
    /// The [`ToolCall::id`] that it answers.
    pub call_id: String,
    /// The answer.
    pub content: Vec<Content>,
    /// Whether the call failed.
    pub is_error: bool,
}

impl ToolOutput {
    /// The answer to the call `call_id`.
    pub fn new(call_id: impl Into<String>, content: Vec<Content>, is_error: bool) -> Self {
        Self { call_id: call_id.into(), content, is_error }
    }
}
