//! `kitbag schedule`.

use std::collections::BTreeSet;

use kitbag_testkit::wait_until;
use serde_json::json;

use super::{run_when, value_when_done, worker};
use crate::{
    scripts::{Till, pending, user_with_till},
    support::{User, strings},
};

const EACH_SECOND: &str = "* * * * * *";

fn add(user: &User, cron: &str, rest: &[&str]) -> crate::support::Ran {
    user.run(&[&["schedule", "add", "tick", cron], rest].concat())
}

fn once_across(users: &[User]) {
    let till = Till::open(&users[0]);
    let _workers: Vec<_> = users.iter().map(worker).collect();
    add(&users[0], EACH_SECOND, &["till.refund", "order=1"]).ok();
    till.wait_for(4);
    users[1].ok(&["schedule", "remove", "tick"]);
    let runs = || users[0].json(&["script", "list"])["runs"].take();
    wait_until("all runs are done", || strings(&runs(), "state").iter().all(|it| it == "done"));
    // A run starts at or after its scheduled second, and the next run is scheduled for a later second than that start.
    let (sent, started) = (till.refunds().len(), strings(&runs(), "started"));
    let seconds: BTreeSet<_> = started.iter().map(|time| &time[..19]).collect();
    assert!(
        sent <= started.len() && seconds.len() + 1 >= started.len(),
        "{sent} refunds, by runs at {started:?}"
    );
    assert_eq!(strings(&runs(), "who")[0], "schedule tick");
}

#[test]
fn each_time_is_taken_once_by_two_workers() {
    let one = User::new();
    let other = User::new().with_env("KITBAG_HOME", Some(&crate::support::text(&one.path("home"))));
    once_across(&[one, other]);
}

#[test]
fn times_that_were_missed_lead_to_one_run() {
    let (user, till) = user_with_till();
    // A schedule that is due in three consecutive seconds, once a year.
    let first = jiff::Timestamp::now().as_second() + 2;
    let first = jiff::Timestamp::from_second(first + if first % 60 > 57 { 2 } else { 0 }).unwrap();
    let cron = format!(
        "{}-{} {} *",
        first.as_second() % 60,
        first.as_second() % 60 + 2,
        first.strftime("%-M %-H %-d %-m")
    );
    assert!(
        add(&user, &cron, &["till.refund", "order=1", "--zone", "UTC"])
            .stderr
            .contains("no worker is running")
    );
    wait_until("all three have passed", || jiff::Timestamp::now().as_second() > first.as_second() + 2);

    let _worker = worker(&user);
    value_when_done(&user);
    let schedule = || user.json(&["schedule", "list"])["schedules"][0].take();
    wait_until("the schedule has moved on", || schedule()["lastRun"].is_string());
    let next: jiff::Timestamp = schedule()["next"].as_str().unwrap().parse().unwrap();
    assert!(next.as_second() > first.as_second() + 300 * 86_400 && till.refunded() == [1], "{next}");
}

#[test]
fn a_call_that_needs_an_approval_waits_for_it_as_a_run() {
    let (user, till) = user_with_till();
    let _worker = worker(&user);
    let soon = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 3).unwrap();
    add(
        &user,
        &soon.strftime("%-S %-M %-H %-d %-m *").to_string(),
        &["till.refund", "order=1", "--zone", "UTC", "--loadout", "careful"],
    )
    .ok();
    run_when(&user, |run| run["waits"][0]["type"] == "approval");
    user.ok(&["approve", &pending(&user)]);
    assert_eq!((value_when_done(&user), till.refunded()), (json!({ "refunded": { "order": 1 } }), vec![1]));
}

#[test]
fn what_could_never_run_is_refused_when_it_is_added() {
    let (user, _till) = user_with_till();
    add(&user, "9:00", &["till.refund"]).fails(2, "no cron expression");
    add(&user, "0 9 * * *", &["till.refund", "--zone", "Mars/Olympus"]).fails(2, "no time zone");
    add(&user, "0 9 * * *", &["till.refnud"]).fails(3, "till.refund");
    add(&user, "0 9 * * *", &["till.refund", "order:=\"x\""]).fails(2, "order");
    assert!(
        add(&user, "0 9 * * MON-FRI", &["till.refund", "--zone", "Asia/Tokyo"])
            .stderr
            .contains("09:00:00 Asia/Tokyo")
    );
    add(&user, "0 8 * * *", &["till.refund"]).fails(2, "already");
    user.run(&["schedule", "remove", "tock"]).fails(3, "no schedule `tock`");
    assert_eq!(user.json(&["schedule", "list"])["schedules"][0]["when"]["cron"], "0 9 * * MON-FRI");
}

#[test]
fn a_schedule_follows_a_rename_and_ends_with_its_loadout() {
    let (user, _till) = user_with_till();
    add(&user, "0 9 * * *", &["till.refund", "--loadout", "free"]).ok();
    user.ok(&["rename", "till", "shop"]);
    assert_eq!(strings(&user.json(&["schedule", "list"])["schedules"], "action"), ["shop.refund"]);
    assert!(user.run(&["loadout", "remove", "free"]).stderr.contains("the schedule `tick` has ended"));
    assert_eq!(
        (user.json(&["schedule", "list"])["schedules"].take(), user.run(&["status"]).stderr),
        (json!([]), String::new())
    );
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn each_time_is_taken_once_by_two_replicas() {
        let url = kitbag_testkit::TestPostgres::shared().database();
        once_across(&[0, 1].map(|_| User::on_database(&url)));
    }
}
