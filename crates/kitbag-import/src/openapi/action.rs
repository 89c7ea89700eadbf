//! Puts one action together from one operation.

use std::rc::Rc;

use kitbag_core::{ActionDefinition, Result, SecretSlot, Target, Warning};

use super::{
    arguments::Arguments,
    body, media,
    operation::Operation,
    parameters, prose, render, response_headers,
    shape::{Shapes, Usage},
    sources::{Sources, unresolved},
};

/// How many unresolved references get a warning of their own.
const MAX_NAMED_REFERENCES: usize = 10;

pub(super) struct Builder<'a> {
    shapes: Shapes<'a>,
    secrets: &'a [SecretSlot],
    checks_output: bool,
}

impl<'a> Builder<'a> {
    pub(super) fn new(sources: &'a Sources, secrets: &'a [SecretSlot], checks_output: bool) -> Self {
        Self { shapes: Shapes::new(sources), secrets, checks_output }
    }

    pub(super) fn action(&mut self, operation: &Operation<'a>, name: &str) -> Result<ActionDefinition> {
        let declared = parameters::list(self.shapes.sources, operation)?;
        let mut arguments = Arguments::default();
        let mut target =
            parameters::target(&mut self.shapes, operation, &declared, self.secrets, &mut arguments)?;
        target.body = body::add(&mut self.shapes, operation, &declared, &mut arguments)?;
        target.response_headers = response_headers::names(self.shapes.sources, operation);

        let mut action = ActionDefinition::new(name.parse()?, prose::of_operation(operation));
        action.input_schema = Some(render::input(&mut self.shapes, &arguments)?);
        if self.checks_output
            && let Some(answer) = self.answer(operation)
        {
            action.output_schema = Some(render::output(&mut self.shapes, &answer)?);
        }
        Ok(action.with_target(Target::Http(Box::new(target))))
    }

    /// The JSON that every successful response has, if they agree on one schema.
    fn answer(&mut self, operation: &Operation<'a>) -> Option<Usage<'a>> {
        let mut agreed: Option<Usage<'a>> = None;
        for response in operation.successes() {
            let response = self.shapes.sources.resolve(response).ok()?;
            let usage = self.shapes.usage(&[media::json_schema(response)?]);
            if usage.shape.is_binary || agreed.is_some_and(|agreed| !Rc::ptr_eq(&agreed.shape, &usage.shape))
            {
                return None;
            }
            agreed = Some(usage);
        }
        agreed
    }

    pub(super) fn into_warnings(self) -> Vec<Warning> {
        let references = &self.shapes.unresolved;
        let named = references.iter().take(MAX_NAMED_REFERENCES);
        let mut messages: Vec<_> = named
            .map(|reference| format!("{}, so any value is accepted there", unresolved(reference)))
            .collect();
        if references.len() > MAX_NAMED_REFERENCES {
            messages.push(format!(
                "the same goes for {} more of the references",
                references.len() - MAX_NAMED_REFERENCES
            ));
        }
        let patterns = self.shapes.patterns.dropped();
        if patterns > 0 {
            messages.push(format!(
                "{patterns} of the document's patterns cannot be compiled, and will not be checked"
            ));
        }
        messages.into_iter().map(Warning::new).collect()
    }
}
