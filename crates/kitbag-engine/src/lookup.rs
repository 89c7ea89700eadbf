//! Answers `toolbox_search` and `toolbox_describe`, for a model and for its scripts.

use kitbag_core::{
    Arguments, DESCRIBE_TOOL, Input, JsonText, ObjectWriter, Result, SEARCH_TOOL, SearchQuery, SearchResults,
};

use crate::PreparedView;

/// Each result carries a schema, so more than this would flood a model's context.
pub(crate) const MAX_RESULTS: usize = 100;

const SEARCH_USAGE: &str = r#"call it like {"query": "create an issue", "limit": 5}"#;
const DESCRIBE_USAGE: &str =
    r#"call it like {"id": "git.log"}, or with "pointer": "/properties/count" for a part of the schema"#;

/// Answers `toolbox_search`. `is_for_scripts` adds each action's signature for scripts.
pub(crate) async fn search(view: &PreparedView, arguments: Input, is_for_scripts: bool) -> Result<JsonText> {
    let mut arguments = Arguments::of(SEARCH_TOOL, SEARCH_USAGE, arguments, &["query", "tool", "limit"])?;
    let query = arguments.text("query")?;
    let limit = arguments.limit(SearchResults::DEFAULT_LIMIT, MAX_RESULTS)?;
    // Some models fill in every argument, with an empty string where they mean none.
    let tool = arguments.optional::<String>("tool")?.filter(|id| !id.trim().is_empty());
    let tool = tool.map(|id| view.find_tool(id.trim())).transpose()?;
    let hits = view.search(SearchQuery::new(&query).in_tool(tool), limit).await;
    let mut shapes = Vec::new();
    if is_for_scripts {
        for hit in &hits {
            shapes.push(view.result_shape(hit).await);
        }
    }
    let results = SearchResults::new(hits).with_signatures(shapes);
    Ok(if view.calls_reads_apart() { results.marking_reads() } else { results }.to_brief_json())
}

/// Answers `toolbox_describe`. `is_for_scripts` adds the action's signature for scripts.
pub(crate) async fn describe(
    view: &PreparedView,
    arguments: Input,
    is_for_scripts: bool,
) -> Result<JsonText> {
    let mut arguments = Arguments::of(DESCRIBE_TOOL, DESCRIBE_USAGE, arguments, &["id", "pointer"])?;
    let id = arguments.text("id")?;
    let pointer = arguments.optional::<String>("pointer")?;
    let described = view.describe(&id, pointer.as_deref())?;
    let visible = view.find(&id)?;
    if !is_for_scripts || described.members().contains_key("pointer") {
        return Ok(described);
    }
    // The signature comes before the schema, which can be so long that an agent cuts the answer.
    let signature = visible.action.script_signature(view.result_shape(visible).await.as_ref());
    let start = ObjectWriter::default().with("id", visible.action.id()).with("signature", &signature);
    Ok(start.with_members(&described, &["id"]).finish())
}
