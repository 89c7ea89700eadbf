//! Turns a successful answer into a result.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8};
use kitbag_core::{ActionId, Error, ErrorCode, JsonText, ObjectWriter, Result, ToolResult};
use kitbag_net::{HeaderMap, Response, StatusCode};
use kitbag_ports::Credentials;
use serde_json::{Value, json};

use crate::excerpt::without_partial_secret;

/// The headers that the result of a HEAD or OPTIONS shows. Cookies and the like are left out.
const METADATA_HEADERS: [&str; 9] = [
    "content-type",
    "content-length",
    "content-disposition",
    "content-range",
    "accept-ranges",
    "last-modified",
    "etag",
    "allow",
    "x-total-count",
];

/// The longest answer that an error quotes.
const QUOTED_BYTES: usize = 8 << 10;

/// An answer, with as much of its body as may be kept.
pub(crate) struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    media_type: String,
    pub(crate) body: Vec<u8>,
    pub(crate) is_cut: bool,
    /// Lines made from the headers that a model needs for its next call, such as the next page.
    notes: Vec<String>,
}

/// What a result depends on beside the answer.
pub(crate) struct ResultContext<'a> {
    pub(crate) action: &'a ActionId,
    pub(crate) credentials: &'a Credentials,
    pub(crate) max_bytes: usize,
    /// Whether the request was a HEAD or OPTIONS, whose answer is in its headers.
    pub(crate) wants_headers: bool,
}

impl Answer {
    pub(crate) async fn read(response: Response, max_bytes: usize) -> Result<Self> {
        let (status, headers, media_type) =
            (response.status(), response.headers().clone(), response.media_type());
        let (body, is_cut) = response.cut(max_bytes).await?;
        Ok(Self { status, headers, media_type, body, is_cut, notes: Vec::new() })
    }

    pub(crate) fn with_notes(self, notes: Vec<String>) -> Self {
        Self { notes, ..self }
    }

    fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name)?.to_str().ok()
    }

    fn charset(&self) -> Option<&'static Encoding> {
        let mut parameters = self.header("content-type")?.split(';').filter_map(|it| it.split_once('='));
        let (_, label) = parameters.find(|(name, _)| name.trim().eq_ignore_ascii_case("charset"))?;
        Encoding::for_label_no_replacement(label.trim().trim_matches('"').as_bytes())
    }

    /// The body in its declared charset, or else in UTF-8.
    pub(crate) fn text(&self) -> Cow<'_, str> {
        let (text, ..) = self.charset().unwrap_or(UTF_8).decode(&self.body);
        match text.strip_suffix(char::REPLACEMENT_CHARACTER) {
            Some(whole_characters) if self.is_cut => whole_characters.to_owned().into(),
            _ => text,
        }
    }

    fn is_json(&self) -> bool {
        self.media_type.ends_with("/json") || self.media_type.ends_with("+json")
    }

    fn is_text(&self) -> bool {
        let (kind, subtype) = self.media_type.split_once('/').unwrap_or_default();
        if kind == "text" || self.is_json() || subtype == "xml" || subtype.ends_with("+xml") {
            return true;
        }
        if ["image", "audio", "video", "font"].contains(&kind) || ["octet-stream", "pdf"].contains(&subtype) {
            return false;
        }
        // Types such as YAML, NDJSON and JavaScript are too many to list.
        !self
            .text()
            .contains(|c: char| c == char::REPLACEMENT_CHARACTER || (c.is_control() && !c.is_whitespace()))
    }

    pub(crate) fn into_result(self, context: &ResultContext) -> Result<ToolResult> {
        let notes = &self.notes;
        let is_empty = self.body.trim_ascii().is_empty() && (self.body.is_empty() || self.is_json());
        // A redirect's body is a page for browsers.
        if (is_empty && !self.is_cut) || self.status.is_redirection() {
            let lines = [self.summary(context.wants_headers)].into_iter().chain(notes.iter().cloned());
            return Ok(ToolResult::text(&lines.collect::<Vec<_>>().join("\n")));
        }
        let result = if !self.is_text() {
            self.binary(context)?
        } else if self.is_cut {
            self.truncated(context)?
        } else if self.is_json() {
            // Servers often label JSON Lines, or text with `NaN`, as JSON. The request has run, so pass its answer on
            // anyway.
            match self.json() {
                Ok(json) => ToolResult::structured(&json),
                Err(_) if self.text().contains('\0') => self.binary(context)?,
                Err(_) => ToolResult::text(&self.text()),
            }
        } else {
            ToolResult::text(&self.text())
        };
        Ok(if notes.is_empty() { result } else { result.with_meta(ToolResult::NOTE, &notes.join("\n")) })
    }

    pub(crate) fn json(&self) -> Result<JsonText> {
        JsonText::parse(self.text().trim()).map_err(|error| {
            let mut message = format!("the answer (HTTP {}, {}) is {}", self.status, self.media_type, error.message());
            // The body is quoted whole or not at all, since redaction cannot find a secret that was cut in half.
            if !self.is_cut && (1..=QUOTED_BYTES).contains(&self.body.len()) && self.media_type != "text/html" {
                message = format!("{message}: {}", self.text().trim());
            }
            Error::new(ErrorCode::InvalidJson, message)
                .with_hint("the request was accepted, so check its effect before you try again; check the tool's URL too")
        })
    }

    fn summary(&self, wants_headers: bool) -> String {
        let is_noted = |name: &str| {
            self.notes
                .iter()
                .any(|note| note.split(':').next().is_some_and(|it| it.eq_ignore_ascii_case(name)))
        };
        let headers = METADATA_HEADERS.iter().filter(|name| wants_headers && !is_noted(name));
        let headers = headers.filter_map(|name| Some(format!("\n{name}: {}", self.header(name)?)));
        format!("HTTP {}{}", self.status, headers.collect::<String>())
    }

    fn truncated(&self, context: &ResultContext) -> Result<ToolResult> {
        let text = self.text();
        let text =
            without_partial_secret(&text[..text.floor_char_boundary(context.max_bytes)], context.credentials);
        let notice =
            format!("[truncated: the output is longer than maxOutputBytes, {} bytes]", context.max_bytes);
        ToolResult::from_json(JsonText::from_value(&json!({
            "content": [text_block(text), text_block(&notice)],
            "_meta": { ToolResult::TRUNCATED: true },
        })))
    }

    fn binary(&self, context: &ResultContext) -> Result<ToolResult> {
        let data = BASE64_STANDARD.encode(&self.body);
        let media_type =
            if self.media_type.is_empty() { "application/octet-stream" } else { &self.media_type };
        let block = JsonText::from_value(&match media_type.split('/').next() {
            Some(kind @ ("image" | "audio")) => json!({ "type": kind, "data": data, "mimeType": media_type }),
            _ => {
                // The URI names the action, since the request's URL can hold secrets.
                let action = context.action.to_string();
                let uri = format!("kitbag://answer/{}", crate::request::encoded(&action));
                json!({ "type": "resource", "resource": { "uri": uri, "mimeType": media_type, "blob": data } })
            }
        });
        if self.is_cut || block.as_str().len() > context.max_bytes {
            let message = format!(
                "the answer, of type {media_type}, is larger in base64 than maxOutputBytes, {} bytes",
                context.max_bytes
            );
            return Err(Error::new(ErrorCode::TooLarge, message)
                .with_hint("the request ran; ask for less, or raise the source's `maxOutputBytes`"));
        }
        ToolResult::from_json(ObjectWriter::default().with("content", &[block]).finish())
    }
}

fn text_block(text: &str) -> Value {
    json!({ "type": "text", "text": text })
}
