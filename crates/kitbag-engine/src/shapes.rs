//! The shapes of actions' results, for models that write scripts. Where nothing declares one, it is learnt from answers.

use std::collections::HashMap;

use kitbag_core::{Action, JsonText, Result, ResultShape, ToolId, ToolResult, Visible};
use kitbag_ports::{Scan, Shelf, Write};
use parking_lot::Mutex;

use crate::{PreparedView, Weight, records::Records};

/// Learnt shapes, keyed by `<tool>/<digest>`.
const SHAPES: Shelf = Shelf("resultshapes");
/// How many answers of one action a process looks at.
const MAX_SAMPLES: u8 = 3;
/// The member name that marks the shape of a text which contains JSON, and which a script has to parse.
const TEXT_OF_JSON: &str = "(JSON.parse it)";

/// How many answers this process has looked at, by the key of their shape.
#[derive(Default)]
pub(crate) struct SampleCounts(Mutex<HashMap<String, u8>>);

impl PreparedView {
    /// The shape of what a script gets from an action, if that is declared or has been seen.
    pub async fn result_shape(&self, Visible { action, tool, .. }: &Visible) -> Option<ResultShape> {
        if let declared @ Some(_) = tool.result_shape(action.id().name()) {
            return declared;
        }
        let stored = self.0.toolbox.0.records.get(SHAPES, &self.shape_key(tool, action)).await.ok()??;
        Some(match ResultShape::from_json(&stored) {
            ResultShape::Object(members) if members.first().is_some_and(|(name, _)| name == TEXT_OF_JSON) => {
                ResultShape::Named(format!("string, of which JSON.parse gives {}", members[0].1.within(600)))
            }
            shape => shape,
        })
    }

    /// The key under which an action's shape is stored. A shape can leak data, since the keys of a map look like member
    /// names. So a loadout or a person that may not see every answer learns only from its own answers.
    fn shape_key(&self, tool: &kitbag_core::Tool, action: &Action) -> String {
        let is_restricted = self.loadout().needs_approval(action)
            || !self.loadout().pins_of(action).is_empty()
            || tool.definition().source.is_personal();
        let scope = if is_restricted { self.scope() } else { String::new() };
        format!("{}/{}", action.id().tool(), kitbag_core::Digest::of([action.id().name(), &scope]))
    }

    /// Learns from a successful answer, in the background.
    pub(crate) fn learn_shape(
        &self,
        tool: &std::sync::Arc<kitbag_core::Tool>,
        action: &Action,
        result: &ToolResult,
    ) {
        let (toolbox, key) = (self.0.toolbox.clone(), self.shape_key(tool, action));
        match toolbox.0.shape_samples.0.lock().entry(key.clone()).or_default() {
            &mut MAX_SAMPLES => return,
            samples => *samples += 1,
        }
        let (tool, action, result) = (tool.clone(), action.clone(), result.clone());
        let learning =
            toolbox.clone().aside(Weight::of_result(result.as_json().as_str().len()), async move {
                if tool.result_shape(action.id().name()).is_none() && !result.is_truncated() {
                    // If the shape cannot be stored, a later answer teaches it again.
                    let _ = store(&toolbox.0.records, key, shape_of(&result)).await;
                }
            });
        self.0.toolbox.0.unfinished.spawn(Box::pin(learning));
    }
}

fn shape_of(result: &ToolResult) -> ResultShape {
    if let Some(structured) = result.structured_content() {
        return ResultShape::of_value(&structured);
    }
    match JsonText::parse(result.joined_text().trim())
        .ok()
        .filter(|json| json.as_str().starts_with(['{', '[']))
    {
        Some(json) => ResultShape::Object(vec![(TEXT_OF_JSON.to_owned(), ResultShape::of_value(&json))]),
        None => ResultShape::Named("string".to_owned()),
    }
}

async fn store(records: &Records, key: String, seen: ResultShape) -> Result<()> {
    loop {
        let expected = records.get(SHAPES, &key).await?;
        let shape = match &expected {
            Some(known) => ResultShape::from_json(known).merged(seen.clone()),
            None => seen.clone(),
        };
        let value = Some(shape.within(ResultShape::KEPT_BYTES).to_json());
        if value == expected
            || records
                .try_write(vec![Write::Swap { shelf: SHAPES, key: key.clone(), expected, value }])
                .await?
        {
            return Ok(());
        }
    }
}

/// The writes that delete what has been learnt of `tools`.
pub(crate) async fn deletions(records: &Records, tools: &[ToolId]) -> Result<Vec<Write>> {
    let mut writes = Vec::new();
    for tool in tools {
        let shapes = records.scan::<JsonText>(SHAPES, &Scan::of(format!("{tool}/"))).await?;
        writes.extend(shapes.into_iter().map(|(key, _)| Write::Set { shelf: SHAPES, key, value: None }));
    }
    Ok(writes)
}
