//! `kitbag install`: writes Kitbag's entry into an agent's config.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use kitbag::{
    Catalog, HttpUrl, LoadoutName, Result, Toolbox,
    setup::clients::{
        Backup, CarriedRule, Client, ConfigEdit, Decision, Entry, InstallState, Installation, Needs,
        OwnEntry, Places, Replace,
    },
};
use serde_json::json;

use super::import::places;
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed, usage},
    output, own_program,
};

const EXAMPLES: &str = "\
Clients: claude-desktop, claude-code, cursor, vscode, codex, gemini, windsurf, zed, opencode

Examples:
  kitbag install cursor
  kitbag install claude-code --loadout review
  kitbag install codex --replace --dry-run
  kitbag install cursor --url https://kitbag.example.com
  kitbag install vscode --print
  kitbag install acp";

#[derive(Clone, Copy)]
enum Target {
    Client(Client),
    /// The Agent Client Protocol, which has no file.
    Acp,
}

fn target(text: &str) -> Result<Target> {
    if text.eq_ignore_ascii_case("acp") { Ok(Target::Acp) } else { text.parse().map(Target::Client) }
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// The client to install into, or `acp` to print the entry in the Agent Client Protocol's format
    #[arg(value_parser = target)]
    client: Target,
    /// Serve this loadout to the client, instead of every tool
    #[arg(long, value_name = "NAME", value_parser = parsed::<LoadoutName>)]
    loadout: Option<LoadoutName>,
    /// Connect the client to this team server, where it signs in, instead of to this machine's tools
    #[arg(long, value_parser = parsed::<HttpUrl>, conflicts_with_all = ["loadout", "replace"])]
    url: Option<HttpUrl>,
    /// Also remove the client's own entries for servers that Kitbag has imported and connected. `uninstall` restores them
    #[arg(long)]
    replace: bool,
    /// With --replace, also remove them from this project's config files, which teammates may share
    #[arg(long, requires = "replace")]
    project: bool,
    #[command(flatten)]
    consent: Consent,
    /// Print the entry in the client's format, without changing its config
    #[arg(long, conflicts_with_all = ["replace", "dry_run"])]
    print: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let places = places()?;
    let shown = match &args.url {
        Some(url) => Entry::at(url.clone())?,
        None => entry(args.loadout.as_ref(), context.toolbox().await?, &places, context).await?,
    };
    if args.url.is_none() && !args.consent.dry_run {
        own_program::provide(context.home.path())?;
    }
    let client = match args.client {
        Target::Acp if args.replace => {
            return Err(usage("`acp` has no config to take entries out of", "leave `--replace` out").into());
        }
        Target::Acp => return output::json(&shown.to_acp()),
        Target::Client(client) if args.print && context.json && client == Client::Codex => {
            return output::json(&json!({ "toml": shown.to_config(client)? }));
        }
        Target::Client(client) if args.print => return output::data(&shown.to_config(client)?),
        Target::Client(client) => client,
    };
    if args.url.is_some() {
        let (edit, change) = put(client, &shown, &Catalog::default(), &places, context)?;
        change.make(&edit, args.consent, context).await?;
        report(client, &edit, args.consent, "restart it, and sign in when it asks");
        return Ok(());
    }

    let replace = match (args.replace, args.project) {
        (false, _) => Replace::Nothing,
        (true, false) => Replace::UserFiles,
        (true, true) => Replace::ProjectFiles,
    };
    let (edit, change) =
        prepare(client, args.loadout.as_ref(), replace, context.toolbox().await?, context).await?;
    change.make(&edit, args.consent, context).await?;
    if !change.removed.is_empty() && !args.consent.dry_run {
        output::note(format_args!(
            "Kept {} in Kitbag's home, for `kitbag uninstall {client}` to put back",
            output::count(change.removed.len(), "server")
        ));
    }
    report(client, &edit, args.consent, "restart it to see the tools");
    if !change.kept.is_empty() {
        output::hint(format_args!("`kitbag import {client} --dry-run` shows how each server stands"));
    }
    for name in ["KITBAG_VAULT_KEY", "KITBAG_STORE"]
        .into_iter()
        .filter(|name| client.is_desktop_app() && places.variable(name).is_some())
    {
        output::warning(format_args!(
            "{name} is a secret, and stays out of the config; {client} has to pass it on"
        ));
        if name == "KITBAG_VAULT_KEY" {
            output::hint(
                "or save the key in a file, set KITBAG_VAULT_KEY_FILE in its place, and install again",
            );
        }
    }
    Ok(())
}

/// Plans the install of this machine's tools, without writing anything.
pub(super) async fn prepare(
    client: Client,
    loadout: Option<&LoadoutName>,
    replace: Replace,
    toolbox: &Toolbox,
    context: &Context,
) -> Result<(ConfigEdit, Change)> {
    let (places, catalog) = (places()?, toolbox.catalog(None).await?);
    let (mut edit, mut change) =
        put(client, &entry(loadout, toolbox, &places, context).await?, &catalog, &places, context)?;
    let loadout = loadout.and_then(|name| catalog.loadouts().get(name));
    let moved =
        edit.move_in(toolbox, loadout.map(Arc::as_ref), replace, backup(client, &places, context)?).await?;
    change.remarks.extend(moved.unreadable.iter().map(|error| format!("some rules are unknown: {error}")));
    change.remarks.extend(moved.barred);
    if moved.is_new {
        change.lifted.extend(moved.unprotected);
    } else {
        change.remarks.extend(moved.unprotected);
    }
    (change.removed, change.kept, change.rules) = (moved.removed, moved.kept, moved.rules);
    Ok((edit, change))
}

/// Plans replacing Kitbag's entry in `client`'s config with `entry`, which serves `catalog`.
fn put(
    client: Client,
    entry: &Entry,
    catalog: &Catalog,
    places: &Places,
    context: &Context,
) -> Result<(ConfigEdit, Change)> {
    let mut edit = ConfigEdit::open(client, places, &context.limits)?;
    let entry = edit.install(entry)?.then(|| entry.to_config(client)).transpose()?;
    let lifted = edit.lifted(context.home.path(), catalog)?;
    Ok((edit, Change { entry, lifted, ..Change::default() }))
}

fn report(client: Client, edit: &ConfigEdit, consent: Consent, next_step: &str) {
    match (edit.is_changed(), consent.dry_run) {
        (false, _) => output::note(format_args!("Kitbag is installed in {client} (no change)")),
        (true, false) => output::note(format_args!("Installed Kitbag in {client}; {next_step}")),
        (true, true) => {}
    }
}

/// Where the entries that `--replace` takes out of `client`'s config are kept.
pub(super) fn backup(client: Client, places: &Places, context: &Context) -> Result<Backup> {
    Backup::new(client, places, Arc::new(context.home.vault()), context.store()?)
}

/// The toolbox that `entry` serves, if it is not the one that this command works on.
pub(super) fn other_toolbox(entry: &OwnEntry, context: &Context) -> Option<String> {
    if let Some(url) = &entry.url {
        return Some(format!("the team server {url}"));
    }
    if entry.args.iter().any(|arg| arg == "--file" || arg.starts_with("--file=")) {
        return Some("a toolbox file".to_owned());
    }
    if let Some(tenant) = entry.option("--owner").filter(|_| context.owner.is_none()) {
        return Some(format!("the tenant {tenant}"));
    }
    let home = entry.env.get("KITBAG_HOME")?;
    let is_ours = Path::new(home).canonicalize().ok() == context.home.path().canonicalize().ok();
    (!is_ours).then(|| format!("the home {home}"))
}

/// Copies `client`'s permission rules to the names that Kitbag gives the tools. This is needed if the client already gets
/// `toolbox` from Kitbag, and would otherwise run a tool that it should ask about or deny. Prints and returns a warning for
/// each rule that cannot be copied.
pub(super) async fn keep_rules_in_force(
    client: Client,
    toolbox: &Toolbox,
    places: &Places,
    context: &Context,
) -> Result<Vec<String>> {
    let InstallState::Installed(entry) = Installation::of(client, places, &context.limits).state else {
        return Ok(Vec::new());
    };
    if other_toolbox(&entry, context).is_some() || context.owner.is_some() {
        return Ok(Vec::new());
    }
    let loadout = match entry.loadout() {
        Some(name) => toolbox.loadouts().await?.remove(name),
        None => None,
    };
    let mut edit = ConfigEdit::open(client, places, &context.limits)?;
    let moved =
        edit.move_in(toolbox, loadout.as_deref(), Replace::Nothing, backup(client, places, context)?).await?;
    moved.unprotected.iter().for_each(output::warning);
    if !moved.admits && moved.rules.iter().any(|rule| rule.decision != Decision::Allow) {
        edit.save().await?;
        output::note(format_args!(
            "{client} already gets these tools, so its rules were repeated for them:{}",
            preview(&moved.rules)
        ));
    }
    Ok(moved.unprotected)
}

/// Lists the copied rules under their files' names. Each line starts with a line break.
fn preview(rules: &[CarriedRule]) -> String {
    let mut text = String::new();
    for rules in rules.chunk_by(|one, other| one.file == other.file) {
        text.push_str(&format!("\n{}", rules[0].file.display()));
        text.extend(rules.iter().map(|rule| format!("\n+ {} {}", rule.decision, rule.name)));
    }
    text
}

/// What an edit does to a config. Other servers' entries are only named and never shown as a diff, since they hold tokens.
#[derive(Default)]
pub(super) struct Change {
    /// Kitbag's entry, if it is written.
    pub(super) entry: Option<String>,
    pub(super) removed: Vec<String>,
    pub(super) restored: Vec<String>,
    /// The entries that `--replace` could not remove, each with the reason.
    pub(super) kept: Vec<(String, String)>,
    pub(super) rules: Vec<CarriedRule>,
    /// The protections and secrets that the edit would remove. The user has to confirm these.
    pub(super) lifted: Vec<String>,
    /// What else the user should know.
    pub(super) remarks: Vec<String>,
}

impl Change {
    /// The file's path, followed by the added and removed lines. Empty if the file does not change.
    pub(super) fn lines(&self, edit: &ConfigEdit) -> Vec<String> {
        let added =
            self.entry.iter().flat_map(|entry| entry.lines()).chain(self.restored.iter().map(String::as_str));
        let mut lines = vec![edit.path().display().to_string()];
        lines.extend(
            added.map(|line| format!("+ {line}")).chain(self.removed.iter().map(|name| format!("- {name}"))),
        );
        lines.extend(preview(&self.rules).lines().skip(1).map(str::to_owned));
        if edit.is_changed() { lines } else { Vec::new() }
    }

    pub(super) fn warnings(&self) -> Vec<String> {
        let kept = self.kept.iter().map(|(name, reason)| format!("`{name}` stays: {reason}"));
        self.remarks.iter().cloned().chain(kept).chain(self.lifted.iter().cloned()).collect()
    }

    /// Shows the change and saves it, unless this is a dry run or the user does not confirm it.
    pub(super) async fn make(
        &self,
        edit: &ConfigEdit,
        consent: Consent,
        context: &Context,
    ) -> Result<(), Failure> {
        let Self { entry, removed, restored, kept, rules, lifted, .. } = self;
        let path = edit.path().display().to_string();
        if edit.is_changed() && !context.json {
            // A closed stdout must not stop the change from being saved.
            let _ = output::data(&self.lines(edit).join("\n"));
        }
        self.warnings().iter().for_each(output::warning);
        if !consent.dry_run {
            if !lifted.is_empty() {
                consent.obtain("Change it all the same?", &format!("{path} is left as it is")).await?;
            }
            edit.save().await?;
        } else if edit.is_changed() {
            output::note("Nothing was written, as this is a dry run");
        }
        if !context.json {
            return Ok(());
        }
        let kept: Vec<_> =
            kept.iter().map(|(name, reason)| json!({ "name": name, "reason": reason })).collect();
        let as_json = |rule: &CarriedRule| json!({ "file": rule.file.to_string_lossy(), "decision": rule.decision.to_string(), "name": rule.name });
        output::json(&json!({
            "kept": kept, "rules": rules.iter().map(as_json).collect::<Vec<_>>(),
            "path": path, "changed": edit.is_changed(), "entry": entry,
            "removed": removed, "restored": restored, "lifted": lifted,
        }))
    }
}

/// The entry that starts this Kitbag program on this home, whatever the client's working folder and environment are.
async fn entry(
    loadout: Option<&LoadoutName>,
    toolbox: &Toolbox,
    places: &Places,
    context: &Context,
) -> Result<Entry> {
    let absolute = |path: &Path| {
        let path: PathBuf = places.working().join(path).components().collect();
        path.into_os_string().into_string().map_err(|path| {
            usage(
                format!("{} is not Unicode, so no config can hold it", path.display()),
                "use another folder",
            )
        })
    };
    let mut args = Vec::new();
    if let Some(file) = &context.file {
        kitbag::load_toolbox(file, &context.limits)?;
        args.extend(["--file".to_owned(), absolute(file)?]);
    }
    args.extend(context.owner.iter().flat_map(|owner| ["--owner".to_owned(), owner.to_string()]));
    args.push("serve".to_owned());
    args.extend(loadout.into_iter().flat_map(|name| ["--loadout".to_owned(), name.to_string()]));
    let mut entry = Entry::new(absolute(&own_program::path(context.home.path())?)?, args);
    if ["KITBAG_HOME", "XDG_DATA_HOME"].into_iter().any(|name| places.variable(name).is_some()) {
        entry.env.insert("KITBAG_HOME".to_owned(), absolute(context.home.path())?);
    }
    if let Some(file) = places.variable("KITBAG_VAULT_KEY_FILE") {
        entry.env.insert("KITBAG_VAULT_KEY_FILE".to_owned(), absolute(Path::new(file))?);
    }
    let loadout = match loadout {
        Some(name) => Some(toolbox.loadout(name).await?),
        None => None,
    };
    entry.needs = Needs::new(&toolbox.catalog(None).await?, loadout.as_deref(), places);
    Ok(entry)
}
