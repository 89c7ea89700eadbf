//! Advances the job of one claim, on a toolbox like the one that it began on, and backs off if that fails.

use std::{collections::HashMap, path::PathBuf, sync::Arc, time::Duration};

use futures_util::{FutureExt, future::join_all};
use kitbag_core::{Error, ErrorCode, OwnerId, Result};
use kitbag_ports::{
    Logger, LoggerExt, Record, StateStore, Timestamp, Write, fields,
    sessions::SessionStore,
    wake::{self, Job, Setback, WakeUp, Workplace},
};
use parking_lot::Mutex;
use tokio::time::Instant;

use super::{Toolboxes, claims::Claim};
use crate::{
    ScriptState, Toolbox,
    records::{self, Records},
    schedules,
    scripts::{self, Background, Launch},
    tasks::Tasks,
};

/// The pause after a job's first failure, which doubles with each further one.
const FIRST_PAUSE: Duration = Duration::from_secs(1);
const LONGEST_PAUSE: Duration = Duration::from_secs(600);
/// A toolbox that no job has used for this long stops its servers.
const KEPT_FOR: Duration = Duration::from_secs(30);

pub(super) struct Jobs {
    store: Arc<dyn StateStore>,
    toolboxes: Arc<dyn Toolboxes>,
    logger: Arc<dyn Logger>,
    open: Mutex<Vec<Open>>,
    /// Held while a toolbox is opened, so that jobs which come together share one.
    opening: Mutex<HashMap<OwnerId, Arc<tokio::sync::Mutex<()>>>>,
    closing: Tasks,
}

struct Open {
    /// The owner and the folder whose jobs share this toolbox. The toolbox of a file or a project serves a single job,
    /// so that each job sees the file's current contents.
    shared_as: Option<(OwnerId, Option<PathBuf>)>,
    toolbox: Arc<Toolbox>,
    used: Instant,
}

impl Jobs {
    pub(super) fn new(
        store: Arc<dyn StateStore>,
        toolboxes: Arc<dyn Toolboxes>,
        logger: Arc<dyn Logger>,
    ) -> Self {
        let (open, opening, closing) = Default::default();
        Self { store, toolboxes, logger, open, opening, closing }
    }

    pub(super) async fn carry_out(self: Arc<Self>, claim: Claim) {
        let records = Records::new(self.store.clone(), claim.owner.clone());
        if let Err(error) = self.advance_or_put_off(&records, &claim).await {
            self.logger.warn(
                "a wake-up cannot be settled",
                fields![job = claim.job.to_string(), error = error.to_string()],
            );
            // Pause before dropping the claim, since the wake-up is then claimed again at once.
            tokio::time::sleep(FIRST_PAUSE).await;
        }
    }

    async fn advance_or_put_off(&self, records: &Records, claim: &Claim) -> Result<()> {
        let (job, name) = (&claim.job, claim.job.to_string());
        let setback = records.read::<Setback>(wake::SETBACKS, &name).await?;
        // A failed attempt leaves the job's watch wake-up behind, which must not cut the pause before the retry short.
        let is_put_off =
            claim.time == WakeUp::WATCH && setback.as_ref().is_some_and(|it| it.retry_at > Timestamp::now());
        if is_put_off {
            return records.try_write(vec![claim.deletion()]).await.map(drop);
        }
        let mut writes = Vec::new();
        match self.advance(records, job).await {
            Ok(()) => {
                writes.extend(setback.map(|_| Write::Set { shelf: wake::SETBACKS, key: name, value: None }))
            }
            // The process that has the job may not have seen the cause of this wake-up, so look again soon.
            Err(error) if error.code() == ErrorCode::Busy => {
                writes.push(job.wake_at(records::from_now(FIRST_PAUSE))?)
            }
            Err(error) => {
                let failures = setback.as_ref().map_or(0, |it| it.failures);
                let retry_at = records::from_now(
                    FIRST_PAUSE.saturating_mul(2_u32.saturating_pow(failures)).min(LONGEST_PAUSE),
                );
                self.logger.warn(
                    "a job cannot go on",
                    fields![owner = claim.owner.as_str(), job = name.clone(), error = error.to_string()],
                );
                let value = Setback {
                    job: job.clone(),
                    failures: failures.saturating_add(1),
                    error: error.into(),
                    retry_at,
                };
                writes.extend(setback.map(|earlier| job.cancel_wake_at(earlier.retry_at)));
                writes.extend([
                    Write::Set { shelf: wake::SETBACKS, key: name, value: Some(value.encode()?) },
                    job.wake_at(retry_at)?,
                ]);
            }
        }
        records.write(writes).await?;
        // Most jobs have deleted the wake-up in their own last commit.
        if claim.is_stored(records).await? {
            records.try_write(vec![claim.deletion()]).await?;
        }
        Ok(())
    }

    async fn advance(&self, records: &Records, job: &Job) -> Result<()> {
        let workplace = match job {
            Job::Run(id) => scripts::workplace_of(records, id).await?,
            Job::Schedule(name) => schedules::find(records, name).await?.map(|it| it.workplace),
            Job::Session(id) => match self.store.session(&records.owner, id).await {
                Err(error) if error.code() == ErrorCode::UnknownSession => None,
                session => Some(session?)
                    .filter(|it| it.run.as_ref().is_some_and(|run| !run.state.has_ended()))
                    .map(|it| it.workplace),
            },
        };
        let Some(workplace) = workplace else { return Ok(()) };
        let toolbox = self.toolbox(&records.owner, &workplace).await?;
        let outcome = match job {
            Job::Schedule(name) => toolbox.start_scheduled_run(name).await,
            Job::Session(id) => {
                toolbox.agents()?.wake(&toolbox, id, Background::caller(&toolbox, "worker".into())).await
            }
            Job::Run(id) => match Launch::wake(&toolbox, id, None).await.map(|run| (run.state, run.error)) {
                Ok((ScriptState::Running, _)) => {
                    Err(Error::new(ErrorCode::Busy, "another process has the run"))
                }
                Ok((ScriptState::Abandoned, Some(fault))) => Err(fault.into()),
                other => other.map(drop),
            },
        };
        // The next try gets a new toolbox, which sees what has been mended since this one was opened.
        if outcome.as_ref().is_err_and(|error| error.code() != ErrorCode::Busy)
            && let Some(open) = self.open.lock().iter_mut().find(|it| Arc::ptr_eq(&it.toolbox, &toolbox))
        {
            open.shared_as = None;
        }
        outcome
    }

    async fn toolbox(&self, owner: &OwnerId, workplace: &Workplace) -> Result<Arc<Toolbox>> {
        let shared_as = (workplace.file.is_none() && workplace.project.is_none())
            .then(|| (owner.clone(), workplace.folder.clone()));
        let turn = self.opening.lock().entry(owner.clone()).or_default().clone();
        let _turn = turn.lock().await;
        if let Some(known) =
            self.open.lock().iter_mut().find(|it| shared_as.is_some() && it.shared_as == shared_as)
        {
            known.used = Instant::now();
            return Ok(known.toolbox.clone());
        }
        let toolbox = Arc::new(self.toolboxes.open(owner, workplace).await?);
        toolbox.run_heavy_work_aside();
        self.open.lock().push(Open { shared_as, toolbox: toolbox.clone(), used: Instant::now() });
        Ok(toolbox)
    }

    pub(super) fn close_idle_toolboxes(&self) {
        self.opening.lock().retain(|_, turn| Arc::strong_count(turn) > 1);
        let is_idle = |it: &mut Open| {
            Arc::strong_count(&it.toolbox) == 1 && (it.shared_as.is_none() || it.used.elapsed() > KEPT_FOR)
        };
        for Open { toolbox, .. } in self.open.lock().extract_if(.., is_idle) {
            let closing = async move {
                toolbox.drain().await;
                toolbox.shutdown().await;
            };
            self.closing.spawn(closing.boxed());
        }
    }

    pub(super) async fn shut_down(&self, drain: Duration) {
        let open = std::mem::take(&mut *self.open.lock());
        let _ = tokio::time::timeout(drain, join_all(open.iter().map(|it| it.toolbox.drain()))).await;
        join_all(open.iter().map(|it| it.toolbox.shutdown())).await;
        self.closing.done().await;
    }
}
