//! Begins a run, or resumes a stored one.

use std::{sync::Arc, time::Duration};

use futures_util::future::BoxFuture;
use kitbag_core::{Digest, Error, ErrorCode, Input, Remedy, Result, RunId, RunOnceKey, Selector};
use kitbag_ports::{Caller, Channel, Origin, Timestamp};

use super::{
    Background, InnerCall, RunTerms, ScriptRun, ScriptState, ScriptWait, Warrant,
    attend::or_never,
    journal::{Beginning, Change, Entry, Journal},
    record::{FoundBy, RunRecord, Size, Status, Stored, Token, id_prefix},
    retention,
    runs::POLL,
};
use crate::{PreparedView, Toolbox, Weight, records::RUN_KEYS, secrets};

/// For how long repeating a call resumes the run that lost its caller. After that, what the run has read is too old.
const SAME_CALL_WITHIN: Duration = Duration::from_secs(3600);

/// The terms on which a script is run.
#[derive(Clone)]
pub(crate) struct Launch {
    pub(super) view: PreparedView,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) warrant: Warrant,
    pub(crate) key: Option<RunOnceKey>,
    pub(crate) origin: Origin,
    /// The call that begins the run, if another script makes that call.
    pub(crate) parent: Option<Arc<InnerCall>>,
    pub(crate) is_reading_only: bool,
    pub(crate) terms: RunTerms,
    /// How long the caller waits. After that the run continues unattended.
    pub(super) max_wait: Option<Duration>,
    /// Whether a worker runs it, so that no caller waits for it.
    pub(super) is_unattended: bool,
    pub(super) interrupted: Option<futures_util::future::Shared<BoxFuture<'static, ()>>>,
    pub(super) held: Option<Arc<dyn Send + Sync>>,
}

/// A run that has been begun before, by the same key or the same call.
pub(crate) struct Begun(RunId);

impl Launch {
    pub(crate) fn new(view: PreparedView, caller: Arc<dyn Caller>, warrant: Warrant) -> Self {
        Self {
            view,
            caller,
            warrant,
            key: Default::default(),
            origin: Default::default(),
            parent: Default::default(),
            is_reading_only: Default::default(),
            terms: Default::default(),
            max_wait: Default::default(),
            is_unattended: Default::default(),
            interrupted: Default::default(),
            held: Default::default(),
        }
    }

    /// Limits how long a caller over MCP or REST waits, since clients give up on a call after about a minute. The
    /// caller then gets the run's current state.
    pub(crate) fn answer_remote_callers_early(&mut self) {
        let is_remote = self.caller.channel() != Channel::Local && self.origin.ancestors.is_empty();
        self.max_wait =
            is_remote.then(|| Duration::from_millis(self.view.toolbox().limits().script_wait_ms as u64));
    }

    /// Advances a run that waits or has lost its process, for up to `max_wait`, in the name of whoever began it. A run
    /// in any other state is returned as it is.
    pub(crate) async fn wake(toolbox: &Toolbox, id: &RunId, max_wait: Option<Duration>) -> Result<ScriptRun> {
        let RunRecord { status, grants, who, revision, ancestors, .. } =
            Stored::get(toolbox, id).await?.record;
        if status == Status::Paused || !ancestors.is_empty() {
            return toolbox.script_run(id).await;
        }
        let view = toolbox.empty_view(revision.revision, grants);
        let launch = Self::new(view, Background::caller(toolbox, who), Warrant::Owner);
        Self { max_wait, is_unattended: true, ..launch }.resume(id).await
    }

    fn identity(&self, code: &str, input: &Input) -> Digest {
        // A saved script that has been edited since is still the same call, and its run keeps the code that it had.
        let what = if let Warrant::Action(id) = &self.warrant { id.as_str() } else { code };
        Digest::of([what, input.digest().as_str()])
    }

    fn found_by(&self, identity: &Digest) -> Option<FoundBy> {
        let scope = self.view.scope();
        if let Some(key) = &self.key {
            return Some(FoundBy::Key(Digest::of([&scope, key.as_str()]).to_string()));
        }
        if self.warrant == Warrant::Owner || self.terms.is_detached {
            return None;
        }
        let folder = self.view.toolbox().0.workplace.folder.as_ref();
        let folder = folder.map(|it| it.to_string_lossy()).unwrap_or_default();
        let narrowed = narrowing_of(&self.view).into_iter().flatten().map(|selector| selector.to_string());
        let call = [scope, self.caller.who().to_string(), folder.into_owned(), identity.to_string()];
        let call = Digest::of(call.into_iter().chain(narrowed));
        Some(FoundBy::SameCall(format!("same/{call}")))
    }

    /// The existing run that this call should resume, or `None` if it should begin a new one.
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
                    // While the first caller still waits for the run, an identical call begins a second run.
                    Status::Running if stored.has_worker(toolbox).await? => stored.record.is_unattended,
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
            // A child is not refused for lack of room, since it is a step of a run that has begun.
            if self.parent.is_none() {
                toolbox.0.room_for_runs.check_for_new_run(&toolbox.0.records, toolbox.limits()).await?;
            }
            let (record, beginning) =
                self.new_run(code.clone(), &input, Token::of(&toolbox, &self.caller.who()).await?)?;
            let id = record.id.clone();
            let journal = Journal::new(toolbox.clone(), Stored { record, text: None });
            journal.add(Entry::Began(beginning.clone()));
            if self.terms.is_detached {
                let leave = |it: &mut RunRecord| {
                    (it.status, it.is_unattended) = (Status::Waiting(vec![ScriptWait::Worker]), true)
                };
                if journal.save(Change { is_last: true, ..Change::default() }, leave).await? {
                    break id;
                }
            // A keyed run is saved at once, so that no other call can run under its key.
            } else if self.key.is_none() || journal.save(Change::default(), |_| {}).await? {
                let run =
                    self.clone().run_until_stopped(self.view.clone(), journal, beginning, Vec::new()).await?;
                return self.ask_in_place(run).await;
            }
            begun = self.find_begun(&code, &input).await?;
        };
        if self.terms.is_detached { toolbox.script_run(&id).await } else { self.go_on(&id).await }
    }

    fn new_run(
        &self,
        code: Arc<str>,
        input: &Input,
        token: Option<Token>,
    ) -> Result<(RunRecord, Arc<Beginning>)> {
        let view = &self.view;
        let now = Timestamp::now();
        let identity = self.identity(&code, input);
        let toolbox = &view.0.toolbox;
        let record = RunRecord {
            id: format!("{}{}", id_prefix(now), &secrets::random_hex()?[..13]).parse()?,
            status: Status::Running,
            worker: None,
            started: now,
            updated: now,
            who: self.caller.who(),
            grants: view.0.grants.clone(),
            person: view.0.person.clone(),
            revision: toolbox.store().bookmark(view.revision()),
            workplace: view.workplace(),
            action: if let Warrant::Action(id) = &self.warrant { Some(id.clone()) } else { None },
            ancestors: self.origin.ancestors.clone(),
            found_by: self.found_by(&identity),
            identity,
            pages: 0,
            size: Size::default(),
            approval: None,
            is_unattended: false,
            wakes_at: None,
        };
        let beginning = Beginning {
            code,
            input: input.to_json(),
            seed: u32::from_le_bytes(secrets::random_bytes()?),
            warrant: self.warrant.clone(),
            is_reading_only: self.is_reading_only
                || self.parent.as_ref().is_some_and(|it| it.context.beginning.is_reading_only),
            token,
            tools: view.tool_ids(),
            narrowed_to: narrowing_of(view),
        };
        Ok((record, Arc::new(beginning)))
    }

    /// Resumes a stored run, and asks the caller's user its questions. If another worker has the run, this waits for
    /// that worker first. A run that has ended is returned as it is.
    pub(super) async fn go_on(self, id: &RunId) -> Result<ScriptRun> {
        let run = self.resume(id).await?;
        self.ask_in_place(run).await
    }

    pub(super) async fn resume(&self, id: &RunId) -> Result<ScriptRun> {
        let toolbox = self.view.0.toolbox.clone();
        let began = tokio::time::Instant::now();
        loop {
            let stored = Stored::get(&toolbox, id).await?;
            if stored.record.status.has_ended() {
                if !self.is_unattended {
                    toolbox.0.records.write(retention::forget_same_call(&stored.record)).await?;
                }
                return toolbox.script_run(id).await;
            }
            if stored.has_worker(&toolbox).await? {
                if self.is_unattended
                    || self.max_wait.is_some_and(|most| began.elapsed() > most)
                    || tokio::time::timeout(POLL, or_never(self.interrupted.clone())).await.is_ok()
                {
                    let run = toolbox.script_run(id).await?;
                    // The other process may have just stopped the run. Report it as running, so that the worker does
                    // not think that it advanced the run itself.
                    return Ok(if self.is_unattended {
                        ScriptRun { state: ScriptState::Running, ..run }
                    } else {
                        run
                    });
                }
                continue;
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
            let is_unattended = self.is_unattended;
            match journal
                .save(Change::default(), move |it| {
                    (it.status, it.is_unattended) = (Status::Running, is_unattended)
                })
                .await
            {
                Err(error) if error.code() == ErrorCode::Busy => {}
                Err(error) => return Err(error),
                Ok(_) => return self.clone().run_until_stopped(view, journal, beginning, entries).await,
            }
        }
    }

    /// The view that a run began with, whatever this process would grant.
    async fn view_of(&self, record: &RunRecord, beginning: &Beginning) -> Result<PreparedView> {
        // A child uses its caller's view, which has the protections of all its ancestors.
        if !record.ancestors.is_empty() {
            return Ok(self.view.clone());
        }
        let toolbox = &self.view.0.toolbox;
        let elsewhere = || {
            let folder = record
                .workplace
                .folder
                .as_ref()
                .map(|it| format!(", in {}", it.display()))
                .unwrap_or_default();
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
            let view = view.acting_for(record.person.clone());
            Ok::<_, Error>(match &beginning.narrowed_to {
                Some(selectors) => view.showing(view.within(selectors)),
                None => view,
            })
        };
        let view = toolbox.aside(Weight::Heavy, preparing).await?;
        // Another program on the same store may have tools of its own.
        let is_same = view.works_as_in(&record.workplace) && view.tool_ids().is_superset(&beginning.tools);
        if is_same { Ok(view) } else { Err(elsewhere()) }
    }
}

/// If `view` is narrowed, a short list of selectors for what it shows.
fn narrowing_of(view: &PreparedView) -> Option<Vec<Selector>> {
    view.is_narrowed().then(|| view.selectors(|_| true))
}
