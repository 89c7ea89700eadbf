//! A scratch user: a home, a working folder, and the binary.

mod agent;
pub(crate) mod model;
pub(crate) mod service;
pub(crate) mod shop;
#[cfg(unix)]
pub(crate) mod terminal;

use std::{
    io::Write,
    path::{Path, PathBuf},
    process::{Command, Stdio},
};

pub(crate) use agent::{Agent, Lines, modern_meta};
use kitbag::import::{Format, write_toolbox};
use serde_json::{Value, json};
use tempfile::TempDir;

pub(crate) const KITBAG: &str = env!("CARGO_BIN_EXE_kitbag");
pub(crate) const VAULT_KEY: &str = "000102030405060708090a0b0c0d0e0f101112131415161718191a1b1c1d1e1f";

pub(crate) struct User {
    folder: TempDir,
    /// Laid over the environment of every command. `None` unsets a variable.
    env: Vec<(String, Option<String>)>,
}

/// What one run printed, and how it ended.
#[derive(Debug)]
pub(crate) struct Ran {
    pub(crate) status: i32,
    pub(crate) stdout: String,
    pub(crate) stderr: String,
}

impl User {
    pub(crate) fn new() -> Self {
        let user = Self { folder: TempDir::new().unwrap(), env: Vec::new() };
        std::fs::create_dir(user.path("work")).unwrap();
        user.with_env("KITBAG_VAULT_KEY", Some(VAULT_KEY))
    }

    /// A user with a new home, whose state is in the PostgreSQL database at `url`.
    #[cfg(unix)]
    pub(crate) fn on_database(url: &str) -> Self {
        Self::new().with_env("KITBAG_STORE", Some(url))
    }

    pub(crate) fn with_env(mut self, name: &str, value: Option<&str>) -> Self {
        self.env.push((name.to_owned(), value.map(str::to_owned)));
        self
    }

    /// A path under the scratch folder, which holds `home` and `work`.
    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    /// Writes a file in the working folder.
    pub(crate) fn write(&self, name: &str, content: impl AsRef<[u8]>) -> String {
        let path = self.path("work").join(name);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(&path, content).unwrap();
        text(&path)
    }

    /// Writes a toolbox file as the working folder's `kitbag.toml`, and returns its path.
    pub(crate) fn write_project(&self, file: &Value) -> String {
        let file = serde_json::from_str(&file.to_string()).unwrap();
        self.write("kitbag.toml", write_toolbox(&file, Format::Toml).unwrap())
    }

    /// A command for `program` in this user's environment, which keeps it away from the developer's own state.
    pub(crate) fn program(&self, program: impl AsRef<Path>) -> Command {
        let mut command = Command::new(program.as_ref());
        let is_own =
            |name: &str| ["KITBAG_", "DBUS_", "OTEL_", "TRACE"].iter().any(|it| name.starts_with(it));
        for (name, _) in std::env::vars().filter(|(name, _)| is_own(name)) {
            command.env_remove(name);
        }
        command.current_dir(self.path("work")).env("KITBAG_HOME", self.path("home"));
        command.env("HOME", self.path("")).env("XDG_RUNTIME_DIR", self.path("")).env("BROWSER", "true");
        if cfg!(windows) {
            // Without these, `install` would edit the agents' configs of whoever runs the tests.
            command.env("USERPROFILE", self.path("")).env("APPDATA", self.path("AppData/Roaming"));
        }
        for (name, value) in &self.env {
            match value {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        command
    }

    pub(crate) fn command(&self, args: &[&str]) -> Command {
        let mut command = self.program(KITBAG);
        command.args(args);
        command
    }

    pub(crate) fn run(&self, args: &[&str]) -> Ran {
        self.feed(args, "")
    }

    /// Runs with `folder` as the current directory.
    pub(crate) fn run_in(&self, folder: impl AsRef<Path>, args: &[&str]) -> Ran {
        let mut command = self.command(args);
        command.current_dir(folder);
        Ran::of(command, "")
    }

    /// Runs with `stdin` as its input.
    pub(crate) fn feed(&self, args: &[&str], stdin: &str) -> Ran {
        Ran::of(self.command(args), stdin)
    }

    /// Runs a command that has to succeed, and gives its stdout.
    #[track_caller]
    pub(crate) fn ok(&self, args: &[&str]) -> String {
        self.run(args).ok()
    }

    #[track_caller]
    pub(crate) fn json(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.ok(&[&["--json"], args].concat())).unwrap()
    }

    #[track_caller]
    pub(crate) fn apply(&self, file: &Value) {
        self.ok(&["apply", &self.write("applied.json", file.to_string())]);
    }

    /// Connects the fixture's MCP server with these flags.
    #[track_caller]
    pub(crate) fn add_fixture(&self, id: &str, flags: &[&str]) {
        self.ok(&[&["add", id, "--", &fixture(), "mcp"], flags].concat());
    }

    /// Creates a token for the team server, and returns it.
    #[track_caller]
    pub(crate) fn token(&self, name: &str, flags: &[&str]) -> String {
        self.ok(&[&["token", "create", name], flags].concat()).trim_end().to_owned()
    }

    /// The ids of the requests that wait for approval.
    #[track_caller]
    pub(crate) fn pending_approvals(&self) -> Vec<String> {
        strings(&self.json(&["approve"])["approvals"], "id")
    }

    /// The ids that `list` shows.
    #[track_caller]
    pub(crate) fn listed(&self, flags: &[&str]) -> Vec<String> {
        strings(&self.json(&[&["list"], flags].concat())["actions"], "id")
    }

    /// Fails unless TypeScript's compiler accepts the JavaScript in this folder of the workspace.
    #[track_caller]
    pub(crate) fn check_types(&self, folder: &str) {
        let mut command = self.program(kitbag_testkit::peers::node());
        command.arg(kitbag_testkit::peers::node_modules().join("typescript/bin/tsc")).arg("--project");
        command.arg(kitbag_testkit::workspace_root().join(folder));
        Ran::of(command, "").ok();
    }

    #[track_caller]
    pub(crate) fn revisions(&self) -> usize {
        self.json(&["history"])["revisions"].as_array().unwrap().len()
    }
}

impl Ran {
    pub(crate) fn of(mut command: Command, stdin: &str) -> Self {
        let mut child =
            command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        let mut pipe = child.stdin.take().unwrap();
        let output = std::thread::scope(|scope| {
            scope.spawn(move || pipe.write_all(stdin.as_bytes()));
            child.wait_with_output().unwrap()
        });
        let [stdout, stderr] = [output.stdout, output.stderr].map(|bytes| String::from_utf8(bytes).unwrap());
        Self { status: output.status.code().unwrap_or(-1), stdout, stderr }
    }

    #[track_caller]
    pub(crate) fn ok(self) -> String {
        assert_eq!(self.status, 0, "{self:#?}");
        self.stdout
    }

    /// Checks the exit status, and that stderr has `words` and a hint.
    #[track_caller]
    pub(crate) fn fails(self, status: i32, words: &str) -> Self {
        assert!(
            self.status == status && self.stderr.contains(words) && self.stderr.contains("hint: "),
            "{self:#?}"
        );
        self
    }
}

pub(crate) fn text(path: &Path) -> String {
    path.to_str().unwrap().to_owned()
}

/// Splits a command line at its spaces. There is no quoting.
pub(crate) fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

/// Sends the signal `name`, such as `TERM`, to a process.
#[cfg(unix)]
#[track_caller]
pub(crate) fn signal(name: &str, pid: u32) {
    assert!(Command::new("sh").args(["-c", &format!("kill -{name} {pid}")]).status().unwrap().success());
}

pub(crate) fn fixture() -> String {
    text(kitbag_testkit::fixture())
}

/// The member `key` of each object in `list`.
#[track_caller]
pub(crate) fn strings(list: &Value, key: &str) -> Vec<String> {
    list.as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()).collect()
}

/// A command tool whose one action, `run`, is the fixture with these arguments.
pub(crate) fn command_tool(id: &str, args: &[&str]) -> Value {
    json!({
        "id": id,
        "source": { "type": "cli", "command": fixture(), "args": args },
        "actions": [{ "name": "run", "description": "Runs the fixture" }],
    })
}

/// MCP tools that have these names and take any object, as the fixture's `--tools` file lists them.
pub(crate) fn mcp_tools(names: impl IntoIterator<Item: AsRef<str>>) -> Value {
    let tool = |name: &str| json!({ "name": name, "inputSchema": { "type": "object" } });
    names.into_iter().map(|name| tool(name.as_ref())).collect()
}

/// The example that the README shows.
pub(crate) fn review_example() -> String {
    text(&kitbag_testkit::workspace_root().join("docs/examples/review.toml"))
}

/// The pids of the fixture servers that wrote to this journal, in the order of their starts.
pub(crate) fn starts(journal: &Path) -> Vec<u32> {
    let journal = std::fs::read_to_string(journal).unwrap_or_default();
    journal.lines().filter_map(|line| line.strip_prefix("start ")?.parse().ok()).collect()
}
