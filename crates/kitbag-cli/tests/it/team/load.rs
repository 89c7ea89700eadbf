//! One owner under heavy load, and what that leaves for the others. The slow requests stay in flight while the others are checked.

use std::{
    fs,
    io::{ErrorKind, Read},
    net::TcpStream,
    sync::{Arc, RwLock},
};

use kitbag_testkit::wait_until;

use super::*;
use crate::support::{KITBAG, fixture};

const CALL: &str = "POST /toolbox/actions/call";

/// The owner `local` with the action `api.take`, and another owner with `notes`.
struct Owners {
    user: User,
    busy: String,
    other: String,
    api: HttpServer,
    /// While a test holds this lock for writing, `api.take` does not answer.
    barrier: Arc<RwLock<()>>,
}

impl Owners {
    fn with(items: Value) -> Self {
        let barrier = Arc::new(RwLock::new(()));
        let waited_for = Arc::clone(&barrier);
        let api = HttpServer::start(move |request| {
            drop((request.path() == "/take").then(|| waited_for.read()));
            Reply::json(200, json!({ "bytes": request.body.len() }))
        });
        let take = json!({
            "name": "take",
            "description": "Takes anything",
            "inputSchema": { "type": "object", "properties": { "items": items } },
            "target": { "method": "POST", "path": "/take" },
        });
        let source = json!({ "type": "api", "baseUrl": api.url(""), "timeoutMs": 600_000 });
        let user = User::new();
        user.apply(&json!({ "tools": [{ "id": "api", "source": source, "actions": [take] }] }));
        let file = user.write("other.json", json!({ "tools": [notes(&api.url(""))] }).to_string());
        user.ok(&["apply", &file, "--owner", "other"]);
        let (busy, other) = (admin(&user), user.token("boss", &["--admin", "--owner", "other"]));
        Self { user, busy, other, api, barrier }
    }

    fn taken(&self) -> usize {
        self.api.requests().iter().filter(|request| request.path() == "/take").count()
    }

    #[track_caller]
    fn assert_others_are_served(&self, server: &Server) {
        assert_eq!(server.get("", "/healthz").status, 200);
        server.call(&self.other, "notes.put").ok();
        server.get(&self.other, "/toolbox/actions?q=notes").ok();
    }
}

/// The ways in which a call arrives.
#[derive(Clone, Copy, Debug)]
enum Route {
    Rest,
    Keyed,
    Modern,
    Legacy,
}

impl Route {
    const ALL: [Self; 4] = [Self::Rest, Self::Keyed, Self::Modern, Self::Legacy];

    /// Starts a call of `id` with `items`, which is JSON text. `number` makes it differ from the others.
    fn open(self, server: &Server, token: &str, id: &str, items: &str, number: usize) -> TcpStream {
        let (name, input, key) =
            (id.replace('.', "_"), format!(r#"{{"items":{items}}}"#), number.to_string());
        let rest = || format!(r#"{{"id":"{id}","input":{input}}}"#);
        let mcp = |meta: &str| {
            let params = format!(r#"{{"name":"{name}","arguments":{input},"_meta":{{{meta}}}}}"#);
            format!(r#"{{"jsonrpc":"2.0","id":{number},"method":"tools/call","params":{params}}}"#)
        };
        let only_json = ("accept", "application/json");
        match self {
            Self::Rest => server.open(token, CALL, &[], &rest()),
            Self::Keyed => server.open(token, CALL, &[("idempotency-key", &key)], &rest()),
            Self::Modern => {
                let meta = r#""io.modelcontextprotocol/protocolVersion":"2026-07-28",
                    "io.modelcontextprotocol/clientCapabilities":{}"#;
                let version = ("mcp-protocol-version", "2026-07-28");
                let headers = [version, ("mcp-method", "tools/call"), ("mcp-name", &name), only_json];
                server.open(token, "POST /mcp", &headers, &mcp(meta))
            }
            Self::Legacy => {
                let session = server.open_session(token, "2025-11-25");
                server.open(token, "POST /mcp", &[("mcp-session-id", &session), only_json], &mcp(""))
            }
        }
    }
}

fn array(items: impl Iterator<Item = String>) -> String {
    format!("[{}]", items.collect::<Vec<_>>().join(","))
}

fn is_unanswered(socket: &TcpStream) -> bool {
    socket.set_nonblocking(true).unwrap();
    socket.peek(&mut [0]).is_err_and(|error| error.kind() == ErrorKind::WouldBlock)
}

/// The CPU time that the server has used in user mode, in hundredths of a second.
fn processor_time(server: &Server) -> u64 {
    let stat = fs::read_to_string(format!("/proc/{}/stat", server.child.id())).unwrap();
    stat.rsplit_once(") ").unwrap().1.split(' ').nth(11).unwrap().parse().unwrap()
}

fn memory_bytes(server: &Server, field: &str) -> usize {
    let status = fs::read_to_string(format!("/proc/{}/status", server.child.id())).unwrap();
    let kib = status.lines().find_map(|line| line.strip_prefix(field)?.strip_suffix("kB")).unwrap();
    kib.trim().parse::<usize>().unwrap() << 10
}

#[track_caller]
fn assert_overloaded(answer: &Answer, cause: &str) {
    assert!(answer.status == 429 && answer.header("retry-after") == Some("1"), "{answer:#?}");
    assert!(answer.text.contains(cause) && answer.text.contains("send it again"), "{answer:#?}");
}

#[test]
fn others_are_served_while_more_inputs_than_there_are_cores_take_long_to_check() {
    // Each item makes the pattern backtrack a million times.
    let owners = Owners::with(json!({ "type": "array", "contains": { "pattern": "^(a|a)*\\1b$" } }));
    let cores = std::thread::available_parallelism().unwrap().get();
    // The input with 100 items is small enough that the server does not expect it to be slow to check.
    for (route, count) in Route::ALL.map(|route| (route, 5000)).into_iter().chain([(Route::Rest, 100)]) {
        let server = Server::start(&owners.user, &[PRIVATE]);
        owners.assert_others_are_served(&server);
        let items = array((0..count).map(|_| format!("\"{}\"", "a".repeat(30))));
        let before = processor_time(&server);
        let slow: Vec<_> = (0..cores + 2)
            .map(|number| route.open(&server, &owners.busy, "api.take", &items, number))
            .collect();
        wait_until("the server computes", || processor_time(&server) > before + 20);

        for _ in 0..3 {
            owners.assert_others_are_served(&server);
        }
        server.get(&owners.busy, "/toolbox/tokens").ok();
        assert!(slow.iter().all(is_unanswered), "{route:?} with {count} items");
    }
}

#[test]
fn a_hundred_thousand_long_ids_are_checked_for_repeats() {
    let owners = Owners::with(json!({ "type": "array", "uniqueItems": true }));
    let server = Server::start(&owners.user, &[]);
    let call = |items: &str| Answer::read(Route::Rest.open(&server, &owners.busy, "api.take", items, 0));
    let ids = (0..100_000).map(|number| format!("9{number:024}"));

    call(&array(ids.clone())).ok();
    let refusal = call(&array(ids.chain(["9.000000000000000000000007e24".to_owned()])));
    assert!(refusal.fails(400, "invalid_input").text.contains("item 100000 is a repeat"));
    assert_eq!(owners.taken(), 1);
}

#[test]
fn ten_megabytes_of_numbers_are_refused_by_name_and_of_text_are_sent_within_ten_times_their_size() {
    const SIZE: usize = 10_000_000;
    let owners = Owners::with(json!({ "type": "array" }));
    let numbers = format!("[{}1]", "1,".repeat(SIZE / 2));
    let texts = array((0..200_000).map(|number| format!("\"{number:047}\"")));
    for route in Route::ALL {
        let server = Server::start(&owners.user, &[]);
        let call = |items: &str, n| Answer::read(route.open(&server, &owners.busy, "api.take", items, n));
        call("[]", 1).ok();
        let before = memory_bytes(&server, "VmRSS:");

        for items in [&numbers, &format!("\"{numbers}\"")] {
            let refusal = call(items, 2).text;
            assert!(
                refusal.contains("limit of 250000") && refusal.contains("KITBAG_MAX_INPUT_VALUES"),
                "{refusal}"
            );
        }
        let (sent, answer) = (owners.taken(), call(&texts, 3));
        assert!(answer.status == 200 && owners.taken() == sent + 1, "{answer:#?}");
        let grown = memory_bytes(&server, "VmHWM:") - before;
        assert!(grown < 10 * SIZE, "{route:?} took {grown} bytes");
    }
}

#[test]
fn a_handshake_an_edit_or_a_schema_with_too_many_values_is_refused() {
    let owners = Owners::with(json!({}));
    let server = Server::start(&owners.user, &[]);
    let params = json!({ "capabilities": { "experimental": { "a": { "b": vec![0; 300_000] } } } });
    let hello = json!({ "jsonrpc": "2.0", "id": 7, "method": "initialize", "params": params });
    let refusal = server.send(&owners.busy, "POST /mcp", hello);
    assert!(refusal.status == 413 && refusal.body["id"] == 7, "{refusal:#?}");

    let edit = json!({ "edit": { "id": "api", "set": { "timeoutMs": vec![0; 300_000] } } });
    server.send(&owners.busy, "POST /toolbox/tools/set", edit).fails(413, "limit_exceeded");
    let mut tool = notes(&owners.api.url(""));
    tool["actions"][0]["inputSchema"] = json!({ "type": "object", "examples": vec![0; 300_000] });
    server
        .send(&owners.busy, "POST /toolbox/tools", json!({ "definition": tool }))
        .fails(400, "limit_exceeded");
}

#[test]
fn two_thousand_slow_calls_work_under_the_usual_limit_on_files_which_tools_still_get() {
    const CALLS: usize = 2000;
    assert!(kitbag::raise_open_files_limit().unwrap() > 3 * CALLS, "the hard limit on open files is too low");
    let owners = Owners::with(json!({}));
    let limit =
        json!({ "name": "limit", "description": "Shows it", "target": { "args": ["-c", "ulimit -Sn"] } });
    let shell = json!({ "id": "sh", "source": { "type": "cli", "command": "sh" }, "actions": [limit] });
    owners.user.apply(&json!({ "tools": [shell] }));
    let mut command = owners.user.program("sh");
    command.args(["-c", r#"ulimit -Sn 1024 && exec "$0" serve --http 0"#, KITBAG]);
    let server = Server::spawn(command);

    let closed = owners.barrier.write().unwrap();
    let mut slow = Vec::new();
    while slow.len() < CALLS {
        // In waves, since the test's API has a short queue for new connections.
        slow.extend((0..100).map(|_| Route::Rest.open(&server, &owners.busy, "api.take", "1", 0)));
        wait_until("the calls have reached the API", || owners.taken() == slow.len());
    }
    owners.assert_others_are_served(&server);
    assert_eq!(server.get("", "/readyz").status, 200);
    let shown = server.call(&owners.busy, "sh.limit").ok();
    assert_eq!(shown["content"][0]["text"].as_str().unwrap().trim(), "1024");

    drop(closed);
    assert!(slow.into_iter().all(|socket| Answer::read(socket).ok()["isError"] != true));
    let newest = server.get(&owners.busy, "/toolbox/audit?limit=1").ok();
    assert!(newest["records"][0]["number"].as_u64().unwrap() > CALLS as u64, "{newest}");
}

#[test]
fn an_owner_at_its_limit_of_calls_is_told_to_try_again_even_if_those_calls_have_lost_their_clients() {
    let owners = Owners::with(json!({}));
    let server = Server::start(&owners.user, &["--max-calls", "4"]);
    let open = |route: Route, number| route.open(&server, &owners.busy, "api.take", "1", number);
    let closed = owners.barrier.write().unwrap();
    let [rest, keyed, modern, legacy] = Route::ALL.map(|route| open(route, 1));
    wait_until("the calls have reached the API", || owners.taken() == 4);
    drop((keyed, legacy));

    owners.assert_others_are_served(&server);
    server.get(&owners.busy, "/toolbox/tools").ok();
    for route in Route::ALL {
        assert_overloaded(&Answer::read(open(route, 2)), "4 calls in flight");
    }
    assert_eq!(owners.taken(), 4);

    drop(closed);
    for socket in [rest, modern] {
        Answer::read(socket).ok();
    }
    for route in Route::ALL {
        Answer::read(open(route, 2)).ok();
    }
    assert_eq!(owners.taken(), 8);
}

#[test]
fn an_owners_large_requests_are_bounded_together_and_its_small_ones_go_on() {
    let owners = Owners::with(json!({}));
    let server = Server::start(&owners.user, &["--max-request-bytes", "1000000"]);
    let large = format!("\"{}\"", "x".repeat(2_000_000));
    let open = |route: Route| route.open(&server, &owners.busy, "api.take", &large, 1);
    let closed = owners.barrier.write().unwrap();
    let alone = open(Route::Modern);
    wait_until("the call has reached the API", || owners.taken() == 1);

    for route in Route::ALL {
        assert_overloaded(&Answer::read(open(route)), "limit of 1000000 bytes");
    }
    server.send(&owners.busy, "POST /toolbox/tokens", json!({ "name": "small", "admin": true })).ok();
    Answer::read(Route::Rest.open(&server, &owners.other, "api.take", &large, 1))
        .fails(404, "unknown_action");

    drop(closed);
    Answer::read(alone).ok();
    Answer::read(open(Route::Rest)).ok();
}

#[test]
fn neither_an_owners_connections_nor_silent_ones_keep_others_out() {
    let owners = Owners::with(json!({}));
    let server = Server::start(&owners.user, &["--max-connections", "16", "--read-timeout", "10m"]);
    let open = || Route::Rest.open(&server, &owners.busy, "api.take", "1", 0);
    let closed = owners.barrier.write().unwrap();
    let slow: Vec<_> = (0..12).map(|_| open()).collect();
    wait_until("the calls have reached the API", || owners.taken() == 12);
    assert_overloaded(&Answer::read(open()), "12 connections");

    let mut silent: Vec<_> = (0..40).map(|_| server.raw("")).collect();
    assert_eq!(silent[0].read(&mut [0]).unwrap(), 0, "the oldest has made room");
    owners.assert_others_are_served(&server);

    drop(closed);
    assert!(slow.into_iter().all(|socket| Answer::read(socket).status == 200));
}

#[test]
fn calls_on_many_threads_start_one_server_and_get_their_own_answers() {
    let user = User::new();
    let journal = crate::support::text(&user.path("journal"));
    user.ok(&["add", "f", "--", &fixture(), "mcp", "--journal", &journal]);
    let (root, server) = (admin(&user), Server::start(&user, &[]));
    std::thread::scope(|scope| {
        for caller in 0..16 {
            let (server, root) = (&server, &root);
            scope.spawn(move || {
                for round in 0..10 {
                    let text = format!("{caller}/{round} ").repeat(1 + round % 2 * 2000);
                    let answer = server.mcp(
                        root,
                        "tools/call",
                        json!({ "name": "f_echo", "arguments": { "text": text } }),
                    );
                    assert_eq!(answer.ok()["result"]["content"][0]["text"], text);
                }
            });
        }
    });
    // The first start was for the capture.
    assert_eq!(fs::read_to_string(journal).unwrap().lines().filter(|it| it.starts_with("start ")).count(), 2);
}
