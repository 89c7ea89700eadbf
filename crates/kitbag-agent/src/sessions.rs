//! Reading, cancelling and deleting sessions, none of which needs a model.

use std::time::Duration;

use kitbag_core::{Error, ErrorCode, Remedy, Result, SessionId, Subject};
use kitbag_engine::{Toolbox, Workspace};
use kitbag_ports::{
    Presence, Record, Shelf, Write,
    sessions::{
        Additions, Ending, Happening, Page, Run, RunState, Session, SessionEvent, SessionStore,
        StoredMessage, Wait,
    },
};

use crate::{Meter, history::History};

/// A record under a session's id asks that session's worker to stop.
const CANCELS: Shelf = Shelf("cancels");
const POLL: Duration = Duration::from_millis(200);
/// A worker that has not stopped this long after it was asked to is hung or suspended.
const STOP_TIMEOUT: Duration = Duration::from_secs(15);

/// The sessions of one toolbox's owner.
#[derive(Clone)]
pub struct Sessions {
    pub(crate) toolbox: Toolbox,
}

/// A session that this worker alone may advance, until it is dropped.
pub(crate) struct Lease {
    pub(crate) session: Session,
    _presence: Presence,
}

impl Sessions {
    /// The sessions in the store of `toolbox`.
    pub fn of(toolbox: &Toolbox) -> Self {
        Self { toolbox: toolbox.clone() }
    }

    /// One session.
    pub async fn get(&self, id: &SessionId) -> Result<Session> {
        self.toolbox.store().session(self.toolbox.owner(), id).await
    }

    /// One session, or `None` if there is no such session.
    pub(crate) async fn find(&self, id: &SessionId) -> Result<Option<Session>> {
        match self.get(id).await {
            Err(error) if error.code() == ErrorCode::UnknownSession => Ok(None),
            session => session.map(Some),
        }
    }

    /// Up to `limit` sessions, newest first, that are older than `before` if that is given.
    pub async fn list(&self, before: Option<&SessionId>, limit: usize) -> Result<Vec<Session>> {
        self.toolbox.store().sessions(self.toolbox.owner(), before, limit).await
    }

    /// A session's history, with each message's position.
    pub async fn messages(&self, id: &SessionId, page: Page) -> Result<Vec<(u64, StoredMessage)>> {
        self.toolbox.store().messages(self.toolbox.owner(), id, page).await
    }

    /// A session's runs.
    pub async fn runs(&self, id: &SessionId, page: Page) -> Result<Vec<Run>> {
        self.toolbox.store().runs(self.toolbox.owner(), id, page).await
    }

    /// A session's events, with their positions.
    pub async fn events(&self, id: &SessionId, page: Page) -> Result<Vec<(u64, SessionEvent)>> {
        self.toolbox.store().events(self.toolbox.owner(), id, page).await
    }

    /// A session's ledger and budget.
    pub fn meter(&self, id: &SessionId) -> Meter {
        Meter::new(&self.toolbox, id.clone())
    }

    /// Whether a session's worker died in the middle of a run, leaving it marked as running.
    pub async fn is_abandoned(&self, session: &Session) -> Result<bool> {
        if !is_running(session) || self.has_worker(session).await? {
            return Ok(false);
        }
        // A worker saves its final state before it releases its lease, so `session` may be stale. Read it again.
        Ok(self.find(&session.id).await?.as_ref() == Some(session))
    }

    /// Finds the sessions whose worker died. [`Agent::recover`](crate::Agent::recover) resumes such a session.
    pub async fn sweep(&self) -> Result<Vec<Session>> {
        let mut abandoned = Vec::new();
        for session in self.toolbox.store().unfinished_sessions(self.toolbox.owner()).await? {
            if session.ancestors.is_empty() && self.is_abandoned(&session).await? {
                abandoned.push(session);
            }
        }
        Ok(abandoned)
    }

    /// Ends a session's run, whichever process has it, and returns when it has ended.
    pub async fn cancel(&self, id: &SessionId) -> Result<Session> {
        Ok(self.end(id).await?.session)
    }

    async fn end(&self, id: &SessionId) -> Result<Lease> {
        let deadline = tokio::time::Instant::now() + STOP_TIMEOUT;
        let mut lease = loop {
            match self.take(id).await {
                Err(error) if error.code() == ErrorCode::Busy && tokio::time::Instant::now() < deadline => {
                    self.mark_cancelled(id, true).await?;
                    tokio::time::sleep(POLL / 2).await;
                }
                taken => break taken?,
            }
        };
        if is_unfinished(&lease.session) {
            let history = History::load(self, id).await?;
            self.stop(&mut lease, RunState::Ended(Ending::Cancelled), history.abandon_calls()).await?;
        }
        Ok(lease)
    }

    /// Cancels a session's run, and deletes the session with its messages, its ledger and its workspace.
    pub async fn remove(&self, id: &SessionId) -> Result<()> {
        let lease = self.end(id).await?;
        self.delete_own_workspace(&lease.session).await?;
        self.toolbox.store().delete_session(self.toolbox.owner(), lease.session.clone()).await?;
        self.delete_notes(id).await?;
        self.meter(id).delete().await
    }

    /// What a session's local tools are confined to.
    pub fn workspace(&self, session: &Session) -> Result<Option<Workspace>> {
        session.workplace.workspace.as_ref().map(|id| self.toolbox.workspace(id)).transpose()
    }

    async fn delete_own_workspace(&self, session: &Session) -> Result<()> {
        match self.workspace(session)?.filter(|it| *it.session() == session.id) {
            Some(workspace) => self.toolbox.delete_workspace(workspace).await,
            None => Ok(()),
        }
    }

    async fn has_worker(&self, session: &Session) -> Result<bool> {
        match session.worker {
            Some(worker) => self.toolbox.store().is_present(worker).await,
            None => Ok(false),
        }
    }

    pub(crate) async fn refuse_if_taken(&self, session: &Session) -> Result<()> {
        if self.has_worker(session).await? { Err(busy(&session.id)) } else { Ok(()) }
    }

    /// Makes the caller the session's only worker. Nothing is stored until the lease is first saved.
    pub(crate) async fn lease(&self, mut session: Session) -> Result<Lease> {
        self.refuse_if_taken(&session).await?;
        let presence = self.toolbox.store().announce().await?;
        session.worker = Some(presence.id());
        Ok(Lease { session, _presence: presence })
    }

    /// Loads a stored session, and records the caller as its only worker.
    pub(crate) async fn take(&self, id: &SessionId) -> Result<Lease> {
        let lease = loop {
            let mut lease = self.lease(self.get(id).await?).await?;
            // The conflict may come from the final save of a worker that has since left, so try again.
            match self.save(&mut lease, Additions::default()).await {
                Err(error) if error.code() == ErrorCode::Busy => {}
                saved => break saved.map(|()| lease)?,
            }
        };
        // A cancellation that is still pending was meant for an earlier worker.
        if self.is_marked_cancelled(&lease.session.id).await {
            self.mark_cancelled(&lease.session.id, false).await?;
        }
        Ok(lease)
    }

    pub(crate) async fn save(&self, lease: &mut Lease, additions: Additions) -> Result<()> {
        let saved =
            self.toolbox.store().save_session(self.toolbox.owner(), &mut lease.session, additions).await;
        saved.map_err(
            |error| if error.code() == ErrorCode::Conflict { busy(&lease.session.id) } else { error },
        )
    }

    /// Saves that the run waits or has ended.
    pub(crate) async fn stop(
        &self,
        lease: &mut Lease,
        state: RunState,
        mut additions: Additions,
    ) -> Result<()> {
        let Some(run) = &mut lease.session.run else { return Ok(()) };
        additions.events.push(SessionEvent::new(run.number, Happening::Stopped(state.clone())));
        let before = std::mem::replace(&mut run.state, state.clone());
        self.save(lease, additions).await?;
        if !state.has_ended() {
            return Ok(());
        }
        if let RunState::Waiting(waits) = &before {
            for request in waits.iter().filter_map(approval_request) {
                self.withdraw(request).await;
            }
        }
        self.toolbox.finish_session(lease.session.id.as_str()).await?;
        // A sub-agent takes no further task. If its folder cannot be deleted now, removing the session says why.
        if !lease.session.ancestors.is_empty() {
            let _ = self.delete_own_workspace(&lease.session).await;
        }
        Ok(())
    }

    /// Denies a pending approval request, so that no later call can use it. The request may be gone already.
    pub(crate) async fn withdraw(&self, request: &str) {
        let _ = self.toolbox.decide_approval(request, false).await;
    }

    /// Waits until another process asks the session's worker to stop.
    pub(crate) async fn cancel_requested(&self, id: &SessionId) {
        while !self.is_marked_cancelled(id).await {
            tokio::time::sleep(POLL).await;
        }
    }

    async fn is_marked_cancelled(&self, id: &SessionId) -> bool {
        let mark = self.toolbox.store().record(self.toolbox.owner(), CANCELS, id.as_str()).await;
        mark.is_ok_and(|mark| mark.is_some())
    }

    async fn mark_cancelled(&self, id: &SessionId, is_marked: bool) -> Result<()> {
        let value = is_marked.then(|| ().encode()).transpose()?;
        let mark = Write::Set { shelf: CANCELS, key: id.to_string(), value };
        self.toolbox.store().write(self.toolbox.owner(), vec![mark]).await
    }
}

/// Whether the session's run is running or waiting.
pub(crate) fn is_unfinished(session: &Session) -> bool {
    session.run.as_ref().is_some_and(|run| !run.state.has_ended())
}

/// Whether the session's run is stored as running. Its worker may have died since.
pub(crate) fn is_running(session: &Session) -> bool {
    session.run.as_ref().is_some_and(|run| run.state == RunState::Running)
}

/// The id of the approval request, if that is what `wait` is for.
pub(crate) fn approval_request(wait: &Wait) -> Option<&String> {
    if let Wait::Approval { request, .. } = wait { Some(request) } else { None }
}

fn busy(id: &SessionId) -> Error {
    Error::new(ErrorCode::Busy, format!("another worker is advancing session {id}"))
        .about(Subject::Session(id.clone()))
        .with_remedy_in(Remedy::CancelSession(id.clone()), |step| format!("wait for it, or {step}"))
}
