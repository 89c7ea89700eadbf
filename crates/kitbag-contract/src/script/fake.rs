//! An engine whose scripts are Rust functions. It panics if it is used in a way that the port does not allow.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_ports::{
    Timestamp, async_trait,
    script::{Delivery, Event, Fault, Operation, Request, RunningScript, Script, ScriptEngine},
};
use tokio::sync::oneshot;

type Outcome = Result<JsonText, Fault>;
type Function = Arc<dyn Fn(FakeScript) -> BoxFuture<'static, Outcome> + Send + Sync>;

/// Runs a Rust function in place of each code that it has been given one for. Any other code does not parse.
#[derive(Clone, Default)]
pub struct FakeScriptEngine(HashMap<String, Function>);

/// What a function of a [`FakeScriptEngine`] can do. It may await nothing but its requests.
#[derive(Clone)]
pub struct FakeScript {
    script: Script,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    events: VecDeque<Event>,
    /// What the last delivery that had a time set the clock to.
    time: Option<Timestamp>,
    /// By a request's number, until it is answered.
    requests: Vec<Option<oneshot::Sender<Outcome>>>,
}

impl FakeScriptEngine {
    /// Has `function` stand for `code`.
    #[must_use]
    pub fn with<F>(mut self, code: &str, function: impl Fn(FakeScript) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Outcome> + Send + 'static,
    {
        self.0.insert(code.to_owned(), Arc::new(move |script| function(script).boxed()));
        self
    }
}

impl FakeScript {
    /// What it was started with.
    pub fn script(&self) -> &Script {
        &self.script
    }

    /// What its clock shows.
    pub fn now(&self) -> Timestamp {
        self.lock().time.unwrap_or(self.script.time)
    }

    /// Logs a line.
    pub fn log(&self, line: &str) {
        self.lock().events.push_back(Event::Logged(line.to_owned()));
    }

    /// Makes a request at once, as if on `line`, and gives a future of its answer.
    pub fn request(&self, operation: Operation, input: JsonText, line: u32) -> BoxFuture<'static, Outcome> {
        let ((answer, answered), mut state) = (oneshot::channel(), self.lock());
        state.events.push_back(Event::Requested(Request::new(operation, input, Some(line))));
        state.requests.push(Some(answer));
        async move {
            answered.await.expect("a script ends before its requests do").map_err(|it| it.at(Some(line)))
        }
        .boxed()
    }

    fn lock(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

#[async_trait]
impl ScriptEngine for FakeScriptEngine {
    async fn start(&self, script: Script) -> Result<Box<dyn RunningScript>> {
        let (function, script) =
            (self.0.get(&*script.code).cloned(), FakeScript { script, state: Arc::default() });
        let unknown = || Error::new(ErrorCode::ScriptError, "the fake has no function for this code");
        let last_line = script.script.code.lines().count().try_into().ok();
        let first = if function.is_some() {
            Event::Idle
        } else {
            Event::Failed(Fault::from(unknown()).at(last_line))
        };
        script.lock().events.push_back(first);
        Ok(Box::new(Running { script, function, work: None, is_idle: false }))
    }
}

struct Running {
    script: FakeScript,
    /// Until the first advance.
    function: Option<Function>,
    /// From then on, until it has ended.
    work: Option<BoxFuture<'static, Outcome>>,
    is_idle: bool,
}

#[async_trait]
impl RunningScript for Running {
    async fn advance(&mut self, delivery: Option<Delivery>, _: Duration) -> Result<()> {
        assert!(std::mem::take(&mut self.is_idle), "a script was advanced that was not idle");
        match (self.function.take(), delivery) {
            (Some(function), None) => self.work = Some(function(self.script.clone())),
            (None, Some(Delivery { request, outcome, time, .. })) => {
                let now = time.unwrap_or(self.script.now());
                self.script.lock().time = Some(now);
                let open = self.script.lock().requests.get_mut(request as usize).and_then(Option::take);
                // The function may no longer wait for it.
                let _ = open.expect("a delivery answers an open request").send(outcome);
            }
            _ => panic!("each advance has a delivery, but for the first"),
        }
        let outcome = self.work.as_mut().and_then(|work| tokio::task::unconstrained(work).now_or_never());
        self.work.take_if(|_| outcome.is_some());
        self.script.lock().events.extend(match outcome {
            None => vec![Event::Idle],
            Some(Ok(value)) => vec![Event::Returned(Some(value)), Event::Idle],
            Some(Err(fault)) => vec![Event::Failed(fault)],
        });
        Ok(())
    }

    async fn next_event(&mut self) -> Result<Event> {
        let event =
            self.script.lock().events.pop_front().expect("a script that is idle or has failed has no events");
        self.is_idle = event == Event::Idle;
        Ok(event)
    }
}
