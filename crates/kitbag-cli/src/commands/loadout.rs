//! `kitbag loadout`: defines, edits and shows the named sets of tools that agents are granted.

mod policy;
mod removals;

use kitbag::{
    Edit, Error, Exposure, Loadout, LoadoutEdit, LoadoutName, Offer, Outcome, Place, Result, Selector,
    ViewRequest,
};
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

const EDIT_EXAMPLES: &str = "\
Examples:
  kitbag loadout edit review --add tracker --confirm tracker.close
  kitbag loadout edit review --remove memory
  kitbag loadout edit support --no-pin shop:region --rate-limit 120/min";

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Create a loadout, replacing any loadout with the same name
    Set(Box<SetArgs>),
    /// Change parts of a loadout, and keep the rest
    Edit(Box<EditArgs>),
    /// List the loadouts
    List,
    /// Show what a loadout grants, and its limits
    Show(NameArgs),
    /// Delete a loadout. Its access tokens stop working
    Remove(NameArgs),
}

#[derive(clap::Args)]
pub(crate) struct NameArgs {
    /// The loadout's name
    #[arg(value_parser = parsed::<LoadoutName>)]
    name: LoadoutName,
}

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct SetArgs {
    /// The loadout's name
    #[arg(value_parser = parsed::<LoadoutName>)]
    name: LoadoutName,
    /// The tools or actions to grant, by id or by a pattern with *
    #[arg(value_name = "ID", required = true, value_parser = parsed::<Selector>)]
    granted: Vec<Selector>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: Flags,
}

#[derive(clap::Args)]
#[command(after_help = EDIT_EXAMPLES)]
pub(crate) struct EditArgs {
    /// The loadout's name
    #[arg(value_parser = parsed::<LoadoutName>)]
    name: LoadoutName,
    /// Also grant this tool or action, by id or by a pattern with *
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    add: Vec<Selector>,
    /// Stop granting this tool or action. If a broader entry still grants it, it is hidden
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    remove: Vec<Selector>,
    #[command(flatten)]
    consent: Consent,
    #[command(flatten)]
    flags: Flags,
    #[command(flatten)]
    removals: removals::Args,
}

/// The flags that `set` and `edit` share.
#[derive(clap::Args)]
struct Flags {
    /// List these actions for the agent, with their schemas. This is the default
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    direct: Vec<Selector>,
    /// Leave these actions out of the list, and let the agent find them by searching
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    search: Vec<Selector>,
    /// Hide these actions, so that the agent can neither see nor call them
    #[arg(long, value_name = "ID", value_parser = parsed::<Selector>)]
    hide: Vec<Selector>,
    /// Grant only read-only actions
    #[arg(long)]
    read_only: bool,
    /// Also grant the tools' MCP resources. With =tools, also offer them as tools, for clients that support only tools
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    resources: Option<Offered>,
    /// Also grant the tools' MCP prompts. With =tools, also offer them as tools
    #[arg(long, value_enum, value_name = "HOW", num_args = 0..=1, require_equals = true, default_missing_value = "on")]
    prompts: Option<Offered>,
    /// Let the agent run scripts that call the granted actions
    #[arg(long)]
    scripts: bool,
    /// A description of the loadout
    #[arg(long, value_name = "TEXT")]
    description: Option<String>,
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
        Command::Edit(args) => edit(*args, context).await,
        Command::List => list(context).await,
        Command::Show(NameArgs { name }) => show(name, context).await,
        Command::Remove(NameArgs { name }) => {
            let toolbox = context.editable_toolbox().await?;
            let removed = manager(toolbox).remove_loadout(&name).await?;
            report(&removed, &format!("Removed loadout {name}"), context)
        }
    }
}

impl Flags {
    /// Builds a loadout from `granted` and the flags.
    async fn stated(self, granted: Vec<Selector>, context: &Context) -> Result<Loadout> {
        let mut loadout = granted.into_iter().fold(Loadout::default(), Loadout::grant);
        (loadout.read_only, loadout.scripts) = (self.read_only, self.scripts);
        [loadout.resources, loadout.prompts] = [self.resources, self.prompts].map(|offered| match offered {
            None => Offer::Off,
            Some(Offered::On) => Offer::On,
            Some(Offered::Tools) => Offer::AsTools,
        });
        loadout.description = self.description.unwrap_or_default();
        for (selectors, exposure) in
            [(self.direct, Exposure::Direct), (self.search, Exposure::Search), (self.hide, Exposure::Hidden)]
        {
            for selector in selectors {
                if let Some(other) =
                    loadout.exposure.insert(selector.clone(), exposure).filter(|other| *other != exposure)
                {
                    let message = format!("`{selector}` is both {other} and {exposure}");
                    return Err(usage(message, "keep one of the two flags"));
                }
            }
        }
        self.policy.apply(&mut loadout, context.editable_toolbox().await?).await?;
        Ok(loadout)
    }
}

async fn set(SetArgs { name, granted, consent, flags }: SetArgs, context: &Context) -> Result<(), Failure> {
    let loadout = flags.stated(granted, context).await?;
    let replaced = context.editable_toolbox().await?.loadouts().await?.remove(&name);
    let edit = Edit::SetLoadout(name.clone(), loadout.clone().into());
    let Some(outcome) = commit(edit, consent, context).await? else {
        return Ok(());
    };
    let counts = review(&name, &loadout, &outcome, context).await?;
    let dropped = replaced.map(|replaced| policy::dropped_budgets(&replaced, &loadout)).unwrap_or_default();
    if !dropped.is_empty() {
        output::warning(format_args!("loadout `{name}` no longer has {}", dropped.join(", ")));
        output::hint("`set` replaces the whole loadout, and `edit` changes only what is named");
    }
    report(&outcome, &format!("Set loadout {name}: {counts}"), context)
}

async fn edit(args: EditArgs, context: &Context) -> Result<(), Failure> {
    let EditArgs { name, add, remove, consent, flags, removals } = args;
    let description = flags.description.clone();
    let stated = flags.stated(add, context).await?;
    let mut edit = LoadoutEdit::adding(name.clone(), stated.clone());
    (edit.remove, edit.description) = (remove, description);
    removals.add_to(&mut edit);
    let edit = Edit::EditLoadout(edit.into());
    let Some(outcome) = commit(edit, consent, context).await? else {
        return Ok(());
    };
    let counts = review(&name, &stated, &outcome, context).await?;
    report(&outcome, &format!("Edited loadout {name}: {counts}"), context)
}

/// Commits the edit, after confirmation if it needs any. With `--dry-run`, returns `None`.
async fn commit(edit: Edit, consent: Consent, context: &Context) -> Result<Option<Outcome>, Failure> {
    let locate = |error: Error| error.with_place(Place::default());
    let Some(preview) = agree(edit, consent, locate, context).await? else { return Ok(None) };
    let toolbox = context.editable_toolbox().await?;
    Ok(Some(manager(toolbox).commit(&preview, Default::default()).await.map_err(locate)?))
}

/// Warns of `--direct` and `--search` entries that match no granted action. Returns the loadout's counts of actions.
async fn review(
    name: &LoadoutName,
    stated: &Loadout,
    outcome: &Outcome,
    context: &Context,
) -> Result<String> {
    let request = ViewRequest::named(name.clone()).at(outcome.revision);
    let view = context.editable_toolbox().await?.prepare(request).await?;
    for (selector, _) in stated.exposure.iter().filter(|(_, exposure)| **exposure != Exposure::Hidden) {
        let is_offline = view.offline_tools().iter().any(|(tool, _)| selector.may_match_in(tool));
        if !is_offline && !view.actions().any(|entry| selector.matches(entry.action.id())) {
            output::warning(format_args!(
                "nothing of `{selector}` is shown: `--direct` and `--search` do not grant"
            ));
        }
    }
    list::warn_of_offline_tools(&view, context);
    Ok(list::counts(&view))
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
    lines.extend(loadout.scripts.then(|| ("scripts".to_owned(), "on".to_owned())));
    lines.extend(policy::stated(loadout).into_iter().map(|rule| (rule.flag.to_owned(), rule.shown())));
    lines.push(("actions".to_owned(), list::cost(&view)));
    lines.retain(|(_, value)| !value.is_empty());
    let width = lines.iter().map(|(label, _)| label.len() + 2).max().unwrap_or(0);
    let lines = lines.iter().map(|(label, value)| format!("{:width$}{value}\n", format!("{label}:")));
    output::data(&format!("{name}\n{}", lines.collect::<String>()))
}
