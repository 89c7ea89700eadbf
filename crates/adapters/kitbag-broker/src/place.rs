//! The folder in which a home's brokers listen, and the requests that go to all of them.

use std::{
    fs::{self, File},
    io,
    path::{Path, PathBuf},
    sync::{Arc, LazyLock},
    time::Duration,
};

use futures_util::future::join_all;
use kitbag_core::{Digest, JsonText};
use kitbag_ports::{Retired, Silent};
use tokio::time::timeout;

use crate::{
    BrokerStatus,
    client::Connection,
    protocol::{self, Work},
    socket,
};

/// How long a broker has to answer a request that involves no server. A busy machine can take more than a second, and a
/// client that gives up too early starts a second copy of a server.
pub(crate) const ANSWER_TIMEOUT: Duration = Duration::from_secs(3);

/// Identifies this build of the program, by its version and by its file's size and modification time.
static BUILD: LazyLock<String> = LazyLock::new(|| {
    let file = fs::metadata(kitbag_process::this_program()).map(|it| (it.len(), it.modified().ok())).ok();
    format!("{:.12}", Digest::of([env!("CARGO_PKG_VERSION"), &format!("{file:?}")]).as_str())
});

/// The brokers of one home: one for each build of the program that has needed one.
#[derive(Clone, Debug)]
pub struct Brokers {
    folder: PathBuf,
}

impl Brokers {
    /// The brokers that listen in `folder`. The folder is created, accessible only to its owner, when the first broker
    /// starts.
    pub fn in_folder(folder: impl Into<PathBuf>) -> Self {
        Self { folder: folder.into() }
    }

    /// The status of each running broker.
    pub async fn status(&self) -> Vec<BrokerStatus> {
        self.ask_all(|| Work::Status).await
    }

    /// Stops each broker and its servers, and returns their status from before the stop. A broker that does not answer
    /// is left running.
    pub async fn stop(&self) -> Vec<BrokerStatus> {
        self.ask_all(|| Work::Stop).await
    }

    pub(crate) async fn retire(&self, servers: &[Retired]) {
        self.ask_all(|| Work::Retire(servers.to_vec())).await;
    }

    async fn ask_all(&self, work: impl Fn() -> Work) -> Vec<BrokerStatus> {
        let ask = async |path: PathBuf| {
            let peer = socket::connect(&path).await.ok()?;
            let (pid, connection) =
                (peer.process, Connection::open(peer, Arc::new(|_| {}), Arc::new(Silent)));
            let answer: Option<JsonText> =
                match timeout(ANSWER_TIMEOUT, connection.request(work(), None)).await {
                    Ok(answer) => Some(answer.ok()?),
                    Err(_) => None,
                };
            Some(BrokerStatus {
                pid,
                ..answer.and_then(|it| protocol::from_json(&it).ok()).unwrap_or_default()
            })
        };
        let paths = fs::read_dir(&self.folder).into_iter().flatten().flatten().map(|entry| entry.path());
        let sockets = paths.filter(|path| path.extension().is_some_and(|it| it == "sock"));
        join_all(sockets.map(ask)).await.into_iter().flatten().collect()
    }

    pub(crate) fn socket(&self) -> PathBuf {
        self.folder.join(format!("{}.sock", *BUILD))
    }

    /// Takes this build's lock for `purpose`, unless another process holds it. The lock is released when the file is
    /// dropped or the process ends.
    pub(crate) fn try_lock(&self, purpose: &str) -> io::Result<Option<File>> {
        socket::make_private_folder(&self.folder)?;
        let file = File::create(self.folder.join(Path::new(&*BUILD).with_extension(purpose)))?;
        match file.try_lock() {
            Ok(()) => Ok(Some(file)),
            Err(fs::TryLockError::WouldBlock) => Ok(None),
            Err(fs::TryLockError::Error(error)) => Err(error),
        }
    }
}
