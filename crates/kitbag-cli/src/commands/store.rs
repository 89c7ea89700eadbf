//! `kitbag store`: where state is kept, its check and its recovery, and its move to PostgreSQL.

use kitbag::{Copied, OwnerId, Recovered};
use serde_json::{Value, json};

use crate::{
    context::Context,
    failure::{Failure, usage},
    output::{self, count},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Show where state is stored, and check that it can be read
    Status,
    /// Read all state and secrets, and exit with 1 if anything is damaged
    Check,
    /// Rebuild a damaged store, with every tool, loadout and login, and the records that are still readable
    Recover,
    /// Copy this home's revisions, records and secrets into an empty PostgreSQL database
    Copy {
        /// The database's URL. Other users can see arguments, so put any password in PGPASSWORD [default: KITBAG_STORE]
        url: Option<String>,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Status => status(context).await,
        Command::Check => check(context).await,
        Command::Recover => recover(context).await,
        Command::Copy { url } => copy(url.as_deref(), context).await,
    }
}

async fn status(context: &Context) -> Result<(), Failure> {
    let revision = context.store()?.head(&OwnerId::local()).await?;
    let place = context.home.store_place();
    let mut lines = format!("store:    {place}\nrevision: {revision}");
    let mut data = json!({ "store": place, "revision": revision });
    if let Some(postgres) = context.home.postgres() {
        let status = postgres.status().await?;
        let tls = if status.is_encrypted { "on" } else { "off" };
        lines += &format!(
            "\nserver:   PostgreSQL {}\ntls:      {tls}\nformat:   {}",
            status.server, status.format
        );
        data["postgres"] =
            json!({ "version": status.server, "tls": status.is_encrypted, "format": status.format });
    }
    if context.json { output::json(&data) } else { output::data(&lines) }
}

async fn check(context: &Context) -> Result<(), Failure> {
    context.home.check_store().await?;
    context.home.vault().check().await?.problem.map_or(Ok(()), Err)?;
    let place = context.home.store_place();
    match context.json {
        true => output::json(&json!({ "store": place, "ok": true })),
        false => output::data(&format!("Nothing is damaged in {place}")),
    }
}

async fn recover(context: &Context) -> Result<(), Failure> {
    let Recovered { tools, loadouts, records, has_all_records, set_aside, .. } =
        context.home.recover_store().await?;
    let set_aside = set_aside.map(|file| file.display().to_string());
    if context.json {
        return output::json(&json!({
            "tools": tools, "loadouts": loadouts, "records": records, "hasAllRecords": has_all_records, "setAside": set_aside,
        }));
    }
    let counts = [count(tools, "tool"), count(loadouts, "loadout"), count(records, "record")];
    let old_file = set_aside.as_ref().map(|file| format!(", and the old file is {file}")).unwrap_or_default();
    output::note(format_args!("Recovered {}. The history starts here{old_file}", counts.join(", ")));
    if !has_all_records {
        output::warning(
            "some records may be lost: access tokens, named models, trust in projects, sessions, audit entries, and \
             run-once keys, whose calls would run again",
        );
    }
    if set_aside.is_some() {
        output::hint("restart the agents that were running Kitbag");
    }
    Ok(())
}

async fn copy(url: Option<&str>, context: &Context) -> Result<(), Failure> {
    let named = url.map(kitbag::open_postgres).transpose()?;
    let target = named.as_ref().or(context.home.postgres());
    let target = target.ok_or_else(|| usage("no database is named", "give its URL, or set KITBAG_STORE"))?;
    let (copied, place) = (context.home.copy_to(target).await?, target.url().to_string());
    if context.json {
        return output::json(&counts_as_json(json!({ "store": place }), copied));
    }
    output::note(format_args!("Copied {} to {place}", counts(copied)));
    output::hint("give every Kitbag this KITBAG_STORE and this vault key; the home is as it was");
    Ok(())
}

pub(super) fn counts(Copied { revisions, records, secrets, .. }: Copied) -> String {
    format!("{}, {} and {}", count(revisions, "revision"), count(records, "record"), count(secrets, "secret"))
}

/// Adds the counts to the object `data`.
pub(super) fn counts_as_json(mut data: Value, copied: Copied) -> Value {
    data["revisions"] = copied.revisions.into();
    data["records"] = copied.records.into();
    data["secrets"] = copied.secrets.into();
    data
}
