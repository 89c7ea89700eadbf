//! `multipart/form-data` bodies.

use kitbag_core::{BodyField, HttpBody, Result, Style};
use serde_json::Value;
use sha2::{Digest, Sha256};

use super::{
    Member, Members,
    body::{Content, OCTETS, field, is_concrete},
    sent::Sent,
    style::{pairs, text},
};

/// The body's media type and bytes.
pub(super) fn write(body: &HttpBody, members: &Members, sent: &Sent) -> Result<(String, Vec<u8>)> {
    let plain = BodyField::default();
    let mut members: Vec<_> =
        members.iter().map(|&member| (member, field(body, member.name).unwrap_or(&plain))).collect();
    // Files go last, since servers that stream an upload want the other fields first.
    members.sort_by_key(|(.., field)| field.file);
    let mut parts = Vec::new();
    for (Member { input, name, value }, field) in members {
        let declared = field.content_type.as_deref().filter(|it| is_concrete(it));
        if !field.file && (field.style.is_some() || field.explode.is_some()) {
            let pairs = pairs(name, value, field.style.unwrap_or(Style::Form), field.explode, str::to_owned);
            pairs.iter().for_each(|(name, value)| sent.note(input, name, value));
            parts.extend(pairs.iter().map(|(name, value)| part(name, None, declared, value.as_bytes())));
            continue;
        }
        let items = match value {
            Value::Array(items) if field.file || !declared.is_some_and(|it| it.contains("json")) => items,
            single => std::slice::from_ref(single),
        };
        for item in items.iter().filter(|item| !item.is_null()) {
            sent.note_member(input, name, item);
            parts.push(if field.file {
                file(name, &Content::of(name, item)?, declared)
            } else {
                let json = (item.is_object() || item.is_array()).then_some("application/json");
                part(name, None, declared.or(json), text(item).as_bytes())
            });
        }
    }
    Ok(join(&parts, body.content_type.as_deref()))
}

/// The media type and the bytes of a body of these parts.
pub(super) fn join(parts: &[Vec<u8>], declared: Option<&str>) -> (String, Vec<u8>) {
    // No part can hold a hash of itself, so this boundary is in none.
    let digest = parts.iter().fold(Sha256::new(), Sha256::chain_update).finalize();
    let boundary = format!("kitbag-{}", base16ct::lower::encode_string(&digest[..20]));
    let mut bytes = Vec::new();
    for part in parts {
        for piece in [b"--", boundary.as_bytes(), b"\r\n", part, b"\r\n"] {
            bytes.extend_from_slice(piece);
        }
    }
    bytes.extend(format!("--{boundary}--\r\n").bytes());
    let declared = declared.filter(|it| is_concrete(it)).and_then(|it| it.split(';').next());
    (format!("{}; boundary={boundary}", declared.unwrap_or("multipart/form-data")), bytes)
}

pub(super) fn file(name: &str, content: &Content, declared: Option<&str>) -> Vec<u8> {
    let media_type = content.media_type.or(declared).unwrap_or(OCTETS);
    part(name, Some(content.file_name.as_deref().unwrap_or(name)), Some(media_type), &content.bytes)
}

pub(super) fn part(name: &str, file_name: Option<&str>, media_type: Option<&str>, content: &[u8]) -> Vec<u8> {
    let quoted =
        |text: &str| text.replace('"', "%22").replace('\\', "%5C").replace('\r', "%0D").replace('\n', "%0A");
    let file_name = file_name.map(|it| format!("; filename=\"{}\"", quoted(it))).unwrap_or_default();
    let media_type = media_type.map(|it| format!("Content-Type: {it}\r\n")).unwrap_or_default();
    let head =
        format!("Content-Disposition: form-data; name=\"{}\"{file_name}\r\n{media_type}\r\n", quoted(name));
    [head.as_bytes(), content].concat()
}
