//! Prints the agent's progress, and asks for approvals, during a run.

use std::{
    io::{self, IsTerminal, Write},
    sync::{Arc, Mutex, MutexGuard, PoisonError},
};

use kitbag::{
    agent::Update,
    ports::{
        ApprovalRequest, Caller, ClientId, Progress, async_trait,
        model::FinishReason,
        sessions::{Ending, Happening, RunState, Session},
    },
};

use crate::{commands::call::Terminal, output, table};

const CALL_COLUMNS: usize = 200;

/// We know only at the end of a reply whether it is the answer or a remark between calls. So text is streamed only when stdout
/// and stderr are both terminals. Otherwise it is buffered, so that remarks go to stderr and stdout holds only the answer.
pub(super) struct Narrator {
    may_stream: bool,
    state: Mutex<State>,
    /// Makes parallel calls ask for approval one at a time.
    prompt_lock: tokio::sync::Mutex<()>,
}

#[derive(Default)]
struct State {
    is_streaming: bool,
    has_streamed_answer: bool,
    is_asking: bool,
    is_introduced: bool,
    /// The text of the reply that is being written.
    text: String,
    /// Notes that are held back while a prompt is on screen.
    held: Vec<String>,
}

impl State {
    fn note(&mut self, text: String) {
        if self.is_asking { self.held.push(text) } else { output::note(text) }
    }

    fn end_reply(&mut self, is_shown: bool) {
        let text = std::mem::take(&mut self.text);
        if self.is_streaming {
            if !text.is_empty() && !text.ends_with('\n') {
                stream("\n");
            }
        } else if is_shown && !text.trim().is_empty() {
            self.note(text);
        }
    }
}

fn stream(text: &str) {
    let mut stdout = io::stdout().lock();
    let _ = stdout.write_all(output::printable(text).as_bytes()).and_then(|()| stdout.flush());
}

impl Narrator {
    pub(super) fn new(json: bool) -> Arc<Self> {
        let may_stream = !json && io::stdout().is_terminal() && io::stderr().is_terminal();
        Arc::new(Self { may_stream, state: Mutex::default(), prompt_lock: tokio::sync::Mutex::default() })
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn has_streamed_answer(&self) -> bool {
        self.state().has_streamed_answer
    }

    pub(super) fn show(&self, update: Update<'_>) {
        let mut state = self.state();
        match update {
            Update::Text(text) => {
                state.text.push_str(text);
                if state.is_streaming {
                    stream(text);
                }
            }
            Update::Calling(call) => {
                let words = call.arguments.split_whitespace().take(CALL_COLUMNS);
                let line = format!("> {} {}", call.name.escape_debug(), words.collect::<Vec<_>>().join(" "));
                state.note(table::fit(&line, Some(CALL_COLUMNS)));
            }
            Update::Saved(session, what) => self.saved(&mut state, session, what),
            _ => {}
        }
    }

    fn saved(&self, state: &mut State, session: &Session, what: &Happening) {
        let Some(run) = &session.run else { return };
        match what {
            Happening::Started | Happening::Resumed => {
                // An answer to a schema is printed only once it is known to fit.
                state.is_streaming = self.may_stream && run.schema.is_none();
                // Print the id at the start as well as the end, in case the process is killed.
                if !std::mem::replace(&mut state.is_introduced, true) {
                    state.note(format!("Session {}, with {}", session.id, session.model));
                }
            }
            Happening::Replied { finish, .. } => {
                let is_done = matches!(run.state, RunState::Ended(Ending::Done { .. }));
                state.has_streamed_answer = is_done && state.is_streaming;
                state.end_reply(!is_done && *finish != FinishReason::Malformed);
            }
            Happening::Retrying { cause } => {
                state.end_reply(false);
                output::warning(format_args!("{cause}; asking again"));
            }
            Happening::Answered { tool, is_error: true } => {
                state.note(format!("! {} failed", tool.escape_debug()))
            }
            Happening::Shortened => {
                state.end_reply(false);
                output::warning("the model's context is full, so the older answers of tools were cut");
            }
            Happening::Stopped(_) => state.end_reply(false),
            _ => {}
        }
    }
}

/// Holds notes back until it is dropped.
struct Asking<'a>(&'a Narrator);

impl Drop for Asking<'_> {
    fn drop(&mut self) {
        let mut state = self.0.state();
        state.is_asking = false;
        state.held.drain(..).for_each(output::note);
    }
}

#[async_trait]
impl Caller for Narrator {
    fn client(&self) -> ClientId {
        Terminal.client()
    }

    fn who(&self) -> std::sync::Arc<str> {
        Terminal.who()
    }

    fn trace(&self) -> Option<kitbag::ports::TraceContext> {
        Terminal.trace()
    }

    async fn approve(&self, request: &ApprovalRequest) -> Option<bool> {
        let _prompting = self.prompt_lock.lock().await;
        self.state().is_asking = true;
        let _asking = Asking(self);
        Terminal.approve(request).await
    }

    fn progress(&self, progress: Progress) {
        if !self.state().is_asking {
            Terminal.progress(progress);
        }
    }
}
