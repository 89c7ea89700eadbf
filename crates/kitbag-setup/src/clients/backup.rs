//! Keeps the entries that were taken out of a config, so that they can be put back.

use std::{
    fmt, fs,
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag_core::{CredentialRef, Digest, ErrorCode, JsonText, OwnerId, Result, ToolId};
use kitbag_import::clients::{Rule, holds_secret};
use kitbag_ports::{CredentialStore, ExposeSecret, Record, SecretString, Shelf, StateStore, Write};
use serde::{Deserialize, Serialize};

use super::{Client, Places, copies::Addition, syntax::Cut};

const UNSEALED: Shelf = Shelf("configs");
const MOVES: Shelf = Shelf("moves");

/// An entry that was taken out of a file. It may hold tokens.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct RemovedEntry {
    pub(super) file: PathBuf,
    pub(super) cut: Cut,
}

/// What is remembered of a client's move behind Kitbag. It holds no secret.
#[derive(Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Moves {
    /// The tools whose entries were removed, so that rules which still name those entries can be carried over later.
    pub(super) tools: Vec<KnownAs>,
    /// The copies of rules, by file.
    pub(super) additions: Vec<(PathBuf, Addition)>,
}

/// The entry by which a client knew a tool.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct KnownAs {
    pub(super) server: String,
    pub(super) project: Option<PathBuf>,
    pub(super) tool: ToolId,
    /// The rules that were written in the entry.
    pub(super) rules: Vec<Rule>,
}

/// What has been taken out of one client's config.
///
/// The backup is sealed in the vault. If the vault has no key on this machine, and no entry holds a secret, the backup
/// goes to the state store instead.
#[derive(Clone)]
pub struct Backup {
    vault: Arc<dyn CredentialStore>,
    store: Arc<dyn StateStore>,
    reference: CredentialRef,
}

impl Backup {
    /// The backup of `client`'s config. Nothing is read yet.
    pub fn new(
        client: Client,
        places: &Places,
        vault: Arc<dyn CredentialStore>,
        store: Arc<dyn StateStore>,
    ) -> Result<Self> {
        // One client can have several folders, such as one for each account.
        let folder = Digest::of([places.settings_folder(client).as_os_str().as_encoded_bytes()]);
        // No tool's id has a colon, so no tool's references begin like this.
        Ok(Self { vault, store, reference: format!("config:{client}:{folder}").parse()? })
    }

    /// The entries, in the order in which they were taken out.
    pub(super) async fn entries(&self) -> Result<Vec<RemovedEntry>> {
        let owner = OwnerId::local();
        let text = match self.vault.get(&owner, &self.reference).await? {
            Some(sealed) => Some(JsonText::parse(sealed.secret.expose_secret())?),
            None => self.store.record(&owner, UNSEALED, self.reference.as_str()).await?,
        };
        text.as_ref().map_or(Ok(Vec::new()), Record::decode)
    }

    /// Changes the entries, under a lock that keeps other processes out.
    pub(super) async fn update(&self, change: impl FnOnce(&mut Vec<RemovedEntry>)) -> Result<()> {
        let owner = OwnerId::local();
        let _lock = self.vault.lock(&owner, &self.reference).await?;
        let mut entries = self.entries().await?;
        change(&mut entries);
        if entries.is_empty() {
            self.set_unsealed(None).await?;
            return self.vault.delete(&owner, &self.reference).await;
        }
        let text = entries.encode()?;
        let has_secrets = entries.iter().any(|entry| holds_secret(&entry.cut.text));
        match self.vault.set(&owner, &self.reference, &SecretString::from(text.as_str())).await {
            Ok(_) => self.set_unsealed(None).await,
            Err(error) if error.code() == ErrorCode::Vault && !has_secrets => {
                self.set_unsealed(Some(text)).await?;
                self.vault.delete(&owner, &self.reference).await
            }
            Err(error) => Err(error.context("the entries cannot be backed up")),
        }
    }

    pub(super) async fn moves(&self) -> Result<Moves> {
        let text = self.store.record(&OwnerId::local(), MOVES, self.reference.as_str()).await?;
        text.as_ref().map_or(Ok(Moves::default()), Record::decode)
    }

    pub(super) async fn set_moves(&self, moves: &Moves) -> Result<()> {
        let value = (*moves != Moves::default()).then(|| moves.encode()).transpose()?;
        let write = Write::Set { shelf: MOVES, key: self.reference.to_string(), value };
        self.store.write(&OwnerId::local(), vec![write]).await
    }

    async fn set_unsealed(&self, value: Option<JsonText>) -> Result<()> {
        let write = Write::Set { shelf: UNSEALED, key: self.reference.to_string(), value };
        self.store.write(&OwnerId::local(), vec![write]).await
    }
}

impl fmt::Debug for Backup {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Backup").field("reference", &self.reference).finish_non_exhaustive()
    }
}

/// The unencrypted copies that earlier versions left beside a config: `NAME.kitbag.bak`, `NAME.kitbag-2.bak`.
pub fn plain_backups(config: &Path) -> Vec<PathBuf> {
    let stem = config.file_stem().unwrap_or_default().to_string_lossy();
    let is_backup = |name: &str| {
        let rest = name.strip_prefix(&*stem).and_then(|rest| rest.strip_suffix(".bak"));
        let number = rest.and_then(|rest| rest.rsplit_once(".kitbag")).map(|(_, number)| number);
        number.is_some_and(|number| number.chars().all(|c| c == '-' || c.is_ascii_digit()))
    };
    let neighbours = config.parent().and_then(|folder| fs::read_dir(folder).ok()).into_iter().flatten();
    let backups = neighbours.flatten().filter(|file| is_backup(&file.file_name().to_string_lossy()));
    let mut backups: Vec<_> = backups.map(|file| file.path()).collect();
    backups.sort();
    backups
}
