//! Stores the vault's ciphertext.

use std::collections::BTreeMap;

use kitbag_core::{ErrorCode, Result};
use kitbag_ports::{CredentialLock, SecretVersion, async_trait};
use kitbag_vault::{Address, Change, CiphertextStore, Contents, Edit, KeyId, LockScope, Sealed, Selection};
use tokio_postgres::{Row, types::ToSql};

use crate::{
    PostgresStore,
    connection::{Connection, Scope, column, damaged, parsed, unsigned},
};

/// The query for `selection`, and its parameters. A single statement reads the key's id and the entries from one snapshot.
fn select(selection: Selection<'_>) -> (String, Vec<&str>) {
    let (filter, texts) = match selection {
        Selection::Nothing => ("false", Vec::new()),
        Selection::One(Address { owner, reference }) => {
            ("owner = $1 AND reference = $2", vec![owner.as_str(), reference.as_str()])
        }
        Selection::Prefix(_, prefix) if prefix.contains('\0') => ("false", Vec::new()),
        Selection::Prefix(owner, prefix) => {
            ("owner = $1 AND starts_with(reference, $2)", vec![owner.as_str(), prefix])
        }
        Selection::All => ("true", Vec::new()),
    };
    let sql =
        "SELECT key_id, owner, reference, version, sealed FROM kitbag.vault LEFT JOIN kitbag.secrets ON";
    (format!("{sql} {filter}"), texts)
}

fn contents(rows: &[Row]) -> Result<Option<Contents>> {
    let decode = || -> Result<_> {
        let Some(first) = rows.first() else { return Ok(None) };
        let key = KeyId(column::<&[u8]>(first, 0)?.try_into().map_err(damaged)?);
        let mut entries = BTreeMap::new();
        for row in rows {
            let Some(owner) = column::<Option<&str>>(row, 1)? else { continue };
            let reference = parsed(row, 2)?;
            let version = SecretVersion(unsigned(row, 3)?);
            let address = Address { owner: owner.parse().map_err(damaged)?, reference };
            entries.insert(address, Sealed { version, bytes: column(row, 4)? });
        }
        Ok(Some(Contents { key, entries }))
    };
    decode().map_err(|error| error.with_code(ErrorCode::Vault))
}

pub(crate) async fn read(transaction: &mut Connection, selection: Selection<'_>) -> Result<Option<Contents>> {
    let (sql, texts) = select(selection);
    let parameters: Vec<_> = texts.iter().map(|text| text as &(dyn ToSql + Sync)).collect();
    contents(&transaction.query(&sql, &parameters).await?)
}

pub(crate) async fn write(transaction: &mut Connection, key: KeyId, changes: &[Change]) -> Result<()> {
    let mut last = BTreeMap::new();
    for change in changes {
        match change {
            Change::Put(address, sealed) => last.insert(address, Some(sealed)),
            Change::Remove(address) => last.insert(address, None),
        };
    }
    let (owners, references): (Vec<_>, Vec<_>) =
        last.keys().map(|address| (address.owner.as_str(), address.reference.as_str())).unzip();
    let (versions, bytes): (Vec<_>, Vec<_>) = last
        .values()
        .map(|sealed| sealed.map(|it| (it.version.0.cast_signed(), &it.bytes[..])).unzip())
        .unzip();
    let sql = "WITH changes AS (
            SELECT * FROM unnest($2::text[], $3::text[], $4::bigint[], $5::bytea[])
                AS c (owner, reference, version, sealed)
        ), deleted AS (
            DELETE FROM kitbag.secrets s USING changes c
            WHERE c.sealed IS NULL AND s.owner = c.owner AND s.reference = c.reference
        ), keyed AS (
            INSERT INTO kitbag.vault (key_id) VALUES ($1) ON CONFLICT (one) DO UPDATE SET key_id = excluded.key_id
        )
        INSERT INTO kitbag.secrets SELECT * FROM changes WHERE sealed IS NOT NULL
        ON CONFLICT (owner, reference) DO UPDATE SET version = excluded.version, sealed = excluded.sealed";
    transaction.query(sql, &[&key.0.as_slice(), &owners, &references, &versions, &bytes]).await.map(drop)
}

#[async_trait]
impl CiphertextStore for PostgresStore {
    fn describe(&self) -> String {
        format!("`{}`", self.database.url)
    }

    async fn read(&self, selection: Selection<'_>) -> Result<Option<Contents>> {
        let (sql, texts) = select(selection);
        contents(&self.read_shared(&sql, &texts).await?)
    }

    async fn edit(&self) -> Result<Box<dyn Edit>> {
        Ok(Box::new(VaultEdit(self.database.begin(&[Scope::Vault]).await?)))
    }

    async fn lock(&self, scope: LockScope<'_>) -> Result<CredentialLock> {
        let name = match scope {
            LockScope::Key => "key".to_owned(),
            // An owner's name has no control characters, so a tab is a safe separator.
            LockScope::Reference(Address { owner, reference }) => format!("{owner}\t{reference}"),
        };
        self.holds.take(Some(&name)).await.map(CredentialLock::new)
    }
}

struct VaultEdit(Connection);

#[async_trait]
impl Edit for VaultEdit {
    async fn read(&mut self, selection: Selection<'_>) -> Result<Option<Contents>> {
        read(&mut self.0, selection).await
    }

    async fn commit(self: Box<Self>, key: KeyId, changes: Vec<Change>) -> Result<()> {
        let Self(mut transaction) = *self;
        let outcome = write(&mut transaction, key, &changes).await;
        transaction.end(outcome).await
    }
}
