//! What a person can learn of the workers: whether any runs, and what they cannot advance.

use kitbag_core::{OwnerId, Result};
use kitbag_ports::{
    Presence, PresenceId, Record, Scan, Shelf, StateStore, Write,
    wake::{self, Setback},
};

use crate::{Toolbox, records::Records};

/// The presences of the workers, among the records of the local owner.
const WORKERS: Shelf = Shelf("workers");

async fn listed(store: &dyn StateStore) -> Result<Vec<(String, bool)>> {
    let mut workers = Vec::new();
    for (key, text) in store.records(&OwnerId::local(), WORKERS, &Scan::default()).await? {
        workers.push((key, store.is_present(PresenceId::decode(&text)?).await?));
    }
    Ok(workers)
}

/// Registers this process as a worker for as long as the presence is held, and removes the workers that are gone.
pub(super) async fn join(store: &dyn StateStore) -> Result<Presence> {
    let presence = store.announce().await?;
    let gone =
        listed(store).await?.into_iter().filter(|(_, is_present)| !is_present).map(|(key, _)| (key, None));
    let own = (presence.id().0.to_string(), Some(presence.id().encode()?));
    let writes = gone.chain([own]).map(|(key, value)| Write::Set { shelf: WORKERS, key, value });
    store.write(&OwnerId::local(), writes.collect()).await.map(|()| presence)
}

impl Toolbox {
    /// Whether a [worker](crate::Worker) runs on its store.
    pub async fn has_worker(&self) -> Result<bool> {
        Ok(listed(&**self.store()).await?.iter().any(|(_, is_present)| *is_present))
    }

    /// The runs, sessions and schedules that workers have failed again and again to advance.
    pub async fn stuck_jobs(&self) -> Result<Vec<Setback>> {
        let setbacks = self.0.records.under::<Setback>(wake::SETBACKS, "").await?;
        Ok(setbacks.into_iter().map(|(_, setback)| setback).filter(Setback::is_stuck).collect())
    }

    /// Whether a worker would go on with a run or a session of any owner, now or later. Schedules do not count.
    pub async fn store_has_unfinished_runs(&self) -> Result<bool> {
        let Some(wake_ups) = self.store().wake_ups() else { return Ok(false) };
        for (owner, _) in wake_ups.earliest().await? {
            let all =
                Records::new(self.store().clone(), owner).under::<wake::WakeUp>(wake::SHELF, "").await?;
            if all.iter().any(|(_, it)| !matches!(it.job, wake::Job::Schedule(_))) {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Whether any job of this toolbox's owner needs a worker, now or later.
    pub async fn needs_worker(&self) -> Result<bool> {
        let timed = Scan::default().backwards().limit(1);
        let last = self.0.records.scan::<wake::WakeUp>(wake::SHELF, &timed).await?.pop();
        Ok(last.is_some_and(|(key, _)| wake::WakeUp::time_of(&key) != Some(wake::WakeUp::WATCH)))
    }
}
