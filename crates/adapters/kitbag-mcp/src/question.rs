//! What a server may ask of a client, in MCP's terms.

use kitbag_core::{APPS_EXTENSION, JsonText, ObjectWriter, Result};
use kitbag_ports::{Abilities, Caller, Question, QuestionKind};

const METHODS: [(&str, QuestionKind); 3] = [
    ("elicitation/create", QuestionKind::Elicitation),
    ("sampling/createMessage", QuestionKind::Sampling),
    ("roots/list", QuestionKind::Roots),
];

/// Parses a server's request as a question, if its method is one of the three.
pub(crate) fn read(method: &str, params: Option<JsonText>) -> Option<Question> {
    let (_, kind) = METHODS.into_iter().find(|(name, _)| *name == method)?;
    Some(Question::new(kind, params.unwrap_or_else(|| ObjectWriter::default().finish())))
}

/// The kinds that `abilities` cover.
pub(crate) fn kinds(abilities: &Abilities) -> impl Iterator<Item = QuestionKind> {
    METHODS.into_iter().map(|(_, kind)| kind).filter(|kind| abilities.answers(*kind))
}

/// The extensions that a server is told of.
#[derive(Clone, Copy)]
pub(crate) struct Extensions {
    pub(crate) apps: bool,
    pub(crate) tasks: bool,
}

impl Extensions {
    /// Some servers list their apps only to a client that shows them, and one list has to serve every client.
    pub(crate) const FOR_LISTING: Self = Self { apps: true, tasks: false };
}

/// MCP's object of a client's capabilities.
pub(crate) fn capabilities(abilities: &Abilities, Extensions { apps, tasks }: Extensions) -> JsonText {
    let extensions = ObjectWriter::default()
        .with_some(
            APPS_EXTENSION,
            apps.then(|| serde_json::json!({ "mimeTypes": ["text/html;profile=mcp-app"] })),
        )
        .with_some(rmcp::model::TASKS_EXTENSION_ID, tasks.then(|| ObjectWriter::default().finish()));
    ObjectWriter::default()
        .with_some("extensions", (apps || tasks).then(|| extensions.finish()))
        .with_some("elicitation", abilities.elicitation.as_ref())
        .with_some("sampling", abilities.sampling.as_ref())
        .with_some("roots", abilities.roots.as_ref())
        .finish()
}

/// Gets the caller's answer. A field that an accepted form leaves out takes its default, which servers
/// count on their client to supply.
pub(crate) async fn put(caller: &dyn Caller, question: Question) -> Result<JsonText> {
    let form = (question.kind == QuestionKind::Elicitation).then(|| question.params.clone());
    let answer = caller.ask(question).await?;
    Ok(form.and_then(|form| with_defaults(&form, &answer)).unwrap_or(answer))
}

fn member(object: &JsonText, name: &str) -> Option<JsonText> {
    object.members().get(name).map(|&value| value.into())
}

/// The answer with the form's defaults filled in. `None` if there is nothing to add, so that the original is passed on
/// unchanged.
fn with_defaults(form: &JsonText, answer: &JsonText) -> Option<JsonText> {
    member(answer, "action").filter(|action| action.as_str() == r#""accept""#)?;
    let fields = member(&member(form, "requestedSchema")?, "properties")?;
    let content = member(answer, "content").unwrap_or_else(|| ObjectWriter::default().finish());
    let given = content.is_object().then(|| content.members())?;
    let mut defaults = (fields.members().into_iter())
        .filter(|(name, _)| !given.contains_key(name))
        .filter_map(|(name, field)| Some((name, member(&field.into(), "default")?)))
        .filter(|(_, default)| default.as_str() != "null")
        .peekable();
    defaults.peek()?;
    let kept = ObjectWriter::default().with_members(&content, &[]);
    let filled = defaults.fold(kept, |writer, (name, default)| writer.with(&name, &default)).finish();
    Some(ObjectWriter::default().with_members(answer, &["content"]).with("content", &filled).finish())
}

#[cfg(test)]
mod tests {
    use super::*;

    fn filled(answer: &str) -> Option<String> {
        let form = r#"{"requestedSchema":{"properties":{"a":{"default":1.10},"b":{},"c":{"default":null}}}}"#;
        let [form, answer] = [form, answer].map(|text| JsonText::parse(text).expect("it is JSON"));
        with_defaults(&form, &answer).map(|answer| answer.to_string())
    }

    #[test]
    fn an_accepted_form_takes_the_defaults_of_the_fields_that_it_leaves_out() {
        let whole = r#"{"action":"accept","content":{"b":"x","a":1.10}}"#;
        assert_eq!(filled(r#"{"action":"accept","content":{"b":"x"}}"#).as_deref(), Some(whole));
        let only = r#"{"action":"accept","content":{"a":1.10}}"#;
        assert_eq!(filled(r#"{"action":"accept"}"#).as_deref(), Some(only));
    }

    #[test]
    fn any_other_answer_is_left_as_it_is() {
        for answer in [
            r#"{"action":"decline"}"#,
            r#"{"action":"accept","content":{"a":0}}"#,
            r#"{"action":"accept","content":7}"#,
            "[]",
        ] {
            assert_eq!(filled(answer), None, "{answer}");
        }
    }
}
