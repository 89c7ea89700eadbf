//! `kitbag explain`: the rules that grant, hide or block an action.

use kitbag::{Explanation, Rule, Verdict};
use serde::Serialize;
use serde_json::json;

use super::list;
use crate::{
    context::Context,
    failure::{self, Failure},
    output,
};

const EXAMPLES: &str = "\
Examples:
  kitbag explain git.push --loadout review
  kitbag explain memory_read_graph";

#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub(crate) struct Args {
    /// An action's id, or the name that an agent sees for it
    action: String,
    #[command(flatten)]
    view: list::ViewArgs,
}

#[derive(Serialize)]
struct Worded<'a> {
    #[serde(flatten)]
    rule: &'a Rule,
    text: String,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let toolbox = context.toolbox().await?;
    let name = args.view.loadout;
    let loadout = match &name {
        Some(name) => Some(toolbox.loadout(name).await?),
        None => None,
    };
    let explanation = toolbox.catalog(None).await?.explain(&args.action, loadout.as_deref())?;
    let Explanation { action, verdict, rules, .. } = &explanation;
    let remedy = remedy(&explanation).map(|remedy| failure::adjusted_hint(context, &remedy));
    if context.json {
        let rules: Vec<_> = rules.iter().map(|rule| Worded { rule, text: rule.to_string() }).collect();
        return output::json(
            &json!({ "id": action, "loadout": name, "verdict": verdict, "rules": rules, "remedy": remedy }),
        );
    }
    let state = match verdict {
        Verdict::Direct => "is listed",
        Verdict::Search => "is found by searching",
        Verdict::Hidden => "is hidden",
        Verdict::Filtered => "is left out of the catalog",
        Verdict::Offline => "is blocked",
        _ => "is not granted",
    };
    let place = name.map(|name| format!(" in loadout `{name}`")).unwrap_or_default();
    let lines: String = rules.iter().map(|rule| format!("  - {rule}\n")).collect();
    output::data(&output::printable(&format!("`{action}` {state}{place}\n{lines}")))?;
    if let Some(remedy) = remedy {
        output::hint(remedy);
    }
    Ok(())
}

/// How to lift the rule that stops the action, if one does.
fn remedy(Explanation { action, verdict, rules, .. }: &Explanation) -> Option<String> {
    Some(match (verdict, rules.last()?) {
        (Verdict::Offline, Rule::Connection { tool, status, .. }) => {
            status.admit(tool).err()?.hint()?.to_owned()
        }
        (Verdict::Filtered, Rule::Denied { .. }) => "to have it, narrow the tool's `deny`".to_owned(),
        (Verdict::Filtered, _) => format!("to have it, add `{}` to the tool's `allow`", action.name()),
        (Verdict::Hidden, _) => format!("to show it, set `{action}` to `direct` in the loadout's `exposure`"),
        (Verdict::NotGranted, Rule::ReadOnly { .. }) => {
            "if it changes nothing, set its `effect` to `read` in the tool's `actions`".to_owned()
        }
        (Verdict::NotGranted, _) => format!("to grant it, add `{action}` to the loadout's `toolIds`"),
        _ => return None,
    })
}
