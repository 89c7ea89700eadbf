//! What a person does for themselves, in person and never through an agent: accounts, approvals and answers.

use std::{
    collections::{BTreeMap, BTreeSet},
    sync::Arc,
};

use kitbag_core::{Error, ErrorCode, PersonId, Result, Role, RunId, Tool, ToolId};
use kitbag_ports::{ApprovalRequest, Caller, Credentials, SecretString};
use serde::Serialize;

use super::{
    Manager, MissingSecret,
    changes::{decision_name, with_permission},
};
use crate::{PendingApproval, Person, ScriptRun, Toolbox, Weight, approvals, scripts, view::Grants};

/// Acts for one person who has signed in. The audit log has each change under its caller.
#[derive(Clone)]
pub struct SelfService {
    manager: Manager,
    person: PersonId,
}

/// A person's own account for one tool.
#[derive(Clone, Debug, Serialize)]
#[cfg_attr(feature = "schemars", derive(schemars::JsonSchema))]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Account {
    /// The tool.
    pub tool: ToolId,
    /// What the tool is for.
    pub description: String,
    /// The origins that the account's credentials are sent to. A program on the server has none.
    pub origins: Vec<String>,
    /// The secrets that it takes.
    pub secrets: Vec<MissingSecret>,
    /// Whether it takes a login by OAuth.
    pub login: bool,
    /// Whether it has all that a call needs.
    pub connected: bool,
}

impl Toolbox {
    /// What `person` may do for themselves. `caller` has to be the person, and not their agent.
    pub fn self_service(&self, person: PersonId, caller: Arc<dyn Caller>) -> SelfService {
        SelfService { manager: self.manage(caller), person }
    }
}

impl SelfService {
    fn toolbox(&self) -> &Toolbox {
        &self.manager.toolbox
    }

    /// The tools with `credentials: user` of which the person can call some action.
    async fn tools(&self) -> Result<Vec<Arc<Tool>>> {
        let toolbox = self.toolbox();
        let Person { roles, .. } = toolbox.person(&self.person).await?;
        let manifest = toolbox.manifest().await?;
        // Each role needs a view of its own. The views load only the tools with accounts, which are usually few.
        let with_accounts = manifest.connections.iter().filter(|(_, it)| it.accounts.is_some());
        let with_accounts: BTreeSet<_> = with_accounts.map(|(id, _)| id.clone()).collect();
        let projects = toolbox.0.projects.as_ref();
        let mut tools = BTreeMap::new();
        for role in &roles {
            let grants = Grants::of(role.loadout().cloned());
            let preparing = toolbox.prepare_from(&manifest, grants, Some(&with_accounts), None);
            let view = toolbox.aside(Weight::Heavy, preparing).await?;
            for tool in view.actions_by_tool().map(|actions| &actions[0].tool) {
                let definition = tool.definition();
                if definition.source.is_personal() && projects.is_none_or(|it| definition.applies_in(it)) {
                    tools.insert(tool.id().clone(), tool.clone());
                }
            }
        }
        Ok(tools.into_values().collect())
    }

    async fn tool(&self, id: &ToolId) -> Result<Arc<Tool>> {
        self.tools().await?.into_iter().find(|tool| tool.id() == id).ok_or_else(|| {
            Error::new(
                ErrorCode::UnknownTool,
                format!("you have no tool `{id}` that takes an account of your own"),
            )
            .with_hint("choose among your accounts, or ask an admin")
        })
    }

    /// The person's accounts, connected or not, sorted by tool.
    pub async fn accounts(&self) -> Result<Vec<Account>> {
        let mut accounts = Vec::new();
        for tool in self.tools().await? {
            let definition = tool.definition();
            accounts.push(Account {
                tool: tool.id().clone(),
                description: tool.description().to_owned(),
                origins: definition.source.origins(),
                secrets: definition.account_slots().into_iter().map(MissingSecret::from).collect(),
                login: definition.account_needs_login(),
                connected: self.toolbox().has_account(&tool, &self.person).await?,
            });
        }
        Ok(accounts)
    }

    /// Gives the secrets of their account, in place of any earlier ones.
    pub async fn connect_account(&self, id: &ToolId, given: Credentials) -> Result<()> {
        let connecting =
            async { self.toolbox().give_account_secrets(&self.tool(id).await?, &self.person, given).await };
        self.manager.record(&format!("connect_account:{id}"), connecting).await
    }

    /// Starts a login to their account, and gives the page that they have to open.
    pub async fn begin_account_login(&self, id: &ToolId, redirect_uri: &str) -> Result<String> {
        let beginning = async {
            self.toolbox().begin_account_login(&self.tool(id).await?, &self.person, redirect_uri).await
        };
        self.manager.record(&format!("begin_account_login:{id}"), beginning).await
    }

    /// Finishes the login that they began, with the URL that their browser was sent to. Anybody else's is refused.
    pub async fn finish_account_login(&self, id: &ToolId, redirected_to: &SecretString) -> Result<()> {
        let finishing = async {
            self.toolbox().finish_account_login(&*self.tool(id).await?, &self.person, redirected_to).await
        };
        self.manager.record(&format!("connect_account:{id}"), finishing).await
    }

    /// Deletes their account's secrets and login.
    pub async fn disconnect_account(&self, id: &ToolId) -> Result<()> {
        let deleting = async { self.toolbox().delete_account(&*self.tool(id).await?, &self.person).await };
        self.manager.record(&format!("disconnect_account:{id}"), deleting).await
    }

    /// The requests that they have made or may decide on, each with whether they may approve it. With `approved`, it gives
    /// the unused approvals instead.
    pub async fn approvals(&self, approved: bool) -> Result<Vec<(PendingApproval, bool)>> {
        let person = self.toolbox().person(&self.person).await?;
        let all = self.toolbox().0.approvals.list(approved).await?.into_iter();
        let theirs = all.filter(|it| may_see(&person, &it.request));
        Ok(with_permission(theirs, |request| may_approve(&person, request)))
    }

    /// Approves or denies one of the requests that [`Self::approvals`] lists.
    pub async fn decide(&self, id: &str, approve: bool) -> Result<PendingApproval> {
        let deciding = async {
            let person = self.toolbox().person(&self.person).await?;
            let check = |request: &ApprovalRequest| {
                if !may_see(&person, request) {
                    return Err(approvals::unknown(id));
                }
                if approve && !may_approve(&person, request) {
                    return Err(approvals::not_an_approver(request));
                }
                Ok(())
            };
            self.toolbox().0.approvals.decide(id, approve, &*self.manager.caller, check).await
        };
        self.manager.record(&decision_name(id, approve), deciding).await
    }

    /// One of their runs, under whichever loadout it began.
    pub async fn run(&self, id: &RunId) -> Result<ScriptRun> {
        let run = self.toolbox().script_run(id).await?;
        if run.person.as_ref() == Some(&self.person) { Ok(run) } else { Err(scripts::unknown_run(id)) }
    }

    /// Answers a question of one of their runs.
    pub async fn answer_run(&self, id: &RunId, question: Option<&str>, text: &str) -> Result<String> {
        let answering = async { self.toolbox().answer_run(&self.run(id).await?.id, question, text).await };
        self.manager.record(&format!("answer_run:{id}"), answering).await
    }

    /// Ends one of their runs for good.
    pub async fn cancel_run(&self, id: &RunId) -> Result<ScriptRun> {
        let cancelling = async { self.toolbox().cancel_script_run(&self.run(id).await?.id).await };
        self.manager.record(&format!("cancel_run:{id}"), cancelling).await
    }
}

fn is_theirs_or_admins(person: &Person, request: &ApprovalRequest) -> bool {
    request.person.as_ref() == Some(&person.id) || person.has(&Role::Admin)
}

fn may_see(person: &Person, request: &ApprovalRequest) -> bool {
    is_theirs_or_admins(person, request) || may_approve(person, request)
}

fn may_approve(person: &Person, request: &ApprovalRequest) -> bool {
    match request.approvers.is_empty() {
        true => is_theirs_or_admins(person, request),
        false => request.approvers.iter().all(|named| named.iter().any(|it| person.matches.contains(it))),
    }
}
