//! The settings that allow a server to ask for sampling or roots, and the errors that tell the user to turn them on.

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

    /// The error for a question that this setting blocks.
    pub(crate) fn refusal(self) -> Error {
        Error::new(
            ErrorCode::Unsupported,
            format!("the server asked for {}, which is not allowed", self.name),
        )
        .with_remedy(self.remedy())
    }

    /// The refusal and its remedy as one sentence, for a server or a log.
    pub(crate) fn complaint(self) -> String {
        format!("{}; {}", self.refusal().message(), self.remedy())
    }

    /// Adds the remedy to a failure that blames the client for lacking this capability. A server that checks its
    /// client's capabilities fails without ever asking, so there is no question to refuse.
    pub(crate) fn explain(self, outcome: Result<ToolResult>) -> Result<ToolResult> {
        // A server may quote our own refusal, which has the remedy already.
        let blames_client = |text: &str| {
            let lower = text.to_lowercase();
            lower.contains(self.name)
                && lower.contains("client")
                && !text.contains(&self.remedy().to_string())
        };
        match outcome {
            Err(error) if blames_client(error.message()) => Err(error.with_remedy(self.remedy())),
            Ok(result) if result.is_error() && blames_client(&result.joined_text()) => {
                let hint = serde_json::json!({ "type": "text", "text": format!("hint: {}", self.remedy()) });
                let content = [result.content(), vec![JsonText::from_value(&hint)]].concat();
                let rest = ObjectWriter::default().with("content", &content);
                ToolResult::from_json(rest.with_members(result.as_json(), &["content"]).finish())
            }
            outcome => outcome,
        }
    }
}
