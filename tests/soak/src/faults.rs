//! What is done to Kitbag and its servers while the calls go on.

use std::time::Duration;

use anyhow::{Context, Result, ensure};
use serde_json::json;

use crate::{
    dice::Dice,
    gateway::{Fate, Gateway},
    options::{Options, Store},
    processes::{self, Process},
    stage::{JOURNAL, Stage, TARGETS},
};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Fault {
    KillServer,
    FreezeServer,
    RestartServer,
    DisableTool,
    EditTool,
    AddAndRemove,
    KillKitbag,
    KillEditor,
    /// Stops a server process of Kitbag's at any moment, which is seldom inside a write.
    StopKitbag,
    /// Stops an editing process inside its write.
    StopEditor,
    FillDisk,
}

impl Fault {
    const ALWAYS: [Self; 9] = [
        Self::KillServer,
        Self::FreezeServer,
        Self::RestartServer,
        Self::DisableTool,
        Self::EditTool,
        Self::AddAndRemove,
        Self::KillKitbag,
        Self::KillEditor,
        Self::StopKitbag,
    ];

    pub(crate) fn for_run(options: &Options) -> Vec<Self> {
        // Waiting for a stopped editor would take half of a shorter run.
        let stops_editors = options.store != Store::Postgres && options.length >= Duration::from_secs(60);
        let mut faults = Self::ALWAYS.to_vec();
        if stops_editors {
            faults.push(Self::StopEditor);
        }
        if options.store == Store::SmallDisk {
            faults.push(Self::FillDisk);
        }
        faults
    }

    /// The most revisions that this fault makes.
    pub(crate) fn revisions(self) -> u64 {
        match self {
            Self::KillServer | Self::FreezeServer | Self::KillKitbag => 0,
            Self::RestartServer | Self::EditTool | Self::KillEditor | Self::StopKitbag => 1,
            Self::DisableTool | Self::AddAndRemove | Self::StopEditor | Self::FillDisk => 2,
        }
    }

    /// Inflicts the fault, and returns whether it found something to hit.
    fn strike(self, stage: &Stage, gateways: &[Gateway], dice: &mut Dice) -> Result<bool> {
        let (target, edition) = (dice.pick(&TARGETS), dice.below(1 << 32));
        let edit = |id| json!({ "tools": [stage.edited(id, edition)] });
        let doomed: Vec<_> = gateways.iter().filter(|gateway| gateway.fate == Fate::Doomed).collect();
        match self {
            Self::KillServer => return server(stage, dice).map_or(Ok(false), |server| server.signal("KILL")),
            Self::FreezeServer => {
                let Some(server) = server(stage, dice) else { return Ok(false) };
                let is_frozen = server.signal("STOP")?;
                dice.pause(2_000);
                server.signal("CONT")?;
                return Ok(is_frozen);
            }
            Self::RestartServer => drop(stage.run(&["restart", target])?),
            Self::DisableTool => {
                stage.run(&["disable", target])?;
                dice.pause(300);
                stage.run(&["enable", target])?;
            }
            Self::EditTool => stage.apply(&edit("extra"))?,
            Self::AddAndRemove => {
                stage.apply(&edit("passing"))?;
                stage.run(&["remove", "passing"])?;
            }
            Self::KillKitbag => dice.pick(&doomed).kill_and_start(stage)?,
            Self::StopKitbag => {
                let gateway = Process::of(dice.pick(&doomed).life().id).context("Kitbag ended by itself")?;
                stage.ledger.troubling_the_store(|| {
                    gateway.signal("STOP")?;
                    let edited = stage.try_to_apply(&edit("extra"));
                    dice.pause(1_500);
                    gateway.signal("CONT").and(edited)
                })?;
            }
            Self::StopEditor => return stage.ledger.troubling_the_store(|| stop_an_editor(stage, edition)),
            Self::FillDisk => {
                let disk = stage.disk.as_ref().context("there is no small disk")?;
                let meanwhile = || {
                    std::thread::sleep(Duration::from_secs(3));
                    stage.try_to_apply(&edit("extra"))
                };
                stage.ledger.troubling_the_store(|| disk.while_full(meanwhile))?;
                stage.apply(&json!({ "tools": [stage.edited("extra", edition + 1)] }))?;
            }
            Self::KillEditor => {
                std::fs::write(stage.folder().join("doomed.json"), edit("extra").to_string())?;
                let mut editor = stage.kitbag(&["apply", "doomed.json"])?.spawn()?;
                dice.pause(100);
                editor.kill()?;
                editor.wait()?;
            }
        }
        Ok(true)
    }
}

/// Stops an editor, and returns whether it was caught inside its write. If so, a second editor has to give up, and the
/// first has to finish once it is continued.
fn stop_an_editor(stage: &Stage, edition: u64) -> Result<bool> {
    let edit = |edition| json!({ "tools": [stage.edited("extra", edition)] });
    std::fs::write(stage.folder().join("stopped.json"), edit(edition).to_string())?;
    let mut child = stage.kitbag(&["apply", "stopped.json"])?.spawn()?;
    let mut other_was_done = None;
    if let Some(editor) = Process::of(child.id()) {
        editor.stop_when(Process::has_write_lock)?;
        other_was_done = editor.has_write_lock().then(|| stage.try_to_apply(&edit(edition + 1)));
        editor.signal("CONT")?;
    }
    ensure!(crate::eventually(|| Ok(child.try_wait()?.is_some()))?, "the editor hangs once it is continued");
    ensure!(child.wait()?.success(), "the editor failed once it was continued");
    let other_was_done = other_was_done.transpose()?;
    ensure!(other_was_done != Some(true), "an edit was made inside another's write");
    Ok(other_was_done.is_some())
}

/// Goes through the faults again and again, each time in a new order.
pub(crate) fn inflict(
    stage: &Stage,
    gateways: &[Gateway],
    kinds: &[Fault],
    mut dice: Dice,
    goes_on: impl Fn() -> bool,
) {
    let mut round = Vec::new();
    while goes_on() {
        if round.is_empty() {
            round.extend(kinds.iter().copied().chain([Fault::KillKitbag, Fault::KillServer]));
        }
        let fault = round.swap_remove(dice.below(round.len() as u64) as usize);
        match fault.strike(stage, gateways, &mut dice) {
            Ok(true) => stage.ledger.fault(fault),
            Ok(false) => {}
            Err(error) => stage.ledger.breach(format!("{fault:?}: {error:#}")),
        }
        dice.pause(1_500);
    }
}

/// One of the running servers that faults are aimed at.
fn server(stage: &Stage, dice: &mut Dice) -> Option<Process> {
    // The broker is no descendant of this process.
    let status: serde_json::Value = serde_json::from_str(&stage.run(&["--json", "status"]).ok()?).ok()?;
    let brokers = status["brokers"].as_array()?.iter().filter_map(|it| it["pid"].as_u64()?.try_into().ok());
    let ours = brokers.chain([std::process::id()]).flat_map(processes::descendants).filter_map(Process::of);
    let mark = format!("--journal {JOURNAL}");
    let servers: Vec<_> = ours.filter(|process| process.command_line().contains(&mark)).collect();
    (!servers.is_empty()).then(|| dice.pick(&servers))
}
