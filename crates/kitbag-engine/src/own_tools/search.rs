//! `toolbox_search`, `toolbox_describe`, `toolbox_call` and `toolbox_call_read`, through which searchable actions are reached.

use futures_util::future::BoxFuture;
use kitbag_core::{
    Arguments, CALL_READ_TOOL, CALL_TOOL, DESCRIBE_TOOL, Effect, ErrorCode, Input, JsonText, Limits, Result,
    SEARCH_TOOL, SearchQuery, SearchResults, ToolResult,
};
use serde_json::{Value, json};

use super::{Intent, OwnTools, Row};
use crate::{CallRequest, OwnCall, OwnToolSpec, PreparedView};

/// Each result carries a schema, so more than this would flood a model's context.
const MAX_RESULTS: usize = 100;

const SEARCH_USAGE: &str = r#"call it like {"query": "create an issue", "limit": 5}"#;
const DESCRIBE_USAGE: &str =
    r#"call it like {"id": "git.log"}, or with "pointer": "/properties/count" for a part of the schema"#;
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
            Self::Search | Self::Describe | Self::Call => to.view.has_searchable(),
            Self::CallRead => to.view.calls_reads_apart(),
        }
    }

    fn spec(&self, view: &PreparedView) -> OwnToolSpec {
        let (description, schema, effect) = match self {
            Self::Search => (view.search_description().to_owned(), search_schema(), Effect::Read),
            Self::Describe => (
                format!(
                    "Gives the whole description and `inputSchema` of an action that `{SEARCH_TOOL}` found."
                ),
                describe_schema(),
                Effect::Read,
            ),
            Self::Call => {
                // A client decides on approval by the hints, so they are those of the worst action behind the tool.
                let worst = view.actions().map(|visible| visible.action.effect()).max().unwrap_or_default();
                (format!("Runs an action that `{SEARCH_TOOL}` found."), call_schema(), worst)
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
            Ok(match self {
                Self::Search => Intent::Answered(search(&view, input).await?),
                Self::Describe => Intent::Answered(describe(&view, input)?),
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

/// Answers `toolbox_search`.
async fn search(view: &PreparedView, arguments: Input) -> Result<ToolResult> {
    let mut arguments = Arguments::of(SEARCH_TOOL, SEARCH_USAGE, arguments, &["query", "tool", "limit"])?;
    let query = arguments.text("query")?;
    let limit = arguments.limit(SearchResults::DEFAULT_LIMIT, MAX_RESULTS)?;
    // Some models fill in every argument, with an empty string where they mean none.
    let tool = arguments.optional::<String>("tool")?.filter(|id| !id.trim().is_empty());
    let tool = tool.map(|id| view.find_tool(id.trim())).transpose()?;
    let results = SearchResults::new(view.search(SearchQuery::new(&query).in_tool(tool), limit).await);
    let results = if view.calls_reads_apart() { results.marking_reads() } else { results };
    Ok(ToolResult::structured(&results.to_brief_json()))
}

/// Answers `toolbox_describe`.
fn describe(view: &PreparedView, arguments: Input) -> Result<ToolResult> {
    let mut arguments = Arguments::of(DESCRIBE_TOOL, DESCRIBE_USAGE, arguments, &["id", "pointer"])?;
    let (id, pointer) = (arguments.text("id")?, arguments.optional::<String>("pointer")?);
    Ok(ToolResult::structured(&view.describe(&id, pointer.as_deref())?))
}

/// The call that `tool`, one of the two that call, stands for.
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
