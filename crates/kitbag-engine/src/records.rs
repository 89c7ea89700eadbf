//! One owner's working records in the store, as typed values.

use std::{sync::Arc, time::Duration};

use kitbag_core::{ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::{Presence, PresenceId, Record, Scan, Shelf, StateStore, Timestamp, Write};
use parking_lot::Mutex;
use tokio::{sync::OnceCell, time::Instant};

/// Says when records of other shelves are to be deleted, under `<time>/<shelf>/<key>`.
const EXPIRY: Shelf = Shelf("expiry");
/// The shelves whose records expire: run-once keys, and all that is kept of a script's run that has ended.
const EXPIRING: [Shelf; 4] = [KEYS, RUNS, RUN_KEYS, RUN_REPORTS];
pub(crate) const KEYS: Shelf = Shelf("keys");
/// The team server keeps its access tokens here, by name.
pub(crate) const TOKENS: Shelf = Shelf("tokens");
pub(crate) const RUNS: Shelf = Shelf("scriptruns");
pub(crate) const RUN_KEYS: Shelf = Shelf("scriptkeys");
pub(crate) const RUN_REPORTS: Shelf = Shelf("scriptreports");
/// The most expired records that one pruning deletes. While more are due, each new record prunes again, so pruning keeps up.
const PRUNED_AT_ONCE: usize = 100;
/// The pause between prunings once nothing more is due.
const PRUNING_PAUSE: Duration = Duration::from_secs(1);

pub(crate) struct Records {
    pub(crate) store: Arc<dyn StateStore>,
    pub(crate) owner: OwnerId,
    presence: OnceCell<Presence>,
    next_pruning: Mutex<Option<Instant>>,
    /// The bytes of keyed answers that this process has stored since it last checked their total. It is `None` before
    /// the first check.
    pub(crate) answered_bytes: Mutex<Option<usize>>,
}

impl Records {
    pub(crate) fn new(store: Arc<dyn StateStore>, owner: OwnerId) -> Self {
        Self {
            store,
            owner,
            presence: OnceCell::new(),
            next_pruning: Mutex::default(),
            answered_bytes: Mutex::default(),
        }
    }

    pub(crate) async fn get(&self, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        self.store.record(&self.owner, shelf, key).await
    }

    /// The records whose keys start with `prefix`.
    pub(crate) async fn under<T: Record>(&self, shelf: Shelf, prefix: &str) -> Result<Vec<(String, T)>> {
        self.scan(shelf, &Scan::of(prefix)).await
    }

    pub(crate) async fn scan<T: Record>(&self, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, T)>> {
        let records = self.store.records(&self.owner, shelf, scan).await?;
        records.into_iter().map(|(key, text)| Ok((key, T::decode(&text)?))).collect()
    }

    /// One record, as a value.
    pub(crate) async fn read<T: Record>(&self, shelf: Shelf, key: &str) -> Result<Option<T>> {
        self.get(shelf, key).await?.as_ref().map(T::decode).transpose()
    }

    /// The number of the last record that was appended to `shelf`, or 0 if the shelf is empty.
    pub(crate) async fn last_number(&self, shelf: Shelf) -> Result<u64> {
        let last = self.store.records(&self.owner, shelf, &Scan::default().backwards().limit(1)).await?;
        Ok(last.first().and_then(|(key, _)| key.parse().ok()).unwrap_or_default())
    }

    pub(crate) async fn write(&self, writes: Vec<Write>) -> Result<()> {
        if writes.is_empty() { Ok(()) } else { self.store.write(&self.owner, writes).await }
    }

    /// Writes, and says whether that succeeded. It gives false if another writer came first.
    pub(crate) async fn try_write(&self, writes: Vec<Write>) -> Result<bool> {
        match self.write(writes).await {
            Err(error) if error.code() == ErrorCode::Conflict => Ok(false),
            written => written.map(|()| true),
        }
    }

    /// Deletes some of the records whose [`expiry`] has passed.
    pub(crate) async fn prune(&self) -> Result<()> {
        {
            let (mut next, now) = (self.next_pruning.lock(), Instant::now());
            if next.is_some_and(|next| now < next) {
                return Ok(());
            }
            *next = Some(now + PRUNING_PAUSE);
        }
        let due =
            Scan::default().backwards().after(Some(expiry_time(Timestamp::now()))).limit(PRUNED_AT_ONCE);
        let mut writes = Vec::new();
        for (mark, value) in self.store.records(&self.owner, EXPIRY, &due).await? {
            let Some((name, key)) = mark.split_once('/').and_then(|(_, rest)| rest.split_once('/')) else {
                continue;
            };
            let Some(&shelf) = EXPIRING.iter().find(|shelf| shelf.0 == name) else { continue };
            writes.push(Write::Set { shelf, key: key.to_owned(), value: None });
            // If another process has pruned it, the key may be in use again already.
            writes.push(Write::Swap { shelf: EXPIRY, key: mark, expected: Some(value), value: None });
        }
        let is_full = writes.len() == 2 * PRUNED_AT_ONCE;
        self.try_write(writes).await?;
        if is_full {
            // More may be due, so the next call prunes without a pause.
            *self.next_pruning.lock() = None;
        }
        Ok(())
    }

    /// The id of the presence that shows other processes that this toolbox is alive. It is announced on first use.
    pub(crate) async fn presence(&self) -> Result<PresenceId> {
        self.presence.get_or_try_init(|| self.store.announce()).await.map(Presence::id)
    }

    /// A new presence for one piece of work. It ends when it is dropped.
    pub(crate) async fn announce(&self) -> Result<Presence> {
        self.store.announce().await
    }

    pub(crate) async fn is_present(&self, id: PresenceId) -> Result<bool> {
        self.store.is_present(id).await
    }
}

/// The shelf and the key of the mark that has a record pruned after `time`.
pub(crate) fn expiry(shelf: Shelf, key: &str, time: Timestamp) -> (Shelf, String) {
    (EXPIRY, format!("{}/{}/{key}", expiry_time(time), shelf.0))
}

/// The write that has a record pruned after `time`.
pub(crate) fn expire_at(shelf: Shelf, key: &str, time: Timestamp) -> Result<Write> {
    let (shelf, key) = expiry(shelf, key, time);
    Ok(Write::Set { shelf, key, value: Some(().encode()?) })
}

/// A time as part of a key. With microseconds, new marks sort next to each other, so a commit of many touches one page
/// of the store.
fn expiry_time(time: Timestamp) -> String {
    format!("{:020}.{:06}", time.as_second(), time.subsec_microsecond())
}

pub(crate) fn from_now(duration: Duration) -> Timestamp {
    Timestamp::now().checked_add(duration).unwrap_or(Timestamp::MAX)
}
