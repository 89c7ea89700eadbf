//! `toolbox_result`, which reads on in a result that was past the loadout's budget.

use kitbag_core::{Effect, Input, JsonText, RESULT_TOOL, Result, ToolResult, View};
use kitbag_engine::ResultQuery;
use serde_json::json;

use super::{
    builtin::{self, Arguments},
    call::Context,
};

const USAGE: &str = r#"call it like {"handle": "…", "offset": 4000}, with what the last page gave"#;

pub(super) fn is_in(view: &View) -> bool {
    view.loadout().result_budget.is_some()
}

/// Its entry in the listing of `view`.
pub(super) fn entry(view: &View) -> Option<JsonText> {
    let description = "Reads on in a result that was too large to be shown whole: \
                       page by page, by searching its text, or by a JSON pointer.";
    let schema = json!({
        "type": "object",
        "properties": {
            "handle": { "type": "string", "description": "The handle that the result gave" },
            "offset": { "type": "integer", "minimum": 0, "description": "The byte to start at" },
            "search": { "type": "string", "description": "Text to find; each match comes with its offset" },
            "pointer": { "type": "string", "description": "The part of its JSON to read, such as /items/0" },
            "part": {
                "type": "string",
                "enum": ["text", "result"],
                "description": "Its text, which is the default, or the whole result as JSON",
            },
        },
        "required": ["handle"],
    });
    is_in(view).then(|| builtin::entry(RESULT_TOOL, description, &schema, Effect::Read))
}

pub(super) async fn read(context: &Context, input: Input) -> Result<ToolResult> {
    let known = ["handle", "offset", "search", "pointer", "part"];
    let mut arguments = Arguments::of(RESULT_TOOL, USAGE, input, &known)?;
    let mut query = ResultQuery::new(arguments.text("handle")?);
    query.offset = arguments.optional("offset")?.unwrap_or_default();
    query.part = arguments.optional("part")?.unwrap_or_default();
    query.pointer = arguments.optional("pointer")?;
    query.search = arguments.optional::<String>("search")?.filter(|text| !text.is_empty());
    context.live.read_result(&query, &*context.caller).await
}
