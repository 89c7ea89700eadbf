//! Generated scripts, stopped anywhere and replayed.
//!
//! Each call's input holds all that the script has seen: answers, winners of races, the clock and random numbers. The
//! script returns those inputs. So if a replay did anything else, its value would not be what the tool was sent.

use std::{
    collections::BTreeSet,
    sync::{Arc, Mutex},
};

use kitbag::{
    ActionDefinition, JsonText, QuickJs, ScriptRequest, ScriptState, SystemTool, ToolResult, Toolbox,
    ViewRequest,
};
use kitbag_contract::{MemoryCredentials, MemoryStore};
use proptest::{
    prelude::*,
    test_runner::{RngSeed, TestRunner},
};
use serde_json::{Value, json};
use tokio::sync::Notify;

use crate::support::KITBAG;

const PRELUDE: &str = "let seen = 0; const sent = [];
    const mix = value => { for (const it of JSON.stringify(value)) seen = (seen * 31 + it.charCodeAt(0)) % 1000003 };
    const write = slowness => {
        const input = { number: sent.length, seen, slowness };
        sent.push(input);
        return tools.probe.write(input).catch(error => error.code).then(answer => (mix(answer), answer));
    };
    const read = slowness => tools.probe.read({ slowness }).then(answer => (mix(answer), answer));";

/// An expression that gives a promise.
fn work() -> impl Strategy<Value = String> {
    let leaf = prop_oneof![
        3 => (0..6).prop_map(|slowness| format!("write({slowness})")),
        2 => (0..6).prop_map(|slowness| format!("read({slowness})")),
        1 => Just("Promise.resolve(mix([Math.random(), Date.now(), new Date(), crypto.randomUUID()]))".to_owned()),
    ];
    leaf.prop_recursive(3, 14, 4, |inner| {
        let several = || prop::collection::vec(inner.clone(), 2..4);
        prop_oneof![
            several().prop_map(|all| format!("Promise.all([{}])", all.join(", "))),
            several().prop_map(|all| format!("Promise.race([{}]).then(it => mix([it]))", all.join(", "))),
            several().prop_map(|all| format!("(async () => {{ await {} }})()", all.join("; await "))),
            (inner.clone(), inner.clone())
                .prop_map(|(a, b)| format!("(Math.random() < 0.5 || seen % 3 ? {a} : {b})")),
        ]
    })
}

#[derive(Clone, Default)]
struct World {
    store: MemoryStore,
    credentials: MemoryCredentials,
    /// Every call that has reached the tool, and whether it was a write.
    calls: Arc<Mutex<Vec<(bool, Value)>>>,
}

impl World {
    /// A toolbox whose tool notifies `stop` after `calls` more calls. Each of the tool's answers is different.
    fn toolbox(&self, calls: usize, stop: &Arc<Notify>) -> Toolbox {
        let at = self.calls.lock().unwrap().len().saturating_add(calls);
        let tool = ["read", "write"].into_iter().fold(
            SystemTool::new("probe".parse().unwrap(), "A probe"),
            |tool, name| {
                let (all, stop) = (self.calls.clone(), stop.clone());
                let action = ActionDefinition::new(name.parse().unwrap(), name)
                    .with_effect(if name == "read" { kitbag::Effect::Read } else { kitbag::Effect::Write });
                let action =
                    action.with_input_schema(&json!({ "type": "object", "additionalProperties": true }));
                tool.action(action, move |call| {
                    let input: Value = serde_json::from_str(call.input.to_json().as_str()).unwrap();
                    let (slowness, mut all) = (input["slowness"].as_u64().unwrap(), all.lock().unwrap());
                    all.push((name == "write", input));
                    let answer = JsonText::from_value(&json!({ "answer": all.len() }));
                    if all.len() == at {
                        stop.notify_one();
                    }
                    async move {
                        tokio::time::sleep(std::time::Duration::from_millis(slowness)).await;
                        Ok(ToolResult::structured(&answer))
                    }
                })
            },
        );
        let builder = Toolbox::builder(Arc::new(self.store.clone()))
            .credential_store(Arc::new(self.credentials.clone()));
        builder.system_tool(tool).script_engine(QuickJs::in_program(KITBAG)).build().unwrap()
    }

    /// Runs in a runtime of its own until `calls` more have come, and gives the value if the run is done by then.
    /// Dropping that runtime simulates a crash.
    fn run(&self, code: &str, calls: usize, crashes: bool) -> Option<Value> {
        tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap().block_on(async {
            let stop = Arc::new(Notify::new());
            let view = self.toolbox(calls, &stop).prepare(ViewRequest::default()).await.unwrap();
            let request = ScriptRequest::new(code).with_key("k".parse().unwrap());
            let stopped = async move { stop.notified().await };
            let run = match crashes {
                false => view.run_script(request.interrupted_by(stopped)).await.unwrap().run,
                true => tokio::select! {
                    () = stopped => return None,
                    answer = view.run_script(request) => answer.unwrap().run,
                },
            };
            assert!(matches!(run.state, ScriptState::Done | ScriptState::Abandoned), "{run:#?}");
            run.value.map(|value| serde_json::from_str(value.as_str()).unwrap())
        })
    }
}

#[test]
fn a_run_that_is_stopped_anywhere_makes_the_same_calls_and_gives_the_same_value() {
    let config = ProptestConfig {
        cases: 60,
        rng_seed: RngSeed::Fixed(19),
        failure_persistence: None,
        ..ProptestConfig::default()
    };
    let (scripts, stops) =
        (prop::collection::vec(work(), 1..4), prop::collection::vec((1..5_usize, any::<bool>()), 1..5));
    let replays = std::cell::Cell::new(0);
    let outcome = TestRunner::new(config).run(&(scripts, stops), |(steps, stops)| {
        let code = format!("{PRELUDE}\nawait {};\nreturn {{ sent, seen }}", steps.join("; await "));
        let world = World::default();
        let early = stops.iter().find_map(|&(calls, crashes)| {
            let value = world.run(&code, calls, crashes);
            replays.set(replays.get() + usize::from(value.is_none()));
            value
        });
        let value = early.or_else(|| world.run(&code, usize::MAX, false)).unwrap();
        prop_assert_eq!(Some(value.clone()), world.run(&code, usize::MAX, false));

        let calls = world.calls.lock().unwrap();
        let writes: Vec<_> = calls.iter().filter(|(is_write, _)| *is_write).map(|(_, input)| input).collect();
        let numbers: BTreeSet<_> = writes.iter().map(|input| input["number"].as_u64().unwrap()).collect();
        prop_assert_eq!(numbers.len(), writes.len(), "a write was sent twice");
        // The loser of a race can write after the script has returned.
        let sent = value["sent"].as_array().unwrap();
        for write in writes {
            prop_assert_eq!(sent.get(write["number"].as_u64().unwrap() as usize).unwrap_or(write), write);
        }
        // Only a crash can come between a write's claim and its tool.
        prop_assert!(
            stops.iter().any(|stop| stop.1) || (0..sent.len() as u64).all(|it| numbers.contains(&it))
        );
        Ok(())
    });
    outcome.unwrap_or_else(|failure| panic!("{failure}"));
    assert!(replays.get() > 60, "only {} runs were stopped", replays.get());
}
