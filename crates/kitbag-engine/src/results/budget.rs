//! How large one result may be.

use kitbag_core::{JsonText, Loadout};
use kitbag_ports::Caller;

/// Bytes that are reserved for the members that a server adds to a result, such as `resultType`.
const RESERVE: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// The most bytes of the whole result, as JSON.
    pub(super) bytes: usize,
    /// The most lines of its text.
    pub(super) lines: Option<usize>,
}

impl Budget {
    /// A loadout's budget, or less if the caller would cut a result of that size. Text that the caller cut from a page
    /// would be in no later page.
    pub(crate) fn for_caller(bytes: usize, caller: &dyn Caller) -> Self {
        let abilities = caller.abilities();
        Self {
            bytes: abilities.result_bytes.map_or(bytes, |most| most.min(bytes)),
            lines: abilities.result_lines,
        }
    }

    /// The smallest budget among `loadouts`, or `None` if none of them has one.
    pub(crate) fn under<'a>(
        loadouts: impl IntoIterator<Item = &'a Loadout>,
        caller: &dyn Caller,
    ) -> Option<Self> {
        loadouts
            .into_iter()
            .filter_map(|loadout| loadout.result_budget)
            .min()
            .map(|bytes| Self::for_caller(bytes, caller))
    }

    pub(super) fn less(self, bytes: usize) -> Self {
        Self { bytes: self.bytes.saturating_sub(bytes), ..self }
    }

    pub(super) fn size_of(json: &JsonText) -> usize {
        json.as_str().len() + RESERVE
    }

    pub(super) fn holds(self, json: &JsonText) -> bool {
        Self::size_of(json) <= self.bytes
            && self.lines.is_none_or(|most| json.as_str().matches("\\n").nth(most).is_none())
    }
}
