//! The changes that replace no definition: connections, logins, captures, removals and decisions.

use kitbag_core::{ConnectionStatus, LoadoutName, ObjectWriter, Result, SecretSlot, ToolDefinition, ToolId};
use kitbag_ports::{ApprovalRequest, Credentials, SecretString};

use super::{Manager, OnLoss, Operation};
use crate::{LoginStep, Outcome, PendingApproval, Refreshed, ToolReport, approvals, secrets};

impl Manager {
    /// Connects a tool, with the secrets in `given` and those that it holds.
    pub async fn connect(&self, id: &ToolId, given: Credentials) -> Result<Outcome> {
        let operation = self.operation(&format!("connect:{id}"));
        let connecting = async {
            let ToolReport { tool, status, missing, .. } = self.toolbox.tool(id).await?;
            let is_lacking = |slot: &&SecretSlot| !slot.optional && !given.secrets.contains_key(&slot.name);
            if let Some(slot) = missing.iter().find(is_lacking) {
                return Err(secrets::lacks(tool.definition(), &slot.name));
            }
            // An agent's request to connect what is connected is not worth a question to its user.
            if status == ConnectionStatus::Connected && given.secrets.is_empty() && !self.is_trusted() {
                return Ok(Outcome { revision: self.toolbox.revision().await?, ..Outcome::default() });
            }
            self.allow_use(&operation, tool.definition()).await?;
            self.toolbox.connect_defined(ToolDefinition::clone(tool.definition()), given).await
        };
        self.run(&operation, connecting).await
    }

    /// Switches a disabled tool on, without trying its source unless it has to be captured.
    pub async fn enable(&self, id: &ToolId) -> Result<Outcome> {
        self.using_source("connect", id, self.toolbox.enable(id)).await
    }

    /// Drops a tool's secrets, and keeps its definition.
    pub async fn disconnect(&self, id: &ToolId) -> Result<Outcome> {
        self.run(&self.operation(&format!("disconnect:{id}")), self.toolbox.disconnect(id)).await
    }

    /// Switches a tool off, and keeps its secrets.
    pub async fn disable(&self, id: &ToolId) -> Result<Outcome> {
        self.run(&self.operation(&format!("disable:{id}")), self.toolbox.disable(id)).await
    }

    /// Replaces a tool's running servers.
    pub async fn restart(&self, id: &ToolId) -> Result<Outcome> {
        self.run(&self.operation(&format!("restart:{id}")), self.toolbox.restart(id)).await
    }

    /// Deletes a tool, with its secrets.
    pub async fn remove(&self, id: &ToolId) -> Result<Outcome> {
        self.run(&self.operation(&format!("remove:{id}")), self.toolbox.remove(id)).await
    }

    /// Deletes a loadout, with its tokens and approvals.
    pub async fn remove_loadout(&self, name: &LoadoutName) -> Result<Outcome> {
        self.run(&self.operation(&format!("remove_loadout:{name}")), self.toolbox.remove_loadout(name)).await
    }

    /// Asks a tool's source what it offers now, and changes nothing.
    pub async fn compare(&self, id: &ToolId) -> Result<Refreshed> {
        self.using_source("compare", id, self.toolbox.refresh(id, false)).await
    }

    /// Accepts exactly the changes that [`Self::compare`] has shown.
    pub async fn accept(&self, compared: Refreshed, on_loss: OnLoss) -> Result<Refreshed> {
        if compared.drift.is_empty() {
            return Ok(compared);
        }
        let (id, report) = (compared.tool().clone(), compared.report());
        let operation = self.operation(&format!("accept:{id}"));
        let accepting = async {
            let shown = ObjectWriter::default().with("id", &id).with("changes", &report.changes);
            self.agree(&operation, shown, &compared.losses, on_loss).await?;
            self.toolbox.accept(compared).await
        };
        self.run(&operation, accepting).await
    }

    /// Starts a login, whose browser will be sent back to `redirect_uri`.
    pub async fn begin_login(
        &self,
        id: &ToolId,
        redirect_uri: &str,
        scopes: Vec<String>,
    ) -> Result<LoginStep> {
        self.using_source("begin_login", id, self.toolbox.begin_login(id, redirect_uri, scopes)).await
    }

    /// Finishes a login with the URL that the browser was sent to. The login's approval was given at its start.
    pub async fn finish_login(&self, id: &ToolId, redirected_to: &SecretString) -> Result<Outcome> {
        let finishing = async {
            self.policy()?.check_source(self.toolbox.tool(id).await?.tool.definition())?;
            self.toolbox.finish_login(id, redirected_to).await
        };
        self.run(&self.operation(&format!("finish_login:{id}")), finishing).await
    }

    /// The requests that wait, each with whether the caller may approve it. With `approved`, it gives the unused approvals instead.
    pub async fn approvals(&self, approved: bool) -> Result<Vec<(PendingApproval, bool)>> {
        let all = self.report("approvals", self.toolbox.0.approvals.list(approved)).await?;
        Ok(with_permission(all, |request| self.may_approve(request)))
    }

    fn may_approve(&self, request: &ApprovalRequest) -> bool {
        self.policy
            .as_ref()
            .is_some_and(|it| it.is_trusted && (request.approvers.is_empty() || !it.is_bound_by_approvers))
    }

    /// Lets the call of a pending request run once. With `approve` false, it drops the request, or withdraws an
    /// approval that has not been used.
    pub async fn decide(&self, id: &str, approve: bool) -> Result<PendingApproval> {
        let operation = self.operation(&decision_name(id, approve));
        let deciding = async {
            self.require_person("decide on a request")?;
            let check = |request: &ApprovalRequest| {
                if approve && !self.may_approve(request) {
                    return Err(approvals::not_an_approver(request));
                }
                Ok(())
            };
            self.toolbox.0.approvals.decide(id, approve, &*self.caller, check).await
        };
        self.run(&operation, deciding).await
    }

    /// Refuses a tool that the operator's rule keeps the caller from adding, editing, connecting or refreshing.
    pub fn check_may_set_up(&self, definition: &ToolDefinition) -> Result<()> {
        self.policy()?.check_source(definition)
    }

    /// Runs a change that starts or contacts the source of the stored tool `id`.
    async fn using_source<T>(
        &self,
        verb: &str,
        id: &ToolId,
        change: impl Future<Output = Result<T>>,
    ) -> Result<T> {
        let operation = self.operation(&format!("{verb}:{id}"));
        let allowed = async {
            self.allow_use(&operation, self.toolbox.tool(id).await?.tool.definition()).await?;
            change.await
        };
        self.run(&operation, allowed).await
    }

    /// Checks the operator's rule, and gets the approval, for using a stored tool's source.
    async fn allow_use(&self, operation: &Operation<'_>, definition: &ToolDefinition) -> Result<()> {
        self.policy()?.check_source(definition)?;
        let bound_to = ObjectWriter::default().with("definition", definition).finish();
        operation
            .approve(ObjectWriter::default().with("id", &definition.id).finish(), bound_to.as_str())
            .await
    }
}

/// Pairs each request with whether the reader may approve it.
pub(super) fn with_permission(
    requests: impl IntoIterator<Item = PendingApproval>,
    may_approve: impl Fn(&ApprovalRequest) -> bool,
) -> Vec<(PendingApproval, bool)> {
    let pair = |pending: PendingApproval| {
        let is_allowed = may_approve(&pending.request);
        (pending, is_allowed)
    };
    requests.into_iter().map(pair).collect()
}

/// What the audit log calls a decision on the request `id`.
pub(super) fn decision_name(id: &str, approve: bool) -> String {
    format!("{}:{id}", if approve { "approve" } else { "deny" })
}
