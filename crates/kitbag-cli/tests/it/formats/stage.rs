//! What a stored home refers to. Secrets are bound to an origin and trust to a path, so both are fixed.

use std::{
    fs,
    net::TcpListener,
    path::Path,
    sync::{
        Arc, Mutex, MutexGuard, PoisonError,
        atomic::{AtomicBool, Ordering::SeqCst},
    },
};

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::json;

use crate::support::{Ran, User, service::mcp_reply};

/// Below the ports that the system hands out. Whoever listens here also has [`FOLDER`].
const ADDRESS: &str = "127.0.0.1:21741";
const FOLDER: &str = "/tmp/kitbag-formats";
const PROJECT: &str = r#"[[tools]]
id = "project"
source = { type = "cli", command = "kitbag-fixture", args = ["exit", "0", "trusted"] }
actions = [{ name = "run", description = "Says a word" }]
"#;

/// A shop, an MCP server with its issuer, a model and a project.
pub(super) struct Stage {
    server: HttpServer,
    has_first_token_ended: Arc<AtomicBool>,
    _turn: MutexGuard<'static, ()>,
}

impl Stage {
    pub(super) fn set() -> Self {
        static TURN: Mutex<()> = Mutex::new(());
        let turn = TURN.lock().unwrap_or_else(PoisonError::into_inner);
        let mut listener = None;
        kitbag_testkit::wait_until(&format!("{ADDRESS} is free"), || {
            listener = TcpListener::bind(ADDRESS).ok();
            listener.is_some()
        });
        let folder = Path::new(FOLDER);
        let _ = fs::remove_dir_all(folder);
        fs::create_dir(folder).unwrap();
        fs::write(folder.join("kitbag.toml"), PROJECT).unwrap();
        std::os::unix::fs::symlink(kitbag_testkit::fixture(), folder.join("kitbag-fixture")).unwrap();

        let has_first_token_ended = Arc::new(AtomicBool::new(false));
        let ended = has_first_token_ended.clone();
        let server = HttpServer::on(listener.unwrap(), move |request| answer(request, ended.load(SeqCst)));
        Self { server, has_first_token_ended, _turn: turn }
    }

    /// A new user. A tool remembers its `PATH`, so that names nothing of the developer's.
    pub(super) fn user(&self) -> User {
        User::new().with_env("PATH", Some(&format!("{FOLDER}:/usr/bin:/bin")))
    }

    pub(super) fn url(&self, path: &str) -> String {
        self.server.url(path)
    }

    pub(super) fn in_project(&self, user: &User, args: &[&str]) -> Ran {
        let mut command = user.command(args);
        command.current_dir(FOLDER);
        Ran::of(command, "")
    }

    pub(super) fn end_the_first_token(&self) {
        self.has_first_token_ended.store(true, SeqCst);
    }

    pub(super) fn requests(&self, path: &str) -> Vec<Received> {
        self.server.requests().into_iter().filter(|request| request.path() == path).collect()
    }

    pub(super) fn last_header(&self, path: &str, name: &str) -> String {
        self.requests(path).pop().unwrap().header(name).unwrap().to_owned()
    }
}

impl Drop for Stage {
    fn drop(&mut self) {
        let _ = fs::remove_dir_all(FOLDER);
    }
}

fn answer(request: &Received, has_first_token_ended: bool) -> Reply {
    let current = if has_first_token_ended { "second" } else { "first" };
    let access = format!("{current}-access");
    match request.path() {
        "/pay" => Reply::json(200, json!({ "paid": request.json()["amount"] })),
        "/token" => {
            let renewal = format!("{current}-renewal");
            Reply::json(
                200,
                json!({ "access_token": access, "token_type": "Bearer", "refresh_token": renewal }),
            )
        }
        "/mcp" if request.header("authorization") == Some(&format!("Bearer {access}")) => mcp_reply(request),
        "/mcp" => Reply::status(401),
        "/v1/chat/completions" => model_reply(request),
        _ => Reply::status(404),
    }
}

/// Calls one tool, and from then on only talks.
fn model_reply(request: &Received) -> Reply {
    let call = json!({ "name": "server_echo", "arguments": r#"{"text":"it"}"# });
    let (delta, finish) = match request.json()["messages"].as_array().unwrap() {
        messages if messages.iter().any(|it| it["role"] == "tool") => (json!({ "content": "Said." }), "stop"),
        _ => (json!({ "tool_calls": [{ "index": 0, "id": "c0", "function": call }] }), "tool_calls"),
    };
    let usage = json!({ "prompt_tokens": 100, "completion_tokens": 10 });
    let event = json!({ "choices": [{ "delta": delta, "finish_reason": finish }], "usage": usage });
    Reply::body(200, "text/event-stream", format!("data: {event}\n\ndata: [DONE]\n\n"))
}
