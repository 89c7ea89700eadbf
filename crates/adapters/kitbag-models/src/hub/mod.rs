//! Fetches models from Hugging Face, into the cache that its own clients use.

mod cache;
mod download;

use std::path::PathBuf;

use kitbag_core::{Error, ErrorCode, Result};
use kitbag_net::{Net, Url};
use kitbag_ports::SecretString;

use self::cache::Repository;
use crate::local::{CONFIG, Kind, OPTIONAL_FILES, TOKENIZER, WEIGHTS};

const ENDPOINT: &str = "https://huggingface.co";

/// A Hugging Face hub, and the folder that caches it.
#[derive(Clone, Debug)]
pub struct Hub {
    net: Net,
    endpoint: Url,
    cache: PathBuf,
    token: Option<SecretString>,
    is_offline: bool,
}

/// The progress of one file's download.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Downloaded {
    /// The file's name within its model.
    pub file: &'static str,
    /// The bytes so far.
    pub bytes: u64,
    /// The file's size, if the hub has stated it.
    pub total: Option<u64>,
}

type Progress<'a> = &'a mut (dyn FnMut(Downloaded) + Send);

impl Hub {
    /// The hub that this process's environment names. See [`Self::from_vars`].
    pub fn from_env(net: Net) -> Result<Self> {
        Self::from_vars(net, |name| std::env::var(name).ok())
    }

    /// Reads `HF_ENDPOINT`, `HF_HUB_CACHE`, `HF_HOME`, `HF_TOKEN`, `HF_TOKEN_PATH` and `HF_HUB_OFFLINE`.
    pub fn from_vars(net: Net, var: impl Fn(&str) -> Option<String>) -> Result<Self> {
        let var = |name: &str| var(name).map(|value| value.trim().to_owned()).filter(|it| !it.is_empty());
        let user = var(if cfg!(windows) { "USERPROFILE" } else { "HOME" }).map(PathBuf::from);
        let path = |name: &str| {
            var(name).map(|path| match (path.strip_prefix("~/"), &user) {
                (Some(rest), Some(user)) => user.join(rest),
                _ => PathBuf::from(path),
            })
        };
        let caches = path("XDG_CACHE_HOME").or_else(|| Some(user.as_ref()?.join(".cache")));
        let home = path("HF_HOME").or_else(|| Some(caches?.join("huggingface")));
        let cache = path("HF_HUB_CACHE").or_else(|| Some(home.as_ref()?.join("hub")));
        let cache = cache.and_then(|cache| std::path::absolute(cache).ok()).ok_or_else(|| {
            Error::new(ErrorCode::Usage, "there is no folder to keep models in").with_hint("set HF_HOME")
        })?;
        let token_file = path("HF_TOKEN_PATH").or_else(|| Some(home?.join("token")));
        let token = var("HF_TOKEN").or_else(|| std::fs::read_to_string(token_file?).ok());
        let endpoint = kitbag_net::parse_url(var("HF_ENDPOINT").as_deref().unwrap_or(ENDPOINT));
        let is_on = |value: String| ["1", "on", "yes", "true"].contains(&value.to_lowercase().as_str());
        Ok(Self {
            net,
            endpoint: endpoint.map_err(|error| error.context("HF_ENDPOINT"))?,
            cache,
            token: token.as_deref().map(str::trim).filter(|it| !it.is_empty()).map(SecretString::from),
            is_offline: var("HF_HUB_OFFLINE").is_some_and(is_on),
        })
    }

    /// Brings the newest files of the model `OWNER/NAME` into the cache, and gives their folder, for
    /// [`LocalModel::open`](crate::LocalModel::open).
    ///
    /// A kind of model that cannot run here is refused before its weights are fetched. Complete files are not fetched
    /// again. When offline, or if the hub cannot be reached, the cached model is returned.
    pub async fn pull(&self, name: &str, mut progress: impl FnMut(Downloaded) + Send) -> Result<PathBuf> {
        let repository = Repository::new(&self.cache, name)?;
        if self.is_offline {
            return repository.current().ok_or_else(|| {
                let message =
                    format!("`{name}` is not in {}, and HF_HUB_OFFLINE is set", self.cache.display());
                Error::new(ErrorCode::UnknownModel, message)
                    .with_hint("unset HF_HUB_OFFLINE, or name a folder that holds the model")
            });
        }
        let commit = match self.newest_commit(name).await {
            Err(error) if matches!(error.code(), ErrorCode::NotSent | ErrorCode::Timeout) => {
                let hint = "check the network and HF_ENDPOINT, or name a folder that holds the model";
                return repository.current().ok_or_else(|| error.with_hint(hint));
            }
            commit => commit?,
        };
        let _lock = repository.lock().await?;
        let folder = repository.snapshot(&commit);
        // The weights come last, so that a folder that has them has everything.
        for file in [CONFIG, TOKENIZER].into_iter().chain(OPTIONAL_FILES).chain([WEIGHTS]) {
            let path = folder.join(file);
            if cache::is_whole(&path, file) {
                continue;
            }
            if file != CONFIG {
                Kind::read(&folder)?;
            }
            match self.download(name, &commit, file, &path, &mut progress).await {
                Err(error) if error.code() == ErrorCode::UnknownModel && OPTIONAL_FILES.contains(&file) => {}
                fetched => fetched?,
            }
        }
        repository.set_current(&commit)?;
        Ok(folder)
    }
}
