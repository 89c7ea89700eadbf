//! A resource or a prompt as its caller gets it: in MCP's own shape or as a tool's result, and within the budget.

use kitbag_core::{Error, ErrorCode, JsonText, ObjectWriter, OfferingKind, Result, ToolId, ToolResult};
use serde::Deserialize;
use serde_json::{Value, json};

use super::{Budget, preview, shelf::Subject};
use crate::{
    PreparedView,
    fence::{Fence, text_block},
};

/// Bytes that are reserved for the cache members, which newer MCP revisions add to a resource and not to a tool's result.
const CACHE_MEMBERS_BYTES: usize = 48;

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Shape {
    /// The result of MCP's method.
    Native,
    /// A tool's result, for a client that only knows tools.
    ToolResult,
}

#[derive(Clone, Copy)]
pub(crate) enum Offered<'a> {
    /// A resource, with the URI that was asked for.
    Resource(&'a str),
    Prompt,
}

/// A server's answer, already fenced if the loadout asks for that.
pub(crate) struct OfferingAnswer<'a> {
    pub(crate) view: &'a PreparedView,
    pub(crate) tool: &'a ToolId,
    pub(crate) of: Offered<'a>,
    pub(crate) answer: JsonText,
}

impl OfferingAnswer<'_> {
    pub(crate) async fn present(
        self,
        shape: Shape,
        budget: Option<Budget>,
        fence: Option<&Fence>,
    ) -> Result<JsonText> {
        let whole = match shape {
            Shape::Native => self.answer.clone(),
            Shape::ToolResult => self.as_result()?.as_json().clone(),
        };
        let added = if shape == Shape::Native { CACHE_MEMBERS_BYTES } else { 0 };
        let Some(budget) = budget.filter(|budget| !budget.less(added).holds(&whole)) else {
            return Ok(whole);
        };
        let (kind, uri_bytes) = match self.of {
            Offered::Resource(uri) => (OfferingKind::Resource, Value::from(uri).to_string().len()),
            Offered::Prompt => (OfferingKind::Prompt, 0),
        };
        let budget = if shape == Shape::Native { budget.less(added + uri_bytes) } else { budget };
        // The answer is fenced as a whole, and a part of it needs a fence of its own.
        let cut =
            preview(self.view, Subject::offering(self.tool, kind), &self.as_result()?, None, budget, fence)
                .await;
        Ok(if shape == Shape::Native { self.as_native(&cut) } else { cut.as_json().clone() })
    }

    fn as_result(&self) -> Result<ToolResult> {
        match self.of {
            Offered::Resource(_) => contents(&self.answer),
            Offered::Prompt => messages(&self.answer),
        }
    }

    /// Puts a preview into MCP's shape for a resource or a prompt. Its two blocks become one text, which takes no more room.
    fn as_native(&self, preview: &ToolResult) -> JsonText {
        let (text, writer) = (preview.joined_text(), ObjectWriter::default());
        let writer = match self.of {
            Offered::Resource(uri) => {
                writer.with("contents", &json!([{ "uri": uri, "mimeType": "text/plain", "text": text }]))
            }
            Offered::Prompt => {
                writer.with("messages", &json!([{ "role": "user", "content": text_block(&text) }]))
            }
        };
        writer.with_members(preview.as_json(), &["content"]).finish()
    }
}

/// Turns a resource's contents into a tool's result. Text and images become the blocks that every client shows to its model.
fn contents(read: &JsonText) -> Result<ToolResult> {
    #[derive(Deserialize)]
    struct Read {
        contents: Vec<JsonText>,
    }
    let block = |content: &JsonText| {
        let (members, block) = (content.members(), ObjectWriter::default());
        let kind = members.get("mimeType").and_then(|kind| serde_json::from_str::<String>(kind.get()).ok());
        let image = kind.filter(|kind| kind.starts_with("image/"));
        match (members.get("text"), members.get("blob").zip(image)) {
            (Some(text), _) => block.with("type", "text").with("text", text),
            (None, Some((blob, kind))) => {
                block.with("type", "image").with("data", blob).with("mimeType", &kind)
            }
            (None, None) => block.with("type", "resource").with("resource", content),
        }
        .finish()
    };
    let Read { contents } = serde_json::from_str(read.as_str()).map_err(malformed)?;
    with_content(&contents.iter().map(block).collect::<Vec<_>>())
}

fn messages(prompt: &JsonText) -> Result<ToolResult> {
    #[derive(Deserialize)]
    struct Prompt {
        messages: Vec<Message>,
    }
    #[derive(Deserialize)]
    struct Message {
        role: String,
        content: JsonText,
    }
    let Prompt { messages } = serde_json::from_str(prompt.as_str()).map_err(malformed)?;
    let is_dialogue = messages.iter().any(|message| message.role != "user");
    let mut blocks = Vec::new();
    for Message { role, content } in messages {
        if is_dialogue {
            blocks.push(JsonText::from_value(&text_block(format!("[{role}]"))));
        }
        blocks.push(content);
    }
    with_content(&blocks)
}

fn with_content(blocks: &[JsonText]) -> Result<ToolResult> {
    ToolResult::from_json(ObjectWriter::default().with("content", &blocks).finish())
}

fn malformed(error: serde_json::Error) -> Error {
    Error::new(ErrorCode::Upstream, format!("the server's answer is malformed: {error}"))
        .with_hint("report it to the server's authors")
}
