//! Scripted HTTP services, checks of where secrets end up, and commands that run in the background.

use std::{
    io::{BufRead, BufReader, Read, Write},
    path::{Path, PathBuf},
    process::{Child, ChildStderr, Stdio},
};

use kitbag_testkit::http::{HttpServer, Received, Reply};
use serde_json::{Value, json};

use super::{Ran, User};

/// An API that answers everything with an empty object.
pub(crate) fn empty_api() -> HttpServer {
    HttpServer::start(|_| Reply::json(200, "{}"))
}

#[track_caller]
pub(crate) fn last_request(server: &HttpServer) -> Received {
    server.requests().pop().unwrap()
}

/// Answers as a legacy MCP server. Its action `echo` gives back the request's target and headers, and
/// `fail` gives them in an HTTP error.
pub(crate) fn mcp_reply(request: &Received) -> Reply {
    let message = request.json();
    let seen = json!({ "target": request.target, "headers": request.headers }).to_string();
    let result = match message["method"].as_str() {
        None => return Reply::status(405),
        Some(_) if message["id"].is_null() => return Reply::status(202),
        Some("initialize") => json!({
            "protocolVersion": "2025-11-25",
            "capabilities": { "tools": {} },
            "serverInfo": { "name": "scripted", "version": "1" },
        }),
        Some("tools/list") => {
            let tools =
                ["echo", "fail"].map(|name| json!({ "name": name, "inputSchema": { "type": "object" } }));
            json!({ "tools": tools })
        }
        Some("tools/call") if message["params"]["name"] == "fail" => return Reply::json(400, seen),
        Some("tools/call") => json!({ "content": [{ "type": "text", "text": seen }] }),
        Some(_) => {
            let error = json!({ "code": -32601, "message": "no such method" });
            return Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "error": error }));
        }
    };
    Reply::json(200, json!({ "jsonrpc": "2.0", "id": message["id"], "result": result }))
}

/// A toolbox file with one MCP server over HTTP, which has these further keys in its source.
pub(crate) fn remote_file(id: &str, url: &str, mut keys: Value) -> Value {
    (keys["type"], keys["transport"], keys["url"]) = ("mcp".into(), "http".into(), url.into());
    json!({ "tools": [{ "id": id, "source": keys }] })
}

/// Adds the MCP server at `/mcp` as the tool `notes`, which sends `secret` in the header `X-Key`.
#[track_caller]
pub(crate) fn add_notes(user: &User, server: &HttpServer, secret: &str) {
    user.feed(&["add", "notes", &server.url("/mcp"), "--secret-header", "X-Key"], secret).ok();
}

/// A user whose tool `notes` has the secret `hunter2`, as revision 1.
pub(crate) fn user_with_notes() -> (User, HttpServer) {
    let (user, server) = (User::new(), HttpServer::start(mcp_reply));
    add_notes(&user, &server, "hunter2");
    (user, server)
}

/// The newest `tools/call` request that an MCP server has received.
#[track_caller]
pub(crate) fn last_call(server: &HttpServer) -> Received {
    server.requests().into_iter().rfind(|request| request.json()["method"] == "tools/call").unwrap()
}

/// Calls `tool`, and returns the `X-Key` that reached its MCP server.
#[track_caller]
pub(crate) fn key_sent(user: &User, tool: &str, server: &HttpServer) -> String {
    user.ok(&["call", &format!("{tool}.echo")]);
    last_call(server).header("x-key").unwrap().to_owned()
}

/// How many entries the user's vault has.
#[track_caller]
pub(crate) fn vault_entries(user: &User) -> u64 {
    user.json(&["vault", "status"])["entries"].as_u64().unwrap()
}

/// Fails if any file under `folder` holds `secret`.
#[track_caller]
pub(crate) fn assert_in_no_file(folder: &Path, secret: &str) {
    let (mut left, mut files): (Vec<PathBuf>, _) = (vec![folder.to_owned()], 0);
    while let Some(path) = left.pop() {
        if path.is_dir() {
            left.extend(path.read_dir().unwrap().map(|entry| entry.unwrap().path()));
        } else if path.is_file() {
            files += 1;
            assert!(!String::from_utf8_lossy(&std::fs::read(&path).unwrap()).contains(secret), "{path:?}");
        }
    }
    assert!(files > 0, "{folder:?} is empty");
}

/// A command that runs while the test goes on. It is killed when this is dropped.
pub(crate) struct Running {
    child: Child,
    stderr: BufReader<ChildStderr>,
    said: String,
}

impl Running {
    pub(crate) fn start(user: &User, args: &[&str]) -> Self {
        let mut command = user.command(args);
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        Self { stderr: BufReader::new(child.stderr.take().unwrap()), child, said: String::new() }
    }

    pub(crate) fn type_line(&mut self, line: &str) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{line}").unwrap();
    }

    /// The page that a login asks to be opened.
    #[track_caller]
    pub(crate) fn page(&mut self) -> String {
        loop {
            let mut line = String::new();
            assert!(self.stderr.read_line(&mut line).unwrap() > 0, "no page in: {}", self.said);
            self.said += &line;
            if line.starts_with("  http") {
                return line.trim().to_owned();
            }
        }
    }

    /// Finishes a login by pasting the address that a browser would end on.
    pub(crate) fn log_in_with(mut self, code: &str) -> Ran {
        let page = self.page();
        let parameter = |name| page.split(['?', '&']).find_map(|pair| pair.strip_prefix(name)).unwrap();
        let back = parameter("redirect_uri=").replace("%3A", ":").replace("%2F", "/");
        self.type_line(&format!("{back}?code={code}&state={}", parameter("state=")));
        self.end()
    }

    #[cfg(unix)]
    pub(crate) fn interrupt(&self) {
        super::signal("INT", self.child.id());
    }

    pub(crate) fn end(mut self) -> Ran {
        drop(self.child.stdin.take());
        self.stderr.read_to_string(&mut self.said).unwrap();
        let stdout = std::io::read_to_string(self.child.stdout.take().unwrap()).unwrap();
        let status = self.child.wait().unwrap().code().unwrap_or(-1);
        Ran { status, stdout, stderr: std::mem::take(&mut self.said) }
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}
