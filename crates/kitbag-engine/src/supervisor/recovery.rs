//! Starts a server again after it has ended by itself.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use kitbag_core::{ErrorKind, Result, ToolId};
use kitbag_ports::{Caller, ClientId};
use parking_lot::Mutex;
use tokio::runtime::Handle;

use super::{Need, ServerEventKind, Slot, Supervisor, is_same_launch};

/// Gives each tool's policy.
pub(crate) type RecoveryPolicies = Box<dyn Fn(&ToolId) -> RecoveryPolicy + Send + Sync>;

/// How a server that ended by itself is restarted. A call never waits for the next attempt: it starts the server at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecoveryPolicy {
    /// The wait before the first attempt. It doubles with each.
    pub first_delay: Duration,
    /// The longest wait. Once a server has run for this long, its count of attempts starts again from zero.
    pub max_delay: Duration,
    /// How many attempts are made before the restart is left to the next call.
    pub attempts: u32,
}

impl Default for RecoveryPolicy {
    fn default() -> Self {
        Self { first_delay: Duration::from_millis(500), max_delay: Duration::from_secs(30), attempts: 6 }
    }
}

impl RecoveryPolicy {
    /// The wait after `failed` attempts.
    pub(crate) fn delay(&self, failed: u32) -> Duration {
        self.first_delay.saturating_mul(2_u32.saturating_pow(failed)).min(self.max_delay)
    }
}

/// Stands in for the client of the server that ended.
struct AbsentClient(ClientId, Option<Arc<dyn Caller>>);

impl Caller for AbsentClient {
    fn client(&self) -> ClientId {
        self.0
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.1.clone()
    }
}

/// A server's tool, and its client if it was started for one.
type Key = (ToolId, Option<ClientId>);

/// The recoveries that are under way, each with a later ending of its server that it still has to handle, if there is one.
#[derive(Default)]
pub(super) struct Recoveries(Mutex<HashMap<Key, Option<Ending>>>);

/// A server that ended by itself.
struct Ending {
    slot: Arc<Slot>,
    /// How many shutdowns there had been by then.
    shutdowns: u64,
}

impl Ending {
    fn key(&self) -> Key {
        (self.slot.tool().id().clone(), self.slot.client)
    }

    /// Whether there has been no shutdown since, and its client is still there.
    fn is_still_wanted(&self, supervisor: &Supervisor) -> bool {
        let is_there = |client| client == ClientId::HOST || supervisor.clients.lock().contains_key(&client);
        supervisor.shutdowns() == self.shutdowns && self.slot.client.is_none_or(is_there)
    }
}

pub(super) fn begin(supervisor: &Arc<Supervisor>, slot: Arc<Slot>) {
    let Ok(runtime) = Handle::try_current() else { return };
    let mut ending = Ending { slot, shutdowns: supervisor.shutdowns() };
    let key = ending.key();
    let mut under_way = supervisor.recoveries.0.lock();
    if let Some(next) = under_way.get_mut(&key) {
        *next = Some(ending);
        return;
    }
    under_way.insert(key.clone(), None);
    let supervisor = Arc::downgrade(supervisor);
    runtime.spawn(async move {
        loop {
            let has_given_up = recover(&supervisor, &ending).await == Some(Attempt::Failed);
            let Some(supervisor) = supervisor.upgrade() else { return };
            let mut under_way = supervisor.recoveries.0.lock();
            let Some(next) = under_way.remove(&key).flatten().filter(|_| !has_given_up) else { return };
            under_way.insert(key.clone(), None);
            ending = next;
        }
    });
}

/// Gives what became of the last attempt, or `None` if the toolbox is gone.
async fn recover(supervisor: &Weak<Supervisor>, ending: &Ending) -> Option<Attempt> {
    let (ended, tool) = (&ending.slot, ending.slot.tool());
    let policy = || Some((supervisor.upgrade()?.recovery)(tool.id()));
    let report = |kind| supervisor.upgrade().map(|supervisor| supervisor.report(&tool, kind));
    // A server that ends again soon after its recovery keeps its count of attempts, so that a crash loop ends too.
    let mut failed = if ended.began.elapsed() >= policy()?.max_delay { 0 } else { ended.attempt };
    while failed < policy()?.attempts {
        let delay = policy()?.delay(failed);
        failed += 1;
        report(ServerEventKind::Recovering { attempt: failed, delay })?;
        tokio::time::sleep(delay).await;
        if failed > policy()?.attempts {
            break;
        }
        let supervisor = supervisor.upgrade()?;
        match attempt(&supervisor, ending, failed).await {
            Ok(Attempt::Running) => return Some(Attempt::Running),
            Ok(Attempt::Failed) if ending.is_still_wanted(&supervisor) => {}
            Err(error) if error.kind() != ErrorKind::Refused && ending.is_still_wanted(&supervisor) => {}
            _ => return report(ServerEventKind::Stopped).map(|()| Attempt::Unwanted),
        }
    }
    report(ServerEventKind::GaveUp).map(|()| Attempt::Failed)
}

#[derive(PartialEq)]
enum Attempt {
    Running,
    Failed,
    /// The tool has been edited, restarted or stopped since.
    Unwanted,
}

async fn attempt(supervisor: &Arc<Supervisor>, ending: &Ending, attempt: u32) -> Result<Attempt> {
    let ended = &ending.slot;
    let (manifest, before) = (supervisor.sync().await?, ended.tool());
    let connection = supervisor.state.admit(&manifest, before.id())?;
    let tool = &supervisor.state.known_tool(&manifest, before.id()).await?;
    if !ending.is_still_wanted(supervisor)
        || connection.generation != ended.generation
        || !is_same_launch(&tool.definition().source, &before.definition().source)
    {
        return Ok(Attempt::Unwanted);
    }
    let secrets = &supervisor.secrets.credentials(tool, connection).await?;
    // The keychain can take a while, and no server may be started after a shutdown.
    if !ending.is_still_wanted(supervisor) {
        return Ok(Attempt::Unwanted);
    }
    // This start makes up for every ending so far.
    supervisor.recoveries.0.lock().insert(ending.key(), None);
    let caller: Arc<dyn Caller> =
        Arc::new(AbsentClient(ended.client.unwrap_or(ClientId::HOST), ended.standing.clone()));
    let lease =
        supervisor.lease(&Need { tool, connection, secrets, caller: &caller, workspace: None, attempt })?;
    let running = lease.started().await?;
    lease.drift_from(supervisor, tool).await;
    Ok(if running.is_running() { Attempt::Running } else { Attempt::Failed })
}
