//! How a source differs from what was captured of it.

use std::{
    collections::{BTreeSet, HashMap},
    fmt,
    sync::Arc,
};

use indexmap::IndexMap;
use serde::Serialize;

use crate::{
    ActionDefinition, ActionId, ActionName, Capture, Effect, Error, ErrorCode, Limits, Offering, Remedy,
    Result, Subject, Tool, subschemas::required_names,
};

/// An item as it was captured and as it is now. At least one of the two is present.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Difference<T> {
    /// As it was captured, unless it is new.
    pub before: Option<T>,
    /// As the source has it now, unless it is gone.
    pub after: Option<T>,
}

/// Why a captured action cannot be called until its change is accepted.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Hold {
    /// The source no longer offers the action.
    Gone,
    /// The action now requires this input, which it did not before.
    NeedsInput(String),
    /// The action now claims this effect, which can do more harm than the captured one.
    MoreHarmful(Effect),
}

impl fmt::Display for Hold {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Gone => f.write_str("its source no longer offers it"),
            Self::NeedsInput(name) => write!(f, "it now requires the input `{}`", name.escape_debug()),
            Self::MoreHarmful(effect) => write!(f, "its effect is now `{effect}`"),
        }
    }
}

/// How a source differs from a tool's capture. What `allow` and `deny` leave out does not count.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Drift {
    /// The actions that are new, gone or changed.
    pub actions: IndexMap<ActionName, Difference<Arc<ActionDefinition>>>,
    /// The changed actions that cannot be called, each with the reason. Any other changed action works as it was captured.
    pub held: HashMap<ActionName, Hold>,
    /// The resources, templates and prompts that are new, gone or changed.
    pub offerings: Vec<Difference<Arc<Offering>>>,
    /// The source's advice to a model, if that changed.
    pub instructions: Option<Difference<String>>,
}

impl Drift {
    /// Compares `tool`'s capture with what its source offers `now`.
    pub fn between(tool: &Tool, now: &Capture) -> Self {
        let nothing = Capture::default();
        let then = tool.capture().map_or(&nothing, |capture| capture);
        let definition = tool.definition();
        let is_kept = |action: &&Arc<ActionDefinition>| definition.source.keeps(action.name.as_str());
        let actions =
            differences(then.actions.iter().filter(is_kept), now.actions.iter().filter(is_kept), |action| {
                action.name.clone()
            });
        let has_own_effect = |name: &ActionName| {
            definition.actions.iter().any(|own| own.name == *name && own.effect.is_some())
        };
        let held = actions
            .iter()
            .filter_map(|(name, change)| Some((name.clone(), hold(change, has_own_effect(name))?)))
            .collect();
        let offerings = differences(then.offerings.iter(), now.offerings.iter(), |offering| {
            (offering.kind, offering.key.clone())
        });
        let instructions = (then.instructions != now.instructions).then(|| Difference {
            before: Some(then.instructions.clone()),
            after: Some(now.instructions.clone()),
        });
        Self { actions, held, offerings: offerings.into_values().collect(), instructions }
    }

    /// How many things differ.
    pub fn len(&self) -> usize {
        self.actions.len() + self.offerings.len() + usize::from(self.instructions.is_some())
    }

    /// Whether nothing differs.
    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Refuses a call of an action that is held.
    pub fn admit(&self, action: &ActionId) -> Result<()> {
        let Some(hold) = self.held.get(action.name()) else { return Ok(()) };
        Err(Error::new(ErrorCode::Held, format!("`{action}` is held, since {hold}"))
            .about(Subject::Action(action.clone()))
            .with_remedy(Remedy::AcceptDrift(action.tool().clone())))
    }
}

fn differences<'a, T: PartialEq + Serialize + 'a, K: std::hash::Hash + Eq>(
    before: impl Iterator<Item = &'a Arc<T>>,
    after: impl Iterator<Item = &'a Arc<T>>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Difference<Arc<T>>> {
    let mut all: IndexMap<_, _> =
        before.map(|item| (key(item), Difference { before: Some(item.clone()), after: None })).collect();
    for item in after {
        all.entry(key(item)).or_insert(Difference { before: None, after: None }).after = Some(item.clone());
    }
    all.retain(|_, Difference { before, after }| before != after && !is_same_json(before, after));
    all
}

/// Compares as JSON values. Spacing, escapes and key order must not count as drift, since a lock file reformats a capture.
fn is_same_json<T: Serialize>(one: &T, other: &T) -> bool {
    matches!((serde_json::to_value(one), serde_json::to_value(other)), (Ok(one), Ok(other)) if one == other)
}

fn hold(change: &Difference<Arc<ActionDefinition>>, has_own_effect: bool) -> Option<Hold> {
    let before = change.before.as_ref()?;
    let Some(after) = &change.after else { return Some(Hold::Gone) };
    if !has_own_effect && after.implied_effect() > before.implied_effect() {
        return Some(Hold::MoreHarmful(after.implied_effect()));
    }
    required(after).difference(&required(before)).next().cloned().map(Hold::NeedsInput)
}

fn required(action: &ActionDefinition) -> BTreeSet<String> {
    let schema = action.schema().to_value(&Limits::default()).unwrap_or_default();
    required_names(&schema).map(str::to_owned).collect()
}
