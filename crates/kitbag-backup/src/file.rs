//! Writes a backup file, and reads one.

use std::{
    fmt,
    fs::{self, File},
    io::{self, BufReader, BufWriter},
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_ports::{
    ExposeSecret, SecretString, Timestamp, async_trait,
    transfer::{Export, Import, Part},
};
use kitbag_vault::Secrets;
use tempfile::NamedTempFile;
use zeroize::Zeroizing;

use crate::{
    Copied, Snapshot,
    encryption::{self, FORMAT, ReadError, Reader, Writer},
    messages::{Ending, StoredPart},
};

/// A backup file that has been read to its end, and found intact.
pub struct Backup {
    parts: Parts,
    secrets: Secrets,
    time: Timestamp,
    contents: Copied,
}

impl Backup {
    /// Writes `snapshot` to `path`, with mode 0600. The write is atomic: the path holds either its old content or the
    /// whole backup. Only an earlier backup or an empty file is replaced.
    pub async fn write(mut snapshot: Snapshot, path: &Path, passphrase: &SecretString) -> Result<Copied> {
        if passphrase.expose_secret().is_empty() {
            return Err(Error::new(ErrorCode::Usage, "the passphrase is empty")
                .with_hint("give one: it is all that protects the secrets in the backup"));
        }
        let (time, failed) = (Timestamp::now(), |error| write_failed(path, &error));
        // Write to the target of a symbolic link, so that the link is not replaced.
        let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path)).map_err(failed)?;
        if !is_replaceable(&target).map_err(failed)? {
            let message = format!("`{}` exists, and is not a Kitbag backup", path.display());
            return Err(
                Error::new(ErrorCode::Usage, message).with_hint("name another file, or remove it first")
            );
        }
        let folder = target.parent().unwrap_or(&target);
        // The error of a temporary file would name that file, which means nothing to the user.
        let draft =
            NamedTempFile::with_prefix_in(".kitbag-backup-", folder).map_err(|error| error.kind().into());
        let writer = Writer::new(BufWriter::new(draft.map_err(failed)?), passphrase).await.map_err(failed)?;

        let mut draft = Draft { writer, path };
        let copied = snapshot.copy_into(&mut draft).await?;
        draft.finish(&Ending::new(time, snapshot.secrets()), &target).map_err(failed)?;
        // Flush the rename. Windows cannot open a folder as a file to do that.
        if cfg!(unix) {
            File::open(folder).and_then(|folder| folder.sync_all()).map_err(failed)?;
        }
        Ok(copied)
    }

    /// Opens the backup at `path`, and checks all of it.
    pub async fn open(path: &Path, passphrase: &SecretString) -> Result<Self> {
        let failed = |error| read_failed(path, error);
        let file = File::open(path).map_err(|error| failed(ReadError::Io(error)))?;
        let reader = Reader::new(BufReader::new(file), passphrase).await.map_err(failed)?;
        let (mut parts, mut contents) = (Parts { reader, path: path.to_owned() }, Copied::default());
        let ending = loop {
            match parts.read()? {
                Message::Part(part) => contents.count(&part),
                Message::Ending(ending) => break ending,
            }
            tokio::task::yield_now().await;
        };
        let secrets = ending.secrets();
        contents.count_secrets(&secrets);
        parts.reader.rewind().map_err(failed)?;
        Ok(Self { parts, secrets, time: ending.time, contents })
    }

    /// When the backup was made.
    pub fn time(&self) -> Timestamp {
        self.time
    }

    /// How much the backup holds.
    pub fn contents(&self) -> Copied {
        self.contents
    }

    /// The backup's contents, to be copied into a store.
    pub fn into_snapshot(self) -> Snapshot {
        Snapshot::new(self.parts, self.secrets)
    }
}

impl fmt::Debug for Backup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Backup").field(&self.parts.path).finish()
    }
}

/// A backup that is being written to a temporary file, which is removed if this is dropped.
struct Draft<'a> {
    writer: Writer<BufWriter<NamedTempFile>>,
    path: &'a Path,
}

impl Draft<'_> {
    fn finish(self, ending: &Ending, target: &Path) -> io::Result<()> {
        let file = self.writer.finish(&Zeroizing::new(serde_json::to_vec(ending)?))?.into_inner()?;
        file.as_file().sync_all()?;
        file.persist(target)?;
        Ok(())
    }
}

#[async_trait]
impl Import for Draft<'_> {
    async fn add(&mut self, part: Part) -> Result<()> {
        let message = serde_json::to_vec(&StoredPart::of(part)?).map_err(io::Error::from);
        message
            .and_then(|message| self.writer.write(&message))
            .map_err(|error| write_failed(self.path, &error))
    }
}

struct Parts {
    reader: Reader<BufReader<File>>,
    path: PathBuf,
}

enum Message {
    Part(Part),
    Ending(Ending),
}

impl Parts {
    fn read(&mut self) -> Result<Message> {
        let (message, is_last) = self.reader.read().map_err(|error| read_failed(&self.path, error))?;
        // The parser's error is dropped, since it could quote a secret.
        let unreadable = |_| {
            let message =
                format!("the backup `{}` holds something that this Kitbag cannot read", self.path.display());
            Error::new(ErrorCode::NewerFormat, message).with_hint("upgrade Kitbag")
        };
        if is_last {
            return serde_json::from_slice(&message).map(Message::Ending).map_err(unreadable);
        }
        serde_json::from_slice::<StoredPart>(&message).map_err(unreadable)?.into_part().map(Message::Part)
    }
}

#[async_trait]
impl Export for Parts {
    async fn next(&mut self) -> Result<Option<Part>> {
        Ok(match self.read()? {
            Message::Part(part) => Some(part),
            Message::Ending(_) => None,
        })
    }
}

fn is_replaceable(path: &Path) -> io::Result<bool> {
    match fs::metadata(path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => Ok(true),
        Err(error) => Err(error),
        Ok(found) => {
            Ok(found.is_file() && (found.len() == 0 || encryption::starts_as_backup(&mut File::open(path)?)?))
        }
    }
}

fn write_failed(path: &Path, error: &io::Error) -> Error {
    Error::new(ErrorCode::Io, format!("cannot write `{}`: {error}", path.display()))
        .with_hint("check that its folder exists, that you may write there, and that the disk has room")
}

fn read_failed(path: &Path, error: ReadError) -> Error {
    let path = path.display();
    let (code, message, hint) = match error {
        ReadError::NotABackup => {
            (ErrorCode::InvalidFile, format!("`{path}` is not a Kitbag backup"), "check the path")
        }
        ReadError::NewerFormat(found) => (
            ErrorCode::NewerFormat,
            format!("the backup `{path}` has format {found}, and this Kitbag reads up to format {FORMAT}"),
            "upgrade Kitbag",
        ),
        ReadError::WrongPassphrase => (
            ErrorCode::Vault,
            format!("the passphrase does not open `{path}`"),
            "give the one that the backup was made with; if this is it, the start of the file is damaged",
        ),
        ReadError::Damaged => (
            ErrorCode::InvalidFile,
            format!("the backup `{path}` is damaged or cut short"),
            "copy it again, or use another backup",
        ),
        ReadError::Io(error) => (
            ErrorCode::Io,
            format!("cannot read `{path}`: {error}"),
            match error.kind() {
                io::ErrorKind::NotSeekable => "save it as a file first, since a backup is read twice",
                _ => "check the path and its permissions",
            },
        ),
    };
    Error::new(code, message).with_hint(hint)
}
