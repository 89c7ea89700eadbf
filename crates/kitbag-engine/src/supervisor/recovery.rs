//! Starts a server again after it has ended by itself.

use std::{
    sync::{Arc, Weak},
    time::Duration,
};

use kitbag_core::{ErrorKind, Result};
use kitbag_ports::{Caller, ClientId};
use tokio::runtime::Handle;

use super::{EventKind, Need, Slot, is_same_launch};
use crate::{Toolbox, toolbox::Inner};

/// How a server that ended by itself is started again. A call never waits for it: it starts one at once.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct RecoveryPolicy {
    /// The wait before the first attempt. It doubles with each.
    pub first_delay: Duration,
    /// The longest wait. A server that has run for this long has its attempts back.
    pub max_delay: Duration,
    /// How many attempts are made before it is left to the next call.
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
struct Absent(ClientId, Option<Arc<dyn Caller>>);

impl Caller for Absent {
    fn client(&self) -> ClientId {
        self.0
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.1.clone()
    }
}

pub(super) fn begin(toolbox: &Toolbox, ended: Arc<Slot>) {
    let key = (ended.tool().id().clone(), ended.client);
    let supervisor = &toolbox.0.supervisor;
    let Ok(runtime) = Handle::try_current() else { return };
    if supervisor.recovering.lock().insert(key.clone()) {
        let (inner, shutdowns) = (Arc::downgrade(&toolbox.0), *supervisor.shutdowns.borrow());
        runtime.spawn(async move {
            recover(&inner, &ended, shutdowns).await;
            if let Some(inner) = inner.upgrade() {
                inner.supervisor.recovering.lock().remove(&key);
            }
        });
    }
}

async fn recover(inner: &Weak<Inner>, ended: &Slot, shutdowns: u64) -> Option<()> {
    let tool = ended.tool();
    let policy = || Some((inner.upgrade()?.recovery)(tool.id()));
    let report = |kind| inner.upgrade().map(|inner| inner.supervisor.report(&tool, kind));
    // One that ends again soon after it was recovered goes on counting, so a crash loop ends too.
    let mut failed = if ended.began.elapsed() >= policy()?.max_delay { 0 } else { ended.attempt };
    while failed < policy()?.attempts {
        let delay = policy()?.delay(failed);
        failed += 1;
        report(EventKind::Recovering { attempt: failed, delay })?;
        tokio::time::sleep(delay).await;

        let toolbox = Toolbox(inner.upgrade()?);
        let supervisor = &toolbox.0.supervisor;
        let has_client = |client| client == ClientId::HOST || supervisor.clients.lock().contains_key(&client);
        if *supervisor.shutdowns.borrow() != shutdowns
            || !ended.client.is_none_or(has_client)
            || failed > policy()?.attempts
        {
            return report(EventKind::Stopped);
        }
        match attempt(&toolbox, ended, failed).await {
            Ok(Attempt::Running) => return Some(()),
            Ok(Attempt::Unwanted) => return report(EventKind::Stopped),
            Err(error) if error.kind() == ErrorKind::Refused => return report(EventKind::Stopped),
            Ok(Attempt::Failed) | Err(_) => {}
        }
    }
    report(EventKind::GaveUp)
}

enum Attempt {
    Running,
    Failed,
    /// The tool has been edited or restarted since.
    Unwanted,
}

async fn attempt(toolbox: &Toolbox, ended: &Slot, attempt: u32) -> Result<Attempt> {
    let (manifest, before) = (toolbox.manifest().await?, ended.tool());
    let connection = toolbox.0.state.admit(&manifest, before.id())?;
    let tool = &toolbox.0.state.known_tool(&manifest, before.id()).await?;
    if connection.generation != ended.generation
        || !is_same_launch(&tool.definition().source, &before.definition().source)
    {
        return Ok(Attempt::Unwanted);
    }
    let secrets = &toolbox.credentials(tool, connection).await?;
    let caller: Arc<dyn Caller> =
        Arc::new(Absent(ended.client.unwrap_or(ClientId::HOST), ended.standing.clone()));
    let lease =
        toolbox.0.supervisor.lease(toolbox, &Need { tool, connection, secrets, caller: &caller, attempt })?;
    let running = lease.started().await?;
    lease.drift_from(toolbox, tool).await;
    Ok(if running.is_running() { Attempt::Running } else { Attempt::Failed })
}
