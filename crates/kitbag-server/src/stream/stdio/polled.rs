//! Pipes and sockets, polled by the runtime. Tokio's own stdio hands each read and write to a thread.

use std::os::fd::{AsFd, BorrowedFd, OwnedFd};

use rustix::fs::{FileType, OFlags, fcntl_getfl, fcntl_setfl, fstat};
use tokio::net::unix::pipe;

use super::{Reader, Writer};

/// Restores the streams' flags when dropped, since other processes that have the streams open share those flags.
#[derive(Default)]
pub(super) struct SavedFlags(Vec<(OwnedFd, OFlags)>);

/// Opens the input and the output as non-blocking streams. One that cannot be polled is `None`.
pub(super) fn open(input: impl AsFd, output: impl AsFd) -> (Option<Reader>, Option<Writer>, SavedFlags) {
    let mut saved = SavedFlags::default();
    // Tokio's pipe types only poll, read and write, so they work for sockets too.
    let reader = saved.unblock(input.as_fd(), pipe::Receiver::from_owned_fd_unchecked);
    let writer = saved.unblock(output.as_fd(), pipe::Sender::from_owned_fd_unchecked);
    (reader.map(|reader| Box::new(reader) as Reader), writer.map(|writer| Box::new(writer) as Writer), saved)
}

impl SavedFlags {
    fn unblock<T>(&mut self, fd: BorrowedFd<'_>, register: fn(OwnedFd) -> std::io::Result<T>) -> Option<T> {
        if !matches!(FileType::from_raw_mode(fstat(fd).ok()?.st_mode), FileType::Fifo | FileType::Socket) {
            return None;
        }
        let stream = register(fd.try_clone_to_owned().ok()?).ok()?;
        let flags = fcntl_getfl(fd).ok()?;
        self.0.push((fd.try_clone_to_owned().ok()?, flags));
        fcntl_setfl(fd, flags | OFlags::NONBLOCK).ok()?;
        Some(stream)
    }
}

impl Drop for SavedFlags {
    fn drop(&mut self) {
        // Restore in reverse order: if both streams are one socket, only the first entry has its original flags.
        for (fd, flags) in self.0.iter().rev() {
            let _ = fcntl_setfl(fd, *flags);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::{fs::File, io::Write, os::unix::net::UnixStream};

    use tokio::io::{AsyncReadExt, AsyncWriteExt};

    use super::*;

    fn blocks(fd: impl AsFd) -> bool {
        !fcntl_getfl(fd).unwrap().contains(OFlags::NONBLOCK)
    }

    #[tokio::test]
    async fn a_pipe_is_polled_and_gets_its_flags_back() {
        let (input, output) = std::io::pipe().unwrap();
        let (reader, writer, saved) = open(&input, &output);
        assert!(!blocks(&input) && !blocks(&output));

        writer.unwrap().write_all(b"!").await.unwrap();
        assert_eq!(reader.unwrap().read_u8().await.unwrap(), b'!');

        drop(saved);
        assert!(blocks(&input) && blocks(&output));
    }

    #[tokio::test]
    async fn one_socket_as_both_streams_gets_its_flags_back() {
        let (ours, mut theirs) = UnixStream::pair().unwrap();
        let (reader, writer, saved) = open(&ours, &ours);
        assert!(writer.is_some() && !blocks(&ours));

        theirs.write_all(b"!").unwrap();
        assert_eq!(reader.unwrap().read_u8().await.unwrap(), b'!');

        drop(saved);
        assert!(blocks(&ours));
    }

    #[tokio::test]
    async fn files_and_devices_are_left_alone() {
        let file = File::open(std::env::current_exe().unwrap()).unwrap();
        let device = File::open("/dev/null").unwrap();
        let (reader, writer, _saved) = open(&file, &device);
        assert!(reader.is_none() && writer.is_none());
        assert!(blocks(&file) && blocks(&device));
    }
}
