//! Presents a view to the model: its instructions, its tools, and their results.

use kitbag_core::{Error, Exposure, Input, JsonText, Limits, Result, ToolResult, Visible, portable_schema};
use kitbag_engine::PreparedView;
use kitbag_ports::model::{Content, ToolCall, ToolSpec};
use serde::Deserialize;
use serde_json::Value;

/// The image types that providers accept. Any other type would make them reject the whole conversation.
const IMAGE_TYPES: [&str; 4] = ["image/png", "image/jpeg", "image/gif", "image/webp"];

pub(crate) fn instructions(view: &PreparedView, user_instructions: Option<&str>) -> String {
    let role = "Do the user's task, with the tools where they help. Calls that do not depend on each other can be \
                made together. When the task is done, reply with the answer and call no tool.";
    [Some(role), Some(view.prompt_text().trim_end()), user_instructions]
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

/// A result's texts, pictures and structured content. Anything else is named, so that the model knows that it is there.
pub(crate) fn content(result: &ToolResult, limits: &Limits) -> Vec<Content> {
    let shown = |block: JsonText| {
        let mut block: Block = serde_json::from_str(block.as_str()).unwrap_or_default();
        let kind = std::mem::take(&mut block.r#type);
        match block.resource.take().map_or(block, |resource| *resource) {
            Block { text: Some(text), .. } => Content::Text(text),
            Block { data: Some(data), mime_type: Some(media_type), .. }
                if IMAGE_TYPES.contains(&&*media_type) =>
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
    let texts: Vec<_> = content
        .iter()
        .filter_map(|it| if let Content::Text(text) = it { Some(&**text) } else { None })
        .collect();
    let unsaid = result.structured_content().filter(|structured| !is_copied_in(structured, &texts, limits));
    content.extend(unsaid.map(|structured| Content::Text(structured.to_string())));
    if content.is_empty() {
        content.push(Content::Text("[no output]".to_owned()));
    }
    content
}

/// Whether `texts` already contain everything in `structured`. Servers often wrap a text, or a list with one text for
/// each item, in an object with a single member, and that counts as a copy too.
fn is_copied_in(structured: &JsonText, texts: &[&str], limits: &Limits) -> bool {
    if texts.contains(&structured.as_str()) {
        return true;
    }
    let Ok(mut whole) = structured.to_value(limits) else { return false };
    // Kitbag's note is ignored here, since the result also carries it as a text block.
    whole.as_object_mut().map(|members| members.remove(ToolResult::NOTE_MEMBER));
    let parsed: Vec<_> =
        texts.iter().filter_map(|text| JsonText::parse(text.trim()).ok()?.to_value(limits).ok()).collect();
    let is_said =
        |value: &Value| parsed.contains(value) || value.as_str().is_some_and(|text| texts.contains(&text));
    let only =
        whole.as_object().filter(|members| members.len() == 1).and_then(|members| members.values().next());
    let is_listed = |items: &Vec<Value>| !items.is_empty() && (*items == parsed || items == texts);
    is_said(&whole) || only.is_some_and(|it| is_said(it) || it.as_array().is_some_and(is_listed))
}

/// Fits `view` to a model that accepts at most `max_tools`, by making whole tools searchable. The tool with the most
/// direct actions goes first.
pub(crate) fn fitted(mut view: PreparedView, max_tools: Option<usize>, may_ask: bool) -> PreparedView {
    let direct = |actions: &[Visible]| actions.iter().filter(|it| it.exposure == Exposure::Direct).count();
    let offered = |view: &PreparedView| {
        view.own_tools().asking(may_ask).list().len() + view.actions_by_tool().map(direct).sum::<usize>()
    };
    while max_tools.is_some_and(|most| offered(&view) > most) {
        let largest =
            view.actions_by_tool().max_by_key(|actions| direct(actions)).filter(|it| direct(it) > 0);
        let Some(tool) = largest.map(|actions| actions[0].tool.id().clone()) else { break };
        view = view.with_searchable(&tool);
    }
    view
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn structured_content_is_shown_beside_the_text_unless_that_is_a_copy() {
        for (texts, structured, is_added) in [
            (vec!["found 2"], json!({ "items": ["a", "b"] }), true),
            (vec!["2"], json!({ "count": 2, "items": ["a", "b"] }), true),
            (vec![], json!({ "items": [] }), true),
            (vec!["{\n  \"b\": 2, \"a\": 1\n}"], json!({ "a": 1, "b": 2 }), false),
            (vec!["A note", "[1]"], json!({ "_kitbagNote": "A note", "result": [1] }), false),
            (vec!["the file"], json!({ "content": "the file" }), false),
            (vec!["{\"id\":1}", "{\"id\":2}"], json!({ "result": [{ "id": 1 }, { "id": 2 }] }), false),
        ] {
            let blocks: Vec<_> = texts.iter().map(|text| json!({ "type": "text", "text": text })).collect();
            let result = JsonText::from_value(&json!({ "content": blocks, "structuredContent": structured }));
            let expected =
                texts.iter().map(|it| (*it).to_owned()).chain(is_added.then(|| structured.to_string()));
            let shown = content(&ToolResult::from_json(result).unwrap(), &Limits::default());
            assert_eq!(shown, expected.map(Content::Text).collect::<Vec<_>>());
        }
    }
}
