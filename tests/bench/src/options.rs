//! The command line, and how long a run spends on each figure.

use std::{
    path::{PathBuf, absolute},
    time::Duration,
};

use anyhow::{Context, Result, bail, ensure};

use crate::{
    load::Load,
    measures::{self, Measure},
    process::this_program,
    protocol::{Era, Transport},
    stage::Contender,
};

const PEERS: [(&str, Contender); 2] = [("mcp-proxy", Contender::McpProxy), ("fastmcp", Contender::Fastmcp)];

pub(crate) fn usage() -> String {
    format!(
        "cargo xtask bench [FOLDER] [OPTION...]

  FOLDER                 also import each API document in it
  --only MEASURE...      {}
  --era legacy|modern    one era of MCP, not both
  --upstream stdio|http  how the gateways reach their servers (default stdio)
  --without-peers        leave out mcp-proxy and FastMCP
  --without NAME         leave out mcp-proxy, fastmcp or postgres
  --quick                fewer and shorter turns, and no catalog of 100,000
  --kitbag PATH          measure this binary, and build none
  --json                 print JSON in place of Markdown
  --hold LOAD            keep one load on Kitbag, and print its process id: {}
  --seconds N            how long to hold it (default 20)",
        measures::ALL.each_ref().map(|measure| measure.name).join(", "),
        Load::NAMED.map(|(name, _)| name).join(", "),
    )
}

pub(crate) struct Options {
    pub(crate) kitbag: PathBuf,
    /// Where `cargo xtask bench` has installed the peers.
    installed: PathBuf,
    peers: Vec<Contender>,
    pub(crate) measures: Vec<&'static Measure>,
    pub(crate) eras: Vec<Era>,
    pub(crate) upstream: Option<Transport>,
    pub(crate) documents: Option<PathBuf>,
    pub(crate) with_postgres: bool,
    pub(crate) quick: bool,
    pub(crate) json: bool,
    pub(crate) hold: Option<Load>,
    pub(crate) hold_time: Duration,
}

impl Options {
    pub(crate) fn parse(args: &[&str]) -> Result<Self> {
        let target = kitbag_testkit::workspace_root().join("target");
        let mut options = Self {
            kitbag: target.join(format!("release/kitbag{}", std::env::consts::EXE_SUFFIX)),
            installed: target.join("bench"),
            peers: PEERS.map(|(_, peer)| peer).into(),
            measures: Vec::new(),
            eras: vec![Era::Legacy, Era::Modern],
            upstream: None,
            documents: None,
            with_postgres: cfg!(unix),
            quick: false,
            json: false,
            hold: None,
            hold_time: Duration::from_secs(20),
        };
        let mut args = args.iter().copied().peekable();
        while let Some(arg) = args.next() {
            let mut value = || args.next().with_context(|| format!("{arg} needs a value"));
            match arg {
                "--only" => {
                    let named = measures::ALL.each_ref().map(|measure| (measure.name, measure));
                    options.measures.push(one_of(value()?, &named)?);
                    while let Some(name) = args.next_if(|next| !next.starts_with('-') && !next.contains('/'))
                    {
                        options.measures.push(one_of(name, &named)?);
                    }
                }
                "--era" => {
                    options.eras =
                        vec![one_of(value()?, &[("legacy", Era::Legacy), ("modern", Era::Modern)])?]
                }
                "--upstream" => {
                    options.upstream =
                        Some(one_of(value()?, &[("stdio", Transport::Stdio), ("http", Transport::Http)])?);
                }
                "--without-peers" => options.peers.clear(),
                "--without" => match value()? {
                    "postgres" => options.with_postgres = false,
                    name => {
                        let left_out = one_of(name, &PEERS)?;
                        options.peers.retain(|&peer| peer != left_out);
                    }
                },
                "--quick" => options.quick = true,
                "--kitbag" => options.kitbag = absolute(value()?)?,
                "--json" => options.json = true,
                "--hold" => options.hold = Some(one_of(value()?, &Load::NAMED)?),
                "--seconds" => {
                    let seconds: u16 =
                        value()?.parse().context("--seconds takes a whole number up to 65,535")?;
                    options.hold_time = Duration::from_secs(seconds.into());
                }
                folder if std::path::Path::new(folder).is_dir() => {
                    options.documents = Some(absolute(folder)?)
                }
                _ => bail!("`{arg}` is neither an option nor a folder\n\n{}", usage()),
            }
        }
        ensure!(
            options.kitbag.is_file(),
            "{} does not exist; name a binary with --kitbag",
            options.kitbag.display()
        );
        if options.measures.is_empty() {
            options.measures = measures::ALL.iter().collect();
        }
        Ok(options)
    }

    /// The contenders that can serve a client over this transport.
    pub(crate) fn contenders(&self, front: Transport) -> impl Iterator<Item = Contender> {
        let all =
            [Contender::Direct, Contender::Relay, Contender::Kitbag].into_iter().chain(self.peers.clone());
        all.filter(move |&who| who != Contender::McpProxy || front == Transport::Http)
    }

    pub(crate) fn program(&self, who: Contender) -> Result<PathBuf> {
        let path = match who {
            Contender::Direct | Contender::Relay => return this_program(),
            Contender::Kitbag => return Ok(self.kitbag.clone()),
            Contender::McpProxy => "mcp-proxy/bin/mcp-proxy",
            Contender::Fastmcp if cfg!(windows) => "fastmcp/Scripts/python",
            Contender::Fastmcp => "fastmcp/bin/python",
        };
        let program = self.installed.join(path).with_extension(std::env::consts::EXE_EXTENSION);
        ensure!(program.exists(), "it is not installed; `cargo xtask bench` installs it");
        Ok(program)
    }

    /// How long a contender is under load before the next one is.
    pub(crate) fn turn(&self) -> Duration {
        Duration::from_millis(if self.quick { 50 } else { 100 })
    }

    pub(crate) fn rounds(&self) -> usize {
        if self.quick { 3 } else { 10 }
    }

    /// The number of rounds for measures whose turn takes a second or more.
    pub(crate) fn slow_rounds(&self) -> usize {
        if self.quick { 1 } else { 3 }
    }

    /// The longest that any process of a measure may live.
    pub(crate) fn lifetime(&self) -> Duration {
        Duration::from_secs(180) + self.hold.map_or(Duration::ZERO, |_| self.hold_time)
    }
}

fn one_of<T: Copy>(word: &str, choices: &[(&str, T)]) -> Result<T> {
    choices.iter().find(|(name, _)| *name == word).map(|(_, choice)| *choice).with_context(|| {
        format!(
            "`{word}` is not one of: {}",
            choices.iter().map(|(name, _)| *name).collect::<Vec<_>>().join(", ")
        )
    })
}
