//! `toolbox_result`, which reads on in a result that was past the loadout's budget.

use kitbag_core::{Arguments, Effect, Input, RESULT_TOOL, Result, View};
use serde_json::json;

use super::OwnTool;
use crate::ResultQuery;

const USAGE: &str = r#"call it like {"handle": "…", "offset": 4000}, with what the last page gave"#;

pub(super) fn is_in(view: &View) -> bool {
    view.loadout().result_budget.is_some()
}

pub(super) fn tool(view: &View) -> Option<OwnTool> {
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
    is_in(view).then(|| OwnTool::new(RESULT_TOOL, description, &schema, Effect::Read))
}

pub(super) fn query(input: Input) -> Result<ResultQuery> {
    let known = ["handle", "offset", "search", "pointer", "part"];
    let mut arguments = Arguments::of(RESULT_TOOL, USAGE, input, &known)?;
    let mut query = ResultQuery::new(arguments.text("handle")?);
    query.offset = arguments.optional("offset")?.unwrap_or_default();
    query.part = arguments.optional("part")?.unwrap_or_default();
    query.pointer = arguments.optional("pointer")?;
    query.search = arguments.optional::<String>("search")?.filter(|text| !text.is_empty());
    Ok(query)
}
