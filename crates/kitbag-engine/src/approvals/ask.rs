//! Putting a question to a person, in the way that the caller offers.

use std::time::Duration;

use kitbag_core::JsonText;
use kitbag_ports::{ApprovalRequest, Caller, Question, QuestionKind};
use serde::Deserialize;
use serde_json::{Map, Value, json};

/// How long a question stays open.
const QUESTION_TIMEOUT: Duration = Duration::from_secs(300);

#[derive(Deserialize)]
struct FormAnswer {
    action: String,
    content: Map<String, Value>,
}

/// Asks a person to approve `request`. Anything but an explicit yes or no, such as a timeout, gives `None`.
pub(crate) async fn ask(caller: &dyn Caller, request: &ApprovalRequest) -> Option<bool> {
    let asked = async {
        match caller.approve(request).await {
            // A form is answered through the agent's own client, so nothing shows who has filled it in.
            None if request.approvers.is_empty() => approve_by_form(caller, request).await,
            verdict => verdict,
        }
    };
    tokio::time::timeout(QUESTION_TIMEOUT, asked).await.ok()?
}

/// Asks a person a script's question. It gives `None` if no answer comes in time, or the answer is blank.
pub(crate) async fn answer(caller: &dyn Caller, question: &str) -> Option<String> {
    let asked = async {
        match caller.ask_person(question).await {
            None => elicit(caller, question, ("answer", "string", "Your answer"))
                .await?
                .as_str()
                .map(str::to_owned),
            answer => answer,
        }
    };
    tokio::time::timeout(QUESTION_TIMEOUT, asked).await.ok()?.filter(|text| !text.trim().is_empty())
}

async fn approve_by_form(caller: &dyn Caller, request: &ApprovalRequest) -> Option<bool> {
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
    elicit(caller, &message, ("approve", "boolean", title)).await?.as_bool()
}

/// Asks for one field through the caller's client, if the client can show forms.
///
/// Some clients accept a form without fields and never show it, and decline or cancel any form when nobody is there. So
/// the field is required and has no default, and only its value counts as an answer.
async fn elicit(
    caller: &dyn Caller,
    message: &str,
    (name, kind, title): (&str, &str, &str),
) -> Option<Value> {
    let forms = caller.abilities().elicitation?;
    let modes = forms.members();
    if !modes.is_empty() && !modes.contains_key("form") {
        return None;
    }
    let schema = json!({ "type": "object", "properties": { name: { "type": kind, "title": title } }, "required": [name] });
    let params = JsonText::from_value(&json!({ "message": message, "requestedSchema": schema }));
    let answer = caller.ask(Question::new(QuestionKind::Elicitation, params)).await.ok()?;
    let FormAnswer { action, mut content } = serde_json::from_str(answer.as_str()).ok()?;
    if action == "accept" { content.remove(name) } else { None }
}
