//! MCP on a pair of byte streams, one message to a line.

mod calls;
mod router;
mod stdio;
mod transport;

use std::{io, pin::pin, sync::Arc, time::Duration};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_engine::LiveView;
use kitbag_wire::Outbox;
pub use stdio::serve_stdio;
use tokio::{
    io::{AsyncRead, AsyncWrite},
    time::timeout,
};

use self::router::Router;
use crate::mcp::{Listings, Session};

/// How long calls may still run once the input has ended, and then how long their answers may take to leave.
const DRAIN: Duration = Duration::from_secs(5);

/// Serves `live` to one MCP client of either era, until the client goes away.
///
/// When `reader` ends, calls in flight have five seconds to finish, and any that are left are cancelled
/// and answered with an error. When the client stops taking what is written, serving ends at once. Neither
/// is a failure. In both cases the servers that were started for this client are stopped before it returns.
///
/// Dropping the future cancels every call. A call with a run-once key is exempt from all this: the end of the
/// input waits for it, and otherwise [`Toolbox::drain`](kitbag_engine::Toolbox::drain) does.
pub async fn serve_stream(
    live: LiveView,
    reader: impl AsyncRead + Unpin,
    writer: impl AsyncWrite + Unpin,
) -> Result<()> {
    let toolbox = live.toolbox().clone();
    let session = Session::open(Arc::new(Listings::new(live))).await?;
    let (outbox, writing) = Outbox::new(writer);
    let mut writing = pin!(writing);

    let outcome = tokio::select! {
        // The writer is polled second, so that it sends in the same turn what the reader has just queued.
        biased;
        read = Router::new(Arc::clone(&session), outbox.clone(), *toolbox.limits()).run(reader) => {
            outbox.close();
            let written = timeout(DRAIN, &mut writing).await.unwrap_or(Ok(()));
            unless_gone(read, "read from").and(unless_gone(written, "write to"))
        }
        written = &mut writing => unless_gone(written, "write to"),
    };
    if let Some(client) = session.dismiss() {
        client.close().await;
    }
    outcome
}

/// A client that disconnects is the normal end of serving, and not an error.
fn unless_gone(outcome: io::Result<()>, verb: &str) -> Result<()> {
    use io::ErrorKind::{BrokenPipe, ConnectionAborted, ConnectionReset, NotConnected};
    match outcome {
        Err(error)
            if !matches!(error.kind(), BrokenPipe | ConnectionAborted | ConnectionReset | NotConnected) =>
        {
            Err(Error::new(ErrorCode::Io, format!("cannot {verb} the client: {error}"))
                .with_hint("check what the server's input and output are connected to"))
        }
        _ => Ok(()),
    }
}
