//! `toolbox_search`, `toolbox_describe`, `toolbox_call` and `toolbox_call_read`, through which searchable actions are reached.

use futures_util::future::BoxFuture;
use kitbag_core::{
    Arguments, CALL_READ_TOOL, CALL_TOOL, DESCRIBE_TOOL, Effect, ErrorCode, Input, JsonText, Limits, Result,
    SEARCH_TOOL, SearchResults, ToolResult,
};
use serde_json::{Value, json};

use super::{Intent, OwnTools, Row};
use crate::{
    CallRequest, OwnCall, OwnToolSpec, PreparedView,
    lookup::{self, MAX_RESULTS},
};

const CALL_USAGE: &str = r#"call it like {"id": "git.log", "input": {"count": 3}}, with the id and the arguments of a search result"#;

#[derive(Clone, Copy)]
pub(super) enum SearchTool {
    Search,
    Describe,
    Call,
    CallRead,
}

impl Row for SearchTool {
    fn name(&self) -> &'static str {
        match self {
            Self::Search => SEARCH_TOOL,
            Self::Describe => DESCRIBE_TOOL,
            Self::Call => CALL_TOOL,
            Self::CallRead => CALL_READ_TOOL,
        }
    }

    fn is_offered(&self, to: &OwnTools) -> bool {
        match self {
            Self::Search | Self::Call => to.view.has_searchable(),
            // A script needs the shape of a listed action's result too.
            Self::Describe => to.view.has_searchable() || to.view.offers_scripts(),
            Self::CallRead => to.view.calls_reads_apart(),
        }
    }

    fn spec(&self, view: &PreparedView) -> OwnToolSpec {
        let (description, schema, effect) = match self {
            Self::Search => (view.search_description().to_owned(), search_schema(), Effect::Read),
            Self::Describe if view.offers_scripts() => (
                "Gives an action's `signature` for scripts, with the shape of its result, and its whole description and \
                 `inputSchema`. It takes the name of a listed tool too."
                    .to_owned(),
                describe_schema(),
                Effect::Read,
            ),
            Self::Describe => (
                format!(
                    "Gives the whole description and `inputSchema` of an action that `{SEARCH_TOOL}` found."
                ),
                describe_schema(),
                Effect::Read,
            ),
            Self::Call => {
                (format!("Runs an action that `{SEARCH_TOOL}` found."), call_schema(), view.worst_effect())
            }
            Self::CallRead => (
                format!(
                    "Runs an action that `{SEARCH_TOOL}` found and marked `readOnly`. Prefer it for those."
                ),
                call_schema(),
                Effect::Read,
            ),
        };
        OwnToolSpec::new(self.name(), description, &schema, effect)
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        Box::pin(async move {
            let OwnCall { view, input, .. } = call;
            let limits = view.0.toolbox.limits();
            let answered = |json| Intent::Answered(ToolResult::structured(&json));
            Ok(match self {
                Self::Search => answered(lookup::search(&view, input, view.offers_scripts()).await?),
                Self::Describe => answered(lookup::describe(&view, input, view.offers_scripts()).await?),
                Self::Call => Intent::Call(call_request(CALL_TOOL, input, limits)?),
                Self::CallRead => Intent::Call(call_request(CALL_READ_TOOL, input, limits)?.reading_only()),
            })
        })
    }
}

fn search_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "One capability, in a few words" },
            "tool": { "type": "string", "description": "Look only in the tool of this id" },
            "limit": {
                "type": "integer",
                "description": "The most results to give",
                "minimum": 1,
                "maximum": MAX_RESULTS,
                "default": SearchResults::DEFAULT_LIMIT,
            },
        },
        "required": ["query"],
    })
}

fn describe_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "id": { "type": "string", "description": "The `id` of a search result" },
            "pointer": {
                "type": "string",
                "description": "A JSON pointer to one part of the schema, such as /properties/body",
            },
        },
        "required": ["id"],
    })
}

fn call_schema() -> Value {
    json!({
        "type": "object",
        "properties": {
            "id": { "type": "string", "description": "The `id` of a search result" },
            "input": {
                "type": "object",
                "description": "The action's arguments, as its `inputSchema` describes them",
                "additionalProperties": true,
            },
        },
        "required": ["id"],
    })
}

/// Parses the arguments of `toolbox_call` or `toolbox_call_read`, whichever `tool` is, into a call of an action.
fn call_request(tool: &'static str, arguments: Input, limits: &Limits) -> Result<CallRequest> {
    let mut arguments = Arguments::of(tool, CALL_USAGE, arguments, &["id", "input"])?;
    let id = arguments.text("id")?;
    let input = match arguments.take("input") {
        // Models often write a nested object as a string of JSON.
        Value::String(text) => JsonText::parse(text).and_then(|text| Input::parse(&text, limits)),
        input => Input::try_from(input),
    };
    let input = input.map_err(|error| match error.code() {
        ErrorCode::LimitExceeded => error,
        _ => arguments.wrong("takes an `input` that is a JSON object"),
    })?;
    Ok(CallRequest::new(id, input))
}
