//! A reply while it is put together.

use std::collections::{HashSet, VecDeque};

use kitbag_core::JsonText;
use kitbag_ports::model::{Finish, Reasoning, Reply, ReplyPart, StreamEvent, ToolCall, Usage};

/// The parts of a reply that have arrived so far. A part is identified by its position.
#[derive(Default)]
pub(crate) struct Draft {
    /// The host of the server that sends the reply.
    host: String,
    parts: Vec<ReplyPart>,
    /// How much memory the parts take.
    pub(super) bytes: usize,
    /// The events that the caller's stream has not yet yielded.
    pub(super) events: VecDeque<StreamEvent>,
    /// Why the reply ended, once the server has said so.
    pub(crate) finish: Option<Finish>,
    pub(crate) usage: Usage,
}

impl Draft {
    pub(super) fn from_host(host: &str) -> Self {
        Self { host: host.to_owned(), ..Self::default() }
    }

    pub(crate) fn write(&mut self, piece: String) {
        if piece.is_empty() {
            return;
        }
        self.bytes += piece.len();
        match self.parts.last_mut() {
            Some(ReplyPart::Text(text)) => text.push_str(&piece),
            _ => drop(self.add(ReplyPart::Text(piece.clone()))),
        }
        self.events.push_back(StreamEvent::Text(piece));
    }

    pub(crate) fn begin_thought(&mut self) -> usize {
        self.add(ReplyPart::Reasoning(Reasoning::new("", None)))
    }

    pub(crate) fn think(&mut self, position: usize, piece: String) {
        if let Some(ReplyPart::Reasoning(thought)) =
            self.parts.get_mut(position).filter(|_| !piece.is_empty())
        {
            self.bytes += piece.len();
            thought.text.push_str(&piece);
            self.events.push_back(StreamEvent::Reasoning(piece));
        }
    }

    /// Attaches the opaque data that must be sent back to the provider with this thought. `opaque` gets the thought's
    /// text.
    pub(crate) fn seal(&mut self, position: usize, opaque: impl FnOnce(&str) -> JsonText) {
        if let Some(ReplyPart::Reasoning(thought)) = self.parts.get_mut(position) {
            self.bytes += thought.opaque.insert(opaque(&thought.text)).as_str().len();
        }
    }

    pub(crate) fn begin_call(&mut self, id: String) -> usize {
        self.bytes += id.len();
        self.add(ReplyPart::ToolCall(ToolCall::new(id, "", "")))
    }

    pub(crate) fn call(&self, position: usize) -> Option<&ToolCall> {
        if let ReplyPart::ToolCall(call) = self.parts.get(position)? { Some(call) } else { None }
    }

    /// Appends to a call's arguments. Only the first name counts, since some servers repeat it with each piece.
    pub(crate) fn extend_call(&mut self, position: usize, name: Option<String>, arguments: &str) {
        if let Some(ReplyPart::ToolCall(call)) = self.parts.get_mut(position) {
            if let Some(name) = name.filter(|_| call.name.is_empty()) {
                self.bytes += name.len();
                call.name = name;
            }
            self.bytes += arguments.len();
            call.arguments.push_str(arguments);
        }
    }

    /// Attaches a signature that must be sent back with this call. It is stored under the server's host.
    pub(crate) fn sign_call(&mut self, position: usize, signature: &JsonText) {
        if let Some(ReplyPart::ToolCall(call)) = self.parts.get_mut(position) {
            self.bytes +=
                call.opaque.insert(super::object().with(&self.host, signature).finish()).as_str().len();
        }
    }

    fn add(&mut self, part: ReplyPart) -> usize {
        self.bytes += size_of::<ReplyPart>();
        self.parts.push(part);
        self.parts.len() - 1
    }

    /// Finishes the reply. A failed reply loses its tool calls, since they may be cut short.
    pub(super) fn end(&mut self, finish: Finish) -> Reply {
        let mut parts = std::mem::take(&mut self.parts);
        parts.retain(|part| finish.error.is_none() || !matches!(part, ReplyPart::ToolCall(_)));
        let mut ids = HashSet::new();
        for (position, part) in parts.iter_mut().enumerate() {
            let ReplyPart::ToolCall(call) = part else { continue };
            // Some servers send no call ids, or the same id for every call.
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id.push_str(&format!("call_{position}"));
            }
        }
        Reply::new(parts, finish, self.usage)
    }
}
