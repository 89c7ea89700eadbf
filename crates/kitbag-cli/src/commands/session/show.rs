//! `kitbag session show`: the transcript, the ledger, and the next step.

use std::{collections::HashMap, fmt::Write};

use kitbag::{
    agent::{Cost, LedgerRow},
    ports::{
        Timestamp,
        model::{Content, FinishReason, Message, ReplyPart, Tokens},
        sessions::{Page, Session},
    },
};
use serde::Serialize;

use super::summary::{SessionState, Summary, dollars};
use crate::{
    commands::run::stop_error,
    context::Context,
    failure::{self, Failure},
    output, table,
};

/// How much of a tool's result is shown. `--json` prints all of it.
const ANSWER_LINES: usize = 10;
const ANSWER_COLUMNS: usize = 200;

#[derive(Serialize)]
struct Shown {
    session: Summary,
    messages: Vec<Message>,
    ledger: Vec<Row>,
}

#[derive(Serialize)]
struct Row {
    time: Timestamp,
    model: String,
    finish: Option<FinishReason>,
    tokens: Option<Tokens>,
    #[serde(serialize_with = "dollars")]
    cost: Option<Cost>,
}

impl Row {
    fn of(LedgerRow { time, model, finish, tokens, cost, .. }: LedgerRow) -> Self {
        Self { time, model, finish, tokens, cost }
    }

    fn cells(&self) -> [String; 6] {
        let known = |cell: Option<String>| cell.unwrap_or_else(|| "?".to_owned());
        let finish = self.finish.and_then(|it| Some(serde_json::to_value(it).ok()?.as_str()?.to_owned()));
        [
            format!("{:.0}", self.time),
            self.model.clone(),
            known(finish),
            known(self.tokens.map(|tokens| tokens.input.to_string())),
            known(self.tokens.map(|tokens| tokens.output.to_string())),
            known(self.cost.map(|cost| cost.to_string())),
        ]
    }
}

pub(super) async fn run(session: &Session, context: &Context) -> Result<(), Failure> {
    let (sessions, id) = (context.sessions().await?, &session.id);
    let messages = sessions.messages(id, Page::default()).await?;
    let shown = Shown {
        session: Summary::of(session, &sessions).await?,
        messages: messages.into_iter().map(|(_, stored)| stored.message).collect(),
        ledger: sessions.meter(id).ledger().await?.into_iter().map(Row::of).collect(),
    };
    if context.json {
        return output::json(&shown);
    }
    let grant =
        session.loadout.as_ref().map_or_else(|| "every tool".to_owned(), |name| format!("loadout {name}"));
    let mut text = format!("{}\n", shown.session.closing_line());
    let _ = writeln!(text, "With {}, on {grant} at revision {}", session.model, session.revision);
    let stopped = session.run.as_ref().and_then(|run| stop_error(id, &run.state));
    if let Some(error) = stopped.as_ref().filter(|_| shown.session.state != SessionState::Cancelled) {
        let _ = writeln!(text, "Stopped: {error}");
    }
    if let Some(instructions) = &session.instructions {
        entry(&mut text, "instructions", instructions);
    }
    transcript(&mut text, &shown.messages);
    output::data(&(text + "\n"))?;
    table::print(["time", "model", "finish", "in", "out", "cost"], shown.ledger.iter().map(Row::cells))?;
    let abandoned = (shown.session.state == SessionState::Abandoned)
        .then(|| format!("its process died; go on with `kitbag session resume {id}`"));
    if let Some(hint) = abandoned.as_deref().or_else(|| stopped.as_ref()?.hint()) {
        output::hint(failure::adjusted_hint(context, hint));
    }
    Ok(())
}

fn transcript(text: &mut String, messages: &[Message]) {
    let mut names = HashMap::new();
    for message in messages {
        match message {
            Message::User(content) => entry(text, "user", &words(content)),
            Message::Assistant(parts) => parts.iter().for_each(|part| match part {
                ReplyPart::Text(said) => entry(text, "model", said),
                ReplyPart::ToolCall(call) => {
                    names.insert(&call.id, &call.name);
                    entry(text, &format!("model calls {}", call.name.escape_debug()), &call.arguments);
                }
                _ => {}
            }),
            Message::Tool(answer) => {
                let name = names.get(&answer.call_id).map_or("a tool", |name| name).escape_debug();
                let (said, verb) =
                    (words(&answer.content), if answer.is_error { "fails" } else { "answers" });
                let mut lines: Vec<_> = said
                    .lines()
                    .take(ANSWER_LINES)
                    .map(|line| table::fit(line, Some(ANSWER_COLUMNS)))
                    .collect();
                if let more @ 1.. = said.lines().count() - lines.len() {
                    lines.push(format!("[{}; `--json` prints all]", output::count(more, "more line")));
                }
                entry(text, &format!("{name} {verb}"), &lines.join("\n"));
            }
            _ => {}
        }
    }
}

/// The body is indented, so that no text can pass for another speaker's.
fn entry(text: &mut String, speaker: &str, body: &str) {
    let _ = writeln!(text, "\n{speaker}:");
    for line in body.trim_end().lines() {
        let _ = writeln!(text, "  {line}");
    }
}

fn words(content: &[Content]) -> String {
    let each = content.iter().map(|content| if let Content::Text(text) = content { text } else { "[image]" });
    each.collect::<Vec<_>>().join("\n")
}
