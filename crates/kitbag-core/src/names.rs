//! The names under which agents see actions.

use crate::{ActionId, Digest};

/// The longest exposed name. Clients allow 64 characters, and put their own prefix in front.
pub const MAX_EXPOSED_NAME: usize = 50;
/// The tool through which an agent finds searchable actions.
pub const SEARCH_TOOL: &str = "toolbox_search";
/// The tool through which an agent reads what a search result left out.
pub const DESCRIBE_TOOL: &str = "toolbox_describe";
/// The tool through which an agent calls searchable actions.
pub const CALL_TOOL: &str = "toolbox_call";
/// Like [`CALL_TOOL`], but only for actions that read, which an agent can run without asking its user.
pub const CALL_READ_TOOL: &str = "toolbox_call_read";
/// The tool through which an agent reads a result that was past its budget.
pub const RESULT_TOOL: &str = "toolbox_result";
/// The tool through which an agent runs a script.
pub const RUN_TOOL: &str = "toolbox_run";

/// The tool through which the built-in agent asks its user something.
pub const ASK_TOOL: &str = "toolbox_ask";

/// The prefix of the names of Kitbag's own tools. No action's exposed name may start with it.
pub const OWN_TOOL_PREFIX: &str = "toolbox_";
const HASH_DIGITS: usize = 10;

/// The exposed name `<tool>_<name>`, with only the characters and the length that clients accept. It depends on the
/// id alone.
///
/// A tool id has no `_`, so the names of two tools never collide. A name that had to change ends in a hash of its id,
/// which keeps it apart from the others that changed in the same way.
pub(crate) fn prefixed(id: &ActionId) -> String {
    let plain = format!("{}_{}", id.tool(), id.name());
    let mut legal = String::with_capacity(plain.len());
    for c in plain.chars() {
        let c = if c.is_ascii_alphanumeric() || c == '-' { c } else { '_' };
        if c != '_' || !legal.ends_with('_') {
            legal.push(c);
        }
    }
    if legal == plain && legal.len() <= MAX_EXPOSED_NAME {
        return plain;
    }
    legal.truncate(MAX_EXPOSED_NAME - HASH_DIGITS - 1);
    format!("{}_{}", legal.trim_end_matches('_'), &Digest::of([id.as_str()]).as_str()[..HASH_DIGITS])
}
