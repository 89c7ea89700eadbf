//! `kitbag doctor`: checks everything, and gives a remedy for each finding.

mod clients;
mod finding;
mod plain_text;
mod sharing;
mod state;
mod tools;

use std::io::{self, IsTerminal};

use serde_json::json;

use self::finding::{Finding, Level, Subject};
use crate::{
    context::Context,
    failure::{self, Failure},
    output,
};

const HELP: &str = "\
This starts each MCP server once, but calls no action. The exit status is 1 if it finds an error.

Examples:
  kitbag doctor
  kitbag doctor --offline --strict --json";

#[derive(clap::Args)]
#[command(after_help = HELP)]
pub(crate) struct Args {
    /// Do not start any server or contact any API
    #[arg(long)]
    offline: bool,
    /// Exit with status 1 for warnings too
    #[arg(long)]
    strict: bool,
}

pub(crate) async fn run(args: Args, context: &Context) -> Result<(), Failure> {
    let mut findings = examine(&args, context).await;
    for remedy in findings.iter_mut().filter_map(|finding| finding.remedy.as_mut()) {
        *remedy = failure::adjusted_hint(context, remedy);
    }
    let [errors, warnings] =
        [Level::Error, Level::Warning].map(|level| findings.iter().filter(|it| it.level == level).count());
    let passes = errors == 0 && !(args.strict && warnings > 0);
    let printed = match context.json {
        true => output::json(
            &json!({ "ok": passes, "errors": errors, "warnings": warnings, "findings": findings }),
        ),
        false => output::trusted(&finding::render(&findings)).inspect(|()| match errors + warnings {
            0 => output::note("All is well."),
            _ => output::note(format_args!(
                "{}, {}",
                output::count(errors, "error"),
                output::count(warnings, "warning")
            )),
        }),
    };
    // A closed pipe must not turn a failed check into a success.
    if passes { printed } else { Err(Failure::Reported) }
}

/// Runs every check. A failure in one does not stop the others.
async fn examine(args: &Args, context: &Context) -> Vec<Finding> {
    let opened = async {
        context.home.check_store().await?;
        let toolbox = context.toolbox().await?;
        Ok::<_, kitbag::Error>((toolbox, toolbox.catalog(None).await?))
    };
    let opened = opened.await;
    let mut findings = match &opened {
        Ok((_, catalog)) => state::store(&context.home, catalog),
        Err(error) if error.kind() == kitbag::ErrorKind::Invalid => vec![Subject::Settings.failed(error)],
        Err(error) => vec![Subject::Store.failed(error)],
    };
    let vault = state::vault(&context.home).await;
    let is_vault_open = vault.level != Level::Error;
    findings.push(vault);
    if let Ok((toolbox, catalog)) = &opened {
        findings.extend(state::audit_log(toolbox).await);
        findings.extend(state::project(context).await);
        findings.extend(state::runs(toolbox, context).await);
        if !args.offline && catalog.tools().len() > 0 && io::stderr().is_terminal() {
            output::note(format_args!("Checking {}…", output::count(catalog.tools().len(), "tool")));
        }
        findings.extend(
            tools::Examiner { toolbox, catalog, is_offline: args.offline, is_vault_open }.all().await,
        );
        findings.extend(sharing::findings(toolbox, context).await);
        findings.extend(state::loadouts(toolbox, catalog).await);
    }
    if let Some(places) = super::import::places().ok().filter(|_| context.file.is_none()) {
        findings.extend(clients::all(&places, opened.ok().map(|(toolbox, _)| toolbox), context).await);
    }
    findings
}
