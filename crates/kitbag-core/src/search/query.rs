//! A query, and what its grammar says of the action that is wanted.

use super::{
    operation::Operation,
    terms::{is_plural, is_stop_word, lower_case_words},
};
use crate::ToolId;

/// A query of up to this many terms names one capability. A longer one reads more like a task.
const FOCUSED_TERMS: f32 = 3.0;

const QUESTIONS: &[&str] = &["who", "what", "which", "when", "where", "how"];
/// Words that follow a verb and open its object.
const DETERMINERS: &[&str] = &["a", "an", "the", "my", "this", "one", "our", "some", "someone", "me"];
/// Words that belong to the verb before them, as in "look up".
const PARTICLES: &[&str] = &["up", "back", "down", "off"];
/// Words that end the object of a verb. `s` is what is left of a possessive.
const OBJECT_ENDS: &[&str] = &[
    "of", "in", "on", "to", "for", "from", "by", "with", "into", "at", "as", "that", "which", "and", "or",
    "about", "s", "am", "is", "are", "was", "were", "do", "does", "did", "has", "have",
];

/// What to search for, and where. Any string converts into a query.
#[derive(Clone, Copy, Debug)]
pub struct SearchQuery<'a> {
    pub(crate) text: &'a str,
    pub(crate) tool: Option<&'a ToolId>,
}

impl<'a> SearchQuery<'a> {
    /// A search for `text` among the actions of every tool.
    pub fn new(text: &'a str) -> Self {
        Self { text, tool: None }
    }

    /// Looks only among the actions of `tool`, if there is one.
    #[must_use]
    pub fn in_tool(self, tool: Option<&'a ToolId>) -> Self {
        Self { tool, ..self }
    }

    /// The words to search for.
    pub fn text(&self) -> &'a str {
        self.text
    }
}

impl<'a, T: AsRef<str> + ?Sized> From<&'a T> for SearchQuery<'a> {
    fn from(text: &'a T) -> Self {
        Self::new(text.as_ref())
    }
}

/// What a query wants done.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Intent {
    /// "list users"
    List,
    /// "find a user"
    Find,
    /// "get a user", "who am I"
    GetOne,
    /// "show users"
    GetMany,
    /// "recent orders"
    Things,
    /// "disk usage", and any other query without a recognizable verb
    Thing,
    Create,
    Update,
    Delete,
    /// "close an issue": some other verb, for which an API has either an action of its own or a general update
    Act,
}

impl Intent {
    /// How well an action of this kind serves the intent, from 0 to 1.
    pub(super) fn fit(self, operation: Operation) -> f32 {
        let [list, get, create, update, delete, other] = match self {
            Self::List => [1.0, 0.3, 0.0, 0.0, 0.0, 0.0],
            Self::Find => [1.0, 0.6, 0.0, 0.0, 0.0, 0.0],
            Self::GetOne => [0.5, 1.0, 0.0, 0.0, 0.0, 0.0],
            Self::GetMany => [1.0, 0.8, 0.0, 0.0, 0.0, 0.0],
            Self::Things => [1.0, 0.7, 0.0, 0.0, 0.0, 0.0],
            Self::Thing => [0.6, 0.8, 0.4, 0.4, 0.0, 0.4],
            Self::Create => [0.0, 0.0, 1.0, 0.4, 0.0, 0.5],
            Self::Update => [0.0, 0.0, 0.3, 1.0, 0.0, 0.4],
            Self::Delete => [0.0, 0.0, 0.0, 0.2, 1.0, 0.4],
            Self::Act => [0.0, 0.0, 0.8, 0.9, 0.4, 0.8],
        };
        match operation {
            Operation::List => list,
            Operation::Get => get,
            Operation::Create => create,
            Operation::Update => update,
            Operation::Delete => delete,
            Operation::Other => other,
            Operation::Unknown => 0.6,
        }
    }

    /// The kind of action that the intent asks for, if it implies one.
    pub(super) fn operation(self) -> Option<Operation> {
        match self {
            Self::List | Self::Find | Self::GetMany | Self::Things => Some(Operation::List),
            Self::GetOne => Some(Operation::Get),
            Self::Create => Some(Operation::Create),
            Self::Update | Self::Act => Some(Operation::Update),
            Self::Delete => Some(Operation::Delete),
            Self::Thing => None,
        }
    }

    fn of(words: &[String]) -> Self {
        let Some(at) = words.iter().position(|word| !is_stop_word(word)) else { return Self::GetOne };
        let (first, after) = (words[at].as_str(), &words[at + 1..]);
        let opens_with =
            |words: &[String], any: &[&str]| words.first().is_some_and(|it| any.contains(&&**it));
        let get = |object| if names_many(object) { Self::GetMany } else { Self::GetOne };
        let is_order = opens_with(after, DETERMINERS)
            || opens_with(after, PARTICLES)
            || (opens_with(after, &["on", "to"]) && !is_plural(first));
        match Operation::of_verb(first) {
            Some(Operation::List) if ["find", "search"].contains(&first) => Self::Find,
            Some(Operation::List) => Self::List,
            Some(Operation::Get) => get(after),
            Some(Operation::Create) => Self::Create,
            Some(Operation::Update) => Self::Update,
            Some(Operation::Delete) => Self::Delete,
            _ if opens_with(words, QUESTIONS) && !opens_with(after, DETERMINERS) => get(&words[at..]),
            _ if is_order && after.iter().take(2).any(|word| word == "new") => Self::Create,
            _ if is_order => Self::Act,
            _ if names_many(&words[at..]) => Self::Things,
            _ => Self::Thing,
        }
    }
}

/// Whether the phrase that opens `words` ends in a plural, as "open issues of a repository" does.
fn names_many(words: &[String]) -> bool {
    let phrase = words.iter().skip_while(|word| is_stop_word(word));
    let phrase = phrase.take_while(|word| !OBJECT_ENDS.contains(&word.as_str()));
    phrase.filter(|word| !is_stop_word(word)).last().is_some_and(|word| is_plural(word))
}

/// A query, or an example of one, taken apart.
pub(super) struct ParsedQuery {
    /// The words in lower case, stop words included.
    pub(super) words: Vec<String>,
    pub(super) intent: Intent,
    /// Whether the query speaks of the user who is logged in.
    pub(super) is_about_caller: bool,
    /// Whether the query asks who that user is.
    pub(super) asks_for_caller: bool,
}

impl ParsedQuery {
    pub(super) fn of(text: &str) -> Self {
        let words = lower_case_words(text);
        let has = |any: &[&str]| words.iter().any(|word| any.contains(&word.as_str()));
        let asks_for_caller = has(&["whoami"])
            || words.windows(3).any(|it| it == ["who", "am", "i"] || it == ["who", "i", "am"]);
        let is_about_caller = asks_for_caller
            || has(&["my", "mine", "myself"])
            || words.windows(2).any(|pair| pair == ["am", "i"])
            || (has(&["current"]) && has(&["user"]))
            || names_the_caller(&words);
        Self { intent: Intent::of(&words), is_about_caller, asks_for_caller, words }
    }
}

/// Whether these words hold a phrase such as "the authenticated user".
pub(super) fn names_the_caller(words: &[String]) -> bool {
    (1..words.len()).filter(|&at| ["user", "account"].contains(&words[at].as_str())).any(|at| {
        match &words[..at] {
            [.., state, last] if last == "in" => state == "logged" || state == "signed",
            [.., last] => last == "current" || last == "authenticated",
            [] => false,
        }
    })
}

/// How far a query of this many terms can be taken to name one capability, from 0 to 1.
///
/// In a long query the first verb says little, and the words match short names by chance.
pub(super) fn focus(terms: usize) -> f32 {
    (FOCUSED_TERMS / terms.max(1) as f32).min(1.0).powi(2)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_verb_and_the_number_of_its_object_give_the_intent() {
        for (query, intent) in [
            ("please list users", Intent::List),
            ("search for a user", Intent::Find),
            ("show a user's orders", Intent::GetOne),
            ("show the orders of a user", Intent::GetMany),
            ("which orders are late", Intent::GetMany),
            ("who am I", Intent::GetOne),
            ("recent orders of a user", Intent::Things),
            ("disk usage", Intent::Thing),
            ("file a new report", Intent::Create),
            ("how do I close an order", Intent::Act),
            ("comment on an order", Intent::Act),
            ("Remove an order", Intent::Delete),
        ] {
            assert_eq!(ParsedQuery::of(query).intent, intent, "{query}");
        }
    }
}
