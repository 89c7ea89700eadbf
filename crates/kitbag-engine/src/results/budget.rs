//! How large one result may be.

use kitbag_core::{JsonText, Loadout};
use kitbag_ports::Caller;

/// A server adds a few members to a result, such as `resultType`.
const RESERVE: usize = 32;

#[derive(Clone, Copy)]
pub(crate) struct Budget {
    /// Of the whole result, as JSON.
    pub(super) bytes: usize,
    /// Of its text.
    pub(super) lines: Option<usize>,
}

impl Budget {
    /// A loadout's budget, or less if the caller would cut a result of that size. A page that it cut would lose
    /// text which no later page has.
    pub(crate) fn for_caller(bytes: usize, caller: &dyn Caller) -> Self {
        let abilities = caller.abilities();
        Self {
            bytes: abilities.result_bytes.map_or(bytes, |most| most.min(bytes)),
            lines: abilities.result_lines,
        }
    }

    /// The least that a view's loadout has, as it was and as it is now.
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
