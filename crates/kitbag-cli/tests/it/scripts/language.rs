//! What a script can count on, and how its mistakes are reported.

use serde_json::json;

use super::{answer, run, user_with_till, value};
use crate::support::User;

#[test]
fn a_script_joins_calls_and_prints_only_its_value() {
    let (user, till) = user_with_till();
    let code = "const { result } = await tools.till.orders({ count: input.count });
                const odd = result.filter(order => order.id % 2);
                console.log('odd:', odd.length);
                await Promise.all(odd.map(({ id }) => tools.call('till.refund', { order: id })));
                return odd.map(order => order.customer).join()";
    let ran = run(&user, code, &["count=4"]);
    assert_eq!((ran.status, &*ran.stdout, &*ran.stderr), (0, "customer-1,customer-3\n", "odd: 2\n"));
    assert_eq!(till.refunded(), [1, 3]);
}

#[test]
fn a_script_calls_command_lines_servers_and_folders_alike() {
    let user = User::new();
    user.add_fixture("my-server", &[]);
    user.write("notes/a.txt", "a note");
    user.apply(&json!({ "tools": [
        crate::support::command_tool("program", &["args", "word"]),
        { "id": "notes", "source": { "type": "files", "root": "notes" } },
    ] }));
    let code = "return JSON.stringify(await Promise.all([
                  tools.my_server.echo({ text: 'an echo' }), tools.program.run(), tools.notes.read({ path: 'a.txt' })]))";
    let got = value(&user, code, &[]).to_string();
    assert!(["an echo", "word", "a note"].iter().all(|it| got.contains(it)), "{got}");
}

#[test]
fn a_large_integer_keeps_every_digit_from_the_input_to_the_tool_and_back() {
    let (user, till) = user_with_till();
    let code = "return (await tools.till.refund({ order: input.id })).refunded.order + 2n";
    assert_eq!(run(&user, code, &["id=9007199254740993"]).ok(), "9007199254740995\n");
    assert_eq!(till.refunded(), [9_007_199_254_740_993]);
}

#[test]
fn a_value_that_would_change_on_its_way_to_a_tool_is_refused() {
    let (user, till) = user_with_till();
    for (order, words) in [
        ("9007199254740993", "write it as a BigInt"),
        ("Number('seven')", "is NaN"),
        ("Promise.resolve(1)", "an `await` is missing"),
    ] {
        let error =
            answer(&user, &format!("await tools.till.refund({{ order: {order} }})"), &[])["error"].take();
        assert!(error["message"].as_str().unwrap().contains(words), "{error}");
    }
    assert!(till.refunds().is_empty());
}

#[test]
fn a_failed_run_gives_its_line_its_message_and_its_calls() {
    let (user, _till) = user_with_till();
    let code = "await tools.till.orders({ count: 1 });\nawait tools.till.refund({ order: 1 });\nawait tools.till.refund({ order: -2 })";
    let error = answer(&user, code, &[])["error"].take();
    assert_eq!(
        (&error["line"], &error["status"], &error["code"]),
        (&json!(3), &json!(404), &json!("http_status"))
    );
    let calls = json!([
        { "action": "till.orders", "outcome": "ok" },
        { "action": "till.refund", "input": r#"{"order":1}"#, "outcome": "ok" },
        { "action": "till.refund", "input": r#"{"order":-2}"#, "outcome": "failed", "code": "http_status" },
    ]);
    assert_eq!(error["calls"], calls);
    assert!(run(&user, code, &[]).fails(1, "line 3").stderr.contains("2 ok, 1 failed"));
    assert!(user.ok(&["script", "show", "last"]).contains(r#"till.refund {"order":-2}"#));
}

#[test]
fn every_failure_of_a_call_can_be_caught_by_its_code() {
    let (user, _till) = user_with_till();
    let code = "const calls = [tools.till.refund({ order: -1 }), tools.till.refund({ order: 'x' }), tools.till.nothing()];
                return (await Promise.allSettled(calls)).map(({ reason }) => reason instanceof Error && reason.code)";
    assert_eq!(value(&user, code, &[]), json!(["http_status", "invalid_input", "unknown_action"]));
}

#[test]
fn a_call_that_is_not_awaited_is_made_and_its_failure_is_not_lost() {
    let (user, till) = user_with_till();
    assert_eq!(value(&user, "[1, 2].forEach(order => tools.till.refund({ order })); return 0", &[]), 0);
    assert_eq!(till.refunded(), [1, 2]);
    assert_eq!(answer(&user, "tools.till.refund({ order: -1 }); return 0", &[])["error"]["status"], 404);
}

#[test]
fn what_models_get_wrong_is_answered_with_what_to_do() {
    let user = User::new();
    for (code, line, hint) in [
        ("\nconst ids: number[] = []", 2, "no TypeScript types"),
        ("import fs from 'fs'", 1, "plain JavaScript"),
        ("\n\nawait fetch('http://127.0.0.1/')", 3, "nothing but `tools`"),
        ("Buffer.from('a')", 1, "btoa"),
        ("({ result: [] }).filter(Boolean)", 1, "under `result`"),
    ] {
        let error = answer(&user, code, &[])["error"].take();
        assert!(error["line"] == line && error["hint"].as_str().unwrap().contains(hint), "{code}: {error}");
    }
}

#[test]
fn the_globals_that_models_reach_for_are_there() {
    let code = "const url = new URL('../b?x=1 2', 'https://example.com/a/c');
                url.searchParams.append('y', 'é&');
                const bytes = new TextEncoder().encode('é');
                return [url.href, bytes.length, new TextDecoder().decode(bytes), structuredClone({ a: [new Date(0)] }),
                        btoa('a'), crypto.randomUUID().length, new Map([['k', new Set([1])]])]";
    let expected = json!([
        "https://example.com/b?x=1+2&y=%C3%A9%26", 2, "é", { "a": ["1970-01-01T00:00:00.000Z"] }, "YQ==", 36, { "k": [1] },
    ]);
    assert_eq!(value(&User::new(), code, &[]), expected);
}

#[test]
fn a_date_means_the_same_in_every_time_zone() {
    let user = User::new().with_env("TZ", Some("XXX-9"));
    assert_eq!(value(&user, "return new Date(2030, 0, 1)", &[]), "2030-01-01T00:00:00.000Z");
}

#[test]
fn a_script_reads_alike_however_it_was_saved() {
    let user = User::new();
    for text in ["\u{feff}return `a\r\né`\r\n", "#!/usr/bin/env kitbag\nreturn `a\né` // no newline"] {
        assert_eq!(user.ok(&["script", "run", &user.write("a.js", text)]), "a\né\n");
    }
}
