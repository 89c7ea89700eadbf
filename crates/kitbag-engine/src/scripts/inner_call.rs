//! One call of a script: its way through the gate, the points at which it waits for its run, and what the script gets.

use std::{
    collections::HashMap,
    sync::{
        Arc,
        atomic::{AtomicBool, AtomicUsize, Ordering},
    },
};

use kitbag_core::{
    Digest, Effect, Error, ErrorCode, Exposure, Input, JsonText, Limits, Loadout, RateLimit, Result, RunId,
    Tool, ToolId, ToolResult,
};
use kitbag_ports::{
    ApprovalRequest, Caller, Manifest, Origin,
    script::{Fault, Operation, Request},
    wake::Job,
};
use parking_lot::Mutex;
use tokio::sync::{OwnedSemaphorePermit, Semaphore, mpsc, oneshot, watch};

use super::{
    ScriptRun, ScriptState, ScriptWait, Warrant,
    journal::{Beginning, Journal},
};
use crate::{CallRequest, PreparedView, Weight, approvals, lookup, results};

/// What a run shares with the saved scripts that it calls.
pub(super) struct Family {
    pub(super) calls: AtomicUsize,
    places: Arc<Semaphore>,
    /// A semaphore for each tool that limits its concurrent calls.
    places_of_tools: Mutex<HashMap<ToolId, Arc<Semaphore>>>,
    /// Held while a person is asked, so that questions come one at a time.
    pub(super) asking: tokio::sync::Mutex<()>,
}

impl Family {
    /// The run's calls queue for a permit, where the loadout's limit on concurrent calls would otherwise refuse them.
    pub(super) fn new(limits: &Limits, loadout: &Loadout) -> Arc<Self> {
        let most = at_once(loadout.rate_limit).unwrap_or(usize::MAX).min(limits.script_calls_at_once);
        let places = Arc::new(Semaphore::new(most.clamp(1, Semaphore::MAX_PERMITS)));
        Arc::new(Self {
            calls: AtomicUsize::new(0),
            places,
            places_of_tools: Mutex::default(),
            asking: Default::default(),
        })
    }
}

fn at_once(limit: Option<RateLimit>) -> Option<usize> {
    limit?.concurrent.map(|most| (most.get() as usize).min(Semaphore::MAX_PERMITS))
}

/// Why a run sends nothing more.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Stopping {
    ToWait,
    ForNow,
    ForGood,
}

/// The state that a run shares with its calls.
pub(super) struct RunContext {
    pub(super) id: RunId,
    pub(super) view: PreparedView,
    pub(super) caller: Arc<dyn Caller>,
    pub(super) origin: Origin,
    pub(super) beginning: Arc<Beginning>,
    pub(super) journal: Arc<Journal>,
    pub(super) family: Arc<Family>,
    pub(super) depth: usize,
    /// People's decisions, keyed by the number of the call.
    pub(super) verdicts: Mutex<HashMap<u32, Decision>>,
    pub(super) unapproved: mpsc::UnboundedSender<Unapproved>,
    pub(super) stopping: watch::Sender<Option<Stopping>>,
}

/// The digest of what a person was shown, and who said yes to it if anybody did.
type Decision = (Digest, Option<Arc<str>>);

/// A call that waits in the gate for a person.
pub(super) struct Unapproved {
    pub(super) number: u32,
    pub(super) request: ApprovalRequest,
    pub(super) digest: Digest,
    /// Dropping this wakes the call, which then looks for its verdict.
    _decided: oneshot::Sender<()>,
}

/// Counts a call as one of those that its run has in flight.
pub(crate) struct CallPermit {
    _permits: Vec<OwnedSemaphorePermit>,
}

pub(crate) struct InnerCall {
    pub(super) context: Arc<RunContext>,
    pub(super) number: u32,
    /// The length of the journal up to and including the step that asked for this call.
    journal_length: usize,
    is_withheld: AtomicBool,
    /// If the saved script or agent that this calls has stopped without ending, what that child waits for.
    unfinished_child: Mutex<Option<Vec<ScriptWait>>>,
}

/// How a call came back.
pub(super) enum Outcome {
    /// The script gets this value or error.
    Answered(Result<JsonText, Fault>),
    /// The run was stopping, so the call was not sent.
    Withheld,
    /// The call is of a saved script or an agent, which now waits.
    Waits(Vec<ScriptWait>),
    /// The call met an error that the script must not handle, such as a failure of the store.
    Broke(Error),
}

impl RunContext {
    /// Whether a request needs a run-once key. A call of a saved script always does, since the key is how its run is
    /// found again.
    pub(super) fn is_keyed(&self, request: &Request) -> bool {
        let Operation::Call(id) = &request.operation else { return request.operation == Operation::Agent };
        let visible = self.view.get(id);
        visible
            .is_some_and(|it| it.action.effect() != Effect::Read || it.tool.definition().source.makes_runs())
    }

    /// The run or session to wake for this run: its outermost ancestor, or the run itself if it has none.
    pub(super) fn outermost(&self) -> &Job {
        &self.origin.ancestors[0]
    }

    pub(super) async fn stopped(&self) -> Stopping {
        let mut stopping = self.stopping.subscribe();
        stopping.wait_for(Option::is_some).await.ok().and_then(|why| *why).unwrap_or(Stopping::ForNow)
    }
}

impl InnerCall {
    pub(super) async fn make(
        context: Arc<RunContext>,
        number: u32,
        journal_length: usize,
        request: Request,
    ) -> Outcome {
        let (is_withheld, unfinished_child) = Default::default();
        let call = Arc::new(Self { context, number, journal_length, is_withheld, unfinished_child });
        let answer = if call.context.is_keyed(&request) {
            call.answer(&request).await
        } else {
            // A read is abandoned when the run stops, since nothing will use its result.
            tokio::select! {
                biased;
                answer = call.answer(&request) => answer,
                _ = call.context.stopped() => return Outcome::Withheld,
            }
        };
        let child = call.unfinished_child.lock().take();
        match (answer, child) {
            (_, Some(waits)) if !waits.is_empty() => Outcome::Waits(waits),
            (Err(_), None) if call.is_withheld.load(Ordering::SeqCst) => Outcome::Withheld,
            (Err(error), Some(_)) => Outcome::Broke(error),
            (Err(error), None)
                if matches!(
                    error.code(),
                    ErrorCode::Store | ErrorCode::Busy | ErrorCode::KeyReused | ErrorCode::Unconfirmed
                ) =>
            {
                Outcome::Broke(error)
            }
            (answer, _) => Outcome::Answered(answer.map_err(Fault::from).flatten()),
        }
    }

    /// Makes the call. The inner error is a failure that the tool itself reports.
    async fn answer(self: &Arc<Self>, request: &Request) -> Result<Result<JsonText, Fault>> {
        let RunContext { id, view, caller, origin, beginning, .. } = &*self.context;
        let toolbox = &view.0.toolbox;
        let parsing = async { Input::parse(&request.input, toolbox.limits()) };
        let input = toolbox.aside(Weight::of_input(request.input.as_str().len()), parsing).await?;
        let action = match &request.operation {
            Operation::Search => {
                return toolbox.aside(Weight::Heavy, lookup::search(view, input, true)).await.map(Ok);
            }
            Operation::Describe => {
                return toolbox.aside(Weight::Heavy, lookup::describe(view, input, true)).await.map(Ok);
            }
            Operation::Agent => return Box::pin(self.give_task(&request.input)).await,
            Operation::Sleep | Operation::Ask => {
                return Err(Error::new(ErrorCode::Usage, "a pause is no call"));
            }
            Operation::Call(action) => action,
        };
        let mut call =
            CallRequest::new(action, input).with_caller(caller.clone()).with_origin(origin.clone());
        if self.context.is_keyed(request) {
            call = call.with_key(format!("run-{id}-{}", self.number).parse()?);
        }
        if beginning.is_reading_only {
            call = call.reading_only();
        }
        let result = view.call_boxed(call.within(self.clone())).await?;
        let weight = Weight::of_result(result.as_json().as_str().len());
        Ok(toolbox.aside(weight, async { value_of(action, &result) }).await)
    }

    pub(crate) fn run(&self) -> &RunId {
        &self.context.id
    }

    /// Waits until a person has approved the call, together with the others that wait, and says who that was.
    pub(crate) async fn approval(&self, mut request: ApprovalRequest, digest: Digest) -> Result<Arc<str>> {
        approvals::check_size(&request)?;
        request.run = Some(self.context.id.clone());
        loop {
            let verdict = self.context.verdicts.lock().get(&self.number).cloned();
            if let Some((_, approver)) = verdict.filter(|(shown, _)| *shown == digest) {
                return approver.ok_or_else(|| approvals::denial(&request));
            }
            let (decided, decision) = oneshot::channel();
            let number = self.number;
            let shown = request.clone();
            let digest = digest.clone();
            let _ = self.context.unapproved.send(Unapproved {
                number,
                request: shown,
                digest,
                _decided: decided,
            });
            tokio::select! {
                biased;
                why = self.context.stopped() => return Err(match (why, self.withhold()) {
                    (Stopping::ToWait, _) => approvals::refusal(&request, "waits for a person's approval"),
                    (_, stopped) => stopped,
                }),
                _ = decision => {}
            }
        }
    }

    /// Waits until the call may be sent: its run has room for another call, and if it `is_keyed`, the journal up to its
    /// request is on the disk.
    pub(crate) async fn place(&self, tool: Option<&Tool>, is_keyed: bool) -> Result<CallPermit> {
        let RunContext { family, journal, beginning, view, .. } = &*self.context;
        let waiting = async {
            if is_keyed {
                journal.make_durable(self.journal_length).await?;
            }
            let of_tool = tool.and_then(|tool| {
                let (most, mut places) =
                    (at_once(tool.definition().source.rate_limit)?, family.places_of_tools.lock());
                Some(
                    places.entry(tool.id().clone()).or_insert_with(|| Arc::new(Semaphore::new(most))).clone(),
                )
            });
            // A saved script takes no permit, since its own calls need them.
            let needs_place = !tool.is_some_and(|tool| tool.definition().source.makes_runs());
            let mut permits = Vec::new();
            for places in of_tool.into_iter().chain([family.places.clone()]).filter(|_| needs_place) {
                permits.extend(places.acquire_owned().await);
            }
            if let Some(token) = &beginning.token {
                token.check(view.toolbox()).await?;
            }
            Ok(CallPermit { _permits: permits })
        };
        tokio::select! {
            biased;
            _ = self.context.stopped() => Err(self.withhold()),
            place = waiting => place,
        }
    }

    pub(super) fn withhold(&self) -> Error {
        self.is_withheld.store(true, Ordering::SeqCst);
        Error::new(ErrorCode::Cancelled, format!("run {} stopped before this call was sent", self.context.id))
    }

    /// Refuses the call if what allowed its script to run has been taken away.
    pub(crate) fn admit(&self, newest: &Manifest) -> Result<()> {
        let view = &self.context.view;
        let loadout = view.current_loadout(newest);
        let (is_granted, what) = match &self.context.beginning.warrant {
            Warrant::Owner => return Ok(()),
            Warrant::Scripts => (view.allows_scripts(newest), "scripts".to_owned()),
            Warrant::Action(id) => {
                view.0.toolbox.0.state.admit(newest, id.tool())?;
                let exposure = view.get(id.as_str()).and_then(|visible| loadout.exposure_of(&visible.action));
                (exposure.is_some_and(|how| how != Exposure::Hidden), format!("`{id}`"))
            }
        };
        if is_granted {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("the loadout no longer grants {what}"))
            .with_hint("ask the user to grant it again"))
    }

    /// The error for a saved script that this call began, and that has not returned a value.
    pub(crate) fn child_stopped(&self, child: ScriptRun) -> Error {
        let name = child.action.as_ref().map(ToString::to_string).unwrap_or_default();
        let error = match (child.error.clone(), child.state) {
            (Some(fault), _) => Error::from(fault).context(format_args!("`{name}`")),
            (None, ScriptState::Waiting) => Error::new(ErrorCode::NotApproved, format!("`{name}` waits")),
            (None, state) => Error::new(ErrorCode::Cancelled, format!("the run of `{name}` is {state}")),
        };
        if child.state.has_ended() { error } else { self.child_is_unfinished(child.waits, error) }
    }

    /// Marks the child as unfinished, so that the script never sees `error`. If `waits` is empty, the run stops with
    /// that error and can be resumed later.
    pub(super) fn child_is_unfinished(&self, waits: Vec<ScriptWait>, error: Error) -> Error {
        *self.unfinished_child.lock() = Some(waits);
        error
    }
}

/// What a script gets for a result: its structured content, or else its text, or else its blocks.
fn value_of(action: &str, result: &ToolResult) -> Result<JsonText, Fault> {
    if result.is_error() {
        let code = result.meta(ToolResult::ERROR_CODE).unwrap_or(ErrorCode::ToolError);
        let mut error = Error::new(code, format!("`{action}` failed: {}", results::main_text(result)));
        if let Some(status) = result.meta(ToolResult::HTTP_STATUS) {
            error = error.with_http_status(status);
        }
        return Err(error.into());
    }
    if let Some(structured) = result.structured_content() {
        return Ok(match result.meta::<String>(ToolResult::NOTE) {
            Some(note) if structured.is_object() => results::with_note_first(&structured, &note),
            _ => structured,
        });
    }
    // A script would mistake a truncated result for the whole.
    if result.is_truncated() {
        let message = format!("`{action}` ran, and its result is longer than the tool's maxOutputBytes");
        return Err(Error::new(ErrorCode::TooLarge, message)
            .with_hint("ask for less, or raise that limit")
            .into());
    }
    let (text, blocks) = (result.joined_text(), result.content());
    let is_text = !text.is_empty() || blocks.iter().all(|block| block.members().contains_key("text"));
    Ok(JsonText::from_value(&if is_text { text.into() } else { serde_json::json!(blocks) }))
}
