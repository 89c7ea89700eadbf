//! Finds the wake-ups that are due, and claims them.

use std::{
    collections::HashMap,
    sync::{Arc, Weak},
    time::Duration,
};

use futures_util::future::join_all;
use kitbag_core::{ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::{
    Presence, PresenceId, Record, Scan, StateStore, Timestamp, Write,
    wake::{self, Job, WakeUp, WakeUps},
};
use tokio::time::Instant;

use super::roster;
use crate::records::Records;

/// The most jobs that one worker advances at once, in all and for one owner, so that no owner can starve the others.
const AT_ONCE: usize = 256;
const AT_ONCE_FOR_ONE_OWNER: usize = 32;
const READ_AT_ONCE: usize = 96;
/// How often a worker checks that the holder of a claim is still alive. Most holders finish before the first check.
const PROBE_EVERY: Duration = Duration::from_millis(500);

/// A wake-up that this worker holds. If it is dropped and not deleted, it is claimed again.
pub(super) struct Claim {
    pub(super) owner: OwnerId,
    pub(super) job: Job,
    pub(super) time: Timestamp,
    key: String,
    text: JsonText,
    _in_hand: Arc<()>,
}

impl Claim {
    pub(super) async fn is_stored(&self, records: &Records) -> Result<bool> {
        Ok(records.get(wake::SHELF, &self.key).await?.as_ref() == Some(&self.text))
    }

    /// The write that deletes the wake-up. It conflicts if the job has already deleted or replaced it.
    pub(super) fn deletion(&self) -> Write {
        Write::Swap {
            shelf: wake::SHELF,
            key: self.key.clone(),
            expected: Some(self.text.clone()),
            value: None,
        }
    }
}

pub(super) struct Claims {
    store: Arc<dyn StateStore>,
    presence: Option<Presence>,
    /// The claims that this worker has made, for as long as they last.
    in_hand: HashMap<(OwnerId, String), Weak<()>>,
    /// When each other holder was first seen, or last found to be alive.
    probed: HashMap<PresenceId, Instant>,
}

impl Claims {
    pub(super) fn new(store: Arc<dyn StateStore>) -> Self {
        Self { store, presence: None, in_hand: HashMap::new(), probed: HashMap::new() }
    }

    /// Claims as many due wake-ups as there is room for, given the jobs that each owner has `running`. It also says how
    /// long the worker may sleep, unless a new wake-up is written.
    pub(super) async fn take_due(
        &mut self,
        port: &dyn WakeUps,
        running: &HashMap<OwnerId, usize>,
    ) -> Result<(Vec<Claim>, Duration)> {
        let own = match &self.presence {
            Some(presence) => presence.id(),
            None => self.presence.insert(roster::join(&*self.store).await?).id(),
        };
        self.in_hand.retain(|_, claim| claim.strong_count() > 0);
        self.probed.retain(|_, probed| probed.elapsed() < 60 * PROBE_EVERY);
        let mut earliest = port.earliest().await?;
        let mut search = Search { own, due: Vec::new(), rest: Duration::MAX };
        // The owners with the fewest running jobs are served first.
        earliest.sort_by_key(|(owner, key)| (running.get(owner).copied(), key.clone()));
        for (owner, key) in earliest {
            let room = AT_ONCE.saturating_sub(running.values().sum::<usize>() + search.due.len());
            let room =
                room.min(AT_ONCE_FOR_ONE_OWNER.saturating_sub(running.get(&owner).copied().unwrap_or(0)));
            if room > 0 && search.time_if_due(&key).is_some() {
                self.look_through(&owner, room, &mut search).await?;
            }
        }
        // Each claim is a separate write, so that losing one to another worker does not fail the rest. They still share
        // a commit.
        let store = &self.store;
        let outcomes = join_all(search.due.iter().map(|(claim, found)| {
            let key = claim.key.clone();
            let expected = Some(found.clone());
            let value = Some(claim.text.clone());
            store.write(&claim.owner, vec![Write::Swap { shelf: wake::SHELF, key, expected, value }])
        }));
        let (outcomes, mut claimed) = (outcomes.await, Vec::new());
        for ((claim, _), outcome) in search.due.into_iter().zip(outcomes) {
            match outcome {
                Ok(()) => claimed.push(claim),
                Err(error) if error.code() == ErrorCode::Conflict => search.rest = Duration::ZERO,
                Err(error) => return Err(error),
            }
        }
        Ok((claimed, search.rest))
    }

    async fn look_through(&mut self, owner: &OwnerId, room: usize, search: &mut Search) -> Result<()> {
        let (enough, mut after) = (search.due.len() + room, None);
        loop {
            let page = self
                .store
                .records(owner, wake::SHELF, &Scan::default().after(after).limit(READ_AT_ONCE))
                .await?;
            after = page.get(READ_AT_ONCE - 1).map(|(key, _)| key.clone());
            for (key, found) in page {
                let Some(time) = search.time_if_due(&key).filter(|_| search.due.len() < enough) else {
                    return Ok(());
                };
                // A wake-up that cannot be decoded was written by a newer Kitbag, and is left to that.
                let Ok(WakeUp { job, holder }) = WakeUp::decode(&found) else { continue };
                let name = (owner.clone(), key.clone());
                let is_held = match holder.filter(|holder| *holder != search.own) {
                    Some(other) if self.is_there(other).await? => {
                        search.rest = search.rest.min(PROBE_EVERY);
                        true
                    }
                    _ => self.in_hand.contains_key(&name),
                };
                if !is_held {
                    let text = WakeUp { job: job.clone(), holder: Some(search.own) }.encode()?;
                    let in_hand = Arc::new(());
                    self.in_hand.insert(name, Arc::downgrade(&in_hand));
                    search.due.push((
                        Claim { owner: owner.clone(), job, time, key, text, _in_hand: in_hand },
                        found,
                    ));
                }
            }
            if after.is_none() {
                return Ok(());
            }
        }
    }

    async fn is_there(&mut self, holder: PresenceId) -> Result<bool> {
        let probed = self.probed.entry(holder).or_insert_with(Instant::now);
        if probed.elapsed() < PROBE_EVERY {
            return Ok(true);
        }
        let is_present = self.store.is_present(holder).await?;
        if is_present {
            *probed = Instant::now();
        }
        Ok(is_present)
    }
}

/// The state of one scan for due wake-ups.
struct Search {
    own: PresenceId,
    /// The claims to make, each with the stored text that it has to replace.
    due: Vec<(Claim, JsonText)>,
    rest: Duration,
}

impl Search {
    /// The time of the wake-up under `key`, if it is due. Otherwise this shortens the worker's sleep to end by then.
    fn time_if_due(&mut self, key: &str) -> Option<Timestamp> {
        let time = WakeUp::time_of(key)?;
        let left = Duration::try_from(Timestamp::now().duration_until(time)).unwrap_or_default();
        if !left.is_zero() {
            self.rest = self.rest.min(left);
        }
        left.is_zero().then_some(time)
    }
}
