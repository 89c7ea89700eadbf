//! What an action does to its subject, which is what tells apart the actions on one subject.
//!
//! The operation is derived from the action's name, description and target, so the catalog stores nothing extra for it.

use super::{
    fields::{Path, Texts},
    terms::{is_plural, lower_case_words},
};
use crate::{Action, Effect, HttpMethod, Target};

/// The English verbs that APIs of any field use for the five plain operations.
const VERBS: [(Operation, &[&str]); 5] = [
    (Operation::List, &["list", "enumerate", "browse", "search", "find"]),
    (
        Operation::Get,
        &[
            "get", "read", "show", "fetch", "view", "retrieve", "describe", "inspect", "display", "see",
            "look", "download",
        ],
    ),
    (
        Operation::Create,
        &["create", "add", "new", "make", "insert", "post", "send", "submit", "register", "upload"],
    ),
    (Operation::Update, &["update", "edit", "change", "modify", "set", "patch", "replace", "put"]),
    (Operation::Delete, &["delete", "remove", "drop", "destroy", "erase", "cancel", "clear"]),
];

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Operation {
    List,
    Get,
    Create,
    Update,
    Delete,
    /// The action is known to be none of the above, as `POST /jobs/{id}/retry` is.
    Other,
    /// Nothing says which operation the action is.
    Unknown,
}

impl Operation {
    /// What a word in lower case names, if it is one of the plain verbs.
    pub(super) fn of_verb(word: &str) -> Option<Self> {
        VERBS.iter().find(|(_, verbs)| verbs.contains(&word)).map(|(operation, _)| *operation)
    }

    /// Like [`Self::of_verb`], for a word that may be in the third person, as in "Creates a file".
    pub(super) fn of_inflected(word: &str) -> Option<Self> {
        ["", "s", "es"].iter().find_map(|ending| Self::of_verb(word.strip_suffix(ending)?))
    }

    pub(super) fn of(action: &Action, texts: &Texts) -> Self {
        let (name, summary) = (&texts.name_words, lower_case_words(texts.summary()));
        let named = |words: &[String]| words.iter().find_map(|word| Self::of_verb(word));
        let says_many = name.iter().any(|word| ["list", "all", "search", "find"].contains(&word.as_str()))
            || summary.iter().take(4).any(|word| word == "list");
        let is_named_for_many = says_many || name.last().is_some_and(|word| is_plural(word));
        match &action.definition().target {
            Some(Target::Http(http)) => {
                // A name such as `post_users_id` only repeats the request.
                let echoes_method =
                    name.first().is_some_and(|it| it.eq_ignore_ascii_case(http.method.as_str()));
                let said = named(&name[usize::from(echoes_method)..])
                    .or_else(|| Self::of_inflected(summary.first()?));
                Self::of_request(http.method, &texts.path, said, says_many)
            }
            Some(Target::Graphql(graphql)) if graphql.effect() == Effect::Read => {
                let returns_list = graphql.document.contains(" pageInfo {")
                    || ["eturns a list", "which returns ["].iter().any(|it| texts.description.contains(it));
                if returns_list || is_named_for_many { Self::List } else { Self::Get }
            }
            Some(Target::Graphql(_)) => {
                named(name).filter(|it| !matches!(it, Self::List | Self::Get)).unwrap_or(Self::Other)
            }
            Some(Target::Command(_) | Target::Script(_)) | None => match named(name) {
                Some(Self::Get) if is_named_for_many => Self::List,
                named => named.unwrap_or(Self::Unknown),
            },
        }
    }

    /// The operation of an HTTP request. `said` is the one that the action's name or description suggests, which
    /// matters since many APIs use POST for everything.
    fn of_request(method: HttpMethod, path: &Path, said: Option<Self>, says_many: bool) -> Self {
        let is_collection = !path.ends_in_input && path.last_words.last().is_some_and(|it| is_plural(it));
        match (method, said) {
            (HttpMethod::Head | HttpMethod::Options | HttpMethod::Trace, _) => Self::Other,
            _ if method.effect() == Effect::Read && (says_many || is_collection) => Self::List,
            _ if method.effect() == Effect::Read => Self::Get,
            (HttpMethod::Delete, _) => Self::Delete,
            (HttpMethod::Put, Some(Self::Create)) => Self::Create,
            (HttpMethod::Put | HttpMethod::Patch, _) => Self::Update,
            (HttpMethod::Post, Some(said)) => said,
            (HttpMethod::Post, None) if path.ends_in_input => Self::Update,
            (HttpMethod::Post, None) if is_collection => Self::Create,
            _ => Self::Other,
        }
    }
}
