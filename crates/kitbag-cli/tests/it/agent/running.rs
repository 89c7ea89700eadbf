//! Runs without a terminal: their output, their limits, waiting for a person, and the `session` commands.

use serde_json::json;

use super::{asks, follow_hint, last, paid, pays, says, shopper};
use crate::support::{User, strings};

#[test]
fn stdout_has_the_answer_alone_and_stderr_the_rest() {
    let mut first = pays(5);
    first["content"] = "Paying\u{1b}[2J now".into();
    let (user, shop, model) = shopper(vec![first, says("Paid."), says("Five.")]);
    let ran = user.feed(&["run", "-", "--instructions", "Be brief"], "\u{feff}Pay five\r\n");
    let id = last(&user)["id"].as_str().unwrap().to_owned();
    let told = format!(
        "Session {id}, with mock\nPaying\\u001b[2J now\n> shop_pay {{\"amount\":5}}\n\
         Session {id}: done, 2 requests, 220 tokens, $0.004\n"
    );
    assert_eq!((ran.status, &*ran.stdout, &ran.stderr), (0, "Paid.\n", &told));
    assert_eq!(user.json(&["log", "--tool", "shop"])["records"][0]["who"], format!("session {id}"));

    let followed = user.json(&["run", "How much?", "--session", &id[..12]]);
    assert_eq!((&followed["id"], &followed["text"]), (&json!(id), &json!("Five.")));
    assert_eq!(followed["usage"], json!({ "requests": 3, "tokens": 330, "cost": 0.006, "estimated": false }));
    let messages = model.requests()[2]["messages"].take();
    assert!(
        messages[0]["content"].as_str().unwrap().ends_with("Be brief")
            && messages[1]["content"] == "Pay five"
    );

    let shown = user.ok(&["session", "show", &id]);
    for words in
        ["user:\n  Pay five", "model calls shop_pay", "shop_pay answers:", "tool_calls  100  10   $0.002"]
    {
        assert!(shown.contains(words), "{words} in {shown}");
    }
    assert_eq!((user.ok(&["session", "resume", "last"]), paid(&shop)), ("Five.\n".to_owned(), vec![5]));
}

#[test]
fn with_a_schema_stdout_is_an_object_that_fits_it() {
    let (user, _shop, _model) =
        shopper(vec![says("Paid."), says("{}"), says(r#"{"sum":18446744073709551617}"#)]);
    let file = user.write("schema.json", "\u{feff}{\"type\": \"object\", \"required\": [\"sum\"]}");
    assert_eq!(user.ok(&["run", "Pay", "--schema", &file]), "{\"sum\":18446744073709551617}\n");
}

#[test]
fn a_mistake_is_refused_before_anything_is_stored_or_sent() {
    User::new().run(&["run", "Pay"]).fails(3, "there is no model yet");
    let (user, _shop, model) = shopper(Vec::new());
    user.ok(&["model", "add", "free", "--openai", &model.server.url("/v1"), "--model", "m", "--no-key"]);
    for (args, status, words) in [
        (&["run", " "][..], 2, "the task is empty"),
        (&["run", "Pay", "--schema", r#"{"type":"text"}"#], 2, "is not valid"),
        (&["run", "Pay", "--schema", "none.json"], 2, "does not exist"),
        (&["run", "Pay", "--max-cost", "1,5"], 2, "not an amount"),
        (&["run", "Pay", "--max-cost", "1", "--model", "free"], 2, "has no price"),
        (&["run", "Pay", "--max-steps", "0"], 2, "--max-steps"),
        (&["run", "Pay", "--loadout", "carefull"], 3, "did you mean `careful`"),
        (&["run", "Pay", "--session", "last"], 3, "no session yet"),
        (&["session", "show", "../x"], 3, "no session `../x`"),
        (&["session", "resume"], 2, "ID"),
    ] {
        user.run(args).fails(status, words);
    }
    assert_eq!((user.json(&["session", "list"]), model.requests().len()), (json!({ "sessions": [] }), 0));
}

#[test]
fn each_bound_stops_a_run_that_can_go_on() {
    for (flag, low, high) in
        [("--max-steps", "2", "1"), ("--max-tokens", "200", "300"), ("--max-cost", "0.004", "1")]
    {
        let (user, shop, model) = shopper(vec![pays(1), pays(2), says("Paid.")]);
        let stopped = user.run(&["run", "Pay", flag, low]).fails(3, "kitbag session resume");
        assert_eq!((&*stopped.stdout, model.requests().len()), ("", 2));
        assert_eq!(user.ok(&["session", "resume", "last", flag, high]), "Paid.\n");
        assert_eq!(paid(&shop), [1, 2]);
    }
}

#[test]
fn a_run_that_needs_a_person_waits_and_names_the_next_commands() {
    let (user, shop, model) = shopper(vec![asks("How much?"), pays(5), says("Paid.")]);
    user.run(&["run", "Pay", "--loadout", "careful"]).fails(3, "--answer TEXT");
    assert_eq!(last(&user)["waits"], json!([{ "question": "How much?" }]));
    let waiting = user.run(&["session", "resume", "last", "--answer", "Five"]).fails(3, "\"amount\": 5");
    assert!(model.heard()[0].contains("Five") && paid(&shop).is_empty());
    assert_eq!((follow_hint(&user, &waiting.stderr), paid(&shop)), ("Paid.\n".to_owned(), vec![5]));
}

#[test]
fn a_session_is_named_by_any_unique_prefix_of_its_id() {
    let (user, _shop, _model) = shopper(vec![asks("What?")]);
    for task in ["One", "Two"] {
        user.run(&["run", task]).fails(3, "What?");
    }
    let ids = strings(&user.json(&["session", "list"])["sessions"], "id");
    user.run(&["session", "remove", &ids[0][..3]]).fails(2, "several sessions");
    user.ok(&["session", "cancel", &ids[1]]);
    assert_eq!(strings(&user.json(&["session", "list"])["sessions"], "state"), ["waiting", "cancelled"]);
    user.ok(&["session", "remove", "last"]);
    assert_eq!(user.json(&["session", "show", &ids[0][..3]])["session"]["title"], "One");
}
