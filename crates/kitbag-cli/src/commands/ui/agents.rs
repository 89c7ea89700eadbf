//! Lets the console import from and install into agents' configs, with the same code as the commands.
//!
//! That code needs the command's `Context`, which cannot cross threads, so the server sends its requests to the main task. The
//! main task runs them one at a time, which also keeps two requests from editing the same file.

use std::{convert::Infallible, sync::Arc};

use futures_util::{FutureExt, future::LocalBoxFuture};
use kitbag::{
    Error, ErrorCode, Manager, Result, Tool,
    ports::async_trait,
    server::{AgentChange, AgentConfig, AgentConfigs, AgentReport},
    setup::clients::{Client, Found, ImportPlan, Imported, InstallState, Installation, Replace},
};
use tokio::sync::{mpsc, oneshot};

use crate::{
    commands::{
        import::{self, Row, places},
        install, rename, uninstall,
    },
    context::Context,
    own_program,
};

type Job = Box<dyn for<'a> FnOnce(&'a Context) -> LocalBoxFuture<'a, ()> + Send>;

struct Requests(mpsc::Sender<Job>);

pub(super) struct Jobs(mpsc::Receiver<Job>);

pub(super) fn channel() -> (Arc<dyn AgentConfigs>, Jobs) {
    let (sender, receiver) = mpsc::channel(1);
    (Arc::new(Requests(sender)), Jobs(receiver))
}

impl Jobs {
    pub(super) async fn work(mut self, context: &Context) -> Infallible {
        while let Some(job) = self.0.recv().await {
            job(context).await;
        }
        std::future::pending().await
    }
}

impl Requests {
    async fn run<T: Send + 'static>(
        &self,
        work: impl AsyncFnOnce(&Context) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let (answer, answered) = oneshot::channel();
        let job: Job =
            Box::new(move |context| async move { _ = answer.send(work(context).await) }.boxed_local());
        _ = self.0.send(job).await;
        answered.await.map_err(|_| {
            Error::new(ErrorCode::Cancelled, "the console is ending").with_hint("open it again")
        })?
    }
}

#[async_trait]
impl AgentConfigs for Requests {
    async fn list(&self) -> Result<Vec<AgentConfig>> {
        self.run(async |context| Client::ALL.iter().map(|&client| config_of(client, context)).collect()).await
    }

    async fn change(
        &self,
        manager: Manager,
        client: String,
        change: AgentChange,
        agreed: Option<AgentReport>,
    ) -> Result<AgentReport> {
        let client: Client = client.parse()?;
        self.run(async move |context| {
            let (edit, change) = match change {
                AgentChange::Import => return import_from(client, &manager, agreed, context).await,
                AgentChange::Install { loadout, replace } => {
                    if agreed.is_some() {
                        own_program::provide(context.home.path())?;
                    }
                    let replace = if replace { Replace::UserFiles } else { Replace::Nothing };
                    install::prepare(client, loadout.as_ref(), replace, manager.toolbox(), context).await?
                }
                AgentChange::Uninstall => uninstall::prepare(client, true, context).await?,
            };
            let mut report =
                AgentReport { lines: change.lines(&edit), warnings: change.warnings(), done: false };
            if agreed.as_ref() == Some(&report) {
                report.done = true;
                manager.record(&format!("edit_agent:{client}"), edit.save()).await?;
            }
            Ok(report)
        })
        .await
    }

    async fn rules_lifted_by_rename(&self, before: Tool, after: Tool) -> Result<Vec<String>> {
        self.run(async move |context| {
            Ok(rename::lifted_rules([&before, &after], context).into_iter().map(|(_, rule)| rule).collect())
        })
        .await
    }

    async fn repeat_rules(&self) -> Result<Vec<String>> {
        self.run(repeat_rules).await
    }
}

fn config_of(client: Client, context: &Context) -> Result<AgentConfig> {
    let places = places()?;
    let Installation { path, state, .. } = Installation::of(client, &places, &context.limits);
    let mut config = AgentConfig {
        client: client.to_string(),
        path: path.display().to_string(),
        exists: path.exists(),
        ..AgentConfig::default()
    };
    if let InstallState::Installed(entry) = state {
        let loadout =
            entry.loadout().map_or_else(|| "every tool".to_owned(), |name| format!("the loadout `{name}`"));
        let served = install::other_toolbox(&entry, context).unwrap_or(loadout);
        config.installed =
            Some(if entry.enabled { served } else { "nothing, since the entry is switched off".to_owned() });
    }
    match Found::of_client(client, &places, &context.limits) {
        Ok(found) => {
            config.servers =
                found.into_iter().flat_map(|it| it.config.servers).map(|server| server.name).collect()
        }
        Err(error) => config.error = Some(error.to_string()),
    }
    Ok(config)
}

async fn import_from(
    client: Client,
    manager: &Manager,
    agreed: Option<AgentReport>,
    context: &Context,
) -> Result<AgentReport> {
    let places = places()?;
    let found = Found::of_client(client, &places, &context.limits)?;
    let plan = ImportPlan::new(manager.toolbox(), &found).await?;
    let mut report = AgentReport::default();
    for Found { config, .. } in &found {
        report.warnings.extend(config.refused.iter().map(|error| format!("left out: {error}")));
        report.warnings.extend(config.warnings.iter().map(ToString::to_string));
    }
    report.warnings.extend(plan.warnings.iter().map(ToString::to_string));
    report.warnings.extend(import::withheld_warning(&plan.withheld(&found, &places)));
    report.lines.extend(plan.tools.iter().filter_map(|planned| Row::new(planned, None).line()));
    if agreed.as_ref() != Some(&report) {
        return Ok(report);
    }

    let mut report = AgentReport { done: true, ..AgentReport::default() };
    for (planned, result) in plan.tools.iter().zip(plan.carry_out(manager, |_, _| ()).await) {
        report.lines.extend(Row::new(planned, Some(&result)).line());
        if let Err(error) | Ok(Imported { failure: Some(error), .. }) = result {
            report.warnings.push(format!("`{}` is not connected: {error}", planned.definition.id));
        }
    }
    report.warnings.extend(repeat_rules(context).await?);
    Ok(report)
}

async fn repeat_rules(context: &Context) -> Result<Vec<String>> {
    let (toolbox, places, mut warnings) = (context.editable_toolbox().await?, places()?, Vec::new());
    for &client in Client::ALL {
        match install::keep_rules_in_force(client, toolbox, &places, context).await {
            Ok(unprotected) => warnings.extend(unprotected),
            Err(error) => {
                warnings.push(format!("the rules of {client} may not hold for these tools: {error}"))
            }
        }
    }
    Ok(warnings)
}
