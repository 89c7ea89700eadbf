//! JSON, form and binary bodies.

use std::borrow::Cow;

use base64::prelude::{BASE64_STANDARD_NO_PAD, Engine};
use kitbag_core::{BodyEncoding, BodyField, HttpBody, HttpMethod, ObjectWriter, Result};
use kitbag_net::{Request, header};
use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::{
    Member, Members, Plan, multipart, refused,
    sent::Sent,
    style::{encoded, form_pairs, text},
};

pub(super) const OCTETS: &str = "application/octet-stream";

impl<'a> Plan<'a> {
    pub(super) fn body_takes_the_rest(&self) -> bool {
        match &self.target.body {
            Some(body) => body.from.is_none(),
            None => !matches!(self.target.method, HttpMethod::Get | HttpMethod::Head | HttpMethod::Delete),
        }
    }

    pub(super) fn with_body(&self, mut request: Request, unmapped: Members<'a>) -> Result<Request> {
        let expects_body = matches!(
            self.target.method,
            HttpMethod::Post | HttpMethod::Put | HttpMethod::Patch | HttpMethod::Query
        );
        let mut implied = HttpBody::default();
        implied.optional = self.is_imported || !expects_body;
        let body = self.target.body.as_ref().unwrap_or(&implied);
        let Some((media_type, bytes)) = self.written(body, unmapped)? else {
            // Some servers answer 411 without it.
            return if expects_body { request.with_header("content-length", "0") } else { Ok(request) };
        };
        request.body = Some(bytes.into());
        // A multipart body's `Content-Type` names its boundary, so it replaces any that is already set.
        if !request.headers.contains_key(header::CONTENT_TYPE) || body.encoding == BodyEncoding::Multipart {
            request = request.with_header("content-type", &media_type)?;
        }
        self.sent.note_body(body.from.as_deref().unwrap_or("body"), body.encoding, &request)?;
        Ok(request)
    }

    /// The body's media type and bytes, unless there is none.
    fn written(&self, body: &'a HttpBody, unmapped: Members<'a>) -> Result<Option<(String, Vec<u8>)>> {
        let declared = body.content_type.as_deref().filter(|it| is_concrete(it));
        let typed = |usual: &str, bytes: Vec<u8>| Ok(Some((declared.unwrap_or(usual).to_owned(), bytes)));
        let members: Members = match &body.from {
            None => (body.fields.iter())
                .filter_map(|field| {
                    let input = field.from.as_ref().unwrap_or(&field.name);
                    Some(Member { input, name: &field.name, value: self.input.get(input)? })
                })
                .chain(unmapped)
                .collect(),
            Some(input) => match (self.input.get(input), body.encoding) {
                (Some(whole), BodyEncoding::Json) => {
                    for (name, value) in whole.as_object().into_iter().flatten() {
                        self.sent.note_member(input, name, value);
                    }
                    return typed("application/json", whole.to_string().into());
                }
                (None | Some(Value::Null), _) => return Ok(None),
                (Some(whole), BodyEncoding::Binary) => {
                    let content = Content::of(input, whole)?;
                    return typed(content.media_type.unwrap_or(OCTETS), content.bytes.into_owned());
                }
                (Some(Value::Object(members)), _) => {
                    members.iter().map(|(name, value)| Member { input, name, value }).collect()
                }
                (Some(Value::String(form)), BodyEncoding::Form) => {
                    self.sent.note_pairs(input, form);
                    return typed(FORM, form.clone().into());
                }
                (Some(_), _) => {
                    return Err(refused(
                        format!("the input `{input}` is no object"),
                        "give the form's fields by name",
                    ));
                }
            },
        };
        if members.is_empty() && body.optional && body.from.is_none() {
            return Ok(None);
        }
        match body.encoding {
            BodyEncoding::Form => typed(FORM, form(body, &members, &self.sent).into()),
            BodyEncoding::Multipart => multipart::write(body, &members, &self.sent).map(Some),
            _ => typed("application/json", json(&members, &self.sent)?.into()),
        }
    }
}

const FORM: &str = "application/x-www-form-urlencoded";

/// Whether this is a single media type, and not a range or a list.
pub(super) fn is_concrete(media_type: &str) -> bool {
    media_type.contains('/') && !media_type.contains(|c: char| c == '*' || c == ',' || c.is_control())
}

pub(super) fn field<'a>(body: &'a HttpBody, name: &str) -> Option<&'a BodyField> {
    body.fields.iter().find(|field| field.name == name)
}

fn json(members: &Members, sent: &Sent) -> Result<String> {
    let mut seen = std::collections::HashSet::new();
    let mut writer = ObjectWriter::default();
    for &Member { input, name, value } in members {
        // With a duplicate name, an input that no schema checked could override one that was checked.
        if !seen.insert(name) {
            return Err(refused(format!("two inputs give the body's `{name}`"), "leave one out"));
        }
        sent.note_member(input, name, value);
        writer = writer.with(name, value);
    }
    Ok(writer.finish().as_str().to_owned())
}

fn form(body: &HttpBody, members: &Members, sent: &Sent) -> String {
    let pairs = members.iter().flat_map(|&Member { input, name, value }| {
        let (style, explode) = field(body, name).map_or((None, None), |it| (it.style, it.explode));
        let pairs = form_pairs(name, value, style, explode);
        pairs.iter().for_each(|(name, value)| sent.note_encoded(input, name, value));
        pairs
    });
    pairs.map(|(name, value)| format!("{}={value}", encoded(&name))).collect::<Vec<_>>().join("&")
}

/// The bytes of a file input: the string itself, or the content of its `data:` URL.
pub(super) struct Content<'a> {
    pub(super) bytes: Cow<'a, [u8]>,
    pub(super) media_type: Option<&'a str>,
    /// The URL's `name` parameter.
    pub(super) file_name: Option<Cow<'a, str>>,
}

impl<'a> Content<'a> {
    pub(super) fn of(input: &str, value: &'a Value) -> Result<Self> {
        let url = value.as_str().and_then(|text| text.strip_prefix("data:")?.split_once(','));
        // Text can start with `data:` by chance, as an event stream does, so only these two forms count.
        let Some((head, data)) = url.filter(|(head, _)| head.ends_with(";base64") || head.contains(";name="))
        else {
            return Ok(Self {
                bytes: text(value).into_owned().into_bytes().into(),
                media_type: None,
                file_name: None,
            });
        };
        let bytes = if head.ends_with(";base64") {
            let digits = data.trim_end().trim_end_matches('=').bytes().filter(|it| !it.is_ascii_whitespace());
            BASE64_STANDARD_NO_PAD.decode(digits.collect::<Vec<_>>()).map_err(|_| {
                refused(format!("the `data:` URL in `{input}` is not valid base64"), "encode the bytes again")
            })?
        } else {
            percent_decode_str(data).collect()
        };
        let name = head.split(';').find_map(|parameter| parameter.strip_prefix("name="));
        Ok(Self {
            bytes: bytes.into(),
            media_type: head.split(';').next().filter(|it| is_concrete(it)),
            file_name: name.map(|name| percent_decode_str(name).decode_utf8_lossy()),
        })
    }
}
