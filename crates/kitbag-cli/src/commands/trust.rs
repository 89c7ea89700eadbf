//! `kitbag trust`: showing what a project would run, and allowing it.

use std::{
    fmt::Write as _,
    io::{self, IsTerminal},
};

use kitbag::{
    Catalog, Drift, ToolDefinition,
    setup::project::{Contents, GrantedTools, LayeredStore, Trust, VariableUse},
};
use serde::Serialize;
use serde_json::{Value, json};

use super::{edit, outcome, refresh};
use crate::{consent::Consent, context::Context, failure::Failure, output};

#[derive(clap::Args)]
#[command(
    after_help = "Examples:\n  kitbag trust\n  kitbag trust --dry-run\n  kitbag trust --yes\n  kitbag trust --revoke"
)]
pub(crate) struct Args {
    #[command(flatten)]
    consent: Consent,
    /// Stop trusting the project. This also applies to running servers
    #[arg(long, conflicts_with_all = ["yes", "dry_run"])]
    revoke: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let (project, store) = (context.required_project()?, context.store()?);
    let file = project.file().display().to_string();
    if args.revoke {
        edit::manager(context.own_toolbox().await?).record("distrust", project.distrust(&*store)).await?;
        output::note(format_args!("{file} is no longer trusted"));
        return if context.json { output::json(&json!({ "file": file, "trusted": false })) } else { Ok(()) };
    }
    let contents = project.read(&context.limits)?.parse(&context.limits)?;
    let was_trusted = contents.snapshot().trust(&*store).await? == Trust::Trusted;
    let own = context.toolbox_of(&project)?;
    let user = context.own_toolbox().await?.catalog(None).await?;
    let (variables, grants) = (contents.variables(), contents.grants(&user));
    let review = review(&contents, &own.catalog(None).await?) + &reach(&variables, &grants);
    let review = output::printable(&review);
    let print_json = |trusted: bool| {
        let (tools, loadouts) = (&contents.file().tools, &contents.file().loadouts);
        output::json(&json!({
            "file": file, "trusted": trusted, "tools": tools, "loadouts": loadouts,
            "variables": variables, "grants": grants,
        }))
    };
    if args.consent.dry_run {
        return if context.json { print_json(was_trusted) } else { output::data(&review) };
    }
    let needs_answer = !args.consent.yes && !was_trusted;
    // The person who is asked must see the review, even if stdout is redirected.
    match needs_answer && (context.json || !io::stdout().is_terminal()) {
        true => output::note(&review),
        false if context.json => {}
        false => output::data(&review)?,
    }
    if needs_answer {
        args.consent
            .obtain(&format!("Let {file} do all this as you?"), &format!("{file} is not trusted"))
            .await?;
    }

    let trusted = edit::manager(context.own_toolbox().await?)
        .record("trust", contents.trust(&*store, own, &user))
        .await?;
    let displaced = LayeredStore::new(store, &project, Some(&contents)).await?.displaced(&contents).await?;
    trusted.warnings.iter().chain(&displaced).for_each(output::warning);
    output::note(format_args!("Trusted {file}"));
    outcome::warn_of_pending(&trusted, context);
    if contents.unlocked().next().is_some() {
        output::hint("run `kitbag lock`, so that teammates get the same actions");
    }
    if context.json { print_json(true) } else { Ok(()) }
}

/// Lists the user's own variables and tools that the project gets. This is printed last, right above the question.
fn reach(variables: &[VariableUse], grants: &[GrantedTools]) -> String {
    let mut text = String::new();
    for VariableUse { variable, tool, destination, how, .. } in variables {
        let (variable, destination) = (word(variable), word(destination));
        let _ = writeln!(text, "Your variable {variable} goes to {destination} {how} (tool {tool})");
    }
    for GrantedTools { loadout, tools, later, .. } in grants {
        for (tool, actions) in tools {
            let actions = output::count(actions.len(), "action");
            let _ = writeln!(text, "Your tool {tool} is granted by loadout {loadout} ({actions})");
        }
        for entry in later {
            let entry = word(entry.as_str());
            let _ =
                writeln!(text, "Any tool that you add and that fits {entry} is granted by loadout {loadout}");
        }
    }
    text
}

/// Lists everything that determines what the project runs, and marks what differs from the catalog `before`.
fn review(contents: &Contents, before: &Catalog) -> String {
    let is_first = before.tools().len() == 0 && before.loadouts().is_empty();
    let mark = |is_same: Option<bool>| match is_same {
        None if !is_first => " (new)",
        Some(false) => " (changed)",
        _ => "",
    };
    let (file, mut text) = (contents.file(), String::new());
    for tool in &file.tools {
        let stored = before.tool(&tool.id);
        let _ =
            writeln!(text, "tool {}{}", tool.id, mark(stored.map(|stored| **stored.definition() == *tool)));
        describe(tool, &mut text);
        let has_secrets =
            before.connections().get(&tool.id).is_some_and(|it| it.references().next().is_some());
        if has_secrets
            && stored.is_some_and(|it| it.definition().source.destination() != tool.source.destination())
        {
            text.push_str("  its stored secrets were given for another destination, and do not follow it\n");
        }
        let Some(capture) = contents.locked(&tool.id) else { continue };
        let _ = writeln!(text, "  locked: {}", output::count(capture.actions.len(), "action"));
        if let Some(stored) = stored.filter(|stored| stored.capture().is_some()) {
            let changes = refresh::readable(&tool.id, &Drift::between(stored, capture));
            text.extend(changes.lines().map(|line| format!("  {line}\n")));
        }
    }
    for (name, loadout) in &file.loadouts {
        let is_same = before.loadouts().get(name).map(|stored| **stored == *loadout);
        let _ = writeln!(text, "loadout {name}{}", mark(is_same));
        settings(loadout, &[], &mut text);
    }
    for gone in before.tools().filter(|stored| file.tools.iter().all(|tool| tool.id != *stored.id())) {
        let _ = writeln!(text, "tool {} (removed; any secrets are kept for 30 days)", gone.id());
    }
    for gone in before.loadouts().keys().filter(|name| !file.loadouts.contains_key(*name)) {
        let _ = writeln!(text, "loadout {gone} (removed)");
    }
    text
}

fn describe(tool: &ToolDefinition, text: &mut String) {
    if let Some(process) = tool.source.process() {
        let words: Vec<_> = [&process.command].into_iter().chain(&process.args).map(|it| word(it)).collect();
        let _ = writeln!(text, "  runs: {}", words.join(" "));
    }
    settings(&tool.source, &["command", "args"], text);
    for action in tool.actions.iter().filter(|action| action.target.is_some()) {
        let _ = writeln!(text, "  action {}: {}", word(action.name.as_str()), json!(action.target));
    }
}

/// Lists every serialized key, so that a key which is added to Kitbag later cannot be missed here.
fn settings(of: &impl Serialize, except: &[&str], text: &mut String) {
    let Ok(Value::Object(members)) = serde_json::to_value(of) else { return };
    for (key, value) in members.iter().filter(|(key, _)| !except.contains(&key.as_str())) {
        let _ = writeln!(text, "  {key}: {}", value.as_str().map_or_else(|| value.to_string(), word));
    }
}

/// Quotes `text` unless it is plain, so that it cannot be mistaken for several arguments or another line.
fn word(text: &str) -> String {
    let is_plain = !text.is_empty() && text.chars().all(|c| c.is_ascii_graphic() && c != '"' && c != '\'');
    if is_plain { text.to_owned() } else { Value::from(text).to_string() }
}
