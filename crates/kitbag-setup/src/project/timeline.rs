//! Merges the revisions of two catalogs into one sequence.

use kitbag_core::Revision;

/// A revision of each catalog. Unlike their sum, it means the same in every process.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Heads {
    /// The user's.
    pub user: Revision,
    /// The project's.
    pub project: Revision,
}

impl Heads {
    /// The combined revision, which rises whenever either catalog's does.
    pub fn sum(self) -> Revision {
        Revision(self.user.0.saturating_add(self.project.0))
    }
}

/// The heads that this process has seen, oldest first.
#[derive(Default)]
pub(super) struct Timeline(Vec<Heads>);

impl Timeline {
    /// Records heads that were just read, and returns the newest known. Reads can finish out of order.
    pub(super) fn see(&mut self, read: Heads) -> Heads {
        let last = self.0.last().copied();
        let known = last.unwrap_or_default();
        let newest = Heads { user: read.user.max(known.user), project: read.project.max(known.project) };
        if last != Some(newest) {
            self.0.push(newest);
        }
        newest
    }

    /// Inserts heads that were the newest at some earlier time, and returns their combined revision. Returns `None` if
    /// they cannot be ordered with the heads already seen.
    pub(super) fn recall(&mut self, past: Heads) -> Option<Revision> {
        let is_in_line = |heads: &Heads| {
            (heads.user <= past.user && heads.project <= past.project)
                || (heads.user >= past.user && heads.project >= past.project)
        };
        if !self.0.iter().all(is_in_line) {
            return None;
        }
        if let Err(place) = self.0.binary_search_by_key(&past.sum(), |heads| heads.sum()) {
            self.0.insert(place, past);
        }
        Some(past.sum())
    }

    pub(super) fn at(&self, revision: Revision) -> Option<Heads> {
        self.0.binary_search_by_key(&revision, |heads| heads.sum()).ok().map(|index| self.0[index])
    }

    /// The first combined revision that includes `revision` of one side. A revision from before this process started
    /// keeps its number, which is no later than that of any view here.
    pub(super) fn first_with(&self, revision: Revision, side: fn(&Heads) -> Revision) -> Revision {
        match self.0.partition_point(|heads| side(heads) < revision) {
            0 => revision,
            index => self.0.get(index).map_or(revision, |heads| heads.sum()),
        }
    }
}
