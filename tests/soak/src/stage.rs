//! The scratch home, its catalog, and what the tools and Kitbag leave in it.

use std::{
    fs::{self, File},
    io::Read,
    path::{Path, PathBuf},
    process::{Command, Stdio},
    sync::Arc,
    thread,
    time::{Duration, Instant},
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::{
    disk::Disk,
    eventually,
    ledger::Ledger,
    options::{Options, Store},
};

pub(crate) const LOADOUT: &str = "soak";
/// The MCP servers that faults are aimed at. They alone keep a journal.
pub(crate) const TARGETS: [&str; 3] = ["old", "new", "noisy"];
pub(crate) const JOURNAL: &str = "journal";
/// Low enough to be reached within the first minute, and high enough for a follower to see every record.
const AUDIT_ENTRIES: usize = 1_000;
/// Refusals are kept beside that number, and pages are deleted whole.
const AUDIT_EXCESS: usize = AUDIT_ENTRIES + AUDIT_ENTRIES / 50;

/// The ten seconds in which a writer has to give up, and time for a loaded machine to start and end it.
const WRITERS_PATIENCE: Duration = Duration::from_secs(15);

pub(crate) struct Stage {
    // The disk comes before the scratch folder, which cannot be deleted while the disk is mounted in it.
    pub(crate) disk: Option<Disk>,
    /// The URL of the database, if the store is one.
    database: Option<String>,
    pub(crate) token: String,
    scratch: TempDir,
    folder: PathBuf,
    kitbag: PathBuf,
    fixture: PathBuf,
    pub(crate) ledger: Arc<Ledger>,
}

impl Stage {
    pub(crate) fn set(options: &Options) -> Result<Self> {
        let scratch = TempDir::with_prefix("kitbag-soak-")?;
        let folder = scratch.path().canonicalize()?;
        let (kitbag, fixture) = (options.kitbag.clone(), options.fixture.clone());
        let disk =
            (options.store == Store::SmallDisk).then(|| Disk::mount(folder.join("home"))).transpose()?;
        let database = match options.store {
            #[cfg(unix)]
            Store::Postgres => Some(kitbag_testkit::TestPostgres::shared().database()),
            _ => None,
        };
        let (token, ledger) = Default::default();
        let mut stage = Self { disk, database, token, scratch, folder, kitbag, fixture, ledger };
        stage.apply(&stage.catalog())?;
        stage.token = stage.run(&["token", "create", "soak", "--loadout", LOADOUT])?.trim().to_owned();
        Ok(stage)
    }

    fn catalog(&self) -> Value {
        let server = |id: &str, args: &str, sharing: &str, timeout_ms: u32| {
            let args: Vec<_> = args.split(' ').collect();
            json!({ "id": id, "source": {
                "type": "mcp", "command": self.fixture, "args": args, "sharing": sharing, "timeoutMs": timeout_ms,
            } })
        };
        let action = |name: &str, script: &str| {
            json!({
                "name": name,
                "description": "Runs a script",
                "inputSchema": { "type": "object", "properties": { "text": { "type": "string" } } },
                "target": { "args": ["-c", script, "{text}"] },
            })
        };
        let tools = json!([
            server("calm", "mcp", "client", 60_000),
            server("stuck", "mcp", "shared", 1_000),
            server("old", &format!("mcp --journal {JOURNAL}"), "client", 60_000),
            server("new", &format!("mcp --era modern --journal {JOURNAL}"), "shared", 60_000),
            server("noisy", &format!("mcp --banner --stderr-bytes 262144 --journal {JOURNAL}"), "client", 60_000),
            { "id": "shell", "source": { "type": "cli", "command": "sh" }, "actions": [
                action("say", r#"printf %s "$0""#),
                action("note", &format!(r#"echo "$0" >> {JOURNAL}; sleep 0.1; printf %s "$0""#)),
                action("linger", "trap '' TERM; sleep 600 & wait"),
            ] },
            self.edited("extra", 0),
        ]);
        let ids = ["calm", "stuck", "old", "new", "noisy", "shell", "extra"];
        // With their input, records can be matched to the calls that reached a tool.
        let loadout = json!({ "toolIds": ids, "exposure": { "extra": "search" }, "auditContent": true });
        json!({ "tools": tools, "loadouts": { LOADOUT: loadout } })
    }

    /// A tool that differs with each edition.
    pub(crate) fn edited(&self, id: &str, edition: u64) -> Value {
        json!({
            "id": id,
            "source": { "type": "cli", "command": self.fixture },
            "actions": [{ "name": "run", "description": format!("Counts zebras, edition {edition}") }],
        })
    }

    pub(crate) fn folder(&self) -> &Path {
        &self.folder
    }

    pub(crate) fn keep(self) -> PathBuf {
        self.disk.iter().for_each(|disk| disk.copy_to(&self.folder.join("home-as-it-was")));
        self.scratch.keep()
    }

    pub(crate) fn store_bytes(&self) -> u64 {
        fs::metadata(self.folder.join("home/state.redb")).map_or(0, |file| file.len())
    }

    /// Kitbag, in an environment that reaches none of the developer's own state.
    pub(crate) fn kitbag(&self, args: &[&str]) -> Result<Command> {
        let log = File::options().create(true).append(true).open(self.folder.join("stderr.log"))?;
        let mut command = Command::new(&self.kitbag);
        command.args(args).current_dir(&self.folder).stdin(Stdio::null()).stdout(Stdio::null()).stderr(log);
        command.env_clear().envs(std::env::var_os("PATH").map(|path| ("PATH", path)));
        command.env("HOME", &self.folder).env("KITBAG_HOME", self.folder.join("home"));
        command.envs(self.database.iter().map(|url| ("KITBAG_STORE", url)));
        command.env("KITBAG_VAULT_KEY", "5a".repeat(32));
        command.env("KITBAG_MAX_AUDIT_ENTRIES", AUDIT_ENTRIES.to_string());
        Ok(command)
    }

    /// Runs a command that has to succeed, and gives its stdout.
    pub(crate) fn run(&self, args: &[&str]) -> Result<String> {
        let mut child = self.kitbag(args)?.stdout(Stdio::piped()).spawn().context("cannot start Kitbag")?;
        let mut stdout = child.stdout.take().context("no stdout")?;
        let reader = thread::spawn(move || {
            let mut text = String::new();
            stdout.read_to_string(&mut text).map(|_| text)
        });
        let has_ended = eventually(|| Ok(child.try_wait()?.is_some()))?;
        child.kill()?;
        let status = child.wait()?;
        ensure!(has_ended, "`kitbag {}` hangs", args.join(" "));
        ensure!(
            status.success(),
            "`kitbag {}` ended with {status}; the log ends:\n{}",
            args.join(" "),
            self.tail()
        );
        Ok(reader.join().ok().context("the reader panicked")??)
    }

    pub(crate) fn apply(&self, file: &Value) -> Result<()> {
        fs::write(self.folder.join("edit.json"), file.to_string())?;
        self.run(&["apply", "edit.json"]).map(drop)
    }

    /// Makes an edit while the store may be in trouble. The edit has to succeed or be refused in time. Returns whether
    /// it succeeded.
    pub(crate) fn try_to_apply(&self, file: &Value) -> Result<bool> {
        fs::write(self.folder.join("edit.json"), file.to_string())?;
        let mut command = self.kitbag(&["apply", "edit.json"])?;
        let (began, mut child) = (Instant::now(), command.stderr(Stdio::piped()).spawn()?);
        eventually(|| Ok(child.try_wait()?.is_some() || began.elapsed() > WRITERS_PATIENCE))?;
        let has_ended = child.try_wait()?.is_some();
        child.kill()?;
        let output = child.wait_with_output()?;
        ensure!(has_ended, "an edit still waited after {WRITERS_PATIENCE:?}");
        let said = String::from_utf8_lossy(&output.stderr);
        let is_clear = output.status.code() == Some(1) && said.contains("store") && said.contains("hint:");
        ensure!(output.status.success() || is_clear, "an edit ended with {}: {said}", output.status);
        Ok(output.status.success())
    }

    /// Checks what is on disk once every process has ended.
    pub(crate) fn check_records(&self) -> Result<()> {
        self.ledger.check_keys(&self.read(JOURNAL));
        let log = self.read("stderr.log");
        ensure!(!log.contains("panicked at"), "Kitbag panicked: see stderr.log");
        let entries = self.run(&["log", "--json", "-n", "1000000"])?.matches("\"outcome\"").count();
        ensure!(
            (1..=AUDIT_ENTRIES + AUDIT_EXCESS).contains(&entries),
            "the audit log has {entries} entries, not {AUDIT_ENTRIES}"
        );
        Ok(())
    }

    fn tail(&self) -> String {
        let log = self.read("stderr.log");
        log[log.floor_char_boundary(log.len().saturating_sub(500))..].to_owned()
    }

    pub(crate) fn read(&self, name: &str) -> String {
        String::from_utf8_lossy(&fs::read(self.folder.join(name)).unwrap_or_default()).into_owned()
    }
}
