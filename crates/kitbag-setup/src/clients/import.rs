//! Carries an import out.

use futures_util::{StreamExt, stream};
use kitbag_core::{Error, ErrorCode, McpTransport, Result, SourceKind, ToolDefinition, ToolboxFile, Warning};
use kitbag_engine::{Manager, Outcome, ToolReport, Toolbox};

use super::{ImportPlan, Intent, Planned, plan::provenance};

/// How many servers are started at once.
const PARALLEL: usize = 16;

/// What became of one server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The tool, as the catalog has it now.
    pub report: ToolReport,
    /// Whether the catalog changed.
    pub changed: bool,
    /// Why the server did not connect, if that was tried.
    pub failure: Option<Error>,
    /// Warnings about the tool.
    pub warnings: Vec<Warning>,
}

impl ImportPlan {
    /// Stores each tool in a revision of its own, which `manager` records in the audit log, and calls `progress` as
    /// each tool is done.
    ///
    /// The results are in the order of the plan. An `Err` means that the tool could not be stored at all.
    pub async fn carry_out(
        &self,
        manager: &Manager,
        mut progress: impl FnMut(&Planned, &Result<Imported>),
    ) -> Vec<Result<Imported>> {
        let work = self.tools.iter().enumerate();
        let work = work.map(|(index, planned)| async move {
            let (operation, change) =
                (format!("add:{}", planned.definition.id), planned.carry_out(manager.toolbox()));
            match planned.intent {
                Intent::Keep(_) => (index, change.await),
                _ => (index, manager.record(&operation, change).await),
            }
        });
        let mut running = stream::iter(work).buffer_unordered(PARALLEL);
        let mut done = Vec::new();
        while let Some((index, result)) = running.next().await {
            progress(&self.tools[index], &result);
            done.push((index, result));
        }
        done.sort_by_key(|(index, _)| *index);
        done.into_iter().map(|(_, result)| result).collect()
    }
}

impl Planned {
    /// Connects, falling back to the older SSE transport if the client would. If both fail, returns the first error.
    async fn connect(&self, toolbox: &Toolbox) -> Result<Outcome> {
        let first = toolbox.add(self.definition.clone(), self.given.clone()).await;
        let is_wrong_transport =
            |error: &Error| !matches!(error.code(), ErrorCode::Unauthorized | ErrorCode::Timeout);
        match self.as_sse().filter(|_| first.as_ref().is_err_and(is_wrong_transport)) {
            Some(older) => toolbox.add(older, self.given.clone()).await.or(first),
            None => first,
        }
    }

    fn as_sse(&self) -> Option<ToolDefinition> {
        let mut definition = self.may_be_sse.then(|| self.definition.clone())?;
        let endpoint = definition.source.endpoint()?.clone();
        let SourceKind::Mcp(mcp) = &mut definition.source.kind else { return None };
        mcp.transport = McpTransport::Sse(endpoint);
        Some(definition)
    }

    async fn carry_out(&self, toolbox: &Toolbox) -> Result<Imported> {
        let (definition, given) = (|| self.definition.clone(), || self.given.clone());
        let disable = async |why: &str| {
            let reason = format!("{}{why}", provenance(&self.labels[0]));
            toolbox.add_disabled(definition(), given(), &reason).await
        };
        let mut failure = None;
        let outcome = match &self.intent {
            Intent::Keep(_) => Outcome::default(),
            Intent::Disable(why) => disable(why).await?,
            Intent::Extend => toolbox.add(definition(), given()).await.unwrap_or_else(|error| {
                failure = Some(error);
                Outcome::default()
            }),
            Intent::Await(_) if self.given.secrets.is_empty() => {
                let mut file = ToolboxFile::default();
                file.tools.push(definition());
                toolbox.apply(file).await?
            }
            // A disconnected tool holds no secrets, so one that has some of them is disabled.
            Intent::Await(_) => disable("without all of its secrets").await?,
            Intent::Connect => match self.connect(toolbox).await {
                Err(error) if !matches!(error.code(), ErrorCode::Vault | ErrorCode::Store) => {
                    disable(&format!("and failed: {}", failure.insert(error))).await?
                }
                added => added?,
            },
        };
        let report = toolbox.tool(&self.definition.id).await?;
        Ok(Imported { report, changed: outcome.changed, failure, warnings: outcome.warnings })
    }
}
