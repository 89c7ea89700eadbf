//! The secrets that are written out in a config.

use std::{collections::HashSet, path::Path};

use kitbag_core::{Limits, Result};

use super::{
    Client, Origin, OwnEntry, Surroundings,
    own::{read_document, sections},
    read_config, suspect,
};
use crate::document::{Node, Value};

/// Surroundings in which no variable is set and no file exists, so any secret's value must come from the config itself.
struct EmptySurroundings;

impl Surroundings for EmptySurroundings {
    fn variable(&self, _: &str) -> Option<&str> {
        None
    }

    fn home(&self) -> &Path {
        Path::new("/")
    }

    fn working(&self) -> &Path {
        Path::new("/")
    }

    fn is_file(&self, _: &Path) -> bool {
        false
    }

    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }
}

/// Lists the secrets that a config holds in plain text, as pairs of an entry's name and a secret's name. Entries that
/// cannot be imported are searched too. Kitbag's own entry is not: see [`OwnEntry::secrets`].
pub fn secrets_in(bytes: &[u8], client: Client, limits: &Limits) -> Result<Vec<(String, String)>> {
    let origin = Origin { client: Some(client), project: Some("/".into()), ..Origin::default() };
    let servers = read_config(bytes, &origin, &EmptySurroundings, limits)?.servers;
    let mut found = Vec::new();
    for server in &servers {
        found.extend(server.secrets.keys().map(|secret| (server.name.clone(), secret.to_string())));
    }
    let Some(document) = read_document("", bytes, Some(client.format()), limits)? else { return Ok(found) };
    let root = document.root();
    let projects =
        root.get("projects").into_iter().flat_map(Node::object_members).map(|(_, project)| project);
    let entries = [root]
        .into_iter()
        .chain(projects)
        .flat_map(|node| sections(client, node))
        .flat_map(|(_, entries)| entries);
    let imported: HashSet<_> = servers.iter().map(|server| server.name.as_str()).collect();
    for (name, entry) in entries.filter(|(name, entry)| OwnEntry::of(&[(*name).to_owned()], entry).is_none())
    {
        // `read_config` has already covered an imported entry, except for its `oauth` settings.
        let unread = if imported.contains(name) { entry.get("oauth") } else { Some(entry) };
        if let Some(node) = unread {
            search("", node, &mut |secret| found.push((name.to_owned(), secret.to_owned())));
        }
    }
    Ok(found)
}

fn search(key: &str, node: &Node, found: &mut dyn FnMut(&str)) {
    match &node.value {
        Value::Object(members) => members.iter().for_each(|(key, member)| search(key, member, found)),
        Value::List(items) if key != "env_vars" => items.iter().for_each(|item| search(key, item, found)),
        Value::String(text) => {
            let is_reference =
                ["${", "{env:", "{file:"].iter().any(|mark| text.contains(mark)) || text.starts_with('$');
            if !is_reference
                && !key.ends_with("_env_var")
                && !key.ends_with("Id")
                && !key.ends_with("_id")
                && suspect::is_secret(key, text)
            {
                found(key);
            }
        }
        _ => {}
    }
}
