//! Carries an import out.

use futures_util::{StreamExt, stream};
use kitbag_core::{Error, ErrorCode, Result, ToolboxFile, Warning};
use kitbag_engine::{Outcome, ToolReport, Toolbox};

use super::{ImportPlan, Intent, Planned, plan::provenance};

/// Servers that are started side by side.
const PARALLEL: usize = 16;

/// What became of one server.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Imported {
    /// The tool, as the catalog has it now.
    pub report: ToolReport,
    /// Whether the catalog changed.
    pub changed: bool,
    /// Why it did not connect, if it was tried.
    pub failure: Option<Error>,
    /// What looks wrong about it.
    pub warnings: Vec<Warning>,
}

impl ImportPlan {
    /// Stores each tool as a revision of its own, and tells `progress` of each as it is done.
    ///
    /// The results are in the order of the plan. An error is of a tool that could not be stored at all.
    pub async fn carry_out(
        &self,
        toolbox: &Toolbox,
        mut progress: impl FnMut(&Planned, &Result<Imported>),
    ) -> Vec<Result<Imported>> {
        let work = self.tools.iter().enumerate();
        let work = work.map(|(index, planned)| async move { (index, planned.carry_out(toolbox).await) });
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
    async fn carry_out(&self, toolbox: &Toolbox) -> Result<Imported> {
        let (definition, given) = (|| self.definition.clone(), || self.given.clone());
        let disable = async |why: &str| {
            let reason = format!("{}{why}", provenance(&self.labels[0]));
            toolbox.add_disabled(definition(), given(), &reason).await
        };
        let mut failure = None;
        let outcome = match &self.intent {
            Intent::Keep(_) => Outcome::default(),
            Intent::Disable => disable("where it is switched off").await?,
            Intent::Await(_) if self.given.secrets.is_empty() => {
                let mut file = ToolboxFile::default();
                file.tools.push(definition());
                toolbox.apply(file).await?
            }
            // A disconnected tool holds no secrets, so one that has some of them is disabled.
            Intent::Await(_) => disable("without all of its secrets").await?,
            Intent::Connect => match toolbox.add(definition(), given()).await {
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
