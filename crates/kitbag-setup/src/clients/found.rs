//! Reading the configs that are to be imported.

use std::{
    collections::{BTreeMap, BTreeSet},
    path::{Path, PathBuf},
};

use kitbag_core::{Error, ErrorCode, Limits, Result, Warning};
use kitbag_import::clients::{Config, Obstacle, Origin, Surroundings, read_config};

use super::{Client, Places, rulebook::Rulebook, sameness};
use crate::files::{read_if_present, real};

/// The most that is read of a file that a config refers to.
const MAX_REFERENCED_BYTES: usize = 1 << 20;

/// A config that has been read.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Found {
    /// A short name for the config: the name of its client or of its file.
    pub label: String,
    /// The client whose user file it is.
    pub client: Option<Client>,
    /// Its file, or `stdin`.
    pub path: PathBuf,
    /// Its servers, with what the client's other files say of them.
    pub config: Config,
}

impl Found {
    /// The user files of `client`.
    pub fn of_client(client: Client, places: &Places, limits: &Limits) -> Result<Vec<Self>> {
        let mut files = Vec::new();
        for path in places.user_files(client) {
            files.extend(read_if_present(&path, limits)?.map(|bytes| (path, bytes)));
        }
        Self::of_user_files(client, files, places, limits)
    }

    pub(super) fn of_user_files(
        client: Client,
        files: Vec<(PathBuf, Vec<u8>)>,
        places: &Places,
        limits: &Limits,
    ) -> Result<Vec<Self>> {
        if files.is_empty() {
            return Ok(Vec::new());
        }
        let (rulebook, mut all) = (Rulebook::read(client, &[], places, limits), Vec::new());
        let projects = Self::of_known_projects(client, places, limits);
        for (path, bytes) in files {
            let config = read_config(&bytes, &origin(&path, Some(client), None), places, limits)?;
            let mut found = Self { label: client.to_string(), client: Some(client), path, config };
            found.exclude_shadowed(&projects, client);
            all.push(found.with_rules(&rulebook, false));
        }
        Ok(all)
    }

    /// Excludes each of the user's servers from the projects that define a different server of the same name, as the
    /// client does.
    fn exclude_shadowed(&mut self, projects: &[Self], client: Client) {
        let mut by_name = BTreeMap::<_, Vec<_>>::new();
        for (found, server) in
            projects.iter().flat_map(|it| it.config.servers.iter().map(move |server| (it, server)))
        {
            by_name.entry(&server.name).or_default().push((&found.path, server));
        }
        for server in self.config.servers.iter_mut().filter(|server| server.project.is_none()) {
            for (path, theirs) in by_name.get(&server.name).into_iter().flatten() {
                if sameness::is_same_entry(server, theirs) {
                    continue;
                }
                server.not_in.extend(theirs.project.clone());
                // These two clients merge a project's entry over the user's, key by key.
                if matches!(client, Client::Codex | Client::OpenCode) {
                    let reason = format!("the entry of that name in {} builds on it", path.display());
                    server.obstacles.push(Obstacle::new(reason, false));
                }
            }
        }
    }

    /// The readable project configs of `client`: in the current project, and in the others that the client remembers.
    pub fn of_known_projects(client: Client, places: &Places, limits: &Limits) -> Vec<Self> {
        Self::of_projects(&Rulebook { client, files: Vec::new() }, &[], places, limits)
            .into_iter()
            .flatten()
            .collect()
    }

    /// The files that `client` has in the projects that it knows, and in `more`.
    pub(super) fn of_projects(
        rulebook: &Rulebook,
        more: &[PathBuf],
        places: &Places,
        limits: &Limits,
    ) -> Vec<Result<Self>> {
        let (client, mut all) = (rulebook.client, Vec::new());
        for project in places.projects(client, limits).iter().chain(more).collect::<BTreeSet<_>>() {
            for path in places.project_files(client, project).into_iter().filter(|path| path.is_file()) {
                let found = read_if_present(&path, limits).and_then(|bytes| {
                    Self::of_bytes(
                        &path,
                        &path,
                        &bytes.unwrap_or_default(),
                        Some((client, project)),
                        places,
                        limits,
                    )
                });
                all.push(found.map(|found| found.with_rules(rulebook, true)));
            }
        }
        all
    }

    /// Reads any config file. Its location decides which client it belongs to, or failing that its shape.
    pub fn of_file(named: &Path, places: &Places, limits: &Limits) -> Result<Self> {
        let path = places.working().join(named);
        // Only the folder is resolved, since the file itself may be a link into a folder of dotfiles.
        let path = path
            .parent()
            .zip(path.file_name())
            .map_or(path.clone(), |(folder, name)| real(folder).join(name));
        let bytes = read_if_present(&path, limits)?.ok_or_else(|| {
            Error::new(ErrorCode::InvalidFile, format!("{} does not exist", named.display()))
                .with_hint("check the path")
        })?;
        let mut clients = Client::ALL.iter().copied();
        let is_users =
            |client: &Client| places.user_files(*client).iter().any(|file| real(file) == real(&path));
        if let Some(client) = clients.clone().find(is_users) {
            return Ok(Self::of_user_files(client, vec![(path, bytes)], places, limits)?.remove(0));
        }
        let folders: Vec<_> = path.ancestors().skip(1).take(2).collect();
        let known = clients.find_map(|client| {
            let project =
                folders.iter().rev().find(|folder| places.project_files(client, folder).contains(&path))?;
            Some((client, *project))
        });
        let found = Self::of_bytes(named, &path, &bytes, known, places, limits)?;
        Ok(match known {
            Some((client, project)) => {
                found.with_rules(&Rulebook::read(client, &[project.to_owned()], places, limits), true)
            }
            None => found.with_own_rules(&bytes, limits),
        })
    }

    /// A pasted config, or a piece of one.
    pub fn of_snippet(bytes: &[u8], places: &Places, limits: &Limits) -> Result<Self> {
        let origin = origin(Path::new("stdin"), None, Some(places.working()));
        let config = read_config(bytes, &origin, places, limits)?;
        Ok(Self { path: origin.name.clone().into(), label: origin.name, client: None, config }
            .with_own_rules(bytes, limits))
    }

    /// Parses a config that is not a user file. `known` is its client and project, if its location shows them.
    fn of_bytes(
        named: &Path,
        path: &Path,
        bytes: &[u8],
        known: Option<(Client, &Path)>,
        places: &Places,
        limits: &Limits,
    ) -> Result<Self> {
        let (client, project) = known.unzip();
        let mut origin = origin(path, client, project.or(path.parent()));
        origin.name = named.display().to_string();
        // A plugin's file has the same name as a project's, but its servers apply in every project.
        let is_plugin = path.with_file_name(".claude-plugin").is_dir()
            || kitbag_import::decode_text(bytes).is_ok_and(|text| text.contains("${CLAUDE_PLUGIN_ROOT}"));
        origin.is_project_file = known.is_some() && !is_plugin;
        let config = read_config(bytes, &origin, places, limits)?;
        Ok(Self { label: origin.name, client: None, path: path.to_owned(), config })
    }

    fn with_own_rules(self, bytes: &[u8], limits: &Limits) -> Self {
        // Of the clients whose configs have only `mcpServers` to go by, only Gemini keeps rules in the same file.
        let rulebook =
            Rulebook::of_config(self.config.client.unwrap_or(Client::Gemini), &self.path, bytes, limits);
        self.with_rules(&rulebook, false)
    }

    /// Applies the client's rules to each server, and refuses the servers of projects that no longer exist.
    fn with_rules(mut self, rulebook: &Rulebook, is_project_file: bool) -> Self {
        let Config { servers, refused, warnings, .. } = &mut self.config;
        servers.retain_mut(|server| {
            if let Some(gone) = server.project.as_ref().filter(|project| !project.is_dir()) {
                let message =
                    format!("`{}` is of the project {}, which does not exist", server.name, gone.display());
                refused.push(
                    Error::new(ErrorCode::InvalidFile, message)
                        .with_hint("take the entry out, if the project is gone"),
                );
                return false;
            }
            server.project = server.project.as_deref().map(real);
            rulebook.apply_to(server, is_project_file);
            server.not_in = server.not_in.iter().filter(|it| it.is_dir()).map(|it| real(it)).collect();
            true
        });
        let unreadable = rulebook.files.iter().filter(|file| file.path != self.path && !servers.is_empty());
        let unreadable = unreadable.filter_map(|file| file.content.as_ref().err());
        warnings.extend(unreadable.map(|error| Warning::new(format!("some rules are unknown: {error}"))));
        self
    }

    /// Passes `variable` to the program of every server, or only of the one named `server`, as its client did. Returns
    /// whether there is such a program.
    pub fn pass_on(&mut self, server: Option<&str>, variable: &str, places: &Places) -> Result<bool> {
        let mut is_passed = false;
        for entry in self.config.servers.iter_mut().filter(|entry| entry.source.process().is_some()) {
            let id = kitbag_import::clients::ids_for(&entry.name).next();
            if server.is_none_or(|server| server == entry.name || id.is_some_and(|id| id.as_str() == server))
            {
                entry.pass_on(variable, places.variable(variable))?;
                is_passed = true;
            }
        }
        Ok(is_passed)
    }

    /// Makes the servers of single projects available in all. Their programs still run in their projects.
    pub fn for_every_project(&mut self) {
        self.config.servers.iter_mut().for_each(|server| server.project = None);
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
        if path.is_file() { read_if_present(path, &limits).ok().flatten() } else { None }
    }
}
