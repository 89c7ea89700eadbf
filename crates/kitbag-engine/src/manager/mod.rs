//! The one path of every change and every report, whichever way the request came in.
//!
//! Each change passes the operator's rule, gets a person's approval if an agent asks for it, runs, and leaves an
//! audit record. [`Manager::run`] is where that happens.

mod audit_query;
mod audit_totals;
mod changes;
mod drift_report;
mod edits;
mod people;
mod self_service;
mod summary;

use std::sync::{Arc, OnceLock};

pub use audit_query::AuditQuery;
pub use audit_totals::{AuditTotals, CallTotals};
pub use drift_report::{Captured, DriftEntry, DriftReport};
pub use edits::OnLoss;
use kitbag_core::{Digest, Effect, Error, ErrorCode, JsonText, ObjectWriter, PersonId, Remedy, Result};
use kitbag_ports::{ApprovalRequest, CallKind, Caller};
pub use self_service::{Account, SelfService};
pub use summary::{HealthSummary, MissingSecret, SecretPlace, ToolOutline, ToolSummary};

use crate::{LiveView, ManagePolicy, PreparedView, Toolbox, audit::Found, view::Grants};

/// Changes a toolbox and reports on it, for one caller. The audit log has each change as `toolbox.<operation>`.
#[derive(Clone)]
pub struct Manager {
    toolbox: Toolbox,
    caller: Arc<dyn Caller>,
    /// The loadout that the caller is served, which its records and its requests for approval name.
    grants: Grants,
    /// The person whom the caller acts for.
    person: Option<PersonId>,
    /// Without a policy, the caller may not manage, and each attempt is recorded as refused.
    policy: Option<ManagePolicy>,
}

impl Toolbox {
    /// The manager for `person`, who owns the catalog and so needs nobody's approval.
    pub fn manage(&self, person: Arc<dyn Caller>) -> Manager {
        let policy = Some(ManagePolicy::default().without_approval());
        Manager { toolbox: self.clone(), caller: person, grants: Grants::Everything, person: None, policy }
    }
}

impl LiveView {
    /// Lets whoever is served this view [manage](Self::manage) the whole catalog, on these terms.
    #[must_use]
    pub fn managing(mut self, policy: ManagePolicy) -> Self {
        self.policy = Some(policy);
        self
    }

    /// Whether this view's callers may manage the catalog.
    pub fn manages(&self) -> bool {
        self.policy.is_some()
    }

    /// The manager for `caller`, on the terms that were given to [`Self::managing`].
    pub fn manage(&self, caller: Arc<dyn Caller>) -> Manager {
        Manager {
            toolbox: self.toolbox().clone(),
            caller,
            grants: self.grants(),
            person: self.person(),
            policy: self.policy.clone(),
        }
    }
}

impl PreparedView {
    /// The manager for a `caller` that is served this view.
    pub(crate) fn manage(&self, policy: Option<ManagePolicy>, caller: Arc<dyn Caller>) -> Manager {
        Manager {
            toolbox: self.0.toolbox.clone(),
            caller,
            grants: self.0.grants.clone(),
            person: self.0.person.clone(),
            policy,
        }
    }
}

impl Manager {
    /// The toolbox that it manages.
    pub fn toolbox(&self) -> &Toolbox {
        &self.toolbox
    }

    /// Runs a change that a higher layer makes, such as creating a token, and records it as `operation`.
    pub async fn record<T>(&self, operation: &str, change: impl Future<Output = Result<T>>) -> Result<T> {
        let operation = self.operation(operation);
        let approved = async {
            operation.approve(ObjectWriter::default().finish(), "").await?;
            change.await
        };
        self.run(&operation, approved).await
    }

    fn operation(&self, name: &str) -> Operation<'_> {
        Operation { manager: self, label: format!("toolbox.{name}"), approver: OnceLock::new() }
    }

    /// Runs `work` if the caller may manage, and leaves a record of `operation` whatever happens.
    async fn run<T>(&self, operation: &Operation<'_>, work: impl Future<Output = Result<T>>) -> Result<T> {
        let manifest = self.toolbox.manifest().await?;
        let view = self.toolbox.empty_view(manifest.revision, self.grants.clone());
        let mut entry = view.audit_entry(&manifest, CallKind::Own, &operation.label, &*self.caller);
        entry.begin(Found::default());
        let outcome = match self.policy() {
            Ok(_) => {
                // Unlike a call, a change goes on if it cannot be noted: revoking access must not wait for the log.
                let _ = entry.note().await;
                Box::pin(work).await
            }
            Err(refusal) => Err(refusal),
        };
        if let Some(approver) = operation.approver.get() {
            entry.approved_by(approver.clone());
        }
        let nothing = ObjectWriter::default().finish();
        entry.close(outcome.as_ref().map(|_| &nothing));
        outcome
    }

    /// Runs a report. It is recorded only if an agent reads it, since people's consoles poll.
    async fn report<T>(&self, name: &str, reading: impl Future<Output = Result<T>>) -> Result<T> {
        if self.is_trusted() { reading.await } else { self.run(&self.operation(name), reading).await }
    }

    fn policy(&self) -> Result<&ManagePolicy> {
        self.policy.as_ref().ok_or_else(|| {
            Error::new(ErrorCode::UnknownAction, "this client may not manage the catalog")
                .with_remedy(Remedy::AskUserToManage)
        })
    }

    /// Whether the caller is one of the people who would give an approval.
    fn is_trusted(&self) -> bool {
        self.policy.as_ref().is_some_and(|policy| policy.is_trusted)
    }

    /// Fails if the caller is an agent. `what` names the thing that only a person may do.
    fn require_person(&self, what: &str) -> Result<()> {
        if self.is_trusted() {
            return Ok(());
        }
        Err(Error::new(ErrorCode::Forbidden, format!("only a person may {what}"))
            .with_remedy(Remedy::AskUserToManage))
    }
}

/// One change that is under way.
struct Operation<'a> {
    manager: &'a Manager,
    /// What approvals and the audit log call it.
    label: String,
    /// Who has approved it, for its record.
    approver: OnceLock<Arc<str>>,
}

impl Operation<'_> {
    /// Gets a person's approval, unless the caller is a person. The approval is valid for `shown`, and only while
    /// `bound_to` stays the same.
    async fn approve(&self, shown: JsonText, bound_to: &str) -> Result<()> {
        let Manager { toolbox, caller, grants, person, .. } = self.manager;
        if self.manager.is_trusted() {
            return Ok(());
        }
        let call = Digest::of([&grants.scope_of(person.as_ref()), &self.label, shown.as_str(), bound_to]);
        let mut request = ApprovalRequest::new(
            self.label.clone(),
            Effect::Write,
            shown,
            grants.name().cloned(),
            caller.who(),
        );
        request.person.clone_from(person);
        let _ = self.approver.set(toolbox.0.approvals.obtain(&**caller, request, &call, None).await?);
        Ok(())
    }
}
