//! Marks what a tool says as data, for a loadout with `markUntrusted`.

use kitbag_core::{JsonText, Limits, ObjectWriter, Result, ToolResult};
use serde_json::{Value, json, value::RawValue};

use crate::secrets::random_hex;

const MAX_DEPTH: usize = 32;
const MAX_BLOCKS: usize = 100;
const MAX_URI_BYTES: usize = 2_000;

/// Tags around a tool's text. They contain a random number that is drawn after the text was written, so the text cannot
/// forge the closing tag.
pub(crate) struct Fence {
    origin: String,
    nonce: String,
}

impl Fence {
    /// The most text of one answer that is passed on.
    pub(crate) const MAX_TEXT_BYTES: usize = 100_000;

    pub(crate) fn new(origin: &str) -> Result<Self> {
        let is_plain = |c: &char| c.is_ascii_alphanumeric() || "._-:/".contains(*c);
        Ok(Self { origin: origin.chars().filter(is_plain).take(60).collect(), nonce: random_hex()? })
    }

    pub(crate) fn around(&self, text: &str) -> String {
        let Self { origin, nonce } = self;
        format!("<untrusted-{nonce} from=\"{origin}\">\n{text}\n</untrusted-{nonce}>")
    }

    /// Fences as much of `text` as there is `room` for.
    pub(crate) fn within(&self, text: &str, room: &mut usize) -> String {
        let kept = &text[..text.floor_char_boundary(*room)];
        *room = room.saturating_sub(text.len());
        let mut fenced = self.around(kept);
        if kept.len() < text.len() {
            fenced.push_str("\n[truncated: the rest is past the bound for untrusted text]");
        }
        fenced
    }

    /// Rebuilds `result` from fenced text alone, and says whether it reached the size limit. Structured content becomes
    /// text too, since clients show it to a model unfenced.
    pub(crate) fn result(&self, result: &ToolResult) -> (ToolResult, bool) {
        let mut room = Self::MAX_TEXT_BYTES;
        let blocks = result.content();
        let mut content: Vec<_> =
            blocks.iter().take(MAX_BLOCKS).map(|block| self.block(&parsed(block), &mut room)).collect();
        if blocks.len() > MAX_BLOCKS {
            content.push(text_block(left_out(blocks.len())));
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
        let marked =
            ToolResult::from_json(marked.finish()).unwrap_or_else(|error| ToolResult::from_error(&error));
        (marked, room == 0 || blocks.len() > MAX_BLOCKS)
    }

    /// Fences the contents of the resource whose URI is `asked`.
    pub(crate) fn contents(&self, answer: &JsonText, asked: &str) -> Value {
        let mut room = Self::MAX_TEXT_BYTES;
        let plain = |uri: &str, text: Value| json!({ "uri": uri, "mimeType": "text/plain", "text": text });
        // A URI stands outside the fence, so it must not be able to hold a sentence.
        let is_uri =
            |uri: &&str| uri.len() <= MAX_URI_BYTES && uri.bytes().all(|byte| byte.is_ascii_graphic());
        let (items, rest) = items(answer, "contents");
        let marked = items.iter().map(|item| {
            plain(
                item["uri"].as_str().filter(is_uri).unwrap_or(asked),
                self.block(item, &mut room)["text"].take(),
            )
        });
        json!({ "contents": marked.chain(rest.map(|note| plain(asked, note.into()))).collect::<Vec<_>>() })
    }

    /// Fences the messages of a prompt.
    pub(crate) fn messages(&self, answer: &JsonText) -> Value {
        let mut room = Self::MAX_TEXT_BYTES;
        let (items, rest) = items(answer, "messages");
        let marked = items.iter().map(|item| {
            let role = if item["role"] == "assistant" { "assistant" } else { "user" };
            json!({ "role": role, "content": self.block(&item["content"], &mut room) })
        });
        let rest = rest.map(|note| json!({ "role": "user", "content": text_block(note) }));
        json!({ "messages": marked.chain(rest).collect::<Vec<_>>() })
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
                (None, None, None) => {
                    "[content that is not text, or is nested too deep, is left out]".to_owned()
                }
            },
        )
    }
}

/// The first items of the list under `key`, and a note on any others.
fn items(answer: &JsonText, key: &str) -> (Vec<Value>, Option<String>) {
    let list = answer.members().get(key).and_then(|&list| serde_json::from_str(list.get()).ok());
    let all: Vec<&RawValue> = list.unwrap_or_default();
    let first = all.iter().take(MAX_BLOCKS).map(|&item| parsed(&item.into())).collect();
    (first, (all.len() > MAX_BLOCKS).then(|| left_out(all.len())))
}

fn left_out(blocks: usize) -> String {
    format!("[{} more blocks are left out]", blocks - MAX_BLOCKS)
}

/// The value, or `null` if it is nested too deep.
fn parsed(json: &JsonText) -> Value {
    let mut limits = Limits::default();
    limits.json_depth = MAX_DEPTH;
    json.to_value(&limits).unwrap_or_default()
}

/// A block of text in the content of an MCP result.
pub(crate) fn text_block(text: impl AsRef<str>) -> Value {
    json!({ "type": "text", "text": text.as_ref() })
}
