//! The flat list of an action's arguments, in which no two share a name.

use indexmap::IndexMap;

use super::shape::Usage;

pub(super) struct Argument<'a> {
    pub(super) usage: Usage<'a>,
    pub(super) is_required: bool,
    /// What Kitbag adds to the document's description.
    pub(super) note: String,
}

impl<'a> Argument<'a> {
    pub(super) fn new(usage: Usage<'a>, is_required: bool) -> Self {
        Self { usage, is_required, note: String::new() }
    }
}

#[derive(Default)]
pub(super) struct Arguments<'a> {
    pub(super) named: IndexMap<String, Argument<'a>>,
    /// What any further argument has to be, if the body takes such.
    pub(super) others: Option<Usage<'a>>,
}

impl<'a> Arguments<'a> {
    /// Adds `argument` as `name`, or with `place` in front if that name is taken. Returns the name that it got.
    ///
    /// A changed name also avoids those that `is_reserved` for arguments which are still to come.
    pub(super) fn add(
        &mut self,
        name: &str,
        place: &str,
        argument: Argument<'a>,
        is_reserved: impl Fn(&str) -> bool,
    ) -> String {
        let mut free = name.to_owned();
        let mut attempt = 0;
        while self.named.contains_key(&free) || (attempt > 0 && is_reserved(&free)) {
            attempt += 1;
            free = if attempt == 1 { format!("{place}_{name}") } else { format!("{place}_{name}_{attempt}") };
        }
        self.named.insert(free.clone(), argument);
        free
    }
}
