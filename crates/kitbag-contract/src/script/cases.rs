//! The cases of the suites for script engines. Each panics if the engine breaks the contract.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, JsonText};
use kitbag_ports::{
    Timestamp,
    script::{Delivery, Event, Fault, Operation, Request, RunningScript, Script, ScriptEngine},
};

use super::samples::{CATCH, DICE, ECHO, NAP, RACE, RELAY, UNFINISHED};

const AMPLE_TIME: Duration = Duration::from_secs(600);

struct Started(Box<dyn RunningScript>);

impl Started {
    async fn of(engine: &impl ScriptEngine, script: Script) -> Self {
        let mut started = Self(engine.start(script).await.expect("the engine starts"));
        assert_eq!(started.events().await, [], "the script ran before it was advanced");
        started
    }

    /// The events until the script is idle, or up to its failure.
    async fn events(&mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while !matches!(events.last(), Some(Event::Failed(_))) {
            match self.0.next_event().await.expect("the engine works") {
                Event::Idle => break,
                event => events.push(event),
            }
        }
        events
    }

    async fn advance(&mut self, delivery: Option<Delivery>) -> Vec<Event> {
        self.0.advance(delivery, AMPLE_TIME).await.expect("the engine works");
        self.events().await
    }

    async fn answer(&mut self, request: u32, value: &str) -> Vec<Event> {
        self.advance(Some(Delivery::new(request, Ok(json(value))))).await
    }

    async fn refuse(&mut self, request: u32) -> Vec<Event> {
        let fault = Error::new(ErrorCode::RateLimited, "too fast").into();
        self.advance(Some(Delivery::new(request, Err(fault)))).await
    }
}

fn json(text: &str) -> JsonText {
    JsonText::parse(text).expect("the suite's JSON is valid")
}

fn requested(action: &str, input: &str, line: u32) -> Event {
    Event::Requested(Request::new(Operation::Call(action.to_owned()), json(input), Some(line)))
}

fn returned(value: &str) -> Event {
    Event::Returned(Some(json(value)))
}

#[track_caller]
fn failure(events: &[Event]) -> (ErrorCode, Option<u32>) {
    let [Event::Failed(Fault { code, line, .. })] = events else {
        panic!("it did not just fail: {events:?}")
    };
    (*code, *line)
}

/// Starting must run nothing, since the toolbox may start a script only to see whether it parses.
pub async fn nothing_runs_before_the_first_advance(engine: impl ScriptEngine) {
    let mut script = Script::new(ECHO);
    script.input = json(r#"{"day":"é"}"#);
    let events = Started::of(&engine, script).await.advance(None).await;
    assert_eq!(events, [Event::Logged("began".to_owned()), returned(r#"{"day":"é"}"#)]);
}

/// A syntax error is reported as the script's failure, with its line, and not as the engine's.
pub async fn code_that_does_not_parse_fails_at_once(engine: impl ScriptEngine) {
    let mut started = Started(engine.start(Script::new(UNFINISHED)).await.expect("the engine starts"));
    assert_eq!(failure(&started.events().await), (ErrorCode::ScriptError, Some(2)));
}

/// The order of deliveries decides a race, so a replay has the same winner. The loser can still be answered after the
/// script has returned.
pub async fn answers_arrive_in_the_order_of_their_deliveries(engine: impl ScriptEngine) {
    for winner in [0, 1] {
        let mut started = Started::of(&engine, Script::new(RACE)).await;
        assert_eq!(
            started.advance(None).await,
            [requested("a.first", "{}", 1), requested("a.second", "{}", 1)]
        );
        assert_eq!(started.answer(winner, "7").await, [returned("7")]);
        assert_eq!(started.answer(1 - winner, "8").await, []);
    }
}

/// The error that a script catches has Kitbag's error code.
pub async fn a_failed_request_can_be_caught(engine: impl ScriptEngine) {
    let mut started = Started::of(&engine, Script::new(CATCH)).await;
    started.advance(None).await;
    assert_eq!(started.refuse(0).await, [returned(r#""rate_limited""#)]);
}

/// An uncaught failure has the line of the call that failed.
pub async fn a_failure_that_is_not_caught_keeps_its_code_and_its_line(engine: impl ScriptEngine) {
    let mut started = Started::of(&engine, Script::new(RELAY)).await;
    started.advance(None).await;
    started.answer(0, "{}").await;
    assert_eq!(failure(&started.refuse(1).await), (ErrorCode::RateLimited, Some(2)));
}

/// Large integers stay exact, so that an id which passes through a script still names the same thing.
pub async fn large_integers_keep_every_digit(engine: impl ScriptEngine) {
    let ids = r#"{"ids":[9007199254740993,-18446744073709551617]}"#;
    let mut started = Started::of(&engine, Script::new(RELAY)).await;
    started.advance(None).await;
    assert_eq!(started.answer(0, ids).await, [requested("a.second", ids, 2)]);
    assert_eq!(started.answer(1, ids).await, [returned(ids)]);
}

/// The clock and the random numbers depend only on the script's time and seed, since a replay can come days later.
pub async fn the_clock_and_random_numbers_depend_on_the_script_alone(engine: impl ScriptEngine) {
    let mut thrown = Vec::new();
    for seed in [1, 1, 2] {
        let mut script = Script::new(DICE);
        (script.time, script.seed) = (Timestamp::from_second(86_400).expect("it is in range"), seed);
        let events = Started::of(&engine, script).await.advance(None).await;
        let [Event::Returned(Some(value))] = &events[..] else {
            panic!("it did not just return: {events:?}")
        };
        assert!(value.as_str().starts_with("[86400000,"), "the clock showed {value}");
        thrown.push(value.clone());
    }
    assert!(thrown[0] == thrown[1] && thrown[0] != thrown[2], "{thrown:?}");
}

/// The toolbox keeps the timers and asks the questions, and only its deliveries move the script's clock.
pub async fn a_sleep_and_a_question_are_requests_and_a_delivery_sets_the_clock(engine: impl ScriptEngine) {
    let asks = |operation, input, line| [Event::Requested(Request::new(operation, json(input), Some(line)))];
    let mut started = Started::of(&engine, Script::new(NAP)).await;
    assert_eq!(started.advance(None).await, asks(Operation::Sleep, r#"{"ms":5}"#, 1));
    let mut woken = Delivery::new(0, Ok(json("null")));
    woken.time = Timestamp::from_second(7).ok();
    assert_eq!(started.advance(Some(woken)).await, asks(Operation::Ask, r#"{"question":"Why?"}"#, 2));
    assert_eq!(started.answer(1, r#""So""#).await, [returned(r#"["So",7000]"#)]);
}

/// A script that could catch the memory limit would go on with a full heap.
pub async fn a_script_cannot_catch_the_limit_on_its_memory(engine: impl ScriptEngine) {
    let mut script =
        Script::new("try { for (const all = []; ; ) all.push([all.length]) } catch { } return 1");
    script.limits.script_memory_bytes = 4 << 20;
    let events = Started::of(&engine, script).await.advance(None).await;
    assert_eq!(failure(&events[events.len().saturating_sub(1)..]).0, ErrorCode::LimitExceeded);
}

/// The toolbox may have one thread, which has to stay free to end such a script.
pub async fn a_script_that_computes_holds_up_no_other(engine: impl ScriptEngine) {
    let mut endless = Started::of(&engine, Script::new("for (;;);")).await;
    let other = async { Started::of(&engine, Script::new(ECHO)).await.advance(None).await };
    tokio::select! {
        biased;
        events = endless.advance(None) => panic!("an endless loop gave {events:?}"),
        events = other => assert_eq!(events.last(), Some(&returned("{}"))),
    }
}
