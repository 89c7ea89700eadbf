//! A session's messages. What a run has to do next is read from them, so any worker can go on with it.

use kitbag_core::{Result, SessionId};
use kitbag_ports::{
    model::{Content, Message, ReplyPart, ToolCall, ToolOutput},
    sessions::{Additions, Page, StoredMessage},
};

use crate::Sessions;

/// What is left of a tool's answer when the history has to be shortened.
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

    /// Takes in what has been saved.
    pub(crate) fn add(&mut self, additions: Additions) {
        if additions.replaces_history {
            self.0.clear();
        }
        self.0.extend(additions.messages);
    }

    /// The next message, under an id that no earlier one has.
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

    /// Answers for the open calls of a run that is cancelled, since no model takes a history without them.
    pub(crate) fn abandon_calls(&self) -> Additions {
        let notice = "The user cancelled the task before this call was answered. It may have run.";
        let answer = |open: &OpenCall| open.answer(vec![Content::Text(notice.to_owned())], true);
        Additions::messages(self.open_calls().iter().map(answer).collect())
    }

    /// The history with the older half of what tools answered cut down, if there is anything left to cut.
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
        // A provider's signature on its thinking holds only while all before that stays as it was.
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
