//! `kill -9` at each step of a keyed call.

use std::{
    io::Read,
    process::{Child, Stdio},
    time::Instant,
};

use kitbag_testkit::wait_until;
use serde_json::json;

use crate::support::{User, fixture, shop::Shop, terminal::Terminal};

fn start(user: &User, args: &[&str]) -> Child {
    user.command(args).stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

fn kill(mut child: Child) {
    child.kill().unwrap();
    child.wait().unwrap();
}

#[test]
fn a_kill_before_the_claim_leaves_the_key_free() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.ok(&["loadout", "set", "agent", "shop", "--confirm", "write"]);
    let call = ["call", "shop.pay", "--key", "k", "--loadout", "agent"];
    let mut asking = Terminal::start(&user, &call);
    asking.wait_for("[y/N]");
    drop(asking);

    user.ok(&["loadout", "set", "agent", "shop", "--yes"]);
    assert_eq!(shop.seen("k"), 0);
    user.ok(&call);
    assert_eq!(shop.seen("k"), 1);
}

#[test]
fn a_call_killed_between_the_claim_and_sending_is_uncertain_and_never_sent() {
    let user = User::new();
    let script = r#"while [ -e hold ]; do : > held; sleep 0.05; done; exec "$0" mcp --journal journal"#;
    let source = json!({ "type": "mcp", "command": "sh", "args": ["-c", script, fixture()] });
    user.apply(&json!({ "tools": [{ "id": "slow", "source": source }] }));
    let call = ["call", "slow.pid", "--key", "k"];
    let hold = user.write("hold", "");
    let caller = start(&user, &call);
    wait_until("the server is starting", || user.path("work/held").exists());
    kill(caller);

    user.run(&call).fails(1, "uncertain");
    std::fs::remove_file(hold).unwrap();
    user.run(&call).fails(1, "uncertain");
    assert!(!std::fs::read_to_string(user.path("work/journal")).unwrap().contains("tools/call"));
}

#[test]
fn a_call_killed_after_sending_or_amid_the_answer_is_uncertain_also_for_a_caller_that_waits() {
    let user = User::new();
    let shop = Shop::open(&user);
    for step in ["answer", "body"] {
        let call = ["call", "shop.pay", &format!("stall={step}"), "--key", step];
        let holder = start(&user, &call);
        shop.wait_for(step);
        let waiter = start(&user, &call);
        kill(holder);

        user.run(&call).fails(1, "uncertain");
        let waited = waiter.wait_with_output().unwrap();
        assert!(String::from_utf8_lossy(&waited.stderr).contains("uncertain"), "{waited:?}");
        assert_eq!(shop.seen(step), 1);
    }
}

#[test]
fn a_kill_after_the_answer_is_stored_leaves_it_for_the_next_caller() {
    let user = User::new();
    let shop = Shop::open(&user);
    // More than a pipe holds, so the process is still printing when it is killed.
    let call = ["call", "shop.pay", "padding=300000", "--key", "k"];
    let mut printing = start(&user, &call);
    printing.stdout.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    kill(printing);

    assert_eq!(user.json(&call)["structuredContent"]["receipt"], 1);
    assert_eq!(shop.seen("k"), 1);
}

/// The kills are spread over a call's duration, to hit steps that cannot be seen from outside, such as the store's writes.
#[test]
fn a_kill_at_any_moment_never_sends_a_key_twice() {
    const KILLS: u32 = 30;
    let user = User::new();
    let shop = Shop::open(&user);
    let began = Instant::now();
    user.ok(&["call", "shop.pay", "--key", "timed"]);
    let life = began.elapsed();

    for moment in 0..KILLS {
        let key = format!("k{moment}");
        let call = ["call", "shop.pay", "--key", &key];
        let caller = start(&user, &call);
        std::thread::sleep(life * moment / KILLS);
        kill(caller);
        match user.run(&call) {
            again if again.status == 0 => assert_eq!(shop.seen(&key), 1),
            again => drop(again.fails(1, "uncertain")),
        }
    }
    assert!((0..KILLS).all(|moment| shop.seen(&format!("k{moment}")) <= 1));
}
