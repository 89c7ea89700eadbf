//! A reply while it is put together.

use std::collections::{HashSet, VecDeque};

use kitbag_core::JsonText;
use kitbag_ports::model::{Finish, Reasoning, Reply, ReplyPart, StreamEvent, ToolCall, Usage};

/// What has arrived of a reply. Its parts are known by their places.
#[derive(Default)]
pub(crate) struct Draft {
    /// Of its server.
    host: String,
    parts: Vec<ReplyPart>,
    /// How much memory the parts take.
    pub(super) bytes: usize,
    /// What a stream has yet to give.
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

    pub(crate) fn think(&mut self, place: usize, piece: String) {
        if let Some(ReplyPart::Reasoning(thought)) = self.parts.get_mut(place).filter(|_| !piece.is_empty()) {
            self.bytes += piece.len();
            thought.text.push_str(&piece);
            self.events.push_back(StreamEvent::Reasoning(piece));
        }
    }

    /// Gives a thought what its provider has to be sent back, which is made from its text.
    pub(crate) fn seal(&mut self, place: usize, opaque: impl FnOnce(&str) -> JsonText) {
        if let Some(ReplyPart::Reasoning(thought)) = self.parts.get_mut(place) {
            self.bytes += thought.opaque.insert(opaque(&thought.text)).as_str().len();
        }
    }

    pub(crate) fn begin_call(&mut self, id: String) -> usize {
        self.bytes += id.len();
        self.add(ReplyPart::ToolCall(ToolCall::new(id, "", "")))
    }

    pub(crate) fn call(&self, place: usize) -> Option<&ToolCall> {
        if let ReplyPart::ToolCall(call) = self.parts.get(place)? { Some(call) } else { None }
    }

    /// A name comes whole, and some servers repeat it with each piece of the arguments.
    pub(crate) fn extend_call(&mut self, place: usize, name: Option<String>, arguments: &str) {
        if let Some(ReplyPart::ToolCall(call)) = self.parts.get_mut(place) {
            if let Some(name) = name.filter(|_| call.name.is_empty()) {
                self.bytes += name.len();
                call.name = name;
            }
            self.bytes += arguments.len();
            call.arguments.push_str(arguments);
        }
    }

    /// Gives a call what its server has to be sent back, under that server's host.
    pub(crate) fn sign_call(&mut self, place: usize, signature: &JsonText) {
        if let Some(ReplyPart::ToolCall(call)) = self.parts.get_mut(place) {
            self.bytes +=
                call.opaque.insert(super::object().with(&self.host, signature).finish()).as_str().len();
        }
    }

    fn add(&mut self, part: ReplyPart) -> usize {
        self.bytes += size_of::<ReplyPart>();
        self.parts.push(part);
        self.parts.len() - 1
    }

    /// The reply. One that failed has no calls, since they may be cut short.
    pub(super) fn end(&mut self, finish: Finish) -> Reply {
        let mut parts = std::mem::take(&mut self.parts);
        parts.retain(|part| finish.error.is_none() || !matches!(part, ReplyPart::ToolCall(_)));
        let mut ids = HashSet::new();
        for (place, part) in parts.iter_mut().enumerate() {
            let ReplyPart::ToolCall(call) = part else { continue };
            // Some servers give no ids, or the same to all.
            while call.id.is_empty() || !ids.insert(call.id.clone()) {
                call.id.push_str(&format!("call_{place}"));
            }
        }
        Reply::new(parts, finish, self.usage)
    }
}
