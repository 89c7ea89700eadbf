//! A session's messages. A run's next step is derived from them, so any worker can resume it.

use kitbag_core::{Result, SessionId};
use kitbag_ports::{
    model::{Content, Message, ReplyPart, ToolCall, ToolOutput},
    sessions::{Additions, Page, StoredMessage},
};

use crate::Sessions;

/// How much of a tool's answer is kept when the history has to be shortened.
const KEPT_BYTES: usize = 400;
const CUT: &str = "\n[The rest of this answer was dropped to fit the context. Call again for less of it.]";

#[derive(Default)]
pub(crate) struct History(Vec<StoredMessage>);

/// A call of the last reply that has no answer yet.
pub(crate) struct OpenCall {
    /// The id that its answer gets. No other call of the session has it.
    pub(crate) id: String,
    pub(crate) call: ToolCall,
}

impl OpenCall {
    pub(crate) fn answer(&self, content: Vec<Content>, is_error: bool) -> StoredMessage {
        StoredMessage::new(&self.id, Message::Tool(ToolOutput::new(&self.call.id, content, is_error)))
    }
}

impl History {
    pub(crate) async fn load(sessions: &Sessions, id: &SessionId) -> Result<Self> {
        Ok(Self(
            sessions.messages(id, Page::default()).await?.into_iter().map(|(_, message)| message).collect(),
        ))
    }

    /// Applies additions that have been saved to the store.
    pub(crate) fn add(&mut self, additions: Additions) {
        if additions.replaces_history {
            self.0.clear();
        }
        self.0.extend(additions.messages);
    }

    /// Gives `message` an id that no earlier message has. `ahead` counts the messages before it that are not saved yet.
    pub(crate) fn next(&self, ahead: usize, message: Message) -> StoredMessage {
        StoredMessage::new(format!("m{}", self.0.len() + ahead + 1), message)
    }

    pub(crate) fn messages(&self) -> Vec<Message> {
        self.0.iter().map(|stored| stored.message.clone()).collect()
    }

    pub(crate) fn open_calls(&self) -> Vec<OpenCall> {
        let Some(at) = self.0.iter().rposition(|stored| !matches!(stored.message, Message::Tool(_))) else {
            return Vec::new();
        };
        let (reply, answers) = (&self.0[at], &self.0[at + 1..]);
        let Message::Assistant(parts) = &reply.message else { return Vec::new() };
        let calls = parts.iter().enumerate().filter_map(|(index, part)| match part {
            ReplyPart::ToolCall(call) => {
                Some(OpenCall { id: format!("{}.{index}", reply.id), call: call.clone() })
            }
            _ => None,
        });
        calls.filter(|open| answers.iter().all(|answer| answer.id != open.id)).collect()
    }

    /// Error answers for the open calls of a cancelled run, since providers reject a history with unanswered calls.
    pub(crate) fn abandon_calls(&self) -> Additions {
        let notice = "The user cancelled the task before this call was answered. It may have run.";
        let answer = |open: &OpenCall| open.answer(vec![Content::Text(notice.to_owned())], true);
        Additions::messages(self.open_calls().iter().map(answer).collect())
    }

    /// The history with long tool answers truncated, oldest first, until half of their bytes are covered. Returns
    /// `None` if there is nothing left to truncate.
    pub(crate) fn shortened(&self) -> Option<Additions> {
        let mut messages = self.0.clone();
        let outputs = messages.iter_mut().filter_map(|stored| match &mut stored.message {
            Message::Tool(output) => Some(&mut output.content),
            _ => None,
        });
        let long: Vec<_> = outputs.filter(|content| size(content) > KEPT_BYTES + CUT.len()).collect();
        let mut left = long.iter().map(|content| size(content)).sum::<usize>().div_ceil(2);
        if left == 0 {
            return None;
        }
        for content in long {
            left = left.saturating_sub(size(content));
            let start = match content.first() {
                Some(Content::Text(text)) => &text[..text.floor_char_boundary(KEPT_BYTES)],
                _ => "",
            };
            *content = vec![Content::Text(format!("{start}{CUT}"))];
            if left == 0 {
                break;
            }
        }
        // A provider's signature on its reasoning is valid only while every earlier message is unchanged.
        let unchanged = messages.iter().zip(&self.0).take_while(|(new, old)| new == old).count();
        for stored in &mut messages[unchanged..] {
            if let Message::Assistant(parts) = &mut stored.message {
                parts.retain(|part| !matches!(part, ReplyPart::Reasoning(_)));
            }
        }
        Some(Additions::history(messages))
    }
}

fn size(content: &[Content]) -> usize {
    let sizes = content.iter().map(|content| match content {
        Content::Text(text) | Content::Image { data: text, .. } => text.len(),
        _ => 0,
    });
    sizes.sum()
}
