//! The records and presences of the store in memory.

use std::{
    collections::{BTreeMap, HashMap},
    sync::{Arc, Weak},
};

use kitbag_core::{JsonText, OwnerId, Result};
use kitbag_ports::{
    Presence, PresenceId, RecordStore, Scan, Shelf, Write, async_trait,
    wake::{self, WakeUps},
};

use super::MemoryStore;
use crate::run::lock;

#[derive(Debug, Default)]
pub(super) struct Records {
    owners: HashMap<OwnerId, HashMap<Shelf, Contents>>,
    presences: Vec<Weak<()>>,
    news: Arc<tokio::sync::Notify>,
}

#[derive(Clone, Debug, Default)]
struct Contents {
    records: BTreeMap<String, JsonText>,
    appended: u64,
}

impl Records {
    fn shelf(&self, owner: &OwnerId, shelf: Shelf) -> Option<&BTreeMap<String, JsonText>> {
        Some(&self.owners.get(owner)?.get(&shelf)?.records)
    }
}

impl Contents {
    fn set(&mut self, key: String, value: Option<JsonText>) -> Option<JsonText> {
        match value {
            Some(value) => self.records.insert(key, value),
            None => self.records.remove(&key),
        }
    }

    fn apply(&mut self, write: Write) -> Result<()> {
        write.check_key()?;
        match write {
            Write::Set { key, value, .. } => drop(self.set(key, value)),
            Write::Swap { key, expected, value, .. } => {
                if self.set(key, value) != expected {
                    return Err(kitbag_ports::changed_record());
                }
            }
            Write::Append { value, count, .. } => {
                self.appended += u64::from(count.get());
                self.records.insert(format!("{:020}", self.appended), value);
            }
            Write::DeleteBefore { key, .. } => self.records = self.records.split_off(&key),
        }
        Ok(())
    }
}

#[async_trait]
impl RecordStore for MemoryStore {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        Ok(lock(&self.records).shelf(owner, shelf).and_then(|records| records.get(key).cloned()))
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        let state = lock(&self.records);
        let mut all = state.shelf(owner, shelf).into_iter().flatten();
        let is_past = |key: &String, after: &String| if scan.backwards { key < after } else { key > after };
        Ok(std::iter::from_fn(|| if scan.backwards { all.next_back() } else { all.next() })
            .filter(|(key, _)| key.starts_with(&scan.prefix))
            .filter(|(key, _)| scan.after.as_ref().is_none_or(|after| is_past(key, after)))
            .take(scan.limit.unwrap_or(usize::MAX))
            .map(|(key, value)| (key.clone(), value.clone()))
            .collect())
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        tokio::task::yield_now().await;
        let mut state = lock(&self.records);
        let shelves = state.owners.entry(owner.clone()).or_default();
        let mut changed = HashMap::new();
        for write in writes {
            let (Write::Set { shelf, .. }
            | Write::Swap { shelf, .. }
            | Write::Append { shelf, .. }
            | Write::DeleteBefore { shelf, .. }) = write;
            let copy = || shelves.get(&shelf).cloned().unwrap_or_default();
            changed.entry(shelf).or_insert_with(copy).apply(write)?;
        }
        let wakes = changed.contains_key(&wake::SHELF);
        shelves.extend(changed);
        if wakes {
            state.news.notify_waiters();
            state.news.notify_one();
        }
        Ok(())
    }

    fn wake_ups(&self) -> Option<&dyn WakeUps> {
        Some(self)
    }

    async fn announce(&self) -> Result<Presence> {
        let (guard, mut state) = (Arc::new(()), lock(&self.records));
        state.presences.push(Arc::downgrade(&guard));
        Ok(Presence::new(PresenceId(state.presences.len() as u64), guard))
    }

    async fn is_present(&self, PresenceId(id): PresenceId) -> Result<bool> {
        let index = usize::try_from(id).ok().and_then(|id| id.checked_sub(1));
        let state = lock(&self.records);
        Ok(index.and_then(|index| state.presences.get(index)).is_some_and(|guard| guard.strong_count() > 0))
    }
}

#[async_trait]
impl WakeUps for MemoryStore {
    async fn earliest(&self) -> Result<Vec<(OwnerId, String)>> {
        let state = lock(&self.records);
        let least =
            |owner: &OwnerId| Some((owner.clone(), state.shelf(owner, wake::SHELF)?.keys().next()?.clone()));
        Ok(state.owners.keys().filter_map(least).collect())
    }

    async fn written(&self) {
        let news = lock(&self.records).news.clone();
        news.notified().await;
    }
}
