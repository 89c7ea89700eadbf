//! `toolbox_ask`, by which a model asks the user something.

use futures_util::future::BoxFuture;
use kitbag_core::{ASK_TOOL, Arguments, Effect, Result};
use serde_json::json;

use super::{Intent, OwnTools, Row};
use crate::{OwnCall, OwnToolSpec, PreparedView};

pub(super) struct AskTool;

impl Row for AskTool {
    fn name(&self) -> &'static str {
        ASK_TOOL
    }

    fn is_offered(&self, to: &OwnTools) -> bool {
        to.may_ask
    }

    fn spec(&self, _: &PreparedView) -> OwnToolSpec {
        let schema = json!({ "type": "object", "properties": { "question": { "type": "string" } }, "required": ["question"] });
        let description =
            "Asks the user something that the task cannot go on without, and waits for the answer.";
        OwnToolSpec::new(self.name(), description, &schema, Effect::Read)
    }

    fn interpret<'a>(&'a self, _: &'a OwnTools, call: OwnCall) -> BoxFuture<'a, Result<Intent>> {
        let usage = r#"call it like {"question": "Which branch?"}"#;
        Box::pin(async move {
            Arguments::of(self.name(), usage, call.input, &["question"])?.text("question").map(Intent::Ask)
        })
    }
}
