//! Run-once keys: a call that has one reaches its tool at most once, whichever processes ask or die.

use std::{
    num::NonZeroU32,
    sync::{Arc, Weak},
    time::Duration,
};

use kitbag_core::{Digest, Error, ErrorCode, JsonText, Result, ToolId, ToolResult};
use kitbag_ports::{LoggerExt, PresenceId, Record as _, Scan, Shelf, Timestamp, Write, fields};
use serde::{Deserialize, Serialize};

use super::call::{GateCall, Work};
use crate::{
    Toolbox,
    records::{self, KEYS, Records},
};

/// The keys of unfinished sessions and runs of scripts, which do not expire, under `<session>/<key>`.
const SESSION_KEYS: Shelf = Shelf("sessionkeys");
/// The keys of the larger answers, in the order in which those were stored. Each append takes as many numbers as its
/// answer has bytes, so the difference of two numbers is the bytes stored between them.
const ANSWERS: Shelf = Shelf("answers");
/// An answer of at most this size takes about as much room as its key, and is kept as long as the key.
const SMALL_ANSWER_BYTES: usize = 1024;
const KEPT_FOR: Duration = Duration::from_secs(24 * 3600);
/// Added to a call's own time limit before its claim counts as abandoned, to allow for starting a server and the like.
const SLACK: Duration = Duration::from_secs(600);
const POLLS: std::ops::Range<Duration> = Duration::from_millis(5)..Duration::from_millis(100);
/// The page size of scans over stored answers, which can be large.
const READ_AT_ONCE: usize = 32;
const SETTLE_RETRY: Duration = Duration::from_secs(1);

#[derive(Serialize, Deserialize)]
struct Record {
    /// The digest of the action and its input.
    call: Digest,
    /// The tool that answered, if an answer is stored.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    tool: Option<ToolId>,
    state: State,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum State {
    Running {
        by: PresenceId,
        until: Timestamp,
    },
    Answered(JsonText),
    Failed {
        code: ErrorCode,
        message: String,
        hint: Option<String>,
    },
    Uncertain,
    /// `Answered` or `Failed`, encrypted for the store.
    Sealed(JsonText),
    /// The call ran, and its answer was deleted with its tool, or to make room.
    Deleted,
}

/// A call's key, within its loadout.
pub(super) struct Key {
    slot: String,
    call: Digest,
}

/// A key that this process holds.
pub(super) struct Claim {
    key: Key,
    written: JsonText,
    /// The record that later has the key pruned.
    index: (Shelf, String),
}

/// What was found under a key.
pub(super) enum Found {
    /// The outcome of the call that used the key.
    Answer(Result<ToolResult>),
    /// The key has not been used.
    Unused,
    /// Another call held the key, and released it without being sent.
    Released,
}

pub(super) async fn is_known(gated: &GateCall) -> bool {
    let Some(key) = Key::of(gated) else { return false };
    gated.toolbox().0.records.get(KEYS, &key.slot).await.is_ok_and(|record| record.is_some())
}

/// Whether `call` is the digest that this call had under an earlier id of its tool.
async fn was_made_before_rename(gated: &GateCall, call: &Digest) -> Result<bool> {
    let Work::Call(action, input) = &gated.work else { return Ok(false) };
    let (newest, input) = (gated.toolbox().manifest().await?, input.digest());
    let mut former = newest.connections.get(action.id().tool()).into_iter().flat_map(|it| &it.former_ids);
    Ok(former.any(|id| Digest::of([&format!("{id}.{}", action.id().name()), input.as_str()]) == *call))
}

impl Key {
    pub(super) fn of(gated: &GateCall) -> Option<Self> {
        let (Some(key), Work::Call(action, input)) = (&gated.key, &gated.work) else { return None };
        let slot = Digest::of([&gated.view.scope(), key.as_str()]).to_string();
        Some(Self { slot, call: Digest::of([action.id().as_str(), input.digest().as_str()]) })
    }

    /// Looks the key up, and waits for its call if that still runs.
    pub(super) async fn find(&self, gated: &GateCall) -> Result<Found> {
        let records = &gated.toolbox().0.records;
        let mut pause = POLLS.start;
        let mut is_abandoned = false;
        let mut absent = Found::Unused;
        loop {
            let Some(text) = records.get(KEYS, &self.slot).await? else { return Ok(absent) };
            absent = Found::Released;
            let Record { call, mut state, .. } = Record::decode(&text)?;
            if call != self.call && !was_made_before_rename(gated, &call).await? {
                return Err(Error::new(
                    ErrorCode::KeyReused,
                    "this run-once key has been used for another call",
                )
                .with_hint("use a new key for each new action or input"));
            }
            if let State::Sealed(sealed) = &state {
                let opened = gated.toolbox().0.secrets.unseal(gated.tool.id().as_str(), sealed).await?;
                state = opened.as_ref().map_or(Ok(State::Deleted), State::decode)?;
            }
            return Ok(Found::Answer(match state {
                State::Sealed(_) | State::Deleted => Err(deleted(gated)),
                State::Answered(result) => ToolResult::from_json(result),
                State::Failed { code, message, hint: None } => Err(Error::new(code, message)),
                State::Failed { code, message, hint: Some(hint) } => {
                    Err(Error::new(code, message).with_hint(hint))
                }
                State::Running { by, until } if !is_abandoned => {
                    // The holder may have stored its answer just before it exited, so the record is read once more.
                    is_abandoned = Timestamp::now() > until || !records.is_present(by).await?;
                    if !is_abandoned {
                        tokio::time::sleep(pause).await;
                        pause = (pause * 2).min(POLLS.end);
                    }
                    continue;
                }
                State::Running { .. } | State::Uncertain => Err(uncertain(gated)),
            }));
        }
    }

    /// Takes the key, unless another caller has just done so.
    pub(super) async fn claim(self, gated: &GateCall) -> Result<Option<Claim>> {
        let records = &gated.toolbox().0.records;
        let until = records::from_now(gated.tool.definition().source.max_time.saturating_add(SLACK));
        let written = Record {
            call: self.call.clone(),
            tool: None,
            state: State::Running { by: records.presence().await?, until },
        }
        .encode()?;
        let index =
            match gated.inner.as_ref().map(|call| call.run().as_str()).or(gated.origin.session.as_deref()) {
                Some(session) => (SESSION_KEYS, format!("{}/{}", Digest::of([session]), self.slot)),
                None => records::expiry(KEYS, &self.slot, until.saturating_add(KEPT_FOR).unwrap_or(until)),
            };
        let writes = vec![
            Write::Swap { shelf: KEYS, key: self.slot.clone(), expected: None, value: Some(written.clone()) },
            Write::Set { shelf: index.0, key: index.1.clone(), value: Some(().encode()?) },
        ];
        records.prune().await?;
        Ok(records.try_write(writes).await?.then_some(Claim { key: self, written, index }))
    }
}

impl Claim {
    /// Stores the outcome, or frees the key if the call is known not to have been sent.
    pub(super) async fn settle(self, gated: &GateCall, outcome: &Result<ToolResult>) {
        let state = match outcome {
            Ok(result) => Some(State::Answered(result.as_json().clone())),
            Err(_) if !gated.may_have_run() => None,
            Err(error)
                if matches!(
                    error.code(),
                    ErrorCode::Uncertain | ErrorCode::Timeout | ErrorCode::Cancelled
                ) =>
            {
                Some(State::Uncertain)
            }
            Err(error) => Some(State::Failed {
                code: error.code(),
                message: error.message().to_owned(),
                hint: error.hint().map(str::to_owned),
            }),
        };
        let Self { key: Key { slot, call }, written, index: (shelf, key) } = self;
        let unindex = state.is_none().then_some(Write::Set { shelf, key, value: None });
        let toolbox = gated.toolbox();
        let settled = async {
            let value = match state {
                Some(state) => Some(Record::settled(gated, call, state).await.encode()?),
                None => None,
            };
            let bytes =
                value.as_ref().map(|text| text.as_str().len()).filter(|bytes| *bytes > SMALL_ANSWER_BYTES);
            let counted = match bytes.and_then(|bytes| NonZeroU32::new(bytes.try_into().unwrap_or(u32::MAX)))
            {
                Some(count) => Some(Write::Append { shelf: ANSWERS, value: slot.encode()?, count }),
                None => None,
            };
            let swap = Write::Swap { shelf: KEYS, key: slot, expected: Some(written), value };
            let writes: Vec<_> = [swap].into_iter().chain(unindex).chain(counted).collect();
            let records = &toolbox.0.records;
            let retry = |_: &Error| drop(tokio::spawn(keep_trying(Arc::downgrade(records), writes.clone())));
            records.try_write(writes.clone()).await.inspect_err(retry)?;
            match bytes {
                Some(bytes) => make_room(records, bytes, toolbox.limits().stored_answer_bytes).await,
                None => Ok(()),
            }
        };
        // If settling fails, the claim stays, so the key cannot run again. The caller still gets its result.
        if let Err(error) = settled.await {
            toolbox.logger().error("a run-once key cannot be settled", fields![error = error.to_string()]);
        }
    }
}

impl Record {
    async fn settled(gated: &GateCall, call: Digest, state: State) -> Self {
        if matches!(state, State::Uncertain) {
            return Self { call, tool: None, state };
        }
        if gated.toolbox().has_removed(gated.tool.id()).await {
            return Self { call, tool: None, state: State::Deleted };
        }
        let tool = gated.tool.id();
        let sealed = async { gated.toolbox().0.secrets.seal(tool.as_str(), &state.encode()?).await };
        // Sealing fails only if the store is unreachable. The answer must not be lost then, so it stays unsealed.
        let state = sealed.await.map_or(state, State::Sealed);
        Self { call, tool: Some(tool.clone()), state }
    }
}

/// Deletes the oldest answers while more than `most` bytes are stored. `added` is the size of the answer just stored.
/// The keys stay, so that none of those calls runs again.
async fn make_room(records: &Records, added: usize, most: usize) -> Result<()> {
    {
        let mut since = records.answered_bytes.lock();
        // The check costs two reads, so a process repeats it only after it has stored a sixteenth of the limit.
        *since = since.map(|bytes| bytes.saturating_add(added)).filter(|bytes| *bytes < most / 16);
        if since.is_some() {
            return Ok(());
        }
        *since = Some(0);
    }
    let end = records.last_number(ANSWERS).await?.saturating_sub(most as u64);
    loop {
        let mut writes = Vec::new();
        for (mark, slot) in records.scan::<String>(ANSWERS, &Scan::default().limit(READ_AT_ONCE)).await? {
            if mark.parse::<u64>().unwrap_or_default() > end {
                break;
            }
            // A key that has expired since may be in use again, by a call that still runs.
            if let Some(text) =
                records.get(KEYS, &slot).await?.filter(|it| it.as_str().len() > SMALL_ANSWER_BYTES)
            {
                let value =
                    Record { tool: None, state: State::Deleted, ..Record::decode(&text)? }.encode()?;
                writes.push(Write::Swap { shelf: KEYS, key: slot, expected: Some(text), value: Some(value) });
            }
            writes.push(Write::Set { shelf: ANSWERS, key: mark, value: None });
        }
        // After a conflict, another process is doing the same.
        if writes.is_empty() || !records.try_write(writes).await? {
            return Ok(());
        }
    }
}

/// The writes that delete the answers of `tools`. Their keys stay, so that none of those calls runs again.
pub(crate) async fn answer_deletions(records: &Records, tools: &[ToolId]) -> Result<Vec<Write>> {
    rewrite_answers(records, tools, |it| Record { tool: None, state: State::Deleted, ..it }).await
}

/// The writes that make the answers of a renamed tool those of its new id.
pub(crate) async fn answer_transfers(records: &Records, from: &ToolId, to: &ToolId) -> Result<Vec<Write>> {
    rewrite_answers(records, std::slice::from_ref(from), |it| Record { tool: Some(to.clone()), ..it }).await
}

async fn rewrite_answers(
    records: &Records,
    tools: &[ToolId],
    rewrite: impl Fn(Record) -> Record,
) -> Result<Vec<Write>> {
    let (mut writes, mut after) = (Vec::new(), None);
    if tools.is_empty() {
        return Ok(writes);
    }
    loop {
        let page = records.scan::<Record>(KEYS, &Scan::default().after(after).limit(READ_AT_ONCE)).await?;
        after = page.get(READ_AT_ONCE - 1).map(|(key, _)| key.clone());
        for (key, record) in
            page.into_iter().filter(|(_, it)| it.tool.as_ref().is_some_and(|tool| tools.contains(tool)))
        {
            let value = Some(rewrite(record).encode()?);
            writes.push(Write::Set { shelf: KEYS, key, value });
        }
        if after.is_none() {
            return Ok(writes);
        }
    }
}

/// Retries the writes that settle a claim. Other callers wait on a claim for as long as its process lives, so that
/// process must not give up.
async fn keep_trying(records: Weak<Records>, writes: Vec<Write>) {
    loop {
        tokio::time::sleep(SETTLE_RETRY).await;
        let Some(records) = records.upgrade() else { return };
        if records.try_write(writes.clone()).await.is_ok() {
            return;
        }
    }
}

fn deleted(gated: &GateCall) -> Error {
    let message = format!(
        "`{}` has run under this key, and its answer was deleted with its tool or to make room",
        gated.subject()
    );
    Error::new(ErrorCode::KeyReused, message).with_hint("check its effect; only a new key runs it again")
}

fn uncertain(gated: &GateCall) -> Error {
    let message = format!(
        "the outcome of `{}` under this key is uncertain: it was begun, and no answer was stored",
        gated.subject()
    );
    Error::new(ErrorCode::Uncertain, message)
        .with_hint("check whether it took effect; only a new key runs it again")
}

impl Toolbox {
    /// Says that a session will make no more calls. Its run-once keys are pruned a day from now, and the runs that it has
    /// left waiting are cancelled.
    pub async fn finish_session(&self, session: &str) -> Result<()> {
        if let Ok(id) = session.parse() {
            crate::scripts::end_family(self, &kitbag_ports::wake::Job::Session(id)).await?;
        }
        self.0.records.write(key_expiries(&self.0.records, session).await?).await
    }
}

/// The writes that have the keys of a session, or of a script's run, pruned a day from now.
pub(crate) async fn key_expiries(records: &Records, session: &str) -> Result<Vec<Write>> {
    let prefix = format!("{}/", Digest::of([session]));
    let expires = records::from_now(KEPT_FOR);
    let mut writes = Vec::new();
    for (key, ()) in records.scan(SESSION_KEYS, &Scan::of(&prefix)).await? {
        writes.push(records::expire_at(KEYS, &key[prefix.len()..], expires)?);
        writes.push(Write::Set { shelf: SESSION_KEYS, key, value: None });
    }
    Ok(writes)
}
