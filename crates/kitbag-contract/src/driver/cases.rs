//! The cases of the driver suites. Each panics if the driver breaks the contract.

use std::{collections::BTreeSet, mem::discriminant, sync::Arc};

use kitbag_core::{ErrorCode, Source, SourceKind, Tool};
use kitbag_ports::Launch;

use super::{
    DriverHarness, Probe, ProgressHarness,
    rig::{Rig, assert_echo, assert_failed_after_arrival, uncaptured},
};
use crate::{RecordingCaller, run::until};

/// The engine picks a driver by `handles`, which looks at the kind of source alone. A driver that claims another kind
/// takes those tools away from their own driver.
pub async fn handles_its_own_tools(harness: impl DriverHarness) {
    assert!(harness.driver().handles(&harness.tool().source));
    assert!(harness.driver().handles(&harness.unreachable_tool().source));

    let sources = [
        r#"{ "type": "cli", "command": "program" }"#,
        r#"{ "type": "api", "baseUrl": "https://tool.invalid" }"#,
        r#"{ "type": "graphql", "url": "https://tool.invalid" }"#,
        r#"{ "type": "mcp", "command": "server" }"#,
        r#"{ "type": "files", "root": "folder" }"#,
    ];
    let sources =
        sources.map(|text| serde_json::from_str::<Source>(text).expect("the suite's sources are valid"));
    let mut system = sources[0].clone();
    system.kind = SourceKind::System;
    assert!(!harness.driver().handles(&system), "system tools are the engine's");
    let own_kind = discriminant(&harness.tool().source.kind);
    for other in sources.iter().filter(|source| discriminant(&source.kind) != own_kind) {
        assert_eq!(
            harness.driver().handles(other),
            harness.also_handles(other),
            "whether it handles {other:?}"
        );
    }
}

/// Only a tool whose actions are discovered has a capture, and a second discovery gives the same one.
pub async fn discovery_is_stable_and_has_distinct_names(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let capture = rig.running.discover().await.expect("a second discovery succeeds").capture;
    assert_eq!(capture.is_some(), harness.tool().is_discovered(), "only a discovered tool has a capture");
    assert_eq!(capture.as_ref(), rig.tool.capture().map(Arc::as_ref));
    let mut names = BTreeSet::new();
    for action in capture.iter().flat_map(|capture| &capture.actions) {
        assert!(names.insert(&action.name), "`{}` is discovered twice", action.name);
    }
    assert_eq!(harness.arrivals().await, 0, "discovery runs no action");
}

/// No shell, template or encoding gets to interpret the input.
pub async fn text_reaches_the_tool_and_returns_unchanged(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let long = "long ".repeat(4000) + "end";
    let texts =
        ["plain", "a  \"b\" 'c' \\d", "$(echo x) `y` $HOME; * | &", "{text} %41+?#", "é 漢 🧰\nb", &long];
    for text in texts {
        rig.assert_echoes(text).await;
    }
}

/// Answers of calls that run side by side are not mixed up.
pub async fn each_call_gets_its_own_answer(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let calls = (0..16).map(|number| format!("call {number} of many")).map(|text| {
        let call = rig.spawn(rig.prepare(harness.probe(Probe::Echo(&text))));
        (call, text)
    });
    for (call, text) in calls.collect::<Vec<_>>() {
        assert_echo(call.await.expect("the call does not panic"), &text);
    }
}

/// A failure that the tool reports is a result with `isError`, and the tool runs on.
pub async fn a_failure_of_the_tool_is_a_result(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let result = rig.call(Probe::Fail).await.expect("a failure that the tool reports is a result");
    assert!(result.is_error(), "the result lacks `isError`: {result:?}");
    assert!(rig.running.is_running());
    rig.assert_echoes("after a failure").await;
}

/// Calls run concurrently, so one that hangs does not block the next.
pub async fn a_hanging_call_blocks_no_other(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let hanging = rig.hang().await;
    rig.assert_echoes("beside a hanging call").await;
    assert!(!hanging.is_finished());
    rig.running.stop().await;
}

/// The tool is told of the cancellation, and other calls go on.
pub async fn dropping_a_call_cancels_it(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let (dropped, kept) = (rig.hang().await, rig.hang().await);
    dropped.abort();
    until(async || harness.hanging().await < 2).await;
    rig.assert_echoes("after a cancellation").await;
    assert_eq!(harness.hanging().await, 1, "the other call goes on");
    assert!(!kept.is_finished(), "the other call goes on");
    rig.running.stop().await;
}

/// A call that may have run is sent once, and its error does not invite a retry.
pub async fn a_call_that_died_is_neither_repeated_nor_called_unsent(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    assert_failed_after_arrival(&rig.call(Probe::Die).await);
    assert_eq!(harness.arrivals().await, 1, "the call is sent exactly once");
}

/// The start or the call fails, with a code that says that nothing ran, and with a next step.
pub async fn an_unreachable_tool_is_provably_not_run(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let tool = Tool::new(harness.unreachable_tool(), rig.tool.capture().cloned());
    let launch = Launch::new(Arc::new(tool.expect("the unreachable tool is valid")));
    let error = match harness.driver().start(launch).await {
        Err(error) => error,
        Ok(running) => {
            let call = rig.prepare(harness.probe(Probe::Echo("to nobody")));
            running.call(call).await.expect_err("an unreachable tool gives no result")
        }
    };
    assert!(matches!(error.code(), ErrorCode::StartFailed | ErrorCode::NotSent), "{error:?}");
    assert!(error.hint().is_some(), "the error names no next step: {error:?}");
}

/// A stop ends the tool's work, and nobody is left waiting for it.
pub async fn stopping_fails_calls_in_flight(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let call = rig.hang().await;
    rig.running.stop().await;
    assert_failed_after_arrival(&call.await.expect("the call does not panic"));
    until(async || harness.hanging().await == 0).await;
}

/// A stopped tool stays stopped.
pub async fn calls_after_a_stop_are_not_sent(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    assert!(rig.running.is_running());
    rig.running.stop().await;
    assert!(!rig.running.is_running());
    let error = rig.call(Probe::Die).await.expect_err("a stopped tool gives no result");
    assert_eq!(error.code(), ErrorCode::NotSent);
    assert_eq!(harness.arrivals().await, 0);
    assert!(!rig.running.is_running());
}

/// Stops may overlap and repeat, and none is reported as an ending.
pub async fn stopping_twice_is_harmless_and_silent(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    tokio::join!(rig.running.stop(), rig.running.stop());
    rig.running.stop().await;
    // Another start and call give a report from a background task time to arrive.
    Rig::start(&harness).await.assert_echoes("after a stop").await;
    assert_eq!(rig.endings(), 0, "a stop is no event");
}

/// Stopping one start of a tool leaves another running.
pub async fn two_starts_are_independent(harness: impl DriverHarness) {
    let (one, other) = (Rig::start(&harness).await, Rig::start(&harness).await);
    one.running.stop().await;
    assert!(other.running.is_running());
    other.assert_echoes("from the other").await;
}

/// No work goes on after a call and the tool's last handle are dropped together, without a stop.
pub async fn dropping_a_tool_ends_its_work(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let call = rig.hang().await;
    drop(rig);
    call.abort();
    until(async || harness.hanging().await == 0).await;
}

/// A server that cannot be started fails `start`, and not the first call.
pub async fn an_unreachable_server_fails_the_start(harness: impl DriverHarness) {
    let started = harness.driver().start(Launch::new(uncaptured(harness.unreachable_tool()))).await;
    assert_eq!(started.err().map(|error| error.code()), Some(ErrorCode::StartFailed));
}

/// A server that dies is reported once, takes no more calls, and can be started again.
pub async fn a_death_is_reported_once(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    assert_failed_after_arrival(&rig.call(Probe::Die).await);
    until(async || rig.endings() > 0).await;
    assert!(!rig.running.is_running(), "an ended tool is not running");
    let error = rig.call(Probe::Echo("too late")).await.expect_err("an ended tool gives no result");
    assert_eq!(error.code(), ErrorCode::NotSent);
    rig.running.stop().await;
    Rig::start(&harness).await.assert_echoes("after a death").await;
    assert_eq!(rig.endings(), 1);
}

/// Every call whose answer was lost is `uncertain`.
pub async fn a_death_leaves_every_call_in_flight_uncertain(harness: impl DriverHarness) {
    let rig = Rig::start(&harness).await;
    let hanging = rig.hang().await;
    for outcome in [rig.call(Probe::Die).await, hanging.await.expect("the call does not panic")] {
        assert_eq!(outcome.map_err(|error| error.code()), Err(ErrorCode::Uncertain));
    }
}

/// All progress has arrived, in order, when the call returns.
pub async fn progress_arrives_in_order_before_the_result(harness: impl ProgressHarness) {
    assert_progress(&harness, &Rig::start(&harness).await, 20).await;
}

/// Calls that run side by side each hear their own progress.
pub async fn progress_reaches_only_its_own_caller(harness: impl ProgressHarness) {
    let rig = Rig::start(&harness).await;
    tokio::join!(assert_progress(&harness, &rig, 3), assert_progress(&harness, &rig, 7));
}

async fn assert_progress<H: ProgressHarness>(harness: &H, rig: &Rig<'_, H>, steps: u32) {
    let caller = RecordingCaller::default();
    let mut call = rig.prepare(harness.progress(steps));
    call.caller = Arc::new(caller.clone());
    assert!(!rig.running.call(call).await.expect("the call succeeds").is_error());
    let done: Vec<_> = caller.reports().iter().map(|progress| progress.done).collect();
    assert_eq!(done.len(), steps as usize, "each step arrives once, before the result: {done:?}");
    assert!(done.is_sorted_by(|one, next| one < next), "progress arrives in order: {done:?}");
}
