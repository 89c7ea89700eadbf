//! A whole config: whose shape it has, and the servers in it.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
};

use kitbag_core::{
    Error, ErrorCode, Limits, Place, Result, SecretName, Source, SourceKind, ToolDefinition, Warning,
};
use secrecy::SecretString;

use super::{Client, OwnEntry, entry, ids_for, own::read_document, variables::Scope};
use crate::{
    decode_text,
    document::{Document, Node, Value},
};

/// What the references in a config are filled in from.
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
    /// What messages call it.
    pub name: String,
    /// Whose it is. Without one, its shape decides.
    pub client: Option<Client>,
    /// The folder that holds it.
    pub folder: Option<PathBuf>,
    /// What its relative paths start from. A user's config has none: they start wherever the agent works.
    pub project: Option<PathBuf>,
}

/// One server of a config.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Server {
    /// Its name there.
    pub name: String,
    /// The keys that lead to its entry.
    pub keys: Vec<String>,
    /// How it is reached. It holds no secret.
    pub source: Source,
    /// What the config says that it is.
    pub description: String,
    /// The values of those of its secrets that are known.
    pub secrets: BTreeMap<SecretName, SecretString>,
    /// Whether the client starts it.
    pub enabled: bool,
}

/// The servers of a config, other than Kitbag.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Config {
    /// Those that can be imported.
    pub servers: Vec<Server>,
    /// Why each of the others cannot.
    pub refused: Vec<Error>,
    /// What was lost of those that can.
    pub warnings: Vec<Warning>,
}

/// Reads a client's config, or a piece of one as a README shows it. One faulty entry spoils no other.
pub fn read_config(
    bytes: &[u8],
    origin: &Origin,
    around: &dyn Surroundings,
    limits: &Limits,
) -> Result<Config> {
    let mut config = Config::default();
    let read = read_document(&origin.name, bytes, origin.client, limits);
    let braced =
        with_braces(bytes).filter(|_| origin.client.is_none() && bytes.len() <= limits.document_bytes);
    let read = braced.map_or(read, |text| read_document(&origin.name, text.as_bytes(), None, limits));
    let Some(document) = read? else { return Ok(config) };
    let root = document.root();
    if !matches!(root.value, Value::Object(_)) {
        return Err(document.locate(no_servers()));
    }
    let client = origin.client.or_else(|| recognise(root));
    let inputs = root.get("inputs").or_else(|| root.get("mcp")?.get("inputs"));
    let inputs = inputs.map(Node::list_items).unwrap_or_default();
    let scope = Scope { client, origin, project: origin.project.as_deref(), inputs, around };
    let mut reader = Reader { document: &document, limits, config: &mut config };

    let section = client.map_or("mcpServers", Client::section);
    let here = root.get("projects").and_then(|projects| {
        projects.object_members().find(|(folder, _)| Path::new(folder) == around.working())
    });
    match root.get(section) {
        Some(_) => reader.section(&[section], scope)?,
        None if client == Some(Client::VsCode) && root.get("mcp").is_some() => {
            reader.section(&["mcp", "servers"], scope)?
        }
        None if client.is_some() => {}
        None if entry::is_entry(root) => reader.entry(Vec::new(), root, scope),
        None if root.object_members().any(|(_, node)| entry::is_entry(node)) => reader.section(&[], scope)?,
        None => return Err(document.locate(no_servers())),
    }
    if let Some((folder, _)) = here {
        reader.section(
            &["projects", folder, "mcpServers"],
            Scope { project: Some(around.working()), ..scope },
        )?;
    }
    let switched_off = here.and_then(|(_, project)| project.get("disabledMcpServers"));
    config.servers.iter_mut().for_each(|server| apply_switches(server, root, switched_off, client));
    Ok(config)
}

fn no_servers() -> Error {
    Error::new(ErrorCode::InvalidFile, "it lists no MCP servers in a shape that Kitbag knows").with_hint(
        "put them under `mcpServers`, each with a `command` or a `url`; a toolbox file is for `kitbag apply`",
    )
}

/// `"name": {…},`, as it is copied out of the middle of a file, made whole.
fn with_braces(bytes: &[u8]) -> Option<String> {
    let text = decode_text(bytes).ok()?;
    let (_, after) = text.trim_start().strip_prefix('"')?.split_once('"')?;
    after.trim_start().starts_with(':').then(|| format!("{{{text}\n}}"))
}

/// The client that alone has this shape.
fn recognise(root: &Node) -> Option<Client> {
    let has = |key| root.get(key).is_some();
    let entries = || root.get("mcpServers").into_iter().flat_map(Node::object_members);
    let uses = |key| entries().any(|(_, entry)| entry.get(key).is_some());
    if ["httpUrl", "includeTools", "excludeTools", "trust"].into_iter().any(uses) {
        Some(Client::Gemini)
    } else if has("mcpServers") {
        has("projects").then_some(Client::ClaudeCode)
    } else if root.get("mcp").and_then(|mcp| mcp.get("servers")).is_some_and(|it| !entry::is_entry(it)) {
        Some(Client::VsCode)
    } else {
        let is_section = |client: &Client| root.get(client.section()).is_some_and(|it| !entry::is_entry(it));
        let by_section =
            [Client::VsCode, Client::Codex, Client::Zed, Client::OpenCode].into_iter().find(is_section);
        by_section.or(has("projects").then_some(Client::ClaudeCode))
    }
}

/// Applies what a config says of a server outside its entry.
fn apply_switches(server: &mut Server, root: &Node, switched_off: Option<&Node>, client: Option<Client>) {
    let names = |list: &Node| list.list_items().iter().any(|name| name.as_text() == Some(&server.name));
    let list = |key| root.get("mcp")?.get(key).filter(|it| matches!(it.value, Value::List(_)));
    server.enabled &= !switched_off.is_some_and(names)
        && !list("excluded").is_some_and(names)
        && list("allowed").is_none_or(names);
    let tools = root.get("tools").filter(|_| client == Some(Client::OpenCode));
    let (Some(tools), SourceKind::Mcp(mcp)) = (tools, &mut server.source.kind) else { return };
    for (pattern, _) in tools.object_members().filter(|(key, _)| tools.flag(key) == Some(false)) {
        match pattern.strip_prefix(&server.name) {
            Some("*" | "_*") => server.enabled = false,
            rest => mcp.deny.extend(rest.and_then(|rest| rest.strip_prefix('_')?.parse().ok())),
        }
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
        let Some(section) = keys.iter().try_fold(self.document.root(), |node, key| node.get(key)) else {
            return Ok(());
        };
        if !matches!(section.value, Value::Object(_) | Value::Null) {
            let error = entry::mismatch(keys.last().unwrap_or(&""), section, "an object");
            return Err(error.with_place(self.place(keys, &Place::default())));
        }
        for (name, node) in section.object_members() {
            self.entry(keys.iter().chain([&name]).map(|&key| key.to_owned()).collect(), node, scope);
        }
        Ok(())
    }

    fn entry(&mut self, keys: Vec<String>, node: &Node, scope: Scope<'_>) {
        if OwnEntry::of(keys.last().map_or("", String::as_str), node).is_some() {
            return;
        }
        let checked = entry::read(keys.clone(), node, scope).and_then(|(server, remarks)| {
            for id in ids_for(&server.name).take(1) {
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
