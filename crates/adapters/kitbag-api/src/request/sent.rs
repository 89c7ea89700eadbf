//! Notes each named value as it is written into a request, so that pins are checked on what is sent.

use std::cell::RefCell;

use kitbag_core::{BodyEncoding, Pins, Result, SentField};
use kitbag_net::{Request, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::refused;

/// The fields that inputs have put into one request. Without pins it keeps nothing.
pub(super) struct Sent<'a> {
    pins: &'a Pins,
    fields: RefCell<Vec<SentField>>,
}

impl<'a> Sent<'a> {
    pub(super) fn new(pins: &'a Pins) -> Self {
        Self { pins, fields: RefCell::default() }
    }

    /// Notes that `input` is sent as `name`, with this text.
    pub(super) fn note(&self, input: &str, name: &str, value: &str) {
        if !self.pins.is_empty() {
            self.fields.borrow_mut().push(SentField::new(input, name, Some(value)));
        }
    }

    /// Like [`Self::note`], for a value that is already percent-encoded.
    pub(super) fn note_encoded(&self, input: &str, name: &str, value: &str) {
        if !self.pins.is_empty() {
            self.note(input, name, &percent_decode_str(value).decode_utf8_lossy());
        }
    }

    /// Notes each pair in text such as `a=1&b=2`, or `a=1; b=2`.
    pub(super) fn note_pairs(&self, input: &str, pairs: &str) {
        if self.pins.is_empty() {
            return;
        }
        for pair in pairs.split(['&', ';']).filter(|pair| !pair.is_empty()) {
            let pair = pair.replace('+', " ");
            let (name, value) = pair.split_once('=').unwrap_or((&pair, ""));
            self.note_encoded(input, &percent_decode_str(name).decode_utf8_lossy(), value);
        }
    }

    /// Notes a member of a JSON body.
    pub(super) fn note_member(&self, input: &str, name: &str, value: &Value) {
        if !self.pins.is_empty() {
            self.note(input, name, &super::style::text(value));
        }
    }

    /// Notes the fields that a server will find when it parses the body by its `Content-Type`. This matters because an
    /// input can supply a whole body as text, and can choose the type. If the type matches how the body was `written`,
    /// its fields are already noted.
    pub(super) fn note_body(&self, input: &str, written: BodyEncoding, request: &Request) -> Result<()> {
        let Some(body) = request.body.as_deref().filter(|_| !self.pins.is_empty() && !self.pins.fills(input))
        else {
            return Ok(());
        };
        let media_type =
            request.headers.get(header::CONTENT_TYPE).map(|it| it.as_bytes().to_ascii_lowercase());
        let media_type = String::from_utf8_lossy(media_type.as_deref().unwrap_or_default());
        let unreadable = || {
            let message = "a body of this type cannot be checked against the loadout's pins".to_owned();
            refused(message, "give it as a JSON object, or as a URL-encoded form")
        };
        if media_type.contains("x-www-form-urlencoded") && written != BodyEncoding::Form {
            self.note_pairs(input, &String::from_utf8_lossy(body));
        }
        if media_type.contains("multipart/") && written != BodyEncoding::Multipart {
            return Err(unreadable());
        }
        if media_type.contains("json") && written != BodyEncoding::Json {
            for value in serde_json::Deserializer::from_slice(body).into_iter::<Value>() {
                let value = value.map_err(|_| unreadable())?;
                self.pins.check_within(input, &value)?;
                // Text can give a member twice, and servers differ in which of the two they take.
                let names = value.as_object().into_iter().flat_map(|members| members.keys());
                self.fields.borrow_mut().extend(names.map(|name| SentField::new(input, name, None)));
            }
        }
        Ok(())
    }

    pub(super) fn check(&self) -> Result<()> {
        self.pins.check_sent(&self.fields.borrow())
    }
}
