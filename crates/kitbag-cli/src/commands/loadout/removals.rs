//! The flags of `loadout edit` that remove an entry or a limit.

use kitbag::{Grantee, LoadoutEdit, LoadoutLimit, Offer, Result, Selector};

use crate::failure::parsed;

#[derive(clap::Args)]
#[group(id = "removals")]
#[command(next_help_heading = "Removing entries and limits")]
pub(super) struct Args {
    /// Remove an entry that --direct, --search or --hide added
    #[arg(long, visible_alias = "no-hide", value_name = "ID", value_parser = parsed::<Selector>)]
    no_exposure: Vec<Selector>,
    /// Remove an entry that --confirm added
    #[arg(long, value_name = "ID|EFFECT", value_parser = parsed::<Selector>)]
    no_confirm: Vec<Selector>,
    /// Remove an entry that --approver added
    #[arg(long, value_name = "WHO", value_parser = parsed::<Grantee>)]
    no_approver: Vec<Grantee>,
    /// Unpin one argument, or all arguments that are pinned for ID
    #[arg(long, value_name = "ID[:ARG]", value_parser = pin)]
    no_pin: Vec<(Selector, Option<String>)>,
    /// Also grant actions that change something
    #[arg(long, conflicts_with = "read_only")]
    no_read_only: bool,
    /// Stop granting resources
    #[arg(long, conflicts_with = "resources")]
    no_resources: bool,
    /// Stop granting prompts
    #[arg(long, conflicts_with = "prompts")]
    no_prompts: bool,
    /// Stop letting the agent run its own scripts
    #[arg(long, conflicts_with = "scripts")]
    no_scripts: bool,
    /// Remove the rate limit
    #[arg(long, conflicts_with = "rate_limit")]
    no_rate_limit: bool,
    /// Remove the limit on concurrent calls
    #[arg(long, conflicts_with = "max_concurrent")]
    no_max_concurrent: bool,
    /// Remove the result budget
    #[arg(long, conflicts_with = "result_budget")]
    no_result_budget: bool,
    /// Remove the limit on directly listed actions
    #[arg(long, conflicts_with = "max_direct")]
    no_max_direct: bool,
    /// Remove the limit on the size of schemas
    #[arg(long, conflicts_with = "max_schema_bytes")]
    no_max_schema_bytes: bool,
    /// Stop marking tool output as untrusted
    #[arg(long, conflicts_with = "mark_untrusted")]
    no_mark_untrusted: bool,
    /// Stop recording inputs and outputs in the audit log
    #[arg(long, conflicts_with = "audit_content")]
    no_audit_content: bool,
}

fn pin(text: &str) -> Result<(Selector, Option<String>)> {
    match text.rsplit_once(':') {
        Some((entry, argument)) => Ok((entry.parse()?, Some(argument.to_owned()))),
        None => Ok((text.parse()?, None)),
    }
}

impl Args {
    pub(super) fn add_to(self, edit: &mut LoadoutEdit) {
        (edit.remove_exposure, edit.remove_confirm) = (self.no_exposure, self.no_confirm);
        edit.remove_approvers = self.no_approver;
        for (entry, argument) in &self.no_pin {
            let is_whole = self.no_pin.contains(&(entry.clone(), None));
            edit.remove_pin.entry(entry.clone()).or_default().extend(argument.clone().filter(|_| !is_whole));
        }
        edit.read_only = edit.read_only.or(self.no_read_only.then_some(false));
        edit.scripts = edit.scripts.or(self.no_scripts.then_some(false));
        edit.mark_untrusted = edit.mark_untrusted.or(self.no_mark_untrusted.then_some(false));
        edit.audit_content = edit.audit_content.or(self.no_audit_content.then_some(false));
        edit.resources = edit.resources.or(self.no_resources.then_some(Offer::Off));
        edit.prompts = edit.prompts.or(self.no_prompts.then_some(Offer::Off));
        let limits = [
            (self.no_rate_limit, LoadoutLimit::Rate),
            (self.no_max_concurrent, LoadoutLimit::Concurrent),
            (self.no_result_budget, LoadoutLimit::ResultBudget),
            (self.no_max_direct, LoadoutLimit::MaxDirectActions),
            (self.no_max_schema_bytes, LoadoutLimit::MaxSchemaBytes),
        ];
        edit.unset = limits.into_iter().filter_map(|(is_named, limit)| is_named.then_some(limit)).collect();
    }
}
