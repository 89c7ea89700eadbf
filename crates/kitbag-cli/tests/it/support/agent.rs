//! Talking to a long-running child, line by line.

use std::{
    io::{BufRead, BufReader, Write},
    process::{Child, Command, Stdio},
    sync::mpsc::{self, Receiver},
    time::Duration,
};

use serde_json::{Value, json};

use super::{User, strings};

/// A child that reads and writes lines of JSON. It is killed when this is dropped.
pub(crate) struct Lines {
    pub(crate) child: Child,
    lines: Receiver<String>,
}

impl Lines {
    pub(crate) fn start(mut command: Command) -> Self {
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        let stdout = BufReader::new(child.stdout.take().unwrap());
        let (sender, lines) = mpsc::channel();
        std::thread::spawn(move || {
            stdout.lines().map_while(Result::ok).try_for_each(|line| sender.send(line))
        });
        Self { child, lines }
    }

    pub(crate) fn send(&mut self, message: &Value) {
        writeln!(self.child.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    #[track_caller]
    pub(crate) fn receive(&self) -> Value {
        serde_json::from_str(&self.lines.recv_timeout(Duration::from_secs(120)).unwrap()).unwrap()
    }

    /// Closes the child's stdin, waits for it to exit, and returns whether it succeeded.
    pub(crate) fn finish(mut self) -> bool {
        drop(self.child.stdin.take());
        self.child.wait().unwrap().success()
    }
}

impl Drop for Lines {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The `_meta` that a modern MCP client sends with each request.
pub(crate) fn modern_meta(capabilities: &Value) -> Value {
    json!({
        "io.modelcontextprotocol/protocolVersion": "2026-07-28",
        "io.modelcontextprotocol/clientCapabilities": capabilities,
    })
}

/// A bare legacy MCP client of `kitbag serve`, for faults that real clients would hide.
pub(crate) struct Agent {
    pub(crate) server: Lines,
    /// Messages that arrived while another was waited for.
    early: Vec<Value>,
    last_id: u64,
}

impl Agent {
    pub(crate) fn serve(user: &User, flags: &[&str]) -> Self {
        Self::on(user.command(&[&["serve"], flags].concat()), &json!({}))
    }

    pub(crate) fn on(command: Command, capabilities: &Value) -> Self {
        let mut agent = Self { server: Lines::start(command), early: Vec::new(), last_id: 0 };
        let client = json!({ "name": "bare", "version": "1" });
        agent.request(
            "initialize",
            &json!({ "protocolVersion": "2025-11-25", "capabilities": capabilities, "clientInfo": client }),
        );
        agent.server.send(&json!({ "jsonrpc": "2.0", "method": "notifications/initialized" }));
        agent
    }

    /// Sends a request, and gives its id.
    pub(crate) fn begin(&mut self, method: &str, params: &Value) -> u64 {
        self.last_id += 1;
        self.server
            .send(&json!({ "jsonrpc": "2.0", "id": self.last_id, "method": method, "params": params }));
        self.last_id
    }

    #[track_caller]
    pub(crate) fn wait_for(&mut self, is_it: impl Fn(&Value) -> bool) -> Value {
        loop {
            if let Some(at) = self.early.iter().position(&is_it) {
                return self.early.remove(at);
            }
            self.early.push(self.server.receive());
        }
    }

    /// Responds to a request that the server has sent.
    pub(crate) fn reply(&mut self, request: &Value, result: &Value) {
        self.server.send(&json!({ "jsonrpc": "2.0", "id": request["id"], "result": result }));
    }

    /// The whole response to a request.
    #[track_caller]
    pub(crate) fn answer(&mut self, id: u64) -> Value {
        self.wait_for(|message| message["id"] == id && message.get("method").is_none())
    }

    #[track_caller]
    pub(crate) fn request(&mut self, method: &str, params: &Value) -> Value {
        let id = self.begin(method, params);
        self.answer(id)
    }

    #[track_caller]
    pub(crate) fn call(&mut self, name: &str, arguments: &Value) -> Value {
        self.request("tools/call", &json!({ "name": name, "arguments": arguments }))
    }

    /// The first text of a call that has to succeed.
    #[track_caller]
    pub(crate) fn text(&mut self, name: &str, arguments: &Value) -> String {
        let answer = self.call(name, arguments);
        assert!(answer["result"].is_object() && answer["result"]["isError"] != true, "{answer}");
        answer["result"]["content"][0]["text"].as_str().unwrap().to_owned()
    }

    #[track_caller]
    pub(crate) fn names(&mut self) -> Vec<String> {
        strings(&self.request("tools/list", &json!({}))["result"]["tools"], "name")
    }

    #[track_caller]
    pub(crate) fn wait_for_change(&mut self) {
        self.wait_for(|message| message["method"] == "notifications/tools/list_changed");
    }
}
