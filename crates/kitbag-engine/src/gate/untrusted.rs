//! Marks what a tool says as data, for a loadout with `markUntrusted`.

use kitbag_core::{Error, ErrorKind, JsonText, Limits, ObjectWriter, Result, ToolResult};
use serde_json::{Value, json};

use crate::secrets::random_hex;

/// The most text of one answer that is passed on.
const MAX_TEXT_BYTES: usize = 100_000;
const MAX_DEPTH: usize = 32;
const MAX_BLOCKS: usize = 100;

/// Tags around a tool's text. They hold a number that is drawn after the text was written, so the text
/// cannot close them.
pub(crate) struct Fence {
    origin: String,
    nonce: String,
}

impl Fence {
    pub(crate) fn new(origin: &str) -> Result<Self> {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-:/".contains(*c);
        Ok(Self { origin: origin.chars().filter(is_plain).take(60).collect(), nonce: random_hex()? })
    }

    pub(crate) fn around(&self, text: &str) -> String {
        let Self { origin, nonce } = self;
        format!("<untrusted-{nonce} from=\"{origin}\">\n{text}\n</untrusted-{nonce}>")
    }

    /// Fences as much of `text` as there is `room` for.
    fn within(&self, text: &str, room: &mut usize) -> String {
        let kept = &text[..text.floor_char_boundary(*room)];
        *room -= kept.len();
        self.around(kept)
            + if kept.len() < text.len() {
                "\n[truncated: the rest is past the bound for untrusted text]"
            } else {
                ""
            }
    }

    /// A result of nothing but fenced text. Clients show structured content to a model as it is, so that
    /// becomes text too.
    pub(crate) fn result(&self, result: &ToolResult) -> ToolResult {
        let mut room = MAX_TEXT_BYTES;
        let blocks = result.content();
        let mut content: Vec<_> =
            blocks.iter().take(MAX_BLOCKS).map(|block| self.block(&parsed(block), &mut room)).collect();
        if blocks.len() > MAX_BLOCKS {
            content.push(text_block(format!("[{} more blocks are left out]", blocks.len() - MAX_BLOCKS)));
        }
        if let Some(structured) = result.structured_content() {
            let is_copied = |value: &Value| {
                JsonText::parse(result.joined_text()).is_ok_and(|text| parsed(&text) == *value)
            };
            match parsed(&structured) {
                Value::Null => content.push(text_block(format!(
                    "[structured content nested deeper than {MAX_DEPTH} is left out]"
                ))),
                value if is_copied(&value) => {}
                _ => content.push(text_block(self.within(structured.as_str(), &mut room))),
            }
        }
        let marked = ObjectWriter::default()
            .with("content", &content)
            .with_some("isError", result.is_error().then_some(true));
        ToolResult::from_json(marked.finish()).unwrap_or_else(|error| ToolResult::from_error(&error))
    }

    /// The answer to reading a resource or getting a prompt.
    pub(super) fn offering(&self, answer: &JsonText) -> JsonText {
        let (value, mut room) = (parsed(answer), MAX_TEXT_BYTES);
        let items =
            |key: &str| value.get(key).and_then(Value::as_array).map(|items| items.iter().take(MAX_BLOCKS));
        let marked = if let Some(contents) = items("contents") {
            let mark = |item: &Value| json!({ "uri": item["uri"], "mimeType": "text/plain", "text": self.block(item, &mut room)["text"] });
            json!({ "contents": contents.map(mark).collect::<Vec<_>>() })
        } else if let Some(messages) = items("messages") {
            let mark = |item: &Value| json!({ "role": item["role"], "content": self.block(&item["content"], &mut room) });
            json!({ "messages": messages.map(mark).collect::<Vec<_>>() })
        } else if value.is_null() {
            json!({ "contents": [], "messages": [] })
        } else {
            return answer.clone();
        };
        JsonText::from_value(&marked)
    }

    fn block(&self, block: &Value, room: &mut usize) -> Value {
        let inner = block.get("resource").unwrap_or(block);
        text_block(
            match (inner["text"].as_str(), inner.get("data").or(inner.get("blob")), inner["uri"].as_str()) {
                (Some(text), ..) => self.within(text, room),
                (None, None, Some(uri)) => self.within(&format!("a link to the resource {uri}"), room),
                (None, Some(blob), _) => format!(
                    "[about {} bytes of binary content are left out]",
                    blob.as_str().map_or(0, str::len) / 4 * 3
                ),
                (None, None, None) => "[content that is not text is left out]".to_owned(),
            },
        )
    }
}

/// A failure's message can quote the tool.
pub(super) fn error(error: Error, fence: Option<&Fence>) -> Error {
    match fence.filter(|_| error.kind() == ErrorKind::Failed) {
        Some(fence) => error
            .hint()
            .into_iter()
            .fold(Error::new(error.code(), fence.around(error.message())), Error::with_hint),
        None => error,
    }
}

/// The value, or `null` if it is nested too deep.
fn parsed(json: &JsonText) -> Value {
    let mut limits = Limits::default();
    limits.json_depth = MAX_DEPTH;
    json.to_value(&limits).unwrap_or_default()
}

fn text_block(text: String) -> Value {
    json!({ "type": "text", "text": text })
}
