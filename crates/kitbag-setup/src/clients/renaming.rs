//! What a tool's new id means for a client's rules, which know its actions by name.

use std::collections::BTreeSet;

use kitbag_core::{Action, Limits, Tool};
use kitbag_import::clients::{Decision, Rule};

use super::{
    Client, OwnEntry, Places,
    rulebook::{Rulebook, rule_label},
};

/// One sentence for each rule of `client` that would protect a tool less once it is renamed from `before` to `after`: a
/// rule that asks or denies under the old name only, or that allows under the new name only. `own` is Kitbag's entry.
pub fn rules_lifted_by_rename(
    client: Client,
    own: &OwnEntry,
    [before, after]: [&Tool; 2],
    places: &Places,
    limits: &Limits,
) -> BTreeSet<String> {
    let projects: Vec<_> = before.definition().only_in.iter().cloned().collect();
    let rulebook = Rulebook::read(client, &projects, places, limits);
    let of_files = rulebook.files.iter().map(|file| (file.rules(), Some(&*file.path)));
    let all: Vec<_> = of_files
        .chain([(&own.rules[..], None)])
        .flat_map(|(rules, file)| rules.iter().map(move |rule| (rule, file)))
        .filter(|(rule, _)| rule.may_concern(client, &own.name))
        .collect();
    let fits = |rule: &Rule, action: &Action| rule.matches(client, &own.name, action.exposed_name());
    let mut lifted = BTreeSet::new();
    for &(rule, file) in &all {
        // Another rule in the same file, such as a copy, may already cover the other name.
        let has_twin = |action| {
            all.iter().any(|(it, of)| {
                (it.decision, it.limit, *of) == (rule.decision, rule.limit, file) && fits(it, action)
            })
        };
        let found = before.actions().zip(after.actions()).find(|(old, new)| match rule.decision {
            Decision::Allow => fits(rule, new) && !fits(rule, old) && !has_twin(old),
            _ => fits(rule, old) && !fits(rule, new) && !has_twin(new),
        });
        let verb = if rule.decision == Decision::Allow { "allows" } else { "does not match" };
        lifted.extend(
            found.map(|(_, new)| {
                format!("{client}: {} {verb} `{}`", rule_label(rule, file), new.exposed_name())
            }),
        );
    }
    lifted
}
