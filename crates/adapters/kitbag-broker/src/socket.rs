//! The Unix socket of a broker. Both ends check that the other is of the same user.

#[cfg(not(unix))]
pub(crate) use self::elsewhere::*;
#[cfg(unix)]
pub(crate) use self::unix::*;

/// A connection, with the id of the process at its other end.
pub(crate) struct Peer {
    pub(crate) process: Option<u32>,
    pub(crate) reader: kitbag_process::Reader,
    pub(crate) writer: kitbag_process::Writer,
}

#[cfg(unix)]
mod unix {
    use std::{
        fs::{DirBuilder, File},
        io,
        os::{fd::AsRawFd, unix::fs::DirBuilderExt},
        path::{Path, PathBuf},
    };

    use tokio::net::{UnixListener, UnixStream};

    use super::Peer;

    pub(crate) fn make_private_folder(folder: &Path) -> io::Result<()> {
        DirBuilder::new().recursive(true).mode(0o700).create(folder)
    }

    /// A socket's path is limited to about a hundred bytes. On Linux this returns a short path through `/proc/self/fd`,
    /// which is valid while the returned folder stays open.
    fn short(path: &Path) -> io::Result<(PathBuf, Option<File>)> {
        let (Some(folder), Some(name), true) = (path.parent(), path.file_name(), cfg!(target_os = "linux"))
        else {
            return Ok((path.to_owned(), None));
        };
        let folder = File::open(folder)?;
        Ok((Path::new("/proc/self/fd").join(folder.as_raw_fd().to_string()).join(name), Some(folder)))
    }

    pub(crate) async fn connect(path: &Path) -> io::Result<Peer> {
        let (path, _folder) = short(path)?;
        checked(UnixStream::connect(path).await?)
    }

    pub(crate) struct Listener(UnixListener);

    impl Listener {
        pub(crate) fn bind(path: &Path) -> io::Result<Self> {
            let (path, _folder) = short(path)?;
            UnixListener::bind(path).map(Self)
        }

        pub(crate) async fn accept(&self) -> io::Result<Peer> {
            checked(self.0.accept().await?.0)
        }
    }

    fn checked(stream: UnixStream) -> io::Result<Peer> {
        let (other, own) = (stream.peer_cred()?, UnixStream::pair()?.0.peer_cred()?);
        if other.uid() != own.uid() {
            return Err(io::Error::new(
                io::ErrorKind::PermissionDenied,
                "the other end belongs to another user",
            ));
        }
        let (reader, writer) = stream.into_split();
        Ok(Peer {
            process: other.pid().map(i32::unsigned_abs),
            reader: Box::new(reader),
            writer: Box::new(writer),
        })
    }
}

#[cfg(not(unix))]
mod elsewhere {
    use std::{io, path::Path};

    use super::Peer;

    pub(crate) fn make_private_folder(_: &Path) -> io::Result<()> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) async fn connect(_: &Path) -> io::Result<Peer> {
        Err(io::ErrorKind::Unsupported.into())
    }

    pub(crate) enum Listener {}

    impl Listener {
        pub(crate) fn bind(_: &Path) -> io::Result<Self> {
            Err(io::ErrorKind::Unsupported.into())
        }

        pub(crate) async fn accept(&self) -> io::Result<Peer> {
            match *self {}
        }
    }
}
