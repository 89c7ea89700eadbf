//! The gate's steps for a person's call: finding their account, and linking to the console when they have to act.

use std::{sync::Arc, time::Duration};

use kitbag_core::{Connection, Error, ErrorCode, JsonText, Remedy, Result};
use kitbag_ports::{Manifest, Question, QuestionKind};
use serde_json::json;
use tokio::time::{Instant, sleep, timeout};

use super::{admit, call::GateCall};
use crate::{
    permitted,
    secrets::{self, AccountKey, Resolved, no_account},
    supervisor::POLL,
};

/// How long a client may take to say whether its person opens the link.
const LINK_PROMPT_TIMEOUT: Duration = Duration::from_secs(300);
/// How long the call then waits for the account. Clients give a call up after about a minute.
const WAIT_FOR_ACCOUNT: Duration = Duration::from_secs(45);

/// Whether the call needs its person's own account. It also does if the tool got `credentials: user` after the view was made.
pub(super) async fn applies(gated: &GateCall, newest: &Manifest) -> Result<bool> {
    let (state, tool) = (&gated.toolbox().0.state, &gated.tool);
    Ok(tool.definition().source.is_personal()
        || (state.connection(newest, tool.id()).accounts.is_some()
            && state.known_tool(newest, tool.id()).await?.definition().source.is_personal()))
}

/// The credentials of the caller's own account. If there is none, their client is asked to open the page that connects it.
pub(super) async fn credentials(gated: &GateCall, manifest: &mut Arc<Manifest>) -> Result<Arc<Resolved>> {
    let mut outcome = look_up(gated, manifest).await;
    let is_missing =
        |outcome: &Result<_>| outcome.as_ref().is_err_and(|it| it.code() == ErrorCode::NoAccount);
    if is_missing(&outcome) && opens_link(gated).await {
        let end = Instant::now() + WAIT_FOR_ACCOUNT;
        while is_missing(&outcome) && Instant::now() < end {
            sleep(POLL).await;
            *manifest = admit::again(gated).await?;
            outcome = look_up(gated, manifest).await;
        }
    }
    match outcome {
        Err(error) => Err(with_link_to_account(gated, error).await),
        found => found,
    }
}

async fn look_up(gated: &GateCall, manifest: &Manifest) -> Result<Arc<Resolved>> {
    let (toolbox, tool) = (&gated.toolbox().0, &gated.tool);
    let connection = toolbox.state.admit(manifest, tool.id())?;
    let Some(person) = &gated.view.0.person else {
        return Err(no_account(tool.id(), "this caller is not a person who has signed in").with_hint(
            "call it through a team server after signing in; machines and schedules need a tool with shared credentials",
        ));
    };
    let key = AccountKey::of(connection, person)
        .filter(|_| tool.definition().source.is_personal())
        .ok_or_else(|| {
            Error::new(
                ErrorCode::Disconnected,
                format!("tool `{}` has changed whose account it uses", tool.id()),
            )
            .with_hint("begin a new run or session")
        })?;
    toolbox.secrets.account_credentials(&toolbox.records, (tool, connection), key, None).await
}

/// A new token after the source answered `used` with `refusal`, or the error to give up with.
pub(super) async fn renewed(
    gated: &GateCall,
    connection: &Connection,
    used: &Resolved,
    refusal: Error,
) -> Result<Arc<Resolved>> {
    let (toolbox, tool) = (&gated.toolbox().0, (&*gated.tool, connection));
    let is_about_scope = refusal.challenge().is_some_and(|challenge| challenge.wants_more_scope());
    let outcome = match used.account.as_ref().zip(used.login()).filter(|_| !is_about_scope) {
        Some((account, login)) => {
            toolbox
                .secrets
                .account_credentials(&toolbox.records, tool, account.key.clone(), Some(login))
                .await
        }
        None => Err(used.redactor.error(refusal)),
    };
    match outcome {
        Err(error) => Err(with_link_to_account(gated, error).await),
        renewed => renewed,
    }
}

/// The URL of a console page for the call's person, if the call has a person.
async fn link(gated: &GateCall, page: &str) -> Option<String> {
    let person = gated.toolbox().0.people.confirm(gated.view.0.person.as_ref()?).await.ok()?;
    Some(person.link(page))
}

/// The link holds no secret. Whoever opens it has to sign in, and can connect no account but their own.
async fn link_to_account(gated: &GateCall) -> Option<String> {
    let (owner, person) = (gated.toolbox().owner(), gated.view.0.person.as_ref()?);
    link(gated, &format!("accounts?tool={}&person={person}&owner={owner}", gated.tool.id())).await
}

pub(super) async fn with_link_to_account(gated: &GateCall, error: Error) -> Error {
    if !matches!(error.code(), ErrorCode::NoAccount | ErrorCode::Unauthorized) {
        return error;
    }
    let Some(link) = link_to_account(gated).await else { return error };
    error.with_hint(format!(
        "ask the user to connect their account at {link} and then make the same call again"
    ))
}

/// A person has no command line on the server, so their requests are decided in the console.
pub(super) async fn with_link_to_approvals(gated: &GateCall, error: Error) -> Error {
    let Some(Remedy::Approve(id)) = error.remedy().cloned() else { return error };
    let Some(link) = link(gated, &format!("approvals?owner={}", gated.toolbox().owner())).await else {
        return error;
    };
    error.with_remedy_in(Remedy::Approve(id.clone()), |_| {
        format!(
            "tell the user that request {id} waits at {link} and make the same call again once it is approved"
        )
    })
}

/// Offers the person the link that connects their account, if their client has URL elicitation. It says whether they
/// agreed to open it.
async fn opens_link(gated: &GateCall) -> bool {
    // A script's calls are sent together, and each would ask, so they never do.
    if gated.inner.is_some() || !permitted::opens_urls(&gated.caller.abilities()) {
        return false;
    }
    let asked = async {
        let params = json!({
            "mode": "url",
            "message": format!("Connect your own account for {}.", gated.tool.id()),
            "url": link_to_account(gated).await?,
            "elicitationId": secrets::random_hex().ok()?,
        });
        let answer = gated
            .caller
            .ask(Question::new(QuestionKind::Elicitation, JsonText::from_value(&params)))
            .await
            .ok()?;
        Some(answer.members().get("action")?.get() == r#""accept""#)
    };
    timeout(LINK_PROMPT_TIMEOUT, asked).await == Ok(Some(true))
}
