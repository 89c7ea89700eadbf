//! MCP Apps in `tools/list`.
//!
//! A client lets a page call the tools of the page's own server, and to the client all of Kitbag is one server. So each tool
//! that a model knows is marked as the model's alone, and those that pages may call are listed again, for apps alone and under
//! the names that the pages know.

use std::collections::HashSet;

use kitbag_core::{Era, JsonText, ObjectWriter, View, Visible, exposed_page};

use super::entry;

const META: &str = "_meta";
const FLAT_PAGE_KEY: &str = "ui/resourceUri";

fn member(object: &JsonText, key: &str) -> JsonText {
    let found = object.members().get(key).map(|&value| JsonText::from(value));
    found.filter(JsonText::is_object).unwrap_or_else(|| ObjectWriter::default().finish())
}

/// `entry` with this page, or none, and for these `readers` if that is given.
fn with_ui(entry: &JsonText, page: Option<&str>, readers: Option<&[&str]>) -> JsonText {
    let meta = member(entry, META);
    let replaced = if readers.is_some() { &["resourceUri", "visibility"][..] } else { &["resourceUri"] };
    let ui = ObjectWriter::default()
        .with_members(&member(&meta, "ui"), replaced)
        .with_some("resourceUri", page)
        .with_some("visibility", readers);
    let meta = ObjectWriter::default()
        .with_members(&meta, &["ui", FLAT_PAGE_KEY])
        .with("ui", &ui.finish())
        .with_some(FLAT_PAGE_KEY, page);
    ObjectWriter::default().with_members(entry, &[META]).with(META, &meta.finish()).finish()
}

/// The entry of `visible`, with its page under the URI that clients know.
pub(super) fn with_exposed_page(entry: JsonText, Visible { action, tool, .. }: &Visible) -> JsonText {
    match action.app_role().page {
        Some(own) => with_ui(&entry, Some(&exposed_page(tool.id(), &own)), None),
        None => entry,
    }
}

/// The tools for a client that shows apps, given those `for_model`.
pub(super) fn tools(view: &View, for_model: &[JsonText], era: Era) -> Vec<JsonText> {
    let text =
        |object: &JsonText, key: &str| serde_json::from_str::<String>(object.members().get(key)?.get()).ok();
    let for_apps: HashSet<_> = view.actions_for_apps().map(|it| it.action.id().name()).collect();
    let marked = for_model.iter().map(|entry| {
        let is_for_both = text(entry, "name").is_some_and(|name| for_apps.contains(name.as_str()));
        let readers = if is_for_both { &["model", "app"][..] } else { &["model"] };
        with_ui(entry, text(&member(entry, META), FLAT_PAGE_KEY).as_deref(), Some(readers))
    });
    let unlisted = view.actions_for_apps().filter(|it| view.get_listed(it.action.id().name()).is_none());
    marked.chain(unlisted.map(|it| with_ui(&entry::under_own_name(it, era), None, Some(&["app"])))).collect()
}
