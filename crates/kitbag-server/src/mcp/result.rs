//! Makes a tool's result valid for a client of any revision, changing as little as it can.

use kitbag_core::{Era, Error, ErrorCode, JsonText, Limits, ObjectWriter, ToolResult, count_values};
use kitbag_wire::meta;
use serde_json::value::RawValue;

use super::Version;

const COMPLETE: &str = r#""complete""#;
/// Room for the usual edit, which adds `resultType`.
const ADDED_BYTES: usize = 32;

/// The text of `result` for a client of `version`. A result that is valid as it stands is not copied.
pub(crate) fn for_client(result: &ToolResult, version: Version) -> JsonText {
    let json = result.as_json();
    let members = json.members();
    let member = |key: &str| members.get(key).copied();
    if member("resultType").is_some_and(|kind| ![COMPLETE, "null"].contains(&kind.get())) {
        let error = Error::new(ErrorCode::Upstream, "the tool answered with a result that is not complete")
            .with_hint("the call may have run, so check before repeating it");
        return for_client(&ToolResult::from_error(&error), version);
    }

    let is_modern = version.era() == Era::Modern;
    let mut edits = Edits::default();
    match (is_modern, member("resultType").map(RawValue::get)) {
        (true, Some(COMPLETE)) | (false, None) => {}
        (true, _) => edits.set("resultType", serde_json::value::to_raw_value("complete").ok()),
        (false, Some(_)) => edits.remove("resultType"),
    }
    // Before the modern era, structured content can only be an object.
    let stray = member("structuredContent").filter(|value| !is_modern && !value.get().starts_with('{'));
    if stray.is_some() {
        edits.remove("structuredContent");
    }
    if let Some(blocks) = mended_content(member("content"), stray, version) {
        edits.set("content", serde_json::value::to_raw_value(&blocks).ok());
    }
    if member("isError").is_some_and(|flag| flag.get() == "null") {
        edits.remove("isError");
    }
    match member("_meta").map(JsonText::from) {
        Some(own) if !own.is_object() => edits.remove("_meta"),
        // `serverInfo` names the tool's server, which is not the server that the client is talking to.
        Some(own) if own.members().contains_key(meta::SERVER_INFO) => {
            let rest = ObjectWriter::default().with_members(&own, &[meta::SERVER_INFO]).finish();
            edits.set("_meta", (rest.as_str() != "{}").then(|| rest.as_raw().to_owned()));
        }
        _ => {}
    }
    if edits.0.is_empty() {
        return json.clone();
    }

    let mut writer = ObjectWriter::with_capacity(json.as_str().len() + ADDED_BYTES);
    for (key, &value) in &members {
        let edit = edits.0.iter().find(|(edited, _)| edited == key);
        writer = writer.with_some(key, edit.map_or(Some(value), |(_, new)| new.as_deref()));
    }
    let added = edits.0.iter().filter(|(key, _)| !members.contains_key(*key));
    added.fold(writer, |writer, (key, value)| writer.with_some(key, value.as_deref())).finish()
}

/// The result of a read, a prompt or a completion, without the members that apply only between Kitbag and the upstream server.
pub(super) fn relayed(result: &JsonText, era: Era) -> ObjectWriter {
    let own = result.members().get("_meta").map(|&own| JsonText::from(own)).filter(JsonText::is_object);
    let own = own.map(|own| ObjectWriter::default().with_members(&own, &[meta::SERVER_INFO]).finish());
    (ObjectWriter::default().with_members(result, &["resultType", "ttlMs", "cacheScope", "_meta"]))
        .with_some("_meta", own.filter(|own| own.as_str() != "{}"))
        .with_some("resultType", (era == Era::Modern).then_some("complete"))
}

/// Forbids caching, since a grant belongs to one agent and can be withdrawn at any moment.
pub(super) fn uncached(result: ObjectWriter) -> ObjectWriter {
    result.with("ttlMs", &0).with("cacheScope", "private")
}

/// Changes to a result's members. `None` removes the member.
#[derive(Default)]
struct Edits(Vec<(&'static str, Option<Box<RawValue>>)>);

impl Edits {
    fn set(&mut self, key: &'static str, value: Option<Box<RawValue>>) {
        self.0.push((key, value));
    }

    fn remove(&mut self, key: &'static str) {
        self.set(key, None);
    }
}

/// New blocks for `content`, if it is missing or too new for the client. `stray` is structured content that the client cannot
/// take, and is added as text unless a block already holds it.
fn mended_content(
    content: Option<&RawValue>,
    stray: Option<&RawValue>,
    version: Version,
) -> Option<Vec<JsonText>> {
    let content = content.filter(|content| content.get().starts_with('['));
    let stray = stray.filter(|value| value.get() != "null");
    if content.is_some() && stray.is_none() && version >= Version::V2025_06_18 {
        return None;
    }
    let blocks: Vec<JsonText> =
        content.and_then(|raw| serde_json::from_str(raw.get()).ok()).unwrap_or_default();
    let copy = stray.filter(|value| !blocks.iter().any(|block| is_copy(block, value)));
    let copy = copy.map(|value| text_block(value.get()));
    Some(copy.into_iter().chain(blocks.into_iter().map(|block| downgraded(block, version))).collect())
}

fn is_copy(block: &JsonText, value: &RawValue) -> bool {
    // For a very large value, parsing it would cost more than sending a second copy.
    let parsed = |text: &str| {
        let is_small = count_values(text.as_bytes()) <= Limits::default().input_values;
        is_small.then(|| serde_json::from_str::<serde_json::Value>(text).ok())?
    };
    let text = block.members().get("text").and_then(|text| serde_json::from_str::<String>(text.get()).ok());
    text.is_some_and(|text| {
        text == value.get() || parsed(&text).is_some_and(|copy| Some(copy) == parsed(value.get()))
    })
}

/// A client refuses the whole result for one block of a type that its revision lacks.
fn downgraded(block: JsonText, version: Version) -> JsonText {
    match block.members().get("type").map(|kind| kind.get()) {
        Some(r#""resource_link""#) if version < Version::V2025_06_18 => text_block(block.as_str()),
        Some(r#""audio""#) if version < Version::V2025_03_26 => {
            text_block("[audio, which this client's revision of MCP cannot carry]")
        }
        _ => block,
    }
}

pub(super) fn text_block(text: &str) -> JsonText {
    ObjectWriter::default().with("type", "text").with("text", text).finish()
}
