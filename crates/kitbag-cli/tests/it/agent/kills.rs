//! `kill -9` at each step of a run, Ctrl-C, and two workers.

use std::{sync::atomic::Ordering::SeqCst, time::Instant};

use kitbag_testkit::wait_until;
use serde_json::{Value, json};

use super::{calls, follow_hint, last, paid, pays, says, shopper};
use crate::support::{User, service::Running, shop::Shop, strings, terminal::Terminal};

fn script() -> Vec<Value> {
    vec![pays(1), pays(2), says("Paid.")]
}

/// Checks that the run is listed as abandoned, and that the hinted command finishes it with each payment made once.
#[track_caller]
fn assert_recovers(user: &User, shop: &Shop) {
    assert_eq!(last(user)["state"], "abandoned");
    assert_eq!(follow_hint(user, &user.run(&["session", "list"]).stderr), "Paid.\n");
    assert_eq!((&last(user)["state"], paid(shop)), (&json!("done"), vec![1, 2]));
}

#[test]
fn a_run_that_is_killed_in_any_request_to_the_model_recovers() {
    for reply in 1..=3 {
        let (user, shop, model) = shopper(script());
        model.stall_in(reply);
        let run = Running::start(&user, &["run", "Pay"]);
        wait_until("the model stalls", || model.faults.stalls.load(SeqCst) == 0);
        drop(run);

        assert_recovers(&user, &shop);
        assert_eq!(model.requests()[reply - 1], model.requests()[reply]);
        let ledger = user.json(&["session", "show", "last"])["ledger"].take();
        let unknown: Vec<_> = ledger.as_array().unwrap().iter().map(|row| row["tokens"].is_null()).collect();
        assert_eq!(unknown, (1..=4).map(|row| row == reply).collect::<Vec<_>>());
    }
}

#[test]
fn a_run_that_is_killed_between_two_steps_recovers() {
    let (user, shop, model) = shopper(script());
    model.faults.is_busy.store(2, SeqCst);
    let mut run = Terminal::start(&user, &["run", "Pay"]);
    run.wait_for("asking again");
    drop(run);
    assert_recovers(&user, &shop);
}

#[test]
fn a_kill_in_one_of_two_calls_keeps_the_finished_one_and_makes_the_other_uncertain() {
    let both = calls(&[
        ("shop_pay", json!({ "amount": 1 })),
        ("shop_pay", json!({ "amount": 2, "stall": "answer" })),
    ]);
    let (user, shop, model) = shopper(vec![both, says("Paid.")]);
    let run = Running::start(&user, &["run", "Pay"]);
    wait_until("the shop has both calls", || paid(&shop).len() == 2);
    let first = shop.requests().into_iter().find(|request| request.json()["amount"] == 1).unwrap();
    // A call under the same key returns once the answer has been stored.
    user.ok(&["call", "shop.pay", "amount=1", "--key", first.header("idempotency-key").unwrap()]);
    drop(run);

    assert_recovers(&user, &shop);
    let heard = model.heard();
    assert!(heard[0].contains("receipt") && heard[1].contains("uncertain"), "{heard:?}");
}

#[test]
fn a_run_that_is_killed_while_it_asks_for_approval_still_waits_for_it() {
    let (user, shop, _model) = shopper(vec![pays(1), says("Paid.")]);
    let mut run = Terminal::start(&user, &["run", "Pay", "--loadout", "careful"]);
    run.wait_for("[y/N]");
    drop(run);
    let waiting = user.run(&["session", "resume", "last"]).fails(3, "waits for an approval");
    assert!(paid(&shop).is_empty());
    assert_eq!((follow_hint(&user, &waiting.stderr), paid(&shop)), ("Paid.\n".to_owned(), vec![1]));
}

/// The kills are spread over a run's duration, to hit steps that cannot be seen from outside, such as the store's writes.
#[test]
fn a_kill_at_any_moment_repeats_no_call_and_the_run_recovers() {
    const KILLS: u32 = 20;
    let (user, shop, _model) = shopper(script());
    let began = Instant::now();
    user.ok(&["run", "Pay"]);
    let life = began.elapsed();
    for moment in 0..KILLS {
        let run = Running::start(&user, &["run", "Pay"]);
        std::thread::sleep(life * moment / KILLS);
        drop(run);
    }
    user.ok(&["session", "resume", "--abandoned"]);
    let texts = strings(&user.json(&["session", "list", "-n", "99"])["sessions"], "text");
    assert!(texts.iter().all(|text| text == "Paid."));
    assert!(shop.requests().iter().all(|it| shop.seen(it.header("idempotency-key").unwrap()) == 1));
    assert!(shop.requests().len() <= 2 * texts.len());
}

#[test]
fn ctrl_c_cancels_a_request_or_a_call_and_the_run_can_go_on() {
    let stalled = calls(&[("shop_pay", json!({ "amount": 1, "stall": "answer" }))]);
    let (user, shop, model) = shopper(vec![stalled, says("Paid.")]);
    model.stall_in(2);
    let run = Running::start(&user, &["run", "Pay"]);
    wait_until("the shop has the call", || paid(&shop).len() == 1);
    run.interrupt();
    assert_eq!((run.end().status, &last(&user)["state"]), (130, &json!("cancelled")));

    let run = Running::start(&user, &["session", "resume", "last"]);
    wait_until("the model stalls", || model.faults.stalls.load(SeqCst) == 0);
    run.interrupt();
    let ended = run.end();
    assert_eq!((ended.status, &*ended.stdout), (130, ""));
    assert_eq!((follow_hint(&user, &ended.stderr), paid(&shop)), ("Paid.\n".to_owned(), vec![1]));
}

#[test]
fn a_second_worker_is_refused_and_can_cancel_the_first() {
    let (user, shop, model) = shopper(script());
    model.stall_in(2);
    let run = Running::start(&user, &["run", "Pay"]);
    model.wait_for(2);
    user.run(&["session", "resume", "last"]).fails(3, "another worker");
    user.run(&["run", "More", "--session", "last"]).fails(3, "another worker");
    assert_eq!(
        (user.ok(&["session", "resume", "--abandoned"]), &last(&user)["state"]),
        (String::new(), &json!("running"))
    );
    user.ok(&["session", "cancel", "last"]);
    run.end().fails(1, "was cancelled");

    let racers: Vec<_> = (0..6).map(|_| Running::start(&user, &["session", "resume", "last"])).collect();
    let ended: Vec<_> = racers.into_iter().map(Running::end).collect();
    assert!(
        ended.iter().all(|it| it.stdout == "Paid.\n" || it.stderr.contains("another worker")),
        "{ended:#?}"
    );
    assert_eq!((model.requests().len(), paid(&shop)), (4, vec![1, 2]));
}
