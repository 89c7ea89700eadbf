//! What happened, and which promises were broken.

use std::{
    collections::{BTreeMap, BTreeSet},
    fmt,
    sync::{Mutex, MutexGuard, PoisonError},
};

use crate::{calls::Kind, faults::Fault};

pub(crate) const KEY_PREFIX: &str = "once-";
const BREACHES_SHOWN: usize = 20;

/// An acceptable way for a call to end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Ending {
    AsExpected,
    /// A clear error, with its code.
    Error(String),
    /// Its Kitbag process was killed.
    Lost,
}

/// A run-once key. A call carries its text as input too, so that journals show it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Key(pub(crate) u64);

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{KEY_PREFIX}{}", self.0)
    }
}

#[derive(Default)]
pub(crate) struct Ledger(Mutex<Entries>);

#[derive(Default)]
struct Entries {
    calls: BTreeMap<Kind, BTreeMap<Ending, u64>>,
    faults: BTreeMap<Fault, u64>,
    /// Goes up when a fault of the store begins, and again when it ends, so it is odd during a fault.
    troubles: u64,
    keys: u64,
    answered_keys: BTreeSet<Key>,
    breaches: Vec<String>,
}

impl Ledger {
    fn entries(&self) -> MutexGuard<'_, Entries> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn call(&self, kind: Kind, ending: Ending) {
        *self.entries().calls.entry(kind).or_default().entry(ending).or_default() += 1;
    }

    pub(crate) fn fault(&self, fault: Fault) {
        *self.entries().faults.entry(fault).or_default() += 1;
    }

    /// Runs `fault`, during which a call may fail for its store.
    pub(crate) fn troubling_the_store<T>(&self, fault: impl FnOnce() -> T) -> T {
        self.entries().troubles += 1;
        let outcome = fault();
        self.entries().troubles += 1;
        outcome
    }

    /// A mark for [`Self::has_had_trouble_since`].
    pub(crate) fn troubles(&self) -> u64 {
        self.entries().troubles
    }

    pub(crate) fn has_had_trouble_since(&self, mark: u64) -> bool {
        mark % 2 == 1 || self.troubles() != mark
    }

    pub(crate) fn breach(&self, what: String) {
        self.entries().breaches.push(what);
    }

    pub(crate) fn breaches(&self) -> usize {
        self.entries().breaches.len()
    }

    /// A new key if `age` is 0, and otherwise a recent one, whose first call may still run.
    pub(crate) fn key(&self, age: u64) -> Key {
        let mut entries = self.entries();
        entries.keys += u64::from(age == 0);
        Key(entries.keys.saturating_sub(age.saturating_sub(1)))
    }

    pub(crate) fn answered(&self, key: Key) {
        self.entries().answered_keys.insert(key);
    }

    /// At most how many keys and revisions the store has to hold on to.
    pub(crate) fn lasting_records(&self) -> u64 {
        let entries = self.entries();
        entries.keys + entries.faults.iter().map(|(fault, count)| fault.revisions() * count).sum::<u64>()
    }

    /// The kinds of call and of fault that have not yet succeeded once.
    pub(crate) fn missing(&self, faults: &[Fault]) -> Vec<String> {
        let entries = self.entries();
        let has_worked =
            |kind| entries.calls.get(kind).is_some_and(|endings| endings.contains_key(&Ending::AsExpected));
        let calls =
            Kind::MIX.iter().filter(|(kind, _)| !has_worked(kind)).map(|(kind, _)| format!("{kind:?}"));
        let faults = faults.iter().filter(|fault| !entries.faults.contains_key(fault));
        calls.chain(faults.map(|fault| format!("{fault:?}"))).collect()
    }

    /// Checks that no key ran twice, and that each answered key ran. `journal` has a line for each call that reached a tool.
    pub(crate) fn check_keys(&self, journal: &str) {
        let mut runs = BTreeMap::<Key, u32>::new();
        for (_, rest) in journal.lines().filter_map(|line| line.split_once(KEY_PREFIX)) {
            if let Some(Ok(number)) = rest.split(|c: char| !c.is_ascii_digit()).next().map(str::parse) {
                *runs.entry(Key(number)).or_default() += 1;
            }
        }
        let Entries { answered_keys, breaches, .. } = &mut *self.entries();
        let repeated = runs.iter().filter(|(_, count)| **count > 1);
        breaches.extend(repeated.map(|(key, count)| format!("{key} ran {count} times")));
        let invented = answered_keys.iter().filter(|key| !runs.contains_key(key));
        breaches.extend(invented.map(|key| format!("{key} was answered, and never ran")));
    }
}

impl fmt::Display for Ledger {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let entries = self.entries();
        let total: u64 = entries.calls.values().flat_map(BTreeMap::values).sum();
        writeln!(f, "\n{total} calls, {} keys", entries.keys)?;
        for (kind, endings) in &entries.calls {
            let counts = endings.iter().map(|(ending, count)| match ending {
                Ending::AsExpected => format!("{count} as expected"),
                Ending::Error(code) => format!("{count} {code}"),
                Ending::Lost => format!("{count} lost with their Kitbag"),
            });
            writeln!(f, "  {:<14} {}", format!("{kind:?}"), counts.collect::<Vec<_>>().join(", "))?;
        }
        writeln!(f, "\nfaults")?;
        for (fault, count) in &entries.faults {
            writeln!(f, "  {:<14} {count}", format!("{fault:?}"))?;
        }
        entries
            .breaches
            .iter()
            .take(BREACHES_SHOWN)
            .try_for_each(|breach| writeln!(f, "FAILED: {breach:.800}"))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_key_that_ran_twice_or_was_answered_without_running_is_a_breach() {
        let ledger = Ledger::default();
        [1, 12, 3].into_iter().for_each(|number| ledger.answered(Key(number)));
        ledger.check_keys("once-1\n{\"text\":\"once-12\"}\nstart 7\nonce-12\nonce-4\n");
        assert_eq!(ledger.entries().breaches, ["once-12 ran 2 times", "once-3 was answered, and never ran"]);
    }
}
