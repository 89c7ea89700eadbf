//! Checks Kitbag's entry in each agent's config, and whether the tools that it serves are within the agent's limits.

use std::{collections::BTreeMap, path::Path};

use kitbag::{
    Error, Exposure, LoadoutName, Process, Result, Toolbox, View,
    setup::clients::{
        Client, ConfigEdit, Decision, InstallState, Installation, Needs, OwnEntry, Places, Replace,
    },
};

use super::{
    finding::{Finding, Subject},
    plain_text,
};
use crate::{
    commands::{install, list},
    context::Context,
    output::count,
};

/// Tool listings larger than this get a warning. It is a tenth of a common context window, spent in every conversation.
const MANY_TOKENS: usize = 20_000;
const SEARCH_INSTEAD: &str =
    "serve a loadout that makes large tools searchable: see `kitbag loadout set --help`";

/// Without a toolbox, what an entry serves is not checked.
pub(super) async fn all(places: &Places, toolbox: Option<&Toolbox>, context: &Context) -> Vec<Finding> {
    let (mut findings, mut is_installed) = (Vec::new(), false);
    let mut projects = Vec::new();
    if let Some(toolbox) = toolbox
        && let Ok(catalog) = toolbox.catalog(None).await
    {
        projects.extend(catalog.tools().flat_map(|tool| tool.definition().only_in.clone()));
    }
    for &client in Client::ALL {
        let subject = Subject::Client(client.to_string());
        let Installation { path, state, .. } = Installation::of(client, places, &context.limits);
        match &state {
            InstallState::NoFile | InstallState::NotInstalled => {}
            InstallState::Unreadable(error) => {
                findings.push(subject.warning(error, error.hint().unwrap_or("mend that file")));
            }
            InstallState::Installed(entry) => {
                is_installed = true;
                findings.extend(
                    Installed { client, entry, subject: &subject, places }
                        .check(&path, toolbox, context)
                        .await,
                );
            }
        }
        findings.extend(plain_text::check(client, places, &projects, &context.limits));
    }
    if !is_installed {
        let names = Client::ALL.iter().map(|client| client.as_str()).collect::<Vec<_>>().join(", ");
        findings.push(Subject::Clients.ok(format!("none starts Kitbag; `kitbag install` knows {names}")));
    }
    findings
}

struct Installed<'a> {
    client: Client,
    entry: &'a OwnEntry,
    subject: &'a Subject,
    places: &'a Places,
}

impl Installed<'_> {
    async fn check(&self, file: &Path, toolbox: Option<&Toolbox>, context: &Context) -> Vec<Finding> {
        let Self { entry, subject, .. } = self;
        if !entry.enabled {
            return vec![
                subject
                    .warning("Kitbag's entry is switched off", format!("switch it on in {}", file.display())),
            ];
        }
        let mut findings = Vec::from_iter(self.program());
        if !entry.secrets.is_empty() {
            findings.push(subject.warning(
                format!("Kitbag's entry in {} holds {} in plain text", file.display(), entry.secrets.join(", ")),
                "take it out, and have the client pass it on; for the vault's key, see `kitbag vault init --help`",
            ));
        }
        let served = match (install::other_toolbox(entry, context), toolbox) {
            (Some(other), _) => format!("it serves {other}, which is not checked"),
            (None, None) => "it starts Kitbag".to_owned(),
            (None, Some(toolbox)) => {
                findings.extend(self.key(toolbox, context).await);
                match self.view(toolbox).await {
                    Ok(view) => {
                        findings.extend(self.limits(&view));
                        let moved = self.move_in(toolbox, &view, context).await;
                        findings.extend(moved.unwrap_or_else(|error| vec![subject.failed(&error)]));
                        list::cost(&view)
                    }
                    Err(error) => {
                        let remedy = format!(
                            "see `kitbag loadout list`, and run `kitbag install {} --loadout NAME`",
                            self.client
                        );
                        findings.push(subject.error(format!("it cannot be served: {error}"), remedy));
                        return findings;
                    }
                }
            }
        };
        if findings.is_empty() {
            findings.push(subject.ok(served));
        }
        findings
    }

    fn reinstall(&self) -> String {
        let loadout = self.entry.loadout().and_then(|name| name.parse::<LoadoutName>().ok());
        let flag = loadout.map(|name| format!(" --loadout {name}")).unwrap_or_default();
        format!("run `kitbag install {}{flag}`", self.client)
    }

    fn program(&self) -> Option<Finding> {
        let command = &self.entry.command;
        // We cannot check a URL, or a command with variables that only the client can expand.
        if self.entry.url.is_some() || command.contains("${") || command.contains("{env:") {
            return None;
        }
        match kitbag::locate_program(&Process::new(command, &self.entry.args), None) {
            Err(error) => Some(self.subject.error(error, self.reinstall())),
            Ok(_) if Path::new(command).is_absolute() => None,
            Ok(_) => Some(self.subject.warning(
                format!("`{command}` is not a full path, and a desktop app has a shorter PATH than a shell"),
                self.reinstall(),
            )),
        }
    }

    /// Warns if the vault's key is only in this shell's environment, which a desktop app does not inherit.
    async fn key(&self, toolbox: &Toolbox, context: &Context) -> Option<Finding> {
        if context.home.key_place() != "KITBAG_VAULT_KEY"
            || self.entry.env.contains_key("KITBAG_VAULT_KEY_FILE")
            || self.entry.variables.contains("KITBAG_VAULT_KEY")
            || !self.client.is_desktop_app()
        {
            return None;
        }
        toolbox.catalog(None).await.ok()?.connections().values().find_map(|it| it.references().next())?;
        Some(self.subject.warning(
            "the vault's key is in KITBAG_VAULT_KEY, which the client may not pass on",
            "run `kitbag vault init --key-file FILE`, and unset the variable",
        ))
    }

    async fn view(&self, toolbox: &Toolbox) -> Result<kitbag::PreparedView> {
        let loadout = self.entry.loadout().map(str::parse::<LoadoutName>).transpose()?;
        toolbox.prepare(loadout.into()).await
    }

    /// Finds the variables, timeouts and permission rules that the entry lacks, whether or not a new install could add them.
    async fn move_in(&self, toolbox: &Toolbox, view: &View, context: &Context) -> Result<Vec<Finding>> {
        let Self { client, entry, subject, places } = *self;
        let loadout = entry.loadout().map(|_| &**view.loadout());
        let (needs, mut findings) = (Needs::new(&toolbox.catalog(None).await?, loadout, places), Vec::new());
        if let stripped @ [_, ..] = &needs.stripped_by(client, entry)[..] {
            let remedy = match client {
                Client::ClaudeDesktop => "write their values into the `env` of Kitbag's entry".to_owned(),
                _ => self.reinstall(),
            };
            findings.push(
                subject.warning(format!("it does not pass {} on to Kitbag", stripped.join(", ")), remedy),
            );
        }
        if let Some(timeout) = needs.cut_short_by(client, entry) {
            let message =
                format!("it gives up on a call before the {} s that a tool may take", timeout.as_secs());
            findings.push(subject.warning(message, self.reinstall()));
        }

        let mut edit = ConfigEdit::open(client, places, &context.limits)?;
        let moved = edit
            .move_in(toolbox, loadout, Replace::Nothing, install::backup(client, places, context)?)
            .await?;
        let mut by_original = BTreeMap::<_, Vec<_>>::new();
        for rule in &moved.rules {
            by_original.entry((rule.decision, &rule.original)).or_default().push(format!("`{}`", rule.name));
        }
        for ((decision, original), names) in by_original.into_iter().rev() {
            let message = format!("{original} does not match Kitbag's {}", names.join(", "));
            findings.push(match decision {
                Decision::Allow => subject.warning(message, self.reinstall()),
                _ => subject.error(message, self.reinstall()),
            });
        }
        findings.extend(moved.barred.iter().map(|reason| subject.error(reason, "add it to that list")));
        let remedy = "say the same with a loadout, and install with `--loadout`; or disable the tool";
        findings.extend(moved.unprotected.iter().map(|sentence| subject.warning(sentence, remedy)));
        let stale = |rule| {
            subject.warning(format!("{rule} matches none of Kitbag's tools"), "correct it, or take it out")
        };
        findings.extend(moved.stale_rules.iter().map(stale));
        let unknown = |error: &Error| {
            subject
                .warning(format!("some rules are unknown: {error}"), error.hint().unwrap_or("mend that file"))
        };
        findings.extend(moved.unreadable.iter().map(unknown));
        Ok(findings)
    }

    fn limits(&self, view: &View) -> Vec<Finding> {
        let Self { client, subject, .. } = self;
        let direct = view.actions().filter(|visible| visible.exposure == Exposure::Direct);
        let own =
            2 * usize::from(view.has_searchable()) + usize::from(view.loadout().result_budget.is_some());
        let (listed, tokens) = (direct.clone().count() + own, view.estimated_tokens());
        let mut findings = Vec::new();
        if let Some(most) = client.max_tools().filter(|&most| listed > most) {
            findings.push(
                subject.error(format!("it is served {listed} tools, and takes {most}"), SEARCH_INSTEAD),
            );
        }
        let longest = client.max_name_length();
        let long: Vec<_> = direct.filter(|visible| visible.action.exposed_name().len() > longest).collect();
        if let Some(first) = long.first() {
            let (names, name) = (count(long.len(), "name"), first.action.exposed_name());
            findings.push(subject.error(
                format!("it takes names of {longest} characters, and is served {names} past that, such as `{name}`"),
                format!("take `prefix: false` off tool `{}`, so that Kitbag shortens its names", first.tool.id()),
            ));
        }
        if tokens > MANY_TOKENS && !client.searches_tools() {
            let message = format!("its tools take about {tokens} tokens of every conversation");
            findings.push(subject.warning(message, SEARCH_INSTEAD));
        }
        findings
    }
}
