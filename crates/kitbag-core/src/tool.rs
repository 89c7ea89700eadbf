//! A tool as the catalog holds it: its definition and its capture, resolved into actions.

use std::{
    collections::{HashMap, HashSet},
    sync::Arc,
};

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};

use crate::{
    ActionDefinition, ActionId, ActionName, Capture, Effect, Error, ErrorCode, JsonText, Limits, Result,
    ResultShape, SecretSlot, ToolDefinition, ToolId, names, suggest,
};

/// One callable operation of one tool. Clones share their data.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Action {
    id: ActionId,
    exposed_name: Arc<str>,
    effect: Effect,
    definition: Arc<ActionDefinition>,
}

impl Action {
    /// The stable id.
    pub fn id(&self) -> &ActionId {
        &self.id
    }

    /// The name under which an agent sees the action.
    pub fn exposed_name(&self) -> &str {
        &self.exposed_name
    }

    /// What the action does, worded for a model.
    pub fn description(&self) -> &str {
        &self.definition.description
    }

    /// Whether a call reads, writes or can destroy something.
    pub fn effect(&self) -> Effect {
        self.effect
    }

    /// The JSON Schema that its input is validated against.
    pub fn input_schema(&self) -> &JsonText {
        self.definition.schema()
    }

    /// The action's definition, with the user's overrides.
    pub fn definition(&self) -> &ActionDefinition {
        &self.definition
    }

    pub(crate) fn with_definition(&self, definition: ActionDefinition) -> Self {
        Self { definition: Arc::new(definition), ..self.clone() }
    }

    pub(crate) fn shared_name(&self) -> Arc<str> {
        self.exposed_name.clone()
    }
}

/// A definition together with what was captured from its source.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(from = "Stored", into = "Stored")]
pub struct Tool {
    stored: Stored,
    actions: IndexMap<ActionName, Action>,
    secret_slots: Vec<SecretSlot>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
struct Stored {
    definition: Arc<ToolDefinition>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    capture: Option<Arc<Capture>>,
}

impl Tool {
    /// Resolves a definition against its capture. A discovered tool without one has no actions yet.
    ///
    /// It is an error for the definition to name something that the capture lacks. The error's place is
    /// relative to the definition. See [`ToolDefinition::check`] for the definition on its own.
    pub fn new(definition: ToolDefinition, capture: Option<Arc<Capture>>) -> Result<Self> {
        if let Some(capture) = &capture {
            check_references(&definition, capture)?;
        }
        let tool = Self::resolve(Stored { definition: Arc::new(definition), capture });
        Self::check_names_among([&tool])?;
        Ok(tool)
    }

    fn resolve(stored: Stored) -> Self {
        let definition = &stored.definition;
        let definitions: Vec<_> = match (&stored.capture, definition.is_discovered()) {
            (_, false)
                if definition.actions.is_empty()
                    && matches!(definition.source.kind, crate::SourceKind::Agent(_)) =>
            {
                Vec::from_iter(crate::AgentSource::default_action(definition).map(Into::into))
            }
            (_, false) => definition.actions.clone(),
            (None, true) => Vec::new(),
            (Some(capture), true) => {
                let overrides: HashMap<_, _> =
                    definition.actions.iter().map(|own| (&own.name, own)).collect();
                (capture.actions.iter())
                    .filter(|action| definition.source.keeps(action.name.as_str()))
                    .map(|action| {
                        overrides.get(&action.name).map_or_else(|| action.clone(), |own| merge(action, own))
                    })
                    .collect()
            }
        };
        let is_prefixed = definition.source.is_prefixed();
        let actions = definitions.into_iter().map(|action| {
            let id = ActionId::new(&definition.id, &action.name);
            let exposed_name = if is_prefixed { names::prefixed(&id).into() } else { id.name().into() };
            (
                action.name.clone(),
                Action { id, exposed_name, effect: action.implied_effect(), definition: action },
            )
        });
        Self { actions: actions.collect(), secret_slots: definition.secret_slots(), stored }
    }

    /// Refuses if two actions of these tools would be shown under the same name, or one under Kitbag's own.
    #[doc(hidden)]
    pub fn check_names_among<'a>(tools: impl IntoIterator<Item = &'a Self>) -> Result<()> {
        let mut seen = HashMap::new();
        for action in tools.into_iter().flat_map(Self::actions) {
            let name = action.exposed_name();
            if name.starts_with(names::OWN_TOOL_PREFIX) {
                let message = format!(
                    "`{}` would be shown as `{name}`, and `toolbox_` names are Kitbag's own",
                    action.id
                );
                return Err(Error::new(ErrorCode::NameClash, message)
                    .with_hint("keep the tool's prefix, or `deny` the action"));
            }
            if let Some(other) = seen.insert(name, action) {
                return Err(clash(action, other));
            }
        }
        Ok(())
    }

    /// The tool's id.
    pub fn id(&self) -> &ToolId {
        &self.stored.definition.id
    }

    /// The definition that the user wrote.
    pub fn definition(&self) -> &Arc<ToolDefinition> {
        &self.stored.definition
    }

    /// What was discovered from the source, if anything has been.
    pub fn capture(&self) -> Option<&Arc<Capture>> {
        self.stored.capture.as_ref()
    }

    /// [`ToolDefinition::secret_slots`], worked out once.
    pub fn secret_slots(&self) -> &[SecretSlot] {
        &self.secret_slots
    }

    /// Whether the tool's actions have yet to be discovered.
    pub fn awaits_capture(&self) -> bool {
        self.stored.capture.is_none() && self.stored.definition.is_discovered()
    }

    /// Whether the exposed names of the tool's actions start with its id.
    pub fn is_prefixed(&self) -> bool {
        self.stored.definition.source.is_prefixed()
    }

    /// The user's description, or else the source's.
    pub fn description(&self) -> &str {
        match (self.stored.definition.description.as_str(), self.capture()) {
            ("", Some(capture)) => &capture.description,
            (own, _) => own,
        }
    }

    /// The tool's actions, in the order of their source.
    pub fn actions(&self) -> impl ExactSizeIterator<Item = &Action> {
        self.actions.values()
    }

    /// The action of this name.
    pub fn action(&self, name: &str) -> Option<&Action> {
        self.actions.get(name)
    }

    /// The shape of an action's result, if its output schema or the document that it came from says what that is.
    pub fn result_shape(&self, name: &str) -> Option<ResultShape> {
        let of_schema =
            |schema: &JsonText| Some(ResultShape::of_schema(&schema.to_value(&Limits::default()).ok()?));
        let declared = self.action(name)?.definition.output_schema.as_ref().and_then(of_schema);
        let shape = declared.or_else(|| self.capture()?.result_shapes.get(name).map(ResultShape::from_json));
        shape.filter(|shape| !shape.is_vague()).map(ResultShape::as_structured_content)
    }
}

impl PartialEq for Tool {
    fn eq(&self, other: &Self) -> bool {
        self.stored == other.stored
    }
}

impl Eq for Tool {}

// What was stored was checked when it was written. Checking again would make a stricter later release
// unable to open it.
impl From<Stored> for Tool {
    fn from(stored: Stored) -> Self {
        Self::resolve(stored)
    }
}

impl From<Tool> for Stored {
    fn from(tool: Tool) -> Self {
        tool.stored
    }
}

fn merge(captured: &ActionDefinition, own: &ActionDefinition) -> Arc<ActionDefinition> {
    let mut merged = captured.clone();
    merged.effect = own.effect.or(merged.effect);
    merged.example_queries.extend_from_slice(&own.example_queries);
    if !own.description.is_empty() {
        merged.description.clone_from(&own.description);
    }
    Arc::new(merged)
}

fn clash(one: &Action, other: &Action) -> Error {
    let message = format!("`{}` and `{}` would both be shown as `{}`", one.id, other.id, one.exposed_name);
    Error::new(ErrorCode::NameClash, message).with_hint("keep the tool's prefix, or `deny` one of the two")
}

fn check_references(definition: &ToolDefinition, capture: &Capture) -> Result<()> {
    let names: HashSet<_> = capture.actions.iter().map(|action| action.name.as_str()).collect();
    let lacks = |name: &str| {
        Error::definition(
            format!("the source of `{}` has no action that fits `{name}`", definition.id),
            suggest::hint(name, names.iter().copied(), "remove the entry"),
        )
    };
    if let Some(index) = definition.actions.iter().position(|own| !names.contains(own.name.as_str())) {
        return Err(lacks(definition.actions[index].name.as_str())
            .under("name")
            .under(index)
            .under("actions"));
    }
    let Some(mcp) = definition.source.mcp() else { return Ok(()) };
    for (key, patterns) in [("allow", &mcp.allow), ("deny", &mcp.deny)] {
        if let Some(index) =
            patterns.iter().position(|pattern| !names.iter().any(|name| pattern.matches(name)))
        {
            return Err(lacks(patterns[index].as_str()).under(index).under(key).under("source"));
        }
    }
    Ok(())
}
