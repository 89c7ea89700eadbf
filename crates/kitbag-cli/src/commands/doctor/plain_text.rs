//! Finds the secrets that are written out in an agent's config.

use std::path::Path;

use kitbag::{
    Limits,
    import::clients::{Client, Origin, Surroundings, read_config},
};

use super::finding::{Finding, Subject};

/// No variable is set and no file exists, so a secret that has a value has it from the config itself.
struct Bare<'a>(&'a Path);

impl Surroundings for Bare<'_> {
    fn variable(&self, _: &str) -> Option<&str> {
        None
    }

    fn home(&self) -> &Path {
        self.0
    }

    fn working(&self) -> &Path {
        self.0
    }

    fn is_file(&self, _: &Path) -> bool {
        false
    }

    fn read(&self, _: &Path) -> Option<Vec<u8>> {
        None
    }
}

/// It names the secrets, and never shows a value.
pub(super) fn check(client: Client, file: &Path, working: &Path, limits: &Limits) -> Option<Finding> {
    let mut origin = Origin::default();
    origin.client = Some(client);
    let config =
        read_config(&kitbag::read_document(file, limits).ok()?, &origin, &Bare(working), limits).ok()?;
    let names: Vec<_> = (config.servers.iter())
        .flat_map(|server| server.secrets.keys().map(|name| format!("`{name}` of `{}`", server.name)))
        .collect();
    (!names.is_empty()).then(|| {
        Subject::Client(client.to_string()).warning(
            format!("{} holds secrets in plain text: {}", file.display(), names.join(", ")),
            format!("run `kitbag import {client}`, and then `kitbag install {client} --replace`"),
        )
    })
}
