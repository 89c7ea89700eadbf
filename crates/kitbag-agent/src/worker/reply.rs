//! The model step of a run: the request, its retries, and what the reply means for the run.

use std::time::Duration;

use futures_util::StreamExt;
use kitbag_core::{Error, ErrorCode, Remedy, Result};
use kitbag_ports::{
    model::{
        FinishReason, GenerateRequest, Message, ModelError, ModelResult, Reply, ReplyPart, Retry,
        StreamEvent, ToolChoice,
    },
    sessions::{Ending, Happening, RunState},
};

use super::{Step, Worker};
use crate::{Update, surface};

const ATTEMPTS: u32 = 5;
/// A model that gives this many unusable replies in a row is not asked again.
const MAX_MALFORMED_REPLIES: u32 = 3;
const FIRST_WAIT: Duration = Duration::from_secs(1);
/// If a provider asks for a longer wait, the run fails instead, and can be resumed later.
const LONGEST_WAIT: Duration = Duration::from_secs(60);

impl Worker<'_> {
    pub(super) async fn reply(&mut self) -> Result<Step> {
        // A run that finished its work within the limit gets one extra step, to restate its answer in the schema.
        let most = self.run.max_steps.saturating_add(self.run.is_concluding.into());
        if self.run.steps >= most && !self.cancellation.is_cancelled() {
            let message = format!("the run has reached its limit of {} steps", self.run.max_steps);
            return Ok(failed(&self.resumable(ErrorCode::OverBudget, &message)));
        }
        let mut attempt = 1;
        loop {
            let failure = match self.ask().await {
                Ok(reply) => return Ok(self.step_for(reply)),
                Err(failure) => failure,
            };
            let backoff = FIRST_WAIT * 2_u32.pow(attempt - 1);
            let wait = match (failure.code(), failure.retry) {
                (ErrorCode::Cancelled, _) => return Ok(ended(Ending::Cancelled)),
                (ErrorCode::LimitExceeded, _) => return Ok(self.shorten(&failure.error)),
                (ErrorCode::OverBudget, _) => {
                    let remedy = Remedy::RaiseBudget(self.lease.session.id.clone());
                    return Ok(failed(&failure.error.with_remedy(remedy)));
                }
                (_, Retry::Never) => return Ok(failed(&failure.error)),
                (_, Retry::Now) => backoff - FIRST_WAIT,
                (_, Retry::Later(asked)) => asked.unwrap_or(backoff),
            };
            if attempt == ATTEMPTS || wait > LONGEST_WAIT {
                return Ok(failed(&failure.error));
            }
            attempt += 1;
            let happenings = vec![Happening::Retrying { cause: failure.to_string() }];
            self.save(Step { happenings, ..Step::default() }).await?;
            // A cancellation ends the wait, and the next attempt reports it.
            let _ = tokio::time::timeout(wait, self.cancellation.cancelled()).await;
        }
    }

    async fn ask(&self) -> ModelResult<Reply> {
        if self.cancellation.is_cancelled() {
            return Err(ModelError::cancelled());
        }
        let mut request = GenerateRequest::new(self.history.messages())
            .with_tools(surface::tools(&self.view, self.run.may_ask))
            .with_cancellation(self.cancellation.clone());
        request.system = Some(surface::instructions(&self.view, self.lease.session.instructions.as_deref()));
        // Many servers cannot enforce a schema and allow tool calls at once, so the schema applies only to a final
        // request.
        if self.run.is_concluding {
            (request.schema, request.tool_choice) = (self.run.schema.clone(), ToolChoice::None);
        }
        if self.model.capabilities().require(self.model.id(), request.needs(true)).is_err() {
            let reply = self.model.generate(request).await?;
            self.show(Update::Text(&reply.text()));
            return Ok(reply);
        }
        let mut events = self.model.stream(request).await?;
        while let Some(event) = events.next().await {
            match event {
                StreamEvent::Text(text) => self.show(Update::Text(&text)),
                StreamEvent::Reasoning(text) => self.show(Update::Reasoning(&text)),
                StreamEvent::Finish(reply) => {
                    // A malformed reply is not a failed request: the model is told of it, and tries again.
                    return match &reply.finish.error {
                        Some(error) if reply.finish.reason != FinishReason::Malformed => Err(error.clone()),
                        _ => Ok(*reply),
                    };
                }
                _ => {}
            }
        }
        Err(ModelError::new(Error::new(ErrorCode::Upstream, "the model's reply had no end"), Retry::Now))
    }

    /// Decides what `reply` means for the run, and what is added to the history.
    fn step_for(&mut self, reply: Reply) -> Step {
        let (text, reason) = (reply.text(), reply.finish.reason);
        let calls_tools = reply.tool_calls().next().is_some() && !self.run.is_concluding;
        let (mut step, mut prompt) = (Step::default(), None);
        let (mut goes_on_to_calls, mut is_kept) = (false, true);
        self.malformed_replies =
            if reason == FinishReason::Malformed { self.malformed_replies + 1 } else { 0 };
        match reason {
            // Some servers say that they stopped when they have called tools.
            FinishReason::Stop | FinishReason::ToolCalls if calls_tools => goes_on_to_calls = true,
            FinishReason::Pause => {}
            FinishReason::Stop | FinishReason::ToolCalls
                if self.run.schema.is_some() && reply.object.is_none() =>
            {
                self.run.is_concluding = true;
                prompt =
                    Some("Now give your answer as JSON that fits the schema, and nothing else.".to_owned());
            }
            FinishReason::Stop | FinishReason::ToolCalls => {
                step = ended(Ending::Done { text, object: reply.object })
            }
            FinishReason::Malformed => {
                let cause = reply
                    .finish
                    .error
                    .map_or_else(|| "it was malformed".to_owned(), |error| error.to_string());
                prompt = Some(format!("That could not be used: {cause}. Try again."));
                if self.malformed_replies == MAX_MALFORMED_REPLIES {
                    let message =
                        format!("{MAX_MALFORMED_REPLIES} replies in a row could not be used: {cause}");
                    step = failed(&self.resumable(ErrorCode::InvalidOutput, &message));
                }
            }
            FinishReason::ContextLimit => {
                is_kept = false;
                step = self.shorten(&self.resumable(ErrorCode::LimitExceeded, "the model's context is full"));
            }
            FinishReason::Length => {
                step = failed(
                    &self.resumable(ErrorCode::TooLarge, "the model's reply was cut at its length limit"),
                );
                prompt =
                    Some("Your reply was cut at the length limit. Give it anew, and shorter.".to_owned());
            }
            _ => {
                let why = reply.finish.provider_reason.unwrap_or_else(|| format!("{reason:?}"));
                // A history that ended in the refusal could not be sent again.
                is_kept = false;
                let words = if text.is_empty() { text } else { format!(": {text}") };
                let error =
                    Error::new(ErrorCode::Upstream, format!("the model did not answer ({why}){words}"));
                step = failed(&error.with_hint("word the task another way, or choose another model"));
            }
        }
        self.run.steps += 1;
        step.happenings.insert(0, Happening::Replied { finish: reason, usage: reply.usage });
        if is_kept {
            // A call in a reply that was cut short may itself be cut short, and must never run.
            let mut parts = reply.parts;
            parts.retain(|part| goes_on_to_calls || !matches!(part, ReplyPart::ToolCall(_)));
            let said = (!parts.is_empty())
                .then_some(Message::Assistant(parts))
                .into_iter()
                .chain(prompt.map(Message::user));
            step.additions.messages =
                said.enumerate().map(|(ahead, message)| self.history.next(ahead, message)).collect();
        }
        step
    }

    /// Makes room in the model's context, or else fails with `error`.
    fn shorten(&self, error: &Error) -> Step {
        match self.history.shortened() {
            Some(additions) => Step { additions, happenings: vec![Happening::Shortened], stop: None },
            None => failed(error),
        }
    }

    fn resumable(&self, code: ErrorCode, message: &str) -> Error {
        Error::new(code, message).with_remedy(Remedy::ResumeSession(self.lease.session.id.clone()))
    }
}

fn ended(ending: Ending) -> Step {
    Step { stop: Some(RunState::Ended(ending)), ..Step::default() }
}

fn failed(error: &Error) -> Step {
    let (message, hint) = (error.message().to_owned(), error.hint().map(str::to_owned));
    ended(Ending::Failed { code: error.code(), message, hint })
}
