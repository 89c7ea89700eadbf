//! The gate's `Caller` for the person at the command line: prompts for approvals and answers, and shows progress.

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
        if !prompt::is_interactive() {
            return None;
        }
        output::note(approve::described(request));
        let question = if request.calls().len() > 1 { "Run them? [y/N] " } else { "Run it? [y/N] " };
        match read_answer(question).await?.trim().to_lowercase().as_str() {
            "y" | "yes" => Some(true),
            // The prompt says that Enter means no.
            "n" | "no" | "" => Some(false),
            _ => None,
        }
    }

    async fn ask_person(&self, question: &str) -> Option<String> {
        if !prompt::is_interactive() {
            return None;
        }
        output::note(question);
        read_answer("Answer: ").await.filter(|text| !text.trim().is_empty())
    }

    fn abilities(&self) -> Abilities {
        let mut abilities = Abilities::default();
        abilities.roots = Some(JsonText::from_value(&json!({})));
        abilities
    }

    /// Answers a server's request for roots with the working folder, as agents do.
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

/// Prompts on stderr, and reads the answer from the same line.
async fn read_answer(question: &str) -> Option<String> {
    let _ = write!(io::stderr(), "{question}");
    let mut line = PromptLine { is_ended: false };
    let answer = prompt::next_line().await;
    line.is_ended = answer.is_some();
    answer
}

/// Prints a newline on drop if the person did not press Enter: after Ctrl-C, Ctrl-D or no answer at all.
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
