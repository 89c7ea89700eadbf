//! Getting a person's approval for a call. Only an explicit yes approves, for one input, once.

mod ask;
mod of_runs;

use std::{sync::Arc, time::Duration};

pub(crate) use ask::{answer, ask};
use kitbag_core::{Digest, Error, ErrorCode, Grantee, JsonText, Remedy, Result};
use kitbag_ports::{ApprovalRequest, CallObserver, Caller, Record as _, Shelf, Timestamp, Write, wake::Job};
pub(crate) use of_runs::Verdict;
use serde::{Deserialize, Serialize};

use crate::{
    records::{self, Records},
    secrets::{Secrets, tool_of},
};

/// By the digest of the call. The input of each is sealed.
const APPROVALS: Shelf = Shelf("approvals");
/// How long a pending request waits, and then how long its approval does.
const LIFETIME: Duration = Duration::from_secs(3600);
/// The same where a script's run waits for it, which it can do over a weekend.
const LIFETIME_IN_A_RUN: Duration = Duration::from_secs(7 * 24 * 3600);
/// For each loadout and person.
const MAX_PENDING: usize = 100;
/// Nobody can check more than this, and it has to be stored.
pub(crate) const MAX_INPUT_BYTES: usize = 256 << 10;
const ID_DIGITS: usize = 10;

/// A call that waits for a person's approval, or that has it and waits to be made again.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct PendingApproval {
    /// What it is approved or denied by.
    pub id: String,
    /// The call.
    pub request: ApprovalRequest,
    /// When it was first asked for.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub time: Timestamp,
    /// When it is forgotten.
    #[cfg_attr(feature = "schemars", schemars(with = "kitbag_core::TimeSchema"))]
    pub expires_at: Timestamp,
    /// It has been approved, and waits for the call to be made again.
    pub approved: bool,
    /// Who approved it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub approved_by: Option<Arc<str>>,
    /// The runs and sessions that a decision wakes.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub waiting: Vec<Job>,
}

impl PendingApproval {
    fn is_live(&self) -> bool {
        self.expires_at > Timestamp::now()
    }

    fn lifetime(&self) -> Duration {
        let is_in_run =
            self.request.run.is_some() || self.waiting.iter().any(|job| matches!(job, Job::Run(_)));
        if is_in_run { LIFETIME_IN_A_RUN } else { LIFETIME }
    }
}

/// A request as the store has it.
struct Stored {
    key: String,
    text: JsonText,
    pending: PendingApproval,
}

impl Stored {
    fn read(key: String, text: JsonText) -> Result<Self> {
        Ok(Self { pending: PendingApproval::decode(&text)?, key, text })
    }

    /// The write that replaces or deletes it, unless somebody else has done so.
    fn swap(&self, value: Option<JsonText>) -> Write {
        Write::Swap { shelf: APPROVALS, key: self.key.clone(), expected: Some(self.text.clone()), value }
    }
}

/// The requests that wait for a person, and the approvals that wait for their calls.
pub(crate) struct Approvals {
    records: Arc<Records>,
    secrets: Arc<Secrets>,
    observers: Vec<Arc<dyn CallObserver>>,
}

impl Approvals {
    pub(crate) fn new(
        records: Arc<Records>,
        secrets: Arc<Secrets>,
        observers: Vec<Arc<dyn CallObserver>>,
    ) -> Self {
        Self { records, secrets, observers }
    }

    /// Tells the observers of a new request on which nobody has decided in place.
    pub(crate) fn announce(&self, id: &str, request: &ApprovalRequest) {
        self.observers.iter().for_each(|it| it.approval_waits(&self.records.owner, id, request));
    }

    /// `check` refuses a request that is not for `person` to decide on.
    pub(crate) async fn decide(
        &self,
        id: &str,
        approve: bool,
        person: &dyn Caller,
        check: impl Fn(&ApprovalRequest) -> Result<()>,
    ) -> Result<PendingApproval> {
        let unknown = || unknown(id);
        // It is tried again if another caller has come to wait for the request meanwhile.
        loop {
            let mut all = self.stored_approvals().await?.into_iter();
            let stored = all.find(|it| it.pending.id == id && it.pending.is_live()).ok_or_else(unknown)?;
            check(&stored.pending.request)?;
            let decided = PendingApproval {
                approved: approve,
                approved_by: approve.then(|| person.approver()),
                expires_at: records::from_now(stored.pending.lifetime()),
                ..stored.pending.clone()
            };
            let shown = match self.unsealed(decided.clone()).await {
                Ok(Some(shown)) => shown,
                // What cannot be shown can still be denied.
                _ if !approve => decided.clone(),
                other => other?.ok_or_else(unknown)?,
            };
            let value = approve.then(|| decided.encode()).transpose()?;
            let writes = [stored.swap(value)].into_iter().chain(of_runs::decision(&stored, approve)?);
            if self.records.try_write(writes.collect()).await? {
                return Ok(shown);
            }
        }
    }

    /// Returns once a person has approved `request`, and says who that was. `call` tells its loadout, action and
    /// input from all others. `waiter` is woken if the decision comes later.
    pub(crate) async fn obtain(
        &self,
        caller: &dyn Caller,
        request: ApprovalRequest,
        call: &Digest,
        waiter: Option<&Job>,
    ) -> Result<Arc<str>> {
        check_size(&request)?;
        let key = call.as_str();
        // The request is left before anybody is asked, so that it is there however the question ends: the
        // client may cancel the call, or kill this process.
        let first = self.use_or_request(key, &request, waiter).await;
        if let Ok(ApprovalState::Approved(approver)) = first {
            return Ok(approver);
        }
        if let Some(is_yes) = ask(caller, &request).await {
            // It goes even if it was approved meanwhile, since that approval would run the call a second time.
            self.records
                .write(vec![Write::Set { shelf: APPROVALS, key: key.to_owned(), value: None }])
                .await?;
            return is_yes.then(|| caller.approver()).ok_or_else(|| denial(&request));
        }
        match self.use_or_request(key, &request, waiter).await? {
            ApprovalState::Approved(approver) => Ok(approver),
            ApprovalState::Pending { id, is_new } => {
                if is_new || matches!(first, Ok(ApprovalState::Pending { is_new: true, .. })) {
                    self.announce(&id, &request);
                }
                let why = match request.approvers.is_empty() {
                    true => "needs a person's approval".to_owned(),
                    false => format!("needs the approval of {}", approvers_in_words(&request)),
                };
                Err(refusal(&request, &why).with_remedy_in(Remedy::Approve(id), |step| {
                    format!("{step}; then make the same call again")
                }))
            }
        }
    }

    /// Uses up the approval of this call if there is one, and otherwise sees to it that a request waits.
    async fn use_or_request(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: Option<&Job>,
    ) -> Result<ApprovalState> {
        let records = &self.records;
        loop {
            let known = records.get(APPROVALS, key).await?.map(|text| Stored::read(key.to_owned(), text));
            let (writes, state) = match known.transpose()?.filter(|known| known.pending.is_live()) {
                Some(mut known) if !known.pending.approved => {
                    let state = ApprovalState::Pending { id: known.pending.id.clone(), is_new: false };
                    let Some(waiter) = waiter.filter(|it| !known.pending.waiting.contains(it)) else {
                        return Ok(state);
                    };
                    known.pending.waiting.push(waiter.clone());
                    (vec![known.swap(Some(known.pending.encode()?))], state)
                }
                Some(known) => {
                    let approver = known.pending.approved_by.clone().unwrap_or_else(|| "unknown".into());
                    (vec![known.swap(None)], ApprovalState::Approved(approver))
                }
                None => self
                    .new_request(key, request, waiter)
                    .await
                    .map(|(writes, id)| (writes, ApprovalState::Pending { id, is_new: true }))?,
            };
            if records.try_write(writes).await? {
                return Ok(state);
            }
        }
    }

    /// The writes that leave a request, and delete those whose time is up; and the request's id.
    async fn new_request(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: Option<&Job>,
    ) -> Result<(Vec<Write>, String)> {
        let (live, expired): (Vec<_>, Vec<_>) =
            self.stored_approvals().await?.into_iter().partition(|it| it.pending.is_live());
        let is_rival = |Stored { key: its_key, pending, .. }: &&Stored| {
            (&pending.request.loadout, &pending.request.person) == (&request.loadout, &request.person)
                && its_key != key
        };
        if live.iter().filter(is_rival).count() >= MAX_PENDING {
            let message = format!("{MAX_PENDING} requests of this loadout already wait for an approval");
            return Err(Error::new(ErrorCode::NotApproved, message).with_remedy(Remedy::SettleApprovals));
        }
        let mut request = request.clone();
        request.input = self.secrets.seal(tool_of(&request.action), &request.input).await?;
        // Random, so that no input can be made to share the id of one that a person has read.
        let id = crate::secrets::random_hex()?[..ID_DIGITS].to_owned();
        let (time, waiting) = (Timestamp::now(), Vec::from_iter(waiter.cloned()));
        let mut pending = PendingApproval {
            id: id.clone(),
            request,
            time,
            expires_at: time,
            approved: false,
            approved_by: None,
            waiting,
        };
        pending.expires_at = records::from_now(pending.lifetime());
        let mut writes: Vec<_> = expired.iter().map(|old| old.swap(None)).collect();
        // A run that nobody has decided on by then asks anew.
        if let Some(run @ Job::Run(_)) = waiter {
            writes.push(run.wake_at(pending.expires_at)?);
        }
        writes.push(Write::Swap {
            shelf: APPROVALS,
            key: key.to_owned(),
            expected: None,
            value: Some(pending.encode()?),
        });
        Ok((writes, id))
    }

    /// The writes that delete the requests and approvals for which `is_gone` holds.
    pub(crate) async fn deletions(&self, is_gone: impl Fn(&ApprovalRequest) -> bool) -> Result<Vec<Write>> {
        let gone = self.stored_approvals().await?.into_iter().filter(|it| is_gone(&it.pending.request));
        Ok(gone.map(|it| Write::Set { shelf: APPROVALS, key: it.key, value: None }).collect())
    }

    async fn stored_approvals(&self) -> Result<Vec<Stored>> {
        let all = self.records.under::<JsonText>(APPROVALS, "").await?;
        all.into_iter().map(|(key, text)| Stored::read(key, text)).collect()
    }

    /// The ids of the requests that wait for a person.
    pub(crate) async fn undecided(&self) -> Result<Vec<String>> {
        let all = self.stored_approvals().await?.into_iter().map(|stored| stored.pending);
        Ok(all.filter(|it| it.is_live() && !it.approved).map(|it| it.id).collect())
    }

    /// Those that are `approved`, or those that are not, oldest first.
    pub(crate) async fn list(&self, approved: bool) -> Result<Vec<PendingApproval>> {
        let mut found = Vec::new();
        for Stored { pending, .. } in self.stored_approvals().await? {
            if pending.approved == approved && pending.is_live() {
                found.extend(self.unsealed(pending).await?);
            }
        }
        found.sort_by_key(|pending| pending.time);
        Ok(found)
    }

    async fn unsealed(&self, mut pending: PendingApproval) -> Result<Option<PendingApproval>> {
        let input = self.secrets.unseal(tool_of(&pending.request.action), &pending.request.input).await?;
        Ok(input.map(|input| {
            pending.request.input = input;
            pending
        }))
    }
}

pub(crate) fn refusal(request: &ApprovalRequest, why: &str) -> Error {
    Error::new(ErrorCode::NotApproved, format!("`{}` {why}", request.action))
}

pub(crate) fn unknown(id: &str) -> Error {
    let id = id[..id.floor_char_boundary(100)].escape_debug();
    Error::new(ErrorCode::UnknownApproval, format!("there is no pending request `{id}`"))
        .with_remedy(Remedy::ListApprovals)
}

fn approvers_in_words(request: &ApprovalRequest) -> String {
    let any_of = |named: &Vec<Grantee>| named.iter().map(Grantee::to_string).collect::<Vec<_>>().join(" or ");
    request.approvers.iter().map(any_of).collect::<Vec<_>>().join(", who is also ")
}

pub(crate) fn not_an_approver(request: &ApprovalRequest) -> Error {
    let message = format!("only {} may approve this call", approvers_in_words(request));
    Error::new(ErrorCode::Forbidden, message).with_hint("ask one of them to sign in to the console")
}

pub(crate) fn denial(request: &ApprovalRequest) -> Error {
    refusal(request, "was not approved").with_hint("do not repeat it unless the user asks for that")
}

pub(crate) fn check_size(request: &ApprovalRequest) -> Result<()> {
    if request.input.as_str().len() <= MAX_INPUT_BYTES {
        return Ok(());
    }
    Err(refusal(request, "needs an approval, and its input is too large to be shown")
        .with_hint(format!("keep it under {MAX_INPUT_BYTES} bytes")))
}

/// Whether a call has its approval.
enum ApprovalState {
    /// By this person. The approval is used up.
    Approved(Arc<str>),
    /// Under this id, which may have been left just now.
    Pending { id: String, is_new: bool },
}
