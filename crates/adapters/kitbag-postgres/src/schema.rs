//! Sets a new connection up, and brings the schema to this Kitbag's format.

use kitbag_core::{Error, ErrorCode, Result};

use crate::{
    PostgresUrl,
    connection::{Connection, Scope, beginning},
};

/// Migration N makes format N from the format before. A released migration never changes.
const MIGRATIONS: &[&str] = &[include_str!("migrations/1.sql"), include_str!("migrations/2.sql")];
pub(crate) const VERSION: u32 = MIGRATIONS.len() as u32;

pub(crate) async fn prepare(connection: &mut Connection) -> Result<()> {
    // The server has to notice a client that has vanished or is stopped, or that client's locks would never be freed.
    let settings = format!(
        "SET statement_timeout = {};
         SET default_transaction_isolation = 'read committed';
         SET idle_in_transaction_session_timeout = '60s';
         SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
         SET tcp_user_timeout = '25s';
         SET idle_session_timeout = 0;
         SHOW server_encoding",
        connection.url.statement_deadline.as_millis()
    );
    let encoding = connection.script(&settings).await?.unwrap_or_default();
    if !matches!(encoding.as_str(), "UTF8" | "SQL_ASCII") {
        let message = format!("the database {} has the encoding {encoding}", connection.url);
        return Err(Error::new(ErrorCode::Store, message).with_hint("create one with ENCODING 'UTF8'"));
    }
    let mut found = version(connection).await?;
    if found.is_some_and(|found| found < VERSION) {
        found = migrate(connection).await?;
    }
    check(&connection.url, found)
}

/// The schema's format: 0 if there is no schema yet, and `None` if the table is not Kitbag's.
async fn version(connection: &mut Connection) -> Result<Option<u32>> {
    // A look-up by name could be answered from a cache that predates another process's migration.
    let table = "SELECT 1 FROM pg_tables WHERE schemaname = 'kitbag' AND tablename = 'format'";
    if connection.script(table).await?.is_none() {
        return Ok(Some(0));
    }
    Ok(connection.script("SELECT version FROM kitbag.format").await?.and_then(|text| text.parse().ok()))
}

/// Migrates under a lock. If several processes start together, one migrates and the others find the work done.
async fn migrate(connection: &mut Connection) -> Result<Option<u32>> {
    connection.script(&beginning(&[Scope::Schema])).await?;
    let mut found = version(connection).await?;
    if let Some(from) = found.filter(|&found| found < VERSION) {
        if from > 0 {
            // Every writer reads this table first, so locking it waits for all of them.
            connection.script("LOCK TABLE kitbag.format").await?;
        } else if connection.script("SELECT 1 FROM pg_namespace WHERE nspname = 'kitbag'").await?.is_none() {
            // `IF NOT EXISTS` would need the right to create the schema even where it exists.
            connection.script("CREATE SCHEMA kitbag").await?;
        }
        for migration in &MIGRATIONS[from as usize..] {
            connection.script(migration).await?;
        }
        connection.script(&format!("UPDATE kitbag.format SET version = {VERSION}")).await?;
        found = Some(VERSION);
    }
    connection.script("COMMIT").await?;
    Ok(found)
}

pub(crate) fn check(url: &PostgresUrl, found: Option<u32>) -> Result<()> {
    match found {
        Some(VERSION) => Ok(()),
        Some(found) if found > VERSION => Err(Error::new(
            ErrorCode::NewerFormat,
            format!("the store at {url} has format {found}, and this Kitbag reads up to format {VERSION}"),
        )
        .with_hint("upgrade Kitbag; the database was left as it is")),
        _ => Err(Error::new(ErrorCode::Store, format!("the schema `kitbag` at {url} is not Kitbag's"))
            .with_hint("name another database, or restore this one from a backup")),
    }
}
