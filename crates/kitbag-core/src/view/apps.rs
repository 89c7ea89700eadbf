//! What a view offers to the pages of MCP Apps.

use std::sync::Arc;

use super::{View, Visible, section::Section};
use crate::{JsonText, Offering, OfferingKind, Offerings, exposed_page};

const MEDIA_TYPE: &str = "text/html;profile=mcp-app";

impl View {
    /// Whether any of its actions has a page.
    pub fn has_apps(&self) -> bool {
        self.sections.iter().any(|section| !section.pages.is_empty())
    }

    /// The action that a page calls as `name`. A page knows only its server's own names, and nothing says which page
    /// calls. So a name that two servers' pages could mean, or under which a model knows another action, is nobody's.
    pub fn get_for_app(&self, name: &str) -> Option<&Visible> {
        let mut all = self
            .sections
            .iter()
            .flat_map(|section| &section.for_apps)
            .filter(|it| it.action.id().name() == name);
        let only =
            all.next().filter(|_| all.next().is_none() && !name.starts_with(crate::OWN_TOOL_PREFIX))?;
        self.get_listed(name).is_none_or(|listed| listed.action.id() == only.action.id()).then_some(only)
    }

    /// Each action that [`Self::get_for_app`] finds.
    pub fn actions_for_apps(&self) -> impl Iterator<Item = &Visible> {
        let all = self.sections.iter().flat_map(|section| &section.for_apps);
        all.filter(|entry| self.get_for_app(entry.action.id().name()).is_some())
    }
}

impl Section {
    /// A server need not list its pages.
    pub(super) fn add_pages_to(&self, offerings: &mut Offerings) {
        for uri in &self.pages {
            let mut listed = self.tool.capture().into_iter().flat_map(|capture| &capture.offerings);
            let offering = listed
                .find(|it| it.kind == OfferingKind::Resource && it.key == *uri)
                .cloned()
                .unwrap_or_else(|| {
                    let listing = JsonText::from_value(
                        &serde_json::json!({ "uri": uri, "name": uri, "mimeType": MEDIA_TYPE }),
                    );
                    Arc::new(Offering { kind: OfferingKind::Resource, key: uri.clone(), listing })
                });
            offerings.add_as(exposed_page(self.tool.id(), uri), &self.tool, &offering, false);
        }
    }
}
