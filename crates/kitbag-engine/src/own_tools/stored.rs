//! `toolbox_result`, which reads more of a result that was past the loadout's budget.

use futures_util::future::BoxFuture;
use kitbag_core::{Arguments, Effect, Input, RESULT_TOOL, Result};
use serde_json::json;

use super::{Intent, OwnTools, Row};
use crate::{OwnCall, OwnToolSpec, PreparedView, ResultQuery};

const USAGE: &str = r#"call it like {"handle": "…", "offset": 4000}, with what the last page gave"#;

pub(super) struct ResultTool;

impl Row for ResultTool {
    fn name(&self) -> &'static str {
        RESULT_TOOL
    }

    fn is_offered(&self, to: &OwnTools) -> bool {
        to.view.loadout().result_budget.is_some()
    }

    fn spec(&self, _: &PreparedView) -> OwnToolSpec {
        spec()
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        Box::pin(async move {
            call.view.read_result(&query(call.input)?, &*call.caller).await.map(Intent::Answered)
        })
    }
}

fn spec() -> OwnToolSpec {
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
    OwnToolSpec::new(RESULT_TOOL, description, &schema, Effect::Read)
}

fn query(input: Input) -> Result<ResultQuery> {
    let known = ["handle", "offset", "search", "pointer", "part"];
    let mut arguments = Arguments::of(RESULT_TOOL, USAGE, input, &known)?;
    let mut query = ResultQuery::new(arguments.text("handle")?);
    query.offset = arguments.optional("offset")?.unwrap_or_default();
    query.part = arguments.optional("part")?.unwrap_or_default();
    query.pointer = arguments.optional("pointer")?;
    query.search = arguments.optional::<String>("search")?.filter(|text| !text.is_empty());
    Ok(query)
}
