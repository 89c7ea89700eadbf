//! A link to a server of the embedding program, over a byte stream in memory.

use std::{pin::Pin, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode};
use kitbag_ports::{Launch, async_trait};
use kitbag_wire::{Closed, FrameReader, Outbox};
use tokio::{
    io::{DuplexStream, duplex, split},
    sync::watch,
    task::JoinSet,
    time::timeout,
};

use super::{
    EndMode, InFlightRequest, Inbox, Link, Outgoing,
    stdio::{Queued, read},
};

const BUFFER_BYTES: usize = 64 << 10;
/// How long a server has to finish after its input is closed.
const GRACE: Duration = Duration::from_secs(1);

/// Makes a server that speaks on the stream.
pub(crate) type Factory = Arc<dyn Fn(DuplexStream) -> Pin<Box<dyn Future<Output = ()> + Send>> + Send + Sync>;

pub(super) struct MemoryLink {
    outbox: Outbox,
    /// Tells the link's task to end. The channel closes when the server's task is gone.
    ending: watch::Sender<Option<EndMode>>,
}

impl MemoryLink {
    pub(super) fn open(factory: &Factory, launch: &Launch, inbox: Arc<dyn Inbox>) -> Self {
        let (ours, theirs) = duplex(BUFFER_BYTES);
        let (input, output) = split(ours);
        let (outbox, pump) = Outbox::new(output);
        let frames = FrameReader::new(input, launch.limits.message_bytes);
        let (mut server, mut writer) = (JoinSet::new(), JoinSet::new());
        server.spawn(factory(theirs));
        writer.spawn(pump);
        let (ending, mut is_ending) = watch::channel(None);
        let queue = outbox.clone();
        tokio::spawn(async move {
            let mode = tokio::select! {
                biased;
                mode = is_ending.wait_for(Option::is_some) => mode.ok().and_then(|mode| *mode),
                () = read(frames, Arc::clone(&inbox)) => {
                    queue.abort();
                    let cause = Error::new(ErrorCode::Upstream, "the server closed its stream");
                    inbox.lost(cause.with_hint("call it again, which starts a new server"));
                    None
                }
            };
            if mode == Some(EndMode::Graceful) {
                let _ = timeout(GRACE, server.join_next()).await;
            }
            server.shutdown().await;
            writer.shutdown().await;
        });
        Self { outbox, ending }
    }
}

#[async_trait]
impl Link for MemoryLink {
    fn send(&self, message: Vec<u8>) -> Result<(), Closed> {
        self.outbox.send(message).map(drop)
    }

    fn request(&self, request: Outgoing<'_>) -> Result<Box<dyn InFlightRequest>, Closed> {
        Queued::send(&self.outbox, request)
    }

    fn end(&self, mode: EndMode) {
        mode.signal(&self.ending);
        self.outbox.close();
    }

    async fn gone(&self) {
        self.ending.closed().await;
    }
}
