//! What particular agents do to a result, where Kitbag has to allow for it. The suite of real agents checks each.

use kitbag_core::{JsonText, ObjectWriter, ToolResult};
use kitbag_ports::Abilities;

const GEMINI: &str = "mcp:gemini-cli-mcp-client";

/// By the name that each gives itself: the bytes and the lines of a result that reach its model uncut. Each is a
/// little under the agent's own limit, which also counts what it wraps a result in.
const RESULT_LIMITS: [(&str, usize, Option<usize>); 4] = [
    ("mcp:claude-code", 48_000, None),
    ("mcp:codex-mcp-client", 11_500, None),
    (GEMINI, 39_000, None),
    ("mcp:opencode", 48_000, Some(1_900)),
];

/// Adds what is known of the client `who` to what it has declared.
pub(super) fn complete(mut abilities: Abilities, who: &str) -> Abilities {
    if let Some(&(_, bytes, lines)) = RESULT_LIMITS.iter().find(|(name, ..)| *name == who) {
        (abilities.result_bytes, abilities.result_lines) = (Some(bytes), lines);
    }
    abilities
}

/// Gemini CLI takes a first text that is JSON for the missing structured content, and then throws the whole result
/// away if that is no object. So a call that printed `42` would seem to have failed.
pub(super) fn mend(result: ToolResult, who: &str) -> ToolResult {
    if !who.ends_with(GEMINI) || result.structured_content().is_some() {
        return result;
    }
    let mended = || {
        let text: String =
            serde_json::from_str(result.content().first()?.members().get("text")?.get()).ok()?;
        let value = JsonText::parse(text.trim()).ok().filter(|value| !value.is_object())?;
        let structured = ObjectWriter::default().with("result", &value).finish();
        let writer = ObjectWriter::default().with_members(result.as_json(), &["structuredContent"]);
        ToolResult::from_json(writer.with("structuredContent", &structured).finish()).ok()
    };
    mended().unwrap_or(result)
}
