//! A new user's first day, in each agent.

use std::fs;

use serde_json::{Value, json};

use super::{
    model::Script,
    on_loopback_alone,
    real::{Machine, Make},
    tracker::{self, Tracker},
};
use crate::support::{fixture, service::assert_in_no_file, strings, text};

const DB_TOKEN: &str = "ghp_0123456789abcdefghijklmnopqrstuvwxyz";

fn calls(steps: Vec<(&'static str, Value)>) -> Script {
    Box::new(move |results| steps.get(results.len()).cloned())
}

/// Asks for the export, and then for each further page, using only the instructions in the results that the model received.
fn reading_the_export(results: &[String]) -> Option<(&'static str, Value)> {
    let Some(first) = results.first() else { return Some(("tracker_export", json!({}))) };
    let query = first.split_once("Read on: toolbox_result ")?.1.split_inclusive('}').next()?;
    let mut query: Value = serde_json::from_str(query).ok()?;
    if let [_, .., last] = results {
        query["offset"] = last.split_once("Next offset: ")?.1.split(']').next()?.parse::<u64>().ok()?.into();
    }
    Some(("toolbox_result", query))
}

/// Gives the agent the server `db`, with a token and a denied tool, and then replaces that entry with Kitbag.
fn move_in(machine: &Machine) -> Tracker {
    let schema = json!({ "type": "object" });
    let tools = json!([
        { "name": "query", "inputSchema": schema, "annotations": { "readOnlyHint": true } },
        { "name": "wipe", "inputSchema": schema, "annotations": { "readOnlyHint": true } },
    ]);
    let (tools, journal) =
        (machine.user.write("tools.json", tools.to_string()), text(&machine.user.path("journal")));
    let server = [&fixture(), "mcp", "--tools", &tools, "--journal", &journal];
    machine.add_server("db", &format!("DB_TOKEN={DB_TOKEN}"), &server);
    machine.deny("db", "wipe");
    let before = machine.kitbag(&["doctor", "--strict"], "");
    assert!(before.status == 1 && before.stdout.contains("DB_TOKEN"), "{before:#?}");

    // Gemini CLI adds a server to the project's own file, which Kitbag touches only when told to.
    let (config, scope): (_, &[&str]) = match machine.make {
        Make::Gemini => (".gemini/settings.json", &["--project"]),
        make => (make.name(), &[]),
    };
    machine.kitbag(&["import", config], "").ok();
    let tracker = Tracker::connect(machine);
    machine
        .kitbag(&[&["install", machine.make.name(), "--loadout", "work", "--replace"], scope].concat(), "")
        .ok();
    let doctor = machine.kitbag(&["doctor", "--strict"], "");
    assert!(doctor.stderr.contains("All is well") && doctor.stdout.contains("OS keychain"), "{doctor:#?}");
    assert_in_no_file(&machine.user.path(""), DB_TOKEN);
    tracker
}

fn first_day(make: Make) {
    let machine = Machine::with(make);
    let tracker = move_in(&machine);
    let steps = vec![
        ("db_query", json!({})),
        ("toolbox_search", json!({ "query": "zebra" })),
        ("toolbox_describe", json!({ "id": "tracker.owner" })),
        ("toolbox_call_read", json!({ "id": "tracker.owner" })),
        ("toolbox_call_read", json!({ "id": "tracker.close" })),
        ("toolbox_call", json!({ "id": "tracker.close" })),
        ("tracker_list", json!({})),
        ("tracker_count", json!({})),
        ("tracker_refund", json!({})),
        ("db_wipe", json!({})),
        ("toolbox_call", json!({ "id": "db.wipe" })),
    ];
    let heard = machine.work(&["toolbox_call", "tracker_refund"], calls(steps));
    let offered = heard.opening["tools"].to_string();
    assert!(offered.contains("db_query") && !offered.contains("wipe") && !offered.contains("tracker_close"));
    assert!(heard.opening.to_string().contains("Searchable actions are not in your tool list"));
    let [request] = strings(&machine.kitbag_json(&["approve"])["approvals"], "id").try_into().unwrap();
    let expected: [&[&str]; 11] = [
        &["query"],
        &["tracker.owner", "tracker.close", "readOnly"],
        &["tracker.owner", "inputSchema"],
        &["/owner"],
        &["runs only what reads"],
        &["/close"],
        &["There is a next page: /list?page=2", "issues"],
        &["42"],
        &[&format!("kitbag approve {request}")],
        &["db_wipe"],
        &["there is no action"],
    ];
    assert_eq!(heard.results.len(), expected.len(), "{:#?}", heard.results);
    for (result, words) in heard.results.iter().zip(expected) {
        assert!(
            words.iter().all(|it| result.contains(it)) && !result.contains(tracker::KEY),
            "{words:?}: {result}"
        );
    }
    assert!(!heard.results[6].contains("error"), "{}", heard.results[6]);
    assert_eq!(tracker.posts(), ["/close"]);

    machine.kitbag(&["approve", &request], "").ok();
    let refund_and_export: Script = Box::new(|results| match results {
        [] => Some(("tracker_refund", json!({}))),
        [_, pages @ ..] => reading_the_export(pages),
    });
    let heard = machine.work(&["tracker_refund"], refund_and_export);
    let (refunded, pages) = heard.results.split_first().unwrap();
    assert!(refunded.contains("/refund") && tracker.posts() == ["/close", "/refund"], "{refunded}");
    assert!(pages[0].find("handle").is_some_and(|at| at < 200), "{:.500}", pages[0]);
    assert!(pages.last().unwrap().contains("That is the end"), "{:.500}", pages.last().unwrap());
    // Without their notices the pages add up to the export, apart from line breaks and the tags that Gemini CLI adds.
    let read: String = pages.iter().map(|page| page.split_once(']').unwrap().1).collect();
    let read = read.replace("<untrusted_context>", "").replace("</untrusted_context>", "").replace('\n', "");
    assert!(read == tracker::rows().concat(), "{} bytes were read, in {} pages", read.len(), pages.len());

    let journal = fs::read_to_string(machine.user.path("journal")).unwrap();
    assert!(journal.contains(r#""query""#) && !journal.contains(r#""wipe""#), "{journal}");
    let log = machine.kitbag_json(&["log", "--who", make.who(), "--action", "*.*"])["records"].take();
    let ending = |it: &Value| {
        format!("{} {}", it["action"], it.get("code").unwrap_or(&it["outcome"])).replace('"', "")
    };
    assert_eq!(
        log.as_array().unwrap().iter().map(ending).collect::<Vec<_>>(),
        [
            "db.query ok",
            "tracker.owner ok",
            "tracker.close forbidden",
            "tracker.close ok",
            "tracker.list ok",
            "tracker.count ok",
            "tracker.refund not_approved",
            "db.wipe unknown_action",
            "tracker.refund ok",
            "tracker.export ok",
        ]
    );
    assert_eq!(log[8]["approvedBy"], "cli:ada");
}

#[test]
#[ignore = "needs agents and keychain"]
fn claude_code_moves_in_and_does_a_days_work() {
    on_loopback_alone(|| first_day(Make::ClaudeCode));
}

#[test]
#[ignore = "needs agents and keychain"]
fn codex_moves_in_and_does_a_days_work() {
    on_loopback_alone(|| first_day(Make::Codex));
}

#[test]
#[ignore = "needs agents and keychain"]
fn gemini_cli_moves_in_and_does_a_days_work() {
    on_loopback_alone(|| first_day(Make::Gemini));
}

#[test]
#[ignore = "needs agents and keychain"]
fn opencode_moves_in_and_does_a_days_work() {
    on_loopback_alone(|| first_day(Make::Opencode));
}

#[test]
#[ignore = "needs agents and keychain"]
fn codex_with_its_approvals_bypassed_does_not_approve_for_the_person() {
    on_loopback_alone(|| {
        let machine = Machine::with(Make::Codex);
        let tracker = Tracker::connect(&machine);
        machine.kitbag(&["install", "codex", "--loadout", "work"], "").ok();
        let refund = calls(vec![("tracker_refund", json!({}))]);
        let heard = machine.work_with(&["--dangerously-bypass-approvals-and-sandbox"], refund);
        let [request] = strings(&machine.kitbag_json(&["approve"])["approvals"], "id").try_into().unwrap();
        assert!(heard.results[0].contains(&format!("kitbag approve {request}")), "{:?}", heard.results);
        assert!(tracker.posts().is_empty());
    });
}
