//! Input that cannot be polled, such as a file or a terminal.

use std::{
    io::{self, Cursor, Read},
    pin::Pin,
    task::{Context, Poll, ready},
};

use tokio::{
    io::{AsyncRead, ReadBuf},
    sync::mpsc,
};

const CHUNK_BYTES: usize = 64 << 10;

/// Reads on a thread of its own. A read on the runtime's pool would keep the process from exiting until
/// someone pressed Enter.
pub(super) struct ThreadReader {
    chunks: mpsc::Receiver<io::Result<Vec<u8>>>,
    current: Cursor<Vec<u8>>,
}

impl ThreadReader {
    pub(super) fn spawn(mut source: impl Read + Send + 'static) -> io::Result<Self> {
        let (sender, chunks) = mpsc::channel(1);
        std::thread::Builder::new().name("kitbag-stdin".into()).spawn(move || {
            let mut buffer = vec![0; CHUNK_BYTES];
            loop {
                let chunk = match source.read(&mut buffer) {
                    Ok(0) => return,
                    Err(error) if error.kind() == io::ErrorKind::Interrupted => continue,
                    read => read.map(|length| buffer[..length].to_vec()),
                };
                let has_failed = chunk.is_err();
                if sender.blocking_send(chunk).is_err() || has_failed {
                    return;
                }
            }
        })?;
        Ok(Self { chunks, current: Cursor::default() })
    }
}

impl AsyncRead for ThreadReader {
    fn poll_read(
        mut self: Pin<&mut Self>,
        cx: &mut Context<'_>,
        into: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        if self.current.position() == self.current.get_ref().len() as u64 {
            self.current = Cursor::new(ready!(self.chunks.poll_recv(cx)).transpose()?.unwrap_or_default());
        }
        Pin::new(&mut self.current).poll_read(cx, into)
    }
}

#[cfg(test)]
mod tests {
    use tokio::io::AsyncReadExt;

    use super::*;

    #[tokio::test]
    async fn input_of_several_chunks_arrives_whole() {
        let sent: Vec<u8> = (0..3 * CHUNK_BYTES + 7).map(|at| (at % 251) as u8).collect();
        let mut received = Vec::new();
        ThreadReader::spawn(Cursor::new(sent.clone())).unwrap().read_to_end(&mut received).await.unwrap();
        assert_eq!(received, sent);
    }
}
