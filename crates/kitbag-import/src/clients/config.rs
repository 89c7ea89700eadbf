//! Reads a whole config: which client's shape it has, and the servers in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kitbag_core::{
    Error, ErrorCode, Limits, Place, Remedy, Result, SecretName, Source, ToolDefinition, Warning,
};
use secrecy::SecretString;

use super::{
    Client, OwnEntry, Rule, entry, ids_for,
    own::{read_document, sections},
    variables::Scope,
};
use crate::{
    decode_text,
    document::{Document, Node, Value},
};

/// The environment and file system from which a config's references are resolved.
pub trait Surroundings {
    /// The value of an environment variable, unless it is unset or empty.
    fn variable(&self, name: &str) -> Option<&str>;
    /// The user's home folder.
    fn home(&self) -> &Path;
    /// The working folder.
    fn working(&self) -> &Path;
    /// Whether there is such a file.
    fn is_file(&self, path: &Path) -> bool;
    /// The content of a file, if it can be read.
    fn read(&self, path: &Path) -> Option<Vec<u8>>;
}

/// What is known of a config before it is read.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Origin {
    /// The config's name in messages.
    pub name: String,
    /// The client that the config belongs to. If this is `None`, the config's shape decides.
    pub client: Option<Client>,
    /// The folder that holds it.
    pub folder: Option<PathBuf>,
    /// The folder that relative paths start from. A user's config has none: its paths start wherever the agent works.
    pub project: Option<PathBuf>,
    /// Whether a client reads it only in that project.
    pub is_project_file: bool,
}

/// One server of a config.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Server {
    /// The server's name in the config.
    pub name: String,
    /// The keys that lead to its entry.
    pub keys: Vec<String>,
    /// How the server is reached. This holds no secret values.
    pub source: Source,
    /// The server's description in the config.
    pub description: String,
    /// The values of those of its secrets that are known.
    pub secrets: BTreeMap<SecretName, SecretString>,
    /// Whether the client starts it.
    pub enabled: bool,
    /// The only project in which the client has the server, or `None` if it has it everywhere.
    pub project: Option<PathBuf>,
    /// The projects in which the client leaves the server out.
    pub not_in: Vec<PathBuf>,
    /// The rules in its entry. Of two that fit one tool, the later wins.
    pub rules: Vec<Rule>,
    /// What keeps Kitbag from standing in for its entry.
    pub obstacles: Vec<Obstacle>,
    /// Whether the client tries the older HTTP+SSE transport if streamable HTTP fails.
    pub may_be_sse: bool,
}

/// Something that a client does for a server, and that cannot be carried over to Kitbag.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Obstacle {
    /// What it is, as a sentence.
    pub reason: String,
    /// Whether it restricts the server, so that serving the server without it would remove a protection.
    pub is_protection: bool,
}

impl Obstacle {
    /// An obstacle for this reason.
    pub fn new(reason: impl Into<String>, is_protection: bool) -> Self {
        Self { reason: reason.into(), is_protection }
    }
}

/// The servers of a config, other than Kitbag.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// The client that the config belongs to, if its origin or its shape shows that.
    pub client: Option<Client>,
    /// The servers that can be imported.
    pub servers: Vec<Server>,
    /// An error for each server that cannot be imported.
    pub refused: Vec<Error>,
    /// Warnings about the settings that the imported servers lose.
    pub warnings: Vec<Warning>,
}

/// Reads a client's config, or a fragment of one as a README shows it. A faulty entry does not affect the others.
pub fn read_config(
    bytes: &[u8],
    origin: &Origin,
    around: &dyn Surroundings,
    limits: &Limits,
) -> Result<Config> {
    let mut config = Config::default();
    let may_be_fragment = origin.client.is_none() && bytes.len() <= limits.document_bytes;
    let read = match with_braces(bytes).filter(|_| may_be_fragment) {
        Some(text) => read_document(&origin.name, text.as_bytes(), None, limits),
        None => read_document(&origin.name, bytes, origin.client.map(Client::format), limits),
    };
    let Some(document) = read? else { return Ok(config) };
    let root = document.root();
    if !matches!(root.value, Value::Object(_)) {
        return Err(document.locate(no_servers()));
    }
    let client = origin.client.or_else(|| recognise(root));
    let inputs = root.get("inputs").or_else(|| root.get("mcp")?.get("inputs"));
    let inputs = inputs.map(Node::list_items).unwrap_or_default();
    let (project, is_scoped) = (origin.project.as_deref(), origin.is_project_file);
    let scope = Scope { client, origin, project, is_scoped, arguments_of: None, root, inputs, around };
    config.client = client;
    let mut reader = Reader { document: &document, limits, config: &mut config };

    let section = client.map_or("mcpServers", Client::section);
    let is_flat = root.object_members().any(|(_, node)| entry::is_entry(node));
    match root.get(section) {
        Some(Node { value: Value::Object(_), .. }) if client == Some(Client::OpenCode) => {
            for (keys, entries) in sections(Client::OpenCode, root) {
                entries.into_iter().for_each(|(name, node)| reader.entry(&keys, Some(name), node, scope));
            }
        }
        Some(_) => reader.section(&[section], scope)?,
        None if client == Some(Client::VsCode) && root.get("mcp").is_some() => {
            reader.section(&["mcp", "servers"], scope)?
        }
        // The `.mcp.json` of a plugin for Claude Code has its entries at the top.
        None if is_flat && client == Some(Client::ClaudeCode) && project.is_some() => {
            reader.section(&[], scope)?
        }
        None if client.is_some() => {}
        None if entry::is_entry(root) => reader.entry(&[], None, root, scope),
        None if is_flat => reader.section(&[], scope)?,
        None => return Err(document.locate(no_servers())),
    }
    for (folder, _) in root.get("projects").into_iter().flat_map(Node::object_members) {
        let scope = Scope { project: Some(Path::new(folder)), is_scoped: true, ..scope };
        reader.section(&["projects", folder, "mcpServers"], scope)?;
    }
    note_shadows(&mut config.servers);
    Ok(config)
}

/// The folders that a client has worked in, from the `projects` key of one of its files. A file that does not parse
/// gives none.
pub fn known_projects(bytes: &[u8], limits: &Limits) -> Vec<PathBuf> {
    let Ok(Some(document)) = read_document("", bytes, None, limits) else { return Vec::new() };
    let projects = document.root().get("projects").into_iter().flat_map(Node::object_members);
    projects.map(|(folder, _)| PathBuf::from(folder)).filter(|folder| folder.is_absolute()).collect()
}

/// In a project that has a server of its own, the client leaves out the user's server of that name.
fn note_shadows(servers: &mut [Server]) {
    let mut projects = BTreeMap::<_, Vec<_>>::new();
    for server in &*servers {
        projects.entry(server.name.clone()).or_default().extend(server.project.clone());
    }
    for server in servers.iter_mut().filter(|server| server.project.is_none()) {
        server.not_in = projects.remove(&server.name).unwrap_or_default();
    }
}

fn no_servers() -> Error {
    Error::new(ErrorCode::InvalidFile, "it lists no MCP servers in a shape that Kitbag knows")
        .with_remedy_in(Remedy::ApplyToolboxFile, |step| {
            format!("put them under `mcpServers`, each with a `command` or a `url`; {step}")
        })
}

/// Wraps a fragment such as `"name": {…},`, copied from the middle of a file, in braces.
fn with_braces(bytes: &[u8]) -> Option<String> {
    let text = decode_text(bytes).ok()?;
    let (_, after) = text.trim_start().strip_prefix('"')?.split_once('"')?;
    after.trim_start().starts_with(':').then(|| format!("{{{text}\n}}"))
}

/// The client whose config has this shape, if only one client's does.
fn recognise(root: &Node) -> Option<Client> {
    let has = |key| root.get(key).is_some();
    let entries = || root.get("mcpServers").into_iter().flat_map(Node::object_members);
    let uses = |key| entries().any(|(_, entry)| entry.get(key).is_some());
    if ["httpUrl", "includeTools", "excludeTools", "trust"].into_iter().any(uses) {
        Some(Client::Gemini)
    } else if has("mcpServers") {
        has("projects").then_some(Client::ClaudeCode)
    } else if root.get("mcp").and_then(|mcp| mcp.get("servers")).is_some_and(|it| !entry::is_entry(it)) {
        let mut entries = root.at(&["mcp", "servers"]).into_iter().flat_map(Node::object_members);
        let is_opencode = entries.any(|(_, entry)| matches!(entry.text_of("type"), Some("local" | "remote")));
        Some(if is_opencode { Client::OpenCode } else { Client::VsCode })
    } else {
        let is_section = |client: &Client| root.get(client.section()).is_some_and(|it| !entry::is_entry(it));
        let by_section =
            [Client::VsCode, Client::Codex, Client::Zed, Client::OpenCode].into_iter().find(is_section);
        by_section.or(has("projects").then_some(Client::ClaudeCode))
    }
}

struct Reader<'a> {
    document: &'a Document,
    limits: &'a Limits,
    config: &'a mut Config,
}

impl Reader<'_> {
    fn place(&self, keys: &[impl AsRef<str>], inner: &Place) -> Place {
        let mut place = Place::default();
        place.path = keys.iter().map(|key| key.as_ref().into()).chain(inner.path.iter().cloned()).collect();
        self.document.place(&place)
    }

    fn section(&mut self, keys: &[&str], scope: Scope<'_>) -> Result<()> {
        let Some(section) = self.document.root().at(keys) else {
            return Ok(());
        };
        if !matches!(section.value, Value::Object(_) | Value::Null) {
            let error = entry::mismatch(keys.last().unwrap_or(&""), section, "an object");
            return Err(error.with_place(self.place(keys, &Place::default())));
        }
        for (name, node) in section.object_members() {
            self.entry(keys, Some(name), node, scope);
        }
        Ok(())
    }

    fn entry(&mut self, section: &[&str], name: Option<&str>, node: &Node, scope: Scope<'_>) {
        let keys: Vec<_> = section.iter().copied().chain(name).map(str::to_owned).collect();
        if OwnEntry::of(&keys, node).is_some() {
            return;
        }
        let checked = entry::read(keys.clone(), node, scope).and_then(|(server, remarks)| {
            if let Some(id) = ids_for(&server.name).next() {
                let checked = ToolDefinition::new(id, server.source.clone()).check(self.limits);
                checked.map_err(|error| error.with_place(Place::default()))?;
            }
            Ok((server, remarks))
        });
        match checked {
            Ok((server, remarks)) => {
                let place = self.place(&keys, &Place::default());
                self.config
                    .warnings
                    .extend(remarks.into_iter().map(|it| Warning::new(it).with_place(place.clone())));
                self.config.servers.push(server);
            }
            Err(error) => {
                let place = self.place(&keys, error.place());
                self.config.refused.push(error.with_place(place));
            }
        }
    }
}
