//! An MCP server that does as little as it can: `echo`, `large` and any number of tools that are only listed.

use std::{
    io::{self, BufRead, BufReader, IoSlice, Write},
    net::{TcpListener, TcpStream},
    sync::{Arc, OnceLock},
    thread,
    time::Duration,
};

use anyhow::Result;
use serde::{Deserialize, Serialize};
use serde_json::{json, value::RawValue};

use crate::{actions, http, process, protocol::Era};

pub(crate) const ECHO: &str = "echo";
pub(crate) const LARGE: &str = "large";

const IDENTITY: &str = r#"{"name":"upstream","version":"1"}"#;
const UNCACHED: &str = r#""ttlMs":0,"cacheScope":"private""#;

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct Settings {
    /// The newest era that it speaks. A modern one also takes `initialize`, which mcp-proxy always sends.
    pub(crate) era: Era,
    pub(crate) tools: usize,
    pub(crate) start_delay: Duration,
    pub(crate) result_bytes: usize,
    /// Memory that it fills and keeps, to stand for a larger server.
    pub(crate) held_bytes: usize,
    /// Whether `echo` has `readOnlyHint`. Without that hint, Kitbag has to take an echo for a call that can change something.
    pub(crate) is_echo_read_only: bool,
    /// The port for HTTP. Without one, the server uses its standard streams.
    pub(crate) port: Option<u16>,
}

impl Settings {
    /// A server on standard streams that starts at once, holds no memory and has an empty large result.
    pub(crate) fn new(era: Era, tools: usize) -> Self {
        Self {
            era,
            tools,
            start_delay: Duration::ZERO,
            result_bytes: 0,
            held_bytes: 0,
            is_echo_read_only: false,
            port: None,
        }
    }
}

pub(crate) fn tool_names(tools: usize) -> impl Iterator<Item = String> {
    [ECHO, LARGE].map(String::from).into_iter().chain((2..tools).map(actions::name))
}

pub(crate) fn serve(settings: &str) -> Result<()> {
    let settings: Settings = serde_json::from_str(settings)?;
    thread::sleep(settings.start_delay);
    let _held = std::hint::black_box(vec![1_u8; settings.held_bytes]);
    let server = Arc::new(Server { settings, list: OnceLock::new(), large: OnceLock::new() });
    let Some(port) = settings.port else { return server.stdio() };
    process::exit_with_stdin();
    for stream in TcpListener::bind(http::loopback(port))?.incoming() {
        let (server, stream) = (server.clone(), stream?);
        thread::spawn(move || server.http(&stream));
    }
    Ok(())
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    id: Option<&'a RawValue>,
    method: &'a str,
    #[serde(borrow)]
    params: Option<Params<'a>>,
}

#[derive(Default, Deserialize)]
struct Params<'a> {
    name: Option<&'a str>,
    #[serde(borrow)]
    arguments: Option<Arguments<'a>>,
    #[serde(borrow, rename = "_meta")]
    meta: Option<Meta<'a>>,
}

#[derive(Deserialize)]
struct Arguments<'a> {
    #[serde(borrow)]
    text: Option<&'a RawValue>,
}

#[derive(Deserialize)]
struct Meta<'a> {
    #[serde(rename = "io.modelcontextprotocol/protocolVersion")]
    revision: Option<&'a str>,
}

struct Server {
    settings: Settings,
    list: OnceLock<String>,
    large: OnceLock<String>,
}

impl Server {
    fn stdio(&self) -> Result<()> {
        let (mut input, mut output) = (io::stdin().lock(), io::stdout().lock());
        let (mut line, mut answer) = (Vec::new(), Vec::new());
        while input.read_until(b'\n', &mut line)? > 0 {
            self.answer(&line, &mut answer)?;
            output.write_all(&answer)?;
            line.clear();
        }
        Ok(())
    }

    fn http(&self, mut stream: &TcpStream) -> Result<()> {
        stream.set_nodelay(true)?;
        let (mut input, mut request, mut answer) =
            (BufReader::new(stream), http::Message::default(), Vec::new());
        loop {
            request.read(&mut input)?;
            answer.clear();
            let status = if request.first_line().starts_with("POST ") {
                self.answer(&request.body, &mut answer)?;
                if answer.is_empty() { "202 Accepted" } else { "200 OK" }
            } else {
                "405 Method Not Allowed"
            };
            let head = format!(
                "HTTP/1.1 {status}\r\ncontent-type: application/json\r\ncontent-length: {}\r\n\r\n",
                answer.len()
            );
            let mut parts = &mut [IoSlice::new(head.as_bytes()), IoSlice::new(&answer)][..];
            while !parts.is_empty() {
                let written = stream.write_vectored(parts)?;
                IoSlice::advance_slices(&mut parts, written);
            }
        }
    }

    /// Leaves one line in `out`, or nothing for a notification.
    fn answer(&self, message: &[u8], out: &mut Vec<u8>) -> Result<()> {
        out.clear();
        let Request { id, method, params } = serde_json::from_slice(message)?;
        let Some(id) = id else { return Ok(()) };
        let Params { name, arguments, meta } = params.unwrap_or_default();
        let modern = self.settings.era == Era::Modern
            && meta.and_then(|meta| meta.revision) == Some(Era::Modern.revision());
        let result = if modern { r#""result":{"resultType":"complete","# } else { r#""result":{"# };
        write!(out, r#"{{"jsonrpc":"2.0","id":{id},"#)?;
        match (method, name, arguments.and_then(|arguments| arguments.text)) {
            ("tools/call", Some(ECHO), Some(text)) => {
                write!(out, r#"{result}"content":[{{"type":"text","text":{text}}}]}}"#)
            }
            ("tools/call", Some(LARGE), _) => {
                let text =
                    self.large.get_or_init(|| json!(actions::text(self.settings.result_bytes)).to_string());
                write!(out, r#"{result}"content":[{{"type":"text","text":{text}}}]}}"#)
            }
            ("tools/list", ..) if modern => write!(out, r#"{result}{UNCACHED},"tools":{}}}"#, self.list()),
            ("tools/list", ..) => write!(out, r#"{result}"tools":{}}}"#, self.list()),
            ("initialize", ..) => write!(
                out,
                r#"{result}"protocolVersion":"{}","capabilities":{{"tools":{{}}}},"serverInfo":{IDENTITY}}}"#,
                Era::Legacy.revision()
            ),
            ("server/discover", ..) if modern => write!(
                out,
                r#"{result}"supportedVersions":["{}"],"capabilities":{{"tools":{{}}}},{UNCACHED},"_meta":{{"io.modelcontextprotocol/serverInfo":{IDENTITY}}}}}"#,
                Era::Modern.revision()
            ),
            ("ping", ..) => write!(out, r#""result":{{}}"#),
            _ => write!(out, r#""error":{{"code":-32601,"message":"Method not found"}}"#),
        }?;
        out.extend_from_slice(b"}\n");
        Ok(())
    }

    fn list(&self) -> &str {
        self.list.get_or_init(|| {
            let text = json!({ "type": "object", "properties": { "text": { "type": "string" } }, "required": ["text"] });
            let mut echo = json!({ "name": ECHO, "description": "Returns its text", "inputSchema": text });
            if self.settings.is_echo_read_only {
                echo["annotations"] = json!({ "readOnlyHint": true });
            }
            let callable = [
                echo,
                json!({ "name": LARGE, "description": "Returns much text", "inputSchema": { "type": "object" } }),
            ];
            let tools = callable.into_iter().chain((2..self.settings.tools).map(actions::listed));
            tools.collect::<serde_json::Value>().to_string()
        })
    }
}
