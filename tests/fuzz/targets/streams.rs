//! Server-sent events and JSON-RPC lines: how a stream is cut into reads changes nothing.
//!
//! An input is a byte that chooses the limit and the cuts, and then the stream.

#![no_main]

// The module is included by its path, since depending on its crate would build an HTTP client.
#[allow(dead_code)]
#[path = "../../../crates/kitbag-net/src/sse.rs"]
mod sse;

use std::{
    io,
    pin::{Pin, pin},
    task::{Context, Poll, Waker},
};

use kitbag_wire::{Frame, FrameReader, Message, RpcError, encode};
use tokio::io::{AsyncRead, ReadBuf};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, stream)) = bytes.split_first() else { return };
    let (limit, piece) = (usize::from(choice) * 2, usize::from(choice % 7) + 1);
    assert_eq!(events(stream, limit, piece), events(stream, limit, usize::MAX));
    assert_eq!(frames(stream, limit, piece), frames(stream, limit, 1024));
});

fn events(stream: &[u8], limit: usize, piece: usize) -> (Vec<sse::SseEvent>, Option<String>) {
    let mut parser = sse::SseParser::new(limit);
    let events: Vec<_> = stream.chunks(piece).flat_map(|piece| parser.feed(piece)).collect();
    assert!(events.iter().flat_map(|event| &event.data).all(|data| data.len() <= limit));
    (events, parser.last_id().map(str::to_owned))
}

fn frames(stream: &[u8], limit: usize, piece: usize) -> Vec<String> {
    let mut reader = FrameReader::new(Pieces(stream.chunks(piece)), limit);
    let mut frames = Vec::new();
    loop {
        let Poll::Ready(frame) = pin!(reader.next()).poll(&mut Context::from_waker(Waker::noop())) else {
            unreachable!("the pieces are always ready")
        };
        let Some(frame) = frame.unwrap() else { return frames };
        if let Frame::Line(line) = frame {
            assert!(line.len() <= limit);
            answer(line);
        }
        frames.push(format!("{frame:?}"));
    }
}

/// Whatever is sent in answer to a line has to be one line that parses.
fn answer(line: &[u8]) {
    let reply = match Message::parse(line) {
        Ok(Message::Request { id, params: Some(params), .. }) => encode::result(id, params),
        Ok(Message::Error { id, error }) => encode::error(id, &RpcError::parse(error)),
        Err(malformed) => encode::error(malformed.id, &malformed.error),
        Ok(_) => return,
    };
    assert_eq!(memchr::memchr2(b'\n', b'\r', &reply), Some(reply.len() - 1));
    Message::parse(&reply).unwrap();
}

struct Pieces<'a>(std::slice::Chunks<'a, u8>);

impl AsyncRead for Pieces<'_> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        _: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        into.put_slice(self.0.next().unwrap_or_default());
        Poll::Ready(Ok(()))
    }
}
