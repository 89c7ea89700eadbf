//! An MCP client with one request in flight. It times each request, and then checks the answer.

use std::{
    borrow::Cow,
    collections::HashSet,
    io::{BufRead, BufReader, Write},
    net::TcpStream,
    process::{ChildStdin, ChildStdout},
    sync::atomic::{AtomicU64, Ordering},
    time::{Duration, Instant},
};

use anyhow::{Context, Result, bail, ensure};
use serde::{Deserialize, de::IgnoredAny};
use serde_json::{json, value::RawValue};

use crate::{http, protocol::Era};

const PATIENCE: Duration = Duration::from_secs(20);
const BUFFER_BYTES: usize = 64 * 1024;
const IDENTITY: &str = r#"{"name":"bench","version":"1"}"#;

/// The next request id. It is global because connections share a session, in which no id may come twice.
static NEXT_ID: AtomicU64 = AtomicU64::new(1);

pub(crate) struct Client {
    era: Era,
    wire: Wire,
}

enum Wire {
    Stdio { input: ChildStdin, output: BufReader<ChildStdout>, line: Vec<u8> },
    Http(Http),
}

struct Http {
    stream: BufReader<TcpStream>,
    port: u16,
    path: &'static str,
    session: Option<String>,
    /// The value of `Authorization`.
    bearer: Option<String>,
    is_keyed: bool,
    response: http::Message,
}

impl Client {
    pub(crate) fn over_stdio(era: Era, input: ChildStdin, output: ChildStdout) -> Result<Self> {
        let output = BufReader::with_capacity(BUFFER_BYTES, output);
        Self { era, wire: Wire::Stdio { input, output, line: Vec::new() } }.greet()
    }

    pub(crate) fn over_http(era: Era, port: u16, path: &'static str) -> Result<Self> {
        Self { era, wire: Wire::Http(Http::connect(port, path)?) }.greet()
    }

    /// A client of a team server.
    pub(crate) fn with_token(era: Era, port: u16, token: &str) -> Result<Self> {
        let http = Http { bearer: Some(format!("Bearer {token}")), ..Http::connect(port, "/mcp")? };
        Self { era, wire: Wire::Http(http) }.greet()
    }

    /// Makes each later call carry a new run-once key.
    pub(crate) fn keyed(mut self) -> Result<Self> {
        let Wire::Http(http) = &mut self.wire else { bail!("the key is sent as a header") };
        http.is_keyed = true;
        Ok(self)
    }

    /// Another connection of the same client.
    pub(crate) fn sibling(&self) -> Result<Self> {
        let Wire::Http(http) = &self.wire else { bail!("stdio has only one connection") };
        let (session, bearer, is_keyed) = (http.session.clone(), http.bearer.clone(), http.is_keyed);
        let wire = Wire::Http(Http { session, bearer, is_keyed, ..Http::connect(http.port, http.path)? });
        Ok(Self { era: self.era, wire })
    }

    fn greet(mut self) -> Result<Self> {
        if self.era == Era::Modern {
            return Ok(self);
        }
        let revision = self.era.revision();
        let params = format!(r#""protocolVersion":"{revision}","capabilities":{{}},"clientInfo":{IDENTITY}"#);
        self.request("initialize", None, &params)?;
        let done = "{\"jsonrpc\":\"2.0\",\"method\":\"notifications/initialized\"}\n";
        match &mut self.wire {
            Wire::Stdio { input, .. } => input.write_all(done.as_bytes())?,
            Wire::Http(http) => {
                http.session = http.response.header("mcp-session-id").map(String::from);
                http.post(self.era, "notifications/initialized", None, done)?;
            }
        }
        Ok(self)
    }

    /// Sends 64 bytes that no other call has, and expects them back.
    pub(crate) fn echo(&mut self, tool: &str) -> Result<Duration> {
        let text = format!("{:064}", NEXT_ID.fetch_add(1, Ordering::Relaxed));
        self.call(tool, &format!(r#"{{"text":"{text}"}}"#), &text)
    }

    pub(crate) fn call(&mut self, tool: &str, arguments: &str, expected: &str) -> Result<Duration> {
        let params = format!(r#""name":"{tool}","arguments":{arguments}"#);
        let (time, result) = self.request("tools/call", Some(tool), &params)?;
        check_text(result.get(), expected)?;
        Ok(time)
    }

    /// Calls a tool, and expects `mark` somewhere in its result or in the refusal.
    pub(crate) fn provoke(&mut self, tool: &str, arguments: &str, mark: &str) -> Result<()> {
        let params = format!(r#""name":"{tool}","arguments":{arguments}"#);
        let answer = self.request("tools/call", Some(tool), &params);
        let text = answer.map_or_else(|error| format!("{error:#}"), |(_, result)| result.get().to_owned());
        ensure!(text.contains(mark), "expected `{mark}`, got {text:.300}");
        Ok(())
    }

    /// Reads every page of the listing, and expects each of the names. Returns the time spent waiting, and when the
    /// last page came.
    pub(crate) fn list(&mut self, expected: &[String]) -> Result<(Duration, Instant)> {
        let (mut total, mut names, mut params) = (Duration::ZERO, HashSet::new(), String::new());
        for _ in 0..1000 {
            let asked = Instant::now();
            let (time, result) = self.request("tools/list", None, &params)?;
            total += time;
            let page: Page = serde_json::from_str(result.get()).context("the answer is no list of tools")?;
            names.extend(page.tools.into_iter().map(|tool| tool.name));
            let Some(cursor) = page.next_cursor else {
                if let Some(missing) = expected.iter().find(|name| !names.contains(*name)) {
                    bail!("{missing} is not among the {} tools that were listed", names.len());
                }
                return Ok((total, asked + time));
            };
            params = format!(r#""cursor":{}"#, json!(cursor));
        }
        bail!("the list does not end")
    }

    /// The time runs from the first byte sent to the last byte received.
    fn request(
        &mut self,
        method: &str,
        tool: Option<&str>,
        members: &str,
    ) -> Result<(Duration, Box<RawValue>)> {
        let id = NEXT_ID.fetch_add(1, Ordering::Relaxed);
        let meta = match self.era {
            Era::Legacy => String::new(),
            Era::Modern => format!(
                r#"{}"_meta":{{"io.modelcontextprotocol/protocolVersion":"{}","io.modelcontextprotocol/clientInfo":{IDENTITY},"io.modelcontextprotocol/clientCapabilities":{{}}}}"#,
                if members.is_empty() { "" } else { "," },
                self.era.revision()
            ),
        };
        let message =
            format!(r#"{{"jsonrpc":"2.0","id":{id},"method":"{method}","params":{{{members}{meta}}}}}"#)
                + "\n";
        match &mut self.wire {
            Wire::Stdio { input, output, line } => {
                let began = Instant::now();
                input.write_all(message.as_bytes())?;
                loop {
                    line.clear();
                    ensure!(
                        output.read_until(b'\n', line)? > 0,
                        "the output ended with no answer to {method}"
                    );
                    let time = began.elapsed();
                    if let Some(result) = result_of(line, id)? {
                        return Ok((time, result));
                    }
                }
            }
            Wire::Http(http) => {
                let time = http.post(self.era, method, tool, &message)?;
                Ok((
                    time,
                    http.result(id)?.with_context(|| format!("the response has no answer to {method}"))?,
                ))
            }
        }
    }
}

impl Http {
    fn connect(port: u16, path: &'static str) -> Result<Self> {
        let stream = TcpStream::connect(http::loopback(port))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        let stream = BufReader::with_capacity(BUFFER_BYTES, stream);
        Ok(Self {
            stream,
            port,
            path,
            session: None,
            bearer: None,
            is_keyed: false,
            response: http::Message::default(),
        })
    }

    fn post(&mut self, era: Era, method: &str, tool: Option<&str>, body: &str) -> Result<Duration> {
        let mut request = format!(
            "POST {} HTTP/1.1\r\nhost: 127.0.0.1:{}\r\ncontent-type: application/json\r\n\
             accept: application/json, text/event-stream\r\ncontent-length: {}\r\n",
            self.path,
            self.port,
            body.len()
        );
        let modern = era == Era::Modern;
        let key = self.is_keyed.then(|| format!("key-{}", NEXT_ID.fetch_add(1, Ordering::Relaxed)));
        for (name, value) in [
            ("authorization", self.bearer.as_deref()),
            ("idempotency-key", key.as_deref()),
            ("mcp-protocol-version", Some(era.revision())),
            ("mcp-session-id", self.session.as_deref()),
            ("mcp-method", modern.then_some(method)),
            ("mcp-name", tool.filter(|_| modern)),
        ] {
            request.extend(value.into_iter().flat_map(|value| [name, ": ", value, "\r\n"]));
        }
        request.extend(["\r\n", body]);
        let began = Instant::now();
        self.stream.get_mut().write_all(request.as_bytes())?;
        self.response.read(&mut self.stream).with_context(|| format!("no response to {method}"))?;
        let time = began.elapsed();
        let status = self.response.first_line();
        ensure!(
            status.starts_with("HTTP/1.1 20"),
            "{status}: {:.300}",
            String::from_utf8_lossy(&self.response.body)
        );
        Ok(time)
    }

    fn result(&self, id: u64) -> Result<Option<Box<RawValue>>> {
        let body = &self.response.body;
        if !self.response.header("content-type").is_some_and(|kind| kind.starts_with("text/event-stream")) {
            return result_of(body, id);
        }
        let events = body.split(|&byte| byte == b'\n').filter_map(|line| line.strip_prefix(b"data:"));
        let mut events = events.filter(|data| !data.trim_ascii().is_empty());
        events.find_map(|data| result_of(data, id).transpose()).transpose()
    }
}

#[derive(Deserialize)]
struct Answer {
    id: Option<u64>,
    result: Option<Box<RawValue>>,
    error: Option<Box<RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Page {
    tools: Vec<Listed>,
    next_cursor: Option<String>,
}

#[derive(Deserialize)]
struct Listed {
    name: String,
    #[serde(rename = "inputSchema")]
    _schema: IgnoredAny,
}

#[derive(Deserialize)]
struct Outcome<'a> {
    #[serde(borrow)]
    content: [Block<'a>; 1],
    #[serde(rename = "isError")]
    is_error: Option<bool>,
}

#[derive(Deserialize)]
struct Block<'a> {
    #[serde(borrow)]
    text: Cow<'a, str>,
}

/// `None` for a notification.
fn result_of(message: &[u8], id: u64) -> Result<Option<Box<RawValue>>> {
    match serde_json::from_slice(message).context("the answer is not JSON-RPC")? {
        Answer { error: Some(error), .. } => bail!("the answer is an error: {:.300}", error.get()),
        Answer { id: None, .. } => Ok(None),
        Answer { id: Some(found), result: Some(result), .. } if found == id => Ok(Some(result)),
        Answer { .. } => bail!("expected the answer to {id}, got {:.300}", String::from_utf8_lossy(message)),
    }
}

fn check_text(result: &str, expected: &str) -> Result<()> {
    let right = serde_json::from_str::<Outcome>(result)
        .is_ok_and(|outcome| outcome.is_error != Some(true) && outcome.content[0].text == expected);
    ensure!(right, "the result is not the upstream's: {result:.300}");
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_expected_text_counts_as_a_call() {
        assert!(check_text(r#"{"content":[{"type":"text","text":"a"}]}"#, "a").is_ok());
        assert!(check_text(r#"{"content":[{"type":"text","text":"b"}]}"#, "a").is_err());
        assert!(check_text(r#"{"content":[{"type":"text","text":"a"}],"isError":true}"#, "a").is_err());
        assert!(check_text(r#"{"content":[]}"#, "a").is_err());
    }

    #[test]
    fn an_error_or_the_answer_to_another_request_is_no_result() {
        assert!(result_of(br#"{"id":1,"result":{}}"#, 1).unwrap().is_some());
        assert!(result_of(br#"{"method":"notifications/message"}"#, 1).unwrap().is_none());
        assert!(result_of(br#"{"id":2,"result":{}}"#, 1).is_err());
        assert!(result_of(br#"{"id":1,"error":{"code":-32602}}"#, 1).is_err());
    }
}
