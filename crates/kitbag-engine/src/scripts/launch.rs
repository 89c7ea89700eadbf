//! Begins a run or takes up a stored one, sees it to its next stop, and saves how it stopped.

use std::{future::pending, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{
    Digest, Error, ErrorCode, Input, Remedy, Result, RunId, RunOnceKey, Selector, Tool, Visible,
};
use kitbag_ports::{Caller, LoggerExt, Origin, Timestamp, fields};
use tokio::sync::{mpsc, oneshot};

use super::{
    InnerCall, ScriptRun, ScriptState, Warrant,
    inner_call::{Family, Shared, Stopping},
    journal::{Beginning, Change, Entry, Journal},
    record::{FoundBy, RunRecord, Status, Stored, id_prefix},
    retention,
    runner::{Halt, Runner},
    runs::{self, POLL},
};
use crate::{PreparedView, Weight, records::RUN_KEYS, secrets};

/// For how long the same call takes up a run that lost its caller. After that, what the run has read is too old.
const SAME_CALL_WITHIN: Duration = Duration::from_secs(3600);

/// The terms on which a script is run.
pub(crate) struct Launch {
    view: PreparedView,
    caller: Arc<dyn Caller>,
    warrant: Warrant,
    pub(crate) key: Option<RunOnceKey>,
    pub(crate) origin: Origin,
    /// The call that begins it, if another script makes that.
    pub(crate) parent: Option<Arc<InnerCall>>,
    pub(crate) is_reading_only: bool,
    pub(crate) max_time: Option<Duration>,
    pub(super) interrupted: Option<futures_util::future::Shared<BoxFuture<'static, ()>>>,
    pub(super) held: Option<Arc<dyn Send + Sync>>,
}

/// A run that has been begun before, by the same key or the same call.
pub(crate) struct Begun(RunId);

impl Launch {
    pub(crate) fn new(view: PreparedView, caller: Arc<dyn Caller>, warrant: Warrant) -> Self {
        let (key, origin, parent, is_reading_only, max_time, interrupted, held) = Default::default();
        Self { view, caller, warrant, key, origin, parent, is_reading_only, max_time, interrupted, held }
    }

    fn identity(&self, code: &str, input: &Input) -> Digest {
        // A saved script that has been edited since is still the same call, and its run keeps the code that it had.
        let what = if let Warrant::Action(id) = &self.warrant { id.as_str() } else { code };
        Digest::of([what, input.digest().as_str()])
    }

    fn found_by(&self, identity: &Digest) -> Option<FoundBy> {
        let scope = self.view.0.grants.scope();
        if let Some(key) = &self.key {
            return Some(FoundBy::Key(Digest::of([&scope, key.as_str()]).to_string()));
        }
        let folder = self
            .view
            .0
            .toolbox
            .0
            .script_host
            .folder
            .as_ref()
            .map(|it| it.to_string_lossy())
            .unwrap_or_default();
        let narrowed = narrowing_of(&self.view).into_iter().flatten().map(|selector| selector.to_string());
        let call = [scope, self.caller.who().to_string(), folder.into_owned(), identity.to_string()];
        let call = Digest::of(call.into_iter().chain(narrowed));
        (self.warrant != Warrant::Owner).then(|| FoundBy::SameCall(format!("same/{call}")))
    }

    /// The run that this call goes on with, if it is not to begin one.
    pub(crate) async fn find_begun(&self, code: &str, input: &Input) -> Result<Option<Begun>> {
        let (toolbox, identity) = (&self.view.0.toolbox, self.identity(code, input));
        let Some(found_by) = self.found_by(&identity) else { return Ok(None) };
        let Some(id) = toolbox.0.records.read::<RunId>(RUN_KEYS, found_by.slot()).await? else {
            return Ok(None);
        };
        let reused = |why: &str| {
            Err(Error::new(ErrorCode::KeyReused, why).with_hint("use a new key for each new run"))
        };
        match (found_by, Stored::find(toolbox, &id).await?) {
            (FoundBy::Key(_), None) => reused("the run of this key has been deleted with its loadout"),
            (FoundBy::Key(_), Some(stored)) if stored.record.identity != identity => {
                reused("this run-once key has been used for another script or input")
            }
            (FoundBy::Key(_), Some(_)) => Ok(Some(Begun(id))),
            (FoundBy::SameCall(_), None) => Ok(None),
            (FoundBy::SameCall(_), Some(stored)) => {
                let is_recent = stored
                    .record
                    .updated
                    .checked_add(SAME_CALL_WITHIN)
                    .is_ok_and(|end| end > Timestamp::now());
                let is_meant = match stored.record.status {
                    Status::Waiting(_) => true,
                    // While its first caller still waits for it, the same call is a second one.
                    Status::Running if stored.has_worker(toolbox).await? => false,
                    Status::Cancelled => false,
                    _ => is_recent,
                };
                Ok(is_meant.then_some(Begun(id)))
            }
        }
    }

    pub(crate) async fn begin_or_go_on(
        self,
        code: Arc<str>,
        input: Input,
        mut begun: Option<Begun>,
    ) -> Result<ScriptRun> {
        let toolbox = self.view.0.toolbox.clone();
        toolbox.0.script_host.engine()?;
        let id = loop {
            if let Some(Begun(id)) = begun {
                break id;
            }
            let (record, beginning) = self.new_run(code.clone(), &input)?;
            let journal = Journal::new(toolbox.clone(), Stored { record, text: None });
            journal.add(Entry::Began(beginning.clone()));
            // A key is taken at once, so that no other call runs under it.
            if self.key.is_none() || journal.save(Change::default(), |_| {}).await? {
                let view = self.view.clone();
                return self.see_to_stop(view, journal, beginning, Vec::new()).await;
            }
            begun = self.find_begun(&code, &input).await?;
        };
        // As with any key, a second caller waits for the first.
        while Stored::get(&toolbox, &id).await?.has_worker(&toolbox).await? {
            if tokio::time::timeout(POLL, or_never(self.interrupted.clone())).await.is_ok() {
                return toolbox.script_run(&id).await;
            }
        }
        self.go_on(&id).await
    }

    fn new_run(&self, code: Arc<str>, input: &Input) -> Result<(RunRecord, Arc<Beginning>)> {
        let (view, now, identity) = (&self.view, Timestamp::now(), self.identity(&code, input));
        let toolbox = &view.0.toolbox;
        let record = RunRecord {
            id: format!("{}{}", id_prefix(now), &secrets::random_hex()?[..13]).parse()?,
            status: Status::Running,
            worker: None,
            started: now,
            updated: now,
            who: self.caller.who(),
            grants: view.0.grants.clone(),
            revision: toolbox.store().bookmark(view.revision()),
            folder: toolbox.0.script_host.folder.clone(),
            action: if let Warrant::Action(id) = &self.warrant { Some(id.clone()) } else { None },
            parent: self.parent.as_ref().map(|call| call.run().clone()),
            found_by: self.found_by(&identity),
            identity,
            pages: 0,
            approval: None,
            children: Vec::new(),
        };
        let offline = view.offline_tools().into_iter().map(|(id, _)| id.clone());
        let beginning = Beginning {
            code,
            input: input.to_json(),
            seed: u32::from_le_bytes(secrets::random_bytes()?),
            warrant: self.warrant.clone(),
            is_reading_only: self.is_reading_only
                || self.parent.as_ref().is_some_and(|it| it.shared.beginning.is_reading_only),
            tools: view
                .actions_by_tool()
                .map(|actions| actions[0].tool.id().clone())
                .chain(offline)
                .collect(),
            narrowed_to: narrowing_of(view),
        };
        Ok((record, Arc::new(beginning)))
    }

    /// Takes up a stored run. One that has ended, or that another worker has, is given as it stands.
    pub(super) async fn go_on(self, id: &RunId) -> Result<ScriptRun> {
        let toolbox = self.view.0.toolbox.clone();
        loop {
            let stored = Stored::get(&toolbox, id).await?;
            if stored.record.status.has_ended() || stored.has_worker(&toolbox).await? {
                let run = toolbox.script_run(id).await?;
                if run.state.has_ended() {
                    toolbox.0.records.write(retention::answered(&stored.record)).await?;
                }
                return Ok(run);
            }
            let entries = toolbox.aside(Weight::Heavy, Journal::read(&toolbox, &stored.record)).await;
            if Stored::get(&toolbox, id).await?.text != stored.text {
                continue;
            }
            let entries = entries?;
            let Some(Entry::Began(beginning)) = entries.first().cloned() else {
                return Err(Error::new(
                    ErrorCode::Store,
                    format!("the journal of run {id} has no beginning"),
                ));
            };
            let view = self.view_of(&stored.record, &beginning).await?;
            let journal = Journal::new(toolbox.clone(), stored);
            match journal.save(Change::default(), |record| record.status = Status::Running).await {
                Err(error) if error.code() == ErrorCode::Busy => {}
                Err(error) => return Err(error),
                Ok(_) => return self.see_to_stop(view, journal, beginning, entries).await,
            }
        }
    }

    /// The view that a run began with, whatever this process would grant.
    async fn view_of(&self, record: &RunRecord, beginning: &Beginning) -> Result<PreparedView> {
        let toolbox = &self.view.0.toolbox;
        let elsewhere = || {
            let folder =
                record.folder.as_ref().map(|it| format!(", in {}", it.display())).unwrap_or_default();
            Error::new(ErrorCode::Usage, format!("run {} can go on only where it began{folder}", record.id))
                .with_remedy(Remedy::ResumeRun(record.id.clone()))
        };
        toolbox.manifest().await?;
        let manifest = toolbox
            .manifest_at(Some(toolbox.store().revision_of(&record.revision).ok_or_else(elsewhere)?))
            .await?;
        let preparing = async {
            let view =
                toolbox.prepare_from(&manifest, record.grants.clone(), Some(&beginning.tools), None).await?;
            Ok::<_, Error>(
                beginning
                    .narrowed_to
                    .iter()
                    .fold(view, |view, selectors| view.showing(view.within(selectors))),
            )
        };
        let view = toolbox.aside(Weight::Heavy, preparing).await?;
        let has_moved = record.folder.is_some() && record.folder != toolbox.0.script_host.folder;
        let is_bound = view.actions_by_tool().any(|actions| works_in_callers_folder(&actions[0].tool));
        if has_moved && is_bound { Err(elsewhere()) } else { Ok(view) }
    }

    /// Dropping the future pauses the run, unless that has a key.
    async fn see_to_stop(
        mut self,
        view: PreparedView,
        journal: Arc<Journal>,
        beginning: Arc<Beginning>,
        entries: Vec<Entry>,
    ) -> Result<ScriptRun> {
        let toolbox = view.0.toolbox.clone();
        let (record, _) = journal.record().await;
        let (unapproved, arrivals) = mpsc::unbounded_channel();
        let parent = self.parent.as_ref().map(|call| call.shared.clone());
        self.origin.run.get_or_insert_with(|| record.id.to_string());
        let shared = Arc::new(Shared {
            id: record.id.clone(),
            family: parent
                .as_ref()
                .map_or_else(|| Family::new(toolbox.limits(), view.loadout()), |it| it.family.clone()),
            depth: parent.as_ref().map_or(0, |it| it.depth + 1),
            view,
            caller: self.caller.clone(),
            origin: self.origin,
            beginning,
            journal,
            verdicts: Default::default(),
            unapproved,
            stopping: Default::default(),
        });
        let (_attended, caller_left) = oneshot::channel::<()>();
        let outlives_caller = self.key.is_some() && self.warrant != Warrant::Owner && record.action.is_none();
        let (interrupted, max_time, held) = (self.interrupted, self.max_time, self.held);
        let (client, shutdown) =
            (toolbox.keep_client(self.caller.client()), toolbox.0.supervisor.next_shutdown());
        let work = async move {
            let (_kept, toolbox) = ((client, held), shared.view.0.toolbox.clone());
            let mut runner = Runner::new(shared.clone(), arrivals, &entries);
            let halt = tokio::select! {
                biased;
                () = shutdown => Halt::Broke(Error::new(ErrorCode::Cancelled, "Kitbag shut down")),
                () = or_never(interrupted) => Halt::Paused,
                _ = caller_left, if !outlives_caller => Halt::Paused,
                why = or_never(parent.as_ref().map(|it| it.stopped())) => {
                    if why == Stopping::ForGood { Halt::Cancelled } else { Halt::Paused }
                }
                () = runs::cancel_requested(&toolbox, &shared.id) => Halt::Cancelled,
                () = or_never(max_time.map(tokio::time::sleep)) => Halt::Failed(too_slow(max_time).into()),
                Err(halt) = runner.advance(record.started, entries) => halt,
            };
            save_stop(&shared, runner, halt).await
        };
        toolbox.0.unfinished.run_to_end(work).await
    }
}

async fn save_stop(shared: &Shared, mut runner: Runner, halt: Halt) -> Result<ScriptRun> {
    let (toolbox, journal) = (shared.view.0.toolbox.clone(), shared.journal.clone());
    let report = runner.wind_down(&halt).await;
    let (mut record, is_stored) = journal.record().await;
    let is_attended = !matches!(halt, Halt::Paused | Halt::Broke(_));
    record.children = runner.waiting_children.iter().map(|child| child.id.clone()).collect();
    record.status = match halt {
        Halt::Done => Status::Done,
        Halt::Failed(_) => Status::Failed,
        Halt::Waiting(waits) => Status::Waiting(waits),
        Halt::Cancelled => Status::Cancelled,
        // It has only read, so there is nothing to go on with.
        Halt::Paused if !is_stored => Status::Cancelled,
        Halt::Broke(_) if !is_stored => Status::Failed,
        // Its request for an approval has been left, and stays.
        _ if matches!(record.status, Status::Waiting(_)) => record.status,
        Halt::Paused => Status::Paused,
        Halt::Broke(_) => Status::Running,
    };
    record.updated = Timestamp::now();
    let run = record.shown(false, report.clone());
    let saving = async move {
        let saved = retention::save_stop(&toolbox, &journal, record, &report, is_attended).await;
        journal.release().await;
        if let Some(error) = saved.as_ref().err().filter(|error| error.code() != ErrorCode::UnknownRun) {
            toolbox.logger().error("a run cannot be saved", fields![error = error.to_string()]);
        }
        saved
    };
    if is_stored {
        // A run that has ended has done its work, and its caller gets its end. It would replay to the same.
        saving.await.or_else(|error| if run.state == ScriptState::Waiting { Err(error) } else { Ok(()) })?;
    } else {
        shared.view.0.toolbox.0.unfinished.spawn(saving.map(drop).boxed());
    }
    Ok(run)
}

async fn or_never<T>(event: Option<impl Future<Output = T>>) -> T {
    match event {
        Some(event) => event.await,
        None => pending().await,
    }
}

fn too_slow(max_time: Option<Duration>) -> Error {
    let message = format!(
        "the script did not finish within maxTimeMs, {} ms",
        max_time.unwrap_or_default().as_millis()
    );
    Error::new(ErrorCode::Timeout, message)
        .with_hint("check what its calls have done; the user can raise that limit")
}

/// What a narrowed view shows, as few entries.
fn narrowing_of(view: &PreparedView) -> Option<Vec<Selector>> {
    let entries = |actions: &[Visible]| match &actions[0].tool {
        tool if tool.actions().len() == actions.len() => vec![Selector::Tool(tool.id().clone())],
        _ => actions.iter().map(|visible| Selector::Action(visible.action.id().clone())).collect(),
    };
    view.is_narrowed().then(|| view.actions_by_tool().flat_map(entries).collect())
}

fn works_in_callers_folder(tool: &Tool) -> bool {
    let source = &tool.definition().source;
    source.process().is_some_and(|process| process.cwd.is_none()) || source.mcp().is_some_and(|mcp| mcp.roots)
}
