//! What a server may ask only if its user has allowed it, and how the user is told of the switch.

use kitbag_core::{Error, ErrorCode, JsonText, McpSource, ObjectWriter, Remedy, Result, ToolResult};
use kitbag_ports::QuestionKind;

/// A setting of a source that is off.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) struct Switch {
    pub(crate) kind: QuestionKind,
    name: &'static str,
}

impl Switch {
    pub(crate) fn off_in(source: &McpSource) -> impl Iterator<Item = Self> {
        let all = [
            (QuestionKind::Sampling, "sampling", source.sampling),
            (QuestionKind::Roots, "roots", source.roots),
        ];
        all.into_iter().filter(|(.., is_on)| !is_on).map(|(kind, name, _)| Self { kind, name })
    }

    fn remedy(self) -> Remedy {
        Remedy::AllowQuestion(self.name)
    }

    /// The refusal of a question that it keeps out.
    pub(crate) fn refusal(self) -> Error {
        Error::new(
            ErrorCode::Unsupported,
            format!("the server asked for {}, which is not allowed", self.name),
        )
        .with_remedy(self.remedy())
    }

    /// The same in one sentence, for a server or a log.
    pub(crate) fn complaint(self) -> String {
        format!("{}; {}", self.refusal().message(), self.remedy())
    }

    /// Names the switch in a failure that blames the client for lacking it. A server that looks at its client's
    /// capabilities fails without ever asking.
    pub(crate) fn explain(self, outcome: Result<ToolResult>) -> Result<ToolResult> {
        // A server may quote our own refusal, which has the remedy already.
        let is_about_it = |text: &str| {
            let lower = text.to_lowercase();
            lower.contains(self.name)
                && lower.contains("client")
                && !text.contains(&self.remedy().to_string())
        };
        match outcome {
            Err(error) if is_about_it(error.message()) => Err(error.with_remedy(self.remedy())),
            Ok(result) if result.is_error() && is_about_it(&result.joined_text()) => {
                let hint = serde_json::json!({ "type": "text", "text": format!("hint: {}", self.remedy()) });
                let content = [result.content(), vec![JsonText::from_value(&hint)]].concat();
                let rest = ObjectWriter::default().with("content", &content);
                ToolResult::from_json(rest.with_members(result.as_json(), &["content"]).finish())
            }
            outcome => outcome,
        }
    }
}
