//! The flags of `loadout edit` that take something out.

use kitbag::{Grantee, LoadoutEdit, LoadoutLimit, Offer, Result, Selector};

use crate::failure::parsed;

#[derive(clap::Args)]
#[group(id = "removals")]
#[command(next_help_heading = "Taking out")]
pub(super) struct Args {
    /// Take out an entry of --direct, --search or --hide
    #[arg(long, visible_alias = "no-hide", value_name = "ID", value_parser = parsed::<Selector>)]
    no_exposure: Vec<Selector>,
    /// Take out an entry of --confirm
    #[arg(long, value_name = "ID|EFFECT", value_parser = parsed::<Selector>)]
    no_confirm: Vec<Selector>,
    /// Take out an entry of --approver
    #[arg(long, value_name = "WHO", value_parser = parsed::<Grantee>)]
    no_approver: Vec<Grantee>,
    /// Take out the pin of one argument, or all pins of an entry
    #[arg(long, value_name = "ID[:ARG]", value_parser = pin)]
    no_pin: Vec<(Selector, Option<String>)>,
    /// Grant the actions that change something too
    #[arg(long, conflicts_with = "read_only")]
    no_read_only: bool,
    /// Grant no resources
    #[arg(long, conflicts_with = "resources")]
    no_resources: bool,
    /// Grant no prompts
    #[arg(long, conflicts_with = "prompts")]
    no_prompts: bool,
    /// Let the agent run no scripts of its own
    #[arg(long, conflicts_with = "scripts")]
    no_scripts: bool,
    /// Take off the limit on calls in a period
    #[arg(long, conflicts_with = "rate_limit")]
    no_rate_limit: bool,
    /// Take off the limit on calls at once
    #[arg(long, conflicts_with = "max_concurrent")]
    no_max_concurrent: bool,
    /// Take off the budget for a result
    #[arg(long, conflicts_with = "result_budget")]
    no_result_budget: bool,
    /// Take off the limit on direct actions
    #[arg(long, conflicts_with = "max_direct")]
    no_max_direct: bool,
    /// Take off the limit on the direct actions' schemas
    #[arg(long, conflicts_with = "max_schema_bytes")]
    no_max_schema_bytes: bool,
    /// Stop fencing what tools say
    #[arg(long, conflicts_with = "mark_untrusted")]
    no_mark_untrusted: bool,
    /// Stop keeping inputs and outputs in the audit log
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
