//! Fifty refunds, four at a time, by processes that are killed again and again.

use std::process::Stdio;

use serde_json::json;

use super::{Till, pending, user_with_till};
use crate::support::{User, service::Running, strings};

const REFUNDS: &str = "const { result: orders } = await tools.till.orders({ count: 50 });
                       const refund = ({ id }) => tools.till.refund({ order: id }).then(() => 'ok', error => error.code);
                       return await Promise.all(orders.map(refund))";

fn four_at_a_time(user: User) -> User {
    user.with_env("KITBAG_MAX_SCRIPT_CALLS_AT_ONCE", Some("4"))
}

/// The users take turns to resume the run. Each process is killed once a few more refunds have been answered and the
/// next four have been sent.
fn killed_at_each_step(users: &[User]) {
    let (till, mut turns) = (Till::open(&users[0]), users.iter().cycle());
    let mut next = || turns.next().unwrap();
    let begin = ["script", "run", &users[0].write("refunds.js", REFUNDS), "--loadout", "careful"];
    next().run(&begin).fails(3, "an approval of 50 calls");
    next().ok(&["approve", &pending(&users[0])]);

    let mut lost = Vec::new();
    for answered in [0, 1, 0, 2, 3, 1, 4, 5] {
        let (user, sent) = (next(), till.refunds().len());
        // The limit counts the refunds that killed processes sent, whose answers nobody reads.
        till.answer_only(sent + answered);
        let mut process = user.command(&["script", "resume", "last"]).stdin(Stdio::null()).spawn().unwrap();
        till.wait_for(sent + answered + 4);
        process.kill().unwrap();
        process.wait().unwrap();
        assert_eq!(till.refunds().len(), sent + answered + 4, "more than four were in flight");
        lost.extend(till.refunds()[sent + answered..].iter().map(|it| it["order"].as_u64().unwrap()));
        let state = || next().json(&["script", "show", "last"])["state"] == "abandoned";
        kitbag_testkit::wait_until("the run is seen to be abandoned", state);
    }
    till.release();
    let outcomes = next().json(&["script", "resume", "last"])["value"].take();

    assert_eq!(till.refunded(), Vec::from_iter(0..50));
    let expected = (0..50).map(|order| if lost.contains(&order) { "uncertain" } else { "ok" });
    assert_eq!(outcomes, json!(expected.collect::<Vec<_>>()));
}

#[test]
fn no_refund_is_sent_twice_and_only_those_in_flight_are_uncertain() {
    killed_at_each_step(&[four_at_a_time(User::new())]);
}

/// Depending on the machine's speed, the kills fall before, during and after commits.
#[test]
fn a_kill_at_any_moment_repeats_nothing_and_loses_no_approval() {
    let user = four_at_a_time(User::new());
    let till = Till::open(&user);
    let run =
        ["--json", "script", "run", &user.write("refunds.js", REFUNDS), "--loadout", "careful", "--key", "k"];
    let (mut kills, mut approvals) = (0, 0);
    let outcomes = loop {
        let mut process = user
            .command(&run)
            .stdin(Stdio::null())
            .stdout(Stdio::piped())
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        std::thread::sleep(std::time::Duration::from_millis(5 * kills));
        process.kill().unwrap();
        let output = process.wait_with_output().unwrap();
        match output.status.code() {
            Some(0) => {
                break serde_json::from_slice::<serde_json::Value>(&output.stdout).unwrap()["value"].take();
            }
            Some(3) => {
                user.ok(&["approve", &pending(&user)]);
                (approvals, kills) = (approvals + 1, 0);
            }
            None => kills += 1,
            Some(status) => panic!("it exited with {status}"),
        }
    };
    let (sent, outcomes) = (till.refunded(), outcomes.as_array().unwrap());
    assert!(approvals == 1 && sent.is_sorted_by(|a, b| a < b), "{approvals} approvals, and {sent:?}");
    for (order, outcome) in (0..).zip(outcomes) {
        assert!(outcome == "uncertain" || (outcome == "ok" && sent.contains(&order)), "{order}: {outcome}");
    }
}

#[test]
fn ctrl_c_lets_the_calls_in_flight_end_and_leaves_the_run_to_be_resumed() {
    let (user, till) = user_with_till();
    till.answer_only(0);
    let running = Running::start(&user, &["script", "run", &user.write("refunds.js", REFUNDS)]);
    till.wait_for(8);
    running.interrupt();
    till.release();
    let ran = running.end();
    assert!(ran.status == 130 && ran.stderr.contains("kitbag script resume"), "{ran:#?}");
    assert_eq!(strings(&user.json(&["script", "list"])["runs"], "state"), ["abandoned"]);
    assert_eq!(user.json(&["script", "resume", "last"])["value"], json!(vec!["ok"; 50]));
    assert_eq!(till.refunded(), Vec::from_iter(0..50));
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn a_process_with_another_home_takes_over_and_sends_no_refund_twice() {
        let url = kitbag_testkit::TestPostgres::shared().database();
        killed_at_each_step(&[0, 1, 2].map(|_| four_at_a_time(User::on_database(&url))));
    }
}
