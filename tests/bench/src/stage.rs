//! Puts a contender in front of upstream servers, and connects a client to it.

use std::{fs, path::Path, process::Command, time::Instant};

use anyhow::{Context, Result, bail};
use serde::Serialize;
use serde_json::{Map, Value, json};
use tempfile::TempDir;

use crate::{
    actions::tool_id,
    client::Client,
    options::Options,
    process::{Process, free_port, isolated, this_program},
    protocol::{Era, Transport},
    timed::Run,
    upstream::{self, Settings},
    usage::Usage,
};

/// Kitbag lists a tool with more actions than this only if a loadout says so.
const MOST_DIRECT_BY_DEFAULT: usize = 50;
const LOADOUT: &str = "direct";

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub(crate) enum Contender {
    Direct,
    Relay,
    Kitbag,
    McpProxy,
    Fastmcp,
}

impl Contender {
    pub(crate) const ALL: [Self; 5] =
        [Self::Direct, Self::Relay, Self::Kitbag, Self::McpProxy, Self::Fastmcp];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Direct => "direct",
            Self::Relay => "relay",
            Self::Kitbag => "Kitbag",
            Self::McpProxy => "mcp-proxy",
            Self::Fastmcp => "FastMCP",
        }
    }

    /// Whether this is a baseline and not a gateway. A baseline reaches one upstream, over the client's transport, and
    /// does not rename its tools.
    pub(crate) fn is_floor(self) -> bool {
        matches!(self, Self::Direct | Self::Relay)
    }
}

/// What every contender in a measure is given.
#[derive(Clone, Copy)]
pub(crate) struct Scene {
    /// From the client to the gateway.
    pub(crate) front: Transport,
    /// From the gateway to its upstreams.
    back: Transport,
    pub(crate) servers: usize,
    pub(crate) upstream: Settings,
    /// Kitbag runs the upstreams in its broker.
    pub(crate) is_shared: bool,
}

impl Scene {
    /// One upstream on stdio, with ten tools.
    pub(crate) fn new(era: Era, front: Transport) -> Self {
        let upstream = Settings::new(era, 10);
        Self { front, back: Transport::Stdio, servers: 1, upstream, is_shared: false }
    }

    pub(crate) fn with(mut self, servers: usize, tools_each: usize) -> Self {
        (self.servers, self.upstream.tools) = (servers, tools_each);
        self
    }
}

/// A contender that is configured and can be started.
pub(crate) struct Stage<'a> {
    options: &'a Options,
    who: Contender,
    scene: Scene,
    /// The upstreams that serve HTTP, with their ports. The contender starts those on stdio itself.
    listening: Vec<(Process, u16)>,
    home: TempDir,
}

/// A contender that runs.
pub(crate) struct Running {
    // The client comes before the process, so that its connection is closed first.
    pub(crate) client: Client,
    pub(crate) process: Process,
    pub(crate) spawned: Instant,
}

impl Running {
    pub(crate) fn usage(&self) -> Result<Usage> {
        Usage::of(self.process.id())
    }
}

impl<'a> Stage<'a> {
    pub(crate) fn prepare(options: &'a Options, who: Contender, scene: Scene) -> Result<Self> {
        let stage = Self::empty(options, who, scene)?;
        if who == Contender::Kitbag {
            stage.apply(&stage.toolbox(Vec::new())?)?;
        }
        Ok(stage)
    }

    /// Like [`prepare`](Self::prepare), but with nothing in Kitbag's catalog.
    pub(crate) fn empty(options: &'a Options, who: Contender, mut scene: Scene) -> Result<Self> {
        scene.back = options.upstream.unwrap_or(scene.back);
        if who.is_floor() {
            (scene.back, scene.servers) = (scene.front, 1);
        }
        let mut stage = Self { options, who, scene, listening: Vec::new(), home: TempDir::new()? };
        if scene.back == Transport::Http && who != Contender::Direct {
            for _ in 0..scene.servers {
                let port = free_port()?;
                let mut command = isolated(this_program()?, stage.home());
                let process =
                    Process::spawn(command.args(stage.upstream_args(Some(port))?), options.lifetime())?;
                process.wait_for_port(port).context("the upstream did not start")?;
                stage.listening.push((process, port));
            }
        }
        Ok(stage)
    }

    pub(crate) fn home(&self) -> &Path {
        self.home.path()
    }

    /// The name under which the client sees a tool of an upstream.
    pub(crate) fn exposed(&self, server: usize, tool: &str) -> String {
        if self.who.is_floor() { tool.into() } else { format!("{}_{tool}", tool_id(server)) }
    }

    pub(crate) fn all_exposed(&self) -> Vec<String> {
        let of = |server| {
            upstream::tool_names(self.scene.upstream.tools).map(move |tool| self.exposed(server, &tool))
        };
        (0..self.scene.servers).flat_map(of).collect()
    }

    /// A toolbox file with the upstreams and the further tools, and a loadout that lists them all.
    pub(crate) fn toolbox(&self, mut tools: Vec<Value>) -> Result<Value> {
        for (id, mut source) in self.servers()? {
            source["type"] = json!("mcp");
            source["sharing"] = json!(if self.scene.is_shared { "shared" } else { "client" });
            tools.push(json!({ "id": id, "source": source }));
        }
        let ids: Vec<_> = tools.iter().filter_map(|tool| tool["id"].as_str()).collect();
        let exposure: Map<_, _> = ids.iter().map(|&id| (id.into(), json!("direct"))).collect();
        let loadout = json!({ "toolIds": ids, "exposure": exposure });
        Ok(json!({ "tools": tools, "loadouts": { LOADOUT: loadout } }))
    }

    pub(crate) fn apply(&self, toolbox: &Value) -> Result<Run> {
        fs::write(self.home().join("toolbox.json"), toolbox.to_string())?;
        self.kitbag(&["apply", "toolbox.json"])?.succeeded().context("`kitbag apply` failed")
    }

    pub(crate) fn kitbag(&self, args: &[&str]) -> Result<Run> {
        Run::of(&self.options.kitbag, args, self.home())
    }

    pub(crate) fn start(&self) -> Result<Running> {
        let port = (self.scene.front == Transport::Http).then(free_port).transpose()?;
        let (mut command, era) = (self.command(port)?, self.scene.upstream.era);
        let spawned = Instant::now();
        let process = Process::spawn(&mut command, self.options.lifetime())?;
        let path = if self.who == Contender::McpProxy { "/" } else { "/mcp" };
        let client = match port {
            Some(port) => process.wait_for_port(port).and_then(|()| Client::over_http(era, port, path)),
            None => process.pipes().and_then(|(input, output)| Client::over_stdio(era, input, output)),
        };
        Ok(Running { client: client.map_err(|error| process.explain(error))?, process, spawned })
    }

    fn command(&self, port: Option<u16>) -> Result<Command> {
        let mut command = isolated(self.options.program(self.who)?, self.home());
        match (self.who, port) {
            (Contender::Direct, _) => command.args(self.upstream_args(port)?),
            (Contender::Relay, None) => {
                command.arg("relay-stdio").arg(this_program()?).args(self.upstream_args(None)?)
            }
            (Contender::Relay, Some(port)) => {
                command.arg("relay-tcp").args([port, self.listening[0].1].map(|port| port.to_string()))
            }
            (Contender::Kitbag, _) => {
                command.arg("serve");
                if self.scene.upstream.tools > MOST_DIRECT_BY_DEFAULT {
                    command.args(["--loadout", LOADOUT]);
                }
                if let Some(port) = port {
                    command.args(["--no-auth", "--http", &format!("127.0.0.1:{port}")]);
                }
                &mut command
            }
            (Contender::McpProxy, None) => bail!("mcp-proxy serves only HTTP"),
            (Contender::McpProxy, Some(port)) => {
                fs::write(self.home().join("proxy.toml"), self.mcp_proxy_config(port)?)?;
                command.args(["--config", "proxy.toml"])
            }
            (Contender::Fastmcp, _) => command
                .args(["-c", include_str!("fastmcp_gateway.py"), &Value::Object(self.servers()?).to_string()])
                .arg(self.scene.upstream.era.to_string())
                .arg(port.map_or("stdio".into(), |port| port.to_string()))
                .env("FASTMCP_CHECK_FOR_UPDATES", "off")
                .env("FASTMCP_TELEMETRY_MODE", "off")
                .env("FASTMCP_SHOW_SERVER_BANNER", "false")
                .env("FASTMCP_LOG_LEVEL", "WARNING"),
        };
        Ok(command)
    }

    fn mcp_proxy_config(&self, port: u16) -> Result<String> {
        let mut config = format!(
            "[proxy]\nname = \"bench\"\nseparator = \"_\"\nshutdown_timeout_seconds = 0\n\
             [proxy.listen]\nhost = \"127.0.0.1\"\nport = {port}\n\
             [observability]\nlog_level = \"warn\"\n"
        );
        for (id, server) in self.servers()? {
            config += &format!("[[backends]]\nname = \"{id}\"\n");
            // JSON's strings and arrays are also TOML's.
            config.extend(
                server.as_object().into_iter().flatten().map(|(key, value)| format!("{key} = {value}\n")),
            );
        }
        Ok(config)
    }

    /// How to reach each upstream, in keys that all three gateways take.
    fn servers(&self) -> Result<Map<String, Value>> {
        let stdio =
            json!({ "transport": "stdio", "command": this_program()?, "args": self.upstream_args(None)? });
        let server = |number: usize| match self.listening.get(number) {
            Some((_, port)) => json!({ "transport": "http", "url": format!("http://127.0.0.1:{port}/mcp") }),
            None => stdio.clone(),
        };
        Ok((0..self.scene.servers).map(|number| (tool_id(number), server(number))).collect())
    }

    fn upstream_args(&self, port: Option<u16>) -> Result<[String; 2]> {
        Ok(["upstream".into(), serde_json::to_string(&Settings { port, ..self.scene.upstream })?])
    }
}
