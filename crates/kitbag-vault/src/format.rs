//! The vault file's bytes: JSON, with binary values in hex.

use std::{collections::BTreeMap, path::Path};

use base16ct::lower as hex;
use kitbag_core::{CredentialRef, Error, ErrorCode, OwnerId, Result};
use kitbag_ports::SecretVersion;
use serde::{Deserialize, Serialize};

use crate::{Address, Contents, KeyId, Sealed};

const FORMAT: u64 = 1;

/// The one field that every version of the format has.
#[derive(Deserialize)]
struct Preamble {
    format: u64,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    format: u64,
    key: String,
    entries: Vec<Entry>,
}

#[derive(Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    owner: OwnerId,
    reference: CredentialRef,
    version: String,
    sealed: String,
}

pub(crate) fn encode(contents: Contents) -> Result<Vec<u8>> {
    let entries = contents.entries.into_iter().map(|(Address { owner, reference }, sealed)| Entry {
        owner,
        reference,
        version: hex::encode_string(&sealed.version.0.to_be_bytes()),
        sealed: hex::encode_string(&sealed.bytes),
    });
    let key = hex::encode_string(&contents.key.0);
    serde_json::to_vec_pretty(&Document { format: FORMAT, key, entries: entries.collect() })
        .map_err(|error| Error::new(ErrorCode::Vault, format!("the vault cannot be encoded: {error}")))
}

pub(crate) fn decode(bytes: &[u8], path: &Path) -> Result<Contents> {
    let path = path.display();
    match serde_json::from_slice(bytes) {
        Ok(Preamble { format }) if format > FORMAT => Err(Error::new(
            ErrorCode::NewerFormat,
            format!("the vault `{path}` has format {format}, and this Kitbag reads format {FORMAT}"),
        )
        .with_hint("upgrade Kitbag")),
        // The parser's own message can quote the file, which may be a key file given by mistake.
        _ => parse(bytes).ok_or_else(|| {
            Error::new(ErrorCode::Vault, format!("the vault `{path}` is damaged"))
                .with_hint("restore it from a backup, or move it away and connect your tools again")
        }),
    }
}

fn parse(bytes: &[u8]) -> Option<Contents> {
    let document = serde_json::from_slice::<Document>(bytes).ok().filter(|it| it.format == FORMAT)?;
    let mut entries = BTreeMap::new();
    for Entry { owner, reference, version, sealed } in document.entries {
        let version = SecretVersion(u64::from_be_bytes(array(&version)?));
        let sealed = Sealed { version, bytes: hex::decode_vec(&sealed).ok()? };
        if entries.insert(Address { owner, reference }, sealed).is_some() {
            return None;
        }
    }
    Some(Contents { key: KeyId(array(&document.key)?), entries })
}

fn array<const N: usize>(text: &str) -> Option<[u8; N]> {
    hex::decode_vec(text).ok()?.try_into().ok()
}
