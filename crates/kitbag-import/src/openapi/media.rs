//! Chooses among the media types of a body.

use kitbag_core::BodyEncoding;

use super::sources::At;

/// The type without its parameters, in lower case.
pub(super) fn essence(media: &str) -> String {
    media.split(';').next().unwrap_or_default().trim().to_lowercase()
}

pub(super) fn is_json(media: &str) -> bool {
    let media = essence(media);
    media.ends_with("/json") || media.ends_with("+json")
}

pub(super) fn encoding(media: &str) -> BodyEncoding {
    match &*essence(media) {
        "application/x-www-form-urlencoded" => BodyEncoding::Form,
        "multipart/form-data" | "multipart/*" => BodyEncoding::Multipart,
        "*/*" | "application/*" | "" => BodyEncoding::Json,
        _ if is_json(media) => BodyEncoding::Json,
        _ => BodyEncoding::Binary,
    }
}

/// The preference for a media type, where lower is better. A JSON Patch is a list, so it suits only a body that is
/// declared as one.
pub(super) fn rank(media: &str, is_list: bool) -> u8 {
    match (&*essence(media), encoding(media)) {
        ("application/json", _) => 0,
        ("application/json-patch+json", _) if is_list => 1,
        ("application/json-patch+json", _) => 5,
        ("application/merge-patch+json", _) => 2,
        (essence, BodyEncoding::Json) if essence.contains('*') => 4,
        (_, BodyEncoding::Json) => 3,
        (_, BodyEncoding::Form) => 6,
        (_, BodyEncoding::Multipart) => 7,
        (essence, _) if essence.contains('*') => 9,
        _ => 8,
    }
}

/// What to send as `Content-Type`, unless it is the encoding's usual one or a range such as `image/*`.
pub(super) fn content_type(media: &str, encoding: BodyEncoding) -> Option<String> {
    let media = media.trim();
    let is_usual = match encoding {
        BodyEncoding::Json => media == "application/json",
        BodyEncoding::Binary => false,
        _ => true,
    };
    let is_sendable =
        media.contains('/') && media.chars().all(|c| (' '..='~').contains(&c) && !"*,".contains(c));
    (is_sendable && !is_usual).then(|| media.to_owned())
}

/// The schema of a response's JSON.
pub(super) fn json_schema(response: At<'_>) -> Option<At<'_>> {
    let json = response.members_of("content").find(|(media, _)| is_json(media) || *media == "*/*");
    json.map_or(response, |(_, content)| content).get("schema")
}
