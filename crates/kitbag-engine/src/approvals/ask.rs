//! Putting the question to a person, in the way that the caller offers.

use std::time::Duration;

use kitbag_core::JsonText;
use kitbag_ports::{ApprovalRequest, Caller, Question, QuestionKind};
use serde::Deserialize;
use serde_json::json;

/// How long a question stays open.
const PATIENCE: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct FormAnswer {
    action: String,
    content: Form,
}

#[derive(Deserialize)]
struct Form {
    approve: bool,
}

/// The person's explicit yes or no. Any other end of the question is `None`.
pub(crate) async fn ask(caller: &dyn Caller, request: &ApprovalRequest) -> Option<bool> {
    let asked = async {
        match caller.approve(request).await {
            None => elicit(caller, request).await,
            verdict => verdict,
        }
    };
    tokio::time::timeout(PATIENCE, asked).await.ok()?
}

/// Asks through the caller's client, if that shows forms.
///
/// Clients accept a form without fields unseen, and decline or cancel any form when nobody is there. So the form
/// has one required field with no default, and only its value is an answer.
async fn elicit(caller: &dyn Caller, request: &ApprovalRequest) -> Option<bool> {
    let forms = caller.abilities().elicitation?;
    let modes = forms.members();
    (modes.is_empty() || modes.contains_key("form")).then_some(())?;
    let (message, title) = match &request.calls()[..] {
        [one] => {
            (format!("Allow this call of {} ({})?\n\n{}", one.action, one.effect, one.input), "Run this call")
        }
        calls => {
            let lines =
                calls.iter().map(|call| format!("\n{} ({}) {}", call.action, call.effect, call.input));
            (
                format!("Allow these {} calls of a script?\n{}", calls.len(), lines.collect::<String>()),
                "Run these calls",
            )
        }
    };
    let params = json!({
        "message": message,
        "requestedSchema": {
            "type": "object",
            "properties": { "approve": { "type": "boolean", "title": title } },
            "required": ["approve"],
        },
    });
    let answer =
        caller.ask(Question::new(QuestionKind::Elicitation, JsonText::from_value(&params))).await.ok()?;
    let FormAnswer { action, content } = serde_json::from_str(answer.as_str()).ok()?;
    (action == "accept").then_some(content.approve)
}
