//! Reads a response of OpenAI's Responses API, whole or as events. OpenAI's current models take tools only through this
//! API.

mod request;

use std::collections::HashSet;

use kitbag_core::JsonText;
use kitbag_net::Request;
use kitbag_ports::model::{Finish, FinishReason, GenerateRequest, ModelResult};
use serde::Deserialize;
use serde_json::Value;

use super::chat::Counts;
use crate::remote::{Dialect, Draft, Progress, ServerError, Service, abandoned, parse, typed, unusable};

#[derive(Deserialize)]
struct Response {
    status: Option<String>,
    output: Option<Vec<JsonText>>,
    incomplete_details: Option<Incomplete>,
    usage: Option<Counts>,
    error: Option<Value>,
}

#[derive(Deserialize)]
struct Incomplete {
    reason: Option<String>,
}

#[derive(Deserialize)]
struct Event {
    r#type: String,
    #[serde(default)]
    output_index: usize,
    /// A string in the events that are handled here, but any JSON in others.
    delta: Option<Value>,
    item: Option<JsonText>,
    response: Option<Response>,
}

#[derive(Deserialize)]
struct Item {
    r#type: String,
    content: Option<Vec<Part>>,
    summary: Option<Vec<Part>>,
    phase: Option<String>,
    call_id: Option<String>,
    name: Option<String>,
    arguments: Option<JsonText>,
}

#[derive(Deserialize)]
struct Part {
    text: Option<String>,
    refusal: Option<String>,
}

#[derive(Default)]
pub(super) struct Responses {
    /// The indexes of the items whose text has arrived in deltas.
    streamed: HashSet<usize>,
    /// The indexes of the items that are complete.
    done: HashSet<usize>,
    /// The position in the draft of the thought that is being streamed.
    thought: Option<usize>,
    has_refused: bool,
}

impl Dialect for Responses {
    fn request(service: &Service, request: &GenerateRequest, is_streamed: bool) -> ModelResult<Request> {
        Ok(super::post(service, "responses", &request::body(service, request, is_streamed)?)?)
    }

    fn whole(&mut self, body: &[u8], draft: &mut Draft) -> ModelResult<()> {
        match parse(body)? {
            Response { output: None, error: None, .. } => Err(unusable("has no output")),
            response => self.end(response, draft),
        }
    }

    fn event(&mut self, data: &[u8], draft: &mut Draft) -> ModelResult<Progress> {
        if data.trim_ascii() == b"[DONE]" {
            return Ok(Progress::Done);
        }
        let Event { r#type: kind, output_index: index, delta, item, response } = parse(data)?;
        let piece = delta.as_ref().and_then(Value::as_str).unwrap_or_default().to_owned();
        match (kind.trim_start_matches("response."), item, response) {
            ("output_text.delta" | "refusal.delta", ..) => {
                self.streamed.insert(index);
                draft.write(piece);
            }
            ("reasoning_summary_text.delta" | "reasoning_text.delta", ..) => {
                self.streamed.insert(index);
                let position = *self.thought.get_or_insert_with(|| draft.begin_thought());
                draft.think(position, piece);
            }
            ("output_item.done", Some(item), _) => self.take(index, item, draft)?,
            ("completed" | "incomplete" | "failed", _, Some(response)) => {
                return self.end(response, draft).map(|()| Progress::Done);
            }
            ("error", ..) => {
                let event: Value = parse(data)?;
                return Err(ServerError::of(event.get("error").unwrap_or(&event)).into_failure());
            }
            _ => {}
        }
        Ok(Progress::Open)
    }
}

impl Responses {
    fn take(&mut self, index: usize, whole: JsonText, draft: &mut Draft) -> ModelResult<()> {
        if !self.done.insert(index) {
            return Ok(());
        }
        let item: Item = parse(whole.as_str().as_bytes())?;
        let parts: Vec<_> = item.summary.into_iter().chain(item.content).flatten().collect();
        self.has_refused |= parts.iter().any(|part| part.refusal.is_some());
        let not_streamed = parts
            .into_iter()
            .filter_map(|it| it.text.or(it.refusal))
            .filter(|_| !self.streamed.contains(&index));
        match item.r#type.as_str() {
            "message" => {
                not_streamed.for_each(|piece| draft.write(piece));
                // The phase must be sent back with its text in the next request, so store it as an empty thought after
                // that text.
                if let Some(phase) = item.phase {
                    let position = draft.begin_thought();
                    draft.seal(position, |_| typed(request::PHASE).with(request::PHASE, &phase).finish());
                }
            }
            "reasoning" => {
                let position = self.thought.take().unwrap_or_else(|| draft.begin_thought());
                not_streamed.for_each(|piece| draft.think(position, piece));
                draft.seal(position, |_| whole);
            }
            "function_call" => {
                let position = draft.begin_call(item.call_id.unwrap_or_default());
                draft.extend_call(position, item.name, &super::chat::arguments_text(item.arguments)?);
            }
            _ => {}
        }
        Ok(())
    }

    fn end(&mut self, response: Response, draft: &mut Draft) -> ModelResult<()> {
        draft.usage = response.usage.map(Counts::usage).unwrap_or_default();
        if let Some(error) = response.error {
            return Err(ServerError::of(&error).into_failure());
        }
        for (index, item) in response.output.into_iter().flatten().enumerate() {
            self.take(index, item, draft)?;
        }
        let word = response.incomplete_details.and_then(|it| it.reason).or(response.status);
        let word = word.unwrap_or_else(|| "completed".to_owned());
        let reason = match word.as_str() {
            _ if self.has_refused => FinishReason::Refusal,
            "completed" => FinishReason::Stop,
            "content_filter" => FinishReason::ContentFilter,
            "failed" | "cancelled" => return Err(abandoned()),
            // Every other end has cut the reply short, so none of its calls may run.
            _ => FinishReason::Length,
        };
        draft.finish = Some(Finish::new(reason, word));
        Ok(())
    }
}
