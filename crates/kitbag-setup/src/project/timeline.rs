//! One line of revisions for two catalogs.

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
    /// The revision of the whole, which rises whenever either does.
    pub fn sum(self) -> Revision {
        Revision(self.user.0.saturating_add(self.project.0))
    }
}

/// The heads that this process has seen, oldest first.
#[derive(Default)]
pub(super) struct Timeline(Vec<Heads>);

impl Timeline {
    /// Takes heads that were just read, and gives the newest. Readings can arrive out of order.
    pub(super) fn see(&mut self, read: Heads) -> Heads {
        let last = self.0.last().copied();
        let known = last.unwrap_or_default();
        let newest = Heads { user: read.user.max(known.user), project: read.project.max(known.project) };
        if last != Some(newest) {
            self.0.push(newest);
        }
        newest
    }

    /// Takes heads that were once the newest, unless they do not lie on the line that has been seen.
    pub(super) fn recall(&mut self, past: Heads) -> Option<Revision> {
        let is_in_line = |heads: &Heads| {
            (heads.user <= past.user && heads.project <= past.project)
                || (heads.user >= past.user && heads.project >= past.project)
        };
        self.0.iter().all(is_in_line).then(|| {
            if let Err(place) = self.0.binary_search_by_key(&past.sum(), |heads| heads.sum()) {
                self.0.insert(place, past);
            }
            past.sum()
        })
    }

    pub(super) fn at(&self, revision: Revision) -> Option<Heads> {
        self.0.binary_search_by_key(&revision, |heads| heads.sum()).ok().map(|index| self.0[index])
    }

    /// The first revision of the whole that holds `revision` of one side. One from before this process
    /// keeps its number, which is no later than any view here.
    pub(super) fn first_with(&self, revision: Revision, side: fn(&Heads) -> Revision) -> Revision {
        match self.0.partition_point(|heads| side(heads) < revision) {
            0 => revision,
            index => self.0.get(index).map_or(revision, |heads| heads.sum()),
        }
    }
}
