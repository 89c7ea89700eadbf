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

/// Requests and approvals, keyed by the digest of their call. The input in each is sealed.
const APPROVALS: Shelf = Shelf("approvals");
/// How long a request waits for a decision. An approval then waits as long for its call.
const LIFETIME: Duration = Duration::from_secs(3600);
/// The lifetime when a script's run waits for the decision, which may take a weekend.
const LIFETIME_IN_A_RUN: Duration = Duration::from_secs(7 * 24 * 3600);
/// The most requests that may be stored for one loadout and person.
const MAX_PENDING: usize = 100;
/// The largest input that can be approved. A person cannot review more, and the input has to be stored.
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

    /// The write that replaces or deletes the request. It conflicts if the request has changed since it was read.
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

    /// Tells the observers of a new request that its caller's user did not decide at once.
    pub(crate) fn announce(&self, id: &str, request: &ApprovalRequest) {
        self.observers.iter().for_each(|it| it.approval_waits(&self.records.owner, id, request));
    }

    /// Approves or denies the request `id`. `check` refuses a request that `person` may not decide.
    pub(crate) async fn decide(
        &self,
        id: &str,
        approve: bool,
        person: &dyn Caller,
        check: impl Fn(&ApprovalRequest) -> Result<()>,
    ) -> Result<PendingApproval> {
        let unknown = || unknown(id);
        // The write conflicts, and is tried again, if another caller has begun to wait for the request meanwhile.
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
                // A request whose input cannot be unsealed can still be denied.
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

    /// Gets a person's approval of `request`, and says who gave it. `call` identifies the loadout, action and input. If
    /// nobody decides now, this fails and leaves the request pending, and a later decision wakes `waiter`.
    pub(crate) async fn obtain(
        &self,
        caller: &dyn Caller,
        request: ApprovalRequest,
        call: &Digest,
        waiter: Option<&Job>,
    ) -> Result<Arc<str>> {
        check_size(&request)?;
        let key = call.as_str();
        // The request is stored before anybody is asked, so that it survives if the client cancels the call or kills
        // this process.
        let first = self.use_or_request(key, &request, waiter).await;
        if let Ok(ApprovalState::Approved(approver)) = first {
            return Ok(approver);
        }
        if let Some(is_yes) = ask(caller, &request).await {
            // Delete the request even if somebody else approved it meanwhile, since that approval would run the call a
            // second time.
            self.records
                .write(vec![Write::Set { shelf: APPROVALS, key: key.to_owned(), value: None }])
                .await?;
            return if is_yes { Ok(caller.approver()) } else { Err(denial(&request)) };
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

    /// Consumes this call's approval if there is one. Otherwise it makes sure that a pending request is stored.
    async fn use_or_request(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: Option<&Job>,
    ) -> Result<ApprovalState> {
        loop {
            let (writes, state) = match self.find_live(key).await? {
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
                None => {
                    let (writes, id) = self.new_request(key, request, waiter).await?;
                    (writes, ApprovalState::Pending { id, is_new: true })
                }
            };
            if self.records.try_write(writes).await? {
                return Ok(state);
            }
        }
    }

    /// Gives the writes that store a new request and delete the expired ones, and the new request's id.
    async fn new_request(
        &self,
        key: &str,
        request: &ApprovalRequest,
        waiter: Option<&Job>,
    ) -> Result<(Vec<Write>, String)> {
        let (live, expired): (Vec<_>, Vec<_>) =
            self.stored_approvals().await?.into_iter().partition(|it| it.pending.is_live());
        let counts_against_limit = |Stored { key: its_key, pending, .. }: &&Stored| {
            (&pending.request.loadout, &pending.request.person) == (&request.loadout, &request.person)
                && its_key != key
        };
        if live.iter().filter(counts_against_limit).count() >= MAX_PENDING {
            let message = format!("{MAX_PENDING} requests of this loadout already wait for an approval");
            return Err(Error::new(ErrorCode::NotApproved, message).with_remedy(Remedy::SettleApprovals));
        }
        let mut request = request.clone();
        request.input = self.secrets.seal(tool_of(&request.action), &request.input).await?;
        // The id is random, so that nobody can craft an input that gets the id of a request which a person has reviewed.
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
        // Wake the run when its request expires, so that it asks again.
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

    /// The request or approval under `key`, unless it has expired.
    async fn find_live(&self, key: &str) -> Result<Option<Stored>> {
        let Some(text) = self.records.get(APPROVALS, key).await? else { return Ok(None) };
        let stored = Stored::read(key.to_owned(), text)?;
        Ok(stored.pending.is_live().then_some(stored))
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

    /// Lists the unused approvals if `approved` is true, and otherwise the pending requests, oldest first.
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
        let Some(input) = input else { return Ok(None) };
        pending.request.input = input;
        Ok(Some(pending))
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
    /// This person approved the call, and the approval has now been consumed.
    Approved(Arc<str>),
    /// The request waits under this id. `is_new` says that it has just been stored.
    Pending { id: String, is_new: bool },
}
