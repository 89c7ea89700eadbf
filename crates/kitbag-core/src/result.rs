//! What a call answers.

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::value::RawValue;

use crate::{Error, ErrorCode, JsonText, ObjectWriter, Result};

/// A tool's answer, as the text of an MCP result: `content`, and perhaps `structuredContent` and `isError`.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub struct ToolResult(JsonText);

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Parts<'a> {
    #[serde(borrow)]
    content: Option<Vec<&'a RawValue>>,
    #[serde(borrow)]
    structured_content: Option<&'a RawValue>,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "type", rename = "text")]
struct TextBlock<T> {
    text: T,
}

fn text_of(block: &RawValue) -> Option<String> {
    serde_json::from_str::<TextBlock<String>>(block.get()).ok().map(|block| block.text)
}

impl ToolResult {
    /// The `_meta` key that is `true` on a result that was cut.
    pub const TRUNCATED: &str = "dev.kitbag/truncated";
    /// The `_meta` key that holds the [`ErrorCode`] of a result made by [`Self::from_error`].
    pub const ERROR_CODE: &str = "dev.kitbag/error";
    /// The `_meta` key under which a driver says what a model needs in order to go on, such as that there is a
    /// next page. The gate puts that text at the start of the content and of the structured content.
    pub const NOTE: &str = "dev.kitbag/note";
    /// The member of the structured content that gets the note.
    pub const NOTE_MEMBER: &str = "_kitbagNote";
    /// The `_meta` key that holds the HTTP status of a result made by [`Self::from_error`], if the error has one.
    pub const HTTP_STATUS: &str = "dev.kitbag/status";

    /// Wraps a result as its source sent it. It has to be a JSON object.
    pub fn from_json(json: JsonText) -> Result<Self> {
        if json.is_object() {
            return Ok(Self(json));
        }
        Err(Error::new(ErrorCode::Upstream, "the tool's answer is not a JSON object")
            .with_hint("report this to the tool's maker"))
    }

    /// A result with one text block.
    pub fn text(text: &str) -> Self {
        Self(with_text(text).finish())
    }

    /// A structured result with a text copy. MCP wants an object there, so any other value is put under
    /// the key `result`.
    pub fn structured(value: &JsonText) -> Self {
        let object = if value.is_object() {
            value.clone()
        } else {
            ObjectWriter::default().with("result", value).finish()
        };
        Self(with_text(value.as_str()).with("structuredContent", &object).finish())
    }

    /// A failure in the tool's own words.
    pub fn failure(text: &str) -> Self {
        Self(with_text(text).with("isError", &true).finish())
    }

    /// A failure of Kitbag's, worded for a model, with its code in `_meta`.
    pub fn from_error(error: &Error) -> Self {
        let text = error.hint().map_or_else(|| error.to_string(), |hint| format!("{error}\nhint: {hint}"));
        let meta = (ObjectWriter::default().with(Self::ERROR_CODE, &error.code()))
            .with_some(Self::HTTP_STATUS, error.http_status());
        Self(with_text(&text).with("isError", &true).with("_meta", &meta.finish()).finish())
    }

    /// Sets one member of `_meta`.
    #[must_use]
    pub fn with_meta(self, key: &str, value: &impl Serialize) -> Self {
        let meta = self
            .0
            .members()
            .get("_meta")
            .map(|&meta| ObjectWriter::default().with_members(&meta.into(), &[key]));
        let meta = meta.unwrap_or_default().with(key, value).finish();
        Self(ObjectWriter::default().with_members(&self.0, &["_meta"]).with("_meta", &meta).finish())
    }

    /// Whether the result was cut at its tool's `maxOutputBytes`. Its last block then says so.
    pub fn is_truncated(&self) -> bool {
        self.0.as_str().contains(Self::TRUNCATED) && self.meta(Self::TRUNCATED) == Some(true)
    }

    /// The member `key` of `_meta`, if it is there and is a `T`.
    pub fn meta<T: DeserializeOwned>(&self, key: &str) -> Option<T> {
        let meta = JsonText::from(*self.0.members().get("_meta")?);
        serde_json::from_str(meta.members().get(key)?.get()).ok()
    }

    /// The whole result.
    pub fn as_json(&self) -> &JsonText {
        &self.0
    }

    /// Whether the tool reports that it failed.
    pub fn is_error(&self) -> bool {
        // Most results do not have the word at all, and finding that out is much cheaper than parsing.
        self.0.as_str().contains("\"isError\"")
            && self.0.members().get("isError").is_some_and(|flag| flag.get() == "true")
    }

    /// The blocks of `content`.
    pub fn content(&self) -> Vec<JsonText> {
        self.parts().content.into_iter().flatten().map(JsonText::from).collect()
    }

    /// The text blocks, one after another, each on its own line.
    pub fn joined_text(&self) -> String {
        self.parts().content.into_iter().flatten().filter_map(text_of).collect::<Vec<_>>().join("\n")
    }

    /// `structuredContent`.
    pub fn structured_content(&self) -> Option<JsonText> {
        self.parts().structured_content.map(JsonText::from)
    }

    fn parts(&self) -> Parts<'_> {
        serde_json::from_str(self.0.as_str()).unwrap_or_default()
    }

    /// Adds the notice that [`Self::bounded`] would, which says that a part of the content was left out to keep to
    /// `max_bytes`.
    #[must_use]
    pub fn marked_as_cut(self, max_bytes: usize) -> Self {
        let mut content = self.content();
        content.push(text_block(&cut_notice(max_bytes)));
        let writer = ObjectWriter::default().with("content", &content).with_members(&self.0, &["content"]);
        Self(writer.finish()).with_meta(Self::TRUNCATED, &true)
    }

    /// Cuts the content to `max_bytes`, on a character boundary, and says so in a last block and in `_meta`.
    ///
    /// What cannot be cut and stay valid is dropped whole: an image, or structured content that is itself
    /// past the bound. A result within the bound is not parsed.
    #[must_use]
    pub fn bounded(self, max_bytes: usize) -> Self {
        if self.0.as_str().len() <= max_bytes {
            return self;
        }
        let parts = self.parts();
        let structured = parts.structured_content.filter(|value| value.get().len() <= max_bytes);
        let mut is_cut = structured.is_some() != parts.structured_content.is_some();
        let mut blocks = parts.content.unwrap_or_default();
        let notice = cut_notice(max_bytes);
        // Drop the notice of an earlier cut, so that bounding a result twice gives the same as bounding it once.
        blocks.pop_if(|last| last.get().len() < notice.len() * 2 && text_of(last).as_ref() == Some(&notice));
        let only_copy = parts.structured_content.filter(|_| is_cut && blocks.is_empty());
        let only_copy = only_copy.map(|value| text_block(value.get()));
        blocks.extend(only_copy.as_ref().map(JsonText::as_raw));

        let mut room = max_bytes;
        let mut kept = Vec::new();
        for block in blocks {
            let text = text_of(block);
            let size = text.as_ref().map_or(block.get().len(), String::len);
            if size <= room {
                room -= size;
                kept.push(JsonText::from(block));
                continue;
            }
            is_cut = true;
            if let Some(text) = text {
                kept.push(text_block(&text[..text.floor_char_boundary(room)]));
                break;
            }
        }
        if !is_cut {
            return self;
        }
        let writer = (ObjectWriter::default().with("content", &kept))
            .with_some("structuredContent", structured)
            .with_members(&self.0, &["content", "structuredContent"]);
        Self(writer.finish()).marked_as_cut(max_bytes)
    }
}

fn cut_notice(max_bytes: usize) -> String {
    format!("[truncated: the output is longer than maxOutputBytes, {max_bytes} bytes]")
}

fn text_block(text: &str) -> JsonText {
    ObjectWriter::default().with("type", "text").with("text", text).finish()
}

fn with_text(text: &str) -> ObjectWriter {
    ObjectWriter::default().with("content", &[TextBlock { text }])
}
