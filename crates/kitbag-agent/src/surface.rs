//! A view as the model meets it: its instructions, its tools, and what their answers look like.

use kitbag_core::{Error, Exposure, Input, JsonText, Limits, Result, ToolResult, portable_schema};
use kitbag_engine::PreparedView;
use kitbag_ports::model::{Content, ToolCall, ToolSpec};
use serde::Deserialize;

/// The kinds of picture that providers take. Any other would make them refuse the whole conversation.
const PICTURES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) fn instructions(view: &PreparedView, users: Option<&str>) -> String {
    let role = "Do the user's task, with the tools where they help. Calls that do not depend on each other can be \
                made together. When the task is done, reply with the answer and call no tool.";
    [Some(role), Some(view.prompt_text().trim_end()), users]
        .into_iter()
        .flatten()
        .collect::<Vec<_>>()
        .join("\n\n")
}

pub(crate) fn tools(view: &PreparedView, may_ask: bool) -> Vec<ToolSpec> {
    let own = view.own_tools().asking(may_ask).list().into_iter();
    let own = own.map(|own| ToolSpec::new(own.name, own.description, own.input_schema));
    let direct = view.actions().filter(|visible| visible.exposure == Exposure::Direct).map(|visible| {
        let action = &visible.action;
        ToolSpec::new(action.exposed_name(), action.description(), portable_schema(action.input_schema()))
    });
    own.chain(direct).collect()
}

pub(crate) fn input(call: &ToolCall, limits: &Limits) -> Result<Input> {
    let hint = |error: Error| error.with_hint("write the arguments as one JSON object, and call it again");
    Input::parse(&call.input().map_err(hint)?, limits)
}

/// The members of an MCP content block, or of the resource in one, that a model can use.
#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase", default)]
struct Block {
    r#type: String,
    text: Option<String>,
    data: Option<String>,
    mime_type: Option<String>,
    uri: Option<String>,
    resource: Option<Box<Block>>,
}

/// A result's texts and pictures. Anything else is named, so that the model knows that it is there.
pub(crate) fn content(result: &ToolResult) -> Vec<Content> {
    let shown = |block: JsonText| {
        let mut block: Block = serde_json::from_str(block.as_str()).unwrap_or_default();
        let kind = std::mem::take(&mut block.r#type);
        match block.resource.take().map_or(block, |resource| *resource) {
            Block { text: Some(text), .. } => Content::Text(text),
            Block { data: Some(data), mime_type: Some(media_type), .. }
                if PICTURES.contains(&&*media_type) =>
            {
                Content::Image { media_type, data }
            }
            Block { mime_type, uri, .. } => {
                let facts: Vec<_> = [Some(kind), mime_type, uri].into_iter().flatten().collect();
                Content::Text(format!("[not shown: {}]", facts.join(" ")))
            }
        }
    };
    let mut content: Vec<_> = result.content().into_iter().map(shown).collect();
    content.retain(|content| !matches!(content, Content::Text(text) if text.is_empty()));
    if content.is_empty() {
        let text =
            result.structured_content().map_or_else(|| "[no output]".to_owned(), |json| json.to_string());
        content.push(Content::Text(text));
    }
    content
}
