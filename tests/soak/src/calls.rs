//! What the clients ask, and which answers they accept.

use std::{fmt, sync::Arc};

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Value, json};

use crate::{
    client::{Answer, Client, Era},
    dice::Dice,
    gateway::Gateway,
    ledger::{Ending, Key},
    stage::{Stage, TARGETS},
};

/// The longest pause between a caller's turns. With sixteen callers, this keeps a debug build well under one core.
const MAX_PAUSE_MS: u64 = 1_000;
/// What a call may fail with when a fault is aimed at its server. Other tools may not fail at all.
const EXCUSES: [&str; 4] = ["uncertain", "disabled", "start_failed", "not_sent"];

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Kind {
    Small,
    Large,
    Keyed,
    Progress,
    Cancelled,
    Command,
    Search,
    Listing,
    Hanging,
    Dying,
    Reconnect,
}

impl Kind {
    /// Each kind, and its share of the calls.
    pub(crate) const MIX: [(Self, usize); 11] = [
        (Self::Small, 38),
        (Self::Large, 3),
        (Self::Keyed, 15),
        (Self::Progress, 10),
        (Self::Cancelled, 7),
        (Self::Command, 8),
        (Self::Search, 7),
        (Self::Listing, 6),
        (Self::Hanging, 2),
        (Self::Dying, 2),
        (Self::Reconnect, 2),
    ];
}

/// A clear `store` error, which any call may get while a process is stopped or the disk is full.
///
/// It comes as a tool's result, or as an error of HTTP or JSON-RPC if the server could not even read the catalog or the token.
#[derive(Debug)]
pub(crate) struct StoreFailed(pub(crate) String);

impl fmt::Display for StoreFailed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the store failed: {}", self.0)
    }
}

/// One client, with one request in flight.
pub(crate) struct Caller<'a> {
    stage: &'a Stage,
    gateway: &'a Gateway,
    era: Era,
    dice: Dice,
    client: Option<Client>,
}

impl<'a> Caller<'a> {
    pub(crate) fn new(stage: &'a Stage, gateway: &'a Gateway, era: Era, dice: Dice) -> Self {
        Self { stage, gateway, era, dice, client: None }
    }

    pub(crate) fn take_turn(&mut self) {
        self.dice.pause(MAX_PAUSE_MS);
        let deck: Vec<_> = Kind::MIX.iter().flat_map(|&(kind, share)| vec![kind; share]).collect();
        let (kind, life) = (self.dice.pick(&deck), self.gateway.life());
        let troubles = self.stage.ledger.troubles();
        let known = self.client.take().filter(|client| Arc::ptr_eq(&client.life, &life));
        let client = known.map_or_else(|| Client::connect(Arc::clone(&life), self.era), Ok);
        let ledger = &self.stage.ledger;
        match client.and_then(|client| self.act(kind, client)) {
            Ok(Ok(ending)) => ledger.call(kind, ending),
            Ok(Err(error)) | Err(error)
                if error.is::<StoreFailed>() && ledger.has_had_trouble_since(troubles) =>
            {
                ledger.call(kind, Ending::Error("store".to_owned()));
            }
            Err(_) if life.was_killed() => ledger.call(kind, Ending::Lost),
            Ok(Err(error)) | Err(error) => {
                let Gateway { fate, transport, .. } = self.gateway;
                ledger.breach(format!("{kind:?}, {:?} client, {fate:?} {transport}: {error:#}", self.era));
            }
        }
    }

    /// Checks that every server answers again, once the faults have stopped.
    pub(crate) fn check_recovery(self) -> Result<()> {
        let mut client = Client::connect(self.gateway.life(), self.era)?;
        for tool in TARGETS {
            let answer =
                client.request("tools/call", call(&format!("{tool}_echo"), json!({ "text": "well" })))?;
            expect(&answer, "well", &[]).with_context(|| format!("`{tool}` has not recovered"))?;
        }
        client.leave()
    }

    /// The outer error is an answer that did not come, which a kill excuses. The inner one is a wrong answer.
    fn act(&mut self, kind: Kind, mut client: Client) -> Result<Result<Ending>> {
        if kind == Kind::Reconnect {
            return client.leave().map(|()| Ok(Ending::AsExpected));
        }
        let outcome = self.ask(kind, &mut client);
        self.client = Some(client);
        outcome
    }

    fn ask(&mut self, kind: Kind, client: &mut Client) -> Result<Result<Ending>> {
        let dice = &mut self.dice;
        let (target, own) = (dice.pick(&TARGETS), format!("text-{:x}", dice.below(u64::MAX)));
        let mut tool = |name: &str, arguments| client.request("tools/call", call(name, arguments));
        Ok(match kind {
            Kind::Small if dice.below(4) == 0 => {
                expect(&tool("calm_echo", json!({ "text": own }))?, &own, &[])
            }
            Kind::Small => expect(&tool(&format!("{target}_echo"), json!({ "text": own }))?, &own, &EXCUSES),
            Kind::Large => {
                let text = own.repeat(5_000 + dice.below(45_000) as usize);
                expect(&tool("calm_echo", json!({ "text": text }))?, &text, &[])
            }
            Kind::Command => expect(&tool("shell_say", json!({ "text": own }))?, &own, &[]),
            Kind::Progress => {
                let steps = 1 + dice.below(6);
                let answer =
                    tool(&format!("{target}_progress"), json!({ "steps": steps, "intervalMs": 50 }))?;
                expect(&answer, "done", &EXCUSES).and_then(|ending| {
                    let is_whole = answer.progress.iter().copied().eq(1..=steps);
                    ensure!(
                        is_whole || ending != Ending::AsExpected,
                        "of {steps} steps came {:?}",
                        answer.progress
                    );
                    Ok(ending)
                })
            }
            Kind::Hanging => expect_failure(&tool("stuck_hang", json!({}))?, "timeout", &[]),
            Kind::Dying => expect_failure(&tool(&format!("{target}_die"), json!({}))?, "uncertain", &EXCUSES),
            Kind::Search => {
                let found = tool("toolbox_search", json!({ "query": "zebras" }))?.result;
                check_store(&found)?;
                holds(&found["structuredContent"]["results"], "id", "extra.run")
                    .with_context(|| format!("{:.500}", found.to_string()))
            }
            Kind::Listing => {
                holds(&client.request("tools/list", json!({}))?.result["tools"], "name", "calm_echo")
            }
            Kind::Keyed => {
                let key = self.stage.ledger.key(dice.pick(&[0, 0, 1, 2, 9]));
                let (params, text) = keyed(key);
                let ending = expect(&client.request("tools/call", params)?, &text, &EXCUSES);
                if matches!(ending, Ok(Ending::AsExpected)) {
                    self.stage.ledger.answered(key);
                }
                ending
            }
            Kind::Cancelled => {
                let name =
                    if dice.below(2) == 0 { "shell_linger".to_owned() } else { format!("{target}_hang") };
                let pending = client.begin("tools/call", call(&name, json!({ "text": own })))?;
                dice.pause(300);
                client.cancel(pending).map(|()| Ok(Ending::AsExpected))?
            }
            Kind::Reconnect => unreachable!("it asks nothing"),
        })
    }
}

fn call(name: &str, arguments: Value) -> Value {
    json!({ "name": name, "arguments": arguments })
}

/// The call that a key stands for, and its expected answer. The call is slow enough for kills and repeats to overlap it.
fn keyed(key: Key) -> (Value, String) {
    let (mut params, text) = match TARGETS.get(key.0 as usize % (TARGETS.len() + 1)) {
        Some(tool) => {
            let arguments = json!({ "steps": 2, "intervalMs": 150, "mark": key.to_string() });
            (call(&format!("{tool}_progress"), arguments), "done".to_owned())
        }
        None => (call("shell_note", json!({ "text": key.to_string() })), key.to_string()),
    };
    params["_meta"]["dev.kitbag/idempotencyKey"] = key.to_string().into();
    (params, text)
}

/// Accepts the call's own answer, or an error that has a message and one of the codes in `excuses`.
fn expect(Answer { result, .. }: &Answer, own: &str, excuses: &[&str]) -> Result<Ending> {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    match result["_meta"]["dev.kitbag/error"].as_str() {
        None if result["isError"] != true && text == own => Ok(Ending::AsExpected),
        Some(code) if result["isError"] == true && !text.is_empty() && excuses.contains(&code) => {
            Ok(Ending::Error(code.to_owned()))
        }
        _ => {
            check_store(result)?;
            bail!("expected `{own:.40}`, got {:.500}", result.to_string())
        }
    }
}

fn check_store(result: &Value) -> Result<()> {
    let text = result["content"][0]["text"].as_str().unwrap_or_default();
    let is_store_error = result["isError"] == true && result["_meta"]["dev.kitbag/error"] == "store";
    ensure!(!is_store_error || text.is_empty(), StoreFailed(text.to_owned()));
    Ok(())
}

fn expect_failure(answer: &Answer, code: &str, excuses: &[&str]) -> Result<Ending> {
    ensure!(answer.result["isError"] == true, "expected {code}, got {}", answer.result);
    let ending = expect(answer, code, &[&[code], excuses].concat())?;
    Ok(if ending == Ending::Error(code.to_owned()) { Ending::AsExpected } else { ending })
}

fn holds(list: &Value, key: &str, wanted: &str) -> Result<Ending> {
    let is_there = list.as_array().is_some_and(|items| items.iter().any(|item| item[key] == wanted));
    ensure!(is_there, "`{wanted}` is not in {list}");
    Ok(Ending::AsExpected)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_own_text_or_an_excused_error_is_accepted() {
        let accepts = |text: &str, code: Option<&str>| {
            let meta = json!({ "dev.kitbag/error": code });
            let result = json!({ "content": [{ "text": text }], "isError": code.is_some(), "_meta": meta });
            expect(&Answer { result, progress: Vec::new() }, "mine", &EXCUSES).is_ok()
        };
        assert!(accepts("mine", None) && accepts("it died", Some("uncertain")));
        assert!(!accepts("theirs", None) && !accepts("", Some("uncertain")) && !accepts("oh", Some("store")));
    }
}
