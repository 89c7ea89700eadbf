//! The person at the command line, as the gate sees them.

use std::{
    io::{self, IsTerminal, Write},
    sync::Arc,
};

use kitbag::{
    JsonText, Result,
    net::Url,
    ports::{
        Abilities, ApprovalRequest, Caller, ClientId, Progress, Question, QuestionKind, TraceContext,
        async_trait,
    },
};
use serde_json::json;

use crate::{commands::approve, output, prompt};

pub(in crate::commands) struct Terminal;

#[async_trait]
impl Caller for Terminal {
    fn client(&self) -> ClientId {
        ClientId::HOST
    }

    fn who(&self) -> Arc<str> {
        let named = |variable| std::env::var(variable).ok().filter(|name| !name.is_empty());
        let user = ["USER", "LOGNAME", "USERNAME"].into_iter().find_map(named);
        user.map_or_else(|| "cli".into(), |user| format!("cli:{user}").into())
    }

    fn trace(&self) -> Option<TraceContext> {
        TraceContext::parse(&std::env::var("TRACEPARENT").ok()?, std::env::var("TRACESTATE").ok().as_deref())
    }

    async fn approve(&self, request: &ApprovalRequest) -> Option<bool> {
        if !io::stdin().is_terminal() || !io::stderr().is_terminal() {
            return None;
        }
        output::note(approve::described(request));
        let _ = write!(io::stderr(), "Run {}? [y/N] ", if request.calls().len() > 1 { "them" } else { "it" });
        let mut line = PromptLine { is_ended: false };
        let answer = tokio::task::spawn_blocking(prompt::line).await.ok().and_then(Result::ok).flatten();
        line.is_ended = answer.is_some();
        match answer?.trim().to_lowercase().as_str() {
            "y" | "yes" => Some(true),
            // The prompt says that Enter means no.
            "n" | "no" | "" => Some(false),
            _ => None,
        }
    }

    async fn ask_person(&self, question: &str) -> Option<String> {
        (io::stdin().is_terminal() && io::stderr().is_terminal()).then_some(())?;
        output::note(question);
        let _ = write!(io::stderr(), "Answer: ");
        let mut line = PromptLine { is_ended: false };
        let answer = tokio::task::spawn_blocking(prompt::line).await.ok()?.ok()?;
        line.is_ended = answer.is_some();
        answer.filter(|text| !text.trim().is_empty())
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.roots = Some(JsonText::from_value(&json!({})));
        abilities
    }

    /// Its one root is the working folder, as an agent's is.
    async fn ask(&self, question: Question) -> Result<JsonText> {
        if question.kind != QuestionKind::Roots {
            return Err(question.unanswerable());
        }
        let folder = std::env::current_dir().ok().and_then(|folder| Url::from_file_path(folder).ok());
        let roots: Vec<_> = folder.iter().map(|uri| json!({ "uri": uri.as_str() })).collect();
        Ok(JsonText::from_value(&json!({ "roots": roots })))
    }

    fn progress(&self, Progress { done, total, message, .. }: Progress) {
        if io::stderr().is_terminal() {
            let total = total.map(|total| format!("/{total}")).unwrap_or_default();
            output::note(format_args!("[{done}{total}] {}", message.unwrap_or_default()));
        }
    }
}

/// Ends the prompt's line if the person did not: after Ctrl-C, Ctrl-D or no answer at all.
struct PromptLine {
    is_ended: bool,
}

impl Drop for PromptLine {
    fn drop(&mut self) {
        if !self.is_ended {
            output::note("");
        }
    }
}
