//! `kitbag store`: where state is kept, and its move to PostgreSQL.

use kitbag::{Copied, OwnerId};
use serde_json::{Value, json};

use crate::{
    context::Context,
    failure::{Failure, usage},
    output::{self, count},
};

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Say where state is kept, and check that it can be read
    Status,
    /// Copy this home's revisions, records and secrets into an empty PostgreSQL database
    Copy {
        /// The database; the default is KITBAG_STORE. Other users can see arguments, so give a password
        /// in PGPASSWORD
        url: Option<String>,
    },
}

pub(crate) async fn run(command: Command, context: &Context) -> Result<(), Failure> {
    match command {
        Command::Status => status(context).await,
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
