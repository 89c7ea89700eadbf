//! `kitbag set`: changes some keys of a tool.

use std::{collections::btree_map::Entry, path::Path};

use kitbag::{Edit, JsonText, Limits, Result, ToolEdit, ToolId};
use serde_json::Value;

use super::{
    add::warn_of_plain_secrets,
    edit::{agree, manager},
    outcome::report,
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, parsed, usage},
    output,
};

const HELP: &str = "\
KEY is any key that a tool or its source has in a toolbox file, or actions.NAME.KEY. To set a list,
give JSON or repeat the key. KEY+=ITEM adds an item, and KEY-=ITEM removes one.

Examples:
  kitbag set memory timeoutMs=120000 sharing=shared
  kitbag set github env.LOG_LEVEL=debug --keep-secrets
  kitbag set github 'deny+=delete_*' actions.merge.effect=destructive
  kitbag set git --unset sandbox";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// The tool's id
    #[arg(value_parser = parsed::<ToolId>)]
    id: ToolId,
    /// A key and its new value. The value is converted to the key's type
    #[arg(value_name = "KEY=VALUE", required_unless_present_any = ["unset", "keep_secrets"])]
    pairs: Vec<String>,
    /// Remove a key, so that its default applies
    #[arg(long, value_name = "KEY")]
    unset: Vec<String>,
    /// Keep using the tool's secrets after changing its URL, command, arguments, folder or environment
    #[arg(long)]
    keep_secrets: bool,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let id = &args.id;
    let mut edit = ToolEdit::new(id.clone());
    (edit.unset, edit.keep_secrets) = (args.unset, args.keep_secrets);
    args.pairs.iter().try_for_each(|pair| add_pair(&mut edit, pair, &context.limits))?;
    if let Ok(here) = std::env::current_dir() {
        edit = edit.written_in(here, Path::is_file);
    }
    let Some(preview) = agree(Edit::Set(edit.into()), args.consent, |error| error, context).await? else {
        return Ok(());
    };
    let toolbox = context.editable_toolbox().await?;
    let before = toolbox.tool(id).await?.tool;
    let had_secrets = !toolbox.held_secrets(before.definition()).await?.is_empty();
    let outcome = manager(toolbox).commit(&preview, Default::default()).await?;
    let after = toolbox.tool(id).await?.tool;
    let (before, after) = (&before.definition().source, &after.definition().source);
    warn_of_plain_secrets(after, Some(before));
    report(&outcome, &format!("Set {id}"), context)?;
    let lacks_secrets = outcome.pending.iter().any(|pending| !pending.missing.is_empty());
    if had_secrets && lacks_secrets && before.destination() != after.destination() && !args.keep_secrets {
        let command = context.command_line(&format!("set {id} --keep-secrets"));
        output::hint(format_args!(
            "or, to send the secrets that it had to the new destination, run `{command}`"
        ));
    }
    Ok(())
}

/// Reads `KEY=VALUE`, `KEY:=JSON`, `KEY+=ITEM` or `KEY-=ITEM`. The values of a repeated key become a list.
fn add_pair(edit: &mut ToolEdit, pair: &str, limits: &Limits) -> Result<()> {
    let Some((key, text)) = pair.split_once('=').filter(|(key, _)| !key.is_empty()) else {
        // The error does not quote the argument, since it may be a secret.
        let hint = "write it without spaces, as in `timeoutMs=120000`; `--unset KEY` takes a key out";
        return Err(usage("an argument is not of the form KEY=VALUE", hint));
    };
    let (changes, value) = match key.chars().next_back() {
        Some('+') => (&mut edit.add, text.into()),
        Some('-') => (&mut edit.remove, text.into()),
        Some(':') => {
            let json = JsonText::parse(text).and_then(|json| json.to_value(limits));
            (
                &mut edit.set,
                json.map_err(|error| error.with_hint("use `=` for plain text, and `:=` for JSON"))?,
            )
        }
        _ => (&mut edit.set, Value::from(text)),
    };
    match changes.entry(key.strip_suffix(['+', '-', ':']).unwrap_or(key).to_owned()) {
        Entry::Vacant(entry) => drop(entry.insert(value)),
        Entry::Occupied(mut entry) => match entry.get_mut() {
            Value::Array(items) => items.push(value),
            first => *first = vec![first.take(), value].into(),
        },
    }
    Ok(())
}
