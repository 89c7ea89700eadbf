//! Finds plain-text secrets in an agent's config files, and in old copies of them.

use std::{
    collections::BTreeSet,
    fs,
    path::{Path, PathBuf},
};

use kitbag::{
    Limits,
    import::clients::{Client, secrets_in},
    setup::clients::{Places, plain_backups},
};

use super::finding::{Finding, Subject};

/// Findings name a secret, but never show its value. `projects` are searched as well as the ones that `client` knows.
pub(super) fn check(client: Client, places: &Places, projects: &[PathBuf], limits: &Limits) -> Vec<Finding> {
    let (subject, mut findings) = (Subject::Client(client.to_string()), Vec::new());
    let held = |file: &Path| {
        let secrets = secrets_in(&kitbag::read_document(file, limits).ok()?, client, limits).ok()?;
        let names: Vec<_> =
            secrets.iter().map(|(entry, secret)| format!("`{secret}` of `{entry}`")).collect();
        (!names.is_empty()).then(|| names.join(", "))
    };
    let mut report = |file: &Path, remedy: String| {
        let message = |names| format!("{} holds secrets in plain text: {names}", file.display());
        findings.extend(held(file).map(|names| subject.warning(message(names), remedy)));
    };
    for file in places.user_files(client) {
        report(&file, format!("run `kitbag import {client}`, and then `kitbag install {client} --replace`"));
    }
    for project in places.projects(client, limits).iter().chain(projects).collect::<BTreeSet<_>>() {
        for file in places.project_files(client, project).iter().filter(|file| file.is_file()) {
            let (file_name, folder) = (file.display(), project.display());
            report(
                file,
                format!(
                    "run `kitbag import {file_name}`, and then in {folder} `kitbag install {client} --replace --project`"
                ),
            );
        }
    }
    for file in clients_own_copies(client, places) {
        report(&file, format!("delete this copy, which {client} made"));
    }
    let configs: BTreeSet<_> =
        places.user_files(client).into_iter().chain([places.user_file(client)]).collect();
    for backup in configs.iter().flat_map(|config| plain_backups(config)).collect::<BTreeSet<_>>() {
        let held = held(&backup).map(|names| format!(", and holds {names}")).unwrap_or_default();
        findings.push(subject.warning(
            format!("the old backup {} is in plain text{held}", backup.display()),
            format!("delete it, once {client} works as it should"),
        ));
    }
    findings
}

/// Claude Code copies its config before it changes it.
fn clients_own_copies(client: Client, places: &Places) -> BTreeSet<PathBuf> {
    let folders =
        [places.settings_folder(client).join("backups"), places.user_file(client).with_file_name("")];
    let files =
        folders.iter().filter(|_| client == Client::ClaudeCode).flat_map(fs::read_dir).flatten().flatten();
    files
        .filter(|file| file.file_name().to_string_lossy().starts_with(".claude.json.backup"))
        .map(|file| file.path())
        .collect()
}
