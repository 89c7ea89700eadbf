//! The flags that limit a loadout's calls, and the rendering of those limits for `loadout show`.

use std::{
    num::{NonZeroU32, NonZeroU64},
    time::Duration,
};

use kitbag::{Grantee, JsonText, Loadout, RateLimit, Result, Selector, Toolbox, ViewRequest};

use crate::{
    commands::{call_input, log},
    failure::{parsed, usage},
};

#[derive(clap::Args)]
#[group(id = "policy")]
#[command(next_help_heading = "Limits and protections")]
pub(super) struct Args {
    /// Require a person's approval for these actions: an id, a pattern, or an effect (read, write or destructive)
    #[arg(long, value_name = "ID|EFFECT", value_parser = parsed::<Selector>)]
    confirm: Vec<Selector>,
    /// On a team server, let only this group:NAME or user:ADDRESS give approvals
    #[arg(long, value_name = "WHO", value_parser = parsed::<Grantee>)]
    approver: Vec<Grantee>,
    /// Fix an argument's value, and remove the argument from the schema that the agent sees. ID:ARG:=V reads V as JSON
    #[arg(long, value_name = "ID:ARG=V", value_parser = pin)]
    pin: Vec<Pin>,
    /// Limit the calls in a period, such as 10/s, 60/min or 100/6h
    #[arg(long, value_name = "N/PERIOD", value_parser = rate)]
    rate_limit: Option<RateLimit>,
    /// Limit how many calls run at once
    #[arg(long, value_name = "N")]
    max_concurrent: Option<NonZeroU32>,
    /// Replace a result larger than this with a preview, and a handle for reading the rest
    #[arg(long, value_name = "BYTES")]
    result_budget: Option<usize>,
    /// Limit how many actions are listed directly
    #[arg(long, value_name = "N")]
    max_direct: Option<usize>,
    /// Limit the total size of the directly listed actions' schemas
    #[arg(long, value_name = "BYTES")]
    max_schema_bytes: Option<usize>,
    /// Mark all tool output as untrusted text, whose instructions the model must not follow
    #[arg(long)]
    mark_untrusted: bool,
    /// Record each call's input and output in the audit log
    #[arg(long)]
    audit_content: bool,
}

#[derive(Clone)]
struct Pin {
    selector: Selector,
    argument: String,
    value: PinValue,
}

#[derive(Clone)]
enum PinValue {
    /// Text to convert to the type in the schema.
    Text(String),
    Json(JsonText),
}

fn pin(text: &str) -> Result<Pin> {
    let malformed =
        || usage(format!("`{text}` is not of the form ID:ARG=V"), "write it as `--pin git.log:count=10`");
    let (place, value) = text.split_once('=').ok_or_else(malformed)?;
    let (place, value) = match place.strip_suffix(':') {
        Some(place) => {
            let json = JsonText::parse(value).map_err(|error| {
                error.context("--pin").with_hint("use `=` for plain text, and `:=` for JSON")
            })?;
            (place, PinValue::Json(json))
        }
        None => (place, PinValue::Text(value.to_owned())),
    };
    let (selector, argument) =
        place.rsplit_once(':').filter(|(_, it)| !it.is_empty()).ok_or_else(malformed)?;
    Ok(Pin { selector: selector.parse()?, argument: argument.to_owned(), value })
}

fn rate(text: &str) -> Result<RateLimit> {
    let read = || {
        let (calls, period) = text.split_once('/')?;
        let one = if period.starts_with(|c: char| c.is_ascii_digit()) { "" } else { "1" };
        let period = log::duration(&format!("{one}{period}"))?;
        let mut limit = RateLimit::default();
        limit.calls = Some(calls.parse().ok()?);
        limit.per_ms = Some(NonZeroU64::new(period.as_millis().try_into().ok()?)?);
        Some(limit)
    };
    read().ok_or_else(|| usage(format!("`{text}` is not a rate"), "write it as 10/s, 60/min or 100/6h"))
}

impl Args {
    pub(super) async fn apply(self, loadout: &mut Loadout, toolbox: &Toolbox) -> Result<()> {
        loadout.confirm.extend(self.confirm);
        loadout.approvers.extend(self.approver);
        loadout.rate_limit = self.rate_limit;
        if self.max_concurrent.is_some() {
            loadout.rate_limit.get_or_insert_default().concurrent = self.max_concurrent;
        }
        loadout.result_budget = self.result_budget;
        (loadout.max_direct_actions, loadout.max_schema_bytes) = (self.max_direct, self.max_schema_bytes);
        (loadout.mark_untrusted, loadout.audit_content) = (self.mark_untrusted, self.audit_content);
        if self.pin.is_empty() {
            return Ok(());
        }
        let everything = toolbox.prepare(ViewRequest::default()).await?;
        for Pin { selector, argument, value } in self.pin {
            let value = match value {
                PinValue::Json(json) => json,
                PinValue::Text(text) => {
                    let named = everything.actions().filter(|it| selector.matches(it.action.id()));
                    let parameter =
                        named.flat_map(|it| it.action.parameters()).find(|it| it.name == argument);
                    JsonText::from_value(&call_input::typed(&text, parameter.as_ref(), toolbox.limits()))
                }
            };
            if loadout.pin.entry(selector.clone()).or_default().insert(argument.clone(), value).is_some() {
                return Err(usage(format!("`{argument}` of `{selector}` is pinned twice"), "pin it once"));
            }
        }
        Ok(())
    }
}

/// One restriction of a loadout, as the flag that sets it.
pub(super) struct Rule {
    pub(super) flag: &'static str,
    /// Which entry the rule applies to, for a flag that can be repeated.
    subject: String,
    value: String,
}

impl Rule {
    fn new(flag: &'static str, subject: impl ToString, value: impl ToString) -> Self {
        Self { flag, subject: subject.to_string(), value: value.to_string() }
    }

    pub(super) fn shown(&self) -> String {
        let argument = format!("{}{}", self.subject, self.value);
        if argument.is_empty() { "on".to_owned() } else { argument }
    }
}

/// The restrictions of `loadout` that this module's flags can set.
pub(super) fn stated(loadout: &Loadout) -> Vec<Rule> {
    let mut rules: Vec<_> = loadout.confirm.iter().map(|entry| Rule::new("confirm", entry, "")).collect();
    rules.extend(loadout.approvers.iter().map(|entry| Rule::new("approver", entry, "")));
    for (selector, pins) in &loadout.pin {
        let rule = |(name, value)| Rule::new("pin", format!("{selector}:{name}"), format!(":={value}"));
        rules.extend(pins.iter().map(rule));
    }
    let limit = loadout.rate_limit.unwrap_or_default();
    let text = |number: Option<usize>| number.map(|number| number.to_string());
    let settings = [
        ("rate-limit", limit.calls.map(|calls| format!("{calls}/{}", period(limit.period())))),
        ("max-concurrent", limit.concurrent.map(|most| most.to_string())),
        ("result-budget", text(loadout.result_budget)),
        ("max-direct", text(loadout.max_direct_actions)),
        ("max-schema-bytes", text(loadout.max_schema_bytes)),
        ("mark-untrusted", loadout.mark_untrusted.then(String::new)),
        ("audit-content", loadout.audit_content.then(String::new)),
    ];
    rules.extend(settings.into_iter().filter_map(|(flag, value)| Some(Rule::new(flag, "", value?))));
    rules
}

fn period(period: Duration) -> String {
    let millis = period.as_millis();
    let units = [("h", 3_600_000), ("min", 60_000), ("s", 1_000)];
    let (unit, size) = units.into_iter().find(|(_, size)| millis.is_multiple_of(*size)).unwrap_or(("ms", 1));
    if millis == size { unit.to_owned() } else { format!("{}{unit}", millis / size) }
}

/// The size limits that `old` has and `new` lacks, written as flags.
pub(super) fn dropped_budgets(old: &Loadout, new: &Loadout) -> Vec<String> {
    let budgets = [
        ("result-budget", old.result_budget, new.result_budget),
        ("max-direct", old.max_direct_actions, new.max_direct_actions),
        ("max-schema-bytes", old.max_schema_bytes, new.max_schema_bytes),
    ];
    let dropped = budgets.into_iter().filter(|(.., new)| new.is_none());
    dropped.filter_map(|(flag, old, _)| Some(format!("`--{flag} {}`", old?))).collect()
}
