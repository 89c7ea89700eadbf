//! The records that wait to be written, as pages, with repeated refusals folded into counts.
//!
//! A page is a JSON array of records. Storing a row for each record would cost a busy gateway more than its calls do.

use std::{collections::BTreeMap, num::NonZeroU32};

use kitbag_core::{JsonText, LoadoutName};
use kitbag_ports::CallOutcome;

use super::AuditRecord;

pub(super) const PAGE_RECORDS: u32 = 256;
/// A page is closed once it reaches this size.
const PAGE_BYTES: usize = 31 << 10;
/// The most callers whose refusals are counted separately under one loadout. A local caller chooses its own name, so
/// there could be any number.
pub(super) const CALLERS_PER_LOADOUT: usize = 32;
/// A caller's first refusals in a batch are recorded one by one. The rest are folded by action and code.
const UNFOLDED: usize = 5;
/// Past this many folded records of one caller, its refusals are folded by code alone.
const FOLDED_BY_ACTION: usize = 20;
/// Replaces the caller or the action in a record that covers several.
pub(super) const VARIOUS: &str = "*";

/// The quota of the log that a page counts against. All records of a page have the same one.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Share {
    /// All calls that passed the gate.
    #[default]
    Admitted,
    /// The refusals of one caller under one loadout.
    Refused { loadout: String, caller: String },
}

pub(super) struct Page {
    pub(super) share: Share,
    pub(super) records: NonZeroU32,
    pub(super) text: JsonText,
}

#[derive(Default)]
struct Refusals {
    unfolded: usize,
    folded: Vec<AuditRecord>,
}

#[derive(Default)]
pub(super) struct Batch {
    pages: Vec<Page>,
    /// The page that is being filled, without its closing bracket.
    open: Vec<u8>,
    open_records: u32,
    open_share: Share,
    /// By loadout and caller.
    refusals: BTreeMap<String, BTreeMap<String, Refusals>>,
}

impl Batch {
    /// Adds a record. `page_records` is the most records that a page may have.
    pub(super) fn add(&mut self, record: &AuditRecord, page_records: u32) {
        if record.outcome != CallOutcome::Refused {
            return self.write(record, Share::Admitted, page_records);
        }
        let loadout = record.loadout.as_ref().map_or("", LoadoutName::as_str).to_owned();
        let callers = self.refusals.entry(loadout.clone()).or_default();
        // The team server puts the token's name first, and the name that its client chose after a slash.
        let caller = record.who.split('/').next().unwrap_or_default();
        let is_told_apart = callers.len() < CALLERS_PER_LOADOUT || callers.contains_key(caller);
        let caller = if is_told_apart { caller } else { VARIOUS }.to_owned();
        let refusals = callers.entry(caller.clone()).or_default();
        if refusals.unfolded < UNFOLDED {
            refusals.unfolded += 1;
            self.write(record, Share::Refused { loadout, caller }, page_records);
        } else {
            refusals.fold(record);
        }
    }

    pub(super) fn page_count(&self) -> usize {
        self.pages.len()
    }

    /// Empties the batch, and gives its pages.
    pub(super) fn take(&mut self, page_records: u32) -> Vec<Page> {
        for (loadout, callers) in std::mem::take(&mut self.refusals) {
            for (caller, Refusals { folded, .. }) in callers {
                let share = Share::Refused { loadout: loadout.clone(), caller };
                folded.iter().for_each(|record| self.write(record, share.clone(), page_records));
            }
        }
        self.close_page();
        std::mem::take(&mut self.pages)
    }

    /// Puts back pages that were taken and could not be written.
    pub(super) fn put_back(&mut self, pages: Vec<Page>) {
        self.pages.splice(..0, pages);
    }

    fn write(&mut self, record: &AuditRecord, share: Share, page_records: u32) {
        if share != self.open_share {
            self.close_page();
            self.open_share = share;
        }
        let start = self.open.len();
        self.open.push(if start == 0 { b'[' } else { b',' });
        match serde_json::to_writer(&mut self.open, record) {
            Ok(()) => self.open_records += 1,
            Err(_) => self.open.truncate(start),
        }
        if self.open_records >= page_records || self.open.len() >= PAGE_BYTES {
            self.close_page();
        }
    }

    fn close_page(&mut self) {
        let Some(records) = NonZeroU32::new(std::mem::take(&mut self.open_records)) else { return };
        self.open.push(b']');
        let text = JsonText::parse(String::from_utf8_lossy(&self.open));
        self.pages.extend(text.map(|text| Page { share: self.open_share.clone(), records, text }));
        self.open.clear();
    }
}

impl Refusals {
    fn fold(&mut self, record: &AuditRecord) {
        let find =
            |action: &str| self.folded.iter().position(|it| it.code == record.code && it.action == action);
        let is_full = self.folded.len() >= FOLDED_BY_ACTION;
        let Some(at) = find(&record.action).or_else(|| find(VARIOUS).filter(|_| is_full)) else {
            let action = if is_full { VARIOUS } else { &record.action }.to_owned();
            return self.folded.push(AuditRecord { action, ..record.clone() });
        };
        let folded = &mut self.folded[at];
        folded.count = Some(folded.count.unwrap_or(1) + 1);
        if folded.who != record.who {
            folded.who = VARIOUS.into();
        }
        folded.key.take_if(|key| Some(&*key) != record.key.as_ref());
        folded.input.take_if(|input| Some(&*input) != record.input.as_ref());
    }
}
