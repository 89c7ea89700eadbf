//! Managing the catalog on behalf of a client: the command line's operations, with approval and audit.

use std::{
    collections::BTreeMap,
    sync::{Arc, OnceLock},
};

use kitbag_core::{
    ConnectionStatus, Digest, Effect, Error, ErrorCode, Exposure, JsonText, Loadout, LoadoutName,
    ObjectWriter, Remedy, Result, Revision, SecretSlot, Selector, ToolDefinition, ToolId, ToolboxFile,
};
use kitbag_ports::{ApprovalRequest, Caller, Credentials, SecretString};

use crate::{
    Edit, LiveView, LoginStep, Loss, Outcome, PreparedView, Refreshed, ToolReport, Toolbox, audit::Entry,
    observe::Found, secrets, view::Grants,
};

type Rule = Arc<dyn Fn(&ToolDefinition) -> Result<()> + Send + Sync>;

/// The operator's terms for those who manage. By default any definition may be registered, and whatever
/// starts a tool or widens a grant needs a person's approval.
#[derive(Clone, Default)]
#[must_use]
pub struct ManagePolicy {
    rule: Option<Rule>,
    is_trusted: bool,
    is_public_only: bool,
}

impl ManagePolicy {
    /// Lets only the definitions that `rule` accepts be added, connected, refreshed or logged in to.
    /// Its error is the refusal.
    pub fn registering(
        mut self,
        rule: impl Fn(&ToolDefinition) -> Result<()> + Send + Sync + 'static,
    ) -> Self {
        self.rule = Some(Arc::new(rule));
        self
    }

    /// Gives every network tool that is added `publicOnly`, whatever its definition says.
    pub fn public_only(mut self) -> Self {
        self.is_public_only = true;
        self
    }

    /// Asks for no approval, since the callers are the people who would give it. It is not for agents.
    pub fn without_approval(mut self) -> Self {
        self.is_trusted = true;
        self
    }

    fn restrict(&self, definition: &mut ToolDefinition) {
        if let Some(endpoint) = definition.source.endpoint_mut() {
            endpoint.public_only |= self.is_public_only;
        }
    }
}

/// One operation on the catalog.
#[non_exhaustive]
pub enum Management {
    /// Reports on all tools and loadouts.
    Overview,
    /// Reports on one tool.
    Inspect(ToolId),
    /// Adds or replaces a tool. If it lacks a secret and none is given, it is stored as disconnected.
    Add(Box<ToolDefinition>, Credentials),
    /// Connects a tool that is disconnected or disabled.
    Connect(ToolId, Credentials),
    /// Drops a tool's secrets, and keeps its definition.
    Disconnect(ToolId),
    /// Switches a tool off, and keeps its secrets.
    Disable(ToolId),
    /// Replaces a tool's running servers.
    Restart(ToolId),
    /// Shows what a tool's source has changed.
    Compare(ToolId),
    /// Takes what a tool's source has changed. It is refused if a loadout would lose a protection by that.
    Accept(ToolId),
    /// The same, whatever loadouts lose.
    AcceptWithLosses(ToolId),
    /// Starts a login, whose browser will be sent back to this URI.
    BeginLogin(ToolId, String),
    /// Finishes a login with the URL that the browser was sent to.
    FinishLogin(ToolId, SecretString),
    /// Deletes a tool.
    Remove(ToolId),
    /// Adds or replaces a loadout.
    SetLoadout(LoadoutName, Box<Loadout>),
    /// The same, but only if the loadout is as expected now.
    SwapLoadout {
        /// Its name.
        name: LoadoutName,
        /// What it has to be.
        expected: Box<Loadout>,
        /// What it becomes.
        loadout: Box<Loadout>,
    },
    /// Deletes a loadout.
    RemoveLoadout(LoadoutName),
}

/// What a [`Management`] gave.
#[derive(Debug)]
#[non_exhaustive]
pub enum Managed {
    /// The catalog.
    #[non_exhaustive]
    Overview {
        /// Its revision.
        revision: Revision,
        /// Its tools.
        tools: Vec<ToolReport>,
        /// Its loadouts.
        loadouts: BTreeMap<LoadoutName, Arc<Loadout>>,
    },
    /// One tool.
    Tool(ToolReport),
    /// What an edit did.
    Edited(Outcome),
    /// What a source has changed.
    Refreshed(Box<Refreshed>),
    /// How a login goes on.
    Login(LoginStep),
}

impl Management {
    /// What approvals and the audit log call it.
    fn label(&self) -> String {
        match self {
            Self::Overview => "toolbox.inspect".to_owned(),
            Self::Inspect(id) => format!("toolbox.inspect:{id}"),
            Self::Add(definition, _) => format!("toolbox.add:{}", definition.id),
            Self::Connect(id, _) => format!("toolbox.connect:{id}"),
            Self::Disconnect(id) => format!("toolbox.disconnect:{id}"),
            Self::Remove(id) => format!("toolbox.remove:{id}"),
            Self::Disable(id) => format!("toolbox.disable:{id}"),
            Self::Restart(id) => format!("toolbox.restart:{id}"),
            Self::Compare(id) => format!("toolbox.compare:{id}"),
            Self::Accept(id) | Self::AcceptWithLosses(id) => format!("toolbox.accept:{id}"),
            Self::BeginLogin(id, _) => format!("toolbox.begin_login:{id}"),
            Self::FinishLogin(id, _) => format!("toolbox.finish_login:{id}"),
            Self::SetLoadout(name, _) | Self::SwapLoadout { name, .. } => {
                format!("toolbox.set_loadout:{name}")
            }
            Self::RemoveLoadout(name) => format!("toolbox.remove_loadout:{name}"),
        }
    }
}

impl LiveView {
    /// Lets whoever is served this view [manage](Self::manage) the whole catalog, on these terms.
    #[must_use]
    pub fn managing(mut self, policy: ManagePolicy) -> Self {
        self.policy = Some(policy);
        self
    }

    /// Whether it may manage.
    pub fn manages(&self) -> bool {
        self.policy.is_some()
    }

    /// `definition` as it would be stored if it were added through this view.
    pub fn as_registered(&self, mut definition: Box<ToolDefinition>) -> Box<ToolDefinition> {
        self.policy.iter().for_each(|policy| policy.restrict(&mut definition));
        definition
    }

    /// Runs one operation, and leaves an audit record of it whatever happens.
    pub async fn manage(&self, operation: Management, caller: &dyn Caller) -> Result<Managed> {
        let ((view, manifest), label) = (self.newest().await?, operation.label());
        let mut entry = Entry::open(&view, &manifest, kitbag_ports::CallKind::Own, &label, caller);
        entry.begin(Found::default());
        let approver = OnceLock::new();
        let outcome = match &self.policy {
            Some(policy) => {
                Box::pin(Errand { view: &view, policy, caller, label, approver: &approver }.run(operation))
                    .await
            }
            None => Err(Error::new(ErrorCode::UnknownAction, "this client may not manage the catalog")
                .with_remedy(Remedy::AskUserToManage)),
        };
        approver.into_inner().into_iter().for_each(|approver| entry.approved_by(approver));
        let nothing = ObjectWriter::default().finish();
        entry.close(outcome.as_ref().map(|_| &nothing));
        outcome
    }
}

impl Toolbox {
    /// Runs a change that does not go through [`LiveView::manage`], and leaves an audit record of it under `label`.
    pub async fn audited<T>(
        &self,
        label: &str,
        caller: &dyn Caller,
        change: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let manifest = self.manifest().await?;
        let view = self.empty_view(manifest.revision, Grants::Everything);
        let mut entry = Entry::open(&view, &manifest, kitbag_ports::CallKind::Own, label, caller);
        entry.begin(Found::default());
        let (outcome, nothing) = (change.await, ObjectWriter::default().finish());
        entry.close(outcome.as_ref().map(|_| &nothing));
        outcome
    }
}

struct Errand<'a> {
    view: &'a PreparedView,
    policy: &'a ManagePolicy,
    caller: &'a dyn Caller,
    label: String,
    /// Who has approved the operation, for its record.
    approver: &'a OnceLock<Arc<str>>,
}

impl Errand<'_> {
    fn toolbox(&self) -> &Toolbox {
        &self.view.0.toolbox
    }

    async fn run(self, operation: Management) -> Result<Managed> {
        let toolbox = self.toolbox();
        Ok(Managed::Edited(match operation {
            Management::Overview => return self.overview().await,
            Management::Inspect(id) => return toolbox.tool(&id).await.map(Managed::Tool),
            Management::Add(definition, given) => self.add(*definition, given).await?,
            Management::Connect(id, given) => self.connect(&id, given).await?,
            Management::Disconnect(id) => toolbox.disconnect(&id).await?,
            Management::Remove(id) => toolbox.remove(&id).await?,
            Management::Disable(id) => toolbox.disable(&id).await?,
            Management::Restart(id) => toolbox.restart(&id).await?,
            Management::Compare(id) => return Ok(Managed::Refreshed(self.compare(&id).await?.into())),
            Management::Accept(id) => return self.accept(&id, false).await,
            Management::AcceptWithLosses(id) => return self.accept(&id, true).await,
            Management::BeginLogin(id, redirect_uri) => {
                self.clear(&id).await?;
                return toolbox.begin_login(&id, &redirect_uri, Vec::new()).await.map(Managed::Login);
            }
            Management::FinishLogin(id, url) => {
                self.check_rule(toolbox.tool(&id).await?.tool.definition())?;
                toolbox.finish_login(&id, &url).await?
            }
            Management::SetLoadout(name, loadout) => {
                let before = toolbox.loadouts().await?.remove(&name);
                self.set_loadout(&name, before, *loadout).await?
            }
            Management::SwapLoadout { name, expected, loadout } => {
                self.set_loadout(&name, Some(expected.into()), *loadout).await?
            }
            Management::RemoveLoadout(name) => toolbox.remove_loadout(&name).await?,
        }))
    }

    async fn overview(&self) -> Result<Managed> {
        let (catalog, mut tools) = (self.toolbox().catalog(None).await?, Vec::new());
        for tool in catalog.tools() {
            match self.toolbox().tool(tool.id()).await {
                Err(error) if error.code() == ErrorCode::UnknownTool => {}
                report => tools.push(report?),
            }
        }
        Ok(Managed::Overview { revision: catalog.revision(), tools, loadouts: catalog.loadouts().clone() })
    }

    async fn add(&self, mut definition: ToolDefinition, given: Credentials) -> Result<Outcome> {
        self.check_rule(&definition)?;
        self.policy.restrict(&mut definition);
        self.toolbox().check_definition(&definition)?;
        let shown = ObjectWriter::default().with("definition", &definition);
        self.approve_edit(shown, Edit::Add(definition.clone().into())).await?;
        match given.secrets.is_empty() && definition.secret_slots().iter().any(|slot| !slot.optional) {
            true => self.toolbox().apply(ToolboxFile::default().with_tool(definition)).await,
            false => self.toolbox().add(definition, given).await,
        }
    }

    async fn connect(&self, id: &ToolId, given: Credentials) -> Result<Outcome> {
        let ToolReport { tool, status, missing, .. } = self.toolbox().tool(id).await?;
        let definition = tool.definition();
        let is_lacking = |slot: &&SecretSlot| !slot.optional && !given.secrets.contains_key(&slot.name);
        if let Some(slot) = missing.iter().find(is_lacking) {
            return Err(secrets::lacks(definition, &slot.name));
        }
        if status == ConnectionStatus::Connected && given.secrets.is_empty() {
            return Ok(Outcome { revision: self.toolbox().revision().await?, ..Outcome::default() });
        }
        self.check_rule(definition)?;
        let bound_to = ObjectWriter::default().with("definition", &**definition).finish();
        self.approve(ObjectWriter::default().with("id", id).finish(), bound_to.as_str()).await?;
        self.toolbox().connect_defined(ToolDefinition::clone(definition), given).await
    }

    async fn compare(&self, id: &ToolId) -> Result<Refreshed> {
        self.clear(id).await?;
        self.toolbox().refresh(id, false).await
    }

    async fn accept(&self, id: &ToolId, may_lose: bool) -> Result<Managed> {
        let compared = self.compare(id).await?;
        if !may_lose {
            Loss::refuse_any(&compared.losses)?;
        }
        Ok(Managed::Refreshed(self.toolbox().accept(compared).await?.into()))
    }

    /// Passes the rule and the approval for contacting a stored tool's source.
    async fn clear(&self, id: &ToolId) -> Result<()> {
        let tool = self.toolbox().tool(id).await?.tool;
        self.check_rule(tool.definition())?;
        let bound_to = ObjectWriter::default().with("definition", &**tool.definition()).finish();
        self.approve(ObjectWriter::default().with("id", id).finish(), bound_to.as_str()).await
    }

    async fn set_loadout(
        &self,
        name: &LoadoutName,
        before: Option<Arc<Loadout>>,
        loadout: Loadout,
    ) -> Result<Outcome> {
        self.toolbox().check_loadout(&loadout).await?;
        if !before.as_ref().is_some_and(|before| is_within(&loadout, before)) {
            let shown = ObjectWriter::default().with("name", name).with("loadout", &loadout);
            self.approve_edit(shown, Edit::SetLoadout(name.clone(), loadout.clone().into())).await?;
        }
        self.toolbox().swap_loadout(name, before, loadout).await
    }

    fn check_rule(&self, definition: &ToolDefinition) -> Result<()> {
        self.policy.rule.as_ref().map_or(Ok(()), |rule| rule(definition))
    }

    /// The person is shown what the edit takes away too, which its new definition does not say.
    async fn approve_edit(&self, shown: ObjectWriter, edit: Edit) -> Result<()> {
        if self.policy.is_trusted {
            return Ok(());
        }
        let losses: Vec<_> = self.toolbox().preview(edit).await?.losses.iter().map(Loss::to_string).collect();
        self.approve(shown.with_some("losses", Some(losses).filter(|it| !it.is_empty())).finish(), "").await
    }

    /// The approval holds for `shown`, and only while `bound_to` is the same.
    async fn approve(&self, shown: JsonText, bound_to: &str) -> Result<()> {
        if self.policy.is_trusted {
            return Ok(());
        }
        let grants = &self.view.0.grants;
        let call = Digest::of([&grants.scope(), &self.label, shown.as_str(), bound_to]);
        let (loadout, who) = (grants.name().cloned(), self.caller.who());
        let request = ApprovalRequest::new(self.label.clone(), Effect::Write, shown, loadout, who);
        let _ = self.approver.set(self.toolbox().obtain_approval(self.caller, request, &call).await?);
        Ok(())
    }
}

/// Whether `new` allows no more than `old`, whatever the catalog comes to hold. In doubt, it does not.
fn is_within(new: &Loadout, old: &Loadout) -> bool {
    let hides =
        |loadout: &Loadout, entry: &Selector| loadout.exposure.get(entry).map(|how| *how == Exposure::Hidden);
    let mut hidden = old.exposure.keys().filter(|entry| hides(old, entry) == Some(true)).peekable();
    // A new entry that shows something could outrank one that hides it.
    let hides_as_much = hidden.peek().is_none()
        || (hidden.all(|entry| hides(new, entry) == Some(true))
            && new
                .exposure
                .keys()
                .all(|entry| hides(new, entry) == Some(true) || hides(old, entry).is_some()));
    let mut rest = new.clone();
    rest.description.clone_from(&old.description);
    rest.tool_ids.clone_from(&old.tool_ids);
    rest.exposure.clone_from(&old.exposure);
    rest.confirm.clone_from(&old.confirm);
    rest.read_only &= old.read_only;
    hides_as_much
        && new.tool_ids.is_subset(&old.tool_ids)
        && new.confirm.is_superset(&old.confirm)
        && rest == *old
}
