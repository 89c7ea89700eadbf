//! Views that can be called through.

use std::{collections::BTreeSet, ops::Deref, sync::Arc};

use kitbag_core::{
    Action, Catalog, Digest, Effect, Loadout, LoadoutName, PersonId, Result, Revision, Selector, ToolId,
    View, Visible,
};
use kitbag_ports::{CallKind, Caller, Manifest, wake::Workplace};
use serde::{Deserialize, Serialize};

use crate::{
    Toolbox, Weight, Workspace,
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
    /// The grants of a named loadout, or of everything if there is no name.
    pub(crate) fn of(loadout: Option<LoadoutName>) -> Self {
        loadout.map_or(Self::Everything, Self::Named)
    }

    pub(crate) fn name(&self) -> Option<&LoadoutName> {
        if let Self::Named(name) = self { Some(name) } else { None }
    }

    /// The scope that keys, approvals, handles and runs belong to: the loadout, or one person's use of it.
    pub(crate) fn scope_of(&self, person: Option<&PersonId>) -> String {
        person.map_or_else(|| self.scope(), |person| format!("{}@{person}", self.scope()))
    }

    /// The scope that rate limits are counted in, which all people of a loadout share.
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
    pub(crate) view: Arc<View>,
    pub(crate) grants: Grants,
    pub(crate) person: Option<PersonId>,
    /// For a sub-agent: its loadout and those of its ancestors, innermost first, as the view's revision has them. The
    /// last is that of `grants`. All of them apply to each call.
    pub(crate) lineage: Vec<(Grants, Arc<Loadout>)>,
    pub(crate) workspace: Option<Arc<Workspace>>,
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

    /// Prepares a view of `manifest`. `earlier` is a previous view with its manifest, from which the unchanged tools
    /// are reused.
    pub(crate) async fn prepare_from(
        &self,
        manifest: &Manifest,
        grants: Grants,
        only: Option<&BTreeSet<ToolId>>,
        earlier: Option<(&PreparedView, &Manifest)>,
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
        let earlier = earlier.filter(|(view, _)| view.is_of(loadout.as_deref()));
        let earlier = earlier.map(|(view, its_manifest)| (view, manifest.tools_changed_since(its_manifest)));
        let wanted = |id: &ToolId| {
            earlier.as_ref().is_none_or(|(_, changed)| changed.contains(id))
                && only.is_none_or(|only| only.contains(id))
                && !is_left_out(id)
                && loadout.as_ref().is_none_or(|loadout| loadout.may_grant_in(id))
        };
        let (mut catalog, mut validators) = self.0.state.catalog(manifest, wanted).await?;
        if let (Some(projects), None) = (&self.0.projects, only) {
            let applies =
                |id: &ToolId| catalog.tool(id).is_some_and(|tool| tool.definition().applies_in(projects));
            if !catalog.tools().all(|tool| applies(tool.id())) {
                catalog = self.0.state.catalog(manifest, applies).await?.0;
            }
        }
        let view = match (earlier, loadout) {
            (Some((earlier, changed)), _) => {
                let renewed = std::mem::replace(&mut validators, earlier.0.validators.clone());
                for id in &changed {
                    validators.remove(id);
                }
                validators.extend(renewed);
                earlier.successor(&catalog, &changed)
            }
            (None, Some(loadout)) => View::resolve(&catalog, loadout),
            (None, None) => View::of_everything(&catalog),
        };
        if let Grants::Given(_) = grants {
            view.check_listing_budget()?;
        }
        Ok(self.prepared(view, grants, validators))
    }

    pub(crate) fn empty_view(&self, revision: Revision, grants: Grants) -> PreparedView {
        let view = View::resolve(&Catalog::at(revision, []), Loadout::default());
        self.prepared(view, grants, ToolValidators::new())
    }

    fn prepared(&self, view: View, grants: Grants, validators: ToolValidators) -> PreparedView {
        PreparedView(Arc::new(Prepared {
            toolbox: self.clone(),
            view: view.into(),
            grants,
            person: None,
            lineage: Vec::new(),
            workspace: None,
            validators,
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

    /// The same view, whose file tools, shells, programs and stdio servers are confined to `workspace`.
    #[must_use]
    pub fn in_workspace(&self, workspace: Workspace) -> Self {
        self.with(|it| it.workspace = Some(Arc::new(workspace)))
    }

    /// The same view, for a person who has signed in. Its calls use their own accounts, and its keys, approvals, results and
    /// runs are theirs.
    #[must_use]
    pub(crate) fn acting_for(&self, person: Option<PersonId>) -> Self {
        if self.0.person == person { self.clone() } else { self.with(|it| it.person = person) }
    }

    /// The scope that the view's keys, approvals, handles and runs belong to.
    pub(crate) fn scope(&self) -> String {
        self.0.grants.scope_of(self.0.person.as_ref())
    }

    /// Fails if the view acts for a person who is no longer granted its loadout.
    pub(crate) async fn check_person(&self) -> Result<()> {
        let Some(person) = &self.0.person else { return Ok(()) };
        self.0.toolbox.0.people.confirm(person).await?.require(&self.0.grants.name().cloned().into())
    }

    /// The workspace that the view's local tools are confined to.
    pub fn workspace(&self) -> Option<&Workspace> {
        self.0.workspace.as_deref()
    }

    pub(crate) fn showing(&self, view: View) -> Self {
        self.with(|it| it.view = view.into())
    }

    fn with(&self, change: impl FnOnce(&mut Prepared)) -> Self {
        let Prepared { toolbox, view, grants, person, lineage, workspace, validators, .. } = &*self.0;
        let mut prepared = Prepared {
            toolbox: toolbox.clone(),
            view: view.clone(),
            grants: grants.clone(),
            person: person.clone(),
            lineage: lineage.clone(),
            workspace: workspace.clone(),
            validators: validators.clone(),
            embedded: Default::default(),
        };
        change(&mut prepared);
        Self(Arc::new(prepared))
    }

    /// Whether its agent may run scripts of its own.
    pub(crate) fn offers_scripts(&self) -> bool {
        self.loadout().scripts && self.0.toolbox.0.script_host.engine().is_ok()
    }

    /// The view's named loadout as `newest` has it. If there is none, it is the loadout that the view was made from.
    pub(crate) fn current_loadout<'a>(&'a self, newest: &'a Manifest) -> &'a Arc<Loadout> {
        let own = self.0.lineage.last().map_or(self.loadout(), |(_, outermost)| outermost);
        self.0.grants.name().and_then(|name| newest.loadouts.get(name)).unwrap_or(own)
    }

    /// For a sub-agent, each loadout of its lineage as it was and as it is now. Outer ones come later.
    pub(crate) fn inherited_loadouts(&self, newest: &Manifest) -> Vec<Arc<Loadout>> {
        let both = |(grants, then): &(Grants, Arc<Loadout>)| {
            [Some(then.clone()), grants.name().and_then(|name| newest.loadouts.get(name)).cloned()]
        };
        self.0.lineage.iter().flat_map(both).flatten().collect()
    }

    /// Whether `newest` still lets its agent run scripts of its own.
    pub(crate) fn allows_scripts(&self, newest: &Manifest) -> bool {
        self.loadout().scripts && self.all_named_loadouts(newest, |loadout| loadout.scripts)
    }

    /// Whether every named loadout behind this view still exists in `newest`, and passes `check` there.
    pub(crate) fn all_named_loadouts(&self, newest: &Manifest, check: impl Fn(&Loadout) -> bool) -> bool {
        let all = self.0.lineage.iter().map(|(grants, _)| grants).chain([&self.0.grants]);
        all.filter_map(Grants::name).all(|name| newest.loadouts.get(name).is_some_and(|it| check(it)))
    }

    /// The toolbox that it is a view of.
    pub fn toolbox(&self) -> &Toolbox {
        &self.0.toolbox
    }

    /// The tools of which it has an action, or would if they were connected.
    pub(crate) fn tool_ids(&self) -> BTreeSet<ToolId> {
        let offline = self.offline_tools().into_iter().map(|(id, _)| id.clone());
        self.actions_by_tool().map(|actions| actions[0].tool.id().clone()).chain(offline).collect()
    }

    /// A short list of selectors that name exactly the view's actions for which `is_kept` holds.
    pub(crate) fn selectors(&self, is_kept: impl Fn(&Action) -> bool) -> Vec<Selector> {
        let entries = |actions: &[Visible]| {
            let tool = &actions[0].tool;
            let kept = actions.iter().map(|it| &it.action).filter(|it| is_kept(it));
            match kept.clone().count() == tool.actions().len() {
                true => vec![Selector::Tool(tool.id().clone())],
                false => kept.map(|action| Selector::Action(action.id().clone())).collect(),
            }
        };
        self.actions_by_tool().flat_map(entries).collect()
    }

    /// The view of a sub-agent: what both this view and the loadout `name` grant, under the protections of both.
    pub(crate) async fn for_child(&self, name: Option<&LoadoutName>, is_reading_only: bool) -> Result<Self> {
        let toolbox = self.toolbox();
        let kept = self.selectors(|it| !is_reading_only || it.effect() == Effect::Read);
        let mut lineage = self.0.lineage.clone();
        if lineage.is_empty() {
            lineage.push((self.0.grants.clone(), self.loadout().clone()));
        }
        let part_of = |whole: &Self, lineage| {
            self.with(|child| {
                child.view = whole.within(&kept).into();
                child.validators.clone_from(&whole.0.validators);
                child.lineage = lineage;
            })
        };
        let Some(name) = name else { return Ok(part_of(self, lineage)) };
        let manifest = toolbox.manifest_at(Some(self.revision())).await?;
        let own = state::loadout(&manifest, name)?.clone();
        let mut merged = (*own).clone().under(self.loadout());
        // Whoever is granted everything has no loadout that could withhold scripts.
        merged.scripts &=
            lineage.iter().all(|(grants, it)| it.scripts || matches!(grants, Grants::Everything));
        lineage.insert(0, (Grants::Named(name.clone()), own));
        let whole = toolbox
            .prepare_from(&manifest, Grants::Given(Arc::new(merged)), Some(&self.tool_ids()), None)
            .await?;
        Ok(part_of(&whole, lineage))
    }

    /// The workplace that a job which begins on this view has to remember.
    pub fn workplace(&self) -> Workplace {
        let mut workplace = self.0.toolbox.0.workplace.clone();
        workplace.project =
            Some(self.0.toolbox.store().bookmark(self.revision())).filter(|it| it.layer.is_some());
        workplace.workspace = self.workspace().map(|it| it.session().clone());
        workplace
    }

    /// Whether the view's tools run here as they did for a job that began in `workplace`.
    pub fn works_as_in(&self, workplace: &Workplace) -> bool {
        let is_bound = |actions: &[Visible]| {
            let source = &actions[0].tool.definition().source;
            source.process().is_some_and(kitbag_core::Process::follows_caller)
                || source.mcp().is_some_and(|mcp| mcp.roots)
        };
        workplace.folder.is_none()
            || workplace.workspace.is_some()
            || workplace.folder == self.0.toolbox.0.workplace.folder
            || !self.actions_by_tool().any(is_bound)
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
            keeps_content: self.current_loadout(newest).audit_content
                || self.0.lineage.iter().any(|(_, it)| it.audit_content),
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
