//! Starting and resuming runs.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, LoadoutName, Remedy, Result, Revision, SessionId};
use kitbag_engine::{PreparedView, Toolbox, ViewRequest};
use kitbag_ports::{
    Caller, Timestamp, Unattended,
    model::{Cancellation, Capabilities, Capability, Content, Message, ModelProvider},
    script::ScriptWait,
    sessions::{Additions, Ending, Happening, Run, RunState, Session, StoredMessage, Wait},
    wake::Job,
};

use crate::{
    Budget, Price, Sessions,
    history::History,
    meter::unpriced,
    sessions::{Lease, is_running, is_unfinished},
    worker::Worker,
};

const TITLE_BYTES: usize = 120;

/// A model that works on tasks with the tools of a toolbox.
#[derive(Clone)]
#[must_use]
pub struct Agent {
    pub(crate) sessions: Sessions,
    pub(crate) model: Arc<dyn ModelProvider>,
    pub(crate) price: Option<Price>,
    pub(crate) caller: Arc<dyn Caller>,
    pub(crate) observer: Arc<dyn Fn(Update<'_>) + Send + Sync>,
    pub(crate) cancellation: Cancellation,
    name: String,
}

/// What a run is doing, as it happens.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub enum Update<'a> {
    /// The model wrote more text.
    Text(&'a str),
    /// The model wrote more of its reasoning.
    Reasoning(&'a str),
    /// A call begins.
    Calling(&'a kitbag_ports::model::ToolCall),
    /// Something happened, and has been saved with this session.
    Saved(&'a Session, &'a Happening),
}

/// What the user wants done.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Task {
    /// The task, in words.
    pub text: String,
    /// The loadout of a new session. Without one, every connected tool is granted.
    pub loadout: Option<LoadoutName>,
    /// The revision of a new session. The default is the newest.
    pub revision: Option<Revision>,
    /// Any data that the embedding program wants stored with a new session. [`Sessions::attachment`] returns it.
    pub attachment: Option<JsonText>,
    /// Instructions for the whole of a new session.
    pub instructions: Option<String>,
    /// The JSON Schema that the answer has to fit.
    pub schema: Option<JsonText>,
    /// The model may stop to ask the user something.
    pub may_ask: bool,
    /// A new session gets a folder of its own, to which its local tools are confined.
    pub has_workspace: bool,
    /// The limits on the run.
    pub bounds: Bounds,
}

impl Task {
    /// A task with the default bounds.
    pub fn new(text: impl Into<String>) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}

/// The limits on a run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Bounds {
    /// How many more replies the model may give. The default is [`Bounds::STEPS`].
    pub steps: Option<u32>,
    /// What the whole session may use. A bound that is not given stays as it is.
    pub budget: Budget,
}

impl Bounds {
    /// The default number of steps.
    pub const STEPS: u32 = 25;
}

impl Agent {
    /// An agent that runs `model` with the tools of `toolbox`.
    pub fn new(toolbox: &Toolbox, model: Arc<dyn ModelProvider>) -> Self {
        Self {
            sessions: Sessions::of(toolbox),
            name: model.id().to_owned(),
            model,
            price: None,
            caller: Arc::new(Unattended),
            observer: Arc::new(|_| {}),
            cancellation: Cancellation::default(),
        }
    }

    /// Sets the name under which sessions remember the model. The default is its id.
    pub fn with_name(self, name: impl Into<String>) -> Self {
        Self { name: name.into(), ..self }
    }

    /// Sets the model's price. Without one, no cost is known.
    pub fn with_price(self, price: Option<Price>) -> Self {
        Self { price, ..self }
    }

    /// Sets the caller that is asked for approvals, and that receives the tools' progress and logs. Without one, a run
    /// stops and waits when it needs an approval.
    pub fn with_caller(self, caller: Arc<dyn Caller>) -> Self {
        Self { caller, ..self }
    }

    /// Calls `observer` with each update.
    pub fn with_observer(self, observer: impl Fn(Update<'_>) + Send + Sync + 'static) -> Self {
        Self { observer: Arc::new(observer), ..self }
    }

    /// Sets the token that cancels this agent's runs. A run whose future is dropped instead can be resumed.
    pub fn with_cancellation(self, cancellation: Cancellation) -> Self {
        Self { cancellation, ..self }
    }

    /// Begins a session, and works until its run ends or waits.
    ///
    /// A failure of the model ends the run, and is recorded in the returned session. An `Err` means that the store
    /// failed or the task was refused.
    pub async fn run(&self, task: Task) -> Result<Session> {
        let mut request = ViewRequest::from(task.loadout.clone());
        if let Some(revision) = task.revision {
            request = request.at(revision);
        }
        self.check(&task)?;
        self.run_as(new_id()?, Vec::new(), self.sessions.toolbox.prepare(request).await?, task).await
    }

    /// Begins a session with a task that has passed [`Self::check`].
    pub(crate) async fn run_as(
        &self,
        id: SessionId,
        ancestors: Vec<Job>,
        mut view: PreparedView,
        task: Task,
    ) -> Result<Session> {
        if task.has_workspace {
            let workspace = self.sessions.toolbox.workspace(&id)?;
            workspace.create()?;
            view = view.in_workspace(workspace);
        }
        let mut session = Session::new(id, &self.name, view.revision(), task.loadout.clone());
        (session.ancestors, session.workplace) = (ancestors, view.workplace());
        let title = task.text.trim().lines().next().unwrap_or_default();
        session.title = title[..title.floor_char_boundary(TITLE_BYTES)].to_owned();
        session.instructions.clone_from(&task.instructions);
        if let Some(attachment) = task.attachment.clone() {
            self.sessions.attach(&session.id, attachment).await?;
        }
        self.begin(self.sessions.lease(session).await?, view, History::default(), task).await
    }

    /// Starts another task in a session whose run has ended. The session keeps its revision, loadout and instructions.
    pub async fn follow_up(&self, id: &SessionId, task: Task) -> Result<Session> {
        self.check(&task)?;
        let (lease, view, history) = self.open(id).await?;
        if is_unfinished(&lease.session) {
            return Err(Error::new(ErrorCode::Usage, format!("session {id} has a run that has not ended"))
                .with_remedy(Remedy::EndRun(id.clone())));
        }
        self.begin(lease, view, history, task).await
    }

    /// Resumes a run that is waiting, has failed, was cancelled or lost its worker. No call is repeated.
    ///
    /// `answer` answers the first question that the run is waiting on. A run that is done is left as it is.
    pub async fn resume(&self, id: &SessionId, answer: Option<&str>, bounds: Bounds) -> Result<Session> {
        self.check_price(bounds)?;
        let (mut lease, view, history) = self.open(id).await?;
        let Some(run) = &mut lease.session.run else { return Ok(lease.session) };
        let waits = if let RunState::Waiting(waits) = &run.state { &waits[..] } else { &[] };
        let is_question = |wait: &ScriptWait| matches!(wait, ScriptWait::Answer { .. });
        let first = waits
            .iter()
            .find(|wait| matches!(wait, Wait::Answer { .. }) || wait.of_run().iter().any(is_question));
        let answers = match (answer, first) {
            (None, _) => Vec::new(),
            (Some(text), Some(Wait::Answer { call: asked, .. })) => {
                answers_in(&history, waits, |call| (call == asked).then(|| text.to_owned()))
            }
            (Some(text), Some(Wait::Run { run, .. })) => {
                self.sessions.toolbox.answer_run(run, None, text).await?;
                Vec::new()
            }
            (Some(_), _) => {
                return Err(Error::new(
                    ErrorCode::Usage,
                    format!("session {id} does not wait for an answer"),
                )
                .with_remedy(Remedy::GiveTask(id.clone())));
            }
        };
        if matches!(run.state, RunState::Ended(Ending::Done { .. })) {
            return Ok(lease.session);
        }
        let is_at_limit = run.state.has_ended() && run.steps >= run.max_steps;
        if let Some(steps) = bounds.steps.or(is_at_limit.then_some(Bounds::STEPS)) {
            run.max_steps = run.steps.saturating_add(steps);
        }
        self.sessions.meter(id).limit(bounds.budget).await?;
        Worker::new(self, lease, view, history).work(Happening::Resumed, Additions::messages(answers)).await
    }

    /// Resumes a run whose worker died. Returns `None`, and does nothing, if another process has already taken it over.
    pub async fn recover(&self, id: &SessionId) -> Result<Option<Session>> {
        let (lease, view, history) = match self.open(id).await {
            Err(error) if matches!(error.code(), ErrorCode::Busy | ErrorCode::UnknownSession) => {
                return Ok(None);
            }
            opened => opened?,
        };
        if !is_running(&lease.session) {
            return Ok(None);
        }
        Worker::new(self, lease, view, history).work(Happening::Resumed, Additions::default()).await.map(Some)
    }

    /// Resumes an unfinished run when a background worker wakes it.
    pub(crate) async fn wake(&self, id: &SessionId) -> Result<()> {
        let session = self.sessions.get(id).await?;
        let view = self.view_of(&session).await?;
        if let Some(folder) = &session.workplace.folder
            && !view.works_as_in(&session.workplace)
        {
            let message = format!("session {id} can go on only where it began, in {}", folder.display());
            return Err(Error::new(ErrorCode::Usage, message).with_remedy(Remedy::ResumeSession(id.clone())));
        }
        self.resume_on(id, view, |_| None).await.map(drop)
    }

    /// Resumes an unfinished run on `view`. `answer_to` looks up the answer to a pending question by the id of its
    /// call.
    pub(crate) async fn resume_on(
        &self,
        id: &SessionId,
        view: PreparedView,
        answer_to: impl Fn(&str) -> Option<String>,
    ) -> Result<Session> {
        let (lease, history) = (self.sessions.take(id).await?, History::load(&self.sessions, id).await?);
        let answers = match lease.session.run.as_ref().map(|run| &run.state) {
            Some(RunState::Waiting(waits)) => answers_in(&history, waits, answer_to),
            Some(RunState::Running) => Vec::new(),
            _ => return Ok(lease.session),
        };
        let view = confined(view, &lease.session)?;
        Worker::new(self, lease, view, history).work(Happening::Resumed, Additions::messages(answers)).await
    }

    /// Refuses a task that could only fail, before anything is stored or spent.
    pub(crate) fn check(&self, task: &Task) -> Result<()> {
        if task.text.trim().is_empty() {
            return Err(Error::new(ErrorCode::Usage, "the task is empty").with_hint("say what is to be done"));
        }
        if task.schema.is_some() {
            self.model.capabilities().require(&self.name, Capabilities::of(Capability::Object))?;
        }
        self.check_price(task.bounds)
    }

    fn check_price(&self, bounds: Bounds) -> Result<()> {
        match (bounds.budget.cost, self.price) {
            (Some(_), None) => Err(unpriced(&self.name)),
            _ => Ok(()),
        }
    }

    /// The session's loadout, at the revision that the session began with.
    async fn view_of(&self, session: &Session) -> Result<PreparedView> {
        self.sessions.toolbox.prepare(ViewRequest::from(session.loadout.clone()).at(session.revision)).await
    }

    async fn open(&self, id: &SessionId) -> Result<(Lease, PreparedView, History)> {
        // A sub-agent cannot be opened directly, since only its parent has the view that it may use.
        if let Some(outermost) = self.sessions.get(id).await?.ancestors.first() {
            let error = Error::new(ErrorCode::Usage, format!("session {id} is a part of {outermost}"));
            return Err(match outermost.clone() {
                Job::Session(id) => error.with_remedy(Remedy::ResumeSession(id)),
                Job::Run(id) => error.with_remedy(Remedy::ResumeRun(id)),
                Job::Schedule(_) => error,
            });
        }
        let mut lease = self.sessions.take(id).await?;
        lease.session.model.clone_from(&self.name);
        let view = confined(self.view_of(&lease.session).await?, &lease.session)?;
        if lease.session.workplace == Default::default() {
            lease.session.workplace = view.workplace();
        }
        Ok((lease, view, History::load(&self.sessions, id).await?))
    }

    async fn begin(
        &self,
        mut lease: Lease,
        view: PreparedView,
        history: History,
        task: Task,
    ) -> Result<Session> {
        let number = lease.session.run.as_ref().map_or(0, |run| run.number) + 1;
        let mut run = Run::new(number, task.bounds.steps.unwrap_or(Bounds::STEPS));
        (run.schema, run.may_ask) = (task.schema, task.may_ask);
        lease.session.run = Some(run);
        self.sessions.meter(&lease.session.id).limit(task.bounds.budget).await?;
        let opening = Additions::messages(vec![history.next(0, Message::user(task.text))]);
        Worker::new(self, lease, view, history).work(Happening::Started, opening).await
    }
}

/// `view`, in the workspace that the session began with.
fn confined(view: PreparedView, session: &Session) -> Result<PreparedView> {
    let Some(id) = &session.workplace.workspace else { return Ok(view) };
    let workspace = view.toolbox().workspace(id)?;
    workspace.check().map(|()| view.in_workspace(workspace))
}

/// The messages that answer those of the model's questions for which `answer_to` has an answer.
fn answers_in(
    history: &History,
    waits: &[Wait],
    answer_to: impl Fn(&str) -> Option<String>,
) -> Vec<StoredMessage> {
    let asks = |id: &str| waits.iter().any(|wait| matches!(wait, Wait::Answer { call, .. } if call == id));
    let open = history.open_calls().into_iter().filter(|open| asks(&open.id));
    open.filter_map(|open| Some(open.answer(vec![Content::Text(answer_to(&open.id)?)], false))).collect()
}

/// The time comes first, so that ids sort by age.
fn new_id() -> Result<SessionId> {
    let random = getrandom::u32()
        .map_err(|error| Error::new(ErrorCode::Io, format!("the system gives no random numbers: {error}")))?;
    format!("{:011x}{:05x}", Timestamp::now().as_millisecond(), random >> 12).parse()
}
