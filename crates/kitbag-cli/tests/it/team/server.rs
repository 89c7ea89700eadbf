//! A running `kitbag serve --http`, and a client that checks its answers against its OpenAPI document.

use std::{
    io::{BufRead, BufReader, Read, Write},
    net::TcpStream,
    process::{Child, Command, Stdio},
    sync::{Arc, LazyLock, Mutex},
    time::Duration,
};

use serde_json::{Value, json};

use crate::support::{User, modern_meta};

pub(super) static DOCUMENT: LazyLock<Value> = LazyLock::new(|| {
    let user = User::new();
    let (admin, server) = (user.token("root", &["--admin"]), Server::start(&user, &[]));
    Answer::read(server.open(&admin, "GET /toolbox/openapi.json", &[], "")).ok()
});

pub(crate) struct Server {
    pub(crate) child: Child,
    pub(crate) address: String,
    log: Arc<Mutex<String>>,
}

#[derive(Debug)]
pub(crate) struct Answer {
    pub(crate) status: u16,
    head: String,
    pub(crate) text: String,
    pub(crate) body: Value,
}

impl Server {
    pub(crate) fn start(user: &User, flags: &[&str]) -> Self {
        Self::spawn(user.command(&[&["serve", "--http", "0"], flags].concat()))
    }

    pub(super) fn spawn(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
        let mut lines = BufReader::new(child.stderr.take().unwrap()).lines().map_while(Result::ok);
        let first = lines.next().unwrap();
        let address = first.split_once("://").and_then(|(_, rest)| rest.strip_suffix("/mcp")).expect(&first);
        let log = Arc::new(Mutex::new(String::new()));
        let written = Arc::clone(&log);
        std::thread::spawn(move || lines.for_each(|line| written.lock().unwrap().push_str(&(line + "\n"))));
        Self { child, address: address.to_owned(), log }
    }

    pub(super) fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    /// Sends these bytes, and leaves the connection open.
    pub(crate) fn raw(&self, bytes: &str) -> TcpStream {
        let mut socket = TcpStream::connect(&self.address).unwrap();
        socket.set_read_timeout(Some(Duration::from_secs(120))).unwrap();
        socket.write_all(bytes.as_bytes()).unwrap();
        socket
    }

    /// Sends `route`, such as `GET /toolbox`. Each of `headers` replaces the default header of its name.
    pub(crate) fn open(&self, token: &str, route: &str, headers: &[(&str, &str)], body: &str) -> TcpStream {
        let (bearer, length) = (format!("Bearer {token}"), body.len().to_string());
        let mut all = vec![("host", &*self.address), ("connection", "close"), ("content-length", &length)];
        all.push(("content-type", "application/json"));
        all.extend((!token.is_empty()).then_some(("authorization", &*bearer)));
        all.retain(|(name, _)| headers.iter().all(|(other, _)| other != name));
        let head: String =
            all.iter().chain(headers).map(|(name, value)| format!("{name}: {value}\r\n")).collect();
        self.raw(&format!("{route} HTTP/1.1\r\n{head}\r\n{body}"))
    }

    #[track_caller]
    pub(crate) fn with(&self, token: &str, route: &str, headers: &[(&str, &str)], body: &Value) -> Answer {
        let text = if body.is_null() { String::new() } else { body.to_string() };
        let answer = Answer::read(self.open(token, route, headers, &text));
        check(route, body, &answer);
        answer
    }

    #[track_caller]
    pub(crate) fn send(&self, token: &str, route: &str, body: Value) -> Answer {
        self.with(token, route, &[], &body)
    }

    #[track_caller]
    pub(crate) fn get(&self, token: &str, target: &str) -> Answer {
        self.send(token, &format!("GET {target}"), Value::Null)
    }

    #[track_caller]
    pub(crate) fn call(&self, token: &str, id: &str) -> Answer {
        self.send(token, "POST /toolbox/actions/call", json!({ "id": id }))
    }

    /// Opens a session as the legacy MCP client `old`, and returns the session's id.
    pub(super) fn open_session(&self, token: &str, version: &str) -> String {
        let client = json!({ "name": "old", "version": "1" });
        let params = json!({ "protocolVersion": version, "capabilities": {}, "clientInfo": client });
        let hello = json!({ "jsonrpc": "2.0", "id": 0, "method": "initialize", "params": params });
        self.send(token, "POST /mcp", hello).header("mcp-session-id").unwrap().to_owned()
    }

    /// Starts a request of a modern MCP client.
    pub(crate) fn open_mcp(&self, token: &str, method: &str, mut params: Value) -> TcpStream {
        params["_meta"] = modern_meta(&json!({}));
        let mut headers = vec![("mcp-protocol-version", "2026-07-28"), ("mcp-method", method)];
        headers.extend(params["name"].as_str().map(|name| ("mcp-name", name)));
        let body = json!({ "jsonrpc": "2.0", "id": 1, "method": method, "params": params });
        self.open(token, "POST /mcp", &headers, &body.to_string())
    }

    pub(crate) fn mcp(&self, token: &str, method: &str, params: Value) -> Answer {
        Answer::read(self.open_mcp(token, method, params))
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

impl Answer {
    /// Reads until the server closes the connection.
    #[track_caller]
    pub(crate) fn read(mut socket: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A server that closes with some of the request unread resets the connection, after its answer.
        let ending = socket.read_to_end(&mut bytes);
        let all = String::from_utf8(bytes).unwrap();
        let (head, text) = all.split_once("\r\n\r\n").unwrap_or_else(|| panic!("no answer: {ending:?}"));
        let body = serde_json::from_str(text).unwrap_or_default();
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), text: text.to_owned(), body }
    }

    pub(super) fn header(&self, name: &str) -> Option<&str> {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": "))
    }

    #[track_caller]
    pub(crate) fn ok(self) -> Value {
        assert!(matches!(self.status, 200 | 201), "{self:#?}");
        self.body
    }

    #[track_caller]
    pub(crate) fn fails(self, status: u16, code: &str) -> Self {
        assert!(
            self.status == status && self.body["code"] == code && self.body["hint"].is_string(),
            "{self:#?}"
        );
        self
    }
}

/// Checks that the OpenAPI document describes this answer, and the request too if that succeeded.
#[track_caller]
fn check(route: &str, sent: &Value, answer: &Answer) {
    let (method, target) = route.split_once(' ').unwrap();
    let (path, query) = target.split_once('?').unwrap_or((target, ""));
    if path == "/mcp" {
        return;
    }
    let fits = |schema: &Value, value: &Value| {
        assert!(schema.is_object(), "{route} is not described with {answer:#?}");
        let whole = json!({ "allOf": [schema], "components": DOCUMENT["components"] });
        jsonschema::validate(&whole, value).unwrap_or_else(|error| panic!("{route}: {error} in {value:#}"));
    };
    let operation = &DOCUMENT["paths"][path][method.to_lowercase()];
    let response = match answer.status {
        400.. => &DOCUMENT["components"]["responses"]["Problem"],
        status => &operation["responses"][status.to_string()],
    };
    let media_type = answer.header("content-type").unwrap().split(';').next().unwrap();
    let given = if media_type.ends_with("json") { &answer.body } else { &json!(answer.text) };
    fits(&response["content"][media_type]["schema"], given);
    if answer.status < 400 {
        if !sent.is_null() {
            fits(&operation["requestBody"]["content"]["application/json"]["schema"], sent);
        }
        for (name, _) in query.split('&').filter_map(|pair| pair.split_once('=')) {
            let is_it = |it: &Value| it["name"] == name;
            assert!(operation["parameters"].as_array().unwrap().iter().any(is_it), "{route} lacks `{name}`");
        }
    }
}
