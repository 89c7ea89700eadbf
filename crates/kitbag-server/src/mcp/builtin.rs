//! `toolbox_search` and `toolbox_call`, through which searchable actions are reached.

use kitbag_core::{
    CALL_TOOL, Effect, Error, ErrorCode, Input, JsonText, Limits, ObjectWriter, Result, SEARCH_TOOL,
    ToolResult, View,
};
use kitbag_engine::CallRequest;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value, json};

use super::entry::with_hints;
use crate::SearchResults;

/// Each result carries a whole schema, so more than this would flood a model's context.
const MAX_RESULTS: usize = 100;

const SEARCH_USAGE: &str = r#"call it like {"query": "create an issue", "limit": 5}"#;
const CALL_USAGE: &str = r#"call it like {"id": "git.log", "input": {"count": 3}}, with the id and the arguments of a search result"#;

/// Their entries in the listing of `view`: none, unless something is searchable.
pub(super) fn entries(view: &View) -> Vec<JsonText> {
    if !view.has_searchable() {
        return Vec::new();
    }
    let search_schema = json!({
        "type": "object",
        "properties": {
            "query": { "type": "string", "description": "One capability, in a few words" },
            "limit": {
                "type": "integer",
                "description": "The most results to give",
                "minimum": 1,
                "maximum": MAX_RESULTS,
                "default": SearchResults::DEFAULT_LIMIT,
            },
        },
        "required": ["query"],
    });
    let call_schema = json!({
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
    });
    let call_description = format!("Runs an action that `{SEARCH_TOOL}` found.");
    // A client decides on approval by the hints, so they are those of the worst action behind the tool.
    let worst = view.actions().iter().map(|visible| visible.action.effect()).max().unwrap_or_default();
    vec![
        entry(SEARCH_TOOL, &view.search_description(), &search_schema, Effect::Read),
        entry(CALL_TOOL, &call_description, &call_schema, worst),
    ]
}

pub(super) fn entry(name: &str, description: &str, schema: &Value, effect: Effect) -> JsonText {
    (ObjectWriter::default().with("name", name).with("description", description))
        .with("inputSchema", schema)
        .with("annotations", &with_hints(None, effect))
        .finish()
}

/// Answers `toolbox_search`.
pub(super) async fn search(view: &kitbag_engine::PreparedView, arguments: Input) -> Result<ToolResult> {
    let mut arguments = Arguments::of(SEARCH_TOOL, SEARCH_USAGE, arguments, &["query", "limit"])?;
    let query = arguments.text("query")?;
    let limit = arguments.limit(SearchResults::DEFAULT_LIMIT, MAX_RESULTS)?;
    Ok(ToolResult::structured(&SearchResults::new(view.search(&query, limit).await).to_json()))
}

/// The call that `toolbox_call` stands for.
pub(super) fn call_request(arguments: Input, limits: &Limits) -> Result<CallRequest> {
    let mut arguments = Arguments::of(CALL_TOOL, CALL_USAGE, arguments, &["id", "input"])?;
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

/// The arguments of one of Kitbag's own tools.
pub(super) struct Arguments {
    tool: &'static str,
    usage: &'static str,
    given: Map<String, Value>,
}

impl Arguments {
    /// An unknown argument is refused: ignoring it could run an action without what was meant for it.
    pub(super) fn of(tool: &'static str, usage: &'static str, input: Input, known: &[&str]) -> Result<Self> {
        let given = if let Value::Object(given) = input.into() { given } else { Map::new() };
        let arguments = Self { tool, usage, given };
        match arguments.given.keys().find(|key| !known.contains(&key.as_str())) {
            None => Ok(arguments),
            Some(key) => {
                let (shown, known) =
                    (key[..key.floor_char_boundary(100)].escape_debug(), known.join("` and `"));
                Err(arguments.wrong(format!("takes only `{known}`, not `{shown}`")))
            }
        }
    }

    pub(super) fn take(&mut self, name: &str) -> Value {
        self.given.remove(name).unwrap_or_default()
    }

    pub(super) fn text(&mut self, name: &str) -> Result<String> {
        match self.take(name) {
            Value::String(text) if !text.trim().is_empty() => Ok(text),
            _ => Err(self.wrong(format!("needs `{name}`, a string that is not empty"))),
        }
    }

    /// `null` counts as left out, since some models fill in every argument.
    pub(super) fn optional<T: DeserializeOwned>(&mut self, name: &str) -> Result<Option<T>> {
        serde_json::from_str(&self.take(name).to_string()).map_err(|error| {
            let (error, place) =
                (error.to_string(), format!(" at line {} column {}", error.line(), error.column()));
            let error = error.trim_end_matches(&place);
            self.wrong(format!("cannot take this `{name}`: {}", &error[..error.floor_char_boundary(600)]))
        })
    }

    pub(super) fn limit(&mut self, default: usize, most: usize) -> Result<usize> {
        match self.take("limit") {
            Value::Null => Ok(default),
            limit => (limit.as_f64())
                .filter(|limit| limit.fract() == 0.0 && (1.0..=most as f64).contains(limit))
                .map(|limit| limit as usize)
                .ok_or_else(|| {
                    self.wrong(format!("takes a `limit` that is a whole number from 1 to {most}"))
                }),
        }
    }

    pub(super) fn wrong(&self, complaint: impl std::fmt::Display) -> Error {
        Error::new(ErrorCode::InvalidInput, format!("`{}` {complaint}", self.tool)).with_hint(self.usage)
    }
}
