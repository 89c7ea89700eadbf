//! The built-in agent's conversations, as every [`StateStore`](crate::StateStore) keeps them.
//!
//! [`SessionStore`] is implemented for every [`RecordStore`], so an adapter has nothing to add for it.

mod types;

use std::collections::HashSet;

use async_trait::async_trait;
use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Remedy, Result, SessionId, Subject};
pub use types::{Ending, Happening, Run, RunState, Session, SessionEvent, StoredMessage, Wait};

use crate::{RecordStore, Scan, Shelf, Timestamp, Write, records::Record, script::ScriptWait, wake::Job};

const SESSIONS: Shelf = Shelf("sessions");
/// The ids of the sessions whose last run has not ended.
const UNFINISHED: Shelf = Shelf("unfinished");
// These are kept under `<session>/<position>`, and the ids of messages under `<session>/<id>`.
const MESSAGES: Shelf = Shelf("messages");
const MESSAGE_IDS: Shelf = Shelf("messageids");
const RUNS: Shelf = Shelf("runs");
const EVENTS: Shelf = Shelf("events");

/// Which items of a list to read. The default is all.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Page {
    /// Only those past this position. Positions start at 1, and are never used again.
    pub after: u64,
    /// At most this many.
    pub limit: Option<usize>,
}

impl Page {
    /// At most `limit` of the items past the position `after`.
    pub fn new(after: u64, limit: Option<usize>) -> Self {
        Self { after, limit }
    }
}

/// What is saved together with a session.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Additions {
    /// Messages to append to the session's history. Their ids must be unique within that history.
    pub messages: Vec<StoredMessage>,
    /// Whether the messages replace the history, and are not appended to it.
    pub replaces_history: bool,
    /// Events to append to the session's events.
    pub events: Vec<SessionEvent>,
}

impl Additions {
    /// Additions that append `messages` to the history.
    pub fn messages(messages: Vec<StoredMessage>) -> Self {
        Self { messages, ..Self::default() }
    }

    /// Additions that replace the history with `messages`.
    pub fn history(messages: Vec<StoredMessage>) -> Self {
        Self { messages, replaces_history: true, ..Self::default() }
    }
}

/// Each owner's sessions, with their messages, runs and events. An unknown id is `ErrorCode::UnknownSession`.
#[async_trait]
pub trait SessionStore: RecordStore {
    /// Saves a session, its last run and the additions as one, or changes nothing.
    ///
    /// It fails with `ErrorCode::Conflict` if the stored session has changed since `session` was read or last saved,
    /// so a worker that has lost its session cannot write to it.
    async fn save_session(&self, owner: &OwnerId, session: &mut Session, additions: Additions) -> Result<()> {
        let (id, mut saved, mut writes) = (&session.id, session.clone(), Vec::new());
        if additions.replaces_history {
            writes = deletions(self, owner, id, &[MESSAGES, MESSAGE_IDS]).await?;
        }
        let mut added = HashSet::new();
        for message in &additions.messages {
            let key = format!("{id}/{}", message.id);
            let is_stored =
                !additions.replaces_history && self.record(owner, MESSAGE_IDS, &key).await?.is_some();
            if is_stored || !added.insert(&message.id) {
                // A worker that has lost the session may repeat a message that the next worker saved. Report that as
                // a conflict, and not as a duplicate id.
                let is_stale = self.record(owner, SESSIONS, id.as_str()).await? != session.stored;
                let code = if is_stale { ErrorCode::Conflict } else { ErrorCode::InvalidInput };
                let message = format!("session {id} has a message `{}` already", message.id.escape_debug());
                return Err(Error::new(code, message).with_hint("give each message an id of its own"));
            }
            saved.last_message += 1;
            writes.push(put(MESSAGES, position(id, saved.last_message), message)?);
            writes.push(put(MESSAGE_IDS, key, &saved.last_message)?);
        }
        for event in &additions.events {
            saved.last_event += 1;
            writes.push(put(EVENTS, position(id, saved.last_event), event)?);
        }
        if let Some(run) = &saved.run {
            writes.push(put(RUNS, position(id, run.number), run)?);
        }
        let is_unfinished = saved.run.as_ref().is_some_and(|run| !run.state.has_ended());
        let mark = is_unfinished.then(|| ().encode()).transpose()?;
        writes.push(Write::Set { shelf: UNFINISHED, key: id.to_string(), value: mark });
        writes.extend(wake_ups_of(&saved)?);
        (saved.updated, saved.version) = (Timestamp::now(), saved.version + 1);
        saved.stored = Some(saved.encode()?);
        let (expected, value) = (session.stored.clone(), saved.stored.clone());
        writes.insert(0, Write::Swap { shelf: SESSIONS, key: id.to_string(), expected, value });
        self.write(owner, writes).await?;
        *session = saved;
        Ok(())
    }

    /// The session with this id.
    async fn session(&self, owner: &OwnerId, id: &SessionId) -> Result<Session> {
        read(self.record(owner, SESSIONS, id.as_str()).await?.ok_or_else(|| {
            Error::new(ErrorCode::UnknownSession, format!("there is no session `{id}`"))
                .about(Subject::Session(id.clone()))
                .with_remedy(Remedy::ListSessions)
        })?)
    }

    /// Up to `limit` sessions, from the greatest id down, that come before `before` if that is given.
    async fn sessions(
        &self,
        owner: &OwnerId,
        before: Option<&SessionId>,
        limit: usize,
    ) -> Result<Vec<Session>> {
        let scan = Scan::default().backwards().after(before.map(SessionId::to_string)).limit(limit);
        self.records(owner, SESSIONS, &scan).await?.into_iter().map(|(_, text)| read(text)).collect()
    }

    /// The sessions whose last run is running or waiting.
    async fn unfinished_sessions(&self, owner: &OwnerId) -> Result<Vec<Session>> {
        let mut sessions = Vec::new();
        for (id, _) in self.records(owner, UNFINISHED, &Scan::default()).await? {
            sessions.extend(self.record(owner, SESSIONS, &id).await?.map(read).transpose()?);
        }
        Ok(sessions)
    }

    /// A session's history, oldest first, with each message's position.
    async fn messages(
        &self,
        owner: &OwnerId,
        id: &SessionId,
        page: Page,
    ) -> Result<Vec<(u64, StoredMessage)>> {
        list(self, owner, id, MESSAGES, page).await
    }

    /// A session's runs, oldest first. A run's position is its number.
    async fn runs(&self, owner: &OwnerId, id: &SessionId, page: Page) -> Result<Vec<Run>> {
        Ok(list(self, owner, id, RUNS, page).await?.into_iter().map(|(_, run)| run).collect())
    }

    /// A session's events, oldest first, with their positions.
    async fn events(&self, owner: &OwnerId, id: &SessionId, page: Page) -> Result<Vec<(u64, SessionEvent)>> {
        list(self, owner, id, EVENTS, page).await
    }

    /// Deletes a session with all that it holds. It conflicts as [`Self::save_session`] does.
    async fn delete_session(&self, owner: &OwnerId, session: Session) -> Result<()> {
        let key = session.id.to_string();
        let mut writes = deletions(self, owner, &session.id, &[MESSAGES, MESSAGE_IDS, RUNS, EVENTS]).await?;
        writes.push(Write::Set { shelf: UNFINISHED, key: key.clone(), value: None });
        writes.push(Write::Swap { shelf: SESSIONS, key, expected: session.stored, value: None });
        self.write(owner, writes).await
    }
}

impl<S: RecordStore + ?Sized> SessionStore for S {}

/// The writes that bring the session's wake-ups in line with the state of its last run.
fn wake_ups_of(session: &Session) -> Result<Vec<Write>> {
    let job = Job::Session(session.id.clone());
    Ok(match (session.run.as_ref().map(|run| &run.state), session.ancestors.first()) {
        (Some(RunState::Ended(Ending::Cancelled)), Some(outermost)) => vec![outermost.wake()?],
        (None, _) | (_, Some(_)) => Vec::new(),
        (Some(RunState::Running), None) => vec![job.watch(session.worker)?],
        (Some(RunState::Waiting(waits)), None) => {
            let timer =
                ScriptWait::first_due(waits.iter().flat_map(Wait::of_run)).map(|time| job.wake_at(time));
            job.rest().into_iter().chain(timer.transpose()?).collect()
        }
        (Some(RunState::Ended(_)), None) => job.rest().into(),
    })
}

fn position(id: &SessionId, position: u64) -> String {
    format!("{id}/{position:020}")
}

fn put(shelf: Shelf, key: String, value: &impl Record) -> Result<Write> {
    Ok(Write::Set { shelf, key, value: Some(value.encode()?) })
}

fn read(text: JsonText) -> Result<Session> {
    let session = Session::decode(&text)?;
    Ok(Session { stored: Some(text), ..session })
}

async fn list<T: Record>(
    store: &(impl SessionStore + ?Sized),
    owner: &OwnerId,
    id: &SessionId,
    shelf: Shelf,
    page: Page,
) -> Result<Vec<(u64, T)>> {
    store.session(owner, id).await?;
    let mut scan = Scan::of(format!("{id}/")).after(Some(position(id, page.after)));
    scan.limit = page.limit;
    let records = store.records(owner, shelf, &scan).await?.into_iter();
    records
        .map(|(key, text)| Ok((key[scan.prefix.len()..].parse().unwrap_or_default(), T::decode(&text)?)))
        .collect()
}

async fn deletions(
    store: &(impl RecordStore + ?Sized),
    owner: &OwnerId,
    id: &SessionId,
    shelves: &[Shelf],
) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    for &shelf in shelves {
        let records = store.records(owner, shelf, &Scan::of(format!("{id}/"))).await?;
        writes.extend(records.into_iter().map(|(key, _)| Write::Set { shelf, key, value: None }));
    }
    Ok(writes)
}
