//! Turns a GraphQL response into a result.

use kitbag_core::{
    Action, Effect, Error, ErrorCode, GraphqlTarget, JsonText, ObjectWriter, Result, SourceKind, Target,
    ToolDefinition, ToolResult,
};
use kitbag_import::graphql::Progress;

use crate::answer::{Answer, ResultContext};

const RAN: &str = "The mutation ran, so do not repeat it. The `errors` are only about fields of its result \
    that could not be read.";
const MAY_HAVE_RUN: &str =
    "The mutation may have run, in whole or in part: check its effect before you try again.";

/// Whether Kitbag wrote the tool's GraphQL documents, and not a user.
pub(crate) fn is_generated(tool: &ToolDefinition) -> bool {
    tool.is_discovered() && matches!(&tool.source.kind, SourceKind::Graphql(it) if it.operations.is_none())
}

/// A GraphQL operation that can change something.
pub(crate) struct Mutation<'a> {
    target: &'a GraphqlTarget,
    is_generated: bool,
}

impl<'a> Mutation<'a> {
    pub(crate) fn of(tool: &ToolDefinition, action: &'a Action) -> Option<Self> {
        let Some(Target::Graphql(target)) = &action.definition().target else { return None };
        (target.effect() != Effect::Read).then(|| Self { target, is_generated: is_generated(tool) })
    }

    /// Whether an answer with a failing status shows that the mutation ran all the same, at least in part.
    pub(crate) fn has_run(&self, answer: &Answer) -> bool {
        let Ok(response) = answer.json() else { return false };
        let data = response.members().get("data").map(|data| JsonText::from(*data));
        data.is_some_and(|data| data.members().values().any(|result| result.get() != "null"))
            || self.progress(&response) == Progress::Ran
    }

    fn progress(&self, response: &JsonText) -> Progress {
        let response = serde_json::from_str(response.as_str());
        response.map_or(Progress::Unknown, |response| Progress::of(self.target, self.is_generated, &response))
    }
}

impl Answer {
    /// Turns a whole GraphQL response into a result. A response with `errors` becomes an error result that keeps its
    /// data. The exception is a mutation that ran, since a caller would repeat it if told that it failed.
    pub(crate) fn into_graphql_result(
        self,
        context: &ResultContext,
        mutation: Option<Mutation>,
    ) -> Result<ToolResult> {
        if self.is_cut {
            let message = format!("the answer is larger than maxOutputBytes, {} bytes", context.max_bytes);
            // The `errors` may be in the part that was cut off, so a truncated response cannot count as a success.
            return Err(Error::new(ErrorCode::TooLarge, message).with_hint(
                "the operation ran; ask for fewer items, or raise the source's `maxOutputBytes`",
            ));
        }
        let response = self.json()?;
        let members = response.members();
        let errors = members.get("errors").map(|it| it.get().split_whitespace().collect::<String>());
        let has_errors = errors.is_some_and(|errors| errors != "[]" && errors != "null");
        if !has_errors && !members.contains_key("data") {
            return Err(Error::new(ErrorCode::Upstream, "the answer has neither `data` nor `errors`")
                .with_hint("check that the tool's URL is that of a GraphQL endpoint"));
        }
        let result = ToolResult::structured(&response);
        if !has_errors {
            return Ok(result);
        }
        match mutation.map(|mutation| mutation.progress(&response)) {
            Some(Progress::Ran) => Ok(result.with_meta(ToolResult::NOTE, &RAN)),
            Some(Progress::Unknown) => as_error(&result.with_meta(ToolResult::NOTE, &MAY_HAVE_RUN)),
            Some(Progress::Refused) | None => as_error(&result),
        }
    }
}

fn as_error(result: &ToolResult) -> Result<ToolResult> {
    ToolResult::from_json(
        ObjectWriter::default().with_members(result.as_json(), &[]).with("isError", &true).finish(),
    )
}
