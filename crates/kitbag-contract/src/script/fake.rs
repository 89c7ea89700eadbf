//! An engine whose scripts are Rust functions. It panics if it is used in a way that the port does not allow.

use std::{
    collections::{HashMap, VecDeque},
    sync::{Arc, Mutex},
    time::Duration,
};

use futures_util::{FutureExt, future::BoxFuture};
use kitbag_core::{Error, ErrorCode, JsonText, Result};
use kitbag_ports::{
    Timestamp, async_trait,
    script::{Delivery, Event, Fault, Operation, Request, RunningScript, Script, ScriptEngine},
};
use tokio::sync::oneshot;

use crate::run::lock;

type Outcome = Result<JsonText, Fault>;
type Function = Arc<dyn Fn(FakeScript) -> BoxFuture<'static, Outcome> + Send + Sync>;

/// A script engine that runs the Rust function registered for a script's code. Any other code fails to parse.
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
    /// The script's clock, as the last delivery set it.
    time: Option<Timestamp>,
    /// The channel for each request's answer, by the request's number. It is `None` once the request is answered.
    requests: Vec<Option<oneshot::Sender<Outcome>>>,
}

impl FakeScriptEngine {
    /// Registers `function` to run in place of `code`.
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
    /// The script that was started.
    pub fn script(&self) -> &Script {
        &self.script
    }

    /// The time on the script's clock.
    pub fn now(&self) -> Timestamp {
        lock(&self.state).time.unwrap_or(self.script.time)
    }

    /// Logs a line.
    pub fn log(&self, line: &str) {
        lock(&self.state).events.push_back(Event::Logged(line.to_owned()));
    }

    /// Makes a request at once, as if on `line`, and gives a future of its answer.
    pub fn request(&self, operation: Operation, input: JsonText, line: u32) -> BoxFuture<'static, Outcome> {
        let ((answer, answered), mut state) = (oneshot::channel(), lock(&self.state));
        state.events.push_back(Event::Requested(Request::new(operation, input, Some(line))));
        state.requests.push(Some(answer));
        async move {
            answered.await.expect("a script ends before its requests do").map_err(|it| it.at(Some(line)))
        }
        .boxed()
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
        lock(&script.state).events.push_back(first);
        Ok(Box::new(Running { script, function, work: None, is_idle: false }))
    }
}

struct Running {
    script: FakeScript,
    /// The function to run, until the first advance.
    function: Option<Function>,
    /// The function's future, from the first advance until it ends.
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
                lock(&self.script.state).time = Some(now);
                let open = lock(&self.script.state).requests.get_mut(request as usize).and_then(Option::take);
                // The function may have stopped waiting for this answer.
                let _ = open.expect("a delivery answers an open request").send(outcome);
            }
            _ => panic!("each advance has a delivery, but for the first"),
        }
        let outcome = self.work.as_mut().and_then(|work| tokio::task::unconstrained(work).now_or_never());
        if outcome.is_some() {
            self.work = None;
        }
        lock(&self.script.state).events.extend(match outcome {
            None => vec![Event::Idle],
            Some(Ok(value)) => vec![Event::Returned(Some(value)), Event::Idle],
            Some(Err(fault)) => vec![Event::Failed(fault)],
        });
        Ok(())
    }

    async fn next_event(&mut self) -> Result<Event> {
        let event = lock(&self.script.state)
            .events
            .pop_front()
            .expect("a script that is idle or has failed has no events");
        self.is_idle = event == Event::Idle;
        Ok(event)
    }
}
