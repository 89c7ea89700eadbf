//! The process's own standard streams, read and written without a thread where the system allows it.

#[cfg(unix)]
mod polled;
mod threaded;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_engine::LiveView;
use tokio::io::{AsyncRead, AsyncWrite};

use self::threaded::ThreadReader;
use super::serve_stream;

type Reader = Box<dyn AsyncRead + Send + Unpin>;
type Writer = Box<dyn AsyncWrite + Send + Unpin>;

/// Serves `live` on standard input and output, as [`serve_stream`] does.
///
/// Pipes and sockets are made non-blocking while it runs, and get their flags back when it ends or is
/// dropped. Nothing else may use the two streams meanwhile. The runtime needs I/O and timers, and can have
/// a single thread.
pub async fn serve_stdio(live: LiveView) -> Result<()> {
    #[cfg(unix)]
    let (reader, writer, _flags) = polled::open(std::io::stdin(), std::io::stdout());
    #[cfg(not(unix))]
    let (reader, writer): (Option<Reader>, Option<Writer>) = (None, None);

    let reader = match reader {
        Some(reader) => reader,
        None => Box::new(ThreadReader::spawn(std::io::stdin()).map_err(|error| {
            Error::new(ErrorCode::Io, format!("cannot start a thread to read standard input: {error}"))
                .with_hint("raise the limit on processes, or connect the input to a pipe")
        })?),
    };
    serve_stream(live, reader, writer.unwrap_or_else(|| Box::new(tokio::io::stdout()))).await
}
