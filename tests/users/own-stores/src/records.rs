//! All records are rows of one table. A write changes a copy, which then takes the table's place.

use std::{
    collections::BTreeMap,
    sync::{Arc, Weak},
};

use kitbag_core::{Error, ErrorCode, JsonText, OwnerId, Result};
use kitbag_ports::{Presence, PresenceId, RecordStore, Scan, Shelf, Write, async_trait};

use crate::State;

pub(crate) type Present = BTreeMap<PresenceId, Weak<()>>;

#[derive(Clone, Default)]
pub(crate) struct Table {
    rows: BTreeMap<(OwnerId, Shelf, String), JsonText>,
    sequences: BTreeMap<(OwnerId, Shelf), u64>,
}

impl Table {
    fn apply(&mut self, owner: &OwnerId, write: Write) -> Result<()> {
        match write {
            Write::Set { key, .. } if key.len() > 1024 || key.contains('\0') => {
                return Err(Error::new(ErrorCode::Store, "a key is too long, or holds NUL")
                    .with_hint("keep to 1,024 bytes of text"));
            }
            Write::Set { shelf, key, value: Some(value) } => {
                self.rows.insert((owner.clone(), shelf, key), value);
            }
            Write::Set { shelf, key, value: None } => _ = self.rows.remove(&(owner.clone(), shelf, key)),
            Write::Swap { shelf, key, expected, value } => {
                if self.rows.get(&(owner.clone(), shelf, key.clone())) != expected.as_ref() {
                    return Err(Error::new(ErrorCode::Conflict, format!("the record `{key}` has changed"))
                        .with_hint("read it again"));
                }
                self.apply(owner, Write::Set { shelf, key, value })?;
            }
            Write::Append { shelf, value, count } => {
                let number = self.sequences.entry((owner.clone(), shelf)).or_default();
                *number += u64::from(count.get());
                self.rows.insert((owner.clone(), shelf, format!("{number:020}")), value);
            }
            Write::DeleteBefore { shelf, key } => {
                let doomed = (owner.clone(), shelf, String::new())..(owner.clone(), shelf, key);
                self.rows.retain(|row, _| !doomed.contains(row));
            }
        }
        Ok(())
    }
}

#[async_trait]
impl RecordStore for State {
    async fn record(&self, owner: &OwnerId, shelf: Shelf, key: &str) -> Result<Option<JsonText>> {
        Ok(self.table.lock().await.rows.get(&(owner.clone(), shelf, key.to_owned())).cloned())
    }

    async fn records(&self, owner: &OwnerId, shelf: Shelf, scan: &Scan) -> Result<Vec<(String, JsonText)>> {
        let table = self.table.lock().await;
        let mut found: Vec<_> = (table.rows.range((owner.clone(), shelf, scan.prefix.clone())..))
            .take_while(|((of, on, key), _)| (of, *on) == (owner, shelf) && key.starts_with(&scan.prefix))
            .map(|((_, _, key), value)| (key.clone(), value.clone()))
            .collect();
        if let Some(after) = &scan.after {
            found.retain(|(key, _)| if scan.backwards { key < after } else { key > after });
        }
        if scan.backwards {
            found.reverse();
        }
        found.truncate(scan.limit.unwrap_or(usize::MAX));
        Ok(found)
    }

    async fn write(&self, owner: &OwnerId, writes: Vec<Write>) -> Result<()> {
        let mut table = self.table.lock().await;
        let mut draft = table.clone();
        writes.into_iter().try_for_each(|write| draft.apply(owner, write))?;
        *table = draft;
        Ok(())
    }

    async fn announce(&self) -> Result<Presence> {
        let mut present = self.present.lock().await;
        let (id, alive) = (PresenceId(present.len() as u64), Arc::new(()));
        present.insert(id, Arc::downgrade(&alive));
        Ok(Presence::new(id, alive))
    }

    async fn is_present(&self, id: PresenceId) -> Result<bool> {
        Ok(self.present.lock().await.get(&id).and_then(Weak::upgrade).is_some())
    }
}
