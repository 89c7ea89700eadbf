//! The manual's example, with every worker killed at every step.

use std::{
    collections::HashSet,
    sync::{
        Arc, Mutex,
        mpsc::{self, Receiver, Sender},
    },
    time::Duration,
};

use kitbag_testkit::{
    http::{HttpServer, Reply},
    workspace_root,
};
use serde_json::{Value, json};

use crate::support::{
    User,
    model::{add_model, streamed},
    service::Running,
};

/// The help desk and the model. Each distinct request is held the first time that it arrives, until the test releases it.
struct World {
    server: HttpServer,
    replies: Arc<Mutex<Vec<(String, Value)>>>,
    held: Receiver<Sender<()>>,
}

impl World {
    fn start() -> Self {
        let (replies, seen, (hold, held)) =
            (Arc::<Mutex<Vec<_>>>::default(), Mutex::new(HashSet::new()), mpsc::channel());
        let sent = replies.clone();
        let server = HttpServer::start(move |request| {
            let (path, body) = (request.path().to_owned(), request.json());
            if path.ends_with("/reply") {
                sent.lock().unwrap().push((path.clone(), body["text"].clone()));
            }
            if seen.lock().unwrap().insert((path.clone(), request.text())) {
                let (release, released) = mpsc::channel::<()>();
                let _ = hold.send(release);
                let _ = released.recv();
            }
            match &*path {
                "/tickets" => {
                    let is_open = |id: &u32| {
                        sent.lock().unwrap().iter().all(|(path, _)| *path != format!("/tickets/{id}/reply"))
                    };
                    let open = [1, 2, 3]
                        .into_iter()
                        .filter(is_open)
                        .map(|id| json!({ "id": id, "question": format!("Q{id}") }));
                    Reply::json(200, json!(open.collect::<Vec<_>>()))
                }
                "/check" => Reply::json(200, json!({ "ok": body["text"] != "On Q2" })),
                "/v1/chat/completions" => {
                    assert_eq!(body["tools"].as_array().unwrap().len(), 1, "the sub-agent can only read");
                    let text = format!(
                        "On {}",
                        body["messages"][1]["content"].as_str().unwrap().rsplit(' ').next().unwrap()
                    );
                    streamed(&json!({ "content": json!({ "text": text }).to_string() }))
                }
                _ => Reply::json(200, "{}"),
            }
        });
        Self { server, replies, held }
    }
}

/// Runs the example while each user's `command` is started and killed again and again. The processes of round `n` are
/// killed as soon as they send a new request, or else after `between(n)`.
fn ends_the_same(users: &[User], command: &[&str], between: impl Fn(u64) -> Duration) {
    let (world, user) = (World::start(), &users[0]);
    let example = std::fs::read_to_string(workspace_root().join("docs/examples/replies.toml")).unwrap();
    user.ok(&[
        "apply",
        &user.write("replies.toml", example.replace("https://desk.example.com", &world.server.url(""))),
    ]);
    add_model(user, &world.server, &[]);
    let soon = jiff::Timestamp::from_second(jiff::Timestamp::now().as_second() + 3).unwrap();
    let cron = soon.strftime("%-S %-M %-H %-d %-m *").to_string();
    user.ok(&["schedule", "add", "replies", &cron, "flows.replies", "--loadout", "support", "--zone", "UTC"]);

    let (mut steps, mut answers) = (0, 0);
    let run = (0..).find_map(|life| {
        assert!(life < 400, "it never ends");
        let processes: Vec<_> = users.iter().map(|user| Running::start(user, command)).collect();
        let held = world.held.recv_timeout(between(life));
        drop(processes);
        steps += held.iter().count() + world.held.try_iter().count();
        let run: Value =
            serde_json::from_str(&user.run(&["--json", "script", "show", "last"]).stdout).ok()?;
        if run["waits"][0]["type"] == "answer" {
            assert!(
                run["waits"][0]["question"].as_str().unwrap().ends_with("1: On Q1\n3: On Q3")
                    && world.replies.lock().unwrap().is_empty()
            );
            // The command that gives the answer goes on with the run, and is killed too.
            let answering =
                Running::start(&users[users.len() - 1], &["script", "resume", "last", "--answer", "yes"]);
            let held = world.held.recv().unwrap();
            drop((answering, held));
            (steps, answers) = (steps + 1, answers + 1);
        }
        (run["state"] == "done" || run["state"] == "failed").then_some(run)
    });

    let (run, mut replies) = (run.unwrap(), world.replies.lock().unwrap().clone());
    replies.sort_by_key(|(path, _)| path.clone());
    assert_eq!(run["value"], json!({ "sent": [1, 3] }), "{run:#}");
    assert_eq!(replies, [1, 3].map(|id| (format!("/tickets/{id}/reply"), json!(format!("On Q{id}")))));
    assert!(answers == 1 && steps >= 10, "{answers} answers, and {steps} steps");
    assert_eq!(user.json(&["script", "list"])["runs"].as_array().unwrap().len(), 1);
    assert_eq!(user.json(&["session", "list"])["sessions"].as_array().unwrap().len(), 3);
}

#[test]
fn the_example_ends_the_same_and_sends_nothing_twice() {
    ends_the_same(&[User::new()], &["worker"], |_| Duration::from_secs(2));
}

/// A dead worker's run is taken up after half a second, so these kills fall into claims, replays and commits.
#[test]
fn the_example_ends_the_same_when_workers_are_killed_between_the_steps_too() {
    ends_the_same(&[User::new()], &["worker"], |life| {
        Duration::from_millis(if life % 3 == 2 { 2000 } else { 500 + life * 7 % 150 })
    });
}

mod needs_postgres {
    use super::*;

    #[test]
    #[ignore = "needs postgres"]
    fn the_example_ends_the_same_on_two_replicas() {
        let url = kitbag_testkit::TestPostgres::shared().database();
        let replicas = [0, 1].map(|_| User::on_database(&url));
        ends_the_same(&replicas, &["serve", "--http", "0"], |_| Duration::from_secs(2));
    }
}
