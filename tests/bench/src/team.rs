//! Kitbag's team server, in a scratch home.

use std::{fs, process::Command};

use anyhow::{Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    client::Client,
    options::Options,
    process::{Process, free_port, isolated, this_program},
    protocol::Era,
    report::Row,
    upstream::Settings,
};

/// The names under which an owner with [`Team::upstream`] sees its two tools.
pub(crate) const ECHO: &str = "up_echo";
pub(crate) const SINK: &str = "up_large";

pub(crate) struct Team<'a> {
    options: &'a Options,
    home: TempDir,
    /// A PostgreSQL URL. Without one, the store is in the home.
    store: Option<String>,
}

pub(crate) struct Server {
    pub(crate) process: Process,
    pub(crate) port: u16,
}

/// The rows that `measure` gives for redb and for PostgreSQL. It is given the store's name, and its URL if it has one.
pub(crate) fn on_each_store(
    options: &Options,
    measure: impl Fn(&str, Option<String>) -> Vec<Row>,
) -> Vec<Row> {
    let mut rows = measure("redb", None);
    #[cfg(unix)]
    if options.with_postgres {
        // The test kit panics where it cannot start a cluster, and has then printed why.
        rows.extend(match std::panic::catch_unwind(kitbag_testkit::TestPostgres::start_durable) {
            Ok(cluster) => measure("PostgreSQL", Some(cluster.database())),
            Err(_) => {
                let error = anyhow::anyhow!("it did not start; `--without postgres` leaves it out");
                vec![Row::alone("PostgreSQL".to_owned(), crate::report::Unit::Seconds, Err(error))]
            }
        });
    }
    #[cfg(not(unix))]
    let _ = (options, &mut rows);
    rows
}

impl<'a> Team<'a> {
    pub(crate) fn new(options: &'a Options, store: Option<String>) -> Result<Self> {
        Ok(Self { options, home: TempDir::new()?, store })
    }

    /// The benchmark's own server as a tool. Its `large` takes anything, and answers with no text.
    pub(crate) fn upstream(era: Era) -> Result<Value> {
        Self::upstream_as("up", era, false)
    }

    pub(crate) fn upstream_as(id: &str, era: Era, is_echo_read_only: bool) -> Result<Value> {
        let settings = Settings { is_echo_read_only, ..Settings::new(era, 2) };
        let args = ["upstream".to_owned(), serde_json::to_string(&settings)?];
        Ok(json!({ "id": id, "source": { "type": "mcp", "command": this_program()?, "args": args } }))
    }

    pub(crate) fn give(&self, owner: &str, tools: &[Value]) -> Result<()> {
        fs::write(self.home.path().join("toolbox.json"), json!({ "tools": tools }).to_string())?;
        self.run(&["apply", "toolbox.json", "--owner", owner]).map(drop)
    }

    pub(crate) fn token(&self, owner: &str, name: &str) -> Result<String> {
        self.run(&["token", "create", name, "--admin", "--owner", owner])
    }

    pub(crate) fn start(&self) -> Result<Server> {
        let port = free_port()?;
        let mut command = self.command(&["serve", "--http", &port.to_string()]);
        let process = Process::spawn(&mut command, self.options.lifetime())?;
        process.wait_for_port(port).map_err(|error| process.explain(error))?;
        Ok(Server { process, port })
    }

    pub(crate) fn run(&self, args: &[&str]) -> Result<String> {
        let output = self.command(args).output()?;
        ensure!(
            output.status.success(),
            "`kitbag {}`: {:.300}",
            args[0],
            String::from_utf8_lossy(&output.stderr)
        );
        Ok(String::from_utf8(output.stdout)?.trim().to_owned())
    }

    pub(crate) fn worker(&self) -> Result<Process> {
        Process::spawn(&mut self.command(&["worker"]), self.options.lifetime())
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = isolated(&self.options.kitbag, self.home.path());
        command.args(args).envs(self.store.iter().map(|url| ("KITBAG_STORE", url)));
        command
    }
}

impl Server {
    pub(crate) fn connect(&self, era: Era, token: &str) -> Result<Client> {
        Client::with_token(era, self.port, token)
    }
}
