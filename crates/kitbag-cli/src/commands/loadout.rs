//! `kitbag loadout`: what an agent is granted.

mod policy;

use kitbag::{Edit, Error, Exposure, Loadout, LoadoutName, Offer, Place, Selector, ViewRequest};
use serde_json::json;

use super::{
    edit::{agree, manager},
    list,
    outcome::report,
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed, usage},
    output, table,
};

const EXAMPLES: &str = "\
Examples:
  kitbag loadout set review git memory --search memory --hide 'memory.delete_*'
  kitbag loadout set reader '*' --read-only
  kitbag loadout set support shop --confirm write --rate-limit 60/min --pin shop:region=eu";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Define a loadout, in place of any of that name
    Set(Box<SetArgs>),
    /// List the loadouts
    List,
    /// Show a loadout's entries
    Show(NameArgs),
    /// Delete a loadout, and end its tokens
    Remove(NameArgs),
}

#[derive(clap::Args)]
pub(crate) struct NameArgs {
    /// The loadout
    #[arg(value_parser = parsed::<LoadoutName>)]
    name: LoadoutName,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct SetArgs {
    /// The loadout
    #[arg(value_parser = parsed::<LoadoutName>)]
    name: LoadoutName,
    /// What it grants: tools, actions, or patterns with *
    #[arg(value_name = "ID", required = true, value_parser = parsed::<Selector>)]
    granted: Vec<Selector>,
    /// List these with their schemas, which is the default
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    direct: Vec<Selector>,
    /// Make these searchable, and leave them out of the list
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    search: Vec<Selector>,
    /// Make these neither visible nor callable
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    hide: Vec<Selector>,
    /// Grant only the actions that read
    #[arg(long)]
    read_only: bool,
    /// Grant the tools' resources too; with =tools, also through tools, for clients that know nothing else
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    resources: Option<Offered>,
    /// Grant the tools' prompts too, in the same way
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    prompts: Option<Offered>,
    /// What the loadout is for
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    policy: policy::Args,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Offered {
    On,
    Tools,
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Set(args) => set(*args, context).await,
        Command::List => list(context).await,
        Command::Show(NameArgs { name }) => show(name, context).await,
        Command::Remove(NameArgs { name }) => {
            let toolbox = context.editable_toolbox().await?;
            let removed = manager(toolbox).remove_loadout(&name).await?;
            report(&removed, &format!("Removed loadout {name}"), context)
        }
    }
}

async fn set(args: SetArgs, context: &Context) -> Result<(), Failure> {
    let mut loadout = args.granted.into_iter().fold(Loadout::default(), Loadout::grant);
    loadout.read_only = args.read_only;
    [loadout.resources, loadout.prompts] = [args.resources, args.prompts].map(|offered| match offered {
        None => Offer::Off,
        Some(Offered::On) => Offer::On,
        Some(Offered::Tools) => Offer::AsTools,
    });
    loadout.description = args.description.unwrap_or_default();
    for (selectors, exposure) in
        [(args.direct, Exposure::Direct), (args.search, Exposure::Search), (args.hide, Exposure::Hidden)]
    {
        for selector in selectors {
            if let Some(other) =
                loadout.exposure.insert(selector.clone(), exposure).filter(|other| *other != exposure)
            {
                return Err(usage(
                    format!("`{selector}` is both {other} and {exposure}"),
                    "keep one of the two flags",
                )
                .into());
            }
        }
    }
    let toolbox = context.editable_toolbox().await?;
    args.policy.apply(&mut loadout, toolbox).await?;
    let replaced = toolbox.loadouts().await?.remove(&args.name);
    let edit = Edit::SetLoadout(args.name.clone(), loadout.clone().into());
    let locate = |error: Error| error.with_place(Place::default());
    let Some(preview) = agree(edit, args.consent, locate, context).await? else { return Ok(()) };
    let set = manager(toolbox).commit(&preview, Default::default()).await.map_err(locate)?;
    let view = toolbox.prepare(ViewRequest::named(args.name.clone()).at(set.revision)).await?;
    for (selector, _) in loadout.exposure.iter().filter(|(_, exposure)| **exposure != Exposure::Hidden) {
        let is_offline = view.offline_tools().iter().any(|(tool, _)| selector.may_match_in(tool));
        if !is_offline && !view.actions().any(|entry| selector.matches(entry.action.id())) {
            output::warning(format_args!(
                "nothing of `{selector}` is shown: `--direct` and `--search` do not grant"
            ));
        }
    }
    list::warn_of_offline_tools(&view, context);
    let dropped = replaced.map(|replaced| policy::dropped_budgets(&replaced, &loadout)).unwrap_or_default();
    if !dropped.is_empty() {
        output::warning(format_args!("loadout `{}` no longer has {}", args.name, dropped.join(", ")));
        output::hint("`set` replaces the whole loadout: repeat it with the flags that should stay");
    }
    report(&set, &format!("Set loadout {}: {}", args.name, list::counts(&view)), context)
}

async fn list(context: &Context) -> Result<(), Failure> {
    let loadouts = context.toolbox().await?.loadouts().await?;
    if context.json {
        return output::json(&json!({ "loadouts": loadouts }));
    }
    if loadouts.is_empty() {
        output::note("There are no loadouts yet.");
        output::hint("define one with `kitbag loadout set NAME ID…`");
        return Ok(());
    }
    let row = |(name, loadout): (&LoadoutName, &std::sync::Arc<Loadout>)| [name.to_string(), grants(loadout)];
    table::print(["loadout", "grants"], loadouts.iter().map(row))
}

fn grants(loadout: &Loadout) -> String {
    let granted: Vec<_> = loadout.tool_ids.iter().map(Selector::as_str).collect();
    granted.join(" ") + if loadout.read_only { " (read only)" } else { "" }
}

async fn show(name: LoadoutName, context: &Context) -> Result<(), Failure> {
    let view = context.toolbox().await?.prepare(ViewRequest::named(name.clone())).await?;
    let loadout = view.loadout();
    if context.json {
        return output::json(loadout);
    }
    let mut lines =
        vec![("about".to_owned(), loadout.description.clone()), ("grants".to_owned(), grants(loadout))];
    for exposure in [Exposure::Direct, Exposure::Search, Exposure::Hidden] {
        let entries = loadout.exposure.iter().filter(|(_, stated)| **stated == exposure);
        lines.push((
            exposure.to_string(),
            entries.map(|(selector, _)| selector.as_str()).collect::<Vec<_>>().join(" "),
        ));
    }
    for (label, offer) in [("resources", loadout.resources), ("prompts", loadout.prompts)] {
        let how = match offer {
            Offer::Off => "",
            Offer::On => "on",
            Offer::AsTools => "on, and as tools",
        };
        lines.push((label.to_owned(), how.to_owned()));
    }
    lines.extend(policy::stated(loadout).into_iter().map(|rule| (rule.flag.to_owned(), rule.shown())));
    lines.push(("actions".to_owned(), list::cost(&view)));
    lines.retain(|(_, value)| !value.is_empty());
    let width = lines.iter().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
    let lines = lines.iter().map(|(label, value)| format!("{:width$}{value}\n", format!("{label}:")));
    output::data(&format!("{name}\n{}", lines.collect::<String>()))
}
