//! How many bytes an owner's unfinished runs take in the store, and the limit on that.
//!
//! Two shelves count the bytes that were ever stored and ever freed: an append takes as many numbers as there are bytes, in the
//! commit that stores or frees them. So the count is exact after any crash, no two runs conflict over it, and it takes two reads.

use std::{num::NonZeroU32, time::Duration};

use kitbag_core::{Limits, Result};
use kitbag_ports::{Record, Shelf, Write};
use parking_lot::Mutex;
use tokio::time::Instant;

use crate::records::Records;

const STORED: Shelf = Shelf("scriptsstored");
const FREED: Shelf = Shelf("scriptsfreed");
/// How long a count that is under the limit is reused. Other processes may store more meanwhile.
const TRUSTED_FOR: Duration = Duration::from_secs(1);

/// What this process last knew of the two counts.
#[derive(Default)]
pub(crate) struct Room(Mutex<Option<Counts>>);

#[derive(Clone, Copy)]
struct Counts {
    read_at: Instant,
    stored: u64,
    freed: u64,
    /// What this process has stored since.
    added: u64,
}

impl Room {
    /// Refuses a new run unless half of the room is free, which leaves the runs that have begun room to finish.
    pub(crate) async fn check_for_new_run(&self, records: &Records, limits: &Limits) -> Result<()> {
        self.check(records, limits, limits.stored_run_bytes / 2, "no run can begin").await
    }

    pub(crate) async fn check_for_next_step(&self, records: &Records, limits: &Limits) -> Result<()> {
        self.check(records, limits, limits.stored_run_bytes, "the run cannot go on").await
    }

    async fn check(&self, records: &Records, limits: &Limits, most: usize, consequence: &str) -> Result<()> {
        let used = |counts: Counts| counts.stored.saturating_sub(counts.freed) + counts.added;
        if self.0.lock().is_some_and(|it| it.read_at.elapsed() < TRUSTED_FOR && used(it) < most as u64) {
            return Ok(());
        }
        let (freed, stored) = tokio::try_join!(records.last_number(FREED), records.last_number(STORED))?;
        let counts = Counts { read_at: Instant::now(), stored, freed, added: 0 };
        *self.0.lock() = Some(counts);
        if used(counts) < most as u64 {
            Ok(())
        } else {
            Err(limits.no_room_for_runs(consequence, used(counts)))
        }
    }

    /// The writes that record that a run's size has changed from `before` to `after` bytes.
    pub(crate) fn change(&self, before: u64, after: u64) -> Result<Vec<Write>> {
        let Some(count) = NonZeroU32::new(u32::try_from(before.abs_diff(after)).unwrap_or(u32::MAX)) else {
            return Ok(Vec::new());
        };
        let shelf = if after > before { STORED } else { FREED };
        let mut writes = vec![Write::Append { shelf, value: ().encode()?, count }];
        if let Some(counts) = &mut *self.0.lock() {
            counts.added += after.saturating_sub(before);
            // Only the last record of each shelf is ever read.
            let known = if after > before { counts.stored } else { counts.freed };
            writes.push(Write::DeleteBefore { shelf, key: format!("{known:020}") });
        }
        Ok(writes)
    }
}
