//! What OpenAI's Responses API answers.

use serde_json::{Value, json};

use super::mock::{Script, halves, sse};

impl Script {
    pub(super) fn response(&self, is_streamed: bool) -> String {
        // For each output item: its final form, its form when it is added, and the events in between.
        let mut items = Vec::<(Value, Value, Vec<Value>)>::new();
        if let Some(thought) = self.thought {
            let item = |summary| json!({ "id": "rs", "type": "reasoning", "summary": summary, "encrypted_content": "sealed" });
            let piece = |it| json!({ "type": "response.reasoning_summary_text.delta", "summary_index": 0, "delta": it });
            items.push((
                item(json!([{ "type": "summary_text", "text": thought }])),
                item(json!([])),
                halves(thought).map(piece).into(),
            ));
        }
        if !self.pieces.is_empty() {
            let part = |text: &str| json!({ "type": "output_text", "text": text, "annotations": [] });
            let phase = self.thought.map(|_| "commentary");
            let item = |content| json!({ "id": "msg", "type": "message", "role": "assistant", "status": "completed", "phase": phase, "content": content });
            let mut events =
                vec![json!({ "type": "response.content_part.added", "content_index": 0, "part": part("") })];
            let piece = |it| json!({ "type": "response.output_text.delta", "content_index": 0, "logprobs": [], "delta": it });
            events.extend(self.pieces.iter().map(piece));
            items.push((item(json!([part(&self.pieces.concat())])), item(json!([])), events));
        }
        for (at, (name, input)) in self.calls.iter().enumerate() {
            let item = |input: &str| json!({ "id": format!("fc{at}"), "type": "function_call", "call_id": format!("id{at}"), "name": name, "arguments": input });
            let piece = |it| json!({ "type": "response.function_call_arguments.delta", "delta": it });
            items.push((item(input), item(""), halves(input).map(piece).into()));
        }
        let tokens = self.tokens;
        let mut response = json!({
            "id": "resp", "object": "response", "created_at": 1, "model": "m", "status": "in_progress", "output": [], "error": null,
            "parallel_tool_calls": true, "tool_choice": "auto", "tools": [],
        });
        let mut events = vec![json!({ "type": "response.created", "response": response })];
        let status = if self.finish.is_some() { "incomplete" } else { "completed" };
        response["status"] = status.into();
        response["incomplete_details"] = self.finish.map(|reason| json!({ "reason": reason })).into();
        response["output"] = items.iter().map(|(whole, ..)| whole.clone()).collect();
        response["usage"] = json!({
            "input_tokens": tokens.input, "output_tokens": tokens.output, "total_tokens": tokens.total(),
            "input_tokens_details": { "cached_tokens": tokens.cache_read, "cache_write_tokens": tokens.cache_write },
            "output_tokens_details": { "reasoning_tokens": tokens.reasoning },
        });
        if !is_streamed {
            return response.to_string();
        }
        for (index, (whole, start, between)) in items.into_iter().enumerate() {
            events
                .push(json!({ "type": "response.output_item.added", "output_index": index, "item": start }));
            for mut event in between {
                (event["output_index"], event["item_id"]) = (index.into(), whole["id"].clone());
                events.push(event);
            }
            events.push(json!({ "type": "response.output_item.done", "output_index": index, "item": whole }));
        }
        events.push(json!({ "type": format!("response.{status}"), "response": response }));
        (0..).zip(&mut events).for_each(|(number, event)| event["sequence_number"] = number.into());
        sse(&events)
    }
}
