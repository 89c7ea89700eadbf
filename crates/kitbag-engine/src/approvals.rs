//! Asking a person whether a call may run. A yes is for one input, once, and no answer is a no.

use std::time::Duration;

use kitbag_core::{Digest, Error, ErrorCode, JsonText, Result};
use kitbag_ports::{ApprovalRequest, Caller, Question, QuestionKind, Record as _, Shelf, Timestamp, Write};
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Toolbox, records};

const APPROVALS: Shelf = Shelf("approvals");
/// How long a question stays open.
const PATIENCE: Duration = Duration::from_secs(300);
/// How long a pending request waits, and then how long its approval does.
const LIFETIME: Duration = Duration::from_secs(3600);
const MAX_PENDING: usize = 100;
/// Nobody can check more than this, and it has to be stored.
const MAX_INPUT_BYTES: usize = 256 << 10;
const ID_DIGITS: usize = 10;

/// A call that was refused for want of an approval, and that a person can approve for the next time.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingApproval {
    /// What it is approved or denied by.
    pub id: String,
    /// The call.
    pub request: ApprovalRequest,
    /// When it was refused.
    pub time: Timestamp,
    /// When it is forgotten.
    pub expires_at: Timestamp,
    /// It has been approved, and waits for the call to be made again.
    pub approved: bool,
}

impl Toolbox {
    /// The requests that wait for a person, oldest first.
    pub async fn approvals(&self) -> Result<Vec<PendingApproval>> {
        let stored = self
            .0
            .records
            .under::<PendingApproval>(APPROVALS, "")
            .await?
            .into_iter()
            .map(|(_, pending)| pending);
        let mut waiting: Vec<_> =
            stored.filter(|pending| !pending.approved && pending.expires_at > Timestamp::now()).collect();
        waiting.sort_by_key(|pending| pending.time);
        Ok(waiting)
    }

    /// Lets the call of a pending request run once when it is made again, or with `approve` false, drops it.
    pub async fn decide_approval(&self, id: &str, approve: bool) -> Result<PendingApproval> {
        let stored = self.0.records.under::<PendingApproval>(APPROVALS, "").await?;
        let found =
            stored.into_iter().find(|(_, pending)| pending.id == id && pending.expires_at > Timestamp::now());
        let unknown = || {
            Error::new(
                ErrorCode::UnknownApproval,
                format!("there is no pending request `{}`", id[..id.floor_char_boundary(100)].escape_debug()),
            )
            .with_hint("see `kitbag approve` for those that wait")
        };
        let (key, mut pending) = found.ok_or_else(unknown)?;
        let expected = Some(pending.encode()?);
        (pending.approved, pending.expires_at) = (approve, records::from_now(LIFETIME));
        let value = approve.then(|| pending.encode()).transpose()?;
        let is_decided =
            self.0.records.try_write(vec![Write::Swap { shelf: APPROVALS, key, expected, value }]).await?;
        is_decided.then_some(pending).ok_or_else(unknown)
    }

    /// Returns once a person has approved `request`. `call` tells its loadout, action and input from all others.
    pub(crate) async fn obtain_approval(
        &self,
        caller: &dyn Caller,
        request: ApprovalRequest,
        call: &Digest,
    ) -> Result<()> {
        let refusal = |why: &str, hint: String| {
            Error::new(ErrorCode::NotApproved, format!("`{}` {why}", request.action)).with_hint(hint)
        };
        if request.input.as_str().len() > MAX_INPUT_BYTES {
            return Err(refusal(
                "needs an approval, and its input is too large to be shown",
                format!("keep it under {MAX_INPUT_BYTES} bytes"),
            ));
        }
        let key = call.to_string();
        let stored = self.0.records.get(APPROVALS, &key).await?;
        let known = stored
            .as_ref()
            .map(PendingApproval::decode)
            .transpose()?
            .filter(|pending| pending.expires_at > Timestamp::now());
        let spend =
            vec![Write::Swap { shelf: APPROVALS, key: key.clone(), expected: stored.clone(), value: None }];
        if known.as_ref().is_some_and(|pending| pending.approved) && self.0.records.try_write(spend).await? {
            return Ok(());
        }
        let asked = async {
            match caller.approve(&request).await {
                None => elicit(caller, &request).await,
                verdict => verdict,
            }
        };
        match tokio::time::timeout(PATIENCE, asked).await {
            Ok(Some(true)) => Ok(()),
            Ok(Some(false)) => {
                Err(refusal("was not approved", "do not repeat it unless the user asks for that".to_owned()))
            }
            Err(_) => Err(refusal(
                "needs an approval, and nobody answered",
                "call it again when the user is there".to_owned(),
            )),
            Ok(None) => {
                let id = match known.filter(|pending| !pending.approved) {
                    Some(pending) => pending.id,
                    None => self.leave_pending(key, &request).await?,
                };
                Err(refusal(
                    "needs a person's approval",
                    format!("the user can give it with `kitbag approve {id}`; then make the same call again"),
                ))
            }
        }
    }

    async fn leave_pending(&self, key: String, request: &ApprovalRequest) -> Result<String> {
        loop {
            let stored = self.0.records.under::<PendingApproval>(APPROVALS, "").await?;
            let (live, expired): (Vec<_>, Vec<_>) =
                stored.into_iter().partition(|(_, pending)| pending.expires_at > Timestamp::now());
            if let Some((_, twin)) = live.iter().find(|(other, _)| *other == key) {
                return Ok(twin.id.clone());
            }
            if live.len() >= MAX_PENDING {
                return Err(Error::new(
                    ErrorCode::NotApproved,
                    format!("{MAX_PENDING} requests already wait for an approval"),
                )
                .with_hint("the user has to approve or deny some, with `kitbag approve`"));
            }
            // Random, so that no input can be made to share the id of one that a person has read.
            let id = crate::secrets::random_hex()?[..ID_DIGITS].to_owned();
            let (time, expires_at) = (Timestamp::now(), records::from_now(LIFETIME));
            let pending = PendingApproval {
                id: id.clone(),
                request: request.clone(),
                time,
                expires_at,
                approved: false,
            };
            let mut writes = Vec::new();
            for (key, old) in expired {
                writes.push(Write::Swap {
                    shelf: APPROVALS,
                    key,
                    expected: Some(old.encode()?),
                    value: None,
                });
            }
            writes.push(Write::Swap {
                shelf: APPROVALS,
                key: key.clone(),
                expected: None,
                value: Some(pending.encode()?),
            });
            if self.0.records.try_write(writes).await? {
                return Ok(id);
            }
        }
    }
}

/// Asks through the caller's client, if that shows forms.
async fn elicit(caller: &dyn Caller, request: &ApprovalRequest) -> Option<bool> {
    let forms = caller.abilities().elicitation?;
    let modes = forms.members();
    (modes.is_empty() || modes.contains_key("form")).then_some(())?;
    let message = format!("Allow this call of {} ({})?\n\n{}", request.action, request.effect, request.input);
    let params = json!({ "message": message, "requestedSchema": { "type": "object", "properties": {} } });
    let answer = caller.ask(Question::new(QuestionKind::Elicitation, JsonText::from_value(&params))).await;
    Some(answer.is_ok_and(|answer| {
        answer.members().get("action").is_some_and(|action| action.get() == r#""accept""#)
    }))
}
