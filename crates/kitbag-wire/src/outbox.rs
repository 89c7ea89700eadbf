//! A queue in front of a stream, so that sending never waits and messages stay in order.

use std::{
    collections::VecDeque,
    fmt,
    future::poll_fn,
    io,
    pin::Pin,
    sync::{Arc, Mutex, MutexGuard, PoisonError},
    task::{Context, Poll, Waker, ready},
};

use kitbag_core::JsonText;
use serde::Serialize;
use tokio::{io::AsyncWrite, sync::Notify};

use crate::{encode, is_large};

/// Messages that wait together are joined up to this size, and take one write.
const BATCH_BYTES: usize = 64 << 10;

/// The sending end of a stream. Clones share one queue, and the stream is shut when the last is dropped.
#[derive(Clone, Debug)]
pub struct Outbox(Arc<Sender>);

/// The position of one message in an [`Outbox`], for [`Outbox::has_left`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Receipt(u64);

/// The error for a message that was not sent, since the outbox is closed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Closed;

impl fmt::Display for Closed {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the stream is closed")
    }
}

impl std::error::Error for Closed {}

#[derive(Debug, Default)]
struct Shared {
    queue: Mutex<Queue>,
    drained: Notify,
}

#[derive(Debug, Default)]
struct Queue {
    chunks: VecDeque<Chunk>,
    /// How much of the first chunk is written.
    offset: usize,
    accepted: u64,
    written: u64,
    is_closed: bool,
    pump: Option<Waker>,
}

#[derive(Debug)]
enum Chunk {
    Own(Vec<u8>),
    Shared(JsonText),
}

impl Chunk {
    fn bytes(&self) -> &[u8] {
        match self {
            Self::Own(bytes) => bytes,
            Self::Shared(json) => json.as_str().as_bytes(),
        }
    }
}

impl Outbox {
    /// An outbox, and the future that writes its messages to `writer`: spawn or await it.
    ///
    /// The future ends when the outbox is closed and empty, or when a write fails. Either way, or if it is
    /// dropped, the outbox is closed from then on.
    pub fn new<W: AsyncWrite + Unpin>(mut writer: W) -> (Self, impl Future<Output = io::Result<()>>) {
        let shared = Arc::<Shared>::default();
        let pump = Pump(Arc::clone(&shared));
        (Self(Arc::new(Sender(shared))), async move {
            poll_fn(|cx| pump.poll(Pin::new(&mut writer), cx)).await?;
            poll_fn(|cx| Pin::new(&mut writer).poll_shutdown(cx)).await
        })
    }

    /// Queues a line from [`encode`](crate::encode) behind all that were sent before.
    pub fn send(&self, line: Vec<u8>) -> Result<Receipt, Closed> {
        self.queue([Chunk::Own(line)])
    }

    /// Queues the answer to request `id`. A large result is written from where it is, and not copied.
    pub fn send_result(&self, id: impl Serialize, result: JsonText) -> Result<Receipt, Closed> {
        let text = result.as_str().as_bytes();
        if !is_large(text.len()) || memchr::memchr2(b'\n', b'\r', text).is_some() {
            return self.send(encode::result(id, result));
        }
        let (before, after) = encode::around_result(id);
        self.queue([Chunk::Own(before), Chunk::Shared(result), Chunk::Own(after.to_vec())])
    }

    fn queue(&self, message: impl IntoIterator<Item = Chunk>) -> Result<Receipt, Closed> {
        let mut queue = self.shared().lock();
        if queue.is_closed {
            return Err(Closed);
        }
        let receipt = Receipt(queue.accepted);
        for chunk in message {
            let length = chunk.bytes().len();
            queue.accepted += length as u64;
            match queue.chunks.back_mut() {
                Some(Chunk::Own(last)) if last.len() + length <= BATCH_BYTES => {
                    last.extend_from_slice(chunk.bytes())
                }
                _ if length == 0 => {}
                _ => queue.chunks.push_back(chunk),
            }
        }
        wake(queue);
        Ok(receipt)
    }

    /// Waits until at most `max_bytes` are queued. Whoever reads requests calls it, so that a peer that
    /// does not read cannot grow the queue without bound.
    pub async fn drained_to(&self, max_bytes: usize) {
        loop {
            let drained = self.shared().drained.notified();
            if self.shared().lock().backlog() <= max_bytes as u64 {
                return;
            }
            drained.await;
        }
    }

    /// Whether any byte of a message has been written. After [`Self::abort`], `false` is final.
    pub fn has_left(&self, receipt: Receipt) -> bool {
        self.shared().lock().written > receipt.0
    }

    /// Takes no more messages, writes those that are queued, and shuts the stream.
    pub fn close(&self) {
        self.shared().close();
    }

    /// Takes no more messages, and drops those that are queued.
    pub fn abort(&self) {
        self.shared().abort();
    }

    fn shared(&self) -> &Shared {
        &self.0.0
    }
}

impl Queue {
    fn backlog(&self) -> u64 {
        if self.chunks.is_empty() { 0 } else { self.accepted - self.written }
    }
}

impl Shared {
    fn lock(&self) -> MutexGuard<'_, Queue> {
        self.queue.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn close(&self) {
        let mut queue = self.lock();
        queue.is_closed = true;
        wake(queue);
    }

    fn abort(&self) {
        let mut queue = self.lock();
        queue.is_closed = true;
        queue.chunks.clear();
        wake(queue);
        self.drained.notify_waiters();
    }
}

fn wake(mut queue: MutexGuard<'_, Queue>) {
    let pump = queue.pump.take();
    drop(queue);
    if let Some(pump) = pump {
        pump.wake();
    }
}

#[derive(Debug)]
struct Sender(Arc<Shared>);

impl Drop for Sender {
    fn drop(&mut self) {
        self.0.close();
    }
}

struct Pump(Arc<Shared>);

impl Pump {
    /// Holds the lock while it writes, which is safe since a write never blocks, so that the count of written bytes
    /// is never behind.
    fn poll(&self, mut writer: Pin<&mut impl AsyncWrite>, cx: &mut Context<'_>) -> Poll<io::Result<()>> {
        let mut queue = self.0.lock();
        queue.pump = Some(cx.waker().clone());
        while let Some(chunk) = queue.chunks.front() {
            let rest = &chunk.bytes()[queue.offset..];
            let written = ready!(writer.as_mut().poll_write(cx, rest))?;
            if written == 0 {
                return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
            }
            if written == rest.len() {
                queue.chunks.pop_front();
                queue.offset = 0;
            } else {
                queue.offset += written;
            }
            queue.written += written as u64;
            self.0.drained.notify_waiters();
        }
        ready!(writer.poll_flush(cx))?;
        if queue.is_closed { Poll::Ready(Ok(())) } else { Poll::Pending }
    }
}

impl Drop for Pump {
    fn drop(&mut self) {
        self.0.abort();
    }
}
