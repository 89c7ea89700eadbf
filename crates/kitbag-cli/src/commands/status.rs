//! `kitbag status`: the state of each tool.

use kitbag::Source;
use serde_json::json;

use crate::{context::Context, failure::Failure, output, table};

pub(crate) async fn run(context: &Context) -> Result<(), Failure> {
    let catalog = context.toolbox().await?.catalog(None).await?;
    if context.json {
        let tools = catalog.tools().map(|tool| {
            let kind = tool.definition().source.type_name();
            json!({ "id": tool.id(), "type": kind, "status": catalog.status(tool.id()), "actions": tool.actions().len() })
        });
        return output::json(&json!({ "revision": catalog.revision(), "tools": tools.collect::<Vec<_>>() }));
    }
    if catalog.tools().len() == 0 {
        output::note("There are no tools yet.");
        return Ok(());
    }
    let rows = catalog.tools().map(|tool| {
        let source = &tool.definition().source;
        let (status, actions) = (catalog.status(tool.id()), tool.actions().len());
        [
            tool.id().to_string(),
            source.type_name().to_owned(),
            status.to_string(),
            actions.to_string(),
            address(source),
        ]
    });
    table::print(["tool", "type", "status", "actions", "source"], rows)
}

/// The command line or the URL of a source.
pub(super) fn address(source: &Source) -> String {
    match (source.process(), source.endpoint()) {
        (Some(process), _) => {
            let quoted = |word: &String| {
                if word.contains(' ') || word.is_empty() { format!("{word:?}") } else { word.clone() }
            };
            [&process.command].into_iter().chain(&process.args).map(quoted).collect::<Vec<_>>().join(" ")
        }
        (_, Some(endpoint)) => endpoint.url.to_string(),
        _ => String::new(),
    }
}
