//! Adding and updating tools from their definitions.

use std::{
    collections::{BTreeMap, HashSet},
    sync::Arc,
};

use futures_util::{StreamExt, stream};
use kitbag_core::{
    Capture, Error, ErrorCode, ErrorKind, Remedy, Result, SourceKind, Subject, ToolDefinition, ToolId,
    ToolboxFile, Warning,
};
use kitbag_ports::Credentials;

use super::{
    Outcome, Preview,
    plan::{Connecting, Request},
};
use crate::{
    Toolbox, schema,
    secrets::{Redactor, Values, tool_of},
};

/// How many servers are started at once to be captured.
const PARALLEL_DISCOVERIES: usize = 16;
const NAMED_IN_SUMMARY: usize = 6;

/// How [`Toolbox::mirror`] treats a file.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MirrorOptions {
    /// If set, only this tool's source is contacted.
    pub only: Option<ToolId>,
    /// Captures to use, as a lock file has them. The sources of these tools are not contacted.
    pub captures: BTreeMap<ToolId, Arc<Capture>>,
    /// Skips the check of the file's loadouts. It is for loadouts that may name tools of another catalog, which the
    /// caller checks.
    pub unchecked_loadouts: bool,
}

/// How a file is applied to the catalog.
#[derive(Clone, Copy)]
pub(super) enum Mode<'a> {
    /// The file's tools and loadouts are added or updated, all or nothing.
    Merge,
    /// The file replaces the whole catalog.
    Mirror(&'a MirrorOptions),
}

impl Toolbox {
    /// Adds or replaces one tool and connects it, with the secrets in `given` and those that it already
    /// holds for the same destination. If its source cannot be reached, nothing changes.
    pub async fn add(&self, definition: ToolDefinition, given: Credentials) -> Result<Outcome> {
        self.put(Request::new(definition, given.secrets, Connecting::Required), None).await
    }

    /// Adds or replaces one tool as disabled, with its secrets and the `reason`. Its source is not contacted until it
    /// is enabled.
    pub async fn add_disabled(
        &self,
        definition: ToolDefinition,
        given: Credentials,
        reason: &str,
    ) -> Result<Outcome> {
        let reason = Redactor::new(&given).text(reason).into_owned();
        self.put(
            Request { reason: Some(reason), ..Request::new(definition, given.secrets, Connecting::Never) },
            None,
        )
        .await
    }

    pub(super) async fn put(&self, request: Request, agreed: Option<&Preview>) -> Result<Outcome> {
        self.check_definition(&request.definition)?;
        loop {
            let mut draft = self.draft_as(agreed).await?;
            self.plan(&draft.base, &request).await?.add_to(&mut draft).await?;
            if let Some(outcome) = draft.commit(format!("add {}", request.definition.id)).await? {
                return Ok(outcome);
            }
        }
    }

    /// Adds or updates a file's tools and loadouts as one revision, or changes nothing.
    ///
    /// A tool that lacks a secret is stored as disconnected. A source is contacted only if its tool is new
    /// or is reached in a new way, but an imported document is read again, for a warning if it has changed.
    /// An error's place is relative to the file.
    pub async fn apply(&self, file: ToolboxFile) -> Result<Outcome> {
        self.apply_file(file, Mode::Merge, None).await
    }

    /// Makes the catalog hold what `file` has, and nothing else.
    ///
    /// A tool whose source fails is stored as disconnected, with a warning, and is tried again the next
    /// time.
    pub async fn mirror(&self, file: ToolboxFile, options: &MirrorOptions) -> Result<Outcome> {
        self.apply_file(file, Mode::Mirror(options), None).await
    }

    /// Checks the file's tools, and gives their ids.
    pub(super) async fn check_definitions(&self, file: &ToolboxFile) -> Result<HashSet<ToolId>> {
        let mut ids = HashSet::new();
        let known = self.manifest().await?;
        for (index, definition) in file.tools.iter().enumerate() {
            if !ids.insert(definition.id.clone()) {
                let error = Error::new(
                    ErrorCode::InvalidDefinition,
                    format!("tool `{}` is defined twice", definition.id),
                );
                return Err(at_tool(index)(error.with_hint("rename one").under("id")));
            }
            // An unchanged definition was checked when it was stored. Skipping it saves time, since a mirrored file is
            // read at each start.
            let stored = self.0.state.tool(&known, &definition.id).await?;
            if self.0.state.is_system(&definition.id)
                || stored.is_none_or(|stored| **stored.definition() != *definition)
            {
                self.check_definition(definition).map_err(at_tool(index))?;
            }
        }
        Ok(ids)
    }

    pub(super) async fn apply_file(
        &self,
        file: ToolboxFile,
        mode: Mode<'_>,
        agreed: Option<&Preview>,
    ) -> Result<Outcome> {
        let (summary, ids) = (summarize(&file), self.check_definitions(&file).await?);
        let requests: Vec<_> = file.tools.into_iter().map(|tool| request_for(tool, mode)).collect();
        let loadouts: Vec<_> =
            file.loadouts.into_iter().map(|(name, loadout)| (name, Arc::new(loadout))).collect();

        loop {
            let mut draft = self.draft_as(agreed).await?;
            let base = draft.base.clone();
            let planning: Vec<_> = requests.iter().map(|request| self.plan(&base, request)).collect();
            let mut plans = stream::iter(planning).buffered(PARALLEL_DISCOVERIES);
            let mut stale = Vec::new();
            for (index, request) in requests.iter().enumerate() {
                let plan = match (plans.next().await, mode) {
                    (None, _) => break,
                    (Some(Err(error)), Mode::Mirror(_)) if error.kind() != ErrorKind::Invalid => {
                        if error.code() != ErrorCode::Cancelled {
                            let warning = format!("tool `{}` is left out: {error}", request.definition.id);
                            draft.outcome.warnings.push(Warning::new(warning));
                        }
                        self.plan_without_source(&base, request).await
                    }
                    (Some(plan), _) => plan,
                };
                let plan = plan.map_err(at_tool(index))?;
                if plan.is_stale {
                    stale.push(&request.definition.id);
                }
                plan.add_to(&mut draft).await?;
            }
            if let Mode::Mirror(_) = mode {
                for id in base.tools.keys().filter(|id| !ids.contains(*id)) {
                    draft.leave_out_tool(id).await?;
                }
                let is_gone = |name: &&_| !loadouts.iter().any(|(kept, _)| kept == *name);
                base.loadouts.keys().filter(is_gone).for_each(|name| draft.remove_loadout(name));
            }
            for (name, loadout) in &loadouts {
                if !matches!(mode, Mode::Mirror(MirrorOptions { unchecked_loadouts: true, .. })) {
                    draft
                        .check_loadout(loadout)
                        .await
                        .map_err(|error| blame_stale(error, &stale).under(name.as_str()).under("loadouts"))?;
                }
                draft.put_loadout(name, loadout.clone());
            }
            if let Some(outcome) = draft.commit(&summary).await? {
                return Ok(outcome);
            }
        }
    }

    pub(crate) fn check_definition(&self, definition: &ToolDefinition) -> Result<()> {
        self.refuse_system_tool(&definition.id)?;
        if definition.source.kind == SourceKind::System {
            return Err(Error::new(ErrorCode::SystemTool, "a system tool cannot be added to the catalog")
                .with_hint("give it to the toolbox's builder"));
        }
        definition.check(self.limits())?;
        let runnable = match definition.source.kind {
            SourceKind::Script => self.0.script_host.engine().map(drop),
            SourceKind::Agent(_) => self.0.script_host.engine().and(self.agents()).map(drop),
            _ => self.0.launcher.driver(&definition.source).map(drop),
        };
        runnable.map_err(|error| error.under("source"))?;
        schema::check_definition(definition, self.limits())
    }
}

pub(super) fn at_tool(index: usize) -> impl Fn(Error) -> Error {
    move |error| error.under(index).under("tools")
}

/// Suggests accepting the drift if `error` is about a loadout's entry for a `stale` tool. The entry may name an action
/// that only the changed source has.
fn blame_stale(error: Error, stale: &[&ToolId]) -> Error {
    let Some(Subject::Selector(entry)) = error.subject() else { return error };
    match stale.iter().find(|id| tool_of(entry.as_str()) == id.as_str()) {
        Some(&id) => error.with_remedy(Remedy::AcceptDrift(id.clone())),
        None => error,
    }
}

fn request_for(definition: ToolDefinition, mode: Mode<'_>) -> Request {
    let mut request = Request::new(definition, Values::new(), Connecting::IfPossible);
    request.compares = matches!(mode, Mode::Merge);
    let Mode::Mirror(options) = mode else { return request };
    let id = &request.definition.id;
    let is_discovered = request.definition.is_discovered();
    request.capture = options.captures.get(id).filter(|_| is_discovered).cloned();
    if is_discovered && options.only.as_ref().is_some_and(|only| only != id) {
        let _ = request.trial.set(Err(Error::new(ErrorCode::Cancelled, "its source was not needed")));
    }
    request
}

fn summarize(file: &ToolboxFile) -> String {
    let tools = file.tools.iter().map(|tool| tool.id.to_string());
    let mut names: Vec<_> = tools.chain(file.loadouts.keys().map(|name| format!("loadout {name}"))).collect();
    if names.len() > NAMED_IN_SUMMARY {
        let more = names.split_off(NAMED_IN_SUMMARY).len();
        names.push(format!("and {more} more"));
    }
    format!("apply {}", names.join(", "))
}
