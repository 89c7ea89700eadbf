//! Reads a streamed reply to its end, and checks that it follows the rules of streams.

use futures_util::StreamExt;
use kitbag_ports::model::{Reply, ReplyStream, StreamEvent};

/// All the events of one stream.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Recording {
    /// The events before the finish.
    pub events: Vec<StreamEvent>,
    /// The finish.
    pub reply: Reply,
}

impl Recording {
    /// Records a stream.
    ///
    /// # Panics
    /// Unless the stream has exactly one finish, last, whose text and calls are those of its events.
    pub async fn of(stream: ReplyStream) -> Self {
        Self::watching(stream, |_| {}).await
    }

    /// Like [`of`](Self::of), and passes each event to `watch` as it comes.
    pub async fn watching(stream: ReplyStream, watch: impl FnMut(&StreamEvent)) -> Self {
        let mut events: Vec<_> = stream.inspect(watch).collect().await;
        let reply = match events.pop() {
            Some(StreamEvent::Finish(reply)) => *reply,
            last => panic!("a stream has to end with its finish, and this one ends with {last:?}"),
        };
        let finishes = |event| matches!(event, &StreamEvent::Finish(_));
        assert!(!events.iter().any(finishes), "a stream has one finish, and this one has more");
        let recording = Self { events, reply };
        assert_eq!(recording.reply.text(), recording.text(), "the finish has the text of the events");
        let calls = recording.events.iter().filter_map(|event| match event {
            StreamEvent::ToolCall(call) => Some(call),
            _ => None,
        });
        assert!(calls.eq(recording.reply.tool_calls()), "the finish has the calls of the events");
        recording
    }

    /// The pieces of text, joined.
    pub fn text(&self) -> String {
        let pieces = self.events.iter().filter_map(|event| match event {
            StreamEvent::Text(piece) => Some(piece.as_str()),
            _ => None,
        });
        pieces.collect()
    }
}
