//! `kitbag import`: adds the MCP servers in agents' config files to the catalog.

mod report;

use std::{
    env,
    io::{self, IsTerminal},
    path::Path,
};

use kitbag::{
    ConnectionStatus, Error, ErrorCode, Result, Toolbox,
    setup::clients::{Client, Found, ImportPlan, Imported, Intent, Places, Planned},
};

pub(super) use self::report::Row;
use self::report::{detail, print};
use crate::{
    context::Context,
    failure::{Failure, usage},
    output, prompt,
};

const EXAMPLES: &str = "\
Clients: claude-desktop, claude-code, cursor, vscode, codex, gemini, windsurf, zed, opencode

Examples:
  kitbag import --dry-run
  kitbag import cursor
  kitbag import .mcp.json
  kitbag import claude-code --pass-env cluster:CLUSTER_NAME
  kitbag import - < snippet.json";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// A client's name, a config file, or `-` to read a snippet from stdin. By default, every client's user-level config is
    /// read
    #[arg(value_name = "CLIENT|FILE")]
    from: Option<String>,
    /// Pass this variable from your environment to the imported servers, or only to SERVER, as their client did
    #[arg(long, value_name = "[SERVER:]NAME")]
    pass_env: Vec<String>,
    /// Make servers that belong to one project available in every project
    #[arg(long)]
    everywhere: bool,
    /// Show what would be imported, without starting or changing anything
    #[arg(long)]
    dry_run: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let places = places()?;
    let mut found = match args.from.as_deref() {
        None => every_client(&places, context),
        Some(from) => named(from, &places, context).await?,
    };
    args.pass_env.iter().try_for_each(|variable| pass_on(variable, &mut found, &places))?;
    if args.everywhere {
        found.iter_mut().for_each(Found::for_every_project);
    }
    if let [Found { config, client: None, .. }] = &found[..]
        && let ([], [others @ .., last]) = (&config.servers[..], &config.refused[..])
    {
        others.iter().for_each(left_out);
        return Err(last.clone().into());
    }
    for Found { config, .. } in &found {
        config.refused.iter().for_each(left_out);
        config.warnings.iter().for_each(output::warning);
    }
    let toolbox = context.editable_toolbox().await?;
    let plan = ImportPlan::new(toolbox, &found).await?;
    plan.warnings.iter().for_each(output::warning);

    let results = if args.dry_run { None } else { Some(carry_out(&plan, toolbox).await) };
    let rows = plan.tools.iter().enumerate();
    let rows: Vec<_> =
        rows.map(|(index, it)| Row::new(it, results.as_ref().map(|all| &all[index]))).collect();
    print(&rows, context)?;
    let changed = rows.iter().filter(|row| row.changed).count();
    match (rows.len(), changed, args.dry_run) {
        (0, ..) => {
            output::note("Found no servers to import");
            output::hint("name a file, paste a snippet into `kitbag import -`, or use `kitbag add`");
        }
        (_, _, true) => output::note(format_args!("Would import {}", output::count(changed, "server"))),
        (_, 0, _) => output::note("Imported nothing new (no change)"),
        _ => output::note(format_args!("Imported {}", output::count(changed, "server"))),
    }
    for Row { id, only_in, .. } in rows.iter().filter(|row| row.changed && !row.only_in.is_empty()) {
        let projects: Vec<_> = only_in.iter().map(|project| project.display().to_string()).collect();
        output::note(format_args!("`{id}` is offered only in {}", projects.join(" and ")));
    }
    let withheld = plan.withheld(&found, &places);
    if let Some(warning) = withheld_warning(&withheld) {
        output::warning(warning);
    }
    if let Some((variable, tool)) = withheld.first() {
        let from = args.from.as_ref().map(|from| format!("{from} ")).unwrap_or_default();
        output::hint(format_args!(
            "pass on any that one needs before you replace its entry, as in `kitbag import {from}--pass-env {tool}:{variable}`"
        ));
    }
    match args.from.as_deref().map(str::parse) {
        None => suggest_project_files(Client::ALL, &places, context),
        Some(Ok(client)) => suggest_project_files(&[client], &places, context),
        Some(Err(_)) => {}
    }
    let has_imported = changed > 0 && !args.dry_run;
    if has_imported {
        for &client in Client::ALL {
            if let Err(error) = super::install::keep_rules_in_force(client, toolbox, &places, context).await {
                output::warning(format_args!("{client}'s rules may not hold for these tools: {error}"));
                output::hint_of(&error);
            }
        }
    }
    if let Some(error) = results.into_iter().flatten().find_map(Result::err) {
        return Err(error.into());
    }
    if has_imported {
        let with_servers = found.iter().filter(|found| !found.config.servers.is_empty());
        output::hint(match with_servers.filter_map(|found| found.client).next() {
            Some(client) => format!(
                "the entries are as they were; `kitbag install {client} --replace` puts Kitbag in place of its entries"
            ),
            None => "`kitbag install CLIENT` gives an agent the catalog".to_owned(),
        });
    }
    Ok(())
}

pub(super) fn withheld_warning<T>(withheld: &[(&str, T)]) -> Option<String> {
    let names: Vec<_> = withheld.iter().map(|(name, _)| *name).collect();
    (!names.is_empty()).then(|| {
        format!("programs get only some of your variables from Kitbag, and not {}", names.join(", "))
    })
}

/// This user's folders and environment.
pub(super) fn places() -> Result<Places> {
    let home = etcetera::home_dir().map_err(|_| usage("there is no home folder", "set HOME"))?;
    let working = env::current_dir().map_err(|error| {
        usage(format!("the working folder is unknown: {error}"), "change to another folder")
    })?;
    let variables = env::vars_os()
        .filter_map(|(name, value)| Some((name.into_string().ok()?, value.into_string().ok()?)));
    Ok(Places::new(home, working, variables))
}

/// Reads every client's config. A broken config is skipped with a warning.
fn every_client(places: &Places, context: &Context) -> Vec<Found> {
    let read = |client| Found::of_client(client, places, &context.limits).inspect_err(left_out).ok();
    Client::ALL.iter().copied().filter_map(read).flatten().collect()
}

async fn named(from: &str, places: &Places, context: &Context) -> Result<Vec<Found>> {
    if from == "-" {
        return Ok(vec![Found::of_snippet(
            &snippet(context.limits.document_bytes).await?,
            places,
            &context.limits,
        )?]);
    }
    match from.parse::<Client>() {
        Ok(client) => {
            let found = Found::of_client(client, places, &context.limits)?;
            if found.is_empty() {
                suggest_project_files(&[client], places, context);
                let message = format!("{client} has no config at {}", places.user_file(client).display());
                let error = Error::new(ErrorCode::InvalidFile, message);
                return Err(error.with_hint("if it is elsewhere, run `kitbag import FILE`"));
            }
            Ok(found)
        }
        Err(error) if !from.contains(['.', '/', '\\']) && !Path::new(from).exists() => Err(error),
        Err(_) => Ok(vec![Found::of_file(Path::new(from), places, &context.limits)?]),
    }
}

fn pass_on(text: &str, found: &mut [Found], places: &Places) -> Result<()> {
    let (server, variable) =
        text.rsplit_once(':').map_or((None, text), |(server, name)| (Some(server), name));
    let is_name = !variable.is_empty() && variable.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if !is_name || text.contains('=') || variable.to_uppercase().starts_with("KITBAG_") {
        return Err(usage(
            "`--pass-env` takes the name of a variable, and none of `KITBAG_*`",
            "give the name alone, without a value",
        ));
    }
    let mut is_passed = false;
    for found in found {
        is_passed |= found.pass_on(server, variable, places)?;
    }
    match server.filter(|_| !is_passed) {
        Some(server) => {
            Err(usage(format!("no server `{server}` runs a program"), "see the names with `--dry-run`"))
        }
        None => Ok(()),
    }
}

async fn snippet(limit: usize) -> Result<Vec<u8>> {
    if io::stdin().is_terminal() {
        let end = if cfg!(windows) { "Ctrl-Z and Enter" } else { "Ctrl-D" };
        output::note(format_args!("Paste the snippet, and then press {end} on an empty line"));
    }
    prompt::all_of_stdin(limit).await.map_err(|error| {
        usage(format!("stdin cannot be read: {error}"), "save the snippet, and name the file")
    })
}

fn left_out(error: &Error) {
    output::warning(format_args!("left out: {error}"));
    output::hint_of(error);
}

async fn carry_out(plan: &ImportPlan, toolbox: &Toolbox) -> Vec<Result<Imported>> {
    let is_started = |planned: &&Planned| matches!(planned.intent, Intent::Connect | Intent::Extend);
    let (total, mut done) = (plan.tools.iter().filter(is_started).count(), 0);
    if total > 0 {
        output::note(format_args!("Connecting {}", output::count(total, "server")));
    }
    let progress = |planned: &Planned, result: &Result<Imported>| {
        if is_started(&planned) {
            done += 1;
            let has_failed = !result.as_ref().is_ok_and(|imported| imported.failure.is_none());
            let word = if has_failed { "failed" } else { "answered" };
            output::note(format_args!("[{done}/{total}] {} {word}", planned.definition.id));
        }
    };
    let mut results = plan.carry_out(&super::edit::manager(toolbox), progress).await;
    for (planned, result) in plan.tools.iter().zip(&mut results) {
        let Ok(imported) = result else { continue };
        if matches!(planned.intent, Intent::Await(_)) && io::stdin().is_terminal() {
            imported.failure = ask_for_secrets(imported, toolbox).await.err();
        }
        advise(planned, imported);
    }
    results
}

/// Asks for the secrets that a config leaves to a prompt or to an unset variable. After an empty answer, the tool stays
/// disconnected.
async fn ask_for_secrets(Imported { report, .. }: &mut Imported, toolbox: &Toolbox) -> Result<()> {
    let (id, mut slots) = (report.tool.id().clone(), report.missing.clone());
    slots.iter_mut().for_each(|slot| slot.optional = true);
    let given = prompt::slots(&id, &slots).await?;
    if given.secrets.len() == slots.len() {
        toolbox.connect(&id, given).await?;
        *report = toolbox.tool(&id).await?;
    }
    Ok(())
}

fn advise(planned: &Planned, Imported { report, failure, warnings, changed, .. }: &Imported) {
    let id = &planned.definition.id;
    warnings.iter().for_each(output::warning);
    if let (Some(failure), Intent::Extend) = (failure, &planned.intent) {
        output::warning(format_args!("tool `{id}` stays as it was: {failure}"));
        output::hint_of(failure);
    } else if let Some(failure) = failure {
        output::warning(format_args!("tool `{id}` is kept as {}: {failure}", report.status));
        let command = if report.missing.is_empty() { "enable" } else { "connect" };
        let first = failure.hint().map(|hint| format!("{hint}; then ")).unwrap_or_default();
        output::hint(format_args!("{first}run `kitbag {command} {id}`"));
    } else if *changed
        && !matches!(planned.intent, Intent::Disable(_))
        && report.status != ConnectionStatus::Connected
    {
        let command = if report.missing.is_empty() { "login" } else { "connect" };
        output::warning(format_args!("tool `{id}` {}", detail(report)));
        output::hint(format_args!("run `kitbag {command} {id}`"));
    }
}

/// Suggests importing projects' config files. That is never automatic, since importing runs a config's commands, and someone
/// else may have written the project.
fn suggest_project_files(clients: &[Client], places: &Places, context: &Context) {
    for &client in clients {
        for file in Found::of_known_projects(client, places, &context.limits) {
            if !file.config.servers.is_empty() {
                output::hint(format_args!(
                    "the project's {0} was not imported; if you trust its commands, run `kitbag import {0}`",
                    file.path.strip_prefix(places.working()).unwrap_or(&file.path).display()
                ));
            }
        }
    }
}
