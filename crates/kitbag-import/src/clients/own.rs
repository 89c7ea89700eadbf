//! Kitbag's own entry in a client's config.

use std::{
    collections::{BTreeMap, BTreeSet},
    time::Duration,
};

use kitbag_core::{Limits, McpSource, McpTransport, Result};

use super::{Client, Rule, entry, rules, suspect};
use crate::{
    Format, decode_text,
    document::{Document, Node},
};

/// The name of the entry that Kitbag writes.
pub const OWN_NAME: &str = "kitbag";

/// An entry that starts Kitbag, or that reaches a team server under Kitbag's name.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct OwnEntry {
    /// Its name in the config.
    pub name: String,
    /// The keys that lead to it.
    pub keys: Vec<String>,
    /// The team server's URL. An entry with one has no program, arguments or variables.
    pub url: Option<String>,
    /// The program.
    pub command: String,
    /// Its arguments.
    pub args: Vec<String>,
    /// The variables `KITBAG_HOME` and `KITBAG_VAULT_KEY_FILE`, where it sets them.
    pub env: BTreeMap<String, String>,
    /// The names of all the variables that it sets.
    pub variables: BTreeSet<String>,
    /// The names of the variables and headers whose value is a secret, written out.
    pub secrets: Vec<String>,
    /// The variables that the entry tells Codex to pass on.
    pub passed: Vec<String>,
    /// How long the entry tells the client to wait for a call.
    pub timeout: Option<Duration>,
    /// Whether the client starts it.
    pub enabled: bool,
    /// The rules that stand in the entry itself.
    pub rules: Vec<Rule>,
}

impl OwnEntry {
    /// The variables that say where Kitbag's state is, and hold no secret.
    pub const VARIABLES: [&str; 2] = ["KITBAG_HOME", "KITBAG_VAULT_KEY_FILE"];

    /// The loadout that it serves.
    pub fn loadout(&self) -> Option<&str> {
        self.option("--loadout")
    }

    /// The value that its arguments give to `flag`.
    pub fn option(&self, flag: &str) -> Option<&str> {
        self.args.iter().enumerate().find_map(|(index, arg)| match arg.strip_prefix(flag)? {
            "" => self.args.get(index + 1).map(String::as_str),
            rest => rest.strip_prefix('='),
        })
    }

    /// Whether the entry starts Kitbag through another program, such as a sandbox.
    #[doc(hidden)]
    pub fn is_wrapped(&self) -> bool {
        self.url.is_none() && !is_kitbag(&self.command)
    }

    pub(super) fn of(keys: &[String], node: &Node) -> Option<Self> {
        let name = keys.last().map_or("", String::as_str);
        let is_zeds = keys.first().is_some_and(|section| section == Client::Zed.section());
        let words = command_line(node);
        let url = entry::URL_KEYS
            .iter()
            .find_map(|key| node.text_of(key))
            .filter(|_| words.is_empty() && name == OWN_NAME);
        let (command, args) = words.split_first().unwrap_or((&"", &[]));
        let starts_kitbag = (name == OWN_NAME || is_kitbag(command)) && args.contains(&"serve");
        let env = environment(node).filter(|(name, _)| Self::VARIABLES.contains(name));
        let is_written_out =
            |value: &str| !value.starts_with(['$', '{']) && !value.contains("${") && !value.contains("{env:");
        let headers = ["headers", "http_headers"]
            .into_iter()
            .filter_map(|key| node.get(key))
            .flat_map(Node::object_members);
        let secrets = environment(node)
            .chain(headers.filter_map(|(name, value)| Some((name, value.as_text()?))))
            .filter(|(name, value)| is_written_out(value) && suspect::is_secret(name, value));
        (starts_kitbag || url.is_some()).then(|| Self {
            url: url.map(str::to_owned),
            name: name.to_owned(),
            keys: keys.to_vec(),
            command: (*command).to_owned(),
            args: args.iter().map(|&arg| arg.to_owned()).collect(),
            env: env.map(|(name, value)| (name.to_owned(), value.to_owned())).collect(),
            variables: environment(node).map(|(name, _)| name.to_owned()).collect(),
            secrets: secrets.map(|(name, _)| name.to_owned()).collect(),
            passed: entry::listed_variables(node).map(str::to_owned).collect(),
            timeout: if is_zeds { entry::zed_timeout(node) } else { entry::call_timeout(node) },
            enabled: is_enabled(node),
            rules: own_rules(name, node),
        })
    }
}

fn own_rules(name: &str, node: &Node) -> Vec<Rule> {
    let mut filters = McpSource::new(McpTransport::InProcess(name.to_owned()));
    // A malformed filter list yields no rule, and must not keep the entry from being recognised.
    let _ = entry::read_filters(node, &mut filters);
    rules::of_entry(name, node, &filters)
}

fn is_kitbag(command: &str) -> bool {
    let program = command.rsplit(['/', '\\']).next().unwrap_or(command).to_ascii_lowercase();
    program.strip_suffix(".exe").unwrap_or(&program) == OWN_NAME
}

/// The entries of `client`'s config that start Kitbag. It fails if the config does not parse.
pub fn own_entries(name: &str, bytes: &[u8], client: Client, limits: &Limits) -> Result<Vec<OwnEntry>> {
    let Some(document) = read_document(name, bytes, Some(client.format()), limits)? else {
        return Ok(Vec::new());
    };
    let mut own = Vec::new();
    for (section, entries) in sections(client, document.root()) {
        let keys = |name| -> Vec<_> { section.iter().copied().chain([name]).map(str::to_owned).collect() };
        own.extend(entries.into_iter().filter_map(|(name, node)| OwnEntry::of(&keys(name), node)));
    }
    Ok(own)
}

/// Entries by name, and the keys of the object that holds them.
pub(super) type Section<'a> = (Vec<&'a str>, Vec<(&'a str, &'a Node)>);

/// The sections in which `client` lists servers. OpenCode has two, `mcp` and `mcp.servers`, and `mcp` also holds the
/// setting `timeout`.
pub(super) fn sections(client: Client, root: &Node) -> Vec<Section<'_>> {
    let outer = client.section();
    let mut entries: Vec<_> = root.get(outer).into_iter().flat_map(Node::object_members).collect();
    let mut inner = None;
    if client == Client::OpenCode {
        let is_setting = |name: &str, node| matches!(name, "servers" | "timeout") && !entry::is_entry(node);
        let servers = entries.iter().find(|(name, node)| *name == "servers" && is_setting(name, node));
        inner = servers.map(|(_, node)| (vec![outer, "servers"], node.object_members().collect()));
        entries.retain(|(name, node)| !is_setting(name, node));
    }
    [(vec![outer], entries)].into_iter().chain(inner).collect()
}

/// Parses a config. Returns `None` for a file that is empty or only comments, which clients create and accept.
pub(super) fn read_document(
    name: &str,
    bytes: &[u8],
    format: Option<Format>,
    limits: &Limits,
) -> Result<Option<Document>> {
    let is_comment = |line: &str| line.is_empty() || line.starts_with("//") || line.starts_with('#');
    if decode_text(bytes).is_ok_and(|text| text.split(['\n', '\r']).map(str::trim).all(is_comment)) {
        return Ok(None);
    }
    Document::read(name, bytes, format, limits).map(Some)
}

/// The program and its arguments, in any client's shape.
pub(super) fn command_line(node: &Node) -> Vec<&str> {
    let Some(command) = node.get("command") else { return Vec::new() };
    let args = command.get("args").or_else(|| node.get("args")).map(Node::list_items).unwrap_or_default();
    let program = command.as_text().or_else(|| command.text_of("path"));
    program.into_iter().chain(command.list_items().iter().chain(args).filter_map(Node::as_text)).collect()
}

pub(super) fn environment(node: &Node) -> impl Iterator<Item = (&str, &str)> {
    let nested = node.get("command").and_then(|command| command.get("env"));
    let tables = [nested, node.get("env"), node.get("environment")].into_iter().flatten();
    tables.flat_map(Node::object_members).filter_map(|(name, value)| Some((name, value.as_text()?)))
}

pub(super) fn is_enabled(node: &Node) -> bool {
    node.flag("disabled") != Some(true) && node.flag("enabled") != Some(false)
}
