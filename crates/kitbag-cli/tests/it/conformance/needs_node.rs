//! What the runs share: the suite's lists of required scenarios, and its reports.

mod client;
mod content;
mod server;

use std::{
    fs,
    path::{Path, PathBuf},
    process::Command,
};

use kitbag_testkit::{peers, workspace_root};
use serde_json::Value;

use crate::support::User;

#[derive(Clone, Copy, Debug, PartialEq)]
enum Era {
    Legacy,
    Modern,
}

impl Era {
    fn revision(self) -> &'static str {
        match self {
            Self::Legacy => "2025-11-25",
            Self::Modern => "2026-07-28",
        }
    }

    /// The scenarios that the revision requires of a `client` or a `server`.
    fn required(self, role: &str) -> Vec<String> {
        let folder = peers::node_modules().join("@modelcontextprotocol/conformance/requirements");
        let yaml = fs::read_to_string(folder.join(format!("{}.yaml", self.revision()))).unwrap();
        let list = yaml.lines().skip_while(|line| *line != format!("{role}:")).skip(1);
        list.map_while(|line| line.strip_prefix("  - ")).map(str::to_owned).collect()
    }
}

fn script(name: &str) -> PathBuf {
    workspace_root().join("tests/peers/conformance").join(name)
}

/// The suite, on loopback. It writes its reports under `user`'s folder.
fn suite(user: &User, role: &str) -> Command {
    let line = peers::node_server("conformance");
    let mut command = user.program(&line.program);
    command.args(&line.args).arg(role).arg("--output-dir").arg(user.path("reports"));
    command
}

/// The checks that the suite made in a scenario. Their folder is named `stem`, then the time.
fn checks(user: &User, stem: &str) -> Vec<Value> {
    let stem = user.path("reports").join(stem);
    let is_report = |folder: &Path| {
        let time = folder.to_str().unwrap().strip_prefix(stem.to_str().unwrap());
        time.is_some_and(|time| time.starts_with("-20") && time.ends_with('Z'))
    };
    let mut folders = fs::read_dir(stem.parent().unwrap()).unwrap().map(|entry| entry.unwrap().path());
    let folder = folders.find(|folder| is_report(folder)).unwrap_or_else(|| panic!("no report {stem:?}"));
    serde_json::from_slice(&fs::read(folder.join("checks.json")).unwrap()).unwrap()
}

/// A check that failed or warned. The suite itself lets a warning pass; these tests do not.
#[derive(Debug)]
struct Miss {
    check: String,
    #[expect(dead_code, reason = "a failed test prints it")]
    detail: String,
}

fn misses(checks: &[Value]) -> Vec<Miss> {
    let missed = checks.iter().filter(|check| check["status"] == "FAILURE" || check["status"] == "WARNING");
    let mut misses: Vec<_> = missed
        .map(|check| Miss {
            check: check["id"].as_str().unwrap().to_owned(),
            detail: format!("{} {} {}", check["status"], check["errorMessage"], check["details"]),
        })
        .collect();
    if misses.is_empty() && !checks.iter().any(|check| check["status"] == "SUCCESS") {
        misses.push(Miss { check: "any".into(), detail: "no check succeeded".into() });
    }
    misses
}
