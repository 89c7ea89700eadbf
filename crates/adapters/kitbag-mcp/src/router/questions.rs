//! Puts a legacy server's questions to the client that they are for, and sends the answers back.

use std::sync::Arc;

use kitbag_core::{Error, ErrorCode, JsonText, Warning};
use kitbag_ports::{Caller, LoggerExt, Question, QuestionKind, fields};
use kitbag_wire::{Id, RpcError, code, encode};
use tokio::sync::oneshot;

use super::{Audience, Router, State};
use crate::{link::Inbox, question, switches::Switch};

/// Questions of one server that may wait for an answer at once.
const MAX_OPEN_QUESTIONS: usize = 256;

/// Callers that all belong to one party.
type Callers = Vec<Arc<dyn Caller>>;

/// A question that waits for its answer. Dropping it withdraws the question, and sends the server nothing.
pub(super) struct Open {
    /// The calls that may have caused the question. It is given up when the last of them ends. A question that began
    /// with no call stays open.
    calls: Vec<u64>,
    give_up: oneshot::Sender<()>,
}

impl State {
    /// Gives up the questions that only the call `id` could still have needed.
    pub(super) fn orphan_questions(&mut self, id: u64) {
        let orphans = self.questions.extract_if(|_, open| {
            let was_last = open.calls == [id];
            open.calls.retain(|call| *call != id);
            was_last
        });
        for (_, open) in orphans {
            let _ = open.give_up.send(());
        }
    }
}

impl Router {
    /// Handles a question of the server. `owner` is the request on whose response stream it came, if any.
    pub(super) fn question(&self, id: Id, question: Question, owner: Option<u64>) {
        let is_for_own_roots =
            question.kind == QuestionKind::Roots && self.declared.roots.is_some() && !self.has_calls();
        let (callers, calls) = match self.addressee(&question, owner) {
            Ok(addressee) => addressee,
            Err(refusal) => {
                if is_for_own_roots {
                    self.roots.note_answer(false);
                }
                return self.answer(&id, Err(refusal));
            }
        };
        let Ok(mut state) = self.running() else { return };
        if state.questions.len() >= MAX_OPEN_QUESTIONS {
            drop(state);
            let message = format!("{MAX_OPEN_QUESTIONS} questions already wait for an answer");
            return self.answer(&id, Err(RpcError::new(code::INTERNAL_ERROR, message)));
        }
        let (give_up, mut given_up) = oneshot::channel();
        state.questions.insert(id.clone(), Open { calls, give_up });
        if is_for_own_roots {
            self.roots.note_question();
        }
        let (exchange, turns) = (self.exchange.clone(), self.turns.clone());
        self.runtime.spawn(async move {
            let answer = tokio::select! {
                biased;
                reason = &mut given_up => match reason {
                    Ok(()) => Err(RpcError::new(code::INTERNAL_ERROR, "the call that asked has ended")),
                    Err(_) => return,
                },
                answer = put_to_any(&callers, question) => answer.map_err(|error| rpc_error(&error)),
                () = turns.overdue() => {
                    Err(RpcError::new(code::INTERNAL_ERROR, "nobody answered, and other clients wait for the server"))
                }
            };
            if let Some(exchange) = exchange.get().and_then(std::sync::Weak::upgrade) {
                exchange.router.lock().questions.remove(&id);
                let has_answer = answer.is_ok();
                exchange.router.answer(&id, answer);
                if is_for_own_roots {
                    exchange.router.roots.note_answer(has_answer);
                }
            }
        });
    }

    /// The callers to ask, in order, and the calls whose end also ends the question.
    fn addressee(&self, question: &Question, owner: Option<u64>) -> Result<(Callers, Vec<u64>), RpcError> {
        let not_offered = || rpc_error(&question.unanswerable());
        if !self.declared.answers(question.kind) || self.lock().is_modern {
            return Err(match self.refuse(question.kind) {
                Some(switch) => RpcError::new(code::METHOD_NOT_FOUND, switch.complaint()),
                None => not_offered(),
            });
        }
        if !question.params.is_object() {
            return Err(RpcError::new(code::INVALID_PARAMS, "the parameters are not an object"));
        }
        let can_answer = |caller: &Arc<dyn Caller>| caller.abilities().answers(question.kind);
        // A server that has only one client may ask at any time, so a call that is in flight need not be the cause.
        let may_be_unprompted = owner.is_none() && self.standing.is_some();
        match self.audience(owner) {
            Audience::Calls(calls) if !(may_be_unprompted && question.kind == QuestionKind::Roots) => {
                let callers: Callers =
                    calls.iter().rev().map(|(_, it)| Arc::clone(it)).filter(can_answer).collect();
                if callers.is_empty() {
                    return Err(not_offered());
                }
                let ids = calls.iter().map(|(id, _)| *id).filter(|_| !may_be_unprompted);
                Ok((callers, ids.collect()))
            }
            _ if self.standing.is_some() => {
                Ok((vec![self.standing.clone().filter(can_answer).ok_or_else(not_offered)?], Vec::new()))
            }
            _ if question.kind == QuestionKind::Roots
                && let Some(caller) = self.roots.caller() =>
            {
                Ok((vec![Some(caller).filter(can_answer).ok_or_else(not_offered)?], Vec::new()))
            }
            _ => Err(RpcError::new(code::METHOD_NOT_FOUND, "the request belongs to no one client's call")),
        }
    }

    /// The setting that blocks this kind of question, if there is one. A warning is logged the first time.
    pub(crate) fn refuse(&self, kind: QuestionKind) -> Option<Switch> {
        let switch = *self.switches.iter().find(|switch| switch.kind == kind)?;
        let mut state = self.lock();
        if !state.refused_by.contains(&switch) {
            state.refused_by.push(switch);
            drop(state);
            self.logger.warn("refused a question of an MCP server", fields![reason = switch.complaint()]);
        }
        Some(switch)
    }

    /// A warning for each setting that has blocked a question.
    pub(crate) fn refusals(&self) -> Vec<Warning> {
        self.lock().refused_by.iter().map(|switch| Warning::new(switch.complaint())).collect()
    }

    fn answer(&self, id: &Id, answer: Result<JsonText, RpcError>) {
        let message = match answer {
            Ok(result) => encode::result(id, result),
            Err(error) => encode::error(id, &error),
        };
        if let Some(exchange) = self.exchange.get().and_then(std::sync::Weak::upgrade) {
            // A closed link is reported with its cause by whoever closed it.
            let _ = exchange.send(message);
        }
    }
}

/// Asks each caller in turn, for as long as the question is cancelled. The call that we ask through may not be the one
/// that caused the question, and may end first.
async fn put_to_any(callers: &Callers, question: Question) -> Result<JsonText, Error> {
    let mut answer = Err(question.unanswerable());
    for caller in callers {
        answer = question::put(caller.as_ref(), question.clone()).await;
        if !answer.as_ref().is_err_and(|error| error.code() == ErrorCode::Cancelled) {
            break;
        }
    }
    answer
}

fn rpc_error(error: &Error) -> RpcError {
    match (error.protocol_error(), error.code()) {
        (Some(own), _) => {
            let error = RpcError::new(own.code, &own.message);
            match &own.data {
                Some(data) => error.with_data(data.clone()),
                None => error,
            }
        }
        (None, ErrorCode::Unsupported) => RpcError::new(code::METHOD_NOT_FOUND, error.message()),
        (None, _) => RpcError::new(code::INTERNAL_ERROR, error.message()),
    }
}
