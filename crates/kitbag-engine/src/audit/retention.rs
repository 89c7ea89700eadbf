//! How many records the log keeps, and which pages go when it has more.
//!
//! Admitted calls and refusals have separate quotas, each as large as the whole limit. When there are too many
//! refusals, the caller with the most, under the loadout with the most, loses its oldest. So a flood pushes out only
//! its own records.

use std::collections::{BTreeMap, VecDeque, btree_map::Entry};

use kitbag_core::{Digest, JsonText, Result};
use kitbag_ports::{Record, Scan, Shelf, Write};
use serde::{Deserialize, Serialize, de::IgnoredAny};

use super::{
    batch::{CALLERS_PER_LOADOUT, Page, Share, VARIOUS},
    log::{AUDIT, PAGES_READ_AT_ONCE, key_of},
};
use crate::records::Records;

/// Holds the [`Tally`], and each page's count of records under `<share>/<number>`.
const INDEX: Shelf = Shelf("auditindex");
const TALLY: &str = "tally";
pub(super) const DEFAULT_RETAINED: u64 = 100_000;

/// The log's counts. Every write swaps the tally, so the writer knows which numbers its pages get.
#[derive(Default, Serialize, Deserialize)]
struct Tally {
    retained: u64,
    /// The number of the last record that it counts.
    last: u64,
    admitted: u64,
    /// By loadout and caller.
    refused: BTreeMap<String, BTreeMap<String, u64>>,
}

/// One page in the index: the number of its last record, and how many it has.
type Indexed = (u64, u64);

/// The writes that add pages to the log and delete those past its retention. They conflict if another write
/// to the log comes first.
pub(super) struct Update<'a> {
    records: &'a Records,
    stored: Option<JsonText>,
    tally: Tally,
    added: BTreeMap<Share, Vec<Indexed>>,
    writes: Vec<Write>,
}

impl<'a> Update<'a> {
    pub(super) async fn begin(records: &'a Records) -> Result<Self> {
        let stored = records.get(INDEX, TALLY).await?;
        let tally = stored.as_ref().map(Tally::decode).transpose()?.unwrap_or_default();
        Ok(Self { records, stored, tally, added: BTreeMap::new(), writes: Vec::new() })
    }

    /// Gives the writes, and how many records the log retains from then on: `wanted`, or else the number in the store.
    pub(super) async fn finish(
        mut self,
        pages: impl Iterator<Item = &Page>,
        wanted: Option<u64>,
    ) -> Result<(Vec<Write>, u64)> {
        self.index_uncounted_pages().await?;
        self.tally.retained = wanted.unwrap_or(match self.stored {
            Some(_) => self.tally.retained,
            // A log that is longer than the default already must have been configured so, and is not cut.
            None => DEFAULT_RETAINED.max(self.tally.admitted),
        });
        for Page { share, records, text } in pages {
            self.writes.push(Write::Append { shelf: AUDIT, value: text.clone(), count: *records });
            let count = u64::from(records.get());
            self.index(share.clone(), (self.tally.last + count, count))?;
        }
        self.prune(|tally| Some((Share::Admitted, tally.admitted))).await?;
        self.prune(Tally::most_refused).await?;
        let (expected, value) = (self.stored, Some(self.tally.encode()?));
        self.writes.insert(0, Write::Swap { shelf: INDEX, key: TALLY.to_owned(), expected, value });
        Ok((self.writes, self.tally.retained))
    }

    /// Adds to the index the pages that it lacks. A store of format 1 has pages and no index.
    async fn index_uncounted_pages(&mut self) -> Result<()> {
        loop {
            let scan = Scan::default().after(Some(key_of(self.tally.last))).limit(PAGES_READ_AT_ONCE);
            let pages = self.records.store.records(&self.records.owner, AUDIT, &scan).await?;
            for (key, page) in &pages {
                let count = serde_json::from_str::<Vec<IgnoredAny>>(page.as_str()).map_or(0, |all| all.len());
                self.index(Share::Admitted, (key.parse().unwrap_or(self.tally.last + 1), count as u64))?;
            }
            if pages.len() < PAGES_READ_AT_ONCE {
                return Ok(());
            }
        }
    }

    fn index(&mut self, mut share: Share, (last, count): Indexed) -> Result<()> {
        if let Share::Refused { loadout, caller } = &mut share
            && self
                .tally
                .refused
                .get(loadout)
                .is_some_and(|callers| callers.len() >= CALLERS_PER_LOADOUT && !callers.contains_key(caller))
        {
            VARIOUS.clone_into(caller);
        }
        self.tally.last = last;
        *self.tally.count_of(&share) += count;
        self.writes.push(Write::Set {
            shelf: INDEX,
            key: prefix(&share) + &key_of(last),
            value: Some(count.encode()?),
        });
        self.added.entry(share).or_default().push((last, count));
        Ok(())
    }

    /// Deletes old pages while a total is over the limit. `fullest` gives that total, and the share that loses a page next.
    async fn prune(&mut self, fullest: impl Fn(&Tally) -> Option<(Share, u64)>) -> Result<()> {
        let mut oldest = BTreeMap::new();
        while let Some((share, total)) =
            fullest(&self.tally).filter(|(_, total)| *total > self.tally.retained)
        {
            let excess = total - self.tally.retained;
            let pages = match oldest.entry(share.clone()) {
                Entry::Occupied(pages) => pages.into_mut(),
                Entry::Vacant(slot) => slot.insert(self.oldest_pages(&share, excess).await?),
            };
            let Some((last, count)) = pages.pop_front().filter(|(_, count)| *count <= excess) else { break };
            self.writes.push(Write::Set { shelf: AUDIT, key: key_of(last), value: None });
            self.writes.push(Write::Set { shelf: INDEX, key: prefix(&share) + &key_of(last), value: None });
            let left = self.tally.count_of(&share);
            *left = left.saturating_sub(count);
        }
        self.tally.refused.retain(|_, callers| {
            callers.retain(|_, count| *count > 0);
            !callers.is_empty()
        });
        Ok(())
    }

    /// A share's oldest pages: enough of them to hold `records` records, if it has that many.
    async fn oldest_pages(&self, share: &Share, records: u64) -> Result<VecDeque<Indexed>> {
        let prefix = prefix(share);
        let limit = usize::try_from(records).unwrap_or(usize::MAX);
        let stored = self.records.scan::<u64>(INDEX, &Scan::of(&prefix).limit(limit)).await?;
        let added = self.added.get(share).filter(|_| stored.len() < limit).into_iter().flatten().copied();
        let stored =
            stored.iter().filter_map(|(key, count)| Some((key[prefix.len()..].parse().ok()?, *count)));
        Ok(stored.chain(added).collect())
    }
}

impl Tally {
    fn count_of(&mut self, share: &Share) -> &mut u64 {
        match share {
            Share::Admitted => &mut self.admitted,
            Share::Refused { loadout, caller } => {
                self.refused.entry(loadout.clone()).or_default().entry(caller.clone()).or_default()
            }
        }
    }

    fn most_refused(&self) -> Option<(Share, u64)> {
        let (loadout, callers) =
            self.refused.iter().max_by_key(|(_, callers)| callers.values().sum::<u64>())?;
        let (caller, _) = callers.iter().max_by_key(|(_, count)| **count)?;
        let total = self.refused.values().flat_map(BTreeMap::values).sum();
        Some((Share::Refused { loadout: loadout.clone(), caller: caller.clone() }, total))
    }
}

fn prefix(share: &Share) -> String {
    match share {
        Share::Admitted => "admitted/".to_owned(),
        Share::Refused { loadout, caller } => format!("{:.16}/", Digest::of([loadout, caller]).as_str()),
    }
}
