//! Checks what Kitbag itself keeps: the store, the vault, the project and the loadouts.

use kitbag::{Catalog, Home, Toolbox, ViewRequest, setup::project::Trust};

use super::finding::{Finding, Subject};
use crate::{commands::list, context::Context, output::count};

pub(super) fn store(home: &Home, catalog: &Catalog) -> Vec<Finding> {
    let folder = home.path().display();
    let tools = count(catalog.tools().len(), "tool");
    let (revision, place) = (catalog.revision(), home.store_place());
    let mut findings = vec![Subject::Store.ok(format!("{tools} at revision {revision}, in {place}"))];
    if is_open_to_others(home) {
        let remedy = format!("run `chmod 700 \"{folder}\"`");
        findings.push(Subject::Store.warning("other users can look into its folder", remedy));
    }
    findings
}

#[cfg(unix)]
fn is_open_to_others(home: &Home) -> bool {
    use std::os::unix::fs::PermissionsExt;
    home.path().metadata().is_ok_and(|folder| folder.permissions().mode() & 0o077 != 0)
}

#[cfg(not(unix))]
fn is_open_to_others(_: &Home) -> bool {
    false
}

pub(super) async fn vault(home: &Home) -> Finding {
    let health = match home.vault().check().await {
        Ok(health) => health,
        Err(error) => return Subject::Vault.failed(&error),
    };
    if let Some(problem) = &health.problem {
        return Subject::Vault.failed(problem);
    }
    let place = home.key_place();
    if health.exists {
        return Subject::Vault.ok(format!("every secret opens; the key is kept in {place}"));
    }
    match home.check_key_place().await {
        Ok(()) => Subject::Vault.ok(format!("no secrets yet; the key is kept in {place}")),
        Err(error) => Subject::Vault.warning(
            format!("no secret can be stored: {error}"),
            error.hint().unwrap_or("run `kitbag vault init --key-file FILE`"),
        ),
    }
}

pub(super) async fn project(context: &Context) -> Option<Finding> {
    let status = match context.project_status().await {
        Ok(status) => status?,
        Err(error) => return Some(Subject::Project.failed(&error)),
    };
    let file = status.file.display();
    let unlocked: Vec<_> = status.unlocked.iter().map(|id| format!("`{id}`")).collect();
    let (fault, command) = match (status.trust, status.has_lock) {
        (Trust::Untrusted, _) => ("is not trusted, so its tools are left out".to_owned(), "trust"),
        (Trust::Changed, _) => ("or its lock has changed, so its tools are left out".to_owned(), "trust"),
        _ if unlocked.is_empty() => return Some(Subject::Project.ok(format!("{file} is trusted"))),
        (_, true) => (format!("has a lock that is out of date for {}", unlocked.join(", ")), "lock"),
        (_, false) => ("has no lock, so teammates may get other grants".to_owned(), "lock"),
    };
    Some(Subject::Project.warning(format!("{file} {fault}"), format!("run `kitbag {command}`")))
}

/// Reports only problems, and nothing if all is well.
pub(super) async fn audit_log(toolbox: &Toolbox) -> Option<Finding> {
    toolbox.check_audit_log().await.err().map(|error| Subject::Store.failed(&error))
}

/// Reports only problems, and nothing if all is well.
pub(super) async fn runs(toolbox: &Toolbox, context: &Context) -> Vec<Finding> {
    match crate::commands::worker::problems(toolbox, context).await {
        Ok(problems) => {
            problems.into_iter().map(|(fault, step)| Subject::Runs.warning(fault, step)).collect()
        }
        Err(error) => vec![Subject::Runs.failed(&error)],
    }
}

pub(super) async fn loadouts(toolbox: &Toolbox, catalog: &Catalog) -> Vec<Finding> {
    let mut findings = Vec::new();
    for (name, loadout) in catalog.loadouts() {
        let subject = Subject::Loadout(name.to_string());
        let view = toolbox.prepare(ViewRequest::named(name.clone())).await;
        findings.push(match (view, catalog.check_loadout(loadout)) {
            (Err(error), _) => subject.failed(&error),
            (_, Err(stale)) => {
                subject.warning(stale, format!("see `kitbag loadout show {name}`, and set it again"))
            }
            (Ok(view), Ok(())) => subject.ok(list::cost(&view)),
        });
    }
    findings
}
