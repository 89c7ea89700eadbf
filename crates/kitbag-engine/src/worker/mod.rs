//! The worker: it claims the wake-ups that are due, of all owners, and advances their runs, sessions and schedules.

mod claims;
mod jobs;
mod roster;

use std::{collections::HashMap, pin::pin, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{Logger, LoggerExt, Silent, StateStore, async_trait, fields, wake::Workplace};
use tokio::task::JoinSet;

use self::{claims::Claims, jobs::Jobs};
use crate::Toolbox;

/// The worker scans at least this often, in case the notification of a wake-up was lost or the clock was changed.
const LONGEST_REST: Duration = Duration::from_secs(10);
const PAUSE_AFTER_FAILURE: Duration = Duration::from_secs(1);
/// How long the calls in flight may still run once the worker is told to stop.
const DRAIN: Duration = Duration::from_secs(10);

/// Opens the toolboxes on which a [`Worker`] advances jobs.
#[async_trait]
pub trait Toolboxes: Send + Sync + 'static {
    /// The owner's toolbox, as a job that began in `workplace` had it. The worker shuts it down.
    async fn open(&self, owner: &OwnerId, workplace: &Workplace) -> Result<Toolbox>;
}

/// For a program whose toolboxes are the same wherever a job began.
#[async_trait]
impl<F: Fn(&OwnerId) -> Result<Toolbox> + Send + Sync + 'static> Toolboxes for F {
    async fn open(&self, owner: &OwnerId, _: &Workplace) -> Result<Toolbox> {
        self(owner)
    }
}

/// Advances whatever is due on a store: after an approval, an answer, a timer, or the death of its process.
///
/// Any number of workers can share a store. Each job is advanced by one worker at a time.
#[must_use]
pub struct Worker {
    store: Arc<dyn StateStore>,
    toolboxes: Arc<dyn Toolboxes>,
    logger: Arc<dyn Logger>,
}

impl Worker {
    /// A worker for all owners of `store`.
    pub fn new(store: Arc<dyn StateStore>, toolboxes: impl Toolboxes) -> Self {
        Self { store, toolboxes: Arc::new(toolboxes), logger: Arc::new(Silent) }
    }

    /// Sets where failures are logged.
    pub fn with_logger(self, logger: Arc<dyn Logger>) -> Self {
        Self { logger, ..self }
    }

    /// Works until `stop` resolves. Then it lets the calls in flight end, and leaves their runs to the next worker.
    ///
    /// It survives any failure of the store. The only error is a store that does not support wake-ups.
    pub async fn run(self, stop: impl Future<Output = ()>) -> Result<()> {
        let Self { store, toolboxes, logger } = self;
        let wake_ups = store.wake_ups().ok_or_else(|| {
            Error::new(ErrorCode::Unsupported, "this store cannot wake runs")
                .with_hint("resume them yourself")
        })?;
        let mut claims = Claims::new(store.clone());
        let jobs = Arc::new(Jobs::new(store.clone(), toolboxes, logger.clone()));
        let (mut running, mut owners) = (JoinSet::new(), HashMap::<_, OwnerId>::new());
        let (mut stop, mut last_failure) = (pin!(stop), None);
        let working = async {
            loop {
                let mut jobs_by_owner = HashMap::new();
                for owner in owners.values() {
                    *jobs_by_owner.entry(owner.clone()).or_default() += 1;
                }
                let (claimed, rest) = match claims.take_due(wake_ups, &jobs_by_owner).await {
                    Ok(found) => {
                        last_failure = None;
                        found
                    }
                    Err(error) => {
                        if last_failure.replace(error.to_string()) != last_failure {
                            logger
                                .warn("the worker cannot look for runs", fields![error = error.to_string()]);
                        }
                        tokio::time::sleep(PAUSE_AFTER_FAILURE).await;
                        continue;
                    }
                };
                for claim in claimed {
                    let owner = claim.owner.clone();
                    owners.insert(running.spawn(jobs.clone().carry_out(claim)).id(), owner);
                }
                jobs.close_idle_toolboxes();
                let mut ended = tokio::select! {
                    () = wake_ups.written() => None,
                    () = tokio::time::sleep(rest.min(LONGEST_REST)) => None,
                    Some(ended) = running.join_next_with_id() => Some(ended),
                };
                while let Some(outcome) = ended.take().or_else(|| running.try_join_next_with_id()) {
                    owners.remove(&outcome.map_or_else(|panic| panic.id(), |(id, ())| id));
                }
            }
        };
        tokio::select! { () = &mut stop => {}, () = working => {} }
        running.shutdown().await;
        jobs.shut_down(DRAIN).await;
        Ok(())
    }
}
