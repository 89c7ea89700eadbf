//! A rate holds across processes.

use kitbag_testkit::wait_until;
use serde_json::json;

use crate::support::{Agent, User, shop::Shop};

fn six_racing_processes_make_two_calls(user: &User) {
    let shop = Shop::open(user);
    user.ok(&["loadout", "set", "slow", "shop", "--rate-limit", "2/h"]);
    let look = || user.run(&["call", "shop.look", "--loadout", "slow"]);
    let mut statuses = std::thread::scope(|scope| {
        [(); 6].map(|()| scope.spawn(|| look().status)).map(|it| it.join().unwrap())
    });
    statuses.sort_unstable();
    assert_eq!((statuses, shop.requests().len()), ([0, 0, 3, 3, 3, 3], 2));
    look().fails(3, "limit of 2 calls in 3600 s");
    let refused = Agent::serve(user, &["--loadout", "slow"]).call("shop_look", &json!({}));
    assert!(refused.to_string().contains("rate_limited"), "{refused}");
    user.ok(&["call", "shop.look"]);
}

#[test]
fn a_rate_holds_across_processes() {
    six_racing_processes_make_two_calls(&User::new());
}

#[cfg(unix)]
mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn a_rate_holds_across_replicas() {
        let url = kitbag_testkit::TestPostgres::shared().database();
        six_racing_processes_make_two_calls(&User::on_database(&url));
    }
}

#[test]
fn a_limit_on_calls_at_once_holds_across_processes_and_a_dead_one_gives_its_turn_back() {
    let user = User::new();
    let shop = Shop::open(&user);
    user.ok(&["loadout", "set", "one", "shop", "--max-concurrent", "1"]);
    let look = || user.run(&["call", "shop.look", "--loadout", "one"]);
    let mut agent = Agent::serve(&user, &["--loadout", "one"]);
    agent.text("shop_look", &json!({}));
    look().ok();
    agent.begin("tools/call", &json!({ "name": "shop_pay", "arguments": { "stall": "answer" } }));
    wait_until("the shop has the payment", || shop.requests().len() == 3);
    look().fails(3, "1 calls at once");
    drop(agent);
    look().ok();
}
