//! Follows the audit log, to check that every call which reached a tool has a record.

use std::{
    collections::BTreeMap,
    io::{BufRead, BufReader},
    process::{Child, Stdio},
    sync::mpsc::{self, Receiver},
    thread,
};

use anyhow::{Context, Result, ensure};
use serde_json::{Value, json};

use crate::{PATIENCE, stage::Stage};

/// How often each action, named without its tool, got each input.
type Calls = BTreeMap<(String, String), u32>;

/// `kitbag log --follow`, which sees each record before the log's retention deletes it.
pub(crate) struct Follower {
    child: Child,
    records: Receiver<Value>,
}

impl Follower {
    pub(crate) fn start(stage: &Stage) -> Result<Self> {
        let mut child =
            stage.kitbag(&["log", "--follow", "--json", "-n", "1000000"])?.stdout(Stdio::piped()).spawn()?;
        let lines = BufReader::new(child.stdout.take().context("no stdout")?).lines().map_while(Result::ok);
        let (sender, records) = mpsc::channel();
        thread::spawn(move || {
            lines.flat_map(|line| serde_json::from_str(&line)).try_for_each(|it| sender.send(it))
        });
        Ok(Self { child, records })
    }

    /// Returns the number of calls in `journal`, and those that lack a record. Call this once every other process has ended.
    pub(crate) fn unrecorded(self, stage: &Stage, journal: &str) -> Result<(u32, Vec<String>)> {
        let newest: Value = serde_json::from_str(&stage.run(&["log", "--json", "-n", "1"])?)?;
        let mut records = Vec::new();
        for number in 1..=newest["records"][0]["number"].as_u64().unwrap_or(0) {
            let record = self.records.recv_timeout(PATIENCE).context("`kitbag log --follow` has stopped")?;
            ensure!(record["number"] == number, "`kitbag log --follow` has missed record {number}");
            records.push(record);
        }
        let reached = reached(journal);
        Ok((reached.values().sum(), unrecorded(reached, &records)))
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// The servers write each message that they get to the journal, and `shell.note` writes its text.
fn reached(journal: &str) -> Calls {
    let mut calls = Calls::new();
    for line in journal.lines() {
        let (name, input) = match serde_json::from_str::<Value>(line) {
            Ok(message) if message["method"] == "tools/call" => {
                (message["params"]["name"].clone(), message["params"]["arguments"].clone())
            }
            Err(_) if line.starts_with(crate::ledger::KEY_PREFIX) => ("note".into(), json!({ "text": line })),
            _ => continue,
        };
        *calls.entry((name.as_str().unwrap_or_default().to_owned(), input.to_string())).or_default() += 1;
    }
    calls
}

fn unrecorded(mut reached: Calls, records: &[Value]) -> Vec<String> {
    for record in records.iter().filter(|it| it["outcome"] != "refused" && it["replayed"] != true) {
        let name = record["action"].as_str().and_then(|id| id.split_once('.')).map_or("", |(_, name)| name);
        reached
            .entry((name.to_owned(), record["input"].to_string()))
            .and_modify(|left| *left = left.saturating_sub(1));
    }
    let lacking = reached.into_iter().filter(|(_, left)| *left > 0);
    lacking
        .map(|((name, input), left)| format!("{left} of the calls of `{name}` with {input} have no record"))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_call_with_no_record_or_only_that_of_a_replay_is_found() {
        let echo = r#"{"method":"tools/call","params":{"name":"echo","arguments":{"text":"a"}}}"#;
        let records = [
            json!({ "action": "old.echo", "input": { "text": "a" }, "outcome": "failed" }),
            json!({ "action": "shell.note", "input": { "text": "once-1" }, "outcome": "ok", "replayed": true }),
        ];
        assert_eq!(unrecorded(reached(&format!("start 7\n{echo}\n")), &records), [""; 0]);
        assert_eq!(unrecorded(reached(&format!("{echo}\n{echo}\nonce-1\n")), &records).len(), 2);
    }
}
