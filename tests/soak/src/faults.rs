//! What is done to Kitbag and its servers while the calls go on.

use anyhow::Result;
use serde_json::json;

use crate::{
    dice::Dice,
    gateway::{Fate, Gateway},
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
}

impl Fault {
    pub(crate) const ALL: [Self; 8] = [
        Self::KillServer,
        Self::FreezeServer,
        Self::RestartServer,
        Self::DisableTool,
        Self::EditTool,
        Self::AddAndRemove,
        Self::KillKitbag,
        Self::KillEditor,
    ];

    /// At most how many revisions it makes.
    pub(crate) fn revisions(self) -> u64 {
        match self {
            Self::KillServer | Self::FreezeServer | Self::KillKitbag => 0,
            Self::RestartServer | Self::EditTool | Self::KillEditor => 1,
            Self::DisableTool | Self::AddAndRemove => 2,
        }
    }

    /// Says whether it found something to hit.
    fn strike(self, stage: &Stage, gateways: &[Gateway], dice: &mut Dice) -> Result<bool> {
        let (target, edition) = (dice.pick(&TARGETS), dice.below(1 << 32));
        let edit = |id| json!({ "tools": [stage.edited(id, edition)] });
        match self {
            Self::KillServer => return server(dice).map_or(Ok(false), |server| server.signal("KILL")),
            Self::FreezeServer => {
                let Some(server) = server(dice) else { return Ok(false) };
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
            Self::KillKitbag => {
                let doomed: Vec<_> = gateways.iter().filter(|gateway| gateway.fate == Fate::Doomed).collect();
                dice.pick(&doomed).kill_and_start(stage)?;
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

/// Goes through the faults again and again, each time in a new order.
pub(crate) fn inflict(stage: &Stage, gateways: &[Gateway], mut dice: Dice, goes_on: impl Fn() -> bool) {
    let mut round = Vec::new();
    while goes_on() {
        if round.is_empty() {
            round.extend(Fault::ALL.into_iter().chain([Fault::KillKitbag, Fault::KillServer]));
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
fn server(dice: &mut Dice) -> Option<Process> {
    let ours = processes::descendants(std::process::id()).into_iter().filter_map(Process::of);
    let mark = format!("--journal {JOURNAL}");
    let servers: Vec<_> = ours.filter(|process| process.command_line().contains(&mark)).collect();
    (!servers.is_empty()).then(|| dice.pick(&servers))
}
