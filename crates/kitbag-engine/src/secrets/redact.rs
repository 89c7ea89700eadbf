//! Keeps a tool's secrets out of all that comes back from it: results, errors, logs, progress and schemas.

use std::{borrow::Cow, sync::Arc};

use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE, Engine};
use kitbag_core::{Capture, Error, ErrorCode, JsonText, ProtocolError, Result};
use kitbag_ports::{Credentials, ExposeSecret, Field, FieldValue, Level, Logger, SecretString};
use serde_json::Value;

use super::matcher;

const MARK: &str = "[redacted]";
/// A shorter value would match all over ordinary text, and protects nothing.
const MIN_SECRET: usize = 4;
/// A shorter value could turn up by chance in the Base64 of an image.
const MIN_ENCODED: usize = 8;
const MIN_LINE: usize = 12;

/// Replaces the values of one tool's secrets. Without any, it costs nothing.
#[derive(Clone, Default)]
pub(crate) struct Redactor(Option<Arc<Needles>>);

struct Needles {
    /// The secrets, longest first. Each is found however its characters are escaped.
    plain: Vec<SecretString>,
    /// The secrets in Base64 and in hex, which have to match exactly.
    encoded: Vec<SecretString>,
}

impl Redactor {
    pub(crate) fn new(credentials: &Credentials) -> Self {
        let values = credentials
            .secrets
            .values()
            .chain(&credentials.access_token)
            .map(|value| value.expose_secret().trim());
        // In `Bearer TOKEN`, the token is what is echoed, and the word before it is no secret.
        let tokens = values.map(|value| match value.split_once(' ') {
            Some((scheme, token)) if is_scheme(scheme) && token.trim().len() >= MIN_SECRET => token.trim(),
            _ => value,
        });
        let passwords: Vec<_> = credentials.secrets.values().filter_map(basic_password).collect();
        let tokens = tokens.chain(passwords.iter().map(ExposeSecret::expose_secret));
        let mut needles: Vec<_> = tokens.filter(|token| token.len() >= MIN_SECRET).collect();
        let encoded =
            needles.iter().filter(|it| it.len() >= MIN_ENCODED).flat_map(|it| encodings(it)).collect();
        // A log shows a PEM key one line at a time, so each line is a needle too.
        let lines = needles.iter().filter(|needle| needle.contains('\n')).flat_map(|needle| needle.lines());
        let lines: Vec<_> = lines
            .map(str::trim)
            .filter(|line| line.len() >= MIN_LINE && !line.starts_with("-----"))
            .collect();
        needles.extend(lines);
        needles.sort_by_key(|needle| std::cmp::Reverse(needle.len()));
        let plain: Vec<_> = needles.into_iter().map(SecretString::from).collect();
        Self((!plain.is_empty()).then(|| Arc::new(Needles { plain, encoded })))
    }

    fn needles(&self) -> impl Iterator<Item = &str> {
        self.0.iter().flat_map(|needles| &needles.plain).map(|needle| needle.expose_secret())
    }

    fn encoded_in<'a>(&'a self, text: &'a str) -> impl Iterator<Item = &'a str> {
        let encoded = self.0.iter().flat_map(|needles| &needles.encoded).map(|needle| needle.expose_secret());
        encoded.filter(|needle| memchr::memmem::find(text.as_bytes(), needle.as_bytes()).is_some())
    }

    pub(crate) fn text<'a>(&self, text: &'a str) -> Cow<'a, str> {
        let is_cut = |rest: &str| rest.is_empty() || rest.starts_with(['…', '\n']);
        let text =
            self.encoded_in(text).fold(Cow::Borrowed(text), |text, needle| text.replace(needle, MARK).into());
        self.needles().fold(text, |text, needle| {
            let (mut redacted, mut done) = (String::new(), 0);
            while let Some(found) = matcher::find(&text, done, needle, is_cut) {
                redacted.extend([&text[done..found.start], MARK]);
                done = found.end;
            }
            if done == 0 { text } else { Cow::Owned(redacted + &text[done..]) }
        })
    }

    /// Rewrites only the strings and numbers that hold a secret, so the rest stays as it was sent.
    pub(crate) fn json(&self, json: &JsonText) -> JsonText {
        let text = json.as_str();
        let is_there = |needle| matcher::find(text, 0, needle, |_| true).is_some();
        if !self.needles().any(is_there) && self.encoded_in(text).next().is_none() {
            return json.clone();
        }
        let mut redacted = String::with_capacity(text.len());
        let mut rest = text;
        while let Some(start) = rest.find(|c: char| c == '"' || c == '-' || c.is_ascii_digit()) {
            let (plain, length) = scalar(&rest[start..]);
            redacted.push_str(&rest[..start]);
            match self.text(&plain) {
                Cow::Owned(changed) => redacted.push_str(&Value::from(changed).to_string()),
                Cow::Borrowed(_) => redacted.push_str(&rest[start..start + length]),
            }
            rest = &rest[start + length..];
        }
        JsonText::parse(redacted + rest).unwrap_or_else(|_| JsonText::from_value(&MARK.into()))
    }

    pub(crate) fn error(&self, mut error: Error) -> Error {
        if self.0.is_none() {
            return error;
        }
        if let Some(ProtocolError { code, message, data, .. }) = error.protocol_error().cloned() {
            error = error.with_protocol_error(ProtocolError::new(
                code,
                self.text(&message),
                data.map(|data| self.json(&data)),
            ));
        }
        error.map_text(|text| self.text(text).into_owned())
    }

    /// A server can put its own token in a description or a default, and a capture is stored in the clear.
    pub(crate) fn capture(&self, capture: Capture) -> Result<Capture> {
        if self.0.is_none() {
            return Ok(capture);
        }
        let unusable = |_| {
            Error::new(
                ErrorCode::Upstream,
                "the source's listing cannot be stored without one of its secrets",
            )
            .with_hint("check that the secret is not an ordinary word")
        };
        let text = JsonText::from(serde_json::value::to_raw_value(&capture).map_err(unusable)?);
        serde_json::from_str(self.json(&text).as_str()).map_err(unusable)
    }

    pub(crate) fn logger(&self, inner: Arc<dyn Logger>) -> Arc<dyn Logger> {
        if self.0.is_none() { inner } else { Arc::new(Redacting { redactor: self.clone(), inner }) }
    }

    fn fields<'a>(&self, fields: &'a [Field<'_>]) -> Vec<Field<'a>> {
        let redact = |value: &'a FieldValue<'_>| match value {
            FieldValue::Text(text) => FieldValue::Text(self.text(text)),
            other => other.to_static(),
        };
        fields.iter().map(|(key, value)| (*key, redact(value))).collect()
    }
}

/// The password in `Basic BASE64`, which a server that echoes it has decoded.
fn basic_password(header: &SecretString) -> Option<SecretString> {
    let (_, encoded) =
        header.expose_secret().split_once(' ').filter(|(it, _)| it.eq_ignore_ascii_case("basic"))?;
    let pair = String::from_utf8(BASE64_STANDARD.decode(encoded.trim()).ok()?).ok()?;
    Some(pair.split_once(':')?.1.into())
}

/// The forms of `secret` in hex, and in Base64 at each of the three alignments.
fn encodings(secret: &str) -> Vec<SecretString> {
    let hex: String = secret
        .bytes()
        .flat_map(|it| [it >> 4, it & 15])
        .filter_map(|it| char::from_digit(it.into(), 16))
        .collect();
    let mut all = vec![hex.to_ascii_uppercase(), hex];
    for skipped in 0..3 {
        // Only whole groups of three bytes read the same whatever is around them.
        let rest = &secret.as_bytes()[skipped..];
        let groups = &rest[..rest.len() - rest.len() % 3];
        all.extend([BASE64_STANDARD.encode(groups), BASE64_URL_SAFE.encode(groups)]);
    }
    all.dedup();
    all.into_iter().map(SecretString::from).collect()
}

fn is_scheme(word: &str) -> bool {
    ["bearer", "basic", "token", "bot", "key", "apikey", "api-key"]
        .iter()
        .any(|scheme| word.eq_ignore_ascii_case(scheme))
}

/// The content and the length of the string or number at the start of `json`.
fn scalar(json: &str) -> (Cow<'_, str>, usize) {
    let mut strings = serde_json::Deserializer::from_str(json).into_iter::<String>();
    if json.starts_with('"')
        && let Some(Ok(content)) = strings.next()
    {
        return (content.into(), strings.byte_offset());
    }
    let length = json.find([',', ']', '}', ' ', '\t']).unwrap_or(json.len());
    (json[..length].into(), length)
}

struct Redacting {
    redactor: Redactor,
    inner: Arc<dyn Logger>,
}

impl Logger for Redacting {
    fn enabled(&self, level: Level) -> bool {
        self.inner.enabled(level)
    }

    fn log(&self, level: Level, message: &'static str, fields: &[Field<'_>]) {
        if self.enabled(level) {
            self.inner.log(level, message, &self.redactor.fields(fields));
        }
    }

    fn child(&self, bindings: &[Field<'_>]) -> Arc<dyn Logger> {
        self.redactor.logger(self.inner.child(&self.redactor.fields(bindings)))
    }
}
