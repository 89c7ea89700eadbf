//! `kitbag lock`: writing a project's lock file, or checking its sources against it.

use kitbag::{
    Error, ErrorCode, ToolId,
    setup::project::{LockReport, Mismatch},
};
use serde_json::{Value, json};

use super::{edit, refresh};
use crate::{consent::Consent, context::Context, failure::Failure, output};

#[derive(clap::Args)]
#[command(after_help = "Examples:\n  kitbag lock\n  kitbag trust --yes && kitbag lock --check")]
pub(crate) struct Args {
    /// Do not write the lock file, and fail if any tool's source differs from it
    #[arg(long)]
    check: bool,
    /// Do not ask for confirmation, even if a loadout would lose a protection
    #[arg(long, short, conflicts_with = "check")]
    yes: bool,
}

pub(crate) async fn run(Args { check, yes }: Args, context: &Context) -> Result<(), Failure> {
    let (project, store) = (context.required_project()?, context.store()?);
    let snapshot = project.read(&context.limits)?;
    snapshot.trust(&*store).await?.admit(&project)?;
    let (contents, own) = (snapshot.parse(&context.limits)?, context.toolbox_of(&project)?);
    let agree = async |report: &LockReport| {
        if report.losses.is_empty() {
            return Ok(());
        }
        report.losses.iter().for_each(output::warning);
        let refusal =
            "nothing was locked, since that takes away what is named above; `--check` shows the changes";
        Consent { dry_run: false, yes }.obtain("Lock the changes?", refusal).await
    };
    let LockReport { mismatches, warnings, written, .. } = match check {
        true => contents.check_lock(own).await?,
        false => {
            edit::manager(context.own_toolbox().await?)
                .record("lock", contents.write_lock(&*store, own, agree))
                .await?
        }
    };
    let file = project.lock_file().display().to_string();
    if context.json {
        let tools: Vec<_> = mismatches.iter().map(|(id, mismatch)| as_json(id, mismatch)).collect();
        output::json(&json!({ "file": file, "written": written, "differences": tools }))?;
    } else {
        let text: String = mismatches.iter().map(|(id, mismatch)| readable(id, mismatch)).collect();
        output::data(&output::printable(&text))?;
    }
    warnings.iter().for_each(output::warning);
    if check && let Some(error) = failure(&file, &mismatches) {
        return Err(error.into());
    }
    output::note(match written {
        true => format!("Wrote {file}"),
        false if contents.has_lock() => format!("{file} is up to date"),
        false => "The project has nothing to lock".to_owned(),
    });
    Ok(())
}

fn failure(file: &str, mismatches: &[(ToolId, Mismatch)]) -> Option<Error> {
    let differing: Vec<_> = (mismatches.iter())
        .filter(|(_, mismatch)| !matches!(mismatch, Mismatch::Unreachable(_)))
        .map(|(id, _)| format!("`{id}`"))
        .collect();
    match mismatches.first()? {
        (id, Mismatch::Unreachable(error)) if differing.is_empty() => {
            Some(error.clone().with_code(ErrorCode::Upstream).context(format!("`{id}` cannot be checked")))
        }
        _ => Some(
            Error::new(ErrorCode::Upstream, format!("{file} is out of date for {}", differing.join(", ")))
                .with_hint("review the difference, take it with `kitbag lock`, and commit the file"),
        ),
    }
}

fn readable(id: &ToolId, mismatch: &Mismatch) -> String {
    match mismatch {
        Mismatch::Unlocked => format!("added tool {id}\n"),
        Mismatch::Dropped => format!("removed tool {id}\n"),
        Mismatch::Drifted(drift) => refresh::readable(id, drift),
        Mismatch::Unreachable(error) => format!("unchecked tool {id}: {error}\n"),
    }
}

fn as_json(id: &ToolId, mismatch: &Mismatch) -> Value {
    match mismatch {
        Mismatch::Unlocked => json!({ "tool": id, "change": "added" }),
        Mismatch::Dropped => json!({ "tool": id, "change": "removed" }),
        Mismatch::Drifted(drift) => {
            json!({ "tool": id, "change": "changed", "changes": kitbag::DriftEntry::all_of(id, drift) })
        }
        Mismatch::Unreachable(error) => {
            json!({ "tool": id, "change": "unchecked", "error": error.to_string() })
        }
    }
}
