//! `kitbag backup` and `kitbag restore`: all state and secrets in one file, under a passphrase.

use std::{
    io::{self, IsTerminal},
    path::PathBuf,
};

use kitbag::{
    Backup, Copied, ErrorCode, Result,
    ports::{SecretString, transfer::Existing},
};
use serde_json::json;

use super::{
    edit::manager,
    store::{counts, counts_as_json},
};
use crate::{
    consent::Consent,
    context::Context,
    failure::{Failure, usage},
    output, prompt,
};

#[derive(clap::Args)]
pub(crate) struct BackupArgs {
    /// The file to write. The passphrase is prompted for, or read from a line of stdin
    #[arg(value_name = "FILE")]
    path: PathBuf,
}

#[derive(clap::Args)]
pub(crate) struct RestoreArgs {
    /// The file that `backup` wrote. The passphrase is prompted for, or read from a line of stdin
    #[arg(value_name = "FILE")]
    path: PathBuf,
    #[command(flatten)]
    consent: Consent,
}

pub(crate) async fn backup(BackupArgs { path }: BackupArgs, context: &Context) -> Result<(), Failure> {
    check_whole_home(context)?;
    let passphrase = passphrase("A passphrase for the backup: ").await?;
    if io::stdin().is_terminal() && prompt::hidden("The same again: ").await? != passphrase {
        return Err(usage("the two passphrases differ", "run it again").into());
    }
    // Take the snapshot first. Otherwise the backup would hold its own audit record, for ever unfinished.
    let (snapshot, passphrase) = (context.home.snapshot().await?, SecretString::from(passphrase));
    let copied = manager(context.own_toolbox().await?)
        .record("backup", Backup::write(snapshot, &path, &passphrase))
        .await?;
    if context.json {
        return output::json(&counts_as_json(json!({ "file": path.display().to_string() }), copied));
    }
    output::note(format_args!("Saved {} to {}", counts(copied), path.display()));
    Ok(())
}

pub(crate) async fn restore(
    RestoreArgs { path, consent }: RestoreArgs,
    context: &Context,
) -> Result<(), Failure> {
    check_whole_home(context)?;
    let backup = Backup::open(&path, &passphrase("The backup's passphrase: ").await?.into()).await?;
    let (time, contents, place) = (backup.time(), backup.contents(), context.home.store_place());
    let mut has_unfinished_runs = false;
    if !consent.dry_run {
        replace_state(backup, consent, context).await?;
        // The audit record belongs in the restored log, and only a store that was opened after the restore can write there.
        let restored = Context::new(None, None, context.json)?;
        let toolbox = restored.own_toolbox().await?;
        let recorded = manager(toolbox).record("restore", async { Ok(()) }).await;
        let found = toolbox.store_has_unfinished_runs().await;
        restored.close().await;
        has_unfinished_runs = recorded.and(found)?;
    }
    if has_unfinished_runs {
        output::warning(
            "the backup holds runs that had not ended. A worker or a team server takes them up where they were then, \
             and repeats any call that they have made since",
        );
        output::hint(
            "before you start one, see `kitbag script list` and `session list`, and cancel those that have gone on",
        );
    }
    if context.json {
        let data = json!({ "changed": !consent.dry_run, "store": place, "time": time });
        return output::json(&counts_as_json(data, contents));
    }
    let contents = format!("{} from {time:.0}", counts(contents));
    output::note(match consent.dry_run {
        true => format!("The backup is whole, and holds {contents}. Nothing was changed."),
        false => format!("Restored {contents} to {place}"),
    });
    if !consent.dry_run {
        output::hint("restart any agents and servers that are using it");
    }
    Ok(())
}

async fn replace_state(backup: Backup, consent: Consent, context: &Context) -> Result<Copied> {
    let (home, mut snapshot) = (&context.home, backup.into_snapshot());
    match home.restore(&mut snapshot, Existing::Refuse).await {
        Err(error) if error.code() == ErrorCode::Conflict => {}
        outcome => return outcome,
    }
    output::warning(format_args!(
        "{} is not empty: the backup replaces all its tools, secrets, tokens, history and audit log",
        home.store_place()
    ));
    consent.obtain("Go ahead?", "nothing was restored, since that would replace what is there").await?;
    home.restore(&mut snapshot, Existing::Replace).await
}

fn check_whole_home(context: &Context) -> Result<()> {
    if context.file.is_none() && context.owner.is_none() {
        return Ok(());
    }
    Err(usage("a backup is of the whole store, with every owner", "leave `--file` and `--owner` out"))
}

async fn passphrase(question: &str) -> Result<String> {
    let line = prompt::hidden(question).await?;
    if line.is_empty() {
        return Err(usage("no passphrase was given", "type it at a terminal, or pipe it in as one line"));
    }
    Ok(line)
}
