//! The approval prompt at a terminal.

use super::careful_user;
use crate::support::{User, terminal::Terminal};

fn asked(user: &User, flags: &[&str]) -> Terminal {
    let mut terminal =
        Terminal::start(user, &[&["call", "shop.pay", "amount=5", "--loadout", "careful"], flags].concat());
    let question = terminal.wait_for("Run it? [y/N]");
    assert!(question.contains("shop.pay (write)") && question.contains(r#""amount": 5"#), "{question}");
    terminal
}

#[test]
fn only_a_yes_runs_the_call_and_each_call_asks() {
    let (user, shop) = careful_user();
    let end_of_input = "\u{4}";
    for (keys, status, sent) in [
        ("n\n", 3, 0),
        ("\n", 3, 0),
        ("yesterday\n", 3, 0),
        (end_of_input, 3, 0),
        ("y\n", 0, 1),
        ("YES\n", 0, 2),
    ] {
        let mut terminal = asked(&user, &[]);
        terminal.press(keys);
        let (ended, screen) = terminal.finish();
        assert_eq!((ended, shop.requests().len()), (status, sent), "{keys:?}: {screen}");
    }
    assert!(user.pending_approvals().is_empty());
}

#[test]
fn a_grant_that_is_taken_away_during_the_question_stops_the_call() {
    let (user, shop) = careful_user();
    let mut terminal = asked(&user, &[]);
    user.ok(&["loadout", "set", "careful", "shop", "--read-only"]);
    terminal.press("y\n");
    assert_eq!((terminal.finish().0, shop.requests().len()), (3, 0));
}

#[test]
fn a_replayed_keyed_call_needs_no_second_approval() {
    let (user, shop) = careful_user();
    let mut terminal = asked(&user, &["--key", "k"]);
    terminal.press("y\n");
    assert_eq!(terminal.finish().0, 0);
    user.ok(&["call", "shop.pay", "amount=5", "--loadout", "careful", "--key", "k"]);
    assert_eq!(shop.requests().len(), 1);
}
