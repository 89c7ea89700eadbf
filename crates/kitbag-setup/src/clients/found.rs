//! Reading the configs that are to be imported.

use std::path::{Path, PathBuf};

use kitbag_core::{Error, ErrorCode, Limits, Result};
use kitbag_import::clients::{Config, Origin, Surroundings, read_config};

use super::{Client, Places, installation::read};

/// The most that is read of a file that a config refers to.
const MAX_REFERENCED_BYTES: usize = 1 << 20;

/// One config, read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// A short name for it: its client's, or its file's.
    pub label: String,
    /// The client whose user file it is.
    pub client: Option<Client>,
    /// Its servers.
    pub config: Config,
}

impl Found {
    /// The user file of `client`, if there is one.
    pub fn of_client(client: Client, places: &Places, limits: &Limits) -> Result<Option<Self>> {
        let path = places.user_file(client);
        let Some(bytes) = read(&path, limits)? else { return Ok(None) };
        let config = read_config(&bytes, &origin(&path, Some(client), None), places, limits)?;
        Ok(Some(Self { label: client.to_string(), client: Some(client), config }))
    }

    /// Any file. Its place says whose it is, or else its shape does.
    pub fn of_file(named: &Path, places: &Places, limits: &Limits) -> Result<Self> {
        let missing = || {
            Error::new(ErrorCode::InvalidFile, format!("{} does not exist", named.display()))
                .with_hint("check the path")
        };
        let path: PathBuf = places.working().join(named).components().collect();
        if let Some(client) = Client::ALL.iter().copied().find(|&client| places.user_file(client) == path) {
            return Self::of_client(client, places, limits)?.ok_or_else(missing);
        }
        let bytes = read(&path, limits)?.ok_or_else(missing)?;
        let is_project_file = |client: Client, folder: &Path| {
            Places::new(places.home(), folder, []).project_file(client).is_some_and(|file| file == path)
        };
        let mut projects = path.ancestors().skip(1).take(2);
        let known = projects.find_map(|folder| {
            Client::ALL.iter().copied().find(|&client| is_project_file(client, folder)).zip(Some(folder))
        });
        let (client, project) = known.unzip();
        let mut origin = origin(&path, client, project.or(path.parent()));
        origin.name = named.display().to_string();
        let config = read_config(&bytes, &origin, places, limits)?;
        Ok(Self { label: origin.name, client: None, config })
    }

    /// A pasted config, or a piece of one.
    pub fn of_snippet(bytes: &[u8], places: &Places, limits: &Limits) -> Result<Self> {
        let origin = origin(Path::new("stdin"), None, Some(places.working()));
        let config = read_config(bytes, &origin, places, limits)?;
        Ok(Self { label: origin.name, client: None, config })
    }
}

fn origin(path: &Path, client: Option<Client>, project: Option<&Path>) -> Origin {
    let mut origin = Origin::default();
    (origin.name, origin.client) = (path.display().to_string(), client);
    (origin.folder, origin.project) = (path.parent().map(Path::to_owned), project.map(Path::to_owned));
    origin
}

impl Surroundings for Places {
    fn variable(&self, name: &str) -> Option<&str> {
        self.variable(name)
    }

    fn home(&self) -> &Path {
        self.home()
    }

    fn working(&self) -> &Path {
        self.working()
    }

    fn is_file(&self, path: &Path) -> bool {
        path.is_file()
    }

    fn read(&self, path: &Path) -> Option<Vec<u8>> {
        let mut limits = Limits::default();
        limits.document_bytes = MAX_REFERENCED_BYTES;
        path.is_file().then(|| read(path, &limits).ok()?)?
    }
}
