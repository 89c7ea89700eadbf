//! What a server may ask of its caller. Any server may ask the person a question. Only tools that the user has allowed
//! may use the caller's model (sampling) or list its folders (roots).

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, Result, Source};
use kitbag_ports::{
    Abilities, ApprovalRequest, Caller, Channel, ClientId, Progress, Question, QuestionKind, ToolLog,
    TraceContext, async_trait,
};
use serde_json::json;

use crate::secrets::Redactor;

/// Everything that `source` may ask. A server is told these abilities unless it is started for one client whose own are known.
pub(crate) fn all(source: &Source) -> Abilities {
    let mut abilities = Abilities::default();
    if let Some(mcp) = source.mcp() {
        abilities.elicitation = Some(JsonText::from_value(&json!({ "form": {}, "url": {} })));
        abilities.sampling = mcp.sampling.then(|| JsonText::from_value(&json!({})));
        abilities.roots = mcp.roots.then(|| JsonText::from_value(&json!({ "listChanged": true })));
    }
    abilities
}

/// Whether `some` lacks a kind of question, or the URL form of elicitation, that `all` has.
pub(crate) fn is_less(some: &Abilities, all: &Abilities) -> bool {
    let kinds = [QuestionKind::Elicitation, QuestionKind::Sampling, QuestionKind::Roots];
    kinds.into_iter().any(|kind| all.answers(kind) && !some.answers(kind))
        || (opens_urls(all) && !opens_urls(some))
}

/// Whether a client has URL elicitation, by which it offers its user a link to open.
pub(crate) fn opens_urls(abilities: &Abilities) -> bool {
    abilities.elicitation.as_ref().is_some_and(|modes| modes.members().contains_key("url"))
}

/// Wraps `inner` so that it answers only what `source` may ask, and so that secrets are redacted from what the tool sends it.
pub(crate) fn caller(source: &Source, redactor: &Redactor, inner: Arc<dyn Caller>) -> Arc<dyn Caller> {
    let (sampling, roots) = source.mcp().map_or((true, true), |mcp| (mcp.sampling, mcp.roots));
    Arc::new(Permitted { inner, redactor: redactor.clone(), sampling, roots })
}

struct Permitted {
    inner: Arc<dyn Caller>,
    redactor: Redactor,
    sampling: bool,
    roots: bool,
}

#[async_trait]
#[deny(clippy::missing_trait_methods)]
impl Caller for Permitted {
    fn client(&self) -> ClientId {
        self.inner.client()
    }

    fn who(&self) -> Arc<str> {
        self.inner.who()
    }

    fn channel(&self) -> Channel {
        self.inner.channel()
    }

    fn trace(&self) -> Option<TraceContext> {
        self.inner.trace()
    }

    /// A tool must not be able to ask for an approval.
    async fn approve(&self, _: &ApprovalRequest) -> Option<bool> {
        None
    }

    async fn ask_person(&self, _: &str) -> Option<String> {
        None
    }

    fn approver(&self) -> Arc<str> {
        self.inner.approver()
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = self.inner.abilities();
        abilities.sampling.take_if(|_| !self.sampling);
        abilities.roots.take_if(|_| !self.roots);
        abilities
    }

    fn is_sole(&self) -> bool {
        self.inner.is_sole()
    }

    fn standing(&self) -> Option<Arc<dyn Caller>> {
        self.inner
            .standing()
            .map(|inner| Arc::new(Self { inner, redactor: self.redactor.clone(), ..*self }) as _)
    }

    fn progress(&self, mut progress: Progress) {
        progress.message = progress.message.map(|message| self.redactor.text(&message).into_owned());
        self.inner.progress(progress);
    }

    fn log(&self, mut line: ToolLog) {
        line.data = self.redactor.json(&line.data);
        line.logger = line.logger.map(|logger| self.redactor.text(&logger).into_owned());
        self.inner.log(line);
    }

    async fn ask(&self, mut question: Question) -> Result<JsonText> {
        question.params = self.redactor.json(&question.params);
        question.key = question.key.map(|key| self.redactor.text(&key).into_owned());
        let setting = match question.kind {
            QuestionKind::Sampling if !self.sampling => "sampling",
            QuestionKind::Roots if !self.roots => "roots",
            _ => return self.inner.ask(question).await,
        };
        Err(Error::new(
            ErrorCode::Unsupported,
            format!("the tool asked for {setting}, which its user has not allowed"),
        )
        .with_hint(format!("set `{setting}` to true in its source")))
    }
}
