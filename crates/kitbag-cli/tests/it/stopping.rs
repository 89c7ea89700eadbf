//! A process that a signal has suspended blocks no other for long, and the error names it.

use std::{fs::File, process::Stdio};

use kitbag_testkit::wait_until;
use serde_json::json;

use crate::support::{Agent, User, shop::Shop, signal};

/// Whether every thread of the process has stopped.
fn is_stopped(pid: u32) -> bool {
    let mut threads = std::fs::read_dir(format!("/proc/{pid}/task")).unwrap().flatten();
    threads.all(|thread| {
        std::fs::read_to_string(thread.path().join("stat")).is_ok_and(|stat| stat.contains(") T "))
    })
}

fn is_writing(user: &User) -> bool {
    File::open(user.path("home/state.redb.writer")).unwrap().try_lock_shared().is_err()
}

fn has_a_writer_in_line(user: &User) -> bool {
    File::open(user.path("home/state.redb.next")).unwrap().try_lock_shared().is_err()
}

/// A server that makes keyed calls, and so writes, for a while after each [`Busy::stop`] begins.
struct Busy {
    agent: Agent,
    calls: usize,
}

impl Busy {
    fn of(user: &User) -> Self {
        Self { agent: Agent::serve(user, &[]), calls: 0 }
    }

    fn pid(&self) -> u32 {
        self.agent.server.child.id()
    }

    /// Sends the signal `name` while the server is at work, and returns once it has stopped.
    fn stop(&mut self, name: &str) {
        for _ in 0..30 {
            self.calls += 1;
            let meta = json!({ "dev.kitbag/idempotencyKey": format!("{}-{}", self.agent.server.child.id(), self.calls) });
            self.agent.begin("tools/call", &json!({ "name": "shop_pay", "arguments": {}, "_meta": meta }));
        }
        signal(name, self.pid());
        wait_until("the server has stopped", || is_stopped(self.pid()));
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        signal("CONT", self.pid());
    }
}

#[test]
fn writers_give_up_on_a_stopped_process_and_name_it_while_readers_go_on() {
    let user = User::new();
    let _shop = Shop::open(&user);
    user.ok(&["token", "create", "ci", "--admin"]);
    let mut busy = Busy::of(&user);
    wait_until("the server is stopped within a write", || {
        signal("CONT", busy.pid());
        busy.stop("STOP");
        is_writing(&user) && !has_a_writer_in_line(&user) && user.run(&["list"]).status == 0
    });
    let holder = format!("process {} has held the lock", busy.pid());

    let mut waiting = user.command(&["disable", "shop"]).stderr(Stdio::null()).spawn().unwrap();
    wait_until("the next writer is in line", || has_a_writer_in_line(&user));
    signal("INT", waiting.id());
    assert_eq!(waiting.wait().unwrap().code(), Some(130));

    user.run(&["token", "revoke", "ci"]).fails(1, &holder);
    let doctor = user.run(&["doctor", "--offline"]);
    assert!(doctor.status == 1 && doctor.stdout.contains(&holder), "{doctor:#?}");
    signal("CONT", busy.pid());
    user.ok(&["token", "revoke", "ci"]);
}

#[test]
fn ctrl_z_waits_for_the_end_of_a_write() {
    let user = User::new();
    let _shop = Shop::open(&user);
    let mut busy = Busy::of(&user);
    for _ in 0..10 {
        busy.stop("TSTP");
        assert!(!is_writing(&user));
        signal("CONT", busy.pid());
        busy.agent.text("shop_look", &json!({}));
    }
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn a_frozen_replica_holds_no_lock_and_other_keys_go_on() {
        let cluster = kitbag_testkit::TestPostgres::shared();
        let url = cluster.database();
        let user = User::on_database(&url);
        let _shop = Shop::open(&user);
        let mut busy = Busy::of(&user);
        // The first keyed call creates the key that stored answers are encrypted with.
        user.ok(&["call", "shop.pay", "--key", "first"]);
        for round in 0..10 {
            busy.stop("STOP");
            let open = "SELECT count(*) FROM pg_stat_activity WHERE datname = current_database() AND state LIKE 'idle in%'";
            assert_eq!(cluster.sql(&url, open), "0");
            user.ok(&["call", "shop.pay", "--key", &format!("other-{round}")]);
            signal("CONT", busy.pid());
        }
    }
}
