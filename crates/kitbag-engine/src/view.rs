//! Views that can be called through.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use kitbag_core::{Action, Catalog, Digest, Loadout, LoadoutName, Result, Revision, Selector, ToolId, View};
use kitbag_ports::{CallKind, Caller, Manifest};
use serde::{Deserialize, Serialize};

use crate::{
    Toolbox, Weight,
    audit::{Entry, Scope},
    schema::Validators,
    state::{self, ToolValidators},
    vectors::ViewVectors,
};

/// Where a view's grants come from.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Grants {
    #[default]
    Everything,
    /// A loadout of the catalog, whose current grants are checked again at each call.
    Named(LoadoutName),
    Given(Arc<Loadout>),
}

impl Grants {
    pub(crate) fn name(&self) -> Option<&LoadoutName> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    /// What keys, approvals, handles and rates belong to.
    pub(crate) fn scope(&self) -> String {
        match self {
            Self::Everything => "*".to_owned(),
            Self::Named(name) => name.to_string(),
            Self::Given(loadout) => format!("={}", Digest::of(serde_json::to_string(loadout))),
        }
    }
}

/// Which view to prepare. The default is every connected tool, at the newest revision.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct ViewRequest {
    grants: Grants,
    at: Option<Revision>,
    only: Option<BTreeSet<ToolId>>,
}

impl ViewRequest {
    /// What a loadout of the catalog grants.
    pub fn named(loadout: LoadoutName) -> Self {
        Self { grants: Grants::Named(loadout), ..Self::default() }
    }

    /// What a loadout that is not in the catalog grants.
    pub fn given(loadout: Loadout) -> Self {
        Self { grants: Grants::Given(Arc::new(loadout)), ..Self::default() }
    }

    /// At an exact revision.
    pub fn at(mut self, revision: Revision) -> Self {
        self.at = Some(revision);
        self
    }

    /// With the actions of one tool alone, which spares loading the others.
    pub fn only(mut self, tool: ToolId) -> Self {
        self.only = Some([tool].into());
        self
    }
}

impl From<Option<LoadoutName>> for ViewRequest {
    fn from(loadout: Option<LoadoutName>) -> Self {
        loadout.map(Self::named).unwrap_or_default()
    }
}

/// A [`View`] of a toolbox. Its definitions are frozen and its scope never widens, while revocation is
/// live: each call is admitted against the newest revision.
#[derive(Clone)]
pub struct PreparedView(pub(crate) Arc<Prepared>);

pub(crate) struct Prepared {
    pub(crate) toolbox: Toolbox,
    pub(crate) view: View,
    pub(crate) grants: Grants,
    pub(crate) validators: ToolValidators,
    pub(crate) embedded: ViewVectors,
}

impl Prepared {
    pub(crate) fn validators_of(&self, action: &Action) -> Arc<Validators> {
        self.validators.get(action.id().tool()).cloned().unwrap_or_default()
    }
}

impl Toolbox {
    /// Prepares a view. No tool is started, no secret is read and no schema is compiled.
    pub async fn prepare(&self, request: ViewRequest) -> Result<PreparedView> {
        let manifest = self.manifest_at(request.at).await?;
        let preparing = self.prepare_from(&manifest, request.grants, request.only.as_ref(), None);
        self.aside(Weight::Heavy, preparing).await
    }

    /// What has not changed since an `earlier` view is shared with it.
    pub(crate) async fn prepare_from(
        &self,
        manifest: &Manifest,
        grants: Grants,
        only: Option<&BTreeSet<ToolId>>,
        earlier: Option<&View>,
    ) -> Result<PreparedView> {
        let loadout = match &grants {
            Grants::Everything => None,
            Grants::Named(name) => Some(state::loadout(manifest, name)?.clone()),
            Grants::Given(loadout) => Some(loadout.clone()),
        };
        let is_left_out = |id: &ToolId| {
            let was_named =
                |name| manifest.connections.get(id).is_some_and(|it| it.former_ids.contains(name));
            self.0.left_out.iter().any(|name| name == id || was_named(name))
        };
        let wanted = |id: &ToolId| {
            only.is_none_or(|only| only.contains(id))
                && !is_left_out(id)
                && loadout.as_ref().is_none_or(|loadout| loadout.may_grant_in(id))
        };
        let (mut catalog, validators) = self.0.state.catalog(manifest, wanted).await?;
        if let (Some(projects), None) = (&self.0.projects, only) {
            let applies =
                |id: &ToolId| catalog.tool(id).is_some_and(|tool| tool.definition().applies_in(projects));
            if !catalog.tools().all(|tool| applies(tool.id())) {
                catalog = self.0.state.catalog(manifest, applies).await?.0;
            }
        }
        let view = match (earlier, loadout) {
            (Some(earlier), loadout) => earlier.successor(&catalog, loadout),
            (None, Some(loadout)) => View::resolve(&catalog, loadout),
            (None, None) => View::of_everything(&catalog),
        };
        if let Grants::Given(_) = grants {
            view.check_listing_budget()?;
        }
        Ok(PreparedView(Arc::new(Prepared {
            toolbox: self.clone(),
            view,
            grants,
            validators,
            embedded: Default::default(),
        })))
    }

    pub(crate) fn empty_view(&self, revision: Revision, grants: Grants) -> PreparedView {
        let view = View::resolve(&Catalog::at(revision, []), Loadout::default());
        PreparedView(Arc::new(Prepared {
            toolbox: self.clone(),
            view,
            grants,
            validators: ToolValidators::new(),
            embedded: Default::default(),
        }))
    }
}

impl PreparedView {
    /// The part of this view that `selectors` name, for one task. Naming something outside it is an error.
    pub fn narrow(&self, selectors: &[Selector]) -> Result<Self> {
        self.0.view.narrow(selectors).map(|view| self.showing(view))
    }

    /// The same view, in which a model finds the actions of `tool` by searching.
    #[must_use]
    pub fn with_searchable(&self, tool: &ToolId) -> Self {
        self.showing(self.0.view.with_searchable(tool))
    }

    pub(crate) fn showing(&self, view: View) -> Self {
        let Prepared { toolbox, grants, validators, .. } = &*self.0;
        Self(Arc::new(Prepared {
            toolbox: toolbox.clone(),
            view,
            grants: grants.clone(),
            validators: validators.clone(),
            embedded: Default::default(),
        }))
    }

    /// Whether its agent may run scripts of its own.
    pub(crate) fn offers_scripts(&self) -> bool {
        self.loadout().scripts && self.0.toolbox.0.script_host.engine().is_ok()
    }

    /// Its named loadout as `newest` has it, or else its own.
    pub(crate) fn current_loadout<'a>(&'a self, newest: &'a Manifest) -> &'a Arc<Loadout> {
        self.0.grants.name().and_then(|name| newest.loadouts.get(name)).unwrap_or(self.loadout())
    }

    /// Opens the audit record of a call through this view, of whatever was `asked` for.
    pub(crate) fn audit_entry(
        &self,
        newest: &Manifest,
        kind: CallKind,
        asked: &str,
        caller: &dyn Caller,
    ) -> Entry {
        let scope = Scope {
            loadout: self.0.grants.name().cloned(),
            revision: self.revision(),
            keeps_content: self.current_loadout(newest).audit_content,
        };
        Entry::open(&self.0.toolbox.0.audit, scope, kind, asked, caller)
    }
}

impl Deref for PreparedView {
    type Target = View;

    fn deref(&self) -> &View {
        &self.0.view
    }
}

impl std::fmt::Debug for PreparedView {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        (f.debug_struct("PreparedView").field("revision", &self.revision()))
            .field("grants", &self.0.grants)
            .finish_non_exhaustive()
    }
}
