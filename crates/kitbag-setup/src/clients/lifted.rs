//! The protections that rewriting or removing Kitbag's entry would lift.

use std::path::Path;

use kitbag_core::{Action, Catalog, Exposure, Loadout};

use super::OwnEntry;

/// What holds an agent back under `before` and would not under `after`, each as a sentence.
///
/// `after` serves `catalog`, from `home`. Without a catalog, no two loadouts are compared.
pub(super) fn between(
    before: &OwnEntry,
    after: &OwnEntry,
    home: &Path,
    catalog: Option<&Catalog>,
) -> Vec<String> {
    let mut lifted = Vec::new();
    if !before.enabled {
        lifted.push("the entry is switched off, and would be switched on".to_owned());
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

    let loadout = |name: &str| catalog?.loadouts().get(name);
    match (before.loadout(), after.loadout()) {
        (Some(old), None) => {
            lifted.push(format!(
                "the entry has the loadout `{old}`, and without `--loadout {old}` would serve every tool"
            ));
        }
        (Some(old), Some(new)) => {
            let widened = || widening(loadout(old)?, loadout(new)?, catalog?);
            lifted
                .extend(widened().map(|how| format!("the entry has the loadout `{old}`, and `{new}` {how}")));
        }
        (None, _) => {}
    }
    lifted
}

/// One way in which `new` allows more than `old`, if there is any.
fn widening(old: &Loadout, new: &Loadout, catalog: &Catalog) -> Option<String> {
    let grants =
        |loadout: &Loadout, action| loadout.exposure_of(action).is_some_and(|how| how != Exposure::Hidden);
    let of_action = |action: &Action| {
        let (id, pins) = (action.id(), new.pins_of(action));
        if old.needs_approval(action) && !new.needs_approval(action) {
            return Some(format!("runs `{id}` without approval"));
        }
        let unpinned = old.pins_of(action).into_iter().find(|(name, value)| pins.get(name) != Some(value));
        unpinned.map(|(name, _)| format!("does not keep the pin on `{name}` of `{id}`"))
    };
    for tool in catalog.tools().filter(|tool| new.may_grant_in(tool.id())) {
        if !old.may_grant_in(tool.id()) {
            return Some(format!("also grants `{}`", tool.id()));
        }
        for action in tool.actions().filter(|action| grants(new, action)) {
            if !grants(old, action) {
                return Some(format!("also grants `{}`", action.id()));
            }
            if let Some(how) = of_action(action) {
                return Some(how);
            }
        }
    }
    let settings = [
        ("readOnly", old.read_only && !new.read_only),
        ("rateLimit", old.rate_limit.is_some() && old.rate_limit != new.rate_limit),
        ("markUntrusted", old.mark_untrusted && !new.mark_untrusted),
    ];
    settings
        .into_iter()
        .find(|(_, is_lifted)| *is_lifted)
        .map(|(key, _)| format!("does not keep its `{key}`"))
}
