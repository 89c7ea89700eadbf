//! Workarounds for how particular agents treat results. The test suite of real agents checks each.

use kitbag_core::{JsonText, ObjectWriter, ToolResult};
use kitbag_ports::Abilities;

const GEMINI: &str = "mcp:gemini-cli-mcp-client";

/// For each client name, how many bytes and lines of a result reach its model uncut. Each figure is a little under the agent's
/// own limit, which also counts the text that the agent wraps a result in.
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

/// If a result has no structured content and its first text is JSON, Gemini CLI uses that JSON instead, and discards the whole
/// result unless it is an object. A call that printed `42` would seem to have failed, so we wrap the value in an object.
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
