//! Compares names as loosely as a server or a program might, so that another spelling cannot get round a pin.

/// A name without what servers and programs overlook: case, `_`, `-` and spaces. Brackets and dots divide
/// it into steps, so `Filter[repo_owner]` is `filter` and then `repoowner`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct LooseName {
    steps: Vec<String>,
}

/// How a name relates to a pinned name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Overlap {
    /// The two name different things.
    None,
    /// The two name the same thing, so their values can be compared.
    Same,
    /// The name refers to a part of the pinned value, as `owner[$ne]` does, so no value is safe.
    Part,
}

impl LooseName {
    pub(super) fn new(name: &str) -> Self {
        // The short options `-n` and `-N` differ.
        let is_short_option = name.starts_with('-') && name.chars().count() == 2;
        // A receiver that is written in C stops reading at NUL.
        let steps = name.split(['[', ']', '.', '\0']).map(folded).filter(|step| !step.is_empty());
        let steps: Vec<_> = steps.collect();
        Self { steps: if is_short_option || steps.is_empty() { vec![name.to_owned()] } else { steps } }
    }

    pub(super) fn overlap(&self, pinned: &Self) -> Overlap {
        let (own, pinned) = (&self.steps, &pinned.steps);
        if own[..own.len() - 1].windows(pinned.len()).any(|steps| steps == pinned) {
            Overlap::Part
        } else if own.ends_with(pinned) || letters(own).eq(letters(pinned)) {
            // PHP reads `repo.owner` as `repo_owner`.
            Overlap::Same
        } else {
            Overlap::None
        }
    }

    /// Whether a plain value under this name replaces `pinned`, as `filter=x` does `filter[owner]=acme`.
    pub(super) fn encloses(&self, pinned: &Self) -> bool {
        self.steps.len() < pinned.steps.len() && pinned.steps.starts_with(&self.steps)
    }

    /// Whether an option parser could take this name as short for `pinned`.
    pub(super) fn abbreviates(&self, pinned: &Self) -> bool {
        pinned.steps.concat().starts_with(&self.steps.concat())
    }
}

fn letters(steps: &[String]) -> impl Iterator<Item = char> {
    steps.iter().flat_map(|step| step.chars())
}

/// `name` in lower case, without `_`, `-` and spaces. Going through upper case makes `ſ` an `s`.
pub(crate) fn folded(name: &str) -> String {
    let letters = name.chars().filter(|c| !matches!(c, '_' | '-') && !c.is_whitespace());
    letters.flat_map(char::to_uppercase).flat_map(char::to_lowercase).collect()
}
