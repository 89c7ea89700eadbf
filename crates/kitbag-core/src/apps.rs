//! MCP Apps: the `ui://` page that an action shows its result in, and the actions that only such a page may call.

use serde::Deserialize;

use crate::{Action, Exposure, JsonText, Loadout, Tool, ToolId};

/// The extension's id among a client's or a server's capabilities.
pub const APPS_EXTENSION: &str = "io.modelcontextprotocol/ui";
const SCHEME: &str = "ui://";

/// What an action's listing says of apps.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct AppRole {
    /// The URI of its page, as its server knows it.
    pub page: Option<String>,
    /// Whether a model may see and call it.
    pub is_for_model: bool,
    /// Whether its server's pages may call it.
    pub is_for_app: bool,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Listing {
    #[serde(rename = "_meta")]
    meta: Meta,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    ui: Ui,
    /// Where the first drafts had the page.
    #[serde(rename = "ui/resourceUri")]
    page: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Ui {
    resource_uri: Option<String>,
    visibility: Option<Vec<String>>,
}

impl Action {
    /// Its part in its server's apps. Most actions have no page, and are for both.
    pub fn app_role(&self) -> AppRole {
        // The search spares nearly every action a parse.
        let listing =
            self.definition().listing.as_ref().map(JsonText::as_str).filter(|text| text.contains("\"ui"));
        let Meta { ui, page } =
            listing.and_then(|text| serde_json::from_str::<Listing>(text).ok()).unwrap_or_default().meta;
        let is_for =
            |reader: &str| ui.visibility.as_ref().is_none_or(|all| all.iter().any(|it| it == reader));
        let (is_for_model, is_for_app) = (is_for("model"), is_for("app"));
        AppRole {
            page: ui.resource_uri.or(page).filter(|uri| uri.starts_with(SCHEME)),
            is_for_model,
            is_for_app,
        }
    }
}

/// The URI under which a client knows a page of `tool`. It starts with the tool's id, so two servers' pages never collide.
pub fn exposed_page(tool: &ToolId, own: &str) -> String {
    format!("{SCHEME}{tool}/{}", own.trim_start_matches(SCHEME))
}

impl Loadout {
    /// Whether it grants an action of `tool` whose page is at `uri`.
    #[doc(hidden)]
    pub fn grants_page(&self, tool: &Tool, uri: &str) -> bool {
        let is_shown = |action| self.exposure_of(action).is_some_and(|how| how != Exposure::Hidden);
        tool.actions().any(|action| action.app_role().page.as_deref() == Some(uri) && is_shown(action))
    }
}
