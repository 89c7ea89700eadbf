//! A link over HTTP, streamable or with SSE: each message is a POST of its own.

mod answer;
mod listen;
mod post;
mod remote;
mod route;
mod session;
mod sse;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};

use kitbag_ports::async_trait;
use kitbag_wire::{Closed, Message};
use tokio::{runtime::Handle, sync::watch, task::AbortHandle, time::timeout};

use self::post::{Kind, Post};
pub(super) use self::remote::Remote;
use super::{EndMode, InFlightRequest, Link, Outgoing};

pub(super) struct HttpLink {
    remote: Arc<Remote>,
    /// A call can be dropped, and so cancelled, on a thread that has no runtime.
    runtime: Handle,
    /// Tells the link's tasks to end. Each holds a receiver, so the channel closes when all of them are gone.
    ending: watch::Sender<Option<EndMode>>,
    /// POSTs can arrive out of order. This channel closes when the latest POST that must arrive first is done.
    barrier: Mutex<watch::Receiver<()>>,
}

impl HttpLink {
    pub(super) fn open(remote: Remote) -> Self {
        let remote = Arc::new(remote);
        let (ending, mut is_ending) = watch::channel(None);
        let leaving = Arc::clone(&remote);
        tokio::spawn(async move {
            let mode = is_ending.wait_for(Option::is_some).await.ok().and_then(|mode| *mode);
            // The session is ended either way, but only a graceful end waits for that.
            let _awaited = (mode == Some(EndMode::Graceful)).then_some(is_ending);
            leaving.end_session().await;
        });
        let link =
            Self { remote, runtime: Handle::current(), ending, barrier: Mutex::new(watch::channel(()).1) };
        if link.remote.is_sse {
            let remote = Arc::clone(&link.remote);
            let _ = link.spawn(false, async move { remote.listen_sse().await });
        }
        link
    }

    /// Runs `work` until the link ends. If `is_barrier`, later work waits for it, for at most the start timeout.
    fn spawn(
        &self,
        is_barrier: bool,
        work: impl Future<Output = ()> + Send + 'static,
    ) -> Result<AbortHandle, Closed> {
        let mut is_ending = self.ending.subscribe();
        if is_ending.borrow().is_some() {
            return Err(Closed);
        }
        let mut barrier = self.barrier.lock().unwrap_or_else(PoisonError::into_inner);
        let (mut earlier, patience) = (barrier.clone(), self.remote.patience);
        let held = is_barrier.then(|| {
            let (held, next) = watch::channel(());
            *barrier = next;
            held
        });
        let in_turn = async move {
            let _ = earlier.changed().await;
            match held {
                Some(_held) => drop(timeout(patience, work).await),
                None => work.await,
            }
        };
        let task = self.runtime.spawn(async move {
            tokio::select! {
                biased;
                _ = is_ending.wait_for(Option::is_some) => {}
                () = in_turn => {}
            }
        });
        Ok(task.abort_handle())
    }
}

#[async_trait]
impl Link for HttpLink {
    fn send(&self, message: Vec<u8>) -> Result<(), Closed> {
        let opens = matches!(Message::parse(&message), Ok(Message::Notification { method, .. }) if method == session::INITIALIZED);
        let remote = Arc::clone(&self.remote);
        self.spawn(opens, async move { remote.notify(message).await })?;
        if opens && !self.remote.is_sse {
            let remote = Arc::clone(&self.remote);
            self.spawn(false, async move { remote.listen().await })?;
        }
        Ok(())
    }

    fn request(&self, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed> {
        if let Some(origin) = request.origin {
            self.remote.note_credentials(origin.credentials);
        }
        let post = Post::new(request, &self.remote);
        let (is_legacy, has_left) = (post.version.is_none(), Arc::clone(&post.has_left));
        let remote = Arc::clone(&self.remote);
        let task = self.spawn(post.kind == Kind::Setting, async move { remote.run(post).await })?;
        Ok(Box::new(Posted { task, has_left, is_legacy }))
    }

    fn end(&self, mode: EndMode) {
        mode.signal(&self.ending);
    }

    async fn gone(&self) {
        self.ending.closed().await;
    }
}

struct Posted {
    task: AbortHandle,
    /// Whether the request was sent. The sending task and a withdrawal race to set it, and the first one wins.
    has_left: Arc<OnceLock<bool>>,
    is_legacy: bool,
}

impl InFlightRequest for Posted {
    fn withdraw(&self) -> bool {
        self.task.abort();
        !self.has_left.get_or_init(|| false)
    }

    /// A modern server takes the closed stream as a cancellation. A legacy server needs a notification.
    fn abandon(&self) -> bool {
        !self.withdraw() && self.is_legacy
    }
}
