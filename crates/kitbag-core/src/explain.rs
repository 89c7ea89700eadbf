//! Why an action is shown, hidden or blocked: the rules behind a view, for whoever wrote them.

use std::fmt;

use serde::Serialize;

use crate::{
    Action, ActionId, Catalog, ConnectionStatus, Effect, Error, ErrorCode, Exposure, JsonText, Loadout,
    Pattern, RateLimit, Remedy, Result, Selector, Tool, ToolId, View, policy::confirm_entry_covers,
    view::DEFAULT_DIRECT_ACTIONS,
};

/// What an agent can do with an action.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Verdict {
    /// The action is in the agent's list of tools.
    Direct,
    /// The agent finds the action by searching.
    Search,
    /// The loadout grants the action, but hides it.
    Hidden,
    /// The loadout does not grant the action.
    NotGranted,
    /// The tool's `allow` or `deny` keeps the action out of the catalog.
    Filtered,
    /// The action's tool is disabled or disconnected.
    Offline,
}

/// One rule that bears on an action. Its `Display` is a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "rule", rename_all = "camelCase")]
#[non_exhaustive]
#[allow(missing_docs, reason = "each variant says what its fields are")]
pub enum Rule {
    /// These `patterns` of the tool's `deny` match the action.
    #[non_exhaustive]
    Denied { patterns: Vec<Pattern> },
    /// None of the `patterns` of the tool's `allow` matches the action.
    #[non_exhaustive]
    NotAllowed { patterns: Vec<Pattern> },
    /// No loadout is given, and the action's tool has this many `actions`, which decides the `exposure`.
    #[non_exhaustive]
    DefaultLoadout { actions: usize, exposure: Exposure },
    /// These `entries` of `toolIds` name the action. There may be none.
    #[non_exhaustive]
    ToolIds { entries: Vec<Selector> },
    /// The loadout is `readOnly`, and the action has this `effect`.
    #[non_exhaustive]
    ReadOnly { effect: Effect },
    /// This `entry` sets the action's `exposure`. `beats` has the other entries that name the action, which it overrides.
    #[non_exhaustive]
    Exposure { entry: Selector, exposure: Exposure, beats: Vec<(Selector, Exposure)> },
    /// No entry of `exposure` names the action.
    DefaultExposure,
    /// The action's `tool` has this `status`, for this `reason`.
    #[non_exhaustive]
    Connection { tool: ToolId, status: ConnectionStatus, reason: Option<String> },
    /// These `entries` of `confirm` ask for an approval.
    #[non_exhaustive]
    Confirm { entries: Vec<Selector> },
    /// This `argument` has a fixed `value`.
    #[non_exhaustive]
    Pin { argument: String, value: JsonText },
    /// The loadout's rate `limit`.
    #[non_exhaustive]
    LoadoutRateLimit { limit: RateLimit },
    /// The rate `limit` of the action's tool.
    #[non_exhaustive]
    ToolRateLimit { limit: RateLimit },
    /// A result may have this many `bytes`.
    #[non_exhaustive]
    ResultBudget { bytes: usize },
}

/// What became of one action, and why. It names hidden actions, so it is not for agents.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Explanation {
    /// The action.
    pub action: ActionId,
    /// What an agent can do with it.
    pub verdict: Verdict,
    /// The rules, in the order in which they apply. If the action is not shown, the last one stops it.
    pub rules: Vec<Rule>,
}

impl Catalog {
    /// Explains an action, given by its id or its exposed name, under `loadout` or else the default one.
    pub fn explain(&self, asked: &str, loadout: Option<&Loadout>) -> Result<Explanation> {
        let actions = || self.tools().flat_map(|tool| tool.actions().map(move |action| (tool, action)));
        let found = actions()
            .find(|(_, action)| action.id().as_str() == asked)
            .or_else(|| actions().find(|(_, action)| action.exposed_name() == asked));
        if let Some((tool, action)) = found {
            let mut rules = Vec::new();
            let verdict = self.judge(tool, action, loadout, &mut rules);
            return Ok(Explanation { action: action.id().clone(), verdict, rules });
        }
        asked.parse().ok().and_then(|id| self.explain_absent(id)).ok_or_else(|| {
            let ids = actions().map(|(_, action)| action.id().as_str());
            let shown = asked[..asked.floor_char_boundary(200)].escape_debug();
            Error::new(ErrorCode::UnknownAction, format!("no tool has an action `{shown}`"))
                .with_remedy(Remedy::ListActions)
                .or_did_you_mean(asked, ids)
        })
    }

    fn judge(
        &self,
        tool: &Tool,
        action: &Action,
        loadout: Option<&Loadout>,
        rules: &mut Vec<Rule>,
    ) -> Verdict {
        let exposure = match loadout {
            Some(loadout) => grant(loadout, action, rules),
            None => View::of_everything(self).loadout().exposure_of(action).inspect(|&exposure| {
                rules.push(Rule::DefaultLoadout { actions: tool.actions().len(), exposure });
            }),
        };
        let shown = match exposure {
            None => return Verdict::NotGranted,
            Some(Exposure::Hidden) => return Verdict::Hidden,
            Some(Exposure::Direct) => Verdict::Direct,
            Some(Exposure::Search) => Verdict::Search,
        };
        rules.push(self.connection_rule(tool.id()));
        if self.status(tool.id()) != ConnectionStatus::Connected {
            return Verdict::Offline;
        }
        rules.extend(loadout.into_iter().flat_map(|loadout| conditions(loadout, action)));
        rules.extend(tool.definition().source.rate_limit.map(|limit| Rule::ToolRateLimit { limit }));
        shown
    }

    /// Explains an action that is not in the catalog, because `allow` or `deny` filters it out or because its tool is
    /// offline and has not been captured yet.
    fn explain_absent(&self, action: ActionId) -> Option<Explanation> {
        let tool = self.tool(action.tool())?;
        if tool.awaits_capture() {
            let rules = vec![self.connection_rule(tool.id())];
            let is_offline = self.status(tool.id()) != ConnectionStatus::Connected;
            return is_offline.then_some(Explanation { action, verdict: Verdict::Offline, rules });
        }
        let mcp = tool.definition().source.mcp()?;
        tool.capture()?.actions.iter().find(|captured| captured.name.as_str() == action.name())?;
        let denied: Vec<_> =
            mcp.deny.iter().filter(|pattern| pattern.matches(action.name())).cloned().collect();
        let rule = if denied.is_empty() {
            Rule::NotAllowed { patterns: mcp.allow.clone() }
        } else {
            Rule::Denied { patterns: denied }
        };
        Some(Explanation { action, verdict: Verdict::Filtered, rules: vec![rule] })
    }

    fn connection_rule(&self, tool: &ToolId) -> Rule {
        let reason = self.connections().get(tool).and_then(|connection| connection.reason.clone());
        Rule::Connection { tool: tool.clone(), status: self.status(tool), reason }
    }
}

fn grant(loadout: &Loadout, action: &Action, rules: &mut Vec<Rule>) -> Option<Exposure> {
    let entries: Vec<_> =
        loadout.tool_ids.iter().filter(|entry| entry.matches(action.id())).cloned().collect();
    let is_selected = !entries.is_empty();
    rules.push(Rule::ToolIds { entries });
    if is_selected && loadout.read_only {
        rules.push(Rule::ReadOnly { effect: action.effect() });
    }
    if !is_selected || (loadout.read_only && action.effect() != Effect::Read) {
        return None;
    }
    let naming = loadout.exposure.iter().filter(|(entry, _)| entry.matches(action.id()));
    let mut beats: Vec<_> = naming.map(|(entry, how)| (entry.clone(), *how)).collect();
    beats.sort_by_key(|(entry, how)| (entry.precedence(), *how));
    let Some((entry, exposure)) = beats.pop() else {
        rules.push(Rule::DefaultExposure);
        return Some(Exposure::Direct);
    };
    beats.reverse();
    rules.push(Rule::Exposure { entry, exposure, beats });
    Some(exposure)
}

/// What `loadout` asks of each call of an action that it shows.
fn conditions(loadout: &Loadout, action: &Action) -> Vec<Rule> {
    let mut rules = Vec::new();
    let entries: Vec<_> =
        loadout.confirm.iter().filter(|entry| confirm_entry_covers(entry, action)).cloned().collect();
    if !entries.is_empty() {
        rules.push(Rule::Confirm { entries });
    }
    for (argument, value) in loadout.pins_of(action) {
        rules.push(Rule::Pin { argument: argument.to_owned(), value: value.clone() });
    }
    rules.extend(loadout.result_budget.map(|bytes| Rule::ResultBudget { bytes }));
    rules.extend(loadout.rate_limit.map(|limit| Rule::LoadoutRateLimit { limit }));
    rules
}

impl fmt::Display for Rule {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Denied { patterns } => {
                write!(f, "its tool's `deny` leaves it out, by {}", quoted(patterns))
            }
            Self::NotAllowed { patterns } => write!(f, "its tool's `allow` keeps only {}", quoted(patterns)),
            Self::DefaultLoadout { actions, exposure } => write!(
                f,
                "without a loadout every tool is granted, and searchable if it has more than \
                 {DEFAULT_DIRECT_ACTIONS} actions; this one has {actions}, so it is {exposure}"
            ),
            Self::ToolIds { entries } if entries.is_empty() => f.write_str("no entry of `toolIds` names it"),
            Self::ToolIds { entries } => write!(f, "`toolIds` grants it, by {}", quoted(entries)),
            Self::ReadOnly { effect: Effect::Read } => {
                f.write_str("`readOnly` keeps it, since it only reads")
            }
            Self::ReadOnly { effect } => write!(f, "`readOnly` drops it, since its effect is `{effect}`"),
            Self::Exposure { entry, exposure, beats } => {
                write!(f, "`exposure` makes it {exposure}, by `{entry}`")?;
                beats.iter().try_for_each(|(beaten, how)| {
                    let why = match (entry, beaten) {
                        (Selector::Action(_), _) => "an action's own entry comes first",
                        (_, Selector::Tool(_)) => "a pattern comes before a tool's id",
                        _ if how == exposure => "the two agree",
                        _ => "of two patterns, the one that shows less comes first",
                    };
                    write!(f, "; that beats `{beaten}` = {how}, as {why}")
                })
            }
            Self::DefaultExposure => f.write_str("no entry of `exposure` names it, so it is direct"),
            Self::Connection { tool, status, reason: None } => write!(f, "tool `{tool}` is {status}"),
            Self::Connection { tool, status, reason: Some(why) } => {
                write!(f, "tool `{tool}` is {status}: {why}")
            }
            Self::Confirm { entries } => {
                write!(f, "`confirm` has each call approved, by {}", quoted(entries))
            }
            Self::Pin { argument, value } => write!(f, "`pin` fixes `{argument}` at {}", value.as_str()),
            Self::LoadoutRateLimit { limit } => {
                write!(f, "the loadout's `rateLimit` allows {}", allowance(limit))
            }
            Self::ToolRateLimit { limit } => write!(f, "its tool's `rateLimit` allows {}", allowance(limit)),
            Self::ResultBudget { bytes } => {
                write!(f, "`resultBudget` turns a result of more than {bytes} bytes into a preview")
            }
        }
    }
}

fn quoted(entries: &[impl fmt::Display]) -> String {
    entries.iter().map(|entry| format!("`{entry}`")).collect::<Vec<_>>().join(", ")
}

fn allowance(limit: &RateLimit) -> String {
    match (limit.calls, limit.concurrent, limit.period()) {
        (Some(calls), Some(at_once), period) => format!("{calls} per {period:?}, and {at_once} at once"),
        (Some(calls), None, period) => format!("{calls} per {period:?}"),
        (None, Some(at_once), _) => format!("{at_once} at once"),
        (None, None, _) => "any number of calls".to_owned(),
    }
}

#[cfg(test)]
mod tests {
    use proptest::{
        collection::{btree_map, vec},
        prelude::*,
        sample::select,
        test_runner::{Config, RngSeed},
    };
    use serde_json::{Value, json};

    use super::*;
    use crate::{ActionDefinition, Capture, Change, Connection};

    const ACTIONS: [(&str, Effect); 3] =
        [("get", Effect::Read), ("get_or_add", Effect::Write), ("drop", Effect::Destructive)];
    const ENTRIES: &[&str] =
        &["db", "db-x", "db.get", "db.drop", "db-x.get", "*", "db*", "db.*", "*.get*", "*p"];

    fn parse<T: serde::de::DeserializeOwned>(value: &Value) -> T {
        serde_json::from_str(&value.to_string()).unwrap()
    }

    /// A server with the three actions, and `padding` more.
    fn tool(id: &str, [allow, deny]: [&[&str]; 2], padding: usize) -> Change {
        let action = |name: &str| ActionDefinition::new(name.parse().unwrap(), "");
        let named = ACTIONS.iter().map(|(name, effect)| action(name).with_effect(*effect));
        let capture = Capture::new(named.chain((0..padding).map(|n| action(&format!("n{n}")))));
        let source = json!({ "type": "mcp", "command": "server", "allow": allow, "deny": deny });
        let definition = parse(&json!({ "id": id, "source": source }));
        Change::PutTool(Tool::new(definition, Some(capture.into())).unwrap().into())
    }

    fn loadout() -> impl Strategy<Value = Loadout> {
        let exposure = btree_map(select(ENTRIES), select(&["direct", "search", "hidden"][..]), 0..6);
        let confirm = vec(select(&["read", "write", "destructive", "db", "*p"][..]), 0..2);
        (vec(select(ENTRIES), 0..4), exposure, prop::bool::weighted(0.2), confirm).prop_map(|parts| {
            parse(
                &json!({ "toolIds": parts.0, "exposure": parts.1, "readOnly": parts.2, "confirm": parts.3 }),
            )
        })
    }

    proptest! {
        #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

        #[test]
        fn an_explanation_agrees_with_the_view(
            loadout in prop::option::weighted(0.8, loadout()),
            status in select(&[ConnectionStatus::Connected, ConnectionStatus::Disabled, ConnectionStatus::Disconnected][..]),
            allow in vec(select(&["get*", "drop"][..]), 0..2),
            deny in vec(select(&["get", "*_add"][..]), 0..2),
            padding in 46..50_usize,
        ) {
            let catalog = Catalog::default().commit([
                tool("db", [&allow, &deny], padding),
                tool("db-x", [&[], &[]], 0),
                Change::PutConnection("db-x".parse().unwrap(), Connection::new(status)),
            ]);
            let view = loadout.clone().map_or_else(|| View::of_everything(&catalog), |own| View::resolve(&catalog, own));
            for id in ["db", "db-x"].iter().flat_map(|tool| ACTIONS.map(|(name, _)| format!("{tool}.{name}"))) {
                let Explanation { verdict, rules, .. } = catalog.explain(&id, loadout.as_ref()).unwrap();
                let expected: &[Verdict] = match view.find(&id) {
                    Ok(entry) if entry.exposure == Exposure::Direct => &[Verdict::Direct],
                    Ok(_) => &[Verdict::Search],
                    Err(error) if error.code() != ErrorCode::UnknownAction => &[Verdict::Offline],
                    Err(_) => &[Verdict::Hidden, Verdict::NotGranted, Verdict::Filtered],
                };
                prop_assert!(expected.contains(&verdict), "{id} is {verdict:?}, by {rules:?}");
                let needs_approval = view.find(&id).is_ok_and(|entry| view.loadout().needs_approval(&entry.action));
                prop_assert_eq!(rules.iter().any(|rule| matches!(rule, Rule::Confirm { .. })), needs_approval);
                if let Some(Rule::DefaultLoadout { actions, exposure }) = rules.first() {
                    prop_assert_eq!(*actions > 50, *exposure == Exposure::Search);
                }
            }
        }
    }
}
