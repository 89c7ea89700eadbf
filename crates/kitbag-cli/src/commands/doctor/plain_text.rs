//! Finds the secrets that are written out in an agent's config, and in old copies of it.

use std::path::Path;

use kitbag::{
    Limits,
    import::clients::{Client, Origin, Surroundings, read_config},
    setup::clients::plain_backups,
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
pub(super) fn check(client: Client, file: &Path, working: &Path, limits: &Limits) -> Vec<Finding> {
    let subject = Subject::Client(client.to_string());
    let secrets_in = |file: &Path| secrets(client, file, working, limits).filter(|names| !names.is_empty());
    let mut findings = Vec::from_iter(secrets_in(file).map(|names| {
        subject.warning(
            format!("{} holds secrets in plain text: {names}", file.display()),
            format!("run `kitbag import {client}`, and then `kitbag install {client} --replace`"),
        )
    }));
    for backup in plain_backups(file) {
        let held = secrets_in(&backup).map(|names| format!(", and holds {names}")).unwrap_or_default();
        findings.push(subject.warning(
            format!("the old backup {} is in plain text{held}", backup.display()),
            format!("delete it, once {client} works as it should"),
        ));
    }
    findings
}

fn secrets(client: Client, file: &Path, working: &Path, limits: &Limits) -> Option<String> {
    let mut origin = Origin::default();
    origin.client = Some(client);
    let config =
        read_config(&kitbag::read_document(file, limits).ok()?, &origin, &Bare(working), limits).ok()?;
    let names: Vec<_> = (config.servers.iter())
        .flat_map(|server| server.secrets.keys().map(|name| format!("`{name}` of `{}`", server.name)))
        .collect();
    Some(names.join(", "))
}
