//! Changing some keys of a tool's definition.

use std::{
    collections::BTreeMap,
    path::{Path, PathBuf},
    sync::Arc,
};

use serde::{Deserialize, Serialize, de::DeserializeOwned};
use serde_json::{Value, json};

use super::keys::{Key, ValueType};
use crate::{
    ActionDefinition, Error, Protection, Result, Source, ToolDefinition, ToolId, definition::is_default,
    suggest,
};

/// The keys that belong to the tool itself. Any other is its source's.
const TOOL_KEYS: [&str; 4] = ["description", "onlyIn", "notIn", "actions"];

/// Changes to some keys of a tool.
///
/// A key is one of the tool (`description`), of its source (`timeoutMs`, `env.PORT`) or of one action
/// (`actions.NAME.effect`), as a toolbox file spells it. A value that is text is read as the key's type.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
#[non_exhaustive]
pub struct ToolEdit {
    /// The tool.
    pub id: ToolId,
    /// The keys that get a new value.
    #[serde(default, skip_serializing_if = "is_default")]
    pub set: BTreeMap<String, Value>,
    /// The lists that get more items.
    #[serde(default, skip_serializing_if = "is_default")]
    pub add: BTreeMap<String, Value>,
    /// The lists that lose items.
    #[serde(default, skip_serializing_if = "is_default")]
    pub remove: BTreeMap<String, Value>,
    /// The keys that go back to their defaults. This is done first.
    #[serde(default, skip_serializing_if = "is_default")]
    pub unset: Vec<String>,
    /// The tool's secrets go along if this changes its destination.
    #[serde(default, skip_serializing_if = "is_default")]
    pub keep_secrets: bool,
    #[serde(skip)]
    written_in: Option<Folder>,
}

/// The arguments of [`Source::anchor`].
#[derive(Clone, Debug)]
struct Folder {
    path: PathBuf,
    is_file: fn(&Path) -> bool,
}

#[derive(Clone, Copy)]
enum Operation<'a> {
    Unset,
    Set(&'a Value),
    Remove(&'a Value),
    Add(&'a Value),
}

impl ToolEdit {
    /// An edit of `id` that changes nothing yet.
    pub fn new(id: ToolId) -> Self {
        let (set, add, remove, unset) = Default::default();
        Self { id, set, add, remove, unset, keep_secrets: false, written_in: None }
    }

    /// Resolves relative paths in the new values against `folder`, as [`Source::anchor`] does.
    #[must_use]
    pub fn written_in(mut self, folder: PathBuf, is_file: fn(&Path) -> bool) -> Self {
        self.written_in = Some(Folder { path: folder, is_file });
        self
    }

    /// Returns the edited copy of `definition`. The result has yet to be [checked](ToolDefinition::check).
    pub fn apply_to(&self, definition: &ToolDefinition) -> Result<ToolDefinition> {
        let mut actions = definition.actions.clone();
        let mut tool = encode(&ToolDefinition { actions: Vec::new(), ..definition.clone() })?;
        // These two transports are implied by `command` and `url`. Dropping the key lets one edit swap a command for a URL.
        if matches!(tool["source"]["transport"].as_str(), Some("stdio" | "http")) {
            tool["source"].as_object_mut().map(|source| source.remove("transport"));
        }
        let mut source_keys = Vec::new();
        for (key, operation) in self.operations() {
            if key == "id" {
                return Err(Error::definition("a tool's `id` cannot be set", "rename the tool"));
            } else if key == "actions" {
                let hint = "name one, as in `actions.NAME` or `actions.NAME.effect`";
                return Err(Error::definition("the actions cannot be set all at once", hint));
            } else if let Some(rest) = key.strip_prefix("actions.") {
                edit_action(&mut actions, rest, operation, definition.is_discovered())
                    .map_err(|error| error.under("actions"))?;
            } else if TOOL_KEYS.contains(&first_step(key)) {
                operation.apply(&Key::of::<ToolDefinition>(key, &[])?, &mut tool)?;
            } else {
                operation.apply(&Key::of::<Source>(key, &TOOL_KEYS)?, &mut tool["source"])?;
                source_keys.push(first_step(key));
            }
        }
        let mut edited = ToolDefinition { actions, ..decode(tool)? };
        if let Some(folder) = &self.written_in {
            edited.source = folder.anchor(&edited.source, &source_keys)?;
        }
        Ok(edited)
    }

    /// Whether the edit explicitly removes or loosens `protection`, so that the loss is no side effect.
    pub fn names(&self, protection: &Protection) -> bool {
        // Setting a whole new object or `deny` list is not explicit: it drops what the old value had without naming it.
        let (name, is_replaced_unseen) = match protection {
            Protection::Destination(_) => return self.keep_secrets,
            Protection::Sandbox => ("sandbox", true),
            Protection::Rate => ("rateLimit", true),
            Protection::Deny(_) => ("deny", true),
            Protection::NotIn(_) => ("notIn", true),
            Protection::OnlyIn => ("onlyIn", false),
            Protection::Allow => ("allow", false),
            Protection::ReadOnly => ("readOnly", false),
            Protection::PublicOnly => ("publicOnly", false),
            _ => return false,
        };
        let mut on_it = self.operations().filter(|(key, _)| first_step(key) == name).peekable();
        on_it.peek().is_some()
            && on_it.all(|(key, operation)| {
                !(is_replaced_unseen && key == name && matches!(operation, Operation::Set(_)))
            })
    }

    fn operations(&self) -> impl Iterator<Item = (&str, Operation<'_>)> {
        let unset = self.unset.iter().map(|key| (key, Operation::Unset));
        let set = self.set.iter();
        let set =
            set.map(|(key, it)| (key, if it.is_null() { Operation::Unset } else { Operation::Set(it) }));
        let removed = self.remove.iter().map(|(key, items)| (key, Operation::Remove(items)));
        let added = self.add.iter().map(|(key, items)| (key, Operation::Add(items)));
        let all = unset.chain(set).chain(removed).chain(added);
        all.map(|(key, operation)| (key.strip_prefix("source.").unwrap_or(key), operation))
    }
}

impl Folder {
    /// Anchors only `keys`, since an old argument may happen to be the name of a file in this folder.
    fn anchor(&self, source: &Source, keys: &[&str]) -> Result<Source> {
        let mut anchored = source.clone();
        anchored.anchor(&self.path, &self.is_file);
        let (anchored, mut source) = (encode(&anchored)?, encode(source)?);
        for (key, value) in keys.iter().filter_map(|&key| Some((key, anchored.get(key)?))) {
            source[key] = value.clone();
        }
        decode(source)
    }
}

impl Operation<'_> {
    fn apply(self, key: &Key, object: &mut Value) -> Result<()> {
        let at_key = |error: Error| key.path.iter().rev().fold(error, |error, step| error.under(&**step));
        self.apply_unplaced(key, object).map_err(at_key)
    }

    fn apply_unplaced(self, key: &Key, object: &mut Value) -> Result<()> {
        let Some((last, parents)) = key.path.split_last() else { return Ok(()) };
        let items = |given| match (&key.value_type, key.read(given)) {
            (ValueType::List(_), read) => Ok(read?.as_array().cloned().unwrap_or_default()),
            _ => Err(Error::definition("this key is not a list", "give it a whole new value")),
        };
        let held = key.path.iter().try_fold(&*object, |value, step| value.get(step));
        let mut list = held.and_then(Value::as_array).cloned().unwrap_or_default();
        let value = match self {
            Self::Unset => {
                let parent = parents.iter().try_fold(object, |value, step| value.get_mut(step));
                parent.and_then(Value::as_object_mut).map(|parent| parent.remove(last));
                return Ok(());
            }
            Self::Set(given) => key.read(given)?,
            Self::Add(given) => {
                // Arguments may repeat. Every other list is a set.
                let mut added = items(given)?;
                added.retain(|item| last == "args" || !list.contains(item));
                [list, added].concat().into()
            }
            Self::Remove(given) => {
                for item in items(given)? {
                    if !list.contains(&item) {
                        let hint = format!("it has {}", Value::from(list));
                        return Err(Error::definition(format!("the list has no item {item}"), hint));
                    }
                    list.retain(|it| *it != item);
                }
                if list.is_empty() && last == "allow" {
                    let message = "without its last item, `allow` would let every action through";
                    return Err(Error::definition(message, "unset the key for that, or disable the tool"));
                }
                list.into()
            }
        };
        let mut place = object;
        for step in &key.path {
            if !place.is_object() {
                *place = json!({});
            }
            place = &mut place[step];
        }
        *place = value;
        Ok(())
    }
}

/// Applies `operation` to one action. `key` is the action's name, optionally followed by a dot and one of its keys.
/// If the tool's actions are discovered, setting a key adds an entry that overrides the discovered action.
fn edit_action(
    actions: &mut Vec<Arc<ActionDefinition>>,
    key: &str,
    operation: Operation<'_>,
    is_discovered: bool,
) -> Result<()> {
    // A name may have dots of its own.
    let names = || actions.iter().map(|action| action.name.as_str());
    let is_start =
        |name: &&str| key.strip_prefix(name).is_some_and(|it| it.is_empty() || it.starts_with('.'));
    let name = match names().filter(is_start).max_by_key(|name| name.len()) {
        Some(name) => &key[..name.len()],
        None if is_discovered => key.rsplit_once('.').map_or(key, |(name, _)| name),
        None if matches!(operation, Operation::Set(whole) if whole.is_object()) => key,
        None => {
            let hint = suggest::hint(first_step(key), names(), "name one of the tool's actions");
            return Err(Error::definition(format!("there is no action `{}`", first_step(key)), hint));
        }
    };
    let index = names().position(|it| it == name);
    let mut action = index.map_or_else(|| Ok(json!({})), |index| encode(&actions[index]))?;
    let is_kept = match (key[name.len()..].strip_prefix('.'), operation) {
        (None, Operation::Unset) => false,
        (None, _) => {
            let mut holder = json!({});
            operation
                .apply(&Key { path: vec![name.to_owned()], value_type: ValueType::Object }, &mut holder)?;
            action = holder[name].take();
            true
        }
        // The loadouts' entries for the old name would stop matching.
        (Some("name"), _) => {
            let hint = "add the action under the new name, and unset the old one";
            return Err(Error::definition("an action's `name` cannot be set", hint).under(name));
        }
        (Some(key), _) => {
            let applied =
                Key::of::<ActionDefinition>(key, &[]).and_then(|it| operation.apply(&it, &mut action));
            applied.map_err(|error| error.under(name))?;
            let says_more = |(key, value): (&String, &Value)| key != "name" && *value != json!([]);
            !is_discovered || action.as_object().is_some_and(|it| it.iter().any(says_more))
        }
    };
    action.as_object_mut().map(|action| action.insert("name".to_owned(), name.into()));
    let action = is_kept.then(|| decode(action)).transpose().map_err(|error| error.under(name))?;
    let place = index.map_or(actions.len()..actions.len(), |index| index..index + 1);
    actions.splice(place, action.map(Arc::new));
    Ok(())
}

fn first_step(key: &str) -> &str {
    key.split('.').next().unwrap_or(key)
}

fn encode(value: &impl Serialize) -> Result<Value> {
    serde_json::to_value(value).map_err(|error| from_serde(&error))
}

fn decode<T: DeserializeOwned>(value: Value) -> Result<T> {
    serde_json::from_value(value).map_err(|error| from_serde(&error))
}

fn from_serde(error: &serde_json::Error) -> Error {
    let message = error.to_string();
    Error::from_serde(&message).unwrap_or_else(|| Error::definition(message, "correct the value"))
}
