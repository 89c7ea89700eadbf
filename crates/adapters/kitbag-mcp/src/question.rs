//! MCP's names for what a server may ask of a client.

use kitbag_core::{JsonText, ObjectWriter};
use kitbag_ports::{Abilities, Question, QuestionKind};

const METHODS: [(&str, QuestionKind); 3] = [
    ("elicitation/create", QuestionKind::Elicitation),
    ("sampling/createMessage", QuestionKind::Sampling),
    ("roots/list", QuestionKind::Roots),
];

/// The question that a request of a server is, if it is one.
pub(crate) fn read(method: &str, params: Option<JsonText>) -> Option<Question> {
    let (_, kind) = METHODS.into_iter().find(|(name, _)| *name == method)?;
    Some(Question::new(kind, params.unwrap_or_else(|| ObjectWriter::default().finish())))
}

/// The kinds that `abilities` cover.
pub(crate) fn kinds(abilities: &Abilities) -> impl Iterator<Item = QuestionKind> {
    METHODS.into_iter().map(|(_, kind)| kind).filter(|kind| abilities.answers(*kind))
}

/// MCP's object of a client's capabilities.
pub(crate) fn capabilities(abilities: &Abilities) -> JsonText {
    ObjectWriter::default()
        .with_some("elicitation", abilities.elicitation.as_ref())
        .with_some("sampling", abilities.sampling.as_ref())
        .with_some("roots", abilities.roots.as_ref())
        .finish()
}
