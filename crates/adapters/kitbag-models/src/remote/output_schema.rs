//! Validates a reply against the requested schema, since not every server enforces it.

use jsonschema::Validator;
use kitbag_core::{Error, ErrorCode, JsonText, Limits, Result};
use kitbag_ports::model::{FinishReason, Reply};

pub(super) struct OutputSchema {
    validator: Validator,
    limits: Limits,
}

impl OutputSchema {
    pub(super) fn compile(schema: &JsonText, limits: Limits) -> Result<Self> {
        let invalid = |cause: &dyn std::fmt::Display| {
            Error::new(ErrorCode::InvalidSchema, format!("the schema of the answer is not valid: {cause}"))
                .with_hint("give a JSON Schema whose references all lie within it")
        };
        let schema = schema.to_value(&limits).map_err(|error| invalid(&error))?;
        Ok(Self { validator: jsonschema::validator_for(&schema).map_err(|error| invalid(&error))?, limits })
    }

    /// Parses and validates the text of a finished reply, and stores it as the reply's `object`.
    pub(super) fn apply(&self, reply: &mut Reply) -> Result<()> {
        if reply.finish.reason == FinishReason::Stop {
            let misfit = |cause| {
                Error::new(ErrorCode::InvalidOutput, format!("its answer does not fit the schema: {cause}"))
                    .with_hint("ask again, or choose a model that can be held to a schema")
            };
            reply.object = Some(self.object(&reply.text()).map_err(misfit)?);
        }
        Ok(())
    }

    fn object(&self, text: &str) -> Result<JsonText, String> {
        // A model whose server ignores the schema often answers with a block of code.
        let fenced = text.trim().strip_prefix("```").and_then(|rest| rest.strip_suffix("```"));
        let text = fenced.map_or(text, |code| code.strip_prefix("json").unwrap_or(code));
        let object = JsonText::parse(text.trim()).map_err(|error| error.to_string())?;
        let value = object.to_value(&self.limits).map_err(|error| error.to_string())?;
        match self.validator.validate(&value) {
            Ok(()) => Ok(object),
            Err(error) if error.instance_path().as_str().is_empty() => Err(error.to_string()),
            Err(error) => Err(format!("at {}, {error}", error.instance_path())),
        }
    }
}
