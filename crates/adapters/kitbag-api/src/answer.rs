//! Turns a successful answer into a result.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD, Engine};
use encoding_rs::{Encoding, UTF_8};
use kitbag_core::{ActionId, Error, ErrorCode, JsonText, ObjectWriter, Result, ToolResult};
use kitbag_net::{HeaderMap, Response, StatusCode};
use kitbag_ports::Credentials;
use serde_json::{Value, json};

use crate::excerpt::without_half_a_secret;

/// What HEAD and OPTIONS are asked for. Cookies and the like stay out of a result.
const TELLING_HEADERS: [&str; 9] = [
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

/// An answer, with as much of its body as may be kept.
pub(crate) struct Answer {
    status: StatusCode,
    headers: HeaderMap,
    media_type: String,
    pub(crate) body: Vec<u8>,
    pub(crate) is_cut: bool,
}

/// What a result depends on beside the answer.
pub(crate) struct Reading<'a> {
    pub(crate) action: &'a ActionId,
    pub(crate) credentials: &'a Credentials,
    pub(crate) max_bytes: usize,
    /// Whether the request was one for headers.
    pub(crate) wants_headers: bool,
}

impl Answer {
    pub(crate) async fn read(response: Response, max_bytes: usize) -> Result<Self> {
        let (status, headers, media_type) =
            (response.status(), response.headers().clone(), response.media_type());
        let (body, is_cut) = response.cut(max_bytes).await?;
        Ok(Self { status, headers, media_type, body, is_cut })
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

    pub(crate) fn into_result(self, reading: &Reading) -> Result<ToolResult> {
        let notes = self.notes();
        if self.body.trim_ascii().is_empty() && !self.is_cut && (self.body.is_empty() || self.is_json()) {
            let lines: Vec<_> = [self.summary(reading.wants_headers)].into_iter().chain(notes).collect();
            return Ok(ToolResult::text(&lines.join("\n")));
        }
        let result = if !self.is_text() {
            self.binary(reading)?
        } else if self.is_cut {
            self.truncated(reading)?
        } else if self.is_json() {
            ToolResult::structured(&self.json()?)
        } else {
            ToolResult::text(&self.text())
        };
        Ok(if notes.is_empty() { result } else { result.with_meta(ToolResult::NOTE, &notes.join("\n")) })
    }

    pub(crate) fn json(&self) -> Result<JsonText> {
        JsonText::parse(self.text().trim()).map_err(|error| {
            let message = format!("the answer (HTTP {}, {}) is {}", self.status, self.media_type, error.message());
            Error::new(ErrorCode::InvalidJson, message)
                .with_hint("the request was accepted, so check its effect before you try again; check the tool's URL too")
        })
    }

    fn summary(&self, wants_headers: bool) -> String {
        let headers = TELLING_HEADERS.iter().filter(|_| wants_headers);
        let headers = headers.filter_map(|name| Some(format!("\n{name}: {}", self.header(name)?)));
        format!("HTTP {}{}", self.status, headers.collect::<String>())
    }

    /// What only the headers say, and a model needs for its next call.
    fn notes(&self) -> Vec<String> {
        let location = self.header("location").filter(|_| matches!(self.status.as_u16(), 201 | 202));
        let links = self.headers.get_all("link").iter().filter_map(|value| value.to_str().ok());
        let next = links.flat_map(|links| links.split('<')).find_map(|link| {
            let (url, parameters) = link.split_once('>')?;
            let relations = parameters.split(';').find_map(|it| it.trim().strip_prefix("rel="))?;
            relations.split(['"', ' ', ',']).any(|it| it.eq_ignore_ascii_case("next")).then_some(url)
        });
        let location = location.map(|url| format!("Location: {url}"));
        location.into_iter().chain(next.map(|url| format!("There is a next page: {url}"))).collect()
    }

    fn truncated(&self, reading: &Reading) -> Result<ToolResult> {
        let text = self.text();
        let text =
            without_half_a_secret(&text[..text.floor_char_boundary(reading.max_bytes)], reading.credentials);
        let notice =
            format!("[truncated: the output is longer than maxOutputBytes, {} bytes]", reading.max_bytes);
        ToolResult::from_json(JsonText::from_value(&json!({
            "content": [text_block(text), text_block(&notice)],
            "_meta": { ToolResult::TRUNCATED: true },
        })))
    }

    fn binary(&self, reading: &Reading) -> Result<ToolResult> {
        let data = BASE64_STANDARD.encode(&self.body);
        let media_type =
            if self.media_type.is_empty() { "application/octet-stream" } else { &self.media_type };
        let block = JsonText::from_value(&match media_type.split('/').next() {
            Some(kind @ ("image" | "audio")) => json!({ "type": kind, "data": data, "mimeType": media_type }),
            _ => {
                // The request's own URL can hold secrets.
                let action = reading.action.to_string();
                let uri = format!("kitbag://answer/{}", crate::request::encoded(&action));
                json!({ "type": "resource", "resource": { "uri": uri, "mimeType": media_type, "blob": data } })
            }
        });
        if self.is_cut || block.as_str().len() > reading.max_bytes {
            let message = format!(
                "the answer, of type {media_type}, is larger in base64 than maxOutputBytes, {} bytes",
                reading.max_bytes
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
