//! A run with a person at a terminal.

use serde_json::json;

use super::{asks, calls, paid, says, shopper};
use crate::support::terminal::Terminal;

#[test]
fn a_run_asks_one_thing_at_a_time_and_streams_the_answer_with_control_characters_escaped() {
    let both = calls(&[("shop_pay", json!({ "amount": 1 })), ("shop_pay", json!({ "amount": 2 }))]);
    let (user, shop, model) = shopper(vec![asks("How\u{7} much?"), both, says("Paid\u{1b}[2J one.")]);
    model.stall_in(3);
    let mut terminal = Terminal::start(&user, &["run", "Pay", "--loadout", "careful"]);
    terminal.wait_for("Answer: ");
    terminal.press("Little\n");
    assert_eq!(terminal.wait_for("[y/N] ").matches("calls shop.pay").count(), 1);
    terminal.press("y\n");
    terminal.wait_for("[y/N] y\n");
    terminal.press("n\n");
    terminal.wait_for("Paid\\u001b[2J one.");
    model.release();

    let (status, screen) = terminal.finish();
    assert_eq!((status, screen.matches("one.").count(), paid(&shop).len()), (0, 1, 1), "{screen}");
    assert!(!screen.contains(['\u{1b}', '\u{7}']) && model.heard()[0].contains("Little"), "{screen}");
    assert!(!Terminal::start(&user, &["session", "show", "last"]).finish().1.contains('\u{1b}'));
}

#[test]
fn a_run_without_a_task_is_a_conversation_in_one_session() {
    let (user, _shop, model) = shopper(vec![says("Hello."), says("Goodbye.")]);
    user.run(&["run"]).fails(2, "no terminal");
    let mut terminal = Terminal::start(&user, &["run"]);
    terminal.wait_for("You: ");
    terminal.press("\nHi\n");
    terminal.wait_for("1 request");
    terminal.press("Bye\n");
    assert!(terminal.wait_for("2 requests").contains("Goodbye."));
    terminal.press("\u{4}");
    assert_eq!(terminal.finish().0, 0);
    assert_eq!(model.requests()[1]["messages"].as_array().unwrap().len(), 4);
}
