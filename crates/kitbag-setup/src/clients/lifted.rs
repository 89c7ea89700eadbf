//! The protections that rewriting or removing Kitbag's entry would lift.

use std::path::Path;

use kitbag_core::{Action, Catalog, Exposure, Loadout};

use super::OwnEntry;

/// One sentence for each protection that the entry `before` has and `after` lacks.
///
/// `after` serves `catalog`, from `home`.
pub(super) fn between(before: &OwnEntry, after: &OwnEntry, home: &Path, catalog: &Catalog) -> Vec<String> {
    let mut lifted = Vec::new();
    if !before.enabled {
        lifted.push("the entry is switched off, and would be switched on".to_owned());
    }
    if before.url != after.url {
        let serves = |entry: &OwnEntry| match (&entry.url, entry.loadout()) {
            (Some(url), _) => format!("the team server {url}"),
            (None, Some(name)) => format!("this machine's loadout `{name}`"),
            (None, None) => "this machine's tools".to_owned(),
        };
        lifted.push(format!("the entry serves {}, and would serve {}", serves(before), serves(after)));
        lifted.extend(
            before
                .secrets
                .iter()
                .map(|name| format!("the entry holds the value of {name}, which is kept nowhere else")),
        );
        return lifted;
    }
    if before.is_wrapped() && before.command != after.command {
        lifted.push(format!(
            "the entry starts Kitbag through `{}`, and would start it directly",
            before.command
        ));
    }
    for (flag, what) in [("--file", "toolbox file"), ("--owner", "tenant")] {
        if let Some(old) = before.option(flag).filter(|old| after.option(flag) != Some(old)) {
            lifted.push(format!("the entry serves the {what} `{old}` alone, and would serve other tools"));
        }
    }
    let real = |path: &Path| path.canonicalize().unwrap_or_else(|_| path.to_owned());
    match before.env.get("KITBAG_HOME") {
        Some(old) if real(Path::new(old)) != real(home) => {
            lifted.push(format!("the entry serves the home {old}, and would serve {}", home.display()));
        }
        None if before.loadout().is_some() && after.env.contains_key("KITBAG_HOME") => {
            lifted.push(format!("the entry serves the default home, and would serve {}", home.display()));
        }
        _ => {}
    }
    let dropped = before.variables.difference(&after.variables).filter(|name| *name != "KITBAG_HOME");
    lifted.extend(dropped.map(|name| format!("the entry sets {name}, and would not any more")));

    let loadout = |name: &str| catalog.loadouts().get(name);
    match (before.loadout(), after.loadout()) {
        (Some(old), None) => {
            lifted.push(format!(
                "the entry has the loadout `{old}`, and without `--loadout {old}` would serve every tool"
            ));
        }
        (Some(old), Some(new)) => {
            let widened = || widening(loadout(old)?, loadout(new)?, catalog);
            lifted
                .extend(widened().map(|how| format!("the entry has the loadout `{old}`, and `{new}` {how}")));
        }
        (None, _) => {}
    }
    lifted
}

/// One way in which `new` allows more than `old`, if there is any.
fn widening(old: &Loadout, new: &Loadout, catalog: &Catalog) -> Option<String> {
    let tools = || catalog.tools().filter(|tool| new.may_grant_in(tool.id()));
    let actions = || tools().flat_map(|tool| tool.actions());
    if let Some(lost) = old.lost_in(new, actions().map(|action| (action, action))).first() {
        return Some(format!("lacks {lost}"));
    }
    let is_added = |action: &&Action| {
        old.exposure_of(action).is_none()
            && new.exposure_of(action).is_some_and(|how| how != Exposure::Hidden)
    };
    let tool = tools().find(|tool| !old.may_grant_in(tool.id())).map(|tool| tool.id().to_string());
    let added = tool.or_else(|| actions().find(is_added).map(|action| action.id().to_string()));
    added.map(|id| format!("also grants `{id}`"))
}
