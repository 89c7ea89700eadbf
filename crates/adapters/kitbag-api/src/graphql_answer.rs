//! Turns a GraphQL response into a result.

use kitbag_core::{Error, ErrorCode, ObjectWriter, Result, ToolResult};

use crate::answer::{Answer, Reading};

impl Answer {
    /// A GraphQL response, whole. It is an error if it lists any, and still keeps its data.
    pub(crate) fn into_graphql_result(self, reading: &Reading) -> Result<ToolResult> {
        if self.is_cut {
            let message = format!("the answer is larger than maxOutputBytes, {} bytes", reading.max_bytes);
            // Its `errors` may lie past the cut, so a part of it cannot be called a success.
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
        ToolResult::from_json(
            ObjectWriter::default().with_members(result.as_json(), &[]).with("isError", &true).finish(),
        )
    }
}
