//! Lock files: what the sources of a project's tools offered, as JSON that people review.

use std::{collections::BTreeMap, sync::Arc};

use kitbag_core::{Capture, Error, ErrorCode, Limits, Remedy, Result, Source, ToolId};
use serde::{Deserialize, Serialize};

use crate::{
    Format,
    document::{self, Document},
};

const VERSION: u32 = 1;

/// The locked tools of one project.
pub type LockedTools = BTreeMap<ToolId, LockedTool>;

/// One entry of a lock file.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LockedTool {
    /// The source as the project's file has it, with its paths still relative.
    pub source: Source,
    /// What the source offered.
    pub capture: Arc<Capture>,
}

impl LockedTool {
    /// An entry that does not depend on the order in which the source listed things.
    pub fn new(source: Source, mut capture: Capture) -> Self {
        capture.actions.sort_by(|one, other| one.name.as_str().cmp(other.name.as_str()));
        capture.offerings.sort_by(|one, other| (one.kind, &one.key).cmp(&(other.kind, &other.key)));
        Self { source, capture: Arc::new(capture) }
    }
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct LockFile<T> {
    version: u32,
    tools: T,
}

/// Reads a lock file, which errors call `name`.
pub fn read_lock(name: &str, bytes: &[u8], limits: &Limits) -> Result<LockedTools> {
    let unusable = |error: Error| match error.code() {
        ErrorCode::LimitExceeded => error,
        _ => error
            .with_remedy_in(Remedy::RemakeLock, |step| format!("restore the file, or delete it and {step}")),
    };
    let document = Document::read(name, bytes, Some(Format::Json), limits).map_err(unusable)?;
    let version = document.root().get("version").and_then(|node| node.decode::<u32>(Format::Json).ok());
    if let Some(version) = version.filter(|version| *version > VERSION) {
        let message = format!("{name} has version {version}, and this Kitbag reads version {VERSION}");
        return Err(Error::new(ErrorCode::NewerFormat, message).with_hint("upgrade Kitbag"));
    }
    let file = document.root().decode::<LockFile<LockedTools>>(Format::Json);
    file.map(|file| file.tools).map_err(|error| unusable(document.locate(error)))
}

/// Writes a lock file. The same tools always give the same text.
pub fn write_lock(tools: &LockedTools) -> Result<String> {
    document::write(&LockFile { version: VERSION, tools }, "the lock", Format::Json)
}
